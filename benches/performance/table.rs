//! Prints the figures as a Markdown table.

use std::fmt::Display;

pub(crate) enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// The figure is only shown to explain another.
    None,
}

pub(crate) fn print_heading() {
    println!("| Figure | Measured | Target | Met | Beside it |\n|---|--:|---|---|---|");
}

pub(crate) fn print_row(figure: &str, value: f64, target: Target, note: impl Display) {
    let answer = |is_met| if is_met { "yes" } else { "**no**" };
    let (target, met) = match target {
        Target::AtMost(limit) => (format!("≤ {limit}"), answer(value <= limit)),
        Target::AtLeast(limit) => (format!("≥ {limit}"), answer(value >= limit)),
        Target::None => (String::new(), ""),
    };
    let decimals = if value < 10.0 { 2 } else { 0 };
    println!("| {figure} | {value:.decimals$} | {target} | {met} | {note} |");
}
