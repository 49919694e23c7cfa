//! How long a BenchmarkJob, plain Job or plain pod was queued, starting, running and collecting.

use benchfold_core::Time;
use benchfold_events::{Attempt, BenchmarkJob, Kind, Metric, Object, Span};
use serde::Serialize;

use crate::clock::Clock;
use crate::history::{History, TrackedObject};
use crate::lineage::belongs_to;
use crate::milestones::{Milestone, Milestones};

/// What a pod was doing. While several pods differ, the stage declared last gets the time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum PodStage {
    /// Reading the output, and waiting for the pods to go or their Job to end.
    Collecting,
    /// Until it has a node: back-off, quotas, queueing systems and the scheduler.
    Queued,
    Starting,
    Running,
}

/// In seconds, over all attempts. A part is absent if its start or its end is not known.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct StageDurations {
    queued: Option<f64>,
    starting: Option<f64>,
    running: Option<f64>,
    collecting: Option<f64>,
}

#[derive(Clone, Copy)]
struct AttemptWindow {
    begin: Option<Time>,
    /// When the controller ended it, whatever its pods did after that.
    end: Option<Time>,
    /// When the next attempt began, or the job ended.
    close: Option<Time>,
}

#[derive(Default)]
struct StageTimer {
    /// The time of the last record, if the source has a clock.
    now: Option<Time>,
    /// Each time that a pod entered (+1) or left (-1) a stage.
    changes: Vec<(Time, PodStage, i32)>,
    unknown: Vec<PodStage>,
}

const UNKNOWN: Milestone = Milestone::Reached(None);

impl StageDurations {
    pub(crate) fn parts(self) -> [Option<f64>; 4] {
        [self.queued, self.starting, self.running, self.collecting]
    }

    pub(crate) fn measure(unit: &TrackedObject, history: &History) -> Self {
        let (workloads, clock) = (history.workloads(unit), history.clock);
        let mut timer = StageTimer {
            now: clock.observed_at(history.end),
            ..StageTimer::default()
        };
        let own = unit.milestones;
        let whole = AttemptWindow {
            begin: own.created.time(),
            end: None,
            close: match own.ended {
                Milestone::NotReached => timer.now,
                Milestone::Reached(time) => time,
            },
        };
        match &unit.object {
            Object::BenchmarkJob(job) if !unit.attempts().is_empty() => {
                timer.add_attempts(job, whole, &workloads, clock)
            }
            Object::Pod(_) => timer.add(own, whole),
            _ => {
                let pods = workloads.iter().filter(|it| it.kind() == Kind::Pod);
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
                pods.into_iter().for_each(|pod| timer.add(pod, whole));
            }
        }
        timer.finish()
    }
}

/// Milestones for an attempt whose pods were not observed, such as those of another operator.
fn milestones_from_status(job: &BenchmarkJob, attempt: &Attempt, had_no_pod: bool) -> Milestones {
    let Some(start) = attempt.start_time else {
        let unknown_if = |is_unknown| match is_unknown {
            true => UNKNOWN,
            false => Milestone::NotReached,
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
        started: Milestone::Reached(Some(start)),
        ended: end.map_or(Milestone::NotReached, |end| Milestone::Reached(Some(end))),
        ..Milestones::default()
    }
}

impl StageTimer {
    fn add_attempts(
        &mut self,
        job: &BenchmarkJob,
        whole: AttemptWindow,
        workloads: &[&TrackedObject],
        clock: Clock,
    ) {
        let attempts = job.status.as_ref().map_or(&[][..], |it| &it.attempts);
        let mut begin = attempts.first().map(|first| first.due_time);
        for (index, attempt) in attempts.iter().enumerate() {
            let own = (workloads.iter()).filter(|it| belongs_to(&it.object, attempt));
            let (pods, jobs): (Vec<&TrackedObject>, Vec<_>) =
                own.partition(|it| it.kind() == Kind::Pod);
            let mut pods = Vec::from_iter(pods.iter().map(|pod| pod.milestones));
            if pods.is_empty() {
                let was_watched = clock == Clock::Controller
                    && attempt.kind.is_none()
                    && (attempt.job_uid.is_none() || !jobs.is_empty());
                pods.push(milestones_from_status(job, attempt, was_watched));
            }
            let end = attempt.end.as_ref().map(|end| end.time);
            let close = attempts.get(index + 1).map_or(whole.close, |next| {
                let stopped = pods.iter().map(|pod| pod.ended.time()).fold(end, Ord::max);
                stopped.min(Some(next.due_time))
            });
            (pods.into_iter()).for_each(|pod| self.add(pod, AttemptWindow { begin, end, close }));
            begin = close;
        }
    }

    fn add(&mut self, pod: Milestones, window: AttemptWindow) {
        let ended = match (pod.ended.time(), window.end) {
            (_, None) => pod.ended,
            (own, Some(end)) => Milestone::Reached(Some(own.map_or(end, |own| own.min(end)))),
        };
        let stages = [
            (PodStage::Queued, Milestone::Reached(window.begin)),
            (PodStage::Starting, pod.scheduled),
            (PodStage::Running, pod.started),
            (PodStage::Collecting, ended),
        ];
        let (stages, mut times): (Vec<_>, Vec<_>) = (stages.into_iter())
            .filter(|(_, it)| *it != Milestone::NotReached)
            .map(|(stage, it)| (stage, it.time()))
            .unzip();
        times.push(match ended {
            Milestone::NotReached => self.now,
            Milestone::Reached(time) => window.close.map(|close| time.unwrap_or(close).max(close)),
        });
        // Forces the times into order, since clocks differ and some are truncated to the second.
        let mut latest = Time::MAX_UTC;
        for time in times.iter_mut().rev().flatten() {
            latest = latest.min(*time);
            *time = window.begin.unwrap_or(latest).max(latest);
        }
        for (index, stage) in stages.into_iter().enumerate() {
            if times[index].zip(times[index + 1]).is_none() {
                self.unknown.push(stage);
            }
            // A stage of unknown length covers all that it could, so that no other gets that time.
            let from = times[..=index].iter().rev().flatten().next();
            let to = times[index + 1..].iter().flatten().next();
            self.changes.extend([
                (*from.unwrap_or(&Time::MIN_UTC), stage, 1),
                (*to.unwrap_or(&Time::MAX_UTC), stage, -1),
            ]);
        }
    }

    fn finish(mut self) -> StageDurations {
        self.changes.sort_unstable();
        let (mut pods, mut seconds) = ([0; 4], [0.0; 4]);
        for [(from, stage, change), (to, ..)] in self.changes.array_windows() {
            pods[*stage as usize] += change;
            if let Some(stage) = pods.iter().rposition(|count| *count > 0) {
                seconds[stage] += (*to - *from).as_seconds_f64();
            }
        }
        let of =
            |stage: PodStage| (!self.unknown.contains(&stage)).then(|| seconds[stage as usize]);
        StageDurations {
            queued: of(PodStage::Queued),
            starting: of(PodStage::Starting),
            running: of(PodStage::Running),
            collecting: of(PodStage::Collecting),
        }
    }
}
