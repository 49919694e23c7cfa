//! Judges a recorded Run again, by other objectives.

use benchfold_events::{
    Analysis, AnalysisStatus, Criteria, FieldError, FieldPath, Judgement, MetricResult, Objective,
    QueryStatus, Run,
};

use crate::experiment::Experiment;
use crate::judge::{self, Reference};
use crate::validation::criteria::{check_criteria, check_criteria_fit};

/// Judges a recorded Run again. It sends no queries: an objective gets the answers that the Run's
/// own `analysis` fetched, and only if it asks the same.
pub fn rejudge_run(
    criteria: &Criteria,
    run: &Run,
    results: &[MetricResult],
    analysis: Option<&Analysis>,
    reference: Reference,
) -> Result<Judgement, FieldError> {
    let spec = run
        .spec
        .get()
        .map_err(|cause| FieldPath::default().error(cause))?;
    let experiment = Experiment::check_structure(&spec.scenario)?.for_run(run);
    check_criteria(criteria, &FieldPath::spec())?;
    check_criteria_fit(criteria, Some(&spec.scenario), &FieldPath::spec())?;
    let recorded = analysis.and_then(|analysis| analysis.status.as_ref());
    let asking = criteria.objectives.iter().filter(|it| it.query.is_some());
    let queries = Vec::from_iter(asking.flat_map(|it| recorded_answers(it, recorded)));
    let results = results.to_vec();
    let judgement = judge::judge_run(criteria, run, &experiment, results, &queries, reference);
    let nodes = run.status.as_ref().map(|it| &it.judgement.node_warning);
    Ok(judgement.with_node_warning(nodes.cloned().unwrap_or_default()))
}

/// The `recorded` answers to the objective's query, or why they cannot be used.
fn recorded_answers(objective: &Objective, recorded: Option<&AnalysisStatus>) -> Vec<QueryStatus> {
    let answer = |query: &QueryStatus| QueryStatus {
        objective: objective.name.clone(),
        ..query.clone()
    };
    let criteria = recorded.and_then(|status| status.criteria.as_ref());
    let asked = (criteria.into_iter().flat_map(|it| &it.objectives))
        .filter(|it| (&it.provider, &it.query) == (&objective.provider, &objective.query));
    let nearest = asked.min_by_key(|it| {
        let reads_otherwise = (it.step != objective.step, it.reduce != objective.reduce);
        (reads_otherwise, it.name != objective.name)
    });
    let cause = match nearest {
        None => "the recorded Run did not ask this query, and a what-if sends none".to_owned(),
        Some(old) if old.step != objective.step => {
            "the recorded Run asked this query over the time of another `step`".to_owned()
        }
        Some(old) if old.reduce != objective.reduce => format!(
            "the log keeps the {} of the query's points and not the points, so `reduce: {}` cannot \
             be applied",
            old.reduce.unwrap_or_default(),
            objective.reduce.unwrap_or_default()
        ),
        Some(old) => {
            let all = recorded.into_iter().flat_map(|status| &status.queries);
            return (all.filter(|it| it.objective == old.name).map(answer)).collect();
        }
    };
    vec![answer(&QueryStatus {
        no_data: Some(format!("{cause}; run it again")),
        ..QueryStatus::default()
    })]
}
