//! Checks of verdicts: they never change, rest on all the data, and are correct.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_core::ActionId;
use benchfold_events::{
    Analysis, AnalysisStatus, BenchmarkJob, Comparison, Judgement, Kind, Object, Progress, Query,
    Run, ScenarioSpec, Span, Stage, Uid, Verdict,
};
use itertools::Itertools;

use super::MAX_LAG;
use super::setup::job_count;
use super::{WRONG_UNIT, is_final, placement};
use crate::simulator::environment::output::{SPEED, is_slow};
use crate::simulator::environment::provider::ingestion_delay;
use crate::simulator::history::Child;
use crate::simulator::{CheckResult, Fault, Invariant, Pid, World};

pub(super) fn has_regression(judgement: &Judgement) -> bool {
    let results = judgement.objectives.iter();
    let mut checks = results.flat_map(|it| it.checks.iter().chain([&it.worst]));
    checks.any(|check| check.comparison == Some(Comparison::Regression))
}

fn passes(judgement: &Judgement) -> bool {
    matches!(judgement.verdict, Some(Verdict::Pass | Verdict::Warning))
}

impl World {
    pub(super) fn check_analysis(&mut self, old: Option<&Analysis>, new: &Analysis) -> CheckResult {
        let Some(status) = &new.status else {
            return Ok(());
        };
        // An edit starts a lone Analysis afresh.
        let generation = status.common.observed_generation;
        let before = old.and_then(|it| it.status.as_ref());
        if let Some(before) = before.filter(|it| it.common.observed_generation == generation) {
            if before.common.phase.is_final() {
                return Invariant::Final.require(before == status, "changes after its end");
            }
            let mut queries = before.queries.iter().zip(&status.queries);
            let kept = before.criteria.is_none()
                || (&before.criteria, before.queries.len())
                    == (&status.criteria, status.queries.len())
                    && queries.all(|(old, new)| {
                        (old.from, old.to) == (new.from, new.to)
                            && old.value.is_none_or(|value| new.value == Some(value))
                    });
            Invariant::Final.require(kept, "changes what it had frozen or fetched")?;
        }
        let genuine = self.has_provider_values(status);
        Invariant::Judged.require(genuine, "has a value that is not its query's")?;
        if !status.common.phase.is_final() {
            return Ok(());
        }
        let Some(verdict) = status.judgement.verdict else {
            return Invariant::Judged.violated("ends without a verdict");
        };
        self.history.cover(&format!("verdict {verdict}"));
        let whole = status.criteria.is_some() && status.queries.iter().all(|it| it.value.is_some());
        let owner = new.meta.owned_by(Kind::Run);
        let is_adaptive = owner
            .and_then(|it| self.history.scenario_of(it))
            .is_some_and(ScenarioSpec::is_adaptive);
        let justified = whole || is_adaptive || !passes(&status.judgement);
        Invariant::Judged.require(justified, "passes with a value missing")?;
        match owner.and_then(|it| self.history.object(it).cloned()) {
            Some(Object::Run(run)) => {
                self.check_against_history(status, &run).unwrap_or(Ok(()))?;
                self.check_against_run(status, &run)
            }
            _ => Ok(()),
        }
    }

    fn has_provider_values(&self, status: &AnalysisStatus) -> bool {
        let objectives = status.criteria.iter().flat_map(|it| &it.objectives);
        status.queries.iter().all(|query| {
            let Some(value) = query.value else {
                return true;
            };
            let objective = objectives.clone().find(|it| it.name == query.objective);
            let start = objective.and_then(|it| it.query.as_deref()?.split("{{").next());
            let asked = self.history.answers.get(&value.to_bits());
            asked.zip(start).is_some_and(|(asked, start)| {
                (asked.from, asked.to) == (query.from, query.to) && asked.text.starts_with(start)
            })
        })
    }

    fn check_against_run(&mut self, status: &AnalysisStatus, run: &Run) -> CheckResult {
        let (Ok(spec), Some(measured), Some(criteria)) =
            (run.spec.get(), &run.status, &status.criteria)
        else {
            return Ok(());
        };
        let (uid, progress) = (run.meta.uid, &measured.progress);
        // Their verdicts rest on a few trials, which may be of any setting.
        if spec.scenario.is_adaptive() {
            let is_whole = progress.failure.is_none()
                || progress.failed.iter().any(|it| {
                    it >= progress.total - job_count(&spec.scenario, &spec.scenario.teardown)
                });
            return Invariant::Judged.require(
                is_whole || !passes(&status.judgement),
                "passes although its Run has failed",
            );
        }
        self.check_nodes(uid, &spec.scenario, progress, &status.judgement)?;
        let speed = criteria.objectives.iter().find(|it| it.name == SPEED);
        if speed.is_some() && has_regression(&status.judgement) {
            let builds = spec.scenario.builds.len();
            self.history.cover(&format!("regression, builds: {builds}"));
            Invariant::Judged.require(is_slow(uid), "raises a false alarm")?;
        }
        if !passes(&status.judgement) {
            return Ok(());
        }
        let fits = criteria.objectives.iter().all(|it| it.name != WRONG_UNIT);
        Invariant::Judged.require(fits, "passes a target in the wrong unit")?;
        let teardown = progress.total - job_count(&spec.scenario, &spec.scenario.teardown);
        let whole = progress.failed.iter().all(|index| index >= teardown);
        Invariant::Judged.require(whole, "passes although a trial failed")?;
        let compared = speed.is_some_and(|it| it.regression.is_some())
            && spec.scenario.builds.len() > 1
            && criteria.total_score.is_none();
        Invariant::Judged.require(!(compared && is_slow(uid)), "passes a slow build")?;
        let succeeded = progress.succeeded.iter();
        let jobs = succeeded.flat_map(|it| self.history.jobs_at(uid, it));
        let placements = jobs.filter_map(placement);
        let trials = placements.filter(|it| it.stage == Stage::Trial);
        let trials = trials.unique_by(|it| it.trial).count();
        let queries = criteria.objectives.iter().filter(|it| it.query.is_some());
        let is_complete = status.queries.len() == queries.count() * trials;
        Invariant::Judged.require(is_complete, "passes without a value for each trial")
    }

