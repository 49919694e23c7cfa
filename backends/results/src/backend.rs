//! Gives any backend a results store.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use benchfold_core::{ActionId, Backend, Batch, Input, Machine, Task, Time};
use benchfold_events::{
    Action, AlertList, Event, Kind, Outcome, RunRecord, StoreRequest, Subscription, Uid,
};
use chrono::Utc;

use crate::error::{Result, StoreError};
use crate::location::Location;
use crate::runs::RunContext;
use crate::store::Store;

/// How often the store is asked whether anyone has written to it.
const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// Series go stale without any write.
const REFRESH_INTERVAL: Duration = Duration::from_secs(600);

/// A backend that executes [`Action::Store`] on a thread of its own, and leaves all else to `inner`.
pub struct WithStore<B, M: Machine> {
    /// The backend that it wraps.
    pub inner: B,
    watches_alerts: bool,
    messages: Sender<Message>,
    deliver: Arc<dyn Fn(Input<M>) + Send + Sync>,
}

enum Message {
    Request(ActionId, Box<StoreRequest>),
    Watch(Uid, Subscription),
    Forget(Uid),
}

impl<B, M> WithStore<B, M>
where
    M: Machine<Event = Event, Action = Action, Outcome = Outcome> + 'static,
{
    /// `deliver` must have `inner` return an input from its next wait. `describe` is asked about
    /// each Run before it is written, and may fail for the time being.
    pub fn new(
        inner: B,
        location: Option<Location>,
        deliver: impl Fn(Input<M>) + Send + Sync + 'static,
        describe: impl FnMut(&RunRecord) -> Result<RunContext, String> + Send + 'static,
    ) -> Result<Self> {
        let (messages, inbox) = mpsc::channel();
        let deliver: Arc<dyn Fn(Input<M>) + Send + Sync> = Arc::new(deliver);
        if let Some(location) = location {
            let worker = Worker {
                location,
                store: None,
                watches: BTreeMap::new(),
                last_read: None,
                is_failing: false,
                deliver: Arc::clone(&deliver),
                describe,
            };
            let thread = std::thread::Builder::new().name("store".into());
            thread
                .spawn(move || worker.run(&inbox))
                .map_err(StoreError::unusable)?;
        }
        Ok(Self {
            inner,
            watches_alerts: true,
            messages,
            deliver,
        })
    }

    /// Reports no alerts to the machine, which then sends none and marks none as sent.
    #[must_use]
    pub fn without_alerts(self) -> Self {
        Self {
            watches_alerts: false,
            ..self
        }
    }
}

impl<B: Backend<M>, M> Backend<M> for WithStore<B, M>
where
    M: Machine<Event = Event, Action = Action, Outcome = Outcome>,
{
    fn wait(&mut self, deadline: Option<Time>) -> Option<Batch<M>> {
        let batch = self.inner.wait(deadline)?;
        for input in &batch.inputs {
            if let Input::Event(Event::Removed {
                kind: Kind::Scenario,
                uid,
                ..
            }) = input
            {
                self.messages.send(Message::Forget(*uid)).ok();
            }
        }
        Some(batch)
    }

    fn dispatch(&mut self, Task { id, action }: Task<M>) {
        let Action::Store(request) = action else {
            return self.inner.dispatch(Task { id, action });
        };
        if let StoreRequest::WatchAlerts(subject, subscription) = *request {
            // A watch is answered at once, as the store may be slow or down.
            (self.deliver)(Input::Reply(id, Outcome::Accepted));
            if self.watches_alerts {
                self.messages
                    .send(Message::Watch(subject, subscription))
                    .ok();
            }
        } else if self.messages.send(Message::Request(id, request)).is_err() {
            (self.deliver)(Input::Reply(id, unknown("there is no results store")));
        }
    }
}

fn unknown(cause: impl ToString) -> Outcome {
    Outcome::Unknown {
        cause: cause.to_string(),
        retry_after: None,
    }
}

struct Worker<M: Machine, D> {
    location: Location,
    store: Option<Store>,
    /// Each with the list that it was last given.
    watches: BTreeMap<Uid, (Subscription, Option<AlertList>)>,
    /// The revision at which all lists were read, and when.
    last_read: Option<(Option<i64>, Instant)>,
    is_failing: bool,
    deliver: Arc<dyn Fn(Input<M>) + Send + Sync>,
    describe: D,
}

