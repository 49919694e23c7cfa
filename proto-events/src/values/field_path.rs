//! Paths to the fields of a manifest, and errors that name a field.

use std::fmt;

/// A path into a manifest, such as `spec.steps[0].name`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldPath(pub Vec<PathSegment>);

/// One step of a [`FieldPath`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PathSegment {
    /// A field of an object.
    Field(String),
    /// An item of a list.
    Item(usize),
}

impl FieldPath {
    /// A manifest's `spec`.
    pub fn spec() -> Self {
        Self::default().field("spec")
    }

    /// The path of this object's field `name`.
    #[must_use]
    pub fn field(&self, name: &str) -> Self {
        self.with(PathSegment::Field(name.to_owned()))
    }

    /// The path of this list's item at `index`.
    #[must_use]
    pub fn item(&self, index: usize) -> Self {
        self.with(PathSegment::Item(index))
    }

    fn with(&self, segment: PathSegment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    /// An error in the field at this path.
    pub fn error(&self, cause: impl Into<String>) -> FieldError {
        FieldError {
            path: self.clone(),
            cause: cause.into(),
        }
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, segment) in self.0.iter().enumerate() {
            match segment {
                PathSegment::Field(name) if index == 0 => f.write_str(name)?,
                PathSegment::Field(name) => write!(f, ".{name}")?,
                PathSegment::Item(item) => write!(f, "[{item}]")?,
            }
        }
        Ok(())
    }
}

/// An error in one field of a manifest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldError {
    /// The field.
    pub path: FieldPath,
    /// What is wrong, with a suggestion if one can be made.
    pub cause: String,
}

impl FieldError {
    /// Says that `name` is not a known `what`, and which of `known` was probably meant.
    pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
        const MAX_LISTED: usize = 12;
        let known: Vec<&str> = known.into_iter().collect();
        let hint = match Self::nearest(name, known.iter().copied()) {
            Some(closest) => format!("; did you mean `{closest}`?"),
            None if known.is_empty() || known.len() > MAX_LISTED => String::new(),
            None => format!("; expected one of: {}", known.join(", ")),
        };
        format!("unknown {what} `{name}`{hint}")
    }

    /// The name in `known` that `name` is probably a misspelling of.
    pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        let typed: String = name.to_lowercase().chars().take(64).collect();
        let distance = |other: &str| strsim::damerau_levenshtein(&typed, &other.to_lowercase());
        let (edits, closest) = known.into_iter().map(|it| (distance(it), it)).min()?;
        (edits <= (typed.chars().count() / 3).max(1)).then_some(closest)
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.0.is_empty() {
            return f.write_str(&self.cause);
        }
        write!(f, "{}: {}", self.path, self.cause)
    }
}

impl std::error::Error for FieldError {}
