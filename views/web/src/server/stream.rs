//! `GET /log`: the records, as an event file with nothing hidden.

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Query, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use benchfold_core::{Log, Position, Reader};
use benchfold_files::{EventWriter, Header};
use benchfold_log::LogView;
use serde::Deserialize;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};

use super::{MAX_READERS, Shared};
use crate::protocol::END_HEADER;

pub(super) const CHUNK_BYTES: usize = 64 << 10;
/// A reader that takes nothing for this long is disconnected.
const STALL_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Range {
    /// Stop before this record.
    end: Option<Position>,
    /// Go on with new records as they are stored.
    #[serde(default)]
    follow: bool,
}

pub(super) async fn log(State(shared): State<Shared>, Query(range): Query<Range>) -> Response {
    let (log, end) = (shared.log.clone(), shared.log.borrow().end());
    let mut response = respond(&shared, move |pipe| send(log, &range, pipe));
    if response.status().is_success() {
        let headers = response.headers_mut();
        headers.insert(
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/jsonl"),
        );
        headers.insert(END_HEADER, end.0.into());
    }
    response
}

/// Streams what `send` writes. That may block, as it gets a thread of its own.
pub(super) fn respond(
    shared: &Shared,
    send: impl FnOnce(&Pipe) -> Result<(), Box<dyn Error>> + Send + 'static,
) -> Response {
    let Ok(permit) = shared.readers.clone().try_acquire_owned() else {
        let text = format!("{MAX_READERS} others are reading the log; try again later\n");
        return (StatusCode::SERVICE_UNAVAILABLE, text).into_response();
    };
    let (chunks, receiver) = mpsc::channel(2);
    let pipe = Pipe(chunks);
    tokio::task::spawn_blocking(move || {
        let sent = send(&pipe);
        drop(permit);
        match sent {
            Ok(()) => drop(pipe.send(None)),
            Err(_) if pipe.0.is_closed() => {}
            Err(error) => tracing::warn!("a reader of the log was cut off: {error}"),
        }
    });
    // Only `None` ends the body cleanly, so a reader never mistakes a part for the whole log.
    let chunks = futures::stream::unfold(receiver, async |mut receiver| {
        let chunk = receiver.recv().await.ok_or("cut off").transpose()?;
        Some((chunk, receiver))
    });
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, Body::from_stream(chunks)).into_response()
}

fn send(
    mut log: watch::Receiver<LogView>,
    range: &Range,
    pipe: &Pipe,
) -> Result<(), Box<dyn Error>> {
    let mut view = log.borrow_and_update().clone();
    let out = BufWriter::with_capacity(CHUNK_BYTES, pipe);
    let end = range.end.unwrap_or(Position(u64::MAX));
    let mut header = Header::new(view.world());
    header.end = (!range.follow).then(|| end.min(view.end()));
    let mut writer = EventWriter::new(out, &header)?;
    let mut next = Position::default();
    let mut reader = Reader::new(next);
    while next < end {
        if view.start() > end {
            return Err(format!("all before record {end} has been trimmed").into());
        }
        for record in reader.read(&view) {
            let record = record?;
            if record.position >= end {
                break;
            }
            writer.write(&record)?;
        }
        next = view.end();
        if !range.follow || next >= end {
            break;
        }
        writer.get_mut().flush()?;
        // Holding the view while waiting would keep a closed database open.
        drop(view);
        let grown = Handle::current().block_on(async {
            tokio::select! {
                grown = log.wait_for(|log| log.end() > next) => grown.map(|it| it.clone()).ok(),
                () = pipe.0.closed() => None,
            }
        });
        view = grown.ok_or("the controller is stopping")?;
        if view.start() > next {
            return Err(format!("it had not read record {next} when that was trimmed").into());
        }
    }
    Ok(writer.get_mut().flush()?)
}

pub(super) struct Pipe(mpsc::Sender<Option<Bytes>>);

impl Pipe {
    fn send(&self, chunk: Option<Bytes>) -> io::Result<()> {
        let sent = Handle::current().block_on(self.0.send_timeout(chunk, STALL_TIMEOUT));
        sent.map_err(|_| io::Error::other("it has stopped reading"))
    }
}

impl Write for &Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(Some(Bytes::copy_from_slice(bytes)))
            .map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
