//! The files that scripts load. Each is a script itself, as a page in a folder may load nothing else.
//! `types.d.ts` describes them for the other side.

use std::collections::HashMap;

use benchfold_events::Better;
use benchfold_report::plot::sparkline;
use benchfold_report::quantity::Quantity;
use benchfold_report::{Badge, Tone};
use benchfold_results::{
    Commit, Environment, Measurement, Position, ScopeId, Series, SeriesId, ShiftVerdict,
    joined_environment,
};
use benchfold_statistics::SampleStats;
use benchfold_text::safe_line;
use itertools::Itertools;
use maud::html;
use serde::Serialize;

use super::context::{Context, Result, ScopeHistory};
use super::file::{File, Part};
use super::parts::{alert_line, badge, failure, scope_name};
use super::series::SeriesHistory;

pub(super) const TREND_POINTS: u32 = 30;

pub(super) fn script(context: &Context, scope: ScopeId, part: Part) -> Result<Option<String>> {
    let Some(summary) = context.scopes.iter().find(|it| it.id == scope) else {
        return Ok(None);
    };
    let history = &*context.history(summary)?;
    match part {
        Part::Index => Ok(Some(call(&index(history)))),
        Part::Trends => Ok(Some(call(&trends(context, history)?))),
        Part::Series(id) => {
            let found = history.indexes.get(&id).map(|at| &history.series[*at]);
            found
                .map(|it| Ok(call(&layer(context, history, it)?)))
                .transpose()
        }
        Part::Commit(position) => {
            let found = history
                .commits
                .binary_search_by_key(&position, |it| it.position.micros());
            let found = found.ok().map(|at| &history.commits[at]);
            found
                .map(|it| Ok(call(&commit(context, scope, it)?)))
                .transpose()
        }
    }
}

fn call(data: &impl Serialize) -> String {
    format!(
        "receive({});\n",
        serde_json::to_string(data).unwrap_or_default()
    )
}

/// There are millions of these, so they are lists: the key alone, or with one sample, or with the
/// median, the lowest, the highest and the number of several.
#[derive(Serialize)]
#[serde(untagged)]
enum Values<K> {
    None([K; 1]),
    One(K, f64),
    Several(K, f64, f64, f64, usize),
}

impl<K> Values<K> {
    fn of(key: K, samples: &[f64]) -> Self {
        match samples {
            [only] => Self::One(key, *only),
            _ => match SampleStats::of(samples) {
                Some(it) => Self::Several(key, it.median, it.min, it.max, samples.len()),
                None => Self::None([key]),
            },
        }
    }
}

#[derive(Serialize)]
struct Index<'a> {
    commits: Vec<ListedCommit<'a>>,
    series: Vec<ListedSeries<'a>>,
    alerts: Vec<ListedAlert<'a>>,
    scales: Vec<(&'a str, Vec<(f64, String)>)>,
}

#[derive(Serialize)]
struct ListedCommit<'a> {
    position: Position,
    name: &'a str,
    runs: Vec<ListedRun<'a>>,
}

#[derive(Serialize)]
struct ListedRun<'a> {
    name: &'a str,
    failure: Option<String>,
    artifacts: Option<&'a str>,
}

#[derive(Serialize)]
struct ListedSeries<'a> {
    id: SeriesId,
    name: &'a str,
    unit: &'a str,
    control: bool,
    better: Option<Better>,
    threshold: Option<f64>,
}

#[derive(Serialize)]
struct ListedAlert<'a> {
    commit: &'a str,
    html: String,
}

fn index(history: &ScopeHistory) -> Index<'_> {
    let commits = history.commits.iter().map(|it| ListedCommit {
        position: it.position,
        name: &it.name,
        runs: Vec::from_iter(it.runs.iter().map(|run| ListedRun {
            name: &run.name,
            failure: failure(run),
            artifacts: run.artifacts.as_deref(),
        })),
    });
    let series = history.series.iter().map(|it| ListedSeries {
        id: it.id(),
        name: &it.name,
        unit: &it.unit.0,
        control: it.control,
        better: it.better,
        threshold: it.threshold,
    });
    let alerts = history.alerts.iter().map(|it| ListedAlert {
        commit: &it.first_bad,
        html: alert_line(it).0,
    });
    let units = history.series.iter().map(|it| &it.unit).unique();
    Index {
        scales: units.map(|it| (&*it.0, Quantity::scales(it))).collect(),
        commits: commits.collect(),
        series: series.collect(),
        alerts: alerts.collect(),
    }
}

