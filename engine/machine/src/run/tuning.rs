//! Selects, claims and labels a Run's nodes for a trial, and waits for the Tuned profile.
//!
//! Nodes are claimed in the order of their names, so Runs cannot deadlock. Each node's own plan
//! restores it afterwards.

use benchfold_events::{
    Action, Claim, Kind, Meta, Node, NodePatch, Object, Probe, ProbeResult, Progress, Reason, Run,
    ScenarioSpec, Span, Tuning, TuningStage, TuningStatus, keys,
};

use super::step::{StepResult, waiting};
use crate::inspect::tuning_status;
use crate::look_context::LookContext;
use crate::planner::Planner;
use crate::state::{RequestKey, State};
use crate::status::Report;

const DEFAULT_SETTLE: Span = Span::seconds(30);
const DEFAULT_TIMEOUT: Span = Span::seconds(600);
/// The status lists their names.
const MAX_NODES: usize = 200;

/// Waits until the Run's nodes have their usual labels and tuning back, but not for ever.
pub(super) fn await_restore(
    planner: &mut Planner,
    run: &Run,
    spec: &ScenarioSpec,
    progress: &Progress,
) -> StepResult {
    let Some(TuningStatus { since, .. }) = progress.tuning else {
        return Ok(());
    };
    let held = planner.state.held_by(Kind::Node, run.meta.uid).next();
    let message = match (held, &spec.tuning) {
        (Some(_), _) if planner.has_passed(since + DEFAULT_TIMEOUT) => return Ok(()),
        (Some(node), _) => format!("putting back the labels of node {}", node.name),
        // The next Run to take its locks may not tune, and then it would not wait for this.
        (None, Some(tuning)) if !spec.locks.is_empty() => {
            let settle = tuning.settle.unwrap_or(DEFAULT_SETTLE);
            if planner.has_waited(since, settle) {
                return Ok(());
            }
            format!("its nodes have {settle} to return to their usual tuning")
        }
        (None, _) => return Ok(()),
    };
    waiting(Reason::Tuning, message)
}

pub(super) struct Tuner<'a, 'p> {
    pub(super) planner: &'p mut Planner<'a>,
    pub(super) run: &'p Run,
    pub(super) spec: &'p ScenarioSpec,
    pub(super) tuning: &'p Tuning,
}

impl Tuner<'_, '_> {
    /// `Err` says what the trial waits for or, with a final phase, why it cannot run.
    pub(super) fn prepare(
        &mut self,
        status: &mut Option<TuningStatus>,
        trial: u32,
        profile: &str,
    ) -> Result<(), Report> {
        let (state, now) = (self.planner.state, self.planner.now);
        if let Err(error) = state.policy.check(self.spec) {
            return Err(Report::ended(Reason::InvalidSpec, error.to_string()));
        }
        let status = status.get_or_insert_default();
        if status.profile != profile
            || status.stage != TuningStage::Applied && status.trial != trial
        {
            (status.profile, status.trial) = (profile.to_owned(), trial);
            (status.since, status.stage) = (now, TuningStage::Labelling);
        }
        if status.nodes.iter().all(|name| node(state, name).is_none()) {
            (status.nodes, status.stage) = (self.select()?, TuningStage::Labelling);
        }
        if status.nodes.is_empty() {
            let message = "no node has the labels of tuning.nodeSelector".to_owned();
            return Err(self.until_timeout(status, Reason::Unschedulable, message));
        }
        // A node is written to only for what the stored status says.
        if tuning_status(self.run) == Some(status) {
            status.stage = match status.stage {
                TuningStage::Labelling => self.label(status).map(|()| TuningStage::Applying)?,
                TuningStage::Applying => {
                    self.await_profile(status).map(|()| TuningStage::Applied)?
                }
                TuningStage::Applied | TuningStage::Released => return Ok(()),
            };
            status.since = now;
        }
        Err(in_progress(status))
    }

    fn select(&self) -> Result<Vec<String>, Report> {
        let labels = &self.tuning.node_selector;
        let matches = |node: &&Meta| labels.iter().all(|(key, it)| node.label(key) == Some(it));
        let nodes = self.planner.state.all_of(Kind::Node).map(Object::meta);
        let mut names: Vec<_> = nodes.filter(matches).map(|it| it.name.clone()).collect();
        names.dedup();
        match names.len() {
            0..=MAX_NODES => Ok(names),
            count => Err(Report::ended(
                Reason::InvalidSpec,
                format!("tuning.nodeSelector selects {count} nodes, and the limit is {MAX_NODES}"),
            )),
        }
    }

