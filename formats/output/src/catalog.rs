//! The metrics that a parser can produce, so that a wrong name is refused before anything runs.

use benchfold_events::{FieldError, Metric, Parser, Pattern, Results, Unit, glob_matches};
use itertools::Itertools;

use super::case::join;
use super::{json, quantity, tools};

/// The names and units of the metrics that some steps can produce.
#[derive(Default)]
pub struct MetricCatalog {
    entries: Vec<Entry>,
    /// The cases whose benchmarks may add metrics of any name, such as counters.
    custom_cases: Vec<&'static str>,
    renamed: Vec<(&'static str, &'static str)>,
}

/// `CASE/METRIC`, or `METRIC` if the case is empty. `*` stands for any text.
struct Entry {
    case: &'static str,
    metric: String,
    unit: Option<Unit>,
}

/// Why a metric's name is not in the catalog.
#[derive(Debug, PartialEq)]
pub enum UnknownMetric {
    /// No output of these parsers can contain it.
    Impossible(String),
    /// A benchmark could define it, but it looks like a typo.
    Unlikely(String),
}

/// The catalog of every metric that any of these steps can produce.
pub fn metric_catalog<'a>(steps: impl IntoIterator<Item = &'a Results>) -> MetricCatalog {
    let mut catalog = MetricCatalog::default();
    for results in steps {
        catalog.add(results);
    }
    catalog.entries.push(Entry {
        case: "",
        metric: Metric::DURATION.to_owned(),
        unit: Some(Unit::seconds()),
    });
    catalog
}

impl MetricCatalog {
    /// The same, with the agent's metrics if a step `has_agent`.
    #[must_use]
    pub fn with_process_metrics(mut self, has_agent: bool) -> Self {
        for (name, unit) in Metric::OF_PROCESS.into_iter().filter(|_| has_agent) {
            self.push(&[""], name, Some(unit));
        }
        self
    }

    fn add(&mut self, results: &Results) {
        let base = |unit: &Option<String>| unit.as_deref().map(quantity::base_unit);
        for path in &results.paths {
            self.push(&[""], &json::metric_name(path), base(&path.unit).as_deref());
        }
        for pattern in &results.patterns {
            let Ok(regex) = pattern.compile() else {
                continue;
            };
            // The group may take no part in a match.
            let has_case = regex.capture_names().any(|it| it == Some("case"));
            let cases: &[_] = if has_case { &["*", ""] } else { &[""] };
            for name in Pattern::metrics(&regex) {
                self.push(cases, name, base(&pattern.unit).as_deref());
            }
        }
        if results.parser == Some(Parser::Json) && results.paths.is_empty() {
            self.push(&[""], "*", None);
        }
        if let Some(tool) = results.parser.and_then(tools::spec_of) {
            for (names, unit) in tool.metrics {
                (names.split(' ')).for_each(|name| self.push(tool.cases, name, *unit));
            }
            let custom_cases = tool.cases.iter().filter(|_| tool.has_custom_metrics);
            self.custom_cases.extend(custom_cases);
            self.renamed.extend(tool.renamed);
        }
    }

