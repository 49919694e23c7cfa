//! Reads a whole file as text, within a size limit.

use std::io::Read;

use benchfold_text::decode;

use super::{ManifestError, Position};

const MAX_FILE_MIB: usize = 4;
const MAX_FILE_BYTES: usize = MAX_FILE_MIB << 20;

/// Decodes `source`, and turns all line ends into `\n`. An invalid byte is an error.
pub(super) fn read_text(source: impl Read) -> Result<String, ManifestError> {
    let file_error = |cause| ManifestError {
        position: None,
        cause,
    };
    let mut bytes = Vec::new();
    source
        .take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| file_error(error.to_string()))?;
    if bytes.len() > MAX_FILE_BYTES {
        let cause = format!("the file is larger than the limit of {MAX_FILE_MIB} MiB");
        return Err(file_error(cause));
    }
    let mut decoded = Vec::new();
    decode(&bytes[..])
        .and_then(|mut text| text.read_to_end(&mut decoded))
        .map_err(|error| Position::START.error(error))?;
    let text = String::from_utf8_lossy(&decoded);
    let text = text.trim_start_matches('\u{feff}');
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // Unless the file is valid UTF-8, a replacement character marks bytes that did not decode.
    if let Some((valid, _)) = text.split_once(char::REPLACEMENT_CHARACTER)
        && str::from_utf8(&bytes).is_err()
    {
        let cause = "this is not UTF-8 or UTF-16 text; save the file as UTF-8";
        return Err(Position::after(valid).error(cause));
    }
    match text.find('\0') {
        Some(at) => Err(Position::after(&text[..at]).error("a NUL byte: this is not a text file")),
        None => Ok(text),
    }
}

/// If all of `text` is one Markdown code block, returns its content with the same line numbers.
pub(super) fn strip_markdown_fence(text: &str) -> Option<String> {
    let (before, rest) = text.split_once("```")?;
    let inner = rest[rest.find('\n')?..].trim_end().strip_suffix("```")?;
    before.trim().is_empty().then(|| format!("{before}{inner}"))
}
