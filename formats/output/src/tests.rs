mod catalog;
mod conformance;
mod distributions;
mod entries;
mod general;
mod load_tools;
mod names;
#[path = "../../../tests/support/skip.rs"]
mod skip;
mod suite_tools;
mod tools;

use benchfold_events::Parser;

use super::*;

fn json() -> Results {
    Results {
        parser: Some(Parser::Json),
        ..Results::default()
    }
}

/// Reads `bytes` at once and byte by byte, which must agree.
fn read(results: &Results, bytes: &[u8], whole: bool) -> Output {
    let [at_once, by_byte] = [usize::MAX, 1].map(|size| {
        let mut reader = OutputReader::new(results);
        bytes.chunks(size).for_each(|piece| reader.feed(piece));
        reader.finish(whole)
    });
    assert_eq!(at_once, by_byte);
    at_once
}

fn outcome(text: &str, whole: bool) -> String {
    let output = read(&json(), text.as_bytes(), whole);
    assert_eq!(output.metrics.is_empty(), output.no_result.is_some());
    let metrics = output.metrics.iter();
    let metrics: Vec<_> = metrics.map(|m| format!("{}={}", m.name, m.value)).collect();
    output.no_result.unwrap_or(metrics.join(" "))
}

#[test]
fn numeric_leaves_get_dotted_names() {
    let text = r#"{"a": {"b": 1.5e3, "c": [2, {"d": -3}]}, "e": "4", "f": true, "g": null}"#;
    assert_eq!(outcome(text, true), "a.b=1500 a.c.0=2 a.c.1.d=-3");
}

#[test]
fn the_objects_of_a_list_go_by_their_names_if_they_have_any() {
    let named = r#"[{"name": "b", "q": 1}, {"name": "a", "q": 2}]"#;
    assert_eq!(
        outcome(&format!("{{\"early\": 1}}\n{named}\ndone"), true),
        "b.q=1 a.q=2"
    );
    assert_eq!(
        outcome(&named.replace("\"b\"", "\"a\""), true),
        "0.q=1 1.q=2"
    );
    assert_eq!(outcome("[\n  {\"q\": 1}\n]", true), "0.q=1");
}

#[test]
fn the_last_object_is_found_among_other_text() {
    for text in [
        "{\"q\": 1}\n{\"q\": 2}\n",
        "{\"q\": 1}{\"q\": 2}",
        "\u{feff}{\r\n  \"q\": 2\r\n}\r\n",
        "10%\r50%\rresult: {\"q\": 2} (done)\n",
        "\x1b[1;39m{\n  \x1b[0m\x1b[34;1m\"q\"\x1b[0m: \x1b[0;39m2\x1b(B\x1b[m\n}\x1b[0m",
        "\x1b]0;title\x07{\"q\": 2}",
        "\x1b]never ended\n{\"q\": 2}",
        "fn main() {\n{{\"q\": 2}\n}\nexec {} in ${HOME} {x} {\"a\", \"b\"} {",
        "expected \"{\" here\n{\"q\": 2}\nexpected \"{\" here\n",
        "it's \"odd\n{\"s\": \"}{\\\"\", \"q\": 2}",
        "{\"q\": 1, \"cut\n{\"q\": 2}",
        "{\"q\": 1,\nresult: {\"q\": 2}\n[info] done",
        "{\"q\": NaN}\n{\"q\": 2}",
        "result of \"x\": {\"q\": 2}\n",
    ] {
        assert_eq!(outcome(text, true), "q=2", "{text:?}");
    }
}