impl<M, D> Worker<M, D>
where
    M: Machine<Event = Event, Outcome = Outcome>,
    D: FnMut(&RunRecord) -> Result<RunContext, String>,
{
    fn run(mut self, inbox: &Receiver<Message>) {
        loop {
            let first = match inbox.recv_timeout(POLL_INTERVAL) {
                Ok(message) => Some(message),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => return,
            };
            for message in first.into_iter().chain(inbox.try_iter()) {
                match message {
                    Message::Request(id, request) => {
                        let outcome = self.execute(*request).unwrap_or_else(unknown);
                        (self.deliver)(Input::Reply(id, outcome));
                    }
                    Message::Watch(subject, subscription) => {
                        self.watches.insert(subject, (subscription, None));
                        self.last_read = None;
                    }
                    Message::Forget(subject) => drop(self.watches.remove(&subject)),
                }
            }
            let failure = self.report_alerts().err();
            if let Some(error) = failure.as_ref().filter(|_| !self.is_failing) {
                tracing::warn!("cannot read the alerts: {error}");
            }
            self.is_failing = failure.is_some();
        }
    }

    /// A file is closed after each use, so that it is whole whenever someone copies it.
    fn with_store<T>(&mut self, work: impl Fn(&mut Store) -> Result<T>) -> Result<T> {
        // A connection that was idle may simply have been closed.
        let kept = self
            .store
            .take()
            .and_then(|mut store| Some((work(&mut store).ok()?, store)));
        let (result, store) = match kept {
            Some(both) => both,
            None => {
                let mut store = Store::create(&self.location)?;
                (work(&mut store)?, store)
            }
        };
        self.store = Some(store).filter(|_| matches!(self.location, Location::Postgres(_)));
        Ok(result)
    }

    fn execute(&mut self, request: StoreRequest) -> Result<Outcome> {
        match request {
            StoreRequest::Write(record) => {
                let context = (self.describe)(&record).map_err(StoreError::Unusable)?;
                let added = self.with_store(|store| {
                    store.write(Utc::now(), |it| it.add_run(&record, &context))
                })?;
                added
                    .notes
                    .iter()
                    .for_each(|note| tracing::warn!("Run {}: {note}", record.run));
            }
            StoreRequest::ReadBaselines(request) => {
                let wanted = request.series.iter().zip(request.values);
                let wanted = Vec::from_iter(
                    wanted.map(|(it, value)| (it.to_string(), it.unit.clone(), value)),
                );
                let without = request.without.as_deref();
                let read = |store: &mut Store| {
                    store.read(|it| it.baselines(&request.scope, &wanted, without))
                };
                return self.with_store(read).map(Outcome::Baselines);
            }
            StoreRequest::WatchAlerts(..) => {}
            StoreRequest::WriteInvestigation(scope, id, found) => self.with_store(|store| {
                store.write(Utc::now(), |it| {
                    it.record_investigation(&scope, &id, &found)
                })
            })?,
            StoreRequest::MarkSent(Subscription { recipient, .. }, id) => {
                self.with_store(|store| {
                    store.write(Utc::now(), |it| it.mark_sent(&id, &recipient))
                })?;
            }
        }
        Ok(Outcome::Accepted)
    }

    fn report_alerts(&mut self) -> Result {
        if self.watches.is_empty() {
            return Ok(());
        }
        let known = self
            .last_read
            .filter(|(_, time)| time.elapsed() < REFRESH_INTERVAL);
        let subscriptions = Vec::from_iter(self.watches.values().map(|(it, _)| it.clone()));
        let news = self.with_store(|store| {
            store.read(|reader| {
                let revision = reader.revision()?;
                if known.is_some_and(|(known, _)| known == revision) {
                    return Ok(None);
                }
                let lists = subscriptions
                    .iter()
                    .map(|it| reader.alert_list(it, Utc::now()));
                Ok(Some((revision, lists.collect::<Result<Vec<_>>>()?)))
            })
        })?;
        let Some((revision, lists)) = news else {
            return Ok(());
        };
        self.last_read = Some((revision, Instant::now()));
        for ((subject, (_, last)), list) in self.watches.iter_mut().zip(lists) {
            if last.replace(list.clone()).as_ref() != Some(&list) {
                (self.deliver)(Input::Event(Event::Alerts(*subject, Box::new(list))));
            }
        }
        Ok(())
    }
}
