//! Has this program do the agent's work, in front of a container's command.

use std::io;
use std::path::{Path, PathBuf};

use benchfold_agent::{Config, Mount};
use benchfold_events::{AgentTask, Time, Uid};
use tempfile::TempDir;

use crate::supervisor::{CommandSpec, own_program};

/// The backend starts its own program with this argument, and those that follow it are for
/// [`benchfold_agent::main`].
pub const AGENT: &str = "agent";

/// What one pod's agent needs. Its folder outlasts the pod's volumes, until the pod is forgotten.
pub(crate) struct Agent {
    pub(crate) task: AgentTask,
    pub(crate) owner: Uid,
    folder: TempDir,
}

impl Agent {
    pub(crate) fn new(task: AgentTask, owner: Uid, parent: &Path) -> io::Result<Self> {
        let folder = TempDir::new_in(parent)?;
        Ok(Self {
            task,
            owner,
            folder,
        })
    }

    fn start_file(&self) -> PathBuf {
        self.folder.path().join("start")
    }

    pub(crate) fn archive(&self) -> PathBuf {
        self.folder.path().join("files.tar")
    }

    /// The file appears whole, as a kubelet's does.
    pub(crate) fn start_at(&self, time: Time) -> io::Result<()> {
        let draft = self.start_file().with_extension("new");
        std::fs::write(&draft, time.timestamp_millis().to_string())?;
        std::fs::rename(draft, self.start_file())
    }

    pub(crate) fn wrap(&self, command: &mut CommandSpec, mounts: Vec<Mount>) -> io::Result<()> {
        let config = Config {
            task: self.task.clone(),
            owner: self.owner,
            start_file: self.start_file(),
            termination_message: None,
            mounts: Some(mounts),
            archive: Some(self.archive()),
        };
        command.env.push(config.to_variable());
        let program = own_program()?.display().to_string();
        command
            .argv
            .splice(..0, [program, AGENT.to_owned(), "run".to_owned()]);
        Ok(())
    }
}
