//! CPE's Benchmark, as a Scenario of one step.

mod job;
mod location;
mod matrix;
mod merge;
mod nodes;
mod operator;
mod parsers;
mod pods;
mod render;

use benchfold_events::{Kind, Place, Span};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::ImportError;
use crate::input_object::{Source, or_default};
use crate::input_set::{Reference, Sources};
use crate::json::{non_empty, put};
use crate::output::Converted;
use crate::unique_names::Names;
use matrix::{Axis, Matrix, identifier};
use merge::Merger;
use nodes::NodeSelection;
use operator::Operator;

pub(super) use operator::operator;

const STEP: &str = "benchmark";
/// A Scenario's limits.
const MOST_CELLS: usize = 10_000;
const MOST_PARALLEL: usize = 1000;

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

pub(super) fn benchmark<'a>(
    source: &'a Source,
    sources: &Sources,
) -> Result<Converted<'a>, ImportError> {
    let benchmark: Benchmark = source.spec()?;
    let operator = Operator::of(source, &benchmark.benchmark_operator, sources)?;
    let matrix = benchmark.matrix(source)?;
    let mut rendered = render::render(source, &benchmark.benchmark_spec, &matrix)?;
    let nodes = benchmark.iteration_spec.node_selection.as_ref();
    if let Some(nodes) = nodes {
        nodes.pin(source, &mut rendered.cells)?;
    }
    for cell in &mut rendered.cells {
        pods::mend(source, &mut cell.spec);
    }

    let is_job = operator.runs_jobs() && job::fits_a_step(&rendered.cells);
    let mut step = if is_job {
        job::step(source, &mut rendered.cells)?
    } else {
        json!({})
    };
    let mut merger = Merger::new(&matrix, &rendered);
    if is_job {
        step["template"] = merger.at("/template", "template");
    } else {
        step["resource"] = operator.resource(source, merger.at("", "spec"));
    }
    let reading = parsers::reading(source, &benchmark.parser_key, &benchmark.benchmark_spec);
    let results = reading.parser.map(|parser| json!({"parser": parser}));
    put(&mut step, "results", results);
    step["name"] = STEP.into();

    let mut spec = json!({"steps": [step]});
    if !merger.tables.is_empty() {
        source.note(&Place::spec().field("benchmarkSpec"), "where our templates cannot work a value out, it is in a table in `parameters`; a new value of an axis needs an entry there");
        spec["parameters"] = merger.tables.into();
    }
    let best = benchmark.best(source, &matrix, reading.headline);
    // Here the last axis changes fastest.
    let axes = matrix.0.iter().rev().map(|axis| axis.ours(best.is_some()));
    put(&mut spec, "matrix", non_empty(axes.collect()));
    put(&mut spec, "best", best);
    put(&mut spec, "tuning", nodes.and_then(|it| it.tuning(source)));
    put(&mut spec, "triggers", benchmark.triggers(source, &matrix));
    let repetitions = Some(benchmark.repetition).filter(|count| *count > 1);
    put(&mut spec, "repetitions", repetitions);
    let parallelism = benchmark.parallelism(source, &matrix);
    put(&mut spec, "parallelism", parallelism);
    if benchmark.interval > 0 {
        spec["pause"] = Span::seconds(benchmark.interval.into()).to_string().into();
    }
    if benchmark.sidecar {
        source.note(
            &Place::spec().field("sidecar"),
            "CPE does not use it, and it is left out",
        );
    }
    Ok(Converted::new(source, Kind::Scenario, spec))
}

fn iteration_spec() -> Place {
    Place::spec().field("iterationSpec")
}

