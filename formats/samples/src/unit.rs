//! Units as people write them in headings and cells.

use benchfold_output::{Cell, tidy, unit_symbol, with_unit};

/// No unit is longer, so the rest of a long name need not be searched.
const LONGEST_BYTES: usize = 32;

/// Bits by the standard, but as often meant as bytes, so they convert to nothing.
const VAGUE: [&str; 4] = ["Kb", "Mb", "Gb", "Tb"];
/// What a rate may count.
const COUNTED: [&str; 7] = ["", "1", "op", "ops", "req", "reqs", "requests"];

/// The usual spelling of a unit that is known.
pub(super) fn usual(text: &str) -> Option<String> {
    let text = Some(text.trim()).filter(|it| it.len() <= LONGEST_BYTES)?;
    let simple = |text: &str| {
        if VAGUE.contains(&text.trim()) {
            return Some(text.trim().to_owned());
        }
        unit_symbol(text.trim().trim_end_matches('.')).map(str::to_owned)
    };
    let spaced = format!(" {}", text.replace('_', " "));
    let mut marks = ["/", " per ", " Per ", " PER "].into_iter();
    let Some((above, below)) = marks.find_map(|it| spaced.split_once(it)) else {
        return match (text, &*text.to_lowercase()) {
            ("%", _) => Some("%".to_owned()),
            ("kBps" | "KBps" | "MBps" | "GBps", _) => usual(&text.replace("ps", "/s")),
            (_, rate @ ("kbps" | "mbps" | "gbps")) => usual(&rate.replace("ps", "it/s")),
            _ => simple(text),
        };
    };
    if ["op", "iter"].contains(&&*below.to_lowercase()) {
        return simple(above);
    }
    let (above, time) = (above.trim(), simple(below).filter(|it| base(it) == "s")?);
    let is_counted = |text: &str| COUNTED.contains(&&*text.to_lowercase());
    let above = match above.split_at_checked(1) {
        _ if is_counted(above) => "1".to_owned(),
        Some((prefix @ ("k" | "K" | "M" | "G"), rest)) if is_counted(rest) => prefix.to_owned(),
        Some((prefix @ ("K" | "M" | "G"), "b")) => format!("{prefix}bit"),
        _ => simple(above).filter(|it| base(it) == "B")?,
    };
    Some(format!("{above}/{time}"))
}

/// What a unit measures, as its base unit. One that is not known stands for itself.
pub(super) fn dimension(unit: &str) -> String {
    match unit {
        "rps" | "qps" | "tps" => "1/s".to_owned(),
        _ => usual(unit).map_or_else(|| unit.to_owned(), |it| base(&it)),
    }
}

/// The end of a message that says that these units do not convert.
pub(super) fn cure(one: &str, other: &str) -> String {
    let vague = [one, other].into_iter().find(|it| VAGUE.contains(it));
    vague.map_or_else(String::new, |it| {
        format!(
            "; `{it}` may be bits or bytes, so write `{it}it` or `{}`",
            it.to_uppercase()
        )
    })
}

fn base(usual: &str) -> String {
    if VAGUE.contains(&usual) {
        return usual.to_owned();
    }
    with_unit(&format!("1 {usual}"), "").map_or_else(String::new, |(_, base)| base)
}

/// What a number in `from` is multiplied by to be in `to`.
pub(super) fn factor(from: &str, to: &str) -> Option<f64> {
    let size = |unit: &str| {
        let size = usual(unit).and_then(|it| with_unit(&format!("1 {it}"), ""));
        size.map_or(1.0, |(size, _)| size)
    };
    match from == to {
        true => Some(1.0),
        false => (dimension(from) == dimension(to)).then(|| size(from) / size(to)),
    }
}

/// Without the noise that multiplying leaves in the last digits.
pub(super) fn scaled(value: f64, factor: f64) -> f64 {
    match factor == 1.0 {
        true => value,
        false => tidy(value * factor).clamp(f64::MIN, f64::MAX),
    }
}

/// A name without its unit, and that unit, as in `latency_ms`, `Latency (ms)` or `Requests/s`.
pub(super) fn split_name(name: &str) -> (&str, Option<String>) {
    let is_gap = |c| matches!(c, ' ' | '_' | '-' | ',' | '.');
    let stem = |end: usize| {
        let stem = name[..end].trim_end_matches(is_gap);
        stem.strip_suffix(" in").unwrap_or(stem)
    };
    let inner = name.strip_suffix([')', ']']);
    if let Some((before, unit)) = inner.and_then(|it| it.rsplit_once(['(', '['])) {
        return usual(unit).map_or((name, None), |it| (stem(before.len()), Some(it)));
    }
    let mut letters = name
        .char_indices()
        .filter(|(at, _)| name.len() - at <= LONGEST_BYTES);
    let found = letters.find_map(|(at, letter)| {
        let starts_word = name[..at].chars().next_back().is_none_or(|before| {
            is_gap(before) || letter == '/' || before.is_lowercase() && letter.is_uppercase()
        });
        // These mean something else too often: a minimum, a variant B, or `time/ms`.
        let is_vague = || {
            let word = name[at..].to_lowercase();
            [
                "min", "h", "b", "mi", "gi", "ki", "/ms", "/us", "/µs", "/ns",
            ]
            .contains(&&*word)
        };
        let unit = (starts_word && !is_vague()).then(|| usual(&name[at..]))??;
        // In `heapMb` the capital only starts a word.
        let unit = match VAGUE.contains(&&*unit) && name[..at].ends_with(char::is_lowercase) {
            true => usual(&unit.to_lowercase())?,
            false => unit,
        };
        Some((stem(at), Some(unit)))
    });
    found.unwrap_or((name, None))
}

/// A cell without its unit, and that unit, as in `12 ms`.
pub(super) fn split_cell(text: &str) -> (&str, Option<&str>) {
    let end = text.rfind(|c: char| c.is_ascii_digit());
    let (figure, unit) = text.split_at(end.map_or(0, |at| at + 1));
    // A hash may end in `b`.
    match figure.is_empty() || unit.is_empty() || unit == "b" || usual(unit).is_none() {
        true => (text, None),
        false => (figure, Some(unit.trim())),
    }
}

/// What a cell holds, where a number may have a unit, as in `12 ms`.
pub(super) fn classify_cell(text: &str) -> Cell {
    Cell::of(split_cell(text).0)
}
