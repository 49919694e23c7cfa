//! Plans an Analysis: freezes its criteria, waits for the data, queries, and judges.

mod nodes;
mod truncate;
pub(crate) mod windows;

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{
    Action, Analysis, AnalysisSpec, AnalysisStatus, Answer, BaselineRequest, Criteria, FieldPath,
    Judgement, Kind, MetricResult, QueryStatus, Reason, Run, SeriesKey, Span, Status, StoreRequest,
    Time, Verdict,
};

use crate::experiment::Experiment;
use crate::history::{self, Destination};
use crate::inspect::{are_jobs_settled, is_run_finished};
use crate::judge::Reference;
use crate::judge::objective::reads;
use crate::planner::Planner;
use crate::provider::QueryRequest;
use crate::samples::Samples;
use crate::state::{RequestKey, State};
use crate::status::{Report, truncate_message, truncate_to};
use crate::validation::criteria::{check_criteria_fit, check_standalone_analysis};
use crate::{judge, profile, provider, query, validation};

/// How long a read of the results store may take, however near the deadline it begins.
const MIN_STORE_WAIT: Span = Span::seconds(10);
const MAX_QUERIES_AT_ONCE: usize = 8;
const MAX_CAUSE_BYTES: usize = 200;
const CAUSES_BUDGET_BYTES: usize = 8 * 1024;

pub(crate) fn plan(planner: &mut Planner, analysis: &Analysis) {
    if analysis.meta.deleting.is_some() {
        return;
    }
    // An edit starts a standalone Analysis afresh.
    let owner = analysis.meta.owned_by(Kind::Run);
    let fresh = AnalysisStatus::default();
    let is_current = |status: &&AnalysisStatus| {
        owner.is_some() || status.common.observed_generation == analysis.meta.generation
    };
    let stored = analysis.status.iter().find(is_current).unwrap_or(&fresh);
    let mut status = stored.clone();
    let report = match (analysis.spec.get(), owner.map(|uid| planner.state.run(uid))) {
        _ if stored.common.phase.is_final() => Report::of(&stored.common),
        (Err(cause), _) => Report::ended(Reason::InvalidSpec, cause),
        (_, Some(Some(run))) if is_run_finished(run) => {
            Report::ended(Reason::Cancelled, "its Run has ended")
        }
        // Our view of its Run is behind.
        (_, Some(run)) if !run.is_some_and(are_jobs_settled) => return,
        (Ok(spec), run) => {
            let started = *status.start_time.get_or_insert(planner.now);
            let run = run.flatten();
            match run.map(|run| planner.state.experiment_of(run)).transpose() {
                Err(cause) => Report::ended(Reason::InvalidSpec, cause),
                Ok(experiment) => {
                    let mut reconciler = Reconciler {
                        analysis,
                        spec,
                        run: run.zip(experiment.as_ref()),
                        started,
                        stored,
                        status: &mut status,
                    };
                    reconciler.advance(planner).unwrap_or_else(|report| report)
                }
            }
        }
    };
    if report.phase.is_final() && status.judgement.verdict.is_none() {
        status.judgement.verdict = Some(Verdict::Inconclusive);
        status.judgement.verdict_cause = truncate_message(report.message.clone());
    }
    let mut before = analysis.status.as_ref().unwrap_or(&fresh).common.clone();
    before.phase = stored.common.phase;
    status.common = report.with_completion(&before, analysis.meta.generation, planner.now);
    if analysis.status.as_ref() != Some(&status) {
        let status = Status::Analysis(Box::new(status));
        planner.write_status(Kind::Analysis, &analysis.meta, status);
    }
}

fn timed_out(reason: Reason, cause: &str) -> Report {
    Report::ended(reason, format!("the deadline passed: {cause}"))
}

struct Reconciler<'a> {
    analysis: &'a Analysis,
    spec: &'a AnalysisSpec,
    run: Option<(&'a Run, &'a Experiment)>,
    started: Time,
    stored: &'a AnalysisStatus,
    status: &'a mut AnalysisStatus,
}

