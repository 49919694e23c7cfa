//! A namespace with a controller of its own.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::process::{poll, run};
use super::{Object, Process, audit, benchfold, cluster};

/// One test's part of the cluster. When it is dropped after a failure, it prints its objects and
/// the controller's output; otherwise it makes the checks that every test ends with.
pub(crate) struct Lab {
    pub(crate) namespace: String,
    dir: PathBuf,
    controller: Mutex<Option<Process>>,
}

impl Lab {
    pub(crate) fn new() -> Self {
        let lab = Self::without_controller();
        lab.start_controller();
        lab
    }

    /// Its controller has the agent, and these further flags.
    pub(crate) fn with_agent(flags: &[&str]) -> Self {
        let lab = Self::without_controller();
        lab.start_controller_with(
            &[&["--agent-image", cluster::controller_image()], flags].concat(),
        );
        lab
    }

    pub(crate) fn without_controller() -> Self {
        cluster::install_crds();
        let thread = std::thread::current();
        let topic = thread.name().and_then(|test| test.split(':').next());
        let prefix = format!("{}-", topic.unwrap_or("test").replace('_', "-"));
        let manifest =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": prefix}});
        let create = ["create", "-f", "-", "-o", "jsonpath={.metadata.name}"];
        let namespace = run(cluster::kubectl().args(create), &manifest.to_string()).unwrap();
        let lab = Self {
            dir: cluster::dir().join("tests").join(&namespace),
            namespace,
            controller: Mutex::default(),
        };
        fs::create_dir_all(lab.file("shared")).unwrap();
        // Until this exists the namespace refuses pods.
        lab.wait_until("a service account", || {
            !lab.list("serviceaccounts").is_empty()
        });
        fs::copy(
            cluster::dir().join("benchfold.conf"),
            lab.file("kubeconfig"),
        )
        .unwrap();
        lab
    }

    /// A path in this test's folder. The controller has its `log` and `kubeconfig` there.
    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// A command of the binary, aimed at this namespace as the user `benchfold`.
    pub(crate) fn benchfold(&self, arguments: &[&str]) -> Command {
        let mut command = benchfold();
        command.args(arguments).args(["-n", &self.namespace]);
        command.env("KUBECONFIG", self.file("kubeconfig"));
        command.current_dir(&self.dir);
        command
    }

    pub(crate) fn start_controller(&self) {
        self.start_controller_with(&[]);
    }

    pub(crate) fn start_controller_with(&self, flags: &[&str]) {
        let mut command = self.benchfold(&["controller", "--log", "log"]);
        self.start_as_controller(command.args(flags));
    }

    pub(crate) fn start_as_controller(&self, command: &mut Command) {
        let started = Process::start(command, &self.file("controller"));
        *self.controller.lock().unwrap() = Some(started);
    }

    /// `kill -9`.
    pub(crate) fn kill_controller(&self) {
        self.check_controller_lives();
        self.controller.lock().unwrap().take();
    }

    /// Stops the controller as Kubernetes would.
    pub(crate) fn stop_controller(&self) {
        let controller = self.controller.lock().unwrap().take();
        if let Some(mut controller) = controller {
            controller.signal("TERM");
            assert_eq!(controller.exit_code(), Some(0), "{}", controller.stderr());
        }
    }

    pub(crate) fn controller_peak_memory_mib(&self) -> u64 {
        let controller = self.controller.lock().unwrap();
        controller.as_ref().unwrap().peak_memory_mib()
    }

    /// All that its controllers have printed.
    pub(crate) fn controller_output(&self) -> String {
        fs::read_to_string(self.file("controller.err")).unwrap_or_default()
    }

    fn check_controller_lives(&self) {
        let ending = (self.controller.lock().unwrap().as_mut()).and_then(Process::ending);
        assert_eq!(ending, None, "the controller has ended");
    }

    pub(crate) fn try_kubectl(&self, arguments: &[&str], input: &str) -> Result<String, String> {
        let mut command = cluster::kubectl();
        run(command.args(["-n", &self.namespace]).args(arguments), input)
    }

    #[track_caller]
    pub(crate) fn kubectl(&self, arguments: &[&str]) -> String {
        self.try_kubectl(arguments, "").unwrap()
    }

    #[track_caller]
    pub(crate) fn apply(&self, manifest: &Value) {
        let applied = self.try_kubectl(&["apply", "-f", "-"], &manifest.to_string());
        applied.unwrap();
    }

    /// Changes an object with a merge patch.
    #[track_caller]
    pub(crate) fn patch(&self, resource: &str, name: &str, patch: &Value) {
        let patch = patch.to_string();
        self.kubectl(&["patch", resource, name, "--type=merge", "-p", &patch]);
    }

