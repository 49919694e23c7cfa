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
        let order = [
            Self::BadInput,
            Self::Failed,
            Self::Finding,
            Self::Inconclusive,
        ];
        order
            .into_iter()
            .find(|exit| [self, other].contains(exit))
            .unwrap_or(Self::Success)
    }
}
