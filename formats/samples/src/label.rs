//! The label of a run: its name, and the keys that put it in order.

use std::sync::Arc;

use crate::date::Date;
use crate::version::Version;

/// What a file says of the run that gave a value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Label {
    /// Empty if the file does not name the run.
    pub text: String,
    /// Whether the file's other values under this label are samples of the same run.
    pub(super) is_sample: bool,
    pub(super) date: Option<Date>,
    /// Such as that of a build.
    pub(super) number: Option<f64>,
    pub(super) version: Option<Version>,
    /// Whether nothing but a version names the run. Beside a commit, it may be that of anything.
    pub(super) is_release: bool,
    /// The name on each row of a wide table. It may be a benchmark's, or that of the file's build.
    pub(super) subject: Option<Arc<str>>,
}

impl Label {
    /// What the samples of one run have in common. Nothing if each value is a run of its own.
    pub fn run(&self) -> Option<impl Ord> {
        let date = self.date.map(|it| it.0.map(|it| it.map(f64::to_bits)));
        self.is_sample.then_some((&self.text, date))
    }
}

impl From<String> for Label {
    fn from(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
}
