//! `benchfold ci`: all that a CI job does. It stores the main branch's results, and gates any other code.

mod comment;
mod gate;
mod job;
mod record;

use std::path::PathBuf;

use benchfold_events::{Fingerprint, History};
use benchfold_report::{Exit, Format, escape_markdown};
use benchfold_results::Location;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::checkout;
use crate::execution::Target;
use crate::failure::{Failure, Result};
use crate::flags::history::CommitUrlFlag;
use crate::input::work::{self, WorkItem};
use crate::measure::{Measured, RunFlags};
use crate::terminal::{output, signals};
use job::Job;

#[derive(clap::Args)]
#[command(
    after_help = "On the branch of --against, it stores the results, and exits with 1 while a regression is open.\n\
Any other code is judged by that branch's history. Unless that rules out a regression, it is\n\
measured again in turns with its base commit. On GitHub and GitLab, the report becomes a comment on\n\
the pull request, for which it reads GITHUB_TOKEN or GITLAB_TOKEN.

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

/// What a job has found.
struct Outcome {
    measured: Measured,
    /// Sentences that go with the report.
    remarks: Vec<String>,
}

impl Args {
    pub(crate) fn execute(self, target: Target) -> Result<Exit> {
        let job = Job::from_environment()?;
        let outcome = self.measure(&job, target);
        // A job is cancelled when a newer one begins, whose comment must stay.
        if !signals::was_signalled()
            && let Err(cause) = self.publish(&job, outcome.as_ref().ok())
        {
            output::note(format_args!("warning: {cause}"));
        }
        let Outcome { measured, remarks } = outcome?;
        let exit = self.flags.print(measured);
        remarks.iter().for_each(output::note);
        exit
    }

    fn measure(&self, job: &Job, target: Target) -> Result<Outcome> {
        self.flags.check(target)?;
        if target.is_cluster() && self.site.is_some() {
            let cause = "--site is for local runs; in a cluster, the controller serves the pages";
            return Err(Failure::bad_input(cause));
        }
        let (item, given) = self.read(job)?;
        let is_gate = given.branch != given.against;
        if is_gate && item.scenario().is_none_or(|it| it.analysis.is_none()) {
            return Err(self.refuse("a gate needs objectives, and spec.analysis is missing"));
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
        let items = std::slice::from_ref(&item);
        let mut outcome = Outcome {
            measured: self.flags.run(items, target, &given, store.clone())?,
            remarks: Vec::new(),
        };
        if is_gate {
            let gate = gate::Gate {
                flags: &self.flags,
                target,
                item: &item,
                job,
                store,
                branch: given.against.unwrap_or_default(),
            };
            outcome.remarks.extend(gate.confirm(&mut outcome.measured));
        } else if let Some(store) = store {
            let commit_url = self.commit_url.commit_url.clone().or(job.commit_url());
            let site = self.site.as_deref().map(|it| (it, commit_url));
            match record::finish(&mut outcome.measured, &store, site) {
                Ok(remarks) => outcome.remarks = remarks,
                Err(failure) => outcome.measured.failure = Some(failure),
            }
        }
        Ok(outcome)
    }

    /// The Scenario, and where its results go. Both `branch` and `against` are set.
    fn read(&self, job: &Job) -> Result<(WorkItem, History)> {
        let mut given = self.flags.place.history();
        let against = |spec: &Value| History {
            against: (given.against.clone().or(job.target())).or_else(|| {
                let is_named = !spec["history"]["against"].is_null();
                (!is_named).then(|| job.default_branch.clone())
            }),
            ..History::default()
        };
        let items = work::read_with_history(&self.file, &self.flags.settings.overrides(), against)?;
        let item = items.into_iter().exactly_one().ok();
        let item = item.filter(|it| it.scenario().is_some()).ok_or_else(|| {
            self.refuse(
                "`ci` runs one Scenario, and nothing beside it; give each a file and a call",
            )
        })?;
        given.against = item.against()?;
        // A Scenario that names the main branch must not put other code there.
        let named = item
            .branch(&given)?
            .filter(|it| Some(it) != given.against.as_ref());
        let own = || checkout::defaults(&given, given.against.as_deref()).branch;
        let branch = given.branch.clone().or(named).or_else(own);
        // Nor may a pull request, whatever its own branch is called.
        given.branch = branch.map(|it| match &job.pull_request {
            Some(_) if it == job.default_branch || Some(&it) == given.against.as_ref() => {
                format!("pull-request/{it}")
            }
            _ => it,
        });
        Ok((item, given))
    }

    fn refuse(&self, cause: &str) -> Failure {
        Failure::bad_input(format!("{}: {cause}", self.file.display()))
    }

    /// Without an `outcome` it says so, as an earlier commit's verdict must not stay.
    fn publish(&self, job: &Job, outcome: Option<&Outcome>) -> Result<(), String> {
        let mut blocks = Vec::new();
        // An error may quote a secret.
        if outcome.is_none_or(|it| it.measured.failure.is_some()) {
            blocks.push("### ❌ Benchfold could not finish\n\nThe job's log says why.".to_owned());
        }
        if let Some(Outcome { measured, remarks }) = outcome {
            let report = Format::Markdown.render(&measured.reports, false, self.flags.secrets);
            let report = report.map_err(|it| it.to_string())?;
            blocks.push(String::from_utf8_lossy(&report).trim_end().to_owned());
            blocks.extend(remarks.iter().map(|it| escape_markdown(it)));
        }
        let text = blocks.into_iter().chain(job.footer()).join("\n\n");
        let History { suite, testbed, .. } = self.flags.place.history();
        let key = json!([self.file.to_string_lossy(), suite, testbed]).to_string();
        let summarised = job.add_to_summary(&text);
        let commented =
            (job.thread()).map(|it| it.keep_comment(Fingerprint::of(&key).as_str(), &text));
        commented.unwrap_or(Ok(())).and(summarised)
    }
}
