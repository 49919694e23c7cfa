//! Parses the objects that the API server sends.

use std::fmt;

use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

/// Parses an object, less its `managedFields`, which are most of a pod and of no use here.
///
/// The API server stores more deeply nested JSON than serde_json parses. Such a spec is replaced by
/// one that is just too deep to be valid, so that its status can say so.
pub(crate) fn manifest(json: &str) -> serde_json::Result<Value> {
    #[derive(Deserialize)]
    struct Shallow {
        metadata: Value,
        status: Option<Value>,
    }
    let mut parser = serde_json::Deserializer::from_str(json);
    let parsed = Without(&["metadata", "managedFields"]).deserialize(&mut parser);
    parsed.or_else(|_| serde_json::from_str(json)).or_else(|_| {
        let Shallow { metadata, status } = serde_json::from_str(json)?;
        let spec = (0..128).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
        Ok(json!({"metadata": metadata, "spec": spec, "status": status}))
    })
}

/// A JSON object without the field at a path.
struct Without<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for Without<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Without<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            match self.0 {
                [last] if *last == key => _ = map.next_value::<IgnoredAny>()?,
                [first, rest @ ..] if *first == key => {
                    drop(fields.insert(key, map.next_value_seed(Without(rest))?))
                }
                _ => drop(fields.insert(key, map.next_value()?)),
            }
        }
        Ok(Value::Object(fields))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_managed_fields_of_the_metadata_are_left_out() {
        let own = json!({"metadata": {"managedFields": 1}, "managedFields": 2});
        let object = json!({"metadata": {"name": "a", "managedFields": [{}]}, "spec": own});
        let expected = json!({"metadata": {"name": "a"}, "spec": own});
        assert_eq!(manifest(&object.to_string()).unwrap(), expected);
        assert_eq!(
            manifest(r#"{"metadata": null}"#).unwrap(),
            json!({"metadata": null})
        );
    }
}
