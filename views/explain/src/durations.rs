//! Where the time of one BenchmarkJob, plain Job or plain pod went.

use benchfold_core::Time;
use benchfold_events::{Attempt, BenchmarkJob, Metric, Object, Span};
use serde::Serialize;

use crate::clock::Clock;
use crate::history::Subject;
use crate::lineage::is_of;
use crate::milestones::{Milestone, Milestones};

/// What a pod was doing. Where several pods differ, the last of these counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// Reading the output, and waiting for the pods to go or their Job to end.
    Collecting,
    /// Until it has a node: back-off, quotas, queueing systems and the scheduler.
    Queued,
    Starting,
    Running,
}

/// In seconds, over all attempts. A part is absent if its start or its end is not known.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Split {
    queued: Option<f64>,
    starting: Option<f64>,
    running: Option<f64>,
    collecting: Option<f64>,
}

/// The time of one attempt.
#[derive(Clone, Copy)]
struct Window {
    begin: Option<Time>,
    /// When the controller ended it, whatever its pods did after that.
    end: Option<Time>,
    /// When the next began, or the job was over.
    close: Option<Time>,
}

#[derive(Default)]
struct Stopwatch {
    /// The source's last time, if it has a clock.
    now: Option<Time>,
    /// When one pod more, or one less, was in a stage.
    changes: Vec<(Time, Stage, i32)>,
    unknown: Vec<Stage>,
}

const UNKNOWN: Milestone = Milestone::Passed(None);

impl Split {
    pub(crate) fn parts(self) -> [Option<f64>; 4] {
        [self.queued, self.starting, self.running, self.collecting]
    }

    /// `workloads` are the Jobs and pods of `unit`, and `last` is the time of the last record.
    pub(crate) fn of(unit: &Subject, workloads: &[&Subject], clock: Clock, last: Time) -> Self {
        let mut stopwatch = Stopwatch {
            now: clock.seen(last),
            ..Stopwatch::default()
        };
        let own = unit.milestones;
        let whole = Window {
            begin: own.created.time(),
            end: None,
            close: match own.ended {
                Milestone::Ahead => stopwatch.now,
                Milestone::Passed(time) => time,
            },
        };
        match &unit.object {
            Object::BenchmarkJob(job) if !attempts(job).is_empty() => {
                stopwatch.add_attempts(job, whole, workloads, clock)
            }
            Object::Pod(_) => stopwatch.add(own, whole),
            _ => {
                let pods = workloads.iter();
                let pods = pods.filter(|it| matches!(it.object, Object::Pod(_)));
                let mut pods = Vec::from_iter(pods.map(|pod| pod.milestones));
                // A recording may lack the pods. A log would have them.
                pods.extend(pods.is_empty().then_some(match clock {
                    Clock::Controller => Milestones {
                        ended: own.ended,
                        ..Milestones::default()
                    },
                    Clock::Recorder | Clock::None => Milestones {
                        created: UNKNOWN,
                        scheduled: UNKNOWN,
                        started: UNKNOWN,
                        ended: UNKNOWN,
                    },
                }));
                pods.into_iter().for_each(|pod| stopwatch.add(pod, whole));
            }
        }
        stopwatch.split()
    }
}

fn attempts(job: &BenchmarkJob) -> &[Attempt] {
    job.status.as_ref().map_or(&[], |status| &status.attempts)
}

/// What the status says of an attempt whose pods were not seen, such as those of another operator.
fn stand_in(job: &BenchmarkJob, attempt: &Attempt, had_no_pod: bool) -> Milestones {
    let Some(start) = attempt.start_time else {
        let unknown_if = |is_unknown| {
            if is_unknown {
                UNKNOWN
            } else {
                Milestone::Ahead
            }
        };
        return Milestones {
            scheduled: unknown_if(!had_no_pod),
            // Another operator may run its work without a pod that is ever looked at.
            started: unknown_if(attempt.kind.is_some()),
            ..Milestones::default()
        };
    };
    // The attempt's own end is later by as long as the controller took to read the output.
    let has_one_pod = job.spec.get().is_ok_and(|spec| spec.completions.is_none());
    let status = job.status.as_ref();
    let status = status.filter(|it| has_one_pod && it.attempts.last() == Some(attempt));
    let seconds = status.and_then(|status| status.metrics.get(Metric::DURATION));
    let end = seconds.map(|seconds| start + Span::millis((seconds * 1e3) as u64));
    Milestones {
        scheduled: UNKNOWN,
        started: Milestone::Passed(Some(start)),
        ended: end.map_or(Milestone::Ahead, |end| Milestone::Passed(Some(end))),
        ..Milestones::default()
    }
}

