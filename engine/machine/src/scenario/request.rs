//! Decides whether a new Run is wanted, and what it is to run.

use std::sync::Arc;

use benchfold_events::{
    Build, FieldError, FieldPath, Fingerprint, History, HistoryOverrides, Meta, Overlap, Overrides,
    Phase, Reason, Run, RunRequest, ScenarioSpec, Span, Time, escape_template, keys,
    unescape_template,
};
use itertools::Itertools;

use super::{Reconciler, schedule, triggers};
use crate::planner::Planner;
use crate::status::{json_size, truncate_message};

const MAX_OVERRIDES_BYTES: usize = 64 * 1024;
/// The largest build that the status remembers as measured. Those from triggers are all smaller.
const MAX_BUILD_BYTES: usize = 32 * 1024;

impl Reconciler<'_> {
    /// The stored request, brought up to date. Several causes at once ask for only one Run.
    pub(super) fn next_request(
        &mut self,
        planner: &mut Planner,
        spec: &ScenarioSpec,
    ) -> RunRequest {
        let last = self.stored.request.clone().unwrap_or_default();
        let meta = &self.scenario.meta;
        let mut next = RunRequest {
            revision: self.scenario.fingerprint.clone(),
            // Removing the annotation is not a new value of it.
            rerun: (meta.annotation(keys::RERUN).map(Fingerprint::of)).or(last.rerun.clone()),
            builds: self.builds_after(&last, spec),
            ..last.clone()
        };
        let is_edit = next.revision != last.revision
            && (spec.schedule.is_none() || self.active_run().is_some());
        let cause = match (last.builds.last(), next.builds.last()) {
            _ if next.rerun != last.rerun => Some("a rerun was asked for".into()),
            _ if is_edit && self.stored.request.is_none() => {
                Some("the Scenario was created".into())
            }
            _ if is_edit => Some("the Scenario was edited".into()),
            (Some(old), Some(new)) if old != new => {
                Some(format!("there is a new build, {}", new.name))
            }
            _ => None,
        };
        let slot = schedule::advance(planner, self.scenario, spec, &mut self.status.schedule);
        next.replaces &= cause.is_none();
        let cause = cause.or_else(|| self.take_slot(slot?, planner.now, spec, &mut next));
        let backoff = self.creation_backoff(planner).filter(|_| self.is_due());
        if cause.is_some() || backoff.is_some_and(|it| it.reason == Reason::NameTaken) {
            // A status that was lost, as in a restore from a backup, must not reuse numbers.
            let highest = self.runs.last().map_or(0, |(number, _)| *number);
            next.number = highest.max(last.number).saturating_add(1);
        }
        if let Some(cause) = cause {
            next.cause = truncate_message(cause);
            let overrides = overrides(meta).filter(|_| next.rerun != last.rerun);
            next.parameters = overrides.unwrap_or_default().parameters;
            // Without a store the CRDs may be too old to keep this field.
            next.history = match planner.state.policy.store && next.rerun != last.rerun {
                true => history_for(meta, spec, &next),
                false => History::default(),
            };
        }
        next
    }

    /// Returns the cause of the Run for this slot of the schedule, unless the slot is skipped.
    fn take_slot(
        &mut self,
        slot: Time,
        now: Time,
        spec: &ScenarioSpec,
        request: &mut RunRequest,
    ) -> Option<String> {
        let schedule = spec.schedule.as_ref()?;
        let is_late = |limit: &Span| now > slot + *limit;
        let skipped = match (schedule.start_within.filter(is_late), self.active_run()) {
            (Some(limit), _) => format!("the controller noticed it more than {limit} late"),
            (None, Some(run)) if schedule.overlap == Overlap::Skip => {
                format!("Run {run} has not ended")
            }
            (None, active_run) => {
                request.replaces = schedule.overlap == Overlap::Replace;
                match active_run.filter(|_| self.is_due()) {
                    Some(run) => format!("Run {run} is already waiting"),
                    None => return Some(format!("its schedule has a slot at {slot}")),
                }
            }
        };
        self.status.schedule.skipped = skipped;
        None
    }

    /// The builds to compare: the last one that a Run has measured, and then the latest.
    fn builds_after(&self, last: &RunRequest, spec: &ScenarioSpec) -> Vec<Build> {
        let Some(mut latest) = triggers::latest(&spec.triggers, &self.status.builds) else {
            return Vec::new();
        };
        // A new build waits, as a Run with overridden parameters must not be the one to measure it.
        if self.is_due()
            && !last.parameters.0.is_empty()
            && last.revision == self.scenario.fingerprint
        {
            latest = last.builds.last().cloned().unwrap_or(latest);
        }
        let earlier = match self.status.latest_run {
            Some(_) => &self.status.measured,
            None => &last.builds,
        };
        let is_comparable = |base: &&Build| {
            base.name != latest.name && base.parameters.0.keys().eq(latest.parameters.0.keys())
        };
        let base = earlier.iter().rfind(is_comparable).cloned();
        base.into_iter().chain([latest]).collect()
    }

    /// Records the builds that `run` gave results for. Only those can be a later base.
    pub(super) fn record_measured_builds(&mut self, run: &Run) {
        let (Ok(spec), Some(status)) = (run.spec.get(), &run.status) else {
            return;
        };
        let (spec, phase) = (&spec.scenario, status.common.phase);
        let has_results = |build: &&Build| {
            let mut results = status.summary.results.iter();
            phase == Phase::Succeeded
                || phase == Phase::Failed
                    && results.any(|it| {
                        it.build.as_ref() == Some(&build.name)
                            && spec.steps.last().is_some_and(|last| last.name == it.step)
                    })
        };
        if spec.triggers.is_empty() {
            return;
        }
        // A build above the limit comes from the spec, so the next Run has it without the status.
        let measured = spec.builds.iter().filter(has_results);
        let measured = Vec::from_iter(measured.filter(|it| json_size(it) <= MAX_BUILD_BYTES));
        if !measured.is_empty() {
            let last_two = measured.into_iter().tail(2);
            // An export spells out the commits of a Run's builds, and must replay alike.
            let plain = |it| Build {
                commit: None,
                ..with_text(it, unescape_template)
            };
            self.status.measured = Vec::from_iter(last_two.map(plain));
        }
    }
}

