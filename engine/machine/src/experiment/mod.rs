//! Lays a Run's jobs out by index: the setup steps, then the steps of each trial, then the teardown
//! steps. The Run's strategy says what each trial is.

mod for_each;
mod judged;
mod preview;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use benchfold_events::{
    BenchmarkJobSpec, Build, FieldError, FieldPath, Kind, Meta, New, Parameters, Placement,
    Progress, Run, ScenarioSpec, Service, Stage, Step, TemplateUsage, keys,
};
use itertools::Itertools;
use serde_json::{Map, Value};

use crate::strategy::{Strategy, Trial};
use crate::template::{Meter, Variables};
use crate::{names, strategy, template};
pub(crate) use for_each::{StageJobs, Variant};
pub use preview::PlannedJob;
pub(crate) use preview::{MAX_WORK, first_run};

/// A valid Scenario spec, and the jobs that a Run of it has.
#[derive(Debug)]
pub struct Experiment {
    pub(crate) spec: Arc<ScenarioSpec>,
    /// The numbers of the matrix's cells that are not excluded.
    pub(crate) cells: Arc<[u32]>,
    /// The jobs of the setup, and those of the teardown.
    around: Arc<[StageJobs; 2]>,
    pub(crate) strategy: Box<dyn Strategy>,
}

#[derive(Clone, Debug)]
pub(crate) struct JobSlot<'a> {
    pub(crate) index: u32,
    pub(crate) step: &'a Step,
    /// The step's position in `setup`, `steps` or `teardown`.
    pub(crate) position: usize,
    pub(crate) stage: Stage,
    /// The indexes of all jobs of its trial, or of all setup or teardown steps.
    pub(crate) group: Range<u32>,
    pub(crate) trial: Option<Trial>,
    /// Outside the trials, only the values of the step's `forEach` count.
    pub(crate) variant: Variant,
}

impl Experiment {
    pub(crate) fn new(
        spec: &Arc<ScenarioSpec>,
        cells: Arc<[u32]>,
        around: Arc<[StageJobs; 2]>,
        progress: &Progress,
    ) -> Self {
        Self {
            spec: Arc::clone(spec),
            strategy: strategy::for_run(spec, &cells, progress),
            cells,
            around,
        }
    }

    /// The same spec, with the trials that `progress` has chosen.
    pub(crate) fn with_progress(&self, progress: &Progress) -> Self {
        let (cells, around) = (Arc::clone(&self.cells), Arc::clone(&self.around));
        Self::new(&self.spec, cells, around, progress)
    }

    /// A search or a capacity test, with examples of each build and cell in place of its choices.
    pub(crate) fn with_examples(&self) -> Option<Self> {
        Some(self.with_progress(&Progress {
            choices: self.strategy.as_adaptive()?.preview(),
            ..Progress::default()
        }))
    }

    pub(crate) fn for_run(&self, run: &Run) -> Self {
        let fresh = Progress::default();
        self.with_progress(run.status.as_ref().map_or(&fresh, |it| &it.progress))
    }

    /// The spec, with placeholders for any builds that triggers have yet to give.
    pub fn spec(&self) -> &ScenarioSpec {
        &self.spec
    }

    /// How many jobs a Run has, with setup and teardown, if it needs all `maxRepetitions`.
    pub fn job_count(&self) -> u32 {
        self.teardown().end
    }

    /// How many trials a Run has, with warm-ups.
    pub fn trial_count(&self) -> u32 {
        self.strategy.max_trials() as u32 - u32::from(self.spec.is_adaptive())
    }

    /// The indexes of the jobs that are known before a Run starts. Those of a search or a capacity
    /// test are examples.
    pub fn known_jobs(&self) -> impl Iterator<Item = u32> {
        (0..self.job_count()).filter(|index| self.slot(*index).is_some())
    }

