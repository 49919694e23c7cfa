//! HdrHistogram's interval logs. A case is a tag, and all its intervals add up.

use std::collections::BTreeMap;
use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use flate2::read::ZlibDecoder;

use crate::tool_support::*;
use crate::unit::Scale;

/// The first word of the V2 encoding, and of its compressed form. Bits 4 to 7 may be anything.
const COOKIE: u64 = 0x1c84_9303;
const COMPRESSED_COOKIE: u64 = 0x1c84_9304;
/// The most that one interval may inflate to. All together get that, and 100 times their length.
const MAX_INFLATED_BYTES: usize = 4 << 20;
/// What a tag counts for against [`MAX_BUCKETS`], before its first value.
const TAG_SIZE: usize = 250;

const BROKEN: &str = "an interval of the log is cut off or broken";
const TOO_LARGE: &str = "the log's histograms are too large; use fewer tags or significant digits";

#[derive(Default)]
pub(super) struct HdrHistogram;

impl Tool for HdrHistogram {
    const LOOKS_FOR: &str = "a value in an HdrHistogram interval log (.hlog)";
    const ORDER: &str = "latency p50 p90 p95 p99 p99.9 min max count";
    const CASES: &[&str] = &["", "*"];
    const METRICS: MetricTable = &[
        ("latency p50 p90 p95 p99 p99.9 min max", Some("s")),
        ("count", Some("")),
    ];
    const RENAMED: &[(&str, &str)] = &[("mean", "latency")];
    const RECORDS: Option<fn() -> Box<dyn Records>> = records::<Log>();

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if regex!(r#"^"?Value\W+Percentile\W+TotalCount"#).is_match(line) {
            let cause = "a table of percentiles (.hgrm) has no unit and too few rows; give the \
                         interval log (.hlog)";
            sink.fail_run(cause, "");
        }
    }
}

#[derive(Default)]
struct Log {
    tags: BTreeMap<String, Tally>,
    /// How many of the log's units make a second, if a comment says so.
    per_second: Option<f64>,
    size: usize,
    /// The bytes of the encoded intervals, and of what they inflated to.
    encoded: usize,
    inflated: usize,
    failure: Option<&'static str>,
}

impl Records for Log {
    fn parse_line(&mut self, line: &str) -> bool {
        let start = regex!(r"^(?:Tag=([^,]*),)?(?:-?[0-9.]+,){3}(D?HIS)");
        let read = if let Some([unit]) = captures!(line, r"^#\[Unit: *(.{0,20})\]$") {
            self.set_unit(unit)
        } else if let Some(found) = start.captures(line).filter(|_| self.failure.is_none()) {
            let tag = found.get(1).map_or("", |it| it.as_str());
            self.add_interval(tag, found.get(2).map_or("", |it| &line[it.start()..]))
        } else {
            return false;
        };
        self.failure = self.failure.or(read.err());
        true
    }

    fn finish(self: Box<Self>, sink: &mut MetricSink) {
        if let Some(cause) = self.failure {
            return sink.fail(cause, "");
        }
        for (tag, tally) in self.tags.iter().filter(|it| it.1.histogram.count() > 0) {
            sink.open_case(&**tag);
            sink.put_latencies(tally);
            sink.put("count", Some(tally.histogram.count() as f64), WORK_COUNT);
            sink.end_run();
        }
    }
}

