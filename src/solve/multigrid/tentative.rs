//! The tentative prolongator: an orthonormal basis of the near-null space on each aggregate.
//!
//! An aggregate's rows go to its owner, which takes them in order of id. The coarse rows take the
//! lowest of those ids, so they need no numbering that would depend on the ranks.

use super::aggregates::Aggregate;
use super::nodes::Nodes;
use super::{Columns, comm_of};
use crate::comm::Route;
use crate::{CrsMatrix, Map, Offset, Result, SKIP, Scalar};

/// A vector depends on those before it if no more than this many epsilons of it are left.
const DEPENDENT: f64 = 1000.0;

/// A level that keeps more than this share of the rows is not worth its cost.
const LEAST_COARSENING: f64 = 0.9;

pub(super) struct Coarse<S> {
    pub prolongator: CrsMatrix<S>,
    /// Of the coarse nodes, one for each aggregate.
    pub starts: Vec<usize>,
    pub null_space: Columns<S>,
}

/// None if there would be no coarse rows, or too many. Collective.
pub(super) fn fit<S: Scalar>(
    a: &CrsMatrix<S>,
    nodes: &Nodes,
    aggregates: &[Aggregate],
    null_space: &Columns<S>,
) -> Result<Option<Coarse<S>>> {
    let (comm, map, count) = (comm_of(a), a.graph().row_map(), null_space.len());
    let rows = nodes.of_rows().map(|node| aggregates[node]).enumerate();
    let (rows, of_rows): (Vec<_>, Vec<_>) = rows.filter(|row| row.1 != Aggregate::NONE).unzip();
    let (route, order) = Route::sorting(comm, &Vec::from_iter(of_rows.iter().map(|of| of.owner)));
    let names = order.iter().map(|&k| [of_rows[k].root, map.id_list().id(rows[k])]);
    let names = route.deliver(&Vec::from_iter(names));
    let send =
        |column: &Vec<S>| route.deliver(&Vec::from_iter(order.iter().map(|&k| column[rows[k]])));
    let mut values: Columns<S> = null_space.iter().map(send).collect();

    let mut sorted = Vec::from_iter(0..names.len());
    sorted.sort_unstable_by_key(|&k| names[k]);
    let mut groups: Vec<_> = sorted.chunk_by(|&i, &j| names[i][0] == names[j][0]).collect();
    groups.sort_unstable_by_key(|members| names[members[0]][1]);
    let (mut ids, mut starts, mut coarse_space) = (Vec::new(), vec![0], vec![Vec::new(); count]);
    let mut columns = vec![vec![SKIP; names.len()]; count];
    for members in groups {
        let vectors = values.iter().map(|column| members.iter().map(|&k| column[k]).collect());
        let (basis, weights) = orthonormalize(vectors);
        for (j, vector) in basis.iter().enumerate() {
            let id = names[members[j]][1];
            ids.push(id);
            for (&k, &value) in members.iter().zip(vector) {
                (columns[j][k], values[j][k]) = (id, value);
            }
        }
        starts.push(ids.len());
        for (column, weights) in coarse_space.iter_mut().zip(weights) {
            column.extend(weights);
            column.resize(ids.len(), S::zero());
        }
    }
    starts.dedup();

    let coarse_map = Map::from_ids(comm, ids)?;
    let share = coarse_map.global_len() as f64 / map.global_len() as f64;
    if share == 0.0 || share > LEAST_COARSENING {
        return Ok(None);
    }
    let back = route.reversed();
    let replies: Vec<_> = columns
        .iter()
        .zip(&values)
        .map(|(ids, of)| (back.deliver(ids), back.deliver(of)))
        .collect();
    let mut places = vec![None; map.len()];
    order.iter().enumerate().for_each(|(place, &k)| places[rows[k]] = Some(place));
    let (mut offsets, mut entries) = (vec![0], (Vec::new(), Vec::new()));
    for place in places {
        let row = replies.iter().filter_map(|(ids, values)| place.map(|k| (ids[k], values[k])));
        entries.extend(row.filter(|entry| entry.0 != SKIP));
        offsets.push(entries.0.len() as Offset);
    }
    let prolongator =
        CrsMatrix::from_csr(map, &coarse_map, &offsets, &entries.0, &entries.1, a.device())?;
    Ok(Some(Coarse { prolongator, starts, null_space: coarse_space }))
}

/// A basis of the vectors, and each one's weights in the part of the basis that was found by then.
/// Gram-Schmidt is run twice, since a rotation about a far point is nearly a translation.
fn orthonormalize<S: Scalar>(vectors: impl Iterator<Item = Vec<S>>) -> (Columns<S>, Columns<S>) {
    let norm =
        |x: &[S]| x.iter().map(|value| value.modulus() * value.modulus()).sum::<f64>().sqrt();
    let (mut basis, mut all_weights): (Columns<S>, _) = (Vec::new(), Vec::new());
    for mut vector in vectors {
        let (before, mut weights) = (norm(&vector), vec![S::zero(); basis.len()]);
        for (j, unit) in basis.iter().enumerate().chain(basis.iter().enumerate()) {
            let weight: S = unit.iter().zip(&vector).map(|(u, &v)| u.conjugate() * v).sum();
            vector.iter_mut().zip(unit).for_each(|(v, &u)| *v -= weight * u);
            weights[j] += weight;
        }
        let after = norm(&vector);
        if after > DEPENDENT * S::EPSILON * before && basis.len() < vector.len() {
            vector.iter_mut().for_each(|value| *value *= S::from_real(1.0 / after));
            basis.push(vector);
            weights.push(S::from_real(after));
        }
        all_weights.push(weights);
    }
    (basis, all_weights)
}
