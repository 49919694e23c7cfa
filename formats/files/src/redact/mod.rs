//! Redaction, which the docs call hiding: only names, numbers and keywords stay.
//!
//! The machine must make the same decisions on redacted objects as on the originals. So equal
//! values get equal pseudonyms, and a spec keeps its fingerprint and whether it is valid.

mod keywords;
mod messages;
mod metric_names;
mod report;
mod rules;
mod specs;

use std::collections::{BTreeSet, HashMap};
use std::iter::zip;

use benchfold_core::Entry;
use benchfold_events::json::fields;
use benchfold_events::{
    Action, Event, Fingerprint, HistoryOverrides, Object, Outcome, Overrides, Quantity, Results,
    keys,
};
use benchfold_machine::{Controller, as_text, render_history};
use itertools::Itertools;
use regex::{Regex, regex};
use serde_json::{Value, json};

pub use messages::safe_prefix;
pub use report::{ReportRedactor, redact_arguments, redact_name, redact_urls};
use rules::{Rule, walk};

/// What stands in for a hidden value.
pub const HIDDEN: &str = "[hidden]";
/// Bounds the memory of an export that follows a controller.
const MAX_MESSAGES: usize = 100_000;
/// What a query can name besides parameters.
const BUILT_IN_VARIABLES: [&str; 5] = ["build", "namespace", "run", "scenario", "window"];
/// The branches that Benchfold names itself.
const DEFAULT_BRANCHES: [&str; 2] = ["main", "one-off"];
/// Our labels and annotations whose values are names or numbers.
const PUBLIC_KEYS: [&str; 12] = [
    keys::ACCEPT,
    keys::AGENT,
    keys::ATTEMPT,
    keys::HEARTBEAT,
    keys::HOLDER,
    keys::INDEX,
    keys::OWNER_UID,
    keys::PARSED_CONTAINER,
    keys::RUN,
    keys::SCENARIO,
    keys::START_AT,
    keys::STEP,
];

/// Captures the variable with which a query's `{{ … }}` begins, and that variable's first word.
fn query_variable() -> &'static Regex {
    regex!(r"\{\{+\s*(([a-zA-Z_]\w*)[\w.-]*)")
}

#[derive(Default)]
pub(crate) struct Redactor {
    pseudonyms: HashMap<String, usize>,
    /// Maps the digest of each value of [`keys::RERUN`] to the digest of its pseudonym.
    reruns: HashMap<String, Fingerprint>,
    /// Maps each message to how the machine words it when it has seen only redacted records.
    messages: HashMap<String, String>,
    parameters: BTreeSet<String>,
    /// For some of them, the ends between which numbers stay, as a range or a strategy works with those.
    numeric: HashMap<String, Vec<(f64, f64)>>,
    /// The names of the steps of Scenarios that investigate.
    steps: BTreeSet<String>,
    /// The suites, branches, testbeds and commits that are known not to come from a parameter.
    places: BTreeSet<String>,
    metrics: metric_names::MetricNames,
    validator: specs::Validator,
}

impl Redactor {
    /// Collects the names of parameters, metrics and places. An earlier record may use them.
    pub(crate) fn collect_names(&mut self, entry: &Entry<Controller>) {
        // When following a log, a definition may come before whatever names its arguments.
        let is_definition = matches!(
            entry,
            Entry::Event(Event::Observed(Object::AnalysisDefinition(_)))
        );
        // A Scenario's name is its default suite.
        if let Entry::Event(Event::Observed(Object::Scenario(it))) = entry {
            self.places.insert(it.meta.name.clone());
            let spec = it
                .spec
                .get()
                .into_iter()
                .filter(|it| it.investigate.is_some());
            (self.steps).extend(spec.flat_map(|it| &it.steps).map(|it| it.name.clone()));
        }
        if let Entry::Event(Event::Observed(Object::Run(it))) = entry {
            self.places
                .extend(it.spec.get().ok().and_then(|it| it.copy_of.clone()));
        }
        if let Entry::Event(Event::Observed(object))
        | Entry::Reply {
            outcome: Outcome::Done(object) | Outcome::Exists(object),
            ..
        } = entry
        {
            self.collect_numeric(object);
        }
        let mut collect = |rule, it: &mut Value| match (rule, it) {
            (Rule::Parameters, Value::Object(it)) => self.parameters.extend(it.keys().cloned()),
            (Rule::ParameterName, Value::String(it)) => self.parameters.extend([it.clone()]),
            (Rule::Axis, axis) => self
                .parameters
                .extend(axis["name"].as_str().map(str::to_owned)),
            (Rule::Metric, Value::String(it)) => self.metrics.collect(it),
            (Rule::Place, Value::String(it)) if !it.contains("{{") => {
                self.places.extend([it.clone()])
            }
            (Rule::Query, Value::String(it)) if is_definition => {
                let names = query_variable().captures_iter(it);
                self.parameters.extend(names.map(|it| it[2].to_owned()));
            }
            _ => {}
        };
        walk(&mut json!(entry), "Entry", &mut collect);
    }

