//! A node's life: once the Run that tuned it has no more use for it, put its labels back.
//!
//! All that this takes stands on the node, so it holds whatever became of the Run.

use benchfold_events::{Action, Claim, Kind, Marks, Node, Probe, Sight};

use crate::inspect::has_released_nodes;
use crate::look_context::LookContext;
use crate::planner::Planner;

pub(crate) fn plan(planner: &mut Planner, node: &Node) {
    if let Some(claim) = node.claim()
        && is_released(planner, &claim)
    {
        let marks = Marks {
            profile: claim.before,
            claim: None,
        };
        planner.act(Action::Mark(node.meta.target(Kind::Node), Box::new(marks)));
    }
}

fn is_released(planner: &mut Planner, claim: &Claim) -> bool {
    if let Some(run) = planner.state.run(claim.uid) {
        return has_released_nodes(run);
    }
    // Our view may be behind, or the Run another shard's.
    let probe = Probe::Run(claim.run.clone());
    planner.state.is_removed(claim.uid)
        || planner
            .look(
                &claim.namespace,
                vec![probe],
                LookContext::ClaimHolder(claim.uid),
            )
            .is_ok_and(|sights| sights != [Sight::Run(claim.uid)])
}
