//! Writes a log in PostgreSQL.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;
use std::{fmt, io};

use benchfold_core::{Checkpoint, Items, Log, LogError, Retention, Segment, Time};
use tokio_postgres::types::Type;

use super::reader::{LogRow, Reader, has_index};
use super::session::{Parameter, Session, bigint, column};
use crate::error::Result;
use crate::frame::Encoder;
use crate::{LogView, pack};

/// The overhead of a batch besides its frame: its row, and its entry in the index.
const ROW_BYTES: i64 = 90;

/// A log in PostgreSQL. Whoever opened it last is the only one who can write it.
pub struct PostgresLog {
    pub(super) reader: Reader,
    /// A second session for views, so that no reader holds up a write.
    shared: Arc<Session>,
    encoder: Encoder,
    /// The size of the batches since the last checkpoint.
    open_bytes: i64,
    /// The size of everything else.
    closed_bytes: i64,
    /// Set once a write has failed. Only opening the log again can then tell what it holds.
    failure: Option<LogError>,
}

fn packed(items: &Items) -> Result<Vec<u8>> {
    let name = Path::new("a checkpoint");
    pack::write_to(name, Vec::new(), pack::FRAME_BYTES, |add| {
        items.for_each(add)
    })
}

fn each_packed(items: &[Vec<u8>]) -> Result<Vec<Vec<u8>>> {
    items
        .iter()
        .map(|it| packed(&vec![it.clone()].into()))
        .collect()
}

fn compression_error(error: io::Error) -> LogError {
    LogError::Unusable(format!("cannot compress the log: {error}"))
}

impl PostgresLog {
    pub(super) fn new(session: Session, log_row: LogRow) -> Result<Self> {
        let mut log = Self {
            shared: Arc::new(Session::new(&session.url, None)),
            reader: Reader {
                has_index: has_index(&session)?,
                session: Arc::new(session),
                log_row,
            },
            encoder: Encoder::new().map_err(compression_error)?,
            open_bytes: 0,
            closed_bytes: 0,
            failure: None,
        };
        log.refresh_sizes()?;
        Ok(log)
    }

    /// A cheap read-only view of the log as it is now, which another thread can read.
    pub fn view(&self) -> LogView {
        let (session, log_row) = (self.shared.clone(), self.reader.log_row.clone());
        Reader {
            session,
            log_row,
            ..self.reader
        }
        .into_view()
    }

    /// The approximate size of its rows.
    pub fn bytes(&self) -> u64 {
        (self.open_bytes + self.closed_bytes).unsigned_abs()
    }

    fn refresh_sizes(&mut self) -> Result {
        let sql = "SELECT
            (SELECT coalesce(sum(octet_length(frame) + $2), 0)::bigint FROM benchfold_batches
                WHERE log = $1 AND position >= logs.checkpoint) AS open,
            (coalesce(octet_length(snapshot), 0)
                + (SELECT coalesce(sum(octet_length(recap)), 0)
                    + coalesce(sum(bytes) FILTER (WHERE position > logs.start), 0)
                    FROM benchfold_checkpoints WHERE log = $1)
                + (SELECT coalesce(sum(octet_length(frame)), 0)
                    FROM benchfold_keepsakes WHERE log = $1))::bigint AS closed
            FROM benchfold_logs AS logs WHERE id = $1";
        let values = [&self.reader.log_row.id, &ROW_BYTES].map(bigint);
        for row in self.reader.session.query(sql, &values)? {
            (self.open_bytes, self.closed_bytes) = (column(&row, "open")?, column(&row, "closed")?);
        }
        Ok(())
    }

    /// In one statement, updates the log's row to `next`, applies the assignments in `also_set`,
    /// and runs the `effects`.
    ///
    /// The effects must select from `fenced`, which is empty if someone else has changed the row,
    /// so that nothing is written then. Their `values` are `$9` and up.
    fn write(
        &mut self,
        next: LogRow,
        also_set: &str,
        effects: &str,
        values: &[Parameter],
    ) -> Result {
        self.failure.clone().map_or(Ok(()), Err)?;
        let sql = format!(
            "WITH fenced AS (
                UPDATE benchfold_logs SET (start, checkpoint, tail) = ($6, $7, $8) {also_set}
                WHERE (id, epoch, start, checkpoint, tail) = ($1, $2, $3, $4, $5) RETURNING id
            ), {effects} SELECT id FROM fenced"
        );
        let (session, row) = (&self.reader.session, &self.reader.log_row);
        let old = [&row.id, &row.epoch, &row.start, &row.checkpoint, &row.tail];
        let new = [&next.start, &next.checkpoint, &next.tail];
        let values = [&old.map(bigint)[..], &new.map(bigint), values].concat();
        let written = session.query(&sql, &values).and_then(|rows| {
            if !rows.is_empty() {
                return Ok(());
            }
            match self.reader.fetch_log_row()? {
                // An earlier attempt succeeded, but its answer was lost.
                now if now == next => Ok(()),
                now if now.epoch > next.epoch => {
                    Err(session.unusable("another controller has taken the log over"))
                }
                _ => Err(session.unusable(
                    "the log is not as it was left, as after a restore or a failover that lost \
                     commits; start again",
                )),
            }
        });
        match &written {
            Ok(()) => self.reader.log_row = next,
            Err(failure) => self.failure = Some(failure.clone()),
        }
        written
    }

    /// The closed segments, oldest first, and where each ends.
    fn segments(&self) -> Result<(Vec<i64>, Vec<Segment>)> {
        let sql = "SELECT position, ended, bytes + coalesce(octet_length(recap), 0) AS bytes
            FROM benchfold_checkpoints WHERE log = $1 AND position > $2 ORDER BY position";
        let Reader {
            session, log_row, ..
        } = &self.reader;
        let rows = session.query(sql, &[&log_row.id, &log_row.start].map(bigint))?;
        let segment = |row| {
            let bytes = column::<i64>(row, "bytes")?.unsigned_abs();
            let ended = column::<SystemTime>(row, "ended")?.into();
            Ok((column::<i64>(row, "position")?, Segment { bytes, ended }))
        };
        rows.iter().map(segment).collect()
    }
}

