//! List, then watch, for as long as anyone listens.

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
use crate::api::{Address, Api, Fault, Meaning, Outage, Resource, manifest, unreadable};
pub use read_only::Onlooker;

/// The server ends each watch after this long, so a connection that stays silent for longer is dead.
const WATCH_SECONDS: u64 = 60;
const DEAD_AFTER: Duration = Duration::from_secs(WATCH_SECONDS + 15);

/// What a watch gives.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Subject {
    Objects(Kind),
    Warnings,
}

impl Subject {
    fn observed(self, manifest: serde_json::Result<Value>) -> Option<Event> {
        let Self::Objects(kind) = self else {
            return Warning::from_manifest(&manifest.ok()?).map(Event::Warned);
        };
        let manifest = manifest.map_err(|error| error.to_string());
        Some(
            match manifest.and_then(|it| Object::from_manifest(kind, &it)) {
                Ok(object) => Event::Observed(object),
                Err(cause) => Event::Invalid { kind, cause },
            },
        )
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

/// The watches of the Warning Events that matter.
pub(crate) fn warnings(namespace: Option<&str>) -> [(Address, Subject); 2] {
    Warning::REASONS.map(|(reason, kind)| {
        let selector = format!("type=Warning,reason={reason},involvedObject.kind={kind}");
        let address = Address::all(Resource::EVENTS, namespace).with("fieldSelector", selector);
        (address, Subject::Warnings)
    })
}

#[derive(Deserialize)]
struct Change<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// Returns once something at `address` has changed since `seen`, or that can no longer be told.
pub(crate) async fn first_change(api: Api, address: Address, mut seen: Version) {
    let (sink, mut changes) = mpsc::channel::<Event>(1);
    let mut outage = Outage::new(address.resource.plural.to_owned());
    // The objects are not read, so any kind will do.
    let subject = Subject::Objects(Kind::Lease);
    let watch = Watch {
        api,
        address,
        subject,
        sink,
    };
    let follow = async {
        loop {
            if let Err(fault) = watch.follow(&mut seen, &mut outage).await {
                outage.sit_out(&fault).await;
                // Without the right to watch, this comes down to polling.
                if matches!(fault.meaning, Meaning::Refused(_)) {
                    tokio::time::sleep(Duration::from_secs(WATCH_SECONDS)).await;
                }
                return;
            }
        }
    };
    tokio::select! {
        _ = changes.recv() => {}
        () = follow => {}
    }
}

/// Reports what is at `address` into `sink`, until that closes.
pub(crate) fn spawn<T>(
    cluster: &Cluster,
    address: Address,
    subject: Subject,
    sink: &mpsc::Sender<T>,
) where
    T: From<Event> + Send + 'static,
{
    let watch = Watch {
        api: cluster.api.clone(),
        address: cluster.shard.narrow(address),
        subject,
        sink: sink.clone(),
    };
    cluster.runtime.spawn(async move {
        tokio::select! {
            () = watch.sink.closed() => {}
            () = watch.keep_up() => {}
        }
    });
}

struct Watch<T> {
    api: Api,
    address: Address,
    subject: Subject,
    sink: mpsc::Sender<T>,
}

impl<T: From<Event>> Watch<T> {
    async fn keep_up(&self) {
        let mut outage = Outage::new(self.address.resource.plural.to_owned());
        let mut seen = None;
        loop {
            let result = match &mut seen {
                None => self.relist().await.map(|version| seen = Some(version)),
                Some(seen) => self.follow(seen, &mut outage).await,
            };
            let Err(fault) = result else { continue };
            // Only a server that was away, or busy, can go on where it stopped.
            if fault.meaning != Meaning::Unknown {
                seen = None;
            }
            outage.sit_out(&fault).await;
        }
    }

    /// Page by page, so that no kind is in memory twice. A list that fails midway sweeps nothing,
    /// and the next one begins anew.
    async fn relist(&self) -> Result<Version, Fault> {
        let kind = match self.subject {
            Subject::Objects(kind) => Some(kind),
            Subject::Warnings => None,
        };
        let (mut begin, mut token) = (kind.map(Event::Listing), String::new());
        loop {
            let read = |it| self.subject.observed(it);
            let (events, end) = self.api.list_page(&self.address, &mut token, read).await?;
            self.send(begin.take().into_iter().chain(events)).await;
            if let Some(version) = end {
                self.send(kind.map(|kind| Event::Listed { kind, version }))
                    .await;
                return Ok(version);
            }
        }
    }

    async fn follow(&self, seen: &mut Version, outage: &mut Outage) -> Result<(), Fault> {
        let address = (self.address.clone())
            .with("watch", true)
            .with("allowWatchBookmarks", true)
            .with("timeoutSeconds", WATCH_SECONDS)
            .with("resourceVersion", seen.0);
        let mut stream = self.api.stream(&address, DEAD_AFTER).await?;
        outage.end();
        let (opened, mut line) = (Instant::now(), Vec::new());
        while let Some(piece) = stream.next().await? {
            for part in piece.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(part);
                if line.ends_with(b"\n") {
                    let event = self.read(&line, seen)?;
                    self.send(event).await;
                    line.clear();
                }
            }
        }
        // Something in between may end every watch at once.
        tokio::time::sleep_until(opened + Duration::from_secs(1)).await;
        Ok(())
    }

    fn read(&self, line: &[u8], seen: &mut Version) -> Result<Option<Event>, Fault> {
        // Watching on from the same version could give the same error for ever.
        let start_over = |fault: Fault| match fault.meaning {
            Meaning::Unknown => Fault::new(Meaning::Conflict, fault.message),
            _ => fault,
        };
        let change: Change =
            serde_json::from_slice(line).map_err(|it| start_over(unreadable(it)))?;
        let manifest = manifest(change.object);
        if let Ok(manifest) = &manifest {
            *seen = version(&manifest["metadata"]).unwrap_or(*seen);
        }
        Ok(match change.kind {
            "ADDED" | "MODIFIED" => self.subject.observed(manifest),
            "DELETED" => self.subject.removed(manifest),
            "ERROR" => {
                let status = manifest.unwrap_or_default();
                return Err(start_over(Fault::of_status(&status, self.address.resource)));
            }
            _ => None,
        })
    }

    async fn send(&self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            // A closed channel ends the whole task.
            let _ = self.sink.send(event.into()).await;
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
        let read = |item| Subject::Objects(Kind::Scenario).observed(manifest(item));
        let events: Vec<_> = page.items.into_iter().flatten().filter_map(read).collect();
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
