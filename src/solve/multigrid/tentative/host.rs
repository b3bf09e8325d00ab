use super::DEPENDENT;
use crate::device::Disjoint;
use crate::primitives::group::Groups;
use crate::solve::multigrid::common::{ExactSums, Shape};
use crate::{Buffer, Device, Result, Scalar};

pub fn interleave<S: Scalar>(
    device: &Device,
    Shape { vectors, .. }: Shape,
    given: Option<&Buffer<S>>,
    diagonal: &Buffer<S>,
    row_sizes: &Buffer<f64>,
    space: &mut Buffer<S>,
) -> Result<()> {
    let (threads, diagonal, sizes) = (device.pool(), diagonal.on_host(), row_sizes.on_host());
    let (given, shares) = (given.map(Buffer::on_host), threads.split(sizes.len()));
    threads.each_piece(
        shares,
        space.on_host_mut(),
        |row| row * vectors,
        |rows, space| {
            for (row, values) in rows.zip(space.chunks_exact_mut(vectors)) {
                match given {
                    _ if sizes[row] <= diagonal[row].modulus() => values.fill(S::zero()),
                    Some(given) => {
                        (0..vectors).for_each(|k| values[k] = given[k * sizes.len() + row]);
                    }
                    None => {
                        values.fill(S::zero());
                        values[row % vectors] = S::one();
                    }
                }
            }
        },
    );
    Ok(())
}

pub fn orthonormalize<S: Scalar>(
    device: &Device,
    shape: Shape,
    members: &Groups,
    basis: &mut Buffer<S>,
    coarse: &mut Buffer<S>,
) -> Result<()> {
    let (threads, vectors, len) = (device.pool(), shape.vectors, shape.block_len());
    let basis = Disjoint::new(basis.on_host_mut());
    let work_before = |aggregate| members.starts.on_host()[aggregate * vectors] as usize * len;
    let shares = threads.split_by(members.len() / vectors, work_before);
    let start = |aggregate: usize| aggregate * vectors * vectors;
    threads.each_piece(shares, coarse.on_host_mut(), start, |aggregates, coarse| {
        let mut columns = Vec::new();
        for (aggregate, weights) in aggregates.zip(coarse.chunks_exact_mut(vectors * vectors)) {
            let nodes = members.of(aggregate * vectors);
            let rows = || {
                let blocks = nodes.iter().map(|&node| node as usize * len);
                // SAFETY: a node is in one aggregate, and each pass over its rows ends before the next.
                let blocks = blocks.map(|first| unsafe { basis.slice(first..first + len) });
                blocks.flat_map(|block| block.chunks_exact_mut(vectors)).enumerate()
            };
            let height = nodes.len() * shape.node_size;
            columns.resize(height * vectors, S::zero());
            rows().for_each(|(i, row)| (0..vectors).for_each(|k| columns[k * height + i] = row[k]));
            factor(&mut columns, height, weights);
            rows().for_each(|(i, row)| (0..vectors).for_each(|k| row[k] = columns[k * height + i]));
        }
    });
    Ok(())
}

/// Makes the columns orthonormal or zero. `weights` is the triangular factor, row after row.
fn factor<S: Scalar>(columns: &mut [S], height: usize, weights: &mut [S]) {
    let count = columns.len() / height;
    weights.fill(S::zero());
    for k in 0..count {
        let (units, vector) = columns[..(k + 1) * height].split_at_mut(k * height);
        let before = norm(vector);
        let sums = ExactSums::within(before);
        for (j, unit) in units.chunks(height).enumerate().cycle().take(2 * k) {
            let terms = unit.iter().zip(&*vector).map(|(u, &v)| sums.rounded(u.conjugate() * v));
            let weight = terms.fold(S::zero(), |sum, term| sum + term);
            vector.iter_mut().zip(unit).for_each(|(v, &u)| *v -= weight * u);
            weights[j * count + k] += weight;
        }
        let after = if k == 0 { before } else { norm(vector) };
        if after > DEPENDENT * S::EPSILON * before {
            vector.iter_mut().for_each(|value| *value *= S::from_real(1.0 / after));
            weights[k * count + k] = S::from_real(after);
        } else {
            vector.fill(S::zero());
        }
    }
}

fn norm<S: Scalar>(vector: &[S]) -> f64 {
    let largest = vector.iter().map(|value| value.modulus()).fold(0.0, f64::max);
    if largest == 0.0 {
        return 0.0;
    }
    let sums = ExactSums::<f64>::within(vector.len() as f64);
    let shares = vector.iter().map(|value| value.modulus() / largest);
    shares.map(|share| sums.rounded(share * share)).sum::<f64>().sqrt() * largest
}
