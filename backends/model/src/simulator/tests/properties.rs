//! The fold and the record codec on arbitrary events.
//!
//! Events that are drawn field by field rarely fit together well enough to reach a plan. So these
//! are taken from simulations, and then shuffled, mixed, cut and given absurd values.

use std::sync::LazyLock;

use benchfold_core::{
    ActionId, Batch, Driver, Entry, Input, Machine, Position, Record, Replay, records,
};
use benchfold_events::{Event, Kind, Time, Version};
use benchfold_machine::Controller;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use super::world_of;
use crate::simulator::START_TIME;

/// The events and replies of a few simulations.
static HISTORIES: LazyLock<Vec<Vec<Value>>> = LazyLock::new(|| {
    let history = |seed| {
        let mut world = world_of(seed);
        world.run(u64::MAX).unwrap();
        let log = world
            .leader()
            .and_then(|pid| world.kill_controller(pid))
            .unwrap();
        let entries = records::<Controller>(&log, Position::default()).map(|it| it.unwrap().entry);
        let inputs = entries.filter(|it| matches!(it, Entry::Event(_) | Entry::Reply { .. }));
        inputs.map(|entry| json!(entry)).collect()
    };
    (1..=12).map(history).collect()
});

fn leaves<'a>(value: &'a mut Value, all: &mut Vec<&'a mut Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|it| leaves(it, all)),
        Value::Object(fields) => fields.values_mut().for_each(|it| leaves(it, all)),
        leaf => all.push(leaf),
    }
}

/// `entry` with each of `damage` put into the next leaf that still lets it decode.
fn damaged(mut entry: Value, damage: &[(Index, Value)]) -> Entry<Controller> {
    for (leaf, absurd) in damage {
        for offset in 0..8 {
            let (mut tried, mut all) = (entry.clone(), Vec::new());
            leaves(&mut tried, &mut all);
            let at = (leaf.index(all.len()) + offset) % all.len();
            *all[at] = absurd.clone();
            if serde_json::from_value::<Entry<Controller>>(tried.clone()).is_ok() {
                entry = tried;
                break;
            }
        }
    }
    serde_json::from_value(entry).unwrap()
}

fn absurd_value() -> impl Strategy<Value = Value> {
    let extremes = [
        json!(0),
        json!(u32::MAX),
        json!(u64::MAX),
        json!(f64::MAX),
        json!(null),
        json!(true),
        json!("0-4294967295"),
        json!("4294967295"),
        json!("{{ 1 // 0 }}"),
        json!(Time::MIN_UTC),
        json!(Time::MAX_UTC),
    ];
    let finite = any::<f64>().prop_map(|number| json!(number));
    prop_oneof![6 => select(extremes.to_vec()), 1 => finite, 1 => ".{0,8}".prop_map(Value::from)]
}

/// A history's beginning, then entries from anywhere in it, with damage.
fn entries() -> impl Strategy<Value = Vec<Entry<Controller>>> {
    let damage = prop::collection::vec((any::<Index>(), absurd_value()), 0..3);
    let later = prop::collection::vec((any::<Index>(), any::<bool>(), damage), 1..30);
    (any::<Index>(), any::<Index>(), later).prop_map(|(history, cut, later)| {
        let history = history.get(&HISTORIES);
        let cut = cut.index(history.len().min(150));
        let intact = history[..cut].iter().map(|it| damaged(it.clone(), &[]));
        let later = later
            .iter()
            .zip(cut..)
            .map(|((anywhere, jumps, damage), next)| {
                let entry = history.get(next).filter(|_| !jumps);
                damaged(entry.unwrap_or(anywhere.get(history)).clone(), damage)
            });
        intact.chain(later).collect()
    })
}

/// Gives the machine the entries, one a second. Each reply answers some open action.
fn fold(entries: Vec<Entry<Controller>>) -> (Driver<Controller>, Vec<Record<Controller>>) {
    let (mut driver, mut now) = (Driver::default(), START_TIME);
    let (mut log, mut open) = (driver.start(now).records, Vec::<ActionId>::new());
    for entry in entries {
        let input = match entry {
            Entry::Event(event) => Input::Event(event),
            Entry::Reply { outcome, .. } if !open.is_empty() => {
                Input::Reply(open.remove(0), outcome)
            }
            _ => continue,
        };
        now += chrono::TimeDelta::seconds(1);
        let step = driver.step(Batch {
            now,
            inputs: vec![input],
        });
        open.extend(step.tasks.iter().map(|task| task.id));
        log.extend(step.records);
    }
    (driver, log)
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, max_shrink_iters: 200, ..ProptestConfig::default() })]

    #[test]
    fn any_events_fold_and_their_records_read_back_and_verify(entries in entries()) {
        let (driver, log) = fold(entries);
        let mut replay = Replay::default();
        let (mut encoder, mut decoder) = (Controller::codec(), Controller::codec());
        for record in log {
            let stored = String::from_utf8(encoder.encode(&record).unwrap()).unwrap();
            prop_assert_eq!(&decoder.decode(&stored).unwrap(), &record);
            let read = Record::decode(record.position, &record.encode().unwrap()).unwrap();
            prop_assert_eq!(&read, &record);
            prop_assert_eq!(replay.verify(&read), Ok(()));
        }
        let restored = Driver::<Controller>::restore(&replay.driver().snapshot().unwrap()).unwrap();
        prop_assert_eq!(restored.machine(), driver.machine());
    }

    #[test]
    fn duplicates_and_stale_versions_change_nothing(entries in entries(), age in 0..3u64) {
        let (mut driver, log) = fold(entries);
        let now = log.last().unwrap().at;
        // An open list takes note of each object that it is shown.
        let version = Version::default();
        let inputs = Kind::ALL.map(|kind| Input::Event(Event::Listed { kind, version })).into();
        driver.step(Batch { now, inputs });
        let before = driver.machine().clone();
        let again = log.into_iter().filter_map(|record| match record.entry {
            Entry::Event(Event::Observed(mut object)) => {
                let version = &mut object.meta_mut().version;
                version.0 = version.0.saturating_sub(age);
                Some(Input::Event(Event::Observed(object)))
            }
            Entry::Event(event @ Event::Removed { .. }) => Some(Input::Event(event)),
            _ => None,
        });
        let step = driver.step(Batch { now, inputs: again.rev().collect() });
        prop_assert_eq!(step.tasks, []);
        prop_assert_eq!(driver.machine(), &before);
    }
}
