//! Runs work on this host, with the controller inside this process.

use std::path::Path;
use std::sync::mpsc::{self, Receiver};

use benchfold_core::{Entry, Log, LogError, Position, Retention, Runner, Scan};
use benchfold_events::{Event, Meta, Outcome};
use benchfold_local::{Local, Preflight};
use benchfold_log::SledLog;
use benchfold_machine::Controller;
use chrono::Utc;

use super::Ran;
use super::progress::Progress;
use super::tracker::Subject;
use crate::failure::Failure;
use crate::input::work::{Item, Work};
use crate::terminal::output;
use crate::terminal::signals::{self, Interrupt};

/// Runs the items one after the other, until one is interrupted or the log fails.
pub(super) fn run(
    items: &[Item],
    log: Option<&Path>,
    retention: Retention,
) -> Result<Ran, Failure> {
    let mut preflight = Preflight::default();
    for item in items {
        let checked = match &item.work {
            Work::Scenario { experiment, .. } => preflight.scenario(experiment, &item.meta()),
            Work::BenchmarkJob { job, .. } => preflight.job(job),
            Work::Analysis(_) => Ok(()),
        };
        checked.map_err(|problem| item.refuse(&problem))?;
        item.check_self_contained()?;
        if !item.manifest.spec["profile"].is_null() {
            output::note(
                "note: a Profile lasts only as long as this command, so it has no baseline; compare builds instead",
            );
        }
    }
    match log {
        Some(folder) => {
            let log = SledLog::open(folder, "local")?;
            run_into(log, retention, items, &preflight)
        }
        None => run_into(NoLog::default(), retention, items, &preflight),
    }
}

fn run_into(
    log: impl Log,
    retention: Retention,
    items: &[Item],
    preflight: &Preflight,
) -> Result<Ran, Failure> {
    let backend = Local::new(log.end())
        .map_err(|error| Failure::failed(format!("cannot listen for signals: {error}")))?;
    let runner = Runner::open(log, Utc::now())?.retaining(retention);
    let (sender, interrupts) = mpsc::channel();
    let waker = backend.waker();
    signals::listen(move |interrupt| {
        sender.send(interrupt).ok();
        waker.wake();
    })?;
    if !items.iter().all(|it| matches!(it.work, Work::Analysis(_))) {
        for note in preflight.notes() {
            output::note(format_args!("note: {note}"));
        }
    }
    let mut host = Host {
        runner,
        backend,
        interrupts,
        interrupt: None,
        failure: None,
    };
    let mut subjects = Vec::new();
    for item in items {
        if host.interrupt.is_none() && host.failure.is_none() {
            subjects.push(host.run(item));
        }
    }
    Ok(Ran {
        subjects,
        wanted: items.len(),
        failure: host.failure,
    })
}

struct Host<L> {
    runner: Runner<Controller, L>,
    backend: Local,
    interrupts: Receiver<Interrupt>,
    interrupt: Option<Interrupt>,
    failure: Option<Failure>,
}

impl<L: Log> Host<L> {
    fn run(&mut self, item: &Item) -> Subject {
        let manifest = &item.manifest;
        for companion in item.companions_in_reach() {
            let meta = Meta {
                name: companion.name.clone(),
                ..item.meta()
            };
            self.backend.apply(companion.kind, &meta, &companion.spec);
        }
        let uid = self
            .backend
            .apply(manifest.kind, &item.meta(), &manifest.spec);
        let mut progress = Progress::new(Subject::new(uid));
        // The last writes belong in the log too.
        while !progress.subject().phase().is_final() || !self.runner.driver().is_idle() {
            let records = match self.runner.turn(&mut self.backend) {
                Ok(records) => records.unwrap_or_default(),
                Err(error) => {
                    self.failure = Some(error.into());
                    break;
                }
            };
            for record in records {
                if let Entry::Event(Event::Observed(object))
                | Entry::Reply {
                    outcome: Outcome::Done(object),
                    ..
                } = record.entry
                {
                    progress.observe(object);
                }
            }
            for interrupt in self.interrupts.try_iter() {
                self.interrupt = Some(interrupt);
                progress.interrupted(interrupt);
            }
            match (self.interrupt, progress.subject().cancellable()) {
                (Some(Interrupt::Abort), _) => break,
                // It has nothing to stop or tear down.
                (Some(_), _) if matches!(item.work, Work::Analysis(_)) => break,
                (Some(Interrupt::Cancel), Some(uid)) => self.backend.cancel(uid),
                _ => {}
            }
        }
        progress.finish()
    }
}

/// Counts records, and keeps none.
#[derive(Default)]
struct NoLog(Position);

impl Log for NoLog {
    fn end(&self) -> Position {
        self.0
    }

    fn append(&mut self, records: &[Vec<u8>]) -> Result<(), LogError> {
        self.0.0 += records.len() as u64;
        Ok(())
    }

    fn scan(&self, _from: Position) -> Scan<'_> {
        Box::new(std::iter::empty())
    }
}
