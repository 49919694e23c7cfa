//! The one rule of hiding: names, numbers and fixed words stay, and all other text goes.
//!
//! The machine must decide on hidden objects as it did on the real ones. So equal values get equal
//! stand-ins, and a spec keeps its fingerprint and whether it is valid.

mod keywords;
mod messages;
mod metric_names;
mod report;
mod rules;
mod specs;

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use benchfold_core::Entry;
use benchfold_events::{Action, Event, Fingerprint, Object, Outcome, Overrides, Results, keys};
use benchfold_machine::{Controller, as_text};
use regex::Regex;
use serde_json::{Value, json};

pub use messages::own_words;
pub use report::{ReportHider, hide_urls};
use rules::{Rule, walk};

/// What stands in the place of hidden text.
pub(crate) const HIDDEN: &str = "[hidden]";
/// Bounds the memory of an export that follows a controller.
const MOST_MESSAGES: usize = 100_000;
/// What a query can name besides parameters.
const BUILT_IN: [&str; 5] = ["build", "namespace", "run", "scenario", "window"];
/// Our labels and annotations whose values are names or numbers.
const NAMING: [&str; 9] = [
    keys::ACCEPT,
    keys::ATTEMPT,
    keys::HOLDER,
    keys::INDEX,
    keys::OWNER_UID,
    keys::PARSED_CONTAINER,
    keys::RUN,
    keys::SCENARIO,
    keys::STEP,
];

