mod conformance;
mod damage;
mod folders;
mod framing;
mod postgres;
mod processes;
mod segments;
#[path = "../../../../tests/support/skip.rs"]
mod skip;

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use benchfold_core::{Checkpoint, Log, LogError, Position, Retention, Time};

use crate::SledLog;

const WORLD: &str = "cluster-a";

/// Bytes that do not compress, and that `seed` alone decides.
fn noise(seed: u64, length: usize) -> Vec<u8> {
    let words = (0..length.div_ceil(8) as u64).map(|index| mix(mix(seed) ^ index));
    let mut bytes = words.map(u64::to_le_bytes).collect::<Vec<_>>().concat();
    bytes.truncate(length);
    bytes
}

fn mix(seed: u64) -> u64 {
    let mixed = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ (mixed >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed ^ (mixed >> 29)
}

/// The record that belongs at `position`. Now and then one needs several keys.
fn record(position: u64) -> Vec<u8> {
    let length = if position % 50 == 49 { 150_000 } else { 40 };
    let text = format!(r#"{{"position":{position},"phase":"Running"}}"#);
    [text.into_bytes(), noise(position, length)].concat()
}

fn records(positions: Range<u64>) -> Vec<Vec<u8>> {
    positions.map(record).collect()
}

/// Appends the next three records.
fn append_batch(log: &mut impl Log) -> Result<(), LogError> {
    let first = log.end().0;
    log.append(&records(first..first + 3))
}

/// A closed log of `batches` times three records.
fn written(batches: u64) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut log = SledLog::open(&folder, WORLD).unwrap();
    (0..batches).for_each(|_| append_batch(&mut log).unwrap());
    folder
}

/// The checkpoint that belongs at `end`. A record takes a second.
fn checkpoint(end: Position) -> Checkpoint<'static> {
    let text = |part: &str| format!("{part} {end}").into_bytes();
    Checkpoint {
        at: second(end.0),
        snapshot: vec![text("snapshot"), text("its rest")].into(),
        recap: vec![text("recap"), text("more recap")].into(),
        keepsakes: vec![text("keepsake")],
        index: vec![text("index"), Vec::new(), text("more index")],
    }
}

fn second(number: u64) -> Time {
    Time::UNIX_EPOCH + Duration::from_secs(number)
}

fn keeping_seconds(seconds: u64) -> Retention {
    Retention {
        max_age: Duration::from_secs(seconds),
        ..Retention::default()
    }
}

/// Appends a batch, and closes the segment.
fn append_segment(log: &mut impl Log) {
    append_batch(log).unwrap();
    log.checkpoint(&checkpoint(log.end())).unwrap();
}

/// Panics unless the log holds the recaps, the indexes and the snapshot that belong to it.
fn check_checkpoints(log: &impl Log) {
    let at = |position| (position > Position(0)).then(|| checkpoint(position));
    let recap: Result<Vec<_>, _> = log.recap().collect();
    assert_eq!(recap, at(log.start()).unwrap_or_default().recap.to_vec());
    assert_eq!(
        log.snapshot(),
        at(log.last_checkpoint()).map(|it| it.snapshot.to_vec().unwrap().concat())
    );
    let all = log.checkpoints().unwrap();
    assert_eq!(all.last().unwrap_or(&log.start()), &log.last_checkpoint());
    assert!(all.is_sorted() && all.iter().all(|it| *it > log.start()));
    for position in all {
        let (expected, recap) = (checkpoint(position), log.recap_at(position));
        assert_eq!(recap.collect::<Result<_, _>>(), expected.recap.to_vec());
        for part in 0..4 {
            assert_eq!(
                log.index(position, part),
                Ok(expected.index.get(part).cloned())
            );
        }
    }
}

fn keepsakes(log: &impl Log) -> Vec<String> {
    let text = |bytes: Result<_, _>| String::from_utf8(bytes.unwrap()).unwrap();
    log.keepsakes().map(text).collect()
}

/// Gives the end, and panics if a record is not what belongs there.
fn checked_count(log: &impl Log) -> Result<u64, LogError> {
    let mut count = log.start().0;
    for stored in log.scan(Position(0)) {
        let is_right = stored? == (Position(count), record(count));
        assert!(is_right, "record {count} is wrong");
        count += 1;
    }
    assert_eq!(log.end(), Position(count));
    Ok(count)
}

/// Every file below `folder`, by its path from there.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            let below = contents(&entry.path()).into_iter();
            files.extend(below.map(|(path, bytes)| (name.join(path), bytes)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, LogError>, words: &[&str]) {
    let is_clear = |text: &str| words.iter().all(|word| text.contains(word));
    let refused = matches!(&result, Err(LogError::Unusable(text)) if is_clear(text));
    assert!(refused, "expected {words:?}, got {result:?}");
}
