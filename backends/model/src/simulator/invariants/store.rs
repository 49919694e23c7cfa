//! Checks of what goes into the results store, and of the alerts and baselines that come out.

use benchfold_events::{
    Action, AnalysisStatus, Comparison, Kind, Object, Outcome, Phase, Run, RunRecord, RunStatus,
    Scenario, ScenarioSpec, Scope, Subscription, Uid,
};
use benchfold_machine::{Experiment, as_text};
use itertools::Itertools;

use super::about;
use super::investigations::alert_of;
use crate::simulator::environment::output::{MARKER, SETTING, SPEED};
use crate::simulator::environment::store::level_of;
use crate::simulator::history::Channel;
use crate::simulator::{CheckResult, Invariant, Pid, World};

/// Renders the generator's templates, so that the machine's names are checked and not just echoed.
fn render(text: &str, spec: &ScenarioSpec, (name, value): (&str, &str)) -> String {
    let names = spec
        .parameters
        .0
        .iter()
        .map(|(name, it)| (&**name, as_text(it)));
    let replace = |text: String, (name, value): (&str, String)| {
        text.replace(&format!("{{{{ {name} }}}}"), &value)
    };
    (names.chain([(name, value.to_owned())])).fold(text.to_owned(), replace)
}

fn scope_of(spec: &ScenarioSpec, namespace: &str, scenario: &str) -> Scope {
    let history = spec.history.clone().unwrap_or_default();
    let name = |text: Option<String>, default| {
        render(
            text.as_deref().unwrap_or(default),
            spec,
            ("namespace", namespace),
        )
    };
    let is_one_off = spec.parameters.0.contains_key("once");
    Scope {
        suite: name(history.suite, scenario),
        branch: if is_one_off {
            "one-off".to_owned()
        } else {
            name(history.branch, "main")
        },
        testbed: name(history.testbed, "default"),
    }
}

fn scope_of_run(run: &Run, spec: &ScenarioSpec) -> Scope {
    let copied = run.spec.get().ok().and_then(|it| it.copy_of.as_ref());
    let owner = run.meta.owner.as_ref().map(|it| &it.name);
    let owner = owner.or(copied).map_or("", |it| it);
    scope_of(spec, &run.meta.namespace, owner)
}

fn commit_of(run: &Run, spec: &ScenarioSpec, build: Option<&String>) -> String {
    let build = (spec.builds.iter()).find(|it| Some(&it.name) == build);
    let build = build.or(spec.builds.last());
    let shared = spec.history.as_ref().and_then(|it| it.commit.as_ref());
    match (build.and_then(|it| it.commit.as_ref()).or(shared), build) {
        (Some(text), _) => render(text, spec, ("build", build.map_or("", |it| &it.name))),
        (None, Some(build)) if !spec.triggers.is_empty() => build.name.clone(),
        (None, _) => run.meta.name.clone(),
    }
}

/// An alert is sent when it is raised, and once more when it has been investigated.
fn message_of(alert: &str, is_investigated: bool) -> String {
    format!("{alert}{}", if is_investigated { "'s outcome" } else { "" })
}

/// Who sends which message by `action`, and how.
fn alert_in(action: &Action) -> Option<(String, String, Channel)> {
    match action {
        Action::Announce(event) if event.cause.reason == "Alert" => {
            let message = event.cause.message.strip_prefix("alert ")?;
            let (id, rest) = message.split_at(message.find([':', ' '])?);
            let id = message_of(id, rest.starts_with(" is "));
            let recipient = format!("{}/{}", event.subject.namespace, event.subject.name);
            Some((recipient, id, Channel::Event))
        }
        Action::PostAlert(post) => {
            let recipient = format!("{}/{}", post.namespace, post.scenario);
            Some((
                recipient,
                message_of(&post.alert.id, post.alert.investigation.is_some()),
                Channel::Webhook,
            ))
        }
        _ => None,
    }
}

impl World {
    /// Any of a Run's records may be the first to land, so each must be right.
    pub(super) fn check_record(&self, record: &RunRecord) -> CheckResult {
        let Some(object @ Object::Run(run)) = self.history.object(record.uid) else {
            return Invariant::Stored.violated(format!("{} is no Run", record.run));
        };
        let ended = run.status.as_ref().filter(|it| it.common.phase.is_final());
        let checked = match (run.spec.get(), ended) {
            (Ok(spec), Some(status)) => self.check_record_of(run, &spec.scenario, status, record),
            _ => Invariant::Stored.violated("is stored before its end"),
        };
        checked.map_err(about(object))
    }

