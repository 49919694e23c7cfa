//! What the results store records of a machine.

use std::collections::BTreeMap;

use benchfold_events::EnvironmentKey;
use serde::{Deserialize, Serialize};

/// What is known of a machine. The history shows when one of these changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// Its own name.
    pub hostname: Option<String>,
    /// Its processor's model.
    pub cpu: Option<String>,
    /// Its kernel's release.
    pub kernel: Option<String>,
}

impl Facts {
    /// Those of this machine, as far as Linux tells them.
    pub fn of_this_host() -> Self {
        let cpu = read("/proc/cpuinfo").and_then(|all| {
            let model = all.lines().find(|it| it.starts_with("model name"))?;
            Some(model.split_once(':')?.1.trim().to_owned())
        });
        Self {
            hostname: read("/proc/sys/kernel/hostname"),
            cpu,
            kernel: read("/proc/sys/kernel/osrelease"),
        }
    }

    /// The facts as the store takes them.
    pub fn into_environment(self) -> BTreeMap<EnvironmentKey, String> {
        let facts = [
            (EnvironmentKey::Node, self.hostname),
            (EnvironmentKey::Cpu, self.cpu),
            (EnvironmentKey::Kernel, self.kernel),
        ];
        let known = facts.into_iter();
        known.filter_map(|(key, it)| Some((key, it?))).collect()
    }
}

fn read(path: &str) -> Option<String> {
    Some(std::fs::read_to_string(path).ok()?.trim().to_owned())
}
