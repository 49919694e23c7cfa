//! A real S3 server on loopback, which pods reach at the same address through a sidecar.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::{Value, json};

use super::process::poll;
use super::{Lab, Process, With, cluster};

pub(crate) const PLACE: &str = "s3://perf/kept";
const KEYS: [(&str, &str); 2] = [
    ("AWS_ACCESS_KEY_ID", "bench"),
    ("AWS_SECRET_ACCESS_KEY", "canary-7c1e"),
];

pub(crate) struct S3 {
    ports: [u16; 8],
    server: Option<Process>,
    _relay: Process,
}

impl S3 {
    pub(crate) fn start(lab: &Lab) -> Self {
        let sockets = [(); 8].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = sockets.map(|it| it.local_addr().unwrap().port());
        fs::create_dir(lab.file("s3")).unwrap();
        let mut weed = Command::new(cluster::extras().join("bin/weed"));
        weed.current_dir(lab.file("s3")).envs(KEYS);
        weed.args(
            "server -s3 -dir=. -ip=127.0.0.1 -s3.port.iceberg=0 -master.telemetry=false".split(' '),
        );
        weed.args([
            "-master.volumeSizeLimitMB=64",
            "-volume.max=32",
            "-volume.minFreeSpace=0",
        ]);
        for (part, ports) in ["s3", "filer", "master", "volume"]
            .iter()
            .zip(ports.chunks(2))
        {
            weed.arg(format!("-{part}.port={}", ports[0]));
            weed.arg(format!("-{part}.port.grpc={}", ports[1]));
        }
        let server = Some(Process::start(&mut weed, &lab.file("weed")));
        poll("the S3 server", || {
            TcpStream::connect(("127.0.0.1", ports[0])).ok()?;
            let (mut filer, mut reply) = (
                TcpStream::connect(("127.0.0.1", ports[2])).ok()?,
                String::new(),
            );
            write!(filer, "POST /buckets/perf/ HTTP/1.0\r\n\r\n").ok()?;
            filer.read_to_string(&mut reply).ok()?;
            reply.contains(" 201 ").then_some(())
        });
        let mut relay = Command::new("socat");
        relay
            .current_dir(lab.file("shared"))
            .arg("UNIX-LISTEN:s3.sock,fork");
        let _relay = Process::start(
            relay.arg(format!("TCP:127.0.0.1:{}", ports[0])),
            &lab.file("relay"),
        );
        Self {
            ports,
            server,
            _relay,
        }
    }

    pub(crate) fn crash(&mut self) {
        self.server = None;
    }

    /// A command of the binary, with the server's address and keys.
    pub(crate) fn benchfold(&self, lab: &Lab, arguments: &[&str]) -> Command {
        let mut command = lab.benchfold(arguments);
        command.envs(KEYS).env("BENCHFOLD_ARTIFACTS", PLACE);
        command.env(
            "AWS_ENDPOINT_URL",
            format!("http://127.0.0.1:{}", self.ports[0]),
        );
        command
    }

    /// Gives one of [`Lab::step`]'s steps a way to the server. The cluster has no route out.
    pub(crate) fn reachable_from(&self, step: Value) -> Value {
        let listen = format!("TCP-LISTEN:{},fork", self.ports[0]);
        let relay = json!({
            "name": "relay",
            "image": cluster::image_of("socat"),
            "restartPolicy": "Always",
            "command": ["socat", listen, "UNIX-CONNECT:/shared/s3.sock"],
            "startupProbe": {"tcpSocket": {"port": self.ports[0]}, "periodSeconds": 1, "failureThreshold": 300},
            "volumeMounts": [{"name": "shared", "mountPath": "/shared"}],
        });
        step.with("/template/spec/initContainers", [relay])
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        self.crash();
        // It makes these wherever its data is.
        for entry in fs::read_dir("/tmp").unwrap().flatten() {
            let name = entry.file_name().display().to_string();
            let is_own = |port| name.ends_with(&format!("-{port}.sock"));
            if name.starts_with("seaweedfs-") && self.ports.iter().any(is_own) {
                fs::remove_file(entry.path()).ok();
            }
        }
    }
}
