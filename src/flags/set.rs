//! The flag that overrides a parameter.

use benchfold_manifest::ParameterOverride;

#[derive(clap::Args)]
pub(crate) struct SetFlag {
    /// Give one of spec.parameters another value; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    pub(crate) set: Vec<ParameterOverride>,
}
