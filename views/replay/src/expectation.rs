//! `replay --expect`: compares a replay's answer with a saved one.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::{self, Display};

use benchfold_core::Time;
use benchfold_files::Input;
use benchfold_report::Exit;
use benchfold_text::safe_line;
use serde::Serialize;
use serde_json::Value;

use crate::json_diff::{FieldDiff, diff, display, sort_by_importance, write_fields};

/// The parts of an answer that are compared. The rest describes the log rather than its outcome.
const COMPARED_LISTS: [&str; 3] = ["items", "actions", "changes"];
/// These count records and writes, so unrelated activity changes them.
const IGNORED_FIELDS: [&str; 2] = ["metadata.resourceVersion", "position"];

/// An answer that an earlier `replay -o json` printed.
pub struct SavedAnswer {
    file: String,
    answer: Value,
}

/// The result of comparing an answer with a saved one.
#[derive(Serialize)]
pub struct Expectation {
    file: String,
    /// How many objects, actions and changes the saved answer holds.
    expected: usize,
    differences: Vec<Difference>,
}

#[derive(Serialize)]
struct Difference {
    difference: DifferenceKind,
    /// As in `Job perf/load`.
    about: String,
    fields: Vec<FieldMismatch>,
}

#[derive(Clone, Copy, Debug, Serialize)]
enum DifferenceKind {
    Missing,
    Unexpected,
    Different,
}

#[derive(Serialize)]
struct FieldMismatch {
    path: String,
    expected: Value,
    found: Value,
}

impl SavedAnswer {
    /// Reads what `replay -o json` printed. `file` is its name in messages.
    pub fn read(file: &str, input: Input) -> Result<Self, String> {
        let text = input.into_text().map_err(|error| error.to_string())?;
        let answer: Value = serde_json::from_reader(text)
            .map_err(|error| format!("it is no replay's answer as JSON ({error})"))?;
        let is_list = |name: &&str| answer.get(name).is_none_or(Value::is_array);
        if answer.get("items").is_none()
            || answer.get("kind").is_some()
            || !COMPARED_LISTS.iter().all(is_list)
        {
            return Err("it is JSON, but no replay's answer".to_owned());
        }
        let file = file.to_owned();
        Ok(Self { file, answer })
    }

    /// Compares the saved answer with the one that was `found`.
    pub fn compare(self, found: &Value) -> Expectation {
        let (mut differences, mut expected) = (Vec::new(), 0);
        for list in COMPARED_LISTS {
            let entries = |answer| Value::as_array(answer).into_iter().flatten();
            // Entries of the same name are paired in order.
            let mut left = BTreeMap::<_, VecDeque<_>>::new();
            for entry in entries(&found[list]) {
                left.entry(about(entry)).or_default().push_back(entry);
            }
            for entry in entries(&self.answer[list]) {
                let about = about(entry);
                let other = left.get_mut(&about).and_then(VecDeque::pop_front);
                differences.extend(Difference::new(about, Some(entry), other));
                expected += 1;
            }
            for (about, others) in left {
                let unexpected = |other| Difference::new(about.clone(), None, Some(other));
                differences.extend(others.into_iter().filter_map(unexpected));
            }
        }
        Expectation {
            file: self.file,
            expected,
            differences,
        }
    }
}

fn about(entry: &Value) -> String {
    let named = entry.get("metadata").unwrap_or(entry);
    let [kind, namespace, name] =
        [&entry["kind"], &named["namespace"], &named["name"]].map(|it| it.as_str().unwrap_or("?"));
    let verb = entry["action"].as_object().and_then(|it| it.keys().next());
    match (verb, entry["change"].as_str()) {
        (Some(verb), _) => format!("action {verb} for {kind} {namespace}/{name}"),
        (_, Some(change)) => format!("change {change} of {kind} {namespace}/{name}"),
        _ => format!("{kind} {namespace}/{name}"),
    }
}

/// A tool such as jq may have reformatted a number or a time.
fn is_equivalent(a: &Value, b: &Value) -> bool {
    let time = |it: &Value| it.as_str()?.parse::<Time>().ok();
    a.is_f64() != b.is_f64() && a.as_f64() == b.as_f64() || time(a).is_some() && time(a) == time(b)
}

impl Difference {
    fn new(about: String, expected: Option<&Value>, found: Option<&Value>) -> Option<Self> {
        let mut fields = Vec::new();
        let difference = match (expected, found) {
            (_, None) => DifferenceKind::Missing,
            (None, _) => DifferenceKind::Unexpected,
            (Some(expected), Some(found)) => {
                fields = diff("", expected, found);
                fields.retain(|it| {
                    !IGNORED_FIELDS.contains(&&*it.path) && !is_equivalent(&it.before, &it.after)
                });
                sort_by_importance(&mut fields);
                fields.first().map(|_| DifferenceKind::Different)?
            }
        };
        let field = |it: FieldDiff| FieldMismatch {
            path: it.path,
            expected: it.before,
            found: it.after,
        };
        Some(Self {
            difference,
            about,
            fields: fields.into_iter().map(field).collect(),
        })
    }
}

impl Expectation {
    /// A finding if anything differs.
    pub fn exit(&self) -> Exit {
        match self.differences.is_empty() {
            true => Exit::Success,
            false => Exit::Finding,
        }
    }
}

impl Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, expected) = (safe_line(&self.file), self.expected);
        if self.differences.is_empty() {
            return write!(
                f,
                "As {file} expects: {expected} compared, and none differs."
            );
        }
        write!(f, "Not as {file} expects:")?;
        for it in &self.differences {
            write!(f, "\n{:?} {}", it.difference, safe_line(&it.about))?;
            let lines = it.fields.iter().map(|field| {
                let [expected, found] = [&field.expected, &field.found].map(display);
                format!("{}: expected {expected}, found {found}", field.path)
            });
            write_fields(f, lines)?;
        }
        Ok(())
    }
}
