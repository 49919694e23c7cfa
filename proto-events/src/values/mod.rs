//! Small values that know nothing of resources: quantities, spans of time, field paths and metrics.

pub(crate) mod cause;
pub(crate) mod decode;
pub(crate) mod field_path;
pub(crate) mod fingerprint;
pub(crate) mod glob;
pub(crate) mod indexes;
pub(crate) mod labels;
pub(crate) mod metric;
pub(crate) mod parameters;
pub(crate) mod quantity;
pub(crate) mod reduce;
pub(crate) mod samples;
pub(crate) mod span;
pub(crate) mod template_usage;
