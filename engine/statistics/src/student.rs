//! Student's t distribution.
//!
//! Statistics libraries call the platform's `exp` and `ln`, whose last bits differ. A log must
//! replay alike everywhere, so this uses `libm`.

use libm::{exp, lgamma, log};

/// The probability of a value above `t`, with `df` degrees of freedom.
pub(crate) fn upper_tail(t: f64, df: f64) -> f64 {
    let (a, b) = (df / 2.0, 0.5);
    let (x, rest) = (1.0 / (1.0 + t * t / df), 1.0 / (1.0 + df / (t * t)));
    let front = exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log(rest));
    let both_tails = if x < (a + 1.0) / (a + b + 2.0) {
        front * beta_fraction(a, b, x) / a
    } else {
        1.0 - front * beta_fraction(b, a, rest) / b
    };
    if t < 0.0 {
        1.0 - both_tails / 2.0
    } else {
        both_tails / 2.0
    }
}

/// The value that is exceeded with probability `p_value`, which must be less than a half.
pub(crate) fn critical_value(p_value: f64, df: f64) -> f64 {
    let density = |t: f64| {
        let power = (df + 1.0) / 2.0;
        exp(lgamma(power) - lgamma(df / 2.0) - power * log(1.0 + t * t / df))
            / (df * std::f64::consts::PI).sqrt()
    };
    // The tail is convex, so Newton's steps approach from below and never overshoot.
    let mut t = 0.0;
    for _ in 0..100 {
        let step = (upper_tail(t, df) - p_value) / density(t);
        t += step;
        if step < 1e-9 * t {
            break;
        }
    }
    t
}

/// The continued fraction of the incomplete beta function (DLMF 8.17.22), by Lentz's method.
fn beta_fraction(a: f64, b: f64, x: f64) -> f64 {
    let (mut value, mut upper, mut lower) = (1.0, 1.0, 0.0);
    for term in 1..1000 {
        let (n, m) = (f64::from(term), f64::from(term / 2));
        let numerator = match term % 2 {
            0 => m * (b - m),
            _ => -(a + m) * (a + b + m),
        };
        let coefficient = numerator * x / ((a + n - 1.0) * (a + n));
        upper = 1.0 + coefficient / upper;
        lower = 1.0 / (1.0 + coefficient * lower);
        value *= upper * lower;
        if term % 2 == 1 && (upper * lower - 1.0).abs() < 1e-14 {
            break;
        }
    }
    1.0 / value
}
