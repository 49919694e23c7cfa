//! Reads a bisection's samples, and chooses its next pair or its outcome.
//!
//! Several series may have got worse. Until one is seen to have, the good and the bad candidate are
//! measured in each cell that is in doubt. From then on, only that series counts.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{
    Better, Bisect, BisectFinding, BisectMetric, BisectOutcome, BisectionStatus, CandidatePair,
    CheckedCandidate, FieldError, Indexes, MeasuredChange, Metric, MetricResult, PairPurpose,
    Reason, SeriesKey, Step, glob_matches, short_commit,
};
use benchfold_statistics::{
    self as statistics, Assessment, CompareOptions, Comparison, Confirmation, Next, Purpose,
};

use super::{Bisection, max_builds};
use crate::metric::{as_direction, is_coarse};
use crate::strategy::{Decision, Observations, Strategy};

/// A candidate is skipped once it has failed so often in a row: as often as the first, or as trials
/// that fail by chance call for. The second also holds for the ends, without which all is over.
const FAILURES: (usize, usize) = (2, 5);
/// The risk of skipping a candidate that works.
const MAX_RISK: f64 = 0.002;
/// No model of noise is right more often.
const MAX_PROBABILITY: f64 = 0.99;
/// About what starting a job adds to its duration, in seconds.
const JOB_OVERHEAD: f64 = 0.05;

/// A series, and the pairs in its cell with its values.
struct Series {
    key: SeriesKey,
    cell: u32,
    better: Option<Better>,
    threshold: f64,
    /// The earlier bisection's come first.
    pairs: Vec<CandidatePair>,
    earlier: usize,
}

struct Decider<'a> {
    strategy: &'a Bisection,
    bisect: &'a Bisect,
    observed: &'a Observations<'a>,
    names: &'a [String],
    /// How many trials have run, with those of an earlier bisection.
    trials: u32,
}

pub(super) fn next(strategy: &Bisection, bisect: &Bisect, observed: &Observations) -> Decision {
    let earlier = bisect.earlier.as_ref().map_or(0, |it| it.pairs.len());
    let decider = Decider {
        strategy,
        bisect,
        observed,
        names: strategy.status.candidates_or(bisect),
        trials: (2 * earlier + strategy.trials.len()) as u32,
    };
    decider
        .decide()
        .map_or_else(|failure| failure, |it| Decision::Bisect(Box::new(it)))
}

