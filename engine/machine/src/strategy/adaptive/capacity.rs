//! The capacity test: for each group, the highest load at which the objectives pass.
//!
//! Each repetition finds the edge anew, so that the repetitions are samples which can be compared.

use benchfold_events::{
    Better, Capacity, CellCapacity, Choice, ChoiceOutcome, MetricResult, Objective, ScenarioSpec,
    Step,
};
use benchfold_statistics::{CapacityTest, Edge, Resolution};
use itertools::Itertools;

use super::{Adaptive, Choices, Group};
use crate::metric::with_summary;
use crate::strategy::Observations;

/// The default, if an objective compares capacities. One sample cannot show a regression.
const COMPARED_REPETITIONS: u32 = 3;

pub(crate) fn capacity_test(capacity: &Capacity) -> CapacityTest {
    CapacityTest {
        from: capacity.from,
        to: capacity.to,
        resolution: match &capacity.resolution {
            None => Resolution::Share(0.05),
            Some(it) if it.is_percentage() => Resolution::Share(it.value()),
            Some(it) => Resolution::Amount(it.value()),
        },
    }
}

/// The step that the metric `capacity` belongs to: the last with a parser, or else that is no
/// service.
pub(crate) fn capacity_step(spec: &ScenarioSpec) -> Option<&Step> {
    let steps = || spec.capacity.iter().flat_map(|_| &spec.steps);
    steps().max_by_key(|it| (!it.service, it.results.parser.is_some()))
}

/// Whether an objective judges the capacity itself, and so has no part in finding it.
pub fn is_about_capacity(spec: &ScenarioSpec, objective: &Objective) -> bool {
    let metric = objective.metric.as_ref().unwrap_or(&objective.name);
    spec.capacity.is_some() && objective.query.is_none() && metric == Capacity::METRIC
}

fn repetitions(spec: &ScenarioSpec, is_compared: bool) -> u32 {
    (spec.repetitions).unwrap_or(if is_compared { COMPARED_REPETITIONS } else { 1 })
}

/// Of one group, with its warm-ups.
pub(super) fn max_trials(spec: &ScenarioSpec) -> u64 {
    let may_compare = spec.analysis.iter().any(|analysis| {
        analysis.definition.is_some()
            || analysis.objectives.iter().any(|it| it.regression.is_some())
    });
    let each = spec
        .capacity
        .as_ref()
        .map_or(0, |it| capacity_test(it).max_trials());
    u64::from(spec.warmup) + u64::from(repetitions(spec, may_compare)) * u64::from(each)
}

fn has_passed(choice: &Choice) -> bool {
    choice.outcome == Some(ChoiceOutcome::Passed)
}

impl Adaptive {
    /// The edge of each repetition so far, up to the first that has not ended.
    fn edges(&self, choices: &Choices) -> Vec<Edge> {
        let (mut edges, mut start) = (Vec::<Edge>::new(), 0.0);
        let Some(test) = self.spec().capacity.as_ref().map(capacity_test) else {
            return edges;
        };
        while edges.last().is_none_or(|it| it.next.is_none()) {
            let own = choices
                .iter()
                .filter(|it| it.1.repetition as usize == edges.len());
            let ended =
                own.filter_map(|(_, it)| Some((it.load?, it.outcome? == ChoiceOutcome::Passed)));
            let edge = test.edge(start, &ended.collect_vec());
            start = edge.passes.unwrap_or(0.0);
            edges.push(edge);
        }
        edges
    }

    pub(super) fn next_load(
        &self,
        group: &Group,
        choices: &Choices,
        observed: &Observations,
    ) -> Option<Choice> {
        let edges = self.edges(choices);
        let repetition = edges.len().checked_sub(1)? as u32;
        (repetition < repetitions(self.spec(), observed.is_compared)).then(|| Choice {
            load: edges[repetition as usize].next,
            repetition,
            ..group.choice()
        })
    }

