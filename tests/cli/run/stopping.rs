//! However a run ends, no process and no volume is left.

use std::fs;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::{Value, json};

use super::{Ran, Sandbox, manifest, measuring, samples, step, wait_until, with};

/// Leaves a temporary folder, a background job, an orphan, and a daemon with a child that both
/// ignore SIGTERM.
const LITTER: &str = r#"mktemp -d >/dev/null; sleep 600 & (sleep 600 &)
    (setsid sh -c 'trap "" TERM; sleep 600 & touch /data/daemon; wait' >/dev/null 2>&1 &)
    until [ -e /data/daemon ]; do sleep 0.01; done"#;

fn littering(then: &str) -> Value {
    let mut step = step("litter", &format!("{LITTER}; {then}"));
    let pod = &mut step["template"]["spec"];
    pod["volumes"] = json!([{"name": "data", "emptyDir": {}}]);
    pod["containers"][0]["volumeMounts"] = json!([{"name": "data", "mountPath": "/data"}]);
    step
}

/// A run in a process group of its own, as a shell would start it.
struct Running<'a>(&'a Sandbox, Child);

impl Sandbox {
    fn start(&self, spec: Value) -> Running<'_> {
        self.start_with(spec, Stdio::piped(), Stdio::piped())
    }

    fn start_with(&self, spec: Value, stdout: Stdio, stderr: Stdio) -> Running<'_> {
        self.write("test.json", manifest("Scenario", spec));
        fs::create_dir_all(self.path("tmp")).unwrap();
        let mut command = self.command(&["run", "test.json", "-o", "json", "--log", "log"]);
        command.env("TMPDIR", self.path("tmp")).process_group(0);
        command
            .args(["--report", "report.md"])
            .stdout(stdout)
            .stderr(stderr);
        Running(self, command.spawn().unwrap())
    }

    /// The volumes, and the processes whose `TMPDIR` is in this sandbox.
    fn leftovers(&self) -> Vec<String> {
        let mark = format!("TMPDIR={}", self.path("tmp").display());
        let paths = |folder| fs::read_dir(folder).unwrap().flatten().map(|it| it.path());
        let processes = paths("/proc".into()).filter(|process| {
            let environment = fs::read(process.join("environ")).unwrap_or_default();
            String::from_utf8_lossy(&environment).contains(&mark)
        });
        let all = processes.chain(paths(self.path("tmp")));
        all.map(|path| path.display().to_string()).collect()
    }
}

impl Running<'_> {
    fn wait_for(&self, file: &str) {
        wait_until(|| self.0.path(file).exists());
    }

    fn signal(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.1), signal).unwrap();
    }

    #[track_caller]
    fn ends_cleanly(self, code: i32) -> Ran {
        let ran = Ran::from(self.1.wait_with_output().unwrap()).exits(code);
        assert_eq!(self.0.leftovers(), [""; 0]);
        ran
    }
}

#[test]
fn success_leaves_nothing() {
    let spec = json!({"steps": [littering("true")]});
    Sandbox::new().start(spec).ends_cleanly(0);
}

#[test]
fn a_timeout_leaves_nothing_even_if_sigterm_is_ignored() {
    let stubborn = littering("trap '' TERM; printf stuck; sleep 600");
    let spec = json!({"steps": [with(stubborn, json!({"timeout": "2s"}))]});
    let run = Sandbox::new().start(spec).ends_cleanly(3).json();
    assert_eq!(run["status"]["reason"], "Timeout");
}

#[test]
fn a_signal_cancels_the_run_keeps_its_results_and_lets_teardown_run() {
    // Under nohup, which a child inherits, a hang-up is rightly ignored.
    let hangs_up = Command::new("sh").args(["-c", "kill -HUP $$"]).status();
    let hang_up = (!hangs_up.unwrap().success()).then_some(Signal::HUP);
    for signal in [Signal::INT, Signal::TERM].into_iter().chain(hang_up) {
        let sandbox = Sandbox::new();
        let running = sandbox.start(json!({
            "steps": [measuring("first", r#"echo '{"qps": 12}'"#), littering(
                "[ {{ benchfold.repetition }} = 1 ] && exit; touch started; sleep 600"
            )],
            "repetitions": 3,
            "teardown": [step("clean", "touch cleaned")],
        }));
        running.wait_for("started");
        assert!(sandbox.leftovers().len() > 5);
        running.signal(signal);
        let run = running.ends_cleanly(3).says("Cancelling").json();
        assert_eq!(run["status"]["phase"], "Cancelled");
        assert_eq!(samples(&run, "qps")[0][0], 12.0);
        assert!(sandbox.path("cleaned").exists());
    }
}

