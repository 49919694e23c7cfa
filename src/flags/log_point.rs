//! A point in a log for `--since` and `--until`: a position, or a time as Benchfold prints it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::str::FromStr;

use benchfold_core::{Log, Position, Time};
use benchfold_files::Record;
use benchfold_replay::Segment;
use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};
use chrono::{Datelike, Days, NaiveDate, NaiveTime, TimeDelta};

use crate::failure::{Failure, Result};
use crate::source::RecordSource;
use crate::terminal::output;

#[derive(Clone)]
pub(crate) enum LogPointArg {
    Position(Position),
    Time(Box<PartialTime>),
}

/// The log supplies what it lacks: the day of `07:53:41`, or the year of `Dec 25 07:53`.
#[derive(Clone)]
pub(crate) struct PartialTime {
    text: String,
    date: Parsed,
    /// Converted to UTC, so it may be negative or exceed a day.
    since_midnight: TimeDelta,
    /// The unit of the last digit that was typed, such as a minute for `07:53`.
    precision: TimeDelta,
}

#[derive(Clone, Copy)]
pub(crate) enum LogPoint {
    Position(Position),
    Time(Time),
}

impl LogPoint {
    pub(crate) fn is_before(self, record: &Record) -> bool {
        match self {
            Self::Position(position) => position < record.position,
            Self::Time(time) => time < record.at,
        }
    }

    /// False for a position and a time, which can only be compared through a record between them.
    pub(crate) fn is_after(self, other: Self) -> bool {
        match (self, other) {
            (Self::Position(own), Self::Position(other)) => own > other,
            (Self::Time(own), Self::Time(other)) => own > other,
            _ => false,
        }
    }

    /// Whether the point lies before the snapshot with which a trimmed log begins.
    pub(crate) fn was_trimmed(self, start: Position, at: Time) -> bool {
        match self {
            Self::Position(until) => until.next() < start,
            Self::Time(until) => until < at,
        }
    }
}

/// The log's start and its checkpoints, up to the last from which a fold reaches all `points`.
pub(crate) fn checkpoints_before(
    points: impl Iterator<Item = LogPoint> + Clone,
    log: &dyn Log,
    segments: &[Segment],
) -> Result<Vec<Position>> {
    let mut checkpoints = vec![log.start()];
    let closed = segments
        .iter()
        .filter(|it| it.range.start >= log.start() && it.range.end < log.end());
    for segment in closed {
        for point in points.clone() {
            let is_after = match point {
                LogPoint::Position(position) => segment.range.end <= position,
                LogPoint::Time(time) => {
                    (segment.summary(log)?.and_then(|it| it.times)).is_some_and(|it| it.1 <= time)
                }
            };
            if !is_after {
                return Ok(checkpoints);
            }
        }
        checkpoints.push(segment.range.end);
    }
    Ok(checkpoints)
}

impl LogPointArg {
    pub(crate) fn start(&self, source: &RecordSource) -> Result<LogPoint> {
        Ok(match self {
            Self::Position(position) => LogPoint::Position(*position),
            Self::Time(time) => LogPoint::Time(time.resolve(source)?.start),
        })
    }

    /// The last instant covered. Printed times are truncated, so `07:53:41` is that whole second.
    pub(crate) fn end(&self, source: &RecordSource) -> Result<LogPoint> {
        Ok(match self {
            Self::Position(position) => LogPoint::Position(*position),
            Self::Time(time) => {
                LogPoint::Time(time.resolve(source)?.end - TimeDelta::nanoseconds(1))
            }
        })
    }
}

impl FromStr for LogPointArg {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let position = text.parse().map(|number| Self::Position(Position(number)));
        let time = || PartialTime::parse(text).map(|time| Self::Time(Box::new(time)));
        position.ok().or_else(time).ok_or(
            "expected a record's position, such as 120, or a time, such as 02:15:00, \
             \"2026-03-01 02:15:00 UTC\" or 2026-03-01T02:15:00Z",
        )
    }
}

/// Consumes the first of `formats` with which `text` begins.
fn parse_prefix(text: &mut &str, formats: &[&str]) -> Option<Parsed> {
    formats.iter().find_map(|format| {
        let mut parsed = Parsed::new();
        *text = parse_and_remainder(&mut parsed, text, StrftimeItems::new(format)).ok()?;
        Some(parsed)
    })
}

impl PartialTime {
    fn parse(text: &str) -> Option<Self> {
        let mut rest = text;
        let date = parse_prefix(&mut rest, &["%F", "%b %d"]);
        rest = rest.trim_start_matches(['T', 't', ' ']);
        let clock = rest;
        let time = parse_prefix(&mut rest, &["%T%.f", "%R"]);
        let fraction = clock[..clock.len() - rest.len()].split_once('.');
        let precision = match (&time, fraction) {
            (None, _) => date.as_ref().map(|_| TimeDelta::days(1))?,
            (_, Some((_, digits))) => {
                TimeDelta::nanoseconds(10i64.pow(9usize.saturating_sub(digits.len()) as u32))
            }
            (Some(time), _) if time.second().is_some() => TimeDelta::seconds(1),
            _ => TimeDelta::minutes(1),
        };
        let zone = parse_prefix(&mut rest, &[" UTC", " %#z"]).and_then(|zone| zone.offset());
        let offset = TimeDelta::seconds(zone.unwrap_or(0).into());
        let time = time.map_or(Ok(NaiveTime::MIN), |time| time.to_naive_time());
        let date = date.unwrap_or_default();
        // Limit the year, so that later arithmetic on the date cannot overflow.
        let is_valid = |year| (1970..=9999).contains(&year) && date.to_naive_date().is_ok();
        (rest.is_empty() && date.year().is_none_or(is_valid)).then_some(Self {
            text: text.to_owned(),
            since_midnight: time.ok()? - NaiveTime::MIN - offset,
            date,
            precision,
        })
    }

