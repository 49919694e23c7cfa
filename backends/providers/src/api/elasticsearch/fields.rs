//! Finds the fields that a search names.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use crate::series::{fields, items, strings};

type Names = BTreeSet<String>;

/// The queries that have a field's name as a key, as in `{"term": {"status": 500}}`.
const KEYED_BY_FIELD: &str = "fuzzy intervals match match_bool_prefix match_phrase \
    match_phrase_prefix prefix range regexp span_term term terms terms_set wildcard";
/// Options that can appear beside the field's name.
const OPTIONS: [&str; 3] = ["boost", "_name", "value_type"];
/// Keys that are not searched for fields: they hold the user's data, or refer to other documents.
const OPAQUE: [&str; 5] = ["meta", "script", "params", "like", "indexed_shape"];

/// The fields that `search` uses, except the runtime fields that it defines itself.
pub(super) fn named_in(search: &Map<String, Value>) -> Names {
    let mut names = Names::new();
    for (key, part) in search {
        match key.as_str() {
            "query" | "post_filter" => in_query(part, &mut names),
            "aggs" | "aggregations" => in_aggregations(part, &mut names),
            _ => {}
        }
    }
    let own = search.get("runtime_mappings").unwrap_or(&Value::Null);
    names.retain(|name| own[name].is_null());
    names
}

fn in_query(query: &Value, names: &mut Names) {
    items(query).iter().for_each(|it| in_query(it, names));
    for (key, body) in fields(query).filter(|(key, _)| !OPAQUE.contains(key)) {
        match key {
            _ if KEYED_BY_FIELD.split_whitespace().any(|it| it == key) => {
                let keys = fields(body).filter(|(key, _)| !OPTIONS.contains(key));
                names.extend(keys.map(|(key, _)| key.to_owned()));
            }
            "field" | "default_field" | "fields" => {
                let boosted = strings(body).chain(body.as_str());
                names.extend(boosted.filter_map(|it| Some(it.split('^').next()?.to_owned())));
            }
            "query_string" => {
                names.extend(in_query_string(body["query"].as_str().unwrap_or_default()));
                in_query(body, names);
            }
            _ => in_query(body, names),
        }
    }
}

/// As in `status:500 AND _exists_:error`.
fn in_query_string(text: &str) -> impl Iterator<Item = String> {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        // Phrases, regular expressions and ranges are matched only to be passed over.
        let literal = r#""(?:\\.|[^"\\])*"|/(?:\\.|[^/\\])*/|[\[{][^\]}]*[\]}]"#;
        let word = r#"(?:\\.|[^\s\\:()"/\[{+!-])(?:\\.|[^\s\\:()"/\[{])*"#;
        Regex::new(&format!(
            r"{literal}|_exists_:\s*({word})?|({word})\s*:|{word}"
        ))
        .expect("valid")
    });
    let names = (PARTS.captures_iter(text)).filter_map(|it| it.get(1).or(it.get(2)));
    names.map(|name| name.as_str().replace('\\', ""))
}

fn in_aggregations(all: &Value, names: &mut Names) {
    for (kind, body) in fields(all).flat_map(|(_, it)| fields(it)) {
        match kind {
            "aggs" | "aggregations" => in_aggregations(body, names),
            "filter" => in_query(body, names),
            "filters" | "adjacency_matrix" => {
                let named = fields(&body["filters"]).map(|(_, query)| query);
                (named.chain(items(&body["filters"]))).for_each(|it| in_query(it, names));
            }
            "meta" => {}
            _ => in_settings(body, names),
        }
    }
}

fn in_settings(settings: &Value, names: &mut Names) {
    names.extend(settings["field"].as_str().map(str::to_owned));
    let inner = fields(settings).filter(|(key, _)| !OPAQUE.contains(key));
    (inner.map(|(_, it)| it).chain(items(settings))).for_each(|it| in_settings(it, names));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fields_are_found_wherever_a_search_can_name_them() {
        let text = r#"-h:500 AND (i.x:"no:1" OR j:[no:1 TO *]) _exists_:k l:/no:/ m\ n:no\:1"#;
        let search = json!({
            "runtime_mappings": {"own": {"type": "long"}},
            "query": {"bool": {
                "filter": [{"term": {"a": {"value": 1}}}, {"terms": {"b": [1], "boost": 2}}],
                "must_not": {"nested": {"path": "c", "query": {"exists": {"field": "c.d"}}}},
                "should": [
                    {"multi_match": {"query": "no:1", "fields": ["e^2", "f*"]}},
                    {"query_string": {"query": text, "default_field": "g"}},
                    {"range": {"own": {"gt": 1}}},
                    {"script": {"script": {"params": {"field": "no"}}}},
                ],
            }},
            "aggs": {"filter": {
                "filters": {"filters": {"term": {"match": {"o": 1}}}},
                "meta": {"field": "no"},
                "aggs": {
                    "term": {"range": {"field": "p", "ranges": [{"to": 1}]}},
                    "x": {"weighted_avg": {"value": {"field": "q"}, "weight": {"field": "r"}}},
                },
            }},
        });
        let names = Vec::from_iter(named_in(search.as_object().unwrap())).join(",");
        assert_eq!(names, "a,b,c.d,e,f*,g,h,i.x,j,k,l,m n,o,p,q,r");
    }
}
