//! Measures a pull request again, in turns with its base commit, unless the history clears it.
//!
//! The history is cheap to ask, but its points come from other days and other runners. Pairs on one
//! machine tell a slow change from a slow runner, and need no history.

use std::path::Path;

use benchfold_events::{
    Alerting, Better, Build, History, ScenarioSpec, Scope, Step, TemplateUsage, escape_template,
    short_commit,
};
use benchfold_machine::record_of_saved_run;
use benchfold_report::{Exit, Format, Report};
use benchfold_results::{Location, Store};
use benchfold_statistics::{CompareOptions, Direction, PointNoise, SampleStats, compare};
use itertools::izip;
use serde_json::json;

use super::job::Job;
use crate::execution::{Backend, Target};
use crate::input::work::WorkItem;
use crate::measure::{Measured, RunFlags};
use crate::repository::{CHECKOUT, Repository, reads_checkout};
use crate::terminal::output;

pub(super) struct Gate<'a> {
    pub(super) flags: &'a RunFlags,
    pub(super) target: Target<'a>,
    pub(super) item: &'a WorkItem,
    pub(super) job: &'a Job,
    /// Absent in a cluster.
    pub(super) store: Option<Location>,
    /// The branch whose history has judged.
    pub(super) branch: String,
}

impl Gate<'_> {
    /// Replaces `judged` if the pairs tell more. Returns what a reader needs to know of that.
    pub(super) fn confirm(&self, judged: &mut Measured) -> Option<String> {
        let spec = self.item.scenario()?;
        let analysis = spec.analysis.as_ref()?;
        let compares = analysis.definition.is_some()
            || analysis.objectives.iter().any(|it| it.regression.is_some());
        // To measure again would give a missed target a second chance.
        let is_by_history = |it: &Report| it.has_one_build() && !it.misses_a_target();
        if !compares || !judged.reports.iter().all(is_by_history) {
            return None;
        }
        let history = format!("The history of {}", self.branch);
        let first = match judged.exit {
            Exit::Success => match self.doubt(judged) {
                Some(doubt) => format!("{history} passes it, but {doubt}"),
                None => return Some(format!("{history} was the base.")),
            },
            Exit::Finding => format!("{history} shows a regression"),
            Exit::Inconclusive => format!("{history} cannot settle it"),
            Exit::Failed | Exit::BadInput => return None,
        };
        let (base, paired) = match self.measure_pairs(spec, &first) {
            Ok(both) => both,
            Err(cause) => return Some(format!("{first}. It was not measured again: {cause}.")),
        };
        let (finding, decides) = match (judged.exit, paired.exit) {
            (_, Exit::Finding) => ("shows a regression", true),
            (Exit::Finding, Exit::Success) => (
                "shows none, so the cause is this machine or an earlier commit",
                true,
            ),
            (_, Exit::Success) => ("shows no regression", true),
            (Exit::Finding, Exit::Inconclusive) => {
                ("leaves it in doubt, so the first verdict stands", false)
            }
            (_, Exit::Inconclusive) => ("leaves it in doubt too", true),
            _ => (
                "failed or lacked a metric, so the first verdict stands",
                false,
            ),
        };
        if decides {
            *judged = paired;
        } else if let Ok(text) = Format::Text.render(&paired.reports, false, self.flags.secrets) {
            output::note(String::from_utf8_lossy(&text));
        }
        Some(format!(
            "{first}. Measuring in turns with the base commit {base} {finding}."
        ))
    }

    /// Why a pass by the history is not enough. A recent improvement is not yet the history's level,
    /// so a change that undoes it passes. So does one that the spread of the history hides.
    fn doubt(&self, judged: &Measured) -> Option<&'static str> {
        let record = record_of_saved_run(judged.run()?).ok()?;
        let objectives = &self.item.scenario()?.analysis.as_ref()?.objectives;
        let mut regressions = objectives.iter().flat_map(|it| &it.regression);
        // A record has only the thresholds that the Scenario spells out.
        let has_default = objectives.is_empty() || regressions.any(|it| it.threshold.is_none());
        let results = record.results.iter().filter_map(|it| {
            let threshold = match it.alerting {
                Alerting::Threshold(threshold) => threshold,
                Alerting::Unchanged if has_default => CompareOptions::THRESHOLD,
                Alerting::Unchanged | Alerting::Off => return None,
            };
            let median = SampleStats::of(&it.samples)?.median;
            Some((
                (it.series.to_string(), it.series.unit.clone(), median),
                (it, threshold),
            ))
        });
        let (wanted, cases): (Vec<_>, Vec<_>) = results.unzip();
        let scope = Scope {
            branch: self.branch.clone(),
            ..record.scope.clone()
        };
        let read = |mut store: Store| store.read(|it| it.baselines(&scope, &wanted, None));
        let Ok(baselines) = Store::open(self.store.as_ref()?).and_then(read) else {
            return Some("cannot be read again to tell how surely");
        };
        izip!(wanted, cases, baselines).find_map(|((.., value), (head, threshold), base)| {
            let (better, sign) = match head.better.or(base.better) {
                Some(Better::Higher) => (Direction::Higher, -1.0),
                Some(Better::Lower) | None => (Direction::Lower, 1.0),
            };
            let last = base.points.last()?;
            if sign * (value - last) > threshold * last.abs() {
                return Some("its latest commit was faster");
            }
            let options = CompareOptions {
                history: Some(PointNoise {
                    std_dev: base.sample_std_dev,
                    samples: base.samples_per_point,
                }),
                resolution: head.resolution,
                ..CompareOptions::new(better)
            };
            let (low, high) = compare(&base.points, &head.samples, &options).interval?;
            ((sign * low).max(sign * high) > threshold).then_some("cannot rule out a regression")
        })
    }

    /// Also returns the base commit.
    fn measure_pairs(&self, spec: &ScenarioSpec, why: &str) -> Result<(String, Measured), String> {
        if !matches!(self.target, Target::Backend(Backend::Local)) {
            return Err("only a run on this host can measure another commit".to_owned());
        }
        let head = spec.builds.first().map(|it| it.parameters.clone());
        let head = head.unwrap_or_default();
        let folder = (head.0.get(CHECKOUT)).or(spec.parameters.0.get(CHECKOUT));
        let Some(folder) = folder
            .and_then(|it| it.as_str())
            .filter(|_| reads_checkout(spec))
        else {
            return Err(format!("no step works in the parameter {CHECKOUT}"));
        };
        // Both builds would measure what such a step has made of the one checkout.
        let is_shared = |step: &&Step| {
            !step.for_each.iter().any(|it| it == Step::BUILD)
                && TemplateUsage::of([&json!(step)]).get(CHECKOUT).is_some()
        };
        if let Some(Step { name, .. }) = spec.setup.iter().find(is_shared) {
            return Err(format!("the setup step {name} needs forEach: [build]"));
        }
        let repository = Repository::open(Path::new(folder))?;
        let commit = repository.merge_base(&self.job.bases(&self.branch))?;
        let worktree = repository.add_worktree(&commit)?;
        let mut base = head.clone();
        let checkout = escape_template(&worktree.folder.to_string_lossy());
        base.0.insert(CHECKOUT.to_owned(), checkout.into());
        let builds = [("base", base), ("head", head.clone())].map(|(name, parameters)| Build {
            name: name.to_owned(),
            parameters,
            commit: None,
        });
        let spec = ScenarioSpec {
            builds: builds.into(),
            history: None,
            ..spec.clone()
        };
        let commit = short_commit(&commit).to_owned();
        output::note(format_args!("{why}, so it is measured beside {commit}"));
        let items = [self.item.with_spec(&spec).map_err(|it| it.message)?];
        let measured = (self.flags).run(&items, self.target, &History::default(), None);
        Ok((commit, measured.map_err(|it| it.message)?))
    }
}
