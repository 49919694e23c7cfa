//! The places where a recording holds an error in place of events.

use std::fmt::{self, Display};

use benchfold_core::{Entry, Position};
use benchfold_events::Event;
use benchfold_files::Record;
use benchfold_report::Exit;
use benchfold_text::safe_line;
use serde::Serialize;

/// The gaps found in a recording. Any gap makes an answer inconclusive.
#[derive(Default, Serialize)]
pub struct Gaps(Vec<Gap>);

#[derive(Serialize)]
struct Gap {
    position: Position,
    cause: String,
}

impl Gaps {
    /// Notes `record` if it is a gap.
    pub fn read(&mut self, record: &Record) {
        if let Entry::Event(Event::Gap { cause }) = &record.entry {
            let (position, cause) = (record.position, cause.clone());
            self.0.push(Gap { position, cause });
        }
    }

    /// Whether no gap was found.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Inconclusive if there is a gap.
    pub fn exit(&self) -> Exit {
        match self.is_empty() {
            true => Exit::Success,
            false => Exit::Inconclusive,
        }
    }
}

impl Display for Gaps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Gap { position, cause }) = self.0.first() else {
            return Ok(());
        };
        let count = match self.0.len() {
            1 => "a gap".to_owned(),
            count => format!("{count} gaps, the first"),
        };
        write!(
            f,
            "Inconclusive: the recording has {count} at record {position}, so changes may be \
             missing.\n  {}",
            safe_line(cause)
        )
    }
}
