//! k6's summary: as text, from `--summary-export`, or as `handleSummary` gets it. A case is one of
//! k6's metrics.

use benchfold_events::{Better, Combine};
use serde_json::Value;

use super::kind::*;
use super::{Sheet, Tool};
use crate::output::quantity::{convert, read, tidy, with_unit};

const CROSSED: &str = "k6 says that a threshold was crossed";

#[derive(Default)]
pub(super) struct K6 {
    /// The metric that `{ tag:value }` rows belong to.
    parent: String,
    /// A full summary repeats the metrics for each group and scenario.
    is_in_part: bool,
}

impl Tool for K6 {
    const WANTED: &str = "k6's end-of-test summary, as text or JSON";
    const FIRST: &[&str] = &[
        "http_reqs",
        "http_req_duration",
        "http_req_failed",
        "checks",
        "iterations",
        "iteration_duration",
        "rate",
        "count",
        "mean",
        "p50",
        "p90",
        "p95",
        "p99",
        "value",
        "min",
        "max",
    ];
    const JSON_KEYS: &[&str] = &["\"root_group\""];

    fn line(&mut self, line: &str, sheet: &mut Sheet) {
        if line.ends_with("TOTAL RESULTS") || line.starts_with("execution: ") {
            self.is_in_part = false;
            sheet.start();
        } else if line.starts_with("running (") {
            sheet.nothing_is_lost_after_this();
        } else if groups!(line, r"^\S+ (GROUP|SCENARIO): ").is_some() {
            self.is_in_part = true;
        } else if groups!(
            line,
            r"thresholds on metrics .* crossed|some thresholds have failed"
        )
        .is_some()
        {
            sheet.object(CROSSED, line);
        } else if let Some([mark, name, cells, ..]) = groups!(
            line,
            r"^(?:([✓✗]) )?([A-Za-z_][A-Za-z0-9_]*|\{.*\})\.{2,}: (.+)"
        ) && !self.is_in_part
        {
            if mark == "✗" {
                sheet.object(CROSSED, line);
            }
            let tags = name
                .strip_prefix('{')
                .map(|tags| tags.trim_end_matches('}').trim());
            if tags.is_none() {
                self.parent = name.replace("checks_succeeded", "checks");
            }
            sheet.case(&tags.map_or(self.parent.clone(), |tags| {
                format!("{}{{{tags}}}", self.parent)
            }));
            row(&self.parent, cells, sheet);
            sheet.end();
        }
    }

    fn json(&mut self, summary: &Value, sheet: &mut Sheet) {
        let Some(metrics) = summary["metrics"].as_object() else {
            return;
        };
        sheet.start();
        for (case, metric) in metrics {
            let name = case.split('{').next().unwrap_or_default();
            for (threshold, state) in metric["thresholds"].as_object().into_iter().flatten() {
                if *state == true || state["ok"] == false {
                    sheet.object(CROSSED, &format!("{case}: {threshold}"));
                }
            }
            let values = metric.get("values").unwrap_or(metric);
            sheet.case(case);
            if values.get("passes").is_some() {
                share(
                    name,
                    values["rate"].as_f64().or(values["value"].as_f64()),
                    sheet,
                );
            } else if values.get("rate").is_some() {
                counter(
                    name,
                    values["count"].as_f64(),
                    values["rate"].as_f64(),
                    sheet,
                );
            } else {
                // An exported summary does not say which of a script's own trends are times.
                let is_time = metric.get("contains").map_or_else(
                    || groups!(name, r"^(http_req_|(iteration|group|grpc_req|ws_session)_duration$|ws_connecting$|ws_ping$)").is_some(),
                    |contains| contains == "time",
                );
                for (word, value) in values.as_object().into_iter().flatten() {
                    let is_time = is_time && word != "count";
                    trend(
                        word,
                        convert(value, if is_time { "ms" } else { "" }),
                        is_time,
                        sheet,
                    );
                }
            }
        }
        sheet.end();
    }
}

fn row(name: &str, cells: &str, sheet: &mut Sheet) {
    if let Some([percent, some, others, all, ..]) = groups!(
        cells,
        r"^(\S+%)(?: +(?:✓ )?(\d+) +(?:✗ (\d+)|out of (\d+)))?"
    ) {
        // The counts have more digits than the percentage.
        let all = read(all, "").or(read(some, "").zip(read(others, "")).map(|(a, b)| a + b));
        let exact = read(some, "")
            .zip(all.filter(|all| *all > 0.0))
            .map(|(some, all)| tidy(some / all));
        share(name, exact.or(read(percent, "")), sheet);
    } else if let Some([count, rate, ..]) =
        groups!(cells, r"^(\S+(?: [kMGT]?B)?) +(\S+(?: [kMGT]?B)?)/s$")
    {
        counter(name, read(count, ""), read(rate, ""), sheet);
    } else {
        for cell in cells.split_whitespace() {
            let (word, text) = cell.split_once('=').unwrap_or(("value", cell));
            if let Some((value, unit)) = with_unit(text, "") {
                trend(word, Some(value), unit == "s", sheet);
            }
        }
    }
}

fn direction(name: &str) -> Option<Better> {
    match name {
        "checks" | "checks_total" | "iterations" | "http_reqs" | "data_sent" | "data_received" => {
            Some(Better::Higher)
        }
        "checks_failed" | "http_req_failed" | "dropped_iterations" => Some(Better::Lower),
        _ => None,
    }
}

fn share(name: &str, value: Option<f64>, sheet: &mut Sheet) {
    sheet.put(
        "rate",
        value,
        Kind {
            better: direction(name),
            ..ERROR_SHARE
        },
    );
}

fn counter(name: &str, count: Option<f64>, rate: Option<f64>, sheet: &mut Sheet) {
    let is_data = matches!(name, "data_sent" | "data_received");
    let (of_count, of_rate) = if is_data {
        (BYTES_MOVED, BANDWIDTH)
    } else {
        (WORK, RATE)
    };
    let better = direction(name);
    sheet.put("rate", rate, Kind { better, ..of_rate });
    sheet.put("count", count, Kind { better, ..of_count });
}

fn trend(word: &str, value: Option<f64>, is_time: bool, sheet: &mut Sheet) {
    let (name, kind) = match statistic(word) {
        Some((name, kind)) => (name.replace("latency", "mean"), kind),
        None if word == "count" => (word.to_owned(), WORK),
        None if word == "value" => (
            word.to_owned(),
            Kind {
                combine: Combine::Unknown,
                ..MEAN_TIME
            },
        ),
        None => return,
    };
    let plain = Kind {
        combine: kind.combine,
        ..Kind::unknown("")
    };
    sheet.put(&name, value, if is_time { kind } else { plain });
}
