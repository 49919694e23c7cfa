//! Where a tool's parser writes what it finds. The rules for several runs, for failures and for
//! incomplete output are here, the same for every tool.

use std::collections::BTreeMap;

use benchfold_events::{Combine, Metric, Unit};

use super::kind::{self, Kind};
use crate::output::quantity::tidy;
use crate::output::{Measured, NoResult};

const MOST_VALUES: usize = 100_000;

#[derive(Default)]
pub(super) struct Sheet {
    records: Vec<Record>,
    /// The latest record of each case.
    latest: BTreeMap<String, usize>,
    open: Option<usize>,
    /// How many records came before the first start, and before the last.
    starts: Option<(usize, usize)>,
    /// Why the last run has no result so far.
    unfinished: Option<NoResult>,
    failure: Option<NoResult>,
    objection: Option<NoResult>,
    values: usize,
}

/// One case in one run.
struct Record {
    case: String,
    repeats: Repeats,
    metrics: Vec<Measured>,
}

/// What it means that a metric comes again.
#[derive(Clone, Copy, PartialEq)]
enum Repeats {
    AnotherRun,
    Worker,
    Repetition,
}

impl Sheet {
    /// A line that comes before all of a run's result. From here on, nothing is lost to rotation,
    /// and there is no result until [`Self::end`].
    pub(super) fn start(&mut self) {
        self.nothing_is_lost_after_this();
        self.expect_more();
    }

    /// Like [`Self::start`], for a line that no result need follow.
    pub(super) fn nothing_is_lost_after_this(&mut self) {
        let count = self.records.len();
        self.starts = Some((self.starts.map_or(count, |(first, _)| first), count));
        self.open = None;
    }

    /// Forgets what was written since the last start.
    pub(super) fn erase_run(&mut self) {
        self.records
            .truncate(self.starts.map_or(0, |(_, last)| last));
        self.latest.retain(|_, index| *index < self.records.len());
        self.open = None;
        self.expect_more();
    }

    /// There is no result until [`Self::end`].
    pub(super) fn expect_more(&mut self) {
        self.stall(
            "the output ends before the result of the tool's last run is complete",
            "",
        );
    }

    /// A failure that a later run makes good, as when a client tries until its server is up.
    pub(super) fn stall(&mut self, cause: &str, line: &str) {
        self.unfinished = Some(NoResult::new(cause).quoting(line));
    }

    pub(super) fn end(&mut self) {
        self.unfinished = None;
    }

    /// A run that did no work has not measured a speed of 0.
    pub(super) fn end_if_positive(&mut self, name: &str, cause: &str) {
        if self.get(name) > Some(0.0) {
            self.end()
        } else {
            self.stall(cause, "")
        }
    }

    /// The output gives no measurement, whatever else it holds.
    pub(super) fn fail(&mut self, cause: &str, line: &str) {
        self.failure
            .get_or_insert_with(|| NoResult::new(cause).quoting(line));
    }

    /// The tool has measured well, and says that the values fail a threshold of its own.
    pub(super) fn object(&mut self, cause: &str, line: &str) {
        self.objection
            .get_or_insert_with(|| NoResult::new(cause).quoting(line));
    }

    pub(super) fn take_failure(&mut self, other: Self) {
        self.objection = self.objection.take().or(other.objection);
        self.failure = self.failure.take().or(other.failure);
    }

    pub(super) fn is_blank(&self) -> bool {
        self.records.is_empty() && self.failure.is_none() && self.unfinished.is_none()
    }

    /// What follows is of this case. If the case came before, that was another run.
    pub(super) fn case(&mut self, case: &str) {
        self.select(case, Repeats::AnotherRun, usize::MAX);
    }

    /// What follows is of one of the case's workers in this run, which combine as pods do.
    pub(super) fn worker(&mut self, case: &str) {
        self.select(
            case,
            Repeats::Worker,
            self.starts.map_or(0, |(_, last)| last),
        );
    }

    /// What follows is one of the case's repetitions, which are averaged.
    pub(super) fn repetition(&mut self, case: &str) {
        self.select(
            case,
            Repeats::Repetition,
            self.starts.map_or(0, |(first, _)| first),
        );
    }

    pub(super) fn trim_cases(&mut self, suffix: &str) {
        for Record { case, .. } in &mut self.records {
            case.truncate(case.strip_suffix(suffix).unwrap_or(case).len());
        }
    }

    /// The repetitions behind a value that the tool averaged itself.
    pub(super) fn samples(&mut self, name: &str, samples: Vec<f64>) {
        let Some(index) = self.open.filter(|_| !samples.is_empty()) else {
            return;
        };
        if let Some(known) = self.records[index]
            .metrics
            .iter_mut()
            .find(|it| it.metric.name == name)
        {
            self.values += samples.len();
            known.samples = samples;
        }
    }

    fn select(&mut self, case: &str, repeats: Repeats, reuse_from: usize) {
        let case = &case[..case.ceil_char_boundary(Metric::LONGEST_NAME + 1)];
        self.open = self
            .latest
            .get(case)
            .copied()
            .filter(|index| *index >= reuse_from);
        if self.open.is_none() && self.has_room() {
            self.open = Some(self.records.len());
            self.latest.insert(case.to_owned(), self.records.len());
            self.records.push(Record {
                case: case.to_owned(),
                repeats,
                metrics: Vec::new(),
            });
        }
    }

