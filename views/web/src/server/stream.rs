//! `GET /log`: the records, as an event file with nothing hidden.

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use benchfold_core::{Log, Position};
use benchfold_files::{EventWriter, Header, records};
use benchfold_log::LogView;
use serde::Deserialize;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};

use super::{MAX_READERS, Shared};

/// The response header that gives the log's end at the time of the request.
pub(crate) const END_HEADER: &str = "benchfold-end";
const CHUNK_BYTES: usize = 64 << 10;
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
    let Ok(permit) = shared.readers.try_acquire_owned() else {
        let text = format!("{MAX_READERS} others are reading the log; try again later\n");
        return (StatusCode::SERVICE_UNAVAILABLE, text).into_response();
    };
    let end = shared.log.borrow().end();
    let (chunks, receiver) = mpsc::channel(2);
    let pipe = Pipe(chunks);
    tokio::task::spawn_blocking(move || {
        let sent = send(shared.log, &range, &pipe);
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
        (header::CONTENT_TYPE, "application/jsonl"),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let end = [(END_HEADER, end.to_string())];
    (headers, end, Body::from_stream(chunks)).into_response()
}

/// Blocks, so it runs on a thread of its own.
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
    while next < end {
        if view.start() > end {
            return Err(format!("all before record {end} has been trimmed").into());
        }
        for record in records(&view, next) {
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

struct Pipe(mpsc::Sender<Option<Bytes>>);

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
