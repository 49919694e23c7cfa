//! Bounds the requests in flight, so that what is slow holds up only its own kind.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use benchfold_events::Action;
use tokio::sync::Semaphore;

use crate::api::Fault;

/// Of one class of work, in one namespace.
const LANE_WIDTH: usize = 16;
/// Of one class of work, in all namespaces.
const CLASS_WIDTH: usize = 128;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Work that is slow for causes of its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    /// Passes through admission webhooks and quotas.
    CreateJob,
    /// Goes to a node, and can be of any length.
    ReadOutput,
    /// Goes to a metrics provider or a webhook.
    Query,
    Other,
}

#[derive(Default)]
pub(crate) struct Lanes {
    lanes: BTreeMap<(String, Class), Weak<Semaphore>>,
    classes: BTreeMap<Class, Arc<Semaphore>>,
}

/// The queues that an action has to pass, the narrower one first.
pub(crate) struct Lane([Arc<Semaphore>; 2]);

impl Lanes {
    pub(crate) fn of(&mut self, action: &Action) -> Lane {
        let class = match action {
            Action::CreateJob(_) | Action::CreateCustom(_) => Class::CreateJob,
            Action::ReadOutput(_) => Class::ReadOutput,
            Action::Query(_) | Action::Post(_) => Class::Query,
            _ => Class::Other,
        };
        let key = (action.namespace().to_owned(), class);
        let lane = self
            .lanes
            .get(&key)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                let lane = Arc::new(Semaphore::new(LANE_WIDTH));
                self.lanes.retain(|_, lane| lane.strong_count() > 0);
                self.lanes.insert(key, Arc::downgrade(&lane));
                lane
            });
        let all = self
            .classes
            .entry(class)
            .or_insert_with(|| Arc::new(Semaphore::new(CLASS_WIDTH)));
        Lane([lane, Arc::clone(all)])
    }
}

impl Lane {
    /// Does `work` when its turn has come.
    pub(crate) async fn run<T>(
        self,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let [lane, class] = &self.0;
        let turn = async { (lane.acquire().await, class.acquire().await) };
        let _permits = tokio::time::timeout(LONGEST_WAIT, turn)
            .await
            .map_err(|_| Fault::unknown("not sent: too many earlier requests are unanswered"))?;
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
        let mut lanes = Lanes::default();
        let mut lane = |namespace: &str| {
            let meta = Meta {
                namespace: namespace.to_owned(),
                ..Meta::default()
            };
            lanes.of(&Action::Get(meta.target(Kind::Job)))
        };
        let mut stuck = Vec::new();
        for _ in 0..2 * CLASS_WIDTH {
            let mut request = Box::pin(lane("slow").run(std::future::pending::<Result<(), _>>()));
            assert_eq!(
                tokio::task::unconstrained(&mut request).now_or_never(),
                None
            );
            stuck.push(request);
        }
        assert_eq!(lane("slow").run(async { Ok(()) }).now_or_never(), None);
        assert_eq!(
            lane("other").run(async { Ok(()) }).now_or_never(),
            Some(Ok(()))
        );
    }
}
