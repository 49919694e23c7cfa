//! One object of the input files, and the warnings and errors about it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;

use benchfold_events::{FieldError, FieldPath, decode};
use benchfold_manifest::Document;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::json::drop_nulls;
use crate::{ImportError, Reporter};

/// A kind that can be imported.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum InputKind {
    ValdScenario,
    ValdJob,
    CpeBenchmark,
    CpeOperator,
    KeptnAnalysis,
    KeptnDefinition,
    KeptnTemplate,
    KeptnProvider,
    KatalystSpd,
}

const VALD: &str = "vald.vdaas.org";
const CPE: &str = "cpe.cogadvisor.io";
const KEPTN: &str = "metrics.keptn.sh";
const KATALYST: &str = "workload.katalyst.kubewharf.io";
/// The API group and the kind of everything that can be imported.
const KINDS: [(&str, &str, InputKind); 9] = [
    (VALD, "ValdBenchmarkScenario", InputKind::ValdScenario),
    (VALD, "ValdBenchmarkJob", InputKind::ValdJob),
    (CPE, "Benchmark", InputKind::CpeBenchmark),
    (CPE, "BenchmarkOperator", InputKind::CpeOperator),
    (KEPTN, "Analysis", InputKind::KeptnAnalysis),
    (KEPTN, "AnalysisDefinition", InputKind::KeptnDefinition),
    (KEPTN, "AnalysisValueTemplate", InputKind::KeptnTemplate),
    (KEPTN, "KeptnMetricsProvider", InputKind::KeptnProvider),
    (KATALYST, "ServiceProfileDescriptor", InputKind::KatalystSpd),
];
/// Labels and annotations that tools keep for their own use. They are not copied.
const INTERNAL_KEY_PREFIXES: [&str; 2] = ["kubectl.kubernetes.io/", "spd.katalyst.kubewharf.io/"];

pub(crate) struct InputObject {
    pub(crate) kind: InputKind,
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    file: String,
    document: Document,
    report: Reporter,
    reported: RefCell<BTreeSet<String>>,
}

impl InputObject {
    /// Returns `None`, with a note, for a document that is not to be imported.
    pub(crate) fn from_document(
        file: &str,
        document: Document,
        report: Reporter,
    ) -> Result<Option<Self>, ImportError> {
        let text = |pointer| {
            let text = document.value.pointer(pointer).and_then(Value::as_str);
            text.filter(|text| !text.is_empty()).map(str::to_owned)
        };
        let (version, kind) = (text("/apiVersion"), text("/kind"));
        let (name, prefix) = (text("/metadata/name"), text("/metadata/generateName"));
        let is_generated = kind.as_deref() == Some("ValdBenchmarkJob")
            && text("/metadata/ownerReferences/0/kind").as_deref() == Some("ValdBenchmarkScenario");
        let group = version
            .as_deref()
            .and_then(|version| version.split('/').next());
        let known = KINDS
            .iter()
            .find(|it| (Some(it.0), Some(it.1)) == (group, kind.as_deref()));
        if known.is_none()
            && let Some(cause) = group.zip(kind.as_deref()).and_then(misspelt_kind)
        {
            let error = FieldPath::default().field("kind").error(cause);
            return Err(ImportError::in_file(file, &document.locate(&error)));
        }
        let Some((.., foreign)) = known.filter(|_| !is_generated) else {
            let advice = match kind.as_deref() {
                None => "a document without a kind",
                Some("KeptnMetric") => "; put its query into an indicator of a Profile",
                _ if is_generated => "; import the scenario that made it",
                _ => "",
            };
            let what = Vec::from_iter(kind.into_iter().chain(name)).join("/");
            let note =
                document.locate(&FieldPath::default().error(format!("skipping {what}{advice}")));
            report(format!("note: {}", ImportError::in_file(file, &note)));
            return Ok(None);
        };
        let prefix = prefix.map(|prefix| prefix.trim_end_matches(['-', '.']).to_owned());
        let input = Self {
            kind: *foreign,
            name: name.clone().or(prefix).unwrap_or_default(),
            namespace: text("/metadata/namespace"),
            file: file.to_owned(),
            document,
            report,
            reported: RefCell::default(),
        };
        if input.name.is_empty() {
            return Err(
                input.import_error(metadata("name").error("missing; give it a name, as text"))
            );
        }
        if name.is_none() {
            input.warn(
                &metadata("generateName"),
                format!("kubectl apply needs a name, so it is `{}`", input.name),
            );
        }
        input.check_top_level_fields();
        Ok(Some(input))
    }

