//! Checks of bisections, and of the alerts that start them.

use benchfold_events::{
    BisectOutcome, CandidatePair, Investigation, Metric, Object, Phase, Progress, Run, RunStatus,
    Scenario, ScenarioSpec, Span, Stage, Time, keys,
};
use benchfold_machine::{candidates_of, investigation_of};
use itertools::Itertools;

use super::placement;
use crate::simulator::environment::output::is_slow_build;
use crate::simulator::{CheckResult, Fault, Invariant, World};

const DAY: Span = Span::seconds(24 * 3600);

fn pairs(progress: &Progress) -> &[CandidatePair] {
    progress.bisection.as_ref().map_or(&[], |it| &it.pairs)
}

pub(super) fn alert_of(run: &Run) -> Option<&String> {
    run.spec
        .get()
        .ok()?
        .scenario
        .bisect
        .as_ref()?
        .alert
        .as_ref()
}

/// Whether the Lease is for a pair that has ended.
pub(super) fn is_of_earlier_pair(lease: &Object, progress: &Progress) -> bool {
    let turn = lease
        .meta()
        .label(keys::INDEX)
        .and_then(|it| it.parse().ok());
    turn.unwrap_or(0) < pairs(progress).len()
}

impl World {
    /// Its pairs only grow, each comes with the locks given up, and it is the only one for its alert.
    pub(super) fn check_bisection(&mut self, old: &Run, run: &Run) -> CheckResult {
        let (Some(alert), Some(status)) = (alert_of(run), &run.status) else {
            return Ok(());
        };
        let before = old
            .status
            .as_ref()
            .map_or(&[][..], |it| pairs(&it.progress));
        let choice = |it: &CandidatePair| (it.purpose, it.older, it.newer, it.cell);
        let kept = pairs(&status.progress)
            .iter()
            .take(before.len())
            .map(choice);
        Invariant::Once.require(
            kept.eq(before.iter().map(choice)),
            "changes a pair that it had chosen",
        )?;
        let has_chosen = pairs(&status.progress).len() > before.len();
        let keeps_locks = has_chosen && status.progress.lock_time.is_some();
        Invariant::Isolated.require(!keeps_locks, "keeps its locks for another pair")?;
        if old.status.is_some() || status.common.phase.is_final() {
            return Ok(());
        }
        let siblings = self.history.objects().filter_map(|it| match it {
            Object::Run(it) if it.meta.owner == run.meta.owner && it.meta.uid != run.meta.uid => {
                Some(it)
            }
            _ => None,
        });
        let mut started = siblings.filter(|it| it.status.iter().any(|it| it.progress.total > 0));
        let is_repeat = started.any(|it| alert_of(it) == Some(alert));
        Invariant::Once.require(!is_repeat, format_args!("investigates alert {alert} again"))
    }

    pub(super) fn check_daily_budget(&mut self, old: &Scenario, new: &Scenario) -> CheckResult {
        let times = |it: &Scenario| {
            Vec::from_iter(
                it.status
                    .iter()
                    .flat_map(|it| &it.investigations)
                    .map(|it| it.time),
            )
        };
        let (before, latest) = (times(old), times(new).pop());
        let Some(latest) = latest.filter(|it| Some(it) != before.last()) else {
            return Ok(());
        };
        let max = new
            .spec
            .get()
            .ok()
            .and_then(|it| it.investigate.as_ref()?.max_per_day);
        let is_recent = |it: &&Time| (**it..**it + DAY).contains(&latest);
        if !before.is_empty() && max == Some(1) {
            self.history.cover("investigation on the next day");
        }
        let is_within = before.iter().filter(is_recent).count() < max.unwrap_or(3) as usize
            || self.has_happened(Fault::ClockJump);
        Invariant::Planned.require(is_within, "goes over its daily budget")
    }

