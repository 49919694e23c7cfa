//! Where artifacts are kept.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use object_store::path::Path;

/// A folder, or a prefix in an S3 bucket.
#[derive(Clone, Debug, PartialEq)]
pub struct Location(pub(crate) Place);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Place {
    Folder(PathBuf),
    S3 { bucket: String, prefix: Path },
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some(rest) = text.strip_prefix("s3://") else {
            return match std::path::absolute(text) {
                Ok(folder) if !text.contains("://") => {
                    Ok(Self(Place::Folder(folder.components().collect())))
                }
                _ => Err("expected a folder, or s3://BUCKET/PREFIX".to_owned()),
            };
        };
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        if bucket.is_empty() || !bucket.chars().all(is_allowed) {
            let advice = "the server and the keys come from AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
            return Err(format!("expected a bucket's name after s3://; {advice}"));
        }
        Ok(Self(Place::S3 {
            bucket: bucket.to_owned(),
            prefix: Path::parse(prefix).map_err(|error| error.to_string())?,
        }))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Folder(folder) => folder.display().fmt(f),
            Place::S3 { bucket, prefix } if prefix.as_ref().is_empty() => {
                write!(f, "s3://{bucket}")
            }
            Place::S3 { bucket, prefix } => write!(f, "s3://{bucket}/{prefix}"),
        }
    }
}
