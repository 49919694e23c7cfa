//! Works out where a Run's results go in the results store, and what is stored of it.

use std::sync::Arc;

use benchfold_events::{
    Alerting, FieldError, FieldPath, Fingerprint, History, Meta, Metric, MetricResult, Object,
    Objective, Phase, Reason, RecordedResult, Run, RunRecord, ScenarioSpec, Scope, SeriesKey, Spec,
    TemplateUsage, keys,
};
use serde_json::{Map, json};

use crate::experiment::{Experiment, first_run};
use crate::inspect::scenario_name;
use crate::judge::margin::is_steering;
use crate::judge::objective::{good_direction, reads, resolution};
use crate::template::{self, Meter, Variables};

/// These bound the record of the log that holds a Run's samples.
const MAX_SERIES: usize = 20_000;
const MAX_SAMPLES: usize = 200_000;
/// The longest name that [`History::check_name`] allows.
const MAX_COMMIT_BYTES: usize = 255;

/// A spec's `history`, with its templates rendered and its defaults filled in.
pub struct Destination {
    /// Where the results go.
    pub scope: Scope,
    /// The branch that they are judged by.
    pub against: Option<String>,
}

impl Destination {
    /// `meta` is that of the Scenario or of its Run.
    pub(crate) fn of(
        spec: &ScenarioSpec,
        meta: &Meta,
        scenario: Option<&str>,
    ) -> Result<Self, FieldError> {
        let built_in = [
            ("namespace", Some(&*meta.namespace)),
            ("scenario", scenario),
        ];
        let built_in = built_in.map(|(name, it)| Some((name.to_owned(), it?.into())));
        let names = template::variables(built_in.into_iter().flatten().collect(), &spec.parameters);
        let field = |name, text: &Option<String>| {
            let path = FieldPath::spec().field("history").field(name);
            (text.as_ref().map(|text| render(text, &names, path))).transpose()
        };
        let history = spec.history.clone().unwrap_or_default();
        let rendered = History {
            suite: field("suite", &history.suite)?.or(scenario.map(str::to_owned)),
            branch: field("branch", &history.branch)?,
            testbed: field("testbed", &history.testbed)?,
            ..History::default()
        };
        Ok(Self {
            scope: Scope::of(&rendered),
            against: field("against", &history.against)?,
        })
    }

    /// A Run whose spec is invalid still leaves a gap, in its Scenario's own suite.
    pub(crate) fn of_run(run: &Run) -> Self {
        let scenario = scenario_name(run);
        let spec = run.spec.get().ok();
        let own = spec.and_then(|it| Self::of(&it.scenario, &run.meta, scenario).ok());
        own.unwrap_or_else(|| Self {
            scope: Scope::of(&History {
                suite: scenario.map(str::to_owned),
                ..History::default()
            }),
            against: None,
        })
    }
}

/// Where a Run's results go.
pub fn scope_of_run(run: &Run) -> Scope {
    Destination::of_run(run).scope
}

fn render(text: &str, names: &Variables, path: FieldPath) -> Result<String, FieldError> {
    let field = Map::from_iter([(String::new(), text.into())]);
    let rendered = template::render_manifest(&field, names, &Meter::for_template());
    let text = template::as_text(&rendered.map_err(|it| path.error(it.cause))?[""]).to_string();
    History::check_name(&text).map_err(|cause| path.error(cause))?;
    Ok(text)
}

/// The commit of each build in their order, or the one commit of a Run without builds.
pub(crate) fn commits(experiment: &Experiment, run: &Meta) -> Result<Vec<String>, FieldError> {
    // A search that ends early has no trial of some builds.
    let examples = experiment.with_examples();
    let experiment = examples.as_ref().unwrap_or(experiment);
    let (spec, builds) = (&experiment.spec, experiment.strategy.builds());
    let shared = spec.history.as_ref().and_then(|it| it.commit.as_ref());
    let commit = |index: usize| {
        let build = builds.get(index);
        let (text, path) = match (build.and_then(|it| it.commit.as_ref()), shared) {
            (Some(own), _) => (own, FieldPath::spec().field("builds").item(index)),
            (None, Some(shared)) => (shared, FieldPath::spec().field("history")),
            (None, None) => {
                let triggered = build.filter(|_| !spec.triggers.is_empty());
                let name = triggered.map_or(&run.name, |it| &it.name);
                // A trigger's value may be any text, and the store must not refuse it.
                let name = name.replace(char::is_control, " ");
                let name = Some(name.trim())
                    .filter(|it| !it.is_empty())
                    .unwrap_or(&run.name);
                return Ok(keys::shortened(name, MAX_COMMIT_BYTES).into());
            }
        };
        let trial = experiment
            .first_round()
            .find(|it| it.build as usize == index);
        let job = trial.map_or(0, |it| experiment.jobs_of(it.number..it.number).start);
        let mut names = experiment.trial_variables(run, job);
        names.retain(|name, _| spec.cell_names().all(|it| it != name));
        render(text, &names, path.field("commit"))
    };
    (0..builds.len().max(1)).map(commit).collect()
}

