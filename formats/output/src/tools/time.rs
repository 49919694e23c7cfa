//! `time`: that of bash, ksh and zsh, `-p`, and those of GNU, BusyBox and BSD.

use crate::quantity::read;
use crate::tool_support::*;
use crate::unit::tidy;

const TIMES: [&str; 3] = ["real", "user", "sys"];

#[derive(Default)]
pub(super) struct Time;

impl Tool for Time {
    const WANTED: &str = "the real, user and system times that `time` prints";
    const FIRST: &str = "real user sys memory";
    const METRICS: Metrics = &[("real user sys", Some("s")), ("memory", Some("B"))];

    fn line(&mut self, line: &str, sheet: &mut Sheet) {
        if regex!(
            r"Command (exited with non-zero status|terminated by signal) \d|^Exit status: [1-9]"
        )
        .is_match(line)
        {
            sheet.fail("`time` says that the command failed", line);
        } else if let Some([name, time, ..]) =
            groups!(line, r"^(real|user|sys)\s+((?:\d+[hm] ?)*\d[\d.,]*s?)$")
        {
            if name == "real" {
                sheet.start();
            }
            if sheet.get(name).is_none() {
                put(name, time, sheet);
            }
        } else if let Some([user, system, real, memory, ..]) = groups!(
            line,
            r"([\d.,]+)user ([\d.,]+)system (\S+)elapsed(?:.* (\d+)maxresident)?"
        )
        .or_else(|| {
            groups!(
                line,
                r"([\d.,]+)s user ([\d.,]+)s system \S+ cpu (\S+) total$"
            )
        }) {
            put_run([real, user, system], sheet);
            sheet.put("memory", read(memory, "KiB"), MEMORY);
        } else if let Some([real, user, system, ..]) =
            groups!(line, r"([\d.,]+) real +([\d.,]+) user +([\d.,]+) sys$")
        {
            put_run([real, user, system], sheet);
        } else if let Some((key, value)) = pair(line) {
            match key {
                "Command being timed" => sheet.start(),
                "User time (seconds)" => put("user", value, sheet),
                "System time (seconds)" => put("sys", value, sheet),
                "Elapsed (wall clock) time (h:mm:ss or m:ss)" => put("real", value, sheet),
                "Maximum resident set size (kbytes)" => {
                    sheet.put("memory", read(value, "KiB"), MEMORY)
                }
                _ => {}
            }
        }
    }
}

fn put_run(times: [&str; 3], sheet: &mut Sheet) {
    sheet.start();
    for (name, time) in TIMES.into_iter().zip(times) {
        put(name, time, sheet);
    }
}

fn put(name: &str, time: &str, sheet: &mut Sheet) {
    // No `time` groups digits, so a comma is a decimal mark.
    let time = time.replace(',', ".");
    let seconds = time
        .split(':')
        .try_fold(0.0, |sum, part| Some(tidy(sum * 60.0 + read(part, "s")?)));
    let kind = if name == "real" { MAX_TIME } else { CPU_TIME };
    sheet.put(name, seconds, kind);
    if TIMES.iter().all(|name| sheet.get(name).is_some()) {
        sheet.end();
    } else {
        sheet.expect_more();
    }
}