impl Decider<'_> {
    fn decide(&self) -> Result<BisectionStatus, Decision> {
        let mut status = self.strategy.status.clone();
        let ends = [0, self.names.len() - 1];
        let mut skipped = BTreeSet::from_iter(self.failed_to_build());
        let (all, is_chosen) = self.series();
        let confirm =
            |series: &Series| self.with_statistics(series, &skipped, all.len(), |it| it.confirm());
        let confirmed = Vec::from_iter(all.iter().map(|it| (it, confirm(it))));
        let rank = |(series, found): &&(&Series, Confirmation)| (*found, series.worsening());
        let leader = (confirmed.iter()).max_by(|a, b| {
            rank(a)
                .partial_cmp(&rank(b))
                .unwrap_or(std::cmp::Ordering::Equal)
        });
        let is_chosen = is_chosen || leader.is_some_and(|it| it.1 == Confirmation::Worse);
        let in_doubt = self
            .cell_in_doubt(&confirmed)
            .filter(|_| !is_chosen && !self.is_last());
        skipped.extend(leader.iter().flat_map(|it| it.0.failing(ends)));
        if ends.iter().any(|it| skipped.contains(it)) || leader.is_none() && in_doubt.is_none() {
            return Err(self.failure(&all, &skipped));
        }
        let confirm_in = |cell| (Next::Measure(Purpose::Confirm, ends), cell);
        let (mut next, mut cell) = confirm_in(0);
        status.suspects = Indexes::default();
        status.suspects.insert(1, ends[1] as u32);
        if let Some((series, _)) = leader {
            if series.better.is_none() {
                let cause = format!(
                    "nothing says whether {} is better lower or higher",
                    series.key
                );
                return Err(Decision::Fail(
                    Reason::InvalidSpec,
                    cause + "; give --better",
                ));
            }
            let comparisons = if is_chosen { 1 } else { all.len() };
            let assessment = self.with_statistics(series, &skipped, comparisons, |it| it.assess());
            (next, cell) = (assessment.next, series.cell);
            series.record(&assessment, &mut status);
        }
        (next, cell) = in_doubt.map_or((next, cell), confirm_in);
        status.skipped = indexes(skipped);
        status.finding.trials = self.trials - self.left_out_trials();
        status.finding.outcome = match next {
            Next::Found if status.suspects_a_gap(self.bisect) => Some(BisectOutcome::Narrowed),
            Next::Found => Some(BisectOutcome::Found),
            Next::Narrowed => Some(BisectOutcome::Narrowed),
            Next::NotReproduced => Some(BisectOutcome::NotReproduced),
            Next::Measure(purpose, candidates) => {
                let [older, newer] = candidates.map(|it| it as u32);
                let purpose = match purpose {
                    Purpose::Confirm => PairPurpose::Confirm,
                    Purpose::Search => PairPurpose::Search,
                    Purpose::Check => PairPurpose::Check,
                };
                (status.pairs).push(CandidatePair {
                    purpose,
                    older,
                    newer,
                    cell,
                    ..CandidatePair::default()
                });
                None
            }
        };
        Ok(status)
    }

    /// Whether there is no room for one more pair, with the warm-ups that it may need.
    fn is_last(&self) -> bool {
        self.trials + 2 * (1 + self.strategy.sweep.spec.warmup) > self.bisect.max_trials
    }

    fn failed_to_build(&self) -> impl Iterator<Item = usize> {
        let failed = self.observed.failed_builds.iter();
        failed.filter_map(|it| Some(*self.strategy.built.get(*it as usize)? as usize))
    }

    /// The trials of builds that had failed before them.
    fn left_out_trials(&self) -> u32 {
        let ran = self.observed.results.iter().flat_map(|it| it.jobs.iter());
        let ran =
            BTreeSet::from_iter(ran.filter_map(|it| Some((self.observed.trial_of)(it)?.build)));
        let builds = self.strategy.trials.iter().map(|it| it.build);
        builds
            .filter(|it| self.observed.failed_builds.contains(it) && !ran.contains(it))
            .count() as u32
    }

    fn selector(&self, key: &SeriesKey) -> Option<&BisectMetric> {
        let steps = &self.strategy.sweep.spec.steps;
        let step = steps.iter().find(|it| it.name == key.step)?;
        self.bisect.metrics.iter().find(|it| {
            it.step.as_ref().map_or(!step.service, |it| *it == key.step)
                && glob_matches(&it.metric, &key.metric)
                && it.is_of_cell(&key.parameters)
                // A pattern is for a tool's own figures, unless it has none.
                && (!Metric::is_built_in(&key.metric) || it.metric == key.metric || key.metric == Metric::DURATION && step.results.parser.is_none())
        })
    }

    /// The series that some pair has both values of, and whether that is just the chosen one.
    fn series(&self) -> (Vec<Series>, bool) {
        let (status, earlier) = (&self.strategy.status, self.bisect.earlier.as_ref());
        let has_begun =
            |pairs: &[CandidatePair]| pairs.iter().any(|it| it.purpose != PairPurpose::Confirm);
        let chosen = (earlier
            .filter(|it| has_begun(&it.pairs))
            .map(|it| &it.series))
        .or(status.series.as_ref().filter(|_| has_begun(&status.pairs)));
        let identity = |key: &SeriesKey| (key.to_string(), key.unit.0.clone());
        let (mut found, mut positions) =
            (Vec::<(_, _, Vec<&MetricResult>)>::new(), BTreeMap::new());
        let known = (status
            .series
            .iter()
            .map(|it| (it.clone(), status.better, None)))
        .chain(earlier.map(|it| (it.series.clone(), it.better, None)));
        let measured =
            (self.observed.results.iter()).map(|it| (SeriesKey::of(it), it.better, Some(it)));
        for (key, better, result) in known.chain(measured) {
            let at = *positions.entry(identity(&key)).or_insert(found.len());
            found.extend((at == found.len()).then(|| (key, better, Vec::new())));
            found[at].2.extend(result);
        }
        found.retain(|it| chosen.is_none_or(|chosen| *chosen == it.0));
        let all = found
            .into_iter()
            .filter_map(|(key, better, results)| self.gather(key, better, &results));
        (
            all.filter(|it| it.complete().next().is_some()).collect(),
            chosen.is_some(),
        )
    }

    fn gather(
        &self,
        key: SeriesKey,
        better: Option<Better>,
        results: &[&MetricResult],
    ) -> Option<Series> {
        let (strategy, selector) = (self.strategy, self.selector(&key)?);
        let cell = (0..)
            .map_while(|it| strategy.cell(it))
            .position(|it| it == key.parameters)? as u32;
        let samples = results
            .iter()
            .flat_map(|it| it.jobs.iter().zip(&it.samples));
        let values = BTreeMap::from_iter(
            samples
                .filter_map(|(job, value)| Some(((self.observed.trial_of)(job)?.number, *value))),
        );
        let is_stored = strategy.status.series.as_ref() == Some(&key);
        let own = strategy.status.pairs.iter().zip(&strategy.pair_trials);
        let own = own
            .filter(|it| it.0.cell == cell)
            .map(|(pair, [older, newer])| {
                let value = |stored: Option<f64>, trial| {
                    stored.filter(|_| is_stored).or(values.get(trial).copied())
                };
                CandidatePair {
                    older_value: value(pair.older_value, older),
                    newer_value: value(pair.newer_value, newer),
                    ..*pair
                }
            });
        let earlier = self.bisect.earlier.as_ref().filter(|it| it.series == key);
        let earlier = earlier.map_or(&[][..], |it| &it.pairs);
        Some(Series {
            cell,
            better: selector.better.or(better),
            threshold: selector.threshold.unwrap_or(CompareOptions::THRESHOLD),
            pairs: earlier.iter().cloned().chain(own).collect(),
            earlier: earlier.len(),
            key,
        })
    }

    /// Of the cells that are in doubt, the one that has had the fewest pairs.
    fn cell_in_doubt(&self, all: &[(&Series, Confirmation)]) -> Option<u32> {
        let pairs = |cell: &u32| {
            self.strategy
                .status
                .pairs
                .iter()
                .filter(|it| it.cell == *cell)
                .count()
        };
        let tries = if self.observed.has_failure {
            FAILURES.1
        } else {
            1
        };
        let is_in_doubt = |cell: &u32| {
            let mut own = all.iter().filter(|it| it.0.cell == *cell).peekable();
            match own.peek() {
                Some(_) => own.any(|it| {
                    it.1 == Confirmation::Unsure
                        && it.0.failing([0, self.names.len() - 1]).is_empty()
                }),
                None => pairs(cell) < tries,
            }
        };
        let cells = 0..self.strategy.sweep.cells.len() as u32;
        cells.filter(is_in_doubt).min_by_key(pairs)
    }

    fn with_statistics<T>(
        &self,
        series: &Series,
        skipped: &BTreeSet<usize>,
        comparisons: usize,
        ask: impl Fn(statistics::Bisection) -> T,
    ) -> T {
        let pairs = Vec::from_iter(series.complete());
        let tried = series.pairs.iter().flat_map(|it| [it.older, it.newer]);
        let may_build = BTreeSet::from_iter(tried).len() < max_builds(self.bisect);
        let values = pairs.iter().flat_map(|it| it.values);
        ask(statistics::Bisection {
            candidates: self.names.len(),
            pairs: &pairs,
            skipped,
            better: as_direction(series.better.unwrap_or(Better::Lower)),
            threshold: series.threshold,
            resolution: f64::from(is_coarse(&series.key.metric, values)),
            comparisons,
            build_cost: may_build.then(|| self.build_cost()),
            is_last: self.is_last(),
        })
    }

    /// How many pairs take as long as a new build. Late in the budget, only trials count.
    fn build_cost(&self) -> f64 {
        let spec = &self.strategy.sweep.spec;
        let seconds = |step: &Step| {
            let results = self.observed.results.iter();
            let own = results.filter(|it| it.metric == Metric::DURATION && it.step == step.name);
            let (sum, count) =
                own.fold((0.0, 0.0), |(sum, count), it| (sum + it.mean, count + 1.0));
            JOB_OVERHEAD
                + if step.service {
                    0.0
                } else {
                    sum / f64::max(count, 1.0)
                }
        };
        let build: f64 = spec
            .setup
            .iter()
            .filter(|it| it.is_for_each(Step::BUILD))
            .map(seconds)
            .sum();
        let trial: f64 = spec.steps.iter().map(seconds).sum();
        match 2 * self.trials < self.bisect.max_trials {
            true => (build / trial + f64::from(spec.warmup)) / 2.0,
            false => 0.0,
        }
    }

    /// Why the good and the bad candidate cannot be compared.
    fn failure(&self, all: &[Series], skipped: &BTreeSet<usize>) -> Decision {
        let ends = [("good", 0), ("bad", self.names.len() - 1)];
        let broken = ends.into_iter().find(|it| skipped.contains(&it.1));
        if let Some((which, at)) = broken.filter(|_| !all.is_empty()) {
            let name = short_commit(&self.names[at]);
            return Decision::Fail(
                Reason::Error,
                format!("the {which} candidate {name} no longer runs"),
            );
        }
        if self.observed.has_failure {
            return Decision::Conclude;
        }
        let (results, wanted) = (self.observed.results.iter(), &self.bisect.metrics[0].metric);
        let one_sided = results
            .clone()
            .find(|it| self.selector(&SeriesKey::of(it)).is_some());
        match one_sided.and_then(|it| Some((SeriesKey::of(it), short_commit(it.build.as_ref()?)))) {
            Some((series, build)) => {
                let cause =
                    format!("of the good and the bad candidate, only {build} gives {series}");
                Decision::Fail(Reason::NoResult, cause)
            }
            None => {
                let known = BTreeSet::from_iter(results.map(|it| &*it.metric));
                Decision::Fail(
                    Reason::InvalidSpec,
                    FieldError::unknown("metric", wanted, known),
                )
            }
        }
    }
}

