//! What a write stores, and what a store refuses.

use benchfold_events::{EnvironmentKey, Reason, RecordedResult, RunRecord, SeriesKey, Uid, Unit};

use super::*;

on_both!(
    a_repeat_adds_nothing_and_another_measurement_adds_samples,
    a_write_that_fails_leaves_nothing,
    many_writers_create_one_store_and_lose_nothing,
    a_run_is_stored_once_with_its_environment_or_as_a_gap,
    units_are_converted_or_kept_apart,
    commits_of_one_time_keep_their_order_and_names_stay_text,
    a_hash_and_its_abbreviation_are_one_commit,
    a_newer_schema_is_refused_untouched,
);

fn a_repeat_adds_nothing_and_another_measurement_adds_samples(place: Place) {
    let mut store = place.store();
    assert_eq!(store.put(&[("a", &[1.0, 2.0])], 0..2).measurements, 2);
    assert_eq!(store.put(&[("a", &[1.0, 2.0, 3.0])], 0..3).measurements, 1);
    assert_eq!(
        store
            .put(&[("a", &[1.0, 5.0, f64::NAN])], 0..3)
            .measurements,
        1
    );
    let points = store
        .points("a")
        .into_iter()
        .map(|it| (it.time, it.value, it.samples));
    let expected = [
        (day(0), 1.0, vec![1.0]),
        (day(1), 3.5, vec![2.0, 5.0]),
        (day(2), 3.0, vec![3.0]),
    ];
    assert_eq!(Vec::from_iter(points), expected);
    assert_eq!(store.series("a")[0].point_count, 3);

    let sql = "SELECT commit_name, seconds, value FROM benchfold_history WHERE series = 'a' AND value > 3";
    let rows = place
        .database()
        .query(sql, &[], |it| Ok((it.get(0)?, it.get(1)?, it.get(2)?)));
    assert_eq!(rows.unwrap(), [("c1".to_owned(), day(1).timestamp(), 3.5)]);
}

fn a_write_that_fails_leaves_nothing(place: Place) {
    let mut store = place.store();
    store.put(&[("a", &[1.0])], [0]);
    let before = store.exported();
    let failed = store.write(day(1), |writer| {
        writer.add_run(&run(1, "c1", &[2.0]), &RunContext::default())?;
        writer.commit(&main_scope(), "", day(2))
    });
    assert_eq!(
        failed.unwrap_err().to_string(),
        "the commit `` must not be empty"
    );
    assert_eq!(store.exported(), before);
}

fn many_writers_create_one_store_and_lose_nothing(place: Place) {
    let values = levels(1, &[(100.0, 20), (120.0, 20)]);
    let added: u64 = std::thread::scope(|scope| {
        // Each commit is written by two of them.
        let write = |writer: usize| {
            let own = (writer % 4..40).step_by(4);
            own.map(|at| place.store().put(&[("a", &values)], [at]).measurements)
                .sum::<u64>()
        };
        let writers = Vec::from_iter((0..8).map(|writer| scope.spawn(move || write(writer))));
        writers.into_iter().map(|it| it.join().unwrap()).sum()
    });
    let mut store = place.store();
    assert_eq!(added, 40);
    assert_eq!(
        Vec::from_iter(store.points("a").into_iter().flat_map(|it| it.samples)),
        values
    );
    assert_eq!(store.summary(), ["Open Regression c19 c20"]);
}

