//! Opens a folder or a bucket, and moves bytes to and from it.

use std::io::{self, Read, Write};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use benchfold_events::Span;
use benchfold_tls::Trust;
use futures::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::buffered::BufWriter;
use object_store::client::{HttpClient, HttpConnector};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::signer::Signer;
use object_store::{ClientOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::io::AsyncWriteExt;
use tokio::runtime::Runtime;

use crate::layout::LARGE_FILES;
use crate::location::{Location, Place};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const READ_TIMEOUT: Duration = Duration::from_secs(20);
/// The longest that S3 allows. A pod may wait long in a queue, and then run for a day.
const SIGNATURE_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
/// The smallest part that S3 takes.
const PART_BYTES: usize = 5 << 20;
const CHUNK_BYTES: u64 = 1 << 20;

/// It is never dropped, which a task of another runtime may not do.
static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
});

/// Why the storage could not be used.
#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    /// A request failed.
    #[error("{}", describe(.0))]
    Request(#[from] object_store::Error),
    /// A file of this host, or a name, could not be used.
    #[error(transparent)]
    File(#[from] io::Error),
}

impl StorageError {
    pub(crate) fn is_not_found(&self) -> bool {
        matches!(self, Self::Request(object_store::Error::NotFound { .. }))
    }
}

/// The library's message ends in "error sending request", and only its innermost source says why.
fn describe(error: &dyn std::error::Error) -> String {
    let (text, causes) = (
        error.to_string(),
        std::iter::successors(error.source(), |it| it.source()),
    );
    match causes.last().map(ToString::to_string) {
        Some(cause) if !text.contains(&cause) => format!("{text}: {cause}"),
        _ => text,
    }
}

pub(crate) type Result<T = ()> = std::result::Result<T, StorageError>;

/// The artifacts in one place.
#[derive(Clone)]
pub struct Storage {
    pub(crate) location: Location,
    pub(crate) max_age: Span,
    store: Arc<dyn ObjectStore>,
    bucket: Option<Arc<AmazonS3>>,
    prefix: Path,
}

/// Gives the library a client with our own choice of TLS.
#[derive(Debug)]
struct Connector(reqwest::Client);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

impl Storage {
    /// Opens a folder that exists, or a bucket by the usual `AWS_` variables. No request is sent yet.
    pub fn open(location: &Location) -> Result<Self> {
        let (store, bucket, prefix): (Arc<dyn ObjectStore>, _, _) = match &location.0 {
            Place::Folder(folder) => {
                let store = LocalFileSystem::new_with_prefix(folder)?.with_automatic_cleanup(true);
                (Arc::new(store), None, Path::default())
            }
            Place::S3 { bucket, prefix } => {
                let tls = Trust::System.client_config().map_err(io::Error::other)?;
                let client = reqwest::Client::builder().tls_backend_preconfigured(tls);
                let client = client
                    .connect_timeout(CONNECT_TIMEOUT)
                    .read_timeout(READ_TIMEOUT);
                // The machine decides on further tries, so that the log shows them.
                let retry = RetryConfig {
                    max_retries: 1,
                    retry_timeout: CONNECT_TIMEOUT,
                    ..RetryConfig::default()
                };
                let bucket = AmazonS3Builder::from_env()
                    .with_bucket_name(bucket)
                    .with_http_connector(Connector(client.build().map_err(io::Error::other)?))
                    .with_retry(retry);
                let bucket = Arc::new(bucket.build()?);
                (bucket.clone(), Some(bucket), prefix.clone())
            }
        };
        Ok(Self {
            location: location.clone(),
            max_age: Span::millis(u64::MAX),
            store,
            bucket,
            prefix,
        })
    }

    /// Like [`Self::open`], and makes a folder that is missing. What it saves is kept for `max_age`.
    pub fn create(location: &Location, max_age: Span) -> Result<Self> {
        if let Place::Folder(folder) = &location.0 {
            std::fs::create_dir_all(folder)?;
        }
        Self::open(location).map(|it| Self { max_age, ..it })
    }

    /// Where it is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// For each of a Job's `pods`, an address to which it may put its archive of large files, and
    /// nothing else. A folder has none.
    pub fn upload_urls(
        &self,
        namespace: &str,
        run: &str,
        job: &str,
        pods: u32,
    ) -> Result<Vec<String>> {
        let Some(bucket) = &self.bucket else {
            return Ok(Vec::new());
        };
        let path = |pod| self.path(&format!("{namespace}/{run}/{job}/{pod}/{LARGE_FILES}"));
        let paths = (0..pods).map(path).collect::<Result<Vec<_>>>()?;
        let urls = wait(bucket.signed_urls(reqwest::Method::PUT, &paths, SIGNATURE_LIFETIME))?;
        Ok(urls.into_iter().map(String::from).collect())
    }

    fn path(&self, key: &str) -> Result<Path> {
        Ok(Path::parse(format!("{}/{key}", self.prefix)).map_err(object_store::Error::from)?)
    }

    fn key(&self, path: &Path) -> String {
        let below = path.as_ref().strip_prefix(self.prefix.as_ref());
        below.unwrap_or_default().trim_start_matches('/').to_owned()
    }

    pub(crate) fn put(&self, key: &str, mut content: impl Read) -> Result {
        let writer = BufWriter::with_capacity(self.store.clone(), self.path(key)?, PART_BYTES);
        let mut writer = writer.with_max_concurrency(1);
        let mut copy = || loop {
            let mut chunk = Vec::new();
            if content.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? == 0 {
                return Ok(());
            }
            wait(writer.put(chunk.into()))?;
        };
        match copy() {
            Ok(()) => wait(async { writer.shutdown().await.map_err(into_request_error) }),
            Err(error) => {
                wait(writer.abort()).ok();
                Err(error)
            }
        }
    }

    pub(crate) fn get(&self, key: &str, out: &mut dyn Write) -> Result {
        let mut chunks = wait(self.store.get(&self.path(key)?))?.into_stream();
        while let Some(chunk) = wait(chunks.try_next())? {
            out.write_all(&chunk)?;
        }
        Ok(())
    }

    pub(crate) fn delete(&self, key: &str) -> Result {
        match wait(self.store.delete(&self.path(key)?)) {
            // Another controller was quicker.
            Err(error) if error.is_not_found() => Ok(()),
            result => result,
        }
    }

    /// Every object below `folder`, with its key below that. What lies behind a link is not ours.
    pub(crate) fn list(&self, folder: &str) -> Result<Vec<(String, ObjectMeta)>> {
        let path = self.path(folder)?;
        let objects: Vec<_> = wait(async { self.store.list(Some(&path)).try_collect().await })?;
        let own = objects.into_iter().map(|it| (self.key(&it.location), it));
        let own = own.filter(|(key, _)| match &self.location.0 {
            Place::Folder(root) => !has_link(&root.join(key), key.split('/').count()),
            Place::S3 { .. } => true,
        });
        Ok(own
            .map(|(key, it)| (key[folder.len()..].trim_start_matches('/').to_owned(), it))
            .collect())
    }

    /// The keys of the folders in `folder`.
    pub(crate) fn folders(&self, folder: &str) -> Result<Vec<String>> {
        let listed = wait(self.store.list_with_delimiter(Some(&self.path(folder)?)))?;
        Ok(listed
            .common_prefixes
            .iter()
            .map(|it| self.key(it))
            .collect())
    }
}

/// Whether one of the last `names` of `path` is a symbolic link.
pub(crate) fn has_link(path: &std::path::Path, names: usize) -> bool {
    path.ancestors().take(names).any(|it| it.is_symlink())
}

/// Tells a failure of the storage from one of the content's reader.
fn into_request_error(error: io::Error) -> object_store::Error {
    error
        .downcast()
        .unwrap_or_else(|error| object_store::Error::Generic {
            store: "storage",
            source: Box::new(error),
        })
}

fn wait<T>(work: impl Future<Output = object_store::Result<T>>) -> Result<T> {
    let runtime = RUNTIME.as_ref().map_err(io::Error::other)?;
    Ok(runtime.block_on(work)?)
}
