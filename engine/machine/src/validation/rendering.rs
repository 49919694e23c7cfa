//! Checks that every step renders for every build and cell, within a limit on the work.

use benchfold_events::{BenchmarkJobSpec, FieldError, FieldPath, Meta, Results, Stage, Step};

use crate::experiment::{Experiment, JobSlot, MAX_WORK};
use crate::template::{Meter, cost_of_fields};
use crate::workload::WorkloadSpec;

/// The units of work that compiling a regular expression counts as.
const PATTERN_COST: u64 = 10_000;

impl Experiment {
    fn variant_count(&self) -> u32 {
        (self.cells.len() * self.strategy.builds().len().max(1)) as u32
    }

    pub(super) fn check_jobs(&self, run: &Meta) -> Result<(), FieldError> {
        let mut spent = 0;
        let mut charge = |units: u64| {
            spent += units;
            self.check_work(spent)
        };
        let mut checked = Vec::<&Results>::new();
        for (step, path) in self.spec.all_steps() {
            WorkloadSpec::new(run, &BenchmarkJobSpec::from(step)).check(&path)?;
            if !checked.contains(&&step.results) {
                charge(step.results.patterns.len() as u64 * PATTERN_COST)?;
                step.results.check(&path.field("results"))?;
                checked.push(&step.results);
            }
        }
        // What is sure to be too much is refused before any of it is done.
        let least: u64 = self.spec.steps.iter().map(cost_of_step).sum();
        self.check_work(least * u64::from(self.variant_count()))?;
        let first_round = self.jobs_of(0..self.first_round().count() as u32);
        let at_once = self.spec.parallelism.unwrap_or(1).min(self.trial_count());
        let indexes = (0..first_round.end).chain(self.teardown());
        for slot in indexes.filter_map(|index| self.slot(index)) {
            let meter = Meter::for_template();
            self.preview_slot(run, &slot, &meter)
                .map_err(|error| self.in_cell(&slot, error))?;
            charge(meter.spent())?;
            if slot.trial.is_some() && meter.spent() * u64::from(at_once) > MAX_WORK {
                return Err(FieldPath::spec().field("parallelism").error(format!(
                    "starting {at_once} trials at once takes more work than the limit of \
                     {MAX_WORK} units; run fewer, or use smaller templates and parameters"
                )));
            }
        }
        Ok(())
    }

    fn check_work(&self, units: u64) -> Result<(), FieldError> {
        if units <= MAX_WORK {
            return Ok(());
        }
        Err(FieldPath::spec().error(format!(
            "rendering its steps for {} builds and cells takes more work than the limit of \
             {MAX_WORK} units; use fewer cells, or smaller templates and parameters",
            self.variant_count()
        )))
    }

    /// Says which trial it is, unless it is the first: then all are likely to have the problem.
    fn in_cell(&self, slot: &JobSlot, mut error: FieldError) -> FieldError {
        if let Some(hint) = self.out_of_reach(slot) {
            error.cause += &format!("; {hint}");
        } else if slot.trial.is_some_and(|trial| trial.number > 0) || !slot.step.for_each.is_empty()
        {
            error.cause += &format!(" (with {})", self.describe_variant(slot));
        }
        error
    }

    /// Why a setup or teardown step cannot use a name that the trials have.
    fn out_of_reach(&self, slot: &JobSlot) -> Option<String> {
        let (spec, step) = (
            &self.spec,
            Some(slot.step).filter(|_| slot.trial.is_none())?,
        );
        let usage = step.usage();
        let is_unset = |name: &str| {
            usage.get(name).is_some()
                && !spec.parameters.0.contains_key(name)
                && !step.parameters.0.contains_key(name)
        };
        let is_used = |it: &&Step| {
            let path = |field| format!("services.{}.{field}", it.name);
            (["name", "host", "hosts"].into_iter()).any(|it| usage.get(&path(it)).is_some())
        };
        let mut services = spec.setup.iter().filter(is_used).peekable();
        if slot.stage == Stage::Teardown && services.peek().is_some() {
            return Some("the services of `setup` have gone by the teardown".to_owned());
        }
        let mut of_builds = self
            .strategy
            .builds()
            .iter()
            .flat_map(|it| it.parameters.0.keys());
        let needs_build = is_unset(Step::BUILD) || of_builds.any(|it| is_unset(it));
        let axes = spec.matrix.iter().map(|axis| &*axis.name);
        let mut needed = (axes.filter(|it| is_unset(it)))
            .chain(needs_build.then_some(Step::BUILD))
            .chain(services.flat_map(|it| &it.for_each).map(String::as_str));
        let lacking = needed.find(|it| !step.is_for_each(it))?;
        Some(format!("add `{lacking}` to the step's `forEach`"))
    }
}

/// The least work that one rendering of it takes.
fn cost_of_step(step: &Step) -> u64 {
    let manifest = step.resource.iter().flat_map(|it| it.manifest.iter());
    cost_of_fields(&step.template.fields()) + cost_of_fields(manifest)
}
