//! `benchfold ui`: the web pages, for any SOURCE and any store.

use std::path::PathBuf;

use benchfold_files::Record;
use benchfold_report::Exit;
use benchfold_results::Store;
use benchfold_web::{ServedStore, Site, routes};

use crate::failure::{Failure, Result};
use crate::flags::history::{CommitUrlFlag, STORE_VARIABLE, optional_store};
use crate::flags::listen::{Authentication, ListenFlags};
use crate::source::SourceArgs;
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
        let site = source.as_ref().map(|it| Site::from_header(&it.header));
        let add = |record: &Record| site.iter().for_each(|it| it.add(record));
        let set_live = |is_live| site.iter().for_each(|it| it.set_live(is_live));
        let listener = self.listen.bind(Authentication::Token)?;
        let listener =
            listener.ok_or_else(|| Failure::bad_input("`ui` has to listen somewhere"))?;
        let (mut count, origin, url) = (0u64, listener.origin(), listener.url());
        for record in source.iter().flat_map(|it| it.records()) {
            match record {
                Ok(record) => add(&record),
                Err(failure) if count == 0 => return Err(failure),
                // Show the records before the damage: they are probably what the user came for.
                Err(failure) => output::note(format_args!("warning: {}", failure.message)),
            }
            count += 1;
            if count % RECORDS_BETWEEN_NOTES == 0 {
                output::note(format_args!("{count} records read"));
            }
        }
        set_live(source.iter().any(|it| it.is_live()));
        listener
            .serve(routes(site.clone(), store), std::future::pending())
            .map_err(|error| Failure::failed(format!("cannot serve {origin}: {error}")))?;
        signals::listen(|_| std::process::exit(0))?;
        // Release a log's folder, so that a Run or a controller can write to it.
        let live = source.filter(|it| it.is_live());
        output::note("The page is at this address until Ctrl-C:");
        output::print(&url)?;
        for record in live.iter().flat_map(|source| source.read(true)) {
            match record {
                Ok(record) => add(&record),
                Err(failure) => output::note(format_args!("warning: {}", failure.message)),
            }
        }
        set_live(false);
        loop {
            std::thread::park();
        }
    }
}
