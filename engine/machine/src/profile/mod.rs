//! Plans a Profile: publishes finished Runs into it, polls its queries, and rates its indicators.
//!
//! Runs never write to the Profile, so no update is lost to a conflict or a crash.

pub(crate) mod declared;
mod levels;
mod publish;

use benchfold_events::{
    Answer, HistoryPoint, Kind, Object, Profile, ProfileSpec, ProfileStatus, Publisher, Reason,
    Reduce, Run, Span, Status, Uid, keys,
};
use itertools::Itertools;

use crate::inspect::{copy_of, is_run_finished, profile_name_of, profile_name_of_run};
use crate::judge::baseline::source_of;
use crate::planner::Planner;
use crate::provider::QueryRequest;
use crate::query;
use crate::state::State;
use crate::status::{Health, Report, truncate_to};
use crate::validation::valid_spec;
use publish::{Publication, entry};

const QUERY: &str = "query";
const DECLARED: &str = "declared";
const DEFAULT_INTERVAL: Span = Span::seconds(60);

pub(crate) fn plan(planner: &mut Planner, profile: &Profile) {
    if profile.meta.deleting.is_some() {
        return;
    }
    let fresh = ProfileStatus::default();
    let stored = profile.status.as_ref().unwrap_or(&fresh);
    let mut status = stored.clone();
    // Runs are published even while the spec is invalid, so that a mistake in it loses no history.
    let no_spec = ProfileSpec::default();
    let valid = valid_spec(profile, declared::check_profile);
    let spec = valid.as_ref().map_or(&no_spec, |spec| spec);
    let by_workload = declared::by_workload(planner.state, profile, spec);
    let declared = Vec::from_iter(spec.indicators.iter().chain(by_workload.iter().flatten()));
    let is_unreadable = valid.is_err() || by_workload.is_err();
    let kept = stored.indicators.iter().filter(|_| is_unreadable);
    let names = declared.iter().map(|it| it.name.as_str());
    let names = names.chain(kept.map(|it| it.name.as_str())).collect_vec();

    drop_former_publishers(planner, profile, &mut status);
    publish_runs(planner.state, profile, &names, &mut status);
    let refusal = accept(planner.state, profile, &names, &mut status).err();
    if valid.is_ok() {
        poll(planner, profile, spec, &mut status);
    }
    let problem = levels::update(planner, spec, &declared, &mut status);

    let report = match (&valid, refusal.or(by_workload.as_ref().err().cloned())) {
        (Err(cause), _) => Report::ended(Reason::InvalidSpec, cause),
        (_, Some(cause)) => Report::running_with(Reason::InvalidSpec, cause),
        _ => problem
            .unwrap_or_else(|| Report::running(format!("indicators: {}", status.indicators.len()))),
    };
    let health = Health {
        is_available: valid.is_ok(),
        is_progressing: false,
        is_degraded: report.reason.is_some(),
    };
    status.common = report.with_health(health, &stored.common, &profile.meta, planner.now);
    if status != *stored {
        let status = Status::Profile(Box::new(status));
        planner.write_status(Kind::Profile, &profile.meta, status);
    }
}

pub(crate) fn awaits_publication(state: &State, run: &Run) -> bool {
    state.profile_of(run).is_some_and(|profile| {
        profile.meta.deleting.is_none() && is_unpublished(state, profile.status.as_ref(), run)
    })
}

/// Whether another Run of its Scenario may be about to change the baseline.
pub(crate) fn has_unpublished_runs(state: &State, run: &Run) -> bool {
    let scenario = run.meta.owned_by(Kind::Scenario);
    let mut siblings = scenario.into_iter().flat_map(|it| state.children(it));
    siblings.any(|it| matches!(it, Object::Run(it) if awaits_publication(state, it)))
}

fn publisher_of(run: &Run) -> Publisher {
    Publisher {
        source: source_of(run),
        uid: run.meta.owned_by(Kind::Scenario).unwrap_or(run.meta.uid),
        last_run: run.spec.get().map_or(0, |spec| spec.number),
        left_out: 0,
    }
}

/// Whether the Scenario or standalone Run is there, and has not turned to another Profile.
fn still_publishes(state: &State, uid: Uid, profile: &str) -> Option<bool> {
    state.object(uid).map(|object| match object {
        Object::Scenario(scenario) if scenario.spec.get().is_err() => true,
        _ => profile_name_of(object) == Some(profile),
    })
}

fn is_unpublished(state: &State, status: Option<&ProfileStatus>, run: &Run) -> bool {
    let new = publisher_of(run);
    let mut known = status.into_iter().flat_map(|status| &status.publishers);
    // One without jobs may have ended before its Scenario knew of it. Its number is then used again.
    let has_jobs = run.status.iter().any(|it| it.progress.total > 0);
    is_run_finished(run)
        && has_jobs
        && copy_of(run).is_none()
        && profile_name_of_run(run).and_then(|profile| still_publishes(state, new.uid, profile))
            == Some(true)
        && known.all(|known| known.uid != new.uid || known.last_run < new.last_run)
}

