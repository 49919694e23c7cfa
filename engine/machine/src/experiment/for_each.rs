//! Lays out setup and teardown steps: one job for each combination of a step's `forEach` values.

use std::collections::BTreeMap;

use benchfold_events::{ScenarioSpec, Step};

/// The jobs of all setup steps, or of all teardown steps. Offsets count from the first of them.
#[derive(Debug, Default)]
pub(crate) struct StageJobs {
    steps: Vec<StepJobs>,
    count: u32,
}

/// A step's jobs go through its cells, and within a cell through the builds.
#[derive(Debug)]
struct StepJobs {
    first: u32,
    /// Its number of builds, if it runs for each.
    builds: Option<u32>,
    /// For each of its axes: how many cells pass before it changes, and its number of values.
    axes: Vec<(u32, u32)>,
    /// Each combination of their values that a cell has, with the key of the first such cell.
    combinations: Vec<(u32, u32)>,
}

/// A build's position and a cell's key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Variant {
    pub(crate) build: Option<u32>,
    pub(crate) cell: u32,
}

impl StageJobs {
    /// `cells` are the numbers of the cells that are not excluded. `None` past `limit` jobs.
    pub(crate) fn new(
        steps: &[Step],
        spec: &ScenarioSpec,
        cells: &[u32],
        limit: u64,
    ) -> Option<Self> {
        let mut all = Self::default();
        for step in steps {
            let jobs = StepJobs::new(step, spec, cells, all.count);
            let count = jobs.combinations.len() as u64 * u64::from(jobs.builds.unwrap_or(1));
            all.count += (u64::from(all.count) + count <= limit).then_some(count as u32)?;
            all.steps.push(jobs);
        }
        Some(all)
    }

    pub(crate) fn count(&self) -> u32 {
        self.count
    }

    /// How many of them are reserved for builds after the first `known`.
    pub(super) fn reserved(&self, known: u32) -> u32 {
        let spare =
            |it: &StepJobs| Some(it.combinations.len() as u32 * it.builds?.checked_sub(known)?);
        self.steps.iter().filter_map(spare).sum()
    }

    /// The position of the job's step, and the first variant that has the job's values.
    pub(super) fn job(&self, offset: u32) -> Option<(usize, Variant)> {
        let position = self.steps.partition_point(|it| it.first <= offset);
        let position = position.checked_sub(1)?;
        let jobs = &self.steps[position];
        let (own, builds) = (offset - jobs.first, jobs.builds.unwrap_or(1));
        let variant = Variant {
            build: jobs.builds.map(|_| own % builds),
            cell: jobs.combinations.get((own / builds) as usize)?.1,
        };
        Some((position, variant))
    }

    /// The offset of the step's job that serves `variant`.
    pub(super) fn offset(&self, position: usize, variant: Variant, cells: &[u32]) -> Option<u32> {
        let jobs = self.steps.get(position)?;
        let wanted = jobs.combination(*cells.get(variant.cell as usize)?);
        let at = jobs.combinations.binary_search_by_key(&wanted, |it| it.0);
        let build = jobs.builds.map_or(Some(0), |_| variant.build)?;
        Some(jobs.first + at.ok()? as u32 * jobs.builds.unwrap_or(1) + build)
    }
}

impl StepJobs {
    fn new(step: &Step, spec: &ScenarioSpec, cells: &[u32], first: u32) -> Self {
        let (mut axes, mut stride) = (Vec::new(), 1);
        let listed = Vec::from_iter(crate::strategy::listed_axes(spec).filter(|it| it.1));
        for (axis, _) in listed.into_iter().rev() {
            let count = axis.values.len() as u32;
            axes.extend((count > 1 && step.is_for_each(&axis.name)).then_some((stride, count)));
            stride *= count;
        }
        let builds = crate::strategy::max_builds(spec);
        let mut jobs = Self {
            first,
            builds: (builds > 0 && step.is_for_each(Step::BUILD)).then_some(builds),
            axes,
            combinations: vec![(0, 0)],
        };
        if !jobs.axes.is_empty() {
            let keyed = cells.iter().enumerate().rev();
            let keyed = keyed.map(|(key, cell)| (jobs.combination(*cell), key as u32));
            jobs.combinations = BTreeMap::from_iter(keyed).into_iter().collect();
        }
        jobs
    }

    /// The cell's number, with every other axis at its first value.
    fn combination(&self, cell: u32) -> u32 {
        let digit = |(stride, count): &(u32, u32)| cell / stride % count * stride;
        self.axes.iter().map(digit).sum()
    }
}
