//! Status codes, broken connections, limits and redaction.

use std::time::Duration;

use ProviderApi::Prometheus;

use super::*;
use crate::client::reply::MAX_REPLY_BYTES;

#[test]
fn only_a_wrong_query_is_final() {
    let wrong = json!({"status": "error", "errorType": "bad_data", "error": "parse error"});
    let table = [
        (
            reply("400 Bad", &wrong),
            "no data: the provider rejects the query: parse error",
        ),
        (
            reply("400 Bad", "Use HTTPS.\n"),
            "refused: 400 Bad Request: Use HTTPS.",
        ),
        (
            reply("401 No", "no org\x1b[2J id"),
            "refused: 401 Unauthorized: no org [2J id",
        ),
        (reply("403 No", ""), "refused: 403 Forbidden"),
        (
            reply("429 Slow\r\nretry-after: 7", ""),
            "again in 7s: 429 Too Many Requests",
        ),
        (
            reply(
                "503 Down\r\nretry-after: Wed, 21 Oct 2015 07:28:00 GMT",
                "<html>",
            ),
            "again in 0s: 503 Service Unavailable",
        ),
        (
            reply("200 OK", "<html>"),
            "refused: the reply is not JSON; check `type` and `url`",
        ),
        (
            ok(json!([])),
            "refused: the reply holds no matrix; check `type` and `url`",
        ),
        (
            reply("200 OK", " ".repeat(MAX_REPLY_BYTES + 1)),
            "no data: the reply is larger than the limit of 4 MiB; aggregate the query to one series",
        ),
    ];
    expect(Prometheus, &[], &table);
}

#[test]
fn a_reply_that_breaks_off_is_asked_for_again() {
    let whole = matrix(json!([]));
    let mock = MockServer::new(Prometheus, &[whole[..whole.len() - 5].to_owned()]);
    assert!(describe(mock.run_query(&[])).starts_with("again: the connection failed"));
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = MockServer::new(Prometheus, &[matrix(json!([]))]);
    let head = format!("307 Go\r\nlocation: {}", elsewhere.query.provider.url);
    let mock = MockServer::new(Prometheus, &[reply(&head, "")]);
    assert!(describe(mock.run_query(&[("token", "t0ken")])).contains("redirects are not followed"));
    assert!(elsewhere.requests.try_recv().is_err());
}

#[tokio::test]
async fn a_silent_server_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut mock = MockServer::new(Prometheus, &[]);
    mock.provider().url = format!("http://{}", silent.local_addr().unwrap());
    let outcome =
        crate::run_query_within(Duration::from_millis(50), &mock.query, &secret(&[])).await;
    assert_eq!(describe(outcome), "again: no answer in 0.05 s");
}

#[test]
fn an_echoed_credential_is_hidden() {
    let password = "correct/horse\"battery";
    let pair = BASE64_STANDARD.encode(format!("ann:{password}"));
    let series = json!({"metric": {"p": password}, "values": []});
    let table = [
        (
            reply("401 No", format!("ann, Basic {pair}!")),
            "refused: 401 Unauthorized: ann, Basic [hidden]!",
        ),
        (
            reply("500 Oh", format!("{}...", &password[..10])),
            "again: 500 Internal Server Error: [hidden]...",
        ),
        (
            reply("400 Bad", json!({"error": "correct%2Fhorse%22battery"})),
            "no data: the provider rejects the query: [hidden]",
        ),
        (
            matrix(json!([series, series])),
            r#"no data: 2 series where one is needed: {p="[hidden]"}, {p="[hidden]"}"#,
        ),
    ];
    let keys = [("username", "ann"), ("password", password)];
    expect(Prometheus, &keys, &table)
        .assert_request(&[&format!("authorization: Basic {pair}\r\n")]);
}

#[test]
fn what_cannot_be_sent_as_it_is_meant_is_not_sent() {
    let mut mock = MockServer::new(Prometheus, &[matrix(json!([]))]);
    let refusal = describe(mock.run_query(&[("user", "ann")]));
    assert_eq!(
        refusal,
        "refused: the Secret keys must have `token`, or `username` and `password`"
    );
    assert!(
        describe(mock.run_query(&[("token", "x1\r\nx-admin: 1")]))
            .contains("authorization holds a line break")
    );
    mock.provider().tenant = Some("a\nx-admin: 1".to_owned());
    assert!(describe(mock.run_query(&[])).contains("x-scope-orgid holds a line break"));
    let provider = mock.provider();
    (provider.tenant, provider.ca_bundle) = (None, Some("LS0tLS1CRUdJTg==".to_owned()));
    provider.url = provider.url.replace("http:", "https:");
    assert!(describe(mock.run_query(&[])).contains("must be certificates in PEM"));
    assert!(mock.requests.try_recv().is_err());
}

#[test]
fn a_failed_connection_is_described_without_its_url() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let server = std::thread::spawn(move || {
        for reply in ["", "HTTP/1.1 400 Bad Request\r\n\r\n"] {
            let mut stream = listener.accept().unwrap().0;
            let _ = stream.read(&mut [0; 4096]);
            stream.write_all(reply.as_bytes()).unwrap();
        }
    });
    let mut mock = MockServer::new(Prometheus, &[]);
    mock.provider().url = format!("https://localhost:{port}/private");
    assert_eq!(
        describe(mock.run_query(&[])),
        "again: TLS with localhost failed: tls handshake eof"
    );
    assert_eq!(
        describe(mock.run_query(&[])),
        "refused: TLS with localhost failed: the server does not speak TLS; check `url`"
    );
    server.join().unwrap();
    mock.provider().url = format!("http://127.0.0.1:{port}/private");
    let start = format!("again: cannot connect to 127.0.0.1, port {port}: Connection refused");
    assert!(describe(mock.run_query(&[])).starts_with(&start));
}
