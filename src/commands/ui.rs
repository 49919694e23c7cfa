//! `benchfold ui`: the web page, for any SOURCE.

use benchfold_report::Exit;
use benchfold_web::{Site, routes};

use crate::failure::{Failure, Result};
use crate::flags::listen::{Authentication, ListenFlags};
use crate::source::SourceArgs;
use crate::terminal::{output, signals};

const RECORDS_BETWEEN_NOTES: u64 = 200_000;

#[derive(clap::Args)]
#[command(
    mut_arg("listen", |flag| flag.help(
        "Serve the page here [default: 127.0.0.1:7465, or a free port]"
    )),
    after_help = "Examples:
  benchfold ui ./log
  benchfold ui incident.jsonl --listen 8080"
)]
pub(crate) struct Args {
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    listen: ListenFlags,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let source = self.source.open()?;
        let site = Site::from_header(&source.header);
        let listener = self.listen.bind(Authentication::Token)?;
        let listener =
            listener.ok_or_else(|| Failure::bad_input("`ui` has to listen somewhere"))?;
        let (mut count, origin, url) = (0u64, listener.origin(), listener.url());
        for record in source.records() {
            match record {
                Ok(record) => site.add(&record),
                Err(failure) if count == 0 => return Err(failure),
                // Show the records before the damage: they are probably what the user came for.
                Err(failure) => output::note(format_args!("warning: {}", failure.message)),
            }
            count += 1;
            if count % RECORDS_BETWEEN_NOTES == 0 {
                output::note(format_args!("{count} records read"));
            }
        }
        site.set_live(source.is_live());
        listener
            .serve(routes(site.clone()), std::future::pending())
            .map_err(|error| Failure::failed(format!("cannot serve {origin}: {error}")))?;
        signals::listen(|_| std::process::exit(0))?;
        // Release a log's folder, so that a Run or a controller can write to it.
        let live = Some(source).filter(|it| it.is_live());
        output::note("The page is at this address until Ctrl-C:");
        output::print(&url)?;
        for record in live.iter().flat_map(|source| source.read(true)) {
            match record {
                Ok(record) => site.add(&record),
                Err(failure) => output::note(format_args!("warning: {}", failure.message)),
            }
        }
        site.set_live(false);
        loop {
            std::thread::park();
        }
    }
}
