//! Which columns are metrics, axes and labels.

use super::*;

#[test]
fn a_row_for_each_sample_gives_a_series_for_each_metric_and_cell() {
    let csv = "run,step,build,size,repetition,metric,value,unit,node\n\
               r-1,load,,4,1,qps,1000,,a\nr-1,load,,4,2,qps,1010,,b\n\
               r-1,load,,8,1,qps,500,,a\nr-1,load,,4,1,duration,0.25,s,a\n";
    let runs = SeriesSet::read(csv.as_bytes(), None).unwrap();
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
    let runs = SeriesSet::read(csv.as_bytes(), None).unwrap();
    let series = runs.series.iter();
    assert_eq!(
        Vec::from_iter(series.map(|it| (&*it.name, &*it.unit.0, &it.values[..]))),
        [("load/Size=4/time", "s", &[1.0, 2.0][..])]
    );
}

#[test]
fn rows_that_measured_different_things_are_never_one_series() {
    for (text, expected) in [
        (
            "commit,benchmark,value\nc1,a,1\nc1,b,5\nc2,a,2\nc2,b,6\n",
            "a=[1.0, 2.0] b=[5.0, 6.0]",
        ),
        (
            ",Test Name,Result,stddev\n0,time,1,9\n1,max,5,9\n",
            "time=[1.0] max=[5.0]",
        ),
        (
            "sha,name,time\nc1,a,1.5\nc1,b,5.5\n",
            "a/time=[1.5] b/time=[5.5]",
        ),
        (
            "name,value,rss\na,1,7.5\na,2,7.7\n",
            "a=[1.0, 2.0] a/rss=[7.5, 7.7]",
        ),
        (
            "commit,db,t\nc1,x,1\nc1,y,5\nc2,y,6\nc2,x,2\n",
            "db=x/t=[1.0, 2.0] db=y/t=[5.0, 6.0]",
        ),
        (
            "db,t\nx,1\ny,5\nx,2\ny,6\n",
            "db=x/t=[1.0, 2.0] db=y/t=[5.0, 6.0]",
        ),
        (
            "commit,threads,t\nc1,1,8\nc1,4,2\n",
            "threads=1/t=[8.0] threads=4/t=[2.0]",
        ),
        (
            "name,size,value\na,1,8\na,4,2\n",
            "a/size=1=[8.0] a/size=4=[2.0]",
        ),
        (
            "commit,name,value,unit\nc1,a,8,ns/op\nc1,a,64,B/op\n",
            "a/unit=s=[8.0] a/unit=B=[64.0]",
        ),
        (
            "Type,Name,50%,99.9%\nGET,/,4,9\nPUT,/,5,N/A\n",
            "//Type=GET/50%=[4.0] //Type=GET/99.9%=[9.0] //Type=PUT/50%=[5.0] //Type=PUT/99.9%=[NaN]",
        ),
        (
            "run,step,build,commit,time,repetition,metric,value,unit,node\nr,s,,x,1,1,m,8,,\nr,s,,y,1,1,m,2,,\n",
            "s/commit=x/time=1/m=[8.0] s/commit=y/time=1/m=[2.0]",
        ),
        ("name,value\na,1\na,2\nTotal,3\n", "a=[1.0, 2.0]"),
        (
            "run,commit,t\n1,x,1\n1,y,5\n2,x,2\n2,y,6\n3,x,3\n3,y,7\n",
            "commit=x/t=[1.0, 2.0, 3.0] commit=y/t=[5.0, 6.0, 7.0]",
        ),
        (
            "ts,what,value\n1,x,1\n2,x,2\n3,y,5\n4,x,3\n",
            "what=x=[1.0, 2.0, 3.0] what=y=[5.0]",
        ),
        // These tell nothing apart.
        ("name,value\né,1\ne\u{301},2\n", "é=[1.0, 2.0]"),
        (
            "commit,cpu,t\na,x,1\nb,x,2\nc,x,3\nc,y,4\n",
            "t=[1.0, 2.0, 3.0, 4.0]",
        ),
        (
            "commit,run,t\nx,1,1\nx,2,2\nx,3,3\ny,1,5\ny,2,6\ny,3,7\n",
            "t=[1.0, 2.0, 3.0, 5.0, 6.0, 7.0]",
        ),
        (
            "commit,branch,name,value\nc1,x,a,1\nc2,y,a,2\n",
            "a=[1.0, 2.0]",
        ),
        (
            "host,size,t\nx,70,1\ny,71,2\nx,72,1\ny,73,2\n",
            "size=[70.0, 71.0, 72.0, 73.0] t=[1.0, 2.0, 1.0, 2.0]",
        ),
        ("50%,90%\n4,9\n", "50%=[4.0] 90%=[9.0]"),
    ] {
        assert_eq!(shown(read(text)), expected, "{text:?}");
    }
}

