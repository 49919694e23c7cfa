//! The simulated scheduler and kubelet, which start, disrupt and end each pod.

use std::collections::BTreeMap;
use std::sync::Arc;

use benchfold_events::{
    Cause, Container, ContainerState, Exit, ImageDigest, Pod, PodPhase, PodTemplate, ProcessReport,
    Reason, Span, Time, Uid, keys,
};

use super::output::is_broken_build;
use crate::simulator::history::PodRecord;
use crate::simulator::{Fault, SimEvent, World};
use crate::{KubeletCommand, Propagation};

const SERVER: &str = "injected-server";
const HELPER: &str = "injected-helper";

/// How long pods take when nothing goes wrong.
#[derive(Clone, Debug, Default)]
pub struct PodTimings {
    /// From a pod's creation to its container's start.
    pub start_up: Span,
    /// How long a measured container runs, unless `steps` says otherwise.
    pub step: Span,
    /// How long the measured container runs, by the step's name.
    pub steps: BTreeMap<String, Span>,
    /// By how many percent each of these times may be shorter or longer.
    pub spread_percent: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum PodEvent {
    Schedule,
    FailMount,
    Start,
    /// The agent reads the common start.
    LearnStart(Time),
    /// The agent starts the command, or stops it at the timeout.
    Begin,
    TimeOut,
    Ready,
    End,
    Disrupt(Fault),
    /// The container with this name exits with this code.
    Exit(&'static str, i32),
    Crash,
    Kill,
    Remove,
}

fn cause(reason: &str) -> Cause {
    Cause::bounded(reason, "")
}

fn containers(names: &[String], state: &ContainerState) -> Vec<Container> {
    let container = |name: &String| Container {
        name: name.clone(),
        init: false,
        sidecar: false,
        digest: None,
        image: String::new(),
        state: state.clone(),
        last_exit: None,
    };
    names.iter().map(container).collect()
}

/// Ends the container with this name, or all of them, and the pod once none is left.
fn end_containers(pod: &mut Pod, name: Option<&str>, code: i32, reason: &str, now: Time) {
    let mut all_succeeded = !pod.containers.is_empty();
    for container in &mut pod.containers {
        if let ContainerState::Running(since) = container.state
            && name.is_none_or(|it| it == container.name)
        {
            container.state = ContainerState::Exited(Exit {
                code,
                cause: cause(reason),
                started: Some(since),
                finished: Some(now),
            });
        }
        all_succeeded &= matches!(&container.state, ContainerState::Exited(exit) if exit.code == 0);
    }
    pod.ready &= name == Some(HELPER);
    if name.is_none() || pod.has_stopped() {
        pod.phase = match all_succeeded {
            true => PodPhase::Succeeded,
            false => PodPhase::Failed,
        };
    }
}

impl World {
    pub(crate) fn run_kubelet_command(&mut self, command: KubeletCommand) {
        match command {
            KubeletCommand::Start { pod, template } => drop(self.admit_pod(pod, &template)),
            KubeletCommand::Stop { pod, grace_seconds } => {
                let max = 2000.min(u64::from(grace_seconds) * 1000);
                let mut delay = self.random.millis(0, max);
                if grace_seconds > 0 && self.maybe_inject(Fault::SlowStop) {
                    delay = self.random.delay(120);
                }
                self.after(delay, SimEvent::Kubelet(pod, PodEvent::Kill));
            }
            KubeletCommand::Forget { pod } => {
                if let Some(record) = self.history.pods.get_mut(&pod) {
                    record.ended.get_or_insert(self.now);
                }
            }
        }
    }

    fn jitter(&mut self, span: Span) -> Span {
        let spread = span.as_millis() / 100 * self.timings.spread_percent.min(100);
        let max = span.as_millis().saturating_add(spread);
        self.random.millis(span.as_millis() - spread, max)
    }

    fn inject_first_of<const N: usize>(&mut self, faults: [Fault; N]) -> Option<Fault> {
        faults.into_iter().find(|fault| self.maybe_inject(*fault))
    }

    fn admit_pod(&mut self, uid: Uid, template: &PodTemplate) -> Option<()> {
        let pod = self.cluster.pod(uid)?;
        let (job, index) = (pod.job?, pod.index);
        let has_agent = pod.meta.annotation(keys::AGENT).is_some();
        let benchmark_job = Uid::parse(pod.meta.label(keys::OWNER_UID)?)?;
        let spec = Arc::clone(self.history.specs.get(&benchmark_job)?);
        let template = template.fields();
        let listed = template.get("spec")?["containers"].as_array()?;
        let names = listed.iter().filter_map(|it| it["name"].as_str());
        let mut containers: Vec<String> = names.map(str::to_owned).collect();
        containers.sort_by_key(|name| Some(name) != spec.container.as_ref());
        let first = containers.first().map(String::as_str);
        let measured = listed.iter().find(|it| it["name"].as_str() == first)?;
        let image = measured["image"].as_str().unwrap_or_default().to_owned();
        for (fault, name) in [
            (Fault::Sidecar, "injected-proxy"),
            (Fault::ServerCrash, SERVER),
            (Fault::Helper, HELPER),
        ] {
            if self.maybe_inject(fault) {
                containers.push(name.to_owned());
            }
        }
        let mut planned_fault = self.inject_first_of([
            Fault::Error,
            Fault::MissedThreshold,
            Fault::InitError,
            Fault::OutOfMemory,
            Fault::Hang,
            Fault::NoResult,
        ]);
        if self
            .bisected_build(benchmark_job)
            .is_some_and(|it| is_broken_build(it.1))
            || self.is_overtaxed(benchmark_job) == Some(true)
        {
            planned_fault = Some(Fault::Error);
        }
        if planned_fault.is_none() && spec.service {
            planned_fault = self.inject_first_of([Fault::ServiceEnd]);
        }
        let marker = self.random.next() >> 24;
        let required = "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution";
        let terms = template
            .get("spec")?
            .pointer(required)
            .map(|it| &it["nodeSelectorTerms"]);
        let pinned = terms.and_then(|it| it[0]["matchFields"][0]["values"][0].as_str());
        if pinned.is_some() {
            self.history.cover("pinned pod");
        }
        // Builds that are compared have two kinds of node to land on.
        let has_build = spec.placement.iter().any(|it| it.build.is_some());
        let free = if has_build && marker.is_multiple_of(2) {
            "other-node"
        } else {
            "node"
        };
        let record = PodRecord {
            uid,
            job,
            benchmark_job,
            index,
            spec,
            marker: marker as f64,
            node: pinned.unwrap_or(free).to_owned(),
            has_agent,
            planned_fault,
            created: self.now,
            image: (image, measured["imagePullPolicy"] != "Never"),
            output_lost: self.maybe_inject(Fault::LostOutput),
            disturbed_until: self.now,
            containers,
            ..PodRecord::default()
        };
        self.history.job_pods.entry(job).or_default().push(uid);
        self.history.pods.insert(uid, record);
        self.after(Span::millis(10), SimEvent::Kubelet(uid, PodEvent::Schedule));
        Some(())
    }

    pub(crate) fn advance_pod(&mut self, uid: Uid, event: PodEvent) {
        // The record is taken out of the map, so that both it and the world can be changed.
        let Some(mut record) = self.history.pods.remove(&uid) else {
            // The pod was deleted before the kubelet admitted it.
            return self.cluster.confirm_removal(self.timestamp(), uid);
        };
        let is_live = self.cluster.is_live_pod(uid);
        let is_running = is_live && record.is_running();
        match event {
            PodEvent::Schedule if is_live => self.schedule_pod(uid, &mut record),
            PodEvent::FailMount if is_live => self.cluster.warn(uid, cause("FailedMount")),
            PodEvent::Start if is_live => self.start_pod(uid, &mut record),
            PodEvent::LearnStart(time) if is_running => self.learn_start(&mut record, time),
            PodEvent::Begin if is_running => self.begin_command(uid, &mut record),
            PodEvent::TimeOut if is_running => {
                self.stop_command(&mut record, ProcessReport::TimedOut, 143);
            }
            PodEvent::Ready if record.is_running() => {
                self.cluster.update_pod(uid, |it| it.ready = true)
            }
            PodEvent::End if record.is_running() => {
                (record.ended, record.ran_to_end) = (Some(self.now), true);
                record.tuned = record.tuned.min(self.is_tuned_for(&record));
                let (code, reason) = match record.planned_fault {
                    Some(Fault::Error) => (1, "Error"),
                    Some(Fault::MissedThreshold) => (99, "Error"),
                    Some(Fault::OutOfMemory) => (137, "OOMKilled"),
                    _ => (0, "Completed"),
                };
                let measured = record.containers.first().map(String::as_str);
                self.exit(uid, measured, code, reason);
                // A helper container that still runs by then is one that was meant to fail.
                let exit = SimEvent::Kubelet(uid, PodEvent::Exit(HELPER, 1));
                self.after(Span::millis(1100), exit);
            }
            PodEvent::Exit(name, code) if is_live && record.has_container(name) => {
                record.last_exit = Some(self.now);
                self.exit(uid, Some(name), code, "");
            }
            PodEvent::Crash if is_running => self.crash_server(uid, &mut record),
            PodEvent::Disrupt(fault) if is_running => self.disrupt(uid, &mut record, fault),
            PodEvent::Kill => {
                record.ended.get_or_insert(self.now);
                record.last_exit = Some(self.now);
                if is_live {
                    self.history.cover("pod stopped for the next");
                }
                // Some programs catch the signal, print what they have, and exit with 0.
                let (code, reason) = match self.random.percent(40) {
                    true => (0, "Completed"),
                    false => (143, "Error"),
                };
                self.exit(uid, None, code, reason);
                self.after_random(1, 100, SimEvent::Kubelet(uid, PodEvent::Remove));
            }
            PodEvent::Remove => self.cluster.confirm_removal(self.timestamp(), uid),
            _ => {}
        }
        self.history.pods.insert(uid, record);
    }

    pub(super) fn exit(&mut self, uid: Uid, container: Option<&str>, code: i32, reason: &str) {
        let now = self.timestamp();
        let end = |pod: &mut Pod| end_containers(pod, container, code, reason, now);
        self.cluster.update_pod(uid, end);
    }

    fn schedule_pod(&mut self, uid: Uid, record: &mut PodRecord) {
        let blocker = self.inject_first_of([
            Fault::Unschedulable,
            Fault::ImagePull,
            Fault::MissingSecret,
            Fault::MissingVolume,
        ]);
        let (reason, shown) = match blocker {
            Some(Fault::Unschedulable) => (Reason::Unschedulable, "Unschedulable"),
            Some(Fault::ImagePull) => (Reason::ImagePull, "ImagePullBackOff"),
            Some(Fault::MissingSecret) => (Reason::ConfigError, "CreateContainerConfigError"),
            _ => (Reason::ConfigError, "ContainerCreating"),
        };
        record.blocker = blocker.map(|_| (reason, true));
        self.cluster.update_pod(uid, |pod| {
            if blocker == Some(Fault::Unschedulable) {
                pod.unscheduled = Some(cause(shown));
            } else {
                pod.node = Some(record.node.clone());
                pod.containers =
                    containers(&record.containers, &ContainerState::Waiting(cause(shown)));
            }
        });
        // The kubelet of a local run gives up on an image at once.
        let may_give_up =
            record.spec.resource.is_none() && (record.marker as u64).is_multiple_of(3);
        if blocker == Some(Fault::ImagePull) && may_give_up {
            (record.ended, record.lacks_image) = (Some(self.now), true);
            let exit = ContainerState::Exited(Exit {
                code: 128,
                cause: cause(Cause::IMAGE_PULL),
                ..Exit::default()
            });
            return self.cluster.update_pod(uid, |pod| {
                (pod.phase, pod.containers[0].state) = (PodPhase::Failed, exit);
            });
        }
        if blocker == Some(Fault::MissingVolume) {
            // The warning comes with no change of the pod, so it alone must wake the controller.
            self.after_random(100, 900, SimEvent::Kubelet(uid, PodEvent::FailMount));
        }
        let delay = match blocker {
            None => self.jitter(self.timings.start_up),
            Some(_) if self.random.percent(35) => return,
            Some(_) => self.random.millis(1000, 20_000),
        };
        self.after(delay, SimEvent::Kubelet(uid, PodEvent::Start));
    }

    fn start_pod(&mut self, uid: Uid, record: &mut PodRecord) {
        let now = self.timestamp();
        record.blocker = record.blocker.map(|(reason, _)| (reason, false));
        let mut statuses = containers(&record.containers, &ContainerState::Running(now));
        statuses[0].digest = self.pull_image(record);
        if record.planned_fault == Some(Fault::InitError) {
            (record.ended, record.ran_to_end) = (Some(self.now), true);
            statuses = containers(&["prepare".to_owned()], &ContainerState::Running(now));
            statuses[0].init = true;
            let waiting = ContainerState::Waiting(cause("PodInitializing"));
            statuses.extend(containers(&record.containers, &waiting));
        }
        self.cluster.update_pod(uid, |pod| {
            (pod.node, pod.unscheduled) = (Some(record.node.clone()), None);
            (pod.phase, pod.containers) = (PodPhase::Running, statuses);
            pod.address = Some(format!("10.0.0.{}", record.marker as u64 % 250 + 1));
            if record.ran_to_end {
                end_containers(pod, None, 1, "Error", now);
            }
        });
        if record.ran_to_end {
            return;
        }
        (record.started, record.disturbed_until) = (Some(self.now), self.history.disturbed_until);
        record.tuned = self.is_tuned_for(record);
        if !(record.has_agent && record.spec.start_together) {
            self.begin_command(uid, record);
        }
    }

    fn begin_command(&mut self, uid: Uid, record: &mut PodRecord) {
        record.began = Some(self.now);
        if let Some(timeout) = record.spec.timeout.filter(|_| record.has_agent) {
            self.after(timeout, SimEvent::Kubelet(uid, PodEvent::TimeOut));
        }
        let step = record.placement().map(|placement| &placement.step);
        let duration = step.and_then(|step| self.timings.steps.get(step));
        let duration = self.jitter(duration.copied().unwrap_or(self.timings.step));
        let (is_service, fault) = (record.spec.service, record.planned_fault);
        if is_service && fault != Some(Fault::Hang) {
            self.after(Span::millis(500), SimEvent::Kubelet(uid, PodEvent::Ready));
        }
        if fault.map_or(!is_service, |fault| fault != Fault::Hang) {
            self.after(duration, SimEvent::Kubelet(uid, PodEvent::End));
        }
        let has = |name| record.has_container(name);
        // A late failure would make a Job with replicas, or an operator, end the other pods.
        let may_fail_late = record.spec.resource.is_none() && record.spec.replicas.is_none();
        let ends_early = has(HELPER) && (!may_fail_late || self.random.percent(50));
        let faults = [Fault::Eviction, Fault::Preemption, Fault::StorageLimit];
        let events = [
            self.inject_first_of(faults).map(PodEvent::Disrupt),
            has(SERVER).then_some(PodEvent::Crash),
            ends_early.then_some(PodEvent::Exit(HELPER, 0)),
        ];
        let before_end = duration.as_millis().saturating_sub(1);
        for event in events.into_iter().flatten() {
            self.after_random(0, before_end, SimEvent::Kubelet(uid, event));
        }
    }

    /// Resolves the measured container's image. Returns its digest, unless the pod pins one.
    fn pull_image(&mut self, record: &mut PodRecord) -> Option<ImageDigest> {
        self.history.tag_moves += u64::from(self.maybe_inject(Fault::MovedTag));
        let newest = format!("sha256:{}", self.history.tag_moves);
        let (image, pullable) = record.image.clone();
        if let Some((tag, digest)) = image.split_once('@') {
            if digest != newest {
                self.history.cover("pinned image");
            }
            record.pulled_image = Some((tag.to_owned(), digest.to_owned()));
            return None;
        }
        record.pulled_image = Some((image.clone(), newest.clone()));
        Some(ImageDigest {
            image,
            digest: newest,
            pullable,
        })
    }

    fn crash_server(&mut self, uid: Uid, record: &mut PodRecord) {
        let (now, is_restarted) = (self.timestamp(), self.random.percent(50));
        record.crashed = Some(now);
        self.cluster.update_pod(uid, |pod| {
            let was_ready = pod.ready;
            end_containers(pod, Some(SERVER), 1, "Error", now);
            let server = pod.containers.iter_mut().find(|it| it.name == SERVER);
            if let Some(server) = server.filter(|_| is_restarted)
                && let ContainerState::Exited(exit) = server.state.clone()
            {
                (server.state, server.last_exit) = (ContainerState::Running(now), Some(exit));
                pod.ready = was_ready;
            }
        });
    }

    fn disrupt(&mut self, uid: Uid, record: &mut PodRecord, fault: Fault) {
        let now = self.timestamp();
        record.over_storage_limit = fault == Fault::StorageLimit;
        record.disrupted = !record.over_storage_limit;
        if fault != Fault::Preemption {
            record.ended = Some(self.now);
            self.cluster.update_pod(uid, |pod| {
                end_containers(pod, None, 137, "Error", now);
                pod.cause = Some(cause("Evicted"));
                pod.over_storage_limit = record.over_storage_limit;
                pod.disruption = record.disrupted.then(|| cause("TerminationByKubelet"));
            });
        } else {
            let preempt = |pod: &mut Pod| pod.disruption = Some(cause("PreemptionByScheduler"));
            self.cluster.update_pod(uid, preempt);
            self.cluster.delete(now, uid, Propagation::Background);
        }
    }
}
