//! Standard output, standard error and signals.

pub(crate) mod logging;
pub(crate) mod output;
pub(crate) mod signals;
pub(crate) mod stderr;