#[test]
fn a_column_called_time_build_or_run_may_be_a_metric() {
    assert_eq!(shown(read("time\n1.5\n")), "time=[1.5]");
    assert_eq!(
        shown(read("time,hash,update\n1,0.5,7\n1,0.5,7\n2,0.5,7\n")),
        "time=[1.0, 1.0, 2.0] hash=[0.5, 0.5, 0.5] update=[7.0, 7.0, 7.0]"
    );
    assert_eq!(
        shown(read("commit,build,run,Time\nc1,61,1.5,12\nc2,63,1.4,13\n")),
        "build=[61.0, 63.0] run=[1.5, 1.4] Time=[12.0, 13.0]"
    );
    assert_eq!(
        shown(read("time,a\n1700000000,1\n1700086400,2\n")),
        "a=[1.0, 2.0]"
    );
}

#[test]
fn rows_may_be_appended_to_a_report_that_has_fewer_columns() {
    let text = "run,step,build,repetition,metric,value,unit,node\n\
                r-1,s,,1,'-m,1,,a\nr-2,s,,1,'-m,2,,a,higher,2025-01-01T00:00:00.000Z\n";
    assert_eq!(read(text).unwrap().series[0].better, Some(Better::Higher));
    assert_eq!(shown(read(text)), "s/-m=[1.0, 2.0]");
}

/// `row` makes the lines of each of twelve runs.
fn history(header: &str, row: impl Fn(usize) -> String) -> Result<SeriesSet, SeriesError> {
    let text = format!("{header}\n{}", String::from_iter((0..12).map(row)));
    SeriesSet::read_history(text.as_bytes(), None)
}

#[track_caller]
fn names(runs: Result<SeriesSet, SeriesError>) -> String {
    Vec::from_iter(runs.unwrap().series.into_iter().map(|it| it.name)).join(" ")
}

fn level(run: usize) -> usize {
    run % 3 + if run < 7 { 200 } else { 260 }
}

#[test]
fn a_setting_that_changes_between_runs_leaves_one_history() {
    for cells in [
        "aaaaaaabbbbb",
        "abababababab",
        "abcbbacabcca",
        "aaaaaaabbbaa",
    ] {
        let row =
            |label: String, run: usize| format!("{label}{},{}\n", &cells[run..=run], level(run));
        for heading in ["os", "config", "cache", "name"] {
            let wide = history(&format!("commit,{heading},t"), |it| {
                row(format!("c{it},"), it)
            });
            assert_eq!(names(wide), "t", "{heading} {cells}");
        }
        let dated = history("date,os,t", |it| row(format!("2025-01-{},", it + 10), it));
        assert_eq!(names(dated), "t", "{cells}");
        let long = history("commit,test,os,value", |it| row(format!("c{it},get,"), it));
        assert_eq!(names(long), "get", "{cells}");
    }
    let os = |run| if run < 7 { "old" } else { "new" };
    let rerun = history("commit,os,t", |it| {
        format!("c{},{},{}\n", it - it / 7, os(it), level(it))
    });
    assert_eq!(names(rerun), "t");
    let daily = history("date,run,os,t", |it| {
        format!(
            "2025-01-{},{},{},{}\n",
            10 + it / 2,
            it % 2,
            os(it + 1),
            level(it + 1)
        )
    });
    assert_eq!(names(daily), "t");
    assert_eq!(
        names(history("os,t", |it| format!("{},{}\n", os(it), level(it)))),
        "t"
    );
    let unclear = history("test,os,value", |it| {
        format!("get,{},{}\n", os(it), level(it))
    });
    assert!(unclear.unwrap_err().cause.contains("add a column `run`"));
}

#[test]
fn rows_that_take_turns_on_different_levels_are_not_one_history() {
    let row = |run: usize| format!("c{run},{},{}\n", ["x", "y"][run % 2], [10, 90][run % 2]);
    assert_eq!(names(history("commit,db,t", row)), "db=x/t db=y/t");
    assert_eq!(names(history("commit,name,t", row)), "x/t y/t");
}

