use std::ops::Range;

use super::{MOST_LUMPED, Smoothing};
use crate::device::simd::vectorized;
use crate::device::{Disjoint, zeroed_vec};
use crate::rows::Pattern;
use crate::solve::multigrid::aggregates::IGNORED;
use crate::solve::multigrid::common::{ExactSums, Shape};
use crate::{Buffer, Device, LocalOrdinal, Offset, Result, Scalar};

/// Finds the different aggregates that a node is coupled to, without a branch on any of them.
struct Finder {
    /// For each coarse column, and a spare one past them, one more than the last node that had it.
    last_seen: Vec<LocalOrdinal>,
    found: Vec<LocalOrdinal>,
}

impl Finder {
    fn new<S>(smoothing: &Smoothing<'_, S>) -> Result<Self> {
        let last_seen = zeroed_vec(smoothing.tentative.columns.column_map().len() + 1)?;
        Ok(Self { last_seen, found: Vec::new() })
    }

    #[inline(always)]
    fn find<S>(&mut self, smoothing: &Smoothing<'_, S>, node: usize) -> &mut [LocalOrdinal] {
        let (pattern, aggregates) =
            (smoothing.fine.nodes.pattern(), smoothing.tentative.aggregates.on_host());
        let grades = &smoothing.couplings.grades.on_host()[pattern.span(node)];
        let (spare, stamp) = (self.last_seen.len() as LocalOrdinal - 1, node as LocalOrdinal + 1);
        self.last_seen[spare as usize] = stamp;
        self.found.resize(self.found.len().max(grades.len()), 0);
        let mut count = 0;
        for (&neighbour, &grade) in pattern.row(node).iter().zip(grades) {
            let ignored = LocalOrdinal::from(grade == IGNORED).wrapping_neg();
            let aggregate = (aggregates[neighbour as usize] | ignored).min(spare);
            let last = std::mem::replace(&mut self.last_seen[aggregate as usize], stamp);
            self.found[count] = aggregate;
            count += usize::from(last != stamp);
        }
        &mut self.found[..count]
    }
}

pub fn count_blocks<S: Scalar>(
    device: &Device,
    smoothing: &Smoothing<'_, S>,
    counts: &mut Buffer<Offset>,
) -> Result<()> {
    let (threads, shares) = (device.pool(), smoothing.fine.nodes.pattern().split(device.pool()));
    let count = |nodes: Range<usize>, counts: &mut [Offset]| {
        let mut finder = Finder::new(smoothing)?;
        nodes.zip(counts).for_each(|(node, to)| *to = finder.find(smoothing, node).len() as Offset);
        Ok(())
    };
    threads.each_piece(shares, counts.on_host_mut(), |node| node, count).into_iter().collect()
}

pub fn smooth<S: Scalar>(
    device: &Device,
    smoothing: &Smoothing<'_, S>,
    starts: &Buffer<Offset>,
    pattern: &mut Pattern,
    values: &mut Buffer<S>,
) -> Result<()> {
    let (threads, starts, width) = (device.pool(), starts.on_host(), pattern.width);
    let ends = Disjoint::new(&mut pattern.offsets.on_host_mut()[1..]);
    let (columns, values) =
        (Disjoint::new(pattern.columns.on_host_mut()), Disjoint::new(values.on_host_mut()));
    let fill = |nodes: Range<usize>| {
        let (mut finder, shape) = (Finder::new(smoothing)?, smoothing.fine.shape);
        let mut sums = zeroed_vec(width * shape.node_size + shape.block_len())?;
        vectorized(
            #[inline(always)]
            || {
                shape.specialized(
                    #[inline(always)]
                    |shape| {
                        for node in nodes {
                            let (size, len) = (shape.node_size, shape.block_len());
                            let entries =
                                starts[node] as usize * len..starts[node + 1] as usize * len;
                            let found = finder.find(smoothing, node);
                            found.sort_unstable();
                            // SAFETY: these are the node's own rows.
                            let (ends, columns, values) = unsafe {
                                let ends = ends.slice(node * size..(node + 1) * size);
                                (
                                    ends,
                                    columns.slice(entries.clone()),
                                    values.slice(entries.clone()),
                                )
                            };
                            for (end, rows) in ends.iter_mut().zip(1..) {
                                *end =
                                    (entries.start + rows * found.len() * shape.vectors) as Offset;
                            }
                            smoothing.multiply(shape, node, &mut sums);
                            smoothing.finish(shape, node, found, &mut sums, columns, values);
                        }
                    },
                )
            },
        );
        Ok(())
    };
    threads.each(smoothing.fine.nodes.pattern().split(threads), fill).into_iter().collect()
}

