//! Names, badges and sentences that several of the history's pages show.

use benchfold_events::{AlertState, BisectOutcome, Scope, Time, short_commit};
use benchfold_report::quantity::change;
use benchfold_report::{Badge, Tone};
use benchfold_results::{Alert, ShiftVerdict, StoredRun};
use benchfold_text::safe_line;
use itertools::Itertools;
use maud::{Markup, html};

use super::file::File;
use crate::frame::{Sources, address};

/// As in `cache · main`. Most stores have one testbed, which needs no name.
pub(super) fn scope_name(scope: &Scope) -> String {
    let testbed = Some(&scope.testbed).filter(|it| *it != "default");
    safe_line(
        [&scope.suite, &scope.branch]
            .into_iter()
            .chain(testbed)
            .join(" · "),
    )
}

pub(super) fn day(time: Time) -> Markup {
    html! { time datetime=(time.to_rfc3339()) { (time.format("%F")) } }
}

pub(super) fn commit_link(scope: &Scope, commit: &str) -> Markup {
    html! { a href=(File::Compare.of(scope, &[("commit", commit)])) { code { (safe_line(short_commit(commit))) } } }
}

/// Leads to the Run's report if there is a log, and otherwise to what the store has of it.
pub(super) fn run_link(sources: Sources, scope: &Scope, run: &str) -> Markup {
    let href = match sources.has_log() {
        true => address("run", &[("id", run)]),
        false => File::Compare.of(scope, &[("run", run)]),
    };
    html! { a href=(href) { (safe_line(run)) } }
}

/// As in `Timeout: step load ran longer than 5m`, if the Run is a gap.
pub(super) fn failure(run: &StoredRun) -> Option<String> {
    let parts = [
        run.reason.as_deref()?,
        run.message.trim_end_matches([':', ' ']),
    ];
    Some(safe_line(
        parts.iter().filter(|it| !it.is_empty()).join(": "),
    ))
}

pub(super) fn tone(alert: &Alert) -> Tone {
    match alert.verdict {
        _ if !alert.state.is_unresolved() => Tone::Neutral,
        ShiftVerdict::Regression => Tone::Bad,
        ShiftVerdict::Inconclusive => Tone::Warning,
        ShiftVerdict::Improvement => Tone::Good,
    }
}

/// Nobody has to settle an improvement, so it is not called open.
pub(super) fn state(alert: &Alert) -> String {
    match (alert.state, alert.verdict) {
        (AlertState::Open, ShiftVerdict::Improvement) => "Improvement".to_owned(),
        (AlertState::NotReproduced, _) => "Not reproduced".to_owned(),
        (state, _) => state.to_string(),
    }
}

pub(super) fn badge(alert: &Alert) -> Badge {
    Badge::new(&state(alert), tone(alert))
}

/// As in `load/qps -8.0%, and 2 more series`.
pub(super) fn headline(alert: &Alert) -> String {
    let Some(worst) = alert.series.first() else {
        return format!("Alert {}", safe_line(&alert.id));
    };
    let mut line = format!(
        "{} {}",
        safe_line(&worst.name),
        change(worst.before, worst.after)
    );
    line.extend(
        (alert.series.len() > 1).then(|| format!(", and {} more series", alert.series.len() - 1)),
    );
    line
}

pub(super) fn alert_link(alert: &Alert, text: &str) -> Markup {
    html! { a href=(File::Alert(alert.id.clone())) { (safe_line(text)) } }
}

/// As in `culprit 3f9a21c0b7de`, or `narrowed to a or b`.
pub(super) fn blame(alert: &Alert) -> Option<String> {
    let found = alert
        .investigation
        .as_ref()
        .filter(|_| !alert.culprits.is_empty())?;
    let mut names = alert.culprits.iter().map(|it| short_commit(it));
    Some(safe_line(match (found.finding.outcome, names.len()) {
        (Some(BisectOutcome::Found), 1) => format!("culprit {}", names.join("")),
        (Some(BisectOutcome::Found), _) => format!("culprits {}", names.join(", ")),
        _ => format!("narrowed to {}", found.describe_range()),
    }))
}

/// An alert in one line.
pub(super) fn alert_line(alert: &Alert) -> Markup {
    html! { (badge(alert)) " " (link_with_outcome(alert, &headline(alert))) }
}

/// A link to an alert, and then its culprit and its note.
pub(super) fn link_with_outcome(alert: &Alert, text: &str) -> Markup {
    html! {
        (alert_link(alert, text))
        @if let Some(blame) = blame(alert) { ", " (blame) }
        @if let Some(note) = &alert.note { " " q { (safe_line(note)) } }
    }
}
