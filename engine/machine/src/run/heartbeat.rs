//! Cancels a Run once the command that waits for it has gone.
//!
//! The command counts an annotation up, and the Run looks at it by the controller's own clock. Each
//! look is stored before the next, so an API server that is down uses up at most one of them.

use benchfold_events::{Action, Heartbeat, Kind, Run, RunStatus, Span, StopReason, keys};

use crate::inspect::stop_request;
use crate::planner::Planner;

const CHECK_INTERVAL: Span = Span::seconds(30);
const MAX_MISSED: u32 = 2;
/// The longest that a Run outlives its command.
pub(super) const TIMEOUT: Span = Span::millis(CHECK_INTERVAL.as_millis() * (MAX_MISSED as u64 + 1));

/// Returns true if it stops the Run. That write must then land before any other.
pub(super) fn check(planner: &mut Planner, run: &Run, status: &mut RunStatus) -> bool {
    let count = run.meta.annotation(keys::HEARTBEAT);
    let count = count.and_then(|it| it.parse().ok());
    let Some(count) = count.filter(|_| stop_request(run).is_none()) else {
        return false;
    };
    let last = status.heartbeat.as_ref();
    if last.is_some_and(|it| !planner.has_waited(it.time, CHECK_INTERVAL)) {
        return false;
    }
    let unchanged = last.filter(|it| it.count == count);
    let missed = unchanged.map_or(0, |it| it.missed + 1);
    if missed >= MAX_MISSED {
        let target = run.meta.target(Kind::Run);
        planner.act(Action::Stop(target, StopReason::Abandoned));
        return true;
    }
    status.heartbeat = Some(Heartbeat {
        time: planner.now,
        count,
        missed,
    });
    false
}
