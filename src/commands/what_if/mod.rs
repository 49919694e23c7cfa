//! `benchfold what-if`: parses or judges a recorded Run again, without running anything.

mod artifacts;
mod recorded;
mod reparse;

use std::path::PathBuf;
use std::sync::Arc;

use benchfold_artifacts::Location;
use benchfold_events::{FieldError, Object, Phase, Reason, Results, RunStatus, ScenarioSpec, Step};
use benchfold_machine::{Reference, rejudge_run, summarise};
use benchfold_report::{Exit, Judged, Report, text, verdict};

use crate::failure::{Failure, Result};
use crate::flags::artifacts::ARTIFACTS_VARIABLE;
use crate::flags::object::ObjectArgs;
use crate::flags::parser::ParserFlags;
use crate::input::{self, criteria};
use crate::source::SourceArgs;
use crate::terminal::output::{self, OutputFlag};
use artifacts::SavedRun;
use recorded::RecordedRun;
use reparse::{Kept, NewResults};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("change").args(["analysis", "parser"]).required(true).multiple(true))]
#[command(after_help = "Example:
  benchfold what-if scenario/gate ./log --analysis stricter.yaml")]
pub(crate) struct Args {
    #[command(flatten)]
    object: ObjectArgs,
    #[command(flatten)]
    source: SourceArgs,
    /// Judge it by the objectives of this AnalysisDefinition or Scenario, and parse the stored
    /// output again where the Scenario's `results` have changed
    #[arg(long, value_name = "FILE")]
    analysis: Option<PathBuf>,
    /// The step whose stored output to parse again [default: all that have any]
    #[arg(long, requires = "parser")]
    step: Option<String>,
    #[command(flatten)]
    parser: ParserFlags,
    /// Parse the whole output and the files that were kept here, not the log's end of the output
    #[arg(long, value_name = "DIR|URL", env = ARTIFACTS_VARIABLE, hide_env_values = true)]
    artifacts: Option<Location>,
    #[command(flatten)]
    output: OutputFlag,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let file = self.analysis.as_deref().map(input::read_manifests);
        let file = file.transpose()?;
        let criteria = match &file {
            Some((name, content)) => criteria::find(name, content)?,
            None => None,
        };
        let results = self.parser.results()?;
        let source = self.source.open()?;
        let recorded = RecordedRun::read(&source, &self.object)?;
        let no_run = "the log holds no Run of it; name a Run, or a Scenario for its latest";
        let mut run = recorded.run.ok_or(Failure::bad_input(no_run))?;
        let spec = run.spec.get().map_err(Failure::bad_input)?.scenario.clone();
        let (mut jobs, mut analysis) = (Vec::new(), None);
        for child in recorded.children.into_values() {
            match child {
                Object::BenchmarkJob(job) => jobs.push(*job),
                Object::Analysis(found) => analysis = Some(*found),
                _ => {}
            }
        }
        let (mut changes, is_hidden) = (NewResults::new(), !source.header.hidden.is_empty());
        let has_artifacts = run.status.iter().any(|it| it.artifacts.is_some());
        let place = self
            .artifacts
            .as_ref()
            .filter(|_| has_artifacts && !is_hidden);
        let saved = place.map(|it| SavedRun::open(it, &run.meta)).transpose()?;
        if let Some((name, content)) = &file {
            let kept = match &saved {
                Some(_) => Kept::Artifacts,
                None if is_hidden => Kept::Hidden,
                None => Kept::Log,
            };
            changes = reparse::changed_results(name, content, &run.meta, &spec, kept)?;
            if criteria.is_none() && changes.is_empty() {
                return Err(criteria::not_found(name));
            }
        }
        if let Some(results) = &results {
            self.apply_flags(results, &spec, &mut changes)?;
        }
        if is_hidden && (results.is_some() || reparse::needs_output(&changes, &spec)) {
            return Err(Failure::bad_input(
                "this export hides the output, so other `results` cannot be applied; export it \
                 again with --keep-secrets",
            ));
        }
        let mut objectives = criteria.iter().flat_map(|it| &it.objectives);
        if is_hidden && objectives.any(|it| it.query.is_some()) {
            output::note(
                "warning: this export hides the recorded queries, so the file's have no value; \
                 export it again with --keep-secrets",
            );
        }
        if spec.is_adaptive() {
            output::note(
                "warning: the trials were chosen by the recorded objectives and samples, so this \
                 only judges the recorded best cell or capacity, and names no other",
            );
        }
        let mut exit = reparse::apply(
            &changes,
            &mut run,
            &mut jobs,
            &recorded.outputs,
            saved.as_ref(),
        )?;
        let mut summary = summarise(&run, &jobs);
        let criteria = criteria.or_else(|| analysis.as_ref()?.status.as_ref()?.criteria.clone());
        let (analysis, profile) = (analysis.as_ref(), recorded.profile.as_ref());
        let reference = Reference::of(&run, profile, recorded.baselines.as_deref());
        let judge = |criteria| rejudge_run(criteria, &run, &summary.results, analysis, reference);
        let judgement = criteria.as_ref().map(judge).transpose();
        let judgement = judgement.map_err(Failure::bad_input)?.unwrap_or_default();
        exit = exit.worst(verdict::exit(&judgement));

