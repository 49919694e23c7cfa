//! `benchfold init`: a first Scenario and a CI recipe for the project at hand.

mod project;
mod recipe;
mod scenario;

use std::path::{Path, PathBuf};
use std::{env, fs};

use benchfold_report::Exit;
use benchfold_text::safe;

use crate::failure::{Failure, Result};
use crate::terminal::output;
use crate::{checkout, git};
use project::{Project, Tool};
use recipe::{Source, System};

const SCENARIO: &str = "benchfold.yaml";

#[derive(clap::Args)]
#[command(
    after_help = "The files go to the top of the git repository. No file is replaced without --force.

Examples:
  benchfold init
  benchfold init --ci gitlab --repository https://gitlab.example.com/tools/benchfold
  benchfold init -- ./render scene.json"
)]
pub(crate) struct Args {
    /// Time this command, in place of a tool's benchmarks
    #[arg(last = true, conflicts_with = "tool")]
    command: Vec<String>,
    /// What runs the benchmarks [default: as this folder's files show]
    #[arg(long, value_enum)]
    tool: Option<Tool>,
    /// The CI system [default: gitlab if the repository shows signs of it, or else github]
    #[arg(long, value_enum, value_name = "SYSTEM")]
    ci: Option<System>,
    /// Where the CI job gets Benchfold: a git URL or, on GitHub, OWNER/NAME
    #[arg(long, value_name = "URL")]
    repository: Option<Source>,
    /// Replace the files that exist
    #[arg(long)]
    force: bool,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let ask_git = |what| git::run(Path::new("."), &["rev-parse", what], "").unwrap_or_default();
        let (top, prefix) = (
            PathBuf::from(ask_git("--show-cdup")),
            ask_git("--show-prefix"),
        );
        let project = match (self.command.is_empty(), self.tool.or_else(Tool::detect)) {
            (false, _) => Project::of_command(self.command),
            (true, Some(tool)) => tool.project(),
            (true, None) => {
                return Err(Failure::bad_input(
                    "this folder has no project of Cargo, Go, pytest or JMH; to time any command, \
                     run `benchfold init -- COMMAND`",
                ));
            }
        };
        let (branch, folder) = (checkout::default_branch(), prefix.trim_end_matches('/'));
        let name = env::current_dir().unwrap_or_default();
        let name = name.file_name().unwrap_or_default().to_string_lossy();
        let system = self.ci.unwrap_or_else(|| System::detect(&top));
        let source = self.repository.or_else(Source::published);
        if system == System::Github && source.as_ref().is_some_and(|it| !it.is_on_github()) {
            let cause = "GitHub takes Actions only from GitHub; give another --repository or --ci";
            return Err(Failure::bad_input(cause));
        }
        let recipe = system.recipe(&project, folder, &branch, source.as_ref());
        let scenario = scenario::write(&project, &name, folder, &branch);
        let mut files = Vec::from_iter([(SCENARIO, scenario)].into_iter().chain(recipe));
        let mut advice = system.advice(&top, source.is_some(), &mut files);

        let mut paths = files.iter().map(|it| top.join(it.0));
        if let Some(taken) = paths.find(|it| !self.force && it.symlink_metadata().is_ok()) {
            return Err(Failure::bad_input(format!(
                "{} exists, so nothing was written; --force replaces it",
                taken.display()
            )));
        }
        let mut lines = vec![format!("Found {}.", project.description)];
        for (file, text) in files {
            let path = top.join(file);
            let parent = path.parent().unwrap_or(&top);
            (fs::create_dir_all(parent).and_then(|()| fs::write(&path, text)))
                .map_err(|it| Failure::failed(format!("cannot write {}: {it}", path.display())))?;
            lines.push(format!("Wrote {}", path.display()));
        }
        let place = if folder.is_empty() {
            ""
        } else {
            " at the top of the repository"
        };
        advice.insert(0, format!("Try `benchfold ci`{place}. On {branch} it stores results, and it gates any other code."));
        advice.push(match system {
            System::None => format!("Commit {SCENARIO} to {branch}."),
            _ => format!("Commit these files to {branch}, and push."),
        });
        lines.push("\nNext:".to_owned());
        lines.extend((advice.iter().zip(1..)).map(|(it, number)| format!("  {number}. {it}")));
        output::print(safe(lines.join("\n"))).map(|()| Exit::Success)
    }
}
