//! Metrics of the leader's loop.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::time::{Duration, Instant};

use benchfold_core::{ActionId, Entry, Log, Record, Time};
use benchfold_events::{Event, Outcome};
use benchfold_machine::Controller;
use chrono::Utc;
use prometheus::{Histogram, HistogramOpts, IntCounterVec, IntGauge, Opts};

use crate::{Monitor, lock, object_metrics, register};

const SCAN_INTERVAL: Duration = Duration::from_secs(1);
/// The object metrics scan every object, so they get at most 1/50 of the loop's time.
const SCAN_TIME_DIVISOR: u32 = 50;

/// Counts what the leader's loop does, and refreshes the object metrics.
pub struct LoopMetrics<'a> {
    monitor: &'a Monitor,
    events: IntCounterVec,
    actions: IntCounterVec,
    sync: Histogram,
    queue: IntGauge,
    in_flight: IntGauge,
    log_bytes: IntGauge,
    log_position: IntGauge,
    pending: BTreeMap<ActionId, String>,
    needs_scan: bool,
    next_scan: Instant,
    batch_started: Option<Instant>,
}

impl<'a> LoopMetrics<'a> {
    /// Registers the metrics with `monitor`. It panics if called twice for one monitor.
    pub fn new(monitor: &'a Monitor) -> Self {
        let registry = &monitor.0.registry;
        let gauge = |name, help| register(registry, IntGauge::new(name, help));
        let counter = |name, help, labels| {
            register(registry, IntCounterVec::new(Opts::new(name, help), labels))
        };
        let sync = HistogramOpts::new(
            "benchfold_sync_duration_seconds",
            "The time to fold, plan and store a batch.",
        );
        let sync = sync.buckets(vec![0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0]);
        Self {
            monitor,
            events: counter(
                "benchfold_events_total",
                "Changes of objects that were logged.",
                &["kind"][..],
            ),
            actions: counter(
                "benchfold_actions_total",
                "Requests that were answered.",
                &["action", "outcome"],
            ),
            sync: register(registry, Histogram::with_opts(sync)),
            queue: gauge(
                "benchfold_queue_depth",
                "The inputs that were waiting for the last batch.",
            ),
            in_flight: gauge("benchfold_actions_in_flight", "Unanswered requests."),
            log_bytes: gauge("benchfold_log_size_bytes", "What the log takes."),
            log_position: gauge("benchfold_log_position", "The next record's position."),
            pending: BTreeMap::new(),
            needs_scan: false,
            next_scan: Instant::now(),
            batch_started: None,
        }
    }

    /// When the loop should run a batch even without input, to refresh the object metrics.
    pub fn next_wakeup(&self) -> Option<Time> {
        let left = || self.next_scan.saturating_duration_since(Instant::now());
        self.needs_scan.then(|| Utc::now() + left())
    }

    /// Call it when the loop has taken a batch of this many inputs.
    pub fn begin_batch(&mut self, inputs: usize) {
        self.queue.set(inputs as i64);
        self.batch_started = Some(Instant::now());
    }

    /// Call it once the batch's `records` are stored.
    pub fn end_batch(
        &mut self,
        records: &[Record<Controller>],
        machine: &Controller,
        log: &impl Log,
        log_bytes: impl FnOnce() -> u64,
    ) {
        let shared = &self.monitor.0;
        if !shared.is_served {
            return;
        }
        let started = self.batch_started.take();
        if let Some(started) = started.filter(|_| !records.is_empty()) {
            self.sync.observe(started.elapsed().as_secs_f64());
        }
        records.iter().for_each(|record| self.count(&record.entry));
        self.in_flight.set(self.pending.len() as i64);
        self.log_position.set(log.end().0.cast_signed());
        self.log_bytes.set(log_bytes().cast_signed());
        self.monitor.set_ready(machine.is_synced());

        let now = Instant::now();
        if now >= self.next_scan {
            *lock(&shared.object_metrics) = object_metrics::collect(machine.objects()).into();
            self.next_scan = now + SCAN_INTERVAL.max(now.elapsed() * SCAN_TIME_DIVISOR);
            self.needs_scan = false;
        } else {
            self.needs_scan |= !records.is_empty();
        }
        // One more batch shows that the queue has emptied.
        self.needs_scan |= self.queue.get() > 0;
    }

    fn count(&mut self, entry: &Entry<Controller>) {
        let changed = match entry {
            Entry::Event(Event::Observed(object)) => object.kind(),
            Entry::Event(Event::Removed { kind, .. }) => *kind,
            Entry::Planned(decisions) => {
                let named = decisions.iter().map(|it| (it.id, variant_name(&it.action)));
                return self.pending.extend(named);
            }
            Entry::Reply { to, outcome } => {
                let outcome = match outcome {
                    Outcome::Refused(..) => "refused",
                    Outcome::Unknown { .. } => "unknown",
                    Outcome::Conflict => "conflict",
                    _ => "done",
                };
                let action = self.pending.remove(to).unwrap_or_default();
                return self.actions.with_label_values(&[&*action, outcome]).inc();
            }
            _ => return,
        };
        self.events.with_label_values(&[changed.to_string()]).inc();
    }
}

/// The name of an enum's variant. Formatting is stopped before it gets to the fields.
fn variant_name(value: &impl fmt::Debug) -> String {
    struct FirstPiece(String);
    impl Write for FirstPiece {
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            self.0.push_str(piece);
            Err(fmt::Error)
        }
    }
    let mut name = FirstPiece(String::new());
    let _ = write!(name, "{value:?}");
    name.0
}
