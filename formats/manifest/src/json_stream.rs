//! Adapts the JSON that is not valid YAML: concatenated objects, and unprintable characters.

use benchfold_text::escape_unprintable;
use serde::de::IgnoredAny;

/// If `text` is concatenated JSON objects, as jq prints them, returns each as a YAML text. Stops
/// once it has more than `max_objects`.
pub(super) fn split_objects(text: &str, max_objects: usize) -> Option<Vec<String>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut objects, mut start) = (Vec::new(), 0);
    while objects.len() <= max_objects
        && let Some(value) = stream.next()
    {
        let object = &text[start..stream.byte_offset()];
        if value.is_err() || !object.ends_with('}') {
            return None;
        }
        objects.push(escape_unprintable(object));
        start = stream.byte_offset();
    }
    Some(objects)
}
