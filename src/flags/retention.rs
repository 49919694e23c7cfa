//! The flags that limit a log.

use std::time::Duration;

use benchfold_core::Retention;
use benchfold_events::Span;

const MIN_BYTES: u64 = 64 << 10;

/// The flags that limit a log's size and age. The command must also have `--log`.
#[derive(clap::Args)]
pub(crate) struct RetentionFlags {
    /// Drop the oldest history once the log is larger than this [default: 256Mi]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, requires = "log")]
    log_max_size: Option<u64>,
    /// Drop history that is older than this; finished Runs stay [default: 30d]
    #[arg(long, value_name = "DURATION", value_parser = parse_age, requires = "log")]
    log_max_age: Option<Duration>,
}

impl RetentionFlags {
    pub(crate) fn retention(&self) -> Retention {
        let default = Retention::default();
        Retention {
            max_bytes: self.log_max_size.unwrap_or(default.max_bytes),
            max_age: self.log_max_age.unwrap_or(default.max_age),
        }
    }
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    match parse_size::parse_size(text).ok() {
        Some(bytes) if bytes >= MIN_BYTES => Ok(bytes),
        Some(_) => Err("the least is 64Ki"),
        None => Err("expected a size such as 500Mi or 2Gi"),
    }
}

fn parse_age(text: &str) -> Result<Duration, String> {
    match text.parse::<Span>()?.as_millis() {
        0..1000 => Err("the least is 1s".into()),
        millis => Ok(Duration::from_millis(millis)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_defaults_in_the_help_are_the_real_ones() {
        let default = Retention::default();
        assert_eq!(parse_size("256Mi"), Ok(default.max_bytes));
        assert_eq!(parse_age("30d"), Ok(default.max_age));
    }

    #[test]
    fn sizes_read_as_people_write_them() {
        for (text, bytes) in [
            ("1.5GiB", 3 << 29),
            ("500 MB", 500_000_000),
            ("70000", 70_000),
        ] {
            assert_eq!(parse_size(text), Ok(bytes));
        }
        for text in ["", "Mi", "0", "256", "-1Gi", "inf", "lots"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
