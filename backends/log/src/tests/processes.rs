//! Faults that need another process. That is this test binary again, running one ignored test.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::SystemTime;
use std::{env, io, thread};

use super::*;

const FOLDER: &str = "BENCHFOLD_TEST_LOG";

fn run_role<'a>(command: &'a mut Command, role: &str, folder: &Path) -> &'a mut Command {
    let test = format!("tests::processes::{role}");
    let arguments = ["--ignored", "--nocapture", "--exact", &test];
    command.args(arguments).env(FOLDER, folder)
}

/// Appends, takes checkpoints and trims until it is killed or nobody listens, and says what has been acknowledged.
#[test]
#[ignore = "a part that other tests start"]
fn writer() {
    let Some(folder) = env::var_os(FOLDER) else {
        return;
    };
    eprintln!("0");
    let mut log = SledLog::open(folder, WORLD).unwrap();
    loop {
        append_batch(&mut log).unwrap();
        let line = format!("{}\n", log.end());
        io::stderr().write_all(line.as_bytes()).unwrap();
        if log.end().0 >= log.last_checkpoint().0 + 12 {
            let checkpoint = checkpoint(log.end());
            log.checkpoint(&checkpoint).unwrap();
            log.trim(&keeping_seconds(20), checkpoint.at).unwrap();
        }
    }
}

struct Writer {
    child: Child,
    lines: Lines<BufReader<ChildStderr>>,
    acknowledged: u64,
}

impl Writer {
    fn start(folder: &Path) -> Self {
        let mut child = run_role(
            &mut Command::new(env::current_exe().unwrap()),
            "writer",
            folder,
        )
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
        Self {
            lines: BufReader::new(child.stderr.take().unwrap()).lines(),
            child,
            acknowledged: 0,
        }
    }

    fn hear(&mut self, lines: usize) {
        for line in self.lines.by_ref().take(lines).map(Result::unwrap) {
            self.acknowledged = line.parse().expect(&line);
        }
    }

    /// Sends SIGKILL, and gives the last acknowledged end.
    fn kill(mut self) -> u64 {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        self.hear(usize::MAX);
        self.acknowledged
    }
}

#[test]
fn kill_9_at_random_moments_loses_no_acknowledged_record() {
    let seed = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    let mut draws = (seed..).map(mix);
    let mut draw = |below: u64| draws.next().unwrap() % below;
    for _ in 0..4 {
        let folder = tempfile::tempdir().unwrap();
        let mut acknowledged = 0;
        for _ in 0..10 {
            let mut writer = Writer::start(folder.path());
            // After its first line the writer is opening, or creating, the log.
            writer.hear(if draw(3) == 0 { 1 } else { 2 + draw(20) } as usize);
            thread::sleep(Duration::from_micros(draw(15_000)));
            acknowledged = acknowledged.max(writer.kill());
            // A reader repairs nothing, so the next writer meets what this one left.
            if acknowledged > 0 {
                let log = SledLog::read(&folder).unwrap();
                let count = checked_count(&log).unwrap();
                check_checkpoints(&log);
                check_keepsakes(&log);
                assert!(count >= acknowledged, "{count} of {acknowledged} are left");
                assert_eq!(count % 3, 0, "an append is there in part");
            }
        }
        assert!(SledLog::read(&folder).unwrap().start() > Position(0));
    }
}

/// There is one for each checkpoint up to the start. A kill puts a checkpoint off by a batch.
fn check_keepsakes(log: &SledLog) {
    let mut last = 0;
    for keepsake in keepsakes(log) {
        let at: u64 = keepsake.trim_start_matches("keepsake ").parse().unwrap();
        assert!(at >= last + 12, "{at} follows {last}");
        last = at;
    }
    assert_eq!(last, log.start().0);
}

#[test]
fn a_second_process_is_refused_until_the_first_has_ended() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::start(folder.path());
    writer.hear(2);
    let words = ["in use by another process", "stop that process"];
    assert_refused(SledLog::open_or_set_aside(&folder, WORLD, Ok), &words);
    assert_refused(SledLog::read(&folder), &words);
    let acknowledged = writer.kill();
    assert!(SledLog::open(&folder, WORLD).unwrap().end().0 >= acknowledged);
}

/// A command that sees a small disk at `folder`. The mount is private, and ends with the command.
fn on_small_disk(folder: &Path) -> Command {
    let mut command = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        command.arg("--map-root-user");
    }
    let script = r#"mount -t tmpfs -o size=48m tmpfs "$0" && exec "$@""#;
    command.args(["--mount", "sh", "-c", script]).arg(folder);
    command
}

#[test]
fn a_full_disk_stores_nothing_and_the_same_append_works_once_there_is_room() {
    let folder = tempfile::tempdir().unwrap();
    let obstacle = match on_small_disk(folder.path()).arg("true").output() {
        Ok(probe) if probe.status.success() => None,
        Ok(probe) => Some(String::from_utf8_lossy(&probe.stderr).trim().to_owned()),
        Err(error) => Some(format!("unshare: {error}")),
    };
    if let Some(obstacle) = obstacle {
        return skip::skip(&format!("it must mount a tmpfs: {obstacle}"));
    }
    let mut command = on_small_disk(folder.path());
    command.arg(env::current_exe().unwrap());
    let output = run_role(&mut command, "disk_filler", folder.path()).output();
    let output = output.unwrap();
    let passed = String::from_utf8_lossy(&output.stdout).contains("1 passed");
    assert!(passed, "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "a part that other tests start"]
fn disk_filler() {
    let Some(folder) = env::var_os(FOLDER).map(PathBuf::from) else {
        return;
    };
    let is_full = |error| matches!(error, LogError::Full(text) if text.contains("MiB free"));
    let ballast = folder.join("ballast");
    let fill = || {
        let filled = fs::write(&ballast, vec![1; 48 << 20]);
        assert_eq!(filled.unwrap_err().kind(), io::ErrorKind::StorageFull);
    };

    // Something else takes the last byte.
    let mut log = SledLog::open(&folder, WORLD).unwrap();
    append_batch(&mut log).unwrap();
    fill();
    for _ in 0..2 {
        assert!(is_full(append_batch(&mut log).unwrap_err()));
        assert!(is_full(log.checkpoint(&checkpoint(log.end())).unwrap_err()));
        assert_eq!(checked_count(&log), Ok(3));
    }
    fs::remove_file(&ballast).unwrap();
    append_batch(&mut log).unwrap();
    drop(log);

    // A restart on a full disk is no reason to set the log aside, and it can still be read.
    fill();
    let opened = SledLog::open_or_set_aside(&folder, WORLD, Ok);
    assert!(is_full(opened.unwrap_err()));
    assert_eq!(checked_count(&SledLog::read(&folder).unwrap()), Ok(6));

    // The log itself uses up the room.
    fs::write(&ballast, vec![1; 18 << 20]).unwrap();
    let mut log = SledLog::open(&folder, WORLD).unwrap();
    let error = std::iter::repeat_with(|| append_batch(&mut log)).find_map(Result::err);
    assert!(is_full(error.unwrap()));
    let end = log.end().0;
    fs::remove_file(&ballast).unwrap();
    append_batch(&mut log).unwrap();
    drop(log);
    let log = SledLog::open(&folder, WORLD).unwrap();
    assert_eq!(checked_count(&log), Ok(end + 3));
}
