//! `benchfold controller`: connects to a cluster, waits to become the leader, and opens the log.

mod action_logger;
mod leader_term;
mod log_waiter;
mod nodes;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use benchfold_agent::Facts;
use benchfold_core::{Log, LogError, Runner};
use benchfold_events::{AgentKind, Policy};
use benchfold_kubernetes::{Candidate, Cluster, KubernetesBackend, PodOptions, Shard};
use benchfold_log::{PostgresLog, SledLog};
use benchfold_machine::Controller;
use benchfold_metrics::Monitor;
use benchfold_providers::Destination;
use benchfold_report::Exit;
use benchfold_results::{Location, Store, WithStore};
use chrono::Utc;

use crate::failure::{Failure, Result};
use crate::flags::artifacts::{self, ArtifactFlags};
use crate::flags::cluster::{self, ClusterFlags};
use crate::flags::history::{CommitUrlFlag, STORE_VARIABLE, optional_store};
use crate::flags::listen::{self, ListenFlags};
use crate::flags::policy::PolicyFlags;
use crate::flags::retention::RetentionFlags;
use crate::log_location::LogLocation;
use crate::terminal::logging;
use leader_term::LeaderTerm;
use log_waiter::LogWaiter;

const PRUNE_INTERVAL: Duration = Duration::from_secs(6 * 3600);

#[derive(clap::Args)]
#[command(mut_arg("namespace", |flag| flag.help("Watch only this namespace [default: all]")))]
#[command(after_help = "Examples:
  benchfold controller --log ./log
  benchfold controller --log ./log -n perf --listen 127.0.0.1:8080")]
