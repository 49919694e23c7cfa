//! Each API's requests, and how its replies are read.

use ProviderApi::{Datadog, Dql, Dynatrace, Prometheus};
use benchfold_events::Span;

use super::*;

const TEXT: &str = "%7B%22a%22%3A%22b%26c%22%7D";

#[test]
fn prometheus_gets_a_token_a_tenant_and_points_that_end_with_the_window() {
    let windows = [
        (1, "start=2026-01-01T00%3A01%3A00.500Z", "step=1&"),
        (60_000, "start=2026-01-01T00%3A00%3A01.500Z", "step=1&"),
        (60_250, "start=2026-01-01T00%3A00%3A00.500Z", "step=1&"),
        (
            28 * 86_400_000,
            "start=2025-12-04T00%3A28%3A00.500Z",
            "step=2420&",
        ),
    ];
    for (length_ms, start, step) in windows {
        let mut mock = MockServer::new(
            Prometheus,
            &[matrix(json!([{"values": [[1, "2"], [2, "5"]]}]))],
        );
        mock.provider().tenant = Some("team-a".to_owned());
        mock.query.from = Span::millis(length_ms).before(mock.query.to);
        assert_eq!(
            describe(mock.run_query(&[("token", "\u{feff}t0ken\r\n")])),
            "3.5"
        );
        mock.assert_request(
            &[
                "POST /base/api/v1/query_range ",
                "authorization: Bearer t0ken\r\n",
                "x-scope-orgid: team-a\r\n",
            ]
            .into_iter()
            .chain([TEXT, start, step, "end=2026-01-01T00%3A01%3A00.500Z"])
            .collect::<Vec<_>>(),
        );
    }
}

#[test]
fn the_tenant_goes_into_the_header_that_is_named() {
    let mut mock = MockServer::new(Prometheus, &[matrix(json!([]))]);
    mock.provider().tenant = Some("team-a".to_owned());
    mock.provider().tenant_header = Some("THANOS-TENANT".to_owned());
    mock.run_query(&[]);
    let request = mock.requests.recv().unwrap();
    assert!(request.contains("thanos-tenant: team-a\r\n") && !request.contains("orgid"));
}

#[test]
fn a_partial_answer_of_prometheus_is_no_data_and_a_hint_is_no_warning() {
    let with = |field: &str, value: Value| {
        let data = json!({"resultType": "matrix", "result": [{"values": [[1, "2"]]}]});
        ok(json!({"status": "success", "data": data, field: value}))
    };
    let hint = "PromQL info: metric might not be a counter";
    let table = [
        (
            with("warnings", json!([hint, "store b is down"])),
            "no data: the provider warns: store b is down",
        ),
        (
            with("isPartial", json!(true)),
            "no data: the answer is partial: some of the provider's stores are away",
        ),
        (with("warnings", json!([hint])), "2"),
        (with("infos", json!([hint])), "2"),
    ];
    expect(Prometheus, &[], &table)
        .assert_request(&["&partial_response=false", "deny_partial_response=1"]);
}

#[test]
fn a_nan_spoils_the_value_unless_only_a_later_point_counts() {
    let reply = matrix(json!([{"values": [[1, "NaN"], [2, "5"]]}]));
    let mut mock = MockServer::new(Prometheus, &[reply.clone(), reply]);
    assert_eq!(
        describe(mock.run_query(&[])),
        "no data: the value is NaN at 1 of 2 points"
    );
    mock.query.reduce = Reduce::Last;
    assert_eq!(describe(mock.run_query(&[])), "5");
}

#[test]
fn datadog_gives_its_one_series_without_the_gaps() {
    let of =
        |host: &str, points: Value| json!({"metric": "cpu", "scope": host, "pointlist": points});
    let found =
        |series: Value| ok(json!({"status": "ok", "res_type": "time_series", "series": series}));
    let one = of("host:a", json!([[1e12, 1.0], [2e12, null], [3e12, 2.0]]));
    let table = [
        (found(json!([one])), "1.5"),
        (
            found(json!([])),
            "no data: the query matches no series in the window",
        ),
        (
            found(json!([of("*", json!([[1e12, null]]))])),
            "no data: the series has no points in the window",
        ),
        (
            found(json!([one, of("host:b", json!([]))])),
            "no data: 2 series where one is needed: cpu{host:a}, cpu{host:b}",
        ),
        (
            ok(json!({"status": "error", "error": "Rule failed"})),
            "no data: the provider rejects the query: Rule failed",
        ),
        (
            reply("403 No", json!({"errors": ["Forbidden"]})),
            "refused: 403 Forbidden: Forbidden",
        ),
        (
            reply("429 Slow\r\nX-RateLimit-Reset: 9", ""),
            "again in 9s: 429 Too Many Requests",
        ),
    ];
    let target = format!("GET /base/api/v1/query?from=1767225600&to=1767225661&query={TEXT} ");
    expect(Datadog, &[("apiKey", "k1"), ("appKey", "k2")], &table).assert_request(&[
        &target,
        "dd-api-key: k1\r\n",
        "dd-application-key: k2\r\n",
    ]);
}

