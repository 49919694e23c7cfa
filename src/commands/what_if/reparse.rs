//! Applies other `results` to the output that a log or the artifact storage keeps, or says why it cannot.

use std::collections::BTreeMap;

use benchfold_events::{
    BenchmarkJob, BenchmarkJobSpec, FieldError, FieldPath, Indexes, JsonPath, Kind, Meta, Metric,
    Output, Phase, Reason, Results, Run, ScenarioSpec, Step, Uid, decode,
};
use benchfold_files::redact_results;
use benchfold_machine::combine_pods;
use benchfold_manifest::{Manifest, ManifestFile};
use benchfold_output::OutputReader;
use benchfold_report::Exit;

use super::artifacts::SavedRun;
use crate::failure::{Failure, Result};
use crate::input::field_error;
use crate::terminal::output;

const NEEDS_FILES: &str =
    "result files are kept only as artifacts, and --artifacts names none of this Run";

/// Pods' output, by BenchmarkJob, Job and pod index.
pub(super) type StoredOutputs = BTreeMap<(Uid, Option<Uid>, u32), Output>;
pub(super) type NewResults = BTreeMap<String, Results>;

/// Where a Run's output is to be had.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kept {
    Hidden,
    /// The log has the end of each output that was parsed.
    Log,
    Artifacts,
}

pub(super) fn no_output() -> Failure {
    Failure::failed("the log holds no output of it: only that of a step with a parser is read")
}

/// The `results` that differ from the `recorded` ones. Of several Scenarios, the Run's own counts.
pub(super) fn changed_results(
    file: &str,
    content: &ManifestFile,
    run: &Meta,
    recorded: &ScenarioSpec,
    kept: Kept,
) -> Result<NewResults> {
    let mut scenarios = Vec::from_iter(&content.manifests);
    scenarios.retain(|it| it.kind == Kind::Scenario);
    if scenarios.len() > 1 {
        scenarios.retain(|it| run.scenario_name() == it.name);
        if scenarios.len() != 1 {
            return Err(Failure::bad_input(format!(
                "{file}: cannot tell which of its Scenarios is that of Run {}; leave only one",
                run.name
            )));
        }
    }
    scenarios.first().map_or(Ok(NewResults::new()), |scenario| {
        diff_results(scenario, recorded, kept).map_err(|it| field_error(file, scenario, &it))
    })
}

fn diff_results(
    scenario: &Manifest,
    recorded: &ScenarioSpec,
    kept: Kept,
) -> Result<NewResults, FieldError> {
    let mut changes = NewResults::new();
    for list in ["setup", "steps", "teardown"] {
        let path = FieldPath::spec().field(list);
        let steps: Option<Vec<Step>> = decode(&scenario.spec[list], &path)?;
        for (index, step) in steps.into_iter().flatten().enumerate() {
            let (name, mut new) = (step.name, step.results);
            let path = path.item(index).field("results");
            new.check(&path)?;
            let old = recorded.all_steps().find(|(step, _)| step.name == name);
            let old = old.map_or_else(Results::default, |(step, _)| step.results.clone());
            if kept == Kept::Hidden && same_when_redacted(&old, &new) {
                let has_more = |it: &JsonPath| it.name.is_some() || it.unit.is_some();
                if !old.combine.is_empty()
                    || old.paths.iter().any(has_more)
                    || old.patterns.iter().any(|it| it.unit.is_some())
                {
                    output::note(format_args!(
                        "warning: this export hides the names, units and combine in the `results` \
                         of step {name}, so a change of those is not applied; for that, export it \
                         again with --keep-secrets"
                    ));
                }
                let expect = redact_results(&new).expect;
                new = old.clone();
                new.expect = expect;
            }
            if parses_same(&old, &new) && old.expect == new.expect {
                continue;
            }
            if let Some(cause) = why_inapplicable(&name, &old, &new, kept) {
                return Err(path.error(format!("cannot be applied: {cause}; run it again")));
            }
            changes.insert(name, new);
        }
    }
    Ok(changes)
}

/// Whether both find the same metrics in any output.
fn parses_same(old: &Results, new: &Results) -> bool {
    let mut new = new.clone();
    (new.expect, new.capture) = (old.expect.clone(), old.capture);
    if old.reads_termination_message() == new.reads_termination_message() {
        new.source = old.source;
    }
    *old == new
}

/// Whether `new` parses like `old`, as far as a redacted export can show.
fn same_when_redacted(old: &Results, new: &Results) -> bool {
    let shown = |it: &Results| {
        let patterns = (it.patterns.iter()).map(|it| (&it.pattern, &it.unit, it.better));
        let paths = it.paths.iter().map(|it| (&it.path, &it.unit, it.better));
        let all = patterns.chain(paths);
        let all = all.map(|(text, unit, better)| (text.clone(), unit.is_some(), better));
        (
            it.parser,
            it.reads_termination_message(),
            it.file.clone(),
            it.combine.len(),
            Vec::from_iter(all),
        )
    };
    shown(old) == shown(&redact_results(new))
}

pub(super) fn needs_output(changes: &NewResults, recorded: &ScenarioSpec) -> bool {
    let mut steps = recorded.all_steps().map(|(step, _)| step);
    steps.any(|step| (changes.get(&step.name)).is_some_and(|new| !parses_same(&step.results, new)))
}