#[test]
fn what_each_run_goes_through_is_an_axis_whatever_its_heading() {
    for heading in [
        "tag",
        "version",
        "host",
        "status",
        "description",
        "n",
        "id",
        "build",
        "q",
    ] {
        for [a, b] in [["x", "y"], ["200", "404"], ["3.10", "3.11"]] {
            let expected = format!("{heading}={a} {heading}={b}");
            let of_commits = history(&format!("commit,{heading},value"), |run| {
                format!("c{run},{a},5\nc{run},{b},5\n")
            });
            assert_eq!(names(of_commits), expected);
            let of_days = history(&format!("date,{heading},value"), |run| {
                format!("2025-01-{0},{a},5\n2025-01-{0},{b},5\n", run + 10)
            });
            assert_eq!(names(of_days), expected);
            let samples = format!("{a},5\n{a},5\n{b},9\n{b},9\n").replace('\n', ",c1\n");
            assert_eq!(
                names(read(format!("{heading},value,commit\n{samples}"))),
                expected
            );
        }
    }
}

#[test]
fn an_axis_may_have_all_its_runs_in_one_stretch() {
    for (heading, start) in [("date", "2025-01-"), ("run", "")] {
        let row = |it: usize| format!("{start}{},{},5\n", 10 + it % 6, ["x", "y"][it / 6]);
        assert_eq!(
            names(history(&format!("{heading},tag,value"), row)),
            "tag=x tag=y"
        );
    }
}

#[test]
fn what_counts_samples_or_follows_from_an_axis_is_no_axis() {
    let counted = history("commit,fork,value", |it| format!("c{it},1,5\nc{it},2,9\n"));
    assert_eq!(names(counted), "value");
    assert_eq!(
        names(read(
            "test,try,value\na,1,50\na,2,51\na,3,50\nb,1,90\nb,2,91\nb,3,90\n"
        )),
        "a b"
    );
    let sized = history("commit,n,allocs,t", |it| {
        format!("c{it},10,3,5\nc{it},99,8,9\n")
    });
    assert_eq!(names(sized), "n=10/allocs n=10/t n=99/allocs n=99/t");
    let placed = history("commit,test,node,value", |run| {
        String::from_iter((0..3).map(|it| format!("c{run},a,n{},5\n", (run * it + it) % 4)))
    });
    assert_eq!(names(placed), "a");
}

#[test]
fn measurements_stay_metrics_whatever_their_heading() {
    for heading in [
        "fork",
        "hash",
        "sample",
        "iteration",
        "created",
        "epoch_s",
        "ready_at",
        "connections",
        "count",
        "error",
    ] {
        for other in ["t", "result"] {
            let text = format!("{heading},{other}\n400,7\n401,7\n402,7\n399,7\n405,7\n");
            assert_eq!(names(read(text)), format!("{heading} {other}"));
        }
    }
    let growing = history("commit,size", |it| {
        format!("c{it},{}\n", 1_300_000_000 + it * 40_000_000)
    });
    assert_eq!(names(growing), "size");
    let falling = history("t,size", |it| {
        format!("1,{}\n", 1_900_000_000 - it * 40_000_000)
    });
    assert!(falling.unwrap_err().cause.contains("name it `timestamp`"));
}

#[test]
fn each_column_of_numbers_is_a_metric_or_has_a_note() {
    let runs = read(
        "run,timestamp,sample,test,threads,stddev,node,value\n\
         1,1700000000,1,a,1,0.1,7,5\n1,1700000000,1,a,8,0.2,7,2\n",
    );
    let notes = runs.unwrap().notes.join("\n");
    for name in ["run", "timestamp", "sample", "threads", "stddev", "node"] {
        assert!(
            notes.contains(&format!("column `{name}`")),
            "{name}: {notes}"
        );
    }
}

#[test]
fn a_name_may_be_that_of_a_run_or_of_a_build() {
    assert_eq!(
        shown(read("test,t\nrun0,50\nrun1,52\nrun2,51\n")),
        "t=[50.0, 52.0, 51.0]"
    );
    assert_eq!(
        names(read("test,t\nq1,50\nq2,9\nq3,200\n")),
        "q1/t q2/t q3/t"
    );
    let aligned_with = |base: &str, head: &str| {
        let [base, head] = [base, head].map(|it| read(it).unwrap().series);
        names(SeriesSet::aligned_with("head", head, &base))
    };
    assert_eq!(
        aligned_with("name,t\nold,1\n", "name,t\nnewer,2\n"),
        "old/t"
    );
    assert_eq!(aligned_with("name,t\na,1\nb,1\n", "name,t\nc,2\n"), "c/t");
    assert_eq!(
        aligned_with("metric,value\na,1\n", "metric,value\nc,2\n"),
        "c"
    );
}
