//! Shortens a timeline: merges repeated rows, and drops generated names.

use benchfold_core::Position;
use benchfold_events::{Kind, Object};
use serde::Serialize;

use crate::describe::noun;
use crate::history::TimelineEntry;

/// Two messages that end in this many equal bytes count as one quoting the other.
const MIN_QUOTE_BYTES: usize = 20;

/// Replaces the names of a job's Jobs and pods with "the Job" and "the pod", except where the text
/// introduces them.
pub(crate) fn shorten(text: &str, workloads: &[&Object]) -> String {
    let mut text = text.to_owned();
    if let Some((start, rest)) = text.split_once("; waiting for ")
        && rest.ends_with(" to go")
    {
        text = start.to_owned();
    }
    // Each refusal names a different pod that was never created, so repeats would not be merged.
    if let Some((start, rest)) = text.split_once("Error creating: pods \"")
        && let Some((_, cause)) = rest.split_once("\" is forbidden: ")
    {
        text = format!("{start}{cause}");
    }
    if !text.starts_with("create ") && !text.ends_with(" exists") {
        for object in workloads {
            let noun = noun(object.kind());
            let named = format!("{noun} {}", object.meta().name);
            text = text.replace(&named, &format!("the {noun}"));
        }
    }
    text
}

/// An entry as it is shown, with its repeats merged into it.
#[derive(Serialize)]
pub(crate) struct TimelineRow {
    /// The Scenario, Run or step that the entry concerns.
    pub(crate) about: String,
    #[serde(flatten)]
    pub(crate) entry: TimelineEntry,
    pub(crate) count: usize,
    #[serde(skip)]
    pub(crate) repeats: Vec<Position>,
}

pub(crate) fn append(timeline: &mut Vec<TimelineRow>, mut line: TimelineRow) {
    let entry = &mut line.entry;
    if let Some(last) = timeline.last_mut()
        && (last.entry.position, &last.about) == (entry.position, &line.about)
        && (last.entry.text.as_str(), entry.text.as_str()) == ("delete the Job", "delete the pod")
        && last.entry.outcome == entry.outcome
    {
        return last.entry.text.push_str(" and its pod");
    }
    let mut recent = timeline.iter().rev().take(3);
    if let Some((head, message)) = entry.text.split_once("): ").filter(|_| entry.is_status)
        && recent.any(|earlier| {
            (earlier.about == line.about || line.about == Kind::Run.to_string())
                && have_same_ending(&earlier.entry.text, message)
        })
    {
        entry.text = format!("{head})");
    }
    // A new attempt separates the rows before it from those after it.
    let is_create =
        |it: &TimelineRow| it.entry.outcome.is_none() && it.entry.text.starts_with("create ");
    let same = (timeline.iter_mut().rev().take(2))
        .take_while(|earlier| !is_create(earlier))
        .find(|earlier| {
            (&earlier.about, &earlier.entry.text, &earlier.entry.outcome)
                == (&line.about, &entry.text, &entry.outcome)
        });
    let Some(earlier) = same else {
        return timeline.push(line);
    };
    earlier.count += 1;
    earlier.repeats.push(entry.position);
}

fn have_same_ending(one: &str, other: &str) -> bool {
    let pairs = one.bytes().rev().zip(other.bytes().rev());
    pairs.take_while(|(a, b)| a == b).count() >= MIN_QUOTE_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_of_two_pods_read_alike() {
        let refusal = |pod| format!(r#"Error creating: pods "{pod}" is forbidden: exceeded quota"#);
        for pod in ["load-vwksd", "load-vscbn"] {
            assert_eq!(shorten(&refusal(pod), &[]), "exceeded quota");
        }
    }
}
