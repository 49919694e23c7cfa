//! Limits concurrent actions by class and namespace, so that slow ones delay only their own class.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use benchfold_events::Action;
use tokio::sync::Semaphore;

use crate::api::{ApiError, ApiResult};

/// Concurrent actions of one class in one namespace.
const MAX_PER_NAMESPACE: usize = 16;
/// Concurrent actions of one class in all namespaces.
const MAX_PER_CLASS: usize = 128;
const QUEUE_TIMEOUT: Duration = Duration::from_secs(60);

/// Actions are grouped by what can make them slow.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ActionClass {
    /// Passes through admission webhooks and quotas.
    CreateJob,
    /// Goes to a node, and can be of any length.
    ReadOutput,
    /// Goes to the nodes, and to a storage that may be down.
    SaveArtifacts,
    /// Goes to a metrics provider or a webhook.
    Query,
    Other,
}

#[derive(Default)]
pub(crate) struct Limiter {
    per_namespace: BTreeMap<(String, ActionClass), Weak<Semaphore>>,
    per_class: BTreeMap<ActionClass, Arc<Semaphore>>,
}

/// The semaphores that an action must acquire: its namespace's, then its class's.
pub(crate) struct Queue([Arc<Semaphore>; 2]);

impl Limiter {
    /// How many requests to the API server wait for their turn, not counting the creates of Jobs.
    pub(crate) fn backlog(&self) -> usize {
        let queues = self
            .per_namespace
            .iter()
            .filter(|(key, _)| key.1 == ActionClass::Other);
        queues
            .map(|(_, it)| it.strong_count().saturating_sub(MAX_PER_NAMESPACE))
            .sum()
    }

    pub(crate) fn queue_for(&mut self, action: &Action) -> Queue {
        let class = match action {
            Action::CreateJob(_) | Action::CreateCustom(_) => ActionClass::CreateJob,
            Action::ReadOutput(_) => ActionClass::ReadOutput,
            Action::SaveArtifacts(_) => ActionClass::SaveArtifacts,
            Action::Query(_) | Action::Post(_) | Action::PostAlert(_) => ActionClass::Query,
            _ => ActionClass::Other,
        };
        let key = (action.namespace().to_owned(), class);
        let existing = self.per_namespace.get(&key).and_then(Weak::upgrade);
        let queue = existing.unwrap_or_else(|| {
            let queue = Arc::new(Semaphore::new(MAX_PER_NAMESPACE));
            self.per_namespace.retain(|_, it| it.strong_count() > 0);
            self.per_namespace.insert(key, Arc::downgrade(&queue));
            queue
        });
        let new = || Arc::new(Semaphore::new(MAX_PER_CLASS));
        let all = self.per_class.entry(class).or_insert_with(new);
        Queue([queue, Arc::clone(all)])
    }
}

impl Queue {
    pub(crate) async fn run<T>(self, work: impl Future<Output = ApiResult<T>>) -> ApiResult<T> {
        let [queue, class] = &self.0;
        let permits = async { (queue.acquire().await, class.acquire().await) };
        let _permits = tokio::time::timeout(QUEUE_TIMEOUT, permits)
            .await
            .map_err(|_| ApiError::unknown("not sent: too many earlier requests are unanswered"))?;
        work.await
    }
}

#[cfg(test)]
mod tests {
    use benchfold_events::{Kind, Meta};
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_stuck_namespace_holds_up_only_itself() {
        let mut limiter = Limiter::default();
        let mut queue = |namespace: &str| {
            let meta = Meta {
                namespace: namespace.to_owned(),
                ..Meta::default()
            };
            limiter.queue_for(&Action::Get(meta.target(Kind::Job)))
        };
        let mut stuck = Vec::new();
        for _ in 0..2 * MAX_PER_CLASS {
            let mut request = Box::pin(queue("slow").run(std::future::pending::<Result<(), _>>()));
            assert_eq!(
                tokio::task::unconstrained(&mut request).now_or_never(),
                None
            );
            stuck.push(request);
        }
        assert_eq!(queue("slow").run(async { Ok(()) }).now_or_never(), None);
        assert_eq!(
            queue("other").run(async { Ok(()) }).now_or_never(),
            Some(Ok(()))
        );
    }
}
