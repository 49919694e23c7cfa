//! The KIND/NAME argument, and finding its object in a log.

use std::collections::BTreeSet;
use std::str::FromStr;

use benchfold_events::{FieldError, Kind, Object, Uid};
use benchfold_files::Record;
use benchfold_machine::{Controller, Mention};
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
    /// A Scenario's name also means the lone Runs that are copies of it.
    pub(crate) fn matches(&self, object: &Object) -> bool {
        self.name_of(object) == Some(&self.name.1)
    }

    /// The name that `object` has for this kind, if it is in the namespace.
    fn name_of<'a>(&self, object: &'a Object) -> Option<&'a String> {
        let name = match (self.name.0, object) {
            (Kind::Scenario, Object::Run(run)) => run.spec.get().ok()?.copy_of.as_ref(),
            (kind, _) => (object.kind() == kind).then_some(&object.meta().name),
        };
        name.filter(|_| {
            self.namespace
                .iter()
                .all(|it| *it == object.meta().namespace)
        })
    }
}

/// Finds the object that KIND/NAME means in a log, where several may have had that name.
pub(crate) struct ObjectResolver<'a> {
    wanted: &'a ObjectArgs,
    /// The kind, UID and namespace of each match, in order of appearance.
    found: Vec<(Kind, Uid, String)>,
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

    /// Whether records with these mentions may hold the object, or what it owns.
    pub(crate) fn needs(&self, has: &dyn Fn(Mention) -> bool) -> bool {
        let KindAndName(kind, name) = &self.wanted.name;
        has(Mention::of_name(*kind, name)) || self.found.iter().any(|it| has(Mention::of_uid(it.1)))
    }

    pub(crate) fn observe(&mut self, record: &Record) {
        let Some(object) = object_in(record) else {
            return;
        };
        let meta = object.meta();
        if self.wanted.matches(object) && self.found.iter().all(|it| it.1 != meta.uid) {
            self.found
                .push((object.kind(), meta.uid, meta.namespace.clone()));
        } else if self.other_names.len() < MAX_OTHER_NAMES {
            self.other_names
                .extend(self.wanted.name_of(object).cloned());
        }
    }

    /// A Scenario itself comes before its copies.
    pub(crate) fn latest(&self, at_end: &Controller) -> Result<Uid> {
        let KindAndName(kind, name) = &self.wanted.name;
        let has_own = self.found.iter().any(|it| it.0 == *kind);
        let found = Vec::from_iter(self.found.iter().filter(|it| it.0 == *kind || !has_own));
        check_one_namespace(*kind, name, found.iter().map(|it| &*it.2).collect())?;
        let Some(((kind, uid, _), earlier)) = found.split_last() else {
            let live = at_end.objects().filter_map(|it| self.wanted.name_of(it));
            let known = self.other_names.iter().chain(live.take(MAX_OTHER_NAMES));
            let known = BTreeSet::from_iter(known.map(String::as_str));
            let unknown = FieldError::unknown(&kind.to_string(), name, known);
            return Err(Failure::bad_input(format!(
                "{unknown}\n`benchfold replay --all` lists what the log holds."
            )));
        };
        if !earlier.is_empty() {
            output::note(format_args!(
                "note: {} {kind}s have had this name; this is the last",
                found.len()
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
