//! Builds the names of tools' metrics, `CASE/METRIC`, where a case is one benchmark of a tool.
//!
//! Cases may share a name, as `BenchmarkEncode` in two Go packages does. Only then is a qualifier
//! added to their names, so that ordinary names stay short.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use benchfold_events::Metric;

use super::ParsedMetric;

/// The length to which a long case name is cut. It leaves room for the metric's own name.
const SHORTENED_BYTES: usize = 150;

/// One benchmark, command or job of a tool.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) qualifiers: BTreeMap<Qualifier, String>,
}

/// A detail that distinguishes cases of the same name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Qualifier {
    /// A package or an executable, as in `shop/cart.NAME`.
    Package,
    /// The end of a Go name, as in `NAME-8`. It is empty for one processor.
    Processors,
    /// As in `NAME/threads=4`.
    Setting(&'static str),
    /// As hyperfine writes it: `NAME (size = 10)`.
    Parameter(String),
    /// The last resort: the order in the output, as in `NAME #2`.
    Position,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NameParts {
    pub(crate) case: Arc<Case>,
    pub(crate) metric: String,
    /// The number of an earlier run, from 1. `None` for the case's last run.
    pub(crate) run: Option<usize>,
}

impl From<&str> for Case {
    fn from(name: &str) -> Self {
        Self {
            name: fit_name(name),
            qualifiers: BTreeMap::new(),
        }
    }
}

impl Case {
    /// Adds a qualifier, unless its value is empty, which means unknown.
    pub(crate) fn with(mut self, qualifier: Qualifier, value: &str) -> Self {
        if !value.is_empty() {
            self.qualifiers.insert(qualifier, fit_name(value));
        }
        self
    }

    fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Qualifier> {
        let all = self.qualifiers.keys().chain(other.qualifiers.keys());
        all.filter(|it| self.qualifiers.get(it) != other.qualifiers.get(it))
    }

    fn render(&self, shown: &BTreeSet<Qualifier>) -> String {
        let (mut name, mut after_parameter) = (self.name.clone(), false);
        for (qualifier, value) in self.qualifiers.iter().filter(|it| shown.contains(it.0)) {
            name = match qualifier {
                Qualifier::Package => format!("{value}.{name}"),
                Qualifier::Processors => format!("{name}{value}"),
                Qualifier::Setting(key) => format!("{name}/{key}={value}"),
                Qualifier::Parameter(key) if std::mem::replace(&mut after_parameter, true) => {
                    format!("{}, {key} = {value})", &name[..name.len() - 1])
                }
                Qualifier::Parameter(key) => format!("{name} ({key} = {value})"),
                Qualifier::Position => format!("{name} #{value}"),
            };
        }
        match self.name.is_empty() {
            true => name.trim_start_matches('/').to_owned(),
            false => name,
        }
    }
}

impl fmt::Display for Qualifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Package => "the package or executable",
            Self::Processors => "the number of processors",
            Self::Setting(key) => key,
            Self::Parameter(key) => key,
            Self::Position => "the position",
        })
    }
}

impl NameParts {
    fn key(&self) -> (String, String) {
        (self.case.name.clone(), self.metric.clone())
    }

    fn render(&self, shown: &BTreeSet<Qualifier>) -> String {
        let run = self.run.map_or(String::new(), |run| format!("run{run}/"));
        let name = |case: &str| format!("{run}{}", join(case, &self.metric));
        let case = self.case.render(shown);
        match name(&case) {
            name if name.len() <= Metric::MAX_NAME_BYTES => name,
            _ => fit_name(&name(&shorten(&case))),
        }
    }
}

pub(crate) fn join(case: &str, metric: &str) -> String {
    match case {
        "" => metric.to_owned(),
        _ => format!("{case}/{metric}"),
    }
}

