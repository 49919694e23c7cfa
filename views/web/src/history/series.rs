//! One series' chart, and what happened along it.

use std::collections::BTreeMap;
use std::ops::Range;

use benchfold_events::{EnvironmentKey, short_commit};
use benchfold_report::plot::{Flag, HistoryChart};
use benchfold_report::quantity::{Quantity, change};
use benchfold_report::{Badge, Tone};
use benchfold_results::{Alert, Commit, Point, Position, Series, Shift, ShiftVerdict};
use benchfold_statistics::SampleStats;
use benchfold_text::safe_line;
use itertools::Itertools;
use maud::{Markup, html};

use super::context::{Context, Result, ScopeHistory};
use super::file::File;
use super::parts::{blame, commit_link, day, failure, link_with_outcome, run_link, state, tone};
use crate::frame::Sources;

/// An alert's plot shows so many commits on each side.
const MARGIN: usize = 40;
/// A part of the environment that changes more often than this is no event.
const MAX_SHARE_OF_CHANGES: f64 = 0.25;
const FEW_CHANGES: usize = 3;

pub(super) struct SeriesHistory<'a> {
    series: &'a Series,
    /// The commits at which it has a point, and those at which a Run failed after its first.
    pub(super) commits: Vec<(&'a Commit, Option<Point>)>,
    shifts: Vec<(Shift, Option<&'a Alert>)>,
    /// Each in words, with its commit's index.
    environment_changes: Vec<(usize, String)>,
    /// The parts of the environment that change too often to be among those.
    routine: Vec<EnvironmentKey>,
    sources: Sources,
}

/// Something that happened at the commit with this index.
struct Event<'a>(usize, Kind<'a>);

