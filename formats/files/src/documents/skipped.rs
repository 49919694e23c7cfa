//! Skips the text between records, and warns of any that is not known to be harmless.

use regex::bytes::regex;

use super::shell_noise::{self, Noise};
use super::{DocumentReader, MAX_RECORD_BYTES, MAX_RECORD_MIB, Syntax, line_range, yaml};
use crate::Result;

const MAX_WARNINGS: usize = 10;

#[derive(Default)]
pub(super) struct Skipped {
    /// The skipped lines not yet warned of: the first, the last, and an excerpt of the first.
    unreported: Option<(u64, u64, String)>,
    warnings: usize,
    /// The first of kubectl's errors since the last record, with its line.
    gap: Option<(u64, String)>,
    gaps: usize,
}

impl Skipped {
    pub(super) fn add(&mut self, line: u64, last: u64, text: &[u8]) {
        let lines = (self.unreported).get_or_insert_with(|| (line, last, excerpt(text, 60)));
        lines.1 = lines.1.max(last);
    }
}

fn excerpt(text: &[u8], characters: usize) -> String {
    let start = String::from_utf8_lossy(&text[..text.len().min(4 * characters)]);
    let line = start.lines().next().unwrap_or_default().trim();
    format!("{line:.characters$}")
}

impl DocumentReader<'_> {
    /// Skips to the start of the next record, and returns whether there is one.
    pub(super) fn find_start(&mut self) -> Result<bool> {
        let json = regex!(r#"(?x-u)^( \{ \s* (["}]|$) | \[ \s* ([{\[\]]|$) )"#);
        let json_fragment = regex!(r#"(?x-u)^["}\]] | \w"\s*:"#);
        let mut skipped_bytes = 0;
        self.base_indent = 0;
        loop {
            (self.chunk.line, self.first_line) = (self.line, self.line);
            if skipped_bytes > MAX_RECORD_BYTES {
                let cause = format!("no record begins within the limit of {MAX_RECORD_MIB} MiB");
                return Err(self.error(self.search_line, cause));
            }
            let may_be_json = self.last_syntax != Some(Syntax::Yaml);
            let next = self.buffer()?;
            let blanks = next.iter().take_while(|it| b" \t\r,".contains(it)).count();
            if next.is_empty() {
                return Ok(false);
            } else if blanks > 0 {
                self.consume(blanks);
                (self.base_indent, self.may_be_noise) = (self.base_indent + blanks, true);
                skipped_bytes += blanks;
                continue;
            } else if may_be_json && json.is_match(next) {
                self.syntax = Syntax::Json;
                return Ok(true);
            }
            let line = self.read_line()?;
            skipped_bytes += line.len();
            let is_indented_json = self.base_indent > 0 && line.starts_with(b"\"");
            if yaml::starts_document(&line) && !is_indented_json {
                self.syntax = Syntax::Yaml;
                let line = [vec![b' '; self.base_indent], line].concat();
                self.chunk.add_yaml(&line, self.base_indent);
                return Ok(true);
            }
            self.base_indent = 0;
            if may_be_json && json_fragment.is_match(&line) {
                self.skip_json_fragment(&line)?;
            } else if !line.trim_ascii().is_empty() && !yaml::is_separator(&line) {
                self.skipped.add(self.first_line, self.first_line, &line);
            }
        }
    }

    /// A file may begin in mid-record, as `tail` leaves it. Anywhere else a fragment is an error.
    fn skip_json_fragment(&mut self, text: &[u8]) -> Result<()> {
        let (line, last) = (self.first_line, self.skip_to_record(self.first_line));
        let quoted = excerpt(text, 40);
        if self.last_syntax.is_some() {
            let cause = format!("`{quoted}` is part of a record that lacks its start");
            return Err(self.corrupt_record(line, cause, last));
        }
        if self.buffer()?.is_empty() {
            let cause = format!(
                "no line begins a record; if each has other text before it, as `{quoted}` may, \
                 take that off with `cut` or `sed`"
            );
            return Err(self.error(line, cause));
        }
        self.skipped.add(line, last, text);
        Ok(())
    }

    /// Skips the current line's prefix, or all of its text. Its line break stays, which keeps the
    /// line numbers within a record right.
    pub(super) fn skip_noise(&mut self) {
        let prefix = shell_noise::prefix_length(self.lines.rest());
        self.lines.consume(prefix);
        let text = self.lines.rest();
        match shell_noise::classify(text) {
            None => return,
            Some(Noise::Harmless) => {}
            Some(Noise::QuotesObject) => self.skipped.add(self.line, self.line, text),
            Some(Noise::CommandFailed) if self.skipped.gap.is_some() => {}
            Some(Noise::CommandFailed) => self.skipped.gap = Some((self.line, excerpt(text, 300))),
        }
        (self.lines).consume(text.strip_suffix(b"\n").unwrap_or(text).len());
    }

    /// Reports and returns any error of kubectl since the previous record. It means missed events.
    pub(crate) fn take_gap(&mut self) -> Option<String> {
        let (line, text) = self.skipped.gap.take()?;
        Some(self.report_gap(line, &text))
    }

    /// Warns that events were missed because of the error `text`, and returns it with its position.
    pub(crate) fn report_gap(&mut self, line: u64, text: &str) -> String {
        self.skipped.gaps += 1;
        if self.skipped.gaps <= MAX_WARNINGS {
            self.warn(line, format!("the recording has a gap here: {text}"));
        }
        self.error(line, text).to_string()
    }

    /// The last warning allowed is kept for the end of the file, and covers all the rest.
    pub(super) fn report_skipped(&mut self) {
        let has_room = self.skipped.warnings + 1 < MAX_WARNINGS;
        if let Some((first, last, text)) = self.skipped.unreported.take_if(|_| has_room) {
            self.skipped.warnings += 1;
            let lines = line_range(first, last);
            let text = format!("skipped what is no whole record, in {lines}: {text}");
            self.warn(first, text);
        }
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        let is_empty = self.last_syntax.is_none() && self.skipped.gap.is_none();
        if let Some((line, _, text)) = self.skipped.unreported.as_ref().filter(|_| is_empty) {
            let cause = format!(
                "`{text}` begins no record, and none follows; record with `kubectl get -o json`, \
                 or `benchfold record`"
            );
            return Err(self.error(*line, cause));
        }
        self.skipped.warnings = 0;
        self.report_skipped();
        Ok(())
    }
}