    /// The namespace's objects of a resource, such as `runs`.
    #[track_caller]
    pub(crate) fn list(&self, resource: &str) -> Vec<Value> {
        let group = match resource {
            "scenarios" | "runs" | "benchmarkjobs" => "apis/benchfold.dev/v1alpha1",
            "analyses" | "metricsproviders" | "profiles" => "apis/benchfold.dev/v1alpha1",
            "jobs" => "apis/batch/v1",
            "leases" => "apis/coordination.k8s.io/v1",
            _ => "api/v1",
        };
        let path = format!("/{group}/namespaces/{}/{resource}", self.namespace);
        let list = cluster::read(&path);
        assert!(list["items"].is_array(), "GET {path} gave: {list}");
        list.items("/items").to_vec()
    }

    /// The one object of a resource.
    #[track_caller]
    pub(crate) fn only(&self, resource: &str) -> Value {
        let mut objects = self.list(resource);
        assert_eq!(objects.len(), 1, "the number of {resource}");
        objects.remove(0)
    }

    #[track_caller]
    pub(crate) fn wait_until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        poll(what, || {
            self.check_controller_lives();
            holds().then_some(())
        });
    }

    /// Waits for an object of a resource that is as wanted.
    #[track_caller]
    pub(crate) fn wait_for(&self, resource: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        poll(&format!("one of the {resource} to match"), || {
            self.check_controller_lives();
            self.list(resource).into_iter().find(&wanted)
        })
    }

    /// Waits until a Scenario's Run of this number has ended, and the Scenario shows that.
    #[track_caller]
    pub(crate) fn finished_run(&self, scenario: &str, number: u64) -> Value {
        let scenario = self.wait_for("scenarios", |each| {
            let latest = &each["status"]["latestRun"];
            each.name() == scenario && each.is_final() && latest["number"] == number
        });
        let uid = scenario.text("/status/latestRun/uid");
        self.wait_for("runs", |run| run.uid() == uid && run.is_final())
    }

    pub(crate) fn running_containers(&self) -> usize {
        let pods = self.list("pods");
        let containers = pods
            .iter()
            .flat_map(|pod| pod.items("/status/containerStatuses"));
        containers
            .filter(|it| it["state"]["running"].is_object())
            .count()
    }

    /// Evicts a pod, as draining its node would.
    #[track_caller]
    pub(crate) fn evict(&self, pod: &str) {
        let path = format!("/api/v1/namespaces/{}/pods/{pod}/eviction", self.namespace);
        let body =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
        let evict = ["create", "--raw", &path, "-f", "-"];
        self.try_kubectl(&evict, &body.to_string()).unwrap();
    }

    /// Sets a quota of none of a resource, and waits until it holds.
    pub(crate) fn forbid_by_quota(&self, resource: &str) {
        self.kubectl(&["create", "quota", "none", &format!("--hard={resource}=0")]);
        self.wait_for("resourcequotas", |quota| {
            quota["status"]["used"].is_object()
        });
    }

    /// Our writes in this namespace, from the audit log.
    pub(crate) fn writes(&self) -> Vec<audit::Write> {
        audit::writes(&self.namespace)
    }

    /// The names of the objects of a resource that we created, in order.
    pub(crate) fn created(&self, resource: &str) -> Vec<String> {
        let writes = self.writes().into_iter();
        let created = writes.filter(|write| write.resource == resource && write.code == 201);
        created.map(|write| write.name).collect()
    }

    /// Verifies the controller's log, with no cluster in reach, and gives the replayed objects.
    #[track_caller]
    pub(crate) fn replay(&self) -> Vec<Value> {
        let mut command = benchfold();
        command.args(["replay", "--verify", "-o", "json"]);
        let output = command.arg(self.file("log")).output().unwrap();
        let replayed: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        // A controller that had nothing to do has made no decision.
        let is_idle = replayed["verification"]["result"] == "NothingToVerify";
        assert!(
            output.status.success() || is_idle,
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        replayed.items("/items").to_vec()
    }

    fn dump(&self) {
        let objects = self.try_kubectl(&["get", "benchfold,jobs,pods,events"], "");
        eprintln!("--- {}", self.dir.display());
        eprintln!("{}", objects.unwrap_or_else(|error| error));
        let each = r#"jsonpath={range .items[*]}{.kind}/{.metadata.name} {.status}{"\n"}{end}"#;
        let statuses = self.try_kubectl(&["get", "benchfold,pods", "-o", each], "");
        eprintln!("{}", statuses.unwrap_or_else(|error| error));
        eprintln!("--- the controller's output\n{}", self.controller_output());
    }

    fn close(&self) {
        let _ = self.try_kubectl(
            &["delete", "namespace", &self.namespace, "--wait=false"],
            "",
        );
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.dump();
            return self.close();
        }
        self.stop_controller();
        self.close();
        let jobs = self.created("jobs");
        let distinct: BTreeSet<_> = jobs.iter().collect();
        assert_eq!(distinct.len(), jobs.len(), "a Job was made twice: {jobs:?}");
        if self.file("log").exists() {
            self.replay();
        }
    }
}
