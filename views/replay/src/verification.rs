//! Makes a log's decisions again, and explains the first that differs.

use std::fmt::{self, Display};

use benchfold_core::{Decision, Divergence, Machine, Position, Replay, Time};
use benchfold_files::{Header, Record};
use benchfold_machine::Controller;
use benchfold_report::Exit;
use serde::Serialize;
use serde_json::{Value, json};

use crate::json_diff::{diff, truncated};

const MAX_LISTED_FIELDS: usize = 10;

/// The result of `replay --verify` over the records checked so far.
#[derive(Default, Serialize)]
pub struct Verification {
    result: VerificationResult,
    /// How many of the log's decisions were made again.
    decisions: usize,
    /// How many more differ, but may rest on records that were trimmed.
    unverifiable: usize,
    /// The first difference that is as severe as `result`.
    #[serde(skip_serializing_if = "Option::is_none")]
    difference: Option<Difference>,
}

/// In order of severity.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
enum VerificationResult {
    /// There is no decision to check, as in a recording.
    #[default]
    NothingToVerify,
    Verified,
    /// Only decisions that may rest on trimmed records are different.
    Incomplete,
    /// Only decisions that another version of the logic made are different.
    OtherLogic,
    Diverged,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Difference {
    position: Position,
    time: Time,
    recorded_logic: u32,
    replayed_logic: u32,
    recorded: Option<DecisionSummary>,
    replayed: Option<DecisionSummary>,
}

#[derive(Serialize)]
struct DecisionSummary {
    id: u64,
    object: String,
    cause: Position,
    action: Value,
}

impl Verification {
    /// Folds `record` into `replay`, and checks its decisions. Checking continues after a
    /// difference, so that one caused by an upgrade cannot hide a real divergence.
    pub(crate) fn check(
        &mut self,
        replay: &mut Replay<Controller>,
        record: &Record,
        header: &Header,
    ) {
        let before = replay.coverage();
        let verified = benchfold_files::verify(replay, record, header);
        self.decisions += replay.coverage().checked - before.checked;
        self.unverifiable += replay.coverage().unverifiable - before.unverifiable;
        if self.decisions > 0 {
            self.result = self.result.max(VerificationResult::Verified);
        }
        if self.unverifiable > 0 {
            self.result = self.result.max(VerificationResult::Incomplete);
        }
        let Err(divergence) = verified else {
            return;
        };
        let result = match divergence.recorded_logic {
            Controller::LOGIC => VerificationResult::Diverged,
            _ => VerificationResult::OtherLogic,
        };
        if result > self.result {
            let machine = replay.driver().machine();
            self.result = result;
            self.difference = Some(Difference::new(*divergence, record.at, machine));
        }
    }

    /// Adds the verification of the records after these.
    pub(crate) fn followed_by(self, later: Self) -> Self {
        Self {
            decisions: self.decisions + later.decisions,
            unverifiable: self.unverifiable + later.unverifiable,
            ..if later.result > self.result {
                later
            } else {
                self
            }
        }
    }

    /// Success only if decisions were checked and all of them agree.
    pub fn exit(&self) -> Exit {
        match self.result {
            VerificationResult::Verified => Exit::Success,
            VerificationResult::Diverged => Exit::Finding,
            _ => Exit::Inconclusive,
        }
    }
}

impl Difference {
    fn new(divergence: Divergence<Controller>, time: Time, machine: &Controller) -> Self {
        let summary = |decision: Decision<Controller>| {
            let key = decision.key;
            let name = match machine.object(key.uid).map(|object| object.meta()) {
                Some(meta) => format!("{}/{}", meta.namespace, meta.name),
                None => key.uid.to_string(),
            };
            DecisionSummary {
                id: decision.id.0,
                object: format!("{} {name}", key.kind),
                cause: decision.cause,
                action: json!(decision.action),
            }
        };
        Self {
            position: divergence.position,
            time,
            recorded_logic: divergence.recorded_logic,
            replayed_logic: Controller::LOGIC,
            recorded: divergence.recorded.map(summary),
            replayed: divergence.replayed.map(summary),
        }
    }
}

impl Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.decisions == 1 { "" } else { "s" };
        let mut checked = format!("{} decision{plural} checked", self.decisions);
        if let more @ 1.. = self.unverifiable {
            checked += &format!(" (not {more} more, for lack of trimmed records)");
        }
        let Some(difference) = &self.difference else {
            return match self.result {
                VerificationResult::NothingToVerify => write!(
                    f,
                    "Not verified: there is no decision to check. Only a log and its exports hold \
                     decisions; to test a recording, use --expect."
                ),
                VerificationResult::Verified => write!(f, "Verified: {checked}, and none differs."),
                _ => write!(f, "Not verified: {checked}. None of those checked differs."),
            };
        };
        let (recorded, ours) = (difference.recorded_logic, difference.replayed_logic);
        if self.result == VerificationResult::Diverged {
            return write!(
                f,
                "Diverged: {checked}. {difference}\nThe same logic (version {ours}) made both, so \
                 this is a bug in Benchfold, or the log was altered."
            );
        }
        let age = if recorded < ours { "older" } else { "newer" };
        write!(
            f,
            "Not verified: {checked}. {difference}\nThis is no divergence: {age} logic (version \
             {recorded}; this is version {ours}) wrote that part of the log. Verify it with the \
             release that wrote it."
        )
    }
}

impl Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (position, time) = (self.position, self.time);
        write!(
            f,
            "The first to differ is in record {position}, at {time:?}."
        )?;
        for (side, summary) in [("recorded", &self.recorded), ("replayed", &self.replayed)] {
            match summary {
                Some(summary) => write!(f, "\n  {side}: {summary}")?,
                None => write!(f, "\n  {side}: nothing more is decided")?,
            }
        }
        let mut fields = Vec::new();
        if let (Some(recorded), Some(replayed)) = (&self.recorded, &self.replayed)
            && (recorded.verb(), &recorded.object) == (replayed.verb(), &replayed.object)
        {
            fields = diff("action", &recorded.action, &replayed.action);
        }
        for field in fields.iter().take(MAX_LISTED_FIELDS) {
            let (recorded, replayed) = (truncated(&field.before), truncated(&field.after));
            write!(f, "\n  {}", field.path)?;
            write!(f, "\n    recorded: {recorded}\n    replayed: {replayed}")?;
        }
        write!(f, "\n  (-o json gives both in full)")
    }
}

impl DecisionSummary {
    fn verb(&self) -> &str {
        let name = self.action.as_object().and_then(|map| map.keys().next());
        name.map_or("", String::as_str)
    }
}

impl Display for DecisionSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, id, object, cause) = (self.verb(), self.id, &self.object, self.cause);
        write!(f, "{verb} (action {id}) for {object}, after record {cause}")
    }
}
