//! The results store: years of results by commit, and the alerts on them, in SQLite or PostgreSQL.
//!
//! A series is one metric of one cell in one [`Scope`](benchfold_events::Scope). Its points are in
//! the order of their commits' times. Each [`Store::write`] is one transaction, which also looks for
//! shifts around the points that it changed:
//!
//! 1. `writer` adds the measurements that are new, to the series that `naming` finds.
//! 2. `analysis` reads a window of points around them, and the `peers` that tell the machine's speed.
//!    `tracking` updates each series' shifts.
//! 3. `grouping` gathers the shifts into alerts.

mod alerts;
mod analysis;
mod backend;
mod baseline;
mod bisections;
mod browse;
mod database;
mod edit;
mod error;
mod export;
mod git;
mod grouping;
mod history;
mod location;
mod measurements;
mod model;
mod naming;
mod peers;
mod reader;
mod rows;
mod runs;
mod schema;
mod store;
#[cfg(test)]
mod tests;
mod tracking;
mod windows;
mod writer;

pub use alerts::Alerts;
pub use backend::WithStore;
pub use browse::{Commit, ScopeSummary, Shift};
pub use edit::IfTaken;
pub use error::StoreError;
pub use git::Remote;
pub use history::{History, SeriesList};
pub use location::Location;
pub use model::{
    Added, Alert, Digest, Environment, Filter, Gap, Measurement, MovedSeries, NewSeries, Origin,
    Point, Position, ScopeId, Series, SeriesId, ShiftVerdict, StoredRun, joined_environment,
};
pub use reader::Reader;
pub use runs::RunContext;
pub use store::Store;
pub use writer::Writer;
