//! Headless Chromium, driven through its DevTools protocol on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(180);
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                     --disable-background-networking --disable-component-update \
                     --disable-dev-shm-usage --remote-debugging-pipe";

pub(crate) struct Browser {
    process: Child,
    messages: Receiver<Value>,
    session: Value,
    calls: u64,
    /// Exceptions, failed requests and breaches of the content security policy.
    pub(crate) complaints: Vec<String>,
    _profile: TempDir,
}

impl Browser {
    /// Without Chromium, it says that the test is skipped.
    pub(crate) fn start() -> Option<Self> {
        let program = std::env::var("CHROMIUM").unwrap_or("chromium".to_owned());
        if Command::new(&program).arg("--version").output().is_err() {
            crate::skip::skip(&format!("{program} is not on the PATH"));
            return None;
        }
        let profile = TempDir::new().unwrap();
        // Chromium reads from descriptor 3, and writes to 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 >/dev/null"#, &program])
            .args(FLAGS.split_whitespace())
            .args(
                rustix::process::geteuid()
                    .is_root()
                    .then_some("--no-sandbox"),
            )
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .arg("about:blank")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (sender, messages) = mpsc::channel();
        let pipe = BufReader::new(process.stdout.take().unwrap()).split(0);
        std::thread::spawn(move || {
            let mut all = pipe.map_while(|bytes| serde_json::from_slice(&bytes.ok()?).ok());
            all.try_for_each(|message| sender.send(message))
        });
        let mut browser = Self {
            process,
            messages,
            session: Value::Null,
            calls: 0,
            complaints: Vec::new(),
            _profile: profile,
        };
        let mut target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        target["flatten"] = true.into();
        browser.session = browser.call("Target.attachToTarget", target)["sessionId"].take();
        for domain in ["Runtime", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.set_width(1200);
        Some(browser)
    }

    pub(crate) fn set_width(&mut self, width: u32) {
        let size = json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
        // A script redraws in the frame after that.
        let frames = "new Promise(it => requestAnimationFrame(() => requestAnimationFrame(it)))";
        self.call(
            "Runtime.evaluate",
            json!({"expression": frames, "awaitPromise": true}),
        );
    }

    /// Gives nothing for an error, which a page that is being left may cause.
    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        write!(self.process.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        loop {
            let mut message = (self.messages.recv_timeout(PATIENCE)).expect("Chromium answers");
            if message["id"] == self.calls {
                return message["result"].take();
            }
            if message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["level"] == "error"
            {
                self.complaints.push(message["params"].to_string());
            }
        }
    }

    pub(crate) fn evaluate(&mut self, expression: &str) -> Value {
        let request = json!({"expression": expression, "returnByValue": true});
        self.call("Runtime.evaluate", request)["result"]["value"].take()
    }

    #[track_caller]
    pub(crate) fn wait_until(&mut self, condition: &str) {
        let deadline = Instant::now() + PATIENCE;
        while self.evaluate(condition) != true {
            assert!(
                Instant::now() < deadline,
                "never {condition}:\n{}",
                self.text()
            );
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Does something that loads another page, and waits for that.
    #[track_caller]
    fn leave(&mut self, action: impl FnOnce(&mut Self)) {
        self.evaluate("window.isLeft = true");
        action(self);
        self.wait_until("!window.isLeft && document.readyState == 'complete'");
    }

    #[track_caller]
    pub(crate) fn open(&mut self, url: &str) {
        self.leave(|it| drop(it.call("Page.navigate", json!({ "url": url }))));
    }

    /// Follows, by keyboard, the first link whose text starts so.
    #[track_caller]
    pub(crate) fn follow(&mut self, text: &str) {
        let find = format!("[...document.links].find(a => a.text.startsWith({text:?}))");
        // A live page may name a thing before it has a link to it.
        self.wait_until(&format!("{find}.focus(), true"));
        self.leave(|it| it.press("Enter", 13));
    }

    pub(crate) fn press(&mut self, key: &str, code: u32) {
        for kind in ["keyDown", "keyUp"] {
            let event = json!({"type": kind, "key": key, "windowsVirtualKeyCode": code});
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    pub(crate) fn text(&mut self) -> String {
        let text = self.evaluate("document.body.innerText");
        let words = text.as_str().unwrap_or_default().split_whitespace();
        Vec::from_iter(words).join(" ")
    }

    #[track_caller]
    pub(crate) fn shows(&mut self, parts: &[&str]) {
        let text = self.text();
        for part in parts {
            assert!(text.contains(part), "no {part:?} in\n{text}");
        }
    }

    /// Saves the whole page, if `BENCHFOLD_SCREENSHOTS` names a folder.
    pub(crate) fn screenshot(&mut self, name: &str) {
        if let Ok(folder) = std::env::var("BENCHFOLD_SCREENSHOTS") {
            let mut clip = self.call("Page.getLayoutMetrics", json!({}))["cssContentSize"].take();
            clip["scale"] = 1.into();
            let request = json!({"captureBeyondViewport": true, "clip": clip});
            let shot = self.call("Page.captureScreenshot", request);
            let png = BASE64_STANDARD.decode(shot["data"].as_str().unwrap());
            std::fs::write(format!("{folder}/{name}.png"), png.unwrap()).unwrap();
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // It ends when its pipe closes, and takes its helpers along.
        drop(self.process.stdin.take());
        while self.messages.recv_timeout(Duration::from_secs(10)).is_ok() {}
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
