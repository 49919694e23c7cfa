//! Extracts events from recorded objects: bare, in lists, in watch events and in audit events.

use std::collections::VecDeque;

use benchfold_events::json::text;
use benchfold_events::{Event, FieldError, Kind, Object, Time, Uid, Version, Warning};
use serde_json::Value;

use super::TimedEvent;
use super::fixups::{POD_PHASES, coerce_values, fill_defaults, kind_of};

const WATCH_TYPES: [&str; 5] = ["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"];
const NOT_A_RECORDING: &str = "expected a Kubernetes object, a list, a watch event or an audit \
                               event, as `kubectl get -o json` or `benchfold record` print them";

#[derive(Default)]
pub(super) struct RecordingParser {
    pub(super) events: VecDeque<TimedEvent>,
    /// The first watch error in the latest document. It means that events were missed.
    pub(super) error: Option<String>,
    /// Watches have no timestamps, so this is the latest time that any object has stated.
    now: Time,
    has_events: bool,
    is_audit: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Upsert,
    Removal,
    /// The object is gone unless a finalizer or a grace period holds it.
    DeleteRequest,
    /// The update may have removed the last finalizer of a terminating object.
    UpdateRequest,
}

impl RecordingParser {
    pub(super) fn add_document(&mut self, mut document: Value) -> Result<(), String> {
        match document {
            Value::Null => Ok(()),
            Value::Array(all) => all.into_iter().try_for_each(|it| self.add_document(it)),
            _ if is_audit_event(&document) => self.add_audit_event(document),
            _ if document.get("object").is_some() => {
                let object = document["object"].take();
                let operation = match &*text(&document["type"]).trim().to_ascii_uppercase() {
                    "ADDED" | "MODIFIED" => Operation::Upsert,
                    "DELETED" => Operation::Removal,
                    "BOOKMARK" => return Ok(()),
                    "ERROR" => return self.add_watch_error(&object),
                    other => {
                        let what = "type of watch event";
                        return Err(FieldError::unknown(what, other, WATCH_TYPES));
                    }
                };
                self.add_object(object, operation)
            }
            _ if document.get("entry").is_some() => {
                Err("this event file lacks its first line, the header".to_owned())
            }
            _ if document["kind"] == "Status" && document["status"] == "Success" => Ok(()),
            _ if document["kind"] == "Status" => self.add_watch_error(&document),
            _ if document["items"].is_array() => {
                items(document).try_for_each(|it| self.add_document(it))
            }
            // Outside a watch event, a deletion looks like any other change.
            _ => self.add_object(document, Operation::Upsert),
        }
    }

    pub(super) fn add_gap(&mut self, cause: Option<String>) {
        let gap = cause.map(|cause| (self.now, Event::Gap { cause }));
        self.events.extend(gap);
    }

    fn add_watch_error(&mut self, status: &Value) -> Result<(), String> {
        let message = text(&status["message"]);
        (self.error).get_or_insert_with(|| format!("the watch met an error: {message}"));
        Ok(())
    }

    fn add_audit_event(&mut self, mut entry: Value) -> Result<(), String> {
        self.is_audit = true;
        let code = entry["responseStatus"]["code"].as_u64().unwrap_or(200);
        let response = entry.get_mut("responseObject").map(Value::take);
        let took_effect = code < 300 && !text(&entry["requestURI"]).contains("dryRun=");
        let Some(response) = response.filter(|it| took_effect && it.is_object()) else {
            return Ok(());
        };
        self.advance_clock(time(&entry["stageTimestamp"]));
        let operation = match text(&entry["verb"]) {
            "delete" | "deletecollection" => Operation::DeleteRequest,
            "update" | "patch" => Operation::UpdateRequest,
            _ => Operation::Upsert,
        };
        if response["items"].is_array() {
            return items(response).try_for_each(|item| self.add_object(item, operation));
        }
        if response["kind"] != "Status" {
            return self.add_object(response, operation);
        }
        let details = &response["details"];
        let matches_details = |kind: &Kind| {
            let group = kind.api_version().split_once('/').unwrap_or_default().0;
            details["kind"] == format!("{kind}s").to_lowercase() && text(&details["group"]) == group
        };
        let kind = Kind::ALL.into_iter().find(matches_details);
        if let (Operation::DeleteRequest, Some(kind), Some(uid)) =
            (operation, kind, Uid::parse(text(&details["uid"])))
        {
            let version = Version::default();
            self.add(Event::Removed { kind, uid, version });
        }
        Ok(())
    }

