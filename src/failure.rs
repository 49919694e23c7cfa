//! The error with which a command ends.

use std::fmt::Display;

use benchfold_core::LogError;
use benchfold_files::FileError;
use benchfold_kubernetes::{ClusterError, RunError};
use benchfold_local::executor;
use benchfold_report::Exit;
use benchfold_results::StoreError;
use benchfold_web::WebError;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) exit: Exit,
    pub(crate) message: String,
}

impl Failure {
    pub(crate) fn bad_input(cause: impl Display) -> Self {
        Self {
            exit: Exit::BadInput,
            message: cause.to_string(),
        }
    }

    pub(crate) fn failed(cause: impl Display) -> Self {
        Self {
            exit: Exit::Failed,
            message: cause.to_string(),
        }
    }
}

impl From<LogError> for Failure {
    fn from(error: LogError) -> Self {
        Self::failed(error)
    }
}

impl From<executor::Error> for Failure {
    fn from(error: executor::Error) -> Self {
        Self::failed(error)
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::bad_input(error)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::BadInput(_) => Self::bad_input(error),
            StoreError::Unusable(_) => Self::failed(error),
        }
    }
}

impl From<WebError> for Failure {
    fn from(error: WebError) -> Self {
        match error {
            WebError::BadInput(_) => Self::bad_input(error),
            WebError::Unavailable(_) => Self::failed(error),
        }
    }
}

impl From<ClusterError> for Failure {
    fn from(error: ClusterError) -> Self {
        Self::failed(error)
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        match error {
            RunError::BadInput(_) => Self::bad_input(error),
            RunError::Failed(_) => Self::failed(error),
        }
    }
}
