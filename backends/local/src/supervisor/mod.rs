//! The supervisor: a process between Benchfold and one command, in the role of a container runtime.
//!
//! It adopts the command's orphans, so a daemon cannot escape, and it outlives its parent, so
//! even `kill -9` leaves nothing running.

mod client;
mod protocol;

use std::io::{self, BufReader, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use benchfold_agent::{exit_code, kill_descendants};
use chrono::Utc;
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{self, Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::remove::force_remove;
pub(crate) use client::{Handle, Process, Remover, own_program};
pub(crate) use protocol::{CommandSpec, StopSignal};
use protocol::{Ended, Request, Started, receive, send};

/// The backend starts its own program with this one argument, which must lead to [`supervise`].
pub const SUPERVISE: &str = "supervise";

/// Runs one command, or removes one folder in the end, for the process that started this one.
pub fn supervise() -> io::Result<()> {
    // Only the parent says when to stop: a signal for all processes, as from systemd or `pkill`,
    // must leave someone to clean up. The command would inherit SIG_IGN, but not a handler.
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let parent = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut requests = BufReader::new(parent.try_clone()?);
    let spec = match receive(&mut requests)? {
        Request::Run(spec) => spec,
        Request::Remove(folder) => {
            io::copy(&mut requests, &mut io::sink()).ok();
            force_remove(&folder);
            return Ok(());
        }
    };
    detach_from_terminal();
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;

    let mut command = command(&spec);
    let (at, clock) = (Utc::now(), Instant::now());
    let main = match command.spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(error) => return send(&parent, &Err::<Started, _>(spawn_error(&spec, &error))),
    };
    let group = main.as_raw_pid();
    // If the parent has died, the thread below finds that out.
    send(&parent, &Ok::<_, String>(Started { group, at })).ok();

    let reaped = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&reaped);
    std::thread::spawn(move || forward_signals(requests, main, &flag));
    let code = wait_for(main)?;
    let at = at + clock.elapsed();
    reaped.store(true, Ordering::SeqCst);
    kill_descendants(main);
    if send(&parent, &Ended { code, at }).is_err() {
        // The command may have made them again after they were removed.
        spec.scratch.iter().for_each(|folder| force_remove(folder));
    }
    Ok(())
}

/// Without a terminal, a password prompt fails rather than hangs. This process starts as a group
/// leader, out of Ctrl-C's reach, and a leader cannot start a session, so it first joins its
/// parent's group.
fn detach_from_terminal() {
    process::getpgid(process::getppid())
        .and_then(|group| process::setpgid(None, Some(group)))
        .and_then(|()| process::setsid())
        .ok();
}

fn command(spec: &CommandSpec) -> Command {
    let mut command = Command::new(spec.argv.first().map_or("", String::as_str));
    command
        .args(spec.argv.iter().skip(1))
        .envs(spec.env.iter().cloned())
        .stdin(Stdio::null())
        .process_group(0);
    if let Some(folder) = &spec.working_dir {
        command.current_dir(folder);
    }
    command
}

fn spawn_error(spec: &CommandSpec, error: &io::Error) -> String {
    let program = spec.argv.first().map_or("", String::as_str);
    let folder = Path::new(spec.working_dir.as_deref().unwrap_or("."));
    match error.kind() {
        _ if !folder.is_dir() => format!(
            "workingDir `{}` is not a folder of this host; mount an emptyDir there",
            folder.display()
        ),
        ErrorKind::NotFound if !program.contains('/') => {
            format!("command `{program}` not found in PATH; a local run needs it on this host")
        }
        ErrorKind::NotFound if folder.join(program).exists() => {
            format!("the interpreter of `{program}` is not found on this host")
        }
        ErrorKind::NotFound => format!("command `{program}` not found on this host"),
        _ => format!("cannot run `{program}`: {error}"),
    }
}

fn forward_signals(mut requests: BufReader<UnixStream>, main: Pid, reaped: &AtomicBool) {
    loop {
        let signal = receive(&mut requests);
        if reaped.load(Ordering::SeqCst) {
            return;
        }
        if let Ok(StopSignal::Terminate) = signal {
            process::kill_process_group(main, Signal::TERM).ok();
        } else {
            // The command may have left its group.
            process::kill_process(main, Signal::KILL).ok();
            return;
        }
    }
}

/// Reaps orphans until `main` ends, and gives its exit code.
fn wait_for(main: Pid) -> Result<i32, Errno> {
    loop {
        let child = retry_on_intr(|| process::wait(WaitOptions::empty()))?;
        if let Some((_, status)) = child.filter(|(pid, _)| *pid == main) {
            return Ok(exit_code(status));
        }
    }
}
