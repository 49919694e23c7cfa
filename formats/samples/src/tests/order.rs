//! The order of runs.

use super::*;

/// Sorts the runs with these labels, whose values are their places from 1.
fn sorted(heading: &str, labels: &str) -> Result<String, SeriesError> {
    let row = |(label, index)| format!("{label};{index}\n");
    let rows = String::from_iter(labels.split('|').zip(1..).map(row));
    let mut series = read(format!("{heading};a\n{rows}"))?.series.remove(0);
    series.sort()?;
    Ok(series.values.iter().map(f64::to_string).collect())
}

#[test]
fn dates_and_numbers_put_the_oldest_run_first() {
    for (heading, labels, expected) in [
        ("date", "2025-03-02|2025-01-05|2025-02-01", "231"),
        ("date", "2025-03-02|2025-03-02|2025-03-01", "321"),
        (
            "when",
            "2025-03-02T01:00:00+05:00|2025-03-01T21:00:00Z",
            "12",
        ),
        ("Time", "2025-03-02 01:00 PM|2025-03-02 11:00 AM", "21"),
        (
            "date",
            "Sun Mar 2 01:00:00 2025 +0500|Sat Mar 1 19:00:00 2025 +0000",
            "21",
        ),
        (
            "date",
            "Sun Mar  2 01:00:00 UTC 2025|Sat, 01 Mar 2025 19:00:00 GMT",
            "21",
        ),
        ("date", "1 Feb 2025|January 31, 2025|30-Jan-25", "321"),
        ("date", "01.02.2025|31.01.2025", "21"),
        ("date", "1/31/25|2/1/25|1/30/25", "312"),
        ("date", "02/03/2025|01/03/2025|10/02/2025", "321"),
        ("date", "20250201|20250131", "21"),
        ("date", "45700,5|45699", "21"),
        ("timestamp", "1700000300|1700000100000|1700000200", "231"),
        (
            "date;time",
            "2025-03-02;10:00|2025-03-02;09:00|2025-03-03;08:00",
            "213",
        ),
        ("run;date", "1;2025-03-02|2;2025-03-02|3;2025-03-01", "321"),
        (
            "commit_date;date",
            "2025-02-02;2025-03-01|2025-02-01;2025-03-02",
            "12",
        ),
        ("date", "2025-03-02||2025-03-01", "321"),
        ("Build Number", "1|10|11|2", "1423"),
        ("build", "#19|#18|#17|#16|#15|#14|#13|#12", "87654321"),
        ("run", "gate-10-3f9a2|gate-9-00412", "21"),
        ("run", "1|2|1|2", "1234"),
        ("commit", "c9|c1", "12"),
        ("", "1|0", "12"),
        ("version", "v1.10.0|v1.9.2|v1.9", "321"),
        (
            "version",
            "2.0|2.0-rc2|2.0-rc1|2.0-beta.3|main|1.9-4-gab|1.9",
            "7654321",
        ),
        ("version", "1.1|1.2|1.1|1.3|1.4", "12345"),
        ("commit;version", "a;2.1|b;2.1|c;2.0|d;2.0", "1234"),
        ("commit;version", "a;2.1|b;2.2|c;2.3|d;2.0", "1234"),
        ("commit;version", "a;2.3|b;2.2|c;2.1|d;2.0", "4321"),
        ("run", "5012|17|90210", "123"),
        (
            "nightly",
            "20250203|20250202|20250201|20250131|20250130|20250129|20250128|20250127",
            "87654321",
        ),
        (
            "at",
            "1700000800|1700000700|1700000600|1700000500|1700000400|1700000300|1700000200|1700000100",
            "87654321",
        ),
        ("id", "19|18|17|16|15|14|13|12", "87654321"),
        ("finishedAt", "1700000300|1700000100", "21"),
        ("date", "2025-03-02|unknown|2025-03-01", "321"),
    ] {
        assert_eq!(sorted(heading, labels).as_deref(), Ok(expected), "{labels}");
    }
    for (heading, labels, cause) in [
        (
            "date",
            "01/02/2025|02/01/2025|03/03/2025|01/01/2025",
            "day or the month first",
        ),
        ("version", "v2|v2|v1|v1", "after a rollback"),
        ("commit;version", "a;v3|b;v2|c;v1", "after a rollback"),
    ] {
        assert!(
            sorted(heading, labels).unwrap_err().cause.contains(cause),
            "{labels}"
        );
    }
}
