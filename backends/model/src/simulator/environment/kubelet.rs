//! The scheduler and the kubelets: what becomes of each pod.

use std::collections::BTreeMap;
use std::sync::Arc;

use benchfold_events::{
    Cause, Container, ContainerState, Exit, ImageDigest, Pod, PodPhase, PodTemplate, Reason, Span,
    Time, Uid, keys,
};

use crate::simulator::history::Life;
use crate::simulator::{Fault, Happening, World};
use crate::{Order, Propagation};

const SERVER: &str = "injected-server";
const HELPER: &str = "injected-helper";

/// How long pods take when nothing goes wrong.
#[derive(Clone, Debug)]
pub struct Pace {
    /// From a pod's creation to its container's start.
    pub start_up: Span,
    /// How long a measured container runs, unless `steps` says otherwise.
    pub step: Span,
    /// The same by the step's name.
    pub steps: BTreeMap<String, Span>,
    /// By how many percent each of these times may be shorter or longer.
    pub spread_percent: u64,
}

/// A point in a pod's life.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Moment {
    Schedule,
    FailMount,
    Start,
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
    let (reason, message) = (reason.to_owned(), String::new());
    Cause { reason, message }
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
fn exit(pod: &mut Pod, name: Option<&str>, code: i32, reason: &str, now: Time) {
    let mut all_well = !pod.containers.is_empty();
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
        all_well &= matches!(&container.state, ContainerState::Exited(exit) if exit.code == 0);
    }
    pod.ready &= name == Some(HELPER);
    if name.is_none() || pod.has_stopped() {
        pod.phase = if all_well {
            PodPhase::Succeeded
        } else {
            PodPhase::Failed
        };
    }
}

impl World {
    pub(crate) fn obey(&mut self, order: Order) {
        match order {
            Order::Start { pod, template } => drop(self.admit(pod, &template)),
            Order::Stop { pod, grace_seconds } => {
                let mut delay = self
                    .random
                    .millis(0, 2000.min(u64::from(grace_seconds) * 1000));
                if grace_seconds > 0 && self.befalls(Fault::SlowStop) {
                    delay = self.random.delay(120);
                }
                self.after(delay, Happening::Pod(pod, Moment::Kill));
            }
            Order::Forget { pod } => {
                if let Some(life) = self.ledger.lives.get_mut(&pod) {
                    life.ended.get_or_insert(self.now);
                }
            }
        }
    }

    fn vary(&mut self, span: Span) -> Span {
        let spread = span.as_millis() / 100 * self.pace.spread_percent.min(100);
        let least = span.as_millis() - spread;
        self.random
            .millis(least, span.as_millis().saturating_add(spread))
    }

    fn first_to_befall<const N: usize>(&mut self, faults: [Fault; N]) -> Option<Fault> {
        faults.into_iter().find(|fault| self.befalls(*fault))
    }

    fn admit(&mut self, uid: Uid, template: &PodTemplate) -> Option<()> {
        let pod = self.cluster.pod(uid)?;
        let (job, index) = (pod.job?, pod.index);
        let benchmark_job = Uid::parse(pod.meta.label(keys::OWNER_UID)?)?;
        let spec = Arc::clone(self.ledger.specs.get(&benchmark_job)?);
        let template = template.fields();
        let listed = template.get("spec")?["containers"].as_array()?.iter();
        let names = listed.filter_map(|container| container["name"].as_str());
        let mut containers: Vec<String> = names.map(str::to_owned).collect();
        containers.sort_by_key(|name| Some(name) != spec.container.as_ref());
        let mut listed = template.get("spec")?["containers"].as_array()?.iter();
        let measured =
            listed.find(|it| it["name"].as_str() == containers.first().map(|it| &**it))?;
        let image = measured["image"].as_str().unwrap_or_default().to_owned();
        for (fault, name) in [
            (Fault::Sidecar, "injected-proxy"),
            (Fault::ServerCrash, SERVER),
            (Fault::Helper, HELPER),
        ] {
            if self.befalls(fault) {
                containers.push(name.to_owned());
            }
        }
        let fate = self.first_to_befall([
            Fault::Error,
            Fault::MissedThreshold,
            Fault::InitError,
            Fault::OutOfMemory,
            Fault::Hang,
            Fault::NoResult,
        ]);
        let fate = fate.or_else(|| {
            (spec.service && self.befalls(Fault::ServiceEnd)).then_some(Fault::ServiceEnd)
        });
        let life = Life {
            job,
            benchmark_job,
            index,
            spec,
            mark: (self.random.next() >> 24) as f64,
            fate,
            obstacle: None,
            created: self.now,
            started: None,
            ended: None,
            ran_out: false,
            disrupted: false,
            crashed: None,
            over_storage_limit: false,
            last_exit: None,
            image: (image, measured["imagePullPolicy"] != "Never"),
            ran: None,
            tuned: None,
            output_lost: self.befalls(Fault::LostOutput),
            disturbed_until: self.now,
            containers,
        };
        self.ledger.pods.entry(job).or_default().push(uid);
        self.ledger.lives.insert(uid, life);
        self.after(Span::millis(10), Happening::Pod(uid, Moment::Schedule));
        Some(())
    }