    /// The most trials, without warm-ups.
    pub(crate) fn measured_trial_count(&self) -> u32 {
        self.trial_count() - self.known_trials().filter(|it| it.is_warmup).count() as u32
    }

    fn known_trials(&self) -> impl Iterator<Item = Trial> {
        (0..).map_while(|number| self.strategy.trial(number))
    }

    /// The trials of the first repetition, which has one for each build and cell. A search and a
    /// capacity test have no such round, so it is all of their known trials.
    pub(crate) fn first_round(&self) -> impl Iterator<Item = Trial> {
        let round = |trial: Trial| (trial.is_warmup, trial.repetition);
        let first = self.strategy.trial(0).map(round);
        self.known_trials()
            .take_while(move |it| it.choice.is_some() || Some(round(*it)) == first)
    }

    /// A query's variables, for the trial that has the job at `index`.
    pub(crate) fn trial_variables(&self, run: &Meta, index: u32) -> Variables {
        let slot = self.slot(index);
        let mut names = self.built_in_variables(run, slot.as_ref());
        // The trial has run, so its parameters render.
        let parameters = slot.map(|it| self.parameters_of(run, &it, &Meter::for_template()));
        names.extend(parameters.and_then(Result::ok).unwrap_or_default().0);
        names
    }

    fn built_in_variables(&self, run: &Meta, slot: Option<&JobSlot>) -> Variables {
        let build = slot.and_then(|slot| self.build_of(slot));
        let names = [
            ("namespace", Some(&*run.namespace)),
            ("scenario", run.label(keys::SCENARIO)),
            ("run", Some(&keys::label_value(&run.name))),
            ("build", build.map(|build| &*build.name)),
        ]
        .map(|(name, value)| Some((name.to_owned(), value?.into())));
        names.into_iter().flatten().collect()
    }

    /// The parameters that the steps of a slot's trial inherit. A build's parameter may refer to
    /// any other, except one of the same build that has an expression too.
    fn parameters_of(
        &self,
        run: &Meta,
        slot: &JobSlot,
        meter: &Meter,
    ) -> Result<Parameters, FieldError> {
        let own = self.build_of(slot).into_iter();
        let (mut templates, plain): (Map<String, Value>, _) = own
            .flat_map(|build| build.parameters.0.clone())
            .partition(|(_, value)| template::has_expression(value));
        let mut parameters = self.spec.parameters.clone();
        parameters.0.extend(plain);
        parameters.0.extend(self.cell_of(slot).0);
        if templates.is_empty() {
            return Ok(parameters);
        }
        let built_in = self.built_in_variables(run, Some(slot));
        let mut names = template::variables(built_in, &parameters);
        names.retain(|name, _| !templates.contains_key(name));
        if slot.trial.is_none() {
            // A parameter that needs an axis which the job lacks has no value in it.
            let axes = self.spec.cell_names();
            let lacking = Vec::from_iter(axes.filter(|it| !slot.step.is_for_each(it)));
            templates.retain(|name, value| {
                let usage = TemplateUsage::of([&*value]);
                parameters.0.remove(name);
                lacking.iter().all(|axis| usage.get(axis).is_none())
            });
        }
        let build = slot.variant.build.unwrap_or(0) as usize;
        let path = match self.spec.bisect {
            Some(_) => FieldPath::spec().field("bisect"),
            None => FieldPath::spec().field("builds").item(build),
        };
        let rendered = template::render_manifest(&templates, &names, meter);
        let rendered = rendered.map_err(template::prefix_path(path.field("parameters")))?;
        parameters.0.extend(rendered);
        Ok(parameters)
    }

    /// The matrix values of each cell, without those that a search chooses.
    pub fn cells(&self) -> Vec<Parameters> {
        match self.strategy.as_adaptive() {
            Some(adaptive) => adaptive.judged_cells(),
            None => (0..).map_while(|key| self.strategy.cell(key)).collect(),
        }
    }

