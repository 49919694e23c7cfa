//! The `regex` parser: the named groups of the user's patterns. The last match counts.

use std::collections::BTreeMap;

use benchfold_events::{Metric, Pattern};
use regex::Regex;

use super::lines::Lines;
use super::{NoResult, ParseResult, ParsedMetric, StreamParser};

const MAX_LINE_BYTES: usize = 1 << 20;
const MAX_SAMPLES: usize = 1000;

pub(super) struct RegexParser {
    lines: Lines<MAX_LINE_BYTES>,
    searches: Result<Vec<Search>, String>,
}

struct Search {
    pattern: Pattern,
    regex: Regex,
    /// In the order of their first matches.
    found: Vec<Result<ParsedMetric, NoResult>>,
    /// The index in `found` of each metric's name.
    indexes: BTreeMap<String, usize>,
    limit: usize,
}

impl RegexParser {
    pub(super) fn new(patterns: &[Pattern], limit: usize) -> Self {
        let search = |pattern: &Pattern| {
            Ok(Search {
                regex: pattern.compile()?,
                pattern: pattern.clone(),
                found: Vec::new(),
                indexes: BTreeMap::new(),
                limit,
            })
        };
        Self {
            lines: Lines::default(),
            searches: patterns.iter().map(search).collect(),
        }
    }
}

impl StreamParser for RegexParser {
    fn feed(&mut self, text: &[u8]) {
        self.lines.feed(text, |line| {
            // A line that was cut could end within a number.
            if line.len() <= MAX_LINE_BYTES {
                let searches = self.searches.iter_mut().flatten();
                searches.for_each(|search| search.search_line(line.trim_end()));
            }
        });
    }

    fn finish(mut self: Box<Self>, whole: bool) -> ParseResult {
        self.feed(b"\n");
        let invalid = |cause| NoResult::new(format!("a pattern {cause}"));
        let mut measured = Vec::new();
        for search in self.searches.map_err(invalid)? {
            let has_cases = search.regex.capture_names().any(|it| it == Some("case"));
            let (pattern, found) = (search.pattern.pattern, search.found);
            if !whole && found.is_empty() {
                let rest = format!("no line of the rest matches `{pattern}`");
                return Err(NoResult::rotated(&rest));
            } else if !whole && has_cases {
                return Err(NoResult::rotated("some cases may be lost with it"));
            } else if found.is_empty() {
                let wanted = format!("a line that matches `{pattern}`");
                return Err(NoResult::not_found(&wanted));
            }
            for result in found {
                measured.push(result?);
            }
        }
        Ok(measured)
    }
}

impl Search {
    fn search_line(&mut self, line: &str) {
        for groups in self.regex.captures_iter(line) {
            let group = |name: &str| groups.name(name).map(|it| it.as_str().trim());
            for metric in Pattern::metrics(&self.regex) {
                let Some(text) = group(metric) else { continue };
                let mut name =
                    group("case").map_or(metric.to_owned(), |case| format!("{case}/{metric}"));
                name.truncate(name.ceil_char_boundary(Metric::MAX_NAME_BYTES + 1));
                let unit = group(&format!("{metric}_unit")).or(group("unit"));
                let text = format!("{text} {}", unit.unwrap_or(""));
                let unit = self.pattern.unit.as_deref().unwrap_or("");
                let parsed = ParsedMetric::from_text(&name, &text, unit, self.pattern.better);
                let mut result = parsed.ok_or_else(|| {
                    let cause =
                        format!("the group `{metric}` matched no number with a fitting unit");
                    NoResult::new(cause).quoting(line)
                });
                if let Some(last) = self.indexes.get(&name).map(|index| &mut self.found[*index]) {
                    if let (Ok(last), Ok(next)) = (&mut *last, &mut result) {
                        next.samples = std::mem::take(&mut last.samples);
                        next.samples.drain(..next.samples.len() / MAX_SAMPLES);
                        next.samples.push(next.metric.value);
                    }
                    *last = result;
                } else if self.found.len() <= self.limit {
                    self.indexes.insert(name, self.found.len());
                    self.found.push(result);
                }
            }
        }
    }
}
