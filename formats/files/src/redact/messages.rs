//! Redacts a message by an allow-list of its starts, where there is no log to regenerate it from.

use std::sync::LazyLock;

use regex::Regex;

use super::HIDDEN;

/// Each is followed by another message of Benchfold's.
const PREFIXES: [&str; 7] = [
    r"\d+ jobs failed; the first",
    r"(\w+ )?step [a-z0-9-]+( of trial \d+| for ([\w ,.=/%+-]|:\w)+)?",
    r"it did not start within the startTimeout of \w+",
    r"\w+ [a-z0-9.-]+ went on after a failure",
    r"Analysis [a-z0-9.-]+",
    "not all was measured",
    "the deadline passed",
];

/// The starts of the sentences that hold only names and numbers, up to a colon or a quote.
const SAFE_STARTS: [&str; 10] = [
    r"(in |a |the output of )?(container|sidecar|pod|Job|BenchmarkJob|Analysis) [a-z0-9]",
    // An attempt's object, of any kind.
    r"[A-Z]\w+ [a-z0-9.-]+-a\d+-",
    r"cannot (create|read|list|stop) ",
    r"no node can take |a scheduling gate |waiting for |pausing for |there is no ",
    r"the (Run|Scenario) was |the schedule's |the samples? of \d|it was stopped",
    r"measured( \d|;)|served until |reading the output |all \d+ jobs |its job ",
    r"every objective is met|no objective has ",
    r"the (good|bad) candidate [\w.-]+ no longer runs",
    r"the output lacks an expected metric",
    // The parsers quote only between backticks.
    r"looked for |the (last JSON object|output (is|ends|holds)|result has|termination message) ",
];

/// The start of a message, as far as it is known to quote nothing. It may be empty.
pub fn safe_prefix(message: &str) -> &str {
    static SAFE: LazyLock<Regex> = LazyLock::new(|| {
        let (prefix, start) = (PREFIXES.join("|"), SAFE_STARTS.join("|"));
        let sentence = format!(r"({start})[\w ,;.'()-]*");
        // What stopped a Run stands before its first failure.
        let stop = r"(the (Run|Scenario|schedule's|samples?) [\w ,]+; )*";
        Regex::new(&format!("^{stop}(({prefix}): )*({sentence})?")).expect("valid")
    });
    let safe = SAFE.find(message).map_or("", |it| it.as_str());
    safe.trim_end_matches([':', ';', ' '])
}

pub(super) fn redact_message(message: &str) -> String {
    match safe_prefix(message) {
        safe if safe == message => message.to_owned(),
        "" => HIDDEN.to_owned(),
        safe => format!("{safe}: {HIDDEN}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_message_is_kept_up_to_what_it_quotes() {
        for (safe, quoted) in [
            ("container main exited with code 3 (attempt 2)", ""),
            (
                "step a of trial 2: pod p was disrupted (Evicted)",
                ": pod x",
            ),
            (
                "the Run was cancelled; step a: container b ran out of memory",
                "",
            ),
            ("2 jobs failed; the first: setup step a", ": expected 12345"),
            ("JobSet a-1-0-b-a1-3f9a2 failed", ": container x"),
            (
                "it did not start within the startTimeout of 5s: container a cannot get its image",
                ": x",
            ),
            ("step a: looked for a line that matches", " `hunter2`"),
            ("", "hunter2 is no number"),
        ] {
            assert_eq!(super::safe_prefix(&format!("{safe}{quoted}")), safe);
        }
    }
}
