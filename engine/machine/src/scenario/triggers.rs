//! The builds that a Scenario's triggers offer.

use std::fmt::Display;

use benchfold_events::{
    Build, LatestBuild, Meta, NoBuildReason, Probe, ProbeResult, Reason, Trigger,
};

use crate::look_context::LookContext;
use crate::planner::Planner;
use crate::status::Report;

pub(super) enum TriggerError {
    AwaitingRead,
    /// It will resolve by itself, as a rollout does.
    Transient(Report),
    /// A person has to fix it.
    Permanent(Report),
}

/// Brings `known` up to date. A source that has nothing to offer keeps its last build.
pub(super) fn refresh_builds(
    planner: &mut Planner,
    scenario: &Meta,
    triggers: &[Trigger],
    known: &mut Vec<LatestBuild>,
) -> Result<(), TriggerError> {
    known.retain(|found| triggers.iter().any(|it| is_of(found, it)));
    if triggers.is_empty() {
        return Ok(());
    }
    // A read that is older than the status would be mistaken for a new build.
    let context = LookContext::of_triggers(scenario, known);
    let probes = triggers.iter().cloned().map(Probe::Build).collect();
    let results = planner.look(&scenario.namespace, probes, context);
    let results = results.map_err(|backoff| {
        backoff.map_or(TriggerError::AwaitingRead, |backoff| {
            TriggerError::Permanent(Report::retrying("cannot read its triggers", backoff))
        })
    })?;
    let mut outcome = Ok(());
    for (trigger, result) in triggers.iter().zip(results) {
        let report = |what: &dyn Display| {
            let message = format!("its trigger, {}, {what}", trigger.source());
            Report::waiting(Reason::MissingReference, message)
        };
        match (result, known.iter_mut().find(|it| is_of(it, trigger))) {
            // The latest Build was deleted, and an older one shows.
            (ProbeResult::Build(new), Some(old)) if new.time < old.time => {}
            (ProbeResult::Build(new), Some(old)) => old.clone_from(new),
            (ProbeResult::Build(new), None) => known.push(new.clone()),
            (ProbeResult::Unready { cause }, _) if *cause == NoBuildReason::RollingOut => {
                outcome = outcome.and(Err(TriggerError::Transient(report(cause))));
            }
            (ProbeResult::Unready { cause }, _) => {
                outcome = Err(TriggerError::Permanent(report(cause)))
            }
            _ => outcome = Err(TriggerError::Permanent(report(&"does not exist"))),
        }
    }
    outcome
}

fn is_of(found: &LatestBuild, trigger: &Trigger) -> bool {
    found.source == trigger.source() && found.build.parameters.0.contains_key(trigger.parameter())
}

/// Merges the builds of all triggers into one, once each has one.
pub(super) fn latest(triggers: &[Trigger], known: &[LatestBuild]) -> Option<Build> {
    let of = |trigger| known.iter().find(|found| is_of(found, trigger));
    let builds = triggers.iter().map(|it| Some(of(it)?.build.clone()));
    let builds: Vec<Build> = builds.collect::<Option<_>>()?;
    builds.into_iter().reduce(|mut all, build| {
        all.name = format!("{}, {}", all.name, build.name);
        all.parameters.0.extend(build.parameters.0);
        all
    })
}
