//! The types that all of Benchfold shares. Their JSON is the body of every log record, so a change
//! here is a change of the log's format. Nothing here does I/O.
//!
//! Each module uses only those above it, and all types are exported from the root.
//!
//! | Module | Holds |
//! |---|---|
//! | `values` | Quantities, spans of time, field paths and metrics |
//! | `resources` | The specs and statuses that users write and read |
//! | `protocol` | The events that a backend reports, the machine's actions, and their outcomes |
//! | `normalise` | The conversion of Kubernetes' JSON to these types |

/// Displays the variants of these enums by their serialised names.
macro_rules! display_as_serialised {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}

mod normalise;
mod protocol;
mod resources;
mod values;

pub use protocol::*;
pub use resources::*;
pub use values::*;

/// An instant.
pub type Time = chrono::DateTime<chrono::Utc>;

/// JSON leaves out default values, which keeps records small and old ones readable.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
