//! `benchfold site`: the history's pages, as static files.

use std::path::PathBuf;

use benchfold_events::Unit;
use benchfold_report::Exit;
use benchfold_report::quantity::Quantity;
use benchfold_results::Store;
use benchfold_web::{HistoryOptions, write_site};
use chrono::Utc;

use crate::failure::Result;
use crate::flags::history::{CommitUrlFlag, FilterFlags, StoreFlag};
use crate::terminal::output;

#[derive(clap::Args)]
#[command(
    after_help = "Open FOLDER/index.html in a browser, or publish the folder, as with GitHub Pages.

Examples:
  benchfold site public
  benchfold site public --branch main --commit-url https://example.com/team/cache/commit/"
)]
pub(crate) struct Args {
    /// Where to write them; an earlier site there is replaced, and other files stay
    folder: PathBuf,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    store: StoreFlag,
    #[command(flatten)]
    commit_url: CommitUrlFlag,
    /// Do not hide the commands and URLs that series are named after
    #[arg(long)]
    keep_secrets: bool,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let options = HistoryOptions {
            filter: self.filter.filter(),
            commit_url: self.commit_url.commit_url,
            hides_secrets: !self.keep_secrets,
        };
        let mut store = Store::open(&self.store.location()?)?;
        let written = write_site(&mut store, &options, &self.folder, Utc::now())?;
        if written.series == 0 {
            output::note("note: the store has no results of such a suite, branch and testbed");
        }
        output::print(format_args!(
            "Wrote {} series in {} files of {}. Open {}.",
            written.series,
            written.files,
            Quantity::new(written.bytes as f64, &Unit("B".to_owned())),
            self.folder.join("index.html").display(),
        ))?;
        Ok(Exit::Success)
    }
}
