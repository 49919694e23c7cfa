//! The executor that runs each container as a process of this host.

use super::{
    Container, Error, Executor, Facts, Files, HostFiles, Isolation, Node, Output, Probe, Process,
    Supervisor, supervisor,
};

/// Runs each container's command as a process of this host, and ignores its image.
pub struct Host {
    node: Node,
    files: HostFiles,
}

impl Host {
    /// It makes nothing until a pod needs it.
    pub fn new() -> Result<Self, Error> {
        let node = Node {
            name: Node::THIS_HOST.to_owned(),
            isolation: Isolation::Processes,
            agent: supervisor::own_agent()?.into(),
            facts: Facts::of_this_host(),
        };
        let files = HostFiles::default();
        Ok(Self { node, files })
    }

    fn supervisor(&self) -> Result<Supervisor, Error> {
        let scratch = self.files.folders().map(Into::into).collect();
        Ok(Supervisor::on_this_host(scratch)?)
    }
}

impl Executor for Host {
    fn node(&self) -> &Node {
        &self.node
    }

    fn files(&self) -> &dyn Files {
        &self.files
    }

    fn start(&self, container: &Container, output: Output) -> Result<Box<dyn Process>, Error> {
        self.supervisor()?.start(container, output)
    }

    fn probe(&self, container: &Container, probe: &Probe) -> bool {
        match probe {
            Probe::Exec(..) => (self.supervisor()).is_ok_and(|it| it.probe(container, probe)),
            Probe::Tcp(socket, timeout) => socket.passes(*timeout),
            Probe::Http(get, timeout) => get.passes(*timeout),
        }
    }
}
