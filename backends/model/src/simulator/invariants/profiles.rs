//! Checks of Profiles: each Run is recorded once, and a regression is a baseline only if accepted.

use std::collections::BTreeSet;

use benchfold_events::{
    Application, IndicatorStatus, Kind, Object, Phase, Profile, Run, Verdict, keys,
};

use super::verdicts::has_regression;
use crate::simulator::environment::output::SPEED;
use crate::simulator::{CheckResult, Invariant, World};

fn indicators(profile: &Profile) -> impl Iterator<Item = &IndicatorStatus> {
    profile.status.iter().flat_map(|status| &status.indicators)
}

fn is_one_off(run: &Run) -> bool {
    (run.spec.get())
        .is_ok_and(|it| it.copy_of.is_some() || it.scenario.parameters.0.contains_key("once"))
}

/// The mean speed of the Run's last build: in a search, that of its best cell.
fn speed_of(run: &Run) -> Option<f64> {
    let (spec, status) = (&run.spec.get().ok()?.scenario, run.status.as_ref()?);
    let head = spec.builds.last().map(|it| &it.name);
    if spec.is_adaptive() {
        let best = status
            .summary
            .best
            .iter()
            .find(|it| it.build.as_ref() == head);
        return Some(best.filter(|_| status.progress.failure.is_none())?.value);
    }
    let mut rows = status.summary.results.iter();
    let row = rows.find(|row| row.metric == SPEED && row.build.as_ref() == head)?;
    Some(row.mean)
}

impl World {
    /// Records that a Run that has just ended must appear in its Profile's history.
    pub(super) fn expect_profile_point(&mut self, run: &Run) -> Option<()> {
        let name = run.spec.get().ok()?.scenario.profile.as_ref()?;
        let profile = self.cluster.find(Kind::Profile, &run.meta.namespace, name);
        let point = (profile?.meta().uid, run.meta.uid);
        if run.status.as_ref()?.common.phase != Phase::Cancelled && !is_one_off(run) {
            self.history.expected_points.insert(point);
        }
        Some(())
    }

    pub(super) fn check_profile(&mut self, profile: &Profile) -> CheckResult {
        for indicator in indicators(profile) {
            let mut seen = BTreeSet::new();
            for point in &indicator.history {
                let holds = match &point.run {
                    Some(name) => {
                        let run = self.cluster.find(Kind::Run, &profile.meta.namespace, name);
                        seen.insert(name) && !matches!(run, Some(Object::Run(it)) if is_one_off(it))
                    }
                    None => self.history.answers.contains_key(&point.value.to_bits()),
                };
                Invariant::Once.require(holds, "has a point too many")?;
            }
            let Some(name) = indicator.baseline.as_ref().map(|it| &it.run) else {
                continue;
            };
            let is_bad = self.history.objects().any(|it| match it {
                // A Run that a late write created again has no jobs, and so no samples.
                Object::Run(run) if run.meta.name == *name => run.status.iter().any(|it| {
                    it.progress.total > 0
                        && (it.common.phase != Phase::Succeeded
                            || it.judgement.verdict == Some(Verdict::Fail)
                            || has_regression(&it.judgement))
                }),
                _ => false,
            });
            let allowed = !is_bad || self.history.accepted.contains(name);
            let detail = format_args!("takes {name} as its baseline unasked");
            Invariant::Judged.require(allowed, detail)?;
            if is_bad {
                self.history.cover("accepted baseline");
            }
        }
        Ok(())
    }

    pub(super) fn check_history(&self, profile: &Profile) -> CheckResult {
        let expected = self.history.expected_points.iter();
        let own = expected.filter(|it| it.0 == profile.meta.uid);
        for (_, uid) in own.filter(|(_, run)| !self.history.was_deleted(*run)) {
            let Some(Object::Run(run)) = self.history.object(*uid) else {
                continue;
            };
            let Some(speed) = speed_of(run) else { continue };
            let of_speed = indicators(profile).filter(|it| it.name.contains(SPEED));
            let is_there = of_speed.flat_map(|it| &it.history).any(|point| {
                point.run.as_ref() == Some(&run.meta.name) && (point.value - speed).abs() < 1e-6
            });
            let detail = format_args!("lacks the point of {}", run.meta.name);
            Invariant::Final.require(is_there, detail)?;
        }
        let mut sources = indicators(profile).filter_map(|it| it.source.strip_prefix("scenario/"));
        let namespace = &profile.meta.namespace;
        let find = |name| self.cluster.find(Kind::Scenario, namespace, name);
        let pruned = sources.all(|name| find(name).is_some());
        Invariant::Settles.require(pruned, "keeps what a deleted Scenario published")
    }

    pub(super) fn check_opt_in(&self, workload: &Application) -> CheckResult {
        let wanted = workload.meta.annotation(keys::PROFILE) == Some("true");
        let has = self.cluster.dependents(workload.meta.uid).count() == usize::from(wanted);
        Invariant::Settles.require(has, "has a Profile only if it has not opted in")
    }
}
