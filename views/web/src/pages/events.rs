//! The event log around one record, with the decisions and the state there; and any one object.

use std::collections::BTreeMap;

use benchfold_core::Position;
use benchfold_events::{Kind, Uid};
use benchfold_report::Mark;
use benchfold_text::{safe, safe_line};
use maud::{Markup, html};

use super::layout::{Page, Visit, link, table};
use crate::log_index::Sighting;

const RECORDS_BEFORE: usize = 9;
const RECORDS_AFTER: usize = 3;
const MOST_ROWS: usize = 50;

pub(super) fn log(visit: &Visit) -> Option<Page> {
    let position = visit.moment.position();
    let (made, to_come) = visit.moment.decisive();
    let previous = made.iter().rfind(|it| Some(**it) < position);
    let rows = html! {
        @for (number, it) in visit.moment.records(RECORDS_BEFORE, RECORDS_AFTER) {
            @let current = (Some(number) == position).then_some("true");
            tr.later[Some(number) > position] aria-current=[current] {
                td.number { (record(number)) }
                td { @if let Some(at) = it.at { (at.format("%T%.3f")) } }
                td.name { (safe_line(it.about)) }
                td { (safe_line(it.text)) }
            }
        }
    };
    let content = html! {
        h1 { "Event log" }
        @if position.is_none() {
            p.card { "No record so far." }
        } @else {
            nav aria-label="Decisions" {
                @for (text, to) in [("Previous decision", previous), ("Next decision", to_come.first())] {
                    @match to {
                        Some(to) => a href=(link("events", "", Some(*to))) { (text) },
                        None => span.muted { (text) },
                    }
                }
            }
            (table(&[">Record", "Time", "About", "What happened"], rows))
            @if let Some(last) = made.last() { (decisions(visit, *last)) }
            (state(visit))
        }
    };
    Some(Page::new("Event log", content))
}

fn record(position: Position) -> Markup {
    html! { a href=(link("events", "", Some(position))) { (position) } }
}

fn decisions(visit: &Visit, position: Position) -> Markup {
    let telling = visit.moment.moved_to(position).telling();
    let decisions = telling.map(|it| it.decisions).unwrap_or_default();
    let rows = html! {
        @for it in decisions.iter().take(MOST_ROWS) {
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
    html! { @if count > MOST_ROWS { p.muted { "And " (count - MOST_ROWS) " more." } } }
}

/// Unfinished work comes first, then the newest. BenchmarkJobs that succeeded are only counted.
fn state(visit: &Visit) -> Markup {
    let mut objects = visit.moment.objects(|_| true);
    objects.retain(|it| !it.is_gone());
    let mut counts = BTreeMap::<Kind, BTreeMap<_, usize>>::new();
    for it in &objects {
        let of_kind = counts.entry(it.life.kind).or_default();
        *of_kind.entry(it.phase()).or_default() += 1;
    }
    let is_routine = |it: &Sighting| it.life.kind == Kind::BenchmarkJob && it.has_succeeded();
    objects.retain(|it| !is_routine(it));
    objects.reverse();
    objects.sort_by_key(|it| (it.phase().is_final(), it.life.kind));
    let rows = html! {
        @for it in objects.iter().take(MOST_ROWS) {
            @let status = it.object().and_then(|it| it.standing().cloned()).unwrap_or_default();
            tr {
                td { (it.life.kind) }
                td.name { (visit.anchor(it.life)) }
                td { (Mark::from(it.phase())) }
                td { @if let Some(why) = status.reason { (why) ": " } (safe_line(status.message)) }
            }
        }
    };
    html! {
        h2 { "State" }
        @if counts.is_empty() { p.muted { "None of Benchfold's objects exists at this record." } }
        nav #counts aria-label="Counts" {
            @for (kind, phases) in counts {
                @let phases = phases.iter().map(|(phase, count)| format!("{count} {phase}"));
                span { b { (kind) } " " (Vec::from_iter(phases).join(", ")) }
            }
        }
        @if !objects.is_empty() { (table(&["Kind", "Name", "Phase", "Message"], rows)) }
        (more(objects.len()))
    }
}

pub(super) fn object(visit: &Visit) -> Option<Page> {
    let uid = Uid::parse(visit.id())?;
    let seen = visit.moment.objects(|it| it.uid == uid).pop()?;
    let title = format!("{} {}", seen.life.kind, seen.life.name);
    let content = html! {
        h1 { (safe_line(&title)) " " (Mark::from(seen.phase())) }
        @if seen.is_gone() { p.muted { "It has been deleted; this is how it was last seen." } }
        pre.manifest { (safe(format_args!("{:#}", seen.object()?.to_manifest()))) }
    };
    Some(Page::new(&title, content))
}
