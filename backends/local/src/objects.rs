//! The objects that a Run can have without a cluster: a claim is a folder, and a ConfigMap is files.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use benchfold_events::{CustomKind, CustomObject, FieldError, FieldPath, decode};
use serde::Deserialize;
use serde_json::json;

use crate::executor::Error;
use crate::spec::ConfigMapVolume;

const DEFAULT_MODE: u32 = 0o644;

#[derive(Clone, Debug)]
pub(crate) enum HostObject {
    Claim,
    /// The content of each key.
    ConfigMap(BTreeMap<String, Vec<u8>>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ConfigMap {
    data: Option<BTreeMap<String, String>>,
    binary_data: Option<BTreeMap<String, String>>,
}

impl HostObject {
    /// `None` if its kind needs a cluster. `path` is that of the manifest.
    pub(crate) fn of(object: &CustomObject, path: &FieldPath) -> Result<Option<Self>, FieldError> {
        if !object.kind.is_core(CustomKind::CONFIG_MAPS) {
            return Ok(object
                .kind
                .is_core(CustomKind::CLAIMS)
                .then_some(Self::Claim));
        }
        let ConfigMap { data, binary_data } = decode(&json!(object.manifest), path)?;
        let texts = data.into_iter().flatten();
        let mut files = BTreeMap::from_iter(texts.map(|(key, text)| (key, text.into_bytes())));
        for (key, text) in binary_data.into_iter().flatten() {
            let path = path.field("binaryData").field(&key);
            let bytes = BASE64_STANDARD.decode(text.replace(['\n', '\r'], ""));
            files.insert(
                key,
                bytes.map_err(|it| path.error(format!("is not base64: {it}")))?,
            );
        }
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let is_valid = |key: &str| key.chars().all(is_allowed) && !key.trim_matches('.').is_empty();
        match files.keys().find(|key| !is_valid(key)) {
            Some(key) => Err(path.error(format!(
                "`{key}` is not a ConfigMap's key; use letters, digits, -, _ and ."
            ))),
            None => Ok(Some(Self::ConfigMap(files))),
        }
    }
}

/// Writes the files that a volume shows of a ConfigMap. `place` makes a folder within the volume.
pub(crate) fn write_files(
    files: &BTreeMap<String, Vec<u8>>,
    volume: &ConfigMapVolume,
    place: impl Fn(&Path) -> Result<PathBuf, Error>,
) -> Result<(), Error> {
    let listed = volume.items.iter().map(|it| (&it.key, &it.path, it.mode));
    let all = files.keys().map(|key| (key, key, None));
    for (key, path, mode) in listed.chain(all.filter(|_| volume.items.is_empty())) {
        let content = files.get(key);
        let content =
            content.ok_or_else(|| Error::Failed(format!("the ConfigMap has no key `{key}`")))?;
        let path = Path::new(path);
        let folder = place(path.parent().unwrap_or(path))?;
        let file = folder.join(path.file_name().unwrap_or_default());
        let mode = mode.or(volume.default_mode).unwrap_or(DEFAULT_MODE);
        write_file(&file, content, mode & 0o777)?;
    }
    Ok(())
}

/// The mode holds whatever the umask is.
pub(crate) fn write_file(path: &Path, content: &[u8], mode: u32) -> Result<(), Error> {
    fs::write(path, content)
        .and_then(|()| fs::set_permissions(path, fs::Permissions::from_mode(mode)))
        .map_err(|error| Error::Failed(format!("cannot write {}: {error}", path.display())))
}
