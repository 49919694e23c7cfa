//! Keeps attempts' output and files, in a folder or in S3.
//!
//! ```text
//! NAMESPACE/RUN/JOB/attempt.json         whose they are, what is missing, and when they expire
//!                   POD/output.log
//!                   POD/files/PATH       by their paths in the pod
//!                   POD/large-files.tar  those that the pod uploaded itself
//! ```
//!
//! Every call blocks, so an asynchronous caller needs a thread for it.

mod fetch;
mod layout;
mod location;
mod prune;
mod save;
mod storage;

pub use fetch::{StoredAttempt, StoredFile};
pub use layout::{FILES, OUTPUT};
pub use location::Location;
pub use storage::{Storage, StorageError};
