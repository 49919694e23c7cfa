//! Renders a Run's Jobs before there is a Run, within a limit on the work.

use benchfold_events::{
    BenchmarkJobSpec, FieldError, FieldPath, Kind, Meta, Parameters, Placement, Service, keys,
};

use super::{Experiment, JobSlot};
use crate::names;
use crate::template::Meter;
use crate::workload::{AttemptId, Workload, WorkloadSpec};

const PLACEHOLDER_HOST: &str = "SERVICE-ADDRESS";
/// The units of work that checking one spec may take. No other object is planned meanwhile.
pub(crate) const MAX_WORK: u64 = 4_000_000;

/// A Job that a Run would create.
#[derive(Clone, Debug, PartialEq)]
pub struct PlannedJob {
    /// Its position in the Run.
    pub placement: Placement,
    /// Its cell's matrix values.
    pub cell: Parameters,
    /// In a trial: the indexes of the setup jobs that it needs.
    pub setup: Vec<u32>,
    /// The Job. The digest in its name, its owner and any service's address are placeholders.
    pub job: Workload,
}

impl Experiment {
    /// The Job at `index` of the first Run of `scenario`.
    pub fn preview(&self, scenario: &Meta, index: u32) -> Result<PlannedJob, FieldError> {
        let absent = || FieldPath::spec().error(format!("has no job {index}"));
        let slot = self.slot(index).ok_or_else(absent)?;
        self.preview_slot(&first_run(scenario), &slot, &Meter::for_template())
    }

    /// The Jobs of that Run, in order. Once they have taken much work, it leaves out the warm-ups
    /// and the later repetitions, which differ from the first only in their numbers.
    pub fn preview_jobs(
        &self,
        scenario: &Meta,
    ) -> impl Iterator<Item = Result<PlannedJob, FieldError>> + use<'_> {
        let (run, mut spent) = (first_run(scenario), 0);
        let slots = (0..self.job_count()).filter_map(|index| self.slot(index));
        slots.filter_map(move |slot| {
            let is_repeat = slot
                .trial
                .is_some_and(|it| it.is_warmup || it.repetition > 0);
            let meter = Meter::for_template();
            let is_wanted = !is_repeat || spent < MAX_WORK / 2;
            let job = is_wanted.then(|| self.preview_slot(&run, &slot, &meter));
            spent += meter.spent();
            job
        })
    }

    pub(crate) fn preview_slot(
        &self,
        run: &Meta,
        slot: &JobSlot,
        meter: &Meter,
    ) -> Result<PlannedJob, FieldError> {
        let services = self.services_for(slot).into_iter();
        let services = services.map(|it| (it.step.name.clone(), placeholder_service(run, &it)));
        let mut new = self.benchmark_job(run, slot, services.collect(), meter)?;
        let meta = Meta {
            labels: new.labels.iter().collect(),
            ..placeholder_job(run, slot)
        };
        let work = WorkloadSpec::new(&meta, &new.spec);
        let job = work.render_job(AttemptId::FIRST, &self.path_of(slot), meter)?;
        Ok(PlannedJob {
            cell: self.cell_of(slot),
            setup: Vec::from_iter(slot.trial.iter().flat_map(|_| self.setup_for(slot.variant))),
            placement: new.spec.placement.take().unwrap_or_default(),
            job,
        })
    }
}

/// The metadata of the slot's BenchmarkJob, without its labels.
fn placeholder_job(run: &Meta, slot: &JobSlot) -> Meta {
    let name = slot.name_in(run);
    Meta {
        uid: names::placeholder_uid(&name),
        namespace: run.namespace.clone(),
        name,
        owner: Some(run.as_owner(Kind::Run)),
        ..Meta::default()
    }
}

fn placeholder_service(run: &Meta, slot: &JobSlot) -> Service {
    let (meta, spec) = (
        placeholder_job(run, slot),
        BenchmarkJobSpec::from(slot.step),
    );
    let work = WorkloadSpec::new(&meta, &spec);
    let count = match work.has_address() {
        true => work.replicas().min(WorkloadSpec::MAX_PODS),
        false => 0,
    };
    let name = work.is_object().then(|| work.name(AttemptId::FIRST));
    Service::new(vec![PLACEHOLDER_HOST.to_owned(); count as usize], name)
}

pub(crate) fn first_run(scenario: &Meta) -> Meta {
    let label = (keys::SCENARIO, keys::label_value(&scenario.name));
    Meta {
        name: names::child(scenario, "1"),
        owner: Some(scenario.as_owner(Kind::Scenario)),
        labels: [label].into_iter().collect(),
        ..scenario.clone()
    }
}