impl Log {
    fn set_unit(&mut self, unit: &str) -> Result<(), &'static str> {
        let scale = Some(Scale::of(unit)).filter(|it| it.base == "s");
        let scale = scale.ok_or("the log's `#[Unit: …]` is no unit of time, such as `us`")?;
        self.per_second = Some(round_significant(1.0 / scale.apply(1.0)));
        Ok(())
    }

    fn add_interval(&mut self, tag: &str, text: &str) -> Result<(), &'static str> {
        let bytes = self.inflate(text)?;
        let mut buckets = Buckets::new(&bytes).ok_or(BROKEN)?;
        let tally = self.tags.entry(fit_name(tag)).or_insert_with(|| {
            self.size += TAG_SIZE;
            Tally::default()
        });
        while !buckets.rest.is_empty() {
            let (value, count) = buckets.next_bucket().ok_or(BROKEN)?;
            self.size += tally.record(value / self.per_second.unwrap_or(1e9), count);
        }
        (self.size <= MAX_BUCKETS).then_some(()).ok_or(TOO_LARGE)
    }

    fn inflate(&mut self, text: &str) -> Result<Vec<u8>, &'static str> {
        let bytes = BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('='));
        let bytes = bytes.map_err(|_| BROKEN)?;
        let mut rest = &bytes[..];
        if take(&mut rest, 4).ok_or(BROKEN)? & !0xf0 != COMPRESSED_COOKIE {
            return Err("the log is not of integers in HdrHistogram's V2 encoding");
        }
        let length = take(&mut rest, 4).ok_or(BROKEN)?;
        let decoder = ZlibDecoder::new(rest.get(..length as usize).ok_or(BROKEN)?);
        let mut inflated = Vec::new();
        let mut decoder = decoder.take(MAX_INFLATED_BYTES as u64 + 1);
        decoder.read_to_end(&mut inflated).map_err(|_| BROKEN)?;
        self.encoded += text.len();
        self.inflated += inflated.len();
        let fits = inflated.len() <= MAX_INFLATED_BYTES
            && self.inflated <= MAX_INFLATED_BYTES + 100 * self.encoded;
        fits.then_some(inflated).ok_or(TOO_LARGE)
    }
}

/// Reads the counts of one interval. Nothing is allocated by what its header claims.
struct Buckets<'a> {
    rest: &'a [u8],
    index: u64,
    /// Each doubling of the values has `1 << precision` buckets.
    precision: u32,
    /// The narrowest buckets are `1 << unit` wide.
    unit: u32,
}

impl<'a> Buckets<'a> {
    fn new(mut bytes: &'a [u8]) -> Option<Self> {
        let [cookie, length, _offset, digits, lowest, _highest, _ratio] =
            [4, 4, 4, 4, 8, 8, 8].map(|width| take(&mut bytes, width));
        if cookie? & !0xf0 != COOKIE || digits? > 5 {
            return None;
        }
        Some(Self {
            rest: bytes.get(..length? as usize)?,
            index: 0,
            precision: 10_u64.pow(digits? as u32).next_power_of_two().ilog2(),
            unit: lowest?.checked_ilog2()?,
        })
    }

    /// The middle of the next bucket, and its count.
    fn next_bucket(&mut self) -> Option<(f64, u64)> {
        let (index, number) = (self.index, self.next_number()?);
        // The numbers are in zigzag form, and -N stands for N empty buckets.
        let (count, skipped) = match number % 2 {
            0 => (number / 2, 1),
            _ => (0, number / 2 + 1),
        };
        self.index = index.checked_add(skipped)?;
        let doublings = (index >> self.precision).saturating_sub(1);
        let width = 1_u64.checked_shl(u32::try_from(doublings).ok()?.checked_add(self.unit)?)?;
        let least = (index - (doublings << self.precision)).checked_mul(width)?;
        Some((least as f64 + (width - 1) as f64 / 2.0, count))
    }

    /// LEB128, except that a ninth byte gives all its bits.
    fn next_number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..56).step_by(7) {
            let byte = take(&mut self.rest, 1)?;
            number |= (byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        Some(number | take(&mut self.rest, 1)? << 56)
    }
}

/// Takes a big-endian number of `width` bytes off the start.
fn take(bytes: &mut &[u8], width: usize) -> Option<u64> {
    let taken = bytes.split_off(..width)?.iter();
    Some(taken.fold(0, |number, byte| number << 8 | u64::from(*byte)))
}
