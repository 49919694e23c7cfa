//! The guide that needs a cluster.

use crate::install::local_volume;
use crate::page::play;
use crate::support::cluster::{self, OwnCluster};
use crate::support::run;

/// It installs a controller for all namespaces, so it takes a cluster of its own.
#[test]
#[ignore = "needs a cluster"]
fn the_guide_for_a_team_plays_on_an_idle_node() {
    const IMAGE: &str = "benchfold.test/benchfold:1";
    let own = OwnCluster::start("manual", &[]);
    cluster::harness("load", &own.0, &[IMAGE, env!("CARGO_BIN_EXE_benchfold")]).unwrap();
    cluster::harness("image", &own.0, &["docker.io/library/busybox:1"]).unwrap();

    let config = own.0.join("kubeconfig");
    let volume = local_volume("any", &own.0.join("volume"));
    let mut kubectl = cluster::kubectl();
    kubectl
        .env("KUBECONFIG", &config)
        .args(["apply", "-f", "-"]);
    run(&mut kubectl, &volume.to_string()).unwrap();
    let variables = [("IMAGE", IMAGE), ("KUBECONFIG", config.to_str().unwrap())];
    play("docs/guides/run-it-for-a-team.md", &variables);
}
