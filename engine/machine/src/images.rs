//! Pins images to digests, so that a tag that moves cannot put two images into one result.

use benchfold_events::ImageDigest;
use serde_json::{Map, Value};

/// Describes the first image in `found` whose tag has another digest in `known`.
pub(crate) fn change(known: &[ImageDigest], found: &[ImageDigest]) -> Option<String> {
    found.iter().find_map(|new| {
        let old = known.iter().find(|it| it.image == new.image)?;
        (old.digest != new.digest).then(|| {
            format!(
                "image {} changed from {} to {}, and samples of two images make no result",
                new.image, old.digest, new.digest
            )
        })
    })
}

pub(crate) fn pin(pod: &mut Map<String, Value>, pins: &[ImageDigest]) {
    let spec = pod.get_mut("spec").and_then(Value::as_object_mut);
    let containers = (spec.into_iter().flatten())
        .filter(|(field, _)| ["containers", "initContainers"].contains(&field.as_str()))
        .filter_map(|(_, list)| list.as_array_mut())
        .flatten();
    // A node that must not pull may not know its local image by that digest.
    for container in containers.filter(|it| it["imagePullPolicy"] != "Never") {
        if let Some(pin) = pins.iter().find(|it| container["image"] == it.image) {
            container["image"] = format!("{}@{}", pin.image, pin.digest).into();
        }
    }
}

pub(crate) fn is_named_in(manifest: &Value, image: &str) -> bool {
    match manifest {
        Value::Object(fields) => {
            manifest["image"] == image || fields.values().any(|it| is_named_in(it, image))
        }
        Value::Array(items) => items.iter().any(|it| is_named_in(it, image)),
        _ => false,
    }
}
