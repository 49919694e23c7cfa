//! Lists objects page by page.

use benchfold_events::{Kind, Listing, Object, Version};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Api, ApiError, ApiResult, REQUEST_TIMEOUT, ResourceUrl, decode_error, manifest};

const PAGE_SIZE: u32 = 250;

/// The items are parsed one by one later, so that one bad object does not fail the page.
#[derive(Deserialize)]
pub(crate) struct Page<'a> {
    metadata: Value,
    #[serde(borrow)]
    pub(crate) items: Option<Vec<&'a RawValue>>,
}

pub(crate) fn version(metadata: &Value) -> Option<Version> {
    let text = metadata["resourceVersion"].as_str()?;
    text.parse().ok().map(Version)
}

impl Api {
    /// The objects that are at `url` now, bypassing any cache. Skips those that do not decode.
    pub(crate) async fn list_objects(&self, url: &ResourceUrl, kind: Kind) -> ApiResult<Listing> {
        let decode = |it: serde_json::Result<Value>| Object::from_manifest(kind, &it.ok()?).ok();
        let (objects, version) = self.list(url, decode).await?;
        Ok(Listing { version, objects })
    }

    pub(crate) async fn list<T>(
        &self,
        url: &ResourceUrl,
        read: impl Fn(serde_json::Result<Value>) -> Option<T>,
    ) -> ApiResult<(Vec<T>, Version)> {
        let (mut all, mut token) = (Vec::new(), String::new());
        loop {
            let (items, end) = self.list_page(url, &mut token, &read).await?;
            all.extend(items);
            if let Some(version) = end {
                return Ok((all, version));
            }
        }
    }

    /// Reads the page that the continue `token` names, and advances the token. The list's version
    /// comes with the last page.
    pub(crate) async fn list_page<T>(
        &self,
        url: &ResourceUrl,
        token: &mut String,
        read: impl Fn(serde_json::Result<Value>) -> Option<T>,
    ) -> ApiResult<(Vec<T>, Option<Version>)> {
        let url = (url.clone().with("limit", PAGE_SIZE)).with("continue", &token);
        let (mut stream, mut bytes) = (self.stream(&url, REQUEST_TIMEOUT).await?, Vec::new());
        while let Some(chunk) = stream.next().await? {
            bytes.extend(chunk);
        }
        let Page { metadata, items } = serde_json::from_slice(&bytes).map_err(decode_error)?;
        let items = items.into_iter().flatten();
        let items = items
            .filter_map(|item| read(manifest(item.get())))
            .collect();
        (metadata["continue"].as_str().unwrap_or_default()).clone_into(token);
        let version =
            || version(&metadata).ok_or_else(|| ApiError::unknown("a list has no version"));
        Ok((items, token.is_empty().then(version).transpose()?))
    }
}
