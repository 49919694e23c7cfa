//! Checks that a machine with only a fresh list decides the same as one with the whole log.

use std::collections::BTreeSet;

use benchfold_core::{Batch, Driver, Input, Task};
use benchfold_events::{Action, Event, Kind, Object, Outcome, StoreRequest, Target, Uid, Version};
use benchfold_machine::Controller;

use crate::simulator::environment::requests::is_write;
use crate::simulator::trace::describe_action;
use crate::simulator::{CheckResult, Invariant, Pid, RECOVERY_TIME, World};

const COLD_STARTS: &str = "cold starts";
const MAX_COLD_STARTS: u64 = 3;
const MAX_READ_ROUNDS: usize = 1000;

#[derive(Default)]
struct Writes {
    /// Each with the object whose plan it is.
    planned: Vec<(Uid, Action)>,
    /// The objects whose plan both reads and writes. Such a write says what is known so far, and
    /// the next plan waits for its answer, which never comes here.
    interim: BTreeSet<Uid>,
}

impl World {
    /// Before some turns, steps a copy of the running (warm) machine with its inbox, and a new
    /// (cold) one with a list. Once their reads are answered, both must plan the same writes.
    pub(crate) fn check_cold_start(&mut self, pid: Pid) -> CheckResult {
        let done = self.history.idle_checks.get(COLD_STARTS).copied();
        let due = done.unwrap_or(0) < MAX_COLD_STARTS
            && self.now > self.history.last_unlisted_event + RECOVERY_TIME
            && self.leader() == Some(pid)
            && !self.is_store_down()
            && self.random.percent(6);
        let process = self.caught_up_controller();
        let Some(process) = process.filter(|it| due && it.slow_reads.is_empty()) else {
            return Ok(());
        };
        // The two machines would poll at different times.
        let polls = |object: &Object| {
            matches!(object, Object::Profile(profile) if profile.spec.get().is_ok_and(|spec| {
                spec.indicators.iter().any(|it| it.query.is_some())
            }))
        };
        if self.cluster.objects().any(polls) {
            return Ok(());
        }
        let (warm, inbox) = (process.runner.driver().clone(), process.inbox.clone());
        let mut cold = Driver::default();
        cold.start(self.now);
        let lists = Kind::ALL.into_iter().flat_map(|kind| self.listing(kind));
        let policy = Event::Configured(self.external.policy.clone());
        let lists = lists.chain([policy]).map(Input::Event).collect();
        let (warm, cold) = (self.writes_of(warm, inbox)?, self.writes_of(cold, lists)?);
        *self.history.idle_checks.entry(COLD_STARTS).or_default() += 1;
        // Where the warm machine is about to write what it has read, the cold one may be a step behind.
        let mut ahead = BTreeSet::from_iter(warm.planned.iter().map(|it| it.0));
        ahead.retain(|it| cold.interim.contains(it) && !warm.interim.contains(it));
        let [warm, cold] = [warm, cold].map(|writes| {
            let comparable = writes
                .planned
                .into_iter()
                .filter(|it| !ahead.contains(&it.0));
            Vec::from_iter(comparable.map(|it| it.1))
        });
        for (one, other, who) in [(&warm, &cold, "warm"), (&cold, &warm, "cold")] {
            if let Some(write) = one.iter().find(|write| !other.contains(write)) {
                self.trace(|| format!("warm     {warm:?}\ncold     {cold:?}"));
                let detail = format!("only the {who} machine plans to {}", describe_action(write));
                return Invariant::Replays.violated(detail);
            }
        }
        Ok(())
    }

    fn writes_of(
        &mut self,
        mut driver: Driver<Controller>,
        mut inputs: Vec<Input<Controller>>,
    ) -> CheckResult<Writes> {
        let mut writes = Writes::default();
        for _ in 0..MAX_READ_ROUNDS {
            let (now, batch) = (self.now, std::mem::take(&mut inputs));
            let (mut readers, mut writers) = (BTreeSet::new(), BTreeSet::new());
            for Task { id, action } in driver.step(Batch { now, inputs: batch }).tasks {
                let subject = driver.unanswered(id).map(|it| it.0.uid).unwrap_or_default();
                match is_write(&action) {
                    true => writers.insert(subject),
                    false => readers.insert(subject),
                };
                match action {
                    // No list shows this kind, so only a warm machine knows that it has gone.
                    Action::DeleteCustom(_, it) if self.cluster.object(it.uid).is_none() => {
                        inputs.push(Input::Reply(id, Outcome::Absent));
                    }
                    // A warm machine skips the versions of a node that change nothing for it.
                    Action::Mark(target, marks) => {
                        let version = Version::default();
                        let write = Action::Mark(Target { version, ..target }, marks);
                        writes.planned.push((subject, write));
                    }
                    Action::Store(ref it) if let StoreRequest::WatchAlerts(uid, it) = &**it => {
                        let alerts = Event::Alerts(*uid, Box::new(self.store.list(it)));
                        inputs.extend([Input::Reply(id, Outcome::Accepted), Input::Event(alerts)]);
                    }
                    action if is_write(&action) => writes.planned.push((subject, action)),
                    action => inputs.push(Input::Reply(id, self.execute(&action))),
                }
            }
            writes.interim.extend(&readers & &writers);
            if inputs.is_empty() {
                return Ok(writes);
            }
        }
        Invariant::Settles.violated("a machine reads for ever")
    }
}
