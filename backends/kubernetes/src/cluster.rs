//! Finds a cluster as kubectl does, and holds its client, its runtime and the interrupt count.

use std::path::PathBuf;
use std::time::Duration;

use benchfold_events::{Kind, Object, Uid};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::Shard;
use crate::api::{Api, ApiError, ErrorKind, Resource, ResourceUrl, retry};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Which cluster to use. By default: the current context of `KUBECONFIG` or `~/.kube/config`, or
/// else the cluster that this process runs in.
#[derive(Clone, Debug, Default)]
pub struct ClusterOptions {
    /// A kubeconfig file to use instead.
    pub kubeconfig: Option<PathBuf>,
    /// A context to use instead.
    pub context: Option<String>,
}

/// Why a cluster could not be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ClusterError(pub(crate) String);

/// A client of one cluster.
pub struct Cluster {
    pub(crate) api: Api,
    pub(crate) runtime: Runtime,
    /// How many times we have been asked to stop.
    interrupts: watch::Sender<u32>,
    server: String,
    pub(crate) shard: Shard,
}

impl Cluster {
    /// Reads the configuration. No request is sent yet.
    pub fn new(options: &ClusterOptions) -> Result<Self, ClusterError> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .map_err(|error| ClusterError(format!("cannot start threads: {error}")))?;
        let mut config = runtime.block_on(load_config(options))?;
        // The machine decides on every retry, so that the log shows it.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        let url = config.cluster_url.to_string();
        let server = url.trim_end_matches('/').to_owned();
        let client = runtime
            .block_on(async { kube::Client::try_from(config) })
            .map_err(|error| ClusterError(format!("cannot use {server}: {error}")))?;
        Ok(Self {
            api: Api(client),
            runtime,
            interrupts: watch::Sender::new(0),
            server,
            shard: Shard::All,
        })
    }

    /// Restricts watches to the objects of `shard`, and labels new objects with it.
    #[must_use]
    pub fn in_shard(self, shard: Shard) -> Self {
        Self { shard, ..self }
    }

    /// The API server's URL.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The namespace of the context.
    pub fn default_namespace(&self) -> &str {
        self.api.0.default_namespace()
    }

    /// A function that interrupts whatever waits on this cluster, now or later.
    pub fn interrupter(&self) -> impl Fn() + Send + use<> {
        let interrupts = self.interrupts.clone();
        move || interrupts.send_modify(|count| *count += 1)
    }

    /// Whether there has been an interrupt.
    pub fn is_interrupted(&self) -> bool {
        *self.interrupts.borrow() > 0
    }

    /// The cluster's unique id: the UID of the namespace `kube-system` or, without the right to
    /// read that, of the namespace `own`. Retries while the API server is unavailable, and returns
    /// `None` if interrupted.
    pub fn identity(&self, own: Option<&str>) -> Result<Option<Uid>, ClusterError> {
        let read = async |name| {
            let url = ResourceUrl::all(Resource::NAMESPACES, None).named(name);
            retry(&self.server, || self.api.get(&url)).await
        };
        let read_uid = async {
            let namespace = match (read("kube-system").await, own) {
                (Err(error), Some(own)) if matches!(error.kind, ErrorKind::Refused(_)) => {
                    read(own).await?
                }
                (answer, _) => answer?,
            };
            let uid = namespace["metadata"]["uid"].as_str().and_then(Uid::parse);
            uid.ok_or_else(|| ApiError::unknown("the namespace has no UID"))
        };
        let server = &self.server;
        let uid = self.run_until_interrupted(read_uid).transpose();
        uid.map_err(|it| ClusterError(format!("cannot identify the cluster at {server}: {it}")))
    }

    /// The objects of `kind` that have the labels of `selector`, which may be empty.
    pub fn list(
        &self,
        kind: Kind,
        namespace: &str,
        selector: &str,
    ) -> Result<Vec<Object>, ClusterError> {
        let url = ResourceUrl::namespaced(kind, namespace).with_labels(selector);
        let listing = self.run_until_interrupted(self.api.list_objects(&url, kind));
        let listing = listing.unwrap_or_else(|| Err(ApiError::unknown("interrupted")));
        let (plural, server) = (kind.plural(), &self.server);
        let failed = |error| ClusterError(format!("cannot list {plural} at {server}: {error}"));
        Ok(listing.map_err(failed)?.objects)
    }

    /// Sleeps for `span`. Returns false if interrupted.
    pub fn pause(&self, span: Duration) -> bool {
        self.run_until_interrupted(async { tokio::time::sleep(span).await })
            .is_some()
    }

    pub(crate) fn run_until_interrupted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = self.interrupted(1) => None,
                done = work => Some(done),
            }
        })
    }

    /// Completes once there have been `times` interrupts.
    pub(crate) async fn interrupted(&self, times: u32) {
        let mut interrupts = self.interrupts.subscribe();
        // It cannot fail: we hold the sender.
        let _ = interrupts.wait_for(|count| *count >= times).await;
    }
}

async fn load_config(options: &ClusterOptions) -> Result<Config, ClusterError> {
    let kubeconfig_options = KubeConfigOptions {
        context: options.context.clone(),
        ..KubeConfigOptions::default()
    };
    let file = match &options.kubeconfig {
        Some(path) => Kubeconfig::read_from(path),
        None => Kubeconfig::read(),
    };
    // Whoever names a file or a context must not get another cluster because of a typing error.
    let is_named = options.kubeconfig.is_some()
        || options.context.is_some()
        || std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
    let config = match file {
        Ok(file) => Config::from_custom_kubeconfig(file, &kubeconfig_options).await,
        Err(error) if is_named => Err(error),
        Err(error) => Config::incluster().map_err(|_| error),
    };
    config.map_err(|error| {
        use kube::config::KubeconfigError::{LoadContext, Parse};
        ClusterError(match error {
            LoadContext(name) => format!("the kubeconfig has no context `{name}`"),
            // The lines after the first quote the file, with its tokens.
            Parse(_) => error.to_string().lines().take(1).collect(),
            _ => format!("no cluster to use: {error}; set KUBECONFIG, or give --kubeconfig"),
        })
    })
}
