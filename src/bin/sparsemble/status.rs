//! What a command is doing, while it does it.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

use sparsemble::Comm;
use sparsemble::solve::Progress;

/// A line on rank 0's terminal that is rewritten as the work goes on, and wiped at the end.
pub struct StatusLine {
    is_visible: bool,
    last_shown: Cell<Option<Instant>>,
}

impl StatusLine {
    const WIPE_LINE: &str = "\r\x1b[K";

    pub fn new(comm: &Comm) -> Self {
        Self { is_visible: comm.rank() == 0 && stderr().is_terminal(), last_shown: Cell::new(None) }
    }

    pub fn show_progress(&self, now: Progress) {
        self.show(format_args!("iteration {}, residual {:.1e}", now.iterations, now.residual));
    }

    pub fn show(&self, status: impl Display) {
        const INTERVAL: Duration = Duration::from_millis(100);
        if self.is_visible && self.last_shown.get().is_none_or(|time| time.elapsed() > INTERVAL) {
            write!(stderr(), "{}{status}", Self::WIPE_LINE).ok();
            self.last_shown.set(Some(Instant::now()));
        }
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        if self.is_visible {
            write!(stderr(), "{}", Self::WIPE_LINE).ok();
        }
    }
}
