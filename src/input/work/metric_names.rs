//! Checks the metric names that an item uses against those that its parsers can produce.

use benchfold_events::{BenchmarkJobSpec, FieldPath, ScenarioSpec};
use benchfold_machine::{is_about_capacity, target_bounds};
use benchfold_manifest::Manifest;
use benchfold_output::{MetricCatalog, UnknownMetric, metric_catalog};

use super::{WorkItem, WorkSpec};
use crate::failure::Result;
use crate::input::field_error;
use crate::terminal::output;

impl WorkItem {
    /// Fails for a name that no output can contain, and for a target whose unit differs from its
    /// metric's. Warns of a name that is merely unlikely.
    pub(super) fn check_metric_names(&self) -> Result<()> {
        let spec = match &self.work {
            WorkSpec::Scenario { spec, .. } => spec,
            WorkSpec::BenchmarkJob { spec, .. } => {
                return self.check_expected(spec, &FieldPath::spec());
            }
            WorkSpec::Analysis(_) => return Ok(()),
        };
        for (step, path) in spec.all_steps() {
            self.check_expected(&step.into(), &path)?;
        }
        if let Some(best) = &spec.best {
            let catalog = catalog(spec, Some(&best.step));
            let path = FieldPath::spec().field("best").field("metric");
            self.check_name(&catalog, &best.metric, &self.manifest, &path)?;
        }
        let Some((criteria, manifest, path)) = self.criteria() else {
            return Ok(());
        };
        let objectives = criteria.objectives.iter().enumerate();
        for (index, objective) in
            objectives.filter(|(_, it)| it.query.is_none() && !is_about_capacity(spec, it))
        {
            let (field, name) = match &objective.metric {
                Some(metric) => ("metric", metric),
                None => ("name", &objective.name),
            };
            let path = path.field("objectives").item(index);
            let catalog = catalog(spec, objective.step.as_ref());
            self.check_name(&catalog, name, manifest, &path.field(field))?;
            let Some(unit) = catalog.unit(name) else {
                continue;
            };
            for (field, bound) in target_bounds(&objective.target) {
                let path = path.field("target").field(field);
                let located = |cause| field_error(&self.file, manifest, &path.error(cause));
                bound.check_unit(&unit).map_err(located)?;
            }
        }
        Ok(())
    }

    fn check_expected(&self, step: &BenchmarkJobSpec, path: &FieldPath) -> Result<()> {
        let (results, has_agent) = (&step.results, step.field_for_agent(false).is_some());
        let catalog = metric_catalog([results]).with_process_metrics(has_agent);
        let path = path.field("results").field("expect");
        let mut names = results.expect.iter().enumerate();
        names.try_for_each(|(index, name)| {
            self.check_name(&catalog, name, &self.manifest, &path.item(index))
        })
    }

    fn check_name(
        &self,
        catalog: &MetricCatalog,
        name: &str,
        manifest: &Manifest,
        path: &FieldPath,
    ) -> Result<()> {
        let located = |cause| field_error(&self.file, manifest, &path.error(cause));
        match catalog.check(name) {
            Ok(()) => {}
            Err(UnknownMetric::Unlikely(cause)) => {
                output::note(format_args!("warning: {}", located(cause).message))
            }
            Err(UnknownMetric::Impossible(cause)) => return Err(located(cause)),
        }
        Ok(())
    }
}

/// The metrics that the step called `name` can produce or, without a name, those of all steps.
fn catalog(spec: &ScenarioSpec, name: Option<&String>) -> MetricCatalog {
    let steps = spec.all_steps().map(|(step, _)| step);
    let named = Vec::from_iter(steps.filter(|step| name.is_none_or(|name| *name == step.name)));
    let has_agent = named.iter().any(|step| step.has_process_metric("*"));
    metric_catalog(named.iter().map(|step| &step.results)).with_process_metrics(has_agent)
}
