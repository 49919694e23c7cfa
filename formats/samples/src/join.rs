//! Brings the series of several files together, by their names and in one unit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use benchfold_events::Unit;

use super::{Label, Runs, RunsError, Series, quoted, unit};

/// Joining fills in what files lack, so a few small ones could otherwise ask for gigabytes.
const MOST_GAPS: usize = 10_000_000;
/// Values without a unit are in that of the others only if they lie within this factor of them.
const WIDEST_FACTOR: f64 = 10.0;
const MOST_NOTES: usize = 5;

impl Runs {
    /// The runs of several files, one file after the other. A file that lacks a metric leaves gaps.
    pub fn join(mut files: Vec<(String, Vec<Series>)>) -> Result<Self, RunsError> {
        if let [(_, only)] = &mut files[..] {
            let (series, notes) = (std::mem::take(only), Vec::new());
            return Ok(Self { series, notes });
        }
        let (mut joined, mut labels) = (Self::default(), Vec::<Vec<Arc<Label>>>::new());
        let (mut names, unnamed) = (Names::default(), Arc::<Label>::default());
        let (mut earlier_runs, mut gaps) = (0, 0);
        for (file, parts) in files {
            let runs = parts.iter().map(|it| it.values.len()).max().unwrap_or(0);
            let places = names.places(&parts, &joined.series);
            for (mut part, place) in parts.into_iter().zip(places) {
                let place = match place {
                    Some(place) => {
                        let known = &mut joined.series[place];
                        part.adapt_to(known, &file, &mut joined.notes)?;
                        (known.unit, known.better) = (part.unit, part.better.or(known.better));
                        place
                    }
                    None => {
                        names.add(&part.name);
                        labels.push(Vec::new());
                        let values = Vec::new();
                        joined.series.push(Series {
                            values,
                            ..part.clone()
                        });
                        labels.len() - 1
                    }
                };
                let (series, labels) = (&mut joined.series[place], &mut labels[place]);
                gaps += earlier_runs - series.values.len();
                if gaps > MOST_GAPS {
                    return Err(RunsError::new(format!(
                        "the files have so few metrics in common that joining them passes the \
                         limit of {MOST_GAPS} empty cells"
                    )));
                }
                series.values.resize(earlier_runs, f64::NAN);
                series.values.extend(part.values);
                labels.resize(earlier_runs, unnamed.clone());
                labels.extend_from_slice(&part.labels);
                labels.resize(series.values.len(), unnamed.clone());
            }
            earlier_runs += runs;
        }
        for (series, labels) in joined.series.iter_mut().zip(labels) {
            series.labels = labels.into();
        }
        Ok(joined)
    }

    /// The series of `file`, with the names and units that they have in `known`.
    pub fn adapted(
        file: &str,
        mut series: Vec<Series>,
        known: &[Series],
    ) -> Result<Self, RunsError> {
        let (mut names, mut notes) = (Names::default(), Vec::new());
        known.iter().for_each(|it| names.add(&it.name));
        let mut places = names.places(&series, known);
        // Two files that each have one name, such as `base` and `head`, name their builds with it.
        if let Some((own, other)) = subject(&series).zip(subject(known))
            && places.iter().all(Option::is_none)
        {
            let (own_name, other_name) = (quoted(&own), quoted(&other));
            notes.push(format!("{file}: comparing {own_name} with {other_name}"));
            for part in &mut series {
                part.name.replace_range(..own.len(), &other);
            }
            places = names.places(&series, known);
        }
        for (part, place) in series.iter_mut().zip(places) {
            if let Some(place) = place {
                part.adapt_to(&known[place], file, &mut notes)?;
            }
        }
        Ok(Self { series, notes })
    }
}

impl Series {
    /// The median size of the first few values.
    fn magnitude(&self) -> Option<f64> {
        let sizes = self.values.iter().filter(|it| it.is_normal()).take(100);
        let mut sizes = Vec::from_iter(sizes.map(|it| it.abs()));
        sizes.sort_by(f64::total_cmp);
        sizes.get(sizes.len() / 2).copied()
    }

