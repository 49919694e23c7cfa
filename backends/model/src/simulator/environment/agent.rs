//! The simulated agent, and the artifact storage.

use benchfold_events::{
    AgentTask, ArtifactRequest, Outcome, ProcessReport, SavedArtifacts, Span, Time, Uid,
};

use super::kubelet::PodEvent;
use crate::simulator::history::PodRecord;
use crate::simulator::{Fault, SimEvent, World};

impl World {
    /// A kubelet takes a moment to show an annotation to its pod.
    pub(super) fn announce_start(&mut self, pod: Uid, start: Time) {
        let delay = match self.maybe_inject(Fault::LateStart) {
            true => self.random.millis(4000, 60_000),
            false => self.random.millis(100, 1500),
        };
        self.after(delay, SimEvent::Kubelet(pod, PodEvent::LearnStart(start)));
    }

    pub(super) fn learn_start(&mut self, record: &mut PodRecord, start: Time) {
        match Span::between(start, self.now) {
            delay if delay >= AgentTask::MAX_START_DELAY => {
                self.stop_command(record, ProcessReport::Late(delay), 128);
            }
            _ => {
                let begin = SimEvent::Kubelet(record.uid, PodEvent::Begin);
                self.after(Span::between(self.now, start), begin);
            }
        }
    }

    pub(super) fn stop_command(&mut self, record: &mut PodRecord, why: ProcessReport, code: i32) {
        (record.ended, record.stopped_by_agent) = (Some(self.now), Some(why));
        self.exit(
            record.uid,
            record.containers.first().map(String::as_str),
            code,
            "Error",
        );
    }

    pub(super) fn save_artifacts(&mut self, request: &ArtifactRequest) -> Outcome {
        let pods = request.pods.iter();
        let pods = pods.filter_map(|(_, it)| self.history.pods.get(&it.pod.uid));
        let files = pods.filter(|it| self.has_output(it)).count() as u32;
        let attempt = &request.attempt;
        let saved = self.history.saved.entry(attempt.job.clone()).or_default();
        *saved = files.max(*saved);
        Outcome::Saved(SavedArtifacts {
            url: format!(
                "s3://bucket/{}/{}/{}",
                attempt.namespace, attempt.run, attempt.job
            ),
            files,
            message: String::new(),
        })
    }
}
