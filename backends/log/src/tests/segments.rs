//! Checkpoints and trimming, as they lie on disk.

use super::*;

fn names(folder: &tempfile::TempDir) -> Vec<String> {
    let entries = fs::read_dir(folder.path().join("log.current")).unwrap();
    let mut names: Vec<_> = entries
        .map(|it| it.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

/// It starts at record 3, and has one closed segment and three records more.
fn trimmed() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut log = SledLog::open(&folder, WORLD).unwrap();
    (0..2).for_each(|_| append_segment(&mut log));
    log.trim(&keeping_seconds(1), second(6)).unwrap();
    append_batch(&mut log).unwrap();
    folder
}

#[test]
fn what_was_trimmed_or_left_by_an_interrupted_checkpoint_is_deleted() {
    let folder = trimmed();
    let expected = "acknowledged contents identity index-6 keepsakes-6 recap-3 recap-6 records-3 sled-6 snapshot-6";
    assert_eq!(names(&folder).join(" "), expected);
    for name in ["records-6", "recap-9", "sled-9/db", "records-to-keep"] {
        let path = folder.path().join("log.current").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "half").unwrap();
    }
    let mut log = SledLog::open(&folder, WORLD).unwrap();
    assert_eq!(
        names(&folder).join(" "),
        expected.replace("sled", "records-to-keep sled")
    );
    log.checkpoint(&checkpoint(log.end())).unwrap();
    assert_eq!(checked_count(&log), Ok(9));
}

#[test]
fn damage_to_a_pack_is_detected_and_costs_only_what_it_held() {
    let folder = trimmed();
    let log = SledLog::read(&folder).unwrap();
    let is_damage = |error| matches!(error, Some(LogError::Damaged(_)));
    for name in ["records-3", "recap-3", "snapshot-6", "keepsakes-6"] {
        let path = folder.path().join("log.current").join(name);
        let whole = fs::read(&path).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for bytes in [
            Some(flipped),
            Some(whole[..20].to_vec()),
            Some(vec![0; 99]),
            None,
        ] {
            bytes
                .map_or_else(|| fs::remove_file(&path), |it| fs::write(&path, it))
                .unwrap();
            let lost = [
                ("records-3", is_damage(checked_count(&log).err())),
                ("recap-3", is_damage(log.recap().find_map(Result::err))),
                ("snapshot-6", log.snapshot().is_none()),
                ("keepsakes-6", keepsakes(&log).is_empty()),
            ];
            assert!(
                lost.iter()
                    .all(|(part, is_lost)| *is_lost == (*part == name)),
                "{name}: {lost:?}"
            );
        }
        fs::write(&path, whole).unwrap();
    }
}

#[test]
fn lost_contents_are_damage_and_nothing_is_swept() {
    let folder = trimmed();
    fs::remove_file(folder.path().join("log.current/contents")).unwrap();
    assert!(matches!(
        SledLog::open(&folder, WORLD),
        Err(LogError::Damaged(_))
    ));
    assert!(names(&folder).contains(&"records-3".to_owned()));
}

#[test]
fn a_view_outlasts_a_checkpoint_and_says_when_trimming_overtook_it() {
    let folder = written(2);
    let mut log = SledLog::open(&folder, WORLD).unwrap();
    let early = log.view();
    append_segment(&mut log);
    let late = log.view();
    assert_eq!(
        (checked_count(&early), checked_count(&late)),
        (Ok(6), Ok(9))
    );
    log.trim(&keeping_seconds(0), second(9)).unwrap();
    assert_refused(checked_count(&late), &["trimmed", "try again"]);
}

#[test]
fn only_an_empty_log_can_begin_later() {
    let folder = tempfile::tempdir().unwrap();
    let mut log = SledLog::open(&folder, WORLD).unwrap();
    log.begin_at(Position(30)).unwrap();
    append_batch(&mut log).unwrap();
    assert_refused(log.begin_at(Position(60)), &["has records"]);
    drop(log);
    let log = SledLog::open(&folder, WORLD).unwrap();
    assert_eq!((log.start(), checked_count(&log)), (Position(30), Ok(33)));
}

#[test]
fn a_locked_folder_names_the_url_of_its_present_writer_only() {
    let folder = tempfile::tempdir().unwrap();
    let log = SledLog::open(&folder, WORLD).unwrap();
    log.advertise("http://127.0.0.1:1234").unwrap();
    assert_refused(
        SledLog::read(&folder),
        &["name http://127.0.0.1:1234 in place"],
    );
    drop(log);
    let _log = SledLog::open(&folder, WORLD).unwrap();
    assert_refused(SledLog::read(&folder), &["stop that process", "--listen"]);
}