    fn collect_numeric(&mut self, object: &Object) -> Option<()> {
        let spec = match object {
            Object::Scenario(it) => it.spec.get().ok()?,
            Object::Run(it) => &it.spec.get().ok()?.scenario,
            _ => return None,
        };
        let has_any = spec.is_adaptive() || spec.matrix.iter().any(|it| it.range.is_some());
        has_any
            .then(|| self.validator.check(&object.meta().name, spec))?
            .ok()?;
        let mut keep = |name: &String, ends: (f64, f64)| {
            let known = self.numeric.entry(name.clone()).or_default();
            known.extend((!known.contains(&ends)).then_some(ends));
        };
        (spec.capacity.iter()).for_each(|it| keep(&it.parameter, (it.from, it.to)));
        for (axis, is_searched) in spec.searched_axes() {
            let listed = axis.values.iter().filter(|_| is_searched).map(number_of);
            let listed = listed.collect::<Option<Vec<_>>>().unwrap_or_default();
            let ends = listed.into_iter().minmax().into_option();
            let ends = ends.or(axis.range.map(|it| (it.from, it.to)));
            ends.into_iter().for_each(|it| keep(&axis.name, it));
        }
        Some(())
    }

    /// The value of the parameter with this name.
    fn redact_parameter(&mut self, name: &str, value: &Value) -> Value {
        let is_within = |(all, it): (&Vec<(f64, f64)>, f64)| {
            all.iter().any(|ends| (ends.0..=ends.1).contains(&it))
        };
        match self
            .numeric
            .get(name)
            .zip(number_of(value))
            .is_some_and(is_within)
        {
            true => value.clone(),
            false => self.pseudonym(&as_text(value)).into(),
        }
    }

    /// Returns `None` only if a rule gives a value that its field cannot hold.
    pub(crate) fn redact(&mut self, mut entry: Entry<Controller>) -> Option<Entry<Controller>> {
        if let Entry::Event(Event::Observed(object))
        | Entry::Reply {
            outcome: Outcome::Done(object) | Outcome::Exists(object),
            ..
        } = &mut entry
        {
            self.prepare(object);
        }
        from_value(&self.redact_value(json!(entry), "Entry"))
    }

    pub(crate) fn redact_action(&mut self, action: &Action) -> Option<Action> {
        from_value(&self.redact_value(json!(action), "Action"))
    }

    /// Maps each string in `original` to the one at the same path in `redacted`, for later records.
    pub(crate) fn learn_messages(&mut self, original: &Value, redacted: &Value) {
        match (original, redacted) {
            (Value::String(original), Value::String(redacted)) => {
                if self.messages.len() >= MAX_MESSAGES {
                    self.messages.clear();
                }
                self.messages.insert(original.clone(), redacted.clone());
            }
            (Value::Array(original), Value::Array(redacted)) => {
                zip(original, redacted).for_each(|(from, to)| self.learn_messages(from, to))
            }
            (Value::Object(original), _) => {
                (original.iter()).for_each(|(at, it)| self.learn_messages(it, &redacted[at]))
            }
            _ => {}
        }
    }

    fn prepare(&mut self, object: &mut Object) {
        self.validator.prepare(object);
        render_history(object);
        if let Some(original) = object.meta().annotation(keys::RERUN) {
            let [from, to] = [original, &self.pseudonym(original)].map(Fingerprint::of);
            self.reruns.insert(from.to_string(), to);
        }
    }

    fn redact_value(&mut self, mut value: Value, name: &str) -> Value {
        walk(&mut value, name, &mut |rule, it| self.apply(rule, it));
        value
    }