impl Log for PostgresLog {
    delegate_reads!(reader);

    fn append(&mut self, records: &[Vec<u8>]) -> Result {
        if records.is_empty() {
            return Ok(());
        }
        let frame = self.encoder.encode(records).map_err(compression_error)?;
        let mut next = self.reader.log_row.clone();
        next.tail += records.len() as i64;
        let insert = "batch AS (INSERT INTO benchfold_batches SELECT id, $5, $9, $10 FROM fenced)";
        let values: [Parameter; _] = [
            (&frame.opens_group, Type::BOOL),
            (&frame.bytes, Type::BYTEA),
        ];
        self.write(next, "", insert, &values)?;
        self.encoder.confirm();
        self.open_bytes += frame.bytes.len() as i64 + ROW_BYTES;
        Ok(())
    }

    fn checkpoint(&mut self, checkpoint: &Checkpoint) -> Result {
        if self.end() == self.last_checkpoint() {
            return Ok(());
        }
        let mut next = self.reader.log_row.clone();
        next.checkpoint = next.tail;
        let (snapshot, recap) = (packed(&checkpoint.snapshot)?, packed(&checkpoint.recap)?);
        let (keepsakes, index) = (
            each_packed(&checkpoint.keepsakes)?,
            each_packed(&checkpoint.index)?,
        );
        let index_bytes: usize = index.iter().map(Vec::len).sum();
        let (ended, bytes) = (
            SystemTime::from(checkpoint.at),
            self.open_bytes + index_bytes as i64,
        );
        let last = if self.reader.has_index { ", $14" } else { "" };
        let inserts = format!("
            closed AS (INSERT INTO benchfold_checkpoints SELECT id, $5, $10, $11, $12{last} FROM fenced),
            kept AS (INSERT INTO benchfold_keepsakes SELECT id, $5, number, frame
                FROM fenced, unnest($13) WITH ORDINALITY AS keepsakes (frame, number))");
        let values: [Parameter; _] = [
            (&snapshot, Type::BYTEA),
            (&ended, Type::TIMESTAMPTZ),
            bigint(&bytes),
            (&recap, Type::BYTEA),
            (&keepsakes, Type::BYTEA_ARRAY),
            (&index, Type::BYTEA_ARRAY),
        ];
        self.write(next, ", snapshot = $9", &inserts, &values)?;
        self.encoder.close_group();
        self.refresh_sizes()
    }

    fn trim(&mut self, retention: &Retention, now: Time) -> Result {
        let share = retention.keepsake_bytes().cast_signed();
        let surplus = "surplus AS (DELETE FROM benchfold_keepsakes
            WHERE log IN (SELECT id FROM fenced) AND (checkpoint, number) IN (
                SELECT checkpoint, number FROM (
                    SELECT checkpoint, number, sum(octet_length(frame))
                        OVER (ORDER BY checkpoint DESC, number DESC) AS with_newer
                    FROM benchfold_keepsakes WHERE log = $1
                ) AS sizes WHERE with_newer > $9))";
        let mut next = self.reader.log_row.clone();
        self.write(next.clone(), "", surplus, &[bigint(&share)])?;
        self.refresh_sizes()?;
        let (ends, segments) = self.segments()?;
        let expired = retention.expired(segments, self.closed_bytes.unsigned_abs(), now);
        let Some(&start) = ends[..expired].last() else {
            return Ok(());
        };
        next.start = start;
        let deletes = "
            batches AS (DELETE FROM benchfold_batches
                WHERE log IN (SELECT id FROM fenced) AND position < $6),
            checkpoints AS (DELETE FROM benchfold_checkpoints
                WHERE log IN (SELECT id FROM fenced) AND position < $6)";
        self.write(next, "", deletes, &[])?;
        self.refresh_sizes()
    }
}

impl fmt::Debug for PostgresLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgresLog({:?})", self.reader.log_row)
    }
}
