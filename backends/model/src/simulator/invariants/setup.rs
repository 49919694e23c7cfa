//! Checks of `forEach`: a trial runs just if its own setup has, and gets that setup's services.

use benchfold_events::{BenchmarkJob, Phase, Progress, ScenarioSpec, Stage, Step, Uid};
use itertools::Itertools;
use serde_json::Value;

use super::placement;
use crate::simulator::history::History;
use crate::simulator::{CheckResult, Invariant, World};

/// A build's name and a cell's values, or a part of them.
type Values<'a> = Vec<(&'a str, Value)>;

fn variants(spec: &ScenarioSpec) -> Vec<Values<'_>> {
    let axes = spec.matrix.iter().filter(|axis| axis.range.is_none());
    let axes =
        axes.map(|axis| Vec::from_iter(axis.values.iter().map(|it| (&*axis.name, it.clone()))));
    let builds = Vec::from_iter(
        spec.builds
            .iter()
            .map(|it| (Step::BUILD, Value::from(&*it.name))),
    );
    let all = axes
        .chain((!builds.is_empty()).then_some(builds))
        .multi_cartesian_product();
    let is_excluded = |variant: &Values| {
        let has = |(name, value): (&String, &Value)| variant.contains(&(name, value.clone()));
        spec.exclude.iter().any(|entry| entry.0.iter().all(has))
    };
    all.filter(|it| !is_excluded(it)).collect()
}

/// How many jobs these setup or teardown steps have.
pub(super) fn job_count(spec: &ScenarioSpec, steps: &[Step]) -> u32 {
    let count = |step: &Step| match step.for_each.is_empty() {
        true => 1,
        false => {
            let own = |it: &Values| {
                let own = it.iter().filter(|(name, _)| step.is_for_each(name));
                Vec::from_iter(own.map(|(_, value)| value.to_string()))
            };
            variants(spec).iter().map(own).unique().count()
        }
    };
    steps.iter().map(count).sum::<usize>() as u32
}

/// What a job's own spec says of its build and cell.
fn values_of<'a>(spec: &'a ScenarioSpec, job: &BenchmarkJob) -> Option<Values<'a>> {
    let (own, placement) = (job.spec.get().ok()?, placement(job)?);
    let (step, _) = spec.all_steps().find(|(it, _)| it.name == placement.step)?;
    let axes = spec.matrix.iter().map(|axis| &*axis.name);
    let axes = axes.filter(|it| placement.trial > 0 || step.is_for_each(it));
    let axes = axes.filter(|it| !step.parameters.0.contains_key(*it));
    let cell = axes.filter_map(|name| Some((name, own.parameters.0.get(name)?.clone())));
    let build = placement
        .build
        .as_deref()
        .map(|it| (Step::BUILD, it.into()));
    Some(cell.chain(build).collect())
}

fn agree(one: &Values, other: &Values) -> bool {
    let mut pairs = one.iter().cartesian_product(other);
    pairs.all(|(one, other)| one.0 != other.0 || one.1 == other.1)
}

/// Whether the two jobs have the same value for each axis that both have.
pub(super) fn serves(spec: &ScenarioSpec, setup: &BenchmarkJob, job: &BenchmarkJob) -> bool {
    let both = values_of(spec, setup).zip(values_of(spec, job));
    both.is_none_or(|(one, other)| agree(&one, &other))
}

impl History {
    fn jobs_of(&self, run: Uid) -> impl Iterator<Item = &BenchmarkJob> + Clone {
        let uids = self.jobs_at.range((run, 0)..=(run, u32::MAX));
        (uids.flat_map(|(_, uids)| uids)).filter_map(|uid| self.benchmark_job(*uid))
    }

    fn setup_of(&self, run: Uid) -> impl Iterator<Item = &BenchmarkJob> + Clone {
        let is_setup =
            |job: &&BenchmarkJob| placement(job).is_none_or(|it| it.stage == Stage::Setup);
        self.jobs_of(run).take_while(is_setup)
    }
}

impl World {
    /// Each earlier setup step has succeeded for this job's values, or serves it at this address.
    pub(super) fn has_its_setup(&self, run: Uid, spec: &ScenarioSpec, job: &BenchmarkJob) -> bool {
        let Some(own) = placement(job) else {
            return true;
        };
        let earlier = spec.setup.iter().take_while(|it| it.name != own.step);
        // A bisection does first what all of its builds share.
        let is_later =
            |it: &Step| spec.bisect.is_some() && own.build.is_none() && it.is_for_each(Step::BUILD);
        let mut earlier = earlier.filter(|it| !is_later(it));
        earlier.all(|step| {
            let jobs = self.history.setup_of(run);
            let jobs = jobs.filter(|it| placement(it).is_some_and(|it| it.step == step.name));
            let mut statuses = jobs
                .filter(|it| serves(spec, it, job))
                .flat_map(|it| &it.status);
            statuses.any(|it| match own.services.get(&step.name) {
                Some(service) => it.service.as_ref() == Some(service),
                None if step.service => own.trial == 0 && it.service.is_some(),
                None => it.common.phase == Phase::Succeeded,
            })
        })
    }

    /// Every build and cell whose setup has not failed has had its trials.
    pub(super) fn check_left_out(
        &mut self,
        run: Uid,
        spec: &ScenarioSpec,
        progress: &Progress,
    ) -> CheckResult {
        let history = &self.history;
        let failed = progress
            .failed
            .iter()
            .map(|index| history.jobs_at(run, index).next());
        // A job that could not be created tells nothing of its values.
        let Some(failed) = failed.collect::<Option<Vec<_>>>() else {
            return Ok(());
        };
        let failed = failed
            .into_iter()
            .filter(|job| placement(job).is_some_and(|it| it.stage == Stage::Setup));
        let failed = Vec::from_iter(failed.filter_map(|job| values_of(spec, job)));
        if failed.is_empty() || progress.stopped.is_some() || spec.stop_on_failure {
            return Ok(());
        }
        let trials = history
            .jobs_of(run)
            .filter(|job| placement(job).is_some_and(|it| it.trial > 0));
        let trials = Vec::from_iter(
            trials.filter_map(|job| Some((placement(job)?.trial, values_of(spec, job)?))),
        );
        let due = (spec.warmup + spec.repetitions.unwrap_or(1)) as usize;
        let mut spared = variants(spec);
        spared.retain(|variant| !failed.iter().any(|it| agree(it, variant)));
        for variant in &spared {
            let own = trials.iter().filter(|(_, it)| agree(it, variant));
            let is_whole = own.unique_by(|(number, _)| number).count() >= due;
            Invariant::Planned
                .require(is_whole, "leaves out a trial whose setup has not failed")?;
        }
        if !spared.is_empty() {
            self.history.cover("trials beside a failed setup");
        }
        Ok(())
    }
}
