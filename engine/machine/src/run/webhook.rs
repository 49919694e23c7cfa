//! Notifies a webhook of a finished Run, at least once.

use benchfold_events::{
    Action, Check, Grade, Judgement, Metric, Notification, Phase, Run, RunStatus, Span,
    WebhookRequest,
};

use super::conclusion;
use crate::inspect::{checks_in, has_regressed, pending_webhook, scenario_name};
use crate::planner::Planner;
use crate::state::RequestKey;
use crate::status::truncate_message;

/// How long after its end a Run keeps trying.
const RETRY_TIMEOUT: Span = Span::seconds(3600);

pub(super) fn notify(planner: &mut Planner, run: &Run, status: &mut RunStatus) {
    let Some(webhook) = pending_webhook(run) else {
        return;
    };
    let done = planner.state.notes(run.meta.uid).posted;
    if done {
        let message = String::new();
        status.notification = Some(Notification { done, message });
        return;
    }
    if let Some(backoff) = planner.backoff(&RequestKey::Post) {
        let done = status
            .completion_time
            .is_none_or(|end| backoff.last >= end + RETRY_TIMEOUT);
        let message = truncate_message(backoff.message.clone());
        status.notification = Some(Notification { done, message });
        if done {
            return;
        }
    }
    let scenario = scenario_name(run);
    planner.act(Action::Post(Box::new(WebhookRequest {
        namespace: run.meta.namespace.clone(),
        secret_name: webhook.secret_name.clone(),
        ca_bundle: webhook.ca_bundle.clone(),
        uid: run.meta.uid,
        run: run.meta.name.clone(),
        scenario: scenario.map(str::to_owned),
        phase: status.common.phase,
        reason: status.common.reason,
        verdict: status.judgement.verdict,
        regressed: has_regressed(status),
        message: match status.common.phase {
            Phase::Succeeded if !webhook.include_output => {
                conclusion::of_jobs(run, &status.progress).message + &verdict(&status.judgement)
            }
            _ => status.common.message.clone(),
        },
        include_output: webhook.include_output,
    })));
}

/// The verdict and its cause, without any text that came from a pod's output or from a provider.
fn verdict(judgement: &Judgement) -> String {
    let (Some(verdict), (cause, nodes)) = (judgement.verdict, judgement.split_cause()) else {
        return String::new();
    };
    let worst = judgement.objectives.iter().map(|it| it.worst.result).max();
    let deciding = judgement.objectives.iter().find_map(|objective| {
        let name = &objective.name;
        let check = checks_in(objective).find(|it| cause == format!("{name}: {}", it.message))?;
        Some(format!("{name}: {}", describe_check(check)))
    });
    let all_met = worst.is_some_and(|it| it <= Grade::Pass);
    match deciding.or(all_met.then(|| cause.to_owned())) {
        Some(cause) => format!("; verdict {verdict}: {cause}{nodes}"),
        None => format!("; verdict {verdict}{nodes}"),
    }
}

/// A metric's name and unit come from the output, so they are shown only if plain. The cause of
/// a missing value may quote anything, so it is left out.
fn describe_check(check: &Check) -> String {
    let metric = Some(check.metric.as_str()).filter(|it| Metric::is_plain_name(it));
    let metric = metric.unwrap_or("a metric");
    match check.message.strip_prefix(&check.metric) {
        _ if check.value.is_none() => format!("{metric} has no value"),
        Some(rest) if Metric::is_plain_name(&check.unit.0) => format!("{metric}{rest}"),
        _ => format!("{metric} has the result {}", check.result),
    }
}

#[cfg(test)]
mod tests {
    use benchfold_events::{MetricResult, Unit};
    use serde_json::json;

    use super::*;
    use crate::judge::Evidence;
    use crate::judge::scoring::judge;

    #[test]
    fn a_verdict_is_told_without_what_the_output_or_a_provider_gave() {
        let target = json!({"failure": {"greaterThan": {"fixedValue": 1}}});
        let criteria = json!({"objectives": [{"name": "a", "metric": "*", "target": target}]});
        let criteria = serde_json::from_value(criteria).unwrap();
        let told = |metric: &str, unit: &str, value, gap: Option<&str>| {
            let results = [MetricResult {
                metric: metric.to_owned(),
                unit: Unit(unit.to_owned()),
                samples: vec![value],
                ..MetricResult::default()
            }];
            let evidence = Evidence {
                results: &results,
                gaps: gap.map(|it| ("a", it.to_owned())).into_iter().collect(),
                ..Evidence::default()
            };
            verdict(&judge(&criteria, &evidence))
        };
        let fails = |describe_check: &str| format!("; verdict Fail: a: {describe_check}");
        let unnamed = fails("a metric is 4, which is above 1");
        assert_eq!(
            told("qps", "", 4.0, None),
            fails("qps is 4, which is above 1")
        );
        assert_eq!(told("curl (key=OUTPUT)", "", 4.0, None), unnamed);
        assert_eq!(told("OUTPUT is 1, which is OUTPUT", "", 4.0, None), unnamed);
        assert_eq!(
            told("qps", "a@OUTPUT", 4.0, None),
            fails("qps has the result Fail")
        );
        assert_eq!(
            told("a b", "", 1.0, None),
            "; verdict Pass: every objective is met"
        );
        assert_eq!(
            told("qps", "", 1.0, Some("OUTPUT")),
            "; verdict Inconclusive: a: a has no value"
        );
    }
}
