//! The released binary, which the figures are measured beside.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use crate::process::{BINARY, output};

const COMMIT: &str = "6e2967e";

/// This build and the release. The release is built from its commit, unless
/// `BENCHFOLD_RELEASED_BINARY` names it.
pub(crate) fn binaries() -> [&'static str; 2] {
    static RELEASED: LazyLock<String> =
        LazyLock::new(|| std::env::var("BENCHFOLD_RELEASED_BINARY").unwrap_or_else(|_| build()));
    [BINARY, &RELEASED]
}

fn build() -> String {
    let tree = Path::new(env!("CARGO_TARGET_TMPDIR")).join(COMMIT);
    let script = r#"mkdir -p "$1" && git archive "$0" | tar -xC "$1" &&
        cargo build --release --locked --manifest-path "$1/Cargo.toml" --target-dir "$1/target""#;
    output(Command::new("sh").args(["-c", script, COMMIT]).arg(&tree));
    format!("{}/target/release/benchfold", tree.display())
}
