//! JUnit XML: a suite for each Run, with a case for each step, each check and the verdict.

use benchfold_events::{Grade, Phase, Verdict};
use benchfold_text::{safe, safe_line};
use itertools::Itertools;
use maud::{Markup, html};

use super::text;
use crate::Exit;
use crate::data::jobs::{self, reason_and_message};
use crate::data::results::label;
use crate::data::{Report, verdict};

struct Case {
    group: &'static str,
    name: String,
    outcome: Outcome,
    message: String,
    detail: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Passed,
    /// An objective was missed.
    Failure,
    /// The work did not get done.
    Error,
    /// It did not run, or the data cannot tell.
    Skipped,
}

pub(crate) fn document(reports: &[Report]) -> String {
    let suites = html! { testsuites { @for report in reports { "\n" (suite(report)) } "\n" } };
    // XML cannot represent these two characters.
    let suites = suites.0.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{suites}")
}

fn suite(report: &Report) -> Markup {
    let cases = Vec::from_iter(step_cases(report).into_iter().chain(check_cases(report)));
    let count = |outcome| cases.iter().filter(|it| it.outcome == outcome).count();
    // CI systems track a case by its name, so the Run's name must not be part of it.
    let name = safe_line(report.meta().scenario_name());
    let seconds = report.elapsed().map(|it| it.as_millis() as f64 / 1e3);
    let start = report.status.start_time.map(|it| it.format("%FT%T"));
    html! {
        testsuite name=(name) tests=(cases.len()) failures=(count(Outcome::Failure))
            errors=(count(Outcome::Error)) skipped=(count(Outcome::Skipped))
            time=[seconds] timestamp=[start]
        {
            @for case in &cases {
                @let (message, detail) = (safe_line(&case.message), safe(&case.detail));
                "\n  "
                testcase classname={ (name) "." (case.group) } name=(safe_line(&case.name)) {
                    @match case.outcome {
                        Outcome::Passed => system-out { (message) },
                        Outcome::Failure => failure message=(message) { (detail) },
                        Outcome::Error => error message=(message) { (detail) },
                        Outcome::Skipped => skipped message=(message) {},
                    }
                }
            }
            "\n  " system-out { (safe(text::summary(report))) } "\n"
        }
    }
}

fn step_cases(report: &Report) -> Vec<Case> {
    let (spec, failures) = (&report.spec, report.failures());
    let steps = spec.setup.iter().chain(&spec.steps).chain(&spec.teardown);
    let steps = steps.map(|step| {
        let counts = !report.expects_failures();
        let failures = Vec::from_iter(failures.iter().filter(|it| it.step == step.name && counts));
        let jobs = report.jobs.iter().filter(|it| jobs::step(it) == step.name);
        let mut phases = jobs.filter_map(jobs::common_status).map(|it| it.phase);
        let has_run = report.status.common.phase == Phase::Succeeded
            || phases.any(|phase| phase == Phase::Succeeded);
        let (outcome, message) = match failures.first() {
            Some(first) => (Outcome::Error, first.cause.clone()),
            None if has_run => (Outcome::Passed, String::new()),
            None => (Outcome::Skipped, "none of its jobs succeeded".to_owned()),
        };
        let detail = failures.iter();
        let detail = detail.map(|it| format!("{}: {}\n{}\n", it.title(), it.cause, it.output));
        Case {
            group: "steps",
            name: step.name.clone(),
            outcome,
            message,
            detail: detail.collect(),
        }
    });
    let completion = Case {
        group: "run",
        name: "completion".to_owned(),
        outcome: match report.status.common.phase {
            Phase::Succeeded => Outcome::Passed,
            Phase::Failed | Phase::Cancelled => Outcome::Error,
            Phase::Pending | Phase::Running => Outcome::Skipped,
        },
        message: report.outcome(&report.title()),
        detail: reason_and_message(&report.status.common),
    };
    steps.chain([completion]).collect()
}

/// A check fails its case only if the verdict is Fail too, since a total score may forgive it.
fn check_cases(report: &Report) -> Vec<Case> {
    let judgement = &report.status.judgement;
    let (mut cases, has_failed) = (Vec::new(), judgement.verdict == Some(Verdict::Fail));
    for objective in &judgement.objectives {
        cases.extend(verdict::checks(objective).map(|check| {
            let cell = label(&check.parameters, check.build.as_deref());
            let parts = [&objective.name, &check.step, &check.metric, &cell];
            Case {
                group: "objectives",
                name: parts.iter().filter(|part| !part.is_empty()).join(" "),
                outcome: match check.result {
                    Grade::Fail if has_failed => Outcome::Failure,
                    Grade::NoData if check.lacks_value() => Outcome::Failure,
                    Grade::NoData => Outcome::Skipped,
                    _ => Outcome::Passed,
                },
                message: format!("{}: {}", check.result, check.message),
                detail: check.message.clone(),
            }
        }));
        if has_failed && objective.left_out > 0 {
            let message = format!(
                "{} more checks failed; the Run's status had no room for them, and what they \
                 were made from is gone",
                objective.left_out
            );
            cases.push(Case {
                group: "objectives",
                name: format!("{} (the rest)", objective.name),
                outcome: Outcome::Failure,
                detail: message.clone(),
                message,
            });
        }
    }
    cases.extend(report.bisection().map(|it| Case {
        group: "run",
        name: "bisection".to_owned(),
        outcome: match report.exit() {
            Exit::Success => Outcome::Passed,
            Exit::Finding => Outcome::Failure,
            _ => Outcome::Skipped,
        },
        message: it.conclusion(),
        detail: it.conclusion(),
    }));
    cases.extend(judgement.verdict.map(|verdict| Case {
        group: "run",
        name: "verdict".to_owned(),
        outcome: match verdict {
            Verdict::Pass | Verdict::Warning => Outcome::Passed,
            Verdict::Fail => Outcome::Failure,
            Verdict::Inconclusive if judgement.unmeasured => Outcome::Error,
            Verdict::Inconclusive => Outcome::Skipped,
        },
        message: format!("{verdict}: {}", judgement.verdict_cause),
        detail: judgement.verdict_cause.clone(),
    }));
    cases
}
