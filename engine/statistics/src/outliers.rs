//! Separates outliers from the typical samples.

use crate::moments::Moments;
use crate::sample_stats::median;

/// A sample is an outlier if it lies this many standard deviations of the others from them.
const OUTLIER_STD_DEVS: f64 = 4.0;

/// At most one sample in this many is an outlier. Any more are part of how the benchmark behaves.
const SAMPLES_PER_OUTLIER: usize = 5;

/// Splits each group into its typical samples and its outliers.
///
/// The samples farthest from their group's median are suspects. They are judged by the spread of
/// the remaining samples of all groups, so that two outliers cannot hide each other.
pub(crate) fn split_outliers<const N: usize>(
    groups: [&[f64]; N],
) -> ([Vec<f64>; N], [Vec<f64>; N]) {
    let mut outliers = groups.map(|_| Vec::new());
    let mut kept = groups.map(<[f64]>::to_vec);
    let mut suspects = Vec::new();
    for (index, group) in kept.iter_mut().enumerate() {
        let median = median(group);
        group.sort_by(|a, b| (a - median).abs().total_cmp(&(b - median).abs()));
        let far = group.split_off(group.len() - group.len() / SAMPLES_PER_OUTLIER);
        suspects.extend(far.into_iter().map(|v| ((v - median).abs(), index, v)));
    }
    suspects.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut moments = kept.each_ref().map(|group| Moments::of(group));
    for (_, index, value) in suspects {
        let squares: f64 = moments.iter().map(|group| group.squares).sum();
        let df: f64 = moments.iter().map(|group| group.count - 1.0).sum();
        // The spread of a few samples is often far too small.
        let limit = OUTLIER_STD_DEVS * (1.0 + 2.0 / df) * (squares / df).sqrt();
        // A suspect that is close to any group's mean shows a second mode, and is not an outlier.
        if moments.iter().any(|it| (value - it.mean).abs() <= limit) {
            moments[index].add(value);
            kept[index].push(value);
        } else {
            outliers[index].push(value);
        }
    }
    (kept, outliers)
}
