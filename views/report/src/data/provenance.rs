//! The nodes, images and disruptions behind a Run's numbers.

use benchfold_events::BenchmarkJob;
use benchfold_files::HIDDEN;
use itertools::Itertools;

use super::{Report, jobs};
use crate::values::groups::group_by;

const MAX_NAMES: usize = 8;
const DIGEST_PREFIX: &str = "sha256:";
const DIGEST_DIGITS: usize = 12;

impl Report {
    /// A sentence on the nodes, one on each step's and build's images, and one on each reason for
    /// which attempts were repeated.
    pub(crate) fn provenance(&self) -> Vec<String> {
        let results = &self.status.summary.results;
        let statuses = || self.jobs.iter().flat_map(|it| &it.status);
        let nodes = results.iter().flat_map(|it| &it.nodes);
        let nodes = list(nodes.chain(statuses().flat_map(|it| &it.nodes)).cloned());
        let nodes = nodes.map(|it| format!("Nodes: {it}."));

        // The BenchmarkJobs may be gone, and a lone one has no Run to sum it up.
        let of_results = results
            .iter()
            .map(|it| ((&*it.step, it.build.as_deref()), &it.images));
        let of_jobs = self.jobs.iter().filter_map(|job| {
            let build = jobs::placement(job).and_then(|it| it.build.as_deref());
            Some(((jobs::step(job), build), &job.status.as_ref()?.images))
        });
        let by_step = group_by(of_results.chain(of_jobs).unique(), |it| it.0);
        let images = by_step.into_iter().filter_map(|all| {
            let (step, build) = all[0].0;
            let build = build.map(|it| format!(" ({it})")).unwrap_or_default();
            let names = list(all.iter().flat_map(|it| it.1).map(|it| self.image_name(it)))?;
            Some(format!("Image of {step}{build}: {names}."))
        });
        itertools::chain!(nodes, images, self.repeats()).collect()
    }

    /// As in `redis:7 (sha256:3f9a21c0b7de)`, or the digest alone if the name is hidden.
    fn image_name(&self, image: &str) -> String {
        let Some((_, digits)) = image.rsplit_once(DIGEST_PREFIX) else {
            return image.to_owned();
        };
        let digest = format!("{DIGEST_PREFIX}{digits:.DIGEST_DIGITS$}");
        let of_jobs = self
            .jobs
            .iter()
            .flat_map(|it| &it.status)
            .flat_map(|it| &it.digests);
        let mut known = self.status.progress.digests.iter().chain(of_jobs);
        match known.find(|it| it.digest.ends_with(digits) && !it.digest.starts_with(HIDDEN)) {
            Some(known) if !known.image.contains(DIGEST_PREFIX) => {
                format!("{} ({digest})", known.image)
            }
            Some(known) => known.image.clone(),
            None => digest,
        }
    }

    fn repeats(&self) -> Vec<String> {
        fn reasons(job: &BenchmarkJob) -> impl Iterator<Item = (String, &BenchmarkJob)> {
            let attempts = job
                .status
                .iter()
                .flat_map(|it| it.attempts.iter().rev().skip(1));
            attempts.filter_map(move |it| Some((it.end.as_ref()?.reason?.to_string(), job)))
        }
        let by_reason = self.jobs.iter().flat_map(reasons).into_group_map();
        let sentences = by_reason.into_iter().filter_map(|(reason, repeated)| {
            let count = match repeated.len() {
                1 => "1 attempt was".to_owned(),
                count => format!("{count} attempts were"),
            };
            let names = list(repeated.iter().map(|it| jobs::describe(&self.spec, it)))?;
            Some(format!("{reason}: {count} repeated, of {names}."))
        });
        sentences.sorted().collect()
    }
}

fn list(names: impl Iterator<Item = String>) -> Option<String> {
    let mut names = names.unique().collect_vec();
    if names.len() > MAX_NAMES {
        let more = names.drain(MAX_NAMES - 1..).count();
        names.push(format!("and {more} more"));
    }
    (!names.is_empty()).then(|| names.join(", "))
}
