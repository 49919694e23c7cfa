//! Virtual time: an agenda of what will happen, and the loop that works it off.

mod environment;
mod fault;
mod forecast;
#[cfg(test)]
mod generator;
mod history;
mod injection;
mod invariants;
#[cfg(test)]
mod tests;
mod trace;
mod violation;

use std::collections::{BTreeMap, BTreeSet};

use benchfold_core::ActionId;
use benchfold_events::{Event, Kind, Object, Outcome, Span, Time, Uid};
use benchfold_log::MemoryLog;
use chrono::SubsecRound;

use crate::Cluster;
use crate::random::Random;
use environment::controller::Process;
use environment::external::Outside;
use environment::kubelet::Moment;
use environment::requests::Request;
use fault::{Trigger, Troubles};
use history::Ledger;
use violation::Checked;

pub use environment::kubelet::Pace;
pub use environment::users::Manifest;
pub use fault::{Fault, Source};
pub use forecast::{Forecast, Simulation};
pub use violation::{Promise, Violation};

/// 2030-01-01, when every simulation begins.
const BEGINNING: Time = Time::from_timestamp_nanos(1_893_456_000_000_000_000);

/// The machine's longest back-off, and a second.
const RECOVERY: Span = Span::seconds(31);

/// Names a process. A restart gives a new one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pid(u32);

#[cfg(test)]
type Deed = fn(&mut World, usize);

enum Happening {
    /// A user applies the manifest with this index.
    Apply(usize),
    /// A user does something about the manifest with this index.
    #[cfg(test)]
    Routine(Deed, usize),
    Strike(Fault),
    /// A fault that lasts comes to its end, in this namespace if it has one.
    Relief(Fault, String),
    Resume(Uid),
    /// Kubernetes' own controllers take a step.
    Reconcile,
    Pod(Uid, Moment),
    Boot(MemoryLog),
    Retire(Pid),
    Turn(Pid),
    List(Pid, Kind),
    Deliver(Pid, Kind),
    Arrive(Box<Request>),
    Reply(Pid, ActionId, Outcome),
    Stir(Pid, Uid),
    Tune,
}

/// The cluster, its nodes and users, and the controllers that work on it.
struct World {
    now: Time,
    random: Random,
    cluster: Cluster,
    processes: BTreeMap<Pid, Process>,
    last_pid: Pid,
    manifests: Vec<Manifest>,
    pace: Pace,
    troubles: Troubles,
    ledger: Ledger,
    outside: Outside,
    /// Each kind's events so far, if a stale view may need them.
    history: Option<BTreeMap<Kind, Vec<Event>>>,
    /// How often each fault has happened.
    faults: BTreeMap<Fault, u64>,
    trace: Option<Vec<String>>,
    /// Whether a log may be read again. If not, a large Run need not fill memory with it.
    keeps_logs: bool,
    steps: u64,
    agenda: BTreeMap<(Time, u64), Happening>,
    scheduled: u64,
    reconciling: bool,
    /// The step after which no new fault begins.
    horizon: u64,
    chances: BTreeMap<Fault, u64>,
    /// The strikes to come, by the step that they follow.
    strikes: BTreeSet<(u64, Fault)>,
}

impl World {
    fn new(mut random: Random, manifests: Vec<Manifest>, pace: Pace) -> Self {
        let mut world = Self {
            now: BEGINNING,
            cluster: Cluster::new(random.next()),
            random,
            processes: BTreeMap::new(),
            last_pid: Pid::default(),
            manifests,
            pace,
            troubles: Troubles::default(),
            ledger: Ledger::default(),
            outside: Outside::default(),
            history: None,
            faults: BTreeMap::new(),
            trace: None,
            keeps_logs: true,
            steps: 0,
            agenda: BTreeMap::new(),
            scheduled: 0,
            reconciling: false,
            horizon: 0,
            chances: BTreeMap::new(),
            strikes: BTreeSet::new(),
        };
        world.prepare_outside();
        world.after(Span::millis(0), Happening::Boot(MemoryLog::default()));
        for index in 0..world.manifests.len() {
            let delay = world.random.millis(0, 3000 * index as u64);
            world.after(delay, Happening::Apply(index));
        }
        world
    }

    /// Lets `fault` happen in the first `horizon` steps, `intensity` times as often as usual.
    fn allow(&mut self, fault: Fault, intensity: u64, horizon: u64) {
        self.horizon = horizon;
        match fault.trigger() {
            Trigger::Chance(percent) => drop(self.chances.insert(fault, percent * intensity)),
            Trigger::Strike => {
                let steps = (0..intensity).map(|_| (self.random.between(1, horizon), fault));
                self.strikes.extend(steps);
            }
        }
        if fault == Fault::StaleView {
            self.history = Some(BTreeMap::new());
        }
    }

    fn faults_have_stopped(&self) -> bool {
        self.steps > self.horizon
    }

