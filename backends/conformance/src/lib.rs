//! The tests that every executor must pass.
//!
//! They run Scenarios through a program's `run` command, as a user does, and look at the node's
//! processes from outside. The node, or the image, needs `busybox` on its `PATH`.
//!
//! ```no_run
//! # use benchfold_conformance::Suite;
//! let suite = Suite::new("benchfold").flags(["--backend", "podman"]).image("busybox");
//! assert_eq!(suite.run(), Ok(()));
//! ```

mod case;
mod commands;
mod output;
mod services;
mod stopping;
mod volumes;

use std::ffi::OsString;
use std::thread;

use case::Case;

macro_rules! cases {
    ($($module:ident::$name:ident,)*) => { &[$((stringify!($name), $module::$name)),*] };
}

type Test = fn(&Case);

const CASES: &[(&str, Test)] = cases![
    commands::exit_codes_and_signals_are_reported,
    commands::a_missing_command_is_named,
    commands::text_stays_text,
    commands::a_duration_covers_its_command,
    commands::replicas_start_together,
    output::each_stream_is_whole_and_in_order,
    output::much_output_takes_little_memory,
    output::result_files_are_parsed_and_large_files_kept,
    output::a_termination_message_is_read,
    services::each_kind_of_probe_holds_the_next_step_back,
    services::a_pods_containers_share_their_network,
    stopping::a_timeout_sends_sigterm_and_then_sigkill,
    stopping::an_exit_leaves_nothing,
    stopping::ctrl_c_leaves_nothing_and_lets_teardown_run,
    stopping::kill_9_leaves_nothing,
    volumes::an_empty_dir_is_shared_within_a_pod_and_new_for_each,
    volumes::a_claim_and_a_config_map_reach_later_steps,
];

/// The conformance tests, for one program.
#[derive(Clone, Debug)]
pub struct Suite {
    program: OsString,
    flags: Vec<OsString>,
    image: String,
    ps: Vec<OsString>,
}

impl Suite {
    /// For a program that has Benchfold's `run` command.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self {
            program: program.into(),
            flags: Vec::new(),
            image: "busybox".to_owned(),
            ps: ["ps", "-Aww", "-o", "args"].map(Into::into).into(),
        }
    }

    /// Sets the flags that make `run` use the executor.
    pub fn flags(mut self, flags: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.flags = flags.into_iter().map(Into::into).collect();
        self
    }

    /// Sets the image that has `busybox`.
    pub fn image(mut self, image: &str) -> Self {
        image.clone_into(&mut self.image);
        self
    }

    /// Sets the command that prints each command line on the node, if this host's `ps` cannot.
    pub fn ps(mut self, argv: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.ps = argv.into_iter().map(Into::into).collect();
        self
    }

    /// Runs all tests. Each that fails prints why, and the error has their names.
    pub fn run(&self) -> Result<(), Vec<&'static str>> {
        let fails = |(name, test): &&(&str, Test)| {
            let thread = thread::Builder::new().name((*name).to_owned());
            let run = || test(&Case::new(self));
            !thread::scope(|scope| {
                thread
                    .spawn_scoped(scope, run)
                    .is_ok_and(|it| it.join().is_ok())
            })
        };
        let failed = Vec::from_iter(CASES.iter().filter(fails).map(|(name, _)| *name));
        if failed.is_empty() {
            Ok(())
        } else {
            Err(failed)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_does_nothing_fails_every_test() {
        assert_eq!(Suite::new("true").run().unwrap_err().len(), CASES.len());
    }
}
