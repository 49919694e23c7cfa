//! `benchfold simulate`: how long would this take, and what happens under faults?

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use benchfold_events::{FieldError, Phase, Reason, Span};
use benchfold_model::{Fault, FaultGroup, Forecast, Manifest, PodTimings, Simulation};
use benchfold_report::{Exit, Table};
use benchfold_text::safe_line;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::flags::overrides::OverrideFlags;
use crate::input::work::{self, WorkItem, WorkSpec};
use crate::terminal::output::{self, OutputFlag};

const DEFAULT_DURATION: Span = Span::seconds(60);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchfold simulate examples/redis.yaml --duration 5m
  benchfold simulate examples/redis.yaml --faults cluster --seed 7")]
pub(crate) struct Args {
    /// A YAML or JSON file of Scenarios or BenchmarkJobs; - for standard input
    #[arg(required_unless_present = "list_faults")]
    file: Option<PathBuf>,
    #[command(flatten)]
    settings: OverrideFlags,
    /// How long a step's container runs, as in 90s or load=5m; may be repeated [default: 1m, or
    /// half of a shorter timeout]
    #[arg(long, value_name = "[STEP=]TIME", value_parser = parse_duration)]
    duration: Vec<(Option<String>, Span)>,
    /// How long a pod takes to start
    #[arg(long, value_name = "TIME", default_value = "3s")]
    start_up: Span,
    /// Let faults happen: names or groups from --list-faults, or all [without a value:
    /// cluster,api,controller]
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        value_parser = parse_faults,
        num_args = 0..=1,
        default_missing_values = ["cluster", "api", "controller"]
    )]
    faults: Vec<BTreeSet<Fault>>,
    /// List the faults that can be asked for
    #[arg(long, conflicts_with = "file")]
    list_faults: bool,
    /// Decides when and where faults strike; the same seed gives the same answer
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Print all that happens, on standard error
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    output: OutputFlag,
}

fn parse_duration(text: &str) -> Result<(Option<String>, Span), String> {
    match text.split_once('=') {
        Some((step, time)) => Ok((Some(step.to_owned()), time.parse()?)),
        None => Ok((None, text.parse()?)),
    }
}

fn group(fault: Fault) -> &'static str {
    match fault.group() {
        FaultGroup::Workload => "workload",
        FaultGroup::Cluster => "cluster",
        FaultGroup::Api => "api",
        FaultGroup::Controller => "controller",
        FaultGroup::User => "user",
    }
}

fn parse_faults(name: &str) -> Result<BTreeSet<Fault>, String> {
    let names = |fault: &Fault| ["all", group(*fault), fault.name()];
    let named = Fault::ALL.iter().filter(|it| names(it).contains(&name));
    let faults = BTreeSet::from_iter(named.copied());
    (!faults.is_empty()).then_some(faults).ok_or_else(|| {
        let unknown = FieldError::unknown("fault", name, Fault::ALL.iter().flat_map(names));
        format!("{unknown} (--list-faults shows them; a file goes before --faults)")
    })
}

/// The steps that end by themselves, with their timeouts. A standalone BenchmarkJob is one step.
fn steps(item: &WorkItem) -> Vec<(&str, Option<Span>)> {
    match &item.work {
        WorkSpec::Scenario { spec, .. } => {
            let all = spec.all_steps().map(|(step, _)| step);
            let finite = all.filter(|step| !step.service);
            finite.map(|step| (&*step.name, step.timeout)).collect()
        }
        WorkSpec::BenchmarkJob { spec, .. } => vec![(&item.manifest.name, spec.timeout)],
        WorkSpec::Analysis(_) => Vec::new(),
    }
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let Some(file) = &self.file else {
            return self.print_faults().map(|()| Exit::Success);
        };
        let mut items = work::read(file, &self.settings.overrides())?;
        for item in items.extract_if(.., |it| it.is_analysis()) {
            let name = &item.manifest.name;
            output::note(format_args!(
                "note: passing over the Analysis {name}, which has no Jobs"
            ));
        }
        if items.is_empty() {
            return Err(Failure::bad_input(
                "there is no Scenario or BenchmarkJob to simulate",
            ));
        }
        self.check_step_names(&items)?;
        let results: Vec<_> = items.iter().map(|item| self.simulate(item)).collect();
        let items = results.iter().map(SimulationResult::to_json).collect_vec();
        let text = results.iter().map(SimulationResult::to_text).join("\n\n");
        (self.output).print(&json!({"seed": self.seed, "items": items}), text)?;
        // A Run may fail under faults. Only a broken invariant makes the command fail.
        match results.iter().any(|it| it.forecast.violation.is_some()) {
            true => Ok(Exit::Finding),
            false => Ok(Exit::Success),
        }
    }

    fn print_faults(&self) -> Result<()> {
        let (mut items, mut table) = (Vec::new(), Table::new(["GROUP", "FAULT", "WHAT HAPPENS"]));
        for fault in Fault::ALL.iter() {
            let (group, name, description) = (group(*fault), fault.name(), fault.description());
            items.push(json!({"group": group, "name": name, "description": description}));
            table.row([group, name, description]);
        }
        self.output.print(&json!({"items": items}), table)
    }

    fn check_step_names(&self, items: &[WorkItem]) -> Result<()> {
        let known: BTreeSet<_> = items.iter().flat_map(steps).map(|(name, _)| name).collect();
        let mut named = self.duration.iter().filter_map(|(step, _)| step.as_deref());
        let Some(step) = named.find(|step| !known.contains(step)) else {
            return Ok(());
        };
        let unknown = FieldError::unknown("step", step, known);
        Err(Failure::bad_input(format!("--duration: {unknown}")))
    }

    fn simulate(&self, item: &WorkItem) -> SimulationResult {
        let given = |name: Option<&str>| {
            let last = self.duration.iter().rfind(|it| it.0.as_deref() == name);
            last.map(|(_, span)| *span)
        };
        let duration = |(name, timeout): (&str, Option<Span>)| {
            let short = timeout.filter(|timeout| *timeout <= DEFAULT_DURATION);
            let guess = short.map_or(DEFAULT_DURATION, |it| Span::millis(it.as_millis() / 2));
            let span = given(Some(name)).or(given(None)).unwrap_or(guess);
            (name.to_owned(), span)
        };
        let steps: BTreeMap<_, _> = steps(item).into_iter().map(duration).collect();
        let simulation = Simulation {
            manifest: Manifest {
                kind: item.manifest.kind,
                namespace: item.meta().namespace,
                name: item.manifest.name.clone(),
                spec: item.manifest.spec.clone(),
            },
            timings: PodTimings {
                start_up: self.start_up,
                step: steps.values().copied().max().unwrap_or(DEFAULT_DURATION),
                steps,
                spread_percent: 0,
            },
            faults: self.faults.iter().flatten().copied().collect(),
            seed: self.seed,
            trace: self.trace,
        };
        let forecast = simulation.run();
        forecast.trace.iter().for_each(output::note);
        SimulationResult {
            simulation,
            forecast,
        }
    }
}

