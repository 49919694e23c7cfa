//! Hides possible secrets in a report that others will read.

use benchfold_events::{MetricResult, Object};
use benchfold_files::ReportRedactor;

use super::Report;
use super::results::key;

impl Report {
    /// A copy with secrets hidden. `None` only if hiding gives a field a value of the wrong type.
    pub(crate) fn hidden(&self, with_earlier: bool) -> Option<Self> {
        let mut redactor = ReportRedactor::default();
        let mut hidden = match redactor.redact(&self.object)? {
            Object::Run(run) => {
                let jobs = self.jobs.iter().cloned().map(Box::new);
                let jobs = jobs.map(|job| match redactor.redact(&Object::BenchmarkJob(job))? {
                    Object::BenchmarkJob(job) => Some(*job),
                    _ => None,
                });
                let jobs = jobs.collect::<Option<_>>()?;
                let earlier = self.earlier.iter().filter(|_| with_earlier).cloned();
                let earlier =
                    earlier.map(|run| match redactor.redact(&Object::Run(run.into()))? {
                        Object::Run(run) => Some(*run),
                        _ => None,
                    });
                Self::from_parts(*run, jobs, earlier.collect::<Option<_>>()?)
            }
            Object::BenchmarkJob(job) => Self::from_job(*job),
            Object::Analysis(analysis) => Self::from_analysis(*analysis),
            _ => return None,
        };
        // Of these, only names and bounds are shown.
        hidden.objectives.clone_from(&self.objectives);
        hidden.selection = self.selection.clone();
        hidden.failed_like.clone_from(&self.failed_like);
        hidden.is_hidden = !self.has_same_labels(&hidden) || !self.has_same_text(&hidden);
        Some(hidden)
    }

    fn has_same_labels(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&MetricResult, &MetricResult)| key(a) == key(b) && a.unit == b.unit;
        let results = self.status.summary.results.iter();
        results.zip(&other.status.summary.results).all(is_same)
    }

    fn has_same_text(&self, other: &Self) -> bool {
        let text = |report: &Self| {
            let failures = report.failures().into_iter();
            let mut text = Vec::from_iter(failures.flat_map(|it| [it.cause, it.output]));
            let unmet = super::verdict::unmet(&report.status.judgement);
            text.extend(unmet.iter().map(|check| check.message.clone()));
            text.push(report.outcome(""));
            text.push(report.status.judgement.verdict_cause.clone());
            text
        };
        text(self) == text(other)
    }
}
