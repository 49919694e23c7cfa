//! Finds parameters that no template reads. A typo there would measure the wrong thing.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{Build, FieldError, FieldPath, Quantity, ScenarioSpec, Step, TemplateUsage};
use serde_json::json;

/// Shorter names are all one typo apart.
const MIN_TYPO_LENGTH: usize = 3;
/// Looking for a typo takes time for each pair of names.
const MAX_COMPARED: usize = 100;

struct ParameterUses<'a> {
    spec: &'a ScenarioSpec,
    /// The steps that have a build or a cell, each with its template or manifest.
    steps: Vec<(&'a Step, TemplateUsage)>,
    /// The builds' own parameters, the queries and the history.
    others: TemplateUsage,
}

/// Refuses a value that seems meant for a parameter which then keeps its default.
pub(super) fn check(spec: &ScenarioSpec) -> Result<(), FieldError> {
    if spec.builds.is_empty() && spec.cell_names().next().is_none() || spec.bisect.is_some() {
        return Ok(());
    }
    let uses = ParameterUses::of(spec);
    let axes = BTreeSet::from_iter(spec.cell_names());
    let defaults = spec.parameters.0.keys();
    let defaults = defaults.filter(|name| !axes.contains(name) && uses.is_read(name));
    let defaults = Vec::from_iter(defaults.map(String::as_str).take(MAX_COMPARED));
    let mut setters = BTreeMap::<_, usize>::new();
    for name in spec.builds.iter().flat_map(|it| it.parameters.0.keys()) {
        *setters.entry(name).or_default() += 1;
    }
    let builds_differ = setters.keys().any(|name| uses.is_read(name));
    for UnusedValue { name, path, build } in uses.unused().take(MAX_COMPARED) {
        let is_unset = |it: &&str| build.is_none_or(|build| !build.parameters.0.contains_key(*it));
        let unset = Vec::from_iter(defaults.iter().copied().filter(is_unset));
        let is_triggered = spec.triggers.iter().any(|it| it.parameter() == name);
        // A parameter that every build sets may be just a label, or be for a definition's queries.
        let has_definition = spec.analysis.iter().any(|it| it.definition.is_some());
        let is_label =
            setters.get(name) == Some(&spec.builds.len()) && (builds_differ || has_definition);
        let is_needed = build.is_some() && !is_triggered && !is_label;
        // An axis may well be `cpu` beside `cpu_limit`, and its cells show that nothing changes.
        let intended = match build {
            Some(_) => intended(name, &unset),
            None => typo_of(name, &unset),
        };
        let remedy = match (uses.overriding_step(name), intended) {
            (Some(_), _) if build.is_some() => "set it in one place".to_owned(),
            (None, Some(intended)) => format!("did you mean `{intended}`?"),
            (None, None) if is_needed && !unset.is_empty() => {
                format!("remove it, or name one of: {}", unset.join(", "))
            }
            _ => continue,
        };
        let path = match is_triggered {
            true => FieldPath::spec().field("triggers"),
            false => path,
        };
        return Err(path.error(format!("{}; {remedy}", uses.why_unused(name))));
    }
    Ok(())
}

/// The one of `names` that `name` is a typo or another form of, as `img` is of `image`.
fn intended<'a>(name: &str, names: &[&'a str]) -> Option<&'a str> {
    let abbreviates = |short: &str, long: &str| {
        let mut letters = long.chars();
        let is_word = long.split(['_', '-', '.']).any(|it| it == short);
        short.len() >= MIN_TYPO_LENGTH
            && (is_word
                || short.chars().next() == long.chars().next()
                    && short.chars().all(|it| letters.any(|other| other == it)))
    };
    let is_form = |it: &&str| abbreviates(name, it) || abbreviates(it, name);
    typo_of(name, names).or_else(|| names.iter().copied().find(is_form))
}

fn typo_of<'a>(name: &str, names: &[&'a str]) -> Option<&'a str> {
    FieldError::nearest(name, names.iter().copied()).filter(|_| name.len() >= MIN_TYPO_LENGTH)
}

/// A warning for each value of a valid spec that does not reach a template.
pub fn spec_warnings(spec: &ScenarioSpec) -> Vec<FieldError> {
    let uses = ParameterUses::of(spec);
    let unused = uses.unused();
    let unused = unused.map(|it| it.path.error(uses.why_unused(it.name)));
    unused
        .chain(defaults_outside_trials(spec))
        .chain(unsubstituted(spec))
        .chain(only_ends(spec))
        .collect()
}

/// An axis, or the first build's parameter of that name, that changes nothing.
struct UnusedValue<'a> {
    name: &'a String,
    path: FieldPath,
    build: Option<&'a Build>,
}

impl<'a> ParameterUses<'a> {
    fn of(spec: &'a ScenarioSpec) -> Self {
        let usage = |it: &'a Step| (it, it.usage());
        let others = spec.setup.iter().chain(&spec.teardown);
        let others = others.filter(|it| !it.for_each.is_empty());
        let builds = Vec::from_iter(spec.builds.iter().map(|it| (&it.parameters, &it.commit)));
        Self {
            spec,
            steps: spec.steps.iter().chain(others).map(usage).collect(),
            others: TemplateUsage::of([&json!([builds, spec.analysis, spec.history])]),
        }
    }