#[test]
fn a_bisection_leaves_no_checkout_after_ctrl_c_or_kill_9() {
    for signal in [Signal::INT, Signal::KILL] {
        let sandbox = Sandbox::new();
        sandbox.repository(&["1", "2", "3"]);
        let step = step(
            "wait",
            "test -e {{ checkout }}/cost && touch started; sleep 600",
        );
        sandbox.write("test.json", manifest("Scenario", json!({"steps": [step]})));
        fs::create_dir(sandbox.path("tmp")).unwrap();
        let mut command = sandbox.command(&["bisect", "test.json", "--good=@~2", "--bad=@"]);
        command.env("TMPDIR", sandbox.path("tmp")).process_group(0);
        let mut running = Running(
            &sandbox,
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        running.wait_for("started");
        running.signal(signal);
        if signal == Signal::INT {
            running.ends_cleanly(3);
        } else {
            running.1.wait().unwrap();
            wait_until(|| sandbox.leftovers().is_empty());
        }
    }
}

#[test]
fn an_interrupted_bisection_goes_on_from_its_samples() {
    let sandbox = Sandbox::new();
    let script = r#"echo >>trials; test `wc -l <trials` != 13 || { touch started; sleep 600; }
        echo "{\"ms\": $(({{ commit }} < 23 ? 100 : 150))}""#;
    sandbox.write(
        "test.json",
        manifest("Scenario", json!({"steps": [measuring("load", script)]})),
    );
    sandbox.write(
        "versions",
        String::from_iter((1..=40).map(|it| format!("{it}\n"))),
    );
    let line =
        "bisect test.json --candidates versions --metric ms --better lower --store s.db -o json";
    let mut command = sandbox.command(&Vec::from_iter(line.split(' ')));
    command
        .process_group(0)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let running = Running(&sandbox, command.spawn().unwrap());
    running.wait_for("started");
    running.signal(Signal::INT);
    Ran::from(running.1.wait_with_output().unwrap()).exits(3);
    let found = sandbox
        .line(line)
        .exits(1)
        .says("going on from the 12 trials")
        .json();
    assert_eq!(found["culprits"], json!(["23"]));
    // Only the trial that was cut short is lost.
    assert_eq!(found["trials"], sandbox.text("trials").lines().count() - 1);
}

#[test]
fn a_second_ctrl_c_does_not_wait_for_teardown() {
    let sandbox = Sandbox::new();
    let mut running = sandbox.start(json!({
        "steps": [step("load", "touch started; sleep 600")],
        "teardown": [littering("trap '' TERM; touch cleaning; sleep 600")],
    }));
    running.wait_for("started");
    running.signal(Signal::INT);
    running.wait_for("cleaning");
    // One that follows the first too closely counts as its echo.
    wait_until(|| {
        running.signal(Signal::INT);
        running.1.try_wait().unwrap().is_some()
    });
    running.ends_cleanly(3).says("Ending at once");
}

#[test]
fn kill_9_leaves_nothing_and_the_next_run_does_not_resume_its_work() {
    let sandbox = Sandbox::new();
    let spec = json!({"steps": [littering("echo ran >>started; sleep 600")]});
    let mut running = sandbox.start(spec);
    running.wait_for("started");
    running.signal(Signal::KILL);
    running.1.wait().unwrap();
    wait_until(|| sandbox.leftovers().is_empty());
    let next = json!({"steps": [step("load", "true")]});
    sandbox.start(next).ends_cleanly(0);
    assert!(sandbox.text("started").lines().count() <= 1);
    sandbox.run(&["replay", "log", "--verify"]).exits(0);
}

#[test]
fn a_volume_goes_whatever_a_step_has_made_of_it() {
    let long = "x".repeat(200);
    for abuse in [
        "data=/data; mv $data $data.old",
        "rm -r /data; touch /data",
        "mkdir -p /data/a/b; touch /data/a/b/c; chmod 0 /data/a/b /data/a /data",
        // Deeper than the longest path, with a read-only folder at the bottom.
        &format!(
            "cd /data; mkdir -p {long}/a/b; chmod 500 {long}/a
            for i in $(seq 30); do mkdir new; mv {long} new; mv new {long}; done"
        ),
    ] {
        let spec = json!({"steps": [littering(abuse)]});
        Sandbox::new().start(spec).ends_cleanly(0);
    }
}

#[test]
fn kill_9_between_two_commands_leaves_nothing() {
    let sandbox = Sandbox::new();
    // The parent of a command's supervisor is stopped, and so never hears of the command's end.
    let stop = "kill -STOP $(cut -d' ' -f4 /proc/$PPID/stat); echo $PPID >pid; mv pid supervisor";
    let mut running = sandbox.start(json!({"steps": [littering(stop)]}));
    running.wait_for("supervisor");
    let stat = format!("/proc/{}/stat", sandbox.text("supervisor").trim());
    wait_until(|| fs::read_to_string(&stat).unwrap().contains(") Z "));
    running.signal(Signal::KILL);
    running.1.wait().unwrap();
    wait_until(|| sandbox.leftovers().is_empty());
}

#[test]
fn a_run_removes_the_folder_of_one_that_was_killed_with_its_supervisors_and_no_other() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let mut running = sandbox.start(json!({"steps": [step("load", "touch started; sleep 600")]}));
    running.wait_for("started");
    fs::create_dir(sandbox.path("tmp/benchfold-notes")).unwrap();
    let folders_after_a_run = || {
        other.write(
            "test.json",
            manifest("Scenario", json!({"steps": [step("load", "true")]})),
        );
        let mut command = other.command(&["run", "test.json"]);
        Ran::from(command.env("TMPDIR", sandbox.path("tmp")).output().unwrap()).exits(0);
        fs::read_dir(sandbox.path("tmp")).unwrap().count()
    };
    assert_eq!(folders_after_a_run(), 2);
    let all = sandbox.leftovers();
    let pids = all
        .iter()
        .filter_map(|it| Pid::from_raw(it.strip_prefix("/proc/")?.parse().ok()?));
    for signal in [Signal::STOP, Signal::KILL] {
        pids.clone()
            .for_each(|pid| kill_process(pid, signal).unwrap_or_default());
    }
    running.1.wait().unwrap();
    assert_eq!(folders_after_a_run(), 1);
}

