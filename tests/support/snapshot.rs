//! A snapshot of an interface. It fails when something goes or changes, and not when something comes.

use std::collections::{BTreeMap, BTreeSet};
use std::{env, fs};

use serde_json::Value;

/// Words by subject. A file of them has a line `SUBJECT: WORD WORD` for each subject.
#[derive(Default)]
pub(crate) struct Facts(BTreeMap<String, BTreeSet<String>>);

impl Facts {
    pub(crate) fn add(&mut self, subject: &str, word: impl AsRef<str>) {
        let words = self.0.entry(subject.to_owned()).or_default();
        words.insert(word.as_ref().replace(' ', "_"));
    }

    /// Adds each key with its type. Of the keys in `opaque`, it leaves out what they hold.
    pub(crate) fn add_json(&mut self, subject: &str, value: &Value, opaque: &[&str]) {
        for item in value.as_array().into_iter().flatten() {
            self.add_json(&format!("{subject}[]"), item, opaque);
        }
        for (key, value) in value.as_object().into_iter().flatten() {
            let kind = match value {
                Value::Null => "",
                Value::Bool(_) => "=boolean",
                Value::Number(_) => "=number",
                Value::String(_) => "=string",
                Value::Array(_) => "=array",
                Value::Object(_) => "=object",
            };
            self.add(subject, format!("{key}{kind}"));
            if !opaque.contains(&key.as_str()) {
                self.add_json(&format!("{subject}.{key}"), value, opaque);
            }
        }
    }

    /// Asserts that all of `tests/cli/golden/interface/NAME.txt` still holds. With
    /// `BENCHFOLD_EXTEND_SNAPSHOTS` set, it then adds what is new.
    #[track_caller]
    pub(crate) fn assert_keep(&self, name: &str) {
        let file = format!("tests/cli/golden/interface/{name}.txt");
        let path = format!("{}/{file}", env!("CARGO_MANIFEST_DIR"));
        let (released, mut lost) = (fs::read_to_string(&path).expect(&file), Self::default());
        for line in released.lines() {
            let (subject, words) = line.split_once(": ").expect(line);
            let holds = |word: &&str| self.0.get(subject).is_some_and(|it| it.contains(*word));
            (words.split(' ').filter(|it| !holds(it))).for_each(|word| lost.add(subject, word));
        }
        assert!(
            lost.0.is_empty(),
            "users rely on these, which have gone or changed ({file}):\n{}",
            lost.text()
        );
        match env::var_os("BENCHFOLD_EXTEND_SNAPSHOTS") {
            Some(_) => fs::write(path, self.text()).unwrap(),
            None => assert!(!released.is_empty(), "{file} is empty"),
        }
    }

    fn text(&self) -> String {
        let line = |(subject, words): (&String, &BTreeSet<String>)| {
            let words = Vec::from_iter(words.iter().map(String::as_str));
            format!("{subject}: {}\n", words.join(" "))
        };
        self.0.iter().map(line).collect()
    }
}
