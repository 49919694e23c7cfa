//! The executor of `--backend podman` and `--backend docker`.
//!
//! As on a cluster, a pod has one container that only holds its network, and the others join that.
//! The first process of each is the agent, mounted from this host. It times the command within
//! the container, and ends with its standard input, so no container outlasts Benchfold.

mod engine;
mod images;
mod volumes;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use benchfold_local::executor::{
    Cleanup, Container, Error, Executor, Facts, Files, HostFiles, Image, Isolation, Node, Output,
    Pod, Probe, Process, PullPolicy, Sandbox, Supervisor,
};

pub use engine::Engine;
use engine::{Controllers, command, mount_flag};
use images::Images;

/// Where a container sees the agent.
const AGENT: &str = "/.benchfold/agent";
const MAX_HOSTNAME_BYTES: usize = 63;
const ADDRESS_FORMAT: &str = "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}";

/// Runs containers on this host's Podman or Docker.
pub struct Containers {
    engine: Engine,
    controllers: Controllers,
    agent: PathBuf,
    /// All our containers have this label, and no others.
    label: String,
    node: Node,
    images: Images,
    /// An image that the engine has, in which the agent can run as root to remove files.
    any_image: Mutex<Option<String>>,
    /// It comes before `files`, which could not remove what it does.
    cleanup: Mutex<Cleanup>,
    files: HostFiles,
}

/// The container that holds a pod's network. It ends when this is dropped.
struct Pause(Child);

impl Drop for Pause {
    fn drop(&mut self) {
        // This closes its input first.
        self.0.wait().ok();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn sandbox_name(pod: &str) -> String {
    format!("benchfold-{pod}")
}

fn container_name(container: &Container) -> String {
    format!("{}-{}", sandbox_name(&container.pod), container.name)
}

impl Containers {
    /// `agent` is a static `benchfold-agent` for Linux. `on_pull` is told of each image that is pulled.
    pub fn new(engine: Engine, agent: &Path, on_pull: fn(&str)) -> Result<Self, Error> {
        let run = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        Ok(Self {
            engine,
            controllers: engine.controllers()?,
            agent: std::path::absolute(agent)?,
            label: format!(
                "benchfold.dev/run={}-{}",
                std::process::id(),
                run.as_nanos()
            ),
            node: Node {
                name: Node::THIS_HOST.to_owned(),
                isolation: Isolation::Containers,
                agent: vec![AGENT.to_owned()],
                facts: Facts::of_this_host(),
            },
            images: Images::new(engine, on_pull),
            any_image: Mutex::default(),
            cleanup: Mutex::new(Cleanup::new()?),
            files: HostFiles::default(),
        })
    }

    /// The command line that runs the agent with `arguments` in a new container.
    fn run_agent(&self, flags: Vec<String>, image: &str, arguments: &[&str]) -> Vec<String> {
        let mut argv = self.engine.argv(&[
            "run",
            "--interactive",
            "--rm",
            "--pull=never",
            "--sig-proxy=false",
            "--stop-timeout=0",
            // Each of these would disturb or limit a measurement, where a cluster does not.
            "--log-driver=none",
            "--no-healthcheck",
            "--pids-limit=-1",
            // SELinux would keep it from its mounts, unless those were relabelled for good.
            "--security-opt=label=disable",
            &format!("--label={}", self.label),
            &mount_flag(&self.agent, AGENT, true),
            &format!("--entrypoint={AGENT}"),
        ]);
        // A proxy cannot reach the pods' addresses.
        argv.extend((self.engine == Engine::Podman).then(|| "--http-proxy=false".to_owned()));
        argv.extend(flags);
        argv.extend([image].iter().chain(arguments).map(|it| it.to_string()));
        argv
    }

    fn start_pause(&self, pod: &Pod, image: &str) -> Result<Pause, Error> {
        let hostname = &pod.name[..pod.name.floor_char_boundary(MAX_HOSTNAME_BYTES)];
        let flags = vec![
            format!("--name={}", sandbox_name(&pod.id)),
            format!("--hostname={}", hostname.trim_end_matches(['-', '.'])),
            "--network=bridge".to_owned(),
            "--ipc=shareable".to_owned(),
        ];
        let mut command = command(&self.run_agent(flags, image, &["pause"]));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::piped()).spawn()?;
        match child.stdout.as_mut().map(|it| it.read_exact(&mut [0])) {
            Some(Ok(())) => Ok(Pause(child)),
            _ => Err(self.engine.failure(&child.wait_with_output()?.stderr)),
        }
    }
}

impl Executor for Containers {
    fn node(&self) -> &Node {
        &self.node
    }

    fn files(&self) -> &dyn Files {
        self
    }

    fn prepare(&self, pod: &Pod) -> Result<Sandbox, Error> {
        let (mut images, mut id) = (BTreeMap::new(), String::new());
        for image in &pod.images {
            let resolved = self.images.resolve(image)?;
            images.insert(image.name.clone(), resolved.digest(&image.name));
            id = resolved.id;
        }
        *lock(&self.any_image) = Some(id.clone());
        self.plan_cleanup()?;
        let guard = Box::new(self.start_pause(pod, &id)?);
        let name = sandbox_name(&pod.id);
        let inspect = ["container", "inspect", "--format", ADDRESS_FORMAT, &name];
        Ok(Sandbox {
            address: self.engine.ask(&inspect)?,
            images,
            guard,
        })
    }

    fn start(&self, container: &Container, output: Output) -> Result<Box<dyn Process>, Error> {
        let (name, pull) = (
            container.image.clone().unwrap_or_default(),
            PullPolicy::Never,
        );
        let image = self.images.resolve(&Image { name, pull })?;
        let shared: &[&str] = match self.engine {
            Engine::Podman => &["network", "ipc", "uts"],
            // Its host name comes with the network.
            Engine::Docker => &["network", "ipc"],
        };
        let sandbox = sandbox_name(&container.pod);
        let mut flags = vec![format!("--name={}", container_name(container))];
        flags.extend((shared.iter()).map(|it| format!("--{it}=container:{sandbox}")));
        flags.extend(self.controllers.flags(container.limits)?);
        flags.extend(image.user_flag(container));
        let mounts = container.mounts.iter();
        flags.extend(mounts.map(|it| mount_flag(&it.source, &it.target, it.read_only)));
        let run = command(&self.run_agent(flags, &image.id, &["supervise"]));
        Supervisor::in_container(run).start(&image.complete(container)?, output)
    }

    fn probe(&self, container: &Container, probe: &Probe) -> bool {
        let name = container_name(container);
        let exec = (self.engine).argv(&["exec", "--interactive", &name, AGENT, "supervise"]);
        Supervisor::in_container(command(&exec)).probe(container, probe)
    }
}