#[test]
fn a_reader_that_is_killed_leaves_no_copy_of_the_log() {
    let sandbox = Sandbox::new();
    sandbox
        .start(json!({"steps": [step("load", "true")]}))
        .ends_cleanly(0);
    let is_copying = || fs::read_dir(sandbox.path("tmp")).unwrap().next().is_some();
    // A reader may be done before it is seen.
    wait_until(|| {
        let mut command = sandbox.command(&["log", "check", "log"]);
        command
            .env("TMPDIR", sandbox.path("tmp"))
            .stdout(Stdio::null());
        let mut reader = command.spawn().unwrap();
        while !is_copying() && reader.try_wait().unwrap().is_none() {}
        reader.kill().unwrap();
        !reader.wait().unwrap().success()
    });
    wait_until(|| sandbox.leftovers().is_empty());
}

/// A stream to which no more can be written, and the end that nobody reads.
fn full_stream() -> (Stdio, UnixStream) {
    let (mut stream, unread) = UnixStream::pair().unwrap();
    stream.set_nonblocking(true).unwrap();
    while stream.write(&[b'\n'; 512]).is_ok() {}
    stream.set_nonblocking(false).unwrap();
    (OwnedFd::from(stream).into(), unread)
}

#[test]
fn the_report_is_written_though_standard_output_fails() {
    let sandbox = Sandbox::new();
    let full = fs::File::create("/dev/full").unwrap();
    let spec = json!({"steps": [step("load", "true")]});
    let running = sandbox.start_with(spec, full.into(), Stdio::piped());
    running.ends_cleanly(3).says("standard output");
    assert!(sandbox.text("report.md").contains("succeeded"));
}

