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
        let is_duplicate = indicators[..index]
            .iter()
            .any(|it| it.name == indicator.name);
        let has_bounds = indicator.ideal.is_some() || indicator.broken.is_some();
        let is_half_query = indicator.query.is_some() != indicator.provider.is_some();
        let is_too_often = indicator.interval.is_some_and(|it| it < Span::seconds(1));
        let rules = [
            (
                !(1..=300).contains(&indicator.name.len()),
                "name",
                "must have from 1 to 300 characters",
            ),
            (is_duplicate, "name", "is a duplicate"),
            (
                has_bounds && indicator.better.is_none(),
                "better",
                "is needed for the bounds: lower or higher",
            ),
            (is_reversed, "ideal", "is worse than `broken`"),
            (is_half_query, "query", "and `provider` go together"),
            (is_too_often, "interval", "must be at least 1s"),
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
        let mut kinds = Kind::APPLICATIONS.into_iter();
        let kind = kinds.find(|kind| kind.to_string() == target.kind)?;
        state.named(kind, &profile.meta.namespace, &target.name)
    });
    let text = workload.and_then(|it| it.meta().annotation(keys::INDICATORS));
    text.map_or(Ok(Vec::new()), parse_annotation)
        .map_err(|error| format!("its workload's annotation {error}"))
}

fn parse_annotation(text: &str) -> Result<Vec<Indicator>, FieldError> {
    let path = FieldPath::default().field(keys::INDICATORS);
    let value =
        serde_json::from_str(text).map_err(|it| path.error(format!("is not JSON: {it}")))?;
    let indicators: Vec<Indicator> = benchfold_events::decode(&value, &path)?;
    check_indicators(&indicators, &path)?;
    match indicators.iter().position(|it| it.query.is_some()) {
        Some(at) => Err(path.item(at).error("a query belongs in the Profile's spec")),
        None => Ok(indicators),
    }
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
        Some(profile) if !wanted && profile.owned_by(*kind) == Some(meta.uid) => {
            planner.delete(Kind::Profile, profile);
        }
        _ => {}
    }
}
