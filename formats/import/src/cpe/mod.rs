//! Converts CPE's Benchmark to a Scenario of one step.

mod job;
mod location;
mod matrix;
mod merge;
mod nodes;
mod operator;
mod parsers;
mod patterns;
mod pods;
mod render;

use benchfold_events::{FieldPath, Kind, Span};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Result;
use crate::input_object::{InputObject, namespace_or_default, spec_field};
use crate::input_set::{InputSet, Reference};
use crate::json::{non_empty, set_opt};
use crate::output::OutputObject;
use crate::unique_names::UniqueNames;
use matrix::{Axis, Matrix, identifier};
use merge::Merger;
use nodes::NodeSelection;
use operator::Operator;
use parsers::BestMetric;

pub(super) use operator::operator;

const STEP: &str = "benchmark";
/// A Scenario's limits.
const MAX_CELLS: usize = 10_000;
/// CPE tries 100 settings, and runs the best once more.
const AUTO_TUNING_TRIALS: usize = 101;
const MAX_SEARCH_TRIALS: usize = 1000;
const MAX_PARALLELISM: usize = 1000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Benchmark {
    benchmark_operator: Reference,
    benchmark_spec: String,
    #[serde(default)]
    repetition: i32,
    #[serde(default)]
    interval: u32,
    #[serde(default)]
    parser_key: String,
    #[serde(default)]
    track_build_configs: Vec<BuildConfig>,
    #[serde(default)]
    sidecar: bool,
    #[serde(default)]
    iteration_spec: Iterations,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Iterations {
    iterations: Vec<Iteration>,
    configurations: Vec<Iteration>,
    node_selection: Option<NodeSelection>,
    sequential: bool,
    minimize: bool,
}

#[derive(Deserialize)]
struct Iteration {
    name: String,
    #[serde(default)]
    values: Vec<Value>,
    #[serde(default)]
    location: String,
}

#[derive(Deserialize)]
struct BuildConfig {
    name: String,
    kind: Option<String>,
    namespace: Option<String>,
}

pub(super) fn benchmark<'a>(input: &'a InputObject, inputs: &InputSet) -> Result<OutputObject<'a>> {
    let benchmark: Benchmark = input.spec()?;
    let operator = Operator::resolve(input, &benchmark.benchmark_operator, inputs)?;
    let matrix = benchmark.matrix(input)?;
    let mut rendered = render::render(input, &benchmark.benchmark_spec, &matrix)?;
    let nodes = benchmark.iteration_spec.node_selection.as_ref();
    if let Some(nodes) = nodes {
        nodes.add_node_selector(input, &mut rendered.cells)?;
    }
    for cell in &mut rendered.cells {
        pods::fix_templates(input, &mut cell.spec);
    }

    let is_job = operator.runs_jobs() && job::fits_a_step(&rendered.cells);
    let mut step = match is_job {
        true => job::step(input, &mut rendered.cells)?,
        false => json!({}),
    };
    let mut merger = Merger::new(&matrix, &rendered);
    if is_job {
        step["template"] = merger.at("/template", "template");
    } else {
        step["resource"] = operator.resource(input, merger.at("", "spec"));
    }
    let (results, best_metric) =
        parsers::choose(input, &benchmark.parser_key, &benchmark.benchmark_spec);
    set_opt(&mut step, "results", results);
    step["name"] = STEP.into();

    let mut spec = json!({"steps": [step]});
    if !merger.tables.is_empty() {
        input.note(&spec_field("benchmarkSpec"), "where our templates cannot work a value out, it is in a table in `parameters`; a new value of an axis needs an entry there");
        spec["parameters"] = merger.tables.into();
    }
    let best = benchmark.best(input, &matrix, best_metric);
    // In a Scenario the last axis changes fastest, and in CPE the first.
    let axes = matrix.0.iter().rev().map(|it| it.to_spec(best.is_some()));
    set_opt(&mut spec, "matrix", non_empty(axes.collect()));
    set_opt(
        &mut spec,
        "search",
        best.as_ref().and_then(|_| benchmark.search(input, &matrix)),
    );
    set_opt(&mut spec, "best", best);
    set_opt(&mut spec, "tuning", nodes.and_then(|it| it.tuning(input)));
    set_opt(&mut spec, "triggers", benchmark.triggers(input, &matrix));
    let repetitions = Some(benchmark.repetition).filter(|count| *count > 1);
    set_opt(&mut spec, "repetitions", repetitions);
    let parallelism = benchmark.parallelism(input, &matrix);
    set_opt(&mut spec, "parallelism", parallelism);
    if benchmark.interval > 0 {
        spec["pause"] = Span::seconds(benchmark.interval.into()).to_string().into();
    }
    if benchmark.sidecar {
        let message = "CPE does not use it, and it is left out";
        input.note(&spec_field("sidecar"), message);
    }
    Ok(OutputObject::new(input, Kind::Scenario, spec))
}

fn iteration_spec() -> FieldPath {
    spec_field("iterationSpec")
}

