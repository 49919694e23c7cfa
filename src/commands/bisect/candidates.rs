//! Reads a file of candidates: one a line, oldest first.

use std::collections::BTreeMap;
use std::io::{BufRead, Read};
use std::path::Path;

use benchfold_events::{Bisect, FieldError, History, is_same_commit};

use crate::failure::{Failure, Result};
use crate::input;

const MAX_MIB: u64 = 16;

/// Those from `good` to `bad`, which default to the first and the last.
pub(super) fn read(path: &Path, good: Option<&str>, bad: Option<&str>) -> Result<Vec<String>> {
    let (file, source) = input::open(path)?;
    let refuse = |cause: &dyn std::fmt::Display| Failure::bad_input(format!("{file}: {cause}"));
    let mut text = benchfold_text::decode(source)
        .map_err(|it| refuse(&it))?
        .take((MAX_MIB << 20) + 1);
    let lines = (&mut text).lines().collect::<Result<Vec<_>, _>>();
    if text.limit() == 0 {
        return Err(refuse(&format!(
            "is larger than the limit of {MAX_MIB} MiB"
        )));
    }
    let lines = lines.map_err(|it| refuse(&it))?;
    let names = lines
        .iter()
        .flat_map(|it| it.split('\r'))
        .map(str::trim)
        .zip(1..);
    let (mut all, mut seen) = (Vec::new(), BTreeMap::new());
    for (name, line) in names.filter(|it| !it.0.is_empty() && !it.0.starts_with("# ")) {
        let refuse =
            |cause: String| Failure::bad_input(format!("{file}:{line}: the candidate {cause}"));
        History::check_name(name).map_err(refuse)?;
        if let Some(first) = seen.insert(name, line) {
            return Err(refuse(format!("`{name}` is on line {first} too")));
        }
        all.push(name);
    }
    let position = |end: Option<&str>, default: usize| {
        end.map_or(Ok(default), |name| {
            let unknown = || {
                refuse(&FieldError::unknown(
                    "candidate",
                    name,
                    all.iter().copied().take(Bisect::MAX_CANDIDATES),
                ))
            };
            all.iter()
                .position(|it| is_same_commit(it, name))
                .ok_or_else(unknown)
        })
    };
    let (from, to) = (
        position(good, 0)?,
        position(bad, all.len().saturating_sub(1))?,
    );
    match all.get(from..=to) {
        Some(range @ [_, _, ..]) => Ok(range.iter().map(|it| (*it).to_owned()).collect()),
        _ if from > to => Err(refuse(&format!(
            "the good candidate `{}` comes after the bad one, `{}`; list the oldest first",
            all[from], all[to]
        ))),
        _ => Err(refuse(
            &"a bisection needs a good candidate and another, bad one",
        )),
    }
}
