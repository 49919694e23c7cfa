//! The catalogue of faults: each one's name, group and trigger.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trigger {
    /// At each opportunity, such as a pod's start, with this chance in percent.
    Chance(u64),
    /// A few times in a simulation, between two steps. See `injection`.
    AtRandomStep,
}

macro_rules! faults {
    ($($fault:ident $name:literal $trigger:expr, $description:literal;)*) => {
        /// Something that the simulator can make happen.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Fault {
            $(#[doc = $description] $fault,)*
        }

        impl Fault {
            /// Every fault.
            pub const ALL: &[Self] = &[$(Self::$fault,)*];

            /// Its name on the command line.
            pub fn name(self) -> &'static str {
                match self { $(Self::$fault => $name,)* }
            }

            /// What happens, in a sentence.
            pub fn description(self) -> &'static str {
                match self { $(Self::$fault => $description,)* }
            }

            pub(super) fn trigger(self) -> Trigger {
                use Trigger::{Chance, AtRandomStep};
                match self { $(Self::$fault => $trigger,)* }
            }
        }
    };
}

// The order matters: `Fault::group` takes each group to be a contiguous range of this list.
faults! {
    Error "error" Chance(8), "The measured container exits with 1";
    MissedThreshold "missed-threshold" Chance(5), "The tool gives its whole result, and exits with 99";
    InitError "init-error" Chance(3), "An init container exits with 1";
    OutOfMemory "out-of-memory" Chance(4), "The measured container runs out of memory";
    ServerCrash "server-crash" Chance(5), "A second container dies or is restarted during the measurement";
    StorageLimit "storage-limit" Chance(3), "The kubelet evicts a pod for its own storage limit";
    Hang "hang" Chance(6), "The measured container never ends, or a service is never ready";
    NoResult "no-result" Chance(4), "The container exits with 0, but its output is empty or cut";
    ServiceEnd "service-end" Chance(15), "A service exits with 0 while it is needed";
    ImagePull "image-pull" Chance(5), "The image cannot be pulled, for a while or for good";
    MissingSecret "missing-secret" Chance(4), "A Secret is missing, for a while or for good";
    MissingVolume "missing-volume" Chance(4), "A volume does not mount, for a while or for good";
    UnboundClaim "unbound-claim" Chance(25), "A claim waits for its first pod, or does not bind for a while or for good";

    Unschedulable "unschedulable" Chance(5), "No node has room, for a while or for good";
    Sidecar "sidecar" Chance(15), "An injected sidecar outlives the benchmark";
    Helper "helper" Chance(10), "A second container ends with 0, or fails after the benchmark";
    MovedTag "moved-tag" Chance(8), "An image's tag comes to stand for another digest";
    Eviction "eviction" Chance(6), "The kubelet evicts a running pod";
    Preemption "preemption" Chance(6), "The scheduler preempts a running pod";
    SlowStop "slow-stop" Chance(20), "A node is slow to stop a deleted pod";
    LostOutput "lost-output" Chance(4), "A container's output is gone before it is read";
    SlowOutput "slow-output" Chance(6), "A container's output takes up to half an hour to read";
    LateStart "late-start" Chance(15), "A pod learns of its common start up to a minute later";
    NameTaken "name-taken" Chance(5), "A stranger's Job has the name that is needed";
    Queueing "queueing" Chance(10), "A queueing system holds a new Job for a while";
    OperatorRerun "operator-rerun" Chance(60), "Another operator runs a failed pod again";
    EarlySuccess "early-success" Chance(30), "Another operator reports success before its pod ends";
    Suspension "suspension" AtRandomStep, "A queueing system suspends a running Job for a while";
    JobQuota "job-quota" AtRandomStep, "A quota refuses Jobs for a while";
    PodQuota "pod-quota" AtRandomStep, "A quota accepts Jobs but refuses their pods for a while";
    PodDeletion "pod-deletion" AtRandomStep, "Someone deletes a pod";
    JobDeletion "job-deletion" AtRandomStep, "Someone deletes a Job";
    SlowControllers "slow-controllers" Chance(5), "Kubernetes' own controllers lag";

    DelayedEvents "delayed-events" AtRandomStep, "The watch of one kind falls behind";
    DuplicateEvents "duplicate-events" Chance(5), "A watch repeats an event";
    MissedEvents "missed-events" AtRandomStep, "A watch breaks, and ends in 410 Gone and a relist";
    StaleView "stale-view" AtRandomStep, "A watch goes back to an earlier state of the cluster";
    Relist "relist" AtRandomStep, "A kind is listed again";
    SlowRequest "slow-request" Chance(4), "A request or its reply takes seconds";
    LostReply "lost-reply" Chance(4), "A request is carried out, but times out";
    LateWrite "late-write" Chance(4), "A write times out, and lands up to five minutes later";
    Throttling "throttling" Chance(3), "The API server answers 429 with Retry-After";
    ServerError "server-error" Chance(3), "The API server answers 500";
    Webhook "webhook" AtRandomStep, "A webhook refuses writes in a namespace for a while";
    Outage "outage" AtRandomStep, "The API server is away for up to two minutes";
    ProviderOutage "provider-outage" AtRandomStep, "Metrics providers are away for up to two minutes";
    SlowProvider "slow-provider" Chance(10), "A query takes up to a minute";
    EmptyAnswer "empty-answer" Chance(8), "A query finds no data";
    StoreOutage "store-outage" AtRandomStep, "The results store is away for up to two minutes";
    ArtifactOutage "artifact-outage" Chance(25), "The artifact storage fails, at once or after up to half an hour";
    HungStore "hung-store" AtRandomStep, "The results store answers nothing until all work has ended";

    Crash "crash" AtRandomStep, "The controller is killed and restarts";
    WipedLog "wiped-log" AtRandomStep, "The controller restarts with an empty log";
    StaleLog "stale-log" AtRandomStep, "The controller restarts with an old copy of its log";
    FullDisk "full-disk" AtRandomStep, "The log's disk is full for a while";
    TwoControllers "two-controllers" AtRandomStep, "A second controller runs for a while";
    ClockJump "clock-jump" AtRandomStep, "The controller's clock is off by up to an hour for a while";

    Edit "edit" AtRandomStep, "A user edits a spec";
    InvalidEdit "invalid-edit" AtRandomStep, "A user makes a spec invalid, and may put it right";
    Touch "touch" AtRandomStep, "A user changes an object's metadata, or its historyLimit";
    Rerun "rerun" AtRandomStep, "A user asks for a rerun";
    Cancel "cancel" AtRandomStep, "A user cancels a Run";
    Deletion "deletion" AtRandomStep, "A user deletes an object of one of our kinds";
    Accept "accept" AtRandomStep, "A user accepts a Run as a Profile's baseline";
    OptIn "opt-in" AtRandomStep, "A workload asks for a Profile, or no longer does";
    Recreate "namesake" AtRandomStep, "A user deletes an object and applies it again at once";
    NamespaceDeletion "namespace-deletion" AtRandomStep, "A user deletes a namespace";
    BrokenNamespace "broken-namespace" AtRandomStep, "One namespace refuses writes until all others are done";
}

/// The group of a fault, by where it comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultGroup {
    /// The benchmark or its manifest.
    Workload,
    /// Nodes, quotas and other controllers.
    Cluster,
    /// The network path to the API server, the metrics providers and the results store.
    Api,
    /// Benchfold's own process.
    Controller,
    /// People who change what was asked for.
    User,
}

impl Fault {
    pub(super) fn is_of_store(self) -> bool {
        matches!(self, Self::StoreOutage | Self::HungStore)
    }

    #[cfg(test)]
    pub(super) fn is_of_agent(self) -> bool {
        matches!(self, Self::LateStart | Self::ArtifactOutage)
    }

    /// The fault's group.
    pub fn group(self) -> FaultGroup {
        match self {
            _ if self < Self::Unschedulable => FaultGroup::Workload,
            _ if self < Self::DelayedEvents => FaultGroup::Cluster,
            _ if self < Self::Crash => FaultGroup::Api,
            _ if self < Self::Edit => FaultGroup::Controller,
            _ => FaultGroup::User,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