#[test]
fn a_signal_is_heard_while_nobody_reads_the_output() {
    let sandbox = Sandbox::new();
    let ((stdout, _unread), (stderr, _unread_too)) = (full_stream(), full_stream());
    let spec = json!({
        "steps": [littering("touch started; sleep 600")],
        "teardown": [step("clean", "touch cleaned")],
    });
    let mut running = sandbox.start_with(spec, stdout, stderr);
    running.wait_for("started");
    running.signal(Signal::TERM);
    wait_until(|| running.1.try_wait().unwrap().is_some());
    running.ends_cleanly(3);
    assert!(sandbox.path("cleaned").exists() && sandbox.text("report.md").contains("cancelled"));
}

#[test]
fn a_signal_that_also_reaches_the_supervisor_leaves_nothing() {
    let sandbox = Sandbox::new();
    let step = littering("echo $PPID >pid; mv pid supervisor; sleep 600");
    let running = sandbox.start(json!({"steps": [step]}));
    running.wait_for("supervisor");
    let supervisor = Pid::from_raw(sandbox.text("supervisor").trim().parse().unwrap()).unwrap();
    for signal in [Signal::HUP, Signal::INT, Signal::TERM] {
        kill_process(supervisor, signal).unwrap();
    }
    running.signal(Signal::TERM);
    assert_eq!(
        running.ends_cleanly(3).json()["status"]["phase"],
        "Cancelled"
    );
}

#[test]
fn a_step_that_ctrl_z_has_paused_is_repeated() {
    // The first attempt either ends during the pause, or would never.
    for rest in ["touch ended", "touch ended; sleep 600"] {
        let sandbox = Sandbox::new();
        let script = format!(
            r#"[ -e started ] && echo '{{"try": 2}}' && exit; echo '{{"try": 1}}'; touch started
            until [ -e go ]; do sleep 0.01; done; {rest}"#
        );
        let running = sandbox.start(json!({"steps": [measuring("load", &script)]}));
        running.wait_for("started");
        // SIGTSTP does nothing to a group that no shell looks after.
        running.signal(Signal::STOP);
        let stat = format!("/proc/{}/stat", running.1.id());
        wait_until(|| fs::read_to_string(&stat).unwrap().contains(") T "));
        sandbox.write("go", "");
        running.wait_for("ended");
        running.signal(Signal::CONT);
        assert_eq!(
            samples(&running.ends_cleanly(0).json(), "try"),
            json!([[2.0]])
        );
        let story = sandbox.run(&["explain", "scenario/test", "log"]);
        story.prints("(Disrupted)");
    }
}

#[test]
fn what_was_measured_is_reported_though_the_log_fails() {
    let sandbox = Sandbox::new();
    let first = measuring("first", r#"echo '{"qps": 12}'"#);
    // A Run's status shows mere progress at most once a second.
    let steps = [
        first,
        step("idle", "sleep 1.1"),
        step("breaks", "mv log gone"),
    ];
    let ran = sandbox.start(json!({"steps": steps})).ends_cleanly(3);
    assert_eq!(
        samples(&ran.says("cannot use log").json(), "qps"),
        json!([[12.0]])
    );
    assert!(sandbox.text("report.md").contains("| qps |"));
}

#[test]
fn a_command_whose_supervisor_is_killed_ends_and_fails_its_step() {
    let sandbox = Sandbox::new();
    let step = step("load", "echo $PPID >pid; mv pid supervisor; sleep 600");
    let running = sandbox.start(json!({"steps": [step]}));
    running.wait_for("supervisor");
    let supervisor = Pid::from_raw(sandbox.text("supervisor").trim().parse().unwrap()).unwrap();
    kill_process(supervisor, Signal::KILL).unwrap();
    running.ends_cleanly(3).says("exited with code 137");
}
