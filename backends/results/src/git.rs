//! A store in a git repository: one SQLite file, in one commit under [`REF`].
//!
//! Clones do not fetch that ref, and branch rules do not apply to it. Each write replaces the
//! commit, so the repository does not grow with every version of the file.

use std::fmt;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::error::{Result, StoreError};

const REF: &str = "refs/benchfold/store";
const FILE: &str = "benchfold.db";
/// A writer may replace the commit between asking for its name and fetching it.
const MAX_FETCHES: usize = 5;

/// A remote of the repository in the working folder, by its name or its URL.
#[derive(Clone)]
pub struct Remote {
    name: String,
    pushes: bool,
}

impl Remote {
    /// Reads `git:REMOTE`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let name = text.strip_prefix("git:")?.to_owned();
        (!name.is_empty() && !name.starts_with("//")).then_some(Self { name, pushes: true })
    }

    /// The same store, for a reader without the right to push. What it writes is thrown away.
    pub fn without_pushes(self) -> Self {
        Self {
            pushes: false,
            ..self
        }
    }

    /// A URL may have a token in place of its user or its password.
    fn public_name(&self) -> String {
        let url = self.name.split_once("://");
        match url.and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1))) {
            Some((scheme, rest)) => format!("{scheme}://{rest}"),
            None => self.name.clone(),
        }
    }

    /// The commit that the remote has under [`REF`].
    fn tip(&self) -> Result<Option<String>> {
        let listed = self.run(&mut git(&["ls-remote", "--", &self.name, REF]))?;
        let mut lines = listed.lines().filter_map(|it| it.split_once('\t'));
        Ok(lines.find(|it| it.1 == REF).map(|it| it.0.to_owned()))
    }

    fn run(&self, git: &mut Command) -> Result<String> {
        let output = git.output();
        let output = output.map_err(|it| StoreError::Unusable(format!("cannot run git: {it}")))?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        match output.status.success() {
            true => Ok(text(&output.stdout)),
            false => Err(StoreError::Unusable(
                text(&output.stderr).replace(&self.name, &self.public_name()),
            )),
        }
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let copy = if self.pushes {
            ""
        } else {
            " (a temporary copy)"
        };
        write!(f, "git:{}{copy}", self.public_name())
    }
}

fn git(arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.args(arguments);
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "Benchfold");
        command.env(format!("GIT_{role}_EMAIL"), "benchfold@example.invalid");
    }
    command
}

/// The store's file, in a temporary folder.
pub(crate) struct WorkingCopy {
    remote: Remote,
    folder: TempDir,
    /// The commit that it was taken from.
    tip: Option<String>,
}

impl WorkingCopy {
    /// It fetches into the repository at hand, which has the credentials, and changes no ref there.
    pub(crate) fn fetch(remote: &Remote) -> Result<Self> {
        // Outside a repository that git trusts, a remote's name would be taken for a path.
        remote.run(&mut git(&["rev-parse", "--git-dir"]))?;
        let mut copy = Self {
            remote: remote.clone(),
            folder: TempDir::with_prefix("benchfold-store-").map_err(StoreError::unusable)?,
            tip: None,
        };
        for _ in 0..MAX_FETCHES {
            copy.tip = remote.tip()?;
            let Some(tip) = &copy.tip else {
                return Ok(copy);
            };
            let file = File::create(copy.file()).map_err(StoreError::unusable)?;
            let mut read = git(&["cat-file", "blob", &format!("{tip}:{FILE}")]);
            if remote.run(read.stdout(file)).is_ok() {
                return Ok(copy);
            }
            let mut fetch = git(&["fetch", "--quiet", "--no-tags", "--no-write-fetch-head"]);
            fetch.args(["--no-recurse-submodules", "--no-auto-gc", "--refmap="]);
            remote.run(fetch.args(["--", &remote.name, REF]))?;
        }
        Err(StoreError::Unusable(format!("{REF} has no file {FILE}")))
    }

    pub(crate) fn is_new(&self) -> bool {
        self.tip.is_none()
    }

    pub(crate) fn file(&self) -> PathBuf {
        self.folder.path().join(FILE)
    }

    /// Fails if the remote has changed since the copy was taken, so no write is ever overwritten.
    pub(crate) fn push(&mut self) -> Result {
        let remote = &self.remote;
        if !remote.pushes {
            return Ok(());
        }
        let blob = remote.run(git(&["hash-object", "-w", "--no-filters"]).arg(self.file()))?;
        let listing = self.folder.path().join("tree");
        let entries = fs::write(&listing, format!("100644 blob {blob}\t{FILE}\n"))
            .and_then(|()| File::open(&listing))
            .map_err(StoreError::unusable)?;
        let tree = remote.run(git(&["mktree"]).stdin(entries))?;
        let mut commit = git(&["commit-tree", "--no-gpg-sign", "-m", "Benchfold's results"]);
        let commit = remote.run(commit.arg(tree))?;
        let expected = self.tip.as_deref().unwrap_or_default();
        let mut push = git(&["push", "--quiet", "--no-verify", "--no-follow-tags"]);
        push.arg("--recurse-submodules=no");
        push.arg(format!("--force-with-lease={REF}:{expected}"));
        match remote.run(push.args(["--", &remote.name, &format!("{commit}:{REF}")])) {
            Ok(_) => self.tip = Some(commit),
            Err(_) if remote.tip().is_ok_and(|it| it != self.tip) => {
                let cause = "someone else wrote to it at the same time, so repeat this write";
                return Err(StoreError::unusable(cause));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
