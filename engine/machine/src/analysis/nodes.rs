//! Finds out whether builds that are compared ran on different kinds of node.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{Probe, ProbeResult, Run, Stage};
use itertools::Itertools;

use crate::experiment::Experiment;
use crate::look_context::LookContext;
use crate::planner::Planner;

/// The most nodes that are read. Any others count as unknown.
const MAX_NODES: usize = 100;

pub(super) struct AwaitingRead;

/// What to add to the verdict. It is empty if the builds shared their nodes, or one kind of node.
pub(super) fn warning(
    planner: &mut Planner,
    run: &Run,
    experiment: &Experiment,
) -> Result<String, AwaitingRead> {
    let state = planner.state;
    let measured = run.status.iter().map(|it| &it.progress);
    let measured = measured.flat_map(|it| it.succeeded.iter().chain(it.measured.iter()));
    let slots = measured.filter_map(|index| experiment.slot(index));
    let mut ran_on = Vec::new();
    // A server of the setup is measured too.
    for slot in
        slots.filter(|it| it.stage == Stage::Trial || it.stage == Stage::Setup && it.step.service)
    {
        let nodes_at = |index| Some(&state.last_job_status(run.meta.uid, index)?.nodes[..]);
        let theirs = experiment.partner_jobs(&slot).next().and_then(nodes_at);
        let pair = theirs.zip(nodes_at(slot.index)).map(<[_; 2]>::from);
        ran_on.extend(pair.filter(|[a, b]| a != b && !a.is_empty() && !b.is_empty()));
    }
    let nodes = BTreeSet::from_iter(ran_on.iter().flatten().copied().flatten());
    let nodes = Vec::from_iter(nodes.into_iter().take(MAX_NODES));
    if nodes.is_empty() {
        return Ok(String::new());
    }
    let probes = nodes.iter().map(|it| Probe::Node((*it).clone())).collect();
    let results = match planner.look(&run.meta.namespace, probes, LookContext::Nodes(&nodes)) {
        Ok(results) => results,
        Err(None) => return Err(AwaitingRead),
        // A verdict does not wait for this.
        Err(Some(_)) => &[],
    };
    let kinds = nodes.into_iter().zip(results);
    let kinds = BTreeMap::from_iter(kinds.filter_map(|(node, result)| match result {
        ProbeResult::Node(kind) => Some((node, kind)),
        _ => None,
    }));
    let kinds_of = |nodes: &[String]| -> Option<BTreeSet<_>> {
        nodes.iter().map(|it| kinds.get(it)).collect()
    };
    let pairs = Vec::from_iter(ran_on.iter().map(|[a, b]| kinds_of(a).zip(kinds_of(b))));
    let mixed = pairs.iter().flatten().find(|(a, b)| a != b);
    let what = match mixed {
        Some((a, b)) => {
            let both = a.union(b).take(3).map(|it| format!("({it})")).join(" and ");
            format!("different kinds of node, {both}")
        }
        None if pairs.contains(&None) => "different nodes, whose kinds cannot be read".to_owned(),
        None => return Ok(String::new()),
    };
    let compared = if experiment.spec.is_adaptive() {
        "trials"
    } else {
        "builds"
    };
    Ok(format!("the {compared} ran on {what}"))
}
