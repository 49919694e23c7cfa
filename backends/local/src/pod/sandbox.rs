//! What a pod's containers share, and how each is described to the executor.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use benchfold_events::Time;

use super::PodEvent;
use super::agent::{ARCHIVE, Agent, START_FILE};
use super::capture::Capture;
use super::mounts::Mounts;
use super::storage::TempStorage;
use super::volumes::Volumes;
use crate::environment::{Environment, PodInfo};
use crate::executor::{
    self, Container, Error, Image, Isolation, LOOPBACK, Limits, Medium, Mount, Output, Probe,
    Process, TcpSocket,
};
use crate::objects::write_file;
use crate::spec::{ContainerSpec, PodSpec};

/// Where a container sees the agent's files.
const AGENT_FOLDER: &str = "/.benchfold/pod";

pub(super) struct Sandbox {
    pub(super) spec: PodSpec,
    pub(super) info: PodInfo,
    pub(super) prepared: Option<executor::Sandbox>,
    pub(super) volumes: Volumes,
    pub(super) agent: Option<Arc<Agent>>,
    /// Whether a termination message is to be read.
    pub(super) has_messages: bool,
    /// The node's folder for those messages and the agent's files, if there are any.
    pub(super) exchange: Option<PathBuf>,
    pub(super) events: Sender<PodEvent>,
}

/// A container that is ready to start, for the threads that run and probe it.
pub(super) struct Launch {
    storage: Arc<TempStorage>,
    container: Container,
    environment: Environment,
    /// The mounts that are emulated.
    mounts: Mounts,
    message: Option<PathBuf>,
    /// The agent, if it runs in this container, with its archive on the node.
    archive: Option<(Arc<Agent>, PathBuf)>,
}

impl Sandbox {
    /// Makes the volumes. The executor's part may take minutes, and ends with an event.
    pub(super) fn prepare(&mut self) -> Result<(), Error> {
        self.check_ports_are_free()?;
        for volume in &self.spec.volumes {
            self.volumes.create(volume)?;
        }
        if self.has_messages || self.agent.iter().any(|it| it.has_files()) {
            let folder = self.volumes.new_own_path(match self.has_messages {
                true => self.volumes.parent(Medium::Disk)?,
                false => self.volumes.storage.node().temp_folder(Medium::Disk)?,
            });
            self.volumes.storage.put(&folder, |host, draft| {
                host.create_folder(draft, self.volumes.mode())?;
                let mut containers = self.spec.all_containers();
                containers.try_for_each(|it| write_file(&draft.join(&it.name), b"", 0o666))
            })?;
            self.exchange = Some(folder);
        }
        let image = |it: &ContainerSpec| {
            let (name, pull) = (it.image.clone()?, it.image_pull_policy);
            Some(Image { name, pull })
        };
        let pod = executor::Pod {
            id: self.info.meta.uid.to_string(),
            name: self.info.meta.name.clone(),
            images: self.spec.all_containers().filter_map(image).collect(),
        };
        let (storage, events) = (Arc::clone(&self.volumes.storage), self.events.clone());
        std::thread::spawn(move || {
            let prepared = storage.executor.prepare(&pod);
            events.send(PodEvent::Prepared(prepared)).ok();
        });
        Ok(())
    }

