//! The pages of all Profiles, and of one.

use benchfold_events::{IndicatorStatus, Kind, Object, ProfileStatus};
use benchfold_report::html::time;
use benchfold_report::jobs::reason_and_message;
use benchfold_report::plot::{Estimate, LineChart, Series, gallery, sparkline, time_labels};
use benchfold_report::quantity::Quantity;
use benchfold_report::{Badge, Tone};
use benchfold_text::safe_line;
use maud::{Markup, html};

use super::layout::PageContext;
use crate::frame::{Page, table};
use crate::log_index::ObjectState;

/// Per Profile, on the page that lists all Profiles.
const MAX_INDICATORS: usize = 8;

fn status(object: ObjectState) -> ProfileStatus {
    match object.object() {
        Some(Object::Profile(profile)) => profile.status.unwrap_or_default(),
        _ => ProfileStatus::default(),
    }
}

pub(super) fn all(context: &PageContext) -> Option<Page> {
    let mut profiles = context.state.objects(|it| it.kind == Kind::Profile);
    profiles.retain(|it| !it.is_deleted());
    profiles.sort_by_key(|it| (&it.summary.namespace, &it.summary.name));
    let content = html! {
        h1 { "Profiles" }
        @if profiles.is_empty() {
            p.card { "No Profile so far. A Scenario gets one with " code { "spec.profile" } "." }
        }
        @for object in profiles {
            @let status = status(object);
            h2 {
                (context.anchor(object.summary)) " " span.muted { (safe_line(&object.summary.namespace)) }
                @if let Some(level) = status.level { " " (Badge::from(level)) }
            }
            (indicators(&status, MAX_INDICATORS))
        }
    };
    Some(Page::new("Profiles", content))
}

pub(super) fn one(context: &PageContext) -> Option<Page> {
    let object = context.find(Kind::Profile)?;
    let (status, title) = (status(object), format!("Profile {}", object.summary.name));
    let plots = status.indicators.iter().filter(|it| it.history.len() > 1);
    let content = html! {
        h1 { (safe_line(&title)) @if let Some(level) = status.level { " " (Badge::from(level)) } }
        p.muted {
            "In namespace " (safe_line(&object.summary.namespace)) "."
            @if object.is_deleted() { " It has been deleted." }
        }
        nav { a href=(context.link("object", &object.summary.uid.to_string())) { "Manifest" } }
        (indicators(&status, usize::MAX))
        (gallery(plots.map(history)))
    };
    Some(Page::new(&title, content))
}

/// A table of at most `limit` indicators, with the regressed and broken ones first.
fn indicators(status: &ProfileStatus, limit: usize) -> Markup {
    let mut all = Vec::from_iter(&status.indicators);
    all.sort_by_key(|it| std::cmp::Reverse((it.regressed, it.level)));
    let headings = [
        "Indicator",
        "State",
        ">Current",
        ">Ideal",
        ">Broken",
        "Trend",
        "Measured",
    ];
    let rows = html! {
        @for it in all.iter().take(limit) {
            tr {
                td { (safe_line(&it.name)) div.muted { (safe_line(&it.source)) } }
                td {
                    @if let Some(level) = it.level { (Badge::from(level)) " " }
                    @if it.regressed { (Badge::new("Regressed", Tone::Bad)) " " }
                    @if it.stale { (Badge::new("Stale", Tone::Warning)) }
                    div.muted { (safe_line(&it.message)) }
                }
                @for (label, value) in [("Current", it.current), ("Ideal", it.targets.ideal), ("Broken", it.targets.broken)] {
                    td.number data-label=(label) { @if let Some(v) = value { (safe_line(Quantity::new(v, &it.unit))) } }
                }
                @let values = Vec::from_iter(it.history.iter().map(|point| point.value));
                td { (sparkline(&values)) }
                td.muted { @if let Some(at) = it.time { (time(at)) } }
            }
        }
    };
    html! {
        @if status.common.reason.is_some() {
            p.card.doubtful { (safe_line(reason_and_message(&status.common))) }
        }
        @if all.is_empty() { p.muted { "No indicator so far." } } @else { (table(&headings, rows)) }
        @if all.len() > limit { p.muted { "Its own page has " (all.len() - limit) " more." } }
    }
}

fn history(indicator: &IndicatorStatus) -> Markup {
    let points = indicator.history.iter().map(|it| Estimate::from(it.value));
    let times = Vec::from_iter(indicator.history.iter().map(|point| point.time));
    let ideal = indicator.targets.ideal.map(|it| ("ideal".to_owned(), it));
    let broken = indicator.targets.broken.map(|it| ("broken".to_owned(), it));
    let plot = LineChart {
        unit: &indicator.unit,
        categories: time_labels(&times),
        lines: vec![Series::new(String::new(), points.enumerate().collect()).with_shifts()],
        bounds: ideal.into_iter().chain(broken).collect(),
    };
    plot.figure(&indicator.name, &indicator.source)
}
