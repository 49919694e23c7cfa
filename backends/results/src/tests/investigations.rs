//! What a bisection leaves in the store.

use benchfold_events::{
    BisectFinding, BisectOutcome, CandidatePair, EarlierPairs, Fingerprint, Investigation,
    Subscription, Unit,
};

use super::*;

on_both!(
    an_outcome_is_one_more_message_and_outlives_more_points_and_an_export,
    an_alert_that_is_not_reproduced_is_taken_back_where_it_was_sent,
    noise_in_some_series_or_at_a_later_commit_excuses_no_regression,
    a_store_of_version_1_opens_whole,
    saved_pairs_last_a_week,
);

fn outcome(outcome: Option<BisectOutcome>) -> Investigation {
    let reproduced = outcome == Some(BisectOutcome::Found);
    Investigation {
        finding: BisectFinding {
            outcome,
            reproduced,
            ..BisectFinding::default()
        },
        culprits: Vec::from_iter(reproduced.then(|| "between".to_owned())),
        ..Investigation::default()
    }
}

impl Store {
    /// Adds points up to this one, with a shift at 40, and gives the alert's id.
    fn raise(&mut self, count: usize) -> String {
        self.put(&[("a", &levels(1, &[(100.0, 40), (120.0, 60)]))], 0..count);
        self.all_alerts().remove(0).id
    }

    fn investigate(&mut self, id: &str, found: Option<BisectOutcome>) {
        let record = |it: &mut Writer| it.record_investigation(&main_scope(), id, &outcome(found));
        self.write(day(0), record).unwrap();
    }

    /// Sends what this Scenario has yet to send, and gives the states.
    fn send(&mut self, recipient: &str) -> Vec<AlertState> {
        let subscription = Subscription {
            scope: main_scope(),
            recipient: recipient.to_owned(),
        };
        let list = self
            .read(|it| it.alert_list(&subscription, day(0)))
            .unwrap();
        let unsent = Vec::from_iter(list.alerts.iter().filter(|it| !it.sent));
        for alert in &unsent {
            self.write(day(0), |it| it.mark_sent(&alert.message_id(), recipient))
                .unwrap();
        }
        unsent.iter().map(|it| it.state).collect()
    }
}

fn an_outcome_is_one_more_message_and_outlives_more_points_and_an_export(place: Place) {
    let mut store = place.store();
    let id = store.raise(50);
    assert_eq!(store.send("perf/a"), [AlertState::Open]);
    store.investigate(&id, Some(BisectOutcome::Found));
    assert_eq!(store.send("perf/a"), [AlertState::Confirmed]);
    // A later one that fails takes nothing away.
    store.investigate(&id, None);
    store.raise(100);

    let other = Place::file();
    let (mut copy, text) = (other.store(), store.exported());
    copy.write(day(0), |it| it.import("file", text.as_bytes()))
        .unwrap();
    for store in [&mut store, &mut copy] {
        assert_eq!(store.summary(), ["Confirmed Regression c39 c40"]);
        assert_eq!(store.all_alerts()[0].culprits, ["between"]);
        assert_eq!(store.send("perf/a"), []);
    }
    store.settle(&id, AlertState::Accepted, "meant");
    store.investigate(&id, Some(BisectOutcome::NotReproduced));
    assert_eq!(store.summary(), ["Accepted Regression c39 c40"]);
}

fn an_alert_that_is_not_reproduced_is_taken_back_where_it_was_sent(place: Place) {
    let mut store = place.store();
    let id = store.raise(50);
    store.send("perf/a");
    store.investigate(&id, Some(BisectOutcome::NotReproduced));
    store.raise(100);
    assert_eq!(store.summary(), ["NotReproduced Regression c39 c40"]);
    assert_eq!(store.send("perf/a"), [AlertState::NotReproduced]);
    assert_eq!([store.send("perf/a"), store.send("perf/b")], [[], []]);
    store.investigate(&id, Some(BisectOutcome::Found));
    assert_eq!(store.send("perf/a"), [AlertState::Confirmed]);
}

fn noise_in_some_series_or_at_a_later_commit_excuses_no_regression(place: Place) {
    let mut store = place.store();
    store.put(
        &[("a", &levels(1, &[(100.0, 40), (120.0, 30), (140.0, 30)]))],
        0..100,
    );
    let [first, second] = [0, 1].map(|at| store.all_alerts().remove(at).id);
    let partial = Investigation {
        partial: true,
        ..outcome(Some(BisectOutcome::NotReproduced))
    };
    store
        .write(day(0), |it| {
            it.record_investigation(&main_scope(), &first, &partial)
        })
        .unwrap();
    store.investigate(&second, Some(BisectOutcome::NotReproduced));
    assert_eq!(
        store.summary(),
        [
            "Open Regression c39 c40",
            "NotReproduced Regression c69 c70"
        ]
    );
    let wanted = [("a".to_owned(), Unit::default(), 100.0)];
    let base = store
        .read(|it| it.baselines(&main_scope(), &wanted, None))
        .unwrap()
        .remove(0);
    assert!(base.open_alert == Some(first) && base.points.iter().all(|it| *it < 110.0));
}

fn a_store_of_version_1_opens_whole(place: Place) {
    let mut store = place.store();
    let (id, before) = (store.raise(50), store.exported());
    let undo = "ALTER TABLE benchfold_alerts DROP COLUMN investigation;
        ALTER TABLE benchfold_runs DROP COLUMN artifacts;
        ALTER TABLE benchfold_runs DROP COLUMN completed_at;
        DROP TABLE benchfold_bisections; UPDATE benchfold_store SET version = 1";
    place.database().script(undo).unwrap();
    assert_eq!(Store::open(&place.location).unwrap().exported(), before);
    let mut store = Store::open_to_write(&place.location).unwrap();
    store.investigate(&id, Some(BisectOutcome::Found));
    assert_eq!(store.summary(), ["Confirmed Regression c39 c40"]);
}

fn saved_pairs_last_a_week(place: Place) {
    let (mut store, digest) = (place.store(), Fingerprint::of("a"));
    let pairs = EarlierPairs {
        pairs: vec![CandidatePair {
            older_value: Some(0.1 + 0.2),
            ..CandidatePair::default()
        }],
        ..EarlierPairs::default()
    };
    store
        .write(day(0), |it| it.save_pairs(&digest, Some(&pairs)))
        .unwrap();
    let mut read = |digest, at| store.read(|it| it.saved_pairs(digest, day(at))).unwrap();
    let other = Fingerprint::of("b");
    assert_eq!(
        [read(&digest, 7), read(&digest, 8), read(&other, 0)],
        [Some(pairs), None, None]
    );
}
