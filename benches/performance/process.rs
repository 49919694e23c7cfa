//! A child process, with its CPU time and memory from `/proc`.

use std::process::{Child, Command, Stdio};
use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_benchfold");
const TICKS_PER_SECOND: f64 = 100.0;

/// A child process that is terminated on drop.
pub(crate) struct Process(pub(crate) Child);

impl Process {
    pub(crate) fn start(command: &mut Command) -> Self {
        let child = command.spawn();
        Self(child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")))
    }

    pub(crate) fn cpu_seconds(&self) -> f64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.0.id())).unwrap();
        let fields = stat.rsplit(") ").next().unwrap().split(' ');
        let user_and_system = fields.skip(11).take(2).map(|it| it.parse::<f64>().unwrap());
        user_and_system.sum::<f64>() / TICKS_PER_SECOND
    }

    pub(crate) fn resident_mib(&self) -> f64 {
        memory_mib(self.0.id(), "VmRSS:").unwrap()
    }

    /// Without the pages of its program, which the kernel shares and can drop.
    pub(crate) fn private_mib(&self) -> f64 {
        memory_mib(self.0.id(), "RssAnon:").unwrap()
    }

    /// `None` once it has ended.
    pub(crate) fn peak_mib(&self) -> Option<f64> {
        memory_mib(self.0.id(), "VmHWM:")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.0.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&self.0), Signal::TERM).unwrap();
            self.0.wait().unwrap();
        }
    }
}

pub(crate) fn memory_mib(pid: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.split(field).nth(1)?.split_whitespace().next()?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}

/// Runs a command, which must succeed, and returns its standard output.
pub(crate) fn output(command: &mut Command) -> String {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{command:?} failed");
    String::from_utf8(output.stdout).unwrap()
}

/// The median seconds that `work` takes.
pub(crate) fn median(tries: usize, mut work: impl FnMut()) -> f64 {
    let mut times = Vec::from_iter((0..tries).map(|_| {
        let began = Instant::now();
        work();
        began.elapsed().as_secs_f64()
    }));
    times.sort_by(f64::total_cmp);
    times[tries / 2]
}

/// The same for a command. It must end with 0, or with 4 for a log of another logic.
pub(crate) fn median_seconds(tries: usize, command: &mut Command) -> f64 {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    median(tries, || {
        assert!(
            matches!(command.status().unwrap().code(), Some(0 | 4)),
            "{command:?} failed"
        )
    })
}
