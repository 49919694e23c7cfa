//! Reads a log in PostgreSQL.

use std::io::Cursor;
use std::sync::Arc;

use benchfold_core::{Log, LogError, Position, Scan, Stored};
use itertools::Itertools;
use tokio_postgres::Row;

use super::session::{Session, bigint, column};
use crate::error::{Result, damaged_batch, read_only_error, truncated_error};
use crate::frame::{Decoder, Frame};
use crate::scan::{paged, starting_at, until_error};
use crate::{LogView, pack};

const PAGE_ROWS: i64 = 256;
const RECAP: &str = "SELECT recap AS pack FROM benchfold_checkpoints
    WHERE log = $1 AND position = $2 AND recap IS NOT NULL";

/// A log's row in `benchfold_logs`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct LogRow {
    pub(super) id: i64,
    pub(super) world: Arc<str>,
    pub(super) epoch: i64,
    pub(super) start: i64,
    pub(super) checkpoint: i64,
    pub(super) tail: i64,
}

impl LogRow {
    pub(super) const COLUMNS: &str = "id, world, epoch, start, checkpoint, tail";

    pub(super) fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            id: column(row, "id")?,
            world: column::<String>(row, "world")?.into(),
            epoch: column(row, "epoch")?,
            start: column(row, "start")?,
            checkpoint: column(row, "checkpoint")?,
            tail: column(row, "tail")?,
        })
    }
}

/// Reads the log as it was when `log_row` was fetched.
pub(super) struct Reader {
    pub(super) session: Arc<Session>,
    pub(super) log_row: LogRow,
    pub(super) has_index: bool,
}

/// Whether the table of checkpoints has a column for the index.
pub(super) fn has_index(session: &Session) -> Result<bool> {
    let sql = "SELECT 1 FROM pg_attribute
        WHERE attrelid = 'benchfold_checkpoints'::regclass AND attname = 'index'";
    Ok(!session.query(sql, &[])?.is_empty())
}

fn position(stored: i64) -> Position {
    Position(stored.unsigned_abs())
}

/// The items of the pack that a query gave, or its error.
fn unpack(what: &str, pack: Result<Vec<u8>>) -> Stored<'static> {
    match pack {
        Ok(pack) => pack::read(what.into(), Cursor::new(pack)),
        Err(error) => Box::new(std::iter::once(Err(error))),
    }
}

impl Reader {
    pub(super) fn into_view(self) -> LogView {
        LogView::new(self.log_row.world.clone(), self)
    }

    pub(super) fn fetch_log_row(&self) -> Result<LogRow> {
        let columns = LogRow::COLUMNS;
        let sql = format!("SELECT {columns} FROM benchfold_logs WHERE id = $1");
        let rows = self.session.query(&sql, &[bigint(&self.log_row.id)])?;
        let deleted = || self.session.unusable("the log has been deleted");
        LogRow::from_row(rows.first().ok_or_else(deleted)?)
    }

    /// The error for a missing record at `at`: `damage`, unless the log was trimmed meanwhile.
    fn missing_record_error(&self, at: i64, damage: LogError) -> LogError {
        match self.fetch_log_row() {
            Ok(now) if now.start <= at => damage,
            Ok(_) => {
                let cause = "the log was trimmed while it was being read; try again";
                self.session.unusable(cause)
            }
            Err(error) => error,
        }
    }

    /// Where the group that holds record `at` begins.
    fn group_of(&self, at: i64) -> Result<i64> {
        let sql = "SELECT position FROM benchfold_batches
            WHERE log = $1 AND position <= $2 AND opens_group ORDER BY position DESC LIMIT 1";
        let values = [bigint(&self.log_row.id), bigint(&at)];
        let rows = self.session.query(sql, &values)?;
        (rows.first()).map_or(Ok(self.log_row.start), |row| column(row, "position"))
    }

    fn batches(&self, first: i64) -> Result<Vec<Row>> {
        let sql = "SELECT position, opens_group, frame FROM benchfold_batches
            WHERE log = $1 AND position >= $2 ORDER BY position LIMIT $3";
        let values = [&self.log_row.id, &first, &PAGE_ROWS].map(bigint);
        self.session.query(sql, &values)
    }

    /// The one pack that `sql` selects from this log, at a position.
    fn read_pack(&self, sql: &str, at: &i64) -> Option<Result<Vec<u8>>> {
        let rows = self.session.query(sql, &[&self.log_row.id, at].map(bigint));
        let pack = |rows: Vec<Row>| rows.first().map(|row| column(row, "pack")).transpose();
        rows.and_then(pack).transpose()
    }
}

impl Log for Reader {
    fn end(&self) -> Position {
        position(self.log_row.tail)
    }

    fn append(&mut self, _: &[Vec<u8>]) -> Result {
        Err(read_only_error())
    }

