//! Damage is found or harmless. It never gives wrong records, or silently fewer.

use super::*;
use crate::frame::Encoder;
use crate::sled::batches;
use crate::sled::database::Database;

const DATA: &str = "log.current/sled/db";

/// Reads, then opens as the controller does, a copy of `files` in which `change` has been at work.
/// Says whether it was taken for damaged.
fn is_detected(
    files: &BTreeMap<PathBuf, Vec<u8>>,
    count: u64,
    name: &Path,
    change: impl Fn(&mut Vec<u8>),
) -> bool {
    let folder = tempfile::tempdir().unwrap();
    for (path, mut bytes) in files.clone() {
        if path == name {
            change(&mut bytes);
        }
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let read = SledLog::read(&folder).and_then(|log| checked_count(&log));
    let detected = matches!(read, Err(LogError::Damaged(_)));
    assert!(detected || read == Ok(count), "{name:?}: {read:?}");
    let opened = SledLog::open_or_set_aside(&folder, WORLD, |log| checked_count(&log));
    let (left, set_aside) = opened.unwrap();
    assert_eq!(set_aside.is_some(), detected, "{name:?}");
    assert_eq!(left, if detected { 0 } else { count }, "{name:?}");
    detected
}

/// Once sled has opened its data again, a snapshot points into it, and damage takes other paths.
fn fresh_and_reopened(batches: u64) -> [BTreeMap<PathBuf, Vec<u8>>; 2] {
    let folder = written(batches);
    let fresh = contents(folder.path());
    drop(SledLog::open(&folder, WORLD).unwrap());
    let mut reopened = contents(folder.path());
    // sled pads its last segment, where a change would prove nothing.
    let data = reopened.get_mut(Path::new(DATA)).unwrap();
    data.truncate(fresh[Path::new(DATA)].len() + 4096);
    [fresh, reopened]
}

#[test]
fn a_flipped_byte_in_any_file_is_detected_or_harmless() {
    for files in fresh_and_reopened(15) {
        for (name, bytes) in &files {
            let is_data = name == Path::new(DATA);
            let flip = |seed: &u64| {
                let place = mix(*seed) as usize % bytes.len();
                is_detected(&files, 45, name, |bytes| bytes[place] ^= 1 << (seed % 8))
            };
            let detected = (0..if is_data { 16 } else { 2 }).filter(flip).count();
            assert!(detected > 0 || !is_data, "no flip reached a record");
        }
    }
}

#[test]
fn data_that_was_cut_short_is_detected() {
    for files in fresh_and_reopened(15) {
        for length in [0, 10, 500, 3000] {
            let cut = |bytes: &mut Vec<u8>| bytes.truncate(length);
            assert!(is_detected(&files, 45, DATA.as_ref(), cut), "{length}");
        }
    }
}

#[test]
fn a_lost_tail_is_detected_though_sled_finds_nothing_wrong() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join(DATA);
    let mut log = SledLog::open(&folder, WORLD).unwrap();
    append_batch(&mut log).unwrap();
    let earlier = fs::read(&data).unwrap();
    append_batch(&mut log).unwrap();
    drop(log);
    fs::write(&data, earlier).unwrap();

    let error = LogError::Damaged("6 records were stored, and only the first 3 are left".into());
    let log = SledLog::read(&folder).unwrap();
    let found: Vec<_> = log.scan(Position(2)).collect();
    assert_eq!(found, [Ok((Position(2), record(2))), Err(error.clone())]);
    assert_eq!(SledLog::open(&folder, WORLD).unwrap_err(), error);
}

#[test]
fn a_missing_file_is_damage() {
    for name in ["identity", "acknowledged", "sled/db"] {
        let folder = written(1);
        fs::remove_file(folder.path().join("log.current").join(name)).unwrap();
        let opened = SledLog::open(&folder, WORLD);
        assert!(matches!(opened, Err(LogError::Damaged(_))), "{opened:?}");
    }
}

fn database(folder: &tempfile::TempDir) -> Database {
    Database::open(&folder.path().join("log.current/sled")).unwrap()
}

#[test]
fn a_gap_that_only_the_fold_finds_sets_the_log_aside_and_keeps_it_readable() {
    let folder = written(40);
    let database = database(&folder);
    let second_batch = database.tree().iter().keys().nth(1).unwrap().unwrap();
    database.tree().remove(second_batch).unwrap();
    database.sync().unwrap();
    drop(database);

    let mut loads = 0;
    let opened = SledLog::open_or_set_aside(&folder, WORLD, |log| {
        loads += 1;
        checked_count(&log).map(|_| log)
    });
    let (mut log, set_aside) = opened.unwrap();
    let set_aside = set_aside.unwrap();
    assert_eq!((loads, log.end()), (2, Position(0)));
    assert!(set_aside.cause.contains("record 3"), "{set_aside}");
    append_batch(&mut log).unwrap();

    let damaged = SledLog::read(&set_aside.path).unwrap();
    let readable: Vec<_> = damaged.scan(Position(0)).map(|r| r.is_ok()).collect();
    assert_eq!(readable, [true, true, true, false]);
    assert_eq!(damaged.scan(Position(102)).flatten().count(), 18);
}

#[test]
fn every_damaged_log_is_kept_within_the_folder() {
    let folder = written(1);
    for number in 1..=2 {
        let text = format!("damage {number}");
        fs::write(folder.path().join("log.current/acknowledged"), &text).unwrap();
        let before = contents(&folder.path().join("log.current"));
        let (_, set_aside) = SledLog::open_or_set_aside(&folder, WORLD, Ok).unwrap();
        let place = folder.path().join(format!("log.damaged-{number}"));
        assert_eq!(set_aside.unwrap().path, place);
        assert!(contents(&place) == before);
    }
}

#[test]
fn an_append_that_lacks_its_last_part_never_happened() {
    let folder = written(2);
    let database = database(&folder);
    let frame = Encoder::new().unwrap().encode(&[noise(0, 300_000)]);
    batches::insert(&database, Position(6), &frame.unwrap()).unwrap();
    database.tree().pop_max().unwrap();
    database.sync().unwrap();
    drop(database);

    assert_eq!(checked_count(&SledLog::read(&folder).unwrap()), Ok(6));
    let mut log = SledLog::open(&folder, WORLD).unwrap();
    (0..2).for_each(|_| append_batch(&mut log).unwrap());
    assert_eq!(checked_count(&log), Ok(12));
}

#[test]
fn a_mark_that_a_power_cut_left_behind_loses_nothing() {
    let folder = written(1);
    let mark = folder.path().join("log.current/acknowledged");
    let earlier = fs::read(&mark).unwrap();
    append_batch(&mut SledLog::open(&folder, WORLD).unwrap()).unwrap();
    fs::write(&mark, earlier).unwrap();
    assert_eq!(checked_count(&SledLog::read(&folder).unwrap()), Ok(6));
    let log = SledLog::open(&folder, WORLD).unwrap();
    assert_eq!(checked_count(&log), Ok(6));
}
