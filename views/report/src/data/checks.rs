//! Recomputes the checks that did not fit into a Run's status.

use std::collections::BTreeSet;

use benchfold_events::{Check, Grade, Judgement, Object};
use benchfold_machine::{Reference, rejudge_run};

use super::{Report, verdict};

impl Report {
    /// Whether it needs [`restore_checks`](Self::restore_checks): a definition has its objectives, or
    /// the status may have dropped a check that did not pass.
    pub fn needs_analysis(&self) -> bool {
        self.objectives.len() < self.status.judgement.objectives.len() || self.may_lack_checks()
    }

    /// Passed ones go first.
    fn may_lack_checks(&self) -> bool {
        (self.status.judgement.objectives.iter())
            .any(|it| it.left_out > 0 || it.checks.last().is_some_and(|it| it.result > Grade::Pass))
    }

    /// Judges the Run again, with its Analysis and Profile if they are among `objects`. The result
    /// is used only if it agrees with the status, since samples or the baseline may be gone.
    pub fn restore_checks(&mut self, objects: impl IntoIterator<Item = Object>) {
        let may_lack_checks = self.may_lack_checks();
        let Object::Run(run) = &mut self.object else {
            return;
        };
        let (mut analysis, mut profile) = (None, None);
        for object in objects {
            let meta = object.meta();
            let is_own = meta.owner.as_ref().is_some_and(|it| it.uid == run.meta.uid);
            let is_named = self.spec.profile.as_ref() == Some(&meta.name);
            match object {
                Object::Analysis(it) if is_own => analysis = Some(it),
                Object::Profile(it) if is_named => profile = Some(it),
                _ => {}
            }
        }
        let inline = self.spec.analysis.as_ref().map(|it| it.inline_criteria());
        let (analysis, profile) = (analysis.as_deref(), profile.as_deref());
        let frozen = analysis.and_then(|it| it.status.as_ref()?.criteria.clone());
        let results = &self.status.summary.results;
        let reference = Reference::of(run, profile, None);
        if let Some(criteria) = &frozen {
            self.objectives.clone_from(&criteria.objectives);
        }
        let full = (frozen.or(inline).filter(|_| may_lack_checks))
            .and_then(|criteria| rejudge_run(&criteria, run, results, analysis, reference).ok());
        if let Some(full) = full.filter(|it| agrees_with(it, &self.status.judgement)) {
            run.status.get_or_insert_default().judgement = full.clone();
            self.status.judgement = full;
        }
    }
}

fn agrees_with(full: &Judgement, stored: &Judgement) -> bool {
    // Only numbers are compared: stored texts may be shortened, or ordered by an earlier release.
    let bits = |number: Option<f64>| number.map(f64::to_bits);
    let of = |it: &Check| (it.result, bits(it.value), bits(it.change));
    let numbers = |objective| BTreeSet::from_iter(verdict::checks(objective).map(of));
    let mut objectives = full.objectives.iter().zip(&stored.objectives);
    (full.verdict, full.objectives.len()) == (stored.verdict, stored.objectives.len())
        && objectives.all(|(full, stored)| numbers(full).is_superset(&numbers(stored)))
}
