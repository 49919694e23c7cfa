//! Elasticsearch's search API.

mod fields;

use std::collections::BTreeMap;

use benchfold_events::Query;
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::FetchResult;
use crate::Credentials;
use crate::client::{Endpoint, url_encode};
use crate::error::{Result, no_data, partial, unexpected};
use crate::series::{Series, fields, items};

/// The points of each number in the aggregations, by its path.
type Numbers<'a> = BTreeMap<String, Vec<&'a Value>>;

pub(super) async fn fetch(query: &Query, credentials: &Credentials) -> FetchResult {
    let authorization = match credentials.get("apiKey") {
        Some(key) => Some(format!("ApiKey {key}")),
        None => credentials.authorization("`apiKey`, `token`, or `username` and `password`")?,
    };
    let name = query.provider.index.as_deref().filter(|it| !it.is_empty());
    let index = Index {
        endpoint: Endpoint::for_provider(&query.provider, authorization)?,
        name: url_encode(name.unwrap_or("_all")),
        time_field: query.provider.time_field.as_deref().unwrap_or("@timestamp"),
        search: serde_json::from_str(&query.text)
            .map_err(|error| no_data(format!("the query must be a search in JSON: {error}")))?,
    };
    let [from, to] = [query.from, query.to].map(|time| time.timestamp_millis());
    let range = json!({"gte": from, "lte": to, "format": "epoch_millis"});
    let window = json!({"range": {index.time_field: range}});

    let mut search = Value::Object(index.search.clone());
    search["query"] = index.query_and(&window);
    let reply = index.search(search).await?;
    if reply["terminated_early"] == true && index.search.contains_key("terminate_after") {
        return Err(partial("the search stopped at `terminate_after`"));
    }
    if reply["_shards"]["total"] == 0 {
        return Err(no_data("no index matches `index`"));
    }
    index.check_fields().await?;
    if reply["hits"]["total"]["value"] == 0 {
        index.check_window(window).await?;
    }
    read(&reply)
}

struct Index<'a> {
    endpoint: Endpoint<'a>,
    name: String,
    time_field: &'a str,
    /// The search as the user wrote it.
    search: Map<String, Value>,
}

impl Index<'_> {
    /// The user's query, and one more condition.
    fn query_and(&self, condition: &Value) -> Value {
        let filters = Vec::from_iter(self.search.get("query").into_iter().chain([condition]));
        json!({"bool": {"filter": filters}})
    }

    /// Fails unless the reply has a hit count, and every shard and cluster has answered.
    async fn search(&self, mut search: Value) -> Result<Value> {
        (search["size"], search["track_total_hits"]) = (0.into(), true.into());
        let path = format!("/{}/_search?allow_partial_search_results=false", self.name);
        let reply = self.endpoint.post_json(&path, &search).await?;
        if !reply["hits"]["total"]["value"].is_number() {
            return Err(unexpected("has no count of hits"));
        }
        incomplete_cause(&reply).map_or(Ok(reply), |cause| Err(partial(cause)))
    }

    async fn has_any(&self, query: Value) -> Result<bool> {
        let mut search = json!({"query": query, "terminate_after": 1});
        if let Some(runtime) = self.search.get("runtime_mappings") {
            search["runtime_mappings"] = runtime.clone();
        }
        Ok(self.search(search).await?["hits"]["total"]["value"] != 0)
    }

    /// Rejects unknown fields. Elasticsearch would match nothing, so a typo would count 0 errors.
    async fn check_fields(&self) -> Result<()> {
        let mut names = fields::named_in(&self.search);
        names.insert(self.time_field.to_owned());
        let list = names.iter().join(",");
        let path = format!("/{}/_field_caps", self.name);
        let mapped = self.endpoint.get(&path, &[("fields", &list)]).await;
        // Fall back on searching: a proxy may allow nothing else, and the mapping lacks the keys of
        // flattened fields.
        let mapped = mapped.unwrap_or_default();
        for name in names.iter().filter(|it| mapped["fields"][it].is_null()) {
            if !self.has_any(json!({"exists": {"field": name}})).await? {
                let source = match name == self.time_field {
                    true => "`timeField`",
                    false => "the query",
                };
                let message = format!("no index has the field `{name}`; check {source}");
                return Err(no_data(message));
            }
        }
        Ok(())
    }

    /// Zero hits is a valid result only if the window has documents that could have matched.
    async fn check_window(&self, window: Value) -> Result<()> {
        let field = self.time_field;
        if !self.has_any(window).await? {
            return Err(no_data(format!(
                "no document at all has its `{field}` in the window; check `timeField` and `index`"
            )));
        }
        let without_time = json!({"bool": {"must_not": [{"exists": {"field": field}}]}});
        if self.has_any(self.query_and(&without_time)).await? {
            return Err(no_data(format!(
                "the query matches documents that lack `{field}`; check `timeField` and `index`"
            )));
        }
        Ok(())
    }
}

