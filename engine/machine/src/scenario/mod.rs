//! Plans a Scenario: notices that a Run is wanted, stores that request, stops the previous Run,
//! creates the new one, shows its progress, and prunes old ones. It also sends its alerts, and has
//! them investigated.

mod alerts;
mod copy;
mod events;
mod investigations;
mod request;
mod schedule;
mod seen_builds;
mod triggers;

use std::sync::Arc;

use benchfold_events::{
    Action, Kind, LatestRun, Meta, New, Object, Phase, Reason, Run, RunRequest, RunSpec, Scenario,
    ScenarioSpec, ScenarioStatus, Status, StopReason, Verdict, keys,
};

use crate::inspect::{alert_of, awaits_delivery, copy_of, is_run_finished, needs_finalizer};
use crate::planner::Planner;
use crate::status::{Health, Report};
use crate::{names, profile, state};
pub use copy::spec_to_copy;
pub use request::literal_history;
use triggers::TriggerError;

pub(crate) fn plan(planner: &mut Planner, scenario: &Scenario) {
    if scenario.meta.deleting.is_some() {
        return;
    }
    let fresh = ScenarioStatus::default();
    let stored = scenario.status.as_ref().unwrap_or(&fresh);
    let mut reconciler = Reconciler {
        scenario,
        runs: runs_of(planner, scenario),
        stored,
        status: stored.clone(),
    };
    let mut report = reconciler.follow_latest(planner);
    reconciler.stop_strays(planner);
    let latest = reconciler.status.latest_run.as_ref();
    let latest = latest.filter(|it| it.phase.is_final());
    if let Some(run) = latest.and_then(|it| planner.state.run(it.uid)) {
        reconciler.record_measured_builds(run);
        seen_builds::record_commits(planner.state, run, &mut reconciler.status.seen_builds);
    }
    reconciler.follow_investigations(planner);

    let checked = scenario.spec.get().map_err(str::to_owned);
    let checked = checked.and_then(|spec| {
        let allowed = (planner.state.experiment(&scenario.meta, spec))
            .and_then(|_| planner.state.policy.check(spec))
            .and_then(|()| request::check_overrides(&scenario.meta));
        allowed.map(|()| spec).map_err(|it| it.to_string())
    });
    let mut is_stuck = false;
    match &checked {
        // A mistake in an edit must not stop the Run that is under way.
        Err(cause) => report = Report::ended(Reason::InvalidSpec, cause),
        Ok(spec) => {
            let builds = &mut reconciler.status.builds;
            let trigger_error =
                triggers::refresh_builds(planner, &scenario.meta, &spec.triggers, builds).err();
            if matches!(trigger_error, Some(TriggerError::AwaitingRead)) {
                return;
            }
            seen_builds::record(planner.state, spec, &mut reconciler.status);
            is_stuck = matches!(trigger_error, Some(TriggerError::Permanent(_)));
            report = reconciler
                .start_next(planner, spec, trigger_error)
                .unwrap_or(report);
            reconciler.prune(planner, spec.history_limit());
            let alerts = alerts::follow(planner, scenario, spec, &mut reconciler.status);
            reconciler.investigate(planner, spec, alerts);
        }
    }

    let latest = reconciler.status.latest_run.as_ref();
    let went_wrong = !reconciler.is_due()
        && latest.is_some_and(|it| it.phase == Phase::Failed || it.verdict == Some(Verdict::Fail));
    let health = Health {
        is_available: checked.is_ok(),
        is_progressing: !report.phase.is_final() && reconciler.active_run().is_some(),
        is_degraded: report.phase == Phase::Failed || went_wrong || is_stuck,
    };
    let common = report.with_health(health, &stored.common, &scenario.meta, planner.now);
    let status = ScenarioStatus {
        common,
        ..reconciler.status
    };
    if status != *stored {
        let announcements = events::between(planner.state, scenario, stored, &status);
        let target = scenario.meta.target(Kind::Scenario);
        let write = Action::WriteStatus(target, Status::Scenario(Box::new(status)));
        planner.act_with(write, announcements);
    }
}

/// Its Runs with their numbers, oldest first. A copy that someone made has another name.
fn runs_of<'a>(planner: &Planner<'a>, scenario: &Scenario) -> Vec<(u64, &'a Run)> {
    let numbered = |child: &'a Object| match child {
        Object::Run(run) => {
            let number = run.meta.name.rsplit('-').nth(1)?.parse().ok()?;
            (run.meta.name == run_name(scenario, number)).then_some((number, &**run))
        }
        _ => None,
    };
    let children = planner.state.children(scenario.meta.uid);
    let mut runs = Vec::from_iter(children.filter_map(numbered));
    runs.sort_by_key(|(number, _)| *number);
    runs
}

fn run_name(scenario: &Scenario, number: u64) -> String {
    names::child(&scenario.meta, &number.to_string())
}

