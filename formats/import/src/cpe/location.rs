//! CPE's paths into a job's spec, such as `.groups[name=a].template.spec.nodeSelector`.

use serde_json::{Map, Value, json};

/// The map at `path`, creating missing maps on the way. `None` if a list lacks the item.
pub(super) fn map_at<'a>(spec: &'a mut Value, path: &str) -> Option<&'a mut Map<String, Value>> {
    let (mut value, mut rest) = (spec, path);
    while !rest.is_empty() {
        rest = rest.strip_prefix('.').unwrap_or(rest);
        if let Some(inside) = rest.strip_prefix('[') {
            let (selector, after) = inside.split_once(']')?;
            let items = value.as_array_mut()?;
            value = match selector.split_once('=') {
                Some((key, wanted)) => items.iter_mut().find(|item| item[key] == wanted)?,
                None => items.get_mut(selector.parse::<usize>().ok()?)?,
            };
            rest = after;
            continue;
        }
        let (key, after) = match rest.strip_prefix('(') {
            Some(inside) => inside.split_once(')')?,
            None => rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())),
        };
        if !key.is_empty() {
            value = value.as_object_mut()?.entry(key).or_insert(json!({}));
        }
        rest = after;
    }
    value.as_object_mut()
}
