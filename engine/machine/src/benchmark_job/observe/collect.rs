//! Reads what an attempt's pods wrote.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{
    Action, Attempt, Combine, Metric, OutputRequest, Parser, Pod, ProcessReport, Reason, Results,
    Span, Time, Uid,
};

use super::{Failure, Observation, Observer, Sample, current_pods, times};
use crate::benchmark_job::pod::{OWN_EXIT_CODES, PodFailure, PodState, has_agent, output_request};
use crate::benchmark_job::sample::{self, PodSample};
use crate::state::{PodOutput, RequestKey};
use crate::status::Report;

/// A failure is reported without its output's tail rather than late.
const MAX_TRIES_FOR_TAIL: u32 = 3;
/// A read that takes longer shows in the status, or is given up if it is only for a tail.
const SLOW_READ_AFTER: Span = Span::seconds(10);

struct Parsed {
    measured: PodSample,
    /// If the tool says that these fail one of its thresholds: its message, and the output's tail.
    threshold_failure: Option<(String, String)>,
}

impl<'s> Observer<'_, 's> {
    /// Fails the attempt, once the end of the failed container's output has been read or given up.
    pub(super) fn fail_with_tail(
        &mut self,
        pod: &Pod,
        measured: &str,
        mut failure: PodFailure,
        sample: Sample,
    ) -> Observation {
        let container = failure.exit.map_or(measured, |it| it.0);
        let (own, has_agent) = (&self.workload.spec.results, has_agent(pod, container));
        let tail = match self.reading(pod) {
            Some(PodOutput::Parsed {
                tail,
                process: Some(report),
                ..
            }) if has_agent => {
                self.explain(&mut failure, pod, report);
                tail.clone()
            }
            Some(PodOutput::Tail(tail) | PodOutput::Parsed { tail, .. }) => tail.clone(),
            None if (own.captures() || has_agent) && !self.is_hard_to_read(pod) => {
                // With the agent, any read may come to count as the step's result.
                let results = if has_agent {
                    own.clone()
                } else {
                    Results::default()
                };
                self.read(pod, container, results, false);
                return Observation::AwaitingRead;
            }
            Some(PodOutput::Gone | PodOutput::Candidates(_)) | None => String::new(),
        };
        Observation::Failed(Failure {
            exit_code: failure.exit.map(|it| it.1.code),
            ..Failure::new(failure.reason, failure.message, tail, sample)
        })
    }

    /// Whether the read keeps failing or is slow. Where time matters, it is then given up.
    fn is_hard_to_read(&mut self, pod: &Pod) -> bool {
        let backoff = self.planner.backoff(&RequestKey::ReadOutput(pod.meta.uid));
        backoff.is_some_and(|it| it.count >= MAX_TRIES_FOR_TAIL) || self.is_slow_to_read(pod)
    }

    fn reading(&self, pod: &Pod) -> Option<&'s PodOutput> {
        let state = self.planner.state;
        state.reading(self.workload.meta.uid, pod.meta.uid)
    }

    fn read_since(&self, pod: &Pod) -> Option<Time> {
        let notes = self.planner.state.notes(self.workload.meta.uid);
        notes.reads.get(&pod.meta.uid).copied()
    }

    fn is_slow_to_read(&mut self, pod: &Pod) -> bool {
        let since = self.read_since(pod).unwrap_or(self.planner.now);
        self.planner.has_waited(since, SLOW_READ_AFTER)
    }

    fn read(&mut self, pod: &Pod, container: &str, results: Results, candidates: bool) {
        let since = self.read_since(pod);
        if since.is_none() {
            let request = OutputRequest {
                candidates,
                ..output_request(self.workload.meta.uid, pod, container, results)
            };
            self.planner.act(Action::ReadOutput(Box::new(request)));
        }
        let since = since.unwrap_or(self.planner.now);
        self.reading_since = Some(self.reading_since.map_or(since, |it| it.min(since)));
    }

    /// Reads each pod as it finishes. `None` until all have, or one has no usable result.
    pub(super) fn collect(
        &mut self,
        finished: &[&(&Pod, PodState)],
        container: &str,
        attempt: &Attempt,
        [completions, replicas]: [u32; 2],
    ) -> Option<Observation> {
        let (mut measured, mut threshold_failure, mut pending) = (Vec::new(), None, None);
        for (pod, state) in finished {
            match self.parsed(pod, state, container, attempt) {
                // Waiting for the other pods would risk that one fails, and the attempt is retried.
                Ok(Parsed {
                    measured: own,
                    threshold_failure: Some((message, tail)),
                }) if finished.len() < completions as usize => {
                    let own = sample::of_single_pod(own.metrics, pod.index);
                    let sample = sample_from(own, [*pod], container);
                    return Some(no_result(message, tail, sample));
                }
                Ok(parsed) => {
                    measured.push(parsed.measured);
                    threshold_failure = threshold_failure.or(parsed.threshold_failure);
                }
                Err(failed @ Observation::Failed(_)) => return Some(failed),
                Err(observation) => pending = Some(observation),
            }
        }
        if finished.len() < completions as usize {
            return None;
        }
        if pending.is_some() {
            return pending;
        }
        let pods = finished.iter().map(|(pod, _)| *pod);
        let candidates = match pods.clone().next().and_then(|pod| self.reading(pod)) {
            Some(PodOutput::Candidates(Ok(candidates))) => candidates.clone(),
            _ => Vec::new(),
        };
        let sample = sample::combine(&measured, replicas).map(|it| Sample {
            candidates,
            ..sample_from(it, pods, container)
        });
        Some(match (sample, threshold_failure) {
            (Ok(sample), None) => Observation::Measured(sample),
            (Ok(sample), Some((message, tail))) => no_result(message, tail, sample),
            (Err(cause), _) => Observation::failed(Reason::NoResult, cause),
        })
    }

    /// What a failed attempt has measured, if a pod gave a whole result and then exited with an
    /// error. Unless all `completions` gave one, only that pod's values count. `urgent` means that
    /// other pods are still running.
    pub(super) fn sample_of_failure(
        &mut self,
        pods: &[&(&Pod, PodState)],
        container: &str,
        attempt: &Attempt,
        completions: u32,
        urgent: bool,
    ) -> Result<Sample, Observation> {
        let has_own_exit_code = |state: &PodState| match state {
            PodState::Failed(it)
                if let (Reason::Error, Some((name, exit))) = (it.reason, it.exit) =>
            {
                name == container && OWN_EXIT_CODES.contains(&exit.code)
            }
            _ => false,
        };
        // `time` also reports on a command that crashed.
        let parser = self.workload.spec.results.parser;
        if parser.is_none_or(|it| it == Parser::Time)
            || !pods.iter().any(|it| has_own_exit_code(&it.1))
        {
            return Ok(Sample::default());
        }
        let (mut measured, mut first, mut pending) = (BTreeMap::new(), None, None);
        let mut is_unread = false;
        for (pod, state) in pods {
            if !has_own_exit_code(state) && !state.is_finished() {
                continue;
            }
            if urgent && self.is_hard_to_read(pod) {
                is_unread |= has_own_exit_code(state);
                continue;
            }
            match self.parsed(pod, state, container, attempt) {
                Ok(parsed) => {
                    if has_own_exit_code(state) || parsed.threshold_failure.is_some() {
                        first.get_or_insert_with(|| (*pod, parsed.measured.metrics.clone()));
                    }
                    measured.entry(pod.index).or_insert((*pod, parsed.measured));
                }
                Err(Observation::Failed(Failure { reason, .. })) => {
                    is_unread |= has_own_exit_code(state) && reason != Reason::NoResult;
                }
                Err(observation) => pending = Some(observation),
            }
        }
        let (None, Some((pod, own))) = (&pending, first) else {
            let nothing = Sample {
                is_unread,
                ..Sample::default()
            };
            return pending.map_or(Ok(nothing), Err);
        };
        let (all, measured): (Vec<_>, Vec<_>) = measured.into_values().unzip();
        let whole = (all.len() == completions as usize)
            .then(|| sample::combine(&measured, self.workload.replicas()).ok());
        Ok(match whole.flatten() {
            Some(metrics) => sample_from(metrics, all, container),
            None => sample_from(sample::of_single_pod(own, pod.index), [pod], container),
        })
    }

    fn parsed(
        &mut self,
        pod: &Pod,
        state: &PodState,
        container: &str,
        attempt: &Attempt,
    ) -> Result<Parsed, Observation> {
        let (start, end) = times(state);
        let start = start.or(attempt.start_time).unwrap_or(pod.meta.created);
        let seconds = (end.unwrap_or(self.planner.now) - start).as_seconds_f64();
        let results = &self.workload.spec.results;

        let (has_agent, mut usage) = (has_agent(pod, container), None);
        let lost = |what: &str| {
            let message = format!(
                "the {what} of pod {} went before it was read",
                pod.meta.name
            );
            Err(Observation::failed(Reason::Lost, message))
        };

        let (own, cause, tail) = match self.reading(pod) {
            _ if results.parser.is_none() && !self.lists_candidates() && !has_agent => {
                Default::default()
            }
            Some(PodOutput::Candidates(listed)) => {
                (PodSample::default(), listed.clone().err(), String::new())
            }
            Some(PodOutput::Parsed {
                tail,
                metrics,
                no_result,
                distributions,
                process,
            }) => {
                match process.as_deref() {
                    Some(ProcessReport::Exited(it)) => usage = Some(it),
                    _ if has_agent => return lost("agent's report"),
                    _ => {}
                }
                let own = PodSample::new(metrics.clone().into(), distributions);
                (own, no_result.clone(), tail.clone())
            }
            Some(PodOutput::Gone) => return lost("output"),
            Some(PodOutput::Tail(_)) | None => return Err(self.ask_for_output(pod, container)),
        };
        let measured = match &cause {
            Some(cause) if own.metrics.is_empty() => Err(cause.clone()),
            _ => own.complete(&results.expect, seconds.max(0.0), usage),
        };
        let measured = measured.map_err(|it| no_result(it, tail.clone(), Sample::default()))?;
        Ok(Parsed {
            measured,
            threshold_failure: cause.map(|cause| (cause, tail)),
        })
    }

    fn lists_candidates(&self) -> bool {
        (self.workload.spec.placement.iter()).any(|it| it.lists_candidates)
    }

    fn ask_for_output(&mut self, pod: &Pod, container: &str) -> Observation {
        let (name, is_slow) = (&pod.meta.name, self.is_slow_to_read(pod));
        let reading = |what: &str| Report::running(format!("reading the output of {what}"));
        let observation = match self.planner.backoff(&RequestKey::ReadOutput(pod.meta.uid)) {
            Some(backoff) => {
                let message = format!("cannot read the output of pod {name}: {}", backoff.message);
                let is_over = backoff.has_failed_for(self.workload.start_timeout());
                match backoff.reason {
                    reason if !is_over => Observation::waiting(reason, message),
                    Reason::Unavailable => return Observation::failed(Reason::Lost, message),
                    // Another attempt would be refused as well.
                    _ => return Observation::failed(Reason::Refused, message),
                }
            }
            // Most reads are quick. The status shows a slow one, or replaces an outdated reason.
            None if !is_slow && self.before.reason.is_none() => Observation::AwaitingRead,
            None if self.workload.completions() > 1 => Observation::InProgress(reading("its pods")),
            None => Observation::InProgress(reading(&format!("pod {name}"))),
        };
        let results = self.workload.spec.results.clone();
        self.read(pod, container, results, self.lists_candidates());
        observation
    }

    /// The sample of a service that is stopped in good health.
    pub(crate) fn service_sample(&self, attempt: &Attempt, job_uid: Uid) -> Sample {
        let duration = Metric {
            combine: Combine::Unknown,
            ..sample::duration_so_far(attempt, self.planner.now)
        };
        let of_object = self.children.custom.iter().flat_map(|it| &it.pods);
        let pods = current_pods(self.children, job_uid).chain(of_object.copied());
        sample_from(vec![duration], pods, &self.workload.container())
    }
}

fn no_result(message: String, tail: String, sample: Sample) -> Observation {
    Observation::Failed(Failure::new(Reason::NoResult, message, tail, sample))
}

fn sample_from<'a>(
    metrics: Vec<Metric>,
    pods: impl IntoIterator<Item = &'a Pod>,
    container: &str,
) -> Sample {
    let (mut nodes, mut images) = (BTreeSet::new(), BTreeSet::new());
    for pod in pods {
        let mut containers = pod.containers.iter();
        let measured = containers.find(|it| it.name == container && !it.image.is_empty());
        nodes.extend(pod.node.clone());
        images.extend(measured.map(|it| it.image.clone()));
    }
    Sample {
        metrics,
        nodes: Vec::from_iter(nodes),
        images: Vec::from_iter(images),
        ..Sample::default()
    }
}
