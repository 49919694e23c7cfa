//! The commit, branch and time of the code at hand, from git and from a CI job's variables.

use std::collections::BTreeMap;
use std::path::Path;

use benchfold_events::{History, Scope, Time};
use itertools::Itertools;

use crate::terminal::output;

/// Of GitHub Actions, GitLab, Buildkite, CircleCI, Jenkins, Azure Pipelines and Bitbucket.
const COMMIT_VARIABLES: &str = "GITHUB_SHA CI_COMMIT_SHA BUILDKITE_COMMIT CIRCLE_SHA1 GIT_COMMIT \
    BUILD_SOURCEVERSION BITBUCKET_COMMIT";
/// The source of a pull request comes first, as the others then name its target or its merge.
const SOURCE_BRANCH_VARIABLES: &str = "GITHUB_HEAD_REF CI_MERGE_REQUEST_SOURCE_BRANCH_NAME \
    CHANGE_BRANCH SYSTEM_PULLREQUEST_SOURCEBRANCH";
const BRANCH_VARIABLES: &str = "GITHUB_REF_NAME GITHUB_REF CI_COMMIT_REF_NAME CI_COMMIT_BRANCH \
    BUILDKITE_BRANCH CIRCLE_BRANCH BRANCH_NAME BUILD_SOURCEBRANCH BITBUCKET_BRANCH GIT_BRANCH";
/// Only a pull request has one of these.
const TARGET_BRANCH_VARIABLES: &str = "GITHUB_BASE_REF CI_MERGE_REQUEST_TARGET_BRANCH_NAME \
    CHANGE_TARGET SYSTEM_PULLREQUEST_TARGETBRANCH BUILDKITE_PULL_REQUEST_BASE_BRANCH \
    BITBUCKET_PR_DESTINATION_BRANCH";
/// Each is a pull request's number, or has it as in `refs/pull/7/merge`.
const PULL_REQUEST_VARIABLES: &str = "GITHUB_REF CI_MERGE_REQUEST_IID CHANGE_ID BUILDKITE_PULL_REQUEST \
    CIRCLE_PR_NUMBER SYSTEM_PULLREQUEST_PULLREQUESTID BITBUCKET_PR_ID";
/// What stands for the branch of code that is on none.
pub(crate) const NO_BRANCH: [&str; 3] = [DETACHED, UNCOMMITTED, UNKNOWN];
const DETACHED: &str = "detached";
const UNCOMMITTED: &str = "uncommitted";
const UNKNOWN: &str = "unknown";
/// Fewer digits may match some object by chance.
const MIN_HASH_DIGITS: usize = 7;

/// The commit and branch of the code at hand, for those that `given` lacks. The results of a gate
/// do not go to the branch that it is judged `against` unless they are of that branch's code.
pub(crate) fn defaults(given: &History, against: Option<&str>) -> History {
    let head = hash_of("HEAD");
    let has_changes = given.commit.is_none()
        && head.is_some()
        && git(&["status", "--porcelain", "--untracked-files=no"], "").is_some();
    let branch = given.branch.is_none().then(|| {
        let measured = given.commit.as_deref().and_then(hash_of);
        match (branch_of_job(head.as_deref(), against), against) {
            (Some(own), _) => Some(own),
            (None, Some(_)) if has_changes => Some(UNCOMMITTED.to_owned()),
            (None, _) => (head
                .as_deref()
                .map(|head| branch_of(measured.as_deref().unwrap_or(head), head)))
            .or(against.map(|_| UNKNOWN.to_owned())),
        }
    });
    if let Some(head) = head.as_ref().filter(|_| has_changes && against.is_none()) {
        output::note(format_args!(
            "note: the checkout has changes, and the results still count for commit {head:.10}"
        ));
    }
    History {
        commit: head
            .or_else(|| variable(COMMIT_VARIABLES))
            .filter(|_| given.commit.is_none()),
        branch: branch.flatten(),
        ..History::default()
    }
}

/// The branch of the CI job or of the checkout.
pub(crate) fn branch() -> Option<String> {
    let head = hash_of("HEAD");
    branch_of_job(head.as_deref(), None).or(head.map(|head| branch_of(&head, &head)))
}

/// The branch that `origin` checks out by default, or else the usual one that the checkout has.
pub(crate) fn default_branch() -> String {
    let target = |name| git(&["symbolic-ref", "--quiet", "--short", name], "");
    let usual = || {
        let known = hashes(Scope::MAIN_BRANCHES);
        known.first().map(|it| it.0.to_owned())
    };
    (target("refs/remotes/origin/HEAD").map(short))
        .or_else(usual)
        .or_else(|| target("HEAD"))
        .unwrap_or("main".to_owned())
}

/// The branch that the CI job's pull request is to be merged into.
pub(crate) fn target_branch() -> Option<String> {
    variable(TARGET_BRANCH_VARIABLES).map(short)
}

