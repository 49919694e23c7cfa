//! Runs a supervisor's command, and ends all that it has started.

use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use nix::unistd;
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::protocol::{Answer, CommandSpec, Control, Exit, Place, Report};
use crate::cgroup;
use crate::descendants::{exit_code, kill_descendants};

/// It ends without a word, as a write to a dead connection could block for hours.
const EXPIRED_EXIT_CODE: i32 = 124;
const OOM_SCORE: &str = "/proc/self/oom_score_adj";

#[derive(PartialEq)]
enum State {
    Running,
    /// It was killed as the backend fell silent, so its exit code says nothing.
    Expired,
    Gone,
}

/// The command is killed when `controls` ends, or is silent for the `limit`.
pub(super) fn run(
    spec: &CommandSpec,
    output: fn() -> Stdio,
    controls: Receiver<Control>,
    limit: Option<Duration>,
    on_start: impl FnOnce(Report),
) -> io::Result<Answer> {
    detach_from_terminal();
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;
    // Anywhere else the cgroup is shared, and its kills may be of other programs.
    let is_container = spec.place == Place::Container;
    let oom_kills = || is_container.then(cgroup::oom_kills).flatten();
    let mut command = Command::new(spec.argv.first().map_or("", String::as_str));
    command
        .args(spec.argv.iter().skip(1))
        .envs(spec.env.iter().cloned())
        .stdin(Stdio::null())
        .stdout(output())
        .stderr(output())
        .process_group(0);
    if let Some(folder) = &spec.working_dir {
        // As a kubelet's runtime does. A failure shows when the command starts.
        is_container.then(|| fs::create_dir_all(folder));
        command.current_dir(folder);
    }
    // The command inherits the highest score, so that the kernel kills it and not its witness.
    let own_score = is_container.then(|| fs::read(OOM_SCORE).ok()).flatten();
    own_score.as_ref().map(|_| fs::write(OOM_SCORE, "1000"));
    let (kills_before, at, clock) = (oom_kills(), SystemTime::now(), Instant::now());
    let main = match command.spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(error) => return Ok(Answer::NotStarted(spawn_error(spec, &error))),
    };
    own_score.map(|it| fs::write(OOM_SCORE, it));
    let state = Arc::new(Mutex::new(State::Running));
    let shared = Arc::clone(&state);
    thread::spawn(move || forward_signals(&controls, limit, main, &shared));
    on_start(Report::Started(at, main.as_raw_pid()));

    let code = wait_for(main)?;
    let duration = clock.elapsed();
    let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
    kill_descendants(main);
    if std::mem::replace(&mut *state, State::Gone) == State::Expired {
        std::process::exit(EXPIRED_EXIT_CODE);
    }
    Ok(Answer::Exited(Exit {
        code,
        duration,
        out_of_memory: oom_kills() > kills_before,
    }))
}

/// Without a terminal, a password prompt fails rather than hangs. This process starts as a group
/// leader, out of Ctrl-C's reach, and a leader cannot start a session, so it first joins its
/// parent's group.
fn detach_from_terminal() {
    // In a PID namespace that group may be 0, which rustix cannot hold.
    unistd::getpgid(Some(unistd::getppid()))
        .and_then(|group| unistd::setpgid(unistd::getpid(), group))
        .and_then(|()| unistd::setsid())
        .ok();
}

fn spawn_error(spec: &CommandSpec, error: &io::Error) -> String {
    let program = spec.argv.first().map_or("", String::as_str);
    let folder = Path::new(spec.working_dir.as_deref().unwrap_or("."));
    let place = match spec.place {
        Place::Host => "on this host",
        Place::Remote => "on the remote machine",
        Place::Container => "in the image",
    };
    match error.kind() {
        _ if !folder.is_dir() => format!(
            "workingDir `{}` is not a folder {place}; mount an emptyDir there",
            folder.display()
        ),
        ErrorKind::NotFound if !program.contains('/') => {
            format!("command `{program}` not found in PATH; a local run needs it {place}")
        }
        ErrorKind::NotFound if folder.join(program).exists() => {
            format!("the interpreter of `{program}` is not found {place}")
        }
        ErrorKind::NotFound => format!("command `{program}` not found {place}"),
        _ => format!("cannot run `{program}`: {error}"),
    }
}

fn forward_signals(
    controls: &Receiver<Control>,
    limit: Option<Duration>,
    main: Pid,
    state: &Mutex<State>,
) {
    loop {
        let control = controls.recv_timeout(limit.unwrap_or(Duration::MAX));
        let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
        if matches!(control, Err(RecvTimeoutError::Timeout)) {
            match *state {
                State::Gone => std::process::exit(EXPIRED_EXIT_CODE),
                _ => *state = State::Expired,
            }
        }
        match control {
            _ if *state == State::Gone => {}
            Ok(Control::Heartbeat) => {}
            Ok(Control::Terminate) => _ = process::kill_process_group(main, Signal::TERM),
            // The command may have left its group.
            Ok(Control::Kill) | Err(_) => _ = process::kill_process(main, Signal::KILL),
        }
        if control.is_err() {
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
