//! The CI recipes that `init` writes.

use std::path::Path;
use std::str::FromStr;

use benchfold_events::Parser;
use itertools::Itertools;
use serde_json::json;

use super::project::Project;
use crate::git;

const GITLAB_MAIN: &str = ".gitlab-ci.yml";
const GITLAB_RECIPE: &str = ".gitlab/benchfold.yml";
/// No account on GitHub can have this name, so no stranger's code is run if it is left as it is.
const PLACEHOLDER: &str = "YOUR_ORG/benchfold";

/// A path from the top of the repository, and its text.
pub(super) type File = (&'static str, String);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum System {
    /// GitHub Actions
    Github,
    /// GitLab CI/CD
    Gitlab,
    /// Write only the Scenario
    None,
}

/// A repository that holds Benchfold.
#[derive(Clone)]
pub(super) struct Source {
    url: String,
    /// Without one, its `main` is taken.
    tag: Option<&'static str>,
}

impl FromStr for Source {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "/:._~-".contains(it);
        let url = match text.split('/').count() {
            _ if !text.chars().all(is_plain) => None,
            2 if !text.contains(':') => Some(format!("https://github.com/{text}")),
            _ => text.contains("://").then(|| text.to_owned()),
        };
        let url = url.ok_or("expected OWNER/NAME, or a URL without a user")?;
        Ok(Self { url, tag: None })
    }
}

impl Source {
    /// The repository of this release, if `Cargo.toml` names one.
    pub(super) fn published() -> Option<Self> {
        Some(Self {
            tag: Some(concat!("v", env!("CARGO_PKG_VERSION"))),
            ..env!("CARGO_PKG_REPOSITORY").parse().ok()?
        })
    }

    /// A workflow names an Action without its host, so another host's name would be a stranger's.
    pub(super) fn is_on_github(&self) -> bool {
        let host = self.url.split('/').nth(2).unwrap_or_default();
        host == "github.com" || (!host.is_empty() && origin().contains(host))
    }

    fn action(&self) -> String {
        let path = self.url.trim_end_matches('/').trim_end_matches(".git");
        let name = path.split('/').tail(2).join("/");
        format!("{name}@{}", self.tag.unwrap_or("main"))
    }

    fn cargo_flags(&self) -> String {
        let revision = self
            .tag
            .map_or("--branch main".to_owned(), |it| format!("--tag {it}"));
        format!("--git {} {revision}", self.url)
    }
}

fn origin() -> String {
    git::run(Path::new("."), &["remote", "get-url", "origin"], "").unwrap_or_default()
}

impl System {
    pub(super) fn detect(top: &Path) -> Self {
        match top.join(GITLAB_MAIN).exists() || origin().contains("gitlab") {
            true => Self::Gitlab,
            false => Self::Github,
        }
    }

    pub(super) fn recipe(
        self,
        project: &Project,
        folder: &str,
        branch: &str,
        source: Option<&Source>,
    ) -> Option<File> {
        let placeholder = PLACEHOLDER.parse().ok()?;
        let source = source.unwrap_or(&placeholder);
        match self {
            Self::None => None,
            Self::Github => {
                let text = include_str!("github.yaml")
                    .replace("OWNER/benchfold@main", &source.action())
                    .replace("[main]", &json!([branch]).to_string())
                    .replace("      # TOOLCHAIN\n", &github_toolchain(project, folder));
                Some((".github/workflows/benchfold.yaml", text))
            }
            Self::Gitlab => {
                let text = include_str!("gitlab.yaml")
                    .replace("--git URL", &source.cargo_flags())
                    .replace("IMAGE", project.image);
                Some((GITLAB_RECIPE, text))
            }
        }
    }

    /// What is left for the user to do. It adds a main file for GitLab, if there is none.
    pub(super) fn advice(self, top: &Path, has_source: bool, files: &mut Vec<File>) -> Vec<String> {
        let mut advice = Vec::new();
        if self != Self::None && !has_source {
            advice.push(format!(
                "In the recipe, replace {PLACEHOLDER} with a repository that holds Benchfold."
            ));
        }
        if self == Self::Gitlab {
            let include = format!("include: [{{local: {GITLAB_RECIPE}}}]");
            match top.join(GITLAB_MAIN).exists() {
                true => advice.extend([
                    format!("In {GITLAB_MAIN}, add `{include}`. Its stages must include test."),
                    "Use `workflow: rules` to run your other jobs in merge request pipelines too. \
                     Otherwise they no longer block a merge."
                        .into(),
                ]),
                false => files.push((GITLAB_MAIN, include + "\n")),
            }
            advice.extend([
                "Under Settings > CI/CD > Job token permissions, allow Git push requests.".into(),
                "For comments, set the CI/CD variable GITLAB_TOKEN to a token with the scope api."
                    .into(),
            ]);
        }
        advice
    }
}

/// The step that installs the language. Hosted runners have Rust.
fn github_toolchain(project: &Project, folder: &str) -> String {
    let (action, inputs) = match project.parser {
        Some(Parser::GoBench) => {
            let file = json!(Path::new(folder).join("go.mod"));
            ("setup-go@v6", format!("go-version-file: {file}"))
        }
        Some(Parser::PytestBenchmark) => ("setup-python@v6", "python-version: \"3.13\"".into()),
        Some(Parser::Jmh) => (
            "setup-java@v5",
            "distribution: temurin, java-version: 21".into(),
        ),
        _ => return String::new(),
    };
    format!("      - uses: actions/{action}\n        with: {{{inputs}}}\n")
}
