//! The objects of all the given files, and the references between them.

use std::io::Read;
use std::ptr;

use benchfold_manifest::UnstructuredFile;
use serde::Deserialize;

use crate::input_object::{InputKind, InputObject};
use crate::{ImportError, Reporter, Result};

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
        files: impl Iterator<Item = Result<(String, impl Read)>>,
        report: Reporter,
    ) -> Result<Self> {
        let mut inputs = Vec::new();
        for opened in files {
            let (file, bytes) = opened?;
            let content =
                UnstructuredFile::read(bytes).map_err(|it| ImportError(it.in_file(&file)))?;
            for duplicate in &content.duplicate_keys {
                let message = duplicate.in_file(&file);
                report(format!("warning: {message}; the last one counts"));
            }
            for document in content.documents {
                inputs.extend(InputObject::new(&file, document, report)?);
            }
        }
        if inputs.is_empty() {
            let cause = "found no object of Vald, CPE, Keptn or Katalyst to import";
            return Err(ImportError(cause.to_owned()));
        }
        Ok(Self(inputs))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &InputObject> {
        self.0.iter()
    }

    pub(crate) fn of_kind(&self, kind: InputKind) -> impl Iterator<Item = &InputObject> {
        self.iter().filter(move |input| input.kind == kind)
    }

    /// An object without a namespace matches any, since it may be applied to any.
    pub(crate) fn find(
        &self,
        kind: InputKind,
        reference: &Reference,
        default_namespace: Option<&str>,
    ) -> Option<&InputObject> {
        let namespace = reference.namespace().or(default_namespace);
        let named = || self.of_kind(kind).filter(|it| it.name == reference.name);
        let exact = named().find(|it| it.namespace.as_deref() == namespace);
        exact.or_else(|| named().find(|it| it.namespace.is_none() || namespace.is_none()))
    }

    /// Whether `reference`, in the spec of `referrer`, names `input`.
    pub(crate) fn refers_to(
        &self,
        referrer: &InputObject,
        reference: &Reference,
        input: &InputObject,
    ) -> bool {
        let found = self.find(input.kind, reference, referrer.namespace.as_deref());
        found.is_some_and(|it| ptr::eq(it, input))
    }
}

impl Reference {
    pub(crate) fn namespace(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|namespace| !namespace.is_empty())
    }

    pub(crate) fn describe_missing(&self, kind: &str, default_namespace: Option<&str>) -> String {
        let namespace = self.namespace().or(default_namespace);
        let within = namespace.map_or(String::new(), |it| format!(" of the namespace `{it}`"));
        let name = &self.name;
        format!("the {kind} `{name}`{within} is in none of the files")
    }
}
