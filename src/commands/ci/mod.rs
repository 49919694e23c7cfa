//! `benchfold ci`: all that a CI job does. It stores the main branch's results, and gates any other code.

mod comment;
mod gate;
mod job;
mod record;

use std::path::PathBuf;

use benchfold_events::{Fingerprint, History, Scope};
use benchfold_machine::scope_of_run;
use benchfold_report::{Exit, Format};
use benchfold_results::Location;
use itertools::Itertools;
use serde_json::Value;

use crate::execution::Target;
use crate::failure::{Failure, Result};
use crate::flags::history::CommitUrlFlag;
use crate::input::work;
use crate::measure::{Measured, RunFlags, with_defaults};
use crate::terminal::{output, signals};
use job::Job;

#[derive(clap::Args)]
#[command(
    after_help = "On the branch of --against, it stores the results, and exits with 1 while a regression is open.\n\
Any other code is judged by that branch's history. Unless it passes, it is measured again in turns\n\
with its base commit. On GitHub and GitLab, the report becomes a comment on the pull request, for\n\
which it reads GITHUB_TOKEN or GITLAB_TOKEN.

Examples:
  benchfold ci
  benchfold ci bench/cache.yaml --testbed arm --site public --report gate.html"
)]
pub(crate) struct Args {
    /// A YAML or JSON file with one Scenario
    #[arg(default_value = "benchfold.yaml")]
    file: PathBuf,
    /// After storing results, write the history's pages into this folder
    #[arg(long, value_name = "FOLDER")]
    site: Option<PathBuf>,
    #[command(flatten)]
    commit_url: CommitUrlFlag,
    #[command(flatten)]
    flags: RunFlags,
}

/// These flags of `run` have other defaults here.
pub(super) fn describe_flag(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "store" => flag.help(
            "The results store [default: git:origin on GitHub and GitLab, or benchfold.db] [env: BENCHFOLD_STORE]",
        ),
        "against" => flag.help(
            "The main branch [default: the pull request's target, history.against, or the default branch]",
        ),
        _ => flag,
    }
}

impl Args {
    pub(crate) fn execute(self, target: Target) -> Result<Exit> {
        self.flags.check(target)?;
        if target.is_cluster() && self.site.is_some() {
            let cause = "--site is for local runs; in a cluster, the controller serves the pages";
            return Err(Failure::bad_input(cause));
        }
        let job = Job::from_environment()?;
        let mut given = self.flags.place.history();
        let against = |spec: &Value| History {
            against: (given.against.clone().or(job.target())).or_else(|| {
                let is_named = !spec["history"]["against"].is_null();
                (!is_named).then(|| job.default_branch.clone())
            }),
            ..History::default()
        };
        let items = work::read_with_history(&self.file, &self.flags.settings.overrides(), against)?;
        let only = items.iter().exactly_one().ok();
        let Some((item, spec)) = only.and_then(|it| Some((it, it.scenario()?))) else {
            return Err(Failure::bad_input(format!(
                "{}: `ci` runs one Scenario, and nothing beside it; give each a file and a call",
                self.file.display()
            )));
        };
        given.against = item.against()?;
        let branch = item.branch(&with_defaults(item, &given))?;
        let is_gate = job.pull_request.is_some() || branch != given.against;
        if is_gate && spec.analysis.is_none() {
            return Err(Failure::bad_input(format!(
                "{}: a gate needs objectives, and spec.analysis is missing",
                self.file.display()
            )));
        }
        let store = match self.flags.store(target)? {
            None if !target.is_cluster() => Some(Location::parse(job.default_store())?),
            given => given,
        };
        // A fork may not push, and the repository should not grow with every pull request.
        let store = store.map(|it| match it {
            Location::Git(remote) if is_gate => Location::Git(remote.without_pushes()),
            other => other,
        });

        let mut measured = self.flags.run(&items, target, &given, store.clone())?;
        let Some(scope) = measured.run().map(scope_of_run) else {
            return self.flags.print(measured);
        };
        let (remarks, followed_up) = match store {
            _ if is_gate => {
                let gate = gate::Gate {
                    flags: &self.flags,
                    target,
                    item,
                    job: &job,
                    branch: given.against.unwrap_or_default(),
                };
                (gate.confirm(&mut measured), Ok(()))
            }
            store => {
                let commit_url = self.commit_url.commit_url.clone().or(job.commit_url());
                let site = self.site.as_deref().map(|it| (it, commit_url));
                let mut remarks = Vec::new();
                let done = record::finish(&mut measured, store, &scope, site, &mut remarks);
                (remarks, done)
            }
        };
        // A job is cancelled when a newer one begins, whose comment must stay.
        if !signals::was_signalled() {
            self.publish(&job, &scope, &measured, &remarks);
        }
        let exit = self.flags.print(measured);
        remarks.iter().for_each(output::note);
        followed_up.and(exit)
    }

    /// The verdict does not depend on this, so a failure is a warning.
    fn publish(&self, job: &Job, scope: &Scope, measured: &Measured, remarks: &[String]) {
        let report = Format::Markdown.render(&measured.reports, false, self.flags.secrets);
        let published = report.map_err(|it| it.to_string()).and_then(|report| {
            let report = String::from_utf8_lossy(&report);
            let remarks = remarks
                .iter()
                .map(|it| benchfold_report::escape_markdown(it));
            let text = format!("{report}\n{}\n", remarks.chain(job.footer()).join("\n\n"));
            // Each suite and testbed has its own comment.
            let key = Fingerprint::of(&format!("{}\n{}", scope.suite, scope.testbed));
            let summarised = job.add_to_summary(&text);
            let commented = job.thread().map(|it| it.keep_comment(key.as_str(), &text));
            commented.unwrap_or(Ok(())).and(summarised)
        });
        if let Err(cause) = published {
            output::note(format_args!("warning: {cause}"));
        }
    }
}