        if spec.best.iter().any(|it| it.within_objectives) {
            let mut rejudged = run.clone();
            rejudged.status.get_or_insert_default().judgement = judgement.clone();
            summary = summarise(&rejudged, &jobs);
        }
        let spec = &match spec.is_adaptive() {
            true => {
                (summary.best, summary.capacity) = Default::default();
                Arc::new(ScenarioSpec {
                    best: None,
                    ..ScenarioSpec::clone(&spec)
                })
            }
            false => Arc::clone(&spec),
        };
        let status = run.status.get_or_insert_default();
        let run_exit = exit_of_run(status);
        exit = exit.worst(run_exit);
        if self.output.is_json() {
            (status.summary, status.judgement) = (summary, judgement);
            return output::print_json(&Object::Run(Box::new(run)).to_manifest()).map(|()| exit);
        }
        let recorded = status.judgement.verdict;
        let objectives = &criteria.unwrap_or_default().objectives;
        let mut parts = text::result_sections(Judged {
            spec,
            summary: &summary,
            judgement: &judgement,
            objectives,
        });
        if run_exit != Exit::Success {
            let report = Report::from_run(run, jobs, Vec::new());
            parts.extend(text::outcome_sections(&report));
        }
        parts.extend(text::verdict_section(&judgement, objectives));
        parts.extend(recorded.map(|verdict| format!("The recorded verdict was {verdict}.")));
        output::print(parts.join("\n\n")).map(|()| exit)
    }

    /// Adds the `results` of `--parser` to `changes`. Each step keeps its `combine` and its `file`.
    fn apply_flags(
        &self,
        results: &Results,
        spec: &ScenarioSpec,
        changes: &mut NewResults,
    ) -> Result<()> {
        let steps = || spec.all_steps().map(|(step, _)| step);
        let is_selected = |step: &&Step| match &self.step {
            Some(name) => *name == step.name,
            None => step.results.parser.is_some(),
        };
        if !steps().any(|step| is_selected(&step)) {
            let name = self.step.as_ref().ok_or_else(reparse::no_output)?;
            let unknown = FieldError::unknown("step", name, steps().map(|it| &*it.name));
            return Err(Failure::bad_input(unknown));
        }
        for step in steps().filter(is_selected) {
            let mut new = results.clone();
            let old = changes.get(&step.name).unwrap_or(&step.results);
            new.combine = old.combine.clone();
            new.file = old.file.clone();
            changes.insert(step.name.clone(), new);
        }
        Ok(())
    }
}

/// A failed Run counts as fixed only if it failed with NoResult, and every job now has results.
fn exit_of_run(status: &RunStatus) -> Exit {
    let progress = &status.progress;
    let is_fixed = status.common.reason == Some(Reason::NoResult)
        && progress.succeeded.count() > 0
        && progress.failed.count() + progress.lost.count() == 0;
    match status.common.phase {
        Phase::Succeeded => Exit::Success,
        Phase::Failed if is_fixed => Exit::Success,
        Phase::Failed | Phase::Cancelled => Exit::Failed,
        Phase::Pending | Phase::Running => Exit::Inconclusive,
    }
}
