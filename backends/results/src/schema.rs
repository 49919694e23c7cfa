//! Recognises a store, creates one, and brings an older one up to date.

use std::time::{Duration, Instant};

use rusqlite::ErrorCode;

use crate::database::{Database, TIMEOUT};
use crate::error::{Result, StoreError};

/// The script at index N makes version N + 1 of version N. A released script never changes.
const MIGRATIONS: [&str; 3] = [
    include_str!("schema.sql"),
    include_str!("schema_2.sql"),
    include_str!("schema_3.sql"),
];
const VERSION: i64 = MIGRATIONS.len() as i64;

/// The schema's version, or 0 if there is none yet. It only reads.
pub(crate) fn version(database: &Database) -> Result<i64> {
    let tables = match database.is_sqlite() {
        true => "SELECT name FROM sqlite_schema",
        false => {
            "SELECT relname::text FROM pg_class
            WHERE relname = 'benchfold_store' AND pg_table_is_visible(oid)"
        }
    };
    let tables: Vec<String> = database.query(tables, &[], |row| row.get(0))?;
    match tables.iter().any(|it| it == "benchfold_store") {
        true => check(database.value("SELECT version FROM benchfold_store", &[])?),
        false if tables.is_empty() => Ok(0),
        false => Err(StoreError::unusable(
            "this database is not a results store of Benchfold's",
        )),
    }
}

pub(crate) fn check(version: Option<i64>) -> Result<i64> {
    match version {
        Some(version @ 1..=VERSION) => Ok(version),
        Some(version @ 1..) => Err(StoreError::Unusable(format!(
            "its schema has version {version}, and this Benchfold knows only up to {VERSION}; use a newer one"
        ))),
        _ => Err(StoreError::unusable(
            "the table benchfold_store has no valid version",
        )),
    }
}

/// Many processes may do this at once.
pub(crate) fn migrate(database: &Database) -> Result {
    if version(database)? == VERSION {
        return Ok(());
    }
    match database {
        Database::Sqlite(connection) => {
            use_write_ahead_log(connection)?;
            database.script("BEGIN IMMEDIATE")?
        }
        Database::Postgres(..) => {
            database.script("BEGIN; SELECT pg_advisory_xact_lock(hashtext('benchfold_store'))")?
        }
    }
    for script in &MIGRATIONS[version(database)? as usize..] {
        match database.is_sqlite() {
            true => database.script(script)?,
            false => database.script(&script.replace(" WITHOUT ROWID", ""))?,
        }
    }
    database.execute("UPDATE benchfold_store SET version = $1", &[&VERSION])?;
    database.script("COMMIT")
}

/// With it, readers and the writer do not wait for each other. SQLite's own waiting does not cover
/// this change, so it is tried again while another process makes it.
fn use_write_ahead_log(connection: &rusqlite::Connection) -> Result {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        match connection.execute_batch("PRAGMA journal_mode = WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && Instant::now() < deadline =>
            {
                std::thread::sleep(Duration::from_millis(5))
            }
            result => return Ok(result?),
        }
    }
}
