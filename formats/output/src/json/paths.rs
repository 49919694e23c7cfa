//! Picks numbers out of a JSON object.

use benchfold_events::{JsonPath, Metric};
use serde_json::Value;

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
    let named = names.iter().zip(items);
    let named = Value::Object(
        named
            .map(|(name, it)| (fit_name(name), it.clone()))
            .collect(),
    );
    let mut picked = Vec::new();
    for wanted in paths {
        let (path, mut found) = (dotted(&wanted.path), Vec::new());
        find(&named, &path, &[], limit, &mut found);
        if found.is_empty() {
            find(object, &path, &[], limit, &mut found);
        }
        let missing = |what| {
            NoResult::new(format!(
                "looked for a number at `{}` in the last JSON object of the output, and {what}",
                wanted.path
            ))
        };
        if found.is_empty() {
            let keys = object.as_object().or(named.as_object());
            let keys = keys.into_iter().flat_map(|it| it.keys());
            let keys: Vec<_> = keys.map(|key| format!("\"{key}\": …")).collect();
            let outline = format!("{{{}}}", keys.join(", "));
            return Err(missing("it has no such path").quoting(&outline));
        }
        for (keys, value) in found {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            let name = fill_stars(&metric_name(wanted), &keys);
            let parsed =
                ParsedMetric::from_text(&name, &text, wanted.unit.as_deref(), wanted.better);
            picked.push(parsed.ok_or_else(|| missing("found something else").quoting(&text))?);
        }
        if picked.len() > limit {
            break;
        }
    }
    Ok(picked)
}

/// Adds each value at `path`, with the keys that its stars stood for. A key may hold dots, as
/// fio's `99.000000` does.
fn find<'a>(
    value: &'a Value,
    path: &str,
    stars: &[String],
    limit: usize,
    found: &mut Vec<(Vec<String>, &'a Value)>,
) {
    let mut visit = |key: &str, child: &'a Value| {
        let (rest, star) = match path.strip_prefix('*') {
            Some(rest) => (Some(rest), Some(key)),
            None => (path.strip_prefix(key), None),
        };
        let Some(rest) = rest.filter(|_| found.len() <= limit) else {
            return;
        };
        let star =
            star.map(|key| key[..key.ceil_char_boundary(Metric::MAX_NAME_BYTES + 1)].to_owned());
        let stars: Vec<_> = stars.iter().cloned().chain(star).collect();
        match rest.strip_prefix('.') {
            Some(rest) => find(child, rest, &stars, limit, found),
            None if rest.is_empty() => found.push((stars, child)),
            None => {}
        }
    };
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, child)| visit(key, child)),
        Value::Array(items) => (0..)
            .zip(items)
            .for_each(|(index, child)| visit(&index.to_string(), child)),
        _ => {}
    }
}

fn fill_stars(name: &str, keys: &[String]) -> String {
    let keys = keys.iter().map(String::as_str).chain(std::iter::repeat(""));
    let mut pieces: Vec<_> = name
        .split('*')
        .zip(keys)
        .flat_map(<[&str; 2]>::from)
        .collect();
    pieces.pop();
    pieces.concat()
}