    fn range_on(&self, day: NaiveDate) -> Range<Time> {
        let start = day.and_time(NaiveTime::MIN).and_utc() + self.since_midnight;
        start..start + self.precision
    }

    /// The date to assume so that this falls on the same UTC day as `time`. `None` if the typed
    /// month and day rule that out.
    fn day_of(&self, time: Time) -> Option<NaiveDate> {
        let shift = self.since_midnight.num_seconds().div_euclid(24 * 3600);
        let day = (time.date_naive()).checked_sub_signed(TimeDelta::days(shift))?;
        // The additions in `range_on` must not overflow.
        day.checked_add_days(Days::new(3))?;
        let named = self.date.month().zip(self.date.day());
        (named.is_none_or(|named| named == (day.month(), day.day()))).then_some(day)
    }

    /// Visits the records' times. Of a segment that lies within a day and misses this time, only
    /// the ends count. Damage is passed over: the replay reports it if it matters.
    fn visit_times(&self, source: &RecordSource, visit: &mut dyn FnMut(Time)) -> Result<()> {
        let Some(log) = source.log()? else {
            source
                .records()
                .map_while(Result::ok)
                .for_each(|it| visit(it.at));
            return Ok(());
        };
        let is_missed = |&(first, last): &(Time, Time)| {
            let range = self.day_of(first).map(|day| self.range_on(day));
            first.date_naive() == last.date_naive()
                && range.is_none_or(|it| it.end <= first || last < it.start)
        };
        for segment in Segment::all(&log)? {
            match segment
                .summary(&log)?
                .and_then(|it| it.times)
                .filter(is_missed)
            {
                Some((first, last)) => [first, last].into_iter().for_each(&mut *visit),
                None => segment
                    .records(&log)
                    .map_while(Result::ok)
                    .for_each(|it| visit(it.at)),
            }
        }
        Ok(())
    }

    /// Without a date, it takes the only day that has a record at that time, or else the only day
    /// on which the log spans that time, or else the log's only day.
    fn resolve(&self, source: &RecordSource) -> Result<Range<Time>> {
        if let Ok(day) = self.date.to_naive_date() {
            return Ok(self.range_on(day));
        }
        let (mut days, mut hits, mut span) = (BTreeSet::new(), BTreeSet::new(), None);
        self.visit_times(source, &mut |at| {
            if at != Time::UNIX_EPOCH {
                span.get_or_insert((at, at)).1 = at;
                let day = self.day_of(at);
                days.extend(day);
                hits.extend(day.filter(|day| self.range_on(*day).contains(&at)));
            }
        })?;
        let is_spanned = |day: &NaiveDate| {
            let Range { start, end } = self.range_on(*day);
            span.is_some_and(|(first, last)| first < end && start <= last)
        };
        let spanned = BTreeSet::from_iter(days.iter().copied().filter(is_spanned));
        let candidates = [&hits, &spanned, &days];
        let found = candidates.into_iter().find(|it| !it.is_empty());
        let text = &self.text;
        match Vec::from_iter(found.into_iter().flatten())[..] {
            [day] => {
                if days.len() > 1 {
                    output::note(format_args!("note: {text} is taken to be on {day}"));
                }
                Ok(self.range_on(*day))
            }
            [] => Err(Failure::bad_input(format!(
                "no record has a date on which `{text}` could lie; give a record's position, or a \
                 whole date"
            ))),
            ref all @ [first, .., last] => Err(Failure::bad_input(format!(
                "`{text}` could lie on {} days of the log, from {first} to {last}; add the date, \
                 as in \"{}\"",
                all.len(),
                self.range_on(*last).start.format("%F %T UTC")
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_covers_one_of_its_last_digit() {
        for (text, start, nanoseconds) in [
            ("2026-03-01T02:15:07Z", "02:15:07", 1e9),
            ("2026-03-01T02:15:07.123456789Z", "02:15:07.123456789", 1.0),
            ("2026-03-01T03:45:07+01:30", "02:15:07", 1e9),
            ("2026-03-01 02:15:07 UTC", "02:15:07", 1e9),
            ("2026-03-01 02:15:07", "02:15:07", 1e9),
            ("2026-03-01T02:15:07", "02:15:07", 1e9),
            ("2026-03-01", "00:00:00", 86_400e9),
            ("02:15:07", "02:15:07", 1e9),
            ("02:15:07.120", "02:15:07.120", 1e6),
            ("Mar 1 02:15", "02:15:00", 60e9),
            ("Mar 1", "00:00:00", 86_400e9),
        ] {
            let start: Time = format!("2026-03-01T{start}Z").parse().unwrap();
            let time = PartialTime::parse(text).unwrap_or_else(|| panic!("{text}"));
            let end = start + TimeDelta::nanoseconds(nanoseconds as i64);
            assert_eq!(
                time.range_on(time.day_of(start).unwrap()),
                start..end,
                "{text}"
            );
        }
        for text in [
            "",
            "UTC",
            "25:00",
            "2026-02-30",
            "02:15 CET",
            "+262142-12-31",
        ] {
            assert!(PartialTime::parse(text).is_none(), "{text}");
        }
    }
}
