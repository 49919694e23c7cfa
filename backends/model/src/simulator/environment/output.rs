//! The metrics that simulated pods print.

use benchfold_events::{Combine, Metric, Outcome, Output, OutputRequest, Uid};

use crate::simulator::history::PodRecord;
use crate::simulator::{Fault, World};

/// The metric in which each pod prints a number of its own, so that a sample can be traced.
pub(crate) const MARKER: &str = "simulated";
/// A metric with little noise, for a step that expects it: 100, or 50 if the Run is slow.
pub(crate) const SPEED: &str = "simulated_speed";
/// An axis. In half of a cell's trials, the speed is so many percent lower.
pub(crate) const NOISE: &str = "simulated_noise";

/// Whether the Run has a real regression. It then affects every build except `base`.
pub(crate) fn is_slow(run: Uid) -> bool {
    run.0.as_u128().is_multiple_of(3)
}

/// The number in the name of a trigger's build.
fn build_number(name: &str) -> Option<u64> {
    name.strip_prefix("cache:")?.split(' ').next()?.parse().ok()
}

/// Whether a bisection finds this build of a Scenario slow: from some build on, all are.
pub(crate) fn is_slow_build(scenario: Uid, name: &str) -> bool {
    build_number(name).is_some_and(|it| u128::from(it) > scenario.0.as_u128() % 6)
}

pub(super) fn is_broken_build(name: &str) -> bool {
    build_number(name) == Some(3)
}

impl World {
    /// The Scenario and the build of a bisection's BenchmarkJob.
    pub(super) fn bisected_build(&self, job: Uid) -> Option<(Uid, &str)> {
        let run = self.history.owner(job)?;
        self.history.scenario_of(run)?.bisect.as_ref()?;
        let build = self
            .history
            .specs
            .get(&job)?
            .placement
            .as_ref()?
            .build
            .as_ref()?;
        Some((self.history.owner(run)?, build))
    }

    pub(crate) fn has_output(&self, record: &PodRecord) -> bool {
        !record.output_lost && self.cluster.pod(record.uid).is_some()
    }

    /// A pod that was stopped early prints its marker too, so a check notices if it is counted.
    pub(crate) fn read_output(&self, request: &OutputRequest) -> Outcome {
        let record = self.history.pods.get(&request.pod.uid);
        let Some(record) = record.filter(|it| self.has_output(it)) else {
            return Outcome::Absent;
        };
        let mut output = Output::default();
        let gave_none = matches!(record.planned_fault, Some(Fault::NoResult | Fault::Error));
        if request.results.parser.is_some() && gave_none {
            output.no_result = Some("the output holds no result".to_owned());
        } else if request.results.parser.is_some() {
            let expected = request.results.expect.iter().map(String::as_str);
            let build = record.placement().and_then(|it| it.build.as_deref());
            let run = self.history.owner(record.benchmark_job);
            let slow = match self.bisected_build(record.benchmark_job) {
                Some((scenario, build)) => is_slow_build(scenario, build),
                _ => run.is_some_and(is_slow) && build != Some("base"),
            };
            let speed = if slow { 50.0 } else { 100.0 } + record.marker % 100.0 / 1000.0;
            let noise = record
                .spec
                .parameters
                .0
                .get(NOISE)
                .and_then(|it| it.as_f64());
            let speed = speed * (1.0 - noise.unwrap_or(0.0) / 100.0 * (record.marker % 2.0));
            let metric = |name: &str| Metric {
                name: name.to_owned(),
                value: if name == SPEED { speed } else { record.marker },
                combine: Combine::Sum,
                ..Metric::default()
            };
            output.metrics = expected.chain([MARKER]).map(metric).collect();
        }
        if request.candidates {
            let end = |name| build_number(record.spec.parameters.0.get(name)?.as_str()?);
            let between = end("good")
                .zip(end("bad"))
                .map_or(0..0, |(good, bad)| good + 1..bad);
            output.text = between
                .map(|it| format!("fetching the list\ncache:{it}\n"))
                .collect();
        }
        Outcome::Output(output.for_request(request))
    }
}
