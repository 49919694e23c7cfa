//! The metrics that simulated pods print.

use benchfold_events::{
    Combine, Metric, Outcome, Output, OutputRequest, ProcessReport, ProcessUsage, Uid,
};

use crate::simulator::history::PodRecord;
use crate::simulator::{Fault, World};

/// The metric in which each pod prints a number of its own, so that a sample can be traced.
pub(crate) const MARKER: &str = "simulated";
/// A metric with little noise, for a step that expects it: 100, or 50 if the Run is slow.
pub(crate) const SPEED: &str = "simulated_speed";
/// An axis. In half of a cell's trials, the speed is so many percent lower.
pub(crate) const NOISE: &str = "simulated_noise";

/// A searched axis. The speed is greatest at 5, and at 2 the step fails.
pub(crate) const SETTING: &str = "simulated_setting";
/// The parameter of a capacity test.
pub(crate) const LOAD: &str = "simulated_load";

/// Above the first load the speed collapses, and above the second the step fails.
pub(crate) fn load_limits(is_slow: bool) -> (f64, f64) {
    if is_slow { (6.0, 8.0) } else { (11.0, 17.0) }
}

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

    /// Whether a BenchmarkJob's setting or load makes it fail.
    pub(super) fn is_overtaxed(&self, job: Uid) -> Option<bool> {
        let spec = self.history.specs.get(&job)?;
        let placement = spec.placement.as_ref().filter(|it| it.step == "load")?;
        let is_slow =
            is_slow(self.history.owner(job)?) && placement.build.as_deref() != Some("base");
        let number = |name| spec.parameters.0.get(name)?.as_f64();
        Some(number(SETTING) == Some(2.0) || number(LOAD) > Some(load_limits(is_slow).1))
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
            let number = |name| record.spec.parameters.0.get(name)?.as_f64();
            let speed =
                speed * (1.0 - number(NOISE).unwrap_or(0.0) / 100.0 * (record.marker % 2.0));
            let speed = match (number(SETTING), number(LOAD)) {
                (Some(setting), _) => speed * (1.0 - (setting - 5.0).abs() / 5.0),
                (_, Some(load)) if load > load_limits(slow).0 => 1.0,
                _ => speed,
            };
            let metric = |name: &str| Metric {
                name: name.to_owned(),
                value: if name == SPEED { speed } else { record.marker },
                combine: Combine::Sum,
                ..Metric::default()
            };
            output.metrics = expected.chain([MARKER]).map(metric).collect();
        }
        if request.agent == Some(record.benchmark_job) && record.has_agent && record.ended.is_some()
        {
            let usage = ProcessUsage {
                duration: record.duration(),
                ..ProcessUsage::default()
            };
            output.process = record
                .stopped_by_agent
                .clone()
                .or(Some(ProcessReport::Exited(usage)));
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
