//! `ci`, the Action and the GitLab recipe, with real git repositories and a stand-in for the API.

mod forge;
mod pairs;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::{Ran, Sandbox, git};
use forge::{FORK_TOKEN, Forge, PERSONAL_TOKEN, STRANGER, WORKFLOW_TOKEN};

/// A project whose benchmark takes as long as its file `ms` says, times the runner's `SLOWNESS`.
struct Project {
    remote: Sandbox,
    work: Sandbox,
    forge: Forge,
}

/// A job's fresh checkout, and its variables.
struct Job {
    checkout: Sandbox,
    temp: Sandbox,
    variables: Vec<(String, String)>,
}

impl Project {
    fn new() -> Self {
        let (remote, work) = (Sandbox::new(), Sandbox::new());
        git(&remote, "init -q --bare -b main", 1);
        git(&work, "init -q -b main", 1);
        git(
            &work,
            &format!("remote add origin {}", remote.path("").display()),
            1,
        );
        let script =
            r#"ms=$(cat ms) && echo "{\"ms\": $((ms * ${SLOWNESS:-1} + {{ repetition }}))}""#;
        let container = json!({"name": "main", "image": "none", "workingDir": "{{ checkout }}", "command": ["sh", "-c", script]});
        let spec = json!({
            "parameters": {"checkout": "."},
            "repetitions": 5,
            "steps": [{"name": "load", "results": {"parser": "json"}, "template": {"spec": {"containers": [container]}}}],
            "analysis": {"objectives": [{"name": "ms", "better": "lower", "regression": {}}]},
        });
        let manifest = json!({"apiVersion": "benchfold.dev/v1alpha1", "kind": "Scenario", "metadata": {"name": "cache"}, "spec": spec});
        work.write("benchfold.yaml", manifest.to_string());
        let project = Self {
            remote,
            work,
            forge: Forge::start(),
        };
        project.commit("main", "1000");
        project
    }

    /// Commits `ms`, and pushes. A branch begins at main.
    fn commit(&self, branch: &str, ms: &str) -> String {
        git(&self.work, &format!("checkout -q -B {branch}"), 1);
        self.work.write("ms", ms);
        git(&self.work, "add .", 1);
        git(&self.work, "commit -q --allow-empty --no-gpg-sign -m m", 1);
        git(&self.work, &format!("push -q -f origin {branch}"), 1);
        let commit = git(&self.work, "rev-parse HEAD", 1);
        git(&self.work, "checkout -q main", 1);
        commit
    }

    /// As shallow as `actions/checkout` makes it.
    fn job(&self, reference: &str) -> Job {
        let checkout = Sandbox::new();
        git(&checkout, "init -q", 1);
        git(
            &checkout,
            &format!(
                "remote add origin file://{}",
                self.remote.path("").display()
            ),
            1,
        );
        git(
            &checkout,
            &format!("fetch -q --depth=1 origin +{reference}:refs/remotes/job"),
            1,
        );
        git(&checkout, "checkout -q --detach refs/remotes/job", 1);
        Job {
            checkout,
            temp: Sandbox::new(),
            variables: Vec::new(),
        }
    }

    fn github_job(&self, name: &str, reference: &str, mut event: Value) -> Job {
        let job = self.job(reference);
        event["repository"] = json!({"default_branch": "main"});
        job.temp.write("event", event.to_string());
        let [event, summary, output] =
            ["event", "summary", "output"].map(|it| job.temp.path(it).display().to_string());
        let commit = git(&job.checkout, "rev-parse HEAD", 1);
        job.with(&[
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_EVENT_NAME", name),
            ("GITHUB_EVENT_PATH", &event),
            ("GITHUB_STEP_SUMMARY", &summary),
            ("GITHUB_OUTPUT", &output),
            ("GITHUB_REF", reference),
            ("GITHUB_SHA", &commit),
            ("GITHUB_API_URL", &self.forge.url),
            ("GITHUB_SERVER_URL", "https://example.com"),
            ("GITHUB_REPOSITORY", "team/cache"),
            ("GITHUB_RUN_ID", "99"),
            ("GITHUB_TOKEN", WORKFLOW_TOKEN),
        ])
    }

    fn push(&self, ms: &str) -> Job {
        self.commit("main", ms);
        self.github_job("push", "refs/heads/main", json!({}))
    }