struct SimulationResult {
    simulation: Simulation,
    forecast: Forecast,
}

fn outcome_name(reason: Option<Reason>) -> String {
    reason.map_or_else(|| Phase::Succeeded.to_string(), |it| it.to_string())
}

fn seconds(span: Span) -> f64 {
    span.as_millis() as f64 / 1000.0
}

fn rounded(span: Span) -> Span {
    Span::seconds((span.as_millis() + 500) / 1000)
}

fn list(mut items: impl ExactSizeIterator<Item = String>) -> String {
    match items.len() {
        0 => "none".to_owned(),
        _ => items.join(", "),
    }
}

/// Breaks a long list after its commas, and indents the rest under its first item.
fn wrap_list(text: &str) -> String {
    const WIDTH: usize = 80;
    let mut lines: Vec<String> = Vec::new();
    for item in text.split_inclusive(", ") {
        match lines.last_mut().filter(|it| it.len() + item.len() <= WIDTH) {
            Some(line) => line.push_str(item),
            None => lines.push(item.to_owned()),
        }
    }
    lines.iter().map(|it| it.trim_end()).join("\n            ")
}

impl SimulationResult {
    fn to_json(&self) -> Value {
        let (manifest, timings) = (&self.simulation.manifest, &self.simulation.timings);
        let forecast = &self.forecast;
        let steps = timings.steps.iter().map(|(name, it)| (name, seconds(*it)));
        let attempts = (forecast.attempts.iter()).map(|(it, count)| (outcome_name(*it), count));
        let faults = forecast.faults.iter().map(|(it, count)| (it.name(), count));
        let status = forecast.status.as_ref();
        json!({
            "kind": manifest.kind,
            "name": manifest.name,
            "phase": status.map(|it| it.phase),
            "reason": status.map(|it| it.reason),
            "message": status.map(|it| &it.message),
            "seconds": seconds(forecast.duration),
            "faultFreeSeconds": seconds(forecast.fault_free_duration),
            "runs": forecast.runs,
            "jobs": forecast.jobs,
            "attempts": BTreeMap::from_iter(attempts),
            "faults": BTreeMap::from_iter(faults),
            "brokenPromise": forecast.violation.as_ref().map(ToString::to_string),
            "assumed": {
                "startUpSeconds": seconds(timings.start_up),
                "stepSeconds": BTreeMap::from_iter(steps),
            },
        })
    }

    fn to_text(&self) -> String {
        let (manifest, timings) = (&self.simulation.manifest, &self.simulation.timings);
        let forecast = &self.forecast;
        let (has_faults, seed) = (!self.simulation.faults.is_empty(), self.simulation.seed);
        let status = forecast.status.as_ref();
        let outcome = status.map_or("deleted".to_owned(), |it| {
            let reason = it.reason.map(|it| format!(" ({it})")).unwrap_or_default();
            format!("{}{reason}: {}", it.phase, it.message)
        });
        let mut takes = rounded(forecast.duration).to_string();
        if has_faults {
            let fault_free = rounded(forecast.fault_free_duration);
            takes += &format!(" ({fault_free} without faults)");
        }
        let mut text = format!("{} {}", manifest.kind, safe_line(&manifest.name));
        let mut line = |label: &str, value: String| {
            text += &format!("\n  {label:8}  {}", wrap_list(&safe_line(value)));
        };
        line("Takes", takes);
        line("Ends", outcome);
        let attempts = forecast.attempts.iter();
        let attempts = attempts.map(|(it, count)| format!("{count} {}", outcome_name(*it)));
        line("Attempts", list(attempts));
        if forecast.runs > 1 {
            line("Runs", forecast.runs.to_string());
        }
        if has_faults {
            let faults = forecast.faults.iter();
            let faults = list(faults.map(|(it, count)| format!("{count} {it}")));
            line("Faults", format!("{faults} (seed {seed})"));
        }
        if let Some(violation) = &forecast.violation {
            let cause = format!("{violation}. This is a bug in Benchfold or its simulator.");
            line("Broken", cause);
        }
        let steps = timings.steps.iter();
        let steps = list(steps.map(|(name, span)| format!("{name} runs for {span}")));
        line("Assumes", format!("{steps} (--duration)"));
        let start_up = timings.start_up;
        let pods = format!("a pod starts in {start_up} (--start-up), and the cluster has room");
        line("", pods);
        text
    }
}
