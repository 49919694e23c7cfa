//! The event log around one record, with the decisions and the state there; and any one object.

use std::collections::BTreeMap;

use benchfold_core::Position;
use benchfold_events::{Kind, Phase, Uid};
use benchfold_report::Badge;
use benchfold_text::{safe, safe_line};
use itertools::Itertools;
use maud::{Markup, html};

use super::layout::{PageContext, link};
use crate::frame::{Page, table};
use crate::log_index::RecordSummary;

const RECORDS_AFTER: usize = 3;
const MAX_ROWS: usize = 50;

pub(super) fn log(context: &PageContext) -> Option<Page> {
    let position = context.state.position();
    let mut made = context.state.recent_decisions().map(|it| it.position);
    let previous = made.rfind(|it| Some(*it) < position);
    let (later, next) = context.state.next_records(RECORDS_AFTER);
    let rows = html! {
        @for it in context.state.recent_records().chain(&later) {
            @let number = it.position;
            @let current = (Some(number) == position).then_some("true");
            tr.later[Some(number) > position] aria-current=[current] {
                td.number { (record(number)) }
                td.name { @if let Some(at) = it.at { (at.format("%T%.3f")) } }
                td.name { (safe_line(&it.about)) }
                td { (safe_line(&it.text)) }
            }
        }
    };
    let content = html! {
        h1 { "Event log" }
        @if position.is_none() {
            p.card { "No record so far." }
        } @else {
            nav aria-label="Decisions" {
                @for (text, to) in [("Previous decision", previous), ("Next decision", next)] {
                    @match to {
                        Some(to) => a href=(link("events", "", Some(to))) { (text) },
                        None => span.muted { (text) },
                    }
                }
            }
            (table(&[">Record", "Time", "About", "What happened"], rows))
            @if let Some(last) = context.state.recent_decisions().next_back() { (decisions(last)) }
            (state(context))
        }
    };
    Some(Page::new("Event log", content))
}

fn record(position: Position) -> Markup {
    html! { a href=(link("events", "", Some(position))) { (position) } }
}

fn decisions(summary: &RecordSummary) -> Markup {
    let (position, decisions) = (summary.position, &summary.decisions);
    let rows = html! {
        @for it in decisions.iter().take(MAX_ROWS) {
            tr {
                td.name { (safe_line(&it.about)) }
                td { (safe_line(&it.text)) }
                td.number { @match it.cause { Some(at) => { "record " (record(at)) } None => "a timer" } }
            }
        }
    };
    html! {
        h2 { "Latest decisions " span.muted { "in record " (record(position)) } }
        (table(&["For", "Decision", ">Because of"], rows))
        (more(decisions.len()))
    }
}

fn more(count: usize) -> Markup {
    html! { @if count > MAX_ROWS { p.muted { "And " (count - MAX_ROWS) " more." } } }
}

/// Unfinished work comes first, then the newest. BenchmarkJobs that succeeded are only counted.
fn state(context: &PageContext) -> Markup {
    let mut objects = context.state.live_objects();
    let mut counts = BTreeMap::<Kind, BTreeMap<_, usize>>::new();
    for it in &objects {
        let of_kind = counts.entry(it.summary.kind).or_default();
        *of_kind.entry(it.summary.phase).or_default() += 1;
    }
    objects
        .retain(|it| (it.summary.kind, it.summary.phase) != (Kind::BenchmarkJob, Phase::Succeeded));
    objects.reverse();
    objects.sort_by_key(|it| (it.summary.phase.is_final(), it.summary.kind));
    let rows = html! {
        @for it in objects.iter().take(MAX_ROWS) {
            @let status = it.object().and_then(|it| it.common().cloned()).unwrap_or_default();
            tr {
                td { (it.summary.kind) }
                td.name { (context.anchor(it.summary)) }
                td { (Badge::from(it.summary.phase)) }
                td { @if let Some(why) = status.reason { (why) ": " } (safe_line(status.message)) }
            }
        }
    };
    html! {
        h2 { "State" }
        @if counts.is_empty() { p.muted { "None of Benchfold's objects exists at this record." } }
        nav #counts aria-label="Counts" {
            @for (kind, phases) in counts {
                @let mut phases = phases.iter().map(|(phase, count)| format!("{count} {phase}"));
                span { b { (kind) } " " (phases.join(", ")) }
            }
        }
        @if !objects.is_empty() { (table(&["Kind", "Name", "Phase", "Message"], rows)) }
        (more(objects.len()))
    }
}

pub(super) fn object(context: &PageContext) -> Option<Page> {
    let (object, is_deleted) = context.state.object(Uid::parse(context.id())?)?;
    let title = format!("{} {}", object.kind(), object.meta().name);
    let phase = object.common().map(|it| it.phase).unwrap_or_default();
    let content = html! {
        h1 { (safe_line(&title)) " " (Badge::from(phase)) }
        @if is_deleted { p.muted { "It has been deleted; this is how it was last seen." } }
        pre.manifest { (safe(format_args!("{:#}", object.to_manifest()))) }
    };
    Some(Page::new(&title, content))
}
