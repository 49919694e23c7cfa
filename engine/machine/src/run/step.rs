//! What a step of a Run's life returns.

use benchfold_events::Reason;

use crate::status::Report;

/// `Ok` means that the step is done, and the next one may go on.
pub(super) type StepResult<T = ()> = Result<T, Blocked>;

/// Why a step is not done.
pub(super) enum Blocked {
    /// It waits, and the status says for what.
    Waiting(Report),
    /// It waits for a write that is under way, and the status stays as it is.
    WaitingForWrite,
    /// The Run ends here.
    Failed(Reason, String),
}

pub(super) fn waiting<T>(reason: Reason, message: impl Into<String>) -> StepResult<T> {
    Err(Blocked::Waiting(Report::waiting(reason, message)))
}

/// A step that can only ever wait may return just its report.
impl From<Report> for Blocked {
    fn from(report: Report) -> Self {
        Self::Waiting(report)
    }
}