fn overrides(scenario: &Meta) -> Option<Overrides> {
    let overrides: Overrides = serde_json::from_str(scenario.annotation(keys::SET)?).ok()?;
    (scenario.annotation(keys::RERUN) == Some(&overrides.rerun)).then_some(overrides)
}

fn history_overrides(scenario: &Meta) -> Option<History> {
    let it: HistoryOverrides = serde_json::from_str(scenario.annotation(keys::HISTORY)?).ok()?;
    (scenario.annotation(keys::RERUN) == Some(&it.rerun)).then_some(it.history)
}

fn history_for(scenario: &Meta, spec: &ScenarioSpec, request: &RunRequest) -> History {
    let (given, parameters) = (history_overrides(scenario), &request.parameters.0);
    let given = given.unwrap_or_default();
    match parameters.is_empty() {
        true => given,
        false => {
            crate::history::one_off_history(spec, parameters.keys().map(String::as_str), given)
        }
    }
}

/// The status stores the parameters for a single Run.
pub(super) fn check_overrides(scenario: &Meta) -> Result<(), FieldError> {
    let sizes = [
        (
            keys::SET,
            "parameters",
            overrides(scenario).map(|it| json_size(&it.parameters)),
        ),
        (
            keys::HISTORY,
            "values",
            history_overrides(scenario).map(|it| json_size(&it)),
        ),
    ];
    let Some((key, what, _)) = sizes.iter().find(|it| it.2 > Some(MAX_OVERRIDES_BYTES)) else {
        return Ok(());
    };
    let annotations = FieldPath::default().field("metadata").field("annotations");
    Err(annotations.field(key).error(format!(
        "the {what} are larger than the limit of {} KiB; remove the annotation",
        MAX_OVERRIDES_BYTES / 1024
    )))
}

/// A Scenario that investigates always has a lock, by which its Runs and investigations take turns.
pub(super) fn locks_for(scenario: &Meta, spec: &ScenarioSpec) -> Vec<String> {
    match spec.investigate.is_some() && spec.locks.is_empty() {
        true => vec![format!("scenario-{:.12}", Fingerprint::of(&scenario.name))],
        false => spec.locks.clone(),
    }
}

/// The spec to freeze in the Run. Builds that the Scenario lists are a fixed base.
pub(super) fn spec_for(
    scenario: &Meta,
    request: &RunRequest,
    spec: &Arc<ScenarioSpec>,
) -> Arc<ScenarioSpec> {
    let mut spec = Arc::clone(spec);
    if spec.investigate.is_some() {
        let spec = Arc::make_mut(&mut spec);
        (spec.locks, spec.investigate) = (locks_for(scenario, spec), None);
    }
    if request.history != History::default() {
        let history = &mut Arc::make_mut(&mut spec).history;
        *history = Some(literal_history(&request.history).or(history.take().unwrap_or_default()));
    }
    if request.builds.is_empty() && request.parameters.0.is_empty() {
        return spec;
    }
    let ScenarioSpec {
        builds, parameters, ..
    } = Arc::make_mut(&mut spec);
    parameters.0.extend(request.parameters.0.clone());
    // A trigger's value is plain text, and must not be evaluated as a template.
    let literal = |build| with_text(build, escape_template);
    match request.builds.last() {
        _ if builds.is_empty() => builds.extend(request.builds.iter().map(literal)),
        Some(latest) if builds.iter().all(|it| it.name != latest.name) => {
            builds.push(literal(latest))
        }
        _ => {}
    }
    spec
}

/// A `history` whose templates render to exactly these values.
pub fn literal_history(history: &History) -> History {
    let literal = |text: &Option<String>| text.as_deref().map(escape_template);
    History {
        suite: literal(&history.suite),
        branch: literal(&history.branch),
        testbed: literal(&history.testbed),
        commit: literal(&history.commit),
        time: history.time,
        against: literal(&history.against),
    }
}

pub(super) fn with_text(build: &Build, change: fn(&str) -> String) -> Build {
    let mut build = build.clone();
    for value in build.parameters.0.values_mut() {
        if let Some(text) = value.as_str() {
            *value = change(text).into();
        }
    }
    build
}
