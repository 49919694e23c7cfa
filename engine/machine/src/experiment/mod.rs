//! The plan of a Run. It is derived from the spec, never stored: a job's index says what it is.
//!
//! The setup steps come first, then the steps of each trial, then the teardown steps.

mod preview;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use benchfold_events::{
    BenchmarkJobSpec, Kind, Meta, New, Parameters, Place, Placement, Problem, ScenarioSpec,
    Service, Stage, Step, Tuning, keys,
};
use serde_json::{Map, Value};

use crate::template::{Meter, Names};
use crate::{names, template};
pub use preview::PlannedJob;
pub(crate) use preview::{MOST_WORK, first_run};

/// A Scenario's spec that keeps every rule, and the plan derived from it.
#[derive(Debug)]
pub struct Experiment {
    pub(crate) spec: Arc<ScenarioSpec>,
    /// The cells that are not excluded, numbered with the last axis changing fastest.
    pub(crate) cells: Vec<u32>,
}

/// What the job at one index is.
#[derive(Clone, Debug)]
pub(crate) struct Slot<'a> {
    pub(crate) index: u32,
    pub(crate) step: &'a Step,
    pub(crate) stage: Stage,
    /// The indexes of its trial, or of all setup or teardown steps.
    pub(crate) group: Range<u32>,
    pub(crate) trial: Option<Trial>,
}

/// All counted from 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trial {
    pub(crate) number: u32,
    pub(crate) round: u32,
    pub(crate) build: u32,
    pub(crate) cell: u32,
}

impl Experiment {
    /// The spec, with stand-ins for any builds that triggers have yet to give.
    pub fn spec(&self) -> &ScenarioSpec {
        &self.spec
    }

    /// How many jobs a Run has, with setup and teardown, if it needs all `maxRepetitions`.
    pub fn job_count(&self) -> u32 {
        self.teardown().end
    }

    /// How many trials a Run has, with warm-ups.
    pub fn trial_count(&self) -> u32 {
        self.trials_per_round() * self.spec.warmup + self.measured_trial_count()
    }

    pub(crate) fn measured_trial_count(&self) -> u32 {
        self.trials_per_round() * most_repetitions(&self.spec)
    }

    /// The numbers of repetitions after which a Run asks whether it needs more.
    pub(crate) fn looks(&self) -> impl Iterator<Item = u32> + use<> {
        let most = most_repetitions(&self.spec);
        let next = move |count: &u32| (*count < most).then(|| count.saturating_mul(2).min(most));
        std::iter::successors(Some(self.spec.repetitions.unwrap_or(1)), next)
    }

    /// The jobs of the trials up to so many repetitions, or to as many as the spec asks for.
    pub(crate) fn trials_up_to(&self, repetitions: Option<u32>) -> Range<u32> {
        let repetitions = repetitions
            .or(self.spec.repetitions)
            .unwrap_or(1)
            .min(most_repetitions(&self.spec));
        let trials = self.trials_per_round() * (self.spec.warmup + repetitions);
        self.trials().start..self.trials().start + trials * self.spec.steps.len() as u32
    }

    /// The first job of one trial for each build and cell.
    pub(crate) fn first_round(&self) -> impl Iterator<Item = u32> {
        let trials = self.trials().step_by(self.spec.steps.len());
        trials.take(self.trials_per_round() as usize)
    }

    /// Whether its next trials depend on its samples so far.
    pub(crate) fn is_adaptive(&self) -> bool {
        self.looks().count() > 1
    }

    /// What a query can name of the trial that has the job at `index`.
    pub(crate) fn names_of_trial(&self, run: &Meta, index: u32) -> Names {
        let slot = self.slot(index);
        let mut names = self.built_in_names(run, slot.as_ref());
        // The trial has run, so its parameters render.
        let parameters = slot.map(|it| self.parameters_of(run, &it, &Meter::for_template()));
        names.extend(parameters.and_then(Result::ok).unwrap_or_default().0);
        names
    }

