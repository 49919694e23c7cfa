//! The KIND/NAME argument, and finding its object in a log.

use std::collections::BTreeSet;
use std::str::FromStr;

use benchfold_events::{FieldError, Kind, Object, Uid};
use benchfold_files::Record;
use itertools::Itertools;

use crate::failure::{Failure, Result};
use crate::source::object_in;
use crate::terminal::output;

/// Bounds the names that are kept to suggest a correction.
const MAX_OTHER_NAMES: usize = 10_000;

#[derive(clap::Args)]
pub(crate) struct ObjectArgs {
    /// The object, such as scenario/hello or run/hello-1-3f9a2
    #[arg(value_name = "KIND/NAME")]
    name: KindAndName,
    /// Its namespace; needed only if several have that name
    #[arg(short, long)]
    namespace: Option<String>,
}

#[derive(Clone)]
pub(crate) struct KindAndName(pub(crate) Kind, pub(crate) String);

impl FromStr for KindAndName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, name) = text
            .split_once('/')
            .ok_or("expected KIND/NAME, such as scenario/hello")?;
        // kubectl prints `run.benchfold.dev/NAME`.
        let kind = kind.split('.').next().unwrap_or(kind).to_lowercase();
        let names = Kind::ALL.map(|known| known.to_string().to_lowercase());
        let is_named = |(known, name): &(Kind, &String)| {
            known.short_name() == Some(&kind) || kind == **name || kind == known.plural()
        };
        let known = names.iter().map(String::as_str);
        match Kind::ALL.into_iter().zip(&names).find(is_named) {
            Some((kind, _)) => Ok(Self(kind, name.to_owned())),
            None => Err(FieldError::unknown("kind", &kind, known)),
        }
    }
}

impl ObjectArgs {
    pub(crate) fn matches(&self, object: &Object) -> bool {
        self.matches_kind_and_namespace(object) && object.meta().name == self.name.1
    }

    fn matches_kind_and_namespace(&self, object: &Object) -> bool {
        let namespace = self.namespace.as_ref();
        object.kind() == self.name.0 && namespace.is_none_or(|it| *it == object.meta().namespace)
    }
}

/// Finds the object that KIND/NAME means in a log, where several may have had that name.
pub(crate) struct ObjectResolver<'a> {
    wanted: &'a ObjectArgs,
    /// The UID and namespace of each match, in order of appearance.
    found: Vec<(Uid, String)>,
    other_names: BTreeSet<String>,
}

impl<'a> ObjectResolver<'a> {
    pub(crate) fn new(wanted: &'a ObjectArgs) -> Self {
        Self {
            wanted,
            found: Vec::new(),
            other_names: BTreeSet::new(),
        }
    }

    pub(crate) fn observe(&mut self, record: &Record) {
        let Some(object) = object_in(record) else {
            return;
        };
        let meta = object.meta();
        if self.wanted.matches(object) && self.found.iter().all(|(uid, _)| *uid != meta.uid) {
            self.found.push((meta.uid, meta.namespace.clone()));
        } else if self.wanted.matches_kind_and_namespace(object)
            && self.other_names.len() < MAX_OTHER_NAMES
        {
            self.other_names.insert(meta.name.clone());
        }
    }

    pub(crate) fn latest(&self) -> Result<Uid> {
        let KindAndName(kind, name) = &self.wanted.name;
        let namespaces = self.found.iter().map(|(_, it)| it.as_str());
        check_one_namespace(*kind, name, namespaces.collect())?;
        let Some(((uid, _), earlier)) = self.found.split_last() else {
            let known = self.other_names.iter().map(String::as_str);
            let unknown = FieldError::unknown(&kind.to_string(), name, known);
            return Err(Failure::bad_input(format!(
                "{unknown}\n`benchfold replay --all` lists what the log holds."
            )));
        };
        if !earlier.is_empty() {
            output::note(format_args!(
                "note: {} {kind}s have had this name; this is the last",
                self.found.len()
            ));
        }
        Ok(*uid)
    }
}

pub(crate) fn check_one_namespace(
    kind: Kind,
    name: &str,
    namespaces: BTreeSet<&str>,
) -> Result<()> {
    if namespaces.len() > 1 {
        let namespaces = namespaces.iter().join(", ");
        return Err(Failure::bad_input(format!(
            "several namespaces have a {kind} {name}; choose one with -n: {namespaces}"
        )));
    }
    Ok(())
}