/// What a query gives whose series has one point, 700, and these fields.
fn of_datadog(text: &str, reduce: Reduce, mut series: Value) -> (String, MockServer) {
    series["pointlist"] = json!([[1e12, 700.0]]);
    let mut mock = MockServer::new(Datadog, &[ok(json!({"status": "ok", "series": [series]}))]);
    (mock.query.text, mock.query.reduce) = (text.to_owned(), reduce);
    (
        describe(mock.run_query(&[("apiKey", "k1"), ("appKey", "k2")])),
        mock,
    )
}

#[test]
fn datadogs_values_come_in_base_units() {
    let unit = |name: &str, factor: f64| json!({"name": name, "scale_factor": factor});
    let millis = json!([unit("millisecond", 0.001), null]);
    let unknown = "no data: the query scales a metric in the unit millisecond";
    for (text, units, expected) in [
        ("avg:a{*}", &millis, "0.7"),
        ("avg:a{path:/1*} / avg:b.p99{*}", &millis, "0.7"),
        ("avg:a{*}", &json!([unit("nanocore", 1e-9)]), "0.0000007"),
        ("avg:a{*}", &json!([unit("percent", 1.0)]), "7"),
        (
            "avg:a{*}",
            &json!([unit("kibibyte", 1024.0), unit("minute", 64.0)]),
            "11200",
        ),
        ("avg:a{*} * 100", &json!(null), "700"),
        ("avg:a{*} / 1000", &millis, unknown),
        ("0.001 * avg:a{*}", &millis, unknown),
    ] {
        let (said, _) = of_datadog(text, Reduce::Mean, json!({"unit": units}));
        assert_eq!(said.split(',').next(), Some(expected), "{text}");
    }
}

#[test]
fn a_peak_is_not_taken_from_datadogs_means() {
    let means = "no data: its points are means over 60 s";
    for (text, reduce, ending, expected) in [
        (
            "max:a{*} by {b}",
            Reduce::Max,
            "%7D.rollup%28max%29 ",
            "700",
        ),
        ("avg:a{*}", Reduce::Min, "%7D.rollup%28min%29 ", "700"),
        ("avg:a{*}", Reduce::Mean, "%7D ", "700"),
        ("p99:a{*}", Reduce::Max, "%7D ", "700"),
        ("avg:a{*}.rollup(avg)", Reduce::Max, "%28avg%29 ", "700"),
        ("sum:a{*}.as_count()", Reduce::Sum, "count%28%29 ", "700"),
        ("avg:a{*} + avg:b{*}", Reduce::Max, "%7D ", means),
        ("avg:a{*}", Reduce::Percentile(99.0), "%7D ", means),
    ] {
        let (said, mock) = of_datadog(text, reduce, json!({"interval": 60}));
        assert_eq!(said.split(',').next(), Some(expected), "{text}");
        mock.assert_request(&[ending]);
    }
}

#[test]
fn dynatraces_warnings_and_limits_are_no_data() {
    let metric = json!({"data": [{"values": [4]}], "dataPointCountRatio": 0.01});
    let with = |field: &str, value: Value| {
        let mut metric = metric.clone();
        metric[field] = value;
        ok(json!({"result": [metric], "nextPageKey": null}))
    };
    let cut = "no data: the answer is partial: the query reads more than Dynatrace allows";
    let table = [
        (
            with("warnings", json!(["Usage of index 0 is deprecated"])),
            "4",
        ),
        (
            with("warnings", json!(["No key `hots`"])),
            "no data: the provider warns: No key `hots`",
        ),
        (
            ok(json!({"result": [metric], "warnings": ["Cut"]})),
            "no data: the provider warns: Cut",
        ),
        (with("dimensionCountRatio", json!(1.5)), cut),
        (ok(json!({"result": [metric], "nextPageKey": "a"})), cut),
    ];
    expect(Dynatrace, &[("token", "t0ken")], &table);
}

