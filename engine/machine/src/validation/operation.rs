//! Checks when and where a Scenario runs, and whom it notifies.

use benchfold_events::{FieldError, FieldPath, ScenarioSpec, TriggerKind, Tuning, keys};

use crate::rules::refuse;
use crate::{cron, names, rules};

const MAX_TRIGGERS: usize = 10;
const MAX_LOCKS: usize = 20;

pub(super) fn check(spec: &ScenarioSpec) -> Result<(), FieldError> {
    spec.schedule.iter().try_for_each(cron::check)?;
    check_triggers(spec)?;
    let locks = FieldPath::spec().field("locks");
    rules::check_len(&spec.locks, MAX_LOCKS, &locks)?;
    for (index, name) in spec.locks.iter().enumerate() {
        names::check_step(name, &locks.item(index))?;
    }
    if let Some(tuning) = &spec.tuning {
        check_tuning(spec, tuning)?;
    }
    let secret = FieldPath::spec().field("notify").field("secretName");
    spec.notify
        .iter()
        .try_for_each(|it| names::check_object(&it.secret_name, &secret))
}

fn check_triggers(spec: &ScenarioSpec) -> Result<(), FieldError> {
    let all = FieldPath::spec().field("triggers");
    rules::check_len(&spec.triggers, MAX_TRIGGERS, &all)?;
    for (index, trigger) in spec.triggers.iter().enumerate() {
        let (path, parameter) = (all.item(index), trigger.parameter());
        names::check_object(&trigger.name, &path.field("name"))?;
        let is_workload = matches!(
            trigger.kind,
            TriggerKind::Deployment | TriggerKind::StatefulSet
        );
        let mut earlier = spec.triggers[..index].iter();
        let rules = [
            (
                trigger.key.is_some() && trigger.kind != TriggerKind::ConfigMap,
                "key",
                "is only for a ConfigMap",
            ),
            (
                trigger.container.is_some() && !is_workload,
                "container",
                "is only for a Deployment or a StatefulSet",
            ),
            (
                earlier.any(|it| it.parameter() == parameter),
                "parameter",
                "is that of an earlier trigger too; give each its own",
            ),
            (
                spec.capacity.iter().any(|it| it.parameter == parameter),
                "parameter",
                "is also that of `capacity`",
            ),
            (
                spec.matrix.iter().any(|axis| axis.name == parameter),
                "parameter",
                "is also an axis of the matrix",
            ),
        ];
        rules::check(&path, rules)?;
    }
    Ok(())
}

fn check_tuning(spec: &ScenarioSpec, tuning: &Tuning) -> Result<(), FieldError> {
    let path = FieldPath::spec().field("tuning");
    let Some(index) = spec.matrix.iter().position(|it| it.name == tuning.axis) else {
        let axes = spec.matrix.iter().map(|axis| axis.name.as_str());
        let cause = FieldError::unknown("axis", &tuning.axis, axes);
        return refuse(&path, "axis", &cause);
    };
    let axis = FieldPath::spec().field("matrix").item(index);
    if spec.matrix[index].range.is_some() {
        return refuse(
            &axis,
            "range",
            "gives numbers, and `tuning` needs the names of profiles",
        );
    }
    let values = axis.field("values");
    for (index, value) in spec.matrix[index].values.iter().enumerate() {
        let name = value.as_str().filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| values.item(index).error("must be a profile's name"))?;
        keys::check_label(keys::TUNING_PROFILE, name, &values.item(index))?;
    }
    let selector = path.field("nodeSelector");
    if tuning.node_selector.is_empty() {
        return Err(selector.error("needs a label, or it would take every node"));
    }
    if spec.parallelism > Some(1) {
        let path = FieldPath::spec().field("parallelism");
        return Err(path.error("must be 1, since a trial has its tuned nodes to itself"));
    }
    let mut labels = tuning.node_selector.iter();
    labels.try_for_each(|(key, value)| keys::check_label(key, value, &selector))
}
