//! Runs work in a cluster, through the controller that runs there.

use benchfold_events::{Kind, Place};
use benchfold_kubernetes::{Cluster, News, Wanted, apply, run_scenario};

use super::Ran;
use super::progress::Progress;
use super::tracker::Subject;
use crate::failure::Failure;
use crate::flags::cluster::ClusterFlags;
use crate::flags::set::Settings;
use crate::input::work::Item;
use crate::terminal::output;

/// Runs the items one after the other, until one is interrupted or cannot be followed.
pub(super) fn run(items: &[Item], flags: &ClusterFlags) -> Result<Ran, Failure> {
    items.iter().try_for_each(|item| check(item, flags))?;
    let cluster = flags.connect()?;
    let (mut subjects, mut failure) = (Vec::new(), None);
    for item in items.iter().take_while(|_| !cluster.is_interrupted()) {
        let manifest = &item.manifest;
        let namespace = manifest.namespace.as_deref().or(flags.namespace.as_deref());
        for companion in item.companions.iter() {
            let namespace = companion.namespace.as_deref().or(namespace);
            let namespace = namespace.unwrap_or(cluster.default_namespace());
            apply(&cluster, namespace, companion)?;
        }
        match follow(&cluster, namespace, Wanted::Manifest(manifest)) {
            Ok(subject) => subjects.extend(subject),
            Err(failure) if subjects.is_empty() => return Err(failure),
            Err(later) => {
                failure = Some(Failure::failed(later.message));
                break;
            }
        }
    }
    Ok(Ran {
        subjects,
        wanted: items.len(),
        failure,
    })
}

/// Runs a Scenario that is in the cluster once more.
pub(super) fn rerun(name: &str, settings: &Settings, flags: &ClusterFlags) -> Result<Ran, Failure> {
    let scenario = Wanted::Existing(name, &settings.set);
    let subject = follow(&flags.connect()?, flags.namespace.as_deref(), scenario)?;
    Ok(Ran {
        subjects: Vec::from_iter(subject),
        wanted: 1,
        failure: None,
    })
}

fn check(item: &Item, flags: &ClusterFlags) -> Result<(), Failure> {
    let refuse = |place: Place, cause: String| Err(item.refuse(&place.problem(cause)));
    match (&item.manifest.namespace, &flags.namespace) {
        _ if item.manifest.kind != Kind::Scenario => refuse(
            Place::default().field("kind"),
            format!(
                "in a cluster, `run` takes only Scenarios; use `kubectl apply` for this {}",
                item.manifest.kind
            ),
        ),
        (Some(own), Some(given)) if own != given => refuse(
            Place::default().field("metadata").field("namespace"),
            format!("`{own}` differs from --namespace {given}"),
        ),
        _ => Ok(()),
    }
}

fn follow(
    cluster: &Cluster,
    namespace: Option<&str>,
    wanted: Wanted,
) -> Result<Option<Subject>, Failure> {
    let namespace = namespace.unwrap_or(cluster.default_namespace());
    let mut progress: Option<Progress> = None;
    let ended = run_scenario(cluster, namespace, wanted, |news| match (news, &progress) {
        (News::Note(note), Some(progress)) => progress.say(note),
        (News::Note(note), None) => output::note(note),
        (News::Observed(object), _) => {
            let start = || Progress::new(Subject::new(object.meta().uid));
            progress.get_or_insert_with(start).observe(object);
        }
    });
    let subject = progress.map(Progress::finish);
    Ok(ended.map(|()| subject)?)
}