    fn push(&mut self, cases: &[&'static str], metric: &str, unit: Option<&str>) {
        self.entries.extend(cases.iter().map(|&case| Entry {
            case,
            metric: match (case, metric) {
                ("", Metric::DURATION) => format!("output.{metric}"),
                _ => metric.to_owned(),
            },
            unit: unit.map(|unit| Unit(unit.to_owned())),
        }));
    }

    /// Whether any metric can match `wanted`, in which `*` stands for any text.
    pub fn check(&self, wanted: &str) -> Result<(), UnknownMetric> {
        if self.matching(wanted).next().is_some() {
            return Ok(());
        }
        let renamed = self.renamed.iter().find_map(|(theirs, ours)| {
            let case = wanted.strip_suffix(theirs)?;
            (case.is_empty() || case.ends_with('/')).then(|| format!("{case}{ours}"))
        });
        let may_be_custom_name = |case: &&str| can_match(&join(case, "*"), wanted);
        let may_be_custom = renamed.is_none() && self.custom_cases.iter().any(may_be_custom_name);
        // k6 writes `p(95)`.
        let typed = &renamed.unwrap_or_else(|| match wanted.rsplit_once("p(") {
            Some((case, percent)) => format!("{case}p{}", percent.trim_end_matches(')')),
            None => wanted.to_owned(),
        });
        let (case, metric) = typed.rsplit_once('/').unwrap_or(("", typed));
        let metrics = Vec::from_iter(self.entries.iter().map(|it| it.metric(typed)));
        let near = |name| FieldError::nearest(name, metrics.iter().map(String::as_str));
        // Keep the case that the user wrote, if the tool can have such a case.
        let in_full = |metric: &str| {
            let cases = self.entries.iter().filter(|it| it.metric(typed) == metric);
            let cases = Vec::from_iter(cases.map(|it| it.case));
            let fits = |it: &&str| it.is_empty() == case.is_empty() && overlap(it, case);
            let is_kept = cases.iter().any(fits);
            join(if is_kept { case } else { cases[0] }, metric)
        };
        let cause = match near(typed).or_else(|| near(metric)) {
            Some(metric) => format!("did you mean `{}`?", in_full(metric)),
            None if may_be_custom => return Ok(()),
            None => {
                let mut names = metrics.iter().unique().map(|it| in_full(it));
                format!("expected one of: {}", names.join(", "))
            }
        };
        let cause = format!("unknown metric `{wanted}`; {cause}");
        Err(match may_be_custom {
            true => UnknownMetric::Unlikely(cause),
            false => UnknownMetric::Impossible(cause),
        })
    }

    /// The unit of every metric that can match `wanted`, if they have the same known one.
    pub fn unit(&self, wanted: &str) -> Option<Unit> {
        // This is always the step's duration: a parsed `duration` becomes `output.duration`.
        if wanted == Metric::DURATION {
            return Some(Unit::seconds());
        }
        let mut units = self.matching(wanted).map(|it| &it.unit);
        let may_be_custom = wanted.ends_with('*') && !self.custom_cases.is_empty();
        let unit = units.all_equal_value().ok()?;
        unit.clone().filter(|_| !may_be_custom)
    }

    fn matching(&self, wanted: &str) -> impl Iterator<Item = &Entry> {
        let plain = strip_run_and_pod(wanted);
        let fits = move |it: &&Entry| can_match(&join(it.case, &it.metric(plain)), wanted);
        self.entries.iter().filter(fits)
    }
}

impl Entry {
    /// `p#` stands for any percentile, so it becomes the one that `wanted` ends in.
    fn metric(&self, wanted: &str) -> String {
        if self.metric != "p#" {
            return self.metric.clone();
        }
        let wanted = wanted.trim_end_matches('*');
        let start = wanted.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let percent = wanted[start.len()..].parse::<f64>().ok();
        format!("p{}", percent.filter(|it| *it <= 100.0).unwrap_or(99.0))
    }
}

fn can_match(name: &str, wanted: &str) -> bool {
    overlap(name, wanted) || overlap(name, strip_run_and_pod(wanted))
}

/// `name` without the `run1/` of an earlier run and the `[0]` of a pod.
fn strip_run_and_pod(name: &str) -> &str {
    let is_number = |text: &str| text.bytes().all(|it| it.is_ascii_digit() || it == b'*');
    let run = name.split_once('/').filter(|(run, _)| {
        let number = run.strip_prefix("run").filter(|it| !it.is_empty());
        *run == "*" || number.is_some_and(is_number)
    });
    let name = run.map_or(name, |(_, rest)| rest);
    let pod = name.strip_suffix(']').and_then(|it| it.rsplit_once('['));
    pod.filter(|(_, index)| is_number(index))
        .map_or(name, |(rest, _)| rest)
}

/// Whether some text fits both patterns.
fn overlap(one: &str, other: &str) -> bool {
    fn ends(pattern: &str) -> Option<(&str, &str)> {
        Some((pattern.split_once('*')?.0, pattern.rsplit_once('*')?.1))
    }
    match (ends(one), ends(other)) {
        (Some((start, end)), Some((other_start, other_end))) => {
            (start.starts_with(other_start) || other_start.starts_with(start))
                && (end.ends_with(other_end) || other_end.ends_with(end))
        }
        (Some(_), None) => glob_matches(one, other),
        (None, _) => glob_matches(other, one),
    }
}
