//! The flags that change a spec.

use std::num::NonZeroU32;

use benchfold_manifest::{ParameterOverride, SpecOverrides};

#[derive(clap::Args)]
pub(crate) struct OverrideFlags {
    /// Give one of spec.parameters another value; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<ParameterOverride>,
    /// Give a parameter of one build another value, as in head.image=app:2; may be repeated
    #[arg(long, value_name = "NAME.KEY=VALUE")]
    build: Vec<ParameterOverride>,
    /// Give an axis other values, or make a parameter an axis; may be repeated
    #[arg(long, value_name = "NAME=V1,V2")]
    matrix: Vec<ParameterOverride>,
    /// Run this many trials of each build and cell
    #[arg(long, value_name = "N", value_parser = |it: &str| it.parse::<NonZeroU32>().or(Err("expected a whole number, 1 or more")))]
    repetitions: Option<NonZeroU32>,
}

impl OverrideFlags {
    pub(crate) fn overrides(&self) -> SpecOverrides {
        SpecOverrides {
            parameters: self.set.clone(),
            builds: self.build.clone(),
            matrix: self.matrix.clone(),
            repetitions: self.repetitions,
        }
    }
}
