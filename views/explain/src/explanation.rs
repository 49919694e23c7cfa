//! Builds the answer of `explain` from a history: a short timeline, and a summary of each job.

use std::collections::BTreeSet;

use benchfold_core::Time;
use benchfold_events::{Kind, Object, Phase, Placement, Reason, Uid};
use benchfold_machine::{Controller, status_of_job, status_of_pod};
use benchfold_replay::Gaps;
use benchfold_report::jobs;
use itertools::Itertools;
use serde::Serialize;

use crate::condense::{self, TimelineRow};
use crate::durations::StageDurations;
use crate::history::{Cause, History, TrackedObject, job_status, scenario_of};
use crate::output_tails::OutputTail;

/// A Run with more jobs than this shows only those that had problems, and at most this many.
const MAX_JOBS_SHOWN: usize = 6;

/// One object's status, timeline and jobs. It prints as text, and serialises for `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    #[serde(flatten)]
    pub(crate) summary: ObjectSummary,
    pub(crate) namespace: String,
    /// For a Scenario: the Runs before the one in the timeline.
    pub(crate) earlier_runs: Vec<ObjectSummary>,
    pub(crate) timeline: Vec<TimelineRow>,
    /// Every job of the timeline's Runs.
    pub(crate) jobs: Vec<JobSummary>,
    /// Where the recording lacks events.
    #[serde(skip_serializing_if = "Gaps::is_empty")]
    pub gaps: Gaps,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ObjectSummary {
    pub(crate) kind: String,
    pub(crate) name: String,
    pub(crate) phase: Option<Phase>,
    pub(crate) reason: Option<Reason>,
    pub(crate) message: String,
    pub(crate) is_deleted: bool,
    pub(crate) deleted: Option<Time>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct JobSummary {
    #[serde(flatten)]
    pub(crate) summary: ObjectSummary,
    pub(crate) about: String,
    pub(crate) seconds: StageDurations,
    pub(crate) attempts: usize,
    /// The end of the output of the last attempt that failed.
    output_tail: String,
    /// The end of each attempt's output. Empty if no attempt failed, except with `--all`.
    pub(crate) outputs: Vec<OutputTail>,
    pub(crate) in_timeline: bool,
}

impl Explanation {
    /// Explains the object `root`. With `all`, earlier Runs and routine entries are kept, and
    /// nothing is shortened.
    pub fn new(mut history: History, machine: &Controller, root: Uid, all: bool) -> Self {
        history.sort();
        let gaps = std::mem::take(&mut history.gaps);
        let history = &history;
        let mut related = history.objects.values().collect_vec();
        related.retain(|it| it.ancestors.root == root);
        related.sort_by_key(|it| (it.object.meta().created, placement(it).map(|it| it.index)));
        let mut runs = related.clone();
        runs.retain(|it| it.kind() == Kind::Run);
        runs.sort_by_key(|run| match &run.object {
            Object::Run(run) => run.spec.get().map_or(0, |spec| spec.number),
            _ => 0,
        });
        if all {
            runs.clear();
        } else if let Some(latest) = runs.pop() {
            related.retain(|it| [None, latest.ancestors.run].contains(&it.ancestors.run));
        }

        let mut units = related.clone();
        units.retain(|it| it.ancestors.unit == Some(it.uid()));
        let shows_all = all || units.len() <= MAX_JOBS_SHOWN;
        let shown: BTreeSet<Uid> = (units.iter())
            .filter(|unit| shows_all || had_problems(unit))
            .map(|unit| unit.uid())
            .take(if all { usize::MAX } else { MAX_JOBS_SHOWN })
            .collect();
        related.retain(|it| it.ancestors.unit.is_none_or(|unit| shown.contains(&unit)));
        let visible = BTreeSet::from_iter(related.iter().map(|it| it.uid()));
        // What the Scenario did before its previous Run began belongs to earlier Runs.
        let since = runs.last().and_then(|previous| {
            (history.entries.iter()).position(|it| it.subject == Some(previous.uid()))
        });

        let mut timeline: Vec<TimelineRow> = Vec::new();
        for entry in &history.entries[since.unwrap_or(0)..] {
            let is_first = timeline.is_empty() && entry.subject == Some(root);
            let belongs =
                (entry.subject).map_or(!timeline.is_empty(), |uid| visible.contains(&uid));
            let is_hidden_start = !shows_all
                && entry.outcome.is_none()
                && entry.text.starts_with("create BenchmarkJob");
            if !belongs || !all && (entry.is_routine && !is_first || is_hidden_start) {
                continue;
            }
            let subject = history.get(entry.subject);
            let unit = subject.map(|it| history.get(it.ancestors.unit).unwrap_or(it));
            let mut line = TimelineRow {
                about: unit.map(|it| about(it, history)).unwrap_or_default(),
                entry: entry.clone(),
                count: 1,
                repeats: Vec::new(),
            };
            if all {
                timeline.push(line);
                continue;
            }
            let workloads = unit.into_iter().flat_map(|unit| history.workloads(unit));
            let workloads: Vec<_> = workloads.map(|it| &it.object).collect();
            line.entry.text = condense::shorten(&entry.text, &workloads);
            // A cause that was merged into an earlier row is cited by that row's record.
            if let Some(Cause::Record(cause)) = &mut line.entry.cause
                && let Some(first) = timeline.iter().rfind(|it| it.repeats.contains(cause))
            {
                *cause = first.entry.position;
            }
            condense::append(&mut timeline, line);
        }
        // Controller restarts after the object's last entry are of no interest.
        while timeline.pop_if(|it| it.entry.subject.is_none()).is_some() {}

        let summary = |subject: &TrackedObject| summary(subject, history, machine);
        let job = |unit: &TrackedObject| {
            let status = job_status(&unit.object);
            let mut ends = unit.attempts().iter().filter_map(|it| it.end.as_ref());
            let shows_output = all || ends.any(|end| end.reason.is_some());
            JobSummary {
                summary: summary(unit),
                about: about(unit, history),
                seconds: StageDurations::measure(unit, history),
                attempts: unit.attempts().len(),
                output_tail: status.map(|it| it.output_tail.clone()).unwrap_or_default(),
                outputs: Vec::from_iter(unit.outputs.tails().filter(|_| shows_output)),
                in_timeline: shown.contains(&unit.uid()),
            }
        };
        let root = history.objects.get(&root);
        Self {
            summary: root.map(summary).unwrap_or_default(),
            namespace: root.map_or(String::new(), |it| it.object.meta().namespace.clone()),
            earlier_runs: runs.into_iter().map(summary).collect(),
            timeline,
            jobs: units.into_iter().map(job).collect(),
            gaps,
        }
    }
}

fn summary(subject: &TrackedObject, history: &History, machine: &Controller) -> ObjectSummary {
    // A Job or pod has no Benchfold status, so the machine derives one.
    let status = match &subject.object {
        Object::Pod(pod) => Some(status_of_pod(machine, pod)),
        Object::Job(job) => {
            let pods = history.objects.values().filter_map(|it| match &it.object {
                Object::Pod(pod) if pod.job == Some(job.meta.uid) => Some(&**pod),
                _ => None,
            });
            let mut job = job.clone();
            if subject.is_deleted {
                job.meta.deleting.get_or_insert_default();
            }
            Some(status_of_job(machine, &job, &pods.collect::<Vec<_>>()))
        }
        ours => ours.common().cloned(),
    };
    ObjectSummary {
        kind: subject.kind().to_string(),
        name: subject.object.meta().name.clone(),
        phase: status.as_ref().map(|it| it.phase),
        reason: status.as_ref().and_then(|it| it.reason),
        message: status.map(|it| it.message).unwrap_or_default(),
        is_deleted: subject.is_deleted,
        deleted: subject.deleted,
    }
}

fn placement(subject: &TrackedObject) -> Option<&Placement> {
    match &subject.object {
        Object::BenchmarkJob(job) => jobs::placement(job),
        _ => None,
    }
}

/// The ABOUT column: a Run's job is named as in reports, and any other object by its kind.
fn about(subject: &TrackedObject, history: &History) -> String {
    match &subject.object {
        Object::BenchmarkJob(job) if placement(subject).is_some() => {
            let run = history.get(subject.ancestors.run);
            let scenario = (subject.scenario.clone()).or_else(|| scenario_of(&run?.object));
            jobs::describe(&scenario.unwrap_or_default(), job)
        }
        other => other.kind().to_string(),
    }
}

fn had_problems(unit: &TrackedObject) -> bool {
    let Object::BenchmarkJob(job) = &unit.object else {
        return true;
    };
    let has_succeeded = jobs::common_status(job).is_some_and(|it| it.phase == Phase::Succeeded);
    unit.has_waited || !has_succeeded || unit.attempts().len() > 1
}