#[derive(Serialize)]
struct Trend<'a> {
    name: &'a str,
    alert: bool,
    silent: bool,
    html: String,
}

fn trends<'a>(context: &Context, history: &'a ScopeHistory) -> Result<Vec<Trend<'a>>> {
    let open = history.alerts.iter().rev().filter(|it| it.needs_a_person());
    let open = HashMap::<_, _>::from_iter(open.flat_map(|alert| {
        let moved = alert
            .series
            .iter()
            .filter(|it| !it.recovered && it.verdict != ShiftVerdict::Improvement);
        moved.map(move |it| (&it.name, alert))
    }));
    let values = context
        .reader
        .latest_values(&history.series, TREND_POINTS)?;
    let trend = |(it, values): (&'a Series, Vec<f64>)| {
        let alert = open.get(&it.name);
        let row = html! { tr {
            td.first {
                a href=(File::Plot.of(&it.scope, &[("series", &it.name)])) { (safe_line(&it.name)) }
                div.muted { (scope_name(&it.scope)) }
            }
            td {
                @if let Some(alert) = alert { a href=(File::Alert(alert.id.clone())) { (badge(alert)) } " " }
                @if it.stale { (Badge::new("Silent", Tone::Warning)) }
            }
            td.number { (safe_line(Quantity::new(values.last().copied().unwrap_or_default(), &it.unit))) }
            td { (sparkline(&values)) }
            td.number data-label="Points" { (it.point_count) }
        } };
        Trend {
            name: &it.name,
            alert: alert.is_some(),
            silent: it.stale,
            html: row.0,
        }
    };
    Ok(history.series.iter().zip(values).map(trend).collect())
}

#[derive(Serialize)]
struct Layer {
    svg: String,
    legend: String,
    points: Vec<Values<Position>>,
    /// The Runs of those points that do not have just their commit's.
    runs: Vec<(Position, Vec<String>)>,
    notes: Vec<(Position, String)>,
    remark: Option<String>,
}

fn layer(context: &Context, history: &ScopeHistory, series: &Series) -> Result<Layer> {
    let series = SeriesHistory::read(context, history, series)?;
    let chart = series.chart(0..series.commits.len());
    let points = series.commits.iter();
    let runs = points.clone().filter_map(|(commit, point)| {
        let runs = &point.as_ref()?.runs;
        let are_usual = commit.runs.iter().map(|it| &it.name).eq(runs);
        (!are_usual).then(|| (commit.position, runs.clone()))
    });
    let points = points
        .map(|(commit, it)| Values::of(commit.position, it.as_ref().map_or(&[], |it| &it.samples)));
    Ok(Layer {
        svg: chart.layer().0,
        legend: chart.legend().0,
        points: points.collect(),
        runs: runs.collect(),
        notes: Vec::from_iter(series.notes().into_iter().map(|(at, it)| (at, it.0))),
        remark: series.routine_changes(),
    })
}

#[derive(Serialize)]
struct CommitResults {
    all: Results,
    /// A Run that gave all of them has none of its own.
    runs: Vec<(String, Option<Results>)>,
}

#[derive(Serialize)]
struct Results {
    values: Vec<Values<SeriesId>>,
    environment: Environment,
}

fn commit(context: &Context, scope: ScopeId, commit: &Commit) -> Result<CommitResults> {
    let results = |all: &[&(SeriesId, Measurement)]| Results {
        values: Vec::from_iter(all.chunk_by(|a, b| a.0 == b.0).map(|of_series| {
            let samples = of_series.iter().flat_map(|it| it.1.samples.iter().copied());
            Values::of(of_series[0].0, &Vec::from_iter(samples))
        })),
        environment: joined_environment(all.iter().map(|it| &it.1)),
    };
    let all = context.reader.measurements_at(scope, commit.position)?;
    let of_runs = all
        .iter()
        .filter_map(|it| Some((it.1.origin.run.as_ref()?, it)));
    let by_run = of_runs.clone().into_group_map();
    let runs = of_runs.map(|it| it.0).unique().map(|run| {
        let own = &by_run[run];
        (run.clone(), (own.len() < all.len()).then(|| results(own)))
    });
    Ok(CommitResults {
        runs: runs.collect(),
        all: results(&Vec::from_iter(&all)),
    })
}
