//! The web page and the HTML report, in a real browser.

mod history;
mod looks;
mod runs;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::json;

use super::Sandbox;
use super::browser::Browser;
use super::report::{MARKUP, gate, hostile};
use super::run::measuring;

/// A running `benchfold ui`.
pub(super) struct Ui(Child, String);

impl Ui {
    pub(super) fn start(sandbox: &Sandbox, source: &str) -> Self {
        Self::start_with(sandbox, &[source])
    }

    fn start_with(sandbox: &Sandbox, words: &[&str]) -> Self {
        let mut command = sandbox.command(&[&["ui", "--listen", "127.0.0.1:0"], words].concat());
        let command = command.stdout(Stdio::piped()).stderr(Stdio::null());
        let mut ui = Self(command.spawn().unwrap(), String::new());
        let mut lines = BufReader::new(ui.0.stdout.take().unwrap()).lines();
        ui.1 = lines.next().expect("it prints its address").unwrap();
        ui
    }

    fn token(&self) -> &str {
        self.1.split_once("/?token=").unwrap().1
    }

    /// The whole response.
    pub(super) fn request(&self, line: &str, host: &str) -> String {
        self.send(
            line,
            &format!("{host}\r\nAuthorization: Bearer {}", self.token()),
        )
    }

    /// Further headers may follow the host.
    fn send(&self, line: &str, host: &str) -> String {
        let mut stream = TcpStream::connect(self.1.split('/').nth(2).unwrap()).unwrap();
        write!(
            stream,
            "{line} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n"
        )
        .unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }
}

