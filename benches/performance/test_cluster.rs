//! A new etcd and API server, and the processes that are measured on them.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::Api;
use crate::process::{Process, output};

const HARNESS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/harness");

pub(crate) struct TestCluster {
    /// The administrator's client. The controller is another user.
    pub(crate) api: Api,
    folder: TempDir,
    environment: String,
}

impl TestCluster {
    /// With the CRDs of `binary`.
    pub(crate) async fn start(binary: &str) -> Self {
        output(Command::new(HARNESS).arg("install"));
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let mut up = Command::new(HARNESS);
        let environment = output(up.arg("up").arg(folder.path()).arg("--bare"));
        let cluster = Self {
            api: Api::new(&folder.path().join("kubeconfig")).await,
            folder,
            environment,
        };
        output(
            cluster
                .shell(
                    r#""$0" manifests --crds | kubectl create -f - &&
            until kubectl wait crd --all --for condition=Established 2>/dev/null; do :; done"#,
                )
                .arg(binary),
        );
        // No pod is admitted without this account, and no controller manager runs to create it.
        let account = json!({"metadata": {"name": "default"}});
        cluster.api.create("serviceaccounts", &account).await;
        cluster
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(["-c", &format!("{}{script}", self.environment)]);
        command
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Starts a controller with the flags of an installation, and a log that is never trimmed.
    pub(crate) fn start_controller(&self, binary: &str, log: &Path) -> Process {
        let mut command = Command::new(binary);
        command.args(["controller", "--leader-elect", "--listen", "127.0.0.1:0"]);
        command.args(["--metrics-listen", "127.0.0.1:0"]);
        command.args(["--log-max-size", "64Gi", "--log-max-age", "3650d"]);
        command.arg("--log").arg(log);
        command.arg("--kubeconfig").arg(self.path("benchfold.conf"));
        Process::start(command.stderr(File::create(self.path("controller.txt")).unwrap()))
    }

    /// Starts a controller, and waits until it has listed the cluster.
    pub(crate) async fn controller(&self, binary: &str, log: &Path) -> Process {
        let mut controller = self.start_controller(binary, log);
        loop {
            let stderr = std::fs::read_to_string(self.path("controller.txt")).unwrap();
            assert!(controller.0.try_wait().unwrap().is_none(), "{stderr}");
            if stderr.contains("ready") {
                return controller;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// The memory of kube-controller-manager, once it has read the cluster and become idle.
    pub(crate) async fn controller_manager_mib(&self) -> f64 {
        let manager = Process::start(&mut self.shell(
            "exec kube-controller-manager --kubeconfig $KUBECONFIG --secure-port 0 \
             --leader-elect=false --controllers '*,-garbagecollector,-podgc' \
             --flex-volume-plugin-dir $BENCHFOLD_TEST_CLUSTER/flex 2>/dev/null",
        ));
        loop {
            let before = manager.cpu_seconds();
            tokio::time::sleep(Duration::from_secs(5)).await;
            if manager.cpu_seconds() - before < 0.25 {
                return manager.resident_mib();
            }
        }
    }

    /// The resource of each of the controller's writes, from the audit log.
    pub(crate) fn writes(&self) -> Vec<String> {
        // The API server rotates the audit log, so there may be several files.
        let files = self.folder.path().read_dir().unwrap().flatten();
        let files = files.map(|it| it.path()).filter(|path| {
            let name = path.file_name().unwrap().to_string_lossy();
            name.starts_with("audit") && name.ends_with(".log")
        });
        let lines = files.flat_map(|path| BufReader::new(File::open(path).unwrap()).lines());
        let ours = lines.map(Result::unwrap);
        let ours = ours.filter(|line| line.contains(r#""username":"benchfold""#));
        ours.filter_map(|line| {
            let event: Value = serde_json::from_str(&line).ok()?;
            Some(event["objectRef"]["resource"].as_str()?.to_owned())
        })
        .collect()
    }
}

impl Drop for TestCluster {
    fn drop(&mut self) {
        output(Command::new(HARNESS).arg("down").arg(self.folder.path()));
    }
}
