//! The known units, and how each converts to its base unit.

/// The beginnings of words for things that benchmarks count. A letter before one is an SI prefix.
const COUNTED_WORDS: &str = "byte call cycle elem event fetch flop frame get hash image inst iop item \
    iter key match message msg op packet page pixel pkt point put quer rec req row sample task \
    token tok trans tuple tx update";

/// Each unit's symbol and its other spellings: first those that count in a tool's output too, then
/// those that count only in a table that a person wrote.
const SPELLINGS: [(&str, &str, &str); 17] = [
    ("ns", "nsec nsecs nanoseconds", "nanos nanosecond"),
    ("µs", "us μs usec usecs microseconds", "micros microsecond"),
    ("ms", "msec msecs milliseconds", "millis millisecond"),
    ("s", "sec secs second seconds", ""),
    ("min", "minute minutes", "mins"),
    ("h", "hr hour hours", ""),
    ("B", "byte bytes", ""),
    ("kB", "", "kbytes kilobytes"),
    ("MB", "", "mbytes megabytes"),
    ("GB", "", "gbytes gigabytes"),
    ("TB", "", ""),
    ("KiB", "", "ki"),
    ("MiB", "", "mi"),
    ("GiB", "", "gi"),
    ("kbit", "", "kbits"),
    ("Mbit", "", "mbits"),
    ("Gbit", "", "gbits"),
];

/// The symbol of a time or a size as a person may spell it, in any case: `ms` for `Millis`.
pub fn unit_symbol(text: &str) -> Option<&'static str> {
    let text = text.to_lowercase();
    let found = SPELLINGS.iter().find(|(symbol, common, informal)| {
        symbol.eq_ignore_ascii_case(&text) || is_listed(&text, common) || is_listed(&text, informal)
    });
    found.map(|it| it.0)
}

/// Whether `word` is among the space-separated `words`.
pub(crate) fn is_listed(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|it| it == word)
}

/// Rounds to 15 significant digits, which drops the error that floating-point arithmetic leaves.
pub fn round_significant(value: f64) -> f64 {
    format!("{value:.14e}").parse().unwrap_or(value)
}

/// The prefix of a rate that is one word, such as `kHz` or `GFLOPS`.
fn rate_prefix(unit: &str) -> Option<&str> {
    let is_rate = |word: &str| is_listed(&word.to_ascii_lowercase(), "rps qps tps iops flops hz");
    let (prefix, rest) = unit.split_at_checked(usize::from(!is_rate(unit)))?;
    let is_prefix = prefix.is_empty() || Scale::prefix(&prefix.to_uppercase()).is_some();
    (is_prefix && is_rate(rest.trim_start()) && unit != "mHz").then_some(prefix)
}

/// Converts a unit to its `base`: `value × 10^power × multiplier / divisor`. The power is kept
/// apart because moving the decimal point is exact, and multiplying is not.
pub(crate) struct Scale {
    power: i32,
    multiplier: f64,
    divisor: f64,
    pub(crate) base: String,
}

impl Scale {
    fn new(power: i32, multiplier: f64, base: &str) -> Self {
        Self {
            power,
            multiplier,
            divisor: 1.0,
            base: base.to_owned(),
        }
    }

    pub(crate) fn of(unit: &str) -> Self {
        let unit = match unit.trim() {
            unit if let Some(prefix) = rate_prefix(unit) => format!("{prefix}op/s"),
            unit if unit.ends_with("bps") || unit.ends_with("Bps") => unit.replace("ps", "/s"),
            unit => unit.replace(" per ", "/"),
        };
        let Some((numerator, denominator)) = unit.split_once('/') else {
            return Self::simple(&unit).unwrap_or_else(|| Self::new(0, 1.0, &unit));
        };
        match (Self::simple(numerator), Self::simple(denominator)) {
            (Some(numerator), None) if matches!(denominator, "op" | "iter" | "it") => numerator,
            (numerator_scale, Some(time)) if time.base == "s" => {
                let numerator = numerator_scale.unwrap_or_else(|| Self::counted(numerator.trim()));
                let base = Some(&*numerator.base).filter(|it| !it.is_empty());
                Self {
                    power: numerator.power - time.power,
                    multiplier: numerator.multiplier,
                    divisor: time.multiplier,
                    base: format!("{}/s", base.unwrap_or("1")),
                }
            }
            _ => Self::new(0, 1.0, &unit),
        }
    }

    /// The scale of a counted thing, such as requests, which has no unit. An unknown word that may
    /// start with a prefix, as `Mrays` does, is kept as the unit, so it is never compared with
    /// `Grays`.
    fn counted(word: &str) -> Self {
        let is_counted = |word: &str| {
            let word = word.trim_start().to_lowercase();
            COUNTED_WORDS.split(' ').any(|it| word.starts_with(it))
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
        let seconds = |power, multiplier| Some(Self::new(power, multiplier, "s"));
        let spelled = SPELLINGS.iter().find(|it| is_listed(unit.trim(), it.1));
        match spelled.map_or(unit.trim(), |it| it.0) {
            "ps" => seconds(-12, 1.0),
            "ns" => seconds(-9, 1.0),
            "µs" => seconds(-6, 1.0),
            "ms" => seconds(-3, 1.0),
            "s" => seconds(0, 1.0),
            "min" | "m" => seconds(0, 60.0),
            "h" => seconds(0, 3600.0),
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
                    Some(Self::new(prefix.power, prefix.multiplier * bytes, "B"))
                })
            }
        }
    }

    pub(crate) fn prefix(text: &str) -> Option<Self> {
        let letter = text.strip_suffix('i').unwrap_or(text);
        let step = match letter {
            "k" | "K" => 1,
            "M" => 2,
            "G" => 3,
            "T" => 4,
            "P" => 5,
            _ => return None,
        };
        Some(match letter == text {
            true => Self::new(3 * step, 1.0, ""),
            false => Self::new(0, 1024f64.powi(step), ""),
        })
    }

    pub(crate) fn apply(&self, number: f64) -> f64 {
        let shifted = format!("{number}e{}", self.power).parse().unwrap_or(number);
        let value = shifted * self.multiplier / self.divisor;
        let is_exact = self.divisor == 1.0 && self.multiplier.log2().fract() == 0.0;
        match is_exact {
            true => value,
            false => round_significant(value),
        }
    }
}
