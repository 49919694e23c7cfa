//! Runs work in a cluster, through the controller that runs there.

use std::sync::Arc;

use benchfold_events::{FieldPath, History, Kind, Run, Scenario, decode, keys};
use benchfold_kubernetes::{Cluster, LoneRun, RunSource, RunUpdate, apply, run_and_wait};
use benchfold_machine::{
    Experiment, literal_history, one_off_history, scope_of_run, spec_to_copy, spec_warnings,
};
use benchfold_manifest::SpecOverrides;
use itertools::Itertools;
use serde_json::json;

use super::progress::Progress;
use super::tracker::Tracker;
use super::{Observer, RunOutcome};
use crate::checkout;
use crate::failure::{Failure, Result};
use crate::flags::cluster::ClusterFlags;
use crate::input::work::WorkItem;
use crate::terminal::output;

/// Runs the items one after the other, until one is interrupted or cannot be followed.
pub(crate) fn run(
    items: &[WorkItem],
    history: impl Fn(&WorkItem) -> History,
    replaces: bool,
    flags: &ClusterFlags,
    observer: Observer,
) -> Result<RunOutcome> {
    let lone_run = |item: &WorkItem| {
        check(item, flags)?;
        let history = history(item);
        let named = item.branch(&history)?;
        let manifest = item.for_lone_run(&history)?.manifest;
        Ok::<_, Failure>(LoneRun {
            scenario: manifest.name,
            labels: manifest.labels,
            spec: manifest.spec,
            branch: branch(named, replaces)?,
            replaces: rule(replaces),
        })
    };
    let runs: Vec<_> = items.iter().map(lone_run).try_collect()?;
    let cluster = flags.connect()?;
    let (mut trackers, mut failure) = (Vec::new(), None);
    for (item, run) in items.iter().zip(&runs) {
        if cluster.is_interrupted() {
            break;
        }
        let namespace = item
            .manifest
            .namespace
            .as_ref()
            .or(flags.namespace.as_ref());
        let namespace = namespace.map_or(cluster.default_namespace(), String::as_str);
        // The Run has its own copy of a definition, so that another call cannot change it.
        for it in (item.dependencies.iter()).filter(|it| it.kind != Kind::AnalysisDefinition) {
            apply(&cluster, it.namespace.as_deref().unwrap_or(namespace), it)?;
        }
        match follow(&cluster, namespace, RunSource::Lone(run), observer) {
            Ok(tracker) => trackers.extend(tracker),
            Err(failure) if trackers.is_empty() => return Err(failure),
            Err(later) => {
                failure = Some(Failure::failed(later.message));
                break;
            }
        }
    }
    Ok(RunOutcome { trackers, failure })
}

/// Has a Scenario in the cluster run again or, if the flags change anything, runs a copy of it.
pub(crate) fn rerun(
    name: &str,
    overrides: &SpecOverrides,
    history: &History,
    replaces: bool,
    flags: &ClusterFlags,
) -> Result<RunOutcome> {
    let cluster = flags.connect()?;
    let namespace = (flags.namespace.as_deref()).unwrap_or(cluster.default_namespace());
    let tracker = if overrides.is_empty() && history.against.is_none() && !replaces {
        follow(
            &cluster,
            namespace,
            RunSource::Rerun(name, history),
            &mut |_| {},
        )?
    } else {
        let scenario = benchfold_kubernetes::scenario(&cluster, namespace, name)?;
        let run = copy(&scenario, overrides, history, replaces)?;
        follow(&cluster, namespace, RunSource::Lone(&run), &mut |_| {})?
    };
    Ok(RunOutcome {
        trackers: Vec::from_iter(tracker),
        failure: None,
    })
}