/// Why the search is incomplete, if it is. Skipped shards are fine: they have nothing in the window.
fn incomplete_cause(reply: &Value) -> Option<String> {
    let (shards, clusters) = (&reply["_shards"], &reply["_clusters"]);
    let count = |value: &Value| value.as_u64().unwrap_or_default();
    let (failed, all_clusters) = (count(&shards["failed"]), count(&clusters["total"]));
    let missing = all_clusters.saturating_sub(count(&clusters["successful"]));
    if missing > 0 {
        let cause = format!("{missing} of {all_clusters} clusters were skipped or failed");
        Some(cause)
    } else if failed > 0 {
        let reason = shards["failures"][0]["reason"]["reason"].as_str();
        let reason = reason.map(|it| format!(": {it}")).unwrap_or_default();
        let total = &shards["total"];
        Some(format!("{failed} of {total} shards failed{reason}"))
    } else {
        (reply["timed_out"] == true).then(|| "the search timed out".to_owned())
    }
}

fn read(reply: &Value) -> FetchResult {
    let count = &reply["hits"]["total"]["value"];
    if reply["aggregations"].is_null() {
        return Ok(vec![Series::new("hits".to_owned(), [count])]);
    }
    // The sum of no documents would look like a measured 0.
    if *count == 0 {
        return Err(no_data("no document in the window matches the query"));
    }
    let mut numbers = Numbers::new();
    for (name, aggregation) in fields(&reply["aggregations"]) {
        collect_numbers(name.to_owned(), aggregation, &mut numbers);
    }
    let series = |(path, points)| Series::new(path, points);
    Ok(numbers.into_iter().map(series).collect())
}

fn collect_numbers<'a>(path: String, node: &'a Value, numbers: &mut Numbers<'a>) {
    if node.is_number() || node.is_null() {
        return numbers.entry(path).or_default().push(node);
    }
    if let Some(value) = node.get("value") {
        return collect_numbers(path, value, numbers);
    }
    if let Some(many) = node.get("buckets").or(node.get("values")) {
        // Buckets of terms say how many documents they leave out, and those of a histogram do not.
        let is_histogram = node.get("sum_other_doc_count").is_none();
        for bucket in items(many) {
            let is_time = bucket["key"].is_number() && bucket["key_as_string"].is_string();
            match is_histogram && is_time {
                true => collect_numbers(path.clone(), bucket, numbers),
                false => collect_numbers(format!("{path}[{}]", bucket["key"]), bucket, numbers),
            }
        }
        for (key, bucket) in fields(many).filter(|(_, it)| !it.is_string()) {
            collect_numbers(format!("{path}[{key}]"), bucket, numbers);
        }
        return;
    }
    let count = node.get("doc_count");
    let inner = fields(node).filter(|(name, it)| {
        *name != "meta" && (count.is_none() || *name != "key" && it.is_object())
    });
    match (count, &inner.collect::<Vec<_>>()[..]) {
        (Some(count), []) => collect_numbers(path, count, numbers),
        (_, inner) => {
            for (name, child) in inner {
                collect_numbers(format!("{path}.{name}"), child, numbers);
            }
        }
    }
}
