//! The commits of a git repository that are to be measured, and their checkouts.
//!
//! The work tree, index and branches are only read. A bisection's checkout is a clone that borrows their objects.

use std::path::{Path, PathBuf};

use benchfold_events::{
    Bisect, Indexes, ScenarioSpec, Step, TemplateUsage, escape_template, short_commit,
};
use benchfold_local::Checkouts;
use itertools::Itertools;
use serde_json::json;
use tempfile::TempDir;

use crate::failure::{Failure, Result};
use crate::git;

/// The parameter that has a commit's folder.
pub(crate) const CHECKOUT: &str = "checkout";

/// Within a hook, git's variables would point these commands at the user's repository. Submodules
/// and a partial clone fetch from the origin. The last command fails if some files are still missing.
const SCRIPT: &str = r#"unset `git rev-parse --local-env-vars`
git clone --quiet --shared --no-checkout -- "$1" "$2" && cd "$2" &&
git config remote.origin.url "${1%/.git}" && for key in url promisor partialclonefilter; do
  ! value=`git --git-dir="$1" config remote.origin.$key` || git config remote.origin.$key "$value"
done &&
git -c core.hooksPath=/dev/null checkout --quiet --detach "$3" && git diff --quiet --diff-filter=D HEAD"#;

pub(crate) struct Repository<'a> {
    folder: &'a Path,
    git_dir: String,
}

/// A temporary checkout, which is removed when it is dropped.
pub(crate) struct Worktree<'a> {
    /// The same subfolder of it as the repository was opened in.
    pub(crate) folder: PathBuf,
    top: TempDir,
    repository: &'a Repository<'a>,
}

impl Drop for Worktree<'_> {
    fn drop(&mut self) {
        let path = self.top.path().to_string_lossy();
        self.repository
            .git(&["worktree", "remove", "--force", &path])
            .ok();
    }
}

impl<'a> Repository<'a> {
    pub(crate) fn open(folder: &'a Path) -> Result<Self, String> {
        let git_dir = git::run(folder, &["rev-parse", "--absolute-git-dir"], "");
        let git_dir = git_dir.map_err(|cause| format!("{}: {cause}", folder.display()))?;
        Ok(Self { folder, git_dir })
    }

    fn git(&self, arguments: &[&str]) -> Result<String, String> {
        git::run(self.folder, arguments, "")
    }

    fn is_shallow(&self) -> bool {
        self.git(&["rev-parse", "--is-shallow-repository"])
            .as_deref()
            == Ok("true")
    }

    fn refuse(&self, cause: String) -> Failure {
        let advice = match self.is_shallow() {
            true => "; this is a shallow clone, so run `git fetch --unshallow` first",
            false => "",
        };
        Failure::bad_input(format!("{}: {cause}{advice}", self.folder.display()))
    }

    fn resolve(&self, which: &str, revision: &str) -> Result<String> {
        let resolve =
            |name: &str| self.git(&["rev-parse", "--verify", "--quiet", "--end-of-options", name]);
        // A tag is peeled apart, as `:/text` would take the suffix for more text.
        let hash = resolve(revision).and_then(|it| resolve(&format!("{it}^{{commit}}")));
        let hash = hash.ok().filter(|it| !it.starts_with('^'));
        hash.ok_or_else(|| {
            self.refuse(format!(
                "unknown revision `{revision}` for the {which} commit"
            ))
        })
    }

    /// The first parents from `good` to `bad`, oldest first, with both. If `good` is on a branch, they
    /// begin where that does, after a gap.
    pub(crate) fn commits(&self, good: &str, bad: &str) -> Result<(Vec<String>, Indexes)> {
        let (from, to) = (self.resolve("good", good)?, self.resolve("bad", bad)?);
        let is_ancestor = |a, b| self.git(&["merge-base", "--is-ancestor", a, b]).is_ok();
        if from == to {
            return Err(Failure::bad_input(format!(
                "`{good}` and `{bad}` are the same commit"
            )));
        } else if is_ancestor(&to, &from) {
            let cause = format!(
                "the good commit `{good}` is no ancestor of the bad one, `{bad}`, but later; swap them"
            );
            return Err(Failure::bad_input(cause));
        } else if !is_ancestor(&from, &to) {
            return Err(self.refuse(format!(
                "the good commit `{good}` is no ancestor of the bad one, `{bad}`"
            )));
        }
        let range = format!("{from}..{to}");
        let list = self.git(&[
            "rev-list",
            "--reverse",
            "--first-parent",
            "--parents",
            &range,
            "--",
        ]);
        let list = list.map_err(|it| self.refuse(it))?;
        let mut gaps = Indexes::default();
        let fork = list.lines().next().and_then(|it| it.split(' ').nth(1));
        if fork != Some(&from) {
            gaps.insert(1, 1);
        }
        let later = list.lines().filter_map(|it| it.split(' ').next());
        let all = [&*from].into_iter().chain(fork).chain(later).dedup();
        Ok((all.map(str::to_owned).collect(), gaps))
    }

