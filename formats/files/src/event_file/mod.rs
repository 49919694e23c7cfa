//! Benchfold's own files: a header, and then one record on each line.

mod header;
mod reader;
mod schema;
mod writer;

pub use header::Header;
pub use reader::EventReader;
pub use schema::schema;
pub use writer::EventWriter;
