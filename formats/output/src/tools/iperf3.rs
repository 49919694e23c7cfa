//! iperf3, over TCP or UDP. With `--bidir`, the way back is the case `reverse`.

use std::collections::BTreeMap;

use crate::tool_support::*;

const NOTHING_RECEIVED: &str = "iperf3 reports that nothing was received";
const FAILED: &str = "iperf3 reports an error";

#[derive(Default)]
pub(super) struct Iperf3 {
    in_summary: bool,
    /// After `Server output:`, the server reports the same test again.
    is_echo: bool,
    /// The summary's rows, keyed by `(is_reverse, is_receiver)`.
    rows: BTreeMap<(bool, bool), Row>,
}

/// The only stream's row, or that of the sum.
struct Row {
    id: String,
    cells: String,
    /// Whether there are several streams and their sum has not come yet.
    is_partial: bool,
}

impl Tool for Iperf3 {
    const LOOKS_FOR: &str = "iperf3's summary, as text or JSON";
    const ORDER: &str = "bandwidth sent retransmits jitter loss lost bytes";
    const CASES: &[&str] = &["", "reverse"];
    const METRICS: MetricTable = &[
        ("bandwidth sent", Some("B/s")),
        ("bytes", Some("B")),
        ("jitter", Some("s")),
        ("retransmits loss lost", Some("")),
    ];
    const JSON_KEYS: &[&str] = &["\"intervals\"", "\"event\":\"e"];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if line.contains("Connecting to host") {
            *self = Self::default();
            sink.start_run();
        } else if self.is_echo || line.ends_with("Server output:") {
            self.is_echo = true;
        } else if regex!(r"iperf3: (error|interrupt|the client has)").is_match(line) {
            sink.fail_run(FAILED, line);
        } else if line.contains("- - - - -") || line.starts_with("Test Complete") {
            *self = Self::default();
            self.in_summary = true;
            sink.start_run();
        } else if let Some([id, way, rest]) = captures!(
            line,
            r"\[ *(\d+|SUM)\](\[..-.\])? +[\d.]+-[\d.]+ +sec +(.*)"
        ) {
            // Before 3.2, a UDP summary has one row a stream, without a role.
            let is_received = rest.ends_with("receiver") || self.in_summary && rest.ends_with("%)");
            if is_received || rest.ends_with("sender") {
                let key = (matches!(way, "[RX-C]" | "[TX-S]"), is_received);
                let known = self.rows.get(&key);
                if id == "SUM" || known.is_none_or(|it| it.id != "SUM") {
                    let row = Row {
                        id: id.to_owned(),
                        cells: rest.to_owned(),
                        is_partial: id != "SUM"
                            && known.is_some_and(|it| it.is_partial || it.id != id),
                    };
                    self.rows.insert(key, row);
                }
                self.put_summary(sink);
            }
        }
    }

    fn parse_json(&mut self, report: &Value, sink: &mut MetricSink) {
        let part = |key: &str| &report[if report["event"] == key { "data" } else { key }];
        if let Some(error) = part("error").as_str() {
            return sink.fail_run(FAILED, error);
        }
        let end = part("end");
        for (case, suffix) in [("", ""), ("reverse", "_bidir_reverse")] {
            let [sent, received, udp] =
                ["sum_sent", "sum_received", "sum"].map(|key| &end[format!("{key}{suffix}")]);
            // Before 3.11, UDP has only `sum`, whose rate is the sender's.
            let is_old_udp = received.is_null();
            let [sent, received] = [sent, received].map(|it| if is_old_udp { udp } else { it });
            let Some(rate) = json_to_base(&received["bits_per_second"], "bit/s") else {
                return;
            };
            let loss = json_to_base(&udp["lost_percent"], "%");
            let Some(lost) = (if is_old_udp { loss } else { Some(0.0) }) else {
                let cause = "iperf3's JSON has neither the receiver's rate nor the loss";
                return sink.fail_run(cause, "");
            };
            sink.start_run();
            sink.open_case(case);
            sink.put("bandwidth", Some(after_loss(rate, lost)), BANDWIDTH);
            let sent_rate = json_to_base(&sent["bits_per_second"], "bit/s");
            sink.put("sent", sent_rate, BANDWIDTH);
            let bytes = received["bytes"].as_f64();
            let bytes = bytes.map(|it| after_loss(it, lost).round());
            sink.put("bytes", bytes, BYTES_MOVED);
            sink.put("retransmits", sent["retransmits"].as_f64(), ERRORS);
            sink.put("jitter", json_to_base(&udp["jitter_ms"], "ms"), MEAN_TIME);
            sink.put("lost", udp["lost_packets"].as_f64(), ERRORS);
            sink.put("loss", loss, ERROR_RATIO);
            sink.end_run_if_positive("bandwidth", NOTHING_RECEIVED);
        }
    }
}

impl Iperf3 {
    /// No row says that it is the last, so the summary is replaced after each.
    fn put_summary(&self, sink: &mut MetricSink) {
        sink.discard_run();
        for (case, is_reverse) in [("", false), ("reverse", true)] {
            let cells = |is_received| {
                let row = self.rows.get(&(is_reverse, is_received))?;
                captures!(
                    &row.cells,
                    r"^(\S+ \S+) +(\S+ \S+/sec)(?: +(\S+ ms) +(\d+)/ *(\d+)| +(\d+) )?"
                )
            };
            let Some([bytes, rate, jitter, lost, packets, _]) = cells(true) else {
                continue;
            };
            let [_, sent, _, _, _, retransmits] = cells(false).unwrap_or_default();
            let loss = ratio(parse_number(lost, ""), parse_number(packets, ""));
            // A row without a role shows what was sent.
            let is_old_udp = self.rows[&(is_reverse, true)].cells.ends_with("%)");
            let sent = if is_old_udp { rate } else { sent };
            let received = |text| {
                let lost = loss.filter(|_| is_old_udp).unwrap_or(0.0);
                Some(after_loss(parse_binary_units(text, "")?, lost))
            };
            sink.open_case(case);
            sink.put("bandwidth", received(rate), BANDWIDTH);
            sink.put("sent", parse_binary_units(sent, ""), BANDWIDTH);
            sink.put("bytes", received(bytes), BYTES_MOVED);
            sink.put("retransmits", parse_number(retransmits, ""), ERRORS);
            sink.put("jitter", parse_number(jitter, ""), MEAN_TIME);
            sink.put("lost", parse_number(lost, ""), ERRORS);
            sink.put("loss", loss, ERROR_RATIO);
            sink.end_run_if_positive("bandwidth", NOTHING_RECEIVED);
        }
        if self.rows.values().any(|row| row.is_partial) {
            sink.mark_incomplete();
        }
    }
}

fn after_loss(sent: f64, loss: f64) -> f64 {
    match loss {
        0.0 => sent,
        _ => round_significant(sent * (1.0 - loss)),
    }
}
