//! Elasticsearch's searches, aggregations and checks for missing fields.

use ProviderApi::Elasticsearch;

use super::*;

const ERRORS: &str = r#"{"query": {"term": {"status": 500}}}"#;

/// A whole reply to a search, with `more` fields.
fn hits(count: u32, more: Value) -> String {
    let shards = json!({"total": 2, "skipped": 1, "failed": 0});
    let mut reply =
        json!({"timed_out": false, "_shards": shards, "hits": {"total": {"value": count}}});
    for (name, value) in more.as_object().into_iter().flatten() {
        reply[name] = value.clone();
    }
    ok(reply)
}

fn count(count: u32) -> String {
    hits(count, json!({}))
}

fn mapping(names: &[&str]) -> String {
    let fields = names.iter().map(|name| (*name, json!({"long": {}})));
    ok(json!({"fields": fields.collect::<Value>()}))
}

fn asked(text: &str, replies: &[String]) -> (String, MockServer) {
    let mut mock = MockServer::new(Elasticsearch, replies);
    mock.query.text = text.to_owned();
    (describe(mock.run_query(&[("apiKey", "k1")])), mock)
}

#[test]
fn it_gives_its_one_number() {
    let minute = |key: u32, value: Value| json!({"key": key, "key_as_string": "t", "doc_count": 9, "ms": {"value": value}});
    let minutes =
        json!({"buckets": [minute(1, json!(2)), minute(2, json!(null)), minute(3, json!(4))]});
    let terms = json!({"sum_other_doc_count": 0, "buckets": [{"key": "a", "doc_count": 1}, {"key": "b", "doc_count": 2}]});
    for (aggregations, expected) in [
        (json!(null), "7"),
        (
            json!({"ms": {"value": 1.5, "value_as_string": "1.5"}}),
            "1.5",
        ),
        (json!({"ms": {"values": {"99.0": 8.0}}}), "8"),
        (json!({"slow": {"doc_count": 2, "ms": {"value": 6}}}), "6"),
        (json!({"time": minutes}), "3"),
        (
            json!({"host": terms}),
            r#"no data: 2 series where one is needed: host["a"], host["b"]"#,
        ),
        (
            json!({"ms": {"min": 1, "max": 2}}),
            "no data: 2 series where one is needed: ms.max, ms.min",
        ),
        (
            json!({"ms": {"value": null}}),
            "no data: the series has no points in the window",
        ),
    ] {
        let replies = [
            hits(7, json!({"aggregations": aggregations})),
            mapping(&["@timestamp"]),
        ];
        let (said, mock) = asked("{}", &replies);
        assert_eq!(said, expected);
        mock.assert_request(&["POST /base/_all/_search?", "authorization: ApiKey k1\r\n"]);
    }
}

#[test]
fn a_search_that_is_wrong_or_not_whole_is_no_data() {
    let wrong = json!({"error": {"root_cause": [{"reason": "unknown field"}], "reason": "all shards failed"}});
    let clusters = |successful: u32| json!({"_clusters": {"total": 2, "successful": successful}});
    let shards = json!({"total": 3, "failed": 1, "failures": [{"reason": {"reason": "busy"}}]});
    let text = r#"{"terminate_after": 7}"#;
    for (reply, cause) in [
        (
            reply("400 Bad", wrong),
            "the provider rejects the query: unknown field",
        ),
        (
            hits(0, json!({"_shards": {"total": 0}})),
            "no index matches `index`",
        ),
        (
            hits(7, clusters(1)),
            "partial: 1 of 2 clusters were skipped or failed",
        ),
        (
            hits(7, json!({"_shards": shards})),
            "partial: 1 of 3 shards failed: busy",
        ),
        (
            hits(7, json!({"timed_out": true})),
            "partial: the search timed out",
        ),
        (
            hits(7, json!({"terminated_early": true})),
            "stopped at `terminate_after`",
        ),
    ] {
        let (said, _) = asked(text, &[reply]);
        assert!(
            said.starts_with("no data") && said.ends_with(cause),
            "{said}"
        );
    }
    let whole = [hits(7, clusters(2)), mapping(&["@timestamp"])];
    assert_eq!(asked(text, &whole).0, "7");
}

#[test]
fn an_unknown_field_is_no_data_whatever_was_counted() {
    let (said, mock) = asked(ERRORS, &[count(7), mapping(&["@timestamp"]), count(0)]);
    assert_eq!(
        said,
        "no data: no index has the field `status`; check the query"
    );
    mock.assert_request(&["_search"]);
    mock.assert_request(&["GET /base/_all/_field_caps?fields=%40timestamp%2Cstatus "]);
    mock.assert_request(&[r#"{"exists":{"field":"status"}}"#]);
    let (said, _) = asked(ERRORS, &[count(0), mapping(&["status"]), count(0)]);
    assert_eq!(
        said,
        "no data: no index has the field `@timestamp`; check `timeField`"
    );
    let unlisted = [count(7), reply("403 No", ""), count(1), count(1)];
    assert_eq!(asked(ERRORS, &unlisted).0, "7");
}

#[test]
fn a_count_of_nothing_holds_only_if_the_window_has_documents() {
    let said = |first: String, in_window, without_time| {
        let known = mapping(&["@timestamp", "status"]);
        asked(
            ERRORS,
            &[first, known, count(in_window), count(without_time)],
        )
        .0
    };
    assert_eq!(said(count(0), 1, 0), "0");
    assert!(said(count(0), 0, 0).starts_with("no data: no document at all has its `@timestamp`"));
    assert!(said(count(0), 1, 1).starts_with("no data: the query matches documents that lack"));
    let sum = hits(0, json!({"aggregations": {"sum": {"value": 0.0}}}));
    assert_eq!(
        said(sum, 1, 0),
        "no data: no document in the window matches the query"
    );
}

#[test]
fn a_query_is_held_to_the_window_and_the_index() {
    let mut mock = MockServer::new(Elasticsearch, &[count(1), mapping(&["at", "status"])]);
    mock.provider().index = Some("logs-*/_doc?".to_owned());
    mock.provider().time_field = Some("at".to_owned());
    mock.query.text = "status:500".to_owned();
    assert!(
        describe(mock.run_query(&[])).starts_with("no data: the query must be a search in JSON")
    );
    mock.query.text = r#"{"size": 50, "query": {"term": {"status": 500}}}"#.to_owned();
    assert_eq!(describe(mock.run_query(&[])), "1");
    let window = json!({"at": {"gte": 1767225600250_u64, "lte": 1767225660500_u64, "format": "epoch_millis"}});
    let query = json!({"bool": {"filter": [{"term": {"status": 500}}, {"range": window}]}});
    let body = json!({"query": query, "size": 0, "track_total_hits": true}).to_string();
    mock.assert_request(&["POST /base/logs-*%2F_doc%3F/_search?", &body]);
}
