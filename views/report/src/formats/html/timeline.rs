//! The plot of a Run's attempts.

use std::collections::BTreeSet;

use benchfold_events::{Attempt, Reason, Time};
use maud::Markup;

use crate::data::{Report, jobs};
use crate::plot::{self, Bar, Lane, Marker, figure};

const MAX_LANES: usize = 24;

/// Every attempt on a time axis. What still runs reaches up to `now`.
pub(super) fn plot(report: &Report, now: Option<Time>) -> Option<Markup> {
    let statuses = report.jobs.iter().filter_map(|job| job.status.as_ref());
    let attempts = || statuses.clone().flat_map(|status| &status.attempts);
    let start = attempts().map(|attempt| attempt.due_time).min()?;
    let known = attempts().flat_map(|it| [it.start_time, it.end.as_ref().map(|end| end.time)]);
    let now = known.chain([now]).flatten().max().unwrap_or(start);
    let mut lanes: Vec<Lane> = Vec::new();
    for (job, label) in report.jobs.iter().zip(lane_labels(report)) {
        let attempts = job.status.iter().flat_map(|status| &status.attempts);
        let bars = attempts.flat_map(|attempt| bars(attempt, start, now));
        match lanes.iter_mut().find(|lane| lane.label == label) {
            Some(lane) => lane.bars.extend(bars),
            None => lanes.push(Lane {
                label,
                bars: bars.collect(),
            }),
        }
    }
    let legend = [
        (Marker::WAIT, "Waiting"),
        (Marker::GOOD, "Succeeded"),
        (Marker::BAD, "Failed"),
        (Marker::WARNING, "Stopped"),
        (Marker::SERIES[0], "Running"),
    ];
    let mut legend = Vec::from(legend.map(|(marker, name)| (marker, name.to_owned())));
    let bars = || lanes.iter().flat_map(|it| &it.bars);
    legend.retain(|(marker, _)| bars().any(|it| it.marker == *marker));
    let note = format!("from {}", start.format("%F %T UTC"));
    Some(figure("Attempts", &note, &legend, plot::timeline(&lanes)))
}

/// The label of each job's lane. If there are too many, repetitions share a lane, or whole steps.
fn lane_labels(report: &Report) -> Vec<String> {
    for describe in [jobs::describe, jobs::describe_series] {
        let labels = Vec::from_iter(report.jobs.iter().map(|job| describe(&report.spec, job)));
        if BTreeSet::from_iter(&labels).len() <= MAX_LANES {
            return labels;
        }
    }
    Vec::from_iter(report.jobs.iter().map(|job| jobs::step(job).to_owned()))
}

fn bars(attempt: &Attempt, start: Time, now: Time) -> impl Iterator<Item = Bar> {
    let end = attempt.end.as_ref().map_or(now, |end| end.time);
    let begin = attempt.start_time.unwrap_or(end);
    let marker = match attempt.end.as_ref().map(|end| end.reason) {
        None => attempt.start_time.map(|_| Marker::SERIES[0]),
        Some(None) => Some(Marker::GOOD),
        Some(Some(it)) if Reason::STOPS.contains(&it) => Some(Marker::WARNING),
        Some(Some(_)) => Some(Marker::BAD),
    };
    let bar = |from: Time, to: Time, marker| Bar {
        from: (from - start).as_seconds_f64(),
        to: (to - start).as_seconds_f64(),
        marker,
    };
    let wait = (attempt.due_time < begin).then(|| bar(attempt.due_time, begin, Marker::WAIT));
    itertools::chain(wait, marker.map(|marker| bar(begin, end, marker)))
}
