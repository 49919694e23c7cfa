//! One object of the input files, and the warnings and errors about it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;

use benchfold_events::json::fields;
use benchfold_events::{FieldError, FieldPath, decode};
use benchfold_manifest::Document;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::json::drop_nulls;
use crate::{ImportError, Reporter, Result};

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
/// Labels and annotations that tools keep for their own use.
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
    pub(crate) fn new(file: &str, document: Document, report: Reporter) -> Result<Option<Self>> {
        let text = |pointer| {
            let text = document.value.pointer(pointer).and_then(Value::as_str);
            text.filter(|text| !text.is_empty())
        };
        let (kind, name) = (text("/kind"), text("/metadata/name"));
        let is_generated = kind == Some("ValdBenchmarkJob")
            && text("/metadata/ownerReferences/0/kind") == Some("ValdBenchmarkScenario");
        let group = text("/apiVersion").and_then(|version| version.split('/').next());
        let group_kind = group.zip(kind);
        let known = KINDS.iter().find(|it| Some((it.0, it.1)) == group_kind);
        if known.is_none()
            && let Some(cause) = group_kind.and_then(misspelt_kind)
        {
            let error = FieldPath::default().field("kind").error(cause);
            return Err(ImportError(document.locate(&error).in_file(file)));
        }
        let Some(&(.., kind)) = known.filter(|_| !is_generated) else {
            let advice = match kind {
                None => "a document without a kind",
                Some("KeptnMetric") => "; put its query into an indicator of a Profile",
                _ if is_generated => "; import the scenario that made it",
                _ => "",
            };
            let what = kind.into_iter().chain(name).join("/");
            let note = FieldPath::default().error(format!("skipping {what}{advice}"));
            report(format!("note: {}", document.locate(&note).in_file(file)));
            return Ok(None);
        };
        let prefix = text("/metadata/generateName").map(|it| it.trim_end_matches(['-', '.']));
        let has_name = name.is_some();
        let input = Self {
            kind,
            name: name.or(prefix).unwrap_or_default().to_owned(),
            namespace: text("/metadata/namespace").map(str::to_owned),
            file: file.to_owned(),
            document,
            report,
            reported: RefCell::default(),
        };
        if input.name.is_empty() {
            return Err(input.error(&metadata("name"), "missing; give it a name, as text"));
        }
        if !has_name {
            let message = format!("kubectl apply needs a name, so it is `{}`", input.name);
            input.warn(&metadata("generateName"), message);
        }
        input.check_top_level_fields();
        Ok(Some(input))
    }

    fn check_top_level_fields(&self) {
        let value = &self.document.value;
        for (field, content) in fields(value) {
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
            let message = "are left out, so the object stays when its owner is deleted";
            self.note(&metadata("ownerReferences"), message);
        }
    }

    fn warn_unknown_field(&self, path: &FieldPath, field: &str) {
        let message =
            format!("the unknown field `{field}` is left out; check its spelling and indentation");
        self.warn(path, message);
    }

    /// Decodes the spec, with a warning for each field that `T` lacks.
    pub(crate) fn spec<T: DeserializeOwned>(&self) -> Result<T> {
        let mut spec = self.document.value["spec"].clone();
        if spec.is_null() {
            let cause = "missing; there is nothing to import without it";
            return Err(self.error(&FieldPath::spec(), cause));
        }
        drop_nulls(&mut spec);
        // Decode twice: once for the path of an error, and once for the fields that are ignored.
        let decoded =
            decode(&spec, &FieldPath::spec()).map_err(|it| self.error(&it.path, it.cause))?;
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
            for (key, value) in fields(&self.document.value["metadata"][field]) {
                if !INTERNAL_KEY_PREFIXES.iter().any(|it| key.starts_with(it)) {
                    kept[field][key] = value.clone();
                }
            }
        }
        kept
    }

    /// Reports something that is lost or changes its meaning.
    pub(crate) fn warn(&self, path: &FieldPath, message: impl Into<String>) {
        self.report_once("warning", path, message.into());
    }

    /// Reports something that needs no action.
    pub(crate) fn note(&self, path: &FieldPath, message: impl Into<String>) {
        self.report_once("note", path, message.into());
    }

    /// Each message is reported once, at the first path that it applies to.
    fn report_once(&self, level: &str, path: &FieldPath, message: String) {
        if self.reported.borrow_mut().insert(message.clone()) {
            (self.report)(format!("{level}: {}", self.error(path, message)));
        }
    }

    pub(crate) fn error(&self, path: &FieldPath, cause: impl Into<String>) -> ImportError {
        ImportError(self.document.locate(&path.error(cause)).in_file(&self.file))
    }
}

/// The object's position, as in `old.yaml:1:1`.
impl fmt::Display for InputObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = self.document.locate(&FieldPath::default().error(""));
        match start.position {
            Some(position) => write!(f, "{}:{position}", self.file),
            None => f.write_str(&self.file),
        }
    }
}

/// An error if `kind` looks like a typo of a kind of `group`: skipping the object would lose it.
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

pub(crate) fn spec_field(field: &str) -> FieldPath {
    FieldPath::spec().field(field)
}

pub(crate) fn metadata(field: &str) -> FieldPath {
    FieldPath::default().field("metadata").field(field)
}

pub(crate) fn namespace_or_default(namespace: &Option<String>) -> &str {
    namespace.as_deref().unwrap_or("default")
}