fn copy(
    scenario: &Scenario,
    overrides: &SpecOverrides,
    given: &History,
    replaces: bool,
) -> Result<LoneRun> {
    let name = &scenario.meta.name;
    let bad_input = |cause: String| Failure::bad_input(format!("Scenario {name}: {cause}"));
    let mut spec = spec_to_copy(scenario).map_err(bad_input)?;
    if spec.suspend {
        let cause = format!("Scenario {name} starts no Run until `suspend` is false");
        return Err(Failure::failed(cause));
    }
    let history = match overrides.is_empty() {
        true => given.clone(),
        false => one_off_history(&spec, overrides.names(), given.clone()),
    };
    let own = &mut Arc::make_mut(&mut spec).history;
    *own = Some(literal_history(&history).or(own.take().unwrap_or_default()));
    let mut spec = json!(spec);
    overrides.apply_to(&mut spec).map_err(bad_input)?;
    let experiment = decode(&spec, &FieldPath::spec())
        .and_then(|spec| Experiment::check(name, &Arc::new(spec)))
        .map_err(|error| bad_input(error.to_string()))?;
    for warning in spec_warnings(experiment.spec()) {
        output::note(format_args!("warning: Scenario {name}: {warning}"));
    }
    let named = (given.branch.clone()).or_else(checkout::branch);
    let labels = scenario.meta.labels.iter();
    Ok(LoneRun {
        scenario: name.clone(),
        // These are our own, such as its shard.
        labels: labels.map(|(key, it)| (key.into(), it.into())).collect(),
        spec,
        branch: branch(named, replaces)?,
        replaces: rule(replaces),
    })
}

/// Which earlier Runs a new one replaces. The jobs of one CI matrix differ in suite or testbed.
fn rule(replaces: bool) -> fn(&Run, &Run) -> bool {
    fn place(run: &Run) -> Option<(&str, &str, String, String)> {
        let (scope, scenario) = (scope_of_run(run), run.spec.get().ok()?.copy_of.as_ref()?);
        Some((
            scenario,
            run.meta.annotation(keys::BRANCH)?,
            scope.suite,
            scope.testbed,
        ))
    }
    match replaces {
        true => |new, earlier| place(new) == place(earlier),
        false => |_, _| false,
    }
}

/// Without a branch, `--replace` would cancel the Runs of other people's work.
fn branch(named: Option<String>, replaces: bool) -> Result<Option<String>> {
    match named.filter(|it| !checkout::NO_BRANCH.contains(&&**it)) {
        None if replaces => Err(Failure::bad_input(
            "--replace cancels the Runs of the same branch, and none is known; give --branch",
        )),
        // Two forks may call their branches alike.
        branch => Ok(branch.map(|branch| match checkout::pull_request() {
            Some(number) => format!("{branch} (#{number})"),
            None => branch,
        })),
    }
}

fn check(item: &WorkItem, flags: &ClusterFlags) -> Result<()> {
    let (kind, root) = (item.manifest.kind, FieldPath::default());
    let error = match (&item.manifest.namespace, &flags.namespace) {
        _ if kind != Kind::Scenario => root.field("kind").error(format!(
            "in a cluster, `run` takes only Scenarios; use `kubectl apply` for this {kind}"
        )),
        (Some(own), Some(given)) if own != given => {
            let path = root.field("metadata").field("namespace");
            path.error(format!("`{own}` differs from --namespace {given}"))
        }
        _ => return Ok(()),
    };
    Err(item.bad_input(&error))
}

fn follow(
    cluster: &Cluster,
    namespace: &str,
    source: RunSource,
    observer: Observer,
) -> Result<Option<Tracker>> {
    let mut progress: Option<Progress> = None;
    let report = |update: RunUpdate| match (update, &progress) {
        (RunUpdate::Note(note), Some(progress)) => progress.print_line(note),
        (RunUpdate::Note(note), None) => output::note(note),
        (RunUpdate::Observed(object), _) => {
            let start = || Progress::new(object.meta().uid);
            let progress = progress.get_or_insert_with(start);
            progress.observe(object);
            progress.tracker.run().into_iter().for_each(&mut *observer);
        }
    };
    let result = run_and_wait(cluster, namespace, source, report);
    let tracker = progress.map(|it| it.tracker);
    Ok(result.map(|()| tracker)?)
}