    /// The same number for all trials that have the same values, in the order of those.
    pub(crate) fn setting_of(&self, trial: Trial) -> u32 {
        let chosen = self.strategy.as_adaptive().zip(trial.choice);
        chosen.map_or(trial.cell, |(adaptive, at)| adaptive.rank_of(at))
    }

    /// Whether each trial gives a sample of this step. A query's samples have no step.
    pub(crate) fn is_in_trials(&self, step: &str) -> bool {
        step.is_empty() || self.spec.steps.iter().any(|it| it.name == step)
    }

    pub(crate) fn setup(&self) -> Range<u32> {
        0..self.around[0].count()
    }

    /// The jobs of all trials that the strategy may choose.
    pub(crate) fn trials(&self) -> Range<u32> {
        self.jobs_of(0..self.strategy.max_trials() as u32)
    }

    /// The jobs of the trials that it has chosen so far.
    pub(crate) fn chosen_trials(&self) -> Range<u32> {
        self.jobs_of(0..self.strategy.chosen_trials())
    }

    pub(crate) fn jobs_of(&self, trials: Range<u32>) -> Range<u32> {
        let first_job = |trial| self.setup().end + trial * self.spec.steps.len() as u32;
        first_job(trials.start)..first_job(trials.end)
    }

    pub(crate) fn teardown(&self) -> Range<u32> {
        let start = self.trials().end;
        start..start + self.around[1].count()
    }

    /// How many jobs there are with the builds and trials that have been chosen so far. A search
    /// counts all of its trials until it has ended.
    pub(crate) fn expected_job_count(&self, progress: &Progress) -> u32 {
        let builds = self.strategy.builds().len() as u32;
        let reserved: u32 = self.around.iter().map(|it| it.reserved(builds)).sum();
        let expected =
            match self.spec.search.is_some() && !progress.settled.contains(self.trials().end - 1) {
                true => self.jobs_of(0..self.trial_count()),
                false => self.chosen_trials(),
            };
        self.job_count() - reserved - (self.trials().end - expected.end)
    }

