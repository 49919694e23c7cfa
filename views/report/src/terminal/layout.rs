//! Makes tables and sentences fit a terminal.

use benchfold_text::safe_line;
use console::measure_text_width;
use itertools::Itertools;

use super::table::Table;
use crate::values::grid::{Cell, Grid, Heading};

pub(crate) const LINE_WIDTH: usize = 100;

/// Renders a table within the line width. As far as needed, and in this order, it drops Min and
/// Max, the noise and the interval, splits the columns of `--columns` over several tables, merges the
/// axis columns into one, and shortens long names.
pub(crate) fn fit_table(mut grid: Grid) -> String {
    let fits = |grid: &Grid| {
        let table = draw(grid);
        table.lines().all(|it| measure_text_width(it) <= LINE_WIDTH)
    };
    for titles in [
        &["Min", "Max"][..],
        &["Noise", "Detects"],
        &["90% interval"],
    ] {
        if !fits(&grid) {
            grid = grid.without(|it| matches!(it, Heading::Fixed(title) if titles.contains(title)));
        }
    }
    if !fits(&grid)
        && let Some(halves) = grid.halves()
    {
        return halves.map(fit_table).join("\n\n");
    }
    let mut legend = String::new();
    if !fits(&grid) {
        (grid, legend) = number_cells(grid);
    }
    for max_width in [60, 48, 40, 34, 28, 24, 20, 16, 12, 8] {
        if fits(&grid) {
            break;
        }
        for cell in grid.rows.iter_mut().flatten() {
            if let Cell::Text(text) | Cell::Number(text) = cell {
                *text = shorten(text, max_width);
            }
        }
    }
    draw(&grid) + &legend
}

fn draw(grid: &Grid) -> String {
    let headings = grid.headings.iter().map(|heading| match heading {
        Heading::Fixed(title) => title.to_uppercase(),
        Heading::Axis(name) | Heading::Value(name) => name.clone(),
    });
    let numbers = (0..grid.headings.len()).filter(|column| grid.is_numeric(*column));
    let mut table = Table::new(headings).right(numbers);
    for row in &grid.rows {
        table.row(row.iter().map(Cell::as_str));
    }
    table.to_string()
}

/// Replaces the axis columns with one that numbers the matrix cells, and returns its legend.
fn number_cells(mut grid: Grid) -> (Grid, String) {
    let is_axis = |heading: &Heading| matches!(heading, Heading::Axis(_));
    let Some(first) = grid.headings.iter().position(is_axis) else {
        return (grid, String::new());
    };
    let mut cells = Vec::new();
    for row in &mut grid.rows {
        let values = grid.headings.iter().zip(&*row).filter(|it| is_axis(it.0));
        let mut pairs = values.map(|(axis, value)| format!("{}={}", axis.as_str(), value.as_str()));
        let cell = pairs.join(" ");
        let index = cells.iter().position(|known| *known == cell);
        row[first] = Cell::Text(format!("#{}", index.unwrap_or(cells.len()) + 1));
        cells.extend(index.is_none().then_some(cell));
    }
    grid.headings[first] = Heading::Fixed("Cell");
    let line = |(cell, number)| format!("\n{}", wrap(&format!("#{number}: {cell}")));
    let legend = cells.iter().zip(1..).map(line).collect();
    (grid.without(is_axis), legend)
}

/// Cuts out the middle, since long names tend to differ at their ends.
pub(crate) fn shorten(name: &str, max_width: usize) -> String {
    fn fitting(characters: impl Iterator<Item = char>, mut room: usize) -> Vec<char> {
        let fits = |it: &char| {
            let width = measure_text_width(it.encode_utf8(&mut [0; 4]));
            room.checked_sub(width).map(|left| room = left).is_some()
        };
        characters.take_while(fits).collect()
    }
    let name = safe_line(name);
    if measure_text_width(&name) <= max_width {
        return name;
    }
    let start = fitting(name.chars(), (max_width - 1) / 2);
    let end = fitting(name.chars().rev(), max_width / 2);
    start.iter().chain(&['…']).chain(end.iter().rev()).collect()
}

pub(crate) fn wrap(text: &str) -> String {
    let text = safe_line(text);
    let mut words = text.split(' ').map(|word| shorten(word, LINE_WIDTH - 2));
    wrap_lines(&words.join(" "), LINE_WIDTH, "  ").join("\n")
}

/// Breaks `text` only at spaces, so that names stay whole. `indent` starts each further line.
pub fn wrap_lines(text: &str, width: usize, indent: &str) -> Vec<String> {
    let options = textwrap::Options::new(width)
        .subsequent_indent(indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    Vec::from_iter(textwrap::wrap(text, options).into_iter().map(String::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shortened_name_is_a_start_and_an_end_of_the_whole() {
        let long = "x".repeat(2000) + "/time";
        for name in [
            "abcdefghijklmnopqrstuvwxyz",
            "日本語のベンチマーク/p99",
            &long,
        ] {
            for width in 2..20 {
                let short = shorten(name, width);
                let (start, end) = short.split_once('…').unwrap();
                assert!(name.starts_with(start) && name.ends_with(end), "{short}");
                assert!((width - 2..=width).contains(&measure_text_width(&short)));
            }
        }
        assert_eq!(shorten("abcdef", 6), "abcdef");
    }
}
