//! Exact tests on counts, which assume nothing about the distribution of the noise.

use libm::{exp, lgamma};

/// Fisher's exact test: the probability that the first group has this many of the hits, or more.
/// Each group is given as `(hits, size)`.
pub(crate) fn fisher(
    (hits, size): (usize, usize),
    (other_hits, other_size): (usize, usize),
) -> f64 {
    let (all, far) = (size + other_size, hits + other_hits);
    let ways = |k| log_choose(size, k) + log_choose(other_size, far - k);
    (hits..=far.min(size))
        .map(|k| exp(ways(k) - log_choose(all, far)))
        .sum()
}

/// The sign test: the probability of at least `agreeing` heads in `all` tosses of a coin.
pub(crate) fn sign_test(agreeing: usize, all: usize) -> f64 {
    (agreeing..=all)
        .map(|k| exp(log_choose(all, k) - all as f64 * std::f64::consts::LN_2))
        .sum()
}

fn log_choose(n: usize, k: usize) -> f64 {
    let log_factorial = |n: usize| lgamma(n as f64 + 1.0);
    log_factorial(n) - log_factorial(k) - log_factorial(n - k)
}