impl Benchmark {
    fn matrix(&self, source: &Source) -> Result<Matrix, ImportError> {
        let spec = &self.iteration_spec;
        let mut axes = Vec::new();
        for (field, list, is_configuration) in [
            ("iterations", &spec.iterations, false),
            ("configurations", &spec.configurations, true),
        ] {
            for (index, iteration) in list.iter().enumerate() {
                let (name, values) = (&iteration.name, &iteration.values);
                let place = iteration_spec().field(field).item(index);
                if !iteration.location.is_empty() {
                    source.warn(&place.field("location"), format!("CPE does not read it, and it is left out; the values reach the job only where the template has `{{{{ .{name} }}}}`"));
                }
                let text = |value: &Value| {
                    value
                        .as_str()
                        .map_or_else(|| value.to_string(), str::to_owned)
                };
                let axis = Axis::new(name, values.iter().map(text).collect(), is_configuration);
                if values.is_empty() {
                    source.warn(
                        &place,
                        format!("the axis `{name}` has no values, and is left out"),
                    );
                    continue;
                }
                if axis.name != *name {
                    source.note(
                        &place,
                        format!(
                            "this axis is called `{}`, so that expressions can name it",
                            axis.name
                        ),
                    );
                }
                axes.push(axis);
            }
        }
        axes.extend(spec.node_selection.as_ref().map(|nodes| nodes.axis(source)));
        let matrix = Matrix(axes);
        if matrix.cells() > MOST_CELLS {
            return Err(source.refuse(iteration_spec().problem(format!(
                "has more combinations than the limit of {MOST_CELLS}; split the Benchmark"
            ))));
        }
        Ok(matrix)
    }

    /// Only configurations compete.
    fn best(
        &self,
        source: &Source,
        matrix: &Matrix,
        headline: Result<&str, &str>,
    ) -> Option<Value> {
        matrix.0.iter().find(|axis| axis.is_configuration)?;
        let place = iteration_spec().field("configurations");
        let minimize = self.iteration_spec.minimize;
        let better = if minimize { "lower" } else { "higher" };
        match headline {
            Ok(metric) => {
                source.note(&place, format!("the best is the one with the {better} mean of `{metric}`, and a trial without that metric fails; see `best`"));
                Some(json!({"step": STEP, "metric": metric, "better": better}))
            }
            Err(example) => {
                source.warn(&place, format!("the metric's name depends on the output, so no best is chosen; add `optimize: true` to these axes, and `best: {{step: {STEP}, metric: {example}, better: {better}}}`"));
                None
            }
        }
    }

    /// CPE starts every job at once, but for the first cell's later repetitions.
    fn parallelism(&self, source: &Source, matrix: &Matrix) -> Option<usize> {
        let repetitions = usize::try_from(self.repetition).unwrap_or(1).max(1);
        let at_once = ((matrix.cells() - 1).saturating_mul(repetitions) + 1).min(MOST_PARALLEL);
        if self.iteration_spec.sequential
            || self.iteration_spec.node_selection.is_some()
            || at_once == 1
        {
            return None;
        }
        source.note(&iteration_spec(), format!("it is not `sequential`, so {at_once} trials run at once and may disturb each other; see `parallelism`"));
        Some(at_once)
    }

    fn triggers(&self, source: &Source, matrix: &Matrix) -> Option<Vec<Value>> {
        let mut triggers: Vec<Value> = Vec::new();
        for (index, config) in self.track_build_configs.iter().enumerate() {
            let (name, namespace) = (&config.name, &config.namespace);
            let place = Place::spec().field("trackBuildConfigs").item(index);
            let kind = config.kind.as_deref().unwrap_or_default();
            if !matches!(kind, "" | "BuildConfig") {
                source.warn(&place, format!("the {kind} `{name}` cannot start Runs, and is left out; see `triggers` for what can"));
                continue;
            }
            if or_default(namespace) != or_default(&source.namespace) {
                source.warn(&place, format!("references cannot cross namespaces; move the Scenario to `{}`, where the BuildConfig `{name}` is", or_default(namespace)));
            }
            let is_taken = |name: &str| {
                let name = identifier(name);
                matrix.0.iter().any(|axis| axis.name == name)
                    || triggers.iter().any(|it| it["parameter"] == name)
            };
            let mut names = Names::default();
            let free = std::iter::repeat_with(|| names.unused("image")).find(|it| !is_taken(it));
            let parameter = identifier(&free.unwrap_or_default());
            source.warn(&place, format!("a Run needs a completed build of `{name}`, and compares it with the one before; write `{{{{ {parameter} }}}}` for its image in the step, and give the controller the right to read Builds"));
            triggers.push(json!({"kind": "BuildConfig", "name": name, "parameter": parameter}));
        }
        non_empty(triggers)
    }
}