    /// The latest commit that `HEAD` shares with any of `others`. A shallow clone is deepened for it.
    pub(crate) fn merge_base(&self, others: &[String]) -> Result<String, String> {
        let find = || {
            let known = Vec::from_iter(others.iter().flat_map(|it| self.resolve("base", it)));
            let words = ["merge-base", "HEAD"].into_iter();
            self.git(&Vec::from_iter(
                words.chain(known.iter().map(String::as_str)),
            ))
        };
        if self.is_shallow() && find().is_err() {
            self.git(&["fetch", "--quiet", "--no-tags", "--unshallow", "origin"])?;
        }
        find().map_err(|_| format!("HEAD shares no commit with {}", others.join(" or ")))
    }

    /// Checks `commit` out. Unlike a clone, a worktree has the job's credentials and filters.
    pub(crate) fn add_worktree(&self, commit: &str) -> Result<Worktree<'_>, String> {
        let top = TempDir::with_prefix("benchfold-base-").map_err(|it| it.to_string())?;
        let folder = top.path().join(self.git(&["rev-parse", "--show-prefix"])?);
        let path = top.path().to_string_lossy();
        let hooks = "core.hooksPath=/dev/null";
        self.git(&[
            "-c", hooks, "worktree", "add", "--quiet", "--detach", &path, commit,
        ])?;
        Ok(Worktree {
            folder,
            top,
            repository: self,
        })
    }

    /// Has `spec` check each candidate out, before anything else is done for it.
    pub(crate) fn add_checkouts(
        &self,
        spec: &mut ScenarioSpec,
        checkouts: &Checkouts,
    ) -> Option<()> {
        let bisect: &mut Bisect = spec.bisect.as_mut()?;
        let [source, folder] = [checkouts.source(), checkouts.folder()]
            .map(|parent| escape_template(&parent.to_string_lossy()) + "/{{ build }}");
        bisect
            .parameters
            .0
            .insert(CHECKOUT.to_owned(), folder.into());
        let git_dir = escape_template(&self.git_dir).replace('$', "$$");
        let command = ["sh", "-c", SCRIPT, "sh", &git_dir, &source, "{{ build }}"];
        let template =
            json!({"spec": {"containers": [{"name": "git", "image": "git", "command": command}]}});
        let step = Step {
            name: Checkouts::STEP.to_owned(),
            for_each: vec![Step::BUILD.to_owned()],
            template: serde_json::from_value(template).ok()?,
            ..Step::default()
        };
        spec.setup.insert(0, step);
        Some(())
    }

    /// A commit's short hash and subject and, for a merge, how to go on into its branch.
    pub(crate) fn describe(&self, commit: &str, is_culprit: bool) -> Vec<String> {
        let shown = self.git(&["rev-list", "--no-walk", "--format=%P%n%s", commit, "--"]);
        let shown = shown.unwrap_or_default();
        let mut lines = shown.lines().skip(1);
        let parents = Vec::from_iter(lines.next().unwrap_or_default().split(' '));
        let title = format!(
            "{} {}",
            short_commit(commit),
            lines.next().unwrap_or_default()
        );
        let advice = parents
            .iter()
            .skip(1)
            .filter(|_| is_culprit)
            .filter_map(|branch| {
                let base = self.git(&["merge-base", parents[0], branch]).ok()?;
                let [good, bad] = [&*base, branch].map(short_commit);
                Some(format!(
                    "  It is a merge. To search its branch, give --good {good} --bad {bad}"
                ))
            });
        [title].into_iter().chain(advice).collect()
    }
}

pub(crate) fn reads_checkout(spec: &ScenarioSpec) -> bool {
    let inherited = spec.bisect.as_ref().map(|it| &it.parameters);
    let templates = json!([
        spec.setup,
        spec.steps,
        spec.teardown,
        spec.builds.last(),
        inherited
    ]);
    TemplateUsage::of([&templates]).get(CHECKOUT).is_some()
}
