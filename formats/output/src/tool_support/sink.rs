//! Where a tool's parser writes what it finds. The rules for several runs, for failures and for
//! incomplete output are here, the same for every tool.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{Metric, Unit};

use super::case_run::{self, Record, Repeats};
use super::metric_kind::{self, Kind};
use crate::case::{Case, Qualifier, bounded};
use crate::{Limits, Measured, NoResult};

pub(crate) struct Sheet {
    records: Vec<Record>,
    /// The latest record of each case.
    latest: BTreeMap<Case, usize>,
    /// Where each of this run's entries stands among those of its case.
    positions: BTreeMap<Case, BTreeMap<String, usize>>,
    open: Option<usize>,
    /// How many of `records` came before the first run boundary, if one was seen.
    first_start: Option<usize>,
    /// How many came before the latest one.
    last_start: usize,
    /// Why the last run has no result so far.
    unfinished: Option<NoResult>,
    failure: Option<NoResult>,
    objection: Option<NoResult>,
    values: usize,
    limits: Limits,
}

impl Sheet {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            records: Vec::new(),
            latest: BTreeMap::new(),
            positions: BTreeMap::new(),
            open: None,
            first_start: None,
            last_start: 0,
            unfinished: None,
            failure: None,
            objection: None,
            values: 0,
            limits,
        }
    }

    /// A line that comes before all of a run's result. From here on, nothing is lost to rotation,
    /// and there is no result until [`Self::end`].
    pub(crate) fn start(&mut self) {
        self.nothing_is_lost_after_this();
        self.expect_more();
    }

    /// Like [`Self::start`], for a line that no result need follow.
    pub(crate) fn nothing_is_lost_after_this(&mut self) {
        self.last_start = self.records.len();
        self.first_start.get_or_insert(self.last_start);
        self.positions.clear();
        self.open = None;
    }

    /// Forgets what was written since the last start.
    pub(crate) fn erase_run(&mut self) {
        self.records.truncate(self.last_start);
        self.latest.retain(|_, index| *index < self.records.len());
        self.open = None;
        self.expect_more();
    }

    /// There is no result until [`Self::end`].
    pub(crate) fn expect_more(&mut self) {
        self.stall(
            "the output ends before the result of the tool's last run is complete",
            "",
        );
    }

    /// A failure that a later run makes good, as when a client tries until its server is up.
    pub(crate) fn stall(&mut self, cause: &str, line: &str) {
        self.unfinished = Some(NoResult::new(cause).quoting(line));
    }

    pub(crate) fn end(&mut self) {
        self.unfinished = None;
    }

    /// A run that did no work has not measured a speed of 0.
    pub(crate) fn end_if_positive(&mut self, name: &str, cause: &str) {
        if self.get(name) > Some(0.0) {
            self.end()
        } else {
            self.stall(cause, "")
        }
    }

    /// The output gives no measurement, whatever else it holds.
    pub(crate) fn fail(&mut self, cause: &str, line: &str) {
        self.failure
            .get_or_insert_with(|| NoResult::new(cause).quoting(line));
    }

    /// The tool has measured well, and says that the values fail a threshold of its own.
    pub(crate) fn object(&mut self, cause: &str, line: &str) {
        self.objection
            .get_or_insert_with(|| NoResult::new(cause).quoting(line));
    }

    pub(crate) fn take_failure(&mut self, other: Self) {
        self.objection = self.objection.take().or(other.objection);
        self.failure = self.failure.take().or(other.failure);
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.records.is_empty() && self.failure.is_none() && self.unfinished.is_none()
    }

    /// What follows is of this case. If the case came before, that was another run.
    pub(crate) fn case(&mut self, case: impl Into<Case>) {
        self.select(case.into(), Repeats::AnotherRun, usize::MAX);
    }

    /// Like [`Self::case`], for a case whose metrics may come in several places of one run.
    pub(crate) fn resume(&mut self, case: Case) {
        self.select(case, Repeats::AnotherRun, self.last_start);
    }

    /// What follows is of one of the case's workers in this run, which combine as pods do. Its
    /// means count by the `work` that it did.
    pub(crate) fn worker(&mut self, case: &str, work: Option<f64>) {
        self.select(case.into(), Repeats::Worker, self.last_start);
        if let Some(index) = self.open.filter(|_| self.has_room()) {
            self.records[index].weights.extend(work);
        }
    }

    /// What follows is one of the case's repetitions, which are averaged.
    pub(crate) fn repetition(&mut self, case: impl Into<Case>) {
        let first = self.first_start.unwrap_or(0);
        self.select(case.into(), Repeats::Repetition, first);
    }

    /// Numbers the entries of this run that nothing but `entry` tells apart.
    pub(crate) fn numbered(&mut self, case: Case, entry: &str) -> Case {
        if !self.has_room() {
            return case;
        }
        let entries = self.positions.entry(case.clone()).or_default();
        let next = entries.len() + 1;
        let position = *entries.entry(bounded(entry)).or_insert(next);
        case.with(Qualifier::Position, &position.to_string())
    }

    /// For what a tool knows only at the end of its output.
    pub(crate) fn records(&mut self) -> &mut [Record] {
        &mut self.records
    }

    /// The repetitions behind the value that the tool gave for `name`.
    pub(crate) fn samples(&mut self, name: &str, samples: Vec<f64>) {
        self.values += samples.len();
        if let Some(known) = self.find(name).filter(|_| samples.len() > 1) {
            known.samples = samples;
        }
    }

    /// Says that `name` only sums up the case's repetitions, if the tool lists those.
    pub(crate) fn summary(&mut self, name: &str) {
        if let Some(known) = self.find(name) {
            known.is_summary = true;
        }
    }

    fn find(&mut self, name: &str) -> Option<&mut Measured> {
        let mut metrics = self.records[self.open?].metrics.iter_mut();
        metrics.find(|it| it.metric.name == name)
    }

    fn select(&mut self, case: Case, repeats: Repeats, reuse_from: usize) {
        let known = self.latest.get(&case).copied();
        self.open = known.filter(|index| *index >= reuse_from);
        if self.open.is_none() && self.has_room() {
            self.open = Some(self.records.len());
            self.latest.insert(case.clone(), self.records.len());
            self.records.push(Record::new(case, repeats));
        }
    }

    /// Whether one more thing may be kept, here or by the tool's parser.
    pub(crate) fn has_room(&mut self) -> bool {
        self.values += 1;
        let most = self.limits.values;
        if self.values > most {
            self.fail(&format!("the output holds more than {most} values"), "");
        }
        self.values <= most
    }

    /// How many things were kept.
    pub(crate) fn values(&self) -> usize {
        self.values
    }

    /// Writes down a value in base units, if there is one.
    pub(crate) fn put(&mut self, name: &str, value: Option<f64>, kind: Kind) {
        let Some(value) = value.filter(|value| value.is_finite()) else {
            return;
        };
        let name = bounded(name);
        match self.open.map(|index| &self.records[index]) {
            None => self.case(""),
            Some(open) if open.repeats == Repeats::AnotherRun && self.get(&name).is_some() => {
                self.case(open.case.clone());
            }
            Some(_) => {}
        }
        let Some(index) = self.open.filter(|_| self.has_room()) else {
            return;
        };
        let metrics = &mut self.records[index].metrics;
        let is_full = metrics.len() == Metric::MOST;
        match metrics.iter_mut().find(|it| it.metric.name == name) {
            Some(known) if known.metric.unit.0 == kind.unit => known.samples.push(value),
            Some(_) => self.fail("one name stands for values of different units", &name),
            None if is_full => {
                let cause = format!("one case has more than {} numbers", Metric::MOST);
                self.fail(&cause, &name);
            }
            None => metrics.push(Measured::from(Metric {
                name,
                value,
                unit: Unit(bounded(&kind.unit)),
                better: kind.better,
                combine: kind.combine,
            })),
        }
    }

    /// Writes down a statistic of latencies, such as `avg` or `99.00`.
    pub(crate) fn statistic(&mut self, word: &str, seconds: Option<f64>) {
        if let Some((name, kind)) = metric_kind::statistic(word).filter(|_| seconds.is_some()) {
            self.put(&name, seconds, kind);
            self.summary(&name);
            if let Some(index) = self.open {
                self.records[index].has_latencies = true;
            }
        }
    }

    /// A value of the open case.
    pub(crate) fn get(&self, name: &str) -> Option<f64> {
        let mut metrics = self.records[self.open?].metrics.iter();
        metrics
            .find(|it| it.metric.name == name)
            .map(|it| it.metric.value)
    }

    pub(crate) fn finish(
        mut self,
        whole: bool,
        wanted: &str,
        first: &str,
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
        first: &str,
    ) -> Result<Vec<Measured>, NoResult> {
        if let Some(why) = self.failure.or(self.unfinished) {
            return Err(why);
        }
        if !whole {
            let kept = self.first_start.unwrap_or(self.records.len());
            let rest = self.records.split_off(kept);
            let names = BTreeSet::from_iter(rest.iter().map(|it| &it.case.name));
            if !self.records.iter().all(|it| names.contains(&it.case.name)) {
                return Err(NoResult::rotated("some cases may be lost with it"));
            }
            self.records = rest;
        }
        self.records.retain(|record| !record.metrics.is_empty());
        if self.records.is_empty() {
            return Err(if whole {
                NoResult::new(format!("looked for {wanted}, and the output has none"))
            } else {
                NoResult::rotated("the rest holds no result that is known to be entire")
            });
        }
        Ok(case_run::measure(self.records, first, self.limits.metrics))
    }
}