    fn check_top_level_fields(&self) {
        let value = &self.document.value;
        for (field, content) in value.as_object().into_iter().flatten() {
            let path = FieldPath::default().field(field);
            match field.as_str() {
                "apiVersion" | "kind" | "metadata" | "spec" => {}
                _ if content.is_null() || *content == json!({}) => {}
                "status" => self.note(
                    &path,
                    "is left out, so the object starts afresh; save any results that you need",
                ),
                _ => self.warn_unknown_field(&path, field),
            }
        }
        if !value["metadata"]["ownerReferences"].is_null() {
            self.note(
                &metadata("ownerReferences"),
                "are left out, so the object stays when its owner is deleted",
            );
        }
    }

    fn warn_unknown_field(&self, path: &FieldPath, field: &str) {
        let advice = "check its spelling and indentation";
        self.warn(
            path,
            format!("the unknown field `{field}` is left out; {advice}"),
        );
    }

    /// Decodes the spec, with a warning for each field that `T` lacks.
    pub(crate) fn spec<T: DeserializeOwned>(&self) -> Result<T, ImportError> {
        let mut spec = self.document.value["spec"].clone();
        if spec.is_null() {
            let cause = "missing; there is nothing to import without it";
            return Err(self.import_error(FieldPath::spec().error(cause)));
        }
        drop_nulls(&mut spec);
        // Decode twice: once for the path of an error, and once for the fields that are ignored.
        let decoded =
            decode(&spec, &FieldPath::spec()).map_err(|error| self.import_error(error))?;
        let _: Result<T, _> = serde_ignored::deserialize(&spec, |ignored| {
            let path = field_path(&ignored);
            let name = path.to_string();
            let name = name.rsplit('.').next().unwrap_or_default();
            self.warn_unknown_field(&path, name);
        });
        Ok(decoded)
    }

    pub(crate) fn labels_and_annotations(&self) -> Value {
        let mut kept = json!({});
        for field in ["labels", "annotations"] {
            let all = self.document.value["metadata"][field]
                .as_object()
                .into_iter()
                .flatten();
            for (key, value) in
                all.filter(|(key, _)| !INTERNAL_KEY_PREFIXES.iter().any(|it| key.starts_with(it)))
            {
                kept[field][key] = value.clone();
            }
        }
        kept
    }

    /// Reports something that is lost or changes its meaning.
    pub(crate) fn warn(&self, path: &FieldPath, message: impl Into<String>) {
        self.report_once("warning", path.error(message));
    }

    /// Reports something that needs no action.
    pub(crate) fn note(&self, path: &FieldPath, message: impl Into<String>) {
        self.report_once("note", path.error(message));
    }

    /// Each message is reported once, at the first path that it applies to.
    fn report_once(&self, level: &str, error: FieldError) {
        if self.reported.borrow_mut().insert(error.cause.clone()) {
            (self.report)(format!("{level}: {}", self.import_error(error)));
        }
    }

    pub(crate) fn import_error(&self, error: FieldError) -> ImportError {
        ImportError::in_file(&self.file, &self.document.locate(&error))
    }
}

/// The object's position, as in `old.yaml:1:1`.
impl fmt::Display for InputObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let position = self
            .document
            .locate(&FieldPath::default().error(""))
            .position;
        f.write_str(&self.file)?;
        position
            .iter()
            .try_for_each(|position| write!(f, ":{position}"))
    }
}

/// An error message if `kind` looks like a typo of one of the kinds of `group`. Skipping such an
/// object would lose it.
fn misspelt_kind((group, kind): (&str, &str)) -> Option<String> {
    let known = KINDS.iter().filter(|it| it.0 == group).map(|it| it.1);
    let lowercase = String::from_iter(kind.to_lowercase().chars().take(64));
    let is_similar = |other: &str| {
        !kind.is_ascii() || strsim::damerau_levenshtein(&lowercase, &other.to_lowercase()) <= 2
    };
    (known.clone().any(is_similar)).then(|| FieldError::unknown("kind", kind, known))
}

fn field_path(ignored: &serde_ignored::Path) -> FieldPath {
    use serde_ignored::Path;
    match ignored {
        Path::Root => FieldPath::spec(),
        Path::Seq { parent, index } => field_path(parent).item(*index),
        Path::Map { parent, key } => field_path(parent).field(key),
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => field_path(parent),
    }
}

pub(crate) fn metadata(field: &str) -> FieldPath {
    FieldPath::default().field("metadata").field(field)
}

pub(crate) fn namespace_or_default(namespace: &Option<String>) -> &str {
    namespace.as_deref().unwrap_or("default")
}
