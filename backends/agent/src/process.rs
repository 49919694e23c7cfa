//! Runs the command: waits for the common start, passes on signals, and measures what it uses.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, io, thread};

use benchfold_events::{AgentTask, ProcessReport, ProcessUsage, Span};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use rustix::process::{self, Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};
use signal_hook::iterator::Signals;

use crate::cgroup::Periods;
use crate::config::{Config, PREFIX};
use crate::descendants::{exit_code, kill_descendants};

/// The exit code when the command did not run, as a container runtime has it.
pub(crate) const NOT_STARTED: u8 = 128;
/// The exit code after a timeout, whatever the command's was: it was cut short.
const TERMINATED: u8 = 143;
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The unit of `ru_maxrss`.
const RESIDENT_BYTES: f64 = if cfg!(target_os = "macos") {
    1.0
} else {
    1024.0
};

/// Returns the agent's exit code with the report.
pub(crate) fn run(argv: &[OsString], config: &Config) -> io::Result<(u8, ProcessReport)> {
    let signals = listen()?;
    // Outside a container, this process is not the first, which gets all orphans.
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid())).ok();
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]);
    // This changes nothing, but makes Rust fork. A child that borrowed our memory until its `exec`
    // would have that for its peak.
    command.gid(process::getegid().as_raw());
    // In a group of its own, it gets a signal once, even if that was sent to our whole group. But
    // a terminal stops any other group than the first that uses it.
    if !io::stdout().is_terminal() {
        command.process_group(0);
    }
    for (name, _) in env::vars_os().filter(|it| it.0.to_string_lossy().starts_with(PREFIX)) {
        command.env_remove(name);
    }
    let not_started = |cause: String| Ok((NOT_STARTED, ProcessReport::NotStarted(cause)));
    let mut start = None;
    if config.task.start_together {
        start = await_start(&config.start_file, &signals);
        if start.is_none() {
            return not_started("it was stopped before the common start".to_owned());
        }
    }
    if let Some(delay) = start.and_then(lateness) {
        return Ok((NOT_STARTED, ProcessReport::Late(delay)));
    }
    let (periods, began) = (Periods::read(), Instant::now());
    let child = match command.spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(error) => return not_started(format!("`{}`: {error}", argv[0].display())),
    };
    // Starting a program takes time too.
    if let Some(delay) = start.and_then(lateness) {
        kill_descendants(child);
        return Ok((NOT_STARTED, ProcessReport::Late(delay)));
    }
    let [timeout, grace] =
        [config.task.timeout, config.task.grace].map(|it| Duration::from_millis(it.as_millis()));
    let code = wait(child, &signals, began.checked_add(timeout), grace);
    let (duration, throttled) = (began.elapsed(), Periods::throttled_since(periods));
    // They must not write to what is collected. Reaping them also counts their processor time.
    kill_descendants(child);
    let Some(code) = code else {
        return Ok((TERMINATED, ProcessReport::TimedOut));
    };
    let used = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let usage = ProcessUsage {
        duration: duration.as_micros() as f64 / 1e6,
        cpu: (used.user_time() + used.system_time()).num_microseconds() as f64 / 1e6,
        memory: used.max_rss() as f64 * RESIDENT_BYTES,
        throttled,
    };
    Ok((code, ProcessReport::Exited(usage)))
}

fn listen() -> io::Result<Receiver<i32>> {
    let all = [
        SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH,
    ];
    let (mut signals, (sender, receiver)) = (Signals::new(all)?, mpsc::channel());
    thread::Builder::new().spawn(move || signals.forever().try_for_each(|it| sender.send(it)))?;
    Ok(receiver)
}

/// Waits for a time to appear in `file`, and then for that time. `None` if it is told to stop.
fn await_start(file: &Path, signals: &Receiver<i32>) -> Option<SystemTime> {
    loop {
        let millis = fs::read_to_string(file).ok().and_then(|it| it.parse().ok());
        let start =
            millis.and_then(|it| SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(it)));
        let Ok(left) = start.map_or(Ok(POLL_INTERVAL), |it| it.duration_since(SystemTime::now()))
        else {
            return start;
        };
        if let Ok(SIGHUP | SIGINT | SIGQUIT | SIGTERM) = signals.recv_timeout(left) {
            return None;
        }
    }
}

fn lateness(start: SystemTime) -> Option<Span> {
    let delay = Span::millis(start.elapsed().ok()?.as_millis() as u64);
    (delay >= AgentTask::MAX_START_DELAY).then_some(delay)
}

/// Sleeps until `child` ends, and gives its exit code. `None` if it was stopped at the `deadline`.
fn wait(
    child: Pid,
    signals: &Receiver<i32>,
    mut deadline: Option<Instant>,
    grace: Duration,
) -> Option<u8> {
    let mut is_overdue = false;
    loop {
        while let Ok(Some((ended, status))) = process::wait(WaitOptions::NOHANG) {
            if ended == child {
                return (!is_overdue).then_some(exit_code(status) as u8);
            }
        }
        let left = deadline.map_or(Duration::MAX, |it| {
            it.saturating_duration_since(Instant::now())
        });
        let signal = match signals.recv_timeout(left) {
            Ok(SIGCHLD) => continue,
            Ok(signal) => Signal::from_named_raw(signal).unwrap_or(Signal::TERM),
            Err(_) => {
                deadline = Instant::now().checked_add(grace).filter(|_| !is_overdue);
                match std::mem::replace(&mut is_overdue, true) {
                    false => Signal::TERM,
                    true => Signal::KILL,
                }
            }
        };
        // The command may have left its group.
        match process::getpgid(Some(child)) == Ok(child) {
            true => process::kill_process_group(child, signal).ok(),
            false => process::kill_process(child, signal).ok(),
        };
    }
}
