//! How often gates, `changes`, bisections, searches and capacity tests are right, on real runs and on
//! seeded noise. It prints the figures of `docs/design/statistics.md`:
//! `cargo bench -p benchfold-statistics`.
//!
//! An argument such as `gates` selects one part, and CSV files replace the recorded runs.
//! With `otava` on the path and Optuna in `python3`, those are measured too.

#![expect(clippy::disallowed_methods, reason = "a benchmark need not be pure")]

mod bisections;
mod capacities;
mod gates;
mod histories;
mod noise;
mod rivals;
mod searches;

use noise::Recording;

const SLOWDOWN: f64 = 1.1;

fn main() {
    // `cargo test --all-targets` runs this too, unoptimised.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let files = std::env::args().filter(|it| it.ends_with(".csv"));
    let read = |path: String| Recording::of(&path, &std::fs::read_to_string(&path).unwrap());
    let mut recordings = Vec::from_iter(files.map(read));
    if recordings.is_empty() {
        recordings = vec![
            Recording::of("quiet", include_str!("quiet.csv")),
            Recording::of("busy", include_str!("busy.csv")),
        ];
    }
    type Part = fn(&[Recording]);
    let parts: [(_, Part); 6] = [
        ("histories", histories::evaluate),
        ("gates", gates::evaluate),
        ("bisections", bisections::evaluate),
        ("searches", searches::evaluate),
        ("choices", searches::time),
        ("capacities", capacities::evaluate),
    ];
    let is_named = |name: &str| std::env::args().any(|it| it == name);
    for (name, evaluate) in parts {
        if is_named(name) || !parts.iter().any(|it| is_named(it.0)) {
            evaluate(&recordings);
        }
    }
}

/// The runs, with those from `start` on slowed down.
fn slowed(runs: &[f64], start: usize, factor: f64) -> Vec<f64> {
    let slow = |(at, run): (usize, &f64)| if at < start { *run } else { run * factor };
    runs.iter().enumerate().map(slow).collect()
}

fn heading(names: &[&str]) {
    println!(
        "\n| {} |\n|{}",
        names.join(" | "),
        "---|".repeat(names.len())
    );
}

fn row(cells: &[&str]) {
    println!("| {} |", cells.join(" | "));
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = Vec::from_iter(values);
    values.iter().sum::<f64>() / values.len() as f64
}

fn share(outcomes: impl IntoIterator<Item = bool>) -> String {
    format!("{:.1}%", 100.0 * mean(outcomes.into_iter().map(f64::from)))
}
