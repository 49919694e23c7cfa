//! Tests of when the state counts as synced.

use benchfold_events::{Kind, Version};

use super::State;

#[test]
fn a_newer_kind_is_awaited_only_in_a_log_that_begins_to_list_it() {
    let (newer, older) = Kind::ALWAYS_LISTED.split_last().unwrap();
    let mut state = State::default();
    state
        .listed
        .extend(older.iter().map(|it| (*it, Version(1))));
    assert!(state.has_listed(older));
    state.unlisted.insert(*newer, Default::default());
    assert!(!state.has_listed(older));
    state.listed.insert(*newer, Version(1));
    assert!(state.has_listed(older));
}
