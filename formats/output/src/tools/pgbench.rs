//! pgbench, from PostgreSQL 9 on.

use crate::quantity::read;
use crate::tool_support::*;

const FIELDS: &[Field] = &[
    ("latency average", "latency", "ms", MEAN_TIME),
    ("latency stddev", "stddev", "ms", MAX_TIME),
    ("initial connection time", "connect", "ms", MAX_TIME),
    ("average connection time", "connect", "ms", MEAN_TIME),
    (
        "number of transactions actually processed",
        "transactions",
        "",
        WORK,
    ),
    ("number of failed transactions", "errors", "", ERRORS),
    ("number of transactions skipped", "skipped", "", ERRORS),
    ("number of transactions retried", "retried", "", ERRORS),
];

#[derive(Default)]
pub(super) struct Pgbench;

impl Tool for Pgbench {
    const WANTED: &str = "pgbench's report, with its `tps =`";
    const FIRST: &str = "tps latency stddev errors";
    const METRICS: Metrics = &[
        ("tps", Some("1/s")),
        ("latency stddev connect", Some("s")),
        ("errors transactions skipped retried late", Some("")),
    ];

    fn line(&mut self, line: &str, sheet: &mut Sheet) {
        if line.starts_with("transaction type:") {
            sheet.start();
        } else if regex!(r"Run was aborted|^(pgbench: error: )?[Cc]lient \d+ (script \d+ )?aborted")
            .is_match(line)
        {
            sheet.fail("pgbench says that the run was aborted", line);
        } else if regex!(
            r"^(pgbench: (error|fatal): )?([Cc]onnection to .* failed|could not create connection)"
        )
        .is_match(line)
        {
            sheet.stall("pgbench could not connect", line);
        } else if let Some([rate, ..]) = groups!(
            line,
            r"^tps = (\S+)( \((without|excluding|including reconnection)|$)"
        ) {
            sheet.put("tps", read(rate, ""), RATE);
            sheet.end_if_positive("tps", "pgbench completed no transaction");
        } else if let Some([count, ..]) =
            groups!(line, r"^number of transactions above the .* limit: (\d+)")
        {
            sheet.put("late", read(count, ""), ERRORS);
        } else {
            field(line, FIELDS, sheet);
        }
    }
}
