//! Creates a Run's Profile and its Analysis, and waits for the verdict.

use benchfold_events::{
    Action, AnalysisStatus, Judgement, Kind, New, Object, Phase, Reason, Run, RunStatus,
    ScenarioSpec, Span, Verdict,
};

use super::step::StepResult;
use crate::inspect::{analysis_name, are_jobs_settled, stop_request};
use crate::names;
use crate::planner::Planner;
use crate::state::RequestKey;
use crate::status::{Report, truncate_message};

/// How long a Run waits for an Analysis or Profile that cannot be created.
const CREATE_TIMEOUT: Span = Span::seconds(300);

/// Puts the verdict into `status`, unless the Run has been stopped.
pub(super) fn await_judgement(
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

fn judgement(planner: &mut Planner, run: &Run, spec: &ScenarioSpec) -> Result<Judgement, Report> {
    let state = planner.state;
    if let (Some(name), None) = (&spec.profile, state.profile_of(run)) {
        // It has no owner, since a history outlives any one Run or Scenario.
        let new = New {
            owner: None,
            ..names::new_child(&run.meta, Kind::Run, name.clone(), [], Default::default())
        };
        let action = Action::CreateProfile(Box::new(new));
        create(planner, Kind::Profile, name, action)?;
    }
    let Some(spec) = &spec.analysis else {
        return Ok(Judgement::default());
    };
    let name = analysis_name(run);
    let status = match state.named(Kind::Analysis, &run.meta.namespace, &name) {
        Some(Object::Analysis(analysis))
            if analysis.meta.owned_by(Kind::Run) == Some(run.meta.uid) =>
        {
            let refusal = state.backoff(analysis.meta.uid, &RequestKey::WriteStatus);
            if let Some(it) = refusal.filter(|it| it.reason == Reason::InvalidSpec) {
                let cause = format!("Analysis {name} cannot store its status: {}", it.message);
                return Ok(inconclusive(cause));
            }
            analysis.status.as_ref()
        }
        // The Analysis reads which jobs have succeeded from the stored status.
        _ if !are_jobs_settled(run) => None,
        _ => {
            let labels = names::run_labels(&run.meta);
            let new = names::new_child(&run.meta, Kind::Run, name.clone(), labels, spec.clone());
            let action = Action::CreateAnalysis(Box::new(new));
            return create(planner, Kind::Analysis, &name, action).map(inconclusive);
        }
    };
    match status {
        Some(status) if status.common.phase.is_final() => Ok(status.judgement.clone()),
        Some(AnalysisStatus { common, .. }) => Err(Report::waiting(
            common.reason.unwrap_or(Reason::Analyzing),
            format!("Analysis {name}: {}", common.message),
        )),
        None => Err(Report::waiting(
            Reason::Analyzing,
            format!("Analysis {name} is starting"),
        )),
    }
}

fn inconclusive(cause: String) -> Judgement {
    Judgement {
        verdict: Some(Verdict::Inconclusive),
        verdict_cause: truncate_message(cause),
        ..Judgement::default()
    }
}

/// `Err` is the wait for the object, and `Ok` the cause once it has been given up.
fn create(planner: &mut Planner, kind: Kind, name: &str, action: Action) -> Result<String, Report> {
    let report = match planner.backoff(&RequestKey::of(&action)) {
        None => Report::waiting(Reason::Analyzing, format!("{kind} {name} is starting")),
        Some(backoff) => {
            let message = format!("cannot create {kind} {name}: {}", backoff.message);
            if backoff.is_permanent() || backoff.has_failed_for(CREATE_TIMEOUT) {
                return Ok(message);
            }
            Report::waiting(backoff.reason, message)
        }
    };
    planner.act(action);
    Err(report)
}
