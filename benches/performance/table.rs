//! Prints the figures as a Markdown table.

use std::fmt::Display;

pub(crate) fn print_heading() {
    println!("| Figure | Now | 0.1.0 | Beside it |\n|---|--:|--:|---|");
}

/// A figure that only this build is measured for.
pub(crate) fn print_row(figure: &str, value: f64, note: impl Display) {
    println!("| {figure} | {} | | {note} |", rounded(value));
}

/// A figure of this build and of the release, in that order.
pub(crate) fn print_pair(figure: &str, values: [f64; 2], note: impl Display) {
    let [now, released] = values.map(rounded);
    println!("| {figure} | {now} | {released} | {note} |");
}

pub(crate) fn rounded(value: f64) -> String {
    let decimals = [10.0, 100.0].iter().filter(|it| value < **it).count();
    format!("{value:.decimals$}")
}
