//! The cluster that `harness up` has started.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use serde_json::{Value, json};

use super::process::{benchfold, poll, run};

/// The cluster's folder. No other cluster is ever used, whatever `KUBECONFIG` says.
pub(crate) fn dir() -> PathBuf {
    std::env::var_os("BENCHFOLD_TEST_CLUSTER")
        .expect("there is no test cluster; run `tests/run cluster`")
        .into()
}

/// The folder in which the harness has installed SeaweedFS and pytest-benchmark.
pub(crate) fn extras() -> PathBuf {
    std::env::var_os("BENCHFOLD_TEST_EXTRAS").unwrap().into()
}

/// kubectl, as the administrator.
pub(crate) fn kubectl() -> Command {
    let mut command = Command::new("kubectl");
    command.env("KUBECONFIG", dir().join("kubeconfig"));
    command
}

/// Runs the harness on the cluster in `dir`.
pub(crate) fn harness(verb: &str, dir: &Path, arguments: &[&str]) -> Result<String, String> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/harness");
    run(Command::new(script).arg(verb).arg(dir).args(arguments), "")
}

/// Imports an image of busybox and this machine's `program`, and gives its name.
pub(crate) fn image_of(program: &str) -> String {
    let name = format!("benchfold.test/{}:1", program.rsplit('/').next().unwrap());
    harness("image", &dir(), &[&name, program]).unwrap();
    name
}

/// Imports the controller's image, made of the built binary, and gives its name.
pub(crate) fn controller_image() -> &'static str {
    const NAME: &str = "benchfold.test/benchfold:1";
    static LOADED: Once = Once::new();
    let binary = env!("CARGO_BIN_EXE_benchfold");
    LOADED.call_once(|| drop(harness("load", &dir(), &[NAME, binary]).unwrap()));
    NAME
}

/// helm, as the administrator, in the folder that holds the chart `deploy`.
pub(crate) fn helm() -> Command {
    let mut command = Command::new("helm");
    command.env("KUBECONFIG", dir().join("kubeconfig"));
    command.current_dir(env!("CARGO_MANIFEST_DIR"));
    command
}

/// A cluster of one test's own.
pub(crate) struct OwnCluster(pub(crate) PathBuf);

impl OwnCluster {
    /// It has only an API server.
    pub(crate) fn bare(name: &str) -> Self {
        Self::start(name, &["--bare"])
    }

    pub(crate) fn start(name: &str, flags: &[&str]) -> Self {
        let own = Self(dir().join(format!("{name}-{}", std::process::id())));
        harness("up", &own.0, flags).unwrap();
        own
    }
}

impl Drop for OwnCluster {
    fn drop(&mut self) {
        let _ = harness("down", &self.0, &[]);
    }
}

/// Installs the CRDs as a user would, once for all tests.
pub(crate) fn install_crds() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| install_crds_in(&dir()));
}

pub(crate) fn install_crds_in(dir: &Path) {
    let crds = run(benchfold().args(["manifests", "--crds"]), "").unwrap();
    establish(dir, &["apply"], &crds);
}

/// `kubectl wait` fails at once on a CRD that has no conditions yet, so it is repeated.
fn establish(dir: &Path, apply: &[&str], crds: &str) {
    let tell = |verb: &[&str]| {
        let mut command = kubectl();
        command.env("KUBECONFIG", dir.join("kubeconfig"));
        run(command.args(verb).args(["-f", "-"]), crds)
    };
    tell(apply).unwrap();
    poll("the CRDs", || {
        tell(&["wait", "--for=condition=Established"]).ok()
    });
}

/// Installs a stand-in for another project's CRD, which takes any spec and status.
pub(crate) fn install_open_crd(kind: &str, group: &str, version: &str) {
    let plural = kind.to_lowercase() + "s";
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]},
    });
    install_crd(&crd.to_string());
}

pub(crate) fn install_crd(crd: &str) {
    establish(&dir(), &["apply", "--server-side"], crd);
}

/// A plain HTTP connection to the API server, as the user `benchfold`.
pub(crate) fn connect() -> std::io::Result<UnixStream> {
    UnixStream::connect(dir().join("plain.sock"))
}

/// Reads a path of the API. Polling with kubectl would take the processors from the cluster.
pub(crate) fn read(path: &str) -> Value {
    let mut stream = connect().unwrap();
    write!(stream, "GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    let body = reply.split_once("\r\n\r\n").map_or("", |(_, body)| body);
    serde_json::from_str(body).unwrap_or_else(|_| panic!("GET {path} gave: {reply}"))
}

/// The 34 of 1.34.
pub(crate) fn minor_version() -> u32 {
    read("/version")["minor"].as_str().unwrap().parse().unwrap()
}
