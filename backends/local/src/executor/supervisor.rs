//! Starts, stops and probes a container through the agent's supervisor.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use benchfold_agent::supervisor::{Answer, CommandSpec, Control, Place, Request, SUPERVISE, send};

use super::session::Session;
use super::{Container, Error, Exit, Facts, Output, Probe, Process, Signal};
use crate::AGENT;

/// A supervisor beyond a network kills its command after this long without a heartbeat.
const LEASE: Duration = Duration::from_secs(10);
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// Timeouts and common starts compare the node's times with ours.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(2);
const SIGKILL_EXIT_CODE: i32 = 137;

/// Does an executor's work through the agent, wherever a command can start that.
///
/// The agent's supervisor times the container's command where it runs, and kills all that this has
/// started when it ends, or when the connection does. The user's text travels as JSON on standard
/// input, so no command line or shell sees it.
pub struct Supervisor {
    command: Command,
    place: Place,
    scratch: Vec<PathBuf>,
}

struct Supervised {
    input: Arc<UnixStream>,
    started: SystemTime,
    place: Place,
    session: Mutex<Session>,
}

impl Supervisor {
    /// `command` must run the agent with the argument `supervise` as a container's first process,
    /// or within that container for a probe, and relay its three standard streams.
    pub fn in_container(command: Command) -> Self {
        Self {
            command,
            place: Place::Container,
            scratch: Vec::new(),
        }
    }

    /// `command` must run the agent with the argument `supervise` on another machine, and relay its
    /// three standard streams. If the connection fails, even silently, the container is killed.
    pub fn remote(command: Command) -> Self {
        Self {
            place: Place::Remote,
            ..Self::in_container(command)
        }
    }

    /// It removes the `scratch` folders if this process dies before the command.
    pub(super) fn on_this_host(scratch: Vec<PathBuf>) -> io::Result<Self> {
        let [program, agent] = own_agent()?;
        let mut command = Command::new(program);
        command.arg0("benchfold").args([&agent, SUPERVISE]);
        Ok(Self {
            place: Place::Host,
            scratch,
            ..Self::in_container(command)
        })
    }

    /// Does [`Executor::start`](super::Executor::start), with the container's `command`, `args`,
    /// `env` and `working_dir`. The rest is for the supervisor's own command to honour.
    pub fn start(self, container: &Container, output: Output) -> Result<Box<dyn Process>, Error> {
        let argv = [&container.command[..], &container.args].concat();
        let (request, place) = (Request::Run(self.spec(container, argv)), self.place);
        let mut session = self.open(&request, output)?;
        let Some(started) = session.wait_for_start() else {
            return Err(match session.finish() {
                Ok(Answer::NotStarted(cause)) => Error::Failed(cause),
                Ok(answer) => unexpected(&answer),
                Err(cause) if place == Place::Remote => {
                    outlast_lease();
                    Error::Disrupted(cause)
                }
                Err(cause) => Error::Failed(cause),
            });
        };
        let input = Arc::clone(&session.input);
        if place == Place::Remote {
            let input = Arc::clone(&input);
            thread::spawn(move || {
                while send(&*input, "", &Control::Heartbeat).is_ok() {
                    thread::sleep(HEARTBEAT_INTERVAL);
                }
            });
        }
        Ok(Box::new(Supervised {
            input,
            started,
            place,
            session: Mutex::new(session),
        }))
    }

    /// Does [`Executor::probe`](super::Executor::probe).
    pub fn probe(self, container: &Container, probe: &Probe) -> bool {
        let request = match probe.clone() {
            Probe::Exec(argv, limit) => Request::Exec(self.spec(container, argv), limit),
            Probe::Tcp(socket, limit) => Request::Tcp(socket, limit),
            Probe::Http(get, limit) => Request::Http(get, limit),
        };
        let answer = self.ask(&request);
        matches!(
            answer,
            Ok(Answer::Probed(true) | Answer::Exited(Exit { code: 0, .. }))
        )
    }

