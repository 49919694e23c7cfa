//! Follows a schedule's slots. The stored next slot only moves forward, so none is run twice.

use benchfold_events::{Scenario, ScenarioSpec, ScheduleStatus, Time};

use crate::cron::Calendar;
use crate::planner::Planner;

/// Moves `status` on to now. Returns the slot that has come; of several, only the latest.
pub(super) fn advance(
    planner: &mut Planner,
    scenario: &Scenario,
    spec: &ScenarioSpec,
    status: &mut ScheduleStatus,
) -> Option<Time> {
    let Some(schedule) = spec.schedule.as_ref().filter(|_| !spec.suspend) else {
        (status.of, status.next) = Default::default();
        return None;
    };
    let (now, calendar) = (planner.now, || Calendar::of(schedule).ok());
    let zone = schedule.time_zone.as_deref().unwrap_or("UTC");
    let of = format!("{} {zone}", schedule.cron.trim());
    if status.of != of {
        // When an edit was made is not recorded, so it counts from now.
        let is_new = scenario.status.is_none() && scenario.meta.generation == 1;
        let since = if is_new { scenario.meta.created } else { now };
        status.next = calendar()?.after(since.max(status.last.unwrap_or(since)));
        status.of = of;
    }
    let due = status.next.filter(|next| planner.has_passed(*next))?;
    let calendar = calendar()?;
    status.last = calendar.up_to(now).max(Some(due));
    status.next = calendar.after(now);
    status.skipped.clear();
    status.last
}
