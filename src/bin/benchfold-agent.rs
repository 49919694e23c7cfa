//! The `benchfold-agent` program, which the controller copies into a step's pod.

fn main() -> std::process::ExitCode {
    benchfold_agent::main(std::env::args_os().skip(1).collect())
}
