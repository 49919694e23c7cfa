//! Ends what a command has left running.

use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};

/// A process's exit code, as a shell gives it.
pub(crate) fn exit_code(status: WaitStatus) -> i32 {
    let signalled = 128 + status.terminating_signal().unwrap_or_default();
    status.exit_status().unwrap_or(signalled)
}

/// Kills and reaps a command's process group, and every other child of this process, which must
/// be a subreaper. A killed child's own children then become ours, so this reaches them all.
pub(crate) fn kill_descendants(group: Pid) {
    process::kill_process_group(group, Signal::KILL).ok();
    while let Ok(reaped) = process::wait(WaitOptions::NOHANG) {
        if reaped.is_some() {
            continue;
        }
        let killed = children().filter(|child| process::kill_process(*child, Signal::KILL).is_ok());
        // The remaining children belong to another user, and waiting for them could take for ever.
        if killed.count() == 0 {
            return;
        }
        process::wait(WaitOptions::empty()).ok();
    }
}

fn children() -> impl Iterator<Item = Pid> {
    let me = process::getpid().as_raw_pid().to_string();
    std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(move |entry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let stat = std::fs::read(entry.path().join("stat")).ok()?;
            // The name, in brackets, may hold anything. The state and the parent follow it.
            let stat = String::from_utf8_lossy(&stat);
            let parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?;
            (parent == me).then_some(pid)
        })
}
