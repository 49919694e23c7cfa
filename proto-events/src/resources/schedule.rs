//! A Scenario's cron schedule.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Span, Time, is_default};

/// When to run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Schedule {
    /// Minute, hour, day of the month, month and day of the week; or a word such as `@daily`.
    pub cron: String,
    /// A name such as Europe/Berlin. Default: UTC.
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_zone: Option<String>,
    /// What to do if the Run before has not ended. Default: Skip.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overlap: Overlap,
    /// A slot that the controller notices later than this is skipped. Default: no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start_within: Option<Span>,
}

/// What a slot does while a Run is under way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Overlap {
    /// Nothing.
    #[default]
    Skip,
    /// Its Run waits. At most one does.
    Queue,
    /// It cancels that Run.
    Replace,
}

/// How far a schedule has got.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ScheduleStatus {
    /// The cron line and the zone that `next` follows from.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub of: String,
    /// The next slot.
    #[serde(skip_serializing_if = "is_default")]
    pub next: Option<Time>,
    /// The last slot that was run or skipped. None up to it is ever run again.
    #[serde(skip_serializing_if = "is_default")]
    pub last: Option<Time>,
    /// Why that slot was skipped, if it was.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub skipped: String,
}