impl Benchmark {
    fn matrix(&self, input: &InputObject) -> Result<Matrix> {
        let spec = &self.iteration_spec;
        let mut axes = Vec::new();
        for (field, list, is_configuration) in [
            ("iterations", &spec.iterations, false),
            ("configurations", &spec.configurations, true),
        ] {
            for (index, iteration) in list.iter().enumerate() {
                let (name, values) = (&iteration.name, &iteration.values);
                let path = iteration_spec().field(field).item(index);
                if !iteration.location.is_empty() {
                    input.warn(&path.field("location"), format!("CPE does not read it, and it is left out; the values reach the job only where the template has `{{{{ .{name} }}}}`"));
                }
                if values.is_empty() {
                    let message = format!("the axis `{name}` has no values, and is left out");
                    input.warn(&path, message);
                    continue;
                }
                let text = |it: &Value| it.as_str().map_or_else(|| it.to_string(), str::to_owned);
                let axis = Axis::new(name, values.iter().map(text).collect(), is_configuration);
                if axis.name != *name {
                    let name = &axis.name;
                    let message =
                        format!("this axis is called `{name}`, so that expressions can name it");
                    input.note(&path, message);
                }
                axes.push(axis);
            }
        }
        axes.extend(spec.node_selection.as_ref().map(|nodes| nodes.axis(input)));
        let matrix = Matrix(axes);
        if matrix.cells() > MAX_CELLS {
            let cause =
                format!("has more combinations than the limit of {MAX_CELLS}; split the Benchmark");
            return Err(input.error(&iteration_spec(), cause));
        }
        Ok(matrix)
    }

    /// CPE optimises only over `configurations`, not `iterations`.
    fn best(&self, input: &InputObject, matrix: &Matrix, best_metric: BestMetric) -> Option<Value> {
        matrix.0.iter().find(|axis| axis.is_configuration)?;
        let path = iteration_spec().field("configurations");
        let minimize = self.iteration_spec.minimize;
        let better = if minimize { "lower" } else { "higher" };
        match best_metric {
            Ok(metric) => {
                input.note(&path, format!("the best is the one with the {better} mean of `{metric}`, and a trial without that metric fails; see `best`"));
                Some(json!({"step": STEP, "metric": metric, "better": better}))
            }
            Err(example) => {
                input.warn(&path, format!("the metric's name depends on the output, so no best is chosen; add `optimize: true` to these axes, and `best: {{step: {STEP}, metric: {example}, better: {better}}}`"));
                None
            }
        }
    }

    /// CPE searches only if the node profile is `auto-tuned`, and then once for each job.
    fn search(&self, input: &InputObject, matrix: &Matrix) -> Option<Value> {
        let nodes = self.iteration_spec.node_selection.as_ref();
        nodes.filter(|it| it.is_auto_tuned())?;
        let iterations = matrix.0.iter().filter(|it| !it.is_configuration);
        let builds = if self.track_build_configs.is_empty() {
            1
        } else {
            2
        };
        let searches = builds * iterations.map(|it| it.values.len()).product::<usize>();
        let trials = (searches * AUTO_TUNING_TRIALS).min(MAX_SEARCH_TRIALS);
        let repetitions = usize::try_from(self.repetition).unwrap_or(1).max(1);
        // With too many iterations for a search each, all cells are run.
        (trials / searches > 2 * repetitions).then(|| {
            input.note(&iteration_spec().field("nodeSelection"), format!("`auto-tuned` becomes a search among the profiles and the configurations, in at most {trials} trials; see `search`"));
            json!({"trials": trials})
        })
    }

    /// Unless `sequential`, CPE starts every job at once but the first cell's later repetitions.
    fn parallelism(&self, input: &InputObject, matrix: &Matrix) -> Option<usize> {
        let repetitions = usize::try_from(self.repetition).unwrap_or(1).max(1);
        let at_once = ((matrix.cells() - 1).saturating_mul(repetitions) + 1).min(MAX_PARALLELISM);
        let spec = &self.iteration_spec;
        if spec.sequential || spec.node_selection.is_some() || at_once == 1 {
            return None;
        }
        input.note(&iteration_spec(), format!("it is not `sequential`, so {at_once} trials run at once and may disturb each other; see `parallelism`"));
        Some(at_once)
    }

    fn triggers(&self, input: &InputObject, matrix: &Matrix) -> Option<Vec<Value>> {
        let mut triggers: Vec<Value> = Vec::new();
        for (index, config) in self.track_build_configs.iter().enumerate() {
            let (name, namespace) = (&config.name, &config.namespace);
            let path = spec_field("trackBuildConfigs").item(index);
            let kind = config.kind.as_deref().unwrap_or_default();
            if !matches!(kind, "" | "BuildConfig") {
                input.warn(&path, format!("the {kind} `{name}` cannot start Runs, and is left out; see `triggers` for what can"));
                continue;
            }
            if namespace_or_default(namespace) != namespace_or_default(&input.namespace) {
                input.warn(&path, format!("references cannot cross namespaces; move the Scenario to `{}`, where the BuildConfig `{name}` is", namespace_or_default(namespace)));
            }
            let is_taken = |name: &str| {
                let name = identifier(name);
                matrix.0.iter().any(|axis| axis.name == name)
                    || triggers.iter().any(|it| it["parameter"] == name)
            };
            let mut names = UniqueNames::default();
            let free = std::iter::repeat_with(|| names.claim("image")).find(|it| !is_taken(it));
            let parameter = identifier(&free.unwrap_or_default());
            input.warn(&path, format!("a Run needs a completed build of `{name}`, and compares it with the one before; write `{{{{ {parameter} }}}}` for its image in the step, and give the controller the right to read Builds"));
            triggers.push(json!({"kind": "BuildConfig", "name": name, "parameter": parameter}));
        }
        non_empty(triggers)
    }
}