/// It waits for an earlier Run to end, or for a deleted Scenario of the same name to be dropped.
fn must_wait(state: &State, profile: &Profile, status: &ProfileStatus, run: &Run) -> bool {
    let new = publisher_of(run);
    let is_before = |other: &Run| {
        let known = publisher_of(other);
        known.uid == new.uid && known.last_run < new.last_run
    };
    let mut known = status.publishers.iter();
    known.any(|known| known.source == new.source && known.uid != new.uid)
        || runs_of(state, profile)
            .any(|other| other.status.is_some() && !is_run_finished(other) && is_before(other))
}

fn drop_former_publishers(planner: &mut Planner, profile: &Profile, status: &mut ProfileStatus) {
    status.publishers.retain(|Publisher { source, uid, .. }| {
        let stays = still_publishes(planner.state, *uid, &profile.meta.name);
        let is_unseen = stays.is_none() && !planner.state.is_removed(*uid);
        if let Some((kind, name)) = source.split_once('/').filter(|_| is_unseen) {
            let kind = match kind {
                "run" => Kind::Run,
                _ => Kind::Scenario,
            };
            planner.get(kind, &profile.meta.namespace, name, *uid);
        }
        stays.unwrap_or(is_unseen)
    });
    let publishers = status.publishers.iter().map(|it| it.source.as_str());
    let sources = Vec::from_iter(publishers.chain([QUERY, DECLARED]));
    status
        .indicators
        .retain(|it| sources.contains(&&*it.source));
}

fn runs_of<'a>(state: &'a State, profile: &'a Profile) -> impl Iterator<Item = &'a Run> {
    let runs = state.runs_in(&profile.meta.namespace);
    runs.filter(|run| profile_name_of_run(run) == Some(&profile.meta.name))
}

fn publish_runs(state: &State, profile: &Profile, wanted: &[&str], status: &mut ProfileStatus) {
    let runs = runs_of(state, profile).filter(|run| {
        is_unpublished(state, Some(status), run) && !must_wait(state, profile, status, run)
    });
    for run in runs.sorted_by_key(|run| publisher_of(run).last_run) {
        let mut publisher = publisher_of(run);
        if run.spec.get().is_ok_and(|spec| spec.one_off) {
            let mut known = status.publishers.iter();
            let known = known.find(|known| known.source == publisher.source);
            publisher.left_out = known.map_or(0, |known| known.left_out);
        } else if let Some(publication) = Publication::of(state, run, wanted) {
            publication.merge_into(&mut status.indicators);
            publisher.left_out = publication.left_out;
        }
        status.publishers.retain(|it| it.source != publisher.source);
        status.publishers.push(publisher);
    }
    status.publishers.sort_by(|a, b| a.source.cmp(&b.source));
}

fn accept(
    state: &State,
    profile: &Profile,
    wanted: &[&str],
    status: &mut ProfileStatus,
) -> Result<(), String> {
    let name = profile.meta.annotation(keys::ACCEPT);
    let Some(name) = name.filter(|it| status.accepted.as_deref() != Some(it)) else {
        return Ok(());
    };
    let run = runs_of(state, profile).find(|run| run.meta.name == name && is_run_finished(run));
    let publication = run.and_then(|run| Publication::of(state, run, wanted));
    let Some(publication) = publication.filter(|it| !it.indicators.is_empty()) else {
        return Err(format!(
            "cannot accept {name}: no finished Run of that name has results for this Profile"
        ));
    };
    publication.accept_in(&mut status.indicators);
    status.accepted = Some(name.to_owned());
    Ok(())
}

fn poll(planner: &mut Planner, profile: &Profile, spec: &ProfileSpec, status: &mut ProfileStatus) {
    let queries = || spec.indicators.iter().filter(|it| it.query.is_some());
    (status.indicators)
        .retain(|known| known.source != QUERY || queries().any(|it| it.name == known.name));
    let answers = &planner.state.notes(profile.meta.uid).answers;
    for indicator in &spec.indicators {
        let (Some(provider), Some(text)) = (&indicator.provider, &indicator.query) else {
            continue;
        };
        let known = entry(&mut status.indicators, &indicator.name, QUERY);
        let answered = answers.get(&indicator.name);
        match answered {
            Some((time, Answer::Value(value)))
                if known.history.last().is_none_or(|last| last.time < *time) =>
            {
                known.history.push(HistoryPoint {
                    time: *time,
                    value: *value,
                    run: None,
                });
                known.message.clear();
            }
            Some((_, Answer::NoData(cause))) => known.message = truncate_to(cause.clone(), 300),
            _ => {}
        }
        let interval = indicator.interval.unwrap_or(DEFAULT_INTERVAL);
        let namespace = &profile.meta.namespace;
        let delay = planner.state.ingestion_delay(namespace, provider);
        known.ingestion_delay = Some(delay);
        let last = answered
            .map(|it| it.0)
            .or(known.history.last().map(|it| it.time));
        if last.is_none_or(|last| planner.has_waited(last + delay, interval)) {
            let end = delay.before(planner.now);
            let request = QueryRequest {
                id: indicator.name.clone(),
                provider,
                text,
                names: query::variables(&profile.meta, None, &Default::default()),
                window: (interval.before(end), end),
                reduce: indicator.reduce.unwrap_or(Reduce::Last),
            };
            match request.send(planner, namespace) {
                Ok(Answer::NoData(message)) | Err(Some(Report { message, .. })) => {
                    known.message = truncate_to(message, 300)
                }
                Ok(Answer::Value(_)) | Err(None) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests;
