//! Notices that this process has been stopped, as by Ctrl-Z. Nobody read the commands' output
//! meanwhile, so they may have waited.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::SIGCONT;
use signal_hook::iterator::Signals;

use super::Waker;

pub(crate) struct SuspensionDetector(Arc<AtomicBool>);

impl SuspensionDetector {
    pub(crate) fn watch(waker: Waker) -> io::Result<Self> {
        // The handler itself sets it, so it is known before anything that follows from the pause.
        let was_suspended = Arc::default();
        signal_hook::flag::register(SIGCONT, Arc::clone(&was_suspended))?;
        let mut signals = Signals::new([SIGCONT])?;
        std::thread::spawn(move || signals.forever().for_each(|_| waker.wake()));
        Ok(Self(was_suspended))
    }

    /// Whether there has been one since the last call.
    pub(crate) fn take(&self) -> bool {
        self.0.swap(false, Ordering::SeqCst)
    }
}