    fn with_history(self) -> Self {
        for ms in ["1000", "1004", "997"] {
            self.push(ms).ci("").exits(0);
        }
        self
    }

    /// The job checks out the merge of the branch `topic` into main. The event names an older base.
    fn merge_of_topic(&self) -> Job {
        let [base, head] =
            ["merge-base main topic", "rev-parse topic"].map(|it| git(&self.work, it, 1));
        git(&self.work, "checkout -q --detach main", 1);
        git(
            &self.work,
            "merge -q --no-ff --no-gpg-sign -m merge topic",
            1,
        );
        git(&self.work, "push -q -f origin HEAD:refs/pull/7/merge", 1);
        git(&self.work, "checkout -q main", 1);
        let request = json!({"number": 7, "base": {"ref": "main", "sha": base}, "head": {"ref": "topic", "sha": head}});
        let job = self.github_job(
            "pull_request",
            "refs/pull/7/merge",
            json!({"pull_request": request}),
        );
        job.with(&[("GITHUB_BASE_REF", "main"), ("GITHUB_HEAD_REF", "topic")])
    }

    fn pull_request(&self, ms: &str) -> Job {
        self.commit("topic", ms);
        self.merge_of_topic()
    }

    fn store(&self) -> String {
        git(&self.remote, "for-each-ref refs/benchfold", 1)
    }

    #[track_caller]
    fn comment(&self) -> String {
        let [only] = self.forge.ours().try_into().unwrap();
        only
    }
}

impl Job {
    fn with(mut self, variables: &[(&str, &str)]) -> Self {
        self.variables.extend(
            variables
                .iter()
                .map(|it| (it.0.to_owned(), it.1.to_owned())),
        );
        self
    }

    fn edit(&self, change: impl FnOnce(&mut Value)) {
        let mut file: Value = serde_json::from_str(&self.checkout.text("benchfold.yaml")).unwrap();
        change(&mut file["spec"]);
        self.checkout.write("benchfold.yaml", file.to_string());
    }

    fn ci(&self, flags: &str) -> Ran {
        let words = Vec::from_iter(["ci"].into_iter().chain(flags.split_whitespace()));
        self.checkout
            .command(&words)
            .envs(self.variables.clone())
            .output()
            .unwrap()
            .into()
    }

