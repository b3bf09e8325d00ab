use super::{Level, Operands, PackedTerm};
use crate::device::simd::prefetch;
use crate::device::{Buffer, Device, Disjoint};
use crate::error::Result;
use crate::scalar::Scalar;

/// Targets are scattered, so the processor cannot foresee them.
const RUNS_AHEAD: usize = 128;

pub fn add_runs<S: Scalar>(
    device: &Device,
    level: &Level,
    operands: Operands<'_, S>,
    into: &mut Buffer<S>,
    partial_sums: &mut Buffer<S>,
) -> Result<()> {
    let (starts, terms, targets) =
        (level.starts.on_host(), level.terms.on_host(), level.targets.on_host());
    let [weights, own, received] =
        [operands.weights, operands.own, operands.received].map(Buffer::on_host);
    let add_term = move |sum: S, term: &PackedTerm| {
        let source = term.source as usize;
        let value = own.get(source).unwrap_or_else(|| &received[source - own.len()]);
        sum + weights[term.weight as usize] * *value
    };
    let (into, partial_sums) =
        (Disjoint::new(into.on_host_mut()), Disjoint::new(partial_sums.on_host_mut()));
    let threads = device.pool();
    threads.each(threads.split_by(level.runs(), |run| run + starts[run] as usize), move |runs| {
        for (span, run) in starts[runs.start..=runs.end].windows(2).zip(runs) {
            if let Some(&target) = targets.get(run + RUNS_AHEAD) {
                prefetch(into.address(target as usize));
            }
            let sum = terms[span[0] as usize..span[1] as usize].iter().fold(S::zero(), add_term);
            if let Some(&target) = targets.get(run) {
                // SAFETY: no two runs have the same target.
                unsafe { into.slice(target as usize..target as usize + 1)[0] += sum };
            } else {
                let place = run - targets.len();
                // SAFETY: each run has its own place.
                unsafe { partial_sums.slice(place..place + 1)[0] = sum };
            }
        }
    });
    Ok(())
}
