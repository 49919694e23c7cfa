//! One object of the given files, and what is said about it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;

use benchfold_events::{Place, Problem, decode};
use benchfold_manifest::Document;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::json::drop_nulls;
use crate::{ImportError, Notify};

/// A kind that can be imported.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Foreign {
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
const KINDS: [(&str, &str, Foreign); 9] = [
    (VALD, "ValdBenchmarkScenario", Foreign::ValdScenario),
    (VALD, "ValdBenchmarkJob", Foreign::ValdJob),
    (CPE, "Benchmark", Foreign::CpeBenchmark),
    (CPE, "BenchmarkOperator", Foreign::CpeOperator),
    (KEPTN, "Analysis", Foreign::KeptnAnalysis),
    (KEPTN, "AnalysisDefinition", Foreign::KeptnDefinition),
    (KEPTN, "AnalysisValueTemplate", Foreign::KeptnTemplate),
    (KEPTN, "KeptnMetricsProvider", Foreign::KeptnProvider),
    (KATALYST, "ServiceProfileDescriptor", Foreign::KatalystSpd),
];
/// Annotations that a program keeps for itself.
const BOOKKEEPING: [&str; 2] = ["kubectl.kubernetes.io/", "spd.katalyst.kubewharf.io/"];

pub(crate) struct Source {
    pub(crate) kind: Foreign,
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    file: String,
    document: Document,
    notify: Notify,
    said: RefCell<BTreeSet<String>>,
}

impl Source {
    pub(crate) fn recognise(
        file: &str,
        document: Document,
        notify: Notify,
    ) -> Result<Option<Self>, ImportError> {
        let text = |pointer| {
            let text = document.value.pointer(pointer).and_then(Value::as_str);
            text.filter(|text| !text.is_empty()).map(str::to_owned)
        };
        let (version, kind) = (text("/apiVersion"), text("/kind"));
        let (name, stem) = (text("/metadata/name"), text("/metadata/generateName"));
        let is_made = kind.as_deref() == Some("ValdBenchmarkJob")
            && text("/metadata/ownerReferences/0/kind").as_deref() == Some("ValdBenchmarkScenario");
        let group = version
            .as_deref()
            .and_then(|version| version.split('/').next());
        let known = KINDS
            .iter()
            .find(|it| (Some(it.0), Some(it.1)) == (group, kind.as_deref()));
        if known.is_none()
            && let Some(cause) = group.zip(kind.as_deref()).and_then(misspelling)
        {
            let problem = Place::default().field("kind").problem(cause);
            return Err(ImportError::in_file(file, &document.locate(&problem)));
        }
        let Some((.., foreign)) = known.filter(|_| !is_made) else {
            let advice = match kind.as_deref() {
                None => "a document without a kind",
                Some("KeptnMetric") => "; put its query into an indicator of a Profile",
                _ if is_made => "; import the scenario that made it",
                _ => "",
            };
            let what = Vec::from_iter(kind.into_iter().chain(name)).join("/");
            let note =
                document.locate(&Place::default().problem(format!("skipping {what}{advice}")));
            notify(format!("note: {}", ImportError::in_file(file, &note)));
            return Ok(None);
        };
        let stem = stem.map(|stem| stem.trim_end_matches(['-', '.']).to_owned());
        let source = Self {
            kind: *foreign,
            name: name.clone().or(stem).unwrap_or_default(),
            namespace: text("/metadata/namespace"),
            file: file.to_owned(),
            document,
            notify,
            said: RefCell::default(),
        };
        if source.name.is_empty() {
            return Err(source.refuse(metadata("name").problem("missing; give it a name, as text")));
        }
        if name.is_none() {
            source.warn(
                &metadata("generateName"),
                format!("kubectl apply needs a name, so it is `{}`", source.name),
            );
        }
        source.warn_of_envelope();
        Ok(Some(source))
    }

