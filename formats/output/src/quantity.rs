//! Numbers as tools print them, and their conversion to base units.

const LONGEST_BYTES: usize = 100;

/// How the words for what benchmarks count begin. A letter before one is a prefix.
const COUNTED: &str = "byte call cycle elem event fetch flop frame get hash image inst iop item iter key \
    match message msg op packet page pixel pkt point put quer rec req row sample task token tok \
    trans tuple tx update";

/// A number in base units, with that unit. `unit` is for a number that is written without one;
/// one that has its own must measure the same thing.
pub fn with_unit(text: &str, unit: &str) -> Option<(f64, String)> {
    // A micro sign, after a file went through one of Windows' code pages.
    let text = text
        .replace("Âµ", "µ")
        .replace("┬╡", "µ")
        .replace("\u{fffd}s", "µs");
    let (number, own) = split(text.trim()).filter(|_| text.len() <= LONGEST_BYTES)?;
    let own = own.trim_end_matches([',', ';', '.', ')', ']', ' ']);
    let given = Scale::of(unit);
    let (value, base) = match (own, Scale::prefix(own)) {
        ("", _) => (given.apply(number), given.base),
        // As in `13.9k`.
        (_, Some(prefix)) => (given.apply(prefix.apply(number)), given.base),
        // As in `1m30.5s`.
        _ if own.contains(|c: char| c.is_ascii_digit()) && !own.contains('/') => {
            let (first, rest) = own.split_at(own.find(|c: char| c.is_ascii_digit())?);
            let (first, (rest, base)) = (Scale::of(first), with_unit(rest, "")?);
            (first.base == "s" && base == "s").then(|| (tidy(first.apply(number) + rest), base))?
        }
        _ if !own.starts_with(|c: char| c.is_alphabetic() || "%/".contains(c))
            && !own.starts_with("1/") =>
        {
            return None;
        }
        _ => {
            let own = Scale::of(own);
            (own.apply(number), own.base)
        }
    };
    let given = Scale::of(unit).base;
    let fits = unit.is_empty() || base == given || given == "1/s" && is_count_rate(&base);
    (fits && value.is_finite()).then_some((value, base))
}

/// Whether a base unit is `1/s`, or a rate that has kept its word.
pub(super) fn is_count_rate(base: &str) -> bool {
    base.ends_with("/s") && !matches!(base, "B/s" | "s/s")
}

/// The value of [`with_unit`].
pub(super) fn read(text: &str, unit: &str) -> Option<f64> {
    with_unit(text, unit).map(|(value, _)| value)
}

/// Like [`read`], for tools that write `KB` and mean 1024 bytes.
pub(super) fn read_binary(text: &str, unit: &str) -> Option<f64> {
    let mut text = text.to_owned();
    for prefix in ["K", "M", "G", "T", "P"] {
        text = text.replace(&format!("{prefix}B"), &format!("{prefix}iB"));
    }
    read(&text, unit)
}

/// A JSON number that is in `unit`, in base units.
pub(super) fn convert(number: &serde_json::Value, unit: &str) -> Option<f64> {
    Some(scale(number.as_f64()?, unit))
}

/// A number that is in `unit`, in base units.
pub(super) fn scale(number: f64, unit: &str) -> f64 {
    Scale::of(unit).apply(number)
}

/// The base unit of `unit`.
pub(super) fn base(unit: &str) -> String {
    Scale::of(unit).base
}

/// Drops the noise that arithmetic leaves in the last digits.
pub fn tidy(value: f64) -> f64 {
    format!("{value:.14e}").parse().unwrap_or(value)
}