    /// The middle one of the repetitions that have ended. Of two, it is the lower.
    fn middle_edge(&self, choices: &Choices) -> Option<(u32, Edge)> {
        let mut ended = Vec::from_iter(
            (0..)
                .zip(self.edges(choices))
                .filter(|it| it.1.next.is_none()),
        );
        ended.sort_by(|a, b| {
            a.1.passes
                .unwrap_or(0.0)
                .total_cmp(&b.1.passes.unwrap_or(0.0))
        });
        ended.get(ended.len().checked_sub(1)? / 2).copied()
    }

    /// The last trial of a repetition that shows why its edge is where it is.
    fn limit_of<'a>(choices: &Choices<'a>, (repetition, edge): (u32, Edge)) -> Option<&'a Choice> {
        // Without a load that fails, the test has reached `to` or used its trials up.
        let is_limit = |it: &&Choice| {
            it.repetition == repetition
                && !has_passed(it)
                && edge.fails.is_none_or(|load| it.load == Some(load))
        };
        choices.iter().map(|it| it.1).rfind(is_limit)
    }

    /// Whether a repetition has found nothing, since even the lowest load gave no measurement.
    fn is_broken(choices: &Choices, edge: (u32, Edge)) -> bool {
        edge.1.passes.is_none() && Self::limit_of(choices, edge).is_some_and(Choice::is_unmeasured)
    }

    pub(super) fn is_unmeasured_at_from(&self, choices: &Choices) -> bool {
        self.middle_edge(choices)
            .is_some_and(|it| Self::is_broken(choices, it))
    }

    /// The trials that show what the capacity is: those that passed at it or, if no load holds,
    /// those that did not pass at the lowest.
    pub(super) fn choices_at_capacity<'a>(&self, choices: &Choices<'a>) -> Choices<'a> {
        let Some((_, edge)) = self.middle_edge(choices) else {
            return Vec::new();
        };
        let is_meant = |it: &(usize, &Choice)| {
            it.1.load == edge.passes.or(edge.fails) && has_passed(it.1) == edge.passes.is_some()
        };
        choices.iter().copied().filter(is_meant).collect()
    }

    /// The capacity of each group that has ended a repetition.
    pub(crate) fn capacities(&self) -> Vec<CellCapacity> {
        let of_group = |(group, choices): (Group, Choices)| {
            let (repetition, edge) = self.middle_edge(&choices)?;
            let is_below_to = edge.passes < Some(self.spec().capacity.as_ref()?.to);
            let limit = Self::limit_of(&choices, (repetition, edge)).filter(|_| is_below_to);
            let limited_by = match (edge.passes, limit) {
                (None, _) => "from".to_owned(),
                (Some(_), Some(limit)) => limit.cause(),
                (Some(_), None) => "to".to_owned(),
            };
            Some(CellCapacity {
                build: self.build_name(&group),
                parameters: self.fixed_values(&group.cell),
                value: edge.passes.unwrap_or(0.0),
                fails_at: edge.fails,
                limited_by,
                unmeasured: limit.is_some_and(Choice::is_unmeasured),
            })
        };
        self.groups().into_iter().filter_map(of_group).collect()
    }

    /// The metric `capacity` of each group, with a sample for each repetition.
    pub(crate) fn capacity_results(&self) -> Vec<MetricResult> {
        let of_group = |(group, choices): (Group, Choices)| {
            let ended = (0..).zip(self.edges(&choices));
            let ended = ended.filter(|it| it.1.next.is_none() && !Self::is_broken(&choices, *it));
            let mut result = with_summary(MetricResult {
                step: capacity_step(self.spec())?.name.clone(),
                build: self.build_name(&group),
                parameters: self.fixed_values(&group.cell),
                metric: Capacity::METRIC.to_owned(),
                better: Some(Better::Higher),
                samples: ended.map(|it| it.1.passes.unwrap_or(0.0)).collect(),
                ..MetricResult::default()
            })?;
            // Samples that are equal say nothing of what lies within the resolution.
            if result.min == result.max {
                (result.mean_low, result.mean_high) = (None, None);
            }
            Some(result)
        };
        self.groups().into_iter().filter_map(of_group).collect()
    }
}
