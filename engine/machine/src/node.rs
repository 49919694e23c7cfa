//! Plans a node: restores its labels once the Run that tuned it no longer needs it.
//!
//! All that this needs is stored on the node, so it works even if the Run is gone.

use benchfold_events::{Action, Claim, Kind, Node, NodePatch, Probe, ProbeResult};

use crate::inspect::has_released_nodes;
use crate::look_context::LookContext;
use crate::planner::Planner;

pub(crate) fn plan(planner: &mut Planner, node: &Node) {
    if let Some(claim) = node.claim()
        && is_released(planner, &claim)
    {
        let patch = NodePatch {
            profile: claim.before,
            claim: None,
        };
        planner.act(Action::Mark(node.meta.target(Kind::Node), Box::new(patch)));
    }
}

fn is_released(planner: &mut Planner, claim: &Claim) -> bool {
    if let Some(run) = planner.state.run(claim.uid) {
        return has_released_nodes(run);
    }
    // The Run may still exist: our view may be behind, or it may belong to another shard.
    let probes = vec![Probe::Run(claim.run.clone())];
    let context = LookContext::ClaimHolder(claim.uid);
    planner.state.is_removed(claim.uid)
        || (planner.look(&claim.namespace, probes, context))
            .is_ok_and(|results| results != [ProbeResult::Run(claim.uid)])
}