/// Replaces the templates in a Scenario's or Run's `history` and commits by their values, for an
/// export that hides the parameters. A Scenario's commits depend on its Run, and stay.
pub fn render_history(object: &mut Object) -> Option<()> {
    let fill = |template: &mut Option<String>, name: &str| {
        (template.iter_mut()).for_each(|it| name.clone_into(it));
    };
    let (spec, destination, commits) = match object {
        Object::Scenario(it) => {
            let Spec::Decoded(spec) = &mut it.spec else {
                return None;
            };
            let destination = Destination::of(spec, &it.meta, Some(&it.meta.name)).ok()?;
            (Arc::make_mut(spec), destination, Vec::new())
        }
        Object::Run(it) => {
            let scenario = scenario_name(it).map(str::to_owned);
            let Spec::Decoded(run) = &mut it.spec else {
                return None;
            };
            let spec = &mut Arc::make_mut(run).scenario;
            // This runs for every version of a Run, and most have no such templates.
            if spec.history.is_none() && spec.builds.iter().all(|it| it.commit.is_none()) {
                return None;
            }
            let destination = Destination::of(spec, &it.meta, scenario.as_deref()).ok()?;
            let commits = commits(&Experiment::check_structure(spec).ok()?, &it.meta).ok()?;
            (Arc::make_mut(spec), destination, commits)
        }
        _ => return None,
    };
    let shared = spec.history.as_ref().and_then(|it| it.commit.as_ref());
    for (build, commit) in spec.builds.iter_mut().zip(&commits) {
        if build.commit.is_some() || shared.is_some() && Some(commit) != commits.last() {
            build.commit = Some(commit.clone());
        }
    }
    let (history, Destination { scope, against }) = (spec.history.as_mut()?, destination);
    fill(&mut history.suite, &scope.suite);
    fill(&mut history.branch, &scope.branch);
    fill(&mut history.testbed, &scope.testbed);
    fill(&mut history.against, &against.unwrap_or_default());
    fill(&mut history.commit, commits.last()?);
    Some(())
}

impl Experiment {
    /// Where the first Run of `scenario` goes, and its builds' commits unless they are the default.
    pub fn preview_history(
        &self,
        scenario: &Meta,
    ) -> Result<(Destination, Vec<Option<String>>), FieldError> {
        let run = first_run(scenario);
        let commits = commits(self, &run)?.into_iter();
        let commits = commits.map(|it| (it != run.name).then_some(it)).collect();
        let destination = Destination::of(&self.spec, scenario, Some(&scenario.name))?;
        Ok((destination, commits))
    }
}

/// What the store keeps of a Run that was saved as JSON. `Err` says why it cannot be stored.
pub fn record_of_saved_run(run: &Run) -> Result<RunRecord, String> {
    let status = run.status.as_ref().filter(|it| it.common.phase.is_final());
    let summary = &status
        .ok_or("it has not ended, or its status is not as Benchfold wrote it")?
        .summary;
    if summary.results_truncated {
        return Err("the Run is too large for its status to hold all samples; use --store".into());
    }
    let spec = &run.spec.get()?.scenario;
    if spec.bisect.is_some() {
        return Err("it is a bisection, whose samples are no part of a history".into());
    }
    let experiment = Experiment::check_structure(spec).map_err(|error| error.to_string())?;
    let experiment = experiment.for_run(run);
    commits(&experiment, &run.meta).map_err(|error| error.to_string())?;
    let objectives = spec.analysis.as_ref().map_or(&[][..], |it| &it.objectives);
    let mut record = empty_record(run, Some(&experiment));
    if !is_cancelled(run) {
        let results = || summary.results.iter().cloned();
        add_results(&mut record, &experiment, objectives, results);
    }
    Ok(record)
}

/// Such a Run has measured only some of its cells and repetitions, so it leaves just a gap.
pub(crate) fn is_cancelled(run: &Run) -> bool {
    (run.status.iter()).any(|it| it.common.phase == Phase::Cancelled)
}

/// The record of a finished Run, without its results.
pub(crate) fn empty_record(run: &Run, experiment: Option<&Experiment>) -> RunRecord {
    let (meta, status) = (&run.meta, run.status.as_ref());
    let history = experiment.and_then(|it| it.spec.history.as_ref());
    let failure = status.and_then(|status| match status.common.phase {
        Phase::Succeeded if status.judgement.unmeasured => {
            Some((Reason::NoResult, status.judgement.verdict_cause.clone()))
        }
        Phase::Succeeded => None,
        _ => Some((status.common.reason?, status.common.message.clone())),
    });
    let commits = experiment.and_then(|it| commits(it, meta).ok());
    RunRecord {
        uid: meta.uid,
        run: format!("{}/{}", meta.namespace, meta.name),
        scope: Destination::of_run(run).scope,
        commits: commits.unwrap_or_else(|| vec![meta.name.clone()]),
        commit_time: history.and_then(|it| it.time),
        completion_time: (status.and_then(|it| it.completion_time)).unwrap_or(meta.created),
        spec: experiment.map_or(String::new(), |it| spec_digest(&it.spec)),
        results: Vec::new(),
        failure,
        artifacts: status.and_then(|it| it.artifacts.clone()),
    }
}