    fn adapt_to(
        &mut self,
        known: &Self,
        file: &str,
        notes: &mut Vec<String>,
    ) -> Result<(), RunsError> {
        let name = quoted(&self.name);
        let mut note = |text: String| {
            notes.extend((notes.len() < MOST_NOTES).then(|| format!("{file}: {text}")));
        };
        let refuse = |own: &str, other: &str, cure: &str| {
            Err(RunsError::new(format!(
                "{file}: {name} has {own} here, but {other} in an earlier file; {cure}"
            )))
        };
        let shown = |unit: &Option<String>| match unit {
            Some(unit) => format!("the unit {}", quoted(unit)),
            None => "no unit".to_owned(),
        };
        let (own, other) = (self.stated_unit(), known.stated_unit());
        match (&own, &other) {
            (None, None) => {}
            (Some(from), Some(to)) => {
                let Some(factor) = unit::factor(from, to) else {
                    let cure = format!("these do not convert{}", unit::cure(from, to));
                    return refuse(&shown(&own), &shown(&other), &cure);
                };
                (self.values.iter_mut()).for_each(|it| *it = unit::scaled(*it, factor));
                self.unit.clone_from(&known.unit);
            }
            (Some(unit), None) | (None, Some(unit)) => {
                let sizes = self.magnitude().zip(known.magnitude());
                if sizes.is_some_and(|(a, b)| a.max(b) > WIDEST_FACTOR * a.min(b)) {
                    let cure = "the values are far apart, so state the unit in both";
                    return refuse(&shown(&own), &shown(&other), cure);
                }
                let all = quoted(unit);
                note(format!(
                    "not every file gives a unit for {name}; taking all to be in {all}"
                ));
                self.unit = Unit(unit.clone());
            }
        }
        if self.name != known.name {
            note(format!("taking {name} to be {}", quoted(&known.name)));
            self.name.clone_from(&known.name);
        }
        if self.better.zip(known.better).is_some_and(|(a, b)| a != b) {
            note(format!(
                "the files disagree on the good direction of {name}; give --better"
            ));
        }
        Ok(())
    }
}

/// The name that starts those of `all`, if they come from wide tables with no other.
fn subject(all: &[Series]) -> Option<Arc<str>> {
    let first = all
        .first()?
        .labels
        .iter()
        .find_map(|it| it.subject.clone())?;
    let start = format!("{first}/");
    all.iter()
        .all(|it| it.name.starts_with(&start))
        .then_some(first)
}

/// Finds a series by its name, or by one that differs only in case, spaces or its unit.
#[derive(Default)]
struct Names {
    exact: BTreeMap<String, usize>,
    loose: BTreeMap<String, Vec<usize>>,
}

impl Names {
    fn add(&mut self, name: &str) {
        let place = self.exact.len();
        self.exact.insert(name.to_owned(), place);
        self.loose.entry(stem(name)).or_default().push(place);
    }

    /// For each of `parts`, its place in `known`. A loose match counts only if it has no rival.
    fn places(&self, parts: &[Series], known: &[Series]) -> Vec<Option<usize>> {
        let exact = parts.iter().map(|it| self.exact.get(&it.name).copied());
        let mut places = Vec::from_iter(exact);
        let taken = BTreeSet::from_iter(places.iter().flatten().copied());
        let mut claims = BTreeMap::<usize, Vec<usize>>::new();
        for (at, part) in parts
            .iter()
            .enumerate()
            .filter(|(at, _)| places[*at].is_none())
        {
            let dimension = |it: &Series| it.stated_unit().map(|it| unit::dimension(&it));
            let is_alike = |other: &Series| {
                spelling(&other.name) == spelling(&part.name)
                    || dimension(part).is_some_and(|it| Some(it) == dimension(other))
            };
            let all = self.loose.get(&stem(&part.name)).into_iter().flatten();
            let mut alike = all.filter(|it| !taken.contains(it) && is_alike(&known[**it]));
            if let (Some(&only), None) = (alike.next(), alike.next()) {
                claims.entry(only).or_default().push(at);
            }
        }
        for (place, claims) in claims {
            if let [only] = claims[..] {
                places[only] = Some(place);
            }
        }
        places
    }
}

/// A spreadsheet may also have made `size=4.0` of `size=4`.
fn spelling(name: &str) -> String {
    name.to_lowercase().replace(' ', "_").replace(".0/", "/")
}

fn stem(name: &str) -> String {
    spelling(unit::split_name(name).0)
}
