//! The objects of all the given files, and the references between them.

use std::io::Read;

use benchfold_manifest::ForeignFile;
use serde::Deserialize;

use crate::input_object::{Foreign, Source};
use crate::{ImportError, Notify};

/// Without a namespace, it means one that its format prescribes.
#[derive(Deserialize)]
pub(crate) struct Reference {
    pub(crate) name: String,
    #[serde(default)]
    namespace: String,
}

pub(crate) struct Sources(Vec<Source>);

impl Sources {
    pub(crate) fn read(
        files: impl Iterator<Item = Result<(String, impl Read), ImportError>>,
        notify: Notify,
    ) -> Result<Self, ImportError> {
        let mut sources = Vec::new();
        for opened in files {
            let (file, bytes) = opened?;
            let content =
                ForeignFile::read(bytes).map_err(|error| ImportError::in_file(&file, &error))?;
            for duplicate in &content.duplicate_keys {
                let message = ImportError::in_file(&file, duplicate);
                notify(format!("warning: {message}; the last one counts"));
            }
            for document in content.documents {
                sources.extend(Source::recognise(&file, document, notify)?);
            }
        }
        if sources.is_empty() {
            return Err(ImportError(
                "found no object of Vald, CPE, Keptn or Katalyst to import".to_owned(),
            ));
        }
        Ok(Self(sources))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Source> + Clone {
        self.0.iter()
    }

    pub(crate) fn of(&self, kind: Foreign) -> impl Iterator<Item = &Source> + Clone {
        self.iter().filter(move |source| source.kind == kind)
    }

    /// What `reference` means, where `home` is the namespace that it defaults to. An object
    /// without a namespace may be applied to any.
    pub(crate) fn find(
        &self,
        kind: Foreign,
        reference: &Reference,
        home: Option<&str>,
    ) -> Option<&Source> {
        let namespace = reference.namespace().or(home);
        let mut named = self.of(kind).filter(|source| source.name == reference.name);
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

    /// Says that no file has it.
    pub(crate) fn absent(&self, kind: &str, home: Option<&str>) -> String {
        let within = self
            .namespace()
            .or(home)
            .map(|it| format!(" of the namespace `{it}`"));
        format!(
            "the {kind} `{}`{} is in none of the files",
            self.name,
            within.unwrap_or_default()
        )
    }
}