/// Adds the results that `objectives` read, and then the others. What has no room is a failure.
pub(crate) fn add_results<I: Iterator<Item = MetricResult>>(
    record: &mut RunRecord,
    experiment: &Experiment,
    objectives: &[Objective],
    results: impl Fn() -> I,
) {
    let (spec, builds) = (&experiment.spec, experiment.strategy.builds());
    let is_read = |result: &MetricResult| objectives.iter().any(|it| reads(it, result));
    let results = || experiment.kept_results(results());
    let in_order = (results().filter(is_read)).chain(results().filter(|it| !is_read(it)));
    let (mut samples, mut left_out) = (0, 0);
    let last = record.commits.len() - 1;
    for result in in_order.filter(|it| !it.samples.is_empty()) {
        let is_own = |name: &String| builds.iter().position(|it| it.name == *name);
        let commit = result
            .build
            .as_ref()
            .and_then(is_own)
            .unwrap_or(last)
            .min(last);
        let is_shared = record.commits[commit + 1..].contains(&record.commits[commit]);
        // Each of a trigger's builds would begin a series of its own.
        if is_shared && !spec.triggers.is_empty() {
            continue;
        }
        samples += result.samples.len();
        if samples > MAX_SAMPLES || record.results.len() == MAX_SERIES {
            left_out += 1;
            continue;
        }
        let mut reading = objectives.iter().filter(|it| reads(it, &result));
        let better = reading.clone().find_map(|it| it.better);
        let threshold = reading.find_map(|it| it.regression.as_ref()?.threshold.as_ref());
        // Most tools run for a set time, and only their own figures say anything.
        let is_only_figure = result.metric == Metric::DURATION
            && (spec.steps.iter())
                .any(|it| it.name == result.step && !it.service && it.results.parser.is_none());
        let is_incidental =
            Metric::is_built_in(&result.metric) && !is_read(&result) && !is_only_figure;
        record.results.push(RecordedResult {
            series: SeriesKey {
                build: result.build.clone().filter(|_| is_shared),
                ..SeriesKey::of(&result)
            },
            commit,
            better: better.or(good_direction(spec, &result)),
            alerting: match threshold {
                _ if is_incidental => Alerting::Off,
                Some(threshold) => Alerting::Threshold(threshold.value()),
                None => Alerting::Unchanged,
            },
            resolution: resolution(Some(spec), &result.metric, &result.samples, &[]),
            samples: result.samples,
            nodes: result.nodes,
            images: result.images,
        });
    }
    if left_out > 0 && record.failure.is_none() {
        let message = format!(
            "there is no room for {left_out} results, as a Run stores at most {MAX_SERIES} \
             results with {MAX_SAMPLES} samples"
        );
        record.failure = Some((Reason::NoResult, message));
    }
}

/// The parameters that say where the results go.
pub(crate) fn usage(spec: &ScenarioSpec) -> TemplateUsage {
    let commits = Vec::from_iter(spec.builds.iter().map(|it| &it.commit));
    TemplateUsage::of([&json!([spec.history, commits])])
}

/// It leaves out the parameters that name the commit, which differ at every point.
fn spec_digest(spec: &ScenarioSpec) -> String {
    let labels = usage(spec);
    let mut parameters = spec.parameters.clone();
    parameters.0.retain(|name, _| labels.get(name).is_none());
    let mut parts = json!([
        spec.setup,
        spec.steps,
        parameters,
        spec.warmup,
        spec.parallelism,
        spec.tuning
    ]);
    if let Some(parts) = parts.as_array_mut().filter(|_| spec.is_adaptive()) {
        // These decide what the best cell, or the highest load, can be.
        let objectives = spec.analysis.iter().flat_map(|it| &it.objectives);
        let steering = Vec::from_iter(objectives.filter(|it| is_steering(spec, it)));
        parts.push(json!([
            spec.matrix,
            spec.exclude,
            spec.best,
            spec.capacity,
            steering
        ]));
    }
    parts.sort_all_objects();
    Fingerprint::of(&parts.to_string()).to_string()
}

/// Where a Run goes whose spec was changed for it alone, as by giving these `parameters`. It
/// measures something else than the history does, so it goes to a branch of its own, unless the
/// `given` history or one of the parameters says where it belongs.
pub fn one_off_history<'a>(
    spec: &ScenarioSpec,
    mut parameters: impl Iterator<Item = &'a str>,
    mut given: History,
) -> History {
    let labels = usage(spec);
    let places = [&given.suite, &given.branch, &given.testbed, &given.commit];
    if parameters.all(|it| labels.get(it).is_none()) && places.iter().all(|it| it.is_none()) {
        given.branch = Some("one-off".to_owned());
    }
    given
}
