//! Random workloads under random faults.

mod exports;
mod nightly;
mod properties;
mod samples;
mod scale;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};

use benchfold_events::{Kind, Reason, Span};
use serde_json::json;

use super::{CheckResult, Fault, FaultGroup, Manifest, PodTimings, Simulation, World, generator};
use crate::random::Random;

const SEEDS: &str = "BENCHFOLD_SEEDS";
const THREADS: &str = "BENCHFOLD_THREADS";
const DEFAULT_SEEDS: RangeInclusive<u64> = 1..=2000;
const MAX_STEPS: u64 = 200_000;
const MAX_FAILURES_SHOWN: usize = 40;

/// Each seed enables only some faults: a few frequent ones reach states that all of them together
/// never would.
pub(super) fn world_of(seed: u64) -> World {
    let mut random = Random::new(seed);
    let mut manifests = generator::manifests(&mut random);
    generator::setup::extend(&mut manifests, &mut random);
    let has_store = generator::history::extend(&mut manifests, &mut Random::new(!seed));
    let mut own = Random::new(seed << 32);
    let investigates =
        has_store && own.percent(60) && generator::investigations::extend(&mut manifests, &mut own);
    let mut other = Random::new(seed << 33);
    let adapts = !investigates
        && other.percent(
            if manifests.iter().any(|it| it.kind == Kind::MetricsProvider) {
                25
            } else {
                11
            },
        )
        && generator::adaptive::extend(&mut manifests, &mut other);
    let mut own_of_agent = Random::new(seed << 34);
    let has_agent = !investigates && !adapts && own_of_agent.percent(15);
    if has_agent {
        generator::agent::extend(&mut manifests, &mut own_of_agent);
    }
    let timings = PodTimings {
        start_up: Span::millis(800),
        step: Span::seconds(random.between(1, 4)),
        steps: BTreeMap::new(),
        spread_percent: 90,
    };
    let (share, horizon) = (random.between(10, 60), random.between(100, 900));
    // An investigation starts late and a search lasts long, and both must meet faults too.
    let horizon = if investigates || adapts {
        horizon * own.between(1, 6)
    } else {
        horizon
    };
    // The checks of waits and deadlines need a controller that nothing disturbs.
    let calm = random.percent(25);
    let mut world = World::new(random, manifests, timings);
    world.external.policy.store = has_store;
    let keeps_artifacts = has_agent && own_of_agent.percent(70);
    world.external.policy.artifacts = keeps_artifacts.then(|| "s3://bucket".to_owned());
    for &fault in Fault::ALL
        .iter()
        .filter(|it| (has_store || !it.is_of_store()) && (has_agent || !it.is_of_agent()))
    {
        let disturbs = matches!(fault.group(), FaultGroup::Api | FaultGroup::Controller)
            && !fault.is_of_store()
            && !fault.is_of_agent()
            || matches!(fault, Fault::SlowControllers | Fault::BrokenNamespace);
        // These leave little to go wrong afterwards.
        let ends_all = matches!(fault, Fault::NamespaceDeletion | Fault::BrokenNamespace);
        let share = if ends_all { share / 4 } else { share };
        // A Run that holds a node does block other namespaces that need it.
        let share = if fault == Fault::BrokenNamespace && world.external.policy.node_tuning {
            0
        } else {
            share
        };
        // Few seeds have the agent, and these are what it is about.
        let is_favoured = fault.is_of_agent() || matches!(fault, Fault::Hang | Fault::NoResult);
        let share = if has_agent && is_favoured { 80 } else { share };
        if world.random.percent(share) && !(calm && disturbs) {
            let intensity = world.random.between(1, 3);
            world.enable_fault(fault, intensity, horizon);
        }
    }
    world.queue_analysis_edits();
    world.queue_automation_edits();
    world.queue_commands();
    if has_store {
        world.queue_history_edits();
        world.queue_builds_to_investigate();
    }
    world
}

