//! Where the time of a set-up or an update goes.

use std::time::{Duration, Instant};

use crate::Device;

/// A level, the name of a phase of the work on it, and the time that this took.
pub(super) type Lap = (usize, &'static str, Duration);

pub(super) struct Stopwatch {
    device: Device,
    last: Instant,
    pub level: usize,
    pub laps: Vec<Lap>,
}

impl Stopwatch {
    pub fn start(device: &Device) -> Self {
        Self { device: device.clone(), last: Instant::now(), level: 0, laps: Vec::new() }
    }

    /// Ends a phase. Nearly every phase waits for the GPU anyway.
    pub fn lap(&mut self, phase: &'static str) {
        // A GPU that has failed goes on failing, so the next call that the ranks agree on reports it.
        let _ = self.device.synchronize();
        let now = Instant::now();
        self.laps.push((self.level, phase, now - std::mem::replace(&mut self.last, now)));
    }
}