#[test]
fn a_log_line_is_no_result_wherever_it_lands() {
    let result = ["{", r#"  "q": 2"#, "}"];
    for logged in [
        r#"{"level": "INFO", "elapsed": 3}"#,
        r#"{"level": 30, "time": 17, "pid": 4, "q": 9}"#,
        r#"{"@t": "now", "@mt": "closed {n}", "n": 3}"#,
        r#"{"EventId": 14, "LogLevel": "Information"}"#,
        r#"{"text": "bye", "record": {"level": {"name": "INFO", "no": 20}}}"#,
        "INFO\tmain.go:12\tclosing\t{\"open\": 4}",
        r#"{"@timestamp": "now", "message": "done", "n": 1}"#,
    ] {
        for at in 0..=result.len() {
            let lines = [&result[..at], &[logged], &result[at..]].concat();
            assert_eq!(outcome(&lines.join("\n"), true), "q=2", "{lines:?}");
        }
        assert!(outcome(logged, false).contains("log rotation"));
    }
    assert_eq!(
        outcome("{\"msg\": \"up\"}\n{\"msg\": \"done\", \"q\": 2}", true),
        "q=2"
    );
    assert_eq!(
        outcome("{\"a\": 1}\n{\"level\": 9, \"time\": 2}", true),
        "level=9 time=2"
    );
}

#[test]
fn a_result_that_looks_like_a_log_line_does_not_give_way_to_an_earlier_object() {
    let said = outcome("{\"q\": 9}\n{\"q\": 2, \"msg\": \"ok\"}", true);
    assert!(said.contains("may be a log line or the result"), "{said}");
    let items = "{\"a\": [\n{\"q\": 1, \"msg\": \"ok\"},\n{\"q\": 2, \"msg\": \"ok\"}\n]}";
    assert_eq!(outcome(items, true), "a.0.q=1 a.1.q=2");
    let expecting = Results {
        expect: vec!["q".to_owned()],
        ..json()
    };
    let logged = b"{\"threads\": 8}\n{\"level\": \"info\", \"q\": 2}";
    assert_eq!(read(&expecting, logged, true).metrics[0].name, "q");
}

#[test]
fn a_bad_last_object_gives_neither_an_earlier_nor_an_inner_one() {
    for (last, cause) in [
        (r#"{"a": {"b": 1}, "c": NaN}"#, "NaN or Infinity"),
        (r#"{"a": -Infinity, "b": {"c": 1}}"#, "NaN or Infinity"),
        (r#"{"a": nan}"#, "NaN or Infinity"),
        (r#"{"a": +Inf}"#, "NaN or Infinity"),
        (r#"{"a": 1e999}"#, "out of range"),
        (r#"{"a": , "b": {"c": 1}}"#, "is broken"),
        (r#"{"a": [{"b": 1} {"c": 1}]}"#, "broken"),
        (r#"{"a": [1}, "b": {"c": 1}}"#, "broken"),
        ("{\"a\": [\nwarning: hot\n  {\"b\": 1}\n]}", "broken"),
        (r#"{a: 1, "b": {"c": 1}}"#, "broken object"),
        (r#"args: [{"a": 1}, {"a": 2}]"#, "part of a list"),
        (r#"[{"a": 1}, {"a": 2}"#, "cut off"),
        (r#"result: {"a"#, "cut off"),
        (r#"{"a": "12"}"#, "has none"),
        ("{}", "has none"),
        (r#"{"a.b": 1, "a": {"b": 2}}"#, "same name as another"),
    ] {
        let said = outcome(&format!("{{\"early\": 1}}\n{last}"), true);
        assert!(said.contains(cause), "{last}: {said}");
    }
    assert!(outcome("no {luck}", true).starts_with("looked for a JSON object"));
}

/// A rotation that nobody saw may leave any amount of other output before the rest of a result.
#[test]
fn an_object_before_a_bracket_that_never_opened_is_not_scored() {
    for before in ["", "0000\n", "[info] 0000", "{\"early\": 1}\n"] {
        let said = outcome(&format!("{before}{{\"qps\": 25}}]}}\n"), true);
        assert!(said.contains("part of a larger one"), "{before}: {said}");
    }
    assert_eq!(outcome(r#"Result{data={"qps": 25}}"#, true), "qps=25");
}

const NESTED: [&str; 3] = [
    r#"[{"a":[{"b":1}]},{"a":2}]"#,
    r#"{"a":{"b":1},"c":[{"d":2},{"e":"{"}],"f":{"g":3}}"#,
    "{\n  \"a\": {\n    \"b\": 1\n  },\n  \"c\": [\n    {\n      \"d\": 2\n    }\n  ]\n}",
];

#[test]
fn an_object_that_is_cut_anywhere_is_not_scored() {
    for object in NESTED {
        for at in 1..object.len() {
            let (start, end) = object.split_at(at);
            let said = outcome(&format!("{{\"early\": 1}}\n{start}"), true);
            assert!(start == "[" || said.contains("cut off"), "{start}: {said}");
            let said = outcome(end, false);
            assert!(said.contains("log rotation"), "{end}: {said}");
        }
    }
}

#[test]
fn an_entire_object_counts_although_the_start_is_lost() {
    let text = "1}, \"b\": 2}\n{\"q\": 2}\n";
    assert_eq!(outcome(text, false), "q=2");
    assert!(read(&json(), text.as_bytes(), false).cut);
}

#[test]
fn a_log_that_was_rotated_after_its_last_line_says_so() {
    assert!(outcome("", false).contains("rotated after its last line"));
    assert!(outcome("", true).contains("the output has none"));
}

#[test]
fn a_lost_start_that_the_backend_could_not_see_shows_in_the_brackets() {
    for text in ["  {\"q\": 2}\n]}\n", "{\"q\": 2}}"] {
        assert!(outcome(text, true).contains("log rotation"), "{text}");
    }
    assert_eq!(outcome("{\"q\": 2}, in [3 s]", true), "q=2");
}

#[test]
fn limits_are_named() {
    let numbers = |count| format!("{{\"a\": {:?}}}", vec![1; count]);
    let named = |length| format!("{{\"{}\": 1}}", "n".repeat(length));
    assert!(outcome(&numbers(Metric::MAX_PER_STEP), true).ends_with("a.499=1"));
    assert!(outcome(&numbers(Metric::MAX_PER_STEP + 1), true).contains("more than 500 numbers"));
    assert!(outcome(&named(Metric::MAX_NAME_BYTES), true).ends_with("n=1"));
    assert!(outcome(&named(Metric::MAX_NAME_BYTES + 1), true).contains("more than 200 bytes"));
    assert!(outcome(&format!("{{\"a\":{}", "[".repeat(200)), true).contains("100 deep"));
}

#[test]
fn an_oversized_object_is_refused_and_does_not_hide_the_next() {
    for (end, metrics) in [("\"}", 0), ("\"}{\"q\": 2}", 1)] {
        let mut reader = OutputReader::new(&json());
        reader.feed(b"{\"a\": 1, \"b\": \"");
        reader.feed(&vec![b'x'; 4 << 20]);
        reader.feed(end.as_bytes());
        let output = reader.finish(true);
        assert_eq!(output.metrics.len(), metrics);
        assert!(output.no_result.is_none_or(|why| why.contains("4 MiB")));
    }
}

#[test]
fn the_end_is_kept_within_its_bound_whatever_the_bytes() {
    let plain = Results::default();
    let short = read(&plain, b"hello\n", true);
    assert_eq!((short.text.as_str(), short.cut), ("hello\n", false));
    let long = read(&plain, "€".repeat(30_000).as_bytes(), true);
    assert_eq!(long.text, "€".repeat(Output::MAX_TEXT_BYTES / 3));
    let binary = read(&plain, &[0xff; Output::MAX_TEXT_BYTES], true);
    assert!(long.cut && binary.cut && binary.text.len() <= Output::MAX_TEXT_BYTES);
}

#[test]
fn without_capture_no_output_is_quoted() {
    let hidden = Results {
        capture: Some(false),
        ..json()
    };
    for text in [r#"{"secret": x}"#, r#"{"a": "secret"}"#] {
        assert!(outcome(text, true).contains("secret"));
        let output = read(&hidden, text.as_bytes(), true);
        assert!(output.no_result.is_some() && !format!("{output:?}").contains("secret"));
    }
}