    fn warn_of_envelope(&self) {
        let value = &self.document.value;
        for (field, content) in value.as_object().into_iter().flatten() {
            let place = Place::default().field(field);
            match field.as_str() {
                "apiVersion" | "kind" | "metadata" | "spec" => {}
                _ if content.is_null() || *content == json!({}) => {}
                "status" => self.note(
                    &place,
                    "is left out, so the object starts afresh; save any results that you need",
                ),
                _ => self.warn_of_unknown(&place, field),
            }
        }
        if !value["metadata"]["ownerReferences"].is_null() {
            self.note(
                &metadata("ownerReferences"),
                "are left out, so the object stays when its owner is deleted",
            );
        }
    }

    fn warn_of_unknown(&self, place: &Place, field: &str) {
        let advice = "check its spelling and indentation";
        self.warn(
            place,
            format!("the unknown field `{field}` is left out; {advice}"),
        );
    }

    /// Its spec. A field that `T` lacks is warned of.
    pub(crate) fn spec<T: DeserializeOwned>(&self) -> Result<T, ImportError> {
        let mut spec = self.document.value["spec"].clone();
        if spec.is_null() {
            let cause = "missing; there is nothing to import without it";
            return Err(self.refuse(Place::spec().problem(cause)));
        }
        drop_nulls(&mut spec);
        // Both passes give the same value: one for the place of an error, one for what is ignored.
        let decoded = decode(&spec, &Place::spec()).map_err(|problem| self.refuse(problem))?;
        let _: Result<T, _> = serde_ignored::deserialize(&spec, |path| {
            let place = place_of(&path);
            let name = place.to_string();
            let name = name.rsplit('.').next().unwrap_or_default();
            self.warn_of_unknown(&place, name);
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
                all.filter(|(key, _)| !BOOKKEEPING.iter().any(|it| key.starts_with(it)))
            {
                kept[field][key] = value.clone();
            }
        }
        kept
    }

    /// Of something that is lost or changes its meaning.
    pub(crate) fn warn(&self, place: &Place, words: impl Into<String>) {
        self.say("warning", place.problem(words));
    }

    /// Of something that needs no action.
    pub(crate) fn note(&self, place: &Place, words: impl Into<String>) {
        self.say("note", place.problem(words));
    }

    /// The same words are said once, at the first place that they apply to.
    fn say(&self, level: &str, problem: Problem) {
        if self.said.borrow_mut().insert(problem.cause.clone()) {
            (self.notify)(format!("{level}: {}", self.refuse(problem)));
        }
    }

    pub(crate) fn refuse(&self, problem: Problem) -> ImportError {
        ImportError::in_file(&self.file, &self.document.locate(&problem))
    }
}

/// Where it stands, as in `old.yaml:1:1`.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let position = self.document.locate(&Place::default().problem("")).position;
        f.write_str(&self.file)?;
        position
            .iter()
            .try_for_each(|position| write!(f, ":{position}"))
    }
}

/// To skip what was meant to be one of the group's kinds would lose it.
fn misspelling((group, kind): (&str, &str)) -> Option<String> {
    let known = KINDS.iter().filter(|it| it.0 == group).map(|it| it.1);
    let typed = String::from_iter(kind.to_lowercase().chars().take(64));
    let is_meant = |other: &str| {
        !kind.is_ascii() || strsim::damerau_levenshtein(&typed, &other.to_lowercase()) <= 2
    };
    (known.clone().any(is_meant)).then(|| Problem::unknown("kind", kind, known))
}

fn place_of(path: &serde_ignored::Path) -> Place {
    use serde_ignored::Path;
    match path {
        Path::Root => Place::spec(),
        Path::Seq { parent, index } => place_of(parent).item(*index),
        Path::Map { parent, key } => place_of(parent).field(key),
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => place_of(parent),
    }
}

pub(crate) fn metadata(field: &str) -> Place {
    Place::default().field("metadata").field(field)
}

pub(crate) fn or_default(namespace: &Option<String>) -> &str {
    namespace.as_deref().unwrap_or("default")
}
