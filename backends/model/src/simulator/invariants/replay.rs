//! Checks of replay and of a restart. They cost as much as a simulation, so only tests run them.

use benchfold_core::{Driver, Entry, LogError, Machine, Position, Record, Replay, Time, records};
use benchfold_log::MemoryLog;
use benchfold_machine::Controller;

use crate::simulator::{CheckResult, Invariant, World};

impl World {
    /// Verifies the controller's log twice: whole, and from a snapshot at a random record.
    pub(crate) fn check_log(&mut self) -> CheckResult {
        let Some(process) = self.leader().and_then(|pid| self.processes.get(&pid)) else {
            return Ok(());
        };
        let broken = |cause: String| Invariant::Replays.violated(cause);
        let all: Result<Vec<Record<Controller>>, LogError> =
            records(process.runner.log(), Position::default()).collect();
        let all = match all {
            Ok(all) => all,
            Err(error) => return broken(error.to_string()),
        };
        let (head, tail) = all.split_at(self.random.between(0, all.len() as u64) as usize);
        let mut whole = Replay::default();
        verify(&mut whole, head)?;
        let snapshot = whole.driver().snapshot().unwrap_or_default();
        let Some(mut resumed) = Driver::restore(&snapshot).map(Replay::resume) else {
            return broken(format!(
                "the snapshot at record {} does not decode",
                head.len()
            ));
        };
        let live = process.runner.driver();
        check_recap(whole.driver().machine())?;
        for replay in [&mut whole, &mut resumed] {
            verify(replay, tail)?;
            let driver = replay.driver();
            if driver.machine() != live.machine() || driver.next_wake() != live.next_wake() {
                return broken("a replay ends in another state than the controller's".to_owned());
            }
        }
        Ok(())
    }

    /// A controller that starts now, knowing nothing, must find nothing to write.
    pub(crate) fn check_quiescent_restart(&mut self, max_steps: u64) -> CheckResult {
        self.leader().and_then(|pid| self.kill_controller(pid));
        (self.history.is_quiescent, self.horizon) = (true, 0);
        self.start_controller(MemoryLog::default())?;
        self.run(max_steps)
    }
}

/// The recap, with which a trimmed log begins, must rebuild the whole state.
fn check_recap(machine: &Controller) -> CheckResult {
    let Some(recap) = machine.recap() else {
        return Ok(());
    };
    let mut replay = Replay::<Controller>::default();
    for event in recap.events {
        replay.fold(&Record {
            position: replay.driver().end(),
            at: Time::default(),
            entry: Entry::Event(event),
        });
    }
    match replay.driver().machine() == machine {
        true => Ok(()),
        false => Invariant::Replays.violated("a recap gives another state".to_owned()),
    }
}

fn verify(replay: &mut Replay<Controller>, records: &[Record<Controller>]) -> CheckResult {
    match records.iter().try_for_each(|record| replay.verify(record)) {
        Ok(()) => Ok(()),
        Err(divergence) => Invariant::Replays.violated(format!("the log diverges: {divergence:?}")),
    }
}
