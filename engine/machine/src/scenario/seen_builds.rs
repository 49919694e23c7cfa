//! Remembers the builds that a Scenario's triggers offer. Several may come during one Run, and any
//! of them may be to blame for an alert.

use benchfold_events::{Run, ScenarioSpec, ScenarioStatus, SeenBuild};

use super::triggers;
use crate::history;
use crate::state::State;
use crate::status::json_size;

const MAX_BUILDS: usize = 256;
const MAX_BYTES: usize = 96 * 1024;

pub(super) fn record(state: &State, spec: &ScenarioSpec, status: &mut ScenarioStatus) {
    // Without a store there are no alerts, and the CRDs may be too old to keep this field.
    let latest = triggers::latest(&spec.triggers, &status.builds).filter(|_| state.policy.store);
    let seen = &mut status.seen_builds;
    if spec.triggers.is_empty() {
        seen.clear();
    }
    // A build that comes back, as after a rollback, keeps its place, as it does in the history.
    let Some(build) = latest.filter(|new| seen.iter().all(|it| it.build.name != new.name)) else {
        return;
    };
    seen.retain(|it| it.build.parameters.0.keys().eq(build.parameters.0.keys()));
    seen.push(SeenBuild {
        build,
        commit: None,
    });
    while seen.len() > MAX_BUILDS || json_size(seen) > MAX_BYTES {
        seen.remove(0);
    }
}

/// Notes what the history calls the builds of a Run, as its alerts will name them so.
pub(super) fn record_commits(state: &State, run: &Run, seen: &mut [SeenBuild]) -> Option<()> {
    seen.first()?;
    let experiment = state.experiment_of(run).ok()?;
    let commits = history::commits(&experiment, &run.meta).ok()?;
    for (build, commit) in experiment.strategy.builds().iter().zip(commits) {
        if let Some(known) = seen.iter_mut().find(|it| it.build.name == build.name) {
            known.commit = Some(commit).filter(|it| *it != build.name);
        }
    }
    Some(())
}

/// The builds from one commit to another, if both are among them and in that order.
pub(super) fn between<'a>(
    seen: &'a [SeenBuild],
    [good, bad]: [&String; 2],
) -> Option<&'a [SeenBuild]> {
    let commits = || {
        seen.iter()
            .map(|it| it.commit.as_ref().unwrap_or(&it.build.name))
    };
    // With several triggers, builds may share a commit.
    seen.get(commits().position(|it| it == good)?..=commits().rposition(|it| it == bad)?)
        .filter(|it| it.len() > 1)
}
