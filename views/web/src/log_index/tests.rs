//! Tests of the index against a plain replay.

use std::path::PathBuf;

use super::*;

/// The second half repeats the log, so a restart's list sweeps the first half's objects away.
fn records() -> Vec<Record> {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    let file = root.join("../../tests/cli/golden/format-1/whole.jsonl");
    let source =
        benchfold_files::Files::open(&[file], std::rc::Rc::new(|text| panic!("{text}"))).unwrap();
    let twice = source.records().chain(source.records());
    let renumber = |(record, number): (Result<Record, _>, u64)| Record {
        position: Position(number),
        ..record.unwrap()
    };
    twice.zip(0..).map(renumber).collect()
}

#[test]
fn every_position_has_the_state_that_a_replay_up_to_there_gives() {
    let (records, mut index) = (records(), LogIndex::default());
    records.iter().for_each(|record| index.add(record));
    let (mut replay, mut most_gone) = (Replay::<Controller>::default(), 0);
    for record in &records {
        replay.fold(record);
        let objects = replay.driver().machine().objects();
        let replayed = Vec::from_iter(objects.filter(|it| it.kind().is_ours()).cloned());
        let seen = index.at(Some(record.position)).objects(|_| true);
        let (gone, mut alive): (Vec<_>, Vec<_>) = seen.into_iter().partition(|it| it.is_deleted());
        alive.sort_by_key(|it| it.history.uid);
        let archived = Vec::from_iter(alive.iter().filter_map(|it| it.object()));
        assert_eq!(archived, replayed, "at {}", record.position);
        most_gone = most_gone.max(gone.len());
    }
    assert!(most_gone >= 3, "{most_gone}");
}
