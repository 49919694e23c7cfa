//! Measures a pull request again, in turns with its base commit, when the history does not pass it.
//!
//! The history is cheap to ask, but its points come from other days and other runners. Pairs on one
//! machine tell a slow change from a slow runner, and need no history.

use std::path::Path;

use benchfold_events::{Build, History, ScenarioSpec, escape_template, short_commit};
use benchfold_report::{Exit, Report};
use tempfile::TempDir;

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
    /// The branch whose history has judged.
    pub(super) branch: String,
}

impl Gate<'_> {
    /// Replaces `judged` if the pairs tell more. Returns what a reader needs to know of that.
    pub(super) fn confirm(&self, judged: &mut Measured) -> Vec<String> {
        let history = format!("The history of {}", self.branch);
        let is_by_history = judged.reports.iter().all(Report::has_one_build);
        let Some(spec) = self.item.scenario().filter(|_| is_by_history) else {
            return Vec::new();
        };
        let first = match judged.exit {
            // To measure again would give a missed target a second chance.
            _ if judged.reports.iter().any(Report::misses_a_target) => return Vec::new(),
            _ if !spec.analysis.iter().any(|it| {
                it.definition.is_some() || it.objectives.iter().any(|it| it.regression.is_some())
            }) =>
            {
                return Vec::new();
            }
            Exit::Success => return vec![format!("{history} was the base.")],
            Exit::Finding => format!("{history} shows a regression"),
            Exit::Inconclusive => format!("{history} cannot settle it"),
            Exit::Failed | Exit::BadInput => return Vec::new(),
        };
        let (base, paired) = match self.measure_pairs(spec, &first) {
            Ok(both) => both,
            Err(cause) => return vec![format!("{first}. It was not measured again: {cause}.")],
        };
        let again = format!("Measured again in turns with the base commit {base}");
        let (remark, decides) = match (judged.exit, paired.exit) {
            (Exit::Finding, Exit::Success) => (
                "it is no worse, so the cause is this machine or an earlier commit",
                true,
            ),
            (Exit::Finding, Exit::Inconclusive) => ("it is in doubt, so that stands", false),
            (_, Exit::Failed | Exit::BadInput) => ("the work failed, so that stands", false),
            _ => ("it has this result", true),
        };
        if decides {
            *judged = paired;
        } else if let Some(failure) = paired.reports.iter().find_map(Report::failure) {
            output::note(format_args!("warning: {failure}"));
        }
        vec![format!("{first}. {again}, {remark}.")]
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
        let repository = Repository::open(Path::new(folder))?;
        let commit = repository.merge_base(&self.job.bases(&self.branch))?;
        let top = TempDir::with_prefix("benchfold-base-").map_err(|it| it.to_string())?;
        let checkout = repository.check_out(&commit, top.path())?;
        let mut base = head.clone();
        let checkout = escape_template(&checkout.to_string_lossy());
        base.0.insert(CHECKOUT.to_owned(), checkout.into());
        let builds = [("base", base), ("head", head)].map(|(name, parameters)| Build {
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