    fn apply(&mut self, rule: Rule, value: &mut Value) {
        let text = value.as_str().unwrap_or(HIDDEN);
        *value = match rule {
            Rule::Keep | Rule::ParameterName => return,
            Rule::Redact if keywords::is_keyword(text.trim()) => text.trim().into(),
            Rule::Redact if let Some(known) = self.messages.get(text) => json!(known),
            // A series of the same name loses its metric, which an indicator is found by.
            Rule::Indicator
                if let Some(known) = self.messages.get(text)
                    && !known.ends_with(HIDDEN) =>
            {
                json!(known)
            }
            Rule::Redact => HIDDEN.into(),
            Rule::FieldError => keywords::redact_field_error(text).into(),
            Rule::Replace(valid) => valid.into(),
            Rule::Artifacts(names) => {
                let mut starts = [text.len()]
                    .into_iter()
                    .chain(text.rmatch_indices('/').map(|it| it.0));
                format!("{HIDDEN}{}", starts.nth(names).map_or("", |at| &text[at..])).into()
            }
            Rule::Digest(start) => format!("{start}{}", Fingerprint::of(text)).into(),
            Rule::Metric => self.metrics.redact(text).into(),
            Rule::Series => match text.split_once('/').filter(|it| self.steps.contains(it.0)) {
                Some((step, _)) => format!("{step}/{HIDDEN}").into(),
                None => HIDDEN.into(),
            },
            Rule::Place | Rule::RenderedPlace
                if self.places.contains(text) || DEFAULT_BRANCHES.contains(&text) =>
            {
                return;
            }
            Rule::Pseudonym | Rule::Label | Rule::Unit | Rule::Place | Rule::RenderedPlace => {
                self.pseudonym(&as_text(value)).into()
            }
            Rule::Parameters => fields(value)
                .map(|(name, it)| (name, self.redact_parameter(name, it)))
                .collect(),
            Rule::Axis => {
                let name = as_text(&value["name"]);
                return values_of(value).for_each(|it| *it = self.redact_parameter(&name, it));
            }
            Rule::Labels => fields(value)
                .map(|(key, it)| self.redact_label(key, &as_text(it)))
                .collect(),
            Rule::Template => specs::redact_template(value),
            Rule::Manifest => specs::redact_manifest(value),
            Rule::Query => self.redact_query(text).into(),
            Rule::Indicator => self.redact_indicator(text).into(),
            Rule::Image => match text.rsplit_once("sha256:") {
                Some((_, digest)) => format!("{HIDDEN}@sha256:{digest}").into(),
                None => HIDDEN.into(),
            },
            Rule::Rerun => self.reruns.get(text).map_or(json!(text), |it| json!(it)),
        };
    }

    /// `hidden-N`, with the same N for equal texts. A build made by several triggers is named by a
    /// list of their builds, so each item of a list gets its own pseudonym.
    fn pseudonym(&mut self, text: &str) -> String {
        if keywords::is_keyword(text) {
            return text.to_owned();
        }
        let mut parts = text.split(", ").map(|part| {
            let next = self.pseudonyms.len() + 1;
            let number = self.pseudonyms.entry(part.to_owned()).or_insert(next);
            format!("hidden-{number}")
        });
        parts.join(", ")
    }

    fn redact_label(&mut self, key: &str, text: &str) -> (String, String) {
        let json = serde_json::from_str::<Value>(text).unwrap_or_default();
        let value = match (key, serde_json::from_str::<Overrides>(text), json) {
            _ if PUBLIC_KEYS.contains(&key) => text.to_owned(),
            (keys::SET, Ok(set), _) => {
                let parameters = self.redact_value(json!(set.parameters), "Parameters");
                json!({"rerun": self.pseudonym(&set.rerun), "parameters": parameters}).to_string()
            }
            (keys::HISTORY, _, json) if let Some(it) = from_value::<HistoryOverrides>(&json) => {
                let history = self.redact_value(json!(it.history), "History");
                json!({"rerun": self.pseudonym(&it.rerun), "history": history}).to_string()
            }
            (keys::CLAIM, _, claim @ Value::Object(_)) => {
                self.redact_value(claim, "Claim").to_string()
            }
            (keys::INDICATORS, _, Value::Array(all)) => {
                Value::from_iter(all.into_iter().map(|it| self.redact_value(it, "Indicator")))
                    .to_string()
            }
            (keys::SET | keys::HISTORY | keys::CLAIM | keys::INDICATORS, ..) => HIDDEN.to_owned(),
            (
                keys::BRANCH | keys::PROFILE | keys::RERUN | keys::STOP | keys::TUNING_PROFILE,
                ..,
            ) => self.pseudonym(text),
            _ => return (self.pseudonym(key), self.pseudonym(text)),
        };
        (key.to_owned(), value)
    }

