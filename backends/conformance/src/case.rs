//! What each test has: a folder, and ways to write a Scenario, run it and look at the node.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Suite;

/// A wait fails after this long. No test asks for speed.
const WAIT_TIMEOUT: Duration = Duration::from_secs(180);

pub(crate) struct Case<'a> {
    suite: &'a Suite,
    folder: TempDir,
}

/// A `run` command in a process group of its own, as a shell would start it.
pub(crate) struct Running<'a> {
    case: &'a Case<'a>,
    pub(crate) child: Child,
}

pub(crate) fn with(mut map: Value, more: Value) -> Value {
    let more = more.as_object().cloned().unwrap_or_default();
    map.as_object_mut().expect("an object").extend(more);
    map
}

/// The samples of a Run's `metric`, in all its steps.
pub(crate) fn samples(run: &Value, metric: &str) -> Vec<f64> {
    let results = run["status"]["results"].as_array().into_iter().flatten();
    let lists = results.filter(|it| it["metric"] == metric);
    let all = lists.filter_map(|it| it["samples"].as_array()).flatten();
    all.filter_map(Value::as_f64).collect()
}

/// A step whose pod has this `spec`.
pub(crate) fn pod(name: &str, spec: Value) -> Value {
    json!({"name": name, "timeout": "3m", "template": {"spec": spec}})
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + WAIT_TIMEOUT;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

impl<'a> Case<'a> {
    pub(crate) fn new(suite: &'a Suite) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        fs::create_dir(folder.path().join("tmp")).expect("a temporary folder");
        Self { suite, folder }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn container(&self, name: &str, script: &str) -> Value {
        json!({"name": name, "image": self.suite.image, "command": ["busybox", "sh", "-ec", script]})
    }

    /// A step whose one container runs `script`, with a volume at `/data`.
    pub(crate) fn step(&self, name: &str, script: &str) -> Value {
        let mounts = json!({"volumeMounts": [{"name": "data", "mountPath": "/data"}]});
        let container = with(self.container("main", script), mounts);
        let volumes = json!([{"name": "data", "emptyDir": {}}]);
        pod(name, json!({"containers": [container], "volumes": volumes}))
    }

    pub(crate) fn start(&self, spec: &Value) -> Running<'_> {
        let head = json!({"apiVersion": "benchfold.dev/v1alpha1", "kind": "Scenario"});
        let manifest = with(head, json!({"metadata": {"name": "test"}, "spec": spec}));
        fs::write(self.path("test.json"), manifest.to_string()).expect("test.json");
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|it| File::create(self.path(it)).expect(it));
        let mut command = Command::new(&self.suite.program);
        command
            .args(["run", "-o", "json", "--artifacts"])
            .args([self.path("artifacts"), self.path("test.json")])
            .args(&self.suite.flags)
            .env("TMPDIR", self.path("tmp"))
            .env_remove("BENCHFOLD_STORE")
            .stdin(Stdio::null())
            .stdout(stdout)
            .stderr(stderr)
            .process_group(0);
        let child = command.spawn().expect("the program starts");
        Running { case: self, child }
    }

    /// Runs a Scenario, which must exit with `code`, and gives the Run.
    #[track_caller]
    pub(crate) fn run(&self, spec: Value, code: i32) -> Value {
        self.start(&spec).ends_with(code)
    }

    /// What the last run has kept in files of this name.
    pub(crate) fn kept(&self, run: &Value, name: &str) -> Vec<Vec<u8>> {
        let folder = self.path("artifacts/default");
        let folder = folder.join(run["metadata"]["name"].as_str().unwrap_or_default());
        let entries = walkdir::WalkDir::new(folder).sort_by_file_name();
        let files = entries
            .into_iter()
            .flatten()
            .filter(|it| it.file_name() == name);
        Vec::from_iter(files.map(|it| fs::read(it.path()).expect("an artifact")))
    }

    /// The output of all its containers.
    pub(crate) fn printed(&self, run: &Value) -> String {
        String::from_utf8_lossy(&self.kept(run, "output.log").concat()).into_owned()
    }

    /// The command lines on the node that hold `text`.
    pub(crate) fn processes(&self, text: &str) -> Vec<String> {
        let output = Command::new(&self.suite.ps[0])
            .args(&self.suite.ps[1..])
            .output();
        let output = output.expect("ps starts");
        assert!(output.status.success(), "{output:?}");
        let all = String::from_utf8_lossy(&output.stdout);
        Vec::from_iter(all.lines().filter(|it| it.contains(text)).map(Into::into))
    }

    pub(crate) fn has_temporary_files(&self) -> bool {
        fs::read_dir(self.path("tmp"))
            .expect("TMPDIR")
            .next()
            .is_some()
    }
}

impl Running<'_> {
    pub(crate) fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("its status").is_some()
    }

    #[track_caller]
    pub(crate) fn ends_with(mut self, code: i32) -> Value {
        wait_until("the run ends", || self.has_ended());
        let read = |name| fs::read_to_string(self.case.path(name)).expect(name);
        let (stdout, stderr) = (read("stdout"), read("stderr"));
        let status = self.child.wait().expect("its status");
        assert_eq!(status.code(), Some(code), "{stderr}");
        assert!(!self.case.has_temporary_files(), "files are left in TMPDIR");
        serde_json::from_str(&stdout).expect("the Run as JSON")
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
