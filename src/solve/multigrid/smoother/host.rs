use std::ops::Range;

use super::Step;
use crate::device::Disjoint;
use crate::device::simd::vectorized;
use crate::solve::multigrid::common::scrambled;
use crate::solve::multigrid::inverses::invert;
use crate::{Buffer, CrsMatrix, Device, NO_DIAGONAL, Result, Scalar};

pub fn invert_blocks<S: Scalar>(
    device: &Device,
    a: &CrsMatrix<S>,
    size: usize,
    inverses: &mut Buffer<S>,
    rough: &mut Buffer<S>,
) -> Result<()> {
    let (threads, pattern, ids) =
        (device.pool(), a.graph().pattern(), a.graph().row_map().id_list());
    let (diagonals, values) = (a.graph().diagonal_offsets()?.on_host(), a.values.on_host());
    let rough = Disjoint::new(rough.on_host_mut());
    let shares = threads.split_by(pattern.rows() / size, |node| node * size * size);
    threads.each_piece(
        shares,
        inverses.on_host_mut(),
        |node| node * size * size,
        |nodes, blocks| {
            let mut waiting = Vec::new();
            for (node, block) in nodes.zip(blocks.chunks_exact_mut(size * size)) {
                let (first, place) = (node * size, diagonals[node * size]);
                // SAFETY: these are the node's own rows.
                let rough = unsafe { rough.slice(first..first + size) };
                for (i, row) in block.chunks_exact_mut(size).enumerate() {
                    let stored = &values[pattern.span(first + i)];
                    for (j, entry) in row.iter_mut().enumerate() {
                        *entry = if place == NO_DIAGONAL {
                            S::zero()
                        } else {
                            stored[place as usize + j]
                        };
                    }
                    let random =
                        (scrambled(ids.id(first + i)) >> 11) as f64 / (1u64 << 53) as f64 - 0.5;
                    rough[i] = S::from_real(random * row[i].modulus().sqrt());
                }
                invert(block, size, &mut waiting);
            }
        },
    );
    Ok(())
}

pub fn take_step<S: Scalar>(device: &Device, step: Step<'_, S>) -> Result<()> {
    let Step { inverses, size, b, product, of_residual, of_step, steps, x } = step;
    let x = x.map(|x| Disjoint::new(x.on_host_mut()));
    let take = |nodes: Range<usize>, steps: &mut [S]| {
        let rows = nodes.start * size..nodes.end * size;
        let share = Share {
            inverses: &inverses.on_host()[rows.start * size..rows.end * size],
            b: &b.on_host()[rows.clone()],
            product: product.map(|product| &product.on_host()[rows.clone()]),
            weights: [of_residual, of_step],
            steps,
            // SAFETY: the rows are this thread's.
            x: x.map(|x| unsafe { x.slice(rows) }),
        };
        vectorized(
            #[inline(always)]
            || match size {
                1 => share.take_steps(1),
                3 => share.take_steps(3),
                _ => share.take_steps(size),
            },
        );
    };
    let shares = device.pool().split_by(b.len() / size, |node| node * size);
    device.pool().each_piece(shares, steps.on_host_mut(), |node| node * size, take);
    Ok(())
}

/// One thread's rows of a [`Step`].
struct Share<'a, S> {
    inverses: &'a [S],
    b: &'a [S],
    product: Option<&'a [S]>,
    weights: [S; 2],
    steps: &'a mut [S],
    x: Option<&'a mut [S]>,
}

impl<S: Scalar> Share<'_, S> {
    #[inline(always)]
    fn take_steps(self, size: usize) {
        let Self { inverses, b, product, weights: [of_residual, of_step], steps, x } = self;
        let blocks = inverses.chunks_exact(size * size).zip(b.chunks_exact(size));
        let nodes = blocks.zip(steps.chunks_exact_mut(size));
        let next = |sum: S, last: S| {
            of_residual * sum + of_step * if of_step.is_zero() { S::zero() } else { last }
        };
        match (product, x) {
            (Some(product), Some(x)) => {
                let more = product.chunks_exact(size).zip(x.chunks_exact_mut(size));
                for (((inverse, b), steps), (product, x)) in nodes.zip(more) {
                    for i in 0..size {
                        let terms = (0..size).map(|j| inverse[i * size + j] * (b[j] - product[j]));
                        steps[i] = next(terms.fold(S::zero(), |sum, term| sum + term), steps[i]);
                        x[i] += steps[i];
                    }
                }
            }
            (_, x) => {
                for ((inverse, b), steps) in nodes {
                    for i in 0..size {
                        let terms = (0..size).map(|j| inverse[i * size + j] * b[j]);
                        steps[i] = next(terms.fold(S::zero(), |sum, term| sum + term), steps[i]);
                    }
                }
                if let Some(x) = x {
                    x.copy_from_slice(steps);
                }
            }
        }
    }
}
