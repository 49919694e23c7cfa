//! The credentials in a provider's or a webhook's Secret, and their redaction from messages.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::client::url_encode;
use crate::error::{ProviderError, Result, refused};

/// Each key that a provider or a webhook reads, and the suffix of its environment variable.
const KEYS: [(&str, &str); 9] = [
    ("token", "TOKEN"),
    ("username", "USERNAME"),
    ("password", "PASSWORD"),
    ("apiKey", "API_KEY"),
    ("appKey", "APP_KEY"),
    ("clientId", "CLIENT_ID"),
    ("clientSecret", "CLIENT_SECRET"),
    ("tokenUrl", "TOKEN_URL"),
    ("url", "URL"),
];
/// Keys whose values are not secret, and so are not redacted.
const PUBLIC_KEYS: [&str; 3] = ["username", "clientId", "tokenUrl"];
/// A server may echo only a part of a credential. Any run of this many bytes is redacted.
const MIN_MATCH_BYTES: usize = 8;
/// Messages are cut to this length first, which is more than is ever shown.
const MAX_SEARCHED_BYTES: usize = 16 * 1024;

/// The values of a provider's Secret. The default is for a provider without one. It cannot be
/// printed or serialised.
#[derive(Clone, Default)]
pub struct Credentials {
    secret_name: Option<String>,
    values: BTreeMap<&'static str, String>,
}

impl Credentials {
    /// Reads the manifest of the Secret `name`.
    pub fn from_secret(name: &str, manifest: &Value) -> Self {
        Self::read(name, |key, _| {
            let bytes = BASE64_STANDARD.decode(manifest["data"][key].as_str()?);
            String::from_utf8(bytes.ok()?).ok()
        })
    }

    /// Reads the variables that stand in for the Secret `name`, or says which to set.
    pub fn from_environment(name: &str) -> Result<Self, String> {
        let stem = name.to_ascii_uppercase().replace(['-', '.'], "_");
        let prefix = format!("BENCHFOLD_SECRET_{stem}_");
        let found = Self::read(name, |_, end| std::env::var(format!("{prefix}{end}")).ok());
        if found.values.is_empty() {
            return Err(format!(
                "this host has no Secrets; give the keys of {name} in environment variables such as {prefix}TOKEN"
            ));
        }
        Ok(found)
    }

    fn read(name: &str, lookup: impl Fn(&str, &str) -> Option<String>) -> Self {
        let values = KEYS.into_iter().filter_map(|(key, variable)| {
            // A value from a file or `echo` may have a byte-order mark or a final newline.
            let value = lookup(key, variable)?;
            let value = value.trim_start_matches('\u{feff}');
            let value = value.trim_end_matches(['\r', '\n']);
            (!value.is_empty()).then(|| (key, value.to_owned()))
        });
        Self {
            secret_name: Some(name.to_owned()),
            values: values.collect(),
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    /// A copy that also has an OAuth access token.
    pub(crate) fn with_token(&self, token: &str) -> Self {
        let mut all = self.clone();
        all.values.insert("token", token.to_owned());
        all
    }

    pub(crate) fn missing_keys(&self, keys: &str) -> ProviderError {
        refused(match &self.secret_name {
            Some(name) => format!("the Secret {name} must have {keys}"),
            None => format!("it needs `secretName`, for a Secret that has {keys}"),
        })
    }

    /// Bearer or basic authentication, or none if there is no Secret.
    pub(crate) fn authorization(&self, keys: &str) -> Result<Option<String>> {
        match (self.get("token"), self.basic()) {
            (Some(token), _) => Ok(Some(format!("Bearer {token}"))),
            (None, Some(pair)) => Ok(Some(format!("Basic {pair}"))),
            (None, None) if self.secret_name.is_some() => Err(self.missing_keys(keys)),
            (None, None) => Ok(None),
        }
    }

    fn basic(&self) -> Option<String> {
        let pair = format!("{}:{}", self.get("username")?, self.get("password")?);
        Some(BASE64_STANDARD.encode(pair))
    }

    /// Removes each credential from `text`, whole or in part, whether plain, escaped or encoded.
    pub(crate) fn redact(&self, text: &str) -> String {
        let text = &text[..text.floor_char_boundary(MAX_SEARCHED_BYTES)];
        let secrets = (self.values.iter())
            .filter(|(key, _)| !PUBLIC_KEYS.contains(key))
            .map(|(_, value)| value.clone())
            .chain(self.basic());
        let forms = secrets.flat_map(|it| [url_encode(&it), it.escape_debug().to_string(), it]);
        let mut hidden = vec![false; text.len()];
        for form in forms {
            let length = form.len().min(MIN_MATCH_BYTES);
            let parts: BTreeSet<_> = form.as_bytes().windows(length).collect();
            for (start, part) in text.as_bytes().windows(length).enumerate() {
                if parts.contains(part) {
                    hidden[start..start + length].fill(true);
                }
            }
        }
        let mut shown = String::new();
        for (index, character) in text.char_indices() {
            if !hidden[index] {
                shown.push(character);
            } else if !shown.ends_with("[hidden]") {
                shown.push_str("[hidden]");
            }
        }
        shown
    }
}
