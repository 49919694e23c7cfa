//! The flags that name a results store, and a place in it.

use std::path::{Path, PathBuf};

use benchfold_events::{History, Time};
use benchfold_results::{Filter, Location};
use benchfold_web::CommitUrl;
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use crate::checkout;
use crate::failure::Result;

pub(crate) const STORE_VARIABLE: &str = "BENCHFOLD_STORE";

/// The store of a command that always uses one.
#[derive(clap::Args)]
pub(crate) struct StoreFlag {
    /// The results store: an SQLite file, postgres://USER@HOST/DATABASE, or git:REMOTE
    #[arg(
        long,
        value_name = "FILE|URL",
        default_value = "benchfold.db",
        global = true
    )]
    #[arg(env = STORE_VARIABLE, hide_env_values = true)]
    store: PathBuf,
}

impl StoreFlag {
    pub(crate) fn location(&self) -> Result<Location> {
        Ok(Location::parse(&self.store)?)
    }
}

/// The store of a command that uses one only when it is given one.
pub(crate) fn optional_store(argument: Option<&Path>) -> Result<Option<Location>> {
    Ok(argument.map(Location::parse).transpose()?)
}

/// The same, for a flag that clap does not fill from the variable. An empty one counts as unset.
pub(crate) fn store_or_variable(argument: Option<&Path>) -> Result<Option<Location>> {
    let variable = std::env::var_os(STORE_VARIABLE).filter(|it| !it.is_empty());
    optional_store(argument.or(variable.as_deref().map(Path::new)))
}

#[derive(clap::Args)]
pub(crate) struct CommitUrlFlag {
    /// Link each commit to this address and its name, as in https://example.com/team/cache/commit/
    #[arg(long, value_name = "URL", env = "BENCHFOLD_COMMIT_URL")]
    #[allow(rustdoc::bare_urls, reason = "this is the flag's help")]
    pub(crate) commit_url: Option<CommitUrl>,
}

/// Selects series.
#[derive(clap::Args)]
pub(crate) struct FilterFlags {
    /// Only this suite
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    /// Only this branch
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Only this testbed
    #[arg(long, value_name = "NAME")]
    testbed: Option<String>,
}

impl FilterFlags {
    pub(crate) fn filter(&self) -> Filter {
        Filter {
            suite: self.suite.clone(),
            branch: self.branch.clone(),
            testbed: self.testbed.clone(),
        }
    }
}

/// Says where new results go, and what they are judged by.
#[derive(clap::Args)]
pub(crate) struct HistoryFlags {
    /// The group of series that the results belong to [default: the Scenario's name, or default]
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    suite: Option<String>,
    /// The branch that was measured [default: that of the CI job or the git checkout, or main]
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    branch: Option<String>,
    /// The kind of machine; results of different testbeds are never compared [default: default]
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    testbed: Option<String>,
    /// The commit that was measured [default: that of the git checkout or the CI job]
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    commit: Option<String>,
    /// The time that puts the commit in order, as in 2025-01-31T09:00:00Z [default: git's, or now]
    #[arg(long, value_parser = parse_time)]
    time: Option<Time>,
    /// Judge the results by this branch's recent points on the same testbed
    #[arg(long, value_name = "BRANCH", value_parser = parse_name)]
    against: Option<String>,
}

impl HistoryFlags {
    pub(crate) fn history(&self) -> History {
        History {
            suite: self.suite.clone(),
            branch: self.branch.clone(),
            testbed: self.testbed.clone(),
            // `HEAD` is another commit tomorrow.
            commit: self.commit.clone().map(|name| {
                let hash = name.starts_with("HEAD").then(|| checkout::hash_of(&name));
                hash.flatten().unwrap_or(name)
            }),
            time: self.time,
            against: self.against.clone(),
        }
    }
}

pub(crate) fn parse_name(text: &str) -> Result<String, String> {
    History::check_name(text).map(|()| text.to_owned())
}

/// A time without a zone is in UTC.
fn parse_time(text: &str) -> Result<Time, &'static str> {
    // Eight digits would be a day, and thirteen are milliseconds.
    let unix = text.parse().ok().filter(|_| (9..=10).contains(&text.len()));
    let local = || text.replacen(' ', "T", 1).parse::<NaiveDateTime>();
    let day = || {
        text.parse::<NaiveDate>()
            .map(|it| it.and_time(NaiveTime::MIN))
    };
    (unix.and_then(|seconds| DateTime::from_timestamp(seconds, 0)))
        .or_else(|| text.parse().ok())
        .or_else(|| Some(local().or_else(|_| day()).ok()?.and_utc()))
        .ok_or("expected a time such as 2025-01-31T09:00:00Z, a day, or seconds since 1970")
}
