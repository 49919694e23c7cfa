//! Numbers as tools print them, and their conversion to base units.

use crate::unit::{Scale, round_significant};

const MAX_BYTES: usize = 100;

/// Parses a number, and returns it in base units with that base unit: `2 ms` gives `(0.002, "s")`.
///
/// `unit` applies if the text has none. If both have one, they must measure the same thing.
pub fn parse_quantity(text: &str, unit: &str) -> Option<(f64, String)> {
    // Repair a micro sign that one of Windows' code pages has garbled.
    let text = text
        .replace("Âµ", "µ")
        .replace("┬╡", "µ")
        .replace("\u{fffd}s", "µs");
    let (number, own) = split_number(text.trim()).filter(|_| text.len() <= MAX_BYTES)?;
    let own = own.trim_end_matches([',', ';', '.', ')', ']', ' ']);
    let given = Scale::of(unit);
    let (value, base) = match (own, Scale::prefix(own)) {
        ("", _) => (given.apply(number), given.base.clone()),
        // As in `13.9k`.
        (_, Some(prefix)) => (given.apply(prefix.apply(number)), given.base.clone()),
        // As in `1m30.5s`.
        _ if own.contains(|c: char| c.is_ascii_digit()) && !own.contains('/') => {
            let (first, rest) = own.split_at(own.find(|c: char| c.is_ascii_digit())?);
            let (first, (rest, base)) = (Scale::of(first), parse_quantity(rest, "")?);
            (first.base == "s" && base == "s")
                .then(|| (round_significant(first.apply(number) + rest), base))?
        }
        _ if own.starts_with(|c: char| c.is_alphabetic() || "%/".contains(c))
            || own.starts_with("1/") =>
        {
            let own = Scale::of(own);
            (own.apply(number), own.base)
        }
        _ => return None,
    };
    let fits = unit.is_empty() || base == given.base || given.base == "1/s" && is_count_rate(&base);
    (fits && value.is_finite()).then_some((value, base))
}

/// Whether a base unit is a count per second: `1/s`, or one that keeps its word, like `Mrays/s`.
pub(crate) fn is_count_rate(base: &str) -> bool {
    base.ends_with("/s") && !matches!(base, "B/s" | "s/s")
}

pub(crate) fn parse_number(text: &str, unit: &str) -> Option<f64> {
    parse_quantity(text, unit).map(|(value, _)| value)
}

/// Like [`parse_number`], for tools that write `KB` and mean 1024 bytes.
pub(crate) fn parse_binary_units(text: &str, unit: &str) -> Option<f64> {
    let mut text = text.to_owned();
    for prefix in ["K", "M", "G", "T", "P"] {
        text = text.replace(&format!("{prefix}B"), &format!("{prefix}iB"));
    }
    parse_number(&text, unit)
}

pub(crate) fn json_to_base(number: &serde_json::Value, unit: &str) -> Option<f64> {
    Some(to_base(number.as_f64()?, unit))
}

pub(crate) fn to_base(number: f64, unit: &str) -> f64 {
    Scale::of(unit).apply(number)
}

pub(crate) fn ratio(dividend: Option<f64>, divisor: Option<f64>) -> Option<f64> {
    Some(round_significant(dividend? / divisor?))
}

pub(crate) fn base_unit(unit: &str) -> String {
    Scale::of(unit).base
}

