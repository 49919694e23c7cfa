//! Checks a result against an objective's fixed target.

use benchfold_events::{Better, Bounds, Check, Grade, MetricResult, Objective, Parser, Region};

use super::region::{self, Position};

/// The check, and its severity, which orders checks of one grade. A metric without a unit is known
/// to have none only if a tool's own parser gave it.
pub(super) fn check(
    objective: &Objective,
    row: &MetricResult,
    parser: Option<Parser>,
) -> (Check, f64) {
    // A query's `reduce` has made each trial's sample already.
    let reduce = objective.reduce.filter(|_| objective.query.is_none());
    let value = reduce.unwrap_or_default().of(&row.samples);
    let target = &objective.target;
    let position = |region: &Option<Region>| region::position(region.as_ref()?, value?, &row.unit);
    let is_of_tool = parser.is_some_and(|it| !matches!(it, Parser::Json | Parser::Regex));
    let mut bounds = region::bounds(target).filter(|_| is_of_tool || !row.unit.0.is_empty());
    let unit_mismatch = bounds.find_map(|(_, it)| it.check_unit(&row.unit).err());
    let judged = |grade, it: Position| (grade, it.message, it.depth);
    let (failure, warning) = (position(&target.failure), position(&target.warning));
    let (result, message, severity) = match (unit_mismatch, failure, warning) {
        _ if value.is_none() => (Grade::NoData, "is not a number".to_owned(), 0.0),
        (Some(cause), ..) => {
            let message = format!("cannot be compared with its target: {cause}");
            (Grade::NoData, message, 0.0)
        }
        (_, Some(it), _) if it.is_inside => judged(Grade::Fail, it),
        (_, _, Some(it)) if it.is_inside => judged(Grade::Warning, it),
        (_, _, Some(it)) | (_, Some(it), _) => (Grade::Pass, String::new(), it.depth),
        (_, None, None) => (Grade::Info, String::new(), 0.0),
    };
    let check = Check {
        result,
        message,
        metric: row.metric.clone(),
        value,
        unit: row.unit.clone(),
        ..Check::default()
    };
    (check, severity)
}

/// The good direction, if the bad values are all to one side.
pub(super) fn direction(target: &Bounds) -> Option<Better> {
    let mut regions = target.failure.iter().chain(&target.warning);
    Some(regions.find_map(region::one_sided)?.0)
}