    /// Whether `fault` takes this occasion.
    fn befalls(&mut self, fault: Fault) -> bool {
        let chance = self.chances.get(&fault).copied();
        let befalls =
            !self.faults_have_stopped() && chance.is_some_and(|it| self.random.percent(it));
        if befalls {
            self.count(fault);
        }
        befalls
    }

    /// Excuses the controller from being prompt, for `span` and the back-off after it.
    fn disturb(&mut self, span: Span) {
        let until = self.now + span + RECOVERY;
        self.ledger.disturbed_until = self.ledger.disturbed_until.max(until);
    }

    fn count(&mut self, fault: Fault) {
        *self.faults.entry(fault).or_default() += 1;
        self.note(|| format!("fault    {fault}"));
    }

    fn after(&mut self, delay: Span, happening: Happening) {
        self.scheduled += 1;
        self.agenda
            .insert((self.now + delay, self.scheduled), happening);
    }

    /// The cluster's clock: Kubernetes keeps whole seconds.
    fn stamp(&self) -> Time {
        self.now.trunc_subsecs(0)
    }

    /// Goes on until nothing is left to happen, which must be within `most_steps`.
    fn run(&mut self, most_steps: u64) -> Checked {
        loop {
            self.arm_strikes();
            let Some(happening) = self.next_happening() else {
                match self.strikes.first() {
                    Some((step, _)) => self.steps = *step,
                    None => return Ok(()),
                }
                continue;
            };
            self.steps += 1;
            if self.steps > most_steps {
                return Promise::Settles.broken(format!("still busy after {most_steps} steps"));
            }
            self.check_waits()?;
            self.happen(happening)?;
            self.spread_changes()?;
        }
    }

    /// Strikes are counted in steps, so that they fall where much happens. Some are put off, so
    /// that quiet times get their share.
    fn arm_strikes(&mut self) {
        while let Some(&(step, fault)) = self.strikes.first()
            && step <= self.steps
        {
            self.strikes.pop_first();
            let most = if self.random.percent(30) { 5000 } else { 0 };
            let delay = self.random.millis(0, most);
            self.after(delay, Happening::Strike(fault));
        }
    }

    fn next_happening(&mut self) -> Option<Happening> {
        let processes = self.processes.iter();
        let wake = processes.filter_map(|(pid, it)| Some((it.wake()?, *pid)));
        let first = self.agenda.first_key_value().map(|((time, _), _)| *time);
        let (time, happening) = match wake.min() {
            Some((time, pid)) if first.is_none_or(|it| time < it) => (time, Happening::Turn(pid)),
            _ => self.agenda.pop_first().map(|((time, _), it)| (time, it))?,
        };
        self.now = self.now.max(time);
        Some(happening)
    }

    fn happen(&mut self, happening: Happening) -> Checked {
        match happening {
            Happening::Apply(index) => self.apply(index),
            #[cfg(test)]
            Happening::Routine(deed, index) => deed(self, index),
            Happening::Strike(fault) => self.strike(fault),
            Happening::Relief(fault, namespace) => return self.relieve(fault, namespace),
            Happening::Resume(job) => self.cluster.suspend(job, false),
            Happening::Reconcile => {
                self.reconciling = false;
                self.cluster.reconcile_once(self.stamp());
            }
            Happening::Pod(pod, moment) => self.advance_pod(pod, moment),
            Happening::Boot(log) => return self.boot(log).map(drop),
            Happening::Retire(pid) => drop(self.kill(pid)),
            Happening::Turn(pid) => {
                self.compare_with_cold_start(pid)?;
                return self.turn(pid);
            }
            Happening::List(pid, kind) => self.list(pid, kind),
            Happening::Deliver(pid, kind) => self.deliver(pid, kind),
            Happening::Arrive(request) => return self.arrive(&request),
            Happening::Reply(pid, id, outcome) => self.reply(pid, id, outcome),
            Happening::Stir(pid, subject) => self.deliver_stir(pid, subject),
            Happening::Tune => self.tune(),
        }
        Ok(())
    }

    /// Tells the checks, the watches and the nodes what has changed in the cluster.
    fn spread_changes(&mut self) -> Checked {
        for event in self.cluster.take_events() {
            self.note_change(&event);
            self.broadcast(&event);
            if matches!(event, Event::Observed(Object::Node(_))) {
                self.wake_tuned();
            }
            self.check_change(event)?;
        }
        self.stir();
        for order in self.cluster.take_orders() {
            self.obey(order);
        }
        if !self.reconciling && !self.cluster.is_reconciled() {
            self.reconciling = true;
            let mut delay = self.random.millis(1, 20);
            if self.befalls(Fault::SlowControllers) {
                delay = self.random.delay(20);
                self.disturb(delay);
            }
            self.after(delay, Happening::Reconcile);
        }
        Ok(())
    }
}
