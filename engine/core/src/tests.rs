//! The contract of the driver, the runner and the records, on a machine that does as it is told.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::*;

/// For each key: the actions that it plans until they are answered, and when it wants waking.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Chores<const LOGIC: u32 = 1>(BTreeMap<char, (String, Option<i64>)>);

impl<const LOGIC: u32> Machine for Chores<LOGIC> {
    const LOGIC: u32 = LOGIC;
    type Key = char;
    type Event = (char, (String, Option<i64>));
    type Action = char;
    type Outcome = ();

    fn restart(&mut self, dirty: &mut Dirty<char>) {
        self.0.keys().for_each(|key| dirty.mark(*key));
    }

    fn is_news(&self, (key, wish): &Self::Event) -> bool {
        self.0.get(key) != Some(wish)
    }

    fn apply(&mut self, _: Time, (key, wish): &Self::Event, dirty: &mut Dirty<char>) {
        self.0.insert(*key, wish.clone());
        dirty.mark(*key);
    }

    fn settle(&mut self, _: Time, key: &char, action: &char, (): &(), _: &mut Dirty<char>) {
        self.0.get_mut(key).unwrap().0.retain(|c| c != *action);
    }

    fn plan(&self, _: Time, key: &char) -> Plan<char> {
        let (actions, wake) = &self.0[key];
        Plan {
            actions: actions.chars().collect(),
            wake_at: wake.map(at),
        }
    }
}

fn at(seconds: i64) -> Time {
    Time::from_timestamp(seconds, 0).unwrap()
}

fn wants(key: char, actions: &str) -> Input<Chores> {
    Input::Event((key, (actions.into(), None)))
}

fn sleeps(key: char, until: i64) -> Input<Chores> {
    Input::Event((key, (String::new(), Some(until))))
}

fn reply(id: u64) -> Input<Chores> {
    Input::Reply(ActionId(id), ())
}

fn batch<const N: usize>(now: i64, inputs: [Input<Chores>; N]) -> Batch<Chores> {
    let (now, inputs) = (at(now), inputs.into());
    Batch { now, inputs }
}

fn tasks(step: Step<Chores>) -> Vec<(u64, char)> {
    step.tasks.iter().map(|t| (t.id.0, t.action)).collect()
}

#[test]
fn a_busy_key_waits_for_its_last_reply_and_holds_up_no_other() {
    let mut driver = Driver::default();
    let mut step = |batch| tasks(driver.step(batch));
    assert_eq!(step(batch(0, [wants('a', "xy")])), [(0, 'x'), (1, 'y')]);
    let both = [wants('a', "xyz"), wants('b', "w")];
    assert_eq!(step(batch(1, both)), [(2, 'w')]);
    assert_eq!(step(batch(2, [reply(1), reply(1)])), []);
    assert_eq!(step(batch(3, [reply(0)])), [(3, 'z')]);
    assert_eq!(step(batch(4, [reply(2), reply(3)])), []);
    assert!(driver.is_idle());
}

#[test]
fn a_key_is_planned_once_a_batch_with_its_last_mark_as_the_cause() {
    let inputs = [wants('a', "x"), wants('a', "y"), sleeps('b', 9)];
    let step = Driver::default().step(batch(0, inputs));
    let decision = Decision {
        id: ActionId(0),
        key: 'a',
        cause: Position(1),
        action: 'y',
    };
    assert_eq!(step.records[3].entry, Entry::Planned(vec![decision]));
}

#[test]
fn old_news_stray_replies_and_early_wakings_are_not_recorded() {
    let mut driver = Driver::default();
    driver.step(batch(0, [sleeps('a', 9)]));
    let step = driver.step(batch(8, [sleeps('a', 9), reply(7)]));
    assert_eq!((step.records, driver.end()), (vec![], Position(2)));
}

