//! The supervisor: a process between a local backend and one command, in the role of a container runtime.
//!
//! It adopts the command's orphans, so a daemon cannot escape, and it outlives the backend, so
//! even `kill -9` leaves nothing running.

mod command;
mod probe;
mod protocol;

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::SystemTime;
use std::{iter, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::host::Facts;
use crate::remove::force_remove;
pub use probe::{HttpGet, TcpSocket};
use protocol::receive;
pub use protocol::{Answer, CommandSpec, Control, Exit, Greeting, Place, Report, Request, send};

/// The agent's argument that makes it a supervisor.
pub const SUPERVISE: &str = "supervise";

/// Serves one request of the process that started this one.
pub(crate) fn supervise() -> io::Result<()> {
    // Only the backend says when to stop: a signal for all processes, as from systemd or `pkill`,
    // must leave someone to clean up. The command would inherit SIG_IGN, but not a handler.
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let greeting: Greeting = receive(&mut io::stdin().lock())?;
    let (ours, theirs) = (env!("CARGO_PKG_VERSION"), &greeting.version);
    if ours != theirs {
        let cause = format!("this is version {ours}, and benchfold is {theirs}; install both anew");
        return Err(io::Error::other(cause));
    }
    let request = receive(&mut io::stdin().lock())?;
    let (stdout, stderr) = (io::stdout(), io::stderr());
    let tell_both = |report| {
        let mut streams = [stdout.as_fd(), stderr.as_fd()].into_iter();
        streams.try_for_each(|stream| tell(stream, &greeting.marker, &report))
    };
    tell_both(Report::Ready)?;
    let answer = match request {
        Request::Run(spec) => {
            let started = |report| drop(tell(stdout.as_fd(), &greeting.marker, &report));
            let answer = command::run(&spec, Stdio::inherit, controls(), spec.lease, started)?;
            if tell_both(Report::Done(answer)).is_err() {
                // The command may have made them again after they were removed.
                spec.scratch.iter().for_each(|folder| force_remove(folder));
            } else if spec.place != Place::Host {
                // Some runtimes drop the output that they have not read when a container ends.
                io::copy(&mut io::stdin(), &mut io::sink())?;
            }
            return Ok(());
        }
        Request::Exec(spec, limit) => {
            command::run(&spec, Stdio::null, controls(), Some(limit), drop)?
        }
        Request::Tcp(socket, limit) => Answer::Probed(socket.passes(limit)),
        Request::Http(get, limit) => Answer::Probed(get.passes(limit)),
        Request::Describe => Answer::Described(Facts::of_this_host(), SystemTime::now()),
        Request::CleanUp(folder) => return clean_up(folder),
    };
    tell_both(Report::Done(answer))
}

/// Writes past Rust's buffers, as a report in two pieces could have output in its middle.
fn tell(stream: BorrowedFd, marker: &str, report: &Report) -> io::Result<()> {
    crate::set_blocking(stream)?;
    send(File::from(stream.try_clone_to_owned()?), marker, report)
}

/// The rest of the input.
fn controls() -> Receiver<Control> {
    let (sender, receiver) = mpsc::channel();
    let lines = iter::from_fn(|| receive(&mut io::stdin().lock()).ok());
    thread::spawn(move || lines.for_each(|it| drop(sender.send(it))));
    receiver
}

fn clean_up(folder: Option<PathBuf>) -> io::Result<()> {
    let commands = iter::from_fn(|| receive::<Vec<String>>(&mut io::stdin().lock()).ok());
    if let Some([program, arguments @ ..]) = commands.last().as_deref() {
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::null()).status()?;
    }
    folder.iter().for_each(|it| force_remove(it));
    Ok(())
}

/// Says that it runs, and waits for the end of its input. It holds a pod's namespaces meanwhile.
pub(crate) fn pause() -> io::Result<()> {
    writeln!(io::stdout())?;
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}
