//! Reads the objectives that `analyze` and `what-if` score against.

use std::path::Path;

use benchfold_events::{Criteria, FieldPath, Kind, decode, keys};
use benchfold_machine::check_criteria;
use benchfold_manifest::ManifestFile;
use serde_json::json;

use super::{field_error, read_manifests};
use crate::failure::{Failure, Result};

/// The objectives of the file's one AnalysisDefinition or, without one, of its one Scenario.
pub(crate) fn read(path: &Path) -> Result<Criteria> {
    let (file, content) = read_manifests(path)?;
    find(&file, &content)?.ok_or_else(|| not_found(&file))
}

pub(crate) fn not_found(file: &str) -> Failure {
    Failure::bad_input(format!(
        "{file}: expected one AnalysisDefinition of {}, or one Scenario with objectives",
        keys::API_VERSION
    ))
}

/// Like [`read`], but gives `None` if the file's one Scenario has no objectives.
pub(crate) fn find(file: &str, content: &ManifestFile) -> Result<Option<Criteria>> {
    let of_kind = |kind| Vec::from_iter(content.manifests.iter().filter(|it| it.kind == kind));
    let [definitions, scenarios] = [Kind::AnalysisDefinition, Kind::Scenario].map(of_kind);
    let (manifest, path, spec) = match (&definitions[..], &scenarios[..]) {
        ([it], _) => (*it, FieldPath::spec(), it.spec.clone()),
        ([], [it]) if it.spec["analysis"]["objectives"].is_array() => {
            let [objectives, total] =
                ["objectives", "totalScore"].map(|field| &it.spec["analysis"][field]);
            let spec = json!({"objectives": objectives, "totalScore": total});
            (*it, FieldPath::spec().field("analysis"), spec)
        }
        ([], [_]) => return Ok(None),
        _ => return Err(not_found(file)),
    };
    let criteria = decode(&spec, &path)
        .and_then(|criteria| check_criteria(&criteria, &path).map(|()| Some(criteria)));
    criteria.map_err(|error| field_error(file, manifest, &error))
}