#[test]
fn timers_come_in_order_and_each_plan_replaces_its_keys_timer() {
    let mut driver = Driver::default();
    let mut next_wake = |batch| {
        driver.step(batch);
        driver.next_wake().map(|time| time.timestamp())
    };
    let both = [sleeps('a', 5), sleeps('b', 7)];
    assert_eq!(next_wake(batch(0, both)), Some(5));
    assert_eq!(next_wake(batch(1, [sleeps('a', 9)])), Some(7));
    assert_eq!(next_wake(batch(-60, [])), Some(7), "the clock went back");
    assert_eq!(next_wake(batch(7, [])), Some(9), "a past time would spin");
    assert_eq!(next_wake(batch(8, [wants('a', "")])), None);
}

#[test]
fn a_start_asks_again_under_new_ids_and_ignores_replies_to_the_old() {
    let mut driver = Driver::default();
    driver.step(batch(0, [wants('a', "x")]));
    assert_eq!(tasks(driver.start(at(1))), [(1, 'x')]);
    assert_eq!(driver.step(batch(2, [reply(0)])).records, []);
    assert_eq!(driver.unanswered(ActionId(1)), Some((&'a', &'x')));
}

#[test]
fn a_snapshot_of_other_logic_or_cut_short_is_not_restored() {
    let snapshot = Driver::<Chores>::default().snapshot().unwrap();
    assert!(Driver::<Chores>::restore(&snapshot).is_some());
    assert!(Driver::<Chores<2>>::restore(&snapshot).is_none());
    assert!(Driver::<Chores>::restore(&snapshot[..20]).is_none());
}

#[test]
fn a_divergence_says_which_logic_wrote_the_log() {
    let mut driver = Driver::default();
    let mut records = driver.start(at(0)).records;
    records.extend(driver.step(batch(0, [wants('a', "x")])).records);
    records[3].entry = Entry::Planned(vec![]);
    let mut replay = Replay::<Chores<2>>::default();
    let upgraded = |r: &Record<Chores>| Record::decode(r.position, &r.encode().unwrap()).unwrap();
    let found = records
        .iter()
        .find_map(|r| replay.verify(&upgraded(r)).err());
    let found = found.unwrap();
    assert_eq!((found.position, found.recorded_logic), (Position(3), 1));
    assert_eq!(
        (found.recorded, found.replayed.unwrap().action),
        (None, 'x')
    );
}