    fn built_in_names(&self, run: &Meta, slot: Option<&Slot>) -> Names {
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

    /// What the steps of a slot's trial inherit. A build's parameters may name the others, but not
    /// one of its own that has an expression too.
    fn parameters_of(&self, run: &Meta, slot: &Slot, meter: &Meter) -> Result<Parameters, Problem> {
        let own = self.build_of(slot).into_iter();
        let (templates, plain): (Map<String, Value>, _) = own
            .flat_map(|build| build.parameters.0.clone())
            .partition(|(_, value)| template::has_expression(value));
        let mut parameters = self.spec.parameters.clone();
        parameters.0.extend(plain);
        parameters.0.extend(self.cell_of(slot).0);
        if templates.is_empty() {
            return Ok(parameters);
        }
        let built_in = self.built_in_names(run, Some(slot));
        let mut names = built_in.clone();
        names.extend(parameters.0.clone());
        names.insert("benchfold".to_owned(), Value::from_iter(built_in));
        names.retain(|name, _| !templates.contains_key(name));
        let build = slot.trial.map_or(0, |trial| trial.build as usize);
        let place = Place::spec().field("builds").item(build);
        let rendered = template::render_manifest(&templates, &names, meter);
        let rendered = rendered.map_err(template::below(place.field("parameters")))?;
        parameters.0.extend(rendered);
        Ok(parameters)
    }

    /// The matrix values of each cell.
    pub fn cells(&self) -> impl Iterator<Item = Parameters> {
        self.cells
            .iter()
            .map(|number| cell_values(&self.spec, *number))
    }

    pub(crate) fn setup(&self) -> Range<u32> {
        0..self.spec.setup.len() as u32
    }

    pub(crate) fn trials(&self) -> Range<u32> {
        let start = self.setup().end;
        start..start + self.trial_count() * self.spec.steps.len() as u32
    }

    pub(crate) fn teardown(&self) -> Range<u32> {
        let start = self.trials().end;
        start..start + self.spec.teardown.len() as u32
    }

    fn build_count(&self) -> u32 {
        self.spec.builds.len().max(1) as u32
    }

    pub(crate) fn trials_per_round(&self) -> u32 {
        self.cells.len() as u32 * self.build_count()
    }

    pub(crate) fn slot(&self, index: u32) -> Option<Slot<'_>> {
        let (steps, stage, group, trial) = if self.setup().contains(&index) {
            (&self.spec.setup, Stage::Setup, self.setup(), None)
        } else if self.trials().contains(&index) {
            let length = self.spec.steps.len() as u32;
            let trial = self.trial((index - self.trials().start) / length);
            let start = self.trials().start + trial.number * length;
            let stage = if trial.round < self.spec.warmup {
                Stage::Warmup
            } else {
                Stage::Trial
            };
            (&self.spec.steps, stage, start..start + length, Some(trial))
        } else {
            (&self.spec.teardown, Stage::Teardown, self.teardown(), None)
        };
        let step = steps.get((index - group.start) as usize)?;
        Some(Slot {
            index,
            step,
            stage,
            group,
            trial,
        })
    }

    /// Each round goes through all cells, and within a cell through all builds. The builds' order
    /// is reversed every other round and rotated every second, as in AB BA, so that a machine's
    /// drift favours none of them.
    fn trial(&self, number: u32) -> Trial {
        let builds = self.build_count();
        let (round, turn) = (
            number / self.trials_per_round(),
            number % self.trials_per_round(),
        );
        let repetition = round.checked_sub(self.spec.warmup).unwrap_or(round);
        let position = if repetition % 2 == 0 {
            turn % builds
        } else {
            builds - 1 - turn % builds
        };
        Trial {
            number,
            round,
            build: (position + repetition / 2) % builds,
            cell: turn / builds,
        }
    }

