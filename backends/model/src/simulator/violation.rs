//! The invariants by name, and the error that a check gives when one is violated.

use std::fmt;

/// A property that holds in every simulation. The numbers are those of `docs/design/simulator.md`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    /// 1: nothing runs twice, and a sample comes from one Job.
    Once,
    /// 2: final states never change, and a result is stored before its source is deleted.
    Final,
    /// 3: every wait shows its reason, and deadlines hold.
    Explained,
    /// 4: when faults stop, everything ends and writes cease.
    Settles,
    /// 5: no write reaches an object that Benchfold does not own.
    Ours,
    /// 6: one bad object or namespace holds up no other.
    Isolated,
    /// A Run keeps to its plan: order, parallelism, teardown and samples.
    Planned,
    /// A verdict rests on complete, real data, and a regression is no baseline unless accepted.
    Judged,
    /// Each finished Run reaches the results store as it was measured, and each alert its people.
    Stored,
    /// The log verifies, and a snapshot or a cold start gives the same plans.
    Replays,
}

/// A violated invariant. It is a bug in Benchfold or in the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The invariant.
    pub invariant: Invariant,
    /// What happened.
    pub detail: String,
}

pub(crate) type CheckResult<T = ()> = Result<T, Violation>;

impl Invariant {
    pub(super) fn violated<T>(self, detail: impl ToString) -> CheckResult<T> {
        let (invariant, detail) = (self, detail.to_string());
        Err(Violation { invariant, detail })
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.invariant, self.detail)
    }
}
