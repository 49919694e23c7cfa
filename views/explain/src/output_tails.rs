//! The last lines of output of each attempt of a BenchmarkJob.

use std::collections::BTreeMap;

use benchfold_events::{Attempt, BenchmarkJobStatus};
use serde::Serialize;

/// By attempt number, from 1. The key is `None` where a status does not reveal the attempt.
#[derive(Default)]
pub(crate) struct OutputTails(BTreeMap<Option<usize>, String>);

#[derive(Serialize)]
pub(crate) struct OutputTail {
    pub(crate) attempt: Option<usize>,
    pub(crate) tail: String,
}

impl OutputTails {
    pub(crate) fn insert(&mut self, attempt: usize, tail: &str) {
        if !tail.is_empty() {
            self.0.insert(Some(attempt), tail.to_owned());
        }
    }

    /// Takes the tail from a new status, which wins over a read: of several pods, it quotes the one
    /// that failed. In a recording, statuses are the only source.
    pub(crate) fn update(&mut self, before: Option<&BenchmarkJobStatus>, now: &BenchmarkJobStatus) {
        let has_ended = |attempt: &&Attempt| attempt.end.is_some();
        let was_restarted = |before: &&BenchmarkJobStatus| {
            (before.attempts.first().zip(now.attempts.first())).is_some_and(|(a, b)| a.job != b.job)
        };
        if before.filter(was_restarted).is_some() {
            self.0.clear();
        }
        let before = before.filter(|it| !was_restarted(it));
        if now.output_tail == before.map_or("", |it| &it.output_tail) {
            return;
        }
        let known = before.map_or(0, |it| it.attempts.iter().filter(has_ended).count());
        let mut failed = ((1..).zip(&now.attempts).skip(known))
            .filter(|(_, it)| it.end.as_ref().is_some_and(|end| end.reason.is_some()));
        let attempt = failed.next().filter(|_| failed.next().is_none());
        (self.0).insert(attempt.map(|it| it.0), now.output_tail.clone());
    }

    pub(crate) fn tails(&self) -> impl Iterator<Item = OutputTail> {
        (self.0.clone().into_iter()).map(|(attempt, tail)| OutputTail { attempt, tail })
    }
}
