//! Opening, refusing, and what lies on disk.

use super::*;

#[test]
fn another_clusters_log_is_refused_and_left_alone() {
    let folder = written(1);
    let words = ["cluster-a", "cluster-b", "another folder"];
    assert_refused(SledLog::open_or_set_aside(&folder, "cluster-b", Ok), &words);
    let log = SledLog::read(&folder).unwrap();
    assert_eq!((log.world(), checked_count(&log)), (WORLD, Ok(3)));
}

#[test]
fn a_later_layout_is_refused_and_not_taken_for_damage() {
    let folder = written(1);
    let identity = crate::sled::folder::with_checksum("layout 2\nsomething new");
    fs::write(folder.path().join("log.current/identity"), identity).unwrap();
    let words = ["layout 2", "upgrade"];
    assert_refused(SledLog::open_or_set_aside(&folder, WORLD, Ok), &words);
    assert_refused(SledLog::read(&folder), &words);
}

#[test]
fn reading_what_is_no_log_says_so_and_creates_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("notes.txt");
    fs::write(&file, "mine").unwrap();
    let missing = folder.path().join("missing");
    assert_refused(SledLog::read(&folder), &["is not a log"]);
    assert_refused(SledLog::read(missing), &["missing", "no such folder"]);
    assert_refused(SledLog::read(&file), &["notes.txt", "a file"]);
    assert_refused(SledLog::open(&file, WORLD), &["notes.txt", "a file"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn readers_change_nothing_and_keep_nobody_out() {
    let folder = written(20);
    let before = contents(folder.path());
    let mut first = SledLog::read(&folder).unwrap();
    let second = SledLog::read(folder.path().join("log.current")).unwrap();
    assert_refused(append_batch(&mut first), &["for reading"]);
    assert!(contents(folder.path()) == before);
    append_batch(&mut SledLog::open(&folder, WORLD).unwrap()).unwrap();
    assert_eq!(checked_count(&first), Ok(60));
    assert_eq!(checked_count(&second), Ok(60));
}

#[test]
fn a_creation_that_was_interrupted_is_done_again() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("log.unfinished")).unwrap();
    fs::write(folder.path().join("log.unfinished/identity"), "lay").unwrap();
    assert_eq!(SledLog::open(&folder, WORLD).unwrap().world(), WORLD);
}

#[test]
fn large_appends_make_no_blobs_which_sled_would_not_sync() {
    let folder = tempfile::tempdir().unwrap();
    let mut log = SledLog::open(&folder, WORLD).unwrap();
    for seed in 0..3 {
        log.append(&[noise(seed, 4 << 20)]).unwrap();
        let blobs = fs::read_dir(folder.path().join("log.current/sled/blobs"));
        assert_eq!(blobs.unwrap().count(), 0);
    }
}