    /// If a probed port were in use, another program would answer the probe and be measured.
    fn check_ports_are_free(&self) -> Result<(), Error> {
        let executor = &self.volumes.storage.executor;
        let is_in_use = |port: &u16| {
            let (host, port) = (LOOPBACK.to_owned(), *port);
            let probe = Probe::Tcp(TcpSocket { host, port }, Duration::from_secs(1));
            self.volumes.isolation() == Isolation::Processes
                && executor.probe(&Container::default(), &probe)
        };
        match self.spec.probed_ports().find(is_in_use) {
            Some(port) => Err(Error::Failed(format!(
                "port {port} is already in use on {}",
                executor.node().name
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn take_over(&mut self, prepared: executor::Sandbox) {
        self.info.address.clone_from(&prepared.address);
        self.prepared = Some(prepared);
    }

    /// Tells the agent the common start.
    pub(super) fn start_at(&self, time: Time) -> Result<(), Error> {
        let millis = time.timestamp_millis().to_string();
        self.exchange.iter().try_for_each(|folder| {
            let path = folder.join(START_FILE);
            (self.volumes.storage).put(&path, |_, draft| {
                write_file(draft, millis.as_bytes(), 0o644)
            })
        })
    }

    pub(super) fn launch(&self, spec: &ContainerSpec) -> Result<Launch, Error> {
        let environment = Environment::of(spec, &self.info);
        let mut mounts = self.volumes.mounts(spec, &environment)?;
        let message = self.exchange.as_ref().filter(|_| self.has_messages);
        let message = message.map(|folder| folder.join(&spec.name));
        let path = spec.termination_message_path.as_deref();
        mounts.extend(writable(&message, path.unwrap_or("/dev/termination-log")));
        let agent = self.agent.clone();
        let agent = agent.filter(|it| it.task.container == spec.name);
        let archive = self.exchange.as_ref().map(|it| it.join(ARCHIVE));
        let mut launch = Launch {
            storage: Arc::clone(&self.volumes.storage),
            container: self.describe(spec),
            environment,
            mounts: Mounts::default(),
            // A sidecar's stays where it is, for its restart.
            message: message.filter(|_| self.spec.containers.iter().any(|it| it.name == spec.name)),
            archive: agent.clone().zip(archive),
        };
        let (folder, stand_ins) = match self.volumes.isolation() {
            Isolation::Processes => {
                self.emulate(&mut launch, &mounts)?;
                let folder = self.exchange.clone().unwrap_or_default();
                (folder, Some(launch.mounts.to_list()))
            }
            Isolation::Containers => {
                mounts.extend(writable(&self.exchange, AGENT_FOLDER));
                launch.container.mounts = mounts;
                (AGENT_FOLDER.into(), None)
            }
        };
        let variables = launch.environment.0.iter();
        let variables = variables.map(|(name, value)| (name.clone(), launch.mounts.rewrite(value)));
        launch.container.env.extend(variables);
        launch.container.command = launch.expand(&spec.command);
        launch.container.args = launch.expand(&spec.args);
        if let Some(agent) = agent {
            let node = launch.storage.executor.node();
            agent.wrap(&mut launch.container, node, &folder, stand_ins);
        }
        Ok(launch)
    }

    /// All that needs no expansion.
    fn describe(&self, spec: &ContainerSpec) -> Container {
        let (limits, own, pod) = (
            &spec.resources.limits,
            &spec.security_context,
            &self.spec.security_context,
        );
        Container {
            pod: self.info.meta.uid.to_string(),
            name: spec.name.clone(),
            image: spec.image.clone(),
            env: vec![("HOSTNAME".to_owned(), self.info.meta.name.clone())],
            working_dir: Some(spec.working_dir.clone()).filter(|it| !it.is_empty()),
            limits: Limits {
                cpu: limits.cpu.and_then(|it| it.as_limit()),
                memory: (limits.memory.and_then(|it| it.as_limit())).map(|it| it.ceil() as u64),
            },
            user: own.run_as_user.or(pod.run_as_user),
            group: own.run_as_group.or(pod.run_as_group),
            ..Container::default()
        }
    }

    /// Makes up for the mounts and the `/tmp` that a process lacks.
    fn emulate(&self, launch: &mut Launch, mounts: &[Mount]) -> Result<(), Error> {
        for mount in mounts {
            (launch.mounts).add(&mount.target, mount.source.display().to_string());
        }
        if let Some(folder) = &mut launch.container.working_dir {
            *folder = launch.mounts.rewrite(folder);
            self.volumes.create_within(Path::new(folder))?;
        }
        // Tools leave files there, as a container's `/tmp` is discarded.
        let files = launch.storage.node();
        let tmpdir = files.temp_folder(Medium::Disk).map(|it| it.join("tmp"));
        match tmpdir.and_then(|it| files.create_folder(&it, 0o700).map(|()| it)) {
            Ok(folder) => {
                let variable = folder.to_str().map(|it| ("TMPDIR".into(), it.into()));
                launch.container.env.extend(variable);
            }
            Err(error @ Error::Disrupted(_)) => return Err(error),
            // A command may need none.
            Err(_) => {}
        }
        Ok(())
    }
}

fn writable(source: &Option<PathBuf>, target: &str) -> Option<Mount> {
    Some(Mount {
        source: source.clone()?,
        target: target.to_owned(),
        read_only: false,
    })
}

impl Launch {
    /// Expansion comes first, so that no text is rewritten twice.
    pub(super) fn expand(&self, words: &[String]) -> Vec<String> {
        let expanded = words.iter().map(|word| self.environment.expand(word));
        expanded.map(|word| self.mounts.rewrite(&word)).collect()
    }

    pub(super) fn start(&self, output: Output) -> Result<Box<dyn Process>, Error> {
        self.storage.executor.start(&self.container, output)
    }

    pub(super) fn probe(&self, probe: &Probe) -> bool {
        self.storage.executor.probe(&self.container, probe)
    }

    /// Fetches what the container has left for us. Without its archive, only artifacts are missing.
    pub(super) fn collect(&self, capture: &Capture) -> Result<(), Error> {
        if let Some(path) = &self.message {
            capture.read_termination_message(&self.storage.take(path)?);
        }
        if let Some((agent, path)) = &self.archive
            && !capture.collected().sent.is_empty()
        {
            let archive = self.storage.take(path);
            archive.map(|it| agent.archive.set(it)).ok();
        }
        Ok(())
    }
}