    /// `None` if its trial or its build has not been chosen.
    pub(crate) fn slot(&self, index: u32) -> Option<JobSlot<'_>> {
        let (spec, [setup, teardown]) = (&self.spec, &*self.around);
        let (steps, stage, group, trial, (position, variant)) = if self.setup().contains(&index) {
            (
                &spec.setup,
                Stage::Setup,
                self.setup(),
                None,
                setup.job(index)?,
            )
        } else if self.trials().contains(&index) {
            let number = (index - self.setup().end) / spec.steps.len() as u32;
            let trial = self.strategy.trial(number)?;
            let group = self.jobs_of(number..number + 1);
            let stage = match trial.is_warmup {
                true => Stage::Warmup,
                false => Stage::Trial,
            };
            let variant = Variant {
                build: Some(trial.build),
                cell: trial.cell,
            };
            let job = ((index - group.start) as usize, variant);
            (&spec.steps, stage, group, Some(trial), job)
        } else {
            let job = teardown.job(index - self.teardown().start)?;
            (&spec.teardown, Stage::Teardown, self.teardown(), None, job)
        };
        if trial.is_none() && variant.build >= Some(self.strategy.builds().len() as u32) {
            return None;
        }
        Some(JobSlot {
            index,
            step: steps.get(position)?,
            position,
            stage,
            group,
            trial,
            variant,
        })
    }

    /// The setup jobs that a trial of this build and cell needs, one of each step.
    pub(crate) fn setup_for(&self, variant: Variant) -> impl Iterator<Item = u32> {
        let positions = 0..self.spec.setup.len();
        positions.filter_map(move |it| self.around[0].offset(it, variant, &self.cells))
    }

    pub(crate) fn failed_setup(&self, progress: &Progress) -> impl Iterator<Item = JobSlot<'_>> {
        let failed = progress
            .failed
            .iter()
            .take_while(|it| self.setup().contains(it));
        failed.filter_map(|it| self.slot(it))
    }

    /// The builds and cells whose trials need this setup job.
    pub(crate) fn variants_served_by(&self, slot: &JobSlot) -> impl Iterator<Item = Variant> {
        let builds = 0..self.strategy.builds().len().max(1) as u32;
        let all = (slot.variant.cell..self.cells.len() as u32).cartesian_product(builds.map(Some));
        let all = all.map(|(cell, build)| Variant { build, cell });
        all.filter(|it| self.around[0].offset(slot.position, *it, &self.cells) == Some(slot.index))
    }

    /// The jobs of each earlier trial that has the slot's repetition and cell, the latest first.
    /// A search or a capacity test compares all trials of a cell, so there it is all of those.
    pub(crate) fn earlier_partners(&self, slot: &JobSlot) -> impl Iterator<Item = Range<u32>> {
        let pairing = |it: Trial| (it.is_warmup, it.repetition, it.cell);
        let earlier = (0..slot.trial.map_or(0, |it| it.number)).rev();
        earlier
            .filter_map(|number| self.strategy.trial(number))
            .take_while(move |it| {
                it.choice.is_some() || Some(pairing(*it)) == slot.trial.map(pairing)
            })
            .filter(|it| {
                let choices = it.choice.zip(slot.trial.and_then(|own| own.choice));
                (self.strategy.as_adaptive().zip(choices))
                    .is_none_or(|(adaptive, (a, b))| adaptive.have_same_group_cell(a, b))
            })
            .map(|it| self.jobs_of(it.number..it.number + 1))
    }

    /// The same job of each earlier build, the latest first. Teardown has no partners.
    pub(crate) fn partner_jobs(&self, slot: &JobSlot) -> impl Iterator<Item = u32> {
        let builds = slot.variant.build.filter(|_| slot.stage == Stage::Setup);
        let of_setup = (slot.index - builds.unwrap_or(0)..slot.index).rev();
        let of_trials = self.earlier_partners(slot);
        of_setup.chain(of_trials.map(|group| group.start + slot.position as u32))
    }

    /// The jobs of a slot's step, build and cell, in all rounds.
    pub(crate) fn repetitions_of(&self, slot: &JobSlot) -> impl Iterator<Item = u32> + use<'_> {
        let offset = slot.index - slot.group.start;
        let trials = slot
            .trial
            .into_iter()
            .flat_map(|it| self.strategy.repetitions_of(it));
        trials.map(move |number| self.jobs_of(number..number + 1).start + offset)
    }

    /// The service steps that a job can address. Outside the trials, those are the earlier ones
    /// whose `forEach` has nothing that its own lacks.
    pub(crate) fn services_for(&self, slot: &JobSlot) -> Vec<JobSlot<'_>> {
        let (stage, steps, start) = match slot.stage {
            Stage::Setup => (0, &self.spec.setup[..slot.position], 0),
            Stage::Warmup | Stage::Trial => (0, &self.spec.setup[..], 0),
            Stage::Teardown => (1, &self.spec.teardown[..slot.position], slot.group.start),
        };
        let can_address = |step: &Step| {
            slot.trial.is_some() || step.for_each.iter().all(|it| slot.step.is_for_each(it))
        };
        let shared = steps.iter().positions(|it| it.service && can_address(it));
        let shared =
            shared.filter_map(|it| self.around[stage].offset(it, slot.variant, &self.cells));
        let own = slot.trial.map_or(0..0, |_| slot.group.start..slot.index);
        let slots = shared.map(|offset| start + offset).chain(own);
        let slots = slots.filter_map(|index| self.slot(index));
        slots.filter(|slot| slot.step.service).collect()
    }

    pub(crate) fn cell_of(&self, slot: &JobSlot) -> Parameters {
        let chosen = self
            .strategy
            .as_adaptive()
            .zip(slot.trial.and_then(|it| it.choice));
        if let Some((adaptive, at)) = chosen {
            return adaptive.values_of(at as usize);
        }
        let cell = self.strategy.cell(slot.variant.cell).unwrap_or_default();
        match slot.trial {
            Some(_) => cell,
            None => slot.step.part_of(cell),
        }
    }

    pub(crate) fn build_of(&self, slot: &JobSlot) -> Option<&Build> {
        self.strategy.builds().get(slot.variant.build? as usize)
    }

    fn path_of(&self, slot: &JobSlot) -> FieldPath {
        let list = match slot.stage {
            Stage::Setup => "setup",
            Stage::Warmup | Stage::Trial => "steps",
            Stage::Teardown => "teardown",
        };
        FieldPath::spec().field(list).item(slot.position)
    }

    /// Names a job in a message.
    pub(crate) fn describe(&self, slot: &JobSlot) -> String {
        let step = &slot.step.name;
        let values = || match self.describe_variant(slot) {
            values if values.is_empty() => values,
            values => format!(" for {values}"),
        };
        match (slot.stage, slot.trial) {
            (Stage::Setup, _) => format!("setup step {step}{}", values()),
            (Stage::Teardown, _) => format!("teardown step {step}{}", values()),
            (_, Some(trial)) if self.trial_count() > 1 => {
                format!("step {step} of trial {}", trial.number + 1)
            }
            _ => format!("step {step}"),
        }
    }

    /// As in `build head, clients=8`.
    pub(crate) fn describe_variant(&self, slot: &JobSlot) -> String {
        let build = self.build_of(slot).map(|it| format!("build {}", it.name));
        let cell = self.cell_of(slot);
        build.into_iter().chain(template::pairs(&cell)).join(", ")
    }

    pub(crate) fn benchmark_job(
        &self,
        run: &Meta,
        slot: &JobSlot,
        services: BTreeMap<String, Service>,
        meter: &Meter,
    ) -> Result<New<BenchmarkJobSpec>, FieldError> {
        let (step, build) = (slot.step, self.build_of(slot));
        let mut spec = BenchmarkJobSpec::from(step);
        spec.parameters = self.parameters_of(run, slot, meter)?;
        spec.parameters.0.extend(step.parameters.0.clone());
        if let Some(best) = &self.spec.best
            && best.step == step.name
            && step.results.parser.is_some()
        {
            spec.results.expect.push(best.metric.clone());
        }

        // A trial's pods stay on the nodes that the Run holds.
        let mut node_selector = BTreeMap::new();
        if let Some(tuning) = self.spec.tuning.as_ref().filter(|_| slot.trial.is_some()) {
            node_selector.clone_from(&tuning.node_selector);
            node_selector.insert(keys::HOLDER.to_owned(), run.uid.to_string());
        }
        spec.placement = Some(Placement {
            index: slot.index,
            step: step.name.clone(),
            stage: slot.stage,
            trial: slot.trial.map_or(0, |trial| trial.number + 1),
            repetition: slot.trial.map_or(0, |trial| trial.repetition + 1),
            build: build.map(|build| build.name.clone()),
            services,
            node_selector,
            nodes: Vec::new(),
            pins: Vec::new(),
            // The last trial's Jobs stay, for `kubectl logs`.
            clean_up: slot
                .trial
                .is_some_and(|it| it.number + 1 < self.trial_count()),
            lists_candidates: (self.spec.bisect.iter()).any(|it| it.is_listed_by(&step.name)),
            timed: false,
        });
        let labels = names::run_labels(run).chain([
            (keys::STEP, step.name.clone()),
            (keys::INDEX, slot.index.to_string()),
        ]);
        let name = slot.name_in(run);
        Ok(names::new_child(run, Kind::Run, name, labels, spec))
    }
}

impl JobSlot<'_> {
    pub(crate) fn name_in(&self, run: &Meta) -> String {
        names::child(run, &format!("{}-{}", self.index, self.step.name))
    }
}

#[cfg(test)]
mod tests;
