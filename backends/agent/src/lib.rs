//! The agent runs a measured container's command, and reports on it through the container's output.
//!
//! [`main`] is the program. A backend puts it in front of the command, with [`add_to_pod`] or a
//! [`Config`] of its own, and reads the output with a [`ContainerReader`]. In a local run it is also
//! each container's [`supervisor`].

mod archive;
mod cgroup;
mod config;
mod descendants;
mod files;
mod frame;
mod host;
mod pod;
mod process;
mod reader;
mod remove;
mod report;
mod results;
pub mod supervisor;
mod upload;

#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use benchfold_events::{ProcessReport, Uid};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::ioctl_fionread;

pub use config::{Config, Mount};
use files::Finder;
use frame::FrameKind;
pub use host::Facts;
pub use pod::add_to_pod;
pub use reader::{Collected, ContainerReader};
pub use remove::force_remove;
pub use report::FileRoles;
use report::Report;
pub use results::parse_saved_files;

const USAGE: &str = "Benchfold adds this program to a step's pod.

Usage: benchfold-agent install FOLDER
       benchfold-agent run COMMAND...
       benchfold-agent supervise | pause | remove FOLDER";
/// The kubelet cuts a longer termination message.
const MAX_MESSAGE_BYTES: usize = 4096;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(30);
const DRAIN_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Runs the agent with these arguments, which do not include the program's name.
pub fn main(arguments: Vec<OsString>) -> ExitCode {
    let result = match arguments.as_slice() {
        [verb, folder] if verb == "install" => pod::install(Path::new(folder)).map(|()| 0),
        [verb, command @ ..] if verb == "run" && !command.is_empty() => run(command),
        [verb] if verb == supervisor::SUPERVISE => supervisor::supervise().map(|()| 0),
        [verb] if verb == "pause" => supervisor::pause().map(|()| 0),
        [verb, folder] if verb == "remove" => {
            force_remove(Path::new(folder));
            Ok(0)
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    result.map(ExitCode::from).unwrap_or_else(|error| {
        eprintln!("benchfold-agent: {error}");
        ExitCode::from(process::NOT_STARTED)
    })
}

/// Returns the exit code.
fn run(command: &[OsString]) -> io::Result<u8> {
    let config = Config::from_environment()?;
    let (task, mut finder) = (&config.task, Finder::new(config.mounts.clone()));
    finder.remember(task.results.files().iter().chain(&task.artifacts), |_| true);
    let (code, process) = process::run(command, &config)?;
    let mut report = Report::new(process);
    if matches!(report.process, ProcessReport::Exited(_)) && task.results.file.is_some() {
        let (result, parsed) = results::parse_files(&task.results, &finder);
        (report.result, report.roles.parsed) = (Some(result), parsed);
    }
    let files = archive::collect(&config, &finder, &mut report);
    // The exit code matters more than a report that cannot be written, which will be missed.
    send(&config, &files, &report).ok();
    if config.mounts.is_none() {
        drain(config.owner).ok();
    }
    Ok(code)
}

/// The report comes last, where log rotation is least likely to take it.
fn send(config: &Config, files: &[u8], report: &Report) -> io::Result<()> {
    let report = frame::encode(config.owner, FrameKind::Report, &report.to_bytes()?);
    if let Some(path) = &config.termination_message
        && !config.task.results.reads_termination_message()
        && report.len() < MAX_MESSAGE_BYTES
        && path.metadata().is_ok_and(|it| it.len() == 0)
    {
        std::fs::write(path, &report).ok();
    }
    let mut stdout = io::stdout().lock();
    set_blocking(&stdout)?;
    let frames = frame::encode(config.owner, FrameKind::Files, files) + &report;
    // Each line is written by itself, so that no other writer can break into it.
    (frames.split_inclusive('\n')).try_for_each(|line| stdout.write_all(line.as_bytes()))
}

/// The command shared this pipe, and Node.js for one leaves it non-blocking.
fn set_blocking(stream: impl AsFd) -> io::Result<()> {
    Ok(fcntl_setfl(
        &stream,
        fcntl_getfl(&stream)? - OFlags::NONBLOCK,
    )?)
}

/// Some versions of containerd drop the output that they have not read when a container ends. Their
/// buffers cannot be seen from here, so padding pushes all else through them.
fn drain(owner: Uid) -> io::Result<()> {
    io::stdout().write_all(frame::padding(owner).as_bytes())?;
    let since = Instant::now();
    while ioctl_fionread(io::stdout())? > 0 && since.elapsed() < DRAIN_TIMEOUT {
        sleep(DRAIN_POLL_INTERVAL);
    }
    Ok(())
}