/// The number at the start of `text`, and the rest.
fn split_number(text: &str) -> Option<(f64, &str)> {
    let is_grouping = |c| matches!(c, '_' | '\'' | '\u{a0}' | '\u{202f}');
    let end = text.find(|c: char| !(c.is_ascii_digit() || ".,+-eE".contains(c) || is_grouping(c)));
    let written = &text[..end.unwrap_or(text.len())];
    let written = written.trim_end_matches(|c: char| !c.is_ascii_digit());
    let rest = text[written.len()..].trim_start_matches(['.', ',']);
    let digits = written.replace(is_grouping, "");
    let groups = |whole: &str, mark: char| {
        let mut groups = whole.trim_start_matches(['+', '-']).split(mark);
        let first = groups.next().unwrap_or_default();
        (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && groups.all(|group| group.len() == 3 && group.bytes().all(|b| b.is_ascii_digit()))
    };
    let before = |mark| digits.split(mark).next().unwrap_or_default();
    let plain = if !digits.contains(',') {
        digits.clone()
    } else if digits.rfind(',') < Some(before('.').len()) && groups(before('.'), ',') {
        digits.replace(',', "")
    } else if digits.rfind('.') < digits.find(',') && groups(before(','), '.') {
        digits.replace('.', "").replace(',', ".")
    } else {
        digits.replace(',', ".")
    };
    Some((plain.parse().ok()?, rest.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_reach_base_units_without_noise() {
        for (text, value, unit) in [
            ("990 ns", 9.9e-7, "s"),
            ("1.1 µs", 1.1e-6, "s"),
            ("1.1μs", 1.1e-6, "s"),
            ("1m30.1s", 90.1, "s"),
            ("1h2m3s", 3723.0, "s"),
            ("1.1m", 66.0, "s"),
            ("3.318e+01", 33.18, ""),
            ("-1E-3", -0.001, ""),
            ("13.95k", 13950.0, ""),
            ("21.3k,", 21300.0, ""),
            ("2ms)", 0.002, "s"),
            ("1,234,567.5", 1_234_567.5, ""),
            ("1,234", 1234.0, ""),
            ("1_000", 1000.0, ""),
            ("0,125", 0.125, ""),
            ("12,5", 12.5, ""),
            ("1.234,5", 1234.5, ""),
            ("12.", 12.0, ""),
            ("1\u{202f}234,5", 1234.5, ""),
            ("7 errors", 7.0, "errors"),
            ("0.7%", 0.007, ""),
            ("302 Kbits/sec", 37750.0, "B/s"),
            ("8 Mbps", 1e6, "B/s"),
            ("1.5 KiB", 1536.0, "B"),
            ("2 MB/s", 2e6, "B/s"),
            ("1.1 ops/us", 1.1e6, "1/s"),
            ("3 Melem/s", 3e6, "1/s"),
            ("2.5 ms/op", 0.0025, "s"),
            ("120 requests per minute", 2.0, "1/s"),
            ("5 Messages/s", 5.0, "1/s"),
            ("5/s", 5.0, "1/s"),
            ("1.2 TFLOP/s", 1.2e12, "1/s"),
            ("600 GFLOPS", 6e11, "1/s"),
            ("600 gflops", 6e11, "1/s"),
            ("2 kIOPS", 2000.0, "1/s"),
            ("2.5 GHz", 2.5e9, "1/s"),
            ("3 M rays/s", 3e6, "1/s"),
            ("3 million rays per second", 3e6, "1/s"),
            ("3 Mtok/s", 3e6, "1/s"),
            ("3 Tokens/s", 3.0, "1/s"),
            ("3 rays/s", 3.0, "1/s"),
            ("3 Mrays/ms", 3000.0, "Mrays/s"),
            ("3 GTEPS", 3.0, "GTEPS"),
            ("3 gb/s", 3.0, "gb/s"),
            ("3 mbps", 3.0, "mb/s"),
            ("3 gigaflops/s", 3.0, "gigaflops/s"),
            ("3 EH/s", 3.0, "EH/s"),
            ("2 1/ms", 2000.0, "1/s"),
        ] {
            assert_eq!(
                parse_quantity(text, ""),
                Some((value, unit.to_owned())),
                "{text}"
            );
        }
    }

    #[test]
    fn a_rate_that_keeps_its_word_is_still_a_rate() {
        assert_eq!(
            parse_quantity("5 POSTs/s", "1/s"),
            Some((5.0, "POSTs/s".into()))
        );
        assert_eq!(parse_quantity("5 MB/s", "1/s"), None);
    }

    #[test]
    fn what_is_no_number_or_measures_something_else_is_refused() {
        for text in [
            "", "-nan", "inf", "1e999", "1.2.3", "1,2,3", "1 234", "12:30", "0x1f", "3 MB",
        ] {
            assert_eq!(parse_number(text, "ms"), None, "{text}");
        }
    }
}
