mod bisections;
mod common_mode;
mod comparisons;
mod searches;
mod shifts;

/// Roughly normal noise of this size about 1, the same for the same seed.
fn noise(seed: usize, at: usize, size: f64) -> f64 {
    let mut state = (seed << 32 | at) as u64;
    let mut uniform = || {
        state = (state ^ state >> 29)
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 32) as f64 / f64::from(u32::MAX)
    };
    libm::exp(size * ((0..14).map(|_| uniform()).skip(2).sum::<f64>() - 6.0))
}