pub(crate) struct Args {
    /// The event log: a folder or postgres://USER@HOST/DATABASE; it is created if need be
    #[arg(long, value_name = "DIR|URL")]
    #[arg(env = "BENCHFOLD_LOG_URL", hide_env_values = true)]
    log: PathBuf,
    /// Store every Run's results here: an SQLite file or postgres://USER@HOST/DATABASE
    #[arg(long, value_name = "FILE|URL", env = STORE_VARIABLE, hide_env_values = true)]
    store: Option<PathBuf>,
    #[command(flatten)]
    artifacts: ArtifactFlags,
    /// The image with benchfold-agent, for steps that need it; this version's own image has it
    #[arg(long, value_name = "REF", env = "BENCHFOLD_AGENT_IMAGE")]
    agent_image: Option<String>,
    /// Give a Profile to each Deployment and StatefulSet that asks for one by annotation
    #[arg(long)]
    watch_workloads: bool,
    #[command(flatten)]
    policy: PolicyFlags,
    #[command(flatten)]
    retention: RetentionFlags,
    #[command(flatten)]
    listen: ListenFlags,
    #[command(flatten)]
    commit_url: CommitUrlFlag,
    /// Serve /metrics, /healthz and /readyz here, and nothing else
    #[arg(long, value_name = "ADDR", value_parser = listen::parse_address)]
    metrics_listen: Option<SocketAddr>,
    /// The form of the lines on standard error
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    pub(crate) log_format: logging::Format,
    /// Take turns with other replicas, by a Lease; always on with PostgreSQL
    #[arg(long)]
    leader_elect: bool,
    /// Handle the objects labelled benchfold.dev/shard=NAME [default: those without the label]
    #[arg(long, value_name = "NAME", value_parser = cluster::shard_name)]
    shard: Option<String>,
    /// Send queries and webhooks only to HOST, *.DOMAIN or a network, perhaps with :PORT; may be
    /// repeated [default: anywhere but link-local addresses]
    #[arg(long, value_name = "WHERE")]
    allow_destination: Vec<Destination>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        // mimalloc gives freed pages back only at a later allocation, which an idle thread never makes.
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
        let mut location = LogLocation::parse(&self.log)?;
        if let LogLocation::Postgres(url) = location {
            location = LogLocation::Postgres(Box::new(url.with_default_log(&self.log_name())));
        }
        let store = optional_store(self.store.as_deref())?;
        // A database that is down must delay nothing, but a wrong file will not mend itself.
        match &store {
            Some(file @ Location::File(_)) => drop(Store::create(file)?),
            Some(Location::Git(_)) => {
                let cause = "a controller reads its store all the time, so that cannot be in git";
                return Err(Failure::bad_input(cause));
            }
            Some(Location::Postgres(_)) | None => {}
        }
        self.artifacts.create()?;
        benchfold_providers::restrict_destinations(self.allow_destination.clone());
        let shard = self.shard.clone().map_or(Shard::Unlabelled, Shard::Named);
        let cluster = Arc::new(self.cluster.connect()?.in_shard(shard));
        // This returns `Ok` only after a signal.
        self.run_replica(&cluster, &location, store.as_ref())?;
        tracing::info!("stopped");
        Ok(Exit::Success)
    }

    /// The default in PostgreSQL. It differs by namespace and shard, which may share a database.
    fn log_name(&self) -> String {
        match (&self.cluster.namespace, &self.shard) {
            (None, None) => "default".to_owned(),
            (None, Some(shard)) => format!("shard.{shard}"),
            (Some(namespace), None) => format!("namespace.{namespace}"),
            (Some(namespace), Some(shard)) => format!("namespace.{namespace}.shard.{shard}"),
        }
    }

    fn run_replica(
        &self,
        cluster: &Arc<Cluster>,
        location: &LogLocation,
        store: Option<&Location>,
    ) -> Result<()> {
        let monitor = Monitor::new(self.metrics_listen.is_some());
        if let Some(address) = self.metrics_listen {
            serve_metrics(address, &monitor).map_err(|error| {
                Failure::failed(format!("cannot serve metrics on {address}: {error}"))
            })?;
        }
        let Some(identity) = cluster.identity(self.cluster.namespace.as_deref())? else {
            return Ok(());
        };
        let waiter = Arc::new(LogWaiter::new(cluster.clone(), monitor.clone()));
        // Check the login now, or a standby would find a wrong password only as it takes over.
        if let LogLocation::Postgres(url) = location {
            let checked = PostgresLog::check(url, Some(waiter.clone()));
            checked.or_else(|error| waiter.ignore_if_interrupted(error))?;
        }
        let mut leadership = None;
        if self.leader_elect || matches!(location, LogLocation::Postgres(_)) {
            let candidate = self.candidate(cluster);
            let Some(won) = candidate.campaign(cluster, || monitor.set_ready(true)) else {
                return Ok(());
            };
            tracing::info!("leading");
            won.on_loss(cluster.interrupter());
            leadership = Some(won);
        }
        monitor.set_leader();
        let term = LeaderTerm {
            listen: &self.listen,
            commit_url: self.commit_url.commit_url.as_ref(),
            store,
            leadership: leadership.as_ref(),
            monitor: &monitor,
            waiter: &waiter,
        };
        // The log is closed when this returns, and so before the Lease is handed over.
        let result = self.lead(cluster, location, &identity.to_string(), &term);
        match leadership.as_ref().and_then(|it| it.successor()) {
            Some(successor) => Err(Failure::failed(format!(
                "{successor:?} has taken the Lease over; start again to stand by"
            ))),
            None => result,
        }
    }

    fn candidate(&self, cluster: &Cluster) -> Candidate {
        let host = Facts::of_this_host().hostname.unwrap_or_default();
        Candidate {
            namespace: self.cluster.namespace_in(cluster).to_owned(),
            lease: (self.shard.as_ref())
                .map_or("benchfold".to_owned(), |it| format!("benchfold-{it}")),
            // A restarted container has the same identity, so it takes its Lease back at once.
            identity: format!("{host}_{}", std::process::id()),
        }
    }

    fn lead(
        &self,
        cluster: &Arc<Cluster>,
        location: &LogLocation,
        world: &str,
        term: &LeaderTerm,
    ) -> Result<()> {
        let backend = || self.backend(cluster, location, term.store);
        match location {
            LogLocation::Folder(folder) => {
                let open =
                    || SledLog::open_or_set_aside(folder, world, |log| self.open_runner(log));
                match term.waiter.retry_while_full(open)? {
                    Some((runner, _)) => term.run(runner, backend),
                    None => Ok(()),
                }
            }
            LogLocation::Postgres(url) => {
                let (waiter, open) = (term.waiter.clone(), |log| self.open_runner(log));
                match PostgresLog::open_or_set_aside(url, world, Some(waiter), open) {
                    Ok(runner) => term.run(runner, backend),
                    Err(error) => Ok(term.waiter.ignore_if_interrupted(error)?),
                }
            }
        }
    }

    fn open_runner<L: Log>(&self, log: L) -> Result<Runner<Controller, L>, LogError> {
        Ok(Runner::open(log, Utc::now())?.retaining(self.retention.retention()))
    }

    fn backend<'a>(
        &self,
        cluster: &'a Arc<Cluster>,
        location: &LogLocation,
        store: Option<&Location>,
    ) -> Result<WithStore<KubernetesBackend<'a>, Controller>> {
        let namespace = self.cluster.namespace.as_deref();
        tracing::info!(
            shard = self.shard,
            "watching {} of {}, with the log in {location}",
            cluster::describe_scope(namespace),
            cluster.server(),
        );
        store.inspect(|store| tracing::info!("storing results in {store}"));
        let options = PodOptions {
            agent_image: self.agent_image.clone().filter(|it| !it.is_empty()),
            artifacts: self.artifacts.create()?,
        };
        if let Some(storage) = options.artifacts.clone() {
            tracing::info!("keeping artifacts in {}", storage.location());
            std::thread::spawn(move || {
                loop {
                    artifacts::prune(&storage);
                    std::thread::sleep(PRUNE_INTERVAL);
                }
            });
        }
        let policy = Policy {
            store: store.is_some(),
            agent: options.agent_image.as_ref().map(|_| AgentKind::InPod),
            artifacts: options
                .artifacts
                .as_ref()
                .map(|it| it.location().to_string()),
            ..self.policy.policy()
        };
        let backend = KubernetesBackend::start(cluster, namespace, policy, self.watch_workloads);
        let backend = backend.with_options(options);
        let (deliver, describe) = (backend.deliverer(), nodes::describer(Arc::clone(cluster)));
        Ok(WithStore::new(backend, store.cloned(), deliver, describe)?)
    }
}

fn serve_metrics(address: SocketAddr, monitor: &Monitor) -> io::Result<()> {
    let socket = TcpListener::bind(address)?;
    tracing::info!("serving metrics at http://{}/metrics", socket.local_addr()?);
    benchfold_web::spawn(socket, monitor.routes(), std::future::pending())
}