    fn scan(&self, from: Position) -> Scan<'_> {
        if from.max(self.start()) >= self.end() {
            return Box::new(std::iter::empty());
        }
        let mut next = match self.group_of(from.0.cast_signed()) {
            Ok(first) => first,
            Err(error) => return Box::new(std::iter::once(Err(error))),
        };
        let (mut rows, mut decoder) = (Vec::new().into_iter(), Decoder::default());
        let batches = paged(move || {
            if next >= self.log_row.tail {
                return Ok(Vec::new());
            }
            if rows.len() == 0 {
                rows = self.batches(next)?.into_iter();
            }
            let first = position(next);
            let missing = || self.missing_record_error(next, truncated_error(first, self.end()));
            let is_next = |row: &Row| column(row, "position") == Ok(next);
            let row = rows.next().filter(is_next).ok_or_else(missing)?;
            let frame = Frame {
                opens_group: column(&row, "opens_group")?,
                bytes: column(&row, "frame")?,
            };
            let records = (decoder.decode(&frame)).map_err(|it| damaged_batch(first, it))?;
            next += records.len() as i64;
            Ok((first.0..).map(Position).zip(records).collect())
        });
        starting_at(from, batches)
    }

    fn start(&self) -> Position {
        position(self.log_row.start)
    }

    fn last_checkpoint(&self) -> Position {
        position(self.log_row.checkpoint)
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        pack::join(self.snapshot_pieces())
    }

    fn snapshot_pieces(&self) -> Stored<'_> {
        let sql = "SELECT snapshot AS pack FROM benchfold_logs
            WHERE id = $1 AND checkpoint = $2 AND snapshot IS NOT NULL";
        let pack = self.read_pack(sql, &self.log_row.checkpoint).into_iter();
        pack::snapshot_pieces(Box::new(pack.flat_map(|it| unpack("the snapshot", it))))
    }

    fn recap(&self) -> Stored<'_> {
        let pack = self.read_pack(RECAP, &self.log_row.start).into_iter();
        Box::new(pack.flat_map(|pack| unpack("the state at its start", pack)))
    }

    fn checkpoints(&self) -> Result<Vec<Position>> {
        let sql = "SELECT position FROM benchfold_checkpoints
            WHERE log = $1 AND position > $2 AND position <= $3 ORDER BY position";
        let row = &self.log_row;
        let values = [&row.id, &row.start, &row.checkpoint].map(bigint);
        let rows = self.session.query(sql, &values)?;
        let positions = rows.iter().map(|row| column(row, "position"));
        positions.map_ok(position).collect()
    }

    fn recap_at(&self, checkpoint: Position) -> Stored<'_> {
        let (at, what) = (
            checkpoint.0.cast_signed(),
            format!("the state before record {checkpoint}"),
        );
        let pack = self.read_pack(RECAP, &at).unwrap_or_else(|| {
            let damage = LogError::Damaged(format!("{what} is missing"));
            Err(self.missing_record_error(at, damage))
        });
        unpack(&what, pack)
    }

    fn index(&self, checkpoint: Position, part: usize) -> Result<Option<Vec<u8>>> {
        // The first release's tables have no such column, and a reader may not add it.
        if !self.has_index {
            return Ok(None);
        }
        let sql = format!(
            "SELECT index[{0}] AS pack FROM benchfold_checkpoints
            WHERE log = $1 AND position = $2 AND index[{0}] IS NOT NULL",
            part + 1
        );
        let pack = self.read_pack(&sql, &checkpoint.0.cast_signed());
        (pack.and_then(|it| unpack("an index", it).next())).transpose()
    }

    fn keepsakes(&self) -> Stored<'_> {
        let sql = "SELECT checkpoint, number, frame FROM benchfold_keepsakes
            WHERE log = $1 AND checkpoint <= $2 AND (checkpoint, number) > ($3, $4)
            ORDER BY checkpoint, number LIMIT $5";
        let mut last = (0, 0);
        let rows = paged(move || {
            let LogRow { id, start, .. } = &self.log_row;
            let values = [id, start, &last.0, &last.1, &PAGE_ROWS].map(bigint);
            let rows = self.session.query(sql, &values)?;
            if let Some(row) = rows.last() {
                last = (column(row, "checkpoint")?, column(row, "number")?);
            }
            Ok(rows)
        });
        let frames = until_error(rows.map(|row| column(&row?, "frame")));
        // Keepsakes never expire, so a damaged one must not keep the rest unreadable.
        let warn = |error: &_| tracing::warn!("a result from before the start is lost: {error}");
        let first_item = |frame| unpack("a kept result", Ok(frame)).next();
        Box::new(frames.filter_map_ok(move |frame| first_item(frame)?.inspect_err(warn).ok()))
    }
}