/// Names the metrics of several groups, such as base and head. A qualifier that varies within any
/// group appears in the names of all. Returns a note for each that differs only between groups.
pub(crate) fn assign_names(groups: &mut [Vec<&mut ParsedMetric>]) -> Vec<String> {
    let mut shown = BTreeMap::<_, BTreeSet<Qualifier>>::new();
    for group in groups.iter() {
        let mut first = BTreeMap::new();
        for parts in group.iter().filter_map(|it| it.name_parts.as_ref()) {
            let known = first.entry(parts.key()).or_insert(&parts.case);
            let varying = known.differences(&parts.case).cloned();
            shown.entry(parts.key()).or_default().extend(varying);
        }
    }
    let (mut first, mut notes) = (BTreeMap::new(), BTreeMap::new());
    for parsed in groups.iter_mut().flatten() {
        let Some(parts) = &parsed.name_parts else {
            continue;
        };
        parsed.metric.name = parts.render(&shown[&parts.key()]);
        let known = first.entry(parsed.metric.name.clone());
        let known = known.or_insert_with(|| Arc::clone(&parts.case));
        for qualifier in known.differences(&parts.case) {
            let value = |case: &Case| match (qualifier, case.qualifiers.get(qualifier)?) {
                (Qualifier::Processors, end) => Some(end.get(1..).unwrap_or("1").to_owned()),
                (_, value) => Some(value.clone()),
            };
            if let Some((one, other)) = value(known).zip(value(&parts.case)) {
                let change = format!("{qualifier} changes from `{one}` to `{other}`");
                let name = &parts.case.name;
                let note = format!("`{name}` is taken for one case, though {change}");
                notes.entry(qualifier.clone()).or_insert(note);
            }
        }
    }
    notes.into_values().collect()
}

/// The `-64` that ends all names of one Go output may be a size, not the number of processors. This
/// restores such a suffix if at least as many names then match those of the other outputs.
pub(crate) fn restore_size_suffixes(all: &mut [&mut ParsedMetric]) {
    let ending = |case: &Case| case.qualifiers.get(&Qualifier::Processors).cloned();
    let mut endings = BTreeMap::<String, BTreeSet<String>>::new();
    for parts in all.iter().filter_map(|it| it.name_parts.as_ref()) {
        let known = endings.entry(parts.case.name.clone()).or_default();
        known.extend(ending(&parts.case));
    }
    let mut matches = BTreeMap::<&String, (usize, usize)>::new();
    for (name, own) in &endings {
        for end in own {
            let is_elsewhere = |name: &String| {
                let known = endings.get(name);
                usize::from(known.is_some_and(|known| known.iter().any(|it| it != end)))
            };
            let (with, without) = matches.entry(end).or_default();
            *with += is_elsewhere(&format!("{name}{end}"));
            *without += is_elsewhere(name);
        }
    }
    matches.retain(|_, (with, without)| *with > 0 && with >= without);
    for parts in all.iter_mut().filter_map(|it| it.name_parts.as_mut()) {
        if let Some(end) = ending(&parts.case).filter(|end| matches.contains_key(end)) {
            let case = Arc::make_mut(&mut parts.case);
            case.name += &end;
            case.qualifiers.insert(Qualifier::Processors, String::new());
        }
    }
}

pub(crate) fn fit_name(text: &str) -> String {
    match text.len() > Metric::MAX_NAME_BYTES {
        true => shorten(text),
        false => text.to_owned(),
    }
}

/// Keeps both ends, with a checksum of the whole between them.
fn shorten(text: &str) -> String {
    if text.len() <= SHORTENED_BYTES {
        return text.to_owned();
    }
    let middle = format!("…{:08x}…", crc32fast::hash(text.as_bytes()));
    let kept = (SHORTENED_BYTES - middle.len()) / 2;
    let start = &text[..text.floor_char_boundary(kept)];
    let end = &text[text.ceil_char_boundary(text.len() - kept)..];
    format!("{start}{middle}{end}")
}