    /// Tells of the supervisor's machine. It fails if that machine's clock is not ours.
    pub fn describe(self) -> Result<Facts, Error> {
        let earliest = SystemTime::now() - MAX_CLOCK_SKEW;
        match self.ask(&Request::Describe)? {
            Answer::Described(facts, now) => {
                let agrees = (earliest..SystemTime::now() + MAX_CLOCK_SKEW).contains(&now);
                let cause = "the two machines' clocks differ by more than 2 s; set both by NTP";
                agrees.then_some(facts).ok_or(Error::Failed(cause.into()))
            }
            answer => Err(unexpected(&answer)),
        }
    }

    fn spec(&self, container: &Container, argv: Vec<String>) -> CommandSpec {
        CommandSpec {
            argv,
            env: container.env.clone(),
            working_dir: container.working_dir.clone(),
            place: self.place,
            scratch: self.scratch.clone(),
            lease: (self.place == Place::Remote).then_some(LEASE),
        }
    }

    fn ask(self, request: &Request) -> Result<Answer, Error> {
        let (stdout, stderr) = (Box::new(io::sink()), Box::new(io::sink()));
        let mut session = self.open(request, Output { stdout, stderr })?;
        session.finish().map_err(Error::Failed)
    }

    /// Starts it in a process group of its own, where Ctrl-C does not reach it.
    pub(super) fn spawn(mut self, output: fn() -> Stdio) -> io::Result<(Child, UnixStream)> {
        let (ours, theirs) = UnixStream::pair()?;
        let command = self.command.stdin(OwnedFd::from(theirs)).process_group(0);
        Ok((command.stdout(output()).stderr(output()).spawn()?, ours))
    }

    fn open(self, request: &Request, output: Output) -> Result<Session, Error> {
        let relay =
            (self.place != Place::Host).then(|| self.command.get_program().display().to_string());
        let (child, input) = self.spawn(Stdio::piped).map_err(|error| {
            let program = relay.as_deref().unwrap_or("a supervisor");
            Error::Failed(format!("cannot start {program}: {error}"))
        })?;
        Ok(Session::open(child, input, relay, request, output))
    }
}

/// The command that starts this program as the agent. On Linux, the path still works if the binary
/// is replaced, and `killall benchfold` does not match it.
pub(super) fn own_agent() -> io::Result<[String; 2]> {
    let program = match cfg!(target_os = "linux") {
        true => "/proc/self/exe".to_owned(),
        false => std::env::current_exe()?.display().to_string(),
    };
    Ok([program, AGENT.to_owned()])
}

/// The other side may not know of a lost connection yet, and its command must not overlap the next.
fn outlast_lease() {
    thread::sleep(LEASE + HEARTBEAT_INTERVAL);
}

fn unexpected(answer: &Answer) -> Error {
    Error::Failed(format!("the supervisor answered {answer:?}"))
}

impl Process for Supervised {
    fn started(&self) -> SystemTime {
        self.started
    }

    fn signal(&self, signal: Signal) {
        let control = match signal {
            Signal::Terminate => Control::Terminate,
            Signal::Kill => Control::Kill,
        };
        // It fails only if the process has ended.
        send(&*self.input, "", &control).ok();
    }

    fn wait(&self) -> Result<Exit, Error> {
        let mut session = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        match session.wait_for_answer() {
            Ok(Answer::Exited(exit)) => Ok(exit),
            Ok(answer) => Err(unexpected(&answer)),
            Err(_) if self.place == Place::Host => Ok(Exit {
                code: SIGKILL_EXIT_CODE,
                duration: self.started.elapsed().unwrap_or_default(),
                out_of_memory: false,
            }),
            Err(cause) => Err(Error::Disrupted(cause)),
        }
    }

    fn remove(&self) {
        let mut session = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        if session.finish().is_err() && self.place == Place::Remote {
            outlast_lease();
        }
    }
}
