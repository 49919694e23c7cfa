//! The invariants by name, and the error that a check gives when one is violated.

use std::fmt;

/// Something that Benchfold promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    /// 1: nothing runs twice, and a sample comes from one Job.
    Once,
    /// 2: what is final stays, and a result is stored before its evidence goes.
    Final,
    /// 3: every wait shows its reason, and deadlines hold.
    Explained,
    /// 4: when faults stop, everything ends and writes cease.
    Settles,
    /// 5: no write reaches what is not ours.
    Ours,
    /// 6: one bad object or namespace holds up no other.
    Isolated,
    /// A Run keeps to its plan: order, parallelism, teardown and samples.
    Planned,
    /// A verdict rests on all of the true data, and a regression is no baseline unless accepted.
    Judged,
    /// The log verifies, and a snapshot or a cold start gives the same plans.
    Replays,
}

/// A broken promise. It is a bug in Benchfold or in the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// Which one.
    pub invariant: Invariant,
    /// What happened.
    pub detail: String,
}

pub(crate) type CheckResult<T = ()> = Result<T, Violation>;

impl Invariant {
    pub(super) fn violated<T>(self, detail: String) -> CheckResult<T> {
        let invariant = self;
        Err(Violation { invariant, detail })
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.invariant, self.detail)
    }
}
