//! An object of any kind that the machine follows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Analysis, AnalysisDefinition, AnalysisStatus, Application, BenchmarkJob, BenchmarkJobStatus,
    CommonStatus, Fingerprint, Job, Kind, Lock, Meta, MetricsProvider, Node, Pod, Profile,
    ProfileStatus, Run, RunStatus, Scenario, ScenarioStatus,
};

/// An object of any kind that the machine follows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Object {
    /// A Scenario.
    Scenario(Box<Scenario>),
    /// A Run.
    Run(Box<Run>),
    /// A BenchmarkJob.
    BenchmarkJob(Box<BenchmarkJob>),
    /// An AnalysisDefinition.
    AnalysisDefinition(Box<AnalysisDefinition>),
    /// An Analysis.
    Analysis(Box<Analysis>),
    /// A MetricsProvider.
    MetricsProvider(Box<MetricsProvider>),
    /// A Profile.
    Profile(Box<Profile>),
    /// A Job.
    Job(Box<Job>),
    /// A pod.
    Pod(Box<Pod>),
    /// A Deployment or StatefulSet.
    Application(Box<Application>),
    /// A Lease that is a lock.
    Lock(Box<Lock>),
    /// A node.
    Node(Box<Node>),
}

/// Evaluates `$ours` for an object of one of our kinds, and `$others` for any other.
macro_rules! with_resource {
    ($object:expr, $it:ident => $ours:expr, $other:ident => $others:expr) => {
        match $object {
            Object::Scenario($it) => $ours,
            Object::Run($it) => $ours,
            Object::BenchmarkJob($it) => $ours,
            Object::AnalysisDefinition($it) => $ours,
            Object::Analysis($it) => $ours,
            Object::MetricsProvider($it) => $ours,
            Object::Profile($it) => $ours,
            Object::Job($other) => $others,
            Object::Pod($other) => $others,
            Object::Application($other) => $others,
            Object::Lock($other) => $others,
            Object::Node($other) => $others,
        }
    };
}
pub(crate) use with_resource;

impl Object {
    /// Its kind.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Scenario(_) => Kind::Scenario,
            Self::Run(_) => Kind::Run,
            Self::BenchmarkJob(_) => Kind::BenchmarkJob,
            Self::AnalysisDefinition(_) => Kind::AnalysisDefinition,
            Self::Analysis(_) => Kind::Analysis,
            Self::MetricsProvider(_) => Kind::MetricsProvider,
            Self::Profile(_) => Kind::Profile,
            Self::Job(_) => Kind::Job,
            Self::Pod(_) => Kind::Pod,
            Self::Application(application) => application.kind,
            Self::Lock(_) => Kind::Lease,
            Self::Node(_) => Kind::Node,
        }
    }

    /// Whether the controller's watches select it.
    pub fn is_watched(&self) -> bool {
        let label = self.kind().watch_label();
        label.is_none_or(|label| self.meta().label(label).is_some())
    }

    /// Its metadata.
    pub fn meta(&self) -> &Meta {
        with_resource!(self, it => &it.meta, it => &it.meta)
    }

    /// Its metadata, mutably.
    pub fn meta_mut(&mut self) -> &mut Meta {
        with_resource!(self, it => &mut it.meta, it => &mut it.meta)
    }

    /// The fingerprint of its spec, if it is of one of our kinds.
    pub fn fingerprint(&self) -> Option<&Fingerprint> {
        with_resource!(self, it => Some(&it.fingerprint), _other => None)
    }

    /// Its status, if it is of our kinds and has one.
    pub fn status(&self) -> Option<Status> {
        Some(match self {
            Self::Scenario(it) => Status::Scenario(Box::new(it.status.clone()?)),
            Self::Run(it) => Status::Run(Box::new(it.status.clone()?)),
            Self::BenchmarkJob(it) => Status::BenchmarkJob(Box::new(it.status.clone()?)),
            Self::Analysis(it) => Status::Analysis(Box::new(it.status.clone()?)),
            Self::Profile(it) => Status::Profile(Box::new(it.status.clone()?)),
            _ => Status::Plain(Box::new(self.common()?.clone())),
        })
    }

    /// The fields that all statuses share, if it is of one of our kinds and has a status.
    pub fn common(&self) -> Option<&CommonStatus> {
        match self {
            Self::Scenario(it) => Some(&it.status.as_ref()?.common),
            Self::Run(it) => Some(&it.status.as_ref()?.common),
            Self::BenchmarkJob(it) => Some(&it.status.as_ref()?.common),
            Self::Analysis(it) => Some(&it.status.as_ref()?.common),
            Self::Profile(it) => Some(&it.status.as_ref()?.common),
            Self::AnalysisDefinition(it) => it.status.as_ref(),
            Self::MetricsProvider(it) => it.status.as_ref(),
            _ => None,
        }
    }

    /// Replaces its status. A status of another kind is ignored.
    pub fn set_status(&mut self, status: Status) {
        match (self, status) {
            (Self::Scenario(it), Status::Scenario(status)) => it.status = Some(*status),
            (Self::Run(it), Status::Run(status)) => it.status = Some(*status),
            (Self::BenchmarkJob(it), Status::BenchmarkJob(status)) => it.status = Some(*status),
            (Self::Analysis(it), Status::Analysis(status)) => it.status = Some(*status),
            (Self::Profile(it), Status::Profile(status)) => it.status = Some(*status),
            (Self::AnalysisDefinition(it), Status::Plain(status)) => it.status = Some(*status),
            (Self::MetricsProvider(it), Status::Plain(status)) => it.status = Some(*status),
            _ => {}
        }
    }
}

/// The status of an object of any of our kinds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Status {
    /// A Scenario's.
    Scenario(Box<ScenarioStatus>),
    /// A Run's.
    Run(Box<RunStatus>),
    /// A BenchmarkJob's.
    BenchmarkJob(Box<BenchmarkJobStatus>),
    /// An Analysis's.
    Analysis(Box<AnalysisStatus>),
    /// A Profile's.
    Profile(Box<ProfileStatus>),
    /// An AnalysisDefinition's or a MetricsProvider's.
    Plain(Box<CommonStatus>),
}

impl Status {
    /// The phase, with its reason and the conditions.
    pub fn common(&self) -> &CommonStatus {
        match self {
            Self::Scenario(status) => &status.common,
            Self::Run(status) => &status.common,
            Self::BenchmarkJob(status) => &status.common,
            Self::Analysis(status) => &status.common,
            Self::Profile(status) => &status.common,
            Self::Plain(common) => common,
        }
    }

    /// The same, mutably.
    pub fn common_mut(&mut self) -> &mut CommonStatus {
        match self {
            Self::Scenario(status) => &mut status.common,
            Self::Run(status) => &mut status.common,
            Self::BenchmarkJob(status) => &mut status.common,
            Self::Analysis(status) => &mut status.common,
            Self::Profile(status) => &mut status.common,
            Self::Plain(common) => common,
        }
    }

    /// The status as JSON, in the form of a manifest.
    pub fn to_manifest(&self) -> Value {
        match self {
            Self::Scenario(status) => json!(status),
            Self::Run(status) => json!(status),
            Self::BenchmarkJob(status) => json!(status),
            Self::Analysis(status) => json!(status),
            Self::Profile(status) => json!(status),
            Self::Plain(status) => json!(status),
        }
    }
}
