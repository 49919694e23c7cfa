//! The shapes in which objects are recorded: alone, in lists, in watch events and in audit events.

use std::collections::VecDeque;

use benchfold_events::{Event, Kind, Object, Problem, Time, Uid, Version, Warning};
use serde_json::Value;

use super::Sighting;
use super::fixups::{PHASES, complete, kind_of, mend_values, text};

const TYPES: [&str; 5] = ["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"];
const NOT_A_RECORDING: &str = "expected a Kubernetes object, a list, a watch event or an audit \
                               event, as `kubectl get -o json` or `benchfold record` print them";

/// The reading of one file.
#[derive(Default)]
pub(super) struct Reading {
    pub(super) found: VecDeque<Sighting>,
    /// The first error in the latest document, which stands in place of events.
    pub(super) error: Option<String>,
    /// Watches say nothing of time, so this is the latest that an object has mentioned.
    now: Time,
    has_found: bool,
    is_audit: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Lives,
    Gone,
    /// It was asked to go, and has unless something holds it.
    Deleted,
    /// It was written, which may have taken away the last thing that held it.
    Written,
}

impl Reading {
    pub(super) fn document(&mut self, mut document: Value) -> Result<(), String> {
        match document {
            Value::Null => Ok(()),
            Value::Array(all) => all.into_iter().try_for_each(|it| self.document(it)),
            _ if is_audit_event(&document) => self.audit(document),
            _ if document.get("object").is_some() => {
                let object = document["object"].take();
                match &*text(&document["type"]).trim().to_ascii_uppercase() {
                    "ADDED" | "MODIFIED" => self.object(object, Fate::Lives),
                    "DELETED" => self.object(object, Fate::Gone),
                    "BOOKMARK" => Ok(()),
                    "ERROR" => {
                        self.failure(&object);
                        Ok(())
                    }
                    other => Err(Problem::unknown("type of watch event", other, TYPES)),
                }
            }
            _ if document.get("entry").is_some() => {
                Err("this event file lacks its first line, the header".to_owned())
            }
            _ if document["kind"] == "Status" => {
                if document["status"] != "Success" {
                    self.failure(&document);
                }
                Ok(())
            }
            _ if document["items"].is_array() => {
                items(document).try_for_each(|it| self.document(it))
            }
            // Without the wrapper, a deletion looks like any other change.
            _ => self.object(document, Fate::Lives),
        }
    }

    pub(super) fn gap(&mut self, cause: String) {
        self.found.push_back(Sighting {
            at: self.now,
            event: Event::Gap { cause },
        });
    }

    fn failure(&mut self, status: &Value) {
        let message = text(&status["message"]);
        (self.error).get_or_insert_with(|| format!("the watch met an error: {message}"));
    }

    fn audit(&mut self, mut entry: Value) -> Result<(), String> {
        self.is_audit = true;
        let code = entry["responseStatus"]["code"].as_u64().unwrap_or(200);
        let response = entry.get_mut("responseObject").map(Value::take);
        let is_real = code < 300 && !text(&entry["requestURI"]).contains("dryRun=");
        let Some(response) = response.filter(|it| is_real && it.is_object()) else {
            return Ok(());
        };
        self.pass(time(&entry["stageTimestamp"]));
        let fate = match text(&entry["verb"]) {
            "delete" | "deletecollection" => Fate::Deleted,
            "update" | "patch" => Fate::Written,
            _ => Fate::Lives,
        };
        if response["items"].is_array() {
            return items(response).try_for_each(|item| self.object(item, fate));
        }
        if response["kind"] != "Status" {
            return self.object(response, fate);
        }
        let details = &response["details"];
        let is_meant = |kind: &Kind| {
            let group = kind.api_version().split_once('/').unwrap_or_default().0;
            details["kind"] == format!("{kind}s").to_lowercase() && text(&details["group"]) == group
        };
        let kind = Kind::ALL.into_iter().find(is_meant);
        if let (Fate::Deleted, Some(kind), Some(uid)) =
            (fate, kind, Uid::parse(text(&details["uid"])))
        {
            let version = Version::default();
            self.add(Event::Removed { kind, uid, version });
        }
        Ok(())
    }

