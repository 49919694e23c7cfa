//! Tells the failures that are worth retrying from those that are not.

use std::error::Error;
use std::io;
use std::time::Duration;

/// SQLSTATEs, or their classes: the connection, a deadlock, resources such as the disk, a shutdown,
/// and a server that is not yet or no longer the primary.
const PASSING: [&str; 5] = ["08", "40", "53", "57", "25006"];

pub(super) struct Trouble {
    pub(super) cause: String,
    pub(super) may_pass: bool,
}

impl Trouble {
    pub(super) fn passing(cause: String) -> Self {
        Self {
            cause,
            may_pass: true,
        }
    }
}

impl From<tokio_postgres::Error> for Trouble {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(refusal) = error.as_db_error() {
            let code = refusal.code().code();
            return Self {
                cause: refusal.message().to_owned(),
                may_pass: PASSING.iter().any(|class| code.starts_with(class)),
            };
        }
        let is_io = error.source().is_some_and(|it| it.is::<io::Error>());
        Self {
            cause: causes(&error),
            may_pass: error.is_closed() || is_io && !is_tls(&error),
        }
    }
}

pub(super) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = T>,
) -> Result<T, Trouble> {
    let late = |_| Trouble::passing(format!("no answer in {} s", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(late)
}

pub(super) fn is_tls(error: &tokio_postgres::Error) -> bool {
    let io = error.source().and_then(|it| it.downcast_ref::<io::Error>());
    (io.and_then(io::Error::get_ref)).is_some_and(|it| it.is::<rustls::Error>())
}

pub(super) fn causes(error: &tokio_postgres::Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}
