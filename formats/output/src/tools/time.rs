//! The `time` of bash, ksh and zsh, POSIX's `time -p`, and GNU, BusyBox and BSD `time`.

use crate::tool_support::*;

const TIMES: [&str; 3] = ["real", "user", "sys"];

#[derive(Default)]
pub(super) struct Time;

impl Tool for Time {
    const LOOKS_FOR: &str = "the real, user and system times that `time` prints";
    const ORDER: &str = "real user sys memory";
    const METRICS: MetricTable = &[("real user sys", Some("s")), ("memory", Some("B"))];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if regex!(
            r"Command (exited with non-zero status|terminated by signal) \d|^Exit status: [1-9]"
        )
        .is_match(line)
        {
            sink.fail("`time` says that the command failed", line);
        } else if let Some([name, time]) =
            captures!(line, r"^(real|user|sys)\s+((?:\d+[hm] ?)*\d[\d.,]*s?)$")
        {
            if name == "real" {
                sink.start_run();
            }
            if sink.get(name).is_none() {
                put(name, time, sink);
            }
        } else if let Some([user, system, real, memory]) = captures!(
            line,
            r"([\d.,]+)user ([\d.,]+)system (\S+)elapsed(?:.* (\d+)maxresident)?"
        )
        .or_else(|| {
            captures!(
                line,
                r"([\d.,]+)s user ([\d.,]+)s system \S+ cpu (\S+) total$"
            )
        }) {
            put_run([real, user, system], sink);
            sink.put("memory", parse_number(memory, "KiB"), MEMORY);
        } else if let Some([real, user, system]) =
            captures!(line, r"([\d.,]+) real +([\d.,]+) user +([\d.,]+) sys$")
        {
            put_run([real, user, system], sink);
        } else if let Some((key, value)) = key_value(line) {
            match key {
                "Command being timed" => sink.start_run(),
                "User time (seconds)" => put("user", value, sink),
                "System time (seconds)" => put("sys", value, sink),
                "Elapsed (wall clock) time (h:mm:ss or m:ss)" => put("real", value, sink),
                "Maximum resident set size (kbytes)" => {
                    sink.put("memory", parse_number(value, "KiB"), MEMORY)
                }
                _ => {}
            }
        }
    }
}

fn put_run(times: [&str; 3], sink: &mut MetricSink) {
    sink.start_run();
    for (name, time) in TIMES.into_iter().zip(times) {
        put(name, time, sink);
    }
}

fn put(name: &str, time: &str, sink: &mut MetricSink) {
    // No `time` groups digits, so a comma is a decimal mark.
    let time = time.replace(',', ".");
    let seconds = time.split(':').try_fold(0.0, |sum, part| {
        Some(round_significant(sum * 60.0 + parse_number(part, "s")?))
    });
    let kind = if name == "real" { MAX_TIME } else { CPU_TIME };
    sink.put(name, seconds, kind);
    if TIMES.iter().all(|name| sink.get(name).is_some()) {
        sink.end_run();
    } else {
        sink.mark_incomplete();
    }
}