fn owned_run(scenario: &Meta, name: String, run: RunSpec) -> New<RunSpec> {
    let labels = [(keys::SCENARIO, keys::label_value(&scenario.name).into())];
    New {
        finalizers: Vec::from_iter(
            needs_finalizer(&run.scenario).then(|| keys::TEARDOWN.to_owned()),
        ),
        ..names::new_child(scenario, Kind::Scenario, name, labels, run)
    }
}

fn starting(run: &str) -> Report {
    Report::waiting(Reason::Starting, format!("Run {run} is starting"))
}

fn stop(planner: &mut Planner, run: &Run, why: StopReason) {
    let is_stopping = run.meta.annotation(keys::STOP).is_some() || run.meta.deleting.is_some();
    if !is_stopping && !is_run_finished(run) {
        planner.act(Action::Stop(run.meta.target(Kind::Run), why));
    }
}

struct Reconciler<'a> {
    scenario: &'a Scenario,
    runs: Vec<(u64, &'a Run)>,
    stored: &'a ScenarioStatus,
    status: ScenarioStatus,
}

impl Reconciler<'_> {
    fn requested(&self) -> u64 {
        self.status.request.as_ref().map_or(0, |it| it.number)
    }

    /// Whether a requested Run does not exist yet.
    fn is_due(&self) -> bool {
        self.latest_number() < self.requested()
    }

    /// The name of the Run that is due or under way.
    fn active_run(&self) -> Option<String> {
        let mut latest = self.status.latest_run.iter();
        (self.is_due() || latest.any(|run| !run.phase.is_final()))
            .then(|| run_name(self.scenario, self.requested()))
    }

    fn creation_backoff<'s>(&self, planner: &Planner<'s>) -> Option<&'s state::Backoff> {
        let name = run_name(self.scenario, self.requested());
        planner.backoff(&state::RequestKey::Create(name))
    }

    fn latest_number(&self) -> u64 {
        self.status.latest_run.as_ref().map_or(0, |it| it.number)
    }

    fn follow_latest(&mut self, planner: &mut Planner) -> Report {
        // An earlier Run that shows up only now comes from a late write, and never starts.
        let is_new = |number: u64| number == self.requested() && number > self.latest_number();
        let newer = self.runs.iter().find(|(number, _)| is_new(*number));
        if let Some((number, run)) = newer {
            self.status.latest_run = Some(LatestRun {
                name: run.meta.name.clone(),
                uid: run.meta.uid,
                number: *number,
                ..LatestRun::default()
            });
        }
        let Some(latest) = &mut self.status.latest_run else {
            return starting("1");
        };
        let run = planner.state.run(latest.uid);
        // Without our finalizer, a deleted Run's status stays as it was until the Run has gone.
        let is_going = |run: &Run| {
            let is_held = run.meta.finalizers.iter().any(|it| it == keys::TEARDOWN);
            run.meta.deleting.is_some() && !is_held && !is_run_finished(run)
        };
        if !latest.phase.is_final() && run.is_some_and(is_going) {
            let message = format!("Run {} is being deleted", latest.name);
            return Report::new(latest.phase, Some(Reason::Stopping), message);
        }
        if let Some(status) = run.and_then(|run| run.status.as_ref())
            && status.common.phase >= latest.phase
        {
            (latest.phase, latest.jobs) = (status.common.phase, status.progress.jobs.clone());
            latest.verdict = status.judgement.verdict;
            return Report::of(&status.common);
        }
        if !latest.phase.is_final() && planner.state.is_removed(latest.uid) {
            latest.phase = Phase::Cancelled;
            let message = format!("Run {} was deleted before it ended", latest.name);
            return Report::ended(Reason::Deleted, message);
        }
        if !latest.phase.is_final() && run.is_none() {
            let namespace = &self.scenario.meta.namespace;
            planner.get(Kind::Run, namespace, &latest.name, latest.uid);
        }
        let before = &self.stored.common;
        let described_it = self.stored.latest_run.as_ref() == Some(latest)
            && before.phase == latest.phase
            && before.reason != Some(Reason::InvalidSpec);
        let (reason, what) = match latest.phase {
            _ if described_it => return Report::of(before),
            Phase::Pending => return starting(&latest.name),
            Phase::Running => (None, "is running"),
            Phase::Succeeded => (None, "succeeded"),
            _ => (Some(Reason::Deleted), "has been deleted"),
        };
        Report::new(latest.phase, reason, format!("Run {} {what}", latest.name))
    }

    /// Requests a new Run if one is wanted, and creates it. Reports while it does not exist.
    fn start_next(
        &mut self,
        planner: &mut Planner,
        spec: &Arc<ScenarioSpec>,
        trigger_error: Option<TriggerError>,
    ) -> Option<Report> {
        let request = self.next_request(planner, spec);
        self.status.request = Some(request.clone());
        let is_stored = self.stored.request == self.status.request;
        if is_stored && !spec.suspend {
            self.supersede(planner, &request);
        }
        if !self.is_due() {
            let is_idle = self.active_run().is_none();
            return is_idle.then(|| self.idle_report(spec, trigger_error))?;
        }

        let name = run_name(self.scenario, request.number);
        if spec.suspend {
            let message = format!("Run {name} waits until `suspend` is false");
            return Some(Report::waiting(Reason::Suspended, message));
        }
        if let Some(TriggerError::Transient(report) | TriggerError::Permanent(report)) =
            trigger_error
            && request.builds.is_empty()
        {
            return Some(report);
        }
        let backoff = self.creation_backoff(planner);
        if let Some(blocker) = self.blocker(planner, spec) {
            let message = format!("Run {name} waits for {blocker} to end");
            return Some(Report::waiting(Reason::WaitingForRun, message));
        }
        if is_stored {
            planner.act(Action::CreateRun(Box::new(self.new_run(&request, spec))));
        }
        Some(match backoff.filter(|_| is_stored) {
            Some(backoff) => Report::retrying(&format!("cannot create Run {name}"), backoff),
            None => starting(&name),
        })
    }

    /// The report between Runs, if there is one that matters more than how the latest ended.
    fn idle_report(
        &self,
        spec: &ScenarioSpec,
        trigger_error: Option<TriggerError>,
    ) -> Option<Report> {
        let scheduled = |message| Some(Report::waiting(Reason::Scheduled, message));
        match (trigger_error, self.status.schedule.next) {
            _ if spec.suspend => Some(Report::waiting(
                Reason::Suspended,
                "no Run starts until `suspend` is false",
            )),
            (Some(TriggerError::Permanent(report)), _) => Some(report),
            _ if self.status.latest_run.is_some() => None,
            (_, Some(slot)) => scheduled(format!("its first Run is due at {slot}")),
            (_, None) => {
                scheduled("its schedule was removed; an edit or a rerun starts a Run".into())
            }
        }
    }

    /// Stops the latest Run if it is of an older spec, or a slot replaces it. A rerun lets it finish.
    fn supersede(&self, planner: &mut Planner, request: &RunRequest) {
        for (number, run) in self.runs.iter().filter(|(_, run)| self.is_latest(run)) {
            if !run
                .spec
                .get()
                .is_ok_and(|it| it.revision == request.revision)
            {
                stop(planner, run, StopReason::Superseded);
            } else if request.replaces && *number < request.number {
                stop(planner, run, StopReason::Replaced);
            }
        }
    }

    /// Stops the Runs that a late write created, even while the Scenario is invalid or suspended.
    fn stop_strays(&self, planner: &mut Planner) {
        for (number, run) in &self.runs {
            if *number <= self.requested() && !self.is_latest(run) {
                stop(planner, run, StopReason::Superseded);
            }
        }
    }

    fn is_latest(&self, run: &Run) -> bool {
        let mut latest = self.status.latest_run.iter();
        latest.any(|it| it.uid == run.meta.uid)
    }

    /// A Run or pod that is still running, and would disturb the next Run's measurements.
    fn blocker(&self, planner: &Planner, spec: &ScenarioSpec) -> Option<String> {
        let latest = self.status.latest_run.as_ref();
        if let Some(latest) = latest.filter(|it| !it.phase.is_final()) {
            return Some(format!("Run {}", latest.name));
        }
        if let Some((_, run)) = self.runs.iter().find(|(_, run)| !is_run_finished(run)) {
            return Some(format!("Run {}", run.meta.name));
        }
        if let Some(name) = self.investigation_in_the_way(planner, spec) {
            return Some(format!("Run {name}"));
        }
        let mut pods = planner.state.live_pods(&self.scenario.meta, keys::SCENARIO);
        // Only a lock keeps a copy or an investigation apart from the Scenario's own Runs.
        let is_locked_out =
            |run: &Run| copy_of(run).is_some() || alert_of(run).is_some() && !is_run_finished(run);
        let own = pods.find(|it| {
            !planner
                .state
                .run_of_pod(&it.meta)
                .is_some_and(is_locked_out)
        });
        own.map(|pod| format!("pod {}", pod.meta.name))
    }

    fn new_run(&self, request: &RunRequest, spec: &Arc<ScenarioSpec>) -> New<RunSpec> {
        let meta = &self.scenario.meta;
        let name = run_name(self.scenario, request.number);
        let run = RunSpec {
            scenario: request::spec_for(meta, request, spec),
            cause: request.cause.clone(),
            number: request.number,
            revision: request.revision.clone(),
            one_off: spec.profile.is_some() && !request.parameters.0.is_empty(),
            copy_of: None,
            cancel: false,
        };
        owned_run(meta, name, run)
    }

    fn prune(&self, planner: &mut Planner, limit: usize) {
        let stored_latest = self.stored.latest_run.as_ref().map_or(0, |it| it.number);
        let runs = self.runs.iter().rev();
        let finished = runs.filter(|(_, run)| is_run_finished(run) && run.meta.deleting.is_none());
        for (number, run) in finished.skip(limit) {
            if *number < stored_latest
                && !profile::awaits_publication(planner.state, run)
                && !awaits_delivery(run, &planner.state.policy)
            {
                planner.delete(Kind::Run, &run.meta);
            }
        }
    }
}

#[cfg(test)]
mod tests;