impl Reconciler<'_> {
    /// A step that is not done returns its report as `Err`.
    fn advance(&mut self, planner: &mut Planner) -> Result<Report, Report> {
        let criteria = self.freeze(planner)?;
        let due = self.wait_for_data(planner, &criteria)?;
        let overdue = planner.has_passed(due + self.spec.deadline());
        let unanswered = self.fetch(planner, &criteria, overdue)?;
        let lags = |(run, _)| profile::has_unpublished_runs(planner.state, run);
        if !overdue && self.run.is_some_and(lags) {
            let message = "waiting for the Profile to take in the earlier Runs";
            return Err(Report::waiting(Reason::Analyzing, message));
        }
        let unread = self.fetch_baselines(planner, &criteria, overdue)?;
        let nodes = self.run.map(|(run, it)| nodes::warning(planner, run, it));
        let Ok(nodes) = nodes.transpose() else {
            return Err(Report::waiting(
                Reason::Analyzing,
                "reading the builds' nodes",
            ));
        };
        let judgement = self.judgement(planner.state, &criteria);
        let nodes = truncate_message(nodes.unwrap_or_default());
        self.status.judgement = truncate::judgement(judgement.with_node_warning(nodes));
        if let Some(report) = unread {
            // A missed target fails the Run all the same.
            if self.status.judgement.verdict == Some(Verdict::Inconclusive) {
                self.status.judgement.verdict_cause = truncate_message(report.message.clone());
            }
            return Ok(report);
        }
        Ok(match unanswered {
            Some(cause) => timed_out(Reason::Timeout, &cause),
            None => Report::succeeded(self.status.judgement.verdict_cause.clone()),
        })
    }

    fn judgement(&self, state: &State, criteria: &Criteria) -> Judgement {
        let queries = &self.status.queries;
        let Some((run, experiment)) = self.run else {
            let results = query::results(queries, None);
            return judge::judge(criteria, &results, None, queries, Reference::None);
        };
        let results = self.results(state, criteria);
        let history = state
            .notes(self.analysis.meta.uid)
            .history
            .baselines
            .as_deref();
        let reference = Reference::of(run, state.profile_of(run), history);
        judge::judge_run(criteria, run, experiment, results, queries, reference)
    }

    /// What the Run's steps measured.
    fn results(&self, state: &State, criteria: &Criteria) -> Vec<MetricResult> {
        let samples = self.run.and_then(|(run, experiment)| {
            Some(Samples::of(
                state,
                run.meta.uid,
                experiment,
                run.status.as_ref()?,
            ))
        });
        samples.map_or(Vec::new(), |it| it.results_for(&criteria.objectives))
    }

    /// Waits for the points of the branch that the Run is judged by, if there is one. If it gives
    /// them up, it returns why.
    fn fetch_baselines(
        &self,
        planner: &mut Planner,
        criteria: &Criteria,
        overdue: bool,
    ) -> Result<Option<Report>, Report> {
        let notes = &planner.state.notes(self.analysis.meta.uid).history;
        let comparing = (criteria.objectives.iter()).filter(|it| it.regression.is_some());
        let is_wanted = notes.baselines.is_none() && comparing.clone().next().is_some();
        let alone = self.run.filter(|(_, it)| it.strategy.builds().len() < 2);
        let Some((run, experiment)) = alone.filter(|_| is_wanted) else {
            return Ok(None);
        };
        let Destination { scope, against } = Destination::of_run(run);
        let Some(branch) = against else {
            return Ok(None);
        };
        if !planner.state.policy.store {
            let cause = "`history.against` needs a results store, and the controller has none";
            return Ok(Some(Report::ended(Reason::MissingReference, cause)));
        }
        let backoff = planner.backoff(&RequestKey::Store);
        let report = match backoff {
            Some(backoff) => Report::retrying("cannot read the results store", backoff),
            None => Report::waiting(Reason::Analyzing, "reading the results store"),
        };
        // After a long absence the store is still tried once.
        if overdue && backoff.is_some() {
            return Ok(Some(timed_out(Reason::Timeout, &report.message)));
        }
        if overdue && planner.has_waited(notes.pending.unwrap_or(planner.now), MIN_STORE_WAIT) {
            let cause = "the results store does not answer";
            return Ok(Some(timed_out(Reason::Timeout, cause)));
        }
        if planner.may_start(&RequestKey::Store) {
            let mut results = self.results(planner.state, criteria);
            results.extend(query::results(&self.status.queries, Some(experiment)));
            let mut results = Vec::from_iter(experiment.judged_results(results.into_iter()));
            results.retain(|result| comparing.clone().any(|it| reads(it, result)));
            if results.is_empty() {
                return Ok(None);
            }
            let mut commits = history::commits(experiment, &run.meta).unwrap_or_default();
            let request = StoreRequest::ReadBaselines(BaselineRequest {
                without: commits.pop().filter(|_| branch == scope.branch),
                scope: scope.on_branch(&branch),
                series: results.iter().map(SeriesKey::of).collect(),
                values: results.iter().map(|it| it.median).collect(),
            });
            planner.act(Action::Store(Box::new(request)));
        }
        Err(report)
    }

    /// Stores the objectives and windows, so that neither time nor an edit changes them.
    fn freeze(&mut self, planner: &mut Planner) -> Result<Criteria, Report> {
        if let Some(criteria) = &self.status.criteria {
            return Ok(criteria.clone());
        }
        let (meta, spec, path) = (&self.analysis.meta, self.spec, FieldPath::spec());
        let invalid = |cause: String| Report::ended(Reason::InvalidSpec, cause);
        if self.run.is_none() {
            check_standalone_analysis(spec).map_err(|error| invalid(error.to_string()))?;
        }
        let deadline = self.started + spec.deadline();
        let chosen_by = self
            .run
            .and_then(|(run, _)| run.status.as_ref()?.progress.criteria.as_deref());
        let criteria = chosen_by
            .cloned()
            .map_or_else(|| planner.state.criteria(&meta.namespace, spec), Ok);
        let criteria = criteria.map_err(|cause| match planner.has_passed(deadline) {
            true => timed_out(Reason::MissingReference, &cause),
            false => Report::waiting(Reason::MissingReference, cause),
        })?;
        let experiment = self.run.map(|(_, experiment)| experiment);
        let examples = experiment.and_then(Experiment::with_examples);
        let trial = self.run.map(|(run, it)| {
            (
                &run.meta,
                examples.as_ref().unwrap_or(it),
                it.trials().start,
            )
        });
        let names = query::variables(meta, trial, &spec.args);
        let trials = experiment.map_or(1, Experiment::measured_trial_count);
        check_criteria_fit(&criteria, experiment.map(|it| &*it.spec), &path)
            .and_then(|()| validation::queries::check(&criteria, &names, trials, &path))
            .map_err(|error| match &spec.definition {
                Some(name) => invalid(format!("AnalysisDefinition {name}: {error}")),
                None => invalid(error.to_string()),
            })?;

        self.status.queries = match (self.run, spec.from.zip(spec.to)) {
            (Some((run, experiment)), _) => {
                let progress = run.status.iter().map(|it| &it.progress);
                let over = |it| windows::over_trials(&criteria, planner.state, run, it, experiment);
                progress.flat_map(over).collect()
            }
            (None, Some(window)) => windows::over_window(&criteria, window),
            (None, None) => {
                // A controller that was away must not move the window.
                let to = match meta.generation {
                    1 => meta.created,
                    _ => self.started,
                };
                windows::over_window(&criteria, (spec.recent.unwrap_or_default().before(to), to))
            }
        };
        Ok(self.status.criteria.insert(criteria).clone())
    }

    /// Waits for the windows to end and be ingested. The deadline counts from the returned time.
    fn wait_for_data(&self, planner: &mut Planner, criteria: &Criteria) -> Result<Time, Report> {
        let Some(end) = self.status.queries.iter().map(|query| query.to).max() else {
            return Ok(self.started);
        };
        let namespace = &self.analysis.meta.namespace;
        let providers = criteria.objectives.iter().flat_map(|it| &it.provider);
        let delays = providers.map(|it| planner.state.ingestion_delay(namespace, it));
        let delay = (self.spec.ingestion_delay.or(delays.max())).unwrap_or_default();
        if !planner.has_passed(end + delay) {
            let end = end.format("%FT%TZ");
            let message = format!(
                "the window ends at {end}, and the providers get {delay} more to take in its data"
            );
            return Err(Report::waiting(Reason::WaitingForData, message));
        }
        if self.stored.criteria.is_none() {
            return Err(Report::running("its queries are about to be sent"));
        }
        Ok(self.started.max(end + delay))
    }

    /// Records answers and sends the rest. Past the deadline, returns why one has no answer.
    fn fetch(
        &mut self,
        planner: &mut Planner,
        criteria: &Criteria,
        overdue: bool,
    ) -> Result<Option<String>, Report> {
        let meta = &self.analysis.meta;
        let (mut open, mut blocker, mut unanswered) = (0, None, Vec::new());
        let total = self.status.queries.len();
        let unknown = self.status.queries.iter().filter(|it| it.no_data.is_some());
        let mut explained = BTreeSet::from_iter(unknown.map(|it| it.objective.clone()));
        let mut give_up = |query: &mut QueryStatus, cause: String| {
            // An objective quotes the cause of its first query.
            let max_bytes = match explained.insert(query.objective.clone()) {
                true => MAX_CAUSE_BYTES,
                false => MAX_CAUSE_BYTES.min(CAUSES_BUDGET_BYTES / total),
            };
            query.no_data = Some(truncate_to(cause, max_bytes));
        };
        // After a long absence each provider is still tried, but not for each of its queries.
        let mut failing = BTreeMap::new();
        for (index, query) in self.status.queries.iter_mut().enumerate() {
            let is_open = query.value.is_none() && query.no_data.is_none();
            let mut objectives = criteria.objectives.iter().filter(|_| is_open);
            let Some(objective) = objectives.find(|it| it.name == query.objective) else {
                continue;
            };
            let id = format!("{}.{index}", meta.generation);
            let backoff = planner.backoff(&RequestKey::Query(id.clone()));
            if let Some(backoff) = backoff.filter(|_| overdue) {
                failing.insert(&objective.provider, backoff);
            }
            let provider = objective.provider.as_deref().unwrap_or_default();
            let failure = failing.get(&objective.provider);
            let answer = match (planner.state.notes(meta.uid).answers.get(&id), failure) {
                (Some((_, answer)), _) => Ok(answer.clone()),
                (None, Some(backoff)) => Err(Some(provider::failure_report(provider, backoff))),
                _ if planner.plan.actions.len() >= MAX_QUERIES_AT_ONCE => Err(None),
                _ => {
                    let trial = self.run.zip(query.job);
                    let trial = trial.map(|((run, it), job)| (&run.meta, it, job));
                    let text = objective.query.as_deref().unwrap_or_default();
                    let names = query::variables(meta, trial, &self.spec.args);
                    QueryRequest {
                        id,
                        provider,
                        text,
                        names,
                        window: (query.from, query.to),
                        reduce: objective.reduce.unwrap_or_default(),
                    }
                    .send(planner, &meta.namespace)
                }
            };
            match answer {
                Ok(Answer::Value(value)) => query.value = Some(value),
                Ok(Answer::NoData(cause)) => give_up(query, cause),
                Err(Some(report)) if overdue => unanswered.push((query, report.message)),
                Err(report) => (open, blocker) = (open + 1, blocker.or(report)),
            }
        }
        if open > 0 {
            let progress = format!("{} of {total} queries are answered", total - open);
            return Err(blocker.unwrap_or(Report::running(progress)));
        }
        let first = unanswered.first().map(|(_, cause)| cause.clone());
        for (query, cause) in unanswered {
            give_up(query, cause);
        }
        Ok(first)
    }
}

#[cfg(test)]
mod tests;