impl Drop for Ui {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Browser {
    fn open_report(&mut self, sandbox: &Sandbox) {
        sandbox.write(
            "report.html",
            sandbox
                .run(&["report", "log", "-o", "html", "--keep-secrets"])
                .stdout,
        );
        self.open(&format!("file://{}", sandbox.path("report.html").display()));
    }
}

#[test]
fn a_run_is_shown_and_the_slider_travels_through_it_by_keyboard() {
    let Some(mut browser) = Browser::start() else {
        return;
    };
    let sandbox = Sandbox::new();
    sandbox.run_scenario(gate(), &["--log", "log"]).exits(1);
    let ui = Ui::start(&sandbox, "log");
    browser.open(&ui.1);
    assert_eq!(browser.evaluate("location.search + document.cookie"), "");
    browser.shows(&["Succeeded Fail 18 succeeded 362 latency size=3, head"]);
    browser.follow("test-1-");
    let run = browser.evaluate("location.href");
    for is_file in [false, true] {
        if is_file {
            browser.open_report(&sandbox);
            let loaded =
                "performance.getEntriesByType('resource').length + document.scripts.length";
            assert_eq!(browser.evaluate(loaded), 0);
        }
        browser.shows(&["Verdict Fail", "+19.9% +19.8% to +20.0% Regression"]);
        assert_eq!(browser.count_in_plot("latency by size", "circle"), 18);
        assert_eq!(browser.count_in_plot("Change against", "polygon"), 3);
        assert_eq!(browser.count_in_plot("Attempts", "rect.good"), 18);
        browser.looks_right(if is_file { "report" } else { "run" });
    }

    browser.open(run.as_str().unwrap());
    browser.follow("First event");
    browser.shows(&["create Run test-1-", "Run 1 Pending"]);
    browser.follow("Next decision");
    let start = browser.evaluate("at.valueAsNumber").as_u64().unwrap();
    browser.evaluate("at.focus()");
    (0..40).for_each(|_| browser.press("ArrowRight", 39));
    browser.wait_until(&format!("location.search == '?at={}'", start + 40));
    browser.shows(&[&format!("Record {} of", start + 40), "Run 1 Running"]);
    browser.looks_right("events");

    // The address alone gives the same page, and its links stay at that record.
    let (address, text) = (browser.evaluate("location.href"), browser.text());
    browser.open(address.as_str().unwrap());
    assert_eq!(browser.text(), text);
    browser.follow("Scenarios");
    browser.follow("test-1-");
    browser.shows(&["is unfinished", "to go"]);
    browser.evaluate("at.focus()");
    browser.press("End", 35);
    browser.wait_until(&format!("location.href == {run}"));
    browser.shows(&["Verdict Fail"]);
    assert_eq!(browser.complaints, [""; 0]);
}

#[test]
fn a_history_marks_where_it_shifts() {
    let Some(mut browser) = Browser::start() else {
        return;
    };
    let sandbox = Sandbox::new();
    let run = |qps: u32| {
        let step = measuring("load", &format!(r#"echo '{{"qps": {qps}}}'"#));
        let flags = ["--log", "log", "--report", "last.html"];
        sandbox
            .run_scenario(json!({"steps": [step]}), &flags)
            .exits(0);
    };
    [100, 101, 99, 100, 100, 80, 81, 79, 80, 80]
        .into_iter()
        .for_each(run);
    let ui = Ui::start(&sandbox, "log");
    for url in [
        ui.1.replace("/?", "/scenario?id=default/test&"),
        format!("file://{}", sandbox.path("last.html").display()),
    ] {
        browser.open(&url);
        browser.shows(&["load qps over 10 Runs", "-20.0%"]);
        assert_eq!(browser.count_in_plot("load qps", "polygon"), 10);
        browser.looks_right("trend");
    }
}

#[test]
fn names_that_hold_markup_stay_text() {
    let Some(mut browser) = Browser::start() else {
        return;
    };
    let sandbox = Sandbox::new();
    let ran = sandbox.run_scenario(hostile(&sandbox), &["--log", "log"]);
    ran.exits(3);
    let ui = Ui::start(&sandbox, "log");
    let is_text = |browser: &mut Browser, part: &str| {
        browser.shows(&[part]);
        assert_eq!(browser.evaluate("document.images.length"), 0);
        browser.looks_right("markup");
    };
    browser.open_report(&sandbox);
    is_text(&mut browser, &format!("exited with code 1 ``` {MARKUP}"));
    browser.open(&ui.1);
    is_text(&mut browser, MARKUP);
    browser.follow("test-1-");
    is_text(&mut browser, &format!("{MARKUP} {MARKUP} base 2"));
    browser.follow("Manifest");
    is_text(&mut browser, "=<img/src=x>");
    browser.follow("Event log");
    is_text(&mut browser, "Run 1 Failed");
}

#[test]
fn an_empty_log_has_every_page() {
    let Some(mut browser) = Browser::start() else {
        return;
    };
    let sandbox = Sandbox::new();
    drop(benchfold_log::SledLog::open(sandbox.path("log"), "local").unwrap());
    let ui = Ui::start(&sandbox, "log");
    browser.open(&ui.1);
    browser.shows(&["The log is empty", "No Scenario so far"]);
    browser.looks_right("empty");
    browser.follow("Profiles");
    browser.shows(&["No Profile so far"]);
    browser.follow("Event log");
    browser.shows(&["No record so far"]);
    assert_eq!(browser.complaints, [""; 0]);
    sandbox
        .run(&["report", "log"])
        .exits(2)
        .says("holds no Run");
}

#[test]
fn it_only_reads_under_its_own_name_and_with_a_strict_policy() {
    let sandbox = Sandbox::new();
    let log = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/cli/golden/format-1/whole.jsonl"
    );
    let report = sandbox.run(&["report", log, "-o", "json"]).json();
    let id = format!("default/{}", report["metadata"]["name"].as_str().unwrap());
    let ui = Ui::start(&sandbox, log);
    for (line, host, status) in [
        ("GET /", "localhost", "200"),
        ("GET /events?at=18446744073709551615", "localhost", "200"),
        (&format!("GET /run?id={id}&at=0"), "localhost", "404"),
        (&format!("GET /report.pdf?id={id}"), "localhost", "404"),
        ("GET /events?at=soon", "localhost", "400"),
        ("POST /", "localhost", "405"),
        ("GET /", "other.example", "403"),
    ] {
        assert_eq!(&ui.request(line, host)[9..12], status, "{line} of {host}");
    }
    let beyond = ui.request("GET /?at=5000", "localhost");
    assert!(beyond.contains("does not hold record 5000"));
    let page = ui.request("GET /run?id=%22%3E%3Cb%3E", "localhost");
    assert!(page.contains("content-security-policy: default-src 'none';"));
    assert!(!page.contains("unsafe-") && !page.contains("\"><b>\"") && page.contains("&lt;b&gt;"));
    let download = ui.request(&format!("GET /report.csv?id={id}"), "localhost");
    assert!(download.ends_with(&sandbox.run(&["report", log, "-o", "csv"]).stdout));
}

#[test]
fn the_page_needs_the_token_of_its_address_which_becomes_a_cookie() {
    let sandbox = Sandbox::new();
    let spec = json!({"steps": [super::run::step("load", "echo CANARY; exit 1")]});
    let run = sandbox
        .run_scenario(spec, &["--log", "log", "-o", "json"])
        .json();
    let id = format!("id=default/{}", run["metadata"]["name"].as_str().unwrap());
    let (ui, other) = (Ui::start(&sandbox, "log"), Ui::start(&sandbox, "log"));
    for path in [
        "/?",
        "/run?",
        "/events?",
        "/report.json?",
        "/end?",
        "/none?",
    ] {
        for token in ["", "&token=", &format!("&token={}", other.token())] {
            let response = ui.send(&format!("GET {path}{id}{token}"), "localhost");
            assert_eq!(&response[9..12], "403", "{path}{token}");
        }
    }
    let first = format!("GET /run?{id}&token={}", ui.token());
    let redirect = ui.send(&first, "localhost\r\nAccept: text/html");
    assert!(
        redirect.contains(&format!("location: ./run?{id}\r")),
        "{redirect}"
    );
    let (_, cookie) = redirect.split_once("set-cookie: ").unwrap();
    let (cookie, _) = cookie.split_once("; HttpOnly").unwrap();
    let with_cookie = format!("localhost\r\nCookie: a=b; {cookie}");
    let page = ui.send(&format!("GET /run?{id}"), &with_cookie);
    assert!(
        page.contains("CANARY") && !page.contains(ui.token()),
        "{page}"
    );
    let download = ui.send(&format!("GET /report.md?{id}"), &with_cookie);
    assert!(download.contains("code 1") && !download.contains("CANARY"));
}
