//! Benchfold's `run` and `bisect`, on another machine.

mod ssh;

fn main() -> std::process::ExitCode {
    benchfold::main_with(ssh::Ssh::connect)
}
