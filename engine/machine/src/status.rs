//! Builds the phase, reason, message and conditions of a status, and keeps its text within bounds.

use benchfold_events::notes::Backoff;
use benchfold_events::{
    CommonStatus, Condition, ConditionKind, ConditionStatus, Meta, Phase, Reason, Time,
};
use chrono::SubsecRound;
use smol_str::{SmolStr, ToSmolStr};

const MAX_MESSAGE_BYTES: usize = 1024;
/// The size that a status is planned to. It leaves room for the conditions under 256 KiB.
pub(crate) const STATUS_BUDGET_BYTES: usize = 240 * 1024;

/// What a plan says about an object. The reason is absent while all is well.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Report {
    pub(crate) phase: Phase,
    pub(crate) reason: Option<Reason>,
    pub(crate) message: String,
}

/// The conditions of a long-lived kind.
pub(crate) struct Health {
    pub(crate) is_available: bool,
    pub(crate) is_progressing: bool,
    pub(crate) is_degraded: bool,
}

impl Report {
    pub(crate) fn new(phase: Phase, reason: Option<Reason>, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            phase,
            reason,
            message,
        }
    }

    pub(crate) fn running(message: impl Into<String>) -> Self {
        Self::new(Phase::Running, None, message)
    }

    /// `Running`, but with something wrong.
    pub(crate) fn running_with(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Phase::Running, Some(reason), message)
    }

    pub(crate) fn succeeded(message: impl Into<String>) -> Self {
        Self::new(Phase::Succeeded, None, message)
    }

    pub(crate) fn waiting(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Phase::Pending, Some(reason), message)
    }

    /// Waits for a request that keeps failing.
    pub(crate) fn retrying(what: &str, backoff: &Backoff) -> Self {
        Self::waiting(backoff.reason, format!("{what}: {}", backoff.message))
    }

    /// `Cancelled` if someone asked for the end, and otherwise `Failed`.
    pub(crate) fn ended(reason: Reason, message: impl Into<String>) -> Self {
        let phase = match reason {
            Reason::Cancelled | Reason::Superseded | Reason::Deleted => Phase::Cancelled,
            _ => Phase::Failed,
        };
        Self::new(phase, Some(reason), message)
    }

    pub(crate) fn of(common: &CommonStatus) -> Self {
        Self::new(common.phase, common.reason, &common.message)
    }

    /// For a kind that runs to completion. Its phase never goes back from `Running` to `Pending`.
    pub(crate) fn with_completion(
        mut self,
        before: &CommonStatus,
        generation: u64,
        now: Time,
    ) -> CommonStatus {
        self.phase = self.phase.max(before.phase.min(Phase::Running));
        let conditions = [
            (ConditionKind::Complete, self.phase == Phase::Succeeded),
            (ConditionKind::Failed, self.phase == Phase::Failed),
            (ConditionKind::Finished, self.phase.is_final()),
        ];
        self.with_conditions(conditions, before, generation, now)
    }

    pub(crate) fn with_health(
        self,
        health: Health,
        before: &CommonStatus,
        meta: &Meta,
        now: Time,
    ) -> CommonStatus {
        let conditions = [
            (ConditionKind::Available, health.is_available),
            (ConditionKind::Progressing, health.is_progressing),
            (ConditionKind::Degraded, health.is_degraded),
        ];
        self.with_conditions(conditions, before, meta.generation, now)
    }

    fn with_conditions(
        self,
        conditions: [(ConditionKind, bool); 3],
        before: &CommonStatus,
        generation: u64,
        now: Time,
    ) -> CommonStatus {
        let message = truncate_message(self.message);
        let reason = self
            .reason
            .map_or_else(|| self.phase.to_smolstr(), |it| it.to_smolstr());
        let condition = |(kind, holds)| {
            let (status, message) = match holds {
                true => (ConditionStatus::True, SmolStr::new(&message)),
                false => (ConditionStatus::False, SmolStr::default()),
            };
            let mut old = before.conditions.iter();
            let same = old.find(|it| (it.kind, it.status) == (kind, status));
            Condition {
                kind,
                status,
                reason: reason.clone(),
                message,
                observed_generation: generation,
                last_transition_time: same
                    .map_or(now.trunc_subsecs(0), |it| it.last_transition_time),
            }
        };
        let conditions = conditions.map(condition).into();
        CommonStatus {
            phase: self.phase,
            reason: self.reason,
            message,
            observed_generation: generation,
            conditions,
        }
    }
}

pub(crate) fn truncate_message(message: String) -> String {
    truncate_to(message, MAX_MESSAGE_BYTES)
}

/// Truncates to `bytes`. A character that JSON writes as `\uXXXX` counts as those six bytes.
pub(crate) fn truncate_to(mut message: String, bytes: usize) -> String {
    if message.len() <= bytes / 6 {
        return message;
    }
    let end_within = |bytes: usize| {
        let mut used = 0;
        let beyond = message.char_indices().find(|(_, c)| {
            let is_escaped = is_escaped_by_go(*c) || *c < ' ' && !"\n\r\t".contains(*c);
            used += if is_escaped { 6 } else { c.len_utf8() };
            used > bytes
        });
        beyond.map(|(at, _)| at)
    };
    if let Some(end) = end_within(bytes).and_then(|_| end_within(bytes - '…'.len_utf8())) {
        message.truncate(end);
        message.push('…');
    }
    message
}

/// The bytes that a value takes in a status as the API server stores it, with the comma after it.
pub(crate) fn json_size(value: &impl serde::Serialize) -> usize {
    let json = serde_json::to_string(value).unwrap_or_default();
    let escaped = json.chars().filter(|it| is_escaped_by_go(*it));
    json.len() + escaped.map(|it| 6 - it.len_utf8()).sum::<usize>() + 1
}

fn is_escaped_by_go(c: char) -> bool {
    matches!(c, '<' | '>' | '&' | '\u{2028}' | '\u{2029}')
}
