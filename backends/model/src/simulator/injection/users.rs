//! The faults that users cause: edits, reruns, cancellations and deletions.

use std::collections::BTreeSet;

use benchfold_events::{Kind, Object, Span, keys};
use serde_json::json;

use crate::Propagation;
use crate::simulator::{Fault, SimEvent, World};

impl World {
    pub(super) fn inject_user_fault(&mut self, fault: Fault, span: Span) -> Option<()> {
        match fault {
            Fault::Accept => return self.accept(),
            Fault::OptIn => return self.opt_in_or_out(),
            _ => {}
        }
        let index = self.random.pick(0..self.manifests.len())?;
        let manifest = self.manifests[index].clone();
        let applied = manifest.find_in(&self.cluster)?.meta().uid;
        let (kind, namespace, mut spec) = (manifest.kind, manifest.namespace, manifest.spec);
        match fault {
            Fault::Edit => {
                // There are few values, so that a spec sometimes returns to an earlier state.
                let edit = self.random.between(0, 2);
                match kind {
                    Kind::AnalysisDefinition => spec["objectives"][0]["weight"] = json!(edit + 1),
                    Kind::Analysis => spec["args"]["edit"] = json!(edit),
                    Kind::MetricsProvider => spec["tenant"] = json!(edit.to_string()),
                    Kind::Profile => spec["staleAfter"] = json!(format!("{}m", edit + 1)),
                    _ => spec["parameters"]["edit"] = json!(edit),
                }
                self.manifests[index].spec = spec;
                self.apply(index);
            }
            Fault::InvalidEdit => {
                match self.random.percent(50) {
                    true => spec["unknown"] = json!(true),
                    false if kind == Kind::Scenario => spec["steps"] = json!([]),
                    false => spec["container"] = json!("absent"),
                }
                self.apply_spec(index, &spec);
                if self.random.percent(70) {
                    self.after(span, SimEvent::Apply(index));
                }
            }
            Fault::Touch if kind == Kind::Scenario && self.random.percent(30) => {
                self.manifests[index].spec["historyLimit"] = json!(self.random.between(0, 2));
                self.apply(index);
            }
            Fault::Touch => {
                let object = self.pick_object(|_| true)?;
                self.cluster.annotate(object, "example.com/note", "");
            }
            Fault::Rerun if kind == Kind::Scenario => {
                let unique = self.steps.to_string();
                let spec = &self.cluster.object(applied)?.to_manifest()["spec"];
                if spec["profile"].is_string() && self.random.percent(50) {
                    let set = json!({"rerun": unique, "parameters": {"once": true}});
                    self.cluster.annotate(applied, keys::SET, &set.to_string());
                }
                self.cluster.annotate(applied, keys::RERUN, &unique);
            }
            Fault::Cancel => {
                let run = self.pick_of_kind(Kind::Run)?;
                self.cluster.cancel(run);
            }
            Fault::Deletion => {
                let kinds = self.cluster.objects().map(Object::kind);
                let kinds = BTreeSet::from_iter(kinds.filter(|kind| kind.is_ours()));
                let kind = self.random.pick(kinds)?;
                let object = self.pick_of_kind(kind)?;
                let propagation = match self.random.percent(25) {
                    true => Propagation::Foreground,
                    false => Propagation::Background,
                };
                self.delete_as_user(object, propagation);
            }
            Fault::Recreate => {
                self.delete_as_user(applied, Propagation::Background);
                self.apply(index);
            }
            Fault::NamespaceDeletion => {
                self.activate(fault, &namespace)?;
                let all = self.cluster.objects().map(Object::meta);
                let inside = all.filter(|meta| meta.namespace == namespace);
                self.history.deleted.extend(inside.map(|meta| meta.uid));
                self.history.last_unlisted_event = self.now;
                self.cluster.delete_namespace(self.timestamp(), &namespace);
            }
            Fault::BrokenNamespace => self.activate_for(fault, &namespace, span)?,
            _ => return None,
        }
        Some(())
    }

    fn accept(&mut self) -> Option<()> {
        let profile = self.pick_of_kind(Kind::Profile)?;
        let run = self.pick_of_kind(Kind::Run)?;
        let name = self.cluster.meta(run)?.name.clone();
        self.cluster.annotate(profile, keys::ACCEPT, &name);
        self.history.accepted.insert(name);
        Some(())
    }

    fn opt_in_or_out(&mut self) -> Option<()> {
        let uid = self.pick_object(|object| matches!(object, Object::Application(_)))?;
        let wanted = self.cluster.meta(uid)?.annotation(keys::PROFILE) != Some("true");
        let wanted = wanted.to_string();
        self.cluster.annotate(uid, keys::PROFILE, &wanted);
        let bounds = r#"[{"name": "lag", "better": "lower", "ideal": 1}]"#;
        let indicators = self.random.pick([bounds, "[]", "not JSON"])?;
        self.cluster.annotate(uid, keys::INDICATORS, indicators);
        Some(())
    }
}
