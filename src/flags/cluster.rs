//! The flags that choose a cluster and a namespace, as kubectl's do.

use std::path::PathBuf;

use benchfold_kubernetes::{Cluster, ClusterOptions};

use crate::failure::Result;
use crate::terminal::signals;

#[derive(clap::Args)]
pub(crate) struct ClusterFlags {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The namespace to work in [default: the manifest's, or the context's]
    #[arg(short, long, value_name = "NAME", value_parser = namespace)]
    pub(crate) namespace: Option<String>,
}

impl ClusterFlags {
    /// `--namespace`, or else the context's.
    pub(crate) fn namespace_in<'a>(&'a self, cluster: &'a Cluster) -> &'a str {
        (self.namespace.as_deref()).unwrap_or(cluster.default_namespace())
    }

    pub(crate) fn selects_cluster(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    /// Creates a client, and makes signals interrupt its waits.
    pub(crate) fn connect(&self) -> Result<Cluster> {
        let cluster = Cluster::new(&ClusterOptions {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
        })?;
        let interrupt = cluster.interrupter();
        signals::listen(move |_| interrupt())?;
        Ok(cluster)
    }
}

pub(crate) fn describe_scope(namespace: Option<&str>) -> String {
    namespace.map_or("all namespaces".to_owned(), |it| format!("namespace {it}"))
}

/// The API server lists an invalid namespace as an empty one, so a typo would go unnoticed.
pub(crate) fn namespace(text: &str) -> Result<String, &'static str> {
    dns_label(text, 63)
        .ok_or("a namespace has 1 to 63 lower-case letters, digits and inner hyphens")
}

/// Validates a shard's name, which becomes a label's value and a part of objects' names.
pub(crate) fn shard_name(text: &str) -> Result<String, &'static str> {
    dns_label(text, 40).ok_or("a shard has 1 to 40 lower-case letters, digits and inner hyphens")
}

fn dns_label(text: &str, max_length: usize) -> Option<String> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_valid = text.chars().all(is_allowed) && text.trim_matches('-') == text;
    ((1..=max_length).contains(&text.len()) && is_valid).then(|| text.to_owned())
}