    /// Keeps only the variable of each expression, since an unknown one makes the query invalid.
    fn redact_query(&self, text: &str) -> String {
        let is_known =
            |name: &&str| BUILT_IN_VARIABLES.contains(name) || self.parameters.contains(*name);
        let names = query_variable().captures_iter(text).map(|groups| {
            let name = groups.extract::<2>().1.into_iter().find(is_known);
            format!(" {{{{ {} }}}}", name.unwrap_or("hidden"))
        });
        HIDDEN.to_owned() + &names.collect::<String>()
    }

    /// Redacts the cell's values in a name such as `load/rps{clients=8,size=2}`.
    fn redact_indicator(&mut self, name: &str) -> String {
        // A command in the metric's name may have an `=` of its own.
        let is_axis = |at: &usize| {
            let axis = name[..*at].rsplit_once('{');
            axis.is_some_and(|(_, axis)| self.parameters.contains(axis))
        };
        let first = name.match_indices('=').map(|(at, _)| at).find(is_axis);
        let (head, rest) = name.split_at(first.or(name.find('=')).unwrap_or(0));
        let Some((metric, axis)) = head.rsplit_once('{') else {
            return self.metrics.redact(name);
        };
        let head = format!("{}{{{axis}", self.metrics.redact(metric));
        let mut cell = vec![(&*head, String::new())];
        for part in rest[1..].strip_suffix('}').unwrap_or(&rest[1..]).split(',') {
            let last = cell.len() - 1;
            match part.split_once('=') {
                Some((axis, value)) if self.parameters.contains(axis) => {
                    cell.push((axis, format!(",{value}")));
                }
                _ => cell[last].1 += &format!(",{part}"),
            }
        }
        let mut pairs = cell.iter().map(|(axis, value)| {
            let value = value.get(1..).unwrap_or_default();
            let name = axis.rsplit('{').next().unwrap_or_default();
            format!(
                "{axis}={}",
                as_text(&self.redact_parameter(name, &value.into()))
            )
        });
        pairs.join(",") + "}"
    }
}

fn number_of(value: &Value) -> Option<f64> {
    Some(as_text(value).parse::<Quantity>().ok()?.value())
}

fn values_of(axis: &mut Value) -> impl Iterator<Item = &mut Value> {
    axis.get_mut("values")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

/// A step's `results` as an export shows them.
pub fn redact_results(results: &Results) -> Results {
    from_value(&Redactor::default().redact_value(json!(results), "Results")).unwrap_or_default()
}

/// An action without everything that redaction changes, so that it can be matched with its redacted
/// version. That includes digests of redacted text, and lists that are truncated by size.
pub(crate) fn skeleton(action: &Action) -> Value {
    fn strip(value: &mut Value) {
        const CHANGED: &str =
            "best bisect checks doubt history keptSamples pins results resultsTruncated updateTime";
        if let Value::Object(fields) = value {
            fields.retain(|name, it| !it.is_null() && !CHANGED.split(' ').any(|it| it == name));
            fields.values_mut().for_each(strip);
        }
        value.as_array_mut().into_iter().flatten().for_each(strip);
    }
    let mut value = json!(action);
    walk(&mut value, "Action", &mut |rule, it| {
        if rule != Rule::Keep {
            it.take();
        }
    });
    strip(&mut value);
    value
}

/// The event reader decodes values in the same way, so the large decoders are compiled only once.
fn from_value<T: serde::de::DeserializeOwned>(value: &Value) -> Option<T> {
    benchfold_events::decode(value, &Default::default()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_indicator_keeps_its_metric_beside_a_series_of_the_same_name() {
        let mut redactor = Redactor::default();
        redactor.steps.insert("load".to_owned());
        let (mut series, mut indicator) = (json!("load/rps"), json!("load/rps"));
        redactor.apply(Rule::Series, &mut series);
        redactor.learn_messages(&indicator, &series);
        redactor.apply(Rule::Indicator, &mut indicator);
        assert_eq!([series, indicator], ["load/[hidden]", "load/rps"]);
    }
}
