//! The context of a look: a direct read of objects that are not watched. When the context changes,
//! the look is made again.

use std::fmt;

use benchfold_events::{Fingerprint, LatestBuild, Meta, Time, Uid, Version};
use chrono::SecondsFormat;
use itertools::Itertools;

/// Logs hold a fingerprint of its `Display` text, so any change to that text changes decisions.
pub(crate) enum LookContext<'a> {
    /// The objects of a step that runs a custom resource.
    Objects {
        version: Version,
        /// Whether its deadlines to start and to end have passed.
        deadlines: Option<[bool; 2]>,
        /// The pods that suggest that an object exists.
        pods: Vec<Uid>,
    },
    /// The Run that claims a node.
    ClaimHolder(Uid),
    /// A Scenario's generation, and the names of the builds that it knows.
    Triggers(u64, Vec<&'a str>),
    /// When nodes were labelled, and whether their time is up.
    Tuning(Time, bool),
    /// The nodes that a Run's builds ran on.
    Nodes(&'a [&'a String]),
}

impl LookContext<'_> {
    /// The key that matches a look's answer to its question; the log calls it `doubt`. `stirs` is
    /// how often the objects have changed, so each change asks anew.
    pub(crate) fn fingerprint(&self, stirs: u32) -> String {
        Fingerprint::of(&format!("{stirs} {self}")).to_string()
    }

    pub(crate) fn of_triggers<'a>(scenario: &Meta, known: &'a [LatestBuild]) -> LookContext<'a> {
        let names = known.iter().map(|found| &*found.build.name);
        LookContext::Triggers(scenario.generation, names.collect())
    }
}

impl fmt::Display for LookContext<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Objects {
                version,
                deadlines,
                pods,
            } => {
                let deadlines = deadlines.map_or("None".to_owned(), |[start, end]| {
                    format!("Some([{start}, {end}])")
                });
                let pods = pods.iter().map(|uid| format!("Uid({uid})")).join(", ");
                write!(f, "(Version({}), {deadlines}, [{pods}])", version.0)
            }
            Self::Nodes(names) => f.write_str(&names.iter().join(" ")),
            Self::ClaimHolder(uid) => write!(f, "Uid({uid})"),
            Self::Triggers(generation, names) => {
                let quoted = names.iter().map(|it| serde_json::json!(it)).join(", ");
                write!(f, "({generation}, [{quoted}])")
            }
            Self::Tuning(since, is_late) => {
                let since = since.to_rfc3339_opts(SecondsFormat::AutoSi, true);
                write!(f, "({since}, {is_late})")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use benchfold_events::Span;

    use super::*;

    #[test]
    fn the_texts_are_those_that_logs_hold_digests_of() {
        let objects = |deadlines, pods| LookContext::Objects {
            version: Version(7),
            deadlines,
            pods,
        };
        let nil = "Uid(00000000-0000-0000-0000-000000000000)";
        for (context, text) in [
            (objects(None, vec![]), "(Version(7), None, [])"),
            (
                objects(Some([true, false]), vec![Uid::MIN; 2]),
                &format!("(Version(7), Some([true, false]), [{nil}, {nil}])"),
            ),
            (LookContext::ClaimHolder(Uid::MIN), nil),
            (
                LookContext::Triggers(2, vec!["a:1", "b\""]),
                r#"(2, ["a:1", "b\""])"#,
            ),
            (
                LookContext::Tuning(Time::UNIX_EPOCH + Span::millis(1500), true),
                "(1970-01-01T00:00:01.500Z, true)",
            ),
        ] {
            assert_eq!(context.to_string(), text);
        }
    }
}
