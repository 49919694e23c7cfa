//! The list-then-watch loop, which sends events to a channel until that closes.

mod read_only;

use std::time::Duration;

use benchfold_events::{Event, Kind, Object, Version, Warning};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::Cluster;
use crate::api::list::version;
use crate::api::{
    Api, ApiError, ApiResult, Backoff, ErrorKind, Resource, ResourceUrl, decode_error, manifest,
};
pub use read_only::ReadOnlyWatcher;

/// The server ends each watch after this long, so a connection that stays silent for longer is dead.
const WATCH_SECONDS: u64 = 60;
const IDLE_TIMEOUT: Duration = Duration::from_secs(WATCH_SECONDS + 15);

#[derive(Clone, Copy, Debug)]
pub(crate) enum WatchTarget {
    Objects(Kind),
    Warnings,
}

impl WatchTarget {
    fn observed(self, manifest: serde_json::Result<Value>) -> Option<Event> {
        let Self::Objects(kind) = self else {
            return Warning::from_manifest(&manifest.ok()?).map(Event::Warned);
        };
        let manifest = manifest.map_err(|error| error.to_string());
        let object = manifest.and_then(|it| Object::from_manifest(kind, &it));
        Some(object.map_or_else(|cause| Event::Invalid { kind, cause }, Event::Observed))
    }

    fn removed(self, manifest: serde_json::Result<Value>) -> Option<Event> {
        match self.observed(manifest)? {
            Event::Observed(object) => Some(Event::Removed {
                kind: object.kind(),
                uid: object.meta().uid,
                version: object.meta().version,
            }),
            Event::Warned(_) => None,
            invalid => Some(invalid),
        }
    }
}

/// A watch of the objects of `kind`, or of those that have `labels`.
pub(crate) fn objects(
    kind: Kind,
    namespace: Option<&str>,
    labels: Option<&str>,
) -> (ResourceUrl, WatchTarget) {
    let all = ResourceUrl::of_kind(kind, namespace);
    let url = labels.into_iter().fold(all, ResourceUrl::with_labels);
    (url, WatchTarget::Objects(kind))
}

/// One watch for each reason of Warning Event that the machine uses.
pub(crate) fn warnings(namespace: Option<&str>) -> [(ResourceUrl, WatchTarget); 2] {
    Warning::REASONS.map(|(reason, kind)| {
        let selector = format!("type=Warning,reason={reason},involvedObject.kind={kind}");
        let url = ResourceUrl::all(Resource::EVENTS, namespace).with("fieldSelector", selector);
        (url, WatchTarget::Warnings)
    })
}

#[derive(Deserialize)]
struct WatchEvent<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// Returns once something at `url` has changed since `last_version`, or may have.
pub(crate) async fn wait_for_change(api: Api, url: ResourceUrl, mut last_version: Version) {
    let (sender, mut changes) = mpsc::channel::<Event>(1);
    let mut backoff = Backoff::new(url.resource.plural.to_owned());
    // The objects are not read, so any kind will do.
    let target = WatchTarget::Objects(Kind::Lease);
    let watch = Watch {
        api,
        url,
        target,
        sender,
    };
    let watch_from = async {
        let error = loop {
            if let Err(error) = watch.watch_from(&mut last_version, &mut backoff).await {
                break error;
            }
        };
        backoff.wait(&error).await;
        // Without the right to watch, this comes down to polling.
        if matches!(error.kind, ErrorKind::Refused(_)) {
            tokio::time::sleep(Duration::from_secs(WATCH_SECONDS)).await;
        }
    };
    tokio::select! {
        _ = changes.recv() => {}
        () = watch_from => {}
    }
}

/// Lists and watches `url`, and sends the events to `sender`, until that closes.
pub(crate) fn spawn<T: From<Event> + Send + 'static>(
    cluster: &Cluster,
    url: ResourceUrl,
    target: WatchTarget,
    sender: &mpsc::Sender<T>,
) {
    let watch = Watch {
        api: cluster.api.clone(),
        url: cluster.shard.add_selector(url),
        target,
        sender: sender.clone(),
    };
    cluster.runtime.spawn(async move {
        tokio::select! {
            // A connection that closes as the command ends is no failure.
            biased;
            () = watch.sender.closed() => {}
            () = watch.run() => {}
        }
    });
}

struct Watch<T> {
    api: Api,
    url: ResourceUrl,
    target: WatchTarget,
    sender: mpsc::Sender<T>,
}

