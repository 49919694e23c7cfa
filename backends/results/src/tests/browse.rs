//! What the history's pages read.

use benchfold_events::{Reason, RunRecord};

use super::points::run;
use super::*;

on_both!(
    a_scope_gives_its_commits_shifts_and_latest_values,
    a_suite_fails_from_its_last_whole_result_on,
    a_base_builds_point_keeps_its_artifacts_under_last,
);

fn add(store: &mut Store, record: &RunRecord) {
    let added = store.write(day(0), |it| it.add_run(record, &RunContext::default()));
    added.unwrap();
}

fn a_scope_gives_its_commits_shifts_and_latest_values(place: Place) {
    let (mut store, values) = (place.store(), levels(1, &[(100.0, 20), (150.0, 10)]));
    store.put(&[("a", &values), ("b", &[7.0; 30])], 0..30);
    let (series, alert) = (store.series("*"), store.all_alerts().remove(0));
    let check = |reader: &Reader| {
        let scope = reader.scope_summaries(&Filter::default(), None)?.remove(0);
        assert_eq!((scope.commits, &*scope.latest), (30, "c29"));
        let (commits, shifts) = (reader.commits(scope.id)?, reader.shifts(&series[0])?);
        assert_eq!(
            (shifts.len(), shifts[0].first_bad),
            (1, commits[20].position)
        );
        assert_eq!(shifts[0].after, alert.series[0].after);
        assert_eq!(
            reader.latest_values(&series, 2)?,
            [&values[28..], &[7.0; 2]]
        );
        let at = reader.measurements_at(scope.id, commits[3].position)?;
        let at = Vec::from_iter(at.iter().map(|(id, it)| (*id, it.samples[0])));
        assert_eq!(at, [(series[0].id(), values[3]), (series[1].id(), 7.0)]);
        reader.alerts_with_id(&alert.id)
    };
    assert_eq!(store.read(check).unwrap(), [alert]);
}

fn a_suite_fails_from_its_last_whole_result_on(place: Place) {
    let mut store = place.store();
    let cancelled = RunRecord {
        failure: Some((Reason::Cancelled, String::new())),
        ..run(4, "c4", &[])
    };
    for (record, failures) in [
        (run(1, "c1", &[]), &["perf/cache-1"][..]),
        (run(2, "c2", &[1.0]), &[]),
        (run(3, "c3", &[]), &["perf/cache-3"]),
        (cancelled, &["perf/cache-3"]),
        (run(5, "c5", &[]), &["perf/cache-5", "perf/cache-3"]),
        (run(6, "c5", &[1.0]), &[]),
        (run(10, "c5", &[]), &["perf/cache-10"]),
    ] {
        add(&mut store, &record);
        let found =
            store.read(|it| it.failures(it.scope_summaries(&Filter::default(), None)?[0].id));
        assert_eq!(
            Vec::from_iter(found.unwrap().iter().map(|it| &*it.1.name)),
            failures
        );
    }
}

fn a_base_builds_point_keeps_its_artifacts_under_last(place: Place) {
    let mut store = place.store();
    add(&mut store, &run(1, "old", &[1.0]));
    // Its own commit is the older one, and the newer has its result.
    let mut record = run(2, "new", &[2.0]);
    record.commits.push("old".to_owned());
    add(&mut store, &record);
    let points = store.read(|reader| {
        let series = reader
            .history(&Filter::default(), None, Some(1), day(3))?
            .series;
        series.points(&series.all[0])
    });
    assert_eq!(points.unwrap()[0].artifacts, ["s3://bucket/perf/cache-2"]);
}
