//! The pages of all Profiles, and of one.

use benchfold_events::{IndicatorStatus, Kind, Object, ProfileStatus};
use benchfold_report::html::time;
use benchfold_report::jobs::explain;
use benchfold_report::plot::{Estimate, Line, Lines, Width, figure, gallery, spark, time_labels};
use benchfold_report::quantity::Quantity;
use benchfold_report::{Mark, Tone};
use benchfold_text::safe_line;
use maud::{Markup, html};

use super::layout::{Page, Visit, table};
use crate::log_index::Sighting;

/// Of each Profile, in the list of all.
const MOST_INDICATORS: usize = 8;

fn status(seen: Sighting) -> ProfileStatus {
    match seen.object() {
        Some(Object::Profile(profile)) => profile.status.unwrap_or_default(),
        _ => ProfileStatus::default(),
    }
}

pub(super) fn all(visit: &Visit) -> Option<Page> {
    let mut profiles = visit.moment.objects(|it| it.kind == Kind::Profile);
    profiles.retain(|it| !it.is_gone());
    profiles.sort_by_key(|it| (&it.life.namespace, &it.life.name));
    let content = html! {
        h1 { "Profiles" }
        @if profiles.is_empty() {
            p.card { "No Profile so far. A Scenario gets one with " code { "spec.profile" } "." }
        }
        @for seen in profiles {
            @let status = status(seen);
            h2 {
                (visit.anchor(seen.life)) " " span.muted { (safe_line(&seen.life.namespace)) }
                @if let Some(level) = status.level { " " (Mark::from(level)) }
            }
            (indicators(&status, MOST_INDICATORS))
        }
    };
    Some(Page::new("Profiles", content))
}

pub(super) fn one(visit: &Visit) -> Option<Page> {
    let seen = visit.named(Kind::Profile)?;
    let (status, title) = (status(seen), format!("Profile {}", seen.life.name));
    let plots = status.indicators.iter().filter(|it| it.history.len() > 1);
    let content = html! {
        h1 { (safe_line(&title)) @if let Some(level) = status.level { " " (Mark::from(level)) } }
        p.muted {
            "In namespace " (safe_line(&seen.life.namespace)) "."
            @if seen.is_gone() { " It has been deleted." }
        }
        nav { a href=(visit.link("object", &seen.life.uid.to_string())) { "Manifest" } }
        (indicators(&status, usize::MAX))
        (gallery(&Vec::from_iter(plots), |it, width| history(it, width)))
    };
    Some(Page::new(&title, content))
}

/// The troubled ones come first.
fn indicators(status: &ProfileStatus, most: usize) -> Markup {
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
        @for it in all.iter().take(most) {
            tr {
                td { (safe_line(&it.name)) div.muted { (safe_line(&it.source)) } }
                td {
                    @if let Some(level) = it.level { (Mark::from(level)) " " }
                    @if it.regressed { (Mark::new("Regressed", Tone::Bad)) " " }
                    @if it.stale { (Mark::new("Stale", Tone::Doubtful)) }
                    div.muted { (safe_line(&it.message)) }
                }
                @for value in [it.current, it.targets.ideal, it.targets.broken] {
                    td.number { @if let Some(v) = value { (safe_line(Quantity::new(v, &it.unit))) } }
                }
                @let values = Vec::from_iter(it.history.iter().map(|point| point.value));
                td { @if values.len() > 1 { (spark(&values)) } }
                td.muted { @if let Some(at) = it.time { (time(at)) } }
            }
        }
    };
    html! {
        @if status.standing.reason.is_some() {
            p.card.doubtful { (safe_line(explain(&status.standing))) }
        }
        @if all.is_empty() { p.muted { "No indicator so far." } } @else { (table(&headings, rows)) }
        @if all.len() > most { p.muted { "Its own page has " (all.len() - most) " more." } }
    }
}

fn history(indicator: &IndicatorStatus, width: Width) -> Markup {
    let points = indicator.history.iter().map(|point| Estimate {
        value: point.value,
        ..Estimate::default()
    });
    let times = Vec::from_iter(indicator.history.iter().map(|point| point.time));
    let bounds = [
        indicator.targets.ideal.map(|it| ("ideal", it)),
        indicator.targets.broken.map(|it| ("broken", it)),
    ];
    let plot = Lines {
        unit: &indicator.unit,
        categories: time_labels(&times),
        lines: vec![Line::new(String::new(), points.enumerate().collect()).with_shifts()],
        bounds: bounds.into_iter().flatten().collect(),
    };
    figure(&indicator.name, &indicator.source, &[], plot.draw(width))
}
