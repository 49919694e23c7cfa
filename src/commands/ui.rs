//! `benchfold ui`: the web pages, for any SOURCE and any store.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use benchfold_core::LogError;
use benchfold_files::Record;
use benchfold_report::Exit;
use benchfold_results::Store;
use benchfold_web::{Freshness, LogCopy, ServedStore, Site, routes};

use crate::failure::{Failure, Result};
use crate::flags::history::{CommitUrlFlag, STORE_VARIABLE, optional_store};
use crate::flags::listen::{Authentication, ListenFlags};
use crate::source::{RecordSource, SourceArgs};
use crate::terminal::{output, signals};

const RECORDS_BETWEEN_NOTES: u64 = 200_000;

#[derive(clap::Args)]
#[command(
    mut_arg("listen", |flag| flag.help(
        "Serve the page here [default: 127.0.0.1:7465, or a free port]"
    )),
    mut_arg("sources", |flag| flag.required(false).required_unless_present("store")),
    after_help = "Examples:
  benchfold ui ./log
  benchfold ui incident.jsonl --listen 8080
  benchfold ui --store benchfold.db"
)]
pub(crate) struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Show this results store: its series, plots and alerts
    #[arg(long, value_name = "FILE|URL", env = STORE_VARIABLE, hide_env_values = true)]
    store: Option<PathBuf>,
    #[command(flatten)]
    commit_url: CommitUrlFlag,
    #[command(flatten)]
    listen: ListenFlags,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let store = optional_store(self.store.as_deref())?;
        store.as_ref().map(Store::open).transpose()?;
        let source = self
            .source
            .is_given()
            .then(|| self.source.open())
            .transpose()?;
        let store = store.map(|it| ServedStore::new(it, self.commit_url.commit_url));
        let listener = self.listen.bind(Authentication::Token)?;
        let listener =
            listener.ok_or_else(|| Failure::bad_input("`ui` has to listen somewhere"))?;
        let (origin, url, copy) = (listener.origin(), listener.url(), SharedCopy::default());
        let site = source
            .as_ref()
            .map(|it| site_of(&self.source, it, &copy))
            .transpose()?
            .map(Arc::new);
        listener
            .serve(routes(site.clone(), store), std::future::pending())
            .map_err(|error| Failure::failed(format!("cannot serve {origin}: {error}")))?;
        signals::listen(|_| std::process::exit(0))?;
        let live = source.filter(|it| it.is_live());
        output::note("The page is at this address until Ctrl-C:");
        output::print(&url)?;
        for record in live.iter().flat_map(|source| source.read(true)) {
            add_or_warn(&copy, record);
        }
        site.inspect(|it| it.set_live(false));
        loop {
            std::thread::park();
        }
    }
}

type SharedCopy = Arc<Mutex<LogCopy>>;

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The records before the damage are still shown: they are probably what the user came for.
fn add_or_warn(copy: &SharedCopy, record: Result<Record>) {
    if let Err(failure) = record.and_then(|it| Ok(lock(copy).add(it)?)) {
        output::note(format_args!("warning: {}", failure.message));
    }
}

/// A log is read where it is, and anything else from `copy`.
fn site_of(args: &SourceArgs, source: &RecordSource, copy: &SharedCopy) -> Result<Site> {
    let header = source.header.clone();
    if !source.is_live()
        && let Some(log) = source.log()?
    {
        let (log, args) = (Mutex::new(log), args.clone());
        return Ok(Site::new(header, move |freshness| {
            if freshness == Freshness::New {
                let reopened = args.open().and_then(|it| it.log_or_copy());
                *lock(&log) = reopened.map_err(|it| LogError::Unusable(it.message))?;
            }
            Ok(lock(&log).clone())
        }));
    }
    for (record, count) in source.records().zip(1..) {
        match record {
            Err(failure) if count == 1 => return Err(failure),
            record => add_or_warn(copy, record),
        }
        if count % RECORDS_BETWEEN_NOTES == 0 {
            output::note(format_args!("{count} records read"));
        }
    }
    let copy = Arc::clone(copy);
    let site = Site::new(header, move |_| lock(&copy).view());
    site.set_live(source.is_live());
    Ok(site)
}
