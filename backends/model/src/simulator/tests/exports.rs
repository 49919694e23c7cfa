//! Exports of the logs of random simulations, with everything hidden that can be, still verify.

use benchfold_core::{Entry, Position, Replay, records};
use benchfold_events::Event;
use benchfold_files::{ExportBuilder, ExportOptions, Header, Record, verify};

use super::world_of;

/// `BENCHFOLD_EXPORTS` asks for more seeds.
#[test]
fn an_export_verifies_whatever_went_wrong() {
    let seeds = std::env::var("BENCHFOLD_EXPORTS").map_or(24, |it| it.parse().unwrap());
    let mut failures = Vec::new();
    let mut objects = 0;
    for seed in 1..=seeds {
        let mut world = world_of(seed);
        world.run(200_000).unwrap();
        let Some(process) = world.leader().and_then(|pid| world.processes.get(&pid)) else {
            continue;
        };
        let log = records(process.runner.log(), Position::default());
        let log: Vec<Record> = log.map(Result::unwrap).collect();
        let (redact, run) = (true, None);
        let mut builder = ExportBuilder::new(&Header::new("model"), ExportOptions { redact, run });
        log.iter().for_each(|record| builder.read(record));
        let (mut export, mut replay) = (builder.finish().unwrap(), Replay::default());
        for record in log {
            let record = export.convert(record).unwrap().unwrap();
            objects += u32::from(matches!(record.entry, Entry::Event(Event::Observed(_))));
            if let Err(divergence) = verify(&mut replay, &record, export.header()) {
                let sides = serde_json::json!([divergence.recorded, divergence.replayed]);
                failures.push(format!("seed {seed}, record {}: {sides}", record.position));
                break;
            }
        }
    }
    assert!(objects > 1000, "{objects}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
