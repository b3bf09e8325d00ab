//! A prolongator of smoothed aggregation, on one rank.

use sparsemble::{CrsMatrix, Map, MatrixProduct, Offset, Op, Result, Vector};

/// The weight of the Jacobi step, about 4/3 over the largest eigenvalue of these problems.
const DAMPING: f64 = 0.6;

const FREE: u64 = u64::MAX;

/// The aggregate of each node of `size` rows, and their number. In random order, a node whose
/// neighbours are all free takes them. The others then join a neighbour.
fn aggregates(a: &CrsMatrix<f64>, size: usize) -> Result<(Vec<u64>, u64)> {
    let (offsets, columns) = (a.graph().offsets().host()?, a.graph().columns().host()?);
    let neighbours = |node: usize| {
        let row = &columns[offsets[node * size] as usize..offsets[node * size + 1] as usize];
        row.iter().step_by(size).map(|&column| column as usize / size)
    };
    let nodes = a.graph().row_map().len() / size;
    let (mut order, mut is_root) = (Vec::from_iter(0..nodes), vec![false; nodes]);
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    let mut is_near_root = vec![false; nodes];
    for node in order {
        if !is_near_root[node] {
            is_root[node] = true;
            neighbours(node).flat_map(neighbours).for_each(|near| is_near_root[near] = true);
        }
    }
    let (mut cores, mut count) = (vec![FREE; nodes], 0);
    for root in (0..nodes).filter(|&node| is_root[node]) {
        neighbours(root).for_each(|node| cores[node] = count);
        count += 1;
    }
    let join = |node: usize| {
        let mut choices = [node].into_iter().chain(neighbours(node)).map(|other| cores[other]);
        choices.find(|&core| core != FREE).expect("a root is at most two steps away")
    };
    Ok(((0..nodes).map(join).collect(), count))
}

/// `(I - ω D⁻¹ A) T`, where `T` has the columns of `null_space` on each aggregate.
pub fn smoothed(
    a: &CrsMatrix<f64>,
    size: usize,
    null_space: &Vector<f64>,
) -> Result<CrsMatrix<f64>> {
    let (map, device, width) = (a.graph().row_map(), a.device(), null_space.columns());
    let ((of_nodes, count), modes) = (aggregates(a, size)?, null_space.to_vec()?);
    let entries = || (0..map.len()).flat_map(|row| (0..width).map(move |k| (row, k)));
    let tentative = CrsMatrix::from_csr(
        map,
        &Map::uniform(map.comm(), count * width as u64)?,
        &Vec::from_iter((0..=map.len()).map(|row| (row * width) as Offset)),
        &Vec::from_iter(entries().map(|(row, k)| of_nodes[row / size] * width as u64 + k as u64)),
        &Vec::from_iter(entries().map(|(row, k)| modes[k * map.len() + row])),
        device,
    )?;
    let product = MatrixProduct::new(Op::Plain, a.graph(), tentative.graph())?;
    let (mut step, mut p) =
        (CrsMatrix::zeros(product.graph())?, CrsMatrix::zeros(product.graph())?);
    product.multiply(a, &tentative, &mut step)?;
    let diagonal = a.diagonal()?.to_vec()?;
    step.left_scale(&Vector::from_fn(map, device, |row| 1.0 / diagonal[row as usize])?)?;
    p.assign_sum(1.0, &tentative, -DAMPING, &step).map(|()| p)
}