    pub(crate) fn advance_pod(&mut self, uid: Uid, moment: Moment) {
        // The life is taken out, so that it and the world can both change.
        let Some(mut life) = self.ledger.lives.remove(&uid) else {
            // It was deleted before a node heard of it.
            return self.cluster.confirm_removal(self.stamp(), uid);
        };
        let stamp = self.stamp();
        let wanted = self
            .cluster
            .pod(uid)
            .is_some_and(|pod| pod.meta.deleting.is_none());
        match moment {
            Moment::Schedule if wanted => self.schedule(uid, &mut life),
            Moment::FailMount if wanted => self.cluster.warn(uid, cause("FailedMount")),
            Moment::Start if wanted => self.start(uid, &mut life),
            Moment::Ready if life.is_running() => {
                self.cluster.update_pod(uid, |it| it.ready = true)
            }
            Moment::End if life.is_running() => {
                (life.ended, life.ran_out) = (Some(self.now), true);
                life.tuned = life.tuned.min(self.is_tuned_for(&life));
                let (code, reason) = match life.fate {
                    Some(Fault::Error) => (1, "Error"),
                    Some(Fault::MissedThreshold) => (99, "Error"),
                    Some(Fault::OutOfMemory) => (137, "OOMKilled"),
                    _ => (0, "Completed"),
                };
                let measured = life.containers.first().map(String::as_str);
                self.cluster
                    .update_pod(uid, |pod| exit(pod, measured, code, reason, stamp));
                // It is still there only if it was meant to fail.
                self.after(
                    Span::millis(1100),
                    Happening::Pod(uid, Moment::Exit(HELPER, 1)),
                );
            }
            Moment::Exit(name, code) if wanted && life.containers.iter().any(|it| it == name) => {
                life.last_exit = Some(self.now);
                self.cluster
                    .update_pod(uid, |pod| exit(pod, Some(name), code, "", stamp));
            }
            Moment::Crash if wanted && life.is_running() => self.crash(uid, &mut life),
            Moment::Disrupt(fault) if wanted && life.is_running() => {
                self.disrupt(uid, &mut life, fault);
            }
            Moment::Kill => {
                life.ended.get_or_insert(self.now);
                life.last_exit = Some(self.now);
                if wanted {
                    self.ledger.saw("pod stopped for the next".to_owned());
                }
                // Some programs catch the signal, print what they have, and exit with 0.
                let (code, reason) = match self.random.percent(40) {
                    true => (0, "Completed"),
                    false => (143, "Error"),
                };
                self.cluster
                    .update_pod(uid, |pod| exit(pod, None, code, reason, stamp));
                let delay = self.random.millis(1, 100);
                self.after(delay, Happening::Pod(uid, Moment::Remove));
            }
            Moment::Remove => self.cluster.confirm_removal(stamp, uid),
            _ => {}
        }
        self.ledger.lives.insert(uid, life);
    }

    fn schedule(&mut self, uid: Uid, life: &mut Life) {
        let obstacle = self.first_to_befall([
            Fault::Unschedulable,
            Fault::ImagePull,
            Fault::MissingSecret,
            Fault::MissingVolume,
        ]);
        let (reason, shown) = match obstacle {
            Some(Fault::Unschedulable) => (Reason::Unschedulable, "Unschedulable"),
            Some(Fault::ImagePull) => (Reason::ImagePull, "ImagePullBackOff"),
            Some(Fault::MissingSecret) => (Reason::ConfigError, "CreateContainerConfigError"),
            _ => (Reason::ConfigError, "ContainerCreating"),
        };
        life.obstacle = obstacle.map(|_| (reason, true));
        self.cluster.update_pod(uid, |pod| {
            if obstacle == Some(Fault::Unschedulable) {
                pod.unscheduled = Some(cause(shown));
            } else {
                pod.node = Some("node".to_owned());
                pod.containers =
                    containers(&life.containers, &ContainerState::Waiting(cause(shown)));
            }
        });
        if obstacle == Some(Fault::MissingVolume) {
            // It comes alone, with no change of the pod that would have it looked at anyway.
            let delay = self.random.millis(100, 900);
            self.after(delay, Happening::Pod(uid, Moment::FailMount));
        }
        let delay = match obstacle {
            None => self.vary(self.pace.start_up),
            Some(_) if self.random.percent(35) => return,
            Some(_) => self.random.millis(1000, 20_000),
        };
        self.after(delay, Happening::Pod(uid, Moment::Start));
    }

