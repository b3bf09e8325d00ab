use std::hint::select_unpredictable;
use std::ops::Range;

use super::{MOST_LUMPED, Smoothing};
use crate::device::simd::vectorized;
use crate::device::{reserved_vec, zeroed_vec};
use crate::local::counts_to_starts;
use crate::rows::Pattern;
use crate::solve::multigrid::aggregates::IGNORED;
use crate::solve::multigrid::common::{ExactSums, Shape};
use crate::{Buffer, Device, LOCAL_SKIP, LocalOrdinal, Offset, Result, Scalar};

/// A thread's rows are kept in pieces with room for this many entries, since their number is unknown.
const PIECE: usize = 1 << 15;

/// The columns and values of some rows.
type Piece<S> = (Vec<LocalOrdinal>, Vec<S>);

pub fn smooth<S: Scalar>(
    device: &Device,
    smoothing: &Smoothing<'_, S>,
) -> Result<(Pattern, Buffer<S>)> {
    let (threads, Smoothing { fine, tentative, .. }) = (device.pool(), smoothing);
    let width = tentative.columns.column_map().len();
    let make_rows = |nodes: Range<usize>, lengths: &mut [Offset]| {
        let mut row = BlockRow::new(smoothing, width)?;
        vectorized(
            #[inline(always)]
            || {
                fine.shape.specialized(
                    #[inline(always)]
                    |shape| row.make_all(shape, nodes, lengths),
                )
            },
        )
    };
    let mut offsets = Buffer::zeros(fine.diagonal.len() + 1, device)?;
    let (shares, first_row) = (fine.nodes.pattern().split(threads), |node| node * fine.nodes.size);
    let made = threads.each_piece(shares, offsets.on_host_mut(), first_row, make_rows);
    let made = made.into_iter().collect::<Result<Vec<_>>>()?;
    counts_to_starts(device, &mut offsets)?;

    let entries = offsets.get(fine.diagonal.len())? as usize;
    let (mut columns, mut values) = (zeroed_vec(entries)?, zeroed_vec(entries)?);
    let (mut free_columns, mut free_values) = (&mut columns[..], &mut values[..]);
    let mut room_for =
        |len| free_columns.split_off_mut(..len).zip(free_values.split_off_mut(..len));
    let placed = made.into_iter().map(|pieces| {
        let place = |piece: Piece<S>| (room_for(piece.0.len()).expect("the lengths add up"), piece);
        Vec::from_iter(pieces.into_iter().map(place))
    });
    threads.each(placed, |pieces| {
        for ((columns, values), piece) in pieces {
            columns.copy_from_slice(&piece.0);
            values.copy_from_slice(&piece.1);
        }
    });
    Ok((Pattern { offsets, columns: columns.into(), width }, values.into()))
}

/// A node's rows of A T, in the making. Arrays by coarse column end with a spare place, which takes
/// what is left out, so that no branch depends on an entry.
struct BlockRow<'a, S> {
    smoothing: &'a Smoothing<'a, S>,
    /// By coarse column, one more than the last node that had it.
    last_seen: Vec<LocalOrdinal>,
    /// A block for each aggregate.
    sums: Vec<S>,
    /// The node's aggregates.
    found: Vec<LocalOrdinal>,
}

impl<'a, S: Scalar> BlockRow<'a, S> {
    fn new(smoothing: &'a Smoothing<'a, S>, width: usize) -> Result<Self> {
        let (last_seen, sums) =
            (zeroed_vec(width + 1)?, zeroed_vec(width * smoothing.fine.nodes.size + 1)?);
        Ok(Self { smoothing, last_seen, sums, found: Vec::new() })
    }

    #[inline(always)]
    fn make_all(
        &mut self,
        shape: Shape,
        nodes: Range<usize>,
        lengths: &mut [Offset],
    ) -> Result<Vec<Piece<S>>> {
        let (mut pieces, mut piece) = (Vec::new(), (Vec::new(), Vec::new()));
        for (node, lengths) in nodes.zip(lengths.chunks_exact_mut(shape.node_size)) {
            let neighbours = self.smoothing.fine.nodes.pattern().span(node).len();
            self.found.resize(self.found.len().max(neighbours), 0);
            let count = if shape.is_scalar() {
                self.add_scalars(node)
            } else {
                self.add_blocks(shape, node)
            };
            self.found[..count].sort_unstable();
            lengths.fill((count * shape.vectors) as Offset);
            if piece.0.len() + count * shape.block_len() > piece.0.capacity() {
                let room = PIECE.max(count * shape.block_len());
                pieces.push(std::mem::replace(
                    &mut piece,
                    (reserved_vec(room)?, reserved_vec(room)?),
                ));
            }
            self.finish(shape, node, count, &mut piece);
        }
        pieces.push(piece);
        Ok(pieces)
    }

