//! Checks of the Runs that `benchfold run` creates: they stop with their command, and are pruned.

use benchfold_events::{Object, Run, Span, Time, Uid, keys};

use super::MAX_LAG;
use super::is_final;
use crate::simulator::{CheckResult, Fault, Invariant, World};

/// The longest that a Run may outlive its command.
const TIMEOUT: Span = Span::seconds(90);

pub(super) fn copy_of(object: &Object) -> Option<&str> {
    match object {
        Object::Run(run) => run.spec.get().ok()?.copy_of.as_deref(),
        _ => None,
    }
}

impl World {
    /// Since when the command that waited for a Run is gone.
    pub(super) fn command_gone(&self, run: Uid) -> Option<Time> {
        self.history.commands.iter().find(|it| it.run == run)?.gone
    }

    pub(super) fn check_abandonment(&self, run: Uid) -> CheckResult {
        // Beats are lost in an outage, and a write that is slow as well uses up a second check.
        let is_slow = [Fault::SlowRequest, Fault::LateWrite]
            .into_iter()
            .any(|it| self.has_happened(it));
        let is_excused =
            self.has_happened(Fault::ClockJump) || self.has_happened(Fault::Outage) && is_slow;
        let is_gone = self.command_gone(run).is_some() || is_excused;
        Invariant::Planned.require(is_gone, "is stopped while its command waits for it")
    }

    pub(super) fn check_outlives_command(&self, run: &Run) -> CheckResult {
        let since = self
            .command_gone(run.meta.uid)
            .map(|it| it.max(self.history.disturbed_until));
        let is_late = since.is_some_and(|it| it + TIMEOUT + MAX_LAG + MAX_LAG + MAX_LAG < self.now);
        let is_stopped =
            run.meta.annotation(keys::STOP).is_some() || run.spec.get().is_ok_and(|it| it.cancel);
        Invariant::Explained.require(!is_late || is_stopped, "outlives its command")
    }

    pub(super) fn check_pruned(&mut self, run: &Object) -> CheckResult {
        let Some(scenario) = copy_of(run) else {
            return Ok(());
        };
        let is_sibling = |it: &&Object| copy_of(it) == Some(scenario) && is_final(it);
        let kept = self.cluster.objects().filter(is_sibling).count();
        if self.history.commands.len() > kept {
            self.history.cover("pruned copy");
        }
        Invariant::Settles.require(kept <= 1 || self.is_store_down(), "is one copy too many")
    }
}
