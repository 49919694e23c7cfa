//! What a backend tells the agent, through its environment.

use std::io;
use std::path::PathBuf;

use benchfold_events::{AgentTask, Uid};
use serde::{Deserialize, Serialize};

/// The agent's variables begin with this. The command does not get them.
pub(crate) const PREFIX: &str = "BENCHFOLD_AGENT_CONFIG";

/// The agent's settings.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    /// What to do.
    pub task: AgentTask,
    /// The pod's BenchmarkJob. Its UID marks the agent's lines.
    pub owner: Uid,
    /// The file in which the common start appears.
    pub start_file: PathBuf,
    /// The container's termination message, which gets a copy of the report.
    pub termination_message: Option<PathBuf>,
    /// Outside a container: the folders that stand in for the pod's volumes.
    pub mounts: Option<Vec<Mount>>,
    /// Outside a container: where to put the archive of large files.
    pub archive: Option<PathBuf>,
}

/// A folder of this host that stands in for a path in the pod.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mount {
    /// The path in the pod.
    pub path: PathBuf,
    /// The folder.
    pub folder: PathBuf,
}

impl Config {
    /// The name and value of the variable that holds it.
    pub fn to_variable(&self) -> (String, String) {
        // A kubelet would expand `$(NAME)`.
        let json = serde_json::to_string(self).unwrap_or_default();
        (PREFIX.to_owned(), json.replace('$', r"\u0024"))
    }

    pub(crate) fn from_environment() -> io::Result<Self> {
        let invalid = |cause: String| io::Error::other(format!("{PREFIX}: {cause}"));
        let json = std::env::var(PREFIX).map_err(|it| invalid(it.to_string()))?;
        serde_json::from_str(&json).map_err(|it| invalid(it.to_string()))
    }
}

/// The variable that holds the signed address for the pod with this index. All pods of a Job have
/// one template, and one variable could not hold all their addresses.
pub(crate) fn upload_variable(index: impl std::fmt::Display) -> String {
    format!("{PREFIX}_UPLOAD_{index}")
}
