//! Runs work through an executor, with the controller inside this process.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use benchfold_artifacts::Storage as ArtifactStorage;
use benchfold_core::{Log, LogError, Position, Retention, Runner, Scan};
use benchfold_events::{AgentKind, Meta, Policy, RunRecord, Span, Storage};
use benchfold_local::executor::{Executor, Node};
use benchfold_local::{Checkouts, Local, Preflight};
use benchfold_log::SledLog;
use benchfold_machine::{Controller, scope_of_run};
use benchfold_manifest::Manifest;
use benchfold_results::{Environment, Location, RunContext, Store, WithStore};
use chrono::Utc;
use itertools::Itertools;

use super::progress::Progress;
use super::tracker::Tracker;
use super::{Observer, RunOutcome};
use crate::failure::{Failure, Result};
use crate::flags::artifacts;
use crate::input::work::{WorkItem, WorkSpec};
use crate::source::object_in;
use crate::terminal::output;
use crate::terminal::signals::{self, Interrupt};
use crate::{checkout, store_report};

/// How long a finished Run waits for a store that fails.
const STORE_TIMEOUT: Span = Span::seconds(60);

pub(crate) struct Options<'a> {
    pub(crate) executor: Arc<dyn Executor>,
    pub(crate) log: Option<&'a Path>,
    pub(crate) retention: Retention,
    pub(crate) store: Option<Location>,
    pub(crate) artifacts: Option<ArtifactStorage>,
    pub(crate) checkouts: Option<Arc<Checkouts>>,
}

/// Runs the items one after the other, until one is interrupted or the log fails.
pub(crate) fn run(items: &[WorkItem], options: Options, observer: Observer) -> Result<RunOutcome> {
    let mut preflight = Preflight::new(options.executor.node());
    let store = &options.store;
    for item in items {
        let checked = match &item.work {
            WorkSpec::Scenario { experiment, .. } => preflight.scenario(experiment, &item.meta()),
            WorkSpec::BenchmarkJob { job, spec } => preflight.job(job, spec),
            WorkSpec::Analysis(_) => Ok(()),
        };
        checked.map_err(|error| item.bad_input(&error))?;
        item.check_self_contained()?;
        let history = item.scenario().and_then(|it| it.history.as_ref());
        if store.is_none() && history.is_some_and(|it| it.against.is_some()) {
            return Err(Failure::bad_input(
                "to be judged against a branch, a run needs its history; give --store",
            ));
        }
        if store.is_some() && item.scenario().is_none() {
            let Manifest { kind, name, .. } = &item.manifest;
            output::note(format_args!(
                "note: {kind} {name} is not stored, as only a Scenario's Runs are"
            ));
        }
        if !item.manifest.spec["profile"].is_null() {
            output::note(
                "note: a Profile lasts only as long as this command, so it has no baseline; compare builds instead",
            );
        }
    }
    // Nothing is measured for a store that cannot be used.
    store.as_ref().map(Store::create).transpose()?;
    match options.log {
        Some(folder) => {
            let log = SledLog::open(folder, "local")?;
            run_into(log, items, &preflight, options, observer)
        }
        None => run_into(NullLog::default(), items, &preflight, options, observer),
    }
}

fn run_into(
    log: impl Log,
    items: &[WorkItem],
    preflight: &Preflight,
    options: Options,
    observer: Observer,
) -> Result<RunOutcome> {
    let Options {
        executor,
        retention,
        store,
        artifacts,
        checkouts,
        log: _,
    } = options;
    let policy = Policy {
        store: store.is_some(),
        kinds: preflight.kinds(),
        // Another machine takes as long to hear of a common start as a cluster's pod.
        agent: Some(match &*executor.node().name {
            Node::THIS_HOST => AgentKind::BuiltIn,
            _ => AgentKind::InPod,
        }),
        artifacts: artifacts.as_ref().map(|it| it.location().to_string()),
        ..Policy::default()
    };
    let node = executor.node().facts.clone().into_environment();
    let mut backend = Local::new(log.end(), policy, executor)
        .map_err(|error| Failure::failed(format!("cannot listen for signals: {error}")))?;
    if let Some(storage) = artifacts.clone() {
        backend.keep_artifacts(storage);
    }
    if let Some(checkouts) = checkouts {
        backend.make_checkouts(checkouts);
    }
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
    let waker = backend.waker();
    let backend = WithStore::new(
        backend,
        store.clone(),
        move |it| waker.deliver(it),
        move |record: &RunRecord| describe(record, &node),
    )?;
    let mut session = LocalSession {
        runner,
        // A Scenario of the same name in a cluster must still send them.
        backend: backend.without_alerts(),
        store,
        interrupts,
        interrupt: None,
        failure: None,
    };
    let mut trackers = Vec::new();
    for item in items {
        if session.interrupt.is_none() && session.failure.is_none() {
            trackers.push(session.run(item, observer));
        }
    }
    if let Some(storage) = artifacts.filter(|_| session.interrupt.is_none()) {
        artifacts::prune(&storage);
    }
    let failure = session.failure;
    Ok(RunOutcome { trackers, failure })
}

