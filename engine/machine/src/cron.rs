//! Parses a schedule, and finds its slots.

use benchfold_events::{FieldError, FieldPath, Schedule, Time};
use chrono::{Datelike, SubsecRound};
use chrono_tz::{TZ_VARIANTS, Tz};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};

const MAX_LINE_LENGTH: usize = 200;

pub(crate) struct Calendar {
    cron: Cron,
    zone: Tz,
}

impl Calendar {
    pub(crate) fn of(schedule: &Schedule) -> Result<Self, FieldError> {
        let path = FieldPath::spec().field("schedule");
        let name = schedule.time_zone.as_deref().unwrap_or("UTC");
        let zone = name.parse().map_err(|_| {
            let is_meant = |zone: &&Tz| {
                let city = |name: &str| name.rsplit('/').next().map(str::to_lowercase);
                city(zone.name()) == city(&name.replace(' ', "_"))
            };
            let hint = TZ_VARIANTS.iter().find(is_meant).map_or_else(
                || "use a name such as Europe/Berlin".to_owned(),
                |zone| format!("did you mean `{}`?", zone.name()),
            );
            let cause = format!("unknown time zone `{name:.64}`; {hint}");
            path.field("timeZone").error(cause)
        })?;
        let line = schedule.cron.trim();
        let wrong = |cause: &str| {
            let cause = format!("`{line:.MAX_LINE_LENGTH$}` is not a cron line: {cause}");
            path.field("cron").error(cause)
        };
        if line.len() > MAX_LINE_LENGTH
            || !line.starts_with('@') && line.split_whitespace().count() != 5
        {
            return Err(wrong(
                "it needs five fields: minute, hour, day of the month, month and day of the week",
            ));
        }
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .sloppy_ranges(true)
            .fixed_time_rule(FixedTimeRule::NoWildcard);
        let cron = parser.build().parse(line);
        let cron = cron.map_err(|error| wrong(&error.to_string()))?;
        Ok(Self { cron, zone })
    }

    fn local(&self, time: Time) -> Option<chrono::DateTime<Tz>> {
        let is_sane = (1970..4000).contains(&time.year());
        is_sane.then(|| time.trunc_subsecs(0).with_timezone(&self.zone))
    }

    pub(crate) fn after(&self, time: Time) -> Option<Time> {
        let next = self.cron.find_next_occurrence(&self.local(time)?, false);
        Some(next.ok()?.to_utc()).filter(|next| *next > time)
    }

    pub(crate) fn up_to(&self, time: Time) -> Option<Time> {
        let last = self.cron.find_previous_occurrence(&self.local(time)?, true);
        Some(last.ok()?.to_utc()).filter(|last| *last <= time)
    }
}

pub(crate) fn check(schedule: &Schedule) -> Result<(), FieldError> {
    let never = || {
        let path = FieldPath::spec().field("schedule").field("cron");
        path.error(format!("`{}` names a day that never comes", schedule.cron))
    };
    let first = Calendar::of(schedule)?.after(Time::UNIX_EPOCH);
    first.map(drop).ok_or_else(never)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(cron: &str, zone: &str) -> Schedule {
        Schedule {
            cron: cron.to_owned(),
            time_zone: Some(zone.to_owned()),
            ..Schedule::default()
        }
    }

    #[test]
    fn a_time_that_a_clock_change_skips_or_repeats_comes_once_and_an_interval_keeps_its_pace() {
        let cases = [
            (
                "30 2 * * *",
                "2030-03-30T12:00:00Z",
                ["03-31 01:00", "04-01 00:30", "04-02 00:30"],
            ),
            (
                "30 2 * * *",
                "2030-10-26T12:00:00Z",
                ["10-27 00:30", "10-28 01:30", "10-29 01:30"],
            ),
            (
                "30 2,14 * * *",
                "2030-10-27T00:00:00Z",
                ["10-27 00:30", "10-27 13:30", "10-28 01:30"],
            ),
            (
                "30 2 * * *",
                "2030-10-27T01:10:00Z",
                ["10-28 01:30", "10-29 01:30", "10-30 01:30"],
            ),
            (
                "30 * * * *",
                "2030-10-27T00:00:00Z",
                ["10-27 00:30", "10-27 01:30", "10-27 02:30"],
            ),
            (
                "@daily",
                "2030-01-01T00:00:00.5Z",
                ["01-01 23:00", "01-02 23:00", "01-03 23:00"],
            ),
            (
                "0 1 * * sun",
                "2030-01-01T00:00:00Z",
                ["01-06 00:00", "01-13 00:00", "01-20 00:00"],
            ),
        ];
        for (cron, from, expected) in cases {
            let calendar = Calendar::of(&schedule(cron, "Europe/Berlin")).unwrap();
            let slots = std::iter::successors(from.parse().ok(), |it| calendar.after(*it));
            let slots: Vec<_> = slots
                .skip(1)
                .take(3)
                .map(|it| it.to_string()[5..16].to_owned())
                .collect();
            assert_eq!(slots, expected, "{cron} from {from}");
        }
    }

    #[test]
    fn a_wrong_line_or_zone_is_refused_with_its_cause() {
        for (cron, zone, cause) in [
            (
                "0 2 * *",
                "UTC",
                "spec.schedule.cron: `0 2 * *` is not a cron line: it needs five",
            ),
            ("0 0 2 * * *", "UTC", "it needs five"),
            ("61 2 * * *", "UTC", "is not a cron line"),
            ("*/0 é * * *", "UTC", "is not a cron line"),
            ("@often", "UTC", "is not a cron line"),
            ("0 2 30 2 *", "UTC", "never comes"),
            ("@daily", "new york", "did you mean `America/New_York`?"),
            (
                "@daily",
                "+02:00",
                "spec.schedule.timeZone: unknown time zone",
            ),
        ] {
            let problem = check(&schedule(cron, zone)).unwrap_err().to_string();
            assert!(problem.contains(cause), "{problem}");
        }
    }
}
