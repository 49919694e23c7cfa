//! A Run's failed jobs, with those that failed in the same way as one.

use std::collections::BTreeMap;

use benchfold_events::{BenchmarkJob, Phase};
use benchfold_text::safe;
use regex::regex;

use super::Report;
use super::jobs::{artifacts, describe, reason_and_message, step};

/// The jobs of one step that failed with the same cause and output.
pub(crate) struct Failure<'a> {
    pub(crate) step: &'a str,
    first: String,
    more: usize,
    pub(crate) cause: String,
    /// The end of the first one's output, made [`safe`].
    pub(crate) output: String,
    /// Where the first one's output and files are.
    pub(crate) artifacts: Option<&'a str>,
}

impl Failure<'_> {
    /// As in `load (head), and 2 more like it`.
    pub(crate) fn title(&self) -> String {
        match self.more {
            0 => self.first.clone(),
            more => format!("{}, and {more} more like it", self.first),
        }
    }
}

/// For each job that failed, the index of the first that failed in the same way.
pub(super) fn group(jobs: &[BenchmarkJob]) -> Vec<Option<usize>> {
    let mut firsts = BTreeMap::new();
    let first = |index: usize| {
        let job = &jobs[index];
        let status = (job.status.as_ref()).filter(|it| it.common.phase == Phase::Failed)?;
        // Other numbers may be all that tells two errors apart.
        let time = regex!(r"(\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d([.,]\d+)?");
        let output = time.replace_all(&status.output_tail, "");
        let kind = (
            step(job),
            reason_and_message(&status.common),
            output.into_owned(),
        );
        Some(*firsts.entry(kind).or_insert(index))
    };
    (0..jobs.len()).map(first).collect()
}

impl Report {
    /// Whether the jobs that failed did so as part of its work: they tried a candidate, a cell or a
    /// load that does not run.
    pub(crate) fn expects_failures(&self) -> bool {
        self.status.common.phase == Phase::Succeeded
            && (self.spec.bisect.is_some() || self.spec.is_adaptive())
    }

    pub(crate) fn failures(&self) -> Vec<Failure<'_>> {
        let mut counts = BTreeMap::<usize, usize>::new();
        (self.failed_like.iter().flatten()).for_each(|it| *counts.entry(*it).or_default() += 1);
        let failure = |(first, count): (usize, usize)| {
            let job = &self.jobs[first];
            let status = job.status.as_ref()?;
            Some(Failure {
                step: step(job),
                first: describe(&self.spec, job),
                more: count - 1,
                cause: reason_and_message(&status.common),
                output: safe(&status.output_tail).trim_end().to_owned(),
                artifacts: artifacts(status),
            })
        };
        counts.into_iter().filter_map(failure).collect()
    }
}
