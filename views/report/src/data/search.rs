//! The course of a search: each trial's sample, and the best cell so far.

use std::collections::BTreeMap;

use benchfold_events::{Better, Choice, ChoiceOutcome, Parameters};

use super::Report;
use super::results::label;

/// One search's trials, in order.
pub(crate) struct Course {
    /// Its build and other axes.
    pub(crate) label: String,
    /// For each trial: its sample, and the mean of the best cell once that was known.
    pub(crate) trials: Vec<(Option<f64>, Option<f64>)>,
}

impl Report {
    /// The build of a chosen trial, and the values of the axes that were not chosen.
    pub(super) fn group_of(&self, choice: &Choice) -> (Option<&String>, Parameters) {
        let axes = self.spec.searched_axes().zip(&choice.cell);
        let fixed = axes.filter(|it| !it.0.1).filter_map(|((axis, _), at)| {
            Some((axis.name.clone(), axis.values.get(*at as usize)?.clone()))
        });
        let build = self.spec.builds.get(choice.build as usize);
        (build.map(|it| &it.name), Parameters(fixed.collect()))
    }

    /// A course for each build and combination of the other axes.
    pub(crate) fn courses(&self) -> Vec<Course> {
        let Some(best) = self
            .spec
            .best
            .as_ref()
            .filter(|_| self.spec.search.is_some())
        else {
            return Vec::new();
        };
        let mut courses = Vec::<(Course, BTreeMap<_, (Vec<f64>, bool, bool)>)>::new();
        let choices = self.status.progress.choices.iter();
        for choice in choices.filter(|it| it.outcome.is_some()) {
            let (build, fixed) = self.group_of(choice);
            let label = label(&fixed, build.map(String::as_str));
            let at = courses
                .iter()
                .position(|it| it.0.label == label)
                .unwrap_or_else(|| {
                    let trials = Vec::new();
                    courses.push((Course { label, trials }, BTreeMap::new()));
                    courses.len() - 1
                });
            let (course, cells) = &mut courses[at];
            let (samples, has_failed, has_passed) = cells.entry(&choice.cell).or_default();
            samples.extend(choice.value);
            *has_failed |= choice.is_unmeasured();
            *has_passed = choice.outcome == Some(ChoiceOutcome::Passed);
            let eligible = cells
                .values()
                .filter(|(_, has_failed, has_passed)| *has_passed && !has_failed);
            let means = eligible.map(|(it, ..)| it.iter().sum::<f64>() / it.len() as f64);
            let leading = means.reduce(match best.better {
                Better::Lower => f64::min,
                Better::Higher => f64::max,
            });
            course.trials.push((choice.value, leading));
        }
        let courses = courses.into_iter().map(|it| it.0);
        courses
            .filter(|it| it.trials.iter().any(|it| it.0.is_some()))
            .collect()
    }
}
