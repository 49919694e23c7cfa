//! What follows a Run of the main branch: its alerts, and the site.

use std::path::Path;

use benchfold_events::short_commit;
use benchfold_machine::scope_of_run;
use benchfold_report::quantity::change;
use benchfold_report::{Exit, Report};
use benchfold_results::{Alert, Location, ShiftVerdict, Store};
use benchfold_web::{CommitUrl, HistoryOptions, write_site};
use chrono::Utc;
use itertools::Itertools;

use crate::failure::Result;
use crate::measure::Measured;

const MAX_ALERTS_SHOWN: usize = 10;
const MAX_SERIES_SHOWN: usize = 3;

/// Sets the exit code, and returns remarks on that and on each open alert.
pub(super) fn finish(
    measured: &mut Measured,
    location: &Location,
    site: Option<(&Path, Option<CommitUrl>)>,
) -> Result<Vec<String>> {
    let mut remarks = Vec::new();
    let Some(scope) = measured
        .run()
        .filter(|_| measured.is_stored())
        .map(scope_of_run)
    else {
        return Ok(remarks);
    };
    let (mut store, branch) = (Store::open(location)?, scope.branch.clone());
    let alerts = store.read(|it| it.alerts(&scope.into(), false))?;
    let is_by_history = |it: &Report| it.has_one_build() && !it.misses_a_target();
    if alerts
        .iter()
        .any(|it| it.verdict == ShiftVerdict::Regression)
    {
        measured.exit = measured.exit.worst(Exit::Finding);
        remarks.push("The job fails while a regression is open.".to_owned());
    } else if matches!(measured.exit, Exit::Finding | Exit::Inconclusive)
        && measured.reports.iter().all(is_by_history)
    {
        // One point proves little, and the first has nothing to be compared with.
        measured.exit = Exit::Success;
        remarks.push(format!(
            "The results are stored, and the job passes. One result proves little, so on {branch} it takes an alert to fail it."
        ));
    }
    remarks.extend(alerts.iter().take(MAX_ALERTS_SHOWN).map(describe));
    if !alerts.is_empty() {
        remarks.push(format!(
            "To see or settle alerts, run: benchfold alerts --store {location}"
        ));
    }
    if let Some((folder, commit_url)) = site {
        let options = HistoryOptions {
            commit_url,
            hides_secrets: true,
            ..HistoryOptions::default()
        };
        write_site(&mut store, &options, folder, Utc::now())?;
    }
    Ok(remarks)
}

/// It is posted, and a series may be named after a command, so it names none.
fn describe(alert: &Alert) -> String {
    let [good, bad] = [&alert.last_good, &alert.first_bad].map(|it| short_commit(it));
    let shown = alert.series.iter().take(MAX_SERIES_SHOWN);
    format!(
        "Alert {} is open: {} in {} series ({}), with the last good commit {good} and the first bad {bad}.",
        alert.id,
        alert.kind(),
        alert.series.len(),
        shown.map(|it| change(it.before, it.after)).join(", "),
    )
}
