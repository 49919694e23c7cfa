//! The flags by which an administrator lets Scenarios do more than run pods.

use benchfold_events::{CustomKind, Policy, TriggerKind};

#[derive(clap::Args)]
pub(crate) struct PolicyFlags {
    /// What triggers may read: some of configmap, deployment, statefulset and build [default: all]
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = parse_trigger_kind)]
    triggers: Vec<TriggerKind>,
    /// Let steps create objects of this kind, such as persistentvolumeclaims or jobsets.jobset.x-k8s.io; may be repeated
    #[arg(long, value_name = "PLURAL[.GROUP]", value_parser = parse_custom_kind)]
    allow_kind: Vec<String>,
    /// Let Scenarios take nodes and label them with a tuning profile
    #[arg(long)]
    node_tuning: bool,
}

impl PolicyFlags {
    pub(crate) fn policy(&self) -> Policy {
        let is_wanted = |it: &TriggerKind| self.triggers.is_empty() || self.triggers.contains(it);
        Policy {
            triggers: TriggerKind::ALL.into_iter().filter(is_wanted).collect(),
            kinds: self.allow_kind.iter().cloned().collect(),
            node_tuning: self.node_tuning,
            ..Policy::default()
        }
    }
}

fn parse_trigger_kind(text: &str) -> Result<TriggerKind, String> {
    let is_named = |it: &TriggerKind| it.flag().eq_ignore_ascii_case(text);
    let names = TriggerKind::ALL.map(TriggerKind::flag).join(", ");
    (TriggerKind::ALL.into_iter().find(is_named)).ok_or(format!("expected one of {names}"))
}

pub(crate) fn parse_custom_kind(text: &str) -> Result<String, String> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_word = |word: &str| !word.is_empty() && word.chars().all(is_allowed);
    match text.split('.').all(is_word) {
        true => CustomKind::check_name(text).map(|()| text.to_owned()),
        false => Err("expected PLURAL.GROUP, as `kubectl get crd` shows it".to_owned()),
    }
}