    fn label(&mut self, status: &TuningStatus) -> Result<(), Report> {
        let (state, run) = (self.planner.state, &self.run.meta);
        for node in status.nodes.iter().filter_map(|name| node(state, name)) {
            let name = &node.meta.name;
            let before = match node.claim() {
                Some(claim) if claim.uid != run.uid => {
                    let (holder, namespace) = (claim.run, claim.namespace);
                    let message =
                        format!("node {name} is held by Run {holder} of namespace {namespace}");
                    return Err(Report::waiting(Reason::WaitingForLock, message));
                }
                // A later trial's claim shows only that our view of the Run is stale.
                Some(claim) if claim.trial >= status.trial => continue,
                Some(claim) => claim.before,
                None => node.meta.label(keys::TUNING_PROFILE).map(str::to_owned),
            };
            let mut report = in_progress(status);
            if let Some(backoff) = self.planner.backoff(&RequestKey::Write(node.meta.uid)) {
                let message = format!("cannot label node {name}: {}", backoff.message);
                if backoff.has_failed_for(self.timeout()) {
                    return Err(Report::ended(backoff.reason, message));
                }
                report = Report::waiting(backoff.reason, message);
            }
            let profile = Some(status.profile.clone()).filter(|it| it != Tuning::DEFAULT_PROFILE);
            let patch = NodePatch {
                profile: profile.or(before.clone()),
                claim: Some(Claim {
                    namespace: run.namespace.clone(),
                    run: run.name.clone(),
                    uid: run.uid,
                    trial: status.trial,
                    before,
                }),
            };
            let target = node.meta.target(Kind::Node);
            self.planner.act(Action::Mark(target, Box::new(patch)));
            return Err(report);
        }
        Ok(())
    }

    fn await_profile(&mut self, status: &TuningStatus) -> Result<(), Report> {
        let probes = status.nodes.iter().cloned().map(Probe::Tuned).collect();
        let is_late = self.planner.now >= status.since + self.timeout();
        let context = LookContext::Tuning(status.since, is_late);
        let results = match self.planner.look(&self.run.meta.namespace, probes, context) {
            Ok(results) => results,
            // The status keeps its message until the read has answered.
            Err(None) => {
                let stored = self.run.status.as_ref().map(|it| Report::of(&it.common));
                return Err(stored.unwrap_or_else(|| in_progress(status)));
            }
            Err(Some(backoff)) => {
                let message = format!("cannot read the nodes' Tuned Profiles: {}", backoff.message);
                return Err(self.until_timeout(status, backoff.reason, message));
            }
        };
        let settle = self.tuning.settle.unwrap_or(DEFAULT_SETTLE);
        let (wanted, mut must_settle) = (&status.profile, false);
        for (name, result) in status.nodes.iter().zip(results) {
            let ProbeResult::Tuned {
                profile,
                applied,
                message,
            } = result
            else {
                must_settle = true;
                continue;
            };
            if !applied || !self.is_meant(profile, status) {
                let colon = if message.is_empty() { "" } else { ": " };
                let message = format!(
                    "node {name} has not applied the profile {wanted}; Tuned reports {profile}{colon}{message}"
                );
                return Err(self.until_timeout(status, Reason::Tuning, message));
            }
            // This may be the profile that the previous Run left, which Tuned is about to undo.
            must_settle |= profile != wanted;
        }
        if must_settle && !self.planner.has_waited(status.since, settle) {
            let message = format!("its nodes have {settle} to apply the profile {wanted}");
            return Err(Report::waiting(Reason::Tuning, message));
        }
        Ok(())
    }

    /// A node's default profile is not known, so any counts as that which is not on the axis.
    fn is_meant(&self, reported: &str, status: &TuningStatus) -> bool {
        let axes = (self.spec.matrix.iter()).filter(|it| it.name == self.tuning.axis);
        reported == status.profile
            || status.profile == Tuning::DEFAULT_PROFILE
                && axes.flat_map(|axis| &axis.values).all(|it| it != reported)
    }

    fn timeout(&self) -> Span {
        self.tuning.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    fn until_timeout(&mut self, status: &TuningStatus, reason: Reason, message: String) -> Report {
        let timeout = self.timeout();
        if !self.planner.has_passed(status.since + timeout) {
            return Report::waiting(reason, message);
        }
        let message = format!("its nodes were not tuned within {timeout}: {message}");
        Report::ended(reason, message)
    }
}

fn in_progress(status: &TuningStatus) -> Report {
    let message = format!("tuning its nodes with the profile {}", status.profile);
    Report::waiting(Reason::Tuning, message)
}

fn node<'a>(state: &'a State, name: &str) -> Option<&'a Node> {
    match state.named(Kind::Node, "", name)? {
        Object::Node(node) => Some(node),
        _ => None,
    }
}
