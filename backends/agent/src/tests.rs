//! The frames and the report. The tests of the binary run the agent itself.

use benchfold_events::{Output, ProcessReport, Results, Uid};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::ContainerReader;
use crate::frame::{FrameFilter, FrameKind, encode, padding};
use crate::report::Report;

fn uid(number: u32) -> Uid {
    Uid::parse(&format!("00000000-0000-0000-0000-{number:012}")).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn frames_and_output_come_apart_however_they_are_cut(
        before in "(#|##benchfold-agent:|[a-z ]|\n){0,30}",
        after in "(#|##benchfold-agent:0000|[a-z ]|\n){0,30}",
        payload in prop::collection::vec(any::<u8>(), 1..7000),
        size in 1..5000_usize,
    ) {
        // Another pod's frame, and a line that only begins as ours do, are the tool's own text.
        let damaged = encode(uid(1), FrameKind::Files, b"x").replace("eA", "e!");
        let own = encode(uid(2), FrameKind::Files, b"other") + &damaged + &before;
        let stream = own.clone() + &encode(uid(1), FrameKind::Files, &payload) + &padding(uid(1)) + &after;
        let mut filter = FrameFilter::new(uid(1));
        let mut text = Vec::from_iter(stream.as_bytes().chunks(size).flat_map(|it| filter.feed(it)));
        text.extend(filter.finish());
        let end = if own.ends_with('\n') { "" } else { "\n" };
        prop_assert_eq!(String::from_utf8(text).unwrap(), own + end + &after);
        prop_assert_eq!(filter.files, payload);
    }
}

#[test]
fn the_termination_message_stands_in_for_a_report_that_the_log_has_lost() {
    let mut report = Report::new(ProcessReport::TimedOut);
    report.result = Some(Output {
        no_result: Some("from the agent".into()),
        ..Output::default()
    });
    let line = encode(uid(1), FrameKind::Report, &report.to_bytes().unwrap());
    let results: Results = serde_json::from_str(r#"{"parser": "json", "file": "a"}"#).unwrap();
    let cut = format!("{}\n", &line[..line.len() - 9]);
    for (log, message, is_found) in [(&*line, "", true), (&cut, &line, true), (&cut, &cut, false)] {
        let mut reader = ContainerReader::new(&results, Some(uid(1)));
        reader.feed(b"{\"qps\": 1}\n");
        reader.feed(log.as_bytes());
        reader.feed_termination_message(message.as_bytes(), 2);
        let (output, _) = reader.finish(true);
        assert_eq!(
            (&*output.text, &*output.metrics),
            ("{\"qps\": 1}\n", &[][..])
        );
        assert_eq!(output.process.is_some(), is_found);
        assert_eq!(output.no_result.unwrap() == "from the agent", is_found);
    }
    let printed = Results {
        file: None,
        ..results
    };
    let mut reader = ContainerReader::new(&printed, Some(uid(1)));
    reader.feed(b"{\"warm_up\": 1}\n");
    reader.feed_termination_message(line.as_bytes(), 2);
    assert_eq!(
        reader.finish(true).0.process,
        None,
        "the result may be in what was lost"
    );
}
