//! The backend's side of a supervisor: starts it, signals its command and waits for it.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, SystemTime};

use benchfold_agent::supervisor::{
    Answer, CommandSpec, Control, Greeting, Place, Report, Request, SUPERVISE, send,
};
use benchfold_output::Stream;
use rustix::process::{Pid, kill_process_group};

use super::{Container, Error, Exit, Facts, Output, Probe, Process, Signal, reports};
use crate::AGENT;

/// A supervisor beyond a network kills its command after this long without a heartbeat.
const LEASE: Duration = Duration::from_secs(10);
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// How long to read output after a supervisor has failed. Something else then keeps the pipes open.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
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
    /// `None` if it is our own child.
    place: Option<Place>,
    lease: Option<Duration>,
    scratch: Vec<PathBuf>,
}

enum Event {
    Reported(Report),
    /// A stream has been read. It holds what the relay wrote there.
    Closed(Stream, Vec<u8>),
    Exited(io::Result<ExitStatus>),
}

/// A supervisor that runs.
struct Session {
    input: Arc<UnixStream>,
    events: Receiver<Event>,
    program: String,
    is_child: bool,
    /// The command's process group, if that is on this host.
    group: Option<Pid>,
    /// Each stream ends with the answer, and only with both is the output whole.
    first_answer: Option<Answer>,
    answer: Option<Answer>,
    open_streams: u8,
    noise: Vec<u8>,
    status: Option<io::Result<ExitStatus>>,
}

struct Supervised {
    input: Arc<UnixStream>,
    started: SystemTime,
    lease: Option<Duration>,
    session: Mutex<Session>,
}

impl Supervisor {
    /// `command` must run the agent with the argument `supervise` as a container's first process,
    /// or within that container for a probe, and relay its three standard streams.
    pub fn in_container(command: Command) -> Self {
        Self {
            command,
            place: Some(Place::Container),
            lease: None,
            scratch: Vec::new(),
        }
    }

    /// `command` must run the agent with the argument `supervise` on another machine, and relay its
    /// three standard streams. If the connection fails, even silently, the container is killed.
    pub fn remote(command: Command) -> Self {
        Self {
            place: Some(Place::Remote),
            lease: Some(LEASE),
            ..Self::in_container(command)
        }
    }

    /// It removes the `scratch` folders if this process dies before the command.
    pub(super) fn on_this_host(scratch: Vec<PathBuf>) -> io::Result<Self> {
        let [program, agent] = own_agent()?;
        let mut command = Command::new(program);
        command.arg0("benchfold").args([&agent, SUPERVISE]);
        Ok(Self {
            place: None,
            scratch,
            ..Self::in_container(command)
        })
    }

