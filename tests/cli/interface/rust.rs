//! A user's code, written against the first release by `extending.md`, its example and
//! `simulator.md`. If it must be edited to compile, theirs must be too.

use std::process::Command;

use benchfold_core::{
    Backend, Batch, Checkpoint, Dirty, Divergence, Driver, Entry, Input, Log, LogError, Machine,
    Plan, Position, Recap, Record, Replay, Retention, Runner, Scan, Stored, Task, Time, records,
};
use benchfold_log::{MemoryLog, PostgresLog, SledLog};
use serde::{Deserialize, Serialize};

/// Says back the last number that it heard.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Echo(Option<u8>);

/// The same, with the optional methods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct FullEcho(Option<u8>);

macro_rules! required_items {
    () => {
        const LOGIC: u32 = 1;

        type Key = ();
        type Event = u8;
        type Action = u8;
        type Outcome = bool;

        fn restart(&mut self, dirty: &mut Dirty<()>) {
            dirty.mark(());
        }

        fn apply(&mut self, _: Time, heard: &u8, dirty: &mut Dirty<()>) {
            self.0 = Some(*heard);
            dirty.mark(());
        }

        fn settle(&mut self, _: Time, (): &(), _: &u8, done: &bool, _: &mut Dirty<()>) {
            self.0.take_if(|_| *done);
        }

        fn plan(&self, now: Time, (): &()) -> Plan<u8> {
            let mut plan = Plan::default();
            plan.actions.extend(self.0);
            plan.wake(now);
            plan
        }
    };
}

impl Machine for Echo {
    required_items!();
}

impl Machine for FullEcho {
    required_items!();

    fn is_news(&self, heard: &u8) -> bool {
        self.0 != Some(*heard)
    }

    fn recap(&self) -> Option<Recap<'_, Self>> {
        let (events, partial) = (Box::new(self.0.into_iter()), Vec::new());
        Some(Recap { events, partial })
    }

    fn take_keepsakes(&mut self) -> Vec<Vec<u8>> {
        Vec::new()
    }
}

struct Room<M: Machine> {
    inputs: Vec<Input<M>>,
    said: Vec<u8>,
}

impl<M: Machine<Action = u8, Outcome = bool>> Backend<M> for Room<M> {
    fn wait(&mut self, _deadline: Option<Time>) -> Option<Batch<M>> {
        let (now, inputs) = (Time::UNIX_EPOCH, vec![self.inputs.pop()?]);
        Some(Batch { now, inputs })
    }

    fn dispatch(&mut self, Task { id, action }: Task<M>) {
        self.said.push(action);
        self.inputs.push(Input::Reply(id, true));
    }
}

/// A log with only the required methods.
struct Plain(MemoryLog);

/// One with all of them.
struct Trimming(MemoryLog);

macro_rules! required_methods {
    () => {
        fn end(&self) -> Position {
            self.0.end()
        }

        fn append(&mut self, records: &[Vec<u8>]) -> Result<(), LogError> {
            (self.0.append(records)).map_err(|error| LogError::Full(error.to_string()))
        }

        fn scan(&self, from: Position) -> Scan<'_> {
            self.0.scan(from)
        }
    };
}

impl Log for Plain {
    required_methods!();
}

impl Log for Trimming {
    required_methods!();

    fn start(&self) -> Position {
        self.0.start()
    }

    fn checkpoint(&mut self, checkpoint: &Checkpoint) -> Result<(), LogError> {
        self.0.checkpoint(checkpoint)
    }

    fn trim(&mut self, retention: &Retention, now: Time) -> Result<(), LogError> {
        self.0.trim(retention, now)
    }

    fn last_checkpoint(&self) -> Position {
        self.0.last_checkpoint()
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        self.0.snapshot()
    }

    fn recap(&self) -> Stored<'_> {
        self.0.recap()
    }

    fn keepsakes(&self) -> Stored<'_> {
        self.0.keepsakes()
    }
}

fn run<M, L: Log>(log: L) -> Result<Runner<M, L>, LogError>
where
    M: Machine<Event = u8, Action = u8, Outcome = bool>,
{
    let (inputs, now) = (vec![Input::Event(7)], Time::UNIX_EPOCH);
    let mut backend = Room {
        inputs,
        said: Vec::new(),
    };

    let mut runner = Runner::open(log, now)?;
    while runner.turn(&mut backend)?.is_some() {}

    assert_eq!(backend.said, [7]);
    assert!(runner.driver().is_idle());
    Ok(runner.retaining(Retention::default()))
}

#[test]
fn a_users_machine_backend_and_log_run_replay_and_verify() -> Result<(), LogError> {
    run::<FullEcho, _>(Trimming(MemoryLog::default()))?;
    let folder = tempfile::tempdir().unwrap();
    run::<Echo, _>(SledLog::open(&folder, "a room")?)?;
    let _ = (
        run::<Echo, PostgresLog>,
        size_of::<benchfold_model::Cluster>(),
    );

    let runner = run::<Echo, _>(Plain(MemoryLog::default()))?;
    assert_ne!(runner.log().0.clone().appends(), 0);
    let mut history: Vec<Record<Echo>> =
        records(runner.log(), Position(0)).collect::<Result<_, _>>()?;
    let mut replay = Replay::default();
    history.iter().for_each(|record| replay.fold(record));
    let driver: Driver<Echo> = Driver::restore(&replay.driver().snapshot().unwrap()).unwrap();
    assert_eq!(driver.end(), runner.log().end());
    assert_eq!(Replay::resume(driver).driver().machine(), &Echo(None));

    for record in &mut history {
        if let Entry::Event(heard) = &mut record.entry {
            *heard = 8;
        }
    }
    let mut replay = Replay::default();
    let divergence = history.iter().find_map(|it| replay.verify(it).err());
    let Divergence {
        position,
        recorded,
        replayed,
        ..
    } = *divergence.unwrap();
    assert_eq!(history[position.0 as usize].at, Time::UNIX_EPOCH);
    assert_eq!([recorded, replayed].map(|it| it.unwrap().action), [7, 8]);
    Ok(())
}

#[test]
fn the_example_is_where_its_documented_command_looks() {
    // Without a name, Cargo lists the examples and builds nothing.
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--offline", "-p", "benchfold-core", "--example"]);
    let said = cargo.current_dir(super::ROOT).output().unwrap().stderr;
    let said = String::from_utf8_lossy(&said);
    assert!(said.lines().any(|it| it.trim() == "library"), "{said}");
}
