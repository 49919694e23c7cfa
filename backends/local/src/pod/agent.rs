//! Puts the agent in front of a container's command.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use benchfold_agent::{Config, Mount};
use benchfold_events::{AgentTask, Uid};
use tempfile::TempPath;

use crate::executor::{Container, Node};

/// The names of the agent's files. The dot keeps them apart from the containers' messages.
pub(super) const START_FILE: &str = "agent.start";
pub(super) const ARCHIVE: &str = "agent.tar";

/// What one pod's agent needs.
pub(crate) struct Agent {
    pub(super) task: AgentTask,
    pub(super) owner: Uid,
    /// Its large files on this host. They outlast the pod's volumes, until the pod is forgotten.
    pub(super) archive: OnceLock<TempPath>,
}

impl Agent {
    pub(crate) fn new(task: AgentTask, owner: Uid) -> Self {
        Self {
            task,
            owner,
            archive: OnceLock::new(),
        }
    }

    /// If it could not be fetched, the path leads nowhere, and saving it says so.
    pub(super) fn archive(&self) -> PathBuf {
        (self.archive.get().map(|it| it.to_path_buf())).unwrap_or_default()
    }

    pub(super) fn has_files(&self) -> bool {
        self.task.start_together || !self.task.artifacts.is_empty()
    }

    /// `folder` is that of its files, as it sees it. `mounts` stand in for those of a container.
    pub(super) fn wrap(
        &self,
        container: &mut Container,
        node: &Node,
        folder: &Path,
        mounts: Option<Vec<Mount>>,
    ) {
        let config = Config {
            task: self.task.clone(),
            owner: self.owner,
            start_file: folder.join(START_FILE),
            termination_message: None,
            mounts,
            archive: Some(folder.join(ARCHIVE)),
        };
        container.env.push(config.to_variable());
        let agent = node.agent.iter().cloned().chain(["run".to_owned()]);
        container.command.splice(..0, agent);
    }
}
