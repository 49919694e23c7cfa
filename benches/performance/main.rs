//! Measures each figure of `docs/design/performance.md` beside its baseline or the release, and prints the table.
//!
//! `cargo bench --bench performance [-- PART…]`. It needs what the cluster tests need, and jq.

mod api;
mod bare_client;
mod counts;
mod fake_node;
mod full_log;
mod hand_over;
mod history;
mod load;
mod memory;
mod model;
mod pages;
mod process;
mod recording;
mod release;
mod scenario;
mod store;
mod table;
mod test_cluster;
mod time_travel;

use std::process::ExitCode;

use tokio::runtime::Runtime;

/// The same allocator as the `benchfold` command.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Part = fn(&Runtime);

/// `history` measures this process's own memory, so it comes first.
const PARTS: [(&str, Part); 9] = [
    ("history", |_| history::measure()),
    ("full-log", |it| it.block_on(full_log::measure())),
    ("recording", |_| recording::measure()),
    ("store", |_| store::measure()),
    ("throughput", |it| it.block_on(load::many_scenarios())),
    ("memory", |it| it.block_on(memory::measure())),
    ("writes", |it| it.block_on(load::writes())),
    ("scale", |it| it.block_on(load::large_runs())),
    ("hand-over", |it| it.block_on(hand_over::measure())),
];

fn main() -> ExitCode {
    let named = Vec::from_iter(std::env::args().skip(1).filter(|it| it != "--bench"));
    let names = PARTS.map(|(name, _)| name);
    if let Some(unknown) = named.iter().find(|it| !names.contains(&it.as_str())) {
        eprintln!("there is no part `{unknown}`, only {}", names.join(", "));
        return ExitCode::from(2);
    }
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build().unwrap();
    table::print_heading();
    for (name, measure) in PARTS {
        if named.is_empty() || named.iter().any(|it| it == name) {
            measure(&runtime);
        }
    }
    ExitCode::SUCCESS
}