    /// The simulated speeds have next to no noise, so every outcome must be right.
    pub(super) fn check_outcome(
        &mut self,
        run: &Run,
        spec: &ScenarioSpec,
        status: &RunStatus,
    ) -> CheckResult {
        let (Some(found), Some(bisect)) = (investigation_of(run), &spec.bisect) else {
            return Ok(());
        };
        // The next one may start in the same write, but only with the store's answer at hand.
        self.history.last_unlisted_event = self.now;
        let scenario = self.history.owner(run.meta.uid).unwrap_or_default();
        let is_slow = |name: &String| is_slow_build(scenario, name);
        let steps = candidates_of(run).iter().tuple_windows();
        let culprit = steps
            .into_iter()
            .find(|(a, b)| !is_slow(a) && is_slow(b))
            .map(|it| it.1);
        let is_right = match found.finding.outcome {
            None => status.common.phase != Phase::Succeeded,
            Some(BisectOutcome::NotReproduced) => culprit.is_none(),
            Some(BisectOutcome::Found) => found.culprits.iter().eq(culprit),
            Some(BisectOutcome::Narrowed) => {
                culprit.map_or(!found.finding.reproduced, |it| found.culprits.contains(it))
            }
        };
        // Durations are drawn at random, so they may differ by chance.
        Invariant::Judged.require(
            is_right || found.series.ends_with(Metric::DURATION),
            format_args!("is wrong that {found}"),
        )?;
        found
            .finding
            .outcome
            .inspect(|it| self.history.cover(&format!("bisection {it}")));
        let cases = [
            (!found.skipped.is_empty(), "skipped candidate"),
            (
                bisect.listed_by.is_some() && candidates_of(run).len() > 2,
                "listed candidates",
            ),
            (
                bisect.listed_by.is_none() && candidates_of(run).len() > 2,
                "builds that were not run",
            ),
        ];
        (cases.iter().filter(|it| it.0)).for_each(|it| self.history.cover(it.1));
        let jobs =
            (0..status.progress.total).flat_map(|index| self.history.jobs_at(run.meta.uid, index));
        let jobs = Vec::from_iter(jobs.filter_map(placement));
        let chosen = pairs(&status.progress)
            .iter()
            .flat_map(|it| [it.older, it.newer]);
        let chosen = Vec::from_iter(chosen.map(|it| &candidates_of(run)[it as usize]));
        let mut builds = jobs.iter().filter_map(|it| it.build.as_ref());
        Invariant::Planned.require(
            builds.all(|it| chosen.contains(&it)),
            "builds what it has not chosen",
        )?;
        let torn_down = |build: &&String| {
            let mut steps = spec.teardown.iter().filter(|it| it.is_for_each("build"));
            steps.all(|step| {
                jobs.iter()
                    .any(|it| it.step == step.name && it.build.as_ref() == Some(build))
            })
        };
        let is_clean = chosen.iter().all(torn_down) || status.progress.failed.count() > 0;
        Invariant::Planned.require(is_clean, "ends without the teardown of a candidate")?;
        let trials = jobs
            .iter()
            .filter(|it| matches!(it.stage, Stage::Trial | Stage::Warmup));
        let is_within = trials.unique_by(|it| it.trial).count() <= bisect.max_trials as usize;
        Invariant::Planned.require(is_within, "runs too many trials")
    }

    pub(super) fn check_stored_outcome(&self, alert: &str, found: &Investigation) -> CheckResult {
        let is_its_own = self.history.objects().any(|it| {
            matches!(it, Object::Run(run) if alert_of(run).is_some_and(|it| it == alert)
                && super::is_final(it)
                && investigation_of(run).as_ref() == Some(found))
        });
        Invariant::Stored.require(
            is_its_own,
            format_args!("alert {alert} gets what no Run has found"),
        )
    }

    /// Once nothing more happens, each alert has an outcome, unless its investigation was stopped.
    pub(super) fn check_investigated(&self, scenario: &Scenario) -> CheckResult {
        let (Ok(spec), Some(status)) = (scenario.spec.get(), &scenario.status) else {
            return Ok(());
        };
        let stoppers = [
            Fault::Cancel,
            Fault::Deletion,
            Fault::NamespaceDeletion,
            Fault::InvalidEdit,
        ];
        let may_be_stopped = stoppers.into_iter().any(|it| self.has_happened(it));
        let is_own = |name: &str| name.starts_with("load/");
        for alert in status
            .alerts
            .iter()
            .filter(|it| it.series.iter().any(|it| is_own(&it.name)))
        {
            let mut own = status
                .investigations
                .iter()
                .filter(|it| it.alert == alert.id);
            // Such a commit is not the name of its build, so only a list or a seen build can stand for it.
            let is_seen = |commit: &String| {
                status
                    .seen_builds
                    .iter()
                    .any(|it| it.commit.as_ref() == Some(commit))
            };
            let is_unknown = spec.history.iter().any(|it| it.commit.is_some())
                && !(is_seen(&alert.last_good) && is_seen(&alert.first_bad));
            let is_done = alert.investigation.is_some()
                || is_unknown && !alert.message.is_empty()
                || may_be_stopped && own.any(|it| it.phase == Phase::Cancelled);
            let detail = format_args!("never investigates {alert} ({})", alert.message);
            Invariant::Settles.require(
                is_done || spec.investigate.is_none() || spec.suspend,
                detail,
            )?;
        }
        Ok(())
    }
}
