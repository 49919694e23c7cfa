//! Runs work on this host, with the controller inside this process.

use std::path::Path;
use std::sync::mpsc::{self, Receiver};

use benchfold_core::{Log, LogError, Position, Retention, Runner, Scan};
use benchfold_events::Meta;
use benchfold_local::{Local, Preflight};
use benchfold_log::SledLog;
use benchfold_machine::Controller;
use benchfold_manifest::Manifest;
use chrono::Utc;

use super::RunOutcome;
use super::progress::Progress;
use super::tracker::Tracker;
use crate::failure::{Failure, Result};
use crate::input::work::{WorkItem, WorkSpec};
use crate::source::object_in;
use crate::terminal::output;
use crate::terminal::signals::{self, Interrupt};

/// Runs the items one after the other, until one is interrupted or the log fails.
pub(super) fn run(
    items: &[WorkItem],
    log: Option<&Path>,
    retention: Retention,
) -> Result<RunOutcome> {
    let mut preflight = Preflight::default();
    for item in items {
        let checked = match &item.work {
            WorkSpec::Scenario { experiment, .. } => preflight.scenario(experiment, &item.meta()),
            WorkSpec::BenchmarkJob { job, .. } => preflight.job(job),
            WorkSpec::Analysis(_) => Ok(()),
        };
        checked.map_err(|error| item.bad_input(&error))?;
        item.check_self_contained()?;
        if !item.manifest.spec["profile"].is_null() {
            output::note(
                "note: a Profile lasts only as long as this command, so it has no baseline; compare builds instead",
            );
        }
    }
    match log {
        Some(folder) => run_into(
            SledLog::open(folder, "local")?,
            retention,
            items,
            &preflight,
        ),
        None => run_into(NullLog::default(), retention, items, &preflight),
    }
}

fn run_into(
    log: impl Log,
    retention: Retention,
    items: &[WorkItem],
    preflight: &Preflight,
) -> Result<RunOutcome> {
    let backend = Local::new(log.end())
        .map_err(|error| Failure::failed(format!("cannot listen for signals: {error}")))?;
    let runner = Runner::open(log, Utc::now())?.retaining(retention);
    let (sender, interrupts) = mpsc::channel();
    let waker = backend.waker();
    signals::listen(move |interrupt| {
        sender.send(interrupt).ok();
        waker.wake();
    })?;
    if !items.iter().all(WorkItem::is_analysis) {
        for note in preflight.notes() {
            output::note(format_args!("note: {note}"));
        }
    }
    let mut session = LocalSession {
        runner,
        backend,
        interrupts,
        interrupt: None,
        failure: None,
    };
    let mut trackers = Vec::new();
    for item in items {
        if session.interrupt.is_none() && session.failure.is_none() {
            trackers.push(session.run(item));
        }
    }
    let failure = session.failure;
    Ok(RunOutcome { trackers, failure })
}

struct LocalSession<L> {
    runner: Runner<Controller, L>,
    backend: Local,
    interrupts: Receiver<Interrupt>,
    interrupt: Option<Interrupt>,
    failure: Option<Failure>,
}

impl<L: Log> LocalSession<L> {
    fn run(&mut self, item: &WorkItem) -> Tracker {
        let Manifest { kind, spec, .. } = &item.manifest;
        for dependency in item.visible_dependencies() {
            let meta = Meta {
                name: dependency.name.clone(),
                ..item.meta()
            };
            self.backend.apply(dependency.kind, &meta, &dependency.spec);
        }
        let mut progress = Progress::new(self.backend.apply(*kind, &item.meta(), spec));
        // Go on until the runner is idle, so that the last writes are logged too.
        while !progress.tracker.phase().is_final() || !self.runner.driver().is_idle() {
            let records = match self.runner.turn(&mut self.backend) {
                Ok(records) => records.unwrap_or_default(),
                Err(error) => {
                    self.failure = Some(error.into());
                    break;
                }
            };
            for object in records.iter().filter_map(object_in) {
                progress.observe(object.clone());
            }
            for interrupt in self.interrupts.try_iter() {
                self.interrupt = Some(interrupt);
                progress.print_interrupt(interrupt);
            }
            match (self.interrupt, progress.tracker.cancellable()) {
                (Some(Interrupt::Abort), _) => break,
                // An Analysis has nothing to stop or tear down.
                (Some(_), _) if item.is_analysis() => break,
                (Some(Interrupt::Cancel), Some(uid)) => self.backend.cancel(uid),
                _ => {}
            }
        }
        progress.tracker
    }
}

#[derive(Default)]
struct NullLog(Position);

impl Log for NullLog {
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