    /// Does [`Executor::start`](super::Executor::start), with the container's `command`, `args`,
    /// `env` and `working_dir`. The rest is for the supervisor's own command to honour.
    pub fn start(self, container: &Container, output: Output) -> Result<Box<dyn Process>, Error> {
        let (argv, lease) = (
            [&container.command[..], &container.args].concat(),
            self.lease,
        );
        let request = Request::Run(self.spec(container, argv));
        let mut session = self.open(&request, output)?;
        let Some(started) = session.wait(true) else {
            return Err(match session.finish() {
                Ok(Answer::NotStarted(cause)) => Error::Failed(cause),
                Ok(answer) => unexpected(&answer),
                Err(cause) if lease.is_some() => {
                    outlast(lease);
                    Error::Disrupted(cause)
                }
                Err(cause) => Error::Failed(cause),
            });
        };
        let input = Arc::clone(&session.input);
        if lease.is_some() {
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
            lease,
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
            place: self.place.unwrap_or(Place::Host),
            scratch: self.scratch.clone(),
            lease: self.lease,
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
        let is_child = self.place.is_none();
        let program = match is_child {
            true => "the supervisor".to_owned(),
            false => self.command.get_program().display().to_string(),
        };
        let (mut child, input) = (self.spawn(Stdio::piped))
            .map_err(|error| Error::Failed(format!("cannot start {program}: {error}")))?;
        let marker = format!("\x1e{}", uuid::Uuid::new_v4().simple());
        let (sender, events) = mpsc::channel();
        if let Some((stdout, stderr)) = child.stdout.take().zip(child.stderr.take()) {
            read(stdout, Stream::Stdout, &marker, output.stdout, &sender);
            read(stderr, Stream::Stderr, &marker, output.stderr, &sender);
        }
        thread::spawn(move || sender.send(Event::Exited(child.wait())));
        // If it has failed already, its standard error says why.
        greet(&input, marker, request).ok();
        Ok(Session {
            input: Arc::new(input),
            events,
            program,
            is_child,
            group: None,
            first_answer: None,
            answer: None,
            open_streams: 2,
            noise: Vec::new(),
            status: None,
        })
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

pub(super) fn greet(input: &UnixStream, marker: String, request: &Request) -> io::Result<()> {
    let greeting = Greeting {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        marker,
    };
    send(input, "", &greeting).and_then(|()| send(input, "", request))
}

/// The other side may not know of a lost connection yet, and its command must not overlap the next.
fn outlast(lease: Option<Duration>) {
    lease.inspect(|lease| thread::sleep(*lease + HEARTBEAT_INTERVAL));
}

fn unexpected(answer: &Answer) -> Error {
    Error::Failed(format!("the supervisor answered {answer:?}"))
}

fn read(
    pipe: impl Read + Send + 'static,
    stream: Stream,
    marker: &str,
    output: Box<dyn Write + Send>,
    events: &Sender<Event>,
) {
    let (marker, events, mut pipe) = (marker.to_owned(), events.clone(), pipe);
    thread::spawn(move || {
        let on_report = |report| drop(events.send(Event::Reported(report)));
        let noise = reports::split(&mut pipe, marker.as_bytes(), output, on_report);
        events.send(Event::Closed(stream, noise)).ok();
        // A relay that could not write its last words might not clean up.
        io::copy(&mut pipe, &mut io::sink()).ok();
    });
}

impl Session {
    /// Waits until both streams are read. With `until_start`, it returns the command's start sooner.
    fn wait(&mut self, until_start: bool) -> Option<SystemTime> {
        while self.open_streams > 0 {
            if let Some(Report::Started(at, group)) = self.next().ok()? {
                self.group = Pid::from_raw(group).filter(|_| self.is_child);
                if until_start {
                    return Some(at);
                }
            }
        }
        None
    }

    fn has_failed(&self) -> bool {
        (self.status.as_ref()).is_some_and(|it| !it.as_ref().is_ok_and(ExitStatus::success))
    }

    /// Takes in one event, and returns it if it is a report before the last.
    fn next(&mut self) -> Result<Option<Report>, mpsc::RecvTimeoutError> {
        if let Some(group) = self.group.filter(|_| self.has_failed()) {
            // Someone has killed the supervisor.
            kill_process_group(group, rustix::process::Signal::KILL).ok();
        }
        let limit = if self.has_failed() {
            DRAIN_TIMEOUT
        } else {
            Duration::MAX
        };
        match self.events.recv_timeout(limit) {
            Ok(Event::Reported(Report::Done(answer))) => {
                self.answer = self.first_answer.replace(answer)
            }
            Ok(Event::Reported(report)) => return Ok(Some(report)),
            Ok(Event::Closed(stream, noise)) => {
                self.open_streams -= 1;
                if stream == Stream::Stderr {
                    self.noise = noise;
                }
            }
            Ok(Event::Exited(status)) => self.status = Some(status),
            Err(error) => {
                self.open_streams = 0;
                return Err(error);
            }
        }
        Ok(None)
    }

    /// Lets the supervisor and its relay end. Returns the answer, or why there is none.
    fn finish(&mut self) -> Result<Answer, String> {
        self.wait(false);
        self.input.shutdown(Shutdown::Write).ok();
        while self.status.is_none() && self.next().is_ok() {}
        self.answer.clone().ok_or_else(|| {
            let status = match &self.status {
                Some(Ok(status)) => status.to_string(),
                _ => "no status".to_owned(),
            };
            let said = String::from_utf8_lossy(&self.noise);
            match Vec::from_iter(said.split_whitespace()).join(" ") {
                said if said.is_empty() => format!("{} ended with {status}", self.program),
                said => format!("{} ended with {status}: {said}", self.program),
            }
        })
    }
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
        session.wait(false);
        match session.answer.clone().map_or_else(|| session.finish(), Ok) {
            Ok(Answer::Exited(exit)) => Ok(exit),
            Ok(answer) => Err(unexpected(&answer)),
            Err(_) if session.is_child => Ok(Exit {
                code: SIGKILL_EXIT_CODE,
                duration: self.started.elapsed().unwrap_or_default(),
                out_of_memory: false,
            }),
            Err(cause) => Err(Error::Disrupted(cause)),
        }
    }

    fn remove(&self) {
        let mut session = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        if session.finish().is_err() {
            outlast(self.lease);
        }
    }
}
