use super::*;

fn read(text: impl AsRef<[u8]>) -> Result<Runs, RunsError> {
    Runs::read(text.as_ref(), None)
}

/// Each series as `name=[values]`.
#[track_caller]
fn shown(runs: Result<Runs, RunsError>) -> String {
    let series = runs.unwrap().series.into_iter();
    let series = series.map(|it| format!("{}={:?}", it.name, it.values));
    series.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_table_reads_alike_however_it_was_saved() {
    for text in [
        "a,b\n1.5,1200\n2,987\n",
        "\u{feff}a,b\r\n1.5,1200\r\n2,987",
        "a,b\r1.5,1200\r2,987\r",
        "a;b\n1,5;1200\n2;987\n",
        "a;b\n1.5;1200\n2;987\n",
        "a;b;\n1,5;1.200;\n2;987;\n;;\n",
        "a;b\n1,5;1\u{a0}200\n2;987\n",
        "a\tb\n1,5\t1200\n2\t987\n",
        "a,b\n\"1,5\",1200\n2,987\n",
        "a,b\n1.5,\"1,200\"\n2,987\n",
        "\"a\", \"b\"\n1.5, 1.2E+03\n\n  \n2, 987\n",
        "sep=|\na|b\n1.5|1200\n2|987\n",
        "Nightly run, May\n\na;b\n1,5;1200\n2;987\n",
        "Results,\n,\na,b\n1.5,1200\n2,987\n",
        "# Exported: today\nRuns,2\ntime,a,b\n1,1.5,1200\n2,2,987\n",
        "Commit,abc123\nRuns,2\n\na,b\n1.5,1200\n2,987\n",
        "phase,a,b\nrun,1.5,1200\nrun,2,987\n",
        "Timing,Timing\na,b\nms,req/s\n1.5,1200\n2,987\n",
        "a,b\n1.5,1200\na,b\n2,987\n",
        "Commit,a,b,host\n1234567,1.5,1200,x;y\n12e4567,2,987,z;w\nTotal,3.5,2187,\n",
        "```csv\n,a,b\n0,1.5,1200\n1,2,987\n```\n",
    ] {
        assert_eq!(
            shown(read(text)),
            "a=[1.5, 2.0] b=[1200.0, 987.0]",
            "{text:?}"
        );
    }
}

#[test]
fn one_column_needs_no_separator_and_no_header() {
    assert_eq!(shown(read("ms\n1,5\n2\n2,25\n")), "ms=[1.5, 2.0, 2.25]");
    assert_eq!(
        shown(read("Title\n\nlatency\n1.234\n2\n")),
        "latency=[1.234, 2.0]"
    );
    assert_eq!(shown(read("3\n-4.5\n")), "value=[3.0, -4.5]");
}

#[test]
fn a_comma_in_a_name_does_not_make_decimal_commas_separators() {
    let text = "commit;Latency, ms\nabc;1,5\ndef;2,5\n";
    assert_eq!(shown(read(text)), "Latency, ms=[1.5, 2.5]");
}

#[test]
fn utf_16_and_code_pages_are_read() {
    let utf16 = "\u{feff}µs\tb\n1\t2\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    assert_eq!(shown(read(utf16.collect::<Vec<_>>())), "µs=[1.0] b=[2.0]");
    assert_eq!(shown(read(b"\xb5s;b\n1;2\n")), "µs=[1.0] b=[2.0]");
}

#[test]
fn an_empty_cell_keeps_its_row_and_is_noted() {
    let runs = read("time,commit,a,b\nmon,c1,1,\ntue,c2,n/a,2\n,c3,3,4\n").unwrap();
    assert_eq!(
        *runs.series[0].labels,
        ["c1 mon", "c2 tue", "c3"].map(Arc::from)
    );
    assert_eq!(
        runs.notes,
        ["no value in the cell of `a` on line 3, nor in 1 more"]
    );
    assert_eq!(shown(Ok(runs)), "a=[1.0, NaN, 3.0] b=[NaN, 2.0, 4.0]");
}

#[test]
fn the_user_settles_an_ambiguous_mark() {
    let text = "a;b\n1.200;1\n987;2\n";
    let with = |mark| shown(Runs::read(text.as_bytes(), Some(mark)));
    assert_eq!(with(DecimalMark::Comma), "a=[1200.0, 987.0] b=[1.0, 2.0]");
    assert_eq!(with(DecimalMark::Point), "a=[1.2, 987.0] b=[1.0, 2.0]");
}

#[test]
fn what_is_assumed_is_said() {
    for (text, note) in [
        ("a;b\n1,200;1\n1,300;2\n", "assuming --decimal comma"),
        ("time,a\n2024-02-01,1\n2024-01-01,2\n", "run backwards"),
        ("a,host\n1,x\n", "column `host`, which holds text"),
    ] {
        let notes = read(text).unwrap().notes.join("\n");
        assert!(notes.contains(note), "{text:?}: {notes}");
    }
}

#[test]
fn a_refusal_names_the_line_and_the_cause() {
    for (text, line, cause) in [
        ("", None, "empty"),
        ("PK\x03\x04", None, "save the sheet as CSV"),
        ("a,b\n", Some(1), "no row of numbers"),
        ("1.5,2\n3.5,4\n", Some(1), "no header"),
        ("a,a\n1,2\n", Some(1), "two columns are named `a`"),
        ("a,,b\n1,2,3\n", Some(1), "column 2 has numbers but no name"),
        ("time\n1.5\n", Some(1), "rename it"),
        ("a,b\n1,5,2,5\n", Some(2), "4 cells, but the header names 2"),
        (
            "a;b\n987;1\n\n\n1.200;2\n",
            Some(5),
            "`1.200` in column `a` may have",
        ),
        ("a,b\n\"1,200\",1\n", Some(2), "--decimal"),
        ("a;b\n1.5;1\n2,5;2\n", Some(3), "has a decimal comma"),
        (
            "a,b\n1,1\n#DIV/0!,2\n",
            Some(3),
            "`#DIV/0!` in column `a` is not",
        ),
        ("a,b\n12 ms,1\n13 ms,2\n", Some(2), "unit in the header"),
        ("a\n1\ninf\n2\n", Some(3), "not a number"),
        ("a\n1\n1e999\n", Some(3), "not a number"),
        ("1\n2\nfailed\n3\n", Some(3), "not a number"),
        ("{\"qps\": 1}", None, "--parser"),
        ("{\"kind\": \"Profile\"}", None, "no indicators"),
    ] {
        let error = read(text).unwrap_err();
        assert!(
            error.line == line && error.cause.contains(cause),
            "{text:?}: {error:?}"
        );
    }
}

#[test]
fn a_profile_gives_its_history_with_names_and_directions() {
    let runs = read(
        "apiVersion: benchfold.dev/v1alpha1
kind: Profile
status:
  indicators:
  - name: rps
    better: higher
    unit: 1/s
    level: Ideal
    history:
    - {time: '2026-01-01T00:00:00Z', value: 12, run: nightly-1}
    - {time: '2026-01-02T00:00:00Z', value: 1.5}
",
    );
    let expected = Series {
        name: "rps".to_owned(),
        unit: Unit("1/s".to_owned()),
        better: Some(Better::Higher),
        values: vec![12.0, 1.5],
        labels: ["nightly-1", "2026-01-02T00:00:00Z"].map(Arc::from).into(),
    };
    assert_eq!(runs.unwrap().series, [expected]);
}

#[test]
fn a_row_for_each_sample_gives_a_series_for_each_metric_and_cell() {
    let csv = "run,step,build,size,repetition,metric,value,unit,node\n\
               r-1,load,,4,1,qps,1000,,a\nr-1,load,,4,2,qps,1010,,b\n\
               r-1,load,,8,1,qps,500,,a\nr-1,load,,4,1,duration,0.25,s,a\n";
    let runs = Runs::read(csv.as_bytes(), None).unwrap();
    let series = runs.series.iter();
    assert_eq!(
        Vec::from_iter(series.map(|it| (&*it.name, &*it.unit.0, &it.values[..]))),
        [
            ("load/size=4/qps", "", &[1000.0, 1010.0][..]),
            ("load/size=8/qps", "", &[500.0]),
            ("load/size=4/duration", "s", &[0.25]),
        ]
    );
}

#[test]
fn a_row_per_sample_reads_alike_whatever_the_case_and_order_of_its_columns() {
    let csv = "Size,Value,Step,Metric,Unit\n4,1,load,time,s\n4,2,load,time,s\n";
    let runs = Runs::read(csv.as_bytes(), None).unwrap();
    let series = runs.series.iter();
    assert_eq!(
        Vec::from_iter(series.map(|it| (&*it.name, &*it.unit.0, &it.values[..]))),
        [("load/Size=4/time", "s", &[1.0, 2.0][..])]
    );
}

#[test]
fn a_small_file_cannot_ask_for_much() {
    let heading = "x".repeat(1 << 20);
    for (text, limit) in [
        (",".repeat(5 << 20), "limit of 4 MiB"),
        (
            format!("a\n{}1", "\"\n\",".repeat(1_100_000)),
            "limit of 4 MiB",
        ),
        (
            format!("a\n1\n{}", "\n".repeat(2_000_000)),
            "limit of 2000000 lines",
        ),
        (
            format!("metric,value,{heading}\n{}", "m,1,a\n".repeat(200)),
            "limit of 128 MiB",
        ),
    ] {
        let cause = read(text).unwrap_err().cause;
        assert!(cause.contains(limit), "{cause}");
    }
    let padding = ",".repeat(16_383);
    assert_eq!(shown(read(format!("a{padding}\n1{padding}\n"))), "a=[1.0]");
}
