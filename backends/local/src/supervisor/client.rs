//! The parent's side: starts a supervisor, signals its command and waits for it.

use std::io::{self, BufReader};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use rustix::process::{Pid, Signal, kill_process_group};

use super::SUPERVISE;
use super::protocol::{CommandSpec, Ended, Request, Started, StopSignal, receive, send};

const SIGKILL_EXIT_CODE: i32 = 137;

pub(crate) struct Process {
    /// Its standard output and error are the command's.
    pub(crate) supervisor: Child,
    reports: BufReader<UnixStream>,
    pub(crate) handle: Handle,
    pub(crate) started: Started,
}

/// Stops a process that another thread waits for.
#[derive(Clone)]
pub(crate) struct Handle(Arc<UnixStream>);

impl Handle {
    pub(crate) fn signal(&self, signal: StopSignal) {
        // It fails only if the process has ended.
        send(&*self.0, &signal).ok();
    }
}

impl Process {
    /// Returns once the command runs, or with the reason why it did not start.
    pub(crate) fn start(spec: &CommandSpec, output: fn() -> Stdio) -> Result<Self, String> {
        let cannot = |error| format!("cannot start a supervisor process: {error}");
        let (mut supervisor, mut reports, handle) = spawn_supervisor(output).map_err(cannot)?;
        let request = Request::Run(spec.clone());
        let answer = send(&*handle.0, &request).and_then(|()| receive(&mut reports));
        match answer.map_err(cannot).flatten() {
            Ok(started) => Ok(Self {
                supervisor,
                reports,
                handle,
                started,
            }),
            Err(cause) => {
                drop((reports, handle));
                supervisor.wait().ok();
                Err(cause)
            }
        }
    }

    /// Waits until the command and its descendants are gone. Past `limit`, it kills them.
    pub(crate) fn wait(mut self, limit: Option<Duration>) -> Ended {
        self.handle.0.set_read_timeout(limit).ok();
        let ended = receive(&mut self.reports).unwrap_or_else(|_| {
            // The time is up, or someone killed the supervisor.
            self.handle.signal(StopSignal::Kill);
            if let Some(group) = Pid::from_raw(self.started.group) {
                kill_process_group(group, Signal::KILL).ok();
            }
            let (code, at) = (SIGKILL_EXIT_CODE, Utc::now());
            Ended { code, at }
        });
        self.supervisor.wait().ok();
        ended
    }
}

/// A supervisor that removes a folder when this is dropped, or this process dies.
pub(crate) struct Remover {
    supervisor: Child,
    handle: Handle,
}

impl Remover {
    pub(crate) fn start(folder: &Path) -> io::Result<Self> {
        let (supervisor, _, handle) = spawn_supervisor(Stdio::null)?;
        let remover = Self { supervisor, handle };
        send(&*remover.handle.0, &Request::Remove(folder.to_owned())).map(|()| remover)
    }
}

impl Drop for Remover {
    fn drop(&mut self) {
        self.handle.0.shutdown(Shutdown::Write).ok();
        self.supervisor.wait().ok();
    }
}

/// On Linux, the path still works if the binary is replaced, and `killall benchfold` does not match it.
pub(crate) fn own_program() -> io::Result<PathBuf> {
    match cfg!(target_os = "linux") {
        true => Ok("/proc/self/exe".into()),
        false => std::env::current_exe(),
    }
}

fn spawn_supervisor(output: fn() -> Stdio) -> io::Result<(Child, BufReader<UnixStream>, Handle)> {
    let (ours, theirs) = UnixStream::pair()?;
    let reports = BufReader::new(ours.try_clone()?);
    let supervisor = Command::new(own_program()?)
        .arg0("benchfold")
        .arg(SUPERVISE)
        .stdin(OwnedFd::from(theirs))
        .stdout(output())
        .stderr(output())
        .process_group(0)
        .spawn()?;
    Ok((supervisor, reports, Handle(Arc::new(ours))))
}