    /// The samples in a Run's status have been checked against its jobs.
    fn check_record_of(
        &self,
        run: &Run,
        spec: &ScenarioSpec,
        status: &RunStatus,
        record: &RunRecord,
    ) -> CheckResult {
        let own = commit_of(run, spec, None);
        let is_placed =
            record.scope == scope_of_run(run, spec) && record.commits.last() == Some(&own);
        Invariant::Stored.require(is_placed, "is stored in the wrong place")?;
        let is_whole = status.common.phase == Phase::Succeeded && !status.judgement.unmeasured;
        let is_explained = record.failure.is_none() == is_whole;
        Invariant::Stored.require(is_explained, "is wrong about leaving a gap")?;
        if status.common.phase == Phase::Cancelled {
            return Invariant::Stored.require(record.results.is_empty(), "is stored in part");
        }
        if spec.is_adaptive() {
            return super::adaptive::check_record(spec, status, record);
        }
        let rows = (status.summary.results.iter()).filter(|it| it.metric == MARKER);
        let expected = rows.filter_map(|row| {
            let commit = commit_of(run, spec, row.build.as_ref());
            let is_base =
                row.build.is_some() && row.build.as_ref() != spec.builds.last().map(|it| &it.name);
            let build = row.build.as_ref().filter(|_| is_base && commit == own);
            let key = (&row.step, build, &row.parameters);
            (build.is_none() || spec.triggers.is_empty()).then_some((key, commit, &row.samples))
        });
        let stored = (record.results.iter()).filter(|it| it.series.metric == MARKER);
        let stored = stored.map(|it| {
            let key = (
                &it.series.step,
                it.series.build.as_ref(),
                &it.series.parameters,
            );
            (key, record.commits[it.commit].clone(), &it.samples)
        });
        let is_same = status.summary.results_truncated || stored.eq(expected);
        Invariant::Stored.require(is_same, "is stored with other samples")?;

        let analyses = self.history.objects().filter_map(|it| match it {
            Object::Analysis(it) if it.meta.owned_by(Kind::Run) == Some(run.meta.uid) => Some(it),
            _ => None,
        });
        let Ok(analysis) = analyses.exactly_one() else {
            return Ok(());
        };
        let queries = analysis.status.iter().flat_map(|it| &it.queries);
        let queried = record.results.iter().filter(|it| it.series.step.is_empty());
        let is_complete = queried.flat_map(|it| &it.samples).count()
            == queries.filter(|it| it.value.is_some()).count();
        let is_due =
            !status.judgement.objectives.is_empty() && !self.history.was_deleted(analysis.meta.uid);
        Invariant::Stored.require(is_complete || !is_due, "is stored without its queries")
    }

    /// A controller sends no alert again that it knows to be sent, by a reply or from the store.
    pub(super) fn check_alert_is_new(
        &self,
        sender: Pid,
        scenario: Uid,
        action: &Action,
    ) -> CheckResult {
        let Some((_, id, channel)) = alert_in(action) else {
            return Ok(());
        };
        let process = &self.processes[&sender];
        let first = process
            .alert_watches
            .get(&scenario)
            .map(|it| &it.first.alerts);
        let is_marked = first
            .into_iter()
            .flatten()
            .any(|it| message_of(&it.id, it.investigation.is_some()) == id && it.sent);
        let is_known = (process.answered).contains(&(scenario, format!("{channel:?} {id}")));
        let detail = format_args!("alert {id} is sent again by {channel:?}");
        Invariant::Once.require(!is_marked && !is_known, detail)
    }

    /// An Event that is refused is not tried again.
    pub(crate) fn record_delivery(&mut self, action: &Action, outcome: &Outcome) {
        if let Some((recipient, id, channel)) = alert_in(action)
            && (*outcome == Outcome::Accepted
                || channel == Channel::Event && matches!(outcome, Outcome::Refused(..)))
        {
            self.history.last_unlisted_event = self.now;
            (self.history.deliveries).insert((recipient, id, channel));
        }
    }

    /// What a process learns from the reply to `action`, in the words of its `answered`.
    pub(crate) fn delivery_in(action: &Action, outcome: &Outcome) -> Option<String> {
        let (_, id, channel) = alert_in(action).filter(|_| *outcome == Outcome::Accepted)?;
        Some(format!("{channel:?} {id}"))
    }

