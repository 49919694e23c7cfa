//! The results store: importing a history, adding one commit to it, and showing one series.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use benchfold_postgres::{RUNTIME, connect};
use futures::future::try_join_all;
use serde_json::Value;

use crate::process::{BINARY, Process, output};
use crate::table::{print_row, rounded};

const SERIES: usize = 5000;
/// The commits of the two histories.
const SHORT: usize = 200;
const LONG: usize = 2000;
/// The commits that are added one at a time.
const ADDED: usize = 9;
const POSTGRES_ROWS: i64 = 1_000_000;
const BARE_TABLE: &str = "CREATE TABLE bare (series BIGINT, time BIGINT, value DOUBLE PRECISION, PRIMARY KEY (series, time))";

pub(crate) fn measure() {
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    let bare = bare_sqlite_rate(&folder.path().join("bare.db"), (SERIES * LONG) as i64);
    let file = |commits| format!("{}/{commits}.db", folder.path().display());
    compare("SQLite", file, folder.path(), bare);
    let server = tempfile::tempdir_in("/tmp").unwrap();
    let control = |verb| output(Command::new("tests/postgres").arg(verb).arg(server.path()));
    output(Command::new("tests/postgres").arg("install"));
    let environment = control("up");
    let mut words = environment.split_whitespace();
    let url = words
        .find_map(|it| it.strip_prefix("BENCHFOLD_TEST_POSTGRES="))
        .unwrap();
    let measured = std::panic::catch_unwind(|| {
        let schema = |commits| format!("{url}?options=-csearch_path%3Dof{commits}");
        compare("PostgreSQL", schema, folder.path(), bare_postgres_rate(url));
    });
    control("crash");
    measured.unwrap();
}

struct Figures {
    add_seconds: f64,
    show_ms: f64,
    page_seconds: f64,
    import_rate: f64,
    peak_mib: f64,
}

fn compare(kind: &str, store: impl Fn(usize) -> String, folder: &Path, bare_rate: f64) {
    let [short, long] =
        [SHORT, LONG].map(|commits| measure_store(&store(commits), folder, commits));
    let row = |what: &str, of: fn(&Figures) -> f64| {
        print_row(
            &format!("{kind}: {what}"),
            of(&long),
            format!("{} with {SHORT} commits", rounded(of(&short))),
        );
    };
    row("adding a commit with its alerts, s", |it| it.add_seconds);
    row("showing a series, ms", |it| it.show_ms);
    row("serving the slowest page, s", |it| it.page_seconds);
    let note = format!(
        "bare inserts: {:.0}; {:.0} MiB at most",
        bare_rate / 1e3,
        long.peak_mib
    );
    print_row(
        &format!("{kind}: import, thousand values a second"),
        long.import_rate / 1e3,
        note,
    );
}