fn simulate(world: &mut World, seed: u64) -> CheckResult {
    world.run(MAX_STEPS)?;
    world.check_quiescence()?;
    // These checks cost as much as the simulation, so only some seeds get them.
    match seed % 8 {
        0 => world.check_log(),
        1 | 2 => world.check_quiescent_restart(2 * MAX_STEPS),
        _ => Ok(()),
    }
}

#[derive(Default)]
struct Totals {
    counts: BTreeMap<String, u64>,
    failures: BTreeMap<u64, String>,
}

impl Totals {
    fn run(&mut self, seed: u64, traced: bool) {
        let mut world = world_of(seed);
        world.trace = traced.then(Vec::new);
        let failure = match catch_unwind(AssertUnwindSafe(|| simulate(&mut world, seed))) {
            Ok(checked) => checked.err().map(|violation| violation.to_string()),
            Err(_) => Some("panicked".to_owned()),
        };
        if let Some(trace) = &world.trace {
            for it in &world.manifests {
                println!("{} {}/{}: {}", it.kind, it.namespace, it.name, it.spec);
            }
            println!("{}", trace.join("\n"));
        }
        self.failures.extend(failure.map(|failure| (seed, failure)));
        let faults = world
            .faults
            .iter()
            .map(|(it, count)| (it.to_string(), *count));
        let history = &world.history;
        let attempt_ends = history
            .attempt_ends
            .iter()
            .map(|(it, count)| (format!("{it:?}"), *count));
        let checks = history
            .idle_checks
            .iter()
            .map(|(it, count)| ((*it).to_owned(), *count));
        self.add(
            faults
                .chain(attempt_ends)
                .chain(checks)
                .chain(history.coverage.iter().map(|it| (it.clone(), 1)))
                .chain([("steps".to_owned(), world.steps)]),
        );
    }

    fn add(&mut self, counts: impl IntoIterator<Item = (String, u64)>) {
        for (name, count) in counts {
            *self.counts.entry(name).or_default() += count;
        }
    }

    fn of(seeds: &RangeInclusive<u64>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = std::env::var(THREADS).map_or(cores, |it| it.parse().expect(THREADS));
        let next = AtomicU64::new(*seeds.start());
        let work = || {
            let mut totals = Self::default();
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
                .take_while(|seed| seeds.contains(seed))
                .for_each(|seed| totals.run(seed, seeds.start() == seeds.end()));
            totals
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            let mut all = Self::default();
            for totals in workers.into_iter().map(|worker| worker.join().unwrap()) {
                all.add(totals.counts);
                all.failures.extend(totals.failures);
            }
            all
        })
    }
}

fn chosen_seeds() -> RangeInclusive<u64> {
    let Ok(text) = std::env::var(SEEDS) else {
        return DEFAULT_SEEDS;
    };
    let (first, last) = text.split_once('-').unwrap_or((&text, &text));
    let range = first.parse().ok().zip(last.parse().ok());
    let range = range
        .map(|(first, last)| first..=last)
        .filter(|it| !it.is_empty());
    range.unwrap_or_else(|| panic!("{SEEDS} must be a seed, or a range such as 1-100000"))
}

