//! What every log must do.

use super::postgres::Postgres;
use super::*;
use crate::{MemoryLog, PostgresLog};

/// Makes a log, and hands it from one process to the next.
trait Store: Default {
    type Log: Log;
    fn create(&self) -> Self::Log;
    fn restart(&self, log: Self::Log) -> Self::Log;
}

#[derive(Default)]
struct Memory;

impl Store for Memory {
    type Log = MemoryLog;

    fn create(&self) -> MemoryLog {
        MemoryLog::default()
    }

    fn restart(&self, log: MemoryLog) -> MemoryLog {
        log.stale_copy(log.appends())
    }
}

struct Sled(tempfile::TempDir);

impl Default for Sled {
    fn default() -> Self {
        Self(tempfile::tempdir().unwrap())
    }
}

impl Store for Sled {
    type Log = SledLog;

    fn create(&self) -> SledLog {
        SledLog::open(&self.0, WORLD).unwrap()
    }

    fn restart(&self, log: SledLog) -> SledLog {
        drop(log);
        self.create()
    }
}

impl Store for Postgres {
    type Log = PostgresLog;

    fn create(&self) -> PostgresLog {
        self.open().unwrap()
    }

    fn restart(&self, _: PostgresLog) -> PostgresLog {
        self.create()
    }
}

macro_rules! for_every_log {
    ($($test:ident),* $(,)?) => {
        mod memory { $(#[test] fn $test() { super::$test(super::Memory) })* }
        mod sled { $(#[test] fn $test() { super::$test(super::Sled::default()) })* }
        mod postgres {
            $(
                #[test]
                #[ignore = "needs PostgreSQL"]
                fn $test() { super::$test(super::Postgres::default()) }
            )*
        }
    };
}

for_every_log!(
    a_new_log_is_empty_and_an_empty_append_leaves_it_so,
    positions_go_on_across_appends_and_restarts,
    a_scan_begins_at_any_position,
    records_of_any_size_and_content_come_back_unchanged,
    a_checkpoint_loses_no_record_and_its_snapshot_survives_a_restart,
    old_segments_go_and_their_keepsakes_stay,
    the_oldest_segments_go_until_the_log_fits_its_size,
    the_oldest_keepsakes_go_beyond_their_share,
);

fn a_new_log_is_empty_and_an_empty_append_leaves_it_so(store: impl Store) {
    let mut log = store.create();
    assert_eq!(checked_count(&log), Ok(0));
    log.append(&[]).unwrap();
    assert_eq!(checked_count(&store.restart(log)), Ok(0));
}

fn positions_go_on_across_appends_and_restarts(store: impl Store) {
    let mut log = store.create();
    for round in 1..=3 {
        (0..20).for_each(|_| append_batch(&mut log).unwrap());
        assert_eq!(checked_count(&log), Ok(round * 60));
        log = store.restart(log);
        assert_eq!(checked_count(&log), Ok(round * 60));
    }
}

fn a_scan_begins_at_any_position(store: impl Store) {
    let mut log = store.create();
    (0..70).for_each(|_| append_batch(&mut log).unwrap());
    for from in (0..212).chain([u64::MAX]) {
        let found: Vec<_> = log.scan(Position(from)).take(2).collect();
        let expected = (from..210).take(2).map(|at| Ok((Position(at), record(at))));
        assert!(found == expected.collect::<Vec<_>>(), "from {from}");
    }
}

fn records_of_any_size_and_content_come_back_unchanged(store: impl Store) {
    let mut log = store.create();
    let appends = [
        vec![vec![]],
        vec![vec![0; 3 << 20], vec![], (0..=255).collect()],
        vec![noise(1, 5 << 20)],
        (0..5000).map(|seed| noise(seed, 30)).collect(),
    ];
    for records in &appends {
        log.append(records).unwrap();
    }
    let log = store.restart(log);
    let found = log.scan(Position(0)).map(|stored| stored.unwrap().1);
    assert!(found.eq(appends.concat()));
}

fn a_checkpoint_loses_no_record_and_its_snapshot_survives_a_restart(store: impl Store) {
    let mut log = store.create();
    log.checkpoint(&checkpoint(Position(0))).unwrap();
    check_checkpoints(&log);
    (0..3).for_each(|_| append_segment(&mut log));
    log.checkpoint(&Checkpoint::default()).unwrap();
    append_batch(&mut log).unwrap();
    log.trim(&Retention::default(), second(12)).unwrap();
    let log = store.restart(log);
    assert_eq!(
        (log.start(), log.last_checkpoint()),
        (Position(0), Position(9))
    );
    assert_eq!(checked_count(&log), Ok(12));
    check_checkpoints(&log);
    assert!(keepsakes(&log).is_empty(), "the records still tell of them");
    for from in 0..12 {
        assert!(log.scan(Position(from)).next() == Some(Ok((Position(from), record(from)))));
    }
}

fn old_segments_go_and_their_keepsakes_stay(store: impl Store) {
    let mut log = store.create();
    (0..3).for_each(|_| append_segment(&mut log));
    append_batch(&mut log).unwrap();
    // The last case has a clock that jumped back.
    for (now, start) in [(102, 0), (106, 6), (9999, 9), (0, 9)] {
        log.trim(&keeping_seconds(100), second(now)).unwrap();
        log = store.restart(log);
        assert_eq!((log.start().0, checked_count(&log)), (start, Ok(12)));
        check_checkpoints(&log);
        let expected = ["keepsake 3", "keepsake 6", "keepsake 9"];
        assert_eq!(keepsakes(&log), expected[..start as usize / 3]);
    }
}

fn the_oldest_segments_go_until_the_log_fits_its_size(store: impl Store) {
    let mut log = store.create();
    let retention = Retention {
        max_bytes: 35_000,
        ..Retention::default()
    };
    for end in 1..=6u64 {
        log.append(&[noise(end, 10_000)]).unwrap();
        log.checkpoint(&checkpoint(log.end())).unwrap();
        log.trim(&retention, second(end)).unwrap();
        assert_eq!(log.start().0, end.saturating_sub(3));
    }
}

fn the_oldest_keepsakes_go_beyond_their_share(store: impl Store) {
    let mut log = store.create();
    let retention = Retention {
        max_bytes: 2_000_000,
        max_age: Duration::ZERO,
    };
    for seed in 0..4 {
        append_batch(&mut log).unwrap();
        let mut checkpoint = checkpoint(log.end());
        checkpoint.keepsakes = vec![noise(seed, 200_000)];
        log.checkpoint(&checkpoint).unwrap();
        log.trim(&retention, checkpoint.at).unwrap();
    }
    assert!(
        log.keepsakes()
            .eq([2, 3].map(|seed| Ok(noise(seed, 200_000))))
    );
}

#[test]
fn a_stale_copy_ends_with_an_earlier_append_and_goes_its_own_way() {
    let mut log = MemoryLog::default();
    (0..4).for_each(|_| append_batch(&mut log).unwrap());
    assert_eq!(log.stale_copy(0), MemoryLog::default());
    assert_eq!(log.stale_copy(99), log);
    let mut stale = log.stale_copy(2);
    assert_eq!(checked_count(&stale), Ok(6));
    stale.append(&[b"other".to_vec()]).unwrap();
    assert_eq!(checked_count(&log), Ok(12));
}