    fn start(&mut self, uid: Uid, life: &mut Life) {
        let stamp = self.stamp();
        life.obstacle = life.obstacle.map(|(reason, _)| (reason, false));
        let mut statuses = containers(&life.containers, &ContainerState::Running(stamp));
        statuses[0].digest = self.pull(life);
        if life.fate == Some(Fault::InitError) {
            (life.ended, life.ran_out) = (Some(self.now), true);
            statuses = containers(&["prepare".to_owned()], &ContainerState::Running(stamp));
            statuses[0].init = true;
            let waiting = ContainerState::Waiting(cause("PodInitializing"));
            statuses.extend(containers(&life.containers, &waiting));
        }
        self.cluster.update_pod(uid, |pod| {
            (pod.node, pod.unscheduled) = (Some("node".to_owned()), None);
            (pod.phase, pod.containers) = (PodPhase::Running, statuses);
            pod.address = Some(format!("10.0.0.{}", life.mark as u64 % 250 + 1));
            if life.ran_out {
                exit(pod, None, 1, "Error", stamp);
            }
        });
        if life.ran_out {
            return;
        }
        (life.started, life.disturbed_until) = (Some(self.now), self.ledger.disturbed_until);
        life.tuned = self.is_tuned_for(life);
        let step = life.spec.placement.as_ref().map(|place| &place.step);
        let length = step.and_then(|step| self.pace.steps.get(step));
        let length = self.vary(length.copied().unwrap_or(self.pace.step));
        match (life.spec.service, life.fate) {
            (_, Some(Fault::Hang)) => {}
            (true, None) => self.after(Span::millis(500), Happening::Pod(uid, Moment::Ready)),
            (service, _) => {
                if service {
                    self.after(Span::millis(500), Happening::Pod(uid, Moment::Ready));
                }
                self.after(length, Happening::Pod(uid, Moment::End));
            }
        }
        let has = |name| life.containers.iter().any(|it| it == name);
        // A Job whose pods all run together ends them when an injected container fails.
        let may_fail_late = life.spec.resource.is_none() && life.spec.replicas.is_none();
        let ends_early = has(HELPER) && (!may_fail_late || self.random.percent(50));
        let faults = [Fault::Eviction, Fault::Preemption, Fault::StorageLimit];
        let moments = [
            self.first_to_befall(faults).map(Moment::Disrupt),
            has(SERVER).then_some(Moment::Crash),
            ends_early.then_some(Moment::Exit(HELPER, 0)),
        ];
        for moment in moments.into_iter().flatten() {
            let delay = self.random.millis(0, length.as_millis().saturating_sub(1));
            self.after(delay, Happening::Pod(uid, moment));
        }
    }

    /// Gives what the kubelet reports of the measured container's tag.
    fn pull(&mut self, life: &mut Life) -> Option<ImageDigest> {
        self.ledger.tag_moves += u64::from(self.befalls(Fault::MovedTag));
        let newest = format!("sha256:{}", self.ledger.tag_moves);
        let (image, pullable) = life.image.clone();
        if let Some((tag, digest)) = image.split_once('@') {
            if digest != newest {
                self.ledger.saw("pinned image".to_owned());
            }
            life.ran = Some((tag.to_owned(), digest.to_owned()));
            return None;
        }
        life.ran = Some((image.clone(), newest.clone()));
        Some(ImageDigest {
            image,
            digest: newest,
            pullable,
        })
    }

    fn crash(&mut self, uid: Uid, life: &mut Life) {
        let (stamp, is_restarted) = (self.stamp(), self.random.percent(50));
        life.crashed = Some(stamp);
        self.cluster.update_pod(uid, |pod| {
            let was_ready = pod.ready;
            exit(pod, Some(SERVER), 1, "Error", stamp);
            let server = pod.containers.iter_mut().find(|it| it.name == SERVER);
            if let Some(server) = server.filter(|_| is_restarted)
                && let ContainerState::Exited(exit) = server.state.clone()
            {
                (server.state, server.last_exit) = (ContainerState::Running(stamp), Some(exit));
                pod.ready = was_ready;
            }
        });
    }

    fn disrupt(&mut self, uid: Uid, life: &mut Life, fault: Fault) {
        let stamp = self.stamp();
        life.over_storage_limit = fault == Fault::StorageLimit;
        life.disrupted = !life.over_storage_limit;
        if fault != Fault::Preemption {
            life.ended = Some(self.now);
            self.cluster.update_pod(uid, |pod| {
                exit(pod, None, 137, "Error", stamp);
                pod.cause = Some(cause("Evicted"));
                pod.over_storage_limit = life.over_storage_limit;
                pod.disruption = life.disrupted.then(|| cause("TerminationByKubelet"));
            });
        } else {
            let disruption = Some(cause("PreemptionByScheduler"));
            self.cluster
                .update_pod(uid, |pod| pod.disruption = disruption);
            self.cluster.delete(stamp, uid, Propagation::Background);
        }
    }
}
