//! A Run's report. The terminal, every file format and the web page all show the same [`Report`].
//!
//! `data` collects what a report says, and `formats` writes it. Both build on `values` (numbers and
//! tables without a format), and the formats also on `plot` and `terminal`.

mod data;
mod exit;
mod formats;
pub mod plot;
mod terminal;
mod values;

pub use data::results::Judged;
pub use data::view::{Statistic, View};
pub use data::{Report, full_summary, history, jobs, verdict};
pub use exit::Exit;
pub use formats::{Format, Secrets, escape_formula, escape_markdown, html, text};
pub use terminal::json::write_json;
pub use terminal::layout::wrap_lines;
pub use terminal::table::Table;
pub use values::badge::{Badge, Tone};
pub use values::{parameters, quantity};
