//! pgbench, from PostgreSQL 9 on.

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
        WORK_COUNT,
    ),
    ("number of failed transactions", "errors", "", ERRORS),
    ("number of transactions skipped", "skipped", "", ERRORS),
    ("number of transactions retried", "retried", "", ERRORS),
];

#[derive(Default)]
pub(super) struct Pgbench;

impl Tool for Pgbench {
    const LOOKS_FOR: &str = "pgbench's report, with its `tps =`";
    const ORDER: &str = "tps latency stddev errors";
    const METRICS: MetricTable = &[
        ("tps", Some("1/s")),
        ("latency stddev connect", Some("s")),
        ("errors transactions skipped retried late", Some("")),
    ];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if line.starts_with("transaction type:") {
            sink.start_run();
        } else if regex!(r"Run was aborted|^(pgbench: error: )?[Cc]lient \d+ (script \d+ )?aborted")
            .is_match(line)
        {
            sink.fail("pgbench says that the run was aborted", line);
        } else if regex!(
            r"^(pgbench: (error|fatal): )?([Cc]onnection to .* failed|could not create connection)"
        )
        .is_match(line)
        {
            sink.fail_run("pgbench could not connect", line);
        } else if let Some([rate]) = captures!(
            line,
            r"^tps = (\S+)( \((without|excluding|including reconnection)|$)"
        ) {
            sink.put("tps", parse_number(rate, ""), RATE);
            sink.end_run_if_positive("tps", "pgbench completed no transaction");
        } else if let Some([count]) =
            captures!(line, r"^number of transactions above the .* limit: (\d+)")
        {
            sink.put("late", parse_number(count, ""), ERRORS);
        } else {
            put_field(line, FIELDS, sink);
        }
    }
}
