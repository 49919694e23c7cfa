//! Derives each indicator's level, aggregates and staleness from its history and bounds.

use benchfold_events::{
    Better, HistoryPoint, Indicator, IndicatorBounds, IndicatorStatus, Level, ProfileSpec,
    ProfileStatus, Quantity, Reason, Reduce, Span,
};

use super::publish::{entry, name_matches};
use super::{DECLARED, DEFAULT_INTERVAL, QUERY};
use crate::planner::Planner;
use crate::status::{Report, STATUS_BUDGET_BYTES, json_size};

const WEEK: Span = Span::seconds(7 * 86_400);
const MAX_POINTS: usize = 100;

/// Returns the worst problem. The first match in `declared` sets an indicator's bounds.
pub(super) fn update(
    planner: &mut Planner,
    spec: &ProfileSpec,
    declared: &[&Indicator],
    status: &mut ProfileStatus,
) -> Option<Report> {
    let indicators = &mut status.indicators;
    indicators.retain(|known| known.source != DECLARED);
    for declared in declared {
        if !indicators
            .iter()
            .any(|it| name_matches(&it.name, &declared.name))
        {
            entry(indicators, &declared.name, DECLARED);
        }
    }
    // Those that are only declared come last, whenever they were added, so the order is stable.
    indicators.sort_by_key(|known| known.source == DECLARED);
    let mut unit_mismatch = None;
    for known in indicators.iter_mut() {
        let mut matching = declared
            .iter()
            .filter(|it| name_matches(&known.name, &it.name));
        let own = matching.clone().next();
        let mut value = |bound: &Option<Quantity>| {
            let bound = bound.as_ref()?;
            // An empty unit may be one that nobody stated.
            let (Err(cause), false) = (bound.check_unit(&known.unit), known.unit.0.is_empty())
            else {
                return Some(bound.value());
            };
            unit_mismatch.get_or_insert_with(|| format!("{}: {cause}", known.name));
            None
        };
        let bounds = matching.find(|own| own.ideal.is_some() || own.broken.is_some());
        known.targets = bounds.map_or(
            IndicatorBounds {
                better: known.declared.better.or(own.and_then(|own| own.better)),
                ..known.declared
            },
            |own| IndicatorBounds {
                better: own.better,
                ideal: value(&own.ideal),
                broken: value(&own.broken),
            },
        );
        let interval = own.and_then(|own| own.interval).unwrap_or(DEFAULT_INTERVAL);
        let stale_after = match known.source.as_str() {
            QUERY => Span::millis(interval.as_millis().saturating_mul(3)),
            _ => spec.stale_after.unwrap_or(WEEK),
        };
        let delay = known.ingestion_delay.unwrap_or_default();
        let last = known.history.last();
        known.stale = last.is_some_and(|it| planner.has_passed(it.time + delay + stale_after));
    }
    fit_into_status(status, spec.window.unwrap_or(WEEK));
    status.level = status.indicators.iter().filter_map(|it| it.level).max();
    let unit_mismatch = unit_mismatch.map(|cause| Report::running_with(Reason::InvalidSpec, cause));
    worst_problem(&status.indicators).or(unit_mismatch).or_else(|| {
        let crowded = status.publishers.iter().find(|it| it.left_out > 0)?;
        Some(Report::running(format!(
            "indicators: {}; there is no room for {} more of {}, so name those that matter in its objectives",
            status.indicators.len(),
            crowded.left_out,
            crowded.source
        )))
    })
}

/// Shortens the histories, then drops indicators that Runs no longer give, then the newest.
fn fit_into_status(status: &mut ProfileStatus, window: Span) {
    let (indicators, publishers) = (&mut status.indicators, &mut status.publishers);
    let room = STATUS_BUDGET_BYTES.saturating_sub(json_size(publishers));
    let longest = indicators.iter().map(|it| it.history.len()).max();
    let mut max_points = MAX_POINTS;
    loop {
        for known in indicators.iter_mut() {
            let excess = known.history.len().saturating_sub(max_points);
            known.history.drain(..excess);
            update_aggregates(known, window);
        }
        if json_size(indicators) <= room {
            return;
        }
        if max_points == 1 || longest <= Some(1) {
            break;
        }
        max_points = max_points * 3 / 4;
    }
    // With one point, these only repeat its value.
    for known in indicators.iter_mut() {
        (known.avg, known.max, known.sum) = (None, None, None);
    }
    if json_size(indicators) > room {
        indicators.retain(|known| known.missing_since.is_none());
    }
    let mut size = json_size(indicators);
    for at in (0..indicators.len()).rev() {
        let source = &indicators[at].source;
        let publisher = publishers.iter_mut().find(|it| it.source == *source);
        if let Some(publisher) = publisher.filter(|_| size > room) {
            publisher.left_out += 1;
            size -= json_size(&indicators.remove(at));
        }
    }
}

fn update_aggregates(known: &mut IndicatorStatus, window: Span) {
    let Some(last) = known.history.last() else {
        return;
    };
    (known.current, known.time) = (Some(last.value), Some(last.time));
    known.level = level(last.value, known.targets);
    let is_recent = |point: &&HistoryPoint| point.time + window > last.time;
    let recent = Vec::from_iter(known.history.iter().filter(is_recent).map(|it| it.value));
    [known.avg, known.max, known.sum] =
        [Reduce::Mean, Reduce::Max, Reduce::Sum].map(|reduce| reduce.of(&recent));
}

fn level(value: f64, targets: IndicatorBounds) -> Option<Level> {
    let (better, _) = targets.better.zip(targets.ideal.or(targets.broken))?;
    let is_worse = |bound: f64| match better {
        Better::Lower => value > bound,
        Better::Higher => value < bound,
    };
    Some(match (targets.broken, targets.ideal) {
        (Some(bound), _) if is_worse(bound) => Level::Broken,
        (_, Some(bound)) if is_worse(bound) => Level::Degraded,
        _ => Level::Ideal,
    })
}

fn worst_problem(indicators: &[IndicatorStatus]) -> Option<Report> {
    let find = |test: fn(&&IndicatorStatus) -> bool| indicators.iter().find(test);
    let (known, reason, what) = if let Some(it) = find(|it| it.regressed) {
        let run = it.history.last().and_then(|it| it.run.as_deref());
        let run = run.unwrap_or_default();
        let what = format!(
            "regressed in Run {run}; if that is meant, annotate this Profile with benchfold.dev/accept={run}"
        );
        (it, Reason::Regressed, what)
    } else if let Some(it) = find(|it| it.level == Some(Level::Broken)) {
        (it, Reason::Broken, "is past its bound `broken`".to_owned())
    } else if let Some(it) = find(|it| !it.message.is_empty()) {
        (it, Reason::Stale, format!("gets no value: {}", it.message))
    } else {
        let it = find(|it| it.stale)?;
        let what = format!("has had no value from {} for too long", it.source);
        (it, Reason::Stale, what)
    };
    let message = format!("{} {what}", known.name);
    Some(Report::running_with(reason, message))
}
