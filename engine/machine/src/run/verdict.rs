//! What follows a Run's last job: its Analysis, and a Profile to publish into.

use benchfold_events::{
    Action, Judgement, Kind, New, Object, Phase, Reason, Run, RunStatus, ScenarioSpec, Span,
    Verdict, keys,
};

use super::step::StepResult;
use crate::inspect::{analysis_name, are_jobs_settled, stop_request};
use crate::planner::Planner;
use crate::state::Request;
use crate::status::{Report, bounded};

/// How long a Run waits for an Analysis or Profile that cannot be created.
const PATIENCE: Span = Span::seconds(300);

/// Puts the verdict into `status`, unless the Run has been stopped.
pub(super) fn obtain(
    planner: &mut Planner,
    run: &Run,
    spec: &ScenarioSpec,
    status: &mut RunStatus,
) -> StepResult {
    let stopped = &mut status.progress.stopped;
    if spec.analysis.is_some() {
        *stopped = stopped.or(stop_request(run));
    }
    if stopped.is_none() {
        let running = |report| Report {
            phase: Phase::Running,
            ..report
        };
        status.judgement = judgement(planner, run, spec).map_err(running)?;
    }
    Ok(())
}

/// Returns the judgement, or what the Run still waits for.
fn judgement(planner: &mut Planner, run: &Run, spec: &ScenarioSpec) -> Result<Judgement, Report> {
    if let Some(name) = spec
        .profile
        .as_ref()
        .filter(|_| planner.state.profile_of(run).is_none())
    {
        // It has no owner, since a history outlives any one Run or Scenario.
        let new = child(run, name.clone(), Default::default());
        create(
            planner,
            Kind::Profile,
            name,
            Action::CreateProfile(Box::new(New {
                owner: None,
                labels: Default::default(),
                ..new
            })),
        )?;
    }
    let Some(spec) = &spec.analysis else {
        return Ok(Judgement::default());
    };
    let name = analysis_name(run);
    let analyzing = |message| Report::waiting(Reason::Analyzing, message);
    let status = match planner
        .state
        .named(Kind::Analysis, &run.meta.namespace, &name)
    {
        Some(Object::Analysis(analysis))
            if analysis.meta.owned_by(Kind::Run) == Some(run.meta.uid) =>
        {
            let refusal = planner
                .state
                .setback(analysis.meta.uid, &Request::WriteStatus);
            if let Some(it) = refusal.filter(|it| it.reason == Reason::InvalidSpec) {
                let cause = format!("Analysis {name} cannot store its status: {}", it.message);
                return Ok(unjudged(cause));
            }
            analysis.status.as_ref()
        }
        // The Analysis reads which jobs have succeeded from the stored status.
        _ if !are_jobs_settled(run) => None,
        _ => {
            let cause = create(
                planner,
                Kind::Analysis,
                &name,
                Action::CreateAnalysis(Box::new(child(run, name.clone(), spec.clone()))),
            )?;
            return Ok(unjudged(cause));
        }
    };
    match status.map(|status| (status, &status.standing)) {
        Some((status, standing)) if standing.phase.is_final() => Ok(status.judgement.clone()),
        Some((_, standing)) => Err(Report::waiting(
            standing.reason.unwrap_or(Reason::Analyzing),
            format!("Analysis {name}: {}", standing.message),
        )),
        None => Err(analyzing(format!("Analysis {name} is starting"))),
    }
}

fn unjudged(cause: String) -> Judgement {
    Judgement {
        verdict: Some(Verdict::Inconclusive),
        verdict_cause: bounded(cause),
        ..Judgement::default()
    }
}

fn child<S>(run: &Run, name: String, spec: S) -> New<S> {
    let scenario = run
        .meta
        .label(keys::SCENARIO)
        .map(|scenario| (keys::SCENARIO.to_owned(), scenario.to_owned()));
    let labels = scenario
        .into_iter()
        .chain([(
            keys::RUN.to_owned(),
            keys::label_value(&run.meta.name).into(),
        )])
        .collect();
    New {
        namespace: run.meta.namespace.clone(),
        name,
        labels,
        finalizers: Vec::new(),
        owner: Some(run.meta.as_owner(Kind::Run)),
        spec,
    }
}

/// Waits while it is being created. Gives the cause once that has been given up.
fn create(planner: &mut Planner, kind: Kind, name: &str, action: Action) -> Result<String, Report> {
    let report = match planner.setback(&Request::of(&action)) {
        None => Report::waiting(Reason::Analyzing, format!("{kind} {name} is starting")),
        Some(setback) => {
            let message = format!("cannot create {kind} {name}: {}", setback.message);
            if setback.is_hopeless() || setback.has_lasted(PATIENCE) {
                return Ok(message);
            }
            Report::waiting(setback.reason, message)
        }
    };
    planner.act(action);
    Err(report)
}
