//! Tests of the server and the client, over a loopback socket.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use benchfold_core::{Entry, Log, Time};
use benchfold_events::{Event, Kind};
use benchfold_files::Record;
use benchfold_log::SledLog;

use super::*;
use crate::server::MAX_READERS;
use crate::server::hosts::Hosts;

struct Served {
    server: Server,
    log: SledLog,
    url: String,
    token: Token,
    _folder: tempfile::TempDir,
}

impl Served {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let log = SledLog::open(&folder, "test").unwrap();
        let (address, token) = ("127.0.0.1:0".parse().unwrap(), Token::random().unwrap());
        let listener = Listener::bind(address, &[], Some(token.clone())).unwrap();
        Self {
            token,
            url: listener.url(),
            server: Server::start(listener, log.view(), None).unwrap(),
            log,
            _folder: folder,
        }
    }

    fn append(&mut self, bytes: usize) {
        let record = Record {
            position: self.log.end(),
            at: Time::UNIX_EPOCH,
            entry: Entry::Event(Event::Invalid {
                kind: Kind::Pod,
                cause: "x".repeat(bytes),
            }),
        };
        self.log.append(&[record.encode().unwrap()]).unwrap();
        self.server.publish(self.log.view());
    }

    /// Gives the status, and the connection with the rest unread.
    fn request(&self, line: &str, host: &str) -> (String, BufReader<TcpStream>) {
        let mut stream = TcpStream::connect(self.url.split('/').nth(2).unwrap()).unwrap();
        let headers = format!("Host: {host}\r\nAuthorization: {}", self.token.bearer());
        write!(stream, "{line} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
        let (mut stream, mut status) = (BufReader::new(stream), String::new());
        stream.read_line(&mut status).unwrap();
        (status[9..12].to_owned(), stream)
    }
}

fn position(record: Result<Record, WebError>) -> u64 {
    record.unwrap().position.0
}

#[test]
fn a_url_reads_the_same_each_time_and_a_follower_gets_each_new_record() {
    let mut served = Served::new();
    served.append(1);
    let remote = RemoteLog::open(&served.url).unwrap();
    let mut follower = remote.records(true);
    for expected in 0..3 {
        assert_eq!(follower.next().map(position), Some(expected));
        served.append(1);
    }
    assert_eq!(remote.records(false).map(position).collect::<Vec<_>>(), [0]);
    drop(served);
    let failure = follower.find_map(Result::err).unwrap();
    assert!(failure.to_string().contains("broke off"), "{failure:?}");
}

#[test]
fn stalled_readers_hold_up_no_append_and_are_bounded() {
    let mut served = Served::new();
    let follow = |_| served.request("GET /log?follow=true", "localhost");
    let readers: Vec<_> = (0..MAX_READERS).map(follow).collect();
    assert!(readers.iter().all(|(status, _)| status == "200"));
    // More than the buffers of a socket hold.
    (0..8).for_each(|_| served.append(1 << 20));
    let refusal = RemoteLog::open(&served.url).err().unwrap();
    assert!(refusal.to_string().contains("8 others"), "{refusal:?}");
    drop(readers);
    let is_admitted = |_: &u32| {
        std::thread::sleep(Duration::from_millis(20));
        RemoteLog::open(&served.url).is_ok()
    };
    assert!((0..3000).find(is_admitted).is_some());
}

#[test]
fn only_reading_is_served_and_only_under_our_own_names() {
    let served = Served::new();
    for (line, host, status) in [
        ("GET /log", "localhost:9", "200"),
        ("GET /log", "[::1]:9", "200"),
        ("GET /log", "other.example", "403"),
        ("GET /log", "localhost.other.example", "403"),
        ("GET /", "192.0.2.1", "403"),
        ("GET /nothing", "", "403"),
        ("POST /log", "localhost", "405"),
        ("GET /log?end=soon", "localhost", "400"),
    ] {
        assert_eq!(served.request(line, host).0, status, "{line} of {host}");
    }
    let hosts = Hosts::new([0, 0, 0, 0].into(), &["benchfold.perf".into()]);
    assert!(hosts.allows("192.0.2.1:7465") && hosts.allows("Benchfold.perf:80"));
    assert!(!hosts.allows("other.example"));
}

#[test]
fn the_log_is_read_only_with_the_token_and_no_refusal_quotes_one() {
    let served = Served::new();
    let (origin, _) = served.url.split_once("/?").unwrap();
    for url in [origin.to_owned(), format!("{origin}/?token=stale")] {
        let refusal = RemoteLog::open(&url).err().unwrap().to_string();
        assert!(refusal.contains("token is missing or wrong") && !refusal.contains("stale"));
    }
    let line = format!("GET /log?{}&end=0", served.token.parameter());
    assert_eq!(served.request(&line, "localhost").0, "200");
}
