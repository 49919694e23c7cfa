//! The log in PostgreSQL.
//!
//! Each write is one statement, so a process that freezes holds no lock. It names the epoch and the
//! tail that it expects, so a repeat changes nothing, and neither does a deposed writer.

mod reader;
mod session;
mod writer;

use std::sync::Arc;

use benchfold_core::{LogError, Position};
use tokio_postgres::types::Type;

use crate::LogView;
use crate::error::Result;
pub use benchfold_postgres::PostgresUrl;
use reader::{LogRow, Reader, has_index};
pub use session::RetryPolicy;
use session::{Parameter, Session, bigint, column};
pub use writer::PostgresLog;

const SCHEMA_VERSION: i32 = 1;

impl PostgresLog {
    /// Takes the log over from its current writer. Creates it, and the tables, if need be.
    ///
    /// `world` names the cluster or backend that is recorded; a log of another one is refused.
    /// Without a `retry_policy`, an unreachable server is an error.
    pub fn open(
        url: &PostgresUrl,
        world: &str,
        retry_policy: Option<Arc<dyn RetryPolicy>>,
    ) -> Result<Self> {
        let session = session_with_schema(url, retry_policy)?;
        let take_over = "DO UPDATE SET epoch = old.epoch + 1 WHERE old.world = excluded.world";
        let Some(log_row) = insert_log_row(&session, world, 0, take_over)? else {
            return Err(session.unusable(format_args!(
                "the log records another cluster or backend ({}, and this is {world}); check \
                 which cluster is meant, or give this one another name with `?log=NAME`",
                Self::read(url)?.world()
            )));
        };
        Self::new(session, log_row)
    }

    /// Opens the log, and gives it to `load`. If that finds damage, the log gets another name, a
    /// warning is logged, and `load` is called again with an empty log.
    pub fn open_or_set_aside<T>(
        url: &PostgresUrl,
        world: &str,
        retry_policy: Option<Arc<dyn RetryPolicy>>,
        mut load: impl FnMut(Self) -> Result<T>,
    ) -> Result<T> {
        let log = Self::open(url, world, retry_policy.clone())?;
        let LogRow { id, epoch, .. } = log.reader.log_row;
        let cause = match load(log) {
            Err(LogError::Damaged(cause)) => cause,
            other => return other,
        };
        let sql = "UPDATE benchfold_logs SET name = name || '.damaged-' || id, epoch = epoch + 1
            WHERE id = $1 AND epoch = $2";
        Session::new(&url.for_writing(), retry_policy.clone())
            .query(sql, &[&id, &epoch].map(bigint))?;
        tracing::warn!(
            "the log is damaged ({cause}); it was set aside as `?log={}.damaged-{id}`, and a new \
             one begins. Only history is lost",
            url.log()
        );
        load(Self::open(url, world, retry_policy)?)
    }

    /// Creates a log that begins at `start`. If it exists, this fails and disturbs no writer.
    pub fn create(url: &PostgresUrl, world: &str, start: Position) -> Result<Self> {
        let session = session_with_schema(url, None)?;
        match insert_log_row(&session, world, start.0.cast_signed(), "DO NOTHING")? {
            Some(log_row) => Self::new(session, log_row),
            None => Err(session.unusable(format_args!(
                "the log `{}` is there already; name a new one with `?log=NAME`",
                url.log()
            ))),
        }
    }

    /// Makes sure that the log could be opened, and disturbs no writer.
    pub fn check(url: &PostgresUrl, retry_policy: Option<Arc<dyn RetryPolicy>>) -> Result {
        session_with_schema(url, retry_policy).map(drop)
    }

    /// The log as it is now. It needs only the right to `SELECT`. If the URL names no log, the
    /// database must hold just one.
    pub fn read(url: &PostgresUrl) -> Result<LogView> {
        let session = Arc::new(Session::new(url, None));
        if !has_schema(&session)? {
            return Err(session.unusable("there is no log in this database"));
        }
        let sql = format!("SELECT name, {} FROM benchfold_logs", LogRow::COLUMNS);
        let (mut names, mut log_rows) = (Vec::new(), Vec::new());
        for row in session.query(&(sql + " ORDER BY name"), &[])? {
            let name: String = column(&row, "name")?;
            if url.log.as_ref().is_none_or(|wanted| *wanted == name) {
                log_rows.push(LogRow::from_row(&row)?);
            }
            names.push(name);
        }
        match <[_; 1]>::try_from(log_rows) {
            Ok([log_row]) => {
                let has_index = has_index(&session)?;
                Ok(Reader {
                    session,
                    log_row,
                    has_index,
                }
                .into_view())
            }
            Err(_) => Err(session.unusable(format_args!(
                "name one of this database's logs with `?log=NAME`: {names:?}"
            ))),
        }
    }
}

fn session_with_schema(
    url: &PostgresUrl,
    retry_policy: Option<Arc<dyn RetryPolicy>>,
) -> Result<Session> {
    let session = Session::new(&url.for_writing(), retry_policy);
    if !has_schema(&session)? {
        session.script(include_str!("schema.sql"))?;
    }
    // The first release lacks this column and does not mind it, so its logs can share the tables.
    let add_index = "ALTER TABLE benchfold_checkpoints ADD COLUMN IF NOT EXISTS index bytea[]";
    if !has_index(&session)?
        && let Err(error) = session.script(add_index)
    {
        tracing::warn!(
            "the log keeps no index, which costs its readers time, until the tables' owner runs `{add_index}`: {error}"
        );
    }
    Ok(session)
}

/// Whether the tables exist. Tables of a later release are an error.
fn has_schema(session: &Session) -> Result<bool> {
    let exists = "SELECT 1 WHERE to_regclass('benchfold_schema') IS NOT NULL";
    if session.query(exists, &[])?.is_empty() {
        return Ok(false);
    }
    for row in session.query("SELECT version FROM benchfold_schema", &[])? {
        let version: i32 = column(&row, "version")?;
        if version > SCHEMA_VERSION {
            return Err(session.unusable(format_args!(
                "the tables have version {version}, and this release knows {SCHEMA_VERSION}; upgrade"
            )));
        }
    }
    Ok(true)
}

fn insert_log_row(
    session: &Session,
    world: &str,
    start: i64,
    on_conflict: &str,
) -> Result<Option<LogRow>> {
    let sql = format!(
        "INSERT INTO benchfold_logs AS old (name, world, start, checkpoint, tail)
         VALUES ($1, $2, $3, $3, $3) ON CONFLICT (name) {on_conflict} RETURNING {}",
        LogRow::COLUMNS
    );
    let name = session.url.log();
    let values: [Parameter; _] = [(&name, Type::TEXT), (&world, Type::TEXT), bigint(&start)];
    let rows = session.query(&sql, &values)?;
    rows.first().map(LogRow::from_row).transpose()
}