pub(super) fn run(number: usize, commit: &str, samples: &[f64]) -> RunRecord {
    let result = RecordedResult {
        series: SeriesKey {
            step: "load".to_owned(),
            parameters: serde_json::from_str(r#"{"clients": 8}"#).unwrap(),
            metric: "qps".to_owned(),
            ..SeriesKey::default()
        },
        better: Some(Better::Higher),
        samples: samples.to_vec(),
        nodes: vec!["n1".to_owned()],
        images: vec!["sha256:1".to_owned()],
        ..RecordedResult::default()
    };
    RunRecord {
        artifacts: Some(format!("s3://bucket/perf/cache-{number}")),
        uid: Uid::parse(&format!("00000000-0000-0000-0000-{number:012}")).unwrap(),
        run: format!("perf/cache-{number}"),
        scope: main_scope(),
        commits: vec![commit.to_owned()],
        commit_time: None,
        completion_time: day(number),
        spec: "spec-1".to_owned(),
        results: Vec::from_iter((!samples.is_empty()).then_some(result)),
        failure: (samples.is_empty()).then(|| {
            (
                Reason::Error,
                "step load: container a exited with code 1: hunter2".to_owned(),
            )
        }),
    }
}

fn a_run_is_stored_once_with_its_environment_or_as_a_gap(place: Place) {
    let mut store = place.store();
    let mut add = |record: &RunRecord, kernel: &str| {
        let facts = Environment::from([(EnvironmentKey::Kernel, kernel.to_owned())]);
        let context = RunContext {
            nodes: [("n1".to_owned(), facts)].into(),
            ..RunContext::default()
        };
        store
            .write(day(0), |it| it.add_run(record, &context))
            .unwrap()
            .measurements
    };
    for (at, value) in levels(1, &[(100.0, 20), (90.0, 12)])
        .into_iter()
        .enumerate()
    {
        let samples = if at == 20 {
            &[][..]
        } else {
            &[value, value + 1.0]
        };
        let record = run(at, &format!("c{at}"), samples);
        assert_eq!(
            add(&record, if at < 20 { "6.1" } else { "6.8" }),
            u64::from(at != 20)
        );
        assert_eq!(add(&record, "other"), 0);
    }
    let point = store.points("load/clients=8/qps").remove(0);
    assert_eq!(point.runs, ["perf/cache-0"]);
    let environment = r#"{"node":"n1","kernel":"6.1","images":"sha256:1","spec":"spec-1"}"#;
    assert_eq!(
        serde_json::to_string(&point.environment).unwrap(),
        environment
    );
    let [gap] = &store.read(|it| it.gaps(&Filter::default())).unwrap()[..] else {
        panic!()
    };
    let told = [&gap.commit, &gap.run, &gap.reason, &gap.message];
    assert_eq!(
        told,
        [
            "c20",
            "perf/cache-20",
            "Error",
            "step load: container a exited with code 1"
        ]
    );
    assert_eq!(store.summary(), ["Open Regression c19 c21"]);
    let changes = serde_json::to_string(&store.all_alerts()[0].environment).unwrap();
    assert_eq!(
        changes,
        r#"[{"name":"kernel","before":"6.1","after":"6.8"}]"#
    );
}

fn add_one(
    store: &mut Store,
    commit: &str,
    time: Time,
    name: &str,
    unit: &str,
    value: f64,
) -> Added {
    let work = |writer: &mut Writer| {
        let measurement = Measurement {
            position: writer.commit(&main_scope(), commit, time)?,
            samples: vec![value],
            ..Measurement::default()
        };
        let series = NewSeries {
            name: name.to_owned(),
            unit: Unit(unit.to_owned()),
            measurements: vec![measurement],
            ..NewSeries::default()
        };
        writer.add(&main_scope(), [series])
    };
    store.write(time, work).unwrap()
}

fn units_are_converted_or_kept_apart(place: Place) {
    let mut store = place.store();
    let given = [
        ("p99_ms", "", 12.1, false),
        ("p99_ms", "us", 12_200.0, false),
        ("p99_ms", "B", 7.0, true),
        ("qps", "", 900.0, false),
        ("qps", "1/s", 910.0, false),
        ("qps", "", 920.0, false),
        ("wait", "", 12.0, false),
        ("wait", "s", 0.012, true),
    ];
    for (at, (name, unit, value, is_apart)) in given.into_iter().enumerate() {
        let added = add_one(&mut store, &format!("c{at}"), day(at), name, unit, value);
        assert_eq!(added.notes.len(), usize::from(is_apart), "{name} {unit}");
    }
    let all = store.series("*").into_iter().map(|it| {
        let values = Vec::from_iter(store.points(&it.name).iter().map(|it| it.value));
        format!("{} [{}] {values:?}", it.name, it.unit)
    });
    let expected = [
        "p99_ms [s] [0.0121, 0.0122]",
        "p99_ms (B) [B] [7.0]",
        "qps [1/s] [900.0, 910.0, 920.0]",
        "wait [] [12.0]",
        "wait (s) [s] [0.012]",
    ];
    assert_eq!(Vec::from_iter(all), expected);
}

fn commits_of_one_time_keep_their_order_and_names_stay_text(place: Place) {
    let mut store = place.store();
    let name = "a'); DROP TABLE benchfold_points; -- $1 ?1 %_ 日本";
    for commit in ["z", "'\"$2", "a"] {
        add_one(&mut store, commit, day(1), name, "", 1.0);
    }
    add_one(&mut store, "older", day(0), name, "", 1.0);
    add_one(&mut store, "z", day(5), "nul\0byte", "", 1.0);
    let points = store
        .points(name)
        .into_iter()
        .map(|it| (it.commit, it.time));
    let expected = [("older", 0), ("z", 1), ("'\"$2", 1), ("a", 1)];
    assert_eq!(
        Vec::from_iter(points),
        expected.map(|(commit, at)| (commit.to_owned(), day(at)))
    );
    assert_eq!(store.points("nul byte")[0].time, day(1));
}

fn a_hash_and_its_abbreviation_are_one_commit(place: Place) {
    let mut store = place.store();
    let [first, second] = ["325b51d", "325b51df"].map(|it| format!("{it:0<40}"));
    for (at, commit) in [
        "325b51d00",
        &first,
        &second,
        "325b51df",
        "1234567",
        "12345678",
    ]
    .into_iter()
    .enumerate()
    {
        add_one(&mut store, commit, day(at), "a", "", at as f64);
    }
    let points = Vec::from_iter(store.points("a").into_iter().map(|it| it.samples));
    assert_eq!(
        points,
        [vec![0.0, 1.0], vec![2.0, 3.0], vec![4.0], vec![5.0]]
    );
}

fn a_newer_schema_is_refused_untouched(place: Place) {
    let mut open = place.store();
    let database = place.database();
    database
        .script("UPDATE benchfold_store SET version = 99")
        .unwrap();
    let errors = [
        Store::create(&place.location).err(),
        Store::open(&place.location).err(),
        open.write(day(0), |it| it.mark_sent("a", "b")).err(),
    ];
    for error in errors {
        assert!(
            error
                .unwrap()
                .to_string()
                .contains("its schema has version 99")
        );
    }
    let revision = database.value("SELECT revision FROM benchfold_store", &[]);
    assert_eq!(revision.unwrap(), Some(0_i64));
}

#[test]
fn a_file_that_is_not_ours_is_refused_untouched() {
    let [text, other] = [Place::file(), Place::file()];
    other
        .database()
        .script("CREATE TABLE notes (text)")
        .unwrap();
    for (place, cause) in [
        (text, "file is not a database"),
        (other, "not a results store"),
    ] {
        let Location::File(path) = &place.location else {
            panic!()
        };
        if !path.exists() {
            std::fs::write(path, "commit,qps\n".repeat(100)).unwrap();
        }
        let before = std::fs::read(path).unwrap();
        let error = Store::create(&place.location).err().unwrap().to_string();
        assert!(
            error.contains(cause) && error.contains("store.db"),
            "{error}"
        );
        assert_eq!(std::fs::read(path).unwrap(), before);
        assert_eq!(
            std::fs::read_dir(path.parent().unwrap()).unwrap().count(),
            1
        );
    }
}
