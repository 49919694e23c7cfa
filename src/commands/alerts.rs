//! `benchfold alerts`: the lasting changes in a store that need a person.

use std::fmt::Write;

use benchfold_events::{AlertState, short_commit};
use benchfold_report::quantity::{Quantity, change};
use benchfold_report::{Exit, Table};
use benchfold_results::{Alert, Alerts, Location, Series, ShiftVerdict, Store};
use benchfold_text::safe_line;
use chrono::Utc;
use itertools::Itertools;
use serde_json::json;

use crate::failure::Result;
use crate::flags::history::{FilterFlags, StoreFlag};
use crate::flags::series::short_list;
use crate::terminal::output::{self, OutputFlag};

const MAX_SERIES_SHOWN: usize = 10;

#[derive(clap::Args)]
#[command(
    after_help = "The exit code is 1 while a regression is open or confirmed, or else 4 while a series has shifted whose good\n\
direction is not known.

Examples:
  benchfold alerts --branch main
  benchfold alerts accept 3fa9c1d2 --note 'checksums'"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Also show settled alerts and improvements
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    store: StoreFlag,
    #[command(flatten)]
    output: OutputFlag,
}

#[derive(clap::Subcommand)]
enum Command {
    /// The change is meant; gates judge by the new level from now on
    #[command(after_help = "Example:
  benchfold alerts accept 3fa9c1d2 --note 'checksums'")]
    Accept(SettleArgs),
    /// The change is not the program's, as when the machine was replaced
    #[command(after_help = "Example:
  benchfold alerts dismiss 3fa9c1d2")]
    Dismiss(SettleArgs),
}

#[derive(clap::Args)]
struct SettleArgs {
    /// The alert
    id: String,
    /// Why; it is kept with the alert
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    #[command(flatten)]
    output: OutputFlag,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let location = &self.store.location()?;
        match self.command {
            Some(Command::Accept(it)) => return it.settle(location, AlertState::Accepted),
            Some(Command::Dismiss(it)) => return it.settle(location, AlertState::Dismissed),
            None => {}
        }
        let filter = self.filter.filter();
        let (found, has_results) = Store::open(location)?.read(|it| {
            Ok((
                it.alerts_and_stale_series(&filter, self.all, Utc::now())?,
                it.has_any(&filter)?,
            ))
        })?;
        if !has_results {
            output::note("note: the store has no results of such a suite, branch and testbed");
        }
        self.output.print(&found, text(&found, self.all))?;
        let open = found.alerts.iter().filter(|it| it.state.is_unresolved());
        Ok(match open.map(|it| it.verdict).max() {
            Some(ShiftVerdict::Regression) => Exit::Finding,
            Some(ShiftVerdict::Inconclusive) => Exit::Inconclusive,
            _ => Exit::Success,
        })
    }
}

impl SettleArgs {
    fn settle(self, location: &Location, state: AlertState) -> Result<Exit> {
        let alerts = Store::open_to_write(location)?.write(Utc::now(), |writer| {
            writer.settle(&self.id, state, self.note.as_deref())?;
            writer.reader().alerts_with_id(&self.id)
        })?;
        let text = alerts.iter().map(describe).join("\n\n");
        self.output.print(&json!({ "alerts": alerts }), text)?;
        Ok(Exit::Success)
    }
}

fn text(Alerts { alerts, stale }: &Alerts, all: bool) -> String {
    let mut parts = alerts.iter().map(describe).collect_vec();
    match alerts.iter().find(|it| it.state.is_unresolved()) {
        Some(Alert { id, .. }) => parts.push(safe_line(format_args!(
            "Settle one with `benchfold alerts accept {id} --note TEXT`, or with `dismiss`."
        ))),
        None if alerts.is_empty() => {
            parts.push(if all { "No alerts." } else { "No open alerts." }.into())
        }
        None => {}
    }
    let by_scope = stale
        .chunk_by(|a, b| a.scope == b.scope)
        .map(|series: &[Series]| {
            let since = series
                .iter()
                .map(|it| it.reported_at)
                .max()
                .unwrap_or_default()
                .format("%F");
            let names = short_list(series.iter().map(|it| &it.name));
            safe_line(format_args!(
                "Stale in {}, with no result after {since}: {names}",
                series[0].scope
            ))
        });
    parts.extend(Some(by_scope.format("\n").to_string()).filter(|it| !it.is_empty()));
    parts.join("\n\n")
}

fn describe(alert: &Alert) -> String {
    let what = alert.kind();
    let [good, bad] = [&alert.last_good, &alert.first_bad].map(|it| short_commit(it));
    let mut lines = vec![
        format!("{}  {}: {what} in {}", alert.id, alert.state, alert.scope),
        format!(
            "  last good {good}, first bad {bad} ({})",
            alert.time.format("%F %R")
        ),
    ];
    if alert.shared {
        lines.push("  nearly all series moved together, so it may be the machine".to_owned());
    }
    let changes = alert.environment.iter();
    lines.extend(
        changes.map(|it| format!("  {} changed from {} to {}", it.name, it.before, it.after)),
    );
    lines.extend((alert.investigation.iter()).map(|it| format!("  measured again: {it}")));
    lines.extend(alert.note.iter().map(|note| format!("  note: {note}")));
    let mut text = lines.iter().map(safe_line).join("\n");
    let mut table = Table::new(["  SERIES", "BEFORE", "AFTER", "CHANGE", ""]).right(1..=3);
    for series in alert.series.iter().take(MAX_SERIES_SHOWN) {
        let [before, after] =
            [series.before, series.after].map(|it| Quantity::new(it, &series.unit).to_string());
        let remark = match series.verdict {
            _ if series.recovered => "recovered".to_owned(),
            verdict if verdict != alert.verdict => verdict.to_string().to_lowercase(),
            _ => String::new(),
        };
        table.row([
            format!("  {}", series.name),
            before,
            after,
            change(series.before, series.after),
            remark,
        ]);
    }
    if !alert.series.is_empty() {
        let _ = write!(text, "\n{table}");
    }
    if let Some(more @ 1..) = alert.series.len().checked_sub(MAX_SERIES_SHOWN) {
        let _ = write!(text, "\n  and {more} more");
    }
    text
}