    /// The jobs of a slot's step, build and cell, in all rounds.
    pub(crate) fn repetitions_of(&self, slot: &Slot) -> impl Iterator<Item = u32> + use<'_> {
        let (offset, builds) = (slot.index - slot.group.start, self.build_count());
        slot.trial.into_iter().flat_map(move |own| {
            let per_round = self.trials_per_round() as usize;
            (own.cell * builds..self.trial_count())
                .step_by(per_round)
                .flat_map(move |first| first..first + builds)
                .filter(move |number| self.trial(*number).build == own.build)
                .map(move |it| self.trials().start + it * self.spec.steps.len() as u32 + offset)
        })
    }

    /// The service steps that a job can address.
    pub(crate) fn services_for(&self, slot: &Slot) -> impl Iterator<Item = Slot<'_>> + use<'_> {
        let setup = if slot.trial.is_some() {
            self.setup()
        } else {
            0..0
        };
        let earlier = setup.chain(slot.group.start..slot.index);
        earlier
            .filter_map(|index| self.slot(index))
            .filter(|slot| slot.step.service)
    }

    pub(crate) fn cell_of(&self, slot: &Slot) -> Parameters {
        let number = slot
            .trial
            .and_then(|trial| self.cells.get(trial.cell as usize));
        number
            .map(|number| cell_values(&self.spec, *number))
            .unwrap_or_default()
    }

    pub(crate) fn build_of(&self, slot: &Slot) -> Option<&benchfold_events::Build> {
        self.spec.builds.get(slot.trial?.build as usize)
    }

    fn place_of(&self, slot: &Slot) -> Place {
        let list = match slot.stage {
            Stage::Setup => "setup",
            Stage::Warmup | Stage::Trial => "steps",
            Stage::Teardown => "teardown",
        };
        Place::spec()
            .field(list)
            .item((slot.index - slot.group.start) as usize)
    }

    /// Names a job in a message.
    pub(crate) fn describe(&self, slot: &Slot) -> String {
        let step = &slot.step.name;
        match (slot.stage, slot.trial) {
            (Stage::Setup, _) => format!("setup step {step}"),
            (Stage::Teardown, _) => format!("teardown step {step}"),
            (_, Some(trial)) if self.trial_count() > 1 => {
                format!("step {step} of trial {}", trial.number + 1)
            }
            _ => format!("step {step}"),
        }
    }

    pub(crate) fn benchmark_job(
        &self,
        run: &Meta,
        slot: &Slot,
        services: BTreeMap<String, Service>,
        meter: &Meter,
    ) -> Result<New<BenchmarkJobSpec>, Problem> {
        let (step, build) = (slot.step, self.build_of(slot));
        let mut spec = BenchmarkJobSpec::from(step);
        spec.parameters = self.parameters_of(run, slot, meter)?;
        spec.parameters.0.extend(step.parameters.0.clone());
        let chosen_by = self
            .spec
            .best
            .iter()
            .filter(|best| best.step == step.name && step.results.parser.is_some());
        spec.results
            .expect
            .extend(chosen_by.map(|best| best.metric.clone()));
        let repetition = |trial: Trial| {
            trial
                .round
                .checked_sub(self.spec.warmup)
                .unwrap_or(trial.round)
                + 1
        };
        spec.placement = Some(Placement {
            index: slot.index,
            step: step.name.clone(),
            stage: slot.stage,
            trial: slot.trial.map_or(0, |trial| trial.number + 1),
            repetition: slot.trial.map_or(0, repetition),
            build: build.map(|build| build.name.clone()),
            services,
            node_selector: (self.spec.tuning.iter().filter(|_| slot.trial.is_some()))
                .flat_map(|tuning| tuned_node_selector(run, tuning))
                .collect(),
            pins: Vec::new(),
            // The last trial's Jobs stay, for `kubectl logs`.
            clean_up: slot
                .trial
                .is_some_and(|trial| trial.number + 1 < self.trial_count()),
        });
        let labels = [
            (keys::SCENARIO, run.label(keys::SCENARIO).map(str::to_owned)),
            (keys::RUN, Some(keys::label_value(&run.name).into())),
            (keys::STEP, Some(step.name.clone())),
            (keys::INDEX, Some(slot.index.to_string())),
        ];
        Ok(New {
            namespace: run.namespace.clone(),
            name: slot.name_in(run),
            labels: labels
                .into_iter()
                .filter_map(|(key, value)| Some((key.to_owned(), value?)))
                .collect(),
            finalizers: Vec::new(),
            owner: Some(run.as_owner(Kind::Run)),
            spec,
        })
    }
}

impl Slot<'_> {
    /// Its BenchmarkJob's name.
    pub(crate) fn name_in(&self, run: &Meta) -> String {
        names::child(run, &format!("{}-{}", self.index, self.step.name))
    }
}

pub(crate) fn most_repetitions(spec: &ScenarioSpec) -> u32 {
    let added = spec
        .analysis
        .as_ref()
        .and_then(|analysis| analysis.max_repetitions);
    spec.repetitions.max(added).unwrap_or(1)
}

fn cell_values(spec: &ScenarioSpec, mut number: u32) -> Parameters {
    let value = |axis: &benchfold_events::Axis| {
        let length = axis.values.len() as u32;
        let value = axis.values.get(number.checked_rem(length)? as usize)?;
        number /= length;
        Some((axis.name.clone(), value.clone()))
    };
    Parameters(spec.matrix.iter().rev().filter_map(value).collect())
}

/// What keeps a trial's pods on the nodes that `run` holds.
fn tuned_node_selector(run: &Meta, tuning: &Tuning) -> BTreeMap<String, String> {
    let mut labels = tuning.node_selector.clone();
    labels.insert(keys::HOLDER.to_owned(), run.uid.to_string());
    labels
}

#[cfg(test)]
mod tests;
