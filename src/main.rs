//! The `benchfold` command.

/// With glibc's allocator, allocating takes a third of a busy controller's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    benchfold::main()
}
