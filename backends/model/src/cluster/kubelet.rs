//! The interface to the kubelet: the commands that it gets, and the pod statuses that it reports.

use benchfold_events::{Cause, Object, Pod, PodTemplate, Uid};

use super::Cluster;

/// Something for the kubelet to do.
#[derive(Clone, Debug, PartialEq)]
pub enum KubeletCommand {
    /// Run a new pod. Give it a `node` before anything starts: a pod without one is removed at
    /// once when it is deleted.
    Start {
        /// The pod.
        pod: Uid,
        /// Its Job's template.
        template: PodTemplate,
    },
    /// End the containers of a pod that is deleted or past its deadline, report its last status,
    /// and then call [`Cluster::confirm_removal`]. This may repeat with a shorter grace period.
    Stop {
        /// The pod.
        pod: Uid,
        /// How long the containers have to end by themselves.
        grace_seconds: u32,
    },
    /// The pod is gone: kill what is left of it, and drop its output.
    Forget {
        /// The pod.
        pod: Uid,
    },
}

impl Cluster {
    /// What the kubelet has to do since the last call, in order. A pod that was deleted meanwhile
    /// is not started, so `Stop` and `Forget` may name a pod that the kubelet does not know.
    pub fn take_commands(&mut self) -> Vec<KubeletCommand> {
        let mut commands = std::mem::take(&mut self.commands);
        commands.retain(|command| match command {
            KubeletCommand::Start { pod, .. } => self.is_live_pod(*pod),
            KubeletCommand::Stop { .. } | KubeletCommand::Forget { .. } => true,
        });
        commands
    }

    /// The pod with this UID.
    pub fn pod(&self, uid: Uid) -> Option<&Pod> {
        match self.object(uid)? {
            Object::Pod(pod) => Some(pod),
            _ => None,
        }
    }

    pub(crate) fn is_live_pod(&self, uid: Uid) -> bool {
        self.pod(uid).is_some_and(|pod| pod.meta.deleting.is_none())
    }

    /// Changes a pod's node or status, if the pod is still there.
    pub fn update_pod(&mut self, uid: Uid, change: impl FnOnce(&mut Pod)) {
        self.update(uid, |object| {
            if let Object::Pod(pod) = object {
                change(pod);
            }
        });
    }

    /// Stops a pod without deleting it, as an expired `activeDeadlineSeconds` does.
    pub(super) fn exceed_deadline(&mut self, pod: Uid) {
        if self.pod(pod).is_none_or(Pod::has_stopped) {
            return;
        }
        let cause = Cause::bounded("DeadlineExceeded", "");
        self.update_pod(pod, |it| it.cause = Some(cause));
        let grace_seconds = self.grace_periods.get(&pod).copied().unwrap_or_default();
        self.stop_pod(pod, grace_seconds);
    }

    pub(super) fn stop_pod(&mut self, pod: Uid, grace_seconds: u32) {
        self.commands
            .push(KubeletCommand::Stop { pod, grace_seconds });
    }
}