    /// Runs a recipe's lines as a runner does.
    fn script(&self, script: &str) -> Ran {
        let programs = Path::new(env!("CARGO_BIN_EXE_benchfold")).parent().unwrap();
        let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
        let mut bash = Command::new("bash");
        bash.args(["-eo", "pipefail", "-c", script])
            .current_dir(self.checkout.path(""));
        bash.env_clear()
            .env("PATH", path)
            .env("RUNNER_TEMP", self.temp.path(""));
        bash.envs(self.variables.clone()).output().unwrap().into()
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(
        parts.iter().all(|it| text.contains(it)),
        "not all of {parts:?} are in\n{text}"
    );
}

#[test]
fn a_pull_request_is_gated_by_mains_history_and_keeps_one_comment() {
    let project = Project::new().with_history();
    let stored = project.store();
    let job = project.pull_request("1200");
    job.ci("").exits(1).prints("Regression");
    let head = git(&project.work, "rev-parse --short=10 topic", 1);
    let link = "(https://example.com/team/cache/actions/runs/99)";
    let parts = [
        "❌ Fail",
        "+20.",
        "history of main shows a regression",
        &head,
        link,
    ];
    assert_has(&project.comment(), &parts);
    assert_has(&job.temp.text("summary"), &parts);

    // Its comment is no longer on the first page, and a stranger has pasted it.
    let copy = (STRANGER, project.comment());
    project
        .forge
        .comments
        .lock()
        .unwrap()
        .splice(..0, vec![copy.clone(); 150]);
    let ran = project.pull_request("1001").ci("-o json").exits(0);
    assert!(
        ran.json()["spec"]["scenario"]["builds"].is_null(),
        "it was measured twice"
    );
    assert_has(
        &project.comment(),
        &["✅ Pass", "The history of main was the base."],
    );
    assert_eq!(project.forge.comments.lock().unwrap()[0], copy);
    assert_eq!(project.store(), stored);

    project.merge_of_topic().ci("--testbed arm").exits(0);
    assert_eq!(project.forge.ours().len(), 2);
}

#[test]
fn other_code_never_joins_the_main_branch() {
    let project = Project::new();
    let other = project.commit("topic", "1200");
    let named = |job: Job| {
        job.edit(|spec| spec["history"] = json!({"branch": "main"}));
        job
    };
    let ran = named(project.merge_of_topic()).ci("--store own.db");
    ran.exits(1).says("branch topic");
    let pushed = project.github_job("push", "refs/heads/topic", json!({}));
    named(pushed).ci("").exits(1);
    // A job that a comment started on the default branch has checked out a pull request.
    let job = project.github_job("issue_comment", "refs/heads/topic", json!({}));
    let on_develop = [
        ("GITHUB_REF", "refs/heads/develop"),
        ("GITHUB_SHA", &*other.replace(|_| true, "0")),
    ];
    job.with(&on_develop)
        .ci("--against develop")
        .exits(4)
        .says("branch detached");
    assert_eq!(project.store(), "");
}

#[test]
fn an_error_replaces_the_last_verdict_and_is_not_quoted() {
    let project = Project::new();
    let job = project.pull_request("1000");
    job.ci("").exits(0);
    assert_eq!(git(&job.checkout, "worktree list", 1).lines().count(), 1);
    job.edit(|spec| spec["secret"] = 1.into());
    job.ci("").exits(2).says("secret");
    let comment = project.comment();
    assert!(
        comment.contains("could not finish")
            && !comment.contains("secret")
            && !comment.contains("Pass")
    );
}

#[test]
fn a_fork_is_gated_without_the_right_to_push_or_comment() {
    let project = Project::new().with_history();
    for (ms, code, verdict) in [("1000", 0, "✅ Pass"), ("1200", 1, "❌ Fail")] {
        let fork = [
            ("GITHUB_TOKEN", FORK_TOKEN),
            ("GITHUB_HEAD_REF", "main"),
            ("BENCHFOLD_STORE", ""),
        ];
        let job = project.pull_request(ms).with(&fork);
        git(&job.checkout, "config remote.origin.receivepack false", 1);
        job.ci("").exits(code).says("a fork's token cannot comment");
        assert_has(&job.temp.text("summary"), &[verdict, "history of main"]);
    }
    assert!(project.forge.ours().is_empty());
}

#[test]
fn other_events_are_gated_or_refused_and_a_broken_api_changes_no_verdict() {
    let project = Project::new();
    let base = git(&project.work, "rev-parse main", 1);
    project.commit("queue", "1200");
    let group = json!({"merge_group": {"base_ref": "refs/heads/main", "base_sha": base}});
    project
        .github_job("merge_group", "refs/heads/queue", group)
        .ci("")
        .exits(1);
    project
        .github_job("push", "refs/heads/queue", json!({}))
        .ci("")
        .exits(1);
    assert_eq!((project.store(), project.forge.ours()), ("".into(), vec![]));

    let job = project
        .pull_request("1000")
        .with(&[("GITHUB_TOKEN", "expired")]);
    job.ci("")
        .exits(0)
        .says("answered 401 Unauthorized (Bad credentials)");
    let job = job.with(&[("GITHUB_EVENT_NAME", "pull_request_target")]);
    job.ci("")
        .exits(2)
        .says("start the workflow on pull_request");
}

#[test]
fn main_fails_while_its_alert_is_open() {
    let project = Project::new();
    let quick = "--repetitions 1";
    for ms in [
        "1000", "1004", "997", "1001", "999", "1003", "998", "1002", "1000", "996",
    ] {
        project.push(ms).ci(quick).exits(0);
    }
    project
        .push("2000")
        .ci(quick)
        .exits(0)
        .says("the job passes");
    let job = project.push("2001");
    job.ci(quick)
        .exits(1)
        .says("fails while a regression is open");
    let open = project
        .work
        .line("alerts --store git:origin -o json")
        .json();
    let id = open["alerts"][0]["id"].as_str().unwrap();
    assert_has(&job.temp.text("summary"), &[&format!("Alert {id} is open")]);
    project
        .work
        .line(&format!("alerts accept {id} --store git:origin"))
        .exits(0);
    project.push("1999").ci(quick).exits(0);
}

#[test]
fn on_a_laptop_it_gates_the_work_in_progress_and_pushes_nothing() {
    let project = Project::new();
    project
        .work
        .line("ci")
        .exits(0)
        .says("stored in benchfold.db");
    project
        .work
        .write("ms", "1200")
        .line("ci")
        .exits(1)
        .says("branch uncommitted");
    assert_eq!(project.store(), "");
    let file = project.work.text("benchfold.yaml");
    project.work.write(
        "two.yaml",
        format!("{file}\n{}", file.replace("cache", "other")),
    );
    project
        .work
        .line("ci two.yaml")
        .exits(2)
        .says("one Scenario");
    let mut unjudged: Value = serde_json::from_str(&file).unwrap();
    unjudged["spec"]["analysis"].take();
    project.work.write("none.yaml", unjudged.to_string());
    project
        .work
        .line("ci none.yaml")
        .exits(2)
        .says("a gate needs objectives");
}

#[test]
fn the_actions_step_hands_on_the_exit_code_and_the_site() {
    let action: Value = serde_saphyr::from_str(include_str!("../../action.yml")).unwrap();
    let steps = action["runs"]["steps"].as_array().unwrap();
    let step = steps.iter().find(|it| it["id"] == "measure").unwrap();
    let run = |mut job: Job| {
        for (name, expression) in step["env"].as_object().unwrap() {
            let input = expression
                .as_str()
                .unwrap()
                .trim_start_matches("${{ inputs.")
                .trim_end_matches(" }}");
            let value = match input {
                "token" => WORKFLOW_TOKEN,
                "arguments" => "--testbed x86 --metric *",
                _ => action["inputs"][input]["default"].as_str().unwrap(),
            };
            job = job.with(&[(name, value)]);
        }
        let ran = job.script(step["run"].as_str().unwrap());
        (
            ran,
            fs::read_to_string(job.temp.path("output")).unwrap_or_default(),
            job,
        )
    };
    let project = Project::new();
    let (ran, output, _job) = run(project.push("1000"));
    ran.exits(0).says("testbed x86");
    let site = Path::new(output.trim().strip_prefix("site=").unwrap());
    assert!(site.join("index.html").is_file());

    let (ran, output, _) = run(project.pull_request("1200"));
    ran.exits(1);
    assert_eq!((&*output, project.forge.ours().len()), ("", 1));
}

#[test]
fn the_gitlab_recipe_stores_gates_and_keeps_one_note() {
    let (project, scratch) = (Project::new(), Sandbox::new());
    scratch.line("init --ci gitlab -- true").exits(0);
    let recipe: Value = serde_saphyr::from_str(&scratch.text(".gitlab/benchfold.yml")).unwrap();
    let script = recipe["benchmark"]["script"][0]
        .as_str()
        .unwrap()
        .replace(".benchfold/bin/", "");
    let api = format!("{}/api/v4", project.forge.url);
    let job = |branch: &str| {
        project.job(&format!("refs/heads/{branch}")).with(&[
            ("GITLAB_CI", "true"),
            ("CI_DEFAULT_BRANCH", "main"),
            ("CI_COMMIT_REF_NAME", branch),
            ("CI_API_V4_URL", &api),
            ("CI_PROJECT_URL", "https://example.com/team/cache"),
            ("CI_JOB_ID", "99"),
        ])
    };
    let on_main = job("main");
    on_main.script(&script).exits(0);
    let site = recipe["publish-benchmarks"]["pages"]["publish"]
        .as_str()
        .unwrap();
    assert!(on_main.checkout.path(site).join("index.html").is_file());
    assert_ne!(project.store(), "");

    let base = git(&project.work, "rev-parse main", 1);
    let merge_request = |ms: &str, token: &str| {
        project.commit("topic", ms);
        job("topic").with(&[
            ("CI_MERGE_REQUEST_IID", "7"),
            ("CI_MERGE_REQUEST_PROJECT_ID", "42"),
            ("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "topic"),
            ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main"),
            ("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", ""),
            ("CI_MERGE_REQUEST_DIFF_BASE_SHA", &base),
            ("GITLAB_TOKEN", token),
        ])
    };
    let of_a_fork = merge_request("1200", "");
    of_a_fork
        .script(&script)
        .exits(1)
        .says("GITLAB_TOKEN is not set");
    assert_has(&of_a_fork.checkout.text("benchfold.xml"), &["<failure"]);
    merge_request("1200", PERSONAL_TOKEN)
        .script(&script)
        .exits(1);
    merge_request("1000", PERSONAL_TOKEN)
        .script(&script)
        .exits(0);
    assert_has(&project.comment(), &["✅ Pass", "team/cache/-/jobs/99"]);
}
