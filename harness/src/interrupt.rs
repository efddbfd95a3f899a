//! Turns Ctrl-C and `kill` into an ordinary error, so that `Drop` stops the trial and removes its files.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From here on the signals no longer end the process: every long loop must call [`check`].
pub fn catch() -> io::Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&REQUESTED))?;
    }
    Ok(())
}

/// Fails once a signal has come.
pub fn check() -> io::Result<()> {
    // Not `ErrorKind::Interrupted`, which readers and writers take as a request to try again.
    if REQUESTED.load(Ordering::Relaxed) { Err(io::Error::other("interrupted")) } else { Ok(()) }
}
