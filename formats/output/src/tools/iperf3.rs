//! iperf3, over TCP or UDP. With `--bidir`, the way back is the case `reverse`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::quantity::{convert, read, read_binary};
use crate::tool_support::*;
use crate::unit::tidy;

const IDLE: &str = "iperf3 reports that nothing was received";
const FAILED: &str = "iperf3 reports an error";

#[derive(Default)]
pub(super) struct Iperf3 {
    in_summary: bool,
    /// After `Server output:`, the same test is told again.
    is_echo: bool,
    /// By whether they are of the way back, and of the receiver.
    rows: BTreeMap<(bool, bool), Row>,
}

/// The only stream's row, or that of the sum.
struct Row {
    id: String,
    cells: String,
    /// Another stream had one too, and there is no sum yet.
    is_partial: bool,
}

impl Tool for Iperf3 {
    const WANTED: &str = "iperf3's summary, as text or JSON";
    const FIRST: &str = "bandwidth sent retransmits jitter loss lost bytes";
    const CASES: &[&str] = &["", "reverse"];
    const METRICS: Metrics = &[
        ("bandwidth sent", Some("B/s")),
        ("bytes", Some("B")),
        ("jitter", Some("s")),
        ("retransmits loss lost", Some("")),
    ];
    const JSON_KEYS: &[&str] = &["\"intervals\"", "\"event\":\"e"];

    fn line(&mut self, line: &str, sheet: &mut Sheet) {
        if line.contains("Connecting to host") {
            *self = Self::default();
            sheet.start();
        } else if self.is_echo || line.ends_with("Server output:") {
            self.is_echo = true;
        } else if regex!(r"iperf3: (error|interrupt|the client has)").is_match(line) {
            sheet.stall(FAILED, line);
        } else if line.contains("- - - - -") || line.starts_with("Test Complete") {
            *self = Self {
                in_summary: true,
                ..Self::default()
            };
            sheet.start();
        } else if let Some([id, way, rest, ..]) = groups!(
            line,
            r"\[ *(\d+|SUM)\](\[..-.\])? +[\d.]+-[\d.]+ +sec +(.*)"
        ) {
            let is_received = rest.ends_with("receiver");
            // Before 3.2, a UDP summary has one row a stream, without a role.
            let is_old_udp = self.in_summary && rest.ends_with("%)");
            if is_received || is_old_udp || rest.ends_with("sender") {
                let key = (
                    matches!(way, "[RX-C]" | "[TX-S]"),
                    is_received || is_old_udp,
                );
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
                self.write(sheet);
            }
        }
    }

    fn json(&mut self, report: &Value, sheet: &mut Sheet) {
        let part = |key: &str| &report[if report["event"] == key { "data" } else { key }];
        if let Some(error) = part("error").as_str() {
            return sheet.stall(FAILED, error);
        }
        let end = part("end");
        for (case, suffix) in [("", ""), ("reverse", "_bidir_reverse")] {
            let [sent, received, udp] =
                ["sum_sent", "sum_received", "sum"].map(|key| &end[format!("{key}{suffix}")]);
            // Before 3.11, UDP has only `sum`, whose rate is the sender's.
            let is_old_udp = received.is_null();
            let [sent, received] = [sent, received].map(|it| if is_old_udp { udp } else { it });
            let Some(rate) = convert(&received["bits_per_second"], "bit/s") else {
                return;
            };
            let loss = convert(&udp["lost_percent"], "%");
            let Some(lost) = (if is_old_udp { loss } else { Some(0.0) }) else {
                return sheet.stall(
                    "iperf3's JSON has neither the receiver's rate nor the loss",
                    "",
                );
            };
            sheet.start();
            sheet.case(case);
            sheet.put("bandwidth", Some(arrived(rate, lost)), BANDWIDTH);
            let sent_rate = convert(&sent["bits_per_second"], "bit/s");
            sheet.put("sent", sent_rate, BANDWIDTH);
            let bytes = received["bytes"].as_f64();
            let bytes = bytes.map(|it| arrived(it, lost).round());
            sheet.put("bytes", bytes, BYTES_MOVED);
            sheet.put("retransmits", sent["retransmits"].as_f64(), ERRORS);
            sheet.put("jitter", convert(&udp["jitter_ms"], "ms"), MEAN_TIME);
            sheet.put("lost", udp["lost_packets"].as_f64(), ERRORS);
            sheet.put("loss", loss, ERROR_SHARE);
            sheet.end_if_positive("bandwidth", IDLE);
        }
    }
}

impl Iperf3 {
    /// No row says that it is the last, so each writes the summary anew.
    fn write(&self, sheet: &mut Sheet) {
        sheet.erase_run();
        for (case, is_reverse) in [("", false), ("reverse", true)] {
            let cells = |is_received| {
                let row = self.rows.get(&(is_reverse, is_received))?;
                groups!(
                    &row.cells,
                    r"^(\S+ \S+) +(\S+ \S+/sec)(?: +(\S+ ms) +(\d+)/ *(\d+)| +(\d+) )?"
                )
            };
            let Some([bytes, rate, jitter, lost, packets, ..]) = cells(true) else {
                continue;
            };
            let [_, sent, _, _, _, retransmits, ..] = cells(false).unwrap_or_default();
            let loss = read(lost, "").zip(read(packets, ""));
            let loss = loss.map(|(lost, all)| tidy(lost / all));
            // A row without a role shows what was sent.
            let is_old_udp = self.rows[&(is_reverse, true)].cells.ends_with("%)");
            let sent = if is_old_udp { rate } else { sent };
            let received = |text| {
                let lost = loss.filter(|_| is_old_udp).unwrap_or(0.0);
                Some(arrived(read_binary(text, "")?, lost))
            };
            sheet.case(case);
            sheet.put("bandwidth", received(rate), BANDWIDTH);
            sheet.put("sent", read_binary(sent, ""), BANDWIDTH);
            sheet.put("bytes", received(bytes), BYTES_MOVED);
            sheet.put("retransmits", read(retransmits, ""), ERRORS);
            sheet.put("jitter", read(jitter, ""), MEAN_TIME);
            sheet.put("lost", read(lost, ""), ERRORS);
            sheet.put("loss", loss, ERROR_SHARE);
            sheet.end_if_positive("bandwidth", IDLE);
        }
        if self.rows.values().any(|row| row.is_partial) {
            sheet.expect_more();
        }
    }
}

fn arrived(sent: f64, loss: f64) -> f64 {
    match loss {
        0.0 => sent,
        _ => tidy(sent * (1.0 - loss)),
    }
}
