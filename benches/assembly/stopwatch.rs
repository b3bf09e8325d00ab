//! Medians of wall-clock time, with the device idle before and after each run.

use std::fs;
use std::time::Instant;

use sparsemble::{Comm, Device, Result};

/// Short runs are repeated until they add up to this, or `MOST_SAMPLES` times.
const ENOUGH_MS: f64 = 300.0;
const MOST_SAMPLES: usize = 15;

/// What one run cost. Each figure is the largest among the ranks.
#[derive(Clone, Copy)]
pub struct Cost {
    pub ms: f64,
    pub messages: u64,
    pub message_bytes: u64,
    /// The most that the process has held so far, the benchmark's own arrays included.
    pub peak_host_bytes: u64,
}

/// Every method is collective.
pub struct Stopwatch<'a> {
    pub comm: &'a Comm,
    pub device: &'a Device,
    pub fewest_samples: usize,
}

impl Stopwatch<'_> {
    /// The run of median time, after one to warm up.
    pub fn median(&self, mut run: impl FnMut() -> Result<()>) -> Result<Cost> {
        Ok(self.median_with(|| Ok(()), |()| run())?.0)
    }

    /// As `median`, and the last run's output. Making an input and dropping an output are not timed.
    pub fn median_with<In, Out>(
        &self,
        mut input: impl FnMut() -> Result<In>,
        mut run: impl FnMut(In) -> Result<Out>,
    ) -> Result<(Cost, Out)> {
        self.once(input()?, &mut run)?;
        let (mut samples, mut total_ms) = (Vec::new(), 0.0);
        loop {
            let (cost, output) = self.once(input()?, &mut run)?;
            samples.push(cost);
            total_ms += cost.ms;
            let is_enough = total_ms >= ENOUGH_MS || samples.len() >= MOST_SAMPLES;
            if is_enough && samples.len() >= self.fewest_samples {
                samples.sort_by(|a, b| a.ms.total_cmp(&b.ms));
                return Ok((samples[samples.len() / 2], output));
            }
        }
    }

    /// The variant that does best in a short trial.
    pub fn fastest<V>(
        &self,
        variants: impl IntoIterator<Item = V>,
        mut run: impl FnMut(&V) -> Result<()>,
    ) -> Result<V> {
        let mut trials = Vec::new();
        for variant in variants {
            let mut trial = || self.once(&variant, &mut run).map(|(cost, ())| cost.ms);
            let ms = trial()?.min(trial()?);
            trials.push((ms, variant));
        }
        let best = trials.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
        Ok(best.expect("there is a variant to try").1)
    }

    fn once<In, Out>(&self, input: In, run: impl FnOnce(In) -> Result<Out>) -> Result<(Cost, Out)> {
        let comm = self.comm;
        self.device.synchronize()?;
        comm.barrier();
        let (before, start) = (comm.traffic(), Instant::now());
        let output = run(input)?;
        self.device.synchronize()?;
        let (ms, after) = (start.elapsed().as_secs_f64() * 1e3, comm.traffic());
        let cost = Cost {
            ms: comm.all_reduce(ms, f64::max),
            messages: comm.all_reduce(after.messages - before.messages, u64::max),
            message_bytes: comm.all_reduce(after.bytes - before.bytes, u64::max),
            peak_host_bytes: comm.all_reduce(peak_host_bytes().unwrap_or(0), u64::max),
        };
        Ok((cost, output))
    }
}

fn peak_host_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}