/// The number of the CI job's pull request.
pub(crate) fn pull_request() -> Option<u64> {
    let value = variable(PULL_REQUEST_VARIABLES)?;
    value
        .trim_start_matches("refs/pull/")
        .split('/')
        .next()?
        .parse()
        .ok()
}

/// The commit that git knows by this name.
pub(crate) fn hash_of(name: &str) -> Option<String> {
    hashes([name]).pop().map(|(_, hash)| hash)
}

/// A branch's name, without the prefixes that some CI systems give it.
pub(crate) fn short(name: String) -> String {
    let prefixes = ["refs/heads/", "origin/"].into_iter();
    prefixes
        .fold(&*name, |name, it| name.strip_prefix(it).unwrap_or(name))
        .to_owned()
}

fn branch_of_job(head: Option<&str>, against: Option<&str>) -> Option<String> {
    let own = short(variable(SOURCE_BRANCH_VARIABLES).or_else(|| variable(BRANCH_VARIABLES))?);
    let is_main = Scope::MAIN_BRANCHES.contains(&&*own) || against == Some(&own);
    let commit = variable(COMMIT_VARIABLES);
    // CircleCI tells no target.
    match target_branch().or_else(|| variable("CIRCLE_PR_NUMBER")) {
        // A fork's pull request may come from a branch that is called like one of ours.
        Some(target) if is_main || target == own => Some(format!("pull-request/{own}")),
        // A job that was started on main, as by a comment, has checked out something else.
        None if is_main && head.zip(commit).is_some_and(|(head, it)| head != it) => None,
        _ => Some(own),
    }
}

/// The current branch if it has `commit`, or else the main line if that has it.
fn branch_of(commit: &str, head: &str) -> String {
    let is_behind_head =
        commit == head || git(&["merge-base", commit, head], "").as_deref() == Some(commit);
    let current = git(&["symbolic-ref", "--quiet", "--short", "HEAD"], "");
    current.filter(|_| is_behind_head).unwrap_or_else(|| {
        let list = [
            "for-each-ref",
            "--contains",
            commit,
            "--format=%(refname)",
            "refs/heads",
            "refs/remotes",
        ];
        let containing = git(&list, "").unwrap_or_default();
        let has = |name: &&str| {
            let [local, remote] = ["heads", "remotes/origin"].map(|it| format!("refs/{it}/{name}"));
            containing.lines().any(|it| it == local || it == remote)
        };
        Scope::MAIN_BRANCHES
            .into_iter()
            .find(has)
            .unwrap_or(DETACHED)
            .to_owned()
    })
}

/// Those of `names` that git knows as commits, each with its hash.
fn hashes<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<(&'a str, String)> {
    let is_short_hash =
        |it: &str| it.len() < MIN_HASH_DIGITS && it.bytes().all(|it| it.is_ascii_hexdigit());
    let is_plain =
        |it: &&str| !it.contains(|c: char| c.is_whitespace() || c.is_control() || ":{".contains(c));
    let names = names
        .into_iter()
        .filter(is_plain)
        .filter(|it| !is_short_hash(it))
        .collect_vec();
    let asked = names.iter().map(|it| format!("{it}^{{commit}}\n")).join("");
    let answers = git(&["cat-file", "--batch-check=%(objectname)"], &asked).unwrap_or_default();
    let answers = names.into_iter().zip(answers.lines().map(str::to_owned));
    answers.filter(|(_, hash)| !hash.contains(' ')).collect()
}

/// The committer's time of each of `commits` that git knows.
pub(crate) fn times<'a>(commits: impl IntoIterator<Item = &'a str>) -> BTreeMap<String, Time> {
    let known = hashes(commits);
    let asked = known.iter().map(|(_, hash)| format!("{hash}\n")).join("");
    let list = ["rev-list", "--no-walk", "--timestamp", "--stdin"];
    let listed = git(&list, &asked).unwrap_or_default();
    let times = BTreeMap::from_iter(listed.lines().filter_map(|line| {
        let (seconds, hash) = line.split_once(' ')?;
        Some((hash, Time::from_timestamp(seconds.parse().ok()?, 0)?))
    }));
    let timed = known
        .iter()
        .filter_map(|(name, hash)| Some(((**name).to_owned(), *times.get(&**hash)?)));
    timed.collect()
}

/// The first of these variables that is set, and could be a name in the store.
pub(crate) fn variable(names: &str) -> Option<String> {
    let mut values = names.split(' ').filter_map(|name| std::env::var(name).ok());
    values.find(|it| History::check_name(it).is_ok())
}

/// What git prints. `None` if that is nothing, or there is no git or no repository.
fn git(arguments: &[&str], input: &str) -> Option<String> {
    crate::git::run(Path::new("."), arguments, input)
        .ok()
        .filter(|it| !it.is_empty())
}
