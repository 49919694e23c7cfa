//! Against a server on loopback that plays replies of the documented shapes. The cluster tests
//! have the real Prometheus.

mod apis;
mod elasticsearch;
mod tls;
mod transport;
mod webhook;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, mpsc};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use benchfold_events::{Answer, Outcome, ProviderApi, ProviderSpec, Query, Reduce};
use serde_json::{Value, json};

use crate::{Credentials, run_query_blocking};

struct MockServer {
    query: Query,
    requests: mpsc::Receiver<String>,
}

impl MockServer {
    /// Gives each reply to one connection.
    fn new(api: ProviderApi, replies: &[String]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/base/", listener.local_addr().unwrap());
        let (seen, requests) = mpsc::channel();
        let replies = replies.to_vec();
        std::thread::spawn(move || {
            for (stream, reply) in listener.incoming().zip(replies) {
                let _ = serve(stream.unwrap(), &reply, &seen);
            }
        });
        let query = Query {
            id: String::new(),
            namespace: String::new(),
            provider: Arc::new(ProviderSpec {
                api,
                url,
                ..ProviderSpec::default()
            }),
            text: r#"{"a":"b&c"}"#.to_owned(),
            from: "2026-01-01T00:00:00.250Z".parse().unwrap(),
            to: "2026-01-01T00:01:00.500Z".parse().unwrap(),
            reduce: Reduce::Mean,
        };
        Self { query, requests }
    }

    fn provider(&mut self) -> &mut ProviderSpec {
        Arc::make_mut(&mut self.query.provider)
    }

    fn run_query(&self, keys: &[(&str, &str)]) -> Outcome {
        run_query_blocking(&self.query, &secret(keys))
    }

    /// Checks that the next request has all of these parts.
    #[track_caller]
    fn assert_request(&self, parts: &[&str]) {
        let request = self.requests.try_recv().unwrap();
        for part in parts {
            assert!(request.contains(part), "no {part} in {request}");
        }
    }
}

/// Reads one request, hands it on, and replies.
fn serve(stream: impl Read + Write, reply: &str, seen: &mpsc::Sender<String>) -> io::Result<()> {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut request)? > 2 {}
    let length = (request.lines()).find_map(|it| it.strip_prefix("content-length: "));
    let mut body = (&mut stream).take(length.map_or(0, |it| it.parse().unwrap()));
    body.read_to_string(&mut request)?;
    let _ = seen.send(request);
    stream.get_mut().write_all(reply.as_bytes())
}

fn secret(keys: &[(&str, &str)]) -> Credentials {
    if keys.is_empty() {
        return Credentials::default();
    }
    let data = keys
        .iter()
        .map(|(key, it)| (*key, BASE64_STANDARD.encode(it)));
    Credentials::from_secret("keys", &json!({"data": data.collect::<Value>()}))
}

fn reply(head: &str, body: impl ToString) -> String {
    let body = body.to_string();
    format!(
        "HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn ok(body: Value) -> String {
    reply("200 OK", body)
}

fn matrix(result: Value) -> String {
    ok(json!({"status": "success", "data": {"resultType": "matrix", "result": result}}))
}

fn describe(outcome: Outcome) -> String {
    match outcome {
        Outcome::Answered(Answer::Value(value)) => value.to_string(),
        Outcome::Answered(Answer::NoData(cause)) => format!("no data: {cause}"),
        Outcome::Refused(_, cause) => format!("refused: {cause}"),
        Outcome::Unknown { cause, retry_after } => match retry_after {
            Some(wait) => format!("again in {}s: {cause}", wait.as_millis() / 1000),
            None => format!("again: {cause}"),
        },
        other => panic!("{other:?}"),
    }
}

/// Checks what each reply gives.
#[track_caller]
fn expect(api: ProviderApi, keys: &[(&str, &str)], table: &[(String, &str)]) -> MockServer {
    let replies: Vec<_> = table.iter().map(|(reply, _)| reply.clone()).collect();
    let mock = MockServer::new(api, &replies);
    let all: Vec<_> = table
        .iter()
        .map(|_| describe(mock.run_query(keys)))
        .collect();
    assert_eq!(all, table.iter().map(|row| row.1).collect::<Vec<_>>());
    mock
}
