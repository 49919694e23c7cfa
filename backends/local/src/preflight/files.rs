//! Refuses result files that pods would share, as each would take another's result for its own.

use std::path::Path;

use benchfold_events::{BenchmarkJobSpec, FieldPath};

use super::Checked;
use crate::spec::Template;

/// `has_neighbours` says that other trials run at the same time.
pub(super) fn check(
    step: &BenchmarkJobSpec,
    template: &Template,
    has_neighbours: bool,
    path: &FieldPath,
) -> Checked {
    let is_measured = |name: &String| step.container.iter().all(|it| it == name);
    let measured = template
        .spec
        .containers
        .iter()
        .find(|it| is_measured(&it.name));
    let Some(measured) = measured.filter(|_| has_neighbours || step.replicas > Some(1)) else {
        return Ok(());
    };
    let is_in_volume = |file: &str| {
        let file = Path::new(&measured.working_dir).join(file);
        measured
            .volume_mounts
            .iter()
            .any(|it| file.starts_with(&it.mount_path))
    };
    match step.results.files().iter().find(|it| !is_in_volume(&it.0)) {
        Some(file) => Err(path.field("results").field("file").error(format!(
            "pods that run together on one host would share `{file}`; mount an emptyDir, and write there"
        ))),
        None => Ok(()),
    }
}
