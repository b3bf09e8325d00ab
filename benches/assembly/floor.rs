//! The floor of a refill: the bytes of the cell matrices and the values, at the speed of a copy.

use rayon::prelude::*;
use sparsemble::{CrsGraph, Result};

use crate::case::{Case, Record};
use crate::options::Phase;
use crate::stopwatch::Cost;
use crate::{failure, gpu};

pub fn measure(case: &Case, graph: &CrsGraph) -> Result<()> {
    // A copy moves each byte twice, so copying half as many takes as long.
    let len = (case.workload.contributions.len() + graph.columns().len()) / 2;
    let source = case.contributions(0..len.next_multiple_of(2))?;
    let (cost, is_copy) = match source.as_slice() {
        Some(source) => copy_on_host(case, source)?,
        None => gpu::copy(case, &source)?,
    };
    case.comm.agree(is_copy.then_some(()).ok_or_else(|| failure("the copy is wrong")))?;
    let bytes = case.comm.all_reduce((2 * size_of::<f64>() * len) as u64, |a, b| a + b);
    case.report(Record {
        phase: Phase::Refill,
        implementation: "floor",
        variant: &format!("{:.0} GB/s", bytes as f64 / cost.ms / 1e6),
        cost,
        counts: &[("moved_bytes", bytes)],
    });
    Ok(())
}

fn copy_on_host(case: &Case, source: &[f64]) -> Result<(Cost, bool)> {
    let mut target = vec![0.0; source.len()];
    let share = source.len().div_ceil(case.device.threads()).max(1);
    let cost = case.stopwatch.median(|| {
        let pieces = target.par_chunks_mut(share).zip(source.par_chunks(share));
        case.device.install(|| pieces.for_each(|(to, from)| to.copy_from_slice(from)));
        Ok(())
    })?;
    Ok((cost, target == source))
}
