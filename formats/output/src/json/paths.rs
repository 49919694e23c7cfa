//! Picks numbers out of a JSON object.

use benchfold_events::{JsonPath, Metric};
use itertools::Itertools;
use serde_json::Value;

use super::histograms::{self, Histograms};
use crate::case::fit_name;
use crate::{NoResult, ParseResult, ParsedMetric};

/// `$.jobs[0].iops` and `.jobs[0].iops`, as JSONPath and jq write it, mean `jobs.0.iops`.
fn dotted(path: &str) -> String {
    let path = path.replace("[]", ".*").replace('[', ".").replace(']', "");
    let path = path.trim_start_matches("$.").trim_start_matches('.');
    path.to_owned()
}

/// The name of a path's metrics, with a `*` for each key that is still to be filled in.
pub(crate) fn metric_name(wanted: &JsonPath) -> String {
    wanted.name.clone().unwrap_or_else(|| dotted(&wanted.path))
}

/// The metrics at `paths`. If `object` is a list whose items have `names`, a path may use either a
/// name or an index.
pub(super) fn pick(
    object: &Value,
    names: &[&str],
    paths: &[JsonPath],
    limit: usize,
) -> ParseResult {
    let items = object.as_array().into_iter().flatten();
    let keys = names.iter().map(|it| fit_name(it));
    let named = Value::Object(keys.zip(items.cloned()).collect());
    let (mut picked, mut histograms) = (Vec::new(), Histograms::default());
    for wanted in paths {
        let (path, mut found) = (dotted(&wanted.path), Vec::new());
        find(&named, &path, &[], limit, &mut found);
        if found.is_empty() {
            find(object, &path, &[], limit, &mut found);
        }
        let missing = |what| {
            let number = format!("a number at `{}` in the last JSON object", wanted.path);
            NoResult::new(format!("looked for {number} of the output, and {what}"))
        };
        if found.is_empty() {
            let keys = object.as_object().or(named.as_object());
            let keys = keys.into_iter().flat_map(|it| it.keys());
            let outline = keys.map(|key| format!("\"{key}\": …")).join(", ");
            return Err(missing("it has no such path").quoting(&format!("{{{outline}}}")));
        }
        for (keys, value, statistic) in found {
            let name = fill_stars(&metric_name(wanted), &keys);
            let unit = wanted.unit.as_deref().unwrap_or("");
            if let Some(statistic) = statistic {
                let mut all = histograms.statistics(value, unit)?.into_iter();
                let parsed = all.find(|it| it.metric.name == statistic);
                let mut parsed = parsed.ok_or_else(|| missing("its histogram is empty"))?;
                parsed.metric.name = name;
                parsed.metric.better = wanted.better.or(parsed.metric.better);
                picked.push(parsed);
                continue;
            }
            let text = value.as_str().map_or(value.to_string(), str::to_owned);
            let parsed = ParsedMetric::from_text(&name, &text, unit, wanted.better);
            picked.push(parsed.ok_or_else(|| missing("found something else").quoting(&text))?);
        }
        if picked.len() > limit {
            break;
        }
    }
    Ok(picked)
}

/// Adds each value at `path`, with the keys that its stars stood for. A key may hold dots, as
/// fio's `99.000000` does. For a statistic of a histogram, it adds the histogram and that name.
fn find<'a>(
    value: &'a Value,
    path: &str,
    stars: &[String],
    limit: usize,
    found: &mut Vec<(Vec<String>, &'a Value, Option<&'static str>)>,
) {
    for name in histograms::statistic_names(value) {
        if path == name || path == "*" {
            let star = (path == "*").then(|| name.to_owned());
            found.push(([stars, star.as_slice()].concat(), value, Some(name)));
        }
    }
    for (key, child) in children(value) {
        let star = path.strip_prefix('*');
        let rest = star.or(path.strip_prefix(&key));
        let Some(rest) = rest.filter(|_| found.len() <= limit) else {
            continue;
        };
        let key = &key[..key.ceil_char_boundary(Metric::MAX_NAME_BYTES + 1)];
        let stars = [stars, star.map(|_| key.to_owned()).as_slice()].concat();
        match rest.strip_prefix('.') {
            Some(rest) => find(child, rest, &stars, limit, found),
            None if rest.is_empty() => found.push((stars, child, None)),
            None => {}
        }
    }
}

/// The fields of an object, or the items of a list under their indexes. Those that make a
/// histogram are left out.
pub(super) fn children(value: &Value) -> impl Iterator<Item = (String, &Value)> {
    let fields = value.as_object().into_iter().flatten();
    let fields = fields.filter(|(key, _)| !histograms::is_own_key(value, key));
    let items = value.as_array().into_iter().flatten().enumerate();
    let items = items.map(|(index, it)| (index.to_string(), it));
    fields.map(|(key, it)| (key.clone(), it)).chain(items)
}

fn fill_stars(name: &str, keys: &[String]) -> String {
    let keys = keys.iter().map(String::as_str).chain(std::iter::repeat(""));
    let keys = keys.take(name.matches('*').count());
    name.split('*').interleave(keys).collect()
}