/// The number at the start of `text`, and the rest.
fn split(text: &str) -> Option<(f64, &str)> {
    let is_grouping = |c| matches!(c, '_' | '\'' | '\u{a0}' | '\u{202f}');
    let end = text.find(|c: char| !(c.is_ascii_digit() || ".,+-eE".contains(c) || is_grouping(c)));
    let written = &text[..end.unwrap_or(text.len())];
    let written = written.trim_end_matches(|c: char| !c.is_ascii_digit());
    let rest = text[written.len()..]
        .trim_start_matches(['.', ','])
        .trim_start();
    let digits = written.replace(is_grouping, "");
    let groups = |whole: &str, mark: char| {
        let mut groups = whole.trim_start_matches(['+', '-']).split(mark);
        groups
            .next()
            .is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'))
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
    Some((plain.parse().ok()?, rest))
}

/// The prefix of a rate that is one word, such as `kHz` or `GFLOPS`.
fn rate_prefix(unit: &str) -> Option<&str> {
    let is_rate = |word: &str| {
        let words = ["rps", "qps", "tps", "iops", "flops", "hz"];
        words.iter().any(|it| it.eq_ignore_ascii_case(word))
    };
    let (prefix, rest) = unit.split_at_checked(usize::from(!is_rate(unit)))?;
    let is_prefix = prefix.is_empty() || Scale::prefix(&prefix.to_uppercase()).is_some();
    (is_prefix && is_rate(rest.trim_start()) && unit != "mHz").then_some(prefix)
}

/// Powers of ten are kept apart, since moving the decimal point is exact and multiplying is not.
struct Scale {
    power: i32,
    times: f64,
    over: f64,
    base: String,
}

impl Scale {
    fn new(power: i32, times: f64, base: &str) -> Self {
        Self {
            power,
            times,
            over: 1.0,
            base: base.to_owned(),
        }
    }

    fn of(unit: &str) -> Self {
        let unit = match unit.trim() {
            unit if let Some(prefix) = rate_prefix(unit) => format!("{prefix}op/s"),
            unit if unit.ends_with("bps") || unit.ends_with("Bps") => unit.replace("ps", "/s"),
            unit => unit.replace(" per ", "/"),
        };
        let Some((above, below)) = unit.split_once('/') else {
            return Self::simple(&unit).unwrap_or_else(|| Self::new(0, 1.0, &unit));
        };
        match (Self::simple(above), Self::simple(below)) {
            (Some(above), None) if matches!(below, "op" | "iter" | "it") => above,
            (above_scale, Some(time)) if time.base == "s" => {
                let above = above_scale.unwrap_or_else(|| Self::counted(above.trim()));
                let base = if above.base.is_empty() {
                    "1"
                } else {
                    &above.base
                };
                Self {
                    power: above.power - time.power,
                    times: above.times,
                    over: time.times,
                    base: format!("{base}/s"),
                }
            }
            _ => Self::new(0, 1.0, &unit),
        }
    }

    /// Whatever is counted, such as requests, is a plain number. A word that may start with a
    /// prefix, as `Mrays` does, stays the unit, so that it is never compared with `Grays`.
    fn counted(word: &str) -> Self {
        let is_counted = |word: &str| {
            let word = word.trim_start().to_lowercase();
            COUNTED.split(' ').any(|it| word.starts_with(it))
        };
        let (first, rest) = word.split_once(' ').unwrap_or((word, ""));
        let (letter, noun) = word.split_at_checked(1).unwrap_or_default();
        let prefix = match &*first.to_lowercase() {
            "thousand" => Self::prefix("k"),
            "million" => Self::prefix("M"),
            "billion" => Self::prefix("G"),
            _ if is_counted(word) => None,
            _ if !rest.is_empty() || noun.is_empty() => Self::prefix(first),
            _ => Self::prefix(&letter.to_uppercase()).filter(|_| is_counted(noun)),
        };
        let may_be_prefix = Self::prefix(&letter.to_uppercase()).is_some() || letter == "E";
        let is_doubtful = (may_be_prefix || word.starts_with("exa")) && !is_counted(word);
        prefix.unwrap_or_else(|| Self::new(0, 1.0, if is_doubtful { word } else { "" }))
    }

    fn simple(unit: &str) -> Option<Self> {
        let seconds = |power, times| Some(Self::new(power, times, "s"));
        match unit.trim() {
            "ps" => seconds(-12, 1.0),
            "ns" | "nsec" | "nsecs" | "nanoseconds" => seconds(-9, 1.0),
            "us" | "\u{b5}s" | "\u{3bc}s" | "usec" | "usecs" | "microseconds" => seconds(-6, 1.0),
            "ms" | "msec" | "msecs" | "milliseconds" => seconds(-3, 1.0),
            "s" | "sec" | "secs" | "second" | "seconds" => seconds(0, 1.0),
            "m" | "min" | "minute" | "minutes" => seconds(0, 60.0),
            "h" | "hr" | "hour" | "hours" => seconds(0, 3600.0),
            "day" | "days" => seconds(0, 86400.0),
            "%" => Some(Self::new(-2, 1.0, "")),
            unit => {
                let sizes = ["Bytes", "bytes", "Byte", "byte", "B"].map(|name| (name, 1.0));
                let bits = ["bits", "bit", "b"].map(|name| (name, 0.125));
                sizes.iter().chain(&bits).find_map(|(name, bytes)| {
                    let prefix = match unit.strip_suffix(name)? {
                        "" => Self::new(0, 1.0, ""),
                        prefix => Self::prefix(prefix)?,
                    };
                    Some(Self::new(prefix.power, prefix.times * bytes, "B"))
                })
            }
        }
    }

    fn prefix(text: &str) -> Option<Self> {
        let letter = text.strip_suffix('i').unwrap_or(text);
        let step = match letter {
            "k" | "K" => 1,
            "M" => 2,
            "G" => 3,
            "T" => 4,
            "P" => 5,
            _ => return None,
        };
        Some(if letter == text {
            Self::new(3 * step, 1.0, "")
        } else {
            Self::new(0, 1024f64.powi(step), "")
        })
    }

    fn apply(&self, number: f64) -> f64 {
        let shifted = format!("{number}e{}", self.power).parse().unwrap_or(number);
        let value = shifted * self.times / self.over;
        let is_exact = self.over == 1.0 && self.times.log2().fract() == 0.0;
        if is_exact { value } else { tidy(value) }
    }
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
                with_unit(text, ""),
                Some((value, unit.to_owned())),
                "{text}"
            );
        }
    }

    #[test]
    fn a_rate_that_keeps_its_word_is_still_a_rate() {
        assert_eq!(with_unit("5 POSTs/s", "1/s"), Some((5.0, "POSTs/s".into())));
        assert_eq!(with_unit("5 MB/s", "1/s"), None);
    }

    #[test]
    fn what_is_no_number_or_measures_something_else_is_refused() {
        for text in [
            "", "-nan", "inf", "1e999", "1.2.3", "1,2,3", "1 234", "12:30", "0x1f", "3 MB",
        ] {
            assert_eq!(read(text, "ms"), None, "{text}");
        }
    }
}
