//! Gauges of the current objects, and of each Scenario's latest results.

use std::collections::BTreeMap;

use benchfold_events::{Kind, Object, Phase, RunStatus, Verdict};
use benchfold_report::parameters::text;
use itertools::Itertools;
use prometheus::proto::MetricFamily;
use prometheus::{Gauge, GaugeVec, Opts, Registry};

use crate::register;

const MAX_RESULTS_PER_SCENARIO: usize = 200;
const MAX_RESULTS: usize = 20_000;
const MAX_LABEL_BYTES: usize = 200;
const VERDICTS: [Verdict; 4] = [
    Verdict::Pass,
    Verdict::Warning,
    Verdict::Fail,
    Verdict::Inconclusive,
];

pub(crate) fn collect<'a>(objects: impl Iterator<Item = &'a Object>) -> Vec<MetricFamily> {
    let mut counts = BTreeMap::<_, u32>::new();
    // By namespace and Scenario: its latest Run that succeeded or failed.
    let mut latest = BTreeMap::<_, &RunStatus>::new();
    for object in objects.filter(|it| it.kind().is_ours()) {
        let phase = object.common().map_or(Phase::Pending, |it| it.phase);
        *counts.entry((object.kind(), phase)).or_default() += 1;
        if let (Object::Run(run), Phase::Succeeded | Phase::Failed) = (object, phase)
            && let (Some(status), Some(owner)) = (&run.status, &run.meta.owner)
            && owner.kind == Kind::Scenario
            && !run.spec.get().is_ok_and(|it| it.is_apart())
        {
            let key = [run.meta.namespace.as_str(), &owner.name];
            let kept = latest.entry(key).or_insert(status);
            if status.completion_time > kept.completion_time {
                *kept = status;
            }
        }
    }
    let registry = Registry::new();
    let gauges = |name, help, labels: &[&str]| {
        register(&registry, GaugeVec::new(Opts::new(name, help), labels))
    };
    let objects = gauges("benchfold_objects", "Objects.", &["kind", "phase"]);
    for ((kind, phase), count) in counts {
        let labels = [kind.to_string(), phase.to_string()];
        objects.with_label_values(&labels).set(count.into());
    }
    let of_scenario = |name, help, more: &[&str]| {
        gauges(name, help, &[&["namespace", "scenario"], more].concat())
    };
    let succeeded = of_scenario(
        "benchfold_run_succeeded",
        "1 if the latest finished Run succeeded, 0 if it failed.",
        &[],
    );
    let completion = of_scenario(
        "benchfold_run_completion_timestamp_seconds",
        "When that Run finished.",
        &[],
    );
    let verdicts = of_scenario(
        "benchfold_run_verdict",
        "1 for its verdict, 0 for the others.",
        &["verdict"],
    );
    let scores = of_scenario(
        "benchfold_run_score_ratio",
        "Its score, as a share of the maximum.",
        &[],
    );
    let results = of_scenario(
        "benchfold_run_result",
        "The mean of one of its results.",
        &["step", "metric", "unit", "build", "cell"],
    );
    let omitted = Gauge::new("benchfold_results_omitted", "Results beyond the limits.");
    let omitted = register(&registry, omitted);
    let mut remaining = MAX_RESULTS;
    for (scenario, run) in latest {
        let set = |gauges: &GaugeVec, more: &[&str], value| {
            let labels = scenario.iter().chain(more);
            let labels = labels.map(|it| &it[..it.floor_char_boundary(MAX_LABEL_BYTES)]);
            (gauges.with_label_values(&labels.collect::<Vec<_>>())).set(value);
        };
        let has_succeeded = run.common.phase == Phase::Succeeded;
        set(&succeeded, &[], has_succeeded.into());
        if let Some(time) = run.completion_time {
            set(&completion, &[], time.timestamp() as f64);
        }
        if let Some(given) = run.judgement.verdict {
            for verdict in VERDICTS {
                let name = format!("{verdict:?}");
                set(&verdicts, &[&name], (verdict == given).into());
            }
        }
        let maximum = run.judgement.maximum_score.filter(|it| *it > 0.0);
        if let Some((score, maximum)) = run.judgement.score.zip(maximum) {
            set(&scores, &[], score / maximum);
        }
        let all = &run.summary.results;
        let shown = all.len().min(remaining).min(MAX_RESULTS_PER_SCENARIO);
        remaining -= shown;
        omitted.add((all.len() - shown) as f64);
        for result in &all[..shown] {
            let pair = |(name, value)| format!("{name}={}", text(value));
            let cell = result.parameters.0.iter().map(pair).join(",");
            let build = result.build.as_deref().unwrap_or_default();
            let labels = [&*result.step, &result.metric, &result.unit.0, build, &cell];
            set(&results, &labels, result.mean);
        }
    }
    registry.gather()
}

#[cfg(test)]
mod tests {
    use prometheus::TextEncoder;
    use serde_json::json;

    use super::*;

    fn run(hour: u32, phase: &str, metrics: impl Iterator<Item = String>) -> Object {
        let uid = format!("{hour:032}");
        let result = |metric| json!({"step": "s", "metric": metric, "count": 1, "mean": hour, "median": 0, "min": 0, "max": 0});
        let owner = json!({"apiVersion": "benchfold.dev/v1alpha1", "kind": "Scenario", "name": "a", "uid": uid, "controller": true});
        let manifest = json!({
            "metadata": {"namespace": "n", "name": "r", "uid": uid, "resourceVersion": "1", "ownerReferences": [owner]},
            "status": {"phase": phase, "completionTime": format!("2026-01-01T0{hour}:00:00Z"), "results": metrics.map(result).collect::<Vec<_>>()},
        });
        Object::from_manifest(Kind::Run, &manifest).unwrap()
    }

    #[test]
    fn only_the_latest_finished_run_is_shown_within_bounds_and_its_names_stay_text() {
        let odd = ["a\"}\nb".to_owned(), "é".repeat(500)];
        let many = odd.into_iter().chain((2..250).map(|it| it.to_string()));
        let runs = [
            run(2, "Succeeded", many),
            run(1, "Failed", ["old".to_owned()].into_iter()),
            run(3, "Cancelled", ["part".to_owned()].into_iter()),
        ];
        let text = TextEncoder.encode_to_string(&collect(runs.iter())).unwrap();
        let is_result = |line: &&str| line.starts_with("benchfold_run_result{");
        let results: Vec<_> = text.lines().filter(is_result).collect();
        assert_eq!(results.len(), MAX_RESULTS_PER_SCENARIO, "{text}");
        assert!(
            results
                .iter()
                .all(|it| it.ends_with("} 2") && it.len() < 400)
        );
        assert!(text.contains(r#"metric="a\"}\nb""#), "{text}");
        assert!(text.contains("benchfold_results_omitted 50\n"));
        assert!(text.contains(r#"benchfold_objects{kind="Run",phase="Cancelled"} 1"#));
    }
}
