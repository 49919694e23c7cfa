//! The logs and exports that `tests/release/record` had each release write.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/golden");

/// An unpacked archive. Its sources are the `log`, perhaps the same log as a crash left it
/// `interrupted`, and the exports `whole`, `hidden` and `one-run`.
pub(crate) struct Fixture {
    /// Such as `0.1.0-logic-1/failures`.
    pub(crate) name: String,
    dir: TempDir,
}

impl Fixture {
    pub(crate) fn all() -> Vec<Self> {
        let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
        let releases = entries(GOLDEN.as_ref()).filter(|it| it.is_dir());
        let mut names = Vec::from_iter(releases.flat_map(|it| entries(&it)).filter_map(|path| {
            let name = path.strip_prefix(GOLDEN).ok()?.to_str()?;
            Some(name.strip_suffix(".tar.xz")?.to_owned())
        }));
        names.sort();
        assert!(!names.is_empty(), "{GOLDEN} holds no archive");
        names.iter().map(|it| Self::unpack(it)).collect()
    }

    pub(crate) fn unpack(name: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let archive = format!("{GOLDEN}/{name}.tar.xz");
        succeed(
            Command::new("tar")
                .args(["-xJf", &archive])
                .current_dir(&dir),
        );
        let name = name.to_owned();
        Self { name, dir }
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.dir.path().join(file)
    }

    /// The names and paths of its log folders.
    pub(crate) fn folders(&self) -> Vec<(&'static str, String)> {
        self.existing(&["log", "interrupted"], "")
    }

    /// Restores each of its dumps into a new database of `server`. Gives their names and URLs.
    pub(crate) fn databases(&self, server: &str) -> Vec<(&'static str, String)> {
        let restore = |(name, dump): (&'static str, String)| {
            let unique = self.dir.path().file_name().unwrap().to_str().unwrap();
            let database = format!("{name}{unique}");
            psql(server, &["-c", &format!("CREATE DATABASE {database:?}")]);
            let (host, rest) = server
                .rsplit_once("/postgres?")
                .unwrap_or_else(|| (server.strip_suffix("/postgres").unwrap(), "sslmode=require"));
            let url = format!("{host}/{database}?{rest}");
            psql(&url, &["-f", &dump]);
            (name, url)
        };
        let dumps = self.existing(&["log", "interrupted"], ".sql");
        dumps.into_iter().map(restore).collect()
    }

    pub(crate) fn existing(
        &self,
        sources: &[&'static str],
        extension: &str,
    ) -> Vec<(&'static str, String)> {
        let found = |name: &&'static str| {
            let path = self.path(&format!("{name}{extension}"));
            path.exists().then(|| (*name, path.display().to_string()))
        };
        sources.iter().filter_map(found).collect()
    }

    /// The UID of its cluster, or `local`.
    pub(crate) fn world(&self) -> String {
        let whole = fs::read_to_string(self.path("whole.jsonl")).unwrap();
        let header: Value = serde_json::from_str(whole.lines().next().unwrap()).unwrap();
        header["world"].as_str().unwrap().to_owned()
    }

    /// What its release printed for `replay SOURCE --all -o json`.
    pub(crate) fn answer(&self, source: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(&format!("{source}.json"))).unwrap()).unwrap()
    }
}

pub(crate) fn psql(url: &str, arguments: &[&str]) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/postgres");
    succeed(Command::new(script).args(["psql", url]).args(arguments));
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {said}");
}

/// Asserts that `new` has all of `old`. A later version may add fields, and must lose none.
#[track_caller]
pub(crate) fn assert_keeps(new: &Value, old: &Value, place: &str) {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => {
            for (name, old) in old {
                assert_keeps(&new[name], old, &format!("{place}.{name}"));
            }
        }
        (Value::Array(new), Value::Array(old)) => {
            assert!(
                new.len() == old.len(),
                "{place} had {} items, and has {}",
                old.len(),
                new.len()
            );
            for (index, (new, old)) in new.iter().zip(old).enumerate() {
                assert_keeps(new, old, &format!("{place}[{index}]"));
            }
        }
        _ => assert!(new == old, "{place} was {old}, and is {new}"),
    }
}