#[test]
fn a_record_that_is_misplaced_unreadable_or_newer_is_refused() {
    let started = |format| {
        let entry = format!(r#"{{"started":{{"format":{format},"logic":1}}}}"#);
        format!(r#"{{"position":4,"at":"2026-01-01T00:00:00Z","entry":{entry}}}"#)
    };
    let decode = |at, text: &str| Record::<Chores>::decode(Position(at), text.as_bytes());
    let record = decode(4, &started(1)).unwrap();
    assert_eq!(record.encode().unwrap(), started(1).as_bytes());
    assert!(matches!(decode(5, &started(1)), Err(LogError::Damaged(_))));
    assert!(matches!(decode(4, "{"), Err(LogError::Damaged(_))));
    assert_eq!(decode(4, &started(99)), Err(LogError::NewerFormat(99)));
    let reshaped = started(2).replace(r#""logic":1"#, r#""logic":[1,0]"#);
    assert_eq!(decode(4, &reshaped), Err(LogError::NewerFormat(2)));
    let unknown = decode(4, &started(1).replace("started", "invented")).unwrap_err();
    assert!(matches!(&unknown, LogError::Unusable(it) if it.contains("newer format")));
}

#[test]
fn a_partial_key_is_checked_wherever_it_decides_the_same() {
    let mut driver = Driver::<Chores>::default();
    let trimmed = Entry::Trimmed(Box::new(Trimmed {
        format: FORMAT,
        logic: 1,
        start: Position(0),
        next_id: ActionId(0),
        timers: Vec::new(),
        partial: vec!['a'],
    }));
    let mut records = driver.start(at(0)).records;
    records[0].entry = trimmed;
    for (now, input) in [(1, wants('a', "x")), (2, reply(0)), (3, wants('a', "y"))] {
        records.extend(driver.step(batch(now, [input])).records);
    }
    let coverage = |records: &[Record<Chores>]| {
        let mut replay = Replay::default();
        records.iter().for_each(|it| replay.verify(it).unwrap());
        (replay.coverage().checked, replay.coverage().unverifiable)
    };
    assert_eq!(coverage(&records), (2, 0));
    records.last_mut().unwrap().entry = Entry::Planned(Vec::new());
    assert_eq!(coverage(&records), (1, 1));
}

/// Both the log and the backend, so that it sees the order in which they are called.
#[derive(Default)]
struct Witness {
    calls: RefCell<Vec<String>>,
    stored: RefCell<Vec<Vec<u8>>>,
    batches: RefCell<VecDeque<Batch<Chores>>>,
    is_full: Cell<bool>,
}

impl Witness {
    fn turn(&self, runner: &mut Runner<Chores, &Self>) -> (Result<bool, LogError>, Vec<String>) {
        let result = runner.turn(&mut &*self).map(|records| records.is_some());
        (result, self.calls.take())
    }

    fn note(&self, call: String) {
        self.calls.borrow_mut().push(call);
    }
}

impl Log for &Witness {
    fn end(&self) -> Position {
        Position(self.stored.borrow().len() as u64)
    }

    fn append(&mut self, records: &[Vec<u8>]) -> Result<(), LogError> {
        self.note(format!("append {}", records.len()));
        if self.is_full.get() {
            return Err(LogError::Full(String::new()));
        }
        self.stored.borrow_mut().extend_from_slice(records);
        Ok(())
    }

    fn scan(&self, from: Position) -> Scan<'_> {
        let all = (0..).map(Position).zip(self.stored.borrow().clone());
        Box::new(all.skip(from.0 as usize).map(Ok))
    }
}

impl Backend<Chores> for &Witness {
    fn wait(&mut self, deadline: Option<Time>) -> Option<Batch<Chores>> {
        self.note(format!("wait {:?}", deadline.map(|time| time.timestamp())));
        self.batches.borrow_mut().pop_front()
    }

    fn dispatch(&mut self, task: Task<Chores>) {
        self.note(format!("dispatch {}", task.action));
    }
}

fn started<const N: usize>(
    witness: &Witness,
    batches: [Batch<Chores>; N],
) -> Runner<Chores, &Witness> {
    witness.batches.replace(batches.into());
    let mut runner = Runner::open(witness, at(0)).unwrap();
    assert_eq!(witness.turn(&mut runner).1, ["append 2"]);
    runner
}

#[test]
fn a_batch_is_stored_with_one_append_before_anything_is_dispatched() {
    let witness = Witness::default();
    let first = batch(1, [wants('a', "xy"), sleeps('b', 9)]);
    let mut runner = started(&witness, [first, batch(2, [])]);
    let calls = ["wait None", "append 3", "dispatch x", "dispatch y"];
    assert_eq!(witness.turn(&mut runner).1, calls);
    assert_eq!(witness.turn(&mut runner).1, ["wait Some(9)"]);
    assert_eq!(witness.turn(&mut runner).0, Ok(false));
}

#[test]
fn after_a_failed_append_nothing_is_taken_or_dispatched_until_it_is_stored() {
    let witness = Witness::default();
    let mut runner = started(&witness, [batch(1, [wants('a', "x")])]);
    witness.is_full.set(true);
    let (result, calls) = witness.turn(&mut runner);
    assert!(matches!(result, Err(LogError::Full(_))));
    assert_eq!(calls, ["wait None", "append 2"]);
    assert_eq!(witness.turn(&mut runner).1, ["append 2"]);
    witness.is_full.set(false);
    assert_eq!(witness.turn(&mut runner).1, ["append 2", "dispatch x"]);
    let reopened = Runner::<Chores, _>::open(&witness, at(2)).unwrap();
    assert_eq!(reopened.driver().machine(), runner.driver().machine());
}
