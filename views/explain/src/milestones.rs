//! When an object was created, got a node, started and ended.

use benchfold_core::Time;
use benchfold_events::{ContainerState, Object, Pod, PodPhase, Span};

use crate::clock::Clock;

/// A change that is observed later than this was not watched live, but found by a list.
const MAX_WATCH_DELAY: Span = Span::seconds(2);

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Milestone {
    #[default]
    NotReached,
    /// The time is `None` if it is unknown.
    Reached(Option<Time>),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Milestones {
    pub(crate) created: Milestone,
    pub(crate) scheduled: Milestone,
    pub(crate) started: Milestone,
    pub(crate) ended: Milestone,
}

impl Milestone {
    pub(crate) fn time(self) -> Option<Time> {
        match self {
            Self::NotReached => None,
            Self::Reached(time) => time,
        }
    }

    /// Later calls change nothing.
    pub(crate) fn reach(&mut self, time: Option<Time>) {
        if *self == Self::NotReached {
            *self = Self::Reached(time);
        }
    }
}

impl Milestones {
    pub(crate) fn update(&mut self, object: &Object, clock: Clock, at: Time) {
        let created = object.meta().creation_time();
        let is_late = |stated: Option<Time>| stated.is_some_and(|it| it + MAX_WATCH_DELAY < at);
        let was_listed = self.created == Milestone::NotReached && is_late(created);
        let when = |stated: Option<Time>| match stated {
            Some(stated) if clock == Clock::Controller => Some(refine_time(stated, at)),
            Some(_) => stated,
            None => clock.observed_at(at).filter(|_| !was_listed),
        };
        self.created.reach(when(created));
        let end = match object {
            Object::BenchmarkJob(job) => match &job.status {
                Some(it) if it.common.phase.is_final() => Milestone::Reached(it.completion_time),
                _ => Milestone::NotReached,
            },
            Object::Job(job) if job.end.is_some() => Milestone::Reached(job.ended),
            Object::Pod(pod) => {
                let start = start_of(pod);
                let scheduled = pod.scheduled.filter(|_| pod.unscheduled.is_none());
                if pod.node.is_some() || scheduled.is_some() || start != Milestone::NotReached {
                    let is_known = scheduled.is_some() || !is_late(start.time());
                    self.scheduled.reach(when(scheduled).filter(|_| is_known));
                }
                if let Milestone::Reached(stated) = start {
                    self.started.reach(when(stated).filter(|_| !pod.restarted));
                }
                end_of(pod)
            }
            _ => Milestone::NotReached,
        };
        // A container that is restarted ends again.
        self.ended = match (end, self.ended) {
            (Milestone::NotReached, _) => Milestone::NotReached,
            (Milestone::Reached(stated), Milestone::Reached(known)) if stated <= known => {
                self.ended
            }
            (Milestone::Reached(stated), _) => Milestone::Reached(when(stated)),
        };
    }
}

/// When the first container started, by the pod's own timestamps.
fn start_of(pod: &Pod) -> Milestone {
    let own = pod.containers.iter().filter(|container| !container.init);
    let starts = Vec::from_iter(own.filter_map(|container| match &container.state {
        ContainerState::Waiting(_) => None,
        ContainerState::Running(since) => Some(Some(*since)),
        // It could not be started.
        ContainerState::Exited(exit) if exit.started.is_none() && exit.finished.is_some() => None,
        ContainerState::Exited(exit) => Some(exit.started),
    }));
    let has_run = pod.restarted || matches!(pod.phase, PodPhase::Running | PodPhase::Succeeded);
    match has_run || !starts.is_empty() {
        true => Milestone::Reached(starts.into_iter().flatten().min()),
        false => Milestone::NotReached,
    }
}

/// When the last container exited, by the pod's own timestamps.
fn end_of(pod: &Pod) -> Milestone {
    if !pod.has_stopped() {
        return Milestone::NotReached;
    }
    let ends = (pod.containers.iter()).filter_map(|container| match &container.state {
        ContainerState::Waiting(_) => None,
        ContainerState::Running(_) => Some(None),
        ContainerState::Exited(exit) => Some(exit.finished),
    });
    let ends: Option<Vec<Time>> = ends.collect();
    Milestone::Reached(ends.and_then(|ends| ends.into_iter().max()))
}

/// The cluster truncates its times to the second, so the time at which the controller saw a change
/// is more precise. That time is capped at the end of the stated second, and ignored if it is late.
fn refine_time(stated: Time, seen: Time) -> Time {
    let is_exact = stated.timestamp_subsec_nanos() != 0;
    if is_exact || stated + MAX_WATCH_DELAY < seen {
        stated
    } else {
        seen.min(stated + Span::seconds(1))
    }
}