    fn add_object(&mut self, mut manifest: Value, operation: Operation) -> Result<(), String> {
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
        coerce_values(&mut manifest, kind)?;
        fill_defaults(&mut manifest, kind);
        self.advance_clock(latest_time(&manifest["metadata"]));
        self.advance_clock(latest_time(&manifest["status"]));
        let Some(kind) = kind else {
            self.advance_clock(time(&manifest["lastTimestamp"]).max(time(&manifest["eventTime"])));
            if let Some(warning) = Warning::from_manifest(&manifest) {
                self.add(Event::Warned(warning));
            }
            return Ok(());
        };
        let object = Object::from_manifest(kind, &manifest)?;
        let meta = object.meta();
        self.advance_clock(meta.deleting);
        let is_terminating = meta.deleting.is_some()
            && (!meta.finalizers.is_empty() || meta.grace_seconds.is_some_and(|grace| grace > 0));
        let (uid, unknown) = (meta.uid, Some(Version::default()));
        let removal = match operation {
            Operation::Upsert => None,
            Operation::Removal => Some(meta.version),
            Operation::DeleteRequest => unknown.filter(|_| !is_terminating),
            Operation::UpdateRequest => {
                unknown.filter(|_| meta.deleting.is_some() && !is_terminating)
            }
        };
        // The last state of a removed object may be new too.
        self.add(Event::Observed(object));
        if let Some(version) = removal {
            self.add(Event::Removed { kind, uid, version });
        }
        Ok(())
    }

    fn advance_clock(&mut self, time: Option<Time>) {
        self.now = self.now.max(time.unwrap_or_default());
    }

    fn add(&mut self, event: Event) {
        self.has_events = true;
        self.events.push_back((self.now, event));
    }

    pub(super) fn warning_if_empty(&self) -> Option<&'static str> {
        (!self.has_events).then_some(match self.is_audit {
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

pub(crate) fn is_audit_log(first: &Value) -> bool {
    is_audit_event(first) || is_audit_event(&first[0]) || is_audit_event(&first["items"][0])
}

/// The items of `list`, each with its kind, which the API server states only on the list.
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

/// Drops a YAML document, or its last item, if it lacks the fields that kubectl prints last.
pub(super) fn drop_truncated_tail(document: &mut Value, follows_others: bool) -> bool {
    let is_incomplete = |it: &Value| {
        let is_from_server = it["metadata"].get("creationTimestamp").is_some();
        match (it.get("object"), kind_of(it)) {
            (Some(_), _) => !WATCH_TYPES.contains(&text(&it["type"])),
            (_, Some(Kind::Pod)) if is_from_server => {
                !POD_PHASES.contains(&text(&it["status"]["phase"]))
            }
            (_, Some(Kind::Job)) if is_from_server => !it["status"].is_object(),
            // Kinds that are skipped may have neither a spec nor a status.
            (_, None) if it["kind"] != "Event" && it["kind"].is_string() => {
                !it["metadata"].is_object()
            }
            _ => it["spec"].is_null() && it["status"].is_null() && it["reason"].is_null(),
        }
    };
    let is_list_complete = document.get("kind").is_some();
    if let Some(items) = document.get_mut("items").and_then(Value::as_array_mut) {
        return !is_list_complete && items.pop_if(|last| is_incomplete(last)).is_some();
    }
    let is_truncated = follows_others && is_incomplete(document);
    if is_truncated {
        document.take();
    }
    is_truncated
}

fn time(value: &Value) -> Option<Time> {
    text(value).parse().ok()
}

/// The latest timestamp in `value` of something that has already happened.
fn latest_time(value: &Value) -> Option<Time> {
    match value {
        Value::Array(items) => items.iter().filter_map(latest_time).max(),
        Value::Object(fields) => (fields.iter())
            .filter_map(|(name, value)| match name.as_str() {
                "labels" | "annotations" | "parameters" | "fieldsV1" => None,
                "creationTimestamp" | "time" | "startTime" | "completionTime" | "updateTime"
                | "lastTransitionTime" | "startedAt" | "finishedAt" => time(value),
                _ => latest_time(value),
            })
            .max(),
        _ => None,
    }
}