fn why_inapplicable(step: &str, old: &Results, new: &Results, kept: Kept) -> Option<String> {
    if new.parser.is_none() || parses_same(old, new) {
        None
    } else if new.file.is_some() {
        (kept != Kept::Artifacts).then(|| NEEDS_FILES.to_owned())
    } else if old.parser.is_none() && kept != Kept::Artifacts {
        Some(format!(
            "the recorded Run read no output of a step `{step}`"
        ))
    } else if new.reads_termination_message() {
        Some("the log keeps no termination message".to_owned())
    } else {
        (!old.captures()).then(|| "the recorded Run had `capture: false`".to_owned())
    }
}

/// Puts the new metrics into the statuses of `jobs`, as if they had been measured so.
pub(super) fn apply(
    changes: &NewResults,
    run: &mut Run,
    jobs: &mut [BenchmarkJob],
    outputs: &StoredOutputs,
    saved: Option<&SavedRun>,
) -> Result<Exit> {
    let run_status = run.status.get_or_insert_default();
    let (mut exit, mut parsed) = (Exit::Success, Indexes::default());
    let missing_output = |step: &str| {
        Failure::failed(format!(
            "the log lacks the output of some jobs of step {step}, so it cannot be parsed again"
        ))
    };
    for job in jobs {
        let (Ok(spec), Some(status)) = (job.spec.get(), &mut job.status) else {
            continue;
        };
        let changed = (spec.placement.as_ref()).and_then(|it| Some((it, changes.get(&it.step)?)));
        let exited_ok = status.common.phase == Phase::Succeeded
            || status.common.reason == Some(Reason::NoResult);
        // The tool gave metrics but still reported a failure, which no other parser changes.
        let tool_failed = status.common.phase == Phase::Failed && !status.metrics.is_empty();
        let Some((placement, results)) = changed.filter(|_| exited_ok || tool_failed) else {
            continue;
        };
        let attempt = status.attempts.last().cloned().unwrap_or_default();
        let [first, last] = [0, u32::MAX].map(|pod| (job.meta.uid, attempt.job_uid, pod));
        let logged = outputs.range(first..=last).map(|(_, it)| it);
        let pods: Vec<Output> = match saved {
            // The controller saw all of the output, and the log keeps only its end.
            _ if parses_same(&spec.results, results) => logged.cloned().collect(),
            Some(saved) => saved.parse(&attempt.job, results)?,
            None if results.file.is_some() => return Err(Failure::bad_input(NEEDS_FILES)),
            None => logged.map(|it| parse(it, results)).collect(),
        };
        if pods.is_empty() {
            return Err(match spec.results.parser {
                Some(_) => missing_output(&placement.step),
                None => no_output(),
            });
        }
        parsed.insert(placement.index, placement.index);
        let mut ours = Vec::from(status.metrics.clone());
        let has_agent = outputs.range(first..=last).any(|it| it.1.process.is_some());
        ours.retain(|it| it.name == Metric::DURATION || has_agent && Metric::is_built_in(&it.name));
        let sample = combine_job(spec, pods, results, has_agent, tool_failed);
        let metrics = [sample.clone().unwrap_or_default(), ours].concat();
        status.metrics = metrics.into();
        match sample {
            Ok(_) if tool_failed => {}
            Ok(_) => {
                status.common.phase = Phase::Succeeded;
                let progress = &mut run_status.progress;
                progress.succeeded.insert(placement.index, placement.index);
                let failed = std::mem::take(&mut progress.failed);
                for index in failed.iter().filter(|index| *index != placement.index) {
                    progress.failed.insert(index, index);
                }
            }
            Err(cause) => {
                output::note(format_args!("{}: NoResult: {cause}", job.meta.name));
                exit = Exit::Failed;
            }
        }
    }
    if !changes.is_empty() && parsed.count() == 0 {
        return Err(no_output());
    }
    // The samples that the Run's status kept of these jobs would override their new metrics.
    let tables = &mut run_status.summary.kept_samples;
    tables.retain(|table| !table.jobs.iter().any(|job| parsed.contains(job)));
    let results = &mut run_status.summary.results;
    let mut replaced = results.extract_if(.., |it| changes.contains_key(&it.step));
    // A trimmed log may have lost some jobs altogether.
    match replaced.find(|it| it.jobs.iter().any(|index| !parsed.contains(index))) {
        Some(result) => Err(missing_output(&result.step)),
        None => Ok(exit),
    }
}

fn combine_job(
    spec: &BenchmarkJobSpec,
    pods: Vec<Output>,
    results: &Results,
    has_agent: bool,
    tool_failed: bool,
) -> Result<Vec<Metric>, String> {
    let is_measured = |it: &&Output| tool_failed && !it.metrics.is_empty();
    if let Some(cause) = pods
        .iter()
        .filter(|it| !is_measured(it))
        .find_map(|it| it.no_result.clone())
    {
        return Err(cause);
    }
    let mut spec = spec.clone();
    spec.results = results.clone();
    combine_pods(&spec, pods, has_agent)
}

fn parse(stored: &Output, results: &Results) -> Output {
    let mut reader = OutputReader::new(results);
    reader.feed(stored.text.as_bytes());
    let mut parsed = reader.finish(!stored.cut);
    if let Some(cause) = parsed.no_result.as_mut().filter(|_| stored.cut) {
        *cause = format!(
            "the log keeps at most the last {} KiB of an output, and none if it is not captured",
            Output::MAX_TEXT_BYTES / 1024
        );
    }
    parsed
}
