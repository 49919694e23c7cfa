//! Starts one bisection for each new alert: one at a time, and a few a day.
//!
//! As with its other Runs, the Scenario first stores that it wants one, then creates it, and lets
//! it start once it has stored its UID.

use std::sync::Arc;

use benchfold_events::{
    Action, AlertList, AlertState, AlertSummary, Bisect, BisectMetric, Indexes, InvestigationRun,
    Kind, Object, Phase, Run, RunSpec, ScenarioSpec, Span, StopReason, TriggerKind,
    escape_template,
};
use itertools::Itertools;

use super::request::{locks_for, with_text};
use super::{Reconciler, owned_run, seen_builds, stop, triggers};
use crate::bisection::{bisect_defaults, investigation_spec, metrics_of_alert};
use crate::inspect::{alert_of, awaits_delivery, is_run_finished, locks_of};
use crate::names;
use crate::planner::Planner;
use crate::state::RequestKey;
use crate::status::truncate_message;

const DAY: Span = Span::seconds(24 * 3600);
const MAX_PER_DAY: u32 = 3;

impl Reconciler<'_> {
    /// Oldest first.
    fn investigation_runs<'s>(&self, planner: &Planner<'s>) -> Vec<&'s Run> {
        let children = planner.state.children(self.scenario.meta.uid);
        let runs = children.filter_map(|child| match child {
            Object::Run(run) if alert_of(run).is_some() => Some(&**run),
            _ => None,
        });
        runs.sorted_by_key(|it| (it.meta.created, it.meta.uid))
            .collect()
    }

    /// Brings the stored investigations up to date with their Runs.
    pub(super) fn follow_investigations(&mut self, planner: &mut Planner) {
        let (runs, state) = (self.investigation_runs(planner), planner.state);
        for own in &mut self.status.investigations {
            let named = runs.iter().find(|it| it.meta.name == own.name);
            if own.uid.is_none() && !own.phase.is_final() {
                own.uid = named.map(|it| it.meta.uid);
            }
            // It comes from a late write, and has never started.
            if let Some(stray) =
                named.filter(|it| Some(it.meta.uid) != own.uid && it.status.is_none())
                && own.phase.is_final()
            {
                planner.delete(Kind::Run, &stray.meta);
            }
            let Some(uid) = own.uid.filter(|_| !own.phase.is_final()) else {
                continue;
            };
            match state.run(uid) {
                Some(run) => {
                    own.phase = run
                        .status
                        .iter()
                        .fold(own.phase, |it, new| it.max(new.common.phase))
                }
                None if state.is_removed(uid) => own.phase = Phase::Cancelled,
                None => planner.get(Kind::Run, &self.scenario.meta.namespace, &own.name, uid),
            }
        }
    }

    /// An investigation that no lock would keep apart from a new Run, as after an edit.
    pub(super) fn investigation_in_the_way(
        &self,
        planner: &Planner,
        spec: &ScenarioSpec,
    ) -> Option<&str> {
        let own = self
            .status
            .investigations
            .iter()
            .find(|it| !it.phase.is_final())?;
        let run = planner.state.run(own.uid?);
        (!run.is_some_and(|it| self.shares_a_lock(it, spec))).then_some(&own.name)
    }

    fn shares_a_lock(&self, run: &Run, spec: &ScenarioSpec) -> bool {
        let own = locks_for(&self.scenario.meta, spec);
        locks_of(run).iter().any(|it| own.contains(it))
    }

    /// `alerts` are absent until the store has answered.
    pub(super) fn investigate(
        &mut self,
        planner: &mut Planner,
        spec: &ScenarioSpec,
        alerts: Option<&AlertList>,
    ) {
        self.prune_investigations(planner, spec.history_limit());
        let alerts = alerts.map(|it| &it.alerts[..]);
        match self
            .status
            .investigations
            .iter()
            .position(|it| !it.phase.is_final())
        {
            Some(at) => self.continue_investigation(planner, spec, alerts, at),
            None if spec.investigate.is_some() && !spec.suspend => {
                self.start_investigation(planner, spec, alerts.unwrap_or_default());
            }
            None => {}
        }
    }

    fn start_investigation(
        &mut self,
        planner: &mut Planner,
        spec: &ScenarioSpec,
        alerts: &[AlertSummary],
    ) {
        let max = spec.investigate.as_ref().and_then(|it| it.max_per_day);
        let earlier = self.status.investigations.iter().rev();
        let oldest = earlier
            .map(|it| it.time)
            .nth(max.unwrap_or(MAX_PER_DAY) as usize - 1);
        for alert in alerts.iter().filter(|it| is_uninvestigated(it)) {
            if self
                .status
                .investigations
                .iter()
                .any(|it| it.alert == alert.id)
            {
                continue;
            }
            if let Some(cause) = self.obstacle(spec, alert) {
                self.explain_wait(alert, &format!("it is not investigated, as {cause}"));
            } else if let Some(time) = oldest.filter(|it| !planner.has_waited(*it, DAY)) {
                let cause = format!(
                    "`maxPerDay` is used up, so its investigation waits until {}",
                    time + DAY
                );
                self.explain_wait(alert, &cause);
            } else {
                let now = planner.now;
                // One that was cancelled leaves nothing in the store, and must not start again.
                let is_kept = |it: &InvestigationRun| {
                    now < it.time + DAY
                        || alerts
                            .iter()
                            .any(|alert| alert.id == it.alert && is_uninvestigated(alert))
                };
                self.status.investigations.retain(is_kept);
                return self.status.investigations.push(InvestigationRun {
                    alert: alert.id.clone(),
                    name: names::child(&self.scenario.meta, &format!("alert-{}", alert.id)),
                    time: now,
                    ..InvestigationRun::default()
                });
            }
        }
    }

    fn obstacle(&self, spec: &ScenarioSpec, alert: &AlertSummary) -> Option<&'static str> {
        if own_metrics(spec, alert).is_empty() {
            return Some("none of its series is of a step of this Scenario");
        }
        let parameter = bisect_defaults(spec).parameter;
        let commit = spec.history.as_ref().and_then(|it| it.commit.as_ref());
        let takes_commits = match (commit, &spec.triggers[..]) {
            (Some(commit), _) => commit.replace(' ', "") == ["{{", &parameter, "}}"].concat(),
            // The Scenario's own results are stored under the names of its Runs.
            (None, []) => !alert
                .first_bad
                .starts_with(&format!("{}-", self.scenario.meta.name)),
            (None, [only]) => {
                only.kind != TriggerKind::BuildConfig && only.parameter() == parameter
            }
            (None, _) => false,
        };
        let has_builds = spec.has_candidates_step()
            || seen_builds::between(&self.status.seen_builds, alert.ends()).is_some();
        (!has_builds && !takes_commits)
            .then_some("nothing tells which builds its commits are; `investigate.candidates` could")
    }

    fn continue_investigation(
        &mut self,
        planner: &mut Planner,
        spec: &ScenarioSpec,
        alerts: Option<&[AlertSummary]>,
        at: usize,
    ) {
        let own = self.status.investigations[at].clone();
        let alert = alerts.and_then(|all| all.iter().find(|it| it.id == own.alert));
        // A full list may have left it out.
        let is_resolved =
            alert.is_none() && alerts.is_some_and(|it| it.len() < AlertSummary::MAX_LISTED);
        let is_unwanted = is_resolved || spec.investigate.is_none();
        if let Some(uid) = own.uid {
            match planner.state.run(uid) {
                Some(run) if is_unwanted => stop(planner, run, StopReason::Cancelled),
                Some(run) if !self.shares_a_lock(run, spec) => {
                    stop(planner, run, StopReason::Superseded)
                }
                _ => {}
            }
            return;
        }
        let backoff = planner.backoff(&RequestKey::Create(own.name.clone()));
        if is_unwanted
            || alerts.is_some() && alert.is_none_or(|it| self.obstacle(spec, it).is_some())
            || backoff.is_some_and(|it| it.is_permanent())
        {
            self.status.investigations[at].phase = Phase::Cancelled;
            return;
        }
        let is_in_the_way = |run: &Run| !is_run_finished(run) && !self.shares_a_lock(run, spec);
        let is_blocked = self.runs.iter().any(|it| is_in_the_way(it.1));
        let Some(alert) = alert.filter(|_| !is_blocked && !spec.suspend) else {
            return;
        };
        if let Some(backoff) = backoff {
            self.explain_wait(
                alert,
                &format!("cannot create Run {}: {}", own.name, backoff.message),
            );
        }
        let run = RunSpec {
            scenario: Arc::new(self.investigation_spec(spec, alert)),
            revision: self.scenario.fingerprint.clone(),
            cause: format!("alert {} was raised", alert.id),
            one_off: true,
            ..RunSpec::default()
        };
        planner.act(Action::CreateRun(Box::new(owned_run(
            &self.scenario.meta,
            own.name,
            run,
        ))));
    }

    fn investigation_spec(&self, spec: &ScenarioSpec, alert: &AlertSummary) -> ScenarioSpec {
        let (is_listed, metrics) = (spec.has_candidates_step(), own_metrics(spec, alert));
        let seen =
            seen_builds::between(&self.status.seen_builds, alert.ends()).filter(|_| !is_listed);
        let builds = seen
            .into_iter()
            .flatten()
            .map(|it| with_text(&it.build, escape_template));
        let (builds, [good, bad]) = (builds.collect_vec(), alert.ends());
        let latest = triggers::latest(&spec.triggers, &self.status.builds);
        let mut gaps = Indexes::default();
        let candidates = match seen {
            Some(_) => builds.iter().map(|it| it.name.clone()).collect(),
            None if is_listed => vec![good.clone(), bad.clone()],
            None => {
                let known = [good, &alert.last_good, &alert.first_bad, bad];
                gaps.insert(1, known.len() as u32);
                known.into_iter().unique().cloned().collect()
            }
        };
        let bisect = Bisect {
            candidates,
            parameters: latest
                .map(|it| with_text(&it, escape_template).parameters)
                .unwrap_or_default(),
            gaps,
            partial: metrics.len() < alert.series.len(),
            metrics,
            alert: Some(alert.id.clone()),
            ..bisect_defaults(spec)
        };
        ScenarioSpec {
            builds,
            locks: locks_for(&self.scenario.meta, spec),
            ..investigation_spec(spec, bisect)
        }
    }

    fn explain_wait(&mut self, alert: &AlertSummary, cause: &str) {
        let mut listed = self.status.alerts.iter_mut();
        if let Some(own) = listed.find(|it| it.id == alert.id && it.message.is_empty()) {
            own.message = truncate_message(cause.to_owned());
        }
    }

    fn prune_investigations(&self, planner: &mut Planner, limit: usize) {
        let runs = self.investigation_runs(planner).into_iter().rev();
        let finished = runs.filter(|run| is_run_finished(run) && run.meta.deleting.is_none());
        for run in finished.skip(limit.max(1)) {
            let mut stored = self.stored.investigations.iter();
            if !awaits_delivery(run, &planner.state.policy)
                && stored.all(|it| it.uid != Some(run.meta.uid) || it.phase.is_final())
            {
                planner.delete(Kind::Run, &run.meta);
            }
        }
    }
}

/// A suite may be shared with other Scenarios, and a query's series has no step.
fn own_metrics(spec: &ScenarioSpec, alert: &AlertSummary) -> Vec<BisectMetric> {
    let all = metrics_of_alert(spec, alert).into_iter();
    all.filter(|it| it.step.is_some()).collect()
}

/// What one Scenario has not found in its series, another may find in its own.
fn is_uninvestigated(alert: &AlertSummary) -> bool {
    alert.state == AlertState::Open && alert.investigation.as_ref().is_none_or(|it| it.partial)
}