enum Kind<'a> {
    Shift(&'a Shift, Option<&'a Alert>),
    Gap(&'a str, String),
    Environment(&'a str),
}

impl<'a> SeriesHistory<'a> {
    pub(super) fn read(
        context: &Context,
        history: &'a ScopeHistory,
        series: &'a Series,
    ) -> Result<Self> {
        let points = context.reader.points(series, None)?;
        let first = points.first().map(|it| it.position);
        let mut points = points.into_iter().peekable();
        let commits = history.commits.iter().filter_map(|commit| {
            let point = points.next_if(|it| it.position == commit.position);
            let is_gap =
                Some(commit.position) > first && commit.runs.iter().any(|it| it.reason.is_some());
            (point.is_some() || is_gap).then_some((commit, point))
        });
        let shifts = context.reader.shifts(series)?.into_iter().map(|shift| {
            let alert = history
                .alerts
                .iter()
                .find(|it| Some(&it.id) == shift.alert.as_ref());
            (shift, alert)
        });
        let commits = Vec::from_iter(commits);
        let (environment_changes, routine) = environment_changes(&commits);
        Ok(Self {
            series,
            commits,
            shifts: shifts.collect(),
            environment_changes,
            routine,
            sources: context.sources,
        })
    }

    /// Of the first commit that is not before `position`.
    fn index(&self, position: Position) -> usize {
        self.commits.partition_point(|it| it.0.position < position)
    }

    fn events(&self) -> Vec<Event<'_>> {
        let shifts = self.shifts.iter();
        let shifts =
            shifts.map(|(it, alert)| Event(self.index(it.first_bad), Kind::Shift(it, *alert)));
        let gaps = self
            .commits
            .iter()
            .enumerate()
            .flat_map(|(index, (commit, _))| {
                let runs = commit.runs.iter();
                runs.filter_map(move |it| Some(Event(index, Kind::Gap(&it.name, failure(it)?))))
            });
        let changes = self.environment_changes.iter();
        let changes = changes.map(|(index, text)| Event(*index, Kind::Environment(text)));
        let all = itertools::chain!(shifts, gaps, changes).filter(|it| it.0 < self.commits.len());
        all.sorted_by_key(|it| it.0).collect()
    }

    /// The chart of the commits with these indexes.
    pub(super) fn chart(&self, shown: Range<usize>) -> HistoryChart<'_> {
        let starts = self
            .shifts
            .iter()
            .map(|it| self.index(it.0.crept_until.unwrap_or(it.0.first_bad)));
        let ends = self.shifts.iter().map(|it| self.index(it.0.last_good) + 1);
        let flat = [0]
            .into_iter()
            .chain(starts)
            .zip(ends.chain([self.commits.len()]));
        let flat = flat.filter_map(|(start, end)| {
            let points = self.commits.get(start..end)?.iter().flat_map(|it| &it.1);
            let level = SampleStats::of(&Vec::from_iter(points.map(|it| it.value)))?.median;
            Some((start, end - 1, [level; 2]))
        });
        let slopes = self.shifts.iter().filter_map(|(it, _)| {
            Some((
                self.index(it.last_good),
                self.index(it.crept_until?),
                [it.before, it.after],
            ))
        });
        let levels = flat
            .chain(slopes)
            .filter_map(|(start, end, [first, last])| {
                let ends = [start.max(shown.start), end.min(shown.end.checked_sub(1)?)];
                let at = |it: usize| {
                    first + (last - first) * (it - start) as f64 / (end - start).max(1) as f64
                };
                (ends[0] <= ends[1])
                    .then(|| (ends[0] - shown.start..=ends[1] - shown.start, ends.map(at)))
            });
        let events = self.events().into_iter().filter(|it| shown.contains(&it.0));
        let flags = events.map(|Event(index, kind)| match kind {
            Kind::Shift(shift, alert) => {
                let (state, tone) = self.state(shift, alert);
                let blame = alert.filter(|_| tone == Tone::Bad).and_then(blame);
                let size = change(shift.before, shift.after).replace(' ', "\u{a0}");
                let creep = shift.crept_until.map_or("", |_| " creep,");
                let label = format!("{size}{creep} {}", blame.unwrap_or(state.to_lowercase()));
                Flag::shift(index - shown.start, label, Some(tone))
            }
            Kind::Gap(run, cause) => Flag::gap(index - shown.start, format!("{run}: {cause}")),
            Kind::Environment(text) => Flag::environment(index - shown.start, text.to_owned()),
        });
        HistoryChart {
            unit: &self.series.unit,
            levels: levels.collect(),
            flags: flags.collect(),
            points: Vec::from_iter(
                self.commits[shown]
                    .iter()
                    .map(|it| it.1.as_ref().map(spread)),
            ),
        }
    }

    /// That of its alert, unless this series has moved otherwise. Only the machine's shifts and those
    /// that undo another have no alert.
    fn state(&self, shift: &Shift, alert: Option<&Alert>) -> (String, Tone) {
        let verdict = ShiftVerdict::of(shift.after - shift.before, self.series.better);
        match alert.filter(|_| !shift.recovered) {
            Some(it) if it.state.is_unresolved() && verdict == ShiftVerdict::Improvement => {
                (verdict.to_string(), Tone::Good)
            }
            Some(it) => (state(it), tone(it)),
            None if shift.is_machine => ("Machine".to_owned(), Tone::Neutral),
            None => ("Recovered".to_owned(), Tone::Neutral),
        }
    }

    /// Each event in words, with its commit.
    pub(super) fn notes(&self) -> Vec<(Position, Markup)> {
        let scope = &self.series.scope;
        let note = |Event(index, kind)| {
            let commit: &Commit = self.commits[index].0;
            let note = html! {
                (day(commit.position.time())) " " (commit_link(scope, &commit.name)) " "
                @match kind {
                    Kind::Shift(shift, alert) => {
                        @let (state, tone) = self.state(shift, alert);
                        @let what = shift.crept_until.map_or("Shift", |_| "Creep, beginning here");
                        @let text = format!("{what}: {}", change(shift.before, shift.after));
                        (Badge::new(&state, tone)) " "
                        @if let Some(it) = alert { (link_with_outcome(it, &text)) } @else { (text) }
                    }
                    Kind::Gap(run, cause) => {
                        (Badge::new("Gap", Tone::Bad)) " " (run_link(self.sources, scope, run)) ": " (cause)
                    }
                    Kind::Environment(text) => {
                        (Badge::new("Environment", Tone::Warning)) " " (safe_line(text))
                    }
                }
            };
            (commit.position, note)
        };
        self.events().into_iter().map(note).collect()
    }

    /// Which parts of the environment change too often to be marked.
    pub(super) fn routine_changes(&self) -> Option<String> {
        let names = self.routine.iter().join(", ");
        (!names.is_empty())
            .then(|| format!("These change at many commits, and are not marked: {names}."))
    }

    /// A plot of the commits around an alert. It needs no script.
    pub(super) fn figure(&self, alert: &Alert) -> Markup {
        let (own, count) = (
            self.shifts
                .iter()
                .find(|it| it.0.alert.as_ref() == Some(&alert.id)),
            self.commits.len(),
        );
        let ends = own.map(|(it, _)| {
            [it.last_good, it.crept_until.unwrap_or(it.first_bad)].map(|it| self.index(it))
        });
        let [good, bad] = ends.unwrap_or([count; 2]);
        let shown = good.saturating_sub(MARGIN)..count.min(bad + MARGIN);
        let Series {
            scope, name, unit, ..
        } = self.series;
        let commits = Vec::from_iter(self.commits[shown.clone()].iter().map(|(commit, point)| {
            let day = commit.position.time().format("%F").to_string();
            // A commit may be named after its day.
            let label = [short_commit(&commit.name), &day].iter().dedup().join("\n");
            let value = point
                .as_ref()
                .map(|it| Quantity::new(it.value, unit).to_string());
            let tooltip = format!("{label}\n{}", value.as_deref().unwrap_or("no result"));
            [
                label,
                tooltip,
                File::Compare.of(scope, &[("commit", &commit.name)]),
            ]
        }));
        let commit = |index: usize| self.commits.get(index).map_or("", |it| &it.0.name);
        let view = [
            ("series", &**name),
            ("from", commit(shown.start)),
            ("to", commit(shown.end.saturating_sub(1))),
            ("at", commit(bad)),
        ];
        let chart = self.chart(shown);
        html! {
            figure {
                figcaption { a href=(File::Plot.of(scope, &view)) { b { (safe_line(name)) } } }
                div.plot role="img" aria-label={ (safe_line(name)) " around the alert" } { (chart.draw(&commits)) }
                (chart.legend())
            }
        }
    }
}