#[test]
fn every_seed_keeps_the_invariants() {
    let seeds = chosen_seeds();
    let Totals { counts, failures } = Totals::of(&seeds);
    for (seed, failure) in failures.iter().take(MAX_FAILURES_SHOWN) {
        println!("seed {seed} breaks {failure}");
    }
    if let Some(seed) = failures.keys().next() {
        panic!(
            "{} of the seeds failed. For the trace of the first:\n\
             {SEEDS}={seed} cargo test -p benchfold-model --lib every_seed -- --nocapture",
            failures.len()
        );
    }
    if seeds.count() < DEFAULT_SEEDS.count() {
        return;
    }
    println!("{counts:#?}");
    use Reason::*;
    let reasons = [
        Error,
        OOMKilled,
        Timeout,
        Disrupted,
        Lost,
        NoResult,
        ImagePull,
        ImageChanged,
        ConfigError,
        Unschedulable,
        QuotaExceeded,
        Superseded,
        InvalidSpec,
        Refused,
        NameTaken,
        ServiceEnded,
        Cancelled,
    ];
    let attempt_ends = reasons.into_iter().map(Some).chain([None]);
    let faults = Fault::ALL.iter().map(Fault::to_string);
    let checks = [
        "waits",
        "cold starts",
        "verdict Pass",
        "verdict Warning",
        "verdict Fail",
        "verdict Inconclusive",
        "regression, builds: 0",
        "regression, builds: 2",
        "accepted baseline",
        "added repetitions",
        "repeated cells",
        "measured failure",
        "common start",
        "missed start",
        "timeout by the agent",
        "precise duration",
        "saved failure",
        "measured without artifacts",
        "slot",
        "skipped slot",
        "replaced Run",
        "compared builds",
        "contended lock",
        "tuned trial",
        "custom sample",
        "trials beside a failed setup",
        "deleted object",
        "pinned pod",
        "mixed nodes",
        "abandoned Run",
        "pruned copy",
        "pinned image",
        "changed image",
        "pod stopped for the next",
        "webhook",
        "repeated record",
        "alert by Event",
        "alert by Webhook",
        "accepted alert",
        "against history: Some(Regression)",
        "against history: Some(Unchanged)",
        "against history: None",
        "unread history",
        "bisection Found",
        "bisection Narrowed",
        "bisection NotReproduced",
        "skipped candidate",
        "listed candidates",
        "builds that were not run",
        "investigation on the next day",
        "Run between two pairs",
        "success with failed trials",
        "choice by a query",
        "best setting, within objectives: false",
        "best setting, within objectives: true",
        "capacity limited by from",
        "capacity limited by to",
        "capacity limited by step load",
        "capacity limited by simulated_speed",
    ]
    .map(str::to_owned);
    for name in faults
        .chain(attempt_ends.map(|it| format!("{it:?}")))
        .chain(checks)
    {
        let count = counts.get(&name).copied().unwrap_or_default();
        assert!(count >= 5, "`{name}` came up only {count} times");
    }
}

#[test]
fn a_seed_always_gives_the_same_trace() {
    let trace = |seed| {
        let mut world = world_of(seed);
        world.trace = Some(Vec::new());
        (simulate(&mut world, seed), world.trace)
    };
    for seed in 1..=8 {
        assert_eq!(trace(seed), trace(seed));
        assert_ne!(trace(seed), trace(seed + 1));
    }
}

#[test]
fn a_forecast_neither_waits_for_what_an_analysis_names_nor_gives_a_verdict() {
    let query = json!({"name": "lag", "provider": "source", "query": "lag", "reduce": "max"});
    let step = json!({"name": "load", "template": {"spec": {"containers": [{"name": "main"}]}}});
    for (analysis, seconds) in [
        (json!({"objectives": [query]}), 90..100),
        (json!({"definition": "shared", "maxRepetitions": 9}), 60..70),
    ] {
        let simulation = Simulation {
            manifest: Manifest {
                kind: Kind::Scenario,
                namespace: "a".to_owned(),
                name: "x".to_owned(),
                spec: json!({"steps": [step], "analysis": analysis, "profile": "shared"}),
            },
            timings: PodTimings {
                start_up: Span::seconds(3),
                step: Span::seconds(60),
                steps: BTreeMap::new(),
                spread_percent: 0,
            },
            faults: Default::default(),
            seed: 1,
            trace: false,
        };
        let forecast = simulation.run();
        assert_eq!(forecast.violation, None);
        assert_eq!(
            forecast.status.unwrap().message,
            "its job succeeded; only a real Run can give the verdict"
        );
        assert!(seconds.contains(&(forecast.duration.as_millis() / 1000)));
    }
}