    /// Sums a row, and returns the number of aggregates found.
    #[inline(always)]
    fn add_scalars(&mut self, row: usize) -> usize {
        let Smoothing { fine, couplings, tentative, .. } = self.smoothing;
        let (span, aggregates) = (fine.nodes.pattern().span(row), tentative.aggregates.on_host());
        let len = aggregates.len();
        let (basis, null_space) =
            (&tentative.basis.on_host()[..len], &fine.null_space.on_host()[..len]);
        let (own, own_size) = (aggregates[row], null_space[row].modulus());
        let to_basis =
            S::from_real(if own_size > 0.0 { basis[row].modulus() / own_size } else { 0.0 });
        let exact = ExactSums::within(fine.row_sizes.on_host()[row] * MOST_LUMPED);
        let (last_seen, found) = (&mut self.last_seen[..], &mut self.found[..]);
        let (sums, spare) =
            (&mut self.sums[..last_seen.len()], last_seen.len() as LocalOrdinal - 1);
        let (stamp, mut count) = (row as LocalOrdinal + 1, 0);
        last_seen[spare as usize] = stamp;

        let entries = couplings.grades.of_blocks.on_host()[span.clone()]
            .iter()
            .zip(&fine.a.values.on_host()[span]);
        for (&column, (&grade, &value)) in fine.nodes.pattern().row(row).iter().zip(entries) {
            let (other, is_ignored) = (aggregates[column as usize], grade == IGNORED);
            let factors = [basis[column as usize], null_space[column as usize] * to_basis];
            let factor = factors[usize::from(is_ignored)];
            let counts = (other < spare) & (factor.modulus() <= MOST_LUMPED);
            let aggregate = select_unpredictable(is_ignored, own, other).min(spare);
            let aggregate = select_unpredictable(counts, aggregate, spare);
            sums[aggregate as usize] += exact.rounded(value * factor);
            found[count] = aggregate;
            count +=
                usize::from(std::mem::replace(&mut last_seen[aggregate as usize], stamp) != stamp);
        }
        count
    }

    /// Sums a node's rows, and returns the number of aggregates found.
    #[inline(always)]
    fn add_blocks(&mut self, shape: Shape, node: usize) -> usize {
        let Smoothing { fine, couplings, tentative, .. } = self.smoothing;
        if couplings.grades.is_flat.on_host()[node] != 0 {
            self.found[0] = tentative.aggregates.on_host()[node];
            return 1;
        }
        let (size, len) = (shape.node_size, shape.block_len());
        let (span, neighbours) = (fine.nodes.pattern().span(node), fine.nodes.pattern().row(node));
        let values = &fine.a.values.on_host()[span.start * size * size..span.end * size * size];
        let (grades, bounds) = (
            &couplings.grades.of_blocks.on_host()[span],
            &fine.row_sizes.on_host()[node * size..][..size],
        );
        let (stamp, mut count) = (node as LocalOrdinal + 1, 0);
        for (block, (&neighbour, &grade)) in neighbours.iter().zip(grades).enumerate() {
            let aggregate = tentative.aggregates.on_host()[neighbour as usize];
            if grade == IGNORED || aggregate == LOCAL_SKIP {
                continue;
            }
            self.found[count] = aggregate;
            count += usize::from(
                std::mem::replace(&mut self.last_seen[aggregate as usize], stamp) != stamp,
            );
            let basis = &tentative.basis.on_host()[neighbour as usize * len..][..len];
            add_product(
                shape,
                (&values[block * size..], neighbours.len() * size),
                bounds,
                basis,
                &mut self.sums[aggregate as usize * size..][..len],
            );
        }
        count
    }

    /// Makes a node's rows of the prolongator from its `count` blocks of sums, and clears those.
    #[inline(always)]
    fn finish(
        &mut self,
        shape: Shape,
        node: usize,
        count: usize,
        (columns, values): &mut Piece<S>,
    ) {
        let Smoothing { tentative, inverses, damping, .. } = *self.smoothing;
        let (Shape { node_size: size, vectors }, len) = (shape, shape.block_len());
        let (found, own) = (&self.found[..count], tentative.aggregates.on_host()[node]);
        for row in node * size..(node + 1) * size {
            let inverse = &inverses.on_host()[row * size..][..size];
            let basis = &tentative.basis.on_host()[row * vectors..][..vectors];
            for &aggregate in found {
                let sums = &self.sums[aggregate as usize * size..][..len];
                columns.extend((0..vectors).map(|k| aggregate + k as LocalOrdinal));
                values.extend((0..vectors).map(|k| {
                    let sum = (0..size)
                        .fold(S::zero(), |sum, j| sum + inverse[j] * sums[j * vectors + k]);
                    [S::zero(), basis[k]][usize::from(aggregate == own)] + damping * sum
                }));
            }
        }
        found.iter().for_each(|&first| self.sums[first as usize * size..][..len].fill(S::zero()));
    }
}

/// Adds a block of A, whose rows lie `stride` apart and have these `bounds`, times one of T to `sums`.
#[inline(always)]
fn add_product<S: Scalar>(
    Shape { node_size: size, vectors }: Shape,
    (values, stride): (&[S], usize),
    bounds: &[f64],
    basis: &[S],
    sums: &mut [S],
) {
    for i in 0..size {
        let (a, exact) = (&values[i * stride..][..size], ExactSums::within(bounds[i]));
        for k in 0..vectors {
            let term =
                (1..size).fold(a[0] * basis[k], |term, j| term + a[j] * basis[j * vectors + k]);
            sums[i * vectors + k] += exact.rounded(term);
        }
    }
}