impl Stopwatch {
    fn add_attempts(
        &mut self,
        job: &BenchmarkJob,
        whole: Window,
        workloads: &[&Subject],
        clock: Clock,
    ) {
        let attempts = attempts(job);
        let mut begin = attempts.first().map(|first| first.due_time);
        for (index, attempt) in attempts.iter().enumerate() {
            let own = workloads.iter().filter(|it| is_of(&it.object, attempt));
            let (pods, jobs): (Vec<&Subject>, Vec<_>) =
                own.partition(|it| matches!(it.object, Object::Pod(_)));
            let mut pods = Vec::from_iter(pods.iter().map(|pod| pod.milestones));
            if pods.is_empty() {
                let was_watched = clock == Clock::Controller
                    && attempt.kind.is_none()
                    && (attempt.job_uid.is_none() || !jobs.is_empty());
                pods.push(stand_in(job, attempt, was_watched));
            }
            let end = attempt.end.as_ref().map(|end| end.time);
            let close = attempts.get(index + 1).map_or(whole.close, |next| {
                let stopped = pods.iter().map(|pod| pod.ended.time()).fold(end, Ord::max);
                stopped.min(Some(next.due_time))
            });
            (pods.into_iter()).for_each(|pod| self.add(pod, Window { begin, end, close }));
            begin = close;
        }
    }

    fn add(&mut self, pod: Milestones, window: Window) {
        let ended = match (pod.ended.time(), window.end) {
            (_, None) => pod.ended,
            (own, Some(end)) => Milestone::Passed(Some(own.map_or(end, |own| own.min(end)))),
        };
        let stages = [
            (Stage::Queued, Milestone::Passed(window.begin)),
            (Stage::Starting, pod.scheduled),
            (Stage::Running, pod.started),
            (Stage::Collecting, ended),
        ];
        let passed = stages.into_iter().filter(|it| it.1 != Milestone::Ahead);
        let (stages, mut times): (Vec<_>, Vec<_>) =
            passed.map(|(stage, it)| (stage, it.time())).unzip();
        times.push(match ended {
            Milestone::Ahead => self.now,
            Milestone::Passed(time) => window.close.map(|close| time.unwrap_or(close).max(close)),
        });
        // Clocks differ, and some are cut to the second.
        let mut latest = Time::MAX_UTC;
        for time in times.iter_mut().rev().flatten() {
            latest = latest.min(*time);
            *time = window.begin.unwrap_or(latest).max(latest);
        }
        for (index, stage) in stages.into_iter().enumerate() {
            if times[index].zip(times[index + 1]).is_none() {
                self.unknown.push(stage);
            }
            // An unknown stage takes all that it may have, so that this counts for no other.
            let from = times[..=index].iter().rev().flatten().next();
            let to = times[index + 1..].iter().flatten().next();
            self.changes.extend([
                (*from.unwrap_or(&Time::MIN_UTC), stage, 1),
                (*to.unwrap_or(&Time::MAX_UTC), stage, -1),
            ]);
        }
    }

    fn split(mut self) -> Split {
        self.changes.sort_unstable();
        let (mut pods, mut seconds) = ([0; 4], [0.0; 4]);
        for [(from, stage, change), (to, ..)] in self.changes.array_windows() {
            pods[*stage as usize] += change;
            if let Some(stage) = pods.iter().rposition(|count| *count > 0) {
                seconds[stage] += (*to - *from).as_seconds_f64();
            }
        }
        let of = |stage: Stage| (!self.unknown.contains(&stage)).then(|| seconds[stage as usize]);
        Split {
            queued: of(Stage::Queued),
            starting: of(Stage::Starting),
            running: of(Stage::Running),
            collecting: of(Stage::Collecting),
        }
    }
}
