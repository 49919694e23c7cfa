//! One request to a supervisor, from its start to its exit.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::{Child, ExitStatus};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, SystemTime};

use benchfold_agent::supervisor::{Answer, Greeting, Report, Request, send};
use benchfold_output::Stream;
use rustix::process::{Pid, Signal, kill_process_group};

use super::{Output, reports};

/// How long to read output after a supervisor has failed. Something else then keeps the pipes open.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

enum Event {
    Reported(Report),
    /// A stream has been read. It holds what the relay wrote there.
    Closed(Stream, Vec<u8>),
    Exited(io::Result<ExitStatus>),
}

pub(super) struct Session {
    pub(super) input: Arc<UnixStream>,
    /// The program between us and the supervisor, unless that is our own child.
    relay: Option<String>,
    events: Receiver<Event>,
    /// The command's start, and its process group.
    started: Option<(SystemTime, i32)>,
    /// Each stream ends with the answer, and only with both is the output whole.
    answers: Vec<Answer>,
    open_streams: u8,
    noise: Vec<u8>,
    status: Option<io::Result<ExitStatus>>,
}

impl Session {
    /// `child` has `input` as its standard input, and pipes for its output.
    pub(super) fn open(
        mut child: Child,
        input: UnixStream,
        relay: Option<String>,
        request: &Request,
        output: Output,
    ) -> Self {
        let marker = format!("\x1e{}", uuid::Uuid::new_v4().simple());
        let (sender, events) = mpsc::channel();
        if let Some((stdout, stderr)) = child.stdout.take().zip(child.stderr.take()) {
            read(stdout, Stream::Stdout, &marker, output.stdout, &sender);
            read(stderr, Stream::Stderr, &marker, output.stderr, &sender);
        }
        thread::spawn(move || sender.send(Event::Exited(child.wait())));
        // If it has failed already, its standard error says why.
        greet(&input, marker, request).ok();
        Self {
            input: Arc::new(input),
            relay,
            events,
            started: None,
            answers: Vec::new(),
            open_streams: 2,
            noise: Vec::new(),
            status: None,
        }
    }

    /// `None` if the streams end before the command starts.
    pub(super) fn wait_for_start(&mut self) -> Option<SystemTime> {
        self.wait_while(|it| it.open_streams > 0 && it.started.is_none());
        self.started.map(|(at, _)| at)
    }

    /// Waits until both streams are read. An error says why there is no answer.
    pub(super) fn wait_for_answer(&mut self) -> Result<Answer, String> {
        self.wait_while(|it| it.open_streams > 0);
        if let [_, answer] = &self.answers[..] {
            return Ok(answer.clone());
        }
        self.close();
        let program = self.relay.as_deref().unwrap_or("the supervisor");
        let status = self.status.iter().flatten().map(|it| format!(" with {it}"));
        let ended = format!("{program} ended{}", String::from_iter(status));
        let said = String::from_utf8_lossy(&self.noise);
        Err(match Vec::from_iter(said.split_whitespace()).join(" ") {
            said if said.is_empty() => ended,
            said => format!("{ended}: {said}"),
        })
    }

    /// Gives the answer once the supervisor and its relay have ended too.
    pub(super) fn finish(&mut self) -> Result<Answer, String> {
        self.wait_for_answer().inspect(|_| self.close())
    }

    fn close(&mut self) {
        self.input.shutdown(Shutdown::Write).ok();
        self.wait_while(|it| it.status.is_none());
    }

    fn wait_while(&mut self, holds: impl Fn(&Self) -> bool) {
        while holds(self) {
            let has_failed = (self.status.iter().flatten()).any(|it| !it.success());
            let group = self.started.and_then(|(_, group)| Pid::from_raw(group));
            if let Some(group) = group.filter(|_| has_failed && self.relay.is_none()) {
                // Someone has killed the supervisor.
                kill_process_group(group, Signal::KILL).ok();
            }
            let limit = match has_failed {
                true => DRAIN_TIMEOUT,
                false => Duration::MAX,
            };
            match self.events.recv_timeout(limit) {
                Ok(event) => self.handle(event),
                Err(_) => return self.open_streams = 0,
            }
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Reported(Report::Ready) => {}
            Event::Reported(Report::Started(at, group)) => self.started = Some((at, group)),
            Event::Reported(Report::Done(answer)) => self.answers.push(answer),
            Event::Closed(stream, noise) => {
                self.open_streams = self.open_streams.saturating_sub(1);
                if stream == Stream::Stderr {
                    self.noise = noise;
                }
            }
            Event::Exited(status) => self.status = Some(status),
        }
    }
}

pub(super) fn greet(input: &UnixStream, marker: String, request: &Request) -> io::Result<()> {
    let greeting = Greeting {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        marker,
    };
    send(input, "", &greeting).and_then(|()| send(input, "", request))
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