    fn has_room(&mut self) -> bool {
        self.values += 1;
        if self.values > MOST_VALUES {
            self.fail(
                &format!("the output holds more than {MOST_VALUES} values"),
                "",
            );
        }
        self.values <= MOST_VALUES
    }

    /// Writes down a value in base units, if there is one.
    pub(super) fn put(&mut self, name: &str, value: Option<f64>, kind: Kind) {
        let Some(value) = value.filter(|value| value.is_finite()) else {
            return;
        };
        let name = &name[..name.ceil_char_boundary(Metric::LONGEST_NAME + 1)];
        match self.open.map(|index| &self.records[index]) {
            None => self.case(""),
            Some(open) if open.repeats == Repeats::AnotherRun && self.get(name).is_some() => {
                self.case(&open.case.clone());
            }
            Some(_) => {}
        }
        let Some(index) = self.open.filter(|_| self.has_room()) else {
            return;
        };
        let metrics = &mut self.records[index].metrics;
        if let Some(known) = metrics.iter_mut().find(|it| it.metric.name == name) {
            known.samples.push(value);
        } else if metrics.len() <= Metric::MOST {
            metrics.push(Measured::from(Metric {
                name: name.to_owned(),
                value,
                unit: Unit(kind.unit.into_owned()),
                better: kind.better,
                combine: kind.combine,
            }));
        }
    }

    /// Writes down a statistic of latencies, such as `avg` or `99.00`.
    pub(super) fn statistic(&mut self, word: &str, seconds: Option<f64>) {
        if let Some((name, kind)) = kind::statistic(word) {
            self.put(&name, seconds, kind);
        }
    }

    /// A value of the open case.
    pub(super) fn get(&self, name: &str) -> Option<f64> {
        let mut metrics = self.records[self.open?].metrics.iter();
        metrics
            .find(|it| it.metric.name == name)
            .map(|it| it.metric.value)
    }

    pub(super) fn finish(
        mut self,
        whole: bool,
        wanted: &str,
        first: &[&str],
    ) -> Result<Vec<Measured>, NoResult> {
        match (self.objection.take(), self.measure(whole, wanted, first)) {
            (None, measured) => measured,
            (Some(why), measured) => Err(NoResult {
                measured: measured.unwrap_or_default(),
                ..why
            }),
        }
    }

    fn measure(
        mut self,
        whole: bool,
        wanted: &str,
        first: &[&str],
    ) -> Result<Vec<Measured>, NoResult> {
        if let Some(why) = self.failure.or(self.unfinished) {
            return Err(why);
        }
        if !whole {
            self.records
                .drain(..self.starts.map_or(self.records.len(), |(first, _)| first));
        }
        self.records.retain(|record| !record.metrics.is_empty());
        if self.records.is_empty() {
            return Err(if whole {
                NoResult::new(format!("looked for {wanted}, and the output has none"))
            } else {
                NoResult::rotated("the rest holds no result that is known to be entire")
            });
        }
        self.records.sort_by_key(|record| rank(first, &record.case));
        let mut cases: Vec<Vec<Vec<Measured>>> = Vec::new();
        let mut places = BTreeMap::new();
        for record in self.records {
            let place = *places.entry(record.case.clone()).or_insert(cases.len());
            cases.resize_with(cases.len().max(place + 1), Vec::new);
            cases[place].push(record.finish(first));
        }
        Ok(last_runs_first(cases))
    }
}

/// The last run of each case has the plain names. Earlier runs follow as `run1/…`, if they fit.
fn last_runs_first(cases: Vec<Vec<Vec<Measured>>>) -> Vec<Measured> {
    let (mut measured, mut earlier) = (Vec::new(), Vec::new());
    for mut runs in cases {
        for mut last in runs.pop().unwrap_or_default() {
            let same = runs
                .iter()
                .flatten()
                .filter(|it| it.metric.name == last.metric.name);
            last.samples
                .splice(..0, same.flat_map(|it| it.samples.iter().copied()));
            measured.push(last);
        }
        for (number, run) in (1..).zip(runs) {
            earlier.extend(run.into_iter().map(|mut it| {
                it.metric.name = format!("run{number}/{}", it.metric.name);
                it
            }));
        }
    }
    if measured.len() + earlier.len() <= Metric::MOST {
        measured.append(&mut earlier);
    }
    measured
}

fn rank(first: &[&str], name: &str) -> usize {
    first
        .iter()
        .position(|it| *it == name)
        .unwrap_or(first.len())
}

impl Record {
    fn finish(mut self, first: &[&str]) -> Vec<Measured> {
        self.metrics.sort_by_key(|it| rank(first, &it.metric.name));
        for Measured { metric, samples } in &mut self.metrics {
            if !self.case.is_empty() {
                metric.name = format!("{}/{}", self.case, metric.name);
            }
            if samples.len() == 1 || self.repeats == Repeats::AnotherRun {
                continue;
            }
            let (values, sum) = (samples.iter().copied(), samples.iter().sum::<f64>());
            metric.value = match (self.repeats, metric.combine) {
                (Repeats::Worker, Combine::Rate | Combine::Sum) => tidy(sum),
                (Repeats::Worker, Combine::Max) => values.fold(f64::MIN, f64::max),
                (Repeats::Worker, Combine::Min) => values.fold(f64::MAX, f64::min),
                _ => tidy(sum / samples.len() as f64),
            };
            if self.repeats != Repeats::Repetition {
                *samples = vec![metric.value];
            }
        }
        self.metrics
    }
}
