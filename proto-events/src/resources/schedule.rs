//! A Scenario's cron schedule.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Span, Time, is_default};

/// A cron schedule for starting Runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Schedule {
    /// A cron expression: minute, hour, day of the month, month and day of the week; or a word such
    /// as `@daily`.
    pub cron: String,
    /// The time zone of `cron`, such as Europe/Berlin. Default: UTC.
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_zone: Option<String>,
    /// What to do if the previous Run has not ended at a scheduled time. Default: Skip.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overlap: Overlap,
    /// A scheduled time is skipped if the controller notices it later than this. Default: no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start_within: Option<Span>,
}

/// What happens at a scheduled time while a Run is still in progress.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Overlap {
    /// No Run starts.
    #[default]
    Skip,
    /// The new Run waits. At most one Run waits.
    Queue,
    /// The Run in progress is cancelled.
    Replace,
}

/// The last and the next scheduled time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ScheduleStatus {
    /// The cron expression and time zone that `next` was calculated from.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub of: String,
    /// The next scheduled time.
    #[serde(skip_serializing_if = "is_default")]
    pub next: Option<Time>,
    /// The last scheduled time that was run or skipped. No time up to it is ever run again.
    #[serde(skip_serializing_if = "is_default")]
    pub last: Option<Time>,
    /// Why the last scheduled time was skipped, if it was.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub skipped: String,
}
