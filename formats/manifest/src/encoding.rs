//! From bytes to text.

use std::io::Read;

use benchfold_text::decode;

use super::{ManifestError, Position};

const LARGEST_MIB: usize = 4;
const LARGEST_BYTES: usize = LARGEST_MIB << 20;

/// UTF-8 or UTF-16 with any line ends, as text with `\n` and without a byte-order mark.
pub(super) fn read_text(source: impl Read) -> Result<String, ManifestError> {
    let refuse = |cause| ManifestError {
        position: None,
        cause,
    };
    let mut bytes = Vec::new();
    source
        .take(LARGEST_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| refuse(error.to_string()))?;
    if bytes.len() > LARGEST_BYTES {
        return Err(refuse(format!(
            "the file is larger than the limit of {LARGEST_MIB} MiB"
        )));
    }
    let text = decode(&bytes).map_err(|valid| {
        Position::after(&valid).error("this is not UTF-8 or UTF-16 text; save the file as UTF-8")
    })?;
    let text = text.trim_start_matches('\u{feff}');
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    match text.find('\0') {
        Some(at) => Err(Position::after(&text[..at]).error("a NUL byte: this is not a text file")),
        None => Ok(text),
    }
}

/// What stands in a Markdown fence that holds all of `text`, on the same lines as before.
pub(super) fn unfenced(text: &str) -> Option<String> {
    let (before, rest) = text.split_once("```")?;
    let inner = rest[rest.find('\n')?..].trim_end().strip_suffix("```")?;
    before.trim().is_empty().then(|| format!("{before}{inner}"))
}
