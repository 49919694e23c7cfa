//! Redacts the names of metrics that are commands or URLs.
//!
//! Objectives match names by their starts and ends, and checks are sorted by name. So `curl -u
//! bob:pw http://x/time` becomes `curl hidden-002.1/time`, which sorts as it did.

use std::collections::BTreeMap;

use benchfold_events::Metric;

const MAX_SUFFIX_BYTES: usize = 12;

/// The redacted parts of names, each with its pseudonym once that has been used.
#[derive(Default)]
pub(super) struct MetricNames {
    parts: BTreeMap<String, Option<String>>,
    used: usize,
}

impl MetricNames {
    pub(super) fn collect(&mut self, name: &str) {
        if let Some((_, part, _)) = split(name) {
            self.parts.entry(part.to_owned()).or_default();
        }
    }

    pub(super) fn redact(&mut self, name: &str) -> String {
        let Some((start, part, end)) = split(name) else {
            return name.to_owned();
        };
        let known = self.parts.get(part).cloned().flatten();
        let pseudonym = known.unwrap_or_else(|| {
            let rank = self.parts.range(..part.to_owned()).count();
            // A followed log adds names later, so ranks can repeat; the counter keeps them apart.
            self.used += 1;
            let pseudonym = format!("hidden-{rank:03}.{}", self.used);
            self.parts.insert(part.to_owned(), Some(pseudonym.clone()));
            pseudonym
        });
        format!("{start} {pseudonym}{end}")
    }
}

/// Splits a name that needs redaction into its first word, the secret, and a suffix like `/time`.
pub(super) fn split(name: &str) -> Option<(&str, &str, &str)> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_./*-".contains(c);
    let at = name.find(|c| !is_word(c));
    let at = at.filter(|_| !Metric::is_plain_name(name))?;
    let (start, rest) = name.split_at(at);
    let is_suffix = |at: &usize| {
        let is_usual = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "*[]".contains(c);
        rest.len() - at <= MAX_SUFFIX_BYTES && rest[at + 1..].chars().all(is_usual)
    };
    let (part, end) = rest.split_at(rest.rfind('/').filter(is_suffix).unwrap_or(rest.len()));
    Some((start, part, end))
}