impl Series {
    /// The pairs that have both values.
    fn complete(&self) -> impl Iterator<Item = statistics::Pair> {
        self.pairs.iter().filter_map(|it| {
            Some(statistics::Pair {
                candidates: [it.older as usize, it.newer as usize],
                values: [it.older_value?, it.newer_value?],
                purpose: match it.purpose {
                    PairPurpose::Confirm => Purpose::Confirm,
                    PairPurpose::Search => Purpose::Search,
                    PairPurpose::Check => Purpose::Check,
                },
            })
        })
    }

    /// About how much worse the newer candidates are, to tell the worst series.
    fn worsening(&self) -> f64 {
        let [older, newer] = [0, 1].map(|at| self.complete().map(|it| it.values[at]).sum());
        let sign = if self.better == Some(Better::Higher) {
            -1.0
        } else {
            1.0
        };
        statistics::finite(sign * statistics::relative_change(older, newer))
    }

    /// The candidates that keep giving no value.
    fn failing(&self, ends: [usize; 2]) -> Vec<usize> {
        let (mut in_a_row, mut ran, mut by_chance) = (BTreeMap::<_, usize>::new(), 1, 0);
        for pair in &self.pairs[self.earlier..] {
            for (candidate, value) in [
                (pair.older, pair.older_value),
                (pair.newer, pair.newer_value),
            ] {
                let failures = in_a_row.entry(candidate as usize).or_default();
                match value {
                    Some(_) => (ran, by_chance) = (ran + 1, by_chance + std::mem::take(failures)),
                    None => *failures += 1,
                }
            }
        }
        let rate = by_chance as f64 / (ran + by_chance) as f64;
        let risk = |count| (0..count).fold(1.0, |risk, _| risk * rate);
        let needed = (FAILURES.0..FAILURES.1).find(|it| risk(*it) <= MAX_RISK);
        let needed = |at| needed.filter(|_| !ends.contains(at)).unwrap_or(FAILURES.1);
        let failing = in_a_row.iter().filter(|(at, count)| **count >= needed(*at));
        failing.map(|it| *it.0).collect()
    }

