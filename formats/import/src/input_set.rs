//! The objects of all the given files, and the references between them.

use std::io::Read;

use benchfold_manifest::UnstructuredFile;
use serde::Deserialize;

use crate::input_object::{InputKind, InputObject};
use crate::{ImportError, Reporter};

/// A reference to another object. Without a namespace, each format has its own default.
#[derive(Deserialize)]
pub(crate) struct Reference {
    pub(crate) name: String,
    #[serde(default)]
    namespace: String,
}

pub(crate) struct InputSet(Vec<InputObject>);

impl InputSet {
    pub(crate) fn read(
        files: impl Iterator<Item = Result<(String, impl Read), ImportError>>,
        report: Reporter,
    ) -> Result<Self, ImportError> {
        let mut inputs = Vec::new();
        for opened in files {
            let (file, bytes) = opened?;
            let content = UnstructuredFile::read(bytes)
                .map_err(|error| ImportError::in_file(&file, &error))?;
            for duplicate in &content.duplicate_keys {
                let message = ImportError::in_file(&file, duplicate);
                report(format!("warning: {message}; the last one counts"));
            }
            for document in content.documents {
                inputs.extend(InputObject::from_document(&file, document, report)?);
            }
        }
        if inputs.is_empty() {
            return Err(ImportError(
                "found no object of Vald, CPE, Keptn or Katalyst to import".to_owned(),
            ));
        }
        Ok(Self(inputs))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &InputObject> + Clone {
        self.0.iter()
    }

    pub(crate) fn of_kind(&self, kind: InputKind) -> impl Iterator<Item = &InputObject> + Clone {
        self.iter().filter(move |input| input.kind == kind)
    }

    /// The object that `reference` names. An object without a namespace matches any, since it may
    /// be applied to any.
    pub(crate) fn find(
        &self,
        kind: InputKind,
        reference: &Reference,
        default_namespace: Option<&str>,
    ) -> Option<&InputObject> {
        let namespace = reference.namespace().or(default_namespace);
        let mut named = self
            .of_kind(kind)
            .filter(|input| input.name == reference.name);
        let exact = named
            .clone()
            .find(|it| it.namespace.as_deref() == namespace);
        exact.or_else(|| named.find(|it| it.namespace.is_none() || namespace.is_none()))
    }
}

impl Reference {
    pub(crate) fn namespace(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|namespace| !namespace.is_empty())
    }

    /// A message that no file holds the object.
    pub(crate) fn describe_missing(&self, kind: &str, default_namespace: Option<&str>) -> String {
        let within = self
            .namespace()
            .or(default_namespace)
            .map(|it| format!(" of the namespace `{it}`"));
        format!(
            "the {kind} `{}`{} is in none of the files",
            self.name,
            within.unwrap_or_default()
        )
    }
}