    /// The steps that have `name` in an expression, and whether each has its own value for it.
    fn steps_using(&self, name: &str) -> impl Iterator<Item = (&'a str, bool)> {
        let using = (self.steps.iter()).filter(move |(_, usage)| usage.get(name).is_some());
        using.map(move |(step, _)| (&*step.name, step.parameters.0.contains_key(name)))
    }

    fn is_read(&self, name: &str) -> bool {
        self.others.get(name).is_some()
            || self.spec.tuning.iter().any(|it| it.axis == name)
            || self.steps.iter().any(|(step, _)| step.is_for_each(name))
            || self.steps_using(name).any(|(_, overrides)| !overrides)
    }

    fn overriding_step(&self, name: &str) -> Option<&'a str> {
        self.steps_using(name).next().map(|(step, _)| step)
    }

    fn why_unused(&self, name: &str) -> String {
        match self.overriding_step(name) {
            Some(step) => format!("step {step} overrides `{name}`, so this value changes nothing"),
            None => format!("no step's template reads `{name}`, so its value changes nothing"),
        }
    }

    fn unused(&self) -> impl Iterator<Item = UnusedValue<'a>> {
        let axes = self.spec.matrix.iter().enumerate();
        let axes = axes.map(|(index, axis)| UnusedValue {
            name: &axis.name,
            path: FieldPath::spec().field("matrix").item(index).field("name"),
            build: None,
        });
        let load = self.spec.capacity.iter().map(|it| UnusedValue {
            name: &it.parameter,
            path: FieldPath::spec().field("capacity").field("parameter"),
            build: None,
        });
        let builds = self.spec.builds.iter().enumerate();
        let of_builds = builds.flat_map(|(index, build)| {
            let path = FieldPath::spec().field("builds").item(index);
            let path = path.field("parameters");
            build.parameters.0.keys().map(move |name| UnusedValue {
                name,
                path: path.field(name),
                build: Some(build),
            })
        });
        let mut reported = BTreeSet::new();
        (axes.chain(load).chain(of_builds))
            .filter(move |it| reported.insert(it.name) && !self.is_read(it.name))
    }
}

/// A warning for each setup or teardown step that gets a default, where the trials get other values.
fn defaults_outside_trials(spec: &ScenarioSpec) -> impl Iterator<Item = FieldError> {
    let axes = spec.matrix.iter().map(|it| (&it.name, &*it.name));
    let of_builds = spec.builds.iter().flat_map(|it| it.parameters.0.keys());
    let varied = BTreeMap::from_iter(axes.chain(of_builds.map(|it| (it, Step::BUILD))));
    let steps = spec.all_steps();
    let steps = steps.filter(|(step, _)| spec.steps.iter().all(|it| it.name != step.name));
    steps.filter_map(move |(step, path)| {
        let usage = step.usage();
        let (name, axis) = varied.iter().find(|(name, axis)| {
            usage.get(name).is_some() && !step.is_for_each(axis) && !step.parameters.0.contains_key(**name)
        })?;
        Some(path.error(format!(
            "it runs with the default of `{name}`, and the trials with other values; add `{axis}` to its `forEach`, or set `{name}` in its `parameters`"
        )))
    })
}

/// A warning for each range such as `{from: 0.0, to: 1.0}`. A cluster keeps no trace of its decimals.
fn only_ends(spec: &ScenarioSpec) -> impl Iterator<Item = FieldError> {
    let ranges = spec.matrix.iter().enumerate().filter_map(|(at, axis)| {
        let range = axis.range.filter(|it| it.step.is_none())?;
        Some((
            range.from,
            range.to,
            FieldPath::spec().field("matrix").item(at).field("range"),
            "step",
        ))
    });
    let loads = spec
        .capacity
        .iter()
        .filter(|it| it.resolution.iter().all(Quantity::is_percentage));
    let loads = loads.map(|it| {
        (
            it.from,
            it.to,
            FieldPath::spec().field("capacity"),
            "resolution",
        )
    });
    let short = ranges
        .chain(loads)
        .filter(|(from, to, ..)| from.fract() == 0.0 && to - from == 1.0);
    short.map(|(from, to, path, step)| {
        path.error(format!("has only the whole numbers {from} and {to}; for those between, give a `{step}` such as 0.1"))
    })
}

/// A warning for each value that has `{{` in a field where expressions are not evaluated.
fn unsubstituted(spec: &ScenarioSpec) -> impl Iterator<Item = FieldError> {
    let of_steps = spec.all_steps().map(|(it, path)| (&it.parameters, path));
    let maps = std::iter::once((&spec.parameters, FieldPath::spec())).chain(of_steps);
    let parameters = maps.flat_map(|(all, path)| {
        let path = path.field("parameters");
        all.0
            .iter()
            .map(move |(name, value)| (value.to_string(), path.field(name)))
    });
    let axes = spec.matrix.iter().enumerate().map(|(index, axis)| {
        let path = FieldPath::spec().field("matrix").item(index);
        (json!(axis.values).to_string(), path.field("values"))
    });
    let cause =
        "`{{ }}` stays as it is here; expressions work in templates and in a build's parameters";
    let braced = parameters.chain(axes).filter(|it| it.0.contains("{{"));
    braced.map(move |(_, path)| path.error(cause))
}