/// The changes that are events, and the parts of the environment whose changes are not.
fn environment_changes(
    commits: &[(&Commit, Option<Point>)],
) -> (Vec<(usize, String)>, Vec<EnvironmentKey>) {
    let (mut last, mut changes) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for (index, (_, point)) in commits.iter().enumerate() {
        for (key, after) in point.iter().flat_map(|it| &it.environment) {
            if let Some(before) = last.insert(key, after).filter(|it| *it != after) {
                changes
                    .entry(*key)
                    .or_default()
                    .push((index, before, after));
            }
        }
    }
    let (mut events, mut routine) = (Vec::new(), Vec::new());
    for (key, all) in changes {
        if all.len() > FEW_CHANGES && all.len() as f64 > MAX_SHARE_OF_CHANGES * commits.len() as f64
        {
            routine.push(key);
        } else {
            let text =
                |(index, before, after)| (index, format!("{key} changed from {before} to {after}"));
            events.extend(all.into_iter().map(text));
        }
    }
    (events, routine)
}

/// The lowest sample, the median and the highest.
fn spread(point: &Point) -> [f64; 3] {
    let samples = || point.samples.iter().copied();
    [
        samples().fold(point.value, f64::min),
        point.value,
        samples().fold(point.value, f64::max),
    ]
}
