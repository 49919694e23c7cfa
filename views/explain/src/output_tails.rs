//! How the output of each attempt of a BenchmarkJob ended.

use std::collections::BTreeMap;

use benchfold_events::{Attempt, BenchmarkJobStatus};
use serde::Serialize;

/// By the attempt's number, from 1. A status alone may not tell whose output it quotes.
#[derive(Default)]
pub(crate) struct Outputs(BTreeMap<Option<usize>, String>);

#[derive(Serialize)]
pub(crate) struct Tail {
    pub(crate) attempt: Option<usize>,
    pub(crate) tail: String,
}

impl Outputs {
    pub(crate) fn read(&mut self, attempt: usize, tail: &str) {
        if !tail.is_empty() {
            self.0.insert(Some(attempt), tail.to_owned());
        }
    }

    /// Of several pods, a status quotes the one that failed. A recording has nothing else.
    pub(crate) fn see(&mut self, before: Option<&BenchmarkJobStatus>, now: &BenchmarkJobStatus) {
        let has_ended = |attempt: &&Attempt| attempt.end.is_some();
        let has_begun_anew = |before: &&BenchmarkJobStatus| {
            (before.attempts.first().zip(now.attempts.first())).is_some_and(|(a, b)| a.job != b.job)
        };
        if before.filter(has_begun_anew).is_some() {
            self.0.clear();
        }
        let before = before.filter(|it| !has_begun_anew(it));
        if now.output_tail == before.map_or("", |it| &it.output_tail) {
            return;
        }
        let known = before.map_or(0, |it| it.attempts.iter().filter(has_ended).count());
        let mut failed = ((1..).zip(&now.attempts).skip(known))
            .filter(|(_, it)| it.end.as_ref().is_some_and(|end| end.reason.is_some()));
        let attempt = failed.next().filter(|_| failed.next().is_none());
        (self.0).insert(attempt.map(|it| it.0), now.output_tail.clone());
    }

    pub(crate) fn tails(&self) -> impl Iterator<Item = Tail> {
        let tail = |(attempt, tail): (&Option<usize>, &String)| Tail {
            attempt: *attempt,
            tail: tail.clone(),
        };
        self.0.iter().map(tail)
    }
}