fn describe(record: &RunRecord, node: &Environment) -> Result<RunContext, String> {
    let nodes = record.results.iter().flat_map(|it| &it.nodes).dedup();
    Ok(RunContext {
        nodes: nodes.map(|name| (name.clone(), node.clone())).collect(),
        commit_times: checkout::times(record.commits.iter().map(String::as_str)),
    })
}

struct LocalSession<L> {
    runner: Runner<Controller, L>,
    backend: WithStore<Local, Controller>,
    store: Option<Location>,
    interrupts: Receiver<Interrupt>,
    interrupt: Option<Interrupt>,
    failure: Option<Failure>,
}

impl<L: Log> LocalSession<L> {
    fn run(&mut self, item: &WorkItem, observer: Observer) -> Tracker {
        let Manifest { kind, spec, .. } = &item.manifest;
        for dependency in item.visible_dependencies() {
            let meta = Meta {
                name: dependency.name.clone(),
                ..item.meta()
            };
            self.backend
                .inner
                .apply(dependency.kind, &meta, &dependency.spec);
        }
        let mut progress = Progress::new(self.backend.inner.apply(*kind, &item.meta(), spec));
        let mut has_warned = false;
        // Go on until the runner is idle, so that the last writes are logged too.
        while !progress.tracker.phase().is_final()
            || !self.runner.driver().is_idle()
            || self.awaits_store(&progress.tracker)
        {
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
            progress.tracker.run().into_iter().for_each(&mut *observer);
            for interrupt in self.interrupts.try_iter() {
                self.interrupt = Some(interrupt);
                progress.print_interrupt(interrupt);
            }
            match (self.interrupt, progress.tracker.cancellable()) {
                (Some(Interrupt::Abort), _) => break,
                // An Analysis has nothing to stop or tear down.
                (Some(_), _) if item.is_analysis() => break,
                (Some(Interrupt::Cancel), Some(uid)) => self.backend.inner.cancel(uid),
                _ => {}
            }
            if let Some(cause) = store_failure(&progress.tracker) {
                let end = progress
                    .tracker
                    .run()
                    .and_then(|it| it.status.as_ref()?.completion_time);
                if self.interrupt.is_some() || end.is_some_and(|it| Utc::now() > it + STORE_TIMEOUT)
                {
                    break;
                } else if !std::mem::replace(&mut has_warned, true) {
                    progress.print_line(&format!(
                        "warning: {cause}; trying again for {STORE_TIMEOUT}"
                    ));
                }
            }
        }
        let tracker = std::mem::take(&mut progress.tracker);
        drop(progress);
        self.failure = self.failure.take().or(self.report_storage(&tracker).err());
        tracker
    }

    fn awaits_store(&self, tracker: &Tracker) -> bool {
        self.store.is_some()
            && tracker.run().is_some()
            && !storage(tracker).is_some_and(|it| it.stored)
    }

    fn report_storage(&self, tracker: &Tracker) -> Result<()> {
        let (Some(location), Some(run)) = (&self.store, tracker.run()) else {
            return Ok(());
        };
        if self.awaits_store(tracker) {
            let cause = store_failure(tracker).unwrap_or("it was interrupted");
            return Err(Failure::failed(format!(
                "Run {} is not stored: {cause}; `history add` takes its JSON",
                run.meta.name
            )));
        }
        let scope = scope_of_run(run);
        output::note(format_args!("stored in {location}: {scope}"));
        // The Run is stored, so this is no failure.
        let advice = Store::open(location).map_err(Failure::from);
        advice
            .and_then(|mut store| store_report::note_advice(&mut store, scope))
            .ok();
        Ok(())
    }
}

fn storage(tracker: &Tracker) -> Option<&Storage> {
    tracker.run()?.status.as_ref()?.storage.as_ref()
}

fn store_failure(tracker: &Tracker) -> Option<&str> {
    storage(tracker)
        .filter(|it| !it.stored)
        .map(|it| &*it.message)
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
