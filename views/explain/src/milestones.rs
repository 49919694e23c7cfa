//! When an object was created, got a node, started and ended.

use benchfold_core::Time;
use benchfold_events::{ContainerState, Object, Pod, PodPhase, Span};

use crate::clock::Clock;

/// What is seen later than this after it happened was not seen as it happened.
const USUAL_DELAY: Span = Span::seconds(2);

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Milestone {
    #[default]
    Ahead,
    /// With its time, if that is known.
    Passed(Option<Time>),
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
            Self::Ahead => None,
            Self::Passed(time) => time,
        }
    }

    /// Only the first time counts.
    pub(crate) fn pass(&mut self, time: Option<Time>) {
        if *self == Self::Ahead {
            *self = Self::Passed(time);
        }
    }
}

impl Milestones {
    pub(crate) fn see(&mut self, object: &Object, clock: Clock, at: Time) {
        let created = object.meta().creation_time();
        let is_late = |stated: Option<Time>| stated.is_some_and(|it| it + USUAL_DELAY < at);
        let was_listed = self.created == Milestone::Ahead && is_late(created);
        let when = |stated: Option<Time>| match stated {
            Some(stated) if clock == Clock::Controller => Some(refined(stated, at)),
            Some(_) => stated,
            None => clock.seen(at).filter(|_| !was_listed),
        };
        self.created.pass(when(created));
        let end = match object {
            Object::BenchmarkJob(job) => (job.status.as_ref())
                .filter(|status| status.standing.phase.is_final())
                .map_or(Milestone::Ahead, |it| Milestone::Passed(it.completion_time)),
            Object::Job(job) if job.end.is_some() => Milestone::Passed(job.ended),
            Object::Pod(pod) => {
                let start = start_of(pod);
                let scheduled = pod.scheduled.filter(|_| pod.unscheduled.is_none());
                if pod.node.is_some() || scheduled.is_some() || start != Milestone::Ahead {
                    let is_known = scheduled.is_some() || !is_late(start.time());
                    self.scheduled.pass(when(scheduled).filter(|_| is_known));
                }
                if let Milestone::Passed(stated) = start {
                    self.started.pass(when(stated).filter(|_| !pod.restarted));
                }
                end_of(pod)
            }
            _ => Milestone::Ahead,
        };
        // A container that is restarted ends again.
        self.ended = match (end, self.ended) {
            (Milestone::Ahead, _) => Milestone::Ahead,
            (Milestone::Passed(stated), Milestone::Passed(known)) if stated <= known => self.ended,
            (Milestone::Passed(stated), _) => Milestone::Passed(when(stated)),
        };
    }
}

/// As the pod states it.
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
        true => Milestone::Passed(starts.into_iter().flatten().min()),
        false => Milestone::Ahead,
    }
}

/// As the pod states it.
fn end_of(pod: &Pod) -> Milestone {
    if !pod.has_stopped() {
        return Milestone::Ahead;
    }
    let ends = (pod.containers.iter()).filter_map(|container| match &container.state {
        ContainerState::Waiting(_) => None,
        ContainerState::Running(_) => Some(None),
        ContainerState::Exited(exit) => Some(exit.finished),
    });
    let ends: Option<Vec<Time>> = ends.collect();
    Milestone::Passed(ends.and_then(|ends| ends.into_iter().max()))
}

/// The cluster's times are cut to the second, so the time at which the controller saw a thing is
/// better, as far as it lies within that second and unless it was seen late.
fn refined(stated: Time, seen: Time) -> Time {
    let is_exact = stated.timestamp_subsec_nanos() != 0;
    if is_exact || stated + USUAL_DELAY < seen {
        stated
    } else {
        seen.min(stated + Span::seconds(1))
    }
}
