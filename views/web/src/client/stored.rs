//! A controller's log as a [`Log`], which fetches only the parts that are read.

use std::io::{self, BufRead, BufReader, Read};

use benchfold_core::{Log, LogError, Position, Scan, Stored};
use itertools::Itertools;
use reqwest::StatusCode;

use super::{Body, Endpoint, TIMEOUT};
use crate::WebError;
use crate::protocol::{ItemKind, Layout, Part};

pub(super) struct StoredLog {
    endpoint: Endpoint,
    layout: Layout,
    end: Position,
}

impl StoredLog {
    /// The log up to `end`. `None` if the controller is of a release that does not serve its parts.
    pub(super) fn open(endpoint: Endpoint, end: Position) -> Result<Option<Self>, WebError> {
        let response = endpoint.get(&path(Part::Layout, end, 0), Some(TIMEOUT))?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let item = read_item(&mut BufReader::new(Body(endpoint.accept(response)?)));
        let layout = item
            .map_err(WebError::unavailable)?
            .transpose()
            .map_err(WebError::unavailable)?;
        let mut layout: Layout =
            serde_json::from_slice(&layout.unwrap_or_default()).map_err(WebError::unavailable)?;
        layout.checkpoints.retain(|it| *it <= end);
        Ok(Some(Self {
            end: end.max(layout.start),
            endpoint,
            layout,
        }))
    }

    fn fetch(&self, part: Part, at: Position, number: usize) -> Stored<'static> {
        let unusable = |cause: &dyn ToString| LogError::Unusable(cause.to_string());
        let response = self.endpoint.get(&path(part, at, number), Some(TIMEOUT));
        let mut body = match response.and_then(|it| self.endpoint.accept(it)) {
            Ok(response) => BufReader::new(Body(response)),
            Err(error) => return Box::new(std::iter::once(Err(unusable(&error)))),
        };
        let items = std::iter::from_fn(move || {
            read_item(&mut body).unwrap_or_else(|it| Some(Err(unusable(&it))))
        });
        Box::new(items.take_while_inclusive(Result::is_ok))
    }
}

fn path(part: Part, at: Position, number: usize) -> String {
    format!("/stored?part={part:?}&at={at}&number={number}")
}

fn read_item(body: &mut impl BufRead) -> io::Result<Option<Result<Vec<u8>, LogError>>> {
    if body.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let (mut head, mut bytes) = ([0; 9], Vec::new());
    body.read_exact(&mut head)?;
    let [kind, length @ ..] = head;
    body.take(u64::from_be_bytes(length))
        .read_to_end(&mut bytes)?;
    let cause = || String::from_utf8_lossy(&bytes).into_owned();
    Ok(Some(match kind {
        _ if kind == ItemKind::Stored as u8 => Ok(bytes),
        _ if kind == ItemKind::Damage as u8 => Err(LogError::Damaged(cause())),
        _ => Err(LogError::Unusable(cause())),
    }))
}

impl Log for StoredLog {
    fn start(&self) -> Position {
        self.layout.start
    }

    fn end(&self) -> Position {
        self.end
    }

    fn append(&mut self, _: &[Vec<u8>]) -> Result<(), LogError> {
        Err(LogError::Unusable(
            "only its controller writes this log".to_owned(),
        ))
    }

    /// A segment at a time, so that the controller sends nothing beyond what is read.
    fn scan(&self, from: Position) -> Scan<'_> {
        let from = from.max(self.start());
        let ends = self.layout.checkpoints.iter().copied().chain([self.end]);
        let bounds = [from].into_iter().chain(ends.filter(move |it| *it > from));
        let records = bounds.dedup().tuple_windows().flat_map(|(first, end)| {
            let records = self.fetch(Part::Records, first, (end.0 - first.0) as usize);
            (records.zip(first.0..)).map(|(record, position)| Ok((Position(position), record?)))
        });
        Box::new(records.take_while_inclusive(Result::is_ok))
    }

    fn last_checkpoint(&self) -> Position {
        self.layout
            .checkpoints
            .last()
            .copied()
            .unwrap_or(self.start())
    }

    fn recap(&self) -> Stored<'_> {
        self.recap_at(self.start())
    }

    fn keepsakes(&self) -> Stored<'_> {
        self.fetch(Part::Keepsakes, self.start(), 0)
    }

    fn checkpoints(&self) -> Result<Vec<Position>, LogError> {
        Ok(self.layout.checkpoints.clone())
    }

    fn recap_at(&self, checkpoint: Position) -> Stored<'_> {
        self.fetch(Part::Recap, checkpoint, 0)
    }

    fn index(&self, checkpoint: Position, part: usize) -> Result<Option<Vec<u8>>, LogError> {
        self.fetch(Part::Index, checkpoint, part).last().transpose()
    }
}