    /// Whether the store has all that it is to have of a Run.
    pub(super) fn is_stored(&self, object: &Object) -> bool {
        match object {
            Object::Run(run) if let Some(alert) = alert_of(run) => {
                object
                    .common()
                    .is_none_or(|it| it.phase == Phase::Cancelled)
                    || self.store.is_investigated(alert)
            }
            _ => self.store.runs.contains(&object.meta().uid),
        }
    }

    /// What must hold of an object once nothing more happens.
    pub(super) fn check_store_ended(&mut self, object: &Object) -> CheckResult {
        match object {
            _ if !self.external.policy.store => Ok(()),
            Object::Run(run) if alert_of(run).is_some() => {
                Invariant::Stored.require(self.is_stored(object), "is never stored")
            }
            Object::Run(run) => {
                let mut storage = run.status.iter().flat_map(|it| &it.storage);
                let is_stored = self.store.runs.contains(&run.meta.uid);
                Invariant::Stored
                    .require(is_stored && storage.any(|it| it.stored), "is never stored")
            }
            Object::Scenario(scenario) => self.check_alerts(scenario),
            _ => Ok(()),
        }
    }

    fn check_alerts(&mut self, scenario: &Scenario) -> CheckResult {
        let (meta, spec) = (&scenario.meta, scenario.spec.get().ok());
        let Some(spec) = spec.filter(|it| Experiment::check(&meta.name, it).is_ok()) else {
            return Ok(());
        };
        let recipient = format!("{}/{}", meta.namespace, meta.name);
        let list = self.store.list(&Subscription {
            scope: scope_of(spec, &meta.namespace, &meta.name),
            recipient: recipient.clone(),
        });
        let shown = scenario.status.iter().flat_map(|it| &it.alerts);
        // Only a Scenario that investigates has more to say of an alert than the store does.
        let shown = shown
            .cloned()
            .update(|it| spec.investigate.iter().for_each(|_| it.message.clear()));
        Invariant::Stored.require(
            shown.eq(list.alerts.clone()),
            "does not show the open alerts",
        )?;
        self.check_investigated(scenario)?;
        if self.store.alerts.iter().any(|it| it.is_accepted) {
            self.history.cover("accepted alert");
        }
        let webhook = spec.notify.as_ref().map(|_| Channel::Webhook);
        for alert in list.alerts {
            for channel in [Channel::Event].into_iter().chain(webhook) {
                self.history.cover(&format!("alert by {channel:?}"));
                let delivery = (
                    recipient.clone(),
                    message_of(&alert.id, alert.investigation.is_some()),
                    channel,
                );
                let is_sent = alert.sent && self.history.deliveries.contains(&delivery);
                let detail = format_args!("never sends alert {} by {channel:?}", alert.id);
                Invariant::Stored.require(is_sent, detail)?;
            }
        }
        Ok(())
    }

    /// A Run that is judged by a branch has regressed just if it is slower than that branch.
    pub(super) fn check_against_history(
        &mut self,
        status: &AnalysisStatus,
        run: &Run,
    ) -> Option<CheckResult> {
        let (spec, measured) = (&run.spec.get().ok()?.scenario, run.status.as_ref()?);
        let branch = spec.history.as_ref()?.against.as_ref()?;
        let mut objectives = status.criteria.as_ref()?.objectives.iter();
        objectives.find(|it| it.name == SPEED && it.regression.is_some())?;
        let found = (status.judgement.objectives.iter()).find(|it| it.name == SPEED)?;
        let speed = measured
            .summary
            .results
            .iter()
            .find(|it| it.metric == SPEED)?;
        if spec.builds.len() > 1 || measured.progress.failure.is_some() {
            return None;
        }
        // A search is judged by its best cell, in a few samples.
        let speed = match (&spec.search, &measured.summary.best[..]) {
            (None, _) => speed.median,
            (Some(_), [best]) if best.parameters.0.get(SETTING).is_some_and(|it| it == 5) => {
                best.value
            }
            (Some(_), _) => return None,
        };
        let level = level_of(&scope_of_run(run, spec).on_branch(branch));
        let expected = level.map(|level| match speed / level {
            ..0.75 => Comparison::Regression,
            1.25.. => Comparison::Improvement,
            _ => Comparison::Unchanged,
        });
        let found = found.worst.comparison;
        if status.common.phase != Phase::Succeeded && found.is_none() {
            self.history.cover("unread history");
            return None;
        }
        self.history.cover(&format!("against history: {found:?}"));
        let detail = format_args!("finds {found:?}, where the history gives {expected:?}");
        Some(Invariant::Judged.require(found == expected, detail))
    }
}
