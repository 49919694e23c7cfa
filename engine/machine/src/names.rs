//! Names the objects that we create, and checks the names that users give. Ours derive from the
//! owner's UID, so a repeated create collides with itself and with nothing else.

use benchfold_events::{FieldError, FieldPath, Fingerprint, Kind, Meta, New, Uid, keys};

const MAX_OBJECT_NAME_LENGTH: usize = 253;
/// Kubernetes adds `-INDEX-xxxxx` to a Job's name for its pods.
const MAX_CHILD_NAME_LENGTH: usize = 54;
const DIGEST_LENGTH: usize = 5;

/// The reason of an alert's Event.
pub(crate) const ALERT: &str = "Alert";

/// `STEM-DETAIL-DIGEST`, where the stem is the owner's name less its own digest. `detail` must
/// begin with what sets siblings apart, since its end may be cut.
pub(crate) fn child(owner: &Meta, detail: &str) -> String {
    join(stem(owner), &suffix(owner, detail), MAX_CHILD_NAME_LENGTH)
}

/// Like [`child`], but valid as a Service's name: it begins with a letter. The stem is cut to keep
/// it within `max_bytes`, if possible.
pub(crate) fn child_label(owner: &Meta, detail: &str, max_bytes: usize) -> String {
    let stem = stem(owner);
    let is_letter = stem.starts_with(|c: char| c.is_ascii_lowercase());
    let stem = format!("{}{stem}", if is_letter { "" } else { "bf-" });
    let max_bytes = max_bytes.min(MAX_CHILD_NAME_LENGTH);
    join(&stem, &suffix(owner, detail), max_bytes)
}

/// The end of a child's name, which stays the same however the stem is cut.
pub(crate) fn suffix(owner: &Meta, detail: &str) -> String {
    let digest = Fingerprint::of(owner.uid.0.as_hyphenated().encode_lower(&mut [0; 36]));
    [
        "-",
        shorten(detail, 24),
        "-",
        &digest.as_str()[..DIGEST_LENGTH],
    ]
    .concat()
}

fn stem(owner: &Meta) -> &str {
    match owner.name.rsplit_once('-') {
        Some((stem, digest)) if owner.owner.is_some() && digest.len() == DIGEST_LENGTH => stem,
        _ => &owner.name,
    }
}

fn join(stem: &str, suffix: &str, max_bytes: usize) -> String {
    let room = max_bytes.saturating_sub(suffix.len()).max(1);
    shorten(stem, room).replace('.', "-") + suffix
}

/// The name of the one Event with this `reason` that is `about` something, such as a Run's UID.
pub(crate) fn event(subject: &Meta, reason: &str, about: &str) -> String {
    let digest = Fingerprint::of(&format!("{} {reason} {about}", subject.uid));
    format!("{}.{digest}", keys::shortened(&subject.name, 200))
}

/// A made-up UID, for an object whose real one is not known.
pub(crate) fn placeholder_uid(name: &str) -> Uid {
    Uid::parse(&Fingerprint::of(name).to_string().repeat(2)).unwrap_or_default()
}

fn shorten(text: &str, max: usize) -> &str {
    text[..text.floor_char_boundary(max)].trim_end_matches(['-', '.'])
}

/// A step's name becomes the value of a label.
pub(crate) fn check_step(name: &str, path: &FieldPath) -> Result<(), FieldError> {
    let allowed = "lower-case letters, digits and hyphens";
    check(name, path, keys::MAX_LABEL_BYTES, &['-'], allowed)
}

/// An object's name becomes part of a request.
pub(crate) fn check_object(name: &str, path: &FieldPath) -> Result<(), FieldError> {
    let allowed = "lower-case letters, digits, hyphens and dots";
    let mut parts = [name].into_iter().chain(name.split('.'));
    parts.try_for_each(|part| check(part, path, MAX_OBJECT_NAME_LENGTH, &['-', '.'], allowed))
}

fn check(
    name: &str,
    path: &FieldPath,
    max_bytes: usize,
    joiners: &[char],
    allowed: &str,
) -> Result<(), FieldError> {
    if name.len() > max_bytes {
        let cause = format!("the name is longer than the limit of {max_bytes} characters");
        return Err(path.error(cause));
    }
    let fits = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || joiners.contains(&c);
    if name.is_empty() || !name.chars().all(fits) || name.trim_matches(joiners) != name {
        let rule = format!("use {allowed}, and begin and end with a letter or digit");
        return Err(path.error(format!("`{name}` is not a valid name; {rule}")));
    }
    Ok(())
}

pub(crate) fn new_child<S>(
    owner: &Meta,
    kind: Kind,
    name: String,
    labels: impl IntoIterator<Item = (&'static str, String)>,
    spec: S,
) -> New<S> {
    let labels = labels.into_iter().map(|(key, it)| (key.to_owned(), it));
    New {
        namespace: owner.namespace.clone(),
        name,
        labels: labels.collect(),
        finalizers: Vec::new(),
        owner: Some(owner.as_owner(kind)),
        spec,
    }
}

pub(crate) fn run_labels(run: &Meta) -> impl Iterator<Item = (&'static str, String)> {
    let scenario = run.label(keys::SCENARIO).map(str::to_owned);
    let scenario = scenario.map(|it| (keys::SCENARIO, it)).into_iter();
    scenario.chain([(keys::RUN, keys::label_value(&run.name).into())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_fit_kubernetes_and_differ_between_siblings_and_namesakes() {
        let owner = Meta {
            name: "a.".repeat(120) + "z",
            ..Meta::default()
        };
        let namesake = Meta {
            uid: Uid::MAX,
            ..owner.clone()
        };
        let step = "x-".repeat(31);
        let names = [(&owner, 1), (&owner, 19_999), (&namesake, 1)]
            .map(|(owner, trial)| child(owner, &format!("{trial}-{step}")));
        for name in &names {
            assert!(name.len() <= MAX_CHILD_NAME_LENGTH, "{name}");
            assert_eq!(check_step(name, &FieldPath::spec()), Ok(()));
        }
        assert!(names[0] != names[1] && names[0] != names[2]);
    }
}
