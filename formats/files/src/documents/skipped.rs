//! What stands between the records. Only what is known to be harmless is skipped without a word.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::shell_noise::{self, Noise, pattern};
use super::{Documents, LARGEST_BYTES, LARGEST_MIB, Syntax, span, yaml};
use crate::FileError;

const MOST_WARNINGS: usize = 10;

#[derive(Default)]
pub(super) struct Skipped {
    /// The lines that have yet to be told of: the first, the last, and the first one's text.
    untold: Option<(u64, u64, String)>,
    warnings: usize,
    /// The first of kubectl's errors since the last record, with its line.
    gap: Option<(u64, String)>,
    gaps: usize,
}

impl Skipped {
    pub(super) fn add(&mut self, line: u64, last: u64, text: &[u8]) {
        let untold = (self.untold).get_or_insert_with(|| (line, last, quotation(text, 60)));
        untold.1 = untold.1.max(last);
    }
}

fn quotation(text: &[u8], characters: usize) -> String {
    let start = String::from_utf8_lossy(&text[..text.len().min(4 * characters)]);
    let line = start.lines().next().unwrap_or_default().trim();
    format!("{line:.characters$}")
}

impl Documents<'_> {
    /// Goes to the start of the next record. Says whether there is one.
    pub(super) fn find_start(&mut self) -> Result<bool, FileError> {
        static JSON: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"^( \{ \s* (["}]|$) | \[ \s* ([{\[\]]|$) )"#));
        static PART_OF_JSON: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^["}\]] | \w"\s*:"#));
        let mut passed_bytes = 0;
        self.margin = 0;
        loop {
            (self.piece.line, self.first_line) = (self.line, self.line);
            if passed_bytes > LARGEST_BYTES {
                let cause = format!("no record begins within the limit of {LARGEST_MIB} MiB");
                return Err(self.error(self.search_line, cause));
            }
            let may_be_json = self.last_syntax != Some(Syntax::Yaml);
            let next = self.buffer()?;
            let blanks = next.iter().take_while(|it| b" \t\r,".contains(it)).count();
            if next.is_empty() {
                return Ok(false);
            } else if blanks > 0 {
                self.consume(blanks);
                (self.margin, self.may_be_noise) = (self.margin + blanks, true);
                passed_bytes += blanks;
                continue;
            } else if may_be_json && JSON.is_match(next) {
                self.syntax = Syntax::Json;
                return Ok(true);
            }
            let line = self.read_line()?;
            passed_bytes += line.len();
            let is_indented_json = self.margin > 0 && line.starts_with(b"\"");
            if yaml::begins(&line) && !is_indented_json {
                self.syntax = Syntax::Yaml;
                let line = [vec![b' '; self.margin], line].concat();
                self.piece.add_yaml(&line, self.margin);
                return Ok(true);
            }
            self.margin = 0;
            if may_be_json && PART_OF_JSON.is_match(&line) {
                self.skip_part_of_json(&line)?;
            } else if !line.trim_ascii().is_empty() && !yaml::is_separator(&line) {
                self.skipped.add(self.first_line, self.first_line, &line);
            }
        }
    }

    /// A file may begin in mid-record, as `tail` leaves it. Anywhere else that is damage.
    fn skip_part_of_json(&mut self, text: &[u8]) -> Result<(), FileError> {
        let (line, last) = (self.first_line, self.skip_to_record(self.first_line));
        let quoted = quotation(text, 40);
        if self.last_syntax.is_some() {
            let cause = format!("`{quoted}` is part of a record that lacks its start");
            return Err(self.damage(line, cause, last));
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
        self.lines
            .consume(shell_noise::prefix_length(self.lines.rest()));
        let text = self.lines.rest();
        match shell_noise::classify(text) {
            None => return,
            Some(Noise::Harmless) => {}
            Some(Noise::Doubtful) => self.skipped.add(self.line, self.line, text),
            Some(Noise::Error) if self.skipped.gap.is_some() => {}
            Some(Noise::Error) => self.skipped.gap = Some((self.line, quotation(text, 300))),
        }
        (self.lines).consume(text.strip_suffix(b"\n").unwrap_or(text).len());
    }

    /// The error that stands in place of events before the latest record or the end, if any.
    pub(crate) fn take_gap(&mut self) -> Option<String> {
        let (line, text) = self.skipped.gap.take()?;
        Some(self.gap(line, &text))
    }

    /// Warns of an error that stands in place of events, and gives it with its place.
    pub(crate) fn gap(&mut self, line: u64, text: &str) -> String {
        self.skipped.gaps += 1;
        if self.skipped.gaps <= MOST_WARNINGS {
            self.warn(line, format!("the recording has a gap here: {text}"));
        }
        self.error(line, text).to_string()
    }

    /// Past the last warning but one, it keeps all the rest for the end of the file.
    pub(super) fn tell_of_skipped(&mut self) {
        let has_room = self.skipped.warnings + 1 < MOST_WARNINGS;
        if let Some((first, last, text)) = self.skipped.untold.take_if(|_| has_room) {
            self.skipped.warnings += 1;
            let lines = span(first, last);
            self.warn(
                first,
                format!("skipped what is no whole record, in {lines}: {text}"),
            );
        }
    }

    pub(super) fn finish(&mut self) -> Result<(), FileError> {
        let is_empty = self.last_syntax.is_none() && self.skipped.gap.is_none();
        if let Some((line, _, text)) = self.skipped.untold.as_ref().filter(|_| is_empty) {
            let cause = format!(
                "`{text}` begins no record, and none follows; record with `kubectl get -o json`, \
                 or `benchfold record`"
            );
            return Err(self.error(*line, cause));
        }
        self.skipped.warnings = 0;
        self.tell_of_skipped();
        Ok(())
    }
}
