//! A plot's caption and legend, and the layout of several.

use benchfold_text::safe_line;
use maud::{Markup, html};

use super::estimate::Estimate;
use super::marker::Marker;

/// Lays figures out two to a row. If their number is odd, the first has a row to itself.
pub fn gallery(figures: impl IntoIterator<Item = Markup>) -> Markup {
    html! { div.gallery { @for figure in figures { (figure) } } }
}

pub(crate) fn figure(title: &str, note: &str, legend: &[(Marker, String)], plot: Markup) -> Markup {
    let (title, note) = (safe_line(title), safe_line(note));
    html! {
        figure {
            figcaption { b { (title) } " " span.muted { (note) } }
            div.plot role="img" aria-label={ (title) " " (note) } { (plot) }
            @if !legend.is_empty() {
                ul.key { @for (marker, name) in legend { li { (marker.swatch()) (safe_line(name)) } } }
            }
        }
    }
}

/// The legend of those of `estimates` that stand out.
pub(crate) fn highlights<'a>(
    estimates: impl Iterator<Item = &'a Estimate<'a>>,
) -> impl Iterator<Item = (Marker, String)> {
    let used = Vec::from_iter(estimates.filter_map(|it| it.highlight));
    let all = [
        (Marker::BAD, "Fail"),
        (Marker::WARNING, "Warning"),
        (Marker::BEST, "Best"),
    ];
    let all = all.into_iter().filter(move |it| used.contains(&it.0));
    all.map(|(marker, name)| (marker, name.to_owned()))
}
