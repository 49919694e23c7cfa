//! Files of each released format, which every later version must open whole.

use std::fs;
use std::path::{Path, PathBuf};

use super::{export, lines};
use crate::Sandbox;
use crate::fixture::{GOLDEN, assert_keeps};

/// Of format 1.
pub(super) fn path(name: &str) -> PathBuf {
    Path::new(GOLDEN).join("format-1").join(name)
}

#[test]
fn the_files_of_format_1_open_whole() {
    let sandbox = Sandbox::new();
    for (source, content) in [
        ("log", "whole.jsonl"),
        ("whole.jsonl", "whole.jsonl"),
        ("one-run.jsonl", "one-run.jsonl"),
    ] {
        let source = path(source).display().to_string();
        let read = lines(&export(&sandbox, &[&source, "--keep-secrets"]));
        let written = lines(&fs::read_to_string(path(content)).unwrap());
        assert_eq!(read.len(), written.len());
        for (read, written) in read.iter().zip(&written).skip(1) {
            assert_keeps(read, written, &source);
        }
        let answer = sandbox
            .run(&["replay", &source, "-o", "json"])
            .exits(0)
            .json();
        let mut items = answer["items"].as_array().unwrap().iter();
        let status = &items.find(|it| it["kind"] == "Run").unwrap()["status"];
        assert_eq!([&status["phase"], &status["reason"]], ["Failed", "Error"]);
        let mut results = status["results"].as_array().unwrap().iter();
        assert!(results.any(|it| it["metric"] == "qps" && it["mean"] == 12.5));
    }
}
