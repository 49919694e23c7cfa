//! What a bisection has measured of each candidate, and what it has found.

use std::collections::BTreeMap;

use benchfold_events::{BisectOutcome, Investigation, Object, Unit, short_commit};
use benchfold_machine::{candidates_of, investigation_of};
use benchfold_statistics::SampleStats;

use super::Report;
use crate::values::badge::{Badge, Tone};
use crate::values::grid::{Cell, Grid, Heading};
use crate::values::quantity::Quantity;

pub(crate) struct Bisection<'a> {
    pub(crate) found: Investigation,
    pub(crate) unit: Unit,
    /// Those that were tried, oldest first.
    pub(crate) candidates: Vec<Candidate<'a>>,
}

pub(crate) struct Candidate<'a> {
    number: u32,
    pub(crate) name: &'a str,
    pub(crate) samples: Vec<f64>,
    badge: Option<Badge>,
}

impl Report {
    /// What it has found so far, if it is the report of a bisection.
    pub fn investigation(&self) -> Option<Investigation> {
        match &self.object {
            Object::Run(run) => investigation_of(run),
            _ => None,
        }
    }

    pub(crate) fn bisection(&self) -> Option<Bisection<'_>> {
        let (Object::Run(run), found) = (&self.object, self.investigation()?) else {
            return None;
        };
        let (status, names) = (self.status.progress.bisection.as_ref()?, candidates_of(run));
        let measured = status.measured(self.spec.bisect.as_ref()?);
        let mut samples = BTreeMap::<_, Vec<_>>::new();
        for pair in measured.iter().flat_map(|it| &it.pairs) {
            samples
                .entry(pair.older)
                .or_default()
                .extend(pair.older_value);
            samples
                .entry(pair.newer)
                .or_default()
                .extend(pair.newer_value);
        }
        let skipped = status.skipped.iter().take(names.len());
        skipped.for_each(|it| _ = samples.entry(it).or_default());
        let candidate = |(number, samples): (u32, _)| {
            let badge = match found.finding.outcome {
                _ if status.skipped.contains(number) => Some(("skipped", Tone::Neutral)),
                _ if !status.suspects.contains(number) || !found.finding.reproduced => None,
                Some(BisectOutcome::Found) => Some(("culprit", Tone::Bad)),
                _ => Some(("suspect", Tone::Warning)),
            };
            Some(Candidate {
                number,
                name: short_commit(names.get(number as usize)?),
                samples,
                badge: badge.map(|(label, tone)| Badge::new(label, tone)),
            })
        };
        Some(Bisection {
            candidates: samples.into_iter().filter_map(candidate).collect(),
            unit: measured?.series.unit,
            found,
        })
    }
}

impl Bisection<'_> {
    pub(crate) fn title(&self) -> String {
        format!("Bisection of {}", self.found.series)
    }

    /// What it has found or, until it has an outcome, how far it has come.
    pub(crate) fn conclusion(&self) -> String {
        match self.found.finding.outcome {
            Some(outcome) => format!("{outcome}: {}.", self.found),
            None => format!("No outcome after {} trials.", self.found.finding.trials),
        }
    }

    pub(crate) fn grid(&self) -> Grid {
        let row = |it: &Candidate| {
            let median =
                SampleStats::of(&it.samples).map(|it| Quantity::new(it.median, &self.unit));
            vec![
                Cell::number(Some(it.number)),
                Cell::text(Some(it.name)),
                Cell::number(Some(it.samples.len())),
                Cell::number(median),
                Cell::badge(it.badge.clone()),
            ]
        };
        let headings = ["No.", "Candidate", "Samples", "Median", "Finding"];
        Grid::new(
            headings.map(Heading::Fixed).into(),
            self.candidates.iter().map(row).collect(),
        )
    }
}