    fn object(&mut self, mut manifest: Value, fate: Fate) -> Result<(), String> {
        let name = text(&manifest["kind"]).trim();
        if name.is_empty() {
            return Err(NOT_A_RECORDING.to_owned());
        }
        if !name.chars().all(|c| c.is_ascii_alphanumeric()) {
            return Err(format!(
                "`{name:.60}` is no kind: a kind has only ASCII letters and digits, as `Pod` has"
            ));
        }
        let kind = kind_of(&manifest);
        if kind.is_none() && manifest["kind"] != "Event" {
            return Ok(());
        }
        if !manifest["metadata"].is_object() {
            return Err(format!("a {} has no metadata", text(&manifest["kind"])));
        }
        if let Some(subject) = manifest.get_mut("regarding").map(Value::take) {
            manifest["involvedObject"] = subject;
            manifest["message"] = manifest["note"].take();
        }
        mend_values(&mut manifest, kind)?;
        complete(&mut manifest, kind);
        self.pass(latest(&manifest["metadata"]).max(latest(&manifest["status"])));
        let Some(kind) = kind else {
            self.pass(time(&manifest["lastTimestamp"]).max(time(&manifest["eventTime"])));
            Warning::from_manifest(&manifest)
                .into_iter()
                .for_each(|it| self.add(Event::Warned(it)));
            return Ok(());
        };
        let object = Object::from_manifest(kind, &manifest)?;
        let meta = object.meta();
        self.pass(meta.deleting);
        let is_held = meta.deleting.is_some()
            && (!meta.finalizers.is_empty() || meta.grace_seconds.is_some_and(|grace| grace > 0));
        let is_gone = match fate {
            Fate::Lives => false,
            Fate::Gone => true,
            Fate::Deleted => !is_held,
            Fate::Written => meta.deleting.is_some() && !is_held,
        };
        let (uid, version) = (meta.uid, meta.version);
        // Its last state may be news too.
        self.add(Event::Observed(object));
        if is_gone {
            let version = if fate == Fate::Gone {
                version
            } else {
                Version::default()
            };
            self.add(Event::Removed { kind, uid, version });
        }
        Ok(())
    }

    fn pass(&mut self, time: Option<Time>) {
        self.now = self.now.max(time.unwrap_or_default());
    }

    fn add(&mut self, event: Event) {
        self.has_found = true;
        self.found.push_back(Sighting {
            at: self.now,
            event,
        });
    }

    /// What to say once the file has been read.
    pub(super) fn conclusion(&self) -> Option<&'static str> {
        (!self.has_found).then_some(match self.is_audit {
            true => {
                "this audit log holds no Job, pod or Benchfold object; its policy needs the \
                     level RequestResponse for them"
            }
            false => "this file holds no Job, pod or Benchfold object",
        })
    }
}

fn is_audit_event(document: &Value) -> bool {
    document.get("auditID").is_some()
        || text(&document["apiVersion"]).starts_with("audit.k8s.io/") && document["kind"] == "Event"
}

/// By a file's `first` document.
pub(crate) fn is_audit_log(first: &Value) -> bool {
    [first, &first[0], &first["items"][0]]
        .into_iter()
        .any(is_audit_event)
}

/// The API server names the kind of a list's items only in the list.
fn items(mut list: Value) -> impl Iterator<Item = Value> {
    let items = list["items"].as_array_mut().map(std::mem::take);
    items.into_iter().flatten().map(move |mut item| {
        let kind = text(&list["kind"]).strip_suffix("List").unwrap_or_default();
        if item.is_object() && item["kind"].is_null() && !kind.is_empty() {
            item["kind"] = kind.into();
            item["apiVersion"] = list["apiVersion"].clone();
        }
        item
    })
}

/// Takes out the end of a YAML document if it lacks what kubectl prints last. Says whether it did.
pub(super) fn drop_unfinished(document: &mut Value, follows_others: bool) -> bool {
    let is_unfinished = |it: &Value| {
        let is_from_server = it["metadata"].get("creationTimestamp").is_some();
        match (it.get("object"), kind_of(it)) {
            (Some(_), _) => !TYPES.contains(&text(&it["type"])),
            (_, Some(Kind::Pod)) if is_from_server => {
                !PHASES.contains(&text(&it["status"]["phase"]))
            }
            (_, Some(Kind::Job)) if is_from_server => !it["status"].is_object(),
            // Kinds that are passed over may have neither a spec nor a status.
            (_, None) if it["kind"] != "Event" && it["kind"].is_string() => {
                !it["metadata"].is_object()
            }
            _ => it["spec"].is_null() && it["status"].is_null() && it["reason"].is_null(),
        }
    };
    let is_list_whole = document.get("kind").is_some();
    if let Some(items) = document.get_mut("items").and_then(Value::as_array_mut) {
        return !is_list_whole && items.pop_if(|last| is_unfinished(last)).is_some();
    }
    let is_cut = follows_others && is_unfinished(document);
    if is_cut {
        document.take();
    }
    is_cut
}

fn time(value: &Value) -> Option<Time> {
    text(value).parse().ok()
}

/// The latest time in `value` that tells of the past.
fn latest(value: &Value) -> Option<Time> {
    const PAST: [&str; 8] = [
        "creationTimestamp",
        "time",
        "startTime",
        "completionTime",
        "updateTime",
        "lastTransitionTime",
        "startedAt",
        "finishedAt",
    ];
    match value {
        Value::Array(items) => items.iter().filter_map(latest).max(),
        Value::Object(fields) => (fields.iter())
            .filter_map(|(name, value)| match name.as_str() {
                "labels" | "annotations" | "parameters" | "fieldsV1" => None,
                name if PAST.contains(&name) => time(value),
                _ => latest(value),
            })
            .max(),
        _ => None,
    }
}
