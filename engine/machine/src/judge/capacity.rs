//! A capacity is the low end of a gap, and at `to` that gap has no high end. This keeps a check from
//! claiming more than that shows.

use benchfold_events::{Capacity, Comparison, Grade, MetricResult};

use super::regression::{Case, CompareWith};
use super::{Evidence, target};
use crate::strategy::{capacity_test, is_about_capacity};

/// Makes the case inconclusive if the true capacity could give it another result.
pub(super) fn qualify(case: &mut Case, evidence: &Evidence) -> Option<()> {
    let spec = &evidence.experiment?.spec;
    let row = case
        .row
        .filter(|_| is_about_capacity(spec, case.objective))?;
    let Capacity { to, .. } = *spec.capacity.as_ref()?;
    let test = capacity_test(spec.capacity.as_ref()?);
    let highest = MetricResult {
        samples: row.samples.iter().map(|it| test.most_for(*it)).collect(),
        ..row.clone()
    };
    let may_meet_target = target::check(case.objective, &highest, None).0.result < Grade::Fail;
    let base = match case.against {
        CompareWith::Base(base) => base.map(|it| it.median),
        _ => (case.check.change).map(|change| row.median / (1.0 + change)),
    };
    let check = &mut case.check;
    check.message = match (check.result, check.comparison) {
        (Grade::Fail, comparison)
            if may_meet_target && comparison != Some(Comparison::Regression) =>
        {
            let remedy = if row.max >= to {
                "raise `capacity.to`"
            } else {
                "use a finer `capacity.resolution`"
            };
            format!("is at least {}, and may meet its target; {remedy}", row.min)
        }
        (Grade::Pass, Some(Comparison::Unchanged))
            if base.is_some_and(|it| it >= to * (1.0 - 1e-9)) =>
        {
            (check.comparison, check.change) = (Some(Comparison::Inconclusive), None);
            (check.low, check.high) = (None, None);
            format!(
                "cannot be compared: its base holds the highest load, {to}; raise `capacity.to`"
            )
        }
        _ => return None,
    };
    check.result = Grade::NoData;
    Some(())
}
