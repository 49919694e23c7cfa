//! The program against a real sshd, which each test starts on loopback.

#[path = "../../../tests/support/executor.rs"]
mod executor;

use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use benchfold::conformance::Suite;
use executor::{Program, json_of};
use serde_json::json;
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_benchfold-ssh");

/// Gives each connection an sshd of its own, and can break those that are open.
struct Server {
    folder: TempDir,
    clients: Arc<Mutex<Vec<TcpStream>>>,
    /// The first so many connections pass nothing on, not even their end.
    silenced: Arc<AtomicUsize>,
}

impl Server {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            folder: TempDir::new().unwrap(),
            clients: Arc::default(),
            silenced: Arc::default(),
        };
        server.configure(listener.local_addr().unwrap().port());
        let (clients, silenced) = (server.clients.clone(), server.silenced.clone());
        let config = server.path("sshd_config");
        thread::spawn(move || {
            for (number, client) in listener.incoming().flatten().enumerate() {
                clients.lock().unwrap().push(client.try_clone().unwrap());
                let silenced = silenced.clone();
                serve(client, &config, move || {
                    number < silenced.load(Ordering::SeqCst)
                });
            }
        });
        server
    }

    fn configure(&self, port: u16) {
        let (folder, path) = (self.folder.path().display(), env::var("PATH").unwrap());
        let mut keygen = Command::new("ssh-keygen");
        keygen
            .args(["-q", "-t", "ed25519", "-N", "", "-f"])
            .arg(self.path("key"));
        assert!(keygen.status().unwrap().success());
        fs::create_dir(self.path("tmp")).unwrap();
        let sshd = format!(
            "HostKey {folder}/key\nAuthorizedKeysFile {folder}/key.pub\nStrictModes no\nPrintMotd no\n\
             SetEnv PATH={path} TMPDIR={folder}/tmp HOME={folder}\n"
        );
        fs::write(self.path("sshd_config"), sshd).unwrap();
        let key = fs::read_to_string(self.path("key.pub")).unwrap();
        fs::write(
            self.path("known_hosts"),
            format!("[127.0.0.1]:{port} {key}"),
        )
        .unwrap();
        // The default exchange of keys takes a tenth of a second.
        let ssh = format!(
            "Host box\nHostName 127.0.0.1\nPort {port}\nIdentityFile {folder}/key\nIdentitiesOnly yes\n\
             UserKnownHostsFile {folder}/known_hosts\nKexAlgorithms curve25519-sha256\n"
        );
        fs::write(self.path("ssh_config"), ssh).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn program(&self) -> Program {
        let config = format!("--ssh-config={}", self.path("ssh_config").display());
        Program::new(PROGRAM, &["--host=box", &config])
    }

    fn has_no_files(&self) -> bool {
        fs::read_dir(self.path("tmp")).unwrap().next().is_none()
    }
}

fn serve(client: TcpStream, config: &Path, is_silent: impl Fn() -> bool + Clone + Send + 'static) {
    let inner = TcpListener::bind("127.0.0.1:0").unwrap();
    let ours = TcpStream::connect(inner.local_addr().unwrap()).unwrap();
    let theirs = inner.accept().unwrap().0;
    for stream in [&client, &ours, &theirs] {
        stream.set_nodelay(true).unwrap();
    }
    // It starts itself again, and so wants its whole path.
    let path = env::var("PATH").unwrap() + ":/usr/sbin";
    let sshd = env::split_paths(&path)
        .map(|it| it.join("sshd"))
        .find(|it| it.exists());
    let mut sshd = Command::new(sshd.expect("sshd is installed"));
    sshd.args(["-i", "-f"]).arg(config).stderr(Stdio::null());
    sshd.stdin(OwnedFd::from(theirs.try_clone().unwrap()));
    sshd.stdout(OwnedFd::from(theirs));
    let mut sshd = sshd.spawn().unwrap();
    thread::spawn(move || sshd.wait());
    for (from, to) in [(&client, &ours), (&ours, &client)] {
        let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        let is_silent = is_silent.clone();
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            loop {
                let count = io::Read::read(&mut from, &mut buffer).unwrap_or(0);
                while is_silent() {
                    thread::park();
                }
                if count == 0 || io::Write::write_all(&mut to, &buffer[..count]).is_err() {
                    return to.shutdown(Shutdown::Both);
                }
            }
        });
    }
}

#[test]
fn it_passes_the_conformance_suite() {
    let server = Server::start();
    let suite = Suite::new(PROGRAM).flags(server.program().flags);
    assert_eq!(suite.run(), Ok(()));
    assert!(server.has_no_files());
}

#[test]
fn it_runs_the_quickstart_a_gate_and_a_bisection() {
    let server = Server::start();
    let program = server.program();
    program.runs_the_quickstart(Path::new("../.."));
    program
        .gates([10, 15].map(
            |it| json!({"image": "none", "command": ["echo", format!("{{\"cost\": {it}}}")]}),
        ));
    program.bisects_checkouts();
    assert!(server.has_no_files());
}

#[test]
fn a_dropped_connection_is_disrupted_and_repeated_with_no_process_left() {
    for is_silent in [false, true] {
        let server = Server::start();
        let (program, pids) = (server.program(), server.path("pids"));
        // The repeat counts what is left of the first attempt: its supervisor, shell and daemon.
        let script = r#"if test -e "$0"; then
                echo "{\"left\": $(ps -o stat= -p "$(cat "$0")" | grep -cv Z)}"
            else
                setsid sleep 600 & echo $PPID,$$$$,$! >"$0.new"; mv "$0.new" "$0"; yes
            fi"#;
        let container =
            json!({"name": "main", "image": "none", "command": ["sh", "-c", script, pids]});
        let template = json!({"spec": {"containers": [container]}});
        program.write(json!({"steps": [{"name": "load", "template": template, "results": {"parser": "json"}}]}));
        let mut command = program.command(&["run", "test.json", "-o", "json"]);
        let running = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let deadline = Instant::now() + Duration::from_secs(180);
        while !pids.exists() {
            assert!(Instant::now() < deadline, "it never started");
            thread::sleep(Duration::from_millis(20));
        }
        let clients = server.clients.lock().unwrap();
        match is_silent {
            true => server.silenced.store(clients.len(), Ordering::SeqCst),
            false => clients
                .iter()
                .for_each(|it| drop(it.shutdown(Shutdown::Both))),
        }
        drop(clients);
        let output = running.wait_with_output().unwrap();
        assert!(
            String::from_utf8_lossy(&output.stderr).contains("Disrupted"),
            "{output:?}"
        );
        assert_eq!(
            executor::samples(&json_of(output, 0), "left"),
            json!([[0.0]])
        );
        assert!(server.has_no_files());
    }
}

#[test]
fn a_host_that_refuses_is_named_before_anything_runs() {
    let server = Server::start();
    fs::write(server.path("key.pub"), "").unwrap();
    let program = server.program();
    let quickstart = fs::canonicalize("../quickstart.yaml").unwrap();
    let output = program.command(&["run"]).arg(quickstart).output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("Permission denied"),
        "{output:?}"
    );
}
