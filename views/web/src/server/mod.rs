//! Serves a running controller's log and its web page, read-only.
//!
//! The engine only ever hands over a [`LogView`], so no reader can hold it up.

pub(crate) mod hosts;
mod listener;
mod stored;
mod stream;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::routing::get;
use axum::{Router, middleware};
use benchfold_log::LogView;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};

use crate::pages::{self, ServedStore, Site};
use crate::token;
pub use listener::Listener;

pub(crate) const MAX_READERS: usize = 8;
/// Leaves enough file descriptors for the engine.
const MAX_CONNECTIONS: usize = 64;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_secs(1);

/// A running controller's HTTP server. It stops when it is dropped.
pub struct Server(watch::Sender<LogView>);

#[derive(Clone)]
struct Shared {
    log: watch::Receiver<LogView>,
    readers: Arc<Semaphore>,
}

impl Server {
    /// Starts serving `log`, the pages and any `store`, on a thread of its own.
    pub fn start(listener: Listener, log: LogView, store: Option<ServedStore>) -> io::Result<Self> {
        let (sender, mut log) = watch::channel(log);
        let shared = Shared {
            log: log.clone(),
            readers: Arc::new(Semaphore::new(MAX_READERS)),
        };
        let router = pages::routes(Some(Arc::new(Site::of_controller(log.clone()))), store)
            .route("/log", get(stream::log))
            .route("/log/stored", get(stored::part))
            .with_state(shared);
        let dropped = async move { drop(log.wait_for(|_| false).await) };
        listener.serve(router, dropped)?;
        Ok(Self(sender))
    }

    /// Call it whenever the log may have changed.
    pub fn publish(&self, log: LogView) {
        self.0.send_replace(log);
    }
}

impl Listener {
    /// Like [`spawn`], but refuses requests for other host names or without the token.
    pub fn serve(
        self,
        mut router: Router,
        end: impl Future<Output = ()> + Send + 'static,
    ) -> io::Result<()> {
        if let Some(token) = self.token {
            let state = (token, self.address.port());
            router = router.layer(middleware::from_fn_with_state(state, token::guard));
        }
        let guard = middleware::from_fn_with_state(self.hosts, hosts::guard);
        spawn(self.socket, router.layer(guard), end)
    }
}

/// Serves `router` on a thread of its own until `end` completes, without checking hosts or tokens.
pub fn spawn(
    socket: std::net::TcpListener,
    router: Router,
    end: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    socket.set_nonblocking(true)?;
    let socket = {
        let _context = runtime.enter();
        TcpListener::from_std(socket)?
    };
    let serve = async move {
        tokio::select! {
            () = accept(socket, router) => {}
            () = end => {}
        }
    };
    let thread = std::thread::Builder::new().name("serve".into());
    thread.spawn(move || runtime.block_on(serve)).map(drop)
}

async fn accept(socket: TcpListener, router: Router) {
    let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = connections.clone().acquire_owned().await {
        let Ok((stream, _)) = socket.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        let service = TowerToHyperService::new(router.clone());
        // With a timer, hyper closes a connection that sends no request.
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(async move {
            if let Err(error) = connection.await {
                tracing::debug!("a reader's connection ended: {error}");
            }
            drop(permit);
        });
    }
}
