//! The indicators that a Profile's spec and its workload declare.

use benchfold_events::{
    Action, Application, Better, FieldError, FieldPath, Indicator, Kind, Object, Profile,
    ProfileSpec, Span, TargetRef, keys,
};

use crate::planner::Planner;
use crate::state::State;
use crate::{names, rules};

const MAX_INDICATORS: usize = 50;

/// Checks a Profile's spec.
pub fn check_profile(spec: &ProfileSpec) -> Result<(), FieldError> {
    check_indicators(&spec.indicators, &FieldPath::spec().field("indicators"))
}

fn check_indicators(indicators: &[Indicator], path: &FieldPath) -> Result<(), FieldError> {
    rules::check_len(indicators, MAX_INDICATORS, path)?;
    for (index, indicator) in indicators.iter().enumerate() {
        let is_reversed = match (&indicator.ideal, &indicator.broken, indicator.better) {
            (Some(ideal), Some(broken), Some(Better::Higher)) => ideal.value() < broken.value(),
            (Some(ideal), Some(broken), _) => ideal.value() > broken.value(),
            _ => false,
        };
        let rules = [
            (
                !(1..=300).contains(&indicator.name.len()),
                "name",
                "must have from 1 to 300 characters",
            ),
            (
                indicators[..index]
                    .iter()
                    .any(|earlier| earlier.name == indicator.name),
                "name",
                "is a duplicate",
            ),
            (
                indicator.better.is_none()
                    && (indicator.ideal.is_some() || indicator.broken.is_some()),
                "better",
                "is needed for the bounds: lower or higher",
            ),
            (is_reversed, "ideal", "is worse than `broken`"),
            (
                indicator.query.is_some() != indicator.provider.is_some(),
                "query",
                "and `provider` go together",
            ),
            (
                indicator
                    .interval
                    .is_some_and(|interval| interval < Span::seconds(1)),
                "interval",
                "must be at least 1s",
            ),
        ];
        rules::check(&path.item(index), rules)?;
    }
    Ok(())
}

/// What the workload's annotation declares. It may only set bounds: whoever can annotate a
/// workload need not be allowed to send queries.
pub(super) fn by_workload(
    state: &State,
    profile: &Profile,
    spec: &ProfileSpec,
) -> Result<Vec<Indicator>, String> {
    let workload = spec.target_ref.as_ref().and_then(|target| {
        let kind = Kind::APPLICATIONS
            .into_iter()
            .find(|kind| kind.to_string() == target.kind)?;
        state.named(kind, &profile.meta.namespace, &target.name)
    });
    let Some(text) = workload.and_then(|workload| workload.meta().annotation(keys::INDICATORS))
    else {
        return Ok(Vec::new());
    };
    let path = FieldPath::default().field(keys::INDICATORS);
    let value =
        serde_json::from_str(text).map_err(|error| path.error(format!("is not JSON: {error}")));
    let indicators = value
        .and_then(|value| benchfold_events::decode::<Vec<Indicator>>(&value, &path))
        .and_then(|indicators| {
            check_indicators(&indicators, &path)?;
            match indicators
                .iter()
                .position(|indicator| indicator.query.is_some())
            {
                Some(index) => Err(path
                    .item(index)
                    .error("a query belongs in the Profile's spec")),
                None => Ok(indicators),
            }
        });
    indicators.map_err(|problem| format!("its workload's annotation {problem}"))
}

/// Creates a Profile for a workload that has opted in, and deletes it when the workload opts out.
pub(crate) fn plan_application(planner: &mut Planner, Application { kind, meta }: &Application) {
    let suffix = kind.to_string().to_lowercase();
    let name = format!("{}-{suffix}", keys::shortened(&meta.name, 240));
    let wanted = meta.annotation(keys::PROFILE) == Some("true") && meta.deleting.is_none();
    let profile = planner.state.named(Kind::Profile, &meta.namespace, &name);
    match profile.map(Object::meta) {
        None if wanted => {
            let target_ref = TargetRef {
                api_version: kind.api_version().to_owned(),
                kind: kind.to_string(),
                name: meta.name.clone(),
            };
            let spec = ProfileSpec {
                target_ref: Some(target_ref),
                ..ProfileSpec::default()
            };
            let new = names::new_child(meta, *kind, name, [], spec);
            planner.act(Action::CreateProfile(Box::new(new)));
        }
        Some(profile)
            if !wanted
                && profile.owned_by(*kind) == Some(meta.uid)
                && profile.deleting.is_none() =>
        {
            planner.act(Action::Delete(profile.target(Kind::Profile), None));
        }
        _ => {}
    }
}
