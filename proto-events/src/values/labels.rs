//! Labels and annotations, kept small: a controller holds tens of thousands of them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::{DeserializeSeed, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A map of strings, sorted by key and stored in one buffer, which its copies share.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Labels(Option<Arc<Entries>>);

#[derive(PartialEq, Eq)]
struct Entries {
    /// All keys and values, concatenated.
    text: Box<str>,
    /// Where each key and its value end.
    ends: Box<[[u32; 2]]>,
}

impl Labels {
    /// A key's value.
    pub fn get(&self, key: &str) -> Option<&str> {
        let found = self.iter().find(|(known, _)| *known == key);
        found.map(|(_, value)| value)
    }

    /// Each key with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let (text, ends) = (self.0.as_ref()).map_or(("", &[][..]), |it| (&it.text, &it.ends));
        ends.iter().scan(0, |start, ends| {
            let [middle, end] = ends.map(|it| it as usize);
            let start = std::mem::replace(start, end);
            Some((&text[start..middle], &text[middle..end]))
        })
    }

    /// Whether it has no key.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Gives `key` this value, or removes it.
    pub fn set(&mut self, key: &str, value: Option<&str>) {
        let others = self.iter().filter(|(known, _)| *known != key);
        *self = others.chain(value.map(|value| (key, value))).collect();
    }

    /// Sorts the entries by key. If a key repeats, its last value wins.
    fn sorted(text: &str, ends: &[[u32; 2]]) -> Self {
        let entries = || Entries {
            text: text.into(),
            ends: ends.into(),
        };
        let labels = Self((!ends.is_empty()).then(|| Arc::new(entries())));
        match labels.iter().is_sorted_by(|a, b| a.0 < b.0) {
            true => labels,
            false => BTreeMap::from_iter(labels.iter()).into_iter().collect(),
        }
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Labels {
    fn from_iter<T: IntoIterator<Item = (K, V)>>(entries: T) -> Self {
        let (mut text, mut ends) = (String::new(), Vec::new());
        for (key, value) in entries {
            ends.push([key.as_ref(), value.as_ref()].map(|part| {
                text.push_str(part);
                text.len() as u32
            }));
        }
        Self::sorted(&text, &ends)
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(LabelsVisitor)
    }
}

struct LabelsVisitor;

impl<'de> Visitor<'de> for LabelsVisitor {
    type Value = Labels;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Labels, A::Error> {
        // Room for the labels of our own pods.
        let (mut text, mut ends) = (String::with_capacity(320), Vec::with_capacity(8));
        while let Some(middle) = map.next_key_seed(Append(&mut text))? {
            ends.push([middle, map.next_value_seed(Append(&mut text))?]);
        }
        Ok(Labels::sorted(&text, &ends))
    }
}

/// Deserialises a string by appending it to a buffer, and gives the buffer's new length.
struct Append<'a>(&'a mut String);

impl<'de> DeserializeSeed<'de> for Append<'_> {
    type Value = u32;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<u32, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Append<'_> {
    type Value = u32;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E>(self, text: &str) -> Result<u32, E> {
        self.0.push_str(text);
        Ok(self.0.len() as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_read_and_change_as_a_map_does() {
        let json = r#"{"é": "1", "": "", "a": "x\n", "é": "2"}"#;
        let mut labels: Labels = serde_json::from_str(json).unwrap();
        assert_eq!(
            labels,
            Labels::from_iter([("a", "x\n"), ("é", "2"), ("", "")])
        );
        assert_eq!((labels.get("é"), labels.get("x")), (Some("2"), None));
        labels.set("", None);
        labels.set("b", Some("3"));
        labels.set("a", Some(""));
        let written = serde_json::to_string(&labels).unwrap();
        assert_eq!(written, r#"{"a":"","b":"3","é":"2"}"#);
    }
}
