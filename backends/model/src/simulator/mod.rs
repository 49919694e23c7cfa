//! A discrete-event simulation of the production runner and machine on the model cluster.
//!
//! [`World`] holds all state and runs the event loop. Its methods are grouped by subject:
//! `environment` models what surrounds the machine, `injection` disturbs it, and `invariants`
//! checks the result against `history`. Changing the order of random draws changes every seed.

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
use environment::external::External;
use environment::kubelet::PodEvent;
use environment::requests::Request;
use environment::store::Store;
use fault::Trigger;
use history::History;
use violation::CheckResult;

pub use environment::kubelet::PodTimings;
pub use environment::users::Manifest;
pub use fault::{Fault, FaultGroup};
pub use forecast::{Forecast, Simulation};
pub use violation::{Invariant, Violation};

/// 2030-01-01, when every simulation begins.
const START_TIME: Time = Time::from_timestamp_nanos(1_893_456_000_000_000_000);

/// The machine's longest backoff, plus a second.
const RECOVERY_TIME: Span = Span::seconds(31);

/// Identifies a controller process. A restart gives a new one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pid(u32);

#[cfg(test)]
type Callback = fn(&mut World, usize);

enum SimEvent {
    /// A user applies the manifest with this index.
    Apply(usize),
    /// A test's own step, such as a user's edit. The callback is given this manifest's index.
    #[cfg(test)]
    Call(Callback, usize),
    Inject(Fault),
    /// A lasting fault ends. The namespace is empty if the fault has none.
    EndFault(Fault, String),
    ResumeJob(Uid),
    BindClaim(Uid),
    /// Kubernetes' own controllers take a step.
    Reconcile,
    Kubelet(Uid, PodEvent),
    StartController(MemoryLog),
    KillController(Pid),
    Turn(Pid),
    List(Pid, Kind),
    Deliver(Pid, Kind),
    Arrive(Box<Request>),
    Reply(Pid, ActionId, Outcome),
    NotifyChange(Pid, Uid),
    ApplyTuning,
    ReportAlerts(Pid),
    /// A user accepts the alert with this index.
    AcceptAlert(usize),
}

/// The cluster, its nodes and users, and the controllers that work on it.
#[derive(Default)]
struct World {
    now: Time,
    random: Random,
    cluster: Cluster,
    processes: BTreeMap<Pid, Process>,
    last_pid: Pid,
    manifests: Vec<Manifest>,
    timings: PodTimings,
    /// The lasting faults that are in effect, each with its namespace, or "" if it has none.
    active_faults: BTreeMap<Fault, String>,
    history: History,
    external: External,
    store: Store,
    /// Each kind's watch events so far. They are kept only for [`Fault::StaleView`].
    watch_history: Option<BTreeMap<Kind, Vec<Event>>>,
    faults: BTreeMap<Fault, u64>,
    trace: Option<Vec<String>>,
    /// Whether logs keep their records. If none is read again, a large Run need not fill memory.
    keeps_logs: bool,
    steps: u64,
    queue: BTreeMap<(Time, u64), SimEvent>,
    sequence: u64,
    is_reconcile_queued: bool,
    /// The step after which no new fault begins.
    horizon: u64,
    /// The chance in percent of each enabled fault that is drawn per pod or request.
    chances: BTreeMap<Fault, u64>,
    /// The faults still to be injected, each with the step after which it is due.
    injections: BTreeSet<(u64, Fault)>,
}

impl World {
    fn new(mut random: Random, manifests: Vec<Manifest>, timings: PodTimings) -> Self {
        let mut world = Self {
            now: START_TIME,
            cluster: Cluster::new(random.next()),
            random,
            manifests,
            timings,
            keeps_logs: true,
            ..Self::default()
        };
        world.set_up_external();
        let start = SimEvent::StartController(MemoryLog::default());
        world.after(Span::millis(0), start);
        for index in 0..world.manifests.len() {
            world.after_random(0, 3000 * index as u64, SimEvent::Apply(index));
        }
        world
    }

    /// Lets `fault` happen in the first `horizon` steps, `intensity` times as often as usual.
    fn enable_fault(&mut self, fault: Fault, intensity: u64, horizon: u64) {
        self.horizon = horizon;
        if fault.is_of_store() && !self.external.policy.store {
            return;
        }
        match fault.trigger() {
            Trigger::Chance(percent) => drop(self.chances.insert(fault, percent * intensity)),
            Trigger::AtRandomStep => {
                let steps = (0..intensity).map(|_| (self.random.between(1, horizon), fault));
                self.injections.extend(steps);
            }
        }
        if fault == Fault::StaleView {
            self.watch_history = Some(BTreeMap::new());
        }
    }

    fn is_active(&self, fault: Fault, namespace: &str) -> bool {
        self.active_faults.get(&fault).map(String::as_str) == Some(namespace)
    }

    /// Draws whether `fault` happens at this opportunity, and counts it if so.
    fn maybe_inject(&mut self, fault: Fault) -> bool {
        let chance = self.chances.get(&fault).copied();
        let is_hit = self.steps <= self.horizon && chance.is_some_and(|it| self.random.percent(it));
        if is_hit {
            self.count_fault(fault);
        }
        is_hit
    }

    /// Like [`Self::maybe_inject`], for a fault that holds the controller up. Returns for how long.
    fn maybe_lag(&mut self, fault: Fault, max_seconds: u64) -> Option<Span> {
        let lag = (self.maybe_inject(fault)).then(|| self.random.delay(max_seconds))?;
        self.mark_disturbed(lag);
        Some(lag)
    }

