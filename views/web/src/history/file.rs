//! The names of the history's files, and addresses with a query.

use std::fmt;

use benchfold_events::Scope;
use benchfold_results::{ScopeId, SeriesId};

use crate::frame::address;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum File {
    Overview,
    Alerts,
    Alert(String),
    Search,
    Plot,
    Compare,
    Data(ScopeId, Part),
}

/// What a script may ask of a scope.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Part {
    /// Its commits, series and alerts.
    Index,
    /// A row of the search for each series.
    Trends,
    Series(SeriesId),
    /// All series at the commit with this position.
    Commit(i64),
}

impl File {
    pub(super) const PAGES: [Self; 5] = [
        Self::Overview,
        Self::Alerts,
        Self::Search,
        Self::Plot,
        Self::Compare,
    ];

    pub(crate) fn parse(name: &str) -> Option<Self> {
        let between = |start, end| name.strip_prefix(start)?.strip_suffix(end);
        let file = if let Some(id) = between("alert-", ".html") {
            let id = id.replace('_', "%");
            Self::Alert(form_urlencoded::parse(id.as_bytes()).next()?.0.into_owned())
        } else if let Some(parts) = between("data-", ".js") {
            let (scope, part) = parts.split_once('-')?;
            let part = match part.split_once('-') {
                Some(("series", id)) => Part::Series(SeriesId(id.parse().ok()?)),
                Some((_, position)) => Part::Commit(position.parse().ok()?),
                None if part == "index" => Part::Index,
                None => Part::Trends,
            };
            Self::Data(ScopeId(scope.parse().ok()?), part)
        } else {
            Self::PAGES.into_iter().find(|it| it.to_string() == name)?
        };
        (file.to_string() == name).then_some(file)
    }

    /// The one scope that it needs, if it does not need all.
    pub(crate) fn scope(&self) -> Option<ScopeId> {
        match self {
            Self::Data(scope, _) => Some(*scope),
            _ => None,
        }
    }

    /// Its address, with a query that begins with `scope`.
    pub(super) fn of(&self, scope: &Scope, more: &[(&str, &str)]) -> String {
        let Scope {
            suite,
            branch,
            testbed,
        } = scope;
        let scope = [
            ("suite", &**suite),
            ("branch", branch),
            ("testbed", testbed),
        ];
        address(&self.to_string(), &[&scope, more].concat())
    }
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Overview => f.write_str("index.html"),
            Self::Alerts => f.write_str("alerts.html"),
            Self::Search => f.write_str("series.html"),
            Self::Plot => f.write_str("plot.html"),
            Self::Compare => f.write_str("compare.html"),
            // An imported alert may have any id.
            Self::Alert(id) => {
                f.write_str("alert-")?;
                id.bytes().try_for_each(|it| match it {
                    b'0'..=b'9' | b'a'..=b'z' => write!(f, "{}", char::from(it)),
                    _ => write!(f, "_{it:02x}"),
                })?;
                f.write_str(".html")
            }
            Self::Data(ScopeId(scope), part) => match part {
                Part::Index => write!(f, "data-{scope}-index.js"),
                Part::Trends => write!(f, "data-{scope}-trends.js"),
                Part::Series(SeriesId(id)) => write!(f, "data-{scope}-series-{id}.js"),
                Part::Commit(position) => write!(f, "data-{scope}-commit-{position}.js"),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_leads_back_to_its_file_and_stays_in_the_folder() {
        let data = [
            Part::Index,
            Part::Trends,
            Part::Series(SeriesId(7)),
            Part::Commit(-5),
        ];
        let alerts = ["1d3512b9", "../A b&c=ü_%+"].map(|it| File::Alert(it.to_owned()));
        for file in itertools::chain!(
            File::PAGES,
            alerts,
            data.map(|it| File::Data(ScopeId(1), it))
        ) {
            assert!(!file.to_string().contains(['/', '%']));
            assert_eq!(File::parse(&file.to_string()), Some(file));
        }
        for name in [
            "data-1-other.js",
            "data-1-other-2.js",
            "alert-.html",
            "CNAME",
        ] {
            assert_eq!(File::parse(name), None);
        }
    }
}
