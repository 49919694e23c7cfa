//! Classifies a column by its heading alone.

use benchfold_events::Better;

use crate::{is_listed, unit};

/// What a heading suggests that its column holds; the cells have the last word. The variants up to
/// `Time` are in the order of how well they identify a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Heading {
    Commit,
    Version,
    /// A run's name or number.
    Run,
    /// A run's number, a variant's name, or how long a build took.
    Build,
    /// The number of a run or of a row.
    Id,
    Date,
    /// When a run was made, or how long it took.
    Time,
    /// Numbers the samples of a run.
    Repetition,
    Step,
    /// A benchmark's name.
    Name,
    /// A condition under which a benchmark ran.
    Setting,
    Metric,
    Value,
    Unit,
    Better,
    /// Describes a row, but not what it measured.
    Comment,
    Other,
}

/// The headings of each class, in lower case and with nothing between their words.
const HEADINGS: [(Heading, &str); 16] = [
    (
        Heading::Commit,
        "commit commitid commithash commitsha sha shortsha hash gitcommit githash gitsha \
         gitrevision gitref ref",
    ),
    (Heading::Version, "version tag release"),
    (
        Heading::Run,
        "run runid runnumber runno runname buildid buildnumber buildnum buildno pipeline \
         pipelineid jobid revision rev",
    ),
    (Heading::Build, "build"),
    (Heading::Id, "id # no number seq"),
    (
        Heading::Date,
        "date datetime timestamp ts epoch unixtime created started",
    ),
    (Heading::Time, "time"),
    (
        Heading::Repetition,
        "repetition rep repeat sample trial iteration round attempt fork seed",
    ),
    (Heading::Step, "step suite package pkg group"),
    (
        Heading::Name,
        "name benchmark benchmarkname bench test testname testcase case scenario workload \
         endpoint operation op query command function",
    ),
    (
        Heading::Setting,
        "type method mode variant config configuration algorithm implementation impl backend \
         os platform arch testbed param params parameter parameters threads clients \
         connections concurrency users vus workers cpus size batchsize blocksize",
    ),
    (
        Heading::Metric,
        "metric metricname measure indicator variable series stat statistic",
    ),
    (Heading::Value, "value metricvalue result measurement"),
    (Heading::Unit, "unit units"),
    (Heading::Better, "better direction"),
    (
        Heading::Comment,
        "node host hostname machine runner agent pod author note notes comment comments \
         message commitmessage subject description status weekday",
    ),
];

/// Headings of columns that count a value's samples, and so lack its unit.
const COUNTS: &str = "iterations samples count runs rounds n";
/// Headings of columns that only give a value's uncertainty, or how it was obtained.
const AUXILIARY: &str = "stddev stdev std sd stderr error variance range cv lower upper seed";

impl Heading {
    pub(super) fn of(text: &str) -> Self {
        let (whole, stem) = (normalize(text), normalize(unit::split_name(text).0));
        let find = |name: &str| HEADINGS.iter().find(|(_, all)| is_listed(name, all));
        match (find(&whole), find(&stem)) {
            // `time_ms` is a duration, but `timestamp_ms` is still a date.
            (Some((it, _)), _) | (_, Some((it @ (Self::Value | Self::Date), _))) => *it,
            _ if unit_owner(text).is_some() => Self::Unit,
            _ if is_date(text) => Self::Date,
            _ => Self::Other,
        }
    }

    pub(super) fn is_label(self) -> bool {
        matches!(
            self,
            Self::Commit | Self::Version | Self::Run | Self::Date | Self::Time
        )
    }

    /// Whether it names what a row measured.
    pub(super) fn is_name(self) -> bool {
        matches!(self, Self::Step | Self::Name | Self::Metric)
    }
}

/// As in `commit_date` or `createdAt`, but not `update`.
fn is_date(heading: &str) -> bool {
    let ends = ["at", "date", "timestamp"].into_iter();
    let mut starts = ends.filter_map(|end| {
        let (start, word) = heading.split_at_checked(heading.len().checked_sub(end.len())?)?;
        word.eq_ignore_ascii_case(end).then_some((start, word))
    });
    starts.any(|(start, word)| {
        start.ends_with([' ', '_', '-'])
            || start.ends_with(char::is_lowercase) && word.starts_with(char::is_uppercase)
    })
}

/// For the heading of a unit column, what it gives the unit of: `time` for `time_unit`.
pub(super) fn unit_owner(heading: &str) -> Option<String> {
    normalize(heading).strip_suffix("unit").map(str::to_owned)
}

pub(super) fn is_count(heading: &str) -> bool {
    is_listed(&normalize(heading), COUNTS)
}

pub(super) fn is_auxiliary(heading: &str) -> bool {
    is_count(heading) || is_listed(&normalize(unit::split_name(heading).0), AUXILIARY)
}

/// Whether the heading ends in `date` or `timestamp`, as no measurement's does.
pub(super) fn is_unambiguous_date(heading: &str) -> bool {
    let stem = normalize(unit::split_name(heading).0);
    stem.ends_with("date") || stem.ends_with("timestamp")
}

pub(super) fn normalize(text: &str) -> String {
    text.to_lowercase().replace([' ', '_', '-', '.'], "")
}

pub(super) fn parse_better(text: &str) -> Option<Better> {
    match normalize(text).trim_end_matches("isbetter") {
        "lower" | "smaller" => Some(Better::Lower),
        "higher" | "bigger" => Some(Better::Higher),
        _ => None,
    }
}
