//! Reads the results store for a request.

use std::sync::Arc;

use benchfold_results::{Location, Reader, ScopeId, Store, StoreError};
use chrono::Utc;
use tokio::sync::Semaphore;

use crate::frame::Sources;
use crate::history::{CommitUrl, Context, HistoryOptions};

/// An answer is held in memory, and so many are made at once.
const MAX_READERS: usize = 2;

/// A results store to serve. It is opened for each request, so it may be down in between.
#[derive(Clone)]
pub struct ServedStore {
    location: Location,
    options: HistoryOptions,
    readers: Arc<Semaphore>,
}

impl ServedStore {
    /// With a `commit_url`, commits lead to their repository.
    pub fn new(location: Location, commit_url: Option<CommitUrl>) -> Self {
        Self {
            location,
            options: HistoryOptions {
                commit_url,
                ..HistoryOptions::default()
            },
            readers: Arc::new(Semaphore::new(MAX_READERS)),
        }
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Reader) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let permit = Arc::clone(&self.readers).acquire_owned().await;
        let location = self.location.clone();
        let work = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            Store::open(&location)?.read(work)
        });
        (work.await).unwrap_or_else(|end| Err(StoreError::Unusable(end.to_string())))
    }

    pub(super) async fn show<T: Send + 'static>(
        &self,
        sources: Sources,
        only: Option<ScopeId>,
        work: impl FnOnce(&Context) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let options = self.options.clone();
        self.read(move |reader| work(&Context::new(reader, &options, sources, only, Utc::now())?))
            .await
    }
}
