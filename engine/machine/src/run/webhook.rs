//! Tells a webhook of a finished Run, at least once.

use benchfold_events::{
    Action, Comparison, Notification, Phase, Post, Run, RunStatus, Span, Telling, Verdict, Webhook,
    keys,
};

use crate::planner::Planner;
use crate::standing::bounded;
use crate::state::Request;

/// How long after its end a Run keeps trying.
const PATIENCE: Span = Span::seconds(3600);

pub(crate) fn has_regressed(status: &RunStatus) -> bool {
    let objectives = status.judgement.objectives.iter();
    let mut checks = objectives.flat_map(|it| it.checks.iter().chain([&it.worst]));
    checks.any(|check| check.comparison == Some(Comparison::Regression))
}

/// The webhook that has yet to be told of it.
pub(crate) fn due(run: &Run) -> Option<&Webhook> {
    let (status, webhook) = (
        run.status.as_ref()?,
        run.spec.get().ok()?.scenario.notify.as_ref()?,
    );
    let has_failed =
        status.standing.phase == Phase::Failed || status.judgement.verdict == Some(Verdict::Fail);
    let is_wanted = match webhook.when {
        Telling::Finished => true,
        Telling::Failed => has_failed || has_regressed(status),
        Telling::Regressed => has_regressed(status),
    };
    let is_done = status.notification.as_ref().is_some_and(|it| it.done);
    (super::is_over(run) && is_wanted && !is_done).then_some(webhook)
}

pub(super) fn tell(planner: &mut Planner, run: &Run, status: &mut RunStatus) {
    let Some(webhook) = due(run) else { return };
    let done = planner.state.is_posted(run.meta.uid);
    if done {
        let message = String::new();
        status.notification = Some(Notification { done, message });
        return;
    }
    if let Some(setback) = planner.setback(&Request::Post) {
        let done = status
            .completion_time
            .is_none_or(|end| setback.last >= end + PATIENCE);
        let message = bounded(setback.message.clone());
        status.notification = Some(Notification { done, message });
        if done {
            return;
        }
    }
    // The label may hold only the start of a long name.
    let owner = run.meta.owner.as_ref().map(|owner| owner.name.as_str());
    let scenario = owner.or(run.meta.label(keys::SCENARIO));
    planner.act(Action::Post(Box::new(Post {
        namespace: run.meta.namespace.clone(),
        secret_name: webhook.secret_name.clone(),
        uid: run.meta.uid,
        run: run.meta.name.clone(),
        scenario: scenario.map(str::to_owned),
        phase: status.standing.phase,
        reason: status.standing.reason,
        verdict: status.judgement.verdict,
        regressed: has_regressed(status),
        message: status.standing.message.clone(),
        include_output: webhook.include_output,
    })));
}
