//! The store, as the pages see it.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::str::FromStr;

use benchfold_events::{Scope, Time};
use benchfold_files::{redact_arguments, redact_name, redact_urls};
use benchfold_results::{
    Alert, Commit, Filter, Reader, ScopeId, ScopeSummary, Series, SeriesId, StoreError,
};
use serde::Serialize;

use crate::frame::Sources;

pub(super) type Result<T> = std::result::Result<T, StoreError>;

/// Which part of a store the pages show, and how.
#[derive(Clone, Default)]
pub struct HistoryOptions {
    /// The scopes.
    pub filter: Filter,
    /// Where a commit can be read.
    pub commit_url: Option<CommitUrl>,
    /// Whether to hide commands and URLs in names, as a report does.
    pub hides_secrets: bool,
}

/// The address of a commit's page, up to its name.
#[derive(Clone, Serialize)]
pub struct CommitUrl(String);

impl FromStr for CommitUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let url = reqwest::Url::parse(text).ok();
        let url = url.filter(|it| ["http", "https"].contains(&it.scheme()));
        let url =
            url.ok_or("expected an address such as https://example.com/team/cache/commit/")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("every reader would see its user and password");
        }
        let is_open = url.query().is_some() || url.as_str().ends_with('/');
        Ok(Self(format!("{url}{}", if is_open { "" } else { "/" })))
    }
}

impl CommitUrl {
    pub(super) fn of(&self, commit: &str) -> String {
        let name = String::from_iter(form_urlencoded::byte_serialize(commit.as_bytes()));
        format!("{}{}", self.0, name.replace('+', "%20"))
    }
}

/// The store at one moment.
pub(crate) struct Context<'a> {
    pub(super) reader: &'a Reader<'a>,
    pub(super) options: &'a HistoryOptions,
    pub(super) sources: Sources,
    pub(super) now: Time,
    /// Main branches come first, and then those with later commits.
    pub(super) scopes: Vec<ScopeSummary>,
    last_read: RefCell<Option<Rc<ScopeHistory>>>,
    /// The names of hyperfine's series, up to their last `/`, if secrets are to be hidden.
    commands: HashSet<String>,
}

/// All of a scope but its points.
pub(super) struct ScopeHistory {
    pub(super) id: ScopeId,
    pub(super) series: Vec<Series>,
    /// The index of each of them.
    pub(super) indexes: HashMap<SeriesId, usize>,
    pub(super) commits: Vec<Commit>,
    pub(super) alerts: Vec<Alert>,
}

pub(super) fn is_main(scope: &Scope) -> bool {
    Scope::MAIN_BRANCHES.contains(&&*scope.branch)
}

impl<'a> Context<'a> {
    pub(crate) fn new(
        reader: &'a Reader,
        options: &'a HistoryOptions,
        sources: Sources,
        only: Option<ScopeId>,
        now: Time,
    ) -> Result<Self> {
        let mut scopes = reader.scope_summaries(&options.filter, only)?;
        scopes.sort_by_key(|it| (!is_main(&it.scope)).then_some(std::cmp::Reverse(it.position)));
        let last_read = RefCell::default();
        // The store knows no parsers, but this metric tells hyperfine's.
        let timed = options
            .hides_secrets
            .then(|| reader.series(&Filter::default(), "*/sys", now));
        let timed = timed.transpose()?.into_iter().flatten();
        let commands = timed
            .filter_map(|it| Some(it.name.rsplit_once('/')?.0.to_owned()))
            .collect();
        Ok(Self {
            reader,
            options,
            sources,
            now,
            scopes,
            last_read,
            commands,
        })
    }

    pub(super) fn summary(&self, scope: &Scope) -> Option<&ScopeSummary> {
        self.scopes.iter().find(|it| it.scope == *scope)
    }

    /// `site` asks for one scope thousands of times in a row, so the last is kept.
    pub(super) fn history(&self, summary: &ScopeSummary) -> Result<Rc<ScopeHistory>> {
        if let Some(known) = self
            .last_read
            .borrow()
            .as_ref()
            .filter(|it| it.id == summary.id)
        {
            return Ok(Rc::clone(known));
        }
        let series = self.series(&summary.scope)?;
        let history = Rc::new(ScopeHistory {
            id: summary.id,
            indexes: series.iter().map(Series::id).zip(0..).collect(),
            series,
            commits: self.reader.commits(summary.id)?,
            alerts: self.alerts(&summary.scope.clone().into(), true)?,
        });
        self.last_read.replace(Some(Rc::clone(&history)));
        Ok(history)
    }

    pub(super) fn series(&self, scope: &Scope) -> Result<Vec<Series>> {
        let mut all = self.reader.series(&scope.clone().into(), "*", self.now)?;
        for it in all.iter_mut().filter(|_| self.options.hides_secrets) {
            [&mut it.name, &mut it.unit.0]
                .into_iter()
                .for_each(|it| self.hide(it));
        }
        Ok(all)
    }

    pub(super) fn alerts(&self, filter: &Filter, all: bool) -> Result<Vec<Alert>> {
        let mut alerts = self.reader.alerts(filter, all)?;
        for alert in alerts.iter_mut().filter(|_| self.options.hides_secrets) {
            alert
                .series
                .iter_mut()
                .flat_map(|it| [&mut it.name, &mut it.unit.0])
                .for_each(|it| self.hide(it));
            let Some(found) = &mut alert.investigation else {
                continue;
            };
            self.hide(&mut found.series);
            let steps = found
                .steps
                .iter_mut()
                .flat_map(|it| [&mut it.candidate, &mut it.parent]);
            let ends = [&mut found.good, &mut found.bad];
            let lists = [&mut alert.culprits, &mut found.culprits, &mut found.skipped];
            for name in itertools::chain!(steps, ends, lists.into_iter().flatten()) {
                *name = redact_urls(name);
            }
        }
        Ok(alerts)
    }

    fn hide(&self, name: &mut String) {
        *name = match name.rsplit_once('/') {
            Some((start, _)) if self.commands.contains(start) => redact_arguments(name),
            _ => redact_name(name),
        };
    }
}