    fn record(&self, assessment: &Assessment, status: &mut BisectionStatus) {
        let mut own = self.pairs[self.earlier..].iter();
        for pair in &mut status.pairs {
            let measured = (pair.cell == self.cell).then(|| own.next()).flatten();
            pair.older_value = measured.and_then(|it| it.older_value);
            pair.newer_value = measured.and_then(|it| it.newer_value);
        }
        let checked = |(candidate, comparison): &(usize, Comparison)| CheckedCandidate {
            candidate: *candidate as u32,
            change: measured_change(comparison),
        };
        (status.series, status.better) = (Some(self.key.clone()), self.better);
        status.suspects = indexes(assessment.suspects.iter().copied());
        status.checked = assessment.culprits.iter().map(checked).collect();
        status.finding = BisectFinding {
            reproduced: assessment.is_reproduced,
            gradual: assessment.is_gradual,
            change: measured_change(&assessment.change),
            probability: (assessment.probability.min(MAX_PROBABILITY) * 100.0 + 1e-9).floor()
                / 100.0,
            ..BisectFinding::default()
        };
    }
}

fn measured_change(comparison: &Comparison) -> MeasuredChange {
    let (change_low, change_high) = comparison.interval.unzip();
    MeasuredChange {
        change: comparison.change,
        change_low,
        change_high,
    }
}

fn indexes(all: impl IntoIterator<Item = usize>) -> Indexes {
    let mut indexes = Indexes::default();
    all.into_iter()
        .for_each(|it| indexes.insert(it as u32, it as u32));
    indexes
}