    /// Allows the controller to lag for `span` and the backoff after it.
    fn mark_disturbed(&mut self, span: Span) {
        let until = self.now + span + RECOVERY_TIME;
        self.history.disturbed_until = self.history.disturbed_until.max(until);
    }

    fn count_fault(&mut self, fault: Fault) {
        *self.faults.entry(fault).or_default() += 1;
        self.trace(|| format!("fault    {fault}"));
    }

    /// Queues `event`. Events that are due at the same time happen in the order of queueing.
    fn after(&mut self, delay: Span, event: SimEvent) {
        self.sequence += 1;
        self.queue.insert((self.now + delay, self.sequence), event);
    }

    fn after_random(&mut self, min_millis: u64, max_millis: u64, event: SimEvent) {
        let delay = self.random.millis(min_millis, max_millis);
        self.after(delay, event);
    }

    /// The cluster's clock: Kubernetes keeps whole seconds.
    fn timestamp(&self) -> Time {
        self.now.trunc_subsecs(0)
    }

    /// Handles events until none is left. Needing more than `max_steps` is a violation.
    fn run(&mut self, max_steps: u64) -> CheckResult {
        loop {
            self.queue_due_injections();
            let Some(event) = self.next_event() else {
                match self.injections.first() {
                    Some((step, _)) => self.steps = *step,
                    None => return Ok(()),
                }
                continue;
            };
            self.steps += 1;
            if self.steps > max_steps {
                return Invariant::Settles.violated(format!("still busy after {max_steps} steps"));
            }
            self.check_waits()?;
            self.handle(event)?;
            self.propagate_changes()?;
        }
    }

    /// Injections are timed in steps, so that most fall into busy periods. Some are delayed, so
    /// that idle periods get their share.
    fn queue_due_injections(&mut self) {
        while let Some(&(step, fault)) = self.injections.first()
            && step <= self.steps
        {
            self.injections.pop_first();
            let max = if self.random.percent(30) { 5000 } else { 0 };
            self.after_random(0, max, SimEvent::Inject(fault));
        }
    }

    fn next_event(&mut self) -> Option<SimEvent> {
        let processes = self.processes.iter();
        let wake = processes.filter_map(|(pid, it)| Some((it.wake()?, *pid)));
        let first = self.queue.first_key_value().map(|((time, _), _)| *time);
        let (time, event) = match wake.min() {
            Some((time, pid)) if first.is_none_or(|it| time < it) => (time, SimEvent::Turn(pid)),
            _ => self.queue.pop_first().map(|((time, _), it)| (time, it))?,
        };
        self.now = self.now.max(time);
        Some(event)
    }

    fn handle(&mut self, event: SimEvent) -> CheckResult {
        match event {
            SimEvent::Apply(index) => self.apply(index),
            #[cfg(test)]
            SimEvent::Call(callback, index) => callback(self, index),
            SimEvent::Inject(fault) => self.inject(fault),
            SimEvent::EndFault(fault, namespace) => return self.end_fault(fault, namespace),
            SimEvent::ResumeJob(job) => self.cluster.suspend(job, false),
            SimEvent::BindClaim(claim) => self.cluster.bind(claim, None),
            SimEvent::Reconcile => {
                self.is_reconcile_queued = false;
                self.cluster.reconcile_once(self.timestamp());
            }
            SimEvent::Kubelet(pod, event) => self.advance_pod(pod, event),
            SimEvent::StartController(log) => return self.start_controller(log).map(drop),
            SimEvent::KillController(pid) => drop(self.kill_controller(pid)),
            SimEvent::Turn(pid) => {
                self.check_cold_start(pid)?;
                return self.turn(pid);
            }
            SimEvent::List(pid, kind) => self.list(pid, kind),
            SimEvent::Deliver(pid, kind) => self.deliver(pid, kind),
            SimEvent::Arrive(request) => return self.receive_request(*request),
            SimEvent::Reply(pid, id, outcome) => self.reply(pid, id, outcome),
            SimEvent::NotifyChange(pid, subject) => self.deliver_change(pid, subject),
            SimEvent::ApplyTuning => self.apply_tuning(),
            SimEvent::ReportAlerts(pid) => self.report_alerts(pid),
            SimEvent::AcceptAlert(index) => self.accept_alert(index),
        }
        Ok(())
    }

    /// Passes the cluster's changes on to the watches, the checks and the kubelet.
    fn propagate_changes(&mut self) -> CheckResult {
        for event in self.cluster.take_events() {
            self.trace_change(&event);
            self.broadcast(&event);
            if matches!(event, Event::Observed(Object::Node(_))) {
                // Tuned applies the profile in its node's label after a delay.
                self.after_random(100, 6000, SimEvent::ApplyTuning);
            }
            self.check_change(event)?;
        }
        self.notify_changed_looks();
        for command in self.cluster.take_commands() {
            self.run_kubelet_command(command);
        }
        if !self.is_reconcile_queued && !self.cluster.is_reconciled() {
            self.is_reconcile_queued = true;
            let usual = self.random.millis(1, 20);
            let delay = self.maybe_lag(Fault::SlowControllers, 20).unwrap_or(usual);
            self.after(delay, SimEvent::Reconcile);
        }
        Ok(())
    }
}
