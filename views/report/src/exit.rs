//! The exit codes of all commands.

/// How a command ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The command worked, and found nothing wrong.
    Success = 0,
    /// The command worked, and its answer is no.
    Finding = 1,
    /// Bad usage or invalid input.
    BadInput = 2,
    /// The work failed, or the cluster or log could not be used.
    Failed = 3,
    /// The command worked, and cannot tell.
    Inconclusive = 4,
}

impl Exit {
    /// The more severe of two exit codes.
    pub fn worst(self, other: Self) -> Self {
        std::cmp::max_by_key(self, other, |exit| match exit {
            Self::Success => 0,
            Self::Inconclusive => 1,
            Self::Finding => 2,
            Self::Failed => 3,
            Self::BadInput => 4,
        })
    }
}