impl<S: Scalar> Smoothing<'_, S> {
    /// Adds a node's rows of A T to `sums`, which has a block for each aggregate and a spare one.
    #[inline(always)]
    fn multiply(&self, shape: Shape, node: usize, sums: &mut [S]) {
        let (Shape { node_size: size, vectors }, len) = (shape, shape.block_len());
        let (pattern, aggregates) =
            (self.fine.nodes.pattern(), self.tentative.aggregates.on_host());
        let (span, neighbours) = (pattern.span(node), pattern.row(node));
        let values =
            &self.fine.a.values.on_host()[span.start * size * size..span.end * size * size];
        let (grades, basis) =
            (&self.couplings.grades.on_host()[span], self.tentative.basis.on_host());
        let (bounds, spare) =
            (&self.fine.row_sizes.on_host()[node * size..][..size], (sums.len() - len) / size);

        if shape.is_scalar() {
            let (null_space, own) = (self.fine.null_space.on_host(), aggregates[node] as usize);
            let own_size = null_space[node].modulus();
            let to_basis = if own_size > 0.0 { basis[node].modulus() / own_size } else { 0.0 };
            let exact = ExactSums::within(bounds[0] * MOST_LUMPED);
            let mut on_own = S::zero();
            for ((&neighbour, &grade), &value) in neighbours.iter().zip(grades).zip(values) {
                let (neighbour, is_ignored) = (neighbour as usize, grade == IGNORED);
                let (aggregate, lumped) = (
                    aggregates[neighbour] as usize,
                    null_space[neighbour] * S::from_real(to_basis),
                );
                let factor = std::hint::select_unpredictable(is_ignored, lumped, basis[neighbour]);
                let term = exact.rounded(value * factor);
                // Most terms go to the node's own aggregate, whose sum stays in a register.
                let is_own = is_ignored | (aggregate == own);
                if (aggregate < spare) & (factor.modulus() <= MOST_LUMPED) {
                    on_own += std::hint::select_unpredictable(is_own, term, S::zero());
                    sums[std::hint::select_unpredictable(is_own, spare, aggregate)] += term;
                }
            }
            sums[own.min(spare)] = on_own;
            return;
        }
        for (block, (&neighbour, &grade)) in neighbours.iter().zip(grades).enumerate() {
            let aggregate = aggregates[neighbour as usize] as usize;
            if grade == IGNORED || aggregate >= spare {
                continue;
            }
            let (basis, sums) =
                (&basis[neighbour as usize * len..][..len], &mut sums[aggregate * size..][..len]);
            for i in 0..size {
                let a = &values[(i * neighbours.len() + block) * size..][..size];
                let exact = ExactSums::within(bounds[i]);
                for k in 0..vectors {
                    let term =
                        (1..size).fold(a[0] * basis[k], |t, j| t + a[j] * basis[j * vectors + k]);
                    sums[i * vectors + k] += exact.rounded(term);
                }
            }
        }
    }

    /// Makes a node's rows from the `sums` of the aggregates `found`, and clears those.
    #[inline(always)]
    fn finish(
        &self,
        shape: Shape,
        node: usize,
        found: &[LocalOrdinal],
        sums: &mut [S],
        columns: &mut [LocalOrdinal],
        values: &mut [S],
    ) {
        let (Shape { node_size: size, vectors }, len) = (shape, shape.block_len());
        let inverse = &self.inverses.on_host()[node * size * size..][..size * size];
        let basis = &self.tentative.basis.on_host()[node * len..][..len];
        for (block, &aggregate) in found.iter().enumerate() {
            let is_own = aggregate == self.tentative.aggregates.on_host()[node];
            let sums = &mut sums[aggregate as usize * size..][..len];
            for i in 0..size {
                let first = (i * found.len() + block) * vectors;
                let (columns, values) =
                    (&mut columns[first..][..vectors], &mut values[first..][..vectors]);
                for k in 0..vectors {
                    let terms = (0..size).map(|j| inverse[i * size + j] * sums[j * vectors + k]);
                    let tentative = if is_own { basis[i * vectors + k] } else { S::zero() };
                    values[k] = tentative + self.damping * terms.fold(S::zero(), |sum, t| sum + t);
                    columns[k] = aggregate + k as LocalOrdinal;
                }
            }
            sums.fill(S::zero());
        }
    }
}
