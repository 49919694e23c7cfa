//! `GET /log/stored`: the log's parts as it stores them, so that a command can skip what it does not
//! need. Only Benchfold reads this.

use std::io::{self, BufWriter, Write};

use axum::extract::{Query, State};
use axum::response::Response;
use benchfold_core::{Log, LogError, Position, Stored};
use benchfold_log::LogView;
use itertools::Itertools;

use super::Shared;
use super::stream::{CHUNK_BYTES, respond};
use crate::protocol::{ItemKind, Layout, Part, PartQuery};

pub(super) async fn part(State(shared): State<Shared>, Query(query): Query<PartQuery>) -> Response {
    let log = shared.log.borrow().clone();
    respond(&shared, move |pipe| {
        let mut out = BufWriter::with_capacity(CHUNK_BYTES, pipe);
        for item in items(&log, query) {
            write_item(&mut out, item)?;
        }
        Ok(out.flush()?)
    })
}

fn write_item(out: &mut impl Write, item: Result<Vec<u8>, LogError>) -> io::Result<()> {
    let (kind, bytes) = match item {
        Ok(bytes) => (ItemKind::Stored, bytes),
        Err(LogError::Damaged(cause)) => (ItemKind::Damage, cause.into_bytes()),
        Err(other) => (ItemKind::Failure, other.to_string().into_bytes()),
    };
    out.write_all(&[kind as u8])?;
    out.write_all(&(bytes.len() as u64).to_be_bytes())?;
    out.write_all(&bytes)
}

fn items(log: &LogView, PartQuery { part, at, number }: PartQuery) -> Stored<'_> {
    let start = log.start();
    let one = |item: Option<_>| Box::new(item.into_iter());
    let layout = |checkpoints: Vec<Position>| {
        serde_json::json!(Layout { start, checkpoints })
            .to_string()
            .into_bytes()
    };
    match part {
        Part::Layout => one(Some(log.checkpoints().map(layout))),
        _ if at < start => {
            let cause = "the log was trimmed while it was being read; try again";
            one(Some(Err(LogError::Unusable(cause.to_owned()))))
        }
        Part::Records => Box::new(log.scan(at).take(number).map_ok(|(_, record)| record)),
        Part::Recap if at == start => log.recap(),
        Part::Recap => log.recap_at(at),
        Part::Keepsakes => log.keepsakes(),
        Part::Index => one(log.index(at, number).transpose()),
    }
}
