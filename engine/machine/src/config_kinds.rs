//! Plans AnalysisDefinitions and MetricsProviders, which other objects only refer to.

use benchfold_events::{CommonStatus, FieldError, Kind, Reason, Resource, Status};

use crate::planner::Planner;
use crate::status::{Health, Report};
use crate::validation::valid_spec;

/// The status only says whether the object is valid.
pub(crate) fn plan<S>(
    planner: &mut Planner,
    kind: Kind,
    resource: &Resource<S, CommonStatus>,
    check: fn(&S) -> Result<(), FieldError>,
) {
    let report = valid_spec(resource, check).map_or_else(
        |cause| Report::ended(Reason::InvalidSpec, cause),
        |_| Report::running("it is valid"),
    );
    let is_valid = report.reason.is_none();
    let health = Health {
        is_available: is_valid,
        is_progressing: false,
        is_degraded: !is_valid,
    };
    let before = resource.status.clone().unwrap_or_default();
    let common = report.with_health(health, &before, &resource.meta, planner.now);
    if common != before && resource.meta.deleting.is_none() {
        planner.write_status(kind, &resource.meta, Status::Plain(Box::new(common)));
    }
}
