//! Small values that know nothing of resources: quantities, spans of time, field paths and metrics.

mod cause;
mod decode;
mod field_path;
mod fingerprint;
mod glob;
mod histogram;
mod indexes;
pub(crate) mod intern;
pub mod json;
mod labels;
mod metric;
mod parameters;
mod quantity;
mod reduce;
mod samples;
mod span;
mod template_usage;

pub use self::{
    cause::*, decode::*, field_path::*, fingerprint::*, glob::*, histogram::*, indexes::*,
    labels::*, metric::*, parameters::*, quantity::*, reduce::*, samples::*, span::*,
    template_usage::*,
};
