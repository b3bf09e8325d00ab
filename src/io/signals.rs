//! Delaying the signals that end a process, while it has a file that must not stay behind.

use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering};

/// Runs `work` to its end even if the user or a batch system stops the process meanwhile. The
/// signal takes effect afterwards. One that the program handles or ignores is left alone.
///
/// Blocking the signals would not do, since that protects only the calling thread.
pub(super) fn without_interruption<T>(work: impl FnOnce() -> T) -> T {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    static RECEIVED: AtomicI32 = AtomicI32::new(0);
    extern "C" fn record(signal: c_int) {
        RECEIVED.store(signal, Ordering::SeqCst);
    }

    let _turn = ONE_AT_A_TIME.lock();
    let delayed: Vec<c_int> =
        [libc::SIGHUP, libc::SIGINT, libc::SIGTERM].into_iter().filter(is_fatal).collect();
    let set_handler = |handler| {
        for &signal in &delayed {
            // SAFETY: the handler is the default, or only stores to an atomic.
            unsafe { libc::signal(signal, handler) };
        }
    };
    set_handler(record as extern "C" fn(c_int) as libc::sighandler_t);
    let result = work();
    set_handler(libc::SIG_DFL);
    if let signal @ 1.. = RECEIVED.swap(0, Ordering::SeqCst) {
        // SAFETY: this takes no pointers, and delivers a signal that was sent to this process.
        unsafe { libc::kill(libc::getpid(), signal) };
    }
    result
}

/// Whether the signal still has its default action, which ends the process.
fn is_fatal(&signal: &c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_DFL
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;
    use std::{env, fs};

    use super::*;

    /// The test runs itself again in a child process, which is the one that gets the signal.
    #[test]
    fn a_signal_waits_for_the_work() {
        const WITNESS: &str = "SPARSEMBLE_TEST_WITNESS";
        if let Some(witness) = env::var_os(WITNESS) {
            without_interruption(|| {
                // SAFETY: this takes no pointers.
                unsafe { libc::raise(libc::SIGTERM) };
                fs::write(witness, "finished").unwrap();
            });
        } else {
            let witness = tempfile::NamedTempFile::new().unwrap();
            let mut child = Command::new(env::current_exe().unwrap());
            child.arg("a_signal_waits_for_the_work").env(WITNESS, witness.path());
            assert_eq!(child.output().unwrap().status.signal(), Some(libc::SIGTERM));
            assert_eq!(fs::read_to_string(witness).unwrap(), "finished");
        }
    }
}
