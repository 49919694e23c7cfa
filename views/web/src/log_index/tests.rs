//! What the index does when its log is trimmed. `tests/cli/segments.rs` checks what it shows.

#[path = "../../../../tests/support/log.rs"]
mod log;

use std::sync::Mutex;

use benchfold_core::{Checkpoint, Entry, Retention, Time};
use benchfold_files::Record;
use benchfold_log::MemoryLog;

use super::*;

/// Fails to give an index, once its sender is dropped.
struct Overtaken(MemoryLog, Mutex<mpsc::Receiver<()>>);

impl Log for Overtaken {
    log::forward_required_methods!();

    fn checkpoints(&self) -> Result<Vec<Position>, LogError> {
        self.0.checkpoints()
    }

    fn index(&self, _: Position, _: usize) -> Result<Option<Vec<u8>>, LogError> {
        let _ = self.1.lock().unwrap().recv();
        Err(LogError::Unusable("it was trimmed".to_owned()))
    }
}

#[test]
fn what_fails_in_a_view_that_was_trimmed_fails_no_page_of_a_later_one() {
    let (mut log, (hold, held)) = (MemoryLog::default(), mpsc::channel());
    let record = |position| Record {
        position: Position(position),
        at: Time::UNIX_EPOCH,
        entry: Entry::Planned(Vec::new()),
    };
    log.append(&[record(0).encode().unwrap()]).unwrap();
    log.checkpoint(&Checkpoint::default()).unwrap();
    log.append(&[record(1).encode().unwrap()]).unwrap();
    let earlier = LogView::new("test".into(), Overtaken(log.clone(), Mutex::new(held)));
    let mut index = LogIndex::new(Header::new("test"), earlier);
    assert!(
        index
            .at(None, Duration::ZERO, |it| it.caveat())
            .unwrap()
            .is_some()
    );

    log.trim(&Retention::default(), Time::MAX_UTC).unwrap();
    index.set_log(LogView::new("test".into(), log));
    drop(hold);
    assert_eq!(index.at(None, Duration::MAX, |it| it.caveat()), Ok(None));
}