    /// A verdict warns just if two builds of one repetition and cell ran a step on different nodes.
    fn check_nodes(
        &mut self,
        run: Uid,
        spec: &ScenarioSpec,
        progress: &Progress,
        judgement: &Judgement,
    ) -> CheckResult {
        let jobs = Vec::from_iter(
            progress
                .succeeded
                .iter()
                .flat_map(|it| self.history.jobs_at(run, it)),
        );
        let is_known = |it: &&BenchmarkJob| !self.history.was_deleted(it.meta.uid);
        if spec.builds.len() != 2
            || progress.failure.is_some()
            || self.is_disturbed()
            || !jobs.iter().all(is_known)
            || judgement.score.is_none()
        {
            return Ok(());
        }
        let mut pairs = BTreeMap::<_, BTreeSet<_>>::new();
        for (job, it) in jobs.iter().filter_map(|job| Some((job, placement(job)?))) {
            let step = spec
                .setup
                .iter()
                .position(|step| step.name == it.step && step.service);
            let step = step.filter(|_| it.build.is_some());
            let pair = match step {
                Some(step) => (it.index - job_count(spec, &spec.setup[..step])) / 2,
                None => it.trial.div_ceil(2),
            };
            let nodes = job.status.as_ref().map(|it| &it.nodes);
            let nodes = nodes.filter(|_| it.stage == Stage::Trial || step.is_some());
            pairs
                .entry((pair, &it.step))
                .or_default()
                .extend(nodes.filter(|it| !it.is_empty()));
        }
        let is_mixed = pairs.values().any(|nodes| nodes.len() > 1);
        // A pod that may run on either of two nodes need not take the same one.
        let may_mix = !spec.same_node || pairs.values().flatten().any(|nodes| nodes.len() > 1);
        Invariant::Planned.require(may_mix || !is_mixed, "has builds on different nodes")?;
        if is_mixed {
            self.history.cover("mixed nodes");
        }
        let is_told = judgement
            .verdict_cause
            .contains("the builds ran on different");
        Invariant::Judged.require(is_told == is_mixed, "is wrong about its builds' nodes")
    }

    /// A Run that has just ended shows what its Analysis found.
    pub(super) fn check_verdict(&self, run: Uid, judgement: &Judgement) -> CheckResult {
        let is_unjudged =
            judgement.verdict == Some(Verdict::Inconclusive) && judgement.score.is_none();
        let found = self.history.objects().any(|it| {
            matches!(it, Object::Analysis(analysis)
                if analysis.meta.owned_by(Kind::Run) == Some(run)
                    && is_final(it)
                    && analysis.status.iter().any(|it| it.judgement == *judgement))
        });
        Invariant::Judged.require(found || is_unjudged, "lacks its Analysis's verdict")
    }

    pub(super) fn is_overdue(&self, analysis: &Analysis) -> Option<bool> {
        let (spec, status) = (analysis.spec.get().ok()?, analysis.status.as_ref()?);
        let lags = self.cluster.objects().filter_map(|it| match it {
            Object::MetricsProvider(provider) => Some(ingestion_delay(provider.spec.get().ok()?)),
            _ => None,
        });
        let delay = (spec.ingestion_delay).unwrap_or(lags.fold(Span::seconds(30), Span::max));
        let data = status.queries.iter().map(|query| query.to + delay).max();
        let due = status.start_time.max(data)? + spec.deadline.unwrap_or(Span::seconds(600));
        // A definition that comes late begins the wait anew, and so does a read of the store.
        let read = Span::seconds(10 * u64::from(self.is_active(Fault::HungStore, "")));
        Some(due.max(self.history.last_change + read) + MAX_LAG < self.now)
    }

    pub(crate) fn check_query(&self, pid: Pid, id: ActionId, query: &Query) -> CheckResult {
        let (analysis, process) = (self.querying_analysis(pid, id), &self.processes[&pid]);
        let asker = process.runner.driver().unanswered(id).map(|it| it.0.uid);
        let mut seen = process.runner.driver().machine().objects();
        let own = seen.find_map(|it| match it {
            Object::Analysis(it) if Some(it.meta.uid) == analysis => {
                it.spec.get().ok()?.ingestion_delay
            }
            Object::Run(it) if Some(it.meta.uid) == asker => {
                it.spec
                    .get()
                    .ok()?
                    .scenario
                    .analysis
                    .as_ref()?
                    .ingestion_delay
            }
            _ => None,
        });
        // After a clock was ahead, the log's time stays ahead, so a query may then be early.
        let is_early =
            self.now + process.skew < query.to + own.unwrap_or(ingestion_delay(&query.provider));
        if is_early && !self.has_happened(Fault::ClockJump) {
            let detail = format!("{} is asked for before its data is in", query.text);
            return Invariant::Judged.violated(detail);
        }
        let Some(uid) = analysis else { return Ok(()) };
        let child = (uid, Child::Query(query.id.clone()));
        let stored = self.history.recorded.get(&child);
        let known = stored.is_some_and(|it| *it <= process.known_version(Kind::Analysis, uid))
            || process.answered.contains(&(uid, query.id.clone()));
        match known {
            true => Invariant::Once.violated(format!("{} is asked for again", query.text)),
            false => Ok(()),
        }
    }
}
