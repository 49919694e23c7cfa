//! What only a log in PostgreSQL must do. `tests/run postgres` starts the server.

mod servers;

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use super::*;
use crate::{PostgresLog, PostgresUrl, RetryPolicy};

/// A schema of its own, on the test server.
pub(super) struct Postgres {
    url: String,
}

impl Default for Postgres {
    fn default() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let server = std::env::var("BENCHFOLD_TEST_POSTGRES").expect("run `tests/run postgres`");
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let schema = format!("test_{}_{number}", std::process::id());
        let url = format!("{server}?options=-csearch_path%3D{schema}");
        let it = Self { url };
        it.sql(&format!("CREATE SCHEMA {schema}"));
        it
    }
}

impl Postgres {
    pub(super) fn open(&self) -> Result<PostgresLog, LogError> {
        PostgresLog::open(&self.url(""), WORLD, None)
    }

    fn url(&self, more: &str) -> PostgresUrl {
        format!("{}&{more}", self.url).parse().unwrap()
    }

    fn sql(&self, statement: &str) {
        let arguments = ["-Xqc", statement, &self.url];
        let output = Command::new("psql").args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tables_without_an_index_are_read_as_they_are_and_get_one_from_a_writer() {
    let server = Postgres::default();
    append_segment(&mut server.open().unwrap());
    server.sql("ALTER TABLE benchfold_checkpoints DROP COLUMN index");
    let indexes = || {
        let log = PostgresLog::read(&server.url("")).unwrap();
        let all = log.checkpoints().unwrap().into_iter();
        Vec::from_iter(all.map(|it| log.index(it, 0).unwrap().is_some()))
    };
    assert_eq!(indexes(), [false]);
    append_segment(&mut server.open().unwrap());
    assert_eq!(indexes(), [false, true]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_deposed_writer_changes_nothing() {
    type Write = fn(&mut PostgresLog) -> Result<(), LogError>;
    let writes: [Write; 3] = [
        |log| log.append(&[b"late".to_vec()]),
        |log| log.checkpoint(&Checkpoint::default()),
        |log| log.trim(&keeping_seconds(0), second(999)),
    ];
    for write in writes {
        let server = Postgres::default();
        let mut old = server.open().unwrap();
        append_segment(&mut old);
        append_batch(&mut old).unwrap();
        // The tail is still where the old writer left it, so only the epoch can stop it.
        let mut new = server.open().unwrap();
        assert_refused(write(&mut old), &["taken the log over"]);
        append_batch(&mut new).unwrap();
        let log = PostgresLog::read(&server.url("")).unwrap();
        assert_eq!((log.start().0, checked_count(&log)), (0, Ok(9)));
        check_checkpoints(&log);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn of_writers_that_race_every_acknowledged_append_is_there_once() {
    let server = Postgres::default();
    let write = || {
        let mut appends = 0;
        for _ in 0..5 {
            let mut log = server.open().unwrap();
            appends += (0..10).map_while(|_| append_batch(&mut log).ok()).count();
        }
        appends as u64
    };
    let appends: u64 = std::thread::scope(|scope| {
        let writers = [(); 4].map(|()| scope.spawn(write));
        writers.map(|it| it.join().unwrap()).iter().sum()
    });
    assert!(appends >= 10);
    assert_eq!(checked_count(&server.open().unwrap()), Ok(3 * appends));
}

/// Relays to `server`. Once `lose` is set, it drops a connection in place of an answer.
fn lossy_relay(server: String, lose: Arc<AtomicBool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut client in listener.incoming().map(Result::unwrap) {
            let mut server = TcpStream::connect(&server).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            let (lose, mut buffer) = (lose.clone(), [0; 8192]);
            std::thread::spawn(move || {
                while let Ok(count @ 1..) = server.read(&mut buffer)
                    && !lose.swap(false, Ordering::SeqCst)
                    && client.write_all(&buffer[..count]).is_ok()
                {}
                client.shutdown(Shutdown::Both)
            });
        }
    });
    address
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_write_whose_answer_is_lost_is_stored_once() {
    let (server, lose) = (Postgres::default(), Arc::new(AtomicBool::new(false)));
    let address = server.url.split(['@', '/']).nth(3).unwrap();
    let relay = lossy_relay(address.to_owned(), lose.clone());
    let url = server.url.replace(address, &relay).parse().unwrap();
    let mut log = PostgresLog::open(&url, WORLD, None).unwrap();
    lose.store(true, Ordering::SeqCst);
    append_batch(&mut log).unwrap();
    assert!(!lose.swap(true, Ordering::SeqCst));
    log.checkpoint(&checkpoint(log.end())).unwrap();
    assert!(!lose.load(Ordering::SeqCst));
    append_batch(&mut log).unwrap();
    log.trim(&keeping_seconds(0), second(999)).unwrap();
    assert_eq!(checked_count(&log), Ok(6));
    assert_eq!(keepsakes(&log), ["keepsake 3"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_tail_that_has_moved_stops_the_writer() {
    let server = Postgres::default();
    let mut log = server.open().unwrap();
    (0..2).for_each(|_| append_batch(&mut log).unwrap());
    server.sql(
        "DELETE FROM benchfold_batches WHERE position = 3; UPDATE benchfold_logs SET tail = 3",
    );
    assert_refused(append_batch(&mut log), &["lost commits"]);
    assert_eq!(checked_count(&server.open().unwrap()), Ok(3));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_damaged_log_is_set_aside_and_read_up_to_the_damage() {
    for damage in [
        "DELETE FROM benchfold_batches WHERE position = 3",
        "UPDATE benchfold_batches SET frame = set_byte(frame, 30, get_byte(frame, 30) # 1) WHERE position = 3",
    ] {
        let server = Postgres::default();
        let mut log = server.open().unwrap();
        (0..3).for_each(|_| append_batch(&mut log).unwrap());
        server.sql(damage);
        let load = |log| checked_count(&log);
        let count = PostgresLog::open_or_set_aside(&server.url(""), WORLD, None, load);
        assert_eq!(count, Ok(0));
        let aside = PostgresLog::read(&server.url("log=default.damaged-1")).unwrap();
        let whole: Vec<_> = aside.scan(Position(0)).map(|it| it.is_ok()).collect();
        assert_eq!(whole, [true, true, true, false]);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn logs_are_kept_apart_and_a_later_schema_is_left_alone() {
    let server = Postgres::default();
    let read = |more| PostgresLog::read(&server.url(more)).map(|log| log.end().0);
    assert_refused(read(""), &["no log"]);
    let mut log = server.open().unwrap();
    append_segment(&mut log);
    assert_eq!(read(""), Ok(3));
    let other = PostgresLog::open(&server.url(""), "cluster-b", None);
    assert_refused(other, &["another cluster", WORLD]);
    let create = |more| PostgresLog::create(&server.url(more), WORLD, Position(7));
    assert_refused(create(""), &["there already"]);
    append_batch(&mut create("log=b").unwrap()).unwrap();
    assert_refused(read(""), &[r#"["b", "default"]"#]);

    let view = log.view();
    append_batch(&mut log).unwrap();
    assert_eq!(checked_count(&view), Ok(3));
    log.trim(&keeping_seconds(0), second(999)).unwrap();
    assert_refused(checked_count(&view), &["trimmed while"]);
    let other = PostgresLog::read(&server.url("log=b")).unwrap();
    assert_eq!(checked_count(&other), Ok(10));

    server.sql("UPDATE benchfold_schema SET version = 2");
    assert_refused(server.open(), &["version 2", "upgrade"]);
    assert_refused(read("log=b"), &["version 2"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_verified_on_request_and_no_refusal_is_waited_out() {
    let server = Postgres::default();
    let ca = std::env::var("BENCHFOLD_TEST_POSTGRES_CA").unwrap();
    let retry_policy: Arc<dyn RetryPolicy> = Arc::new(|cause: &str| panic!("waits for {cause}"));
    let check = |more: &str| PostgresLog::check(&server.url(more), Some(retry_policy.clone()));
    assert_eq!(check("sslmode=require"), Ok(()));
    assert_eq!(
        check(&format!("sslmode=verify-full&sslrootcert={ca}")),
        Ok(())
    );
    assert_refused(check("sslmode=verify-full"), &["UnknownIssuer"]);
    assert_refused(check("sslrootcert=/absent"), &["sslrootcert /absent"]);
    // The test server takes nothing but TLS.
    assert_refused(check("sslmode=disable"), &["no encryption"]);
    assert_refused(check("password=wrong"), &["authentication failed"]);
}
