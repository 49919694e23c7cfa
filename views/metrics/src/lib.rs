//! The controller's Prometheus metrics and its liveness and readiness probes (`--metrics-listen`).

mod loop_metrics;
mod object_metrics;
mod watchdog;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{IntGauge, IntGaugeVec, Opts, Registry, TEXT_FORMAT, TextEncoder};

pub use loop_metrics::LoopMetrics;
pub use watchdog::Watchdog;

const STUCK: &str = "the loop is stuck\n";

/// The state behind the probes and the metrics. Clones share it.
#[derive(Clone)]
pub struct Monitor(Arc<Shared>);

struct Shared {
    is_served: bool,
    registry: Registry,
    leader: IntGauge,
    log_writable: IntGauge,
    is_ready: AtomicBool,
    watchdog: Watchdog,
    /// Replaced as a whole, so that a series disappears with its object.
    object_metrics: Mutex<Arc<[MetricFamily]>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn register<C: Collector + Clone + 'static>(registry: &Registry, new: prometheus::Result<C>) -> C {
    let registered = new.and_then(|it| registry.register(Box::new(it.clone())).map(|()| it));
    registered.expect("the metrics have valid and distinct names")
}

impl Monitor {
    /// `/healthz`, `/readyz` and `/metrics`.
    pub fn routes(&self) -> Router {
        Router::new()
            .route("/healthz", get(liveness))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics))
            .with_state(self.clone())
    }

    /// Unless the [routes](Self::routes) are served, no time is spent on counting.
    pub fn new(is_served: bool) -> Self {
        let registry = Registry::new();
        let build = Opts::new("benchfold_build_info", "The release, in a label.");
        let build = register(&registry, IntGaugeVec::new(build, &["version"]));
        build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
        let gauge = |name, help| register(&registry, IntGauge::new(name, help));
        let monitor = Self(Arc::new(Shared {
            is_served,
            leader: gauge("benchfold_leader", "1 for the leader, 0 for a standby."),
            log_writable: gauge("benchfold_log_writable", "0 while the log is full or away."),
            registry,
            is_ready: AtomicBool::new(false),
            watchdog: Watchdog::default(),
            object_metrics: Mutex::default(),
        }));
        monitor.set_log_writable(true);
        monitor
    }

    /// Marks this controller as the leader. It is not ready until it has listed the cluster.
    pub fn set_leader(&self) {
        self.0.leader.set(1);
        self.set_ready(false);
    }

    /// Sets whether `/readyz` may succeed.
    pub fn set_ready(&self, is_ready: bool) {
        self.0.is_ready.store(is_ready, Ordering::Relaxed);
    }

    /// Sets whether the log takes appends. While it does not, `/readyz` fails.
    pub fn set_log_writable(&self, is_writable: bool) {
        self.0.log_writable.set(is_writable.into());
    }

    /// The watchdog behind `/healthz`.
    pub fn watchdog(&self) -> &Watchdog {
        &self.0.watchdog
    }
}

async fn liveness(State(Monitor(shared)): State<Monitor>) -> impl IntoResponse {
    match shared.watchdog.is_stuck(Instant::now()) {
        true => (StatusCode::SERVICE_UNAVAILABLE, STUCK),
        false => (StatusCode::OK, "ok\n"),
    }
}

async fn readiness(State(Monitor(shared)): State<Monitor>) -> impl IntoResponse {
    let cause = match () {
        () if shared.watchdog.is_stuck(Instant::now()) => STUCK,
        () if shared.log_writable.get() == 0 => "the log cannot be written\n",
        () if !shared.is_ready.load(Ordering::Relaxed) => "waiting for the cluster\n",
        () => return (StatusCode::OK, "ok\n"),
    };
    (StatusCode::SERVICE_UNAVAILABLE, cause)
}

async fn metrics(State(Monitor(shared)): State<Monitor>) -> impl IntoResponse {
    let (object_metrics, mut text) = (lock(&shared.object_metrics).clone(), String::new());
    let families = [&shared.registry.gather()[..], &object_metrics];
    (families.iter())
        .try_for_each(|it| TextEncoder.encode_utf8(it, &mut text))
        .map(|()| ([(header::CONTENT_TYPE, TEXT_FORMAT)], text))
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}
