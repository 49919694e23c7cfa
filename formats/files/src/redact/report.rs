//! Redacts the objects that a report is made of. The rules are those of an export, except that a
//! report must label each number, so it keeps builds, cells, metrics and units. It also keeps
//! suites, branches, testbeds and commits, which are names.

use std::collections::BTreeSet;

use benchfold_events::{Check, CommonStatus, Fingerprint, Judgement, Metric, Object, Parser};
use benchfold_machine::as_text;
use regex::{Captures, regex};
use serde_json::{Value, json};

use super::messages::redact_message;
use super::rules::{Rule, walk};
use super::{HIDDEN, Redactor, metric_names, values_of};

/// Redacts a Run and its BenchmarkJobs, a lone BenchmarkJob, or an Analysis.
#[derive(Default)]
pub struct ReportRedactor {
    redactor: Redactor,
    axes: BTreeSet<String>,
    names_metrics_by_command: bool,
}

impl ReportRedactor {
    /// Redacts `object`; pass a Run before its BenchmarkJobs. Returns `None` only if a rule gives a
    /// value that its field cannot hold.
    pub fn redact(&mut self, object: &Object) -> Option<Object> {
        self.learn_object(object);
        let mut value = json!(object);
        walk(&mut value, "Object", &mut |rule, it| self.apply(rule, it));
        super::from_value(&value)
    }

    fn learn_object(&mut self, object: &Object) {
        self.redactor.messages.clear();
        object.common().inspect(|it| self.learn(&it.message));
        match object {
            Object::Run(run) => {
                if let Ok(spec) = run.spec.get().map(|it| &it.scenario) {
                    self.axes.extend(spec.cell_names().cloned());
                    (spec.all_steps()).for_each(|(it, _)| self.learn_parser(it.results.parser));
                }
                if let Some(status) = &run.status {
                    self.learn(&status.progress.failure_message);
                    self.learn_judgement(&status.judgement, &status.common);
                }
            }
            Object::BenchmarkJob(job) => {
                self.learn_parser(job.spec.get().ok().and_then(|it| it.results.parser));
                let attempts = job.status.iter().flat_map(|it| &it.attempts);
                (attempts.flat_map(|it| &it.end)).for_each(|end| self.learn(&end.message));
            }
            Object::Analysis(analysis) if let Some(status) = &analysis.status => {
                self.learn_judgement(&status.judgement, &status.common);
            }
            _ => {}
        }
    }

    fn learn_parser(&mut self, parser: Option<Parser>) {
        self.names_metrics_by_command |= parser == Some(Parser::Hyperfine);
    }

    fn learn(&mut self, message: &str) {
        self.learn_as(message, redact_message(message));
    }

    fn learn_as(&mut self, message: &str, redacted: String) {
        self.redactor.messages.insert(message.to_owned(), redacted);
    }

    fn learn_judgement(&mut self, judgement: &Judgement, common: &CommonStatus) {
        let (cause, nodes) = judgement.split_cause();
        let mut redacted_cause = redact_message(cause);
        for objective in &judgement.objectives {
            let name = &objective.name;
            let deciding = cause.strip_prefix(&format!("{name}: "));
            for check in objective.checks.iter().chain([&objective.worst]) {
                let redacted = self.redact_check_message(check);
                if deciding == Some(&check.message) {
                    redacted_cause = format!("{name}: {redacted}");
                }
                self.learn_as(&check.message, redacted);
            }
        }
        let (cause, redacted_cause) = (&judgement.verdict_cause, redacted_cause + nodes);
        self.learn_as(&judgement.node_warning, judgement.node_warning.clone());
        let start = common.message.strip_suffix(cause);
        if let Some(start) = start.and_then(|it| it.strip_suffix(": ")) {
            let redacted = format!("{}: {redacted_cause}", redact_message(start));
            self.learn_as(&common.message, redacted);
        }
        self.learn_as(cause, redacted_cause);
    }

    /// It holds only labels and numbers, but a missing value's cause may quote anything.
    fn redact_check_message(&self, check: &Check) -> String {
        let metric = self.redact_metric(&check.metric);
        let Some(rest) = check.message.strip_prefix(&check.metric) else {
            return format!("{metric} has the result {}", check.result);
        };
        let rest = redact_urls(&rest.replace(&check.unit.0, &redact_unit(&check.unit.0)));
        match rest.split_once(": ").filter(|_| check.value.is_none()) {
            Some((safe, _)) => format!("{metric}{safe}: {HIDDEN}"),
            None => metric + &rest,
        }
    }

    fn redact_metric(&self, name: &str) -> String {
        match self.names_metrics_by_command {
            true => redact_arguments(name),
            false => redact_name(name),
        }
    }

    fn apply(&mut self, rule: Rule, value: &mut Value) {
        match (rule, &mut *value) {
            (Rule::Metric, Value::String(name)) => *name = self.redact_metric(name),
            (Rule::Unit, Value::String(name)) => *name = redact_unit(name),
            (Rule::Place | Rule::RenderedPlace | Rule::Artifacts(_), _) => {}
            (Rule::Label, _) => redact_label(value),
            (Rule::Axis, _) => values_of(value).for_each(redact_label),
            (Rule::Parameters, Value::Object(parameters)) => {
                for (name, value) in parameters {
                    match self.axes.contains(name) {
                        true => redact_label(value),
                        false => *value = HIDDEN.into(),
                    }
                }
            }
            _ => self.redactor.apply(rule, value),
        }
    }
}

/// A metric's or a series' name, with only its first word and its ending if it holds a command or a URL.
pub fn redact_name(name: &str) -> String {
    // Spaces alone do not make a command, since benchmarks' names often have them.
    match name.contains(" -") || !Metric::is_plain_name(&name.replace(' ', "")) {
        true => redact_arguments(name),
        false => name.to_owned(),
    }
}

/// The same for a name that is known to hold a command.
pub fn redact_arguments(name: &str) -> String {
    match metric_names::split(name) {
        Some((start, part, end)) => format!("{start} {}{end}", pseudonym(part)),
        None => name.to_owned(),
    }
}

fn redact_label(value: &mut Value) {
    let text = as_text(value);
    let redacted = redact_urls(&text);
    if redacted != text {
        *value = redacted.into();
    }
}

fn redact_unit(name: &str) -> String {
    match Metric::is_plain_name(name) {
        true => name.to_owned(),
        false => pseudonym(name),
    }
}

/// Redacts each URL in `text` that has a user or a query, or is truncated and so may have one.
pub fn redact_urls(text: &str) -> String {
    let url = regex!(r"://\S*[@?…](\S*[^\s,)])?");
    let redact = |url: &Captures| format!("://{}", pseudonym(&url[0]));
    url.replace_all(text, redact).into_owned()
}

/// A hash and not a counter, since CI systems and `compare` match results by name across reports.
fn pseudonym(text: &str) -> String {
    format!("hidden-{:.8}", Fingerprint::of(text).to_string())
}