impl<T: From<Event>> Watch<T> {
    async fn run(&self) {
        let mut backoff = Backoff::new(self.url.resource.plural.to_owned());
        let mut last_version = None;
        loop {
            let result = match &mut last_version {
                None => self.relist().await.map(|it| last_version = Some(it)),
                Some(last_version) => self.watch_from(last_version, &mut backoff).await,
            };
            let Err(error) = result else { continue };
            // A watch can resume only after a transient error. Otherwise, list again.
            if error.kind != ErrorKind::Unknown {
                last_version = None;
            }
            backoff.wait(&error).await;
        }
    }

    /// Sends each page as it comes, so that no kind is in memory twice. A list that fails midway
    /// sends no `Listed`, so the machine removes nothing, and the next list starts over.
    async fn relist(&self) -> ApiResult<Version> {
        let kind = match self.target {
            WatchTarget::Objects(kind) => Some(kind),
            WatchTarget::Warnings => None,
        };
        let (mut begin, mut token) = (kind.map(Event::Listing), String::new());
        loop {
            let decode = |it| self.target.observed(it);
            let (events, end) = self.api.list_page(&self.url, &mut token, decode).await?;
            self.send(begin.take().into_iter().chain(events)).await;
            if let Some(version) = end {
                self.send(kind.map(|kind| Event::Listed { kind, version }))
                    .await;
                return Ok(version);
            }
        }
    }

    async fn watch_from(&self, last_version: &mut Version, backoff: &mut Backoff) -> ApiResult<()> {
        let url = (self.url.clone())
            .with("watch", true)
            .with("allowWatchBookmarks", true)
            .with("timeoutSeconds", WATCH_SECONDS)
            .with("resourceVersion", last_version.0);
        let mut stream = self.api.stream(&url, IDLE_TIMEOUT).await?;
        backoff.recovered();
        let (opened, mut line) = (Instant::now(), Vec::new());
        while let Some(chunk) = stream.next().await? {
            for part in chunk.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(part);
                if line.ends_with(b"\n") {
                    self.send(self.decode(&line, last_version)?).await;
                    line.clear();
                }
            }
        }
        // Avoids a busy loop if a proxy ends every watch immediately.
        tokio::time::sleep_until(opened + Duration::from_secs(1)).await;
        Ok(())
    }

    fn decode(&self, line: &[u8], last_version: &mut Version) -> ApiResult<Option<Event>> {
        // Watching on from the same version could give the same error for ever.
        let force_relist = |error: ApiError| match error.kind {
            ErrorKind::Unknown => ApiError::new(ErrorKind::Conflict, error.message),
            _ => error,
        };
        let change: WatchEvent =
            serde_json::from_slice(line).map_err(|it| force_relist(decode_error(it)))?;
        let manifest = manifest(change.object.get());
        if let Ok(manifest) = &manifest {
            *last_version = version(&manifest["metadata"]).unwrap_or(*last_version);
        }
        Ok(match change.kind {
            "ADDED" | "MODIFIED" => self.target.observed(manifest),
            "DELETED" => self.target.removed(manifest),
            "ERROR" => {
                let error = ApiError::from_status(&manifest.unwrap_or_default(), self.url.resource);
                return Err(force_relist(error));
            }
            _ => None,
        })
    }

    async fn send(&self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            // A closed channel ends the whole task.
            let _ = self.sender.send(event.into()).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use benchfold_events::Spec;

    use super::*;
    use crate::api::list::Page;

    #[test]
    fn an_object_that_is_nested_too_deeply_is_invalid_and_keeps_its_identity() {
        let metadata = r#"{"name": "deep", "resourceVersion": "3", "uid": "0b7c1f4e-6a53-4f0e-9d55-1f2f3c4d5e6f"}"#;
        let spec = "[".repeat(500) + &"]".repeat(500);
        let page = format!(
            r#"{{"metadata": {{}}, "items": [{{"metadata": {metadata}, "spec": {spec}}}, 7]}}"#
        );
        let page: Page = serde_json::from_str(&page).unwrap();
        let decode =
            |item: &RawValue| WatchTarget::Objects(Kind::Scenario).observed(manifest(item.get()));
        let events: Vec<_> = page
            .items
            .into_iter()
            .flatten()
            .filter_map(decode)
            .collect();
        let [
            Event::Observed(Object::Scenario(deep)),
            Event::Invalid { .. },
        ] = &events[..]
        else {
            panic!("{events:?}");
        };
        assert_eq!(deep.meta.name, "deep");
        assert!(matches!(&deep.spec, Spec::Invalid(cause) if cause.contains("levels deep")));
    }
}
