//! Chooses from a history what a tired person needs.

use std::collections::BTreeSet;

use benchfold_core::Time;
use benchfold_events::{Kind, Object, Phase, Placement, Reason, Standing, Uid};
use benchfold_machine::{Controller, standing_of_job, standing_of_pod};
use benchfold_replay::Gaps;
use benchfold_report::jobs;
use serde::Serialize;

use crate::condense::{self, Line};
use crate::durations::Split;
use crate::history::{Cause, History, Subject, job_status, scenario_of};
use crate::output_tails::Tail;

/// A Run of more jobs than this shows only the troubled ones, and at most this many.
const MOST_JOBS_SHOWN: usize = 6;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    #[serde(flatten)]
    pub(crate) heading: Heading,
    pub(crate) namespace: String,
    /// Of a Scenario: the Runs before the one in the timeline.
    pub(crate) earlier_runs: Vec<Heading>,
    pub(crate) timeline: Vec<Line>,
    /// Every job of the timeline's Runs.
    pub(crate) jobs: Vec<JobAccount>,
    #[serde(skip_serializing_if = "Gaps::is_empty")]
    pub gaps: Gaps,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Heading {
    pub(crate) kind: String,
    pub(crate) name: String,
    pub(crate) phase: Option<Phase>,
    pub(crate) reason: Option<Reason>,
    pub(crate) message: String,
    pub(crate) is_deleted: bool,
    /// When, if that is known.
    pub(crate) deleted: Option<Time>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct JobAccount {
    #[serde(flatten)]
    pub(crate) heading: Heading,
    pub(crate) about: String,
    pub(crate) seconds: Split,
    pub(crate) attempts: usize,
    /// Of the last attempt that failed.
    output_tail: String,
    /// Of each attempt, unless the job simply succeeded.
    pub(crate) outputs: Vec<Tail>,
    pub(crate) in_timeline: bool,
}

impl Account {
    /// `end` is the time of the log's last record.
    pub fn of(
        history: &History,
        machine: &Controller,
        root: Uid,
        end: Time,
        all: bool,
        gaps: Gaps,
    ) -> Self {
        let mut family: Vec<&Subject> = history
            .subjects
            .values()
            .filter(|subject| subject.ancestors.root == root)
            .collect();
        family.sort_by_key(|subject| {
            (
                subject.object.meta().created,
                placement(subject).map(|place| place.index),
            )
        });
        let mut runs: Vec<&Subject> = family
            .iter()
            .copied()
            .filter(|subject| subject.object.kind() == Kind::Run)
            .collect();
        runs.sort_by_key(|run| match &run.object {
            Object::Run(run) => run.spec.get().map_or(0, |spec| spec.number),
            _ => 0,
        });
        let latest = if all { None } else { runs.pop() };
        family.retain(|subject| {
            latest.is_none_or(|latest| {
                subject.ancestors.run.is_none() || subject.ancestors.run == latest.ancestors.run
            })
        });

        let units: Vec<&Subject> = family
            .iter()
            .copied()
            .filter(|subject| subject.ancestors.unit == Some(subject.object.meta().uid))
            .collect();
        let shows_all = all || units.len() <= MOST_JOBS_SHOWN;
        let shown = units
            .iter()
            .filter(|unit| shows_all || is_troubled(unit))
            .filter_map(|unit| unit.ancestors.unit);
        let shown: BTreeSet<Uid> = shown
            .take(if all { usize::MAX } else { MOST_JOBS_SHOWN })
            .collect();
        let is_shown = |subject: &&&Subject| {
            subject
                .ancestors
                .unit
                .is_none_or(|unit| shown.contains(&unit))
        };
        let visible: BTreeSet<Uid> = family
            .iter()
            .filter(is_shown)
            .map(|subject| subject.object.meta().uid)
            .collect();
        // What the Scenario did before its previous Run began belongs to earlier Runs.
        let since = runs
            .last()
            .filter(|_| !all)
            .map(|previous| previous.object.meta().uid);
        let since = since.and_then(|previous| {
            history
                .moments
                .iter()
                .position(|moment| moment.subject == Some(previous))
        });

        let mut timeline: Vec<Line> = Vec::new();
        for moment in &history.moments[since.unwrap_or(0)..] {
            let subject = moment.subject.and_then(|uid| history.subjects.get(&uid));
            let is_first = timeline.is_empty() && moment.subject == Some(root);
            let belongs = moment
                .subject
                .map_or(!timeline.is_empty(), |uid| visible.contains(&uid));
            let is_hidden_start = !shows_all
                && moment.outcome.is_none()
                && moment.text.starts_with("create BenchmarkJob");
            if !belongs || !all && (moment.routine && !is_first || is_hidden_start) {
                continue;
            }
            let unit = subject.map(|subject| {
                (subject.ancestors.unit)
                    .and_then(|unit| history.subjects.get(&unit))
                    .unwrap_or(subject)
            });
            let mut line = Line {
                about: unit.map(|it| about(it, history)).unwrap_or_default(),
                moment: moment.clone(),
                count: 1,
                repeats: Vec::new(),
            };
            if all {
                timeline.push(line);
                continue;
            }
            let workloads = unit.into_iter().flat_map(|unit| history.workloads(unit));
            let workloads: Vec<_> = workloads.map(|it| &it.object).collect();
            line.moment.text = condense::shorten(&moment.text, &workloads);
            // A cause that was counted as a repeat is found under its first line.
            if let Some(Cause::Record(cause)) = &mut line.moment.cause
                && let Some(first) = timeline.iter().rfind(|it| it.repeats.contains(cause))
            {
                *cause = first.moment.position;
            }
            condense::append(&mut timeline, line);
        }
        // Restarts after the end are of no interest.
        while timeline
            .pop_if(|line| line.moment.subject.is_none())
            .is_some()
        {}

        let heading = |subject: &Subject| heading(subject, history, machine);
        let job = |unit: &Subject| {
            let status = job_status(&unit.object);
            let attempts = status.map_or(&[][..], |status| &status.attempts);
            let mut ends = attempts.iter().filter_map(|attempt| attempt.end.as_ref());
            let shows_output = all || ends.any(|end| end.reason.is_some());
            JobAccount {
                heading: heading(unit),
                about: about(unit, history),
                seconds: Split::of(unit, &history.workloads(unit), history.clock, end),
                attempts: attempts.len(),
                output_tail: status.map(|it| it.output_tail.clone()).unwrap_or_default(),
                outputs: Vec::from_iter(unit.outputs.tails().filter(|_| shows_output)),
                in_timeline: shown.contains(&unit.object.meta().uid),
            }
        };
        let root = history.subjects.get(&root);
        Self {
            heading: root.map(heading).unwrap_or_default(),
            namespace: root
                .map(|root| root.object.meta().namespace.clone())
                .unwrap_or_default(),
            earlier_runs: runs.into_iter().filter(|_| !all).map(heading).collect(),
            timeline,
            jobs: units.into_iter().map(job).collect(),
            gaps,
        }
    }
}

/// A Job or pod has no status of ours, and is judged as a plain one.
fn status_of(subject: &Subject, history: &History, machine: &Controller) -> Option<Standing> {
    match &subject.object {
        Object::Pod(pod) => Some(standing_of_pod(machine, pod)),
        Object::Job(job) => {
            let pods = history.subjects.values().filter_map(|it| match &it.object {
                Object::Pod(pod) if pod.job == Some(job.meta.uid) => Some(&**pod),
                _ => None,
            });
            let mut job = job.clone();
            if subject.is_deleted {
                job.meta.deleting.get_or_insert_default();
            }
            Some(standing_of_job(machine, &job, &pods.collect::<Vec<_>>()))
        }
        ours => ours.standing().cloned(),
    }
}

fn heading(subject: &Subject, history: &History, machine: &Controller) -> Heading {
    let status = status_of(subject, history, machine);
    Heading {
        kind: subject.object.kind().to_string(),
        name: subject.object.meta().name.clone(),
        phase: status.as_ref().map(|it| it.phase),
        reason: status.as_ref().and_then(|it| it.reason),
        message: status.map(|it| it.message).unwrap_or_default(),
        is_deleted: subject.is_deleted,
        deleted: subject.deleted,
    }
}

fn placement(subject: &Subject) -> Option<&Placement> {
    match &subject.object {
        Object::BenchmarkJob(job) => jobs::placement(job),
        _ => None,
    }
}

/// A Run's job has the name that reports give it.
fn about(subject: &Subject, history: &History) -> String {
    match &subject.object {
        Object::BenchmarkJob(job) if placement(subject).is_some() => {
            let run = (subject.ancestors.run).and_then(|run| history.subjects.get(&run));
            let scenario = (subject.scenario.clone()).or_else(|| scenario_of(&run?.object));
            jobs::describe(&scenario.unwrap_or_default(), job)
        }
        other => other.kind().to_string(),
    }
}

fn is_troubled(unit: &Subject) -> bool {
    let Object::BenchmarkJob(job) = &unit.object else {
        return true;
    };
    unit.has_waited
        || job.status.as_ref().is_none_or(|status| {
            status.standing.phase != Phase::Succeeded || status.attempts.len() > 1
        })
}
