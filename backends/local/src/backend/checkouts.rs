//! A bisection's checkouts. Only this host has the repository, so they are made here, whatever the
//! executor, and then moved to its node.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use benchfold_agent::force_remove;
use benchfold_events::BenchmarkJobSpec;

use crate::executor::{
    Container, Error, Executor, Exit, Files, Host, Isolation, Medium, Node, Output, Probe, Process,
    Signal,
};
use crate::pod::TempStorage;

/// A folder of this host and one of the node, each with a subfolder for each build.
pub struct Checkouts {
    host: Arc<Host>,
    /// `None` if it runs processes of this host, which use the checkouts where they are.
    node: Option<Arc<dyn Executor>>,
    source: PathBuf,
    folder: PathBuf,
}

/// Runs the step on this host, and uploads what it has made.
#[derive(Clone)]
struct Uploader {
    host: Arc<Host>,
    node: Arc<dyn Executor>,
    checkout: PathBuf,
    folder: PathBuf,
}

struct Upload(Box<dyn Process>, Uploader);

impl Checkouts {
    /// The name of the step that checks a build out.
    pub const STEP: &str = "benchfold-checkout";

    /// Makes the two folders, which go when this process ends.
    pub fn new(executor: &Arc<dyn Executor>) -> Result<Self, Error> {
        let Node {
            name, isolation, ..
        } = executor.node();
        let is_host = name == Node::THIS_HOST && *isolation == Isolation::Processes;
        let node = (!is_host).then(|| Arc::clone(executor));
        let create = |files: &dyn Files| {
            let folder = files.temp_folder(Medium::Disk)?.join("checkouts");
            files.create_folder(&folder, 0o755).map(|()| folder)
        };
        let (host, folder) = (Arc::new(Host::new()?), create(executor.files())?);
        let source = match is_host {
            true => folder.clone(),
            false => create(host.files())?,
        };
        Ok(Self {
            host,
            node,
            source,
            folder,
        })
    }

    /// Where the step is to put each checkout, under its build's name.
    pub fn source(&self) -> &Path {
        &self.source
    }

    /// Where the other steps find them.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What runs `step`, if the node cannot.
    pub(super) fn storage_for(&self, step: &BenchmarkJobSpec) -> Option<Arc<TempStorage>> {
        let placement = step.placement.as_ref().filter(|it| it.step == Self::STEP)?;
        Some(Arc::new(TempStorage::new(Arc::new(Uploader {
            host: Arc::clone(&self.host),
            node: self.node.clone()?,
            checkout: self.source.join(placement.build.as_ref()?),
            folder: self.folder.clone(),
        }))))
    }
}

impl Executor for Uploader {
    fn node(&self) -> &Node {
        self.host.node()
    }

    fn files(&self) -> &dyn Files {
        self.host.files()
    }

    fn start(&self, container: &Container, output: Output) -> Result<Box<dyn Process>, Error> {
        // An earlier attempt's upload may have been disrupted.
        force_remove(&self.checkout);
        let mut container = container.clone();
        if self.node.node().isolation == Isolation::Containers {
            // A container may build there as any user.
            let wrapper = ["sh", "-c", r#"umask 0; exec "$@""#, "sh"];
            container.command.splice(..0, wrapper.map(Into::into));
        }
        let process = self.host.start(&container, output)?;
        Ok(Box::new(Upload(process, self.clone())))
    }

    fn probe(&self, container: &Container, probe: &Probe) -> bool {
        self.host.probe(container, probe)
    }
}

impl Process for Upload {
    fn started(&self) -> SystemTime {
        self.0.started()
    }

    fn signal(&self, signal: Signal) {
        self.0.signal(signal);
    }

    fn wait(&self) -> Result<Exit, Error> {
        let (exit, to) = (self.0.wait()?, &self.1);
        if exit.code == 0 {
            // It borrows the repository's objects, which the node cannot see.
            force_remove(&to.checkout.join(".git"));
            to.node.files().upload(&to.checkout, &to.folder)?;
        }
        Ok(exit)
    }

    fn remove(&self) {
        self.0.remove();
    }
}