#[test]
fn dynatrace_gives_its_one_series_without_the_gaps() {
    let of = |host: &str| json!({"dimensionMap": {"host": host}, "timestamps": [1, 2, 3], "values": [4, null, 6.0]});
    let found = |data: Value| {
        ok(json!({"resolution": "1m", "result": [{"metricId": "cpu", "data": data}]}))
    };
    let unknown = json!({"error": {"code": 404, "message": "The metric key `x` is unknown"}});
    let table = [
        (found(json!([of("a")])), "5"),
        (
            found(json!([])),
            "no data: the query matches no series in the window",
        ),
        (
            found(json!([of("a"), of("b")])),
            r#"no data: 2 series where one is needed: cpu{host="a"}, cpu{host="b"}"#,
        ),
        (
            reply("404 No", unknown),
            "no data: the provider rejects the query: 404 Not Found: The metric key `x` is unknown",
        ),
        (reply("404 No", ""), "refused: 404 Not Found"),
    ];
    let target = format!(
        "GET /base/api/v2/metrics/query?metricSelector={TEXT}&from=1767225600250&to=1767225660500 "
    );
    expect(Dynatrace, &[("token", "t0ken")], &table)
        .assert_request(&[&target, "authorization: Api-Token t0ken\r\n"]);
}

fn records(records: Value) -> String {
    let types = json!([{"indexRange": [0, 1], "mappings": {"n": {"type": "long"}, "took": {"type": "duration"}, "interval": {"type": "duration"}}}]);
    ok(json!({"state": "SUCCEEDED", "result": {"records": records, "types": types}}))
}

#[test]
fn dql_gives_its_one_field_of_numbers() {
    let series =
        json!({"timeframe": {}, "interval": "60000000000", "host": "7", "cpu": [1.0, null, 3.0]});
    let notes =
        json!({"grail": {"notifications": [{"severity": "WARNING", "message": "Scan stopped"}]}});
    let wrong =
        json!({"error": {"message": "PARSE_ERROR", "details": {"errorMessage": "`|` is wrong"}}});
    let table = [
        (records(json!([series])), "2"),
        (records(json!([{"n": "42"}])), "42"),
        (records(json!([{"took": "250000000"}])), "0.25"),
        (
            ok(
                json!({"state": "SUCCEEDED", "result": {"records": [{"a": 1}], "metadata": {"grail": {"sampled": true}}}}),
            ),
            "no data: the answer is partial: the provider read only a sample of the records",
        ),
        (records(json!([{"n": "42", "value": 0.5}])), "0.5"),
        (
            records(json!([{"n": "42", "p": 0.5}])),
            "no data: 2 series where one is needed: n{}, p{}",
        ),
        (
            records(json!([{"n": "1", "h": "a"}, {"n": "2", "h": "b"}])),
            r#"no data: 2 series where one is needed: n{h="a"}, n{h="b"}"#,
        ),
        (
            records(json!([{"cpu": []}])),
            "no data: the series has no points in the window",
        ),
        (
            ok(json!({"state": "SUCCEEDED", "result": {"records": [{"a": 1}], "metadata": notes}})),
            "no data: the provider warns: Scan stopped",
        ),
        (
            ok(json!({"state": "CANCELLED"})),
            "again: the query ended as CANCELLED",
        ),
        (
            reply("400 Bad", wrong),
            "no data: the provider rejects the query: `|` is wrong",
        ),
    ];
    expect(Dql, &[("token", "t0ken")], &table).assert_request(&[
        "POST /base/platform/storage/query/v1/query:execute ",
        r#""defaultTimeframeStart":"2026-01-01T00:00:00.250Z""#,
        r#""defaultTimeframeEnd":"2026-01-01T00:01:00.500Z""#,
    ]);
}

#[test]
fn dql_signs_in_polls_and_hides_the_token_that_it_got() {
    let granted = ok(json!({"access_token": "granted-token"}));
    let replies = [
        granted.clone(),
        reply(
            "202 Accepted",
            json!({"state": "RUNNING", "requestToken": "a+b="}),
        ),
        ok(json!({"state": "RUNNING"})),
        records(json!([{"n": "3"}])),
        granted,
        reply("403 No", "not granted-token"),
        reply("400 Bad", json!({"error": "invalid_client"})),
    ];
    let mock = MockServer::new(Dql, &replies);
    let url = format!("{}token", mock.query.provider.url);
    let keys = [
        ("clientId", "me"),
        ("clientSecret", "s3cret"),
        ("tokenUrl", &url),
    ];
    assert_eq!(describe(mock.run_query(&keys)), "3");
    mock.assert_request(&[
        "POST /base/token ",
        "grant_type=client_credentials&client_id=me&client_secret=s3cret",
    ]);
    mock.assert_request(&["query:execute", "authorization: Bearer granted-token\r\n"]);
    mock.assert_request(&["query:poll?request-token=a%2Bb%3D&"]);
    mock.assert_request(&["query:poll?request-token=a%2Bb%3D&"]);
    assert_eq!(
        describe(mock.run_query(&keys)),
        "refused: 403 Forbidden: not [hidden]"
    );
    assert!(describe(mock.run_query(&keys)).starts_with("refused: `tokenUrl` gives no token"));
}
