//! The one way for a test to skip. Several crates' tests include this file.

// None of them uses all of it.
#![allow(dead_code)]

use std::io::Write;
use std::path::PathBuf;
use std::{env, fs, io, thread};

const DATA: &str = "BENCHFOLD_CONFORMANCE_DATA";

/// Says that this test skips. With `CI=true` it fails.
#[track_caller]
pub(crate) fn skip(reason: &str) {
    let is_ci = env::var("CI").is_ok_and(|it| it == "true");
    assert!(!is_ci, "{reason}, and CI=true allows no skip");
    say(reason);
}

/// The folder of outside samples. Without one the test skips.
#[track_caller]
pub(crate) fn conformance_data() -> Option<PathBuf> {
    match env::var_os(DATA).filter(|it| !it.is_empty()) {
        None => skip(&format!("{DATA} is not set")),
        // For a CI that cannot have the samples, and says so.
        Some(value) if value == "none" => say(&format!("{DATA} is none")),
        Some(folder) => return Some(fs::canonicalize(folder).expect(DATA)),
    }
    None
}

fn say(reason: &str) {
    let thread = thread::current();
    let line = format!("SKIPPED {}: {reason}\n", thread.name().unwrap_or("a test"));
    // Unlike `eprintln!`, this is shown for a test that passes.
    io::stderr().write_all(line.as_bytes()).unwrap();
}
