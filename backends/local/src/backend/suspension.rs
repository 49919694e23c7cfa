//! Detects that this process was suspended, as by Ctrl-Z. Nothing read the commands' output
//! meanwhile, so they may have blocked, which spoils their measurement.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::SIGCONT;
use signal_hook::iterator::Signals;

pub(crate) struct SuspensionDetector(Arc<AtomicBool>);

impl SuspensionDetector {
    /// Calls `on_resume`, on another thread, each time the process is resumed.
    pub(crate) fn start(on_resume: impl Fn() + Send + 'static) -> io::Result<Self> {
        // The signal handler itself sets the flag, so it is set before any effect of the stop.
        let was_suspended = Arc::default();
        signal_hook::flag::register(SIGCONT, Arc::clone(&was_suspended))?;
        let mut signals = Signals::new([SIGCONT])?;
        std::thread::spawn(move || signals.forever().for_each(|_| on_resume()));
        Ok(Self(was_suspended))
    }

    /// Whether the process has been suspended since the last call.
    pub(crate) fn take(&self) -> bool {
        self.0.swap(false, Ordering::SeqCst)
    }
}
