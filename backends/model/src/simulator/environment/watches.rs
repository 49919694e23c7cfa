//! Simulated watches. Each process has one for each kind, and each lags independently.

use std::collections::{BTreeMap, VecDeque};

use benchfold_core::Input;
use benchfold_events::{Event, Kind, Span, Time, Version};

use crate::simulator::{Fault, Pid, SimEvent, World};

#[derive(Default)]
pub(crate) struct Watch {
    /// A watch that is not open waits for a list, and misses all events.
    open: bool,
    queue: VecDeque<Event>,
    stalled_until: Time,
}

impl Watch {
    pub(crate) fn is_caught_up(&self) -> bool {
        self.open && self.queue.is_empty()
    }
}

impl World {
    fn watch(&mut self, pid: Pid, kind: Kind) -> Option<&mut Watch> {
        Some(&mut self.processes.get_mut(&pid)?.watches[kind as usize])
    }

    pub(crate) fn broadcast(&mut self, event: &Event) {
        // A warning goes through the watch of its subject's kind, so that it follows its subject.
        let (uid, kind) = match event {
            Event::Observed(object) => (object.meta().uid, object.kind()),
            Event::Removed { uid, kind, .. } => (*uid, *kind),
            Event::Warned(it) if let Some(subject) = self.history.object(it.subject) => {
                (it.subject, subject.kind())
            }
            _ => return,
        };
        if self.cluster.is_custom(uid) {
            return;
        }
        if let Some(events) = &mut self.watch_history {
            events.entry(kind).or_default().push(event.clone());
        }
        for pid in self.processes.keys().copied().collect::<Vec<_>>() {
            let copies = 1 + usize::from(self.maybe_inject(Fault::DuplicateEvents));
            self.enqueue(pid, kind, vec![event.clone(); copies]);
        }
    }

    fn enqueue(&mut self, pid: Pid, kind: Kind, events: Vec<Event>) {
        let Some(watch) = self.watch(pid, kind).filter(|watch| watch.open) else {
            return;
        };
        let was_empty = watch.queue.is_empty();
        watch.queue.extend(events);
        if was_empty {
            self.after_random(1, 30, SimEvent::Deliver(pid, kind));
        }
    }

    /// What a new watch begins with: all objects, and the latest warning about each.
    pub(crate) fn listing(&self, kind: Kind) -> Vec<Event> {
        let mut events = self.cluster.relist(kind);
        let warnings = self.history.warnings.values().filter(|warning| {
            let subject = self.cluster.object(warning.subject);
            subject.is_some_and(|subject| subject.kind() == kind)
                && !self.cluster.is_custom(warning.subject)
        });
        events.extend(warnings.cloned().map(Event::Warned));
        events
    }

    pub(crate) fn list(&mut self, pid: Pid, kind: Kind) {
        if self.is_active(Fault::Outage, "") {
            return self.after(Span::seconds(10), SimEvent::List(pid, kind));
        }
        if let Some(watch) = self.watch(pid, kind) {
            watch.open = true;
            self.enqueue(pid, kind, self.listing(kind));
        }
    }

    pub(crate) fn deliver(&mut self, pid: Pid, kind: Kind) {
        let (now, in_part, share) = (self.now, self.random.percent(20), self.random.next());
        let Some(watch) = self.watch(pid, kind).filter(|it| !it.queue.is_empty()) else {
            return;
        };
        if watch.stalled_until > now {
            let delay = Span::between(now, watch.stalled_until);
            return self.after(delay, SimEvent::Deliver(pid, kind));
        }
        let queued = watch.queue.len();
        let count = match in_part {
            true => 1 + (share % queued as u64) as usize,
            false => queued,
        };
        let events: Vec<_> = watch.queue.drain(..count).collect();
        if count < queued {
            self.after_random(1, 30, SimEvent::Deliver(pid, kind));
        }
        self.trace_delivery(pid, kind, &events);
        self.send_inputs(pid, events.into_iter().map(Input::Event).collect());
    }

    pub(crate) fn stall(&mut self, pid: Pid, kind: Kind, span: Span) {
        let until = self.now + span;
        if let Some(watch) = self.watch(pid, kind) {
            watch.stalled_until = watch.stalled_until.max(until);
        }
    }

    /// Drops what the watch has not delivered, and all that comes before the next list.
    pub(crate) fn break_watch(&mut self, pid: Pid, kind: Kind, span: Span) {
        if let Some(watch) = self.watch(pid, kind).filter(|watch| watch.open) {
            watch.open = false;
            watch.queue.clear();
            self.after(span, SimEvent::List(pid, kind));
        }
    }

    /// Lists a kind as it was at a random earlier time, and then repeats all events since.
    pub(crate) fn show_stale_view(&mut self, pid: Pid, kind: Kind) -> Option<()> {
        let history = self.watch_history.as_ref()?.get(&kind)?;
        let (past, since) = history.split_at(self.random.between(0, history.len() as u64) as usize);
        let (mut objects, mut version) = (BTreeMap::new(), Version(1));
        for event in past {
            match event {
                Event::Observed(object) => {
                    version = object.meta().version;
                    objects.insert(object.meta().uid, event);
                }
                Event::Removed {
                    uid, version: at, ..
                } => {
                    version = *at;
                    objects.remove(uid);
                }
                _ => {}
            }
        }
        let mut events = vec![Event::Listing(kind)];
        events.extend(objects.into_values().cloned());
        events.push(Event::Listed { kind, version });
        events.extend_from_slice(since);
        self.enqueue(pid, kind, events);
        Some(())
    }
}