/// The name with which an expression of a query begins, and its first word.
static NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{+\s*(([a-zA-Z_]\w*)[\w.-]*)").expect("valid"));

/// Hides the entries of one history.
#[derive(Default)]
pub(crate) struct Hider {
    stand_ins: HashMap<String, usize>,
    /// The digest of each value of [`keys::RERUN`], and that of its stand-in.
    reruns: HashMap<String, Fingerprint>,
    /// Messages, each as the machine words it when it knows only what is hidden.
    messages: HashMap<String, String>,
    parameters: BTreeSet<String>,
    metrics: metric_names::MetricNames,
    checker: specs::Checker,
}

impl Hider {
    /// Notes the names of parameters, which an earlier record's query may use, and of metrics.
    pub(crate) fn read(&mut self, entry: &Entry<Controller>) {
        // A history that is hidden as it comes has yet to see who gives a definition its arguments.
        let is_definition = matches!(
            entry,
            Entry::Event(Event::Observed(Object::AnalysisDefinition(_)))
        );
        walk(
            &mut json!(entry),
            "Entry",
            &mut |rule, it| match (rule, it) {
                (Rule::Parameters, Value::Object(it)) => self.parameters.extend(it.keys().cloned()),
                (Rule::ParameterName, Value::String(it)) => self.parameters.extend([it.clone()]),
                (Rule::Metric, Value::String(it)) => self.metrics.read(it),
                (Rule::Query, Value::String(it)) if is_definition => {
                    let names = NAME.captures_iter(it).map(|groups| groups[2].to_owned());
                    self.parameters.extend(names);
                }
                _ => {}
            },
        );
    }

    /// Fails only if a rule gives what its place cannot hold.
    pub(crate) fn hide(&mut self, mut entry: Entry<Controller>) -> Option<Entry<Controller>> {
        if let Entry::Event(Event::Observed(object))
        | Entry::Reply {
            outcome: Outcome::Done(object) | Outcome::Exists(object),
            ..
        } = &mut entry
        {
            self.prepare(object);
        }
        serde_json::from_value(self.value(json!(entry), "Entry")).ok()
    }

    /// The same for one action.
    pub(crate) fn hide_action(&mut self, action: &Action) -> Option<Action> {
        serde_json::from_value(self.value(json!(action), "Action")).ok()
    }

    /// From here on, each text in `real` is shown as it stands in `shown`, which holds no secret.
    pub(crate) fn learn(&mut self, real: &Value, shown: &Value) {
        match (real, shown) {
            (Value::String(real), Value::String(shown)) => {
                if self.messages.len() >= MOST_MESSAGES {
                    self.messages.clear();
                }
                self.messages.insert(real.clone(), shown.clone());
            }
            (Value::Array(real), Value::Array(shown)) => {
                (real.iter().zip(shown)).for_each(|(real, shown)| self.learn(real, shown));
            }
            (Value::Object(real), _) => {
                (real.iter()).for_each(|(at, it)| self.learn(it, &shown[at]))
            }
            _ => {}
        }
    }

    fn prepare(&mut self, object: &mut Object) {
        self.checker.prepare(object);
        if let Some(real) = object.meta().annotation(keys::RERUN) {
            let shown = Fingerprint::of(&self.stand_in(real));
            self.reruns.insert(Fingerprint::of(real).to_string(), shown);
        }
    }

    fn value(&mut self, mut value: Value, name: &str) -> Value {
        walk(&mut value, name, &mut |rule, it| self.apply(rule, it));
        value
    }

    fn apply(&mut self, rule: Rule, value: &mut Value) {
        let text = value.as_str().unwrap_or(HIDDEN);
        let entries = value.as_object().into_iter().flatten();
        *value = match (rule, self.messages.get(text)) {
            (Rule::Keep | Rule::ParameterName, _) => return,
            (Rule::Hide, _) if keywords::is_fixed(text.trim()) => text.trim().into(),
            (Rule::Hide | Rule::Indicator, Some(known)) => json!(known),
            (Rule::Hide, _) => HIDDEN.into(),
            (Rule::Problem, _) => keywords::problem(text).into(),
            (Rule::Replace(valid), _) => valid.into(),
            (Rule::Digest(start), _) => format!("{start}{}", Fingerprint::of(text)).into(),
            (Rule::Metric, _) => self.metrics.hide(text).into(),
            (Rule::StandIn | Rule::Label | Rule::Unit, _) => self.stand_in(&as_text(value)).into(),
            (Rule::Parameters, _) => {
                (entries.map(|(name, it)| (name, self.stand_in(&as_text(it))))).collect()
            }
            (Rule::Labels, _) => (entries.map(|(key, it)| self.label(key, &as_text(it)))).collect(),
            (Rule::Template, _) => specs::template(value),
            (Rule::Manifest, _) => specs::manifest(value),
            (Rule::Query, _) => self.query(text).into(),
            (Rule::Indicator, _) => self.indicator(text).into(),
            (Rule::Image, _) => match text.rsplit_once("sha256:") {
                Some((_, digest)) => format!("{HIDDEN}@sha256:{digest}").into(),
                None => HIDDEN.into(),
            },
            (Rule::Rerun, _) => self.reruns.get(text).map_or(json!(text), |it| json!(it)),
        };
    }

    /// The builds of several triggers make one whose name lists theirs, so a list stays one.
    fn stand_in(&mut self, text: &str) -> String {
        if keywords::is_fixed(text) {
            return text.to_owned();
        }
        let parts = text.split(", ").map(|part| {
            let next = self.stand_ins.len() + 1;
            let number = self.stand_ins.entry(part.to_owned()).or_insert(next);
            format!("hidden-{number}")
        });
        parts.collect::<Vec<_>>().join(", ")
    }

    fn label(&mut self, key: &str, text: &str) -> (String, String) {
        let json = serde_json::from_str::<Value>(text).unwrap_or_default();
        let value = match (key, serde_json::from_str::<Overrides>(text), json) {
            _ if NAMING.contains(&key) => text.to_owned(),
            (keys::SET, Ok(set), _) => {
                let parameters = self.value(json!(set.parameters), "Parameters");
                json!({"rerun": self.stand_in(&set.rerun), "parameters": parameters}).to_string()
            }
            (keys::CLAIM, _, claim @ Value::Object(_)) => self.value(claim, "Claim").to_string(),
            (keys::INDICATORS, _, Value::Array(all)) => {
                Value::from_iter(all.into_iter().map(|it| self.value(it, "Indicator"))).to_string()
            }
            (keys::SET | keys::CLAIM | keys::INDICATORS, ..) => HIDDEN.to_owned(),
            (keys::PROFILE | keys::RERUN | keys::STOP | keys::TUNING_PROFILE, ..) => {
                self.stand_in(text)
            }
            _ => return (self.stand_in(key), self.stand_in(text)),
        };
        (key.to_owned(), value)
    }

    /// Keeps the first name of each expression, since the query is invalid where that is unknown.
    fn query(&self, text: &str) -> String {
        let is_known = |name: &&str| BUILT_IN.contains(name) || self.parameters.contains(*name);
        let names = NAME.captures_iter(text).map(|groups| {
            let name = groups.extract::<2>().1.into_iter().find(is_known);
            format!(" {{{{ {} }}}}", name.unwrap_or("hidden"))
        });
        HIDDEN.to_owned() + &names.collect::<String>()
    }

    /// Hides the cell's values in a name such as `load/rps{clients=8,size=2}`.
    fn indicator(&mut self, name: &str) -> String {
        // A command in the metric's name may have an `=` of its own.
        let is_axis = |at: &usize| {
            let axis = name[..*at].rsplit_once('{');
            axis.is_some_and(|(_, axis)| self.parameters.contains(axis))
        };
        let first = name.match_indices('=').map(|(at, _)| at).find(is_axis);
        let (head, rest) = name.split_at(first.or(name.find('=')).unwrap_or(0));
        let Some((metric, axis)) = head.rsplit_once('{') else {
            return self.metrics.hide(name);
        };
        let head = format!("{}{{{axis}", self.metrics.hide(metric));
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
        let pairs = cell.iter().map(|(axis, value)| {
            format!(
                "{axis}={}",
                self.stand_in(value.get(1..).unwrap_or_default())
            )
        });
        pairs.collect::<Vec<_>>().join(",") + "}"
    }
}

/// A step's `results` as an export shows them.
pub fn hidden_results(results: &Results) -> Results {
    serde_json::from_value(Hider::default().value(json!(results), "Results")).unwrap_or_default()
}

/// What is left of an action without all that hiding changes. That includes digests of hidden
/// text, and lists that are cut to a number of bytes.
pub(crate) fn outline(action: &Action) -> Value {
    fn strip(value: &mut Value) {
        const CHANGED: [&str; 9] = [
            "best",
            "checks",
            "doubt",
            "history",
            "keptSamples",
            "pins",
            "results",
            "resultsTruncated",
            "updateTime",
        ];
        if let Value::Object(fields) = value {
            fields.retain(|name, it| !it.is_null() && !CHANGED.contains(&name.as_str()));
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