fn measure_store(store: &str, folder: &Path, commits: usize) -> Figures {
    let (file, mut peak_mib) = (folder.join("values.csv"), 0.0_f64);
    let mut timed = |words: &[&str]| {
        let mut command = Command::new(BINARY);
        command
            .args(words)
            .args(["--store", store])
            .current_dir(folder);
        let start = Instant::now();
        let mut process = Process::start(command.stdout(Stdio::null()).stderr(Stdio::null()));
        loop {
            peak_mib = peak_mib.max(process.peak_mib().unwrap_or_default());
            if let Some(status) = process.0.try_wait().unwrap() {
                assert!(status.success(), "{words:?} failed");
                return start.elapsed().as_secs_f64();
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    let add = ["history", "add", "values.csv", "--better", "lower"];
    write_values(&file, 0..commits, commits);
    let rate = (SERIES * commits) as f64 / timed(&add);
    let adds = (commits..commits + ADDED).map(|commit| {
        write_values(&file, commit..commit + 1, commits);
        timed(&add)
    });
    let mut adds = Vec::from_iter(adds);
    let show = |at| {
        timed(&[
            "history",
            "show",
            &format!("bench{}", at * 501),
            "-o",
            "json",
        ])
    };
    let mut shows = Vec::from_iter((0..9).map(show));
    adds.sort_by(f64::total_cmp);
    shows.sort_by(f64::total_cmp);

    let alerts = Command::new(BINARY)
        .args(["alerts", "-o", "json", "--store", store])
        .output();
    let alerts: Value = serde_json::from_slice(&alerts.unwrap().stdout).unwrap();
    let alerts = alerts["alerts"].as_array().unwrap();
    let newest = alerts
        .iter()
        .find(|it| it["firstBad"] == format!("c{commits}"));
    let newest = newest.expect("the last shift has an alert");
    Figures {
        add_seconds: adds[ADDED / 2],
        show_ms: shows[4] * 1e3,
        page_seconds: crate::pages::slowest_page(store, newest["id"].as_str().unwrap()),
        import_rate: rate,
        peak_mib,
    }
}

/// A wide CSV with noise of 1.7%. A tenth of the series step up by 20% in the middle of the
/// `imported` commits, and another tenth just after them.
fn write_values(path: &Path, commits: Range<usize>, imported: usize) {
    let mut file = BufWriter::new(File::create(path).unwrap());
    write!(file, "commit,date").unwrap();
    (0..SERIES).for_each(|series| write!(file, ",bench{series}").unwrap());
    for commit in commits {
        let day =
            chrono::NaiveDate::from_ymd_opt(2020, 1, 1).unwrap() + chrono::Days::new(commit as u64);
        write!(file, "\nc{commit},{day}").unwrap();
        for series in 0..SERIES {
            let bits = ((commit * SERIES + series) as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let noise = 0.97 + 0.06 * (bits >> 11) as f64 / (1u64 << 53) as f64;
            let has_stepped = [imported / 2, imported]
                .get(series % 10)
                .is_some_and(|it| commit >= *it);
            let level = if has_stepped { 1200.0 } else { 1000.0 };
            write!(file, ",{:.1}", level * noise).unwrap();
        }
    }
    writeln!(file).and_then(|()| file.flush()).unwrap();
}

/// Rows a second, with one prepared statement in one transaction.
fn bare_sqlite_rate(path: &Path, rows: i64) -> f64 {
    let database = rusqlite::Connection::open(path).unwrap();
    let create = format!("PRAGMA journal_mode = WAL; {BARE_TABLE} WITHOUT ROWID; BEGIN");
    database.execute_batch(&create).unwrap();
    let start = Instant::now();
    let mut insert = database
        .prepare("INSERT INTO bare VALUES (?, ?, ?)")
        .unwrap();
    for row in 0..rows {
        insert
            .execute((row / 2000, row % 2000, row as f64 / 7.0))
            .unwrap();
    }
    database
        .execute_batch("COMMIT; PRAGMA wal_checkpoint")
        .unwrap();
    rows as f64 / start.elapsed().as_secs_f64()
}

/// The same for a million rows, with a thousand statements under way at once.
fn bare_postgres_rate(url: &str) -> f64 {
    RUNTIME.as_ref().unwrap().block_on(async {
        let connection = connect(&url.parse().unwrap()).await.ok().unwrap();
        let client = &connection.client;
        let create = format!("CREATE SCHEMA of200; CREATE SCHEMA of2000; {BARE_TABLE}; BEGIN");
        client.batch_execute(&create).await.unwrap();
        let start = Instant::now();
        let insert = &client
            .prepare("INSERT INTO bare VALUES ($1, $2, $3)")
            .await
            .unwrap();
        for first in (0..POSTGRES_ROWS).step_by(1000) {
            let rows = (first..first + 1000).map(|row| async move {
                client
                    .execute(insert, &[&(row / 2000), &(row % 2000), &(row as f64 / 7.0)])
                    .await
            });
            try_join_all(rows).await.unwrap();
        }
        client.batch_execute("COMMIT").await.unwrap();
        POSTGRES_ROWS as f64 / start.elapsed().as_secs_f64()
    })
}
