//! What the agent tells its backend. It travels as compressed JSON, whose checksum shows if it is whole.

use std::io::{self, Read};

use benchfold_events::{Output, ProcessReport};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

/// It becomes a record of the log.
pub(crate) const MAX_BYTES: usize = 2 << 20;
const MAX_NOTES: usize = 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    pub(crate) process: ProcessReport,
    /// What the result files hold, if the step has any.
    pub(crate) result: Option<Output>,
    /// The name and size of each file in the archive that went straight to the storage.
    pub(crate) sent: Vec<(String, u64)>,
    pub(crate) roles: FileRoles,
    /// Why files are missing.
    pub(crate) notes: Vec<String>,
}

/// What is needed to parse a pod's saved files again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FileRoles {
    /// The files that the result came from.
    pub parsed: Vec<String>,
    /// The saved files that the command did not write, and which so hold no result of it.
    pub stale: Vec<String>,
}

impl Report {
    pub(crate) fn new(process: ProcessReport) -> Self {
        Self {
            process,
            result: None,
            sent: Vec::new(),
            roles: FileRoles::default(),
            notes: Vec::new(),
        }
    }

    pub(crate) fn note(&mut self, note: String) {
        match self.notes.len() {
            ..MAX_NOTES => self.notes.push(note),
            MAX_NOTES => self.notes.push("more files are left out".to_owned()),
            _ => {}
        }
    }

    pub(crate) fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        serde_json::to_writer(&mut encoder, self)?;
        encoder.finish()
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut json = Vec::new();
        GzDecoder::new(bytes)
            .take(MAX_BYTES as u64)
            .read_to_end(&mut json)
            .ok()?;
        serde_json::from_slice(&json).ok()
    }
}
