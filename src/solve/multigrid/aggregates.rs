//! Grouping strongly coupled nodes, across ranks.
//!
//! The *roots* are a set of nodes no two of which are within two strong couplings of each other.
//! Their neighbours join them, and the remaining nodes join a neighbour.

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::nodes::Nodes;
use super::{COARSEST_ROWS, comm_of, scrambled};
use crate::{CrsGraph, CrsMatrix, GlobalOrdinal, HostRows, LocalOrdinal, Result, SKIP, Scalar};

/// The aggregate of a node.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Aggregate {
    /// The id of the root's first row.
    pub root: GlobalOrdinal,
    /// The rank that has its coarse rows.
    pub owner: usize,
}

impl Aggregate {
    /// Of a node without strong couplings, which the smoother solves by itself.
    pub const NONE: Self = Self { root: SKIP, owner: 0 };
}

/// The aggregate of each node. Each will have up to `coarse_size` rows. Collective.
pub(super) fn find<S: Scalar>(
    a: &CrsMatrix<S>,
    nodes: &Nodes,
    threshold: f64,
    coarse_size: usize,
) -> Result<Vec<Aggregate>> {
    let (comm, ids) = (comm_of(a), a.graph().row_map().id_list());
    let couplings = Couplings::new(a, nodes, threshold)?;
    let id_of = |node: usize| ids.id(nodes.rows(node).start);
    let roots = couplings.roots(id_of)?;

    // A small level goes to every few ranks, so that its messages stay few.
    let rows = comm.all_reduce(roots.len() * coarse_size, |a, b| a + b);
    let stride = (comm.size() * COARSEST_ROWS as usize / rows.max(1)).max(1);
    let owner = comm.rank() / stride * stride;
    let mut aggregates = vec![Aggregate::NONE; nodes.count()];
    roots.into_iter().for_each(|node| aggregates[node] = Aggregate { root: id_of(node), owner });

    for _distance in 1..=2 {
        let known = couplings.with_ghosts(&aggregates)?;
        let free = aggregates.iter_mut().enumerate().filter(|(_, own)| **own == Aggregate::NONE);
        for (node, own) in free {
            let offers = couplings.of(node).iter().map(|&(to, size)| (size, known[to as usize]));
            let best = offers
                .filter(|offer| offer.1 != Aggregate::NONE)
                .max_by_key(|(size, aggregate)| (size.to_bits(), scrambled(aggregate.root)));
            *own = best.map_or(Aggregate::NONE, |offer| offer.1);
        }
    }
    Ok(aggregates)
}

/// A neighbour, and the square of the strength of the coupling to it.
type Coupling = (LocalOrdinal, f32);

/// The strong couplings of this rank's nodes. Ghost nodes are numbered after those.
struct Couplings<'a> {
    graph: &'a CrsGraph,
    /// The node of each local column.
    of_columns: Vec<LocalOrdinal>,
    ghosts: usize,
    starts: Vec<usize>,
    couplings: Vec<Coupling>,
}

impl<'a> Couplings<'a> {
    /// The strength is the Frobenius norm of a block, once the matrix is scaled so that the diagonal
    /// of each node has norm one. Collective.
    fn new<S: Scalar>(a: &'a CrsMatrix<S>, nodes: &Nodes, threshold: f64) -> Result<Self> {
        let (graph, ids) = (a.graph(), a.graph().row_map().id_list());
        let download = || Ok((a.host_rows()?, a.diagonal()?.to_vec()?));
        let (rows, diagonal) = comm_of(a).agree(download())?;
        let weight = |(node, d): (usize, S)| {
            1.0 / (d.modulus() * (nodes.rows(node).len() as f64).sqrt()).sqrt()
        };
        let mut weights: Vec<_> = nodes.of_rows().zip(diagonal).map(weight).collect();
        weights.extend(graph.halo().forward_on_host(|row| weights[row])?);

        let mut of_columns: Vec<_> = nodes.of_rows().map(|node| node as LocalOrdinal).collect();
        let first_id = |row: usize| ids.id(nodes.rows(of_columns[row] as usize).start);
        let mut ghosts = FxHashMap::default();
        for id in graph.halo().forward_on_host(first_id)? {
            let next = (nodes.count() + ghosts.len()) as LocalOrdinal;
            of_columns.push(*ghosts.entry(id).or_insert(next));
        }

        let mut this =
            Self { graph, of_columns, ghosts: ghosts.len(), starts: vec![0], couplings: vec![] };
        this.keep_strong(&rows, nodes, &weights, threshold);
        Ok(this)
    }

    fn keep_strong<S: Scalar>(
        &mut self,
        rows: &HostRows<'_, S>,
        nodes: &Nodes,
        weights: &[f64],
        threshold: f64,
    ) {
        let (mut squares, mut met) = (vec![0.0; nodes.count() + self.ghosts], Vec::new());
        for node in 0..nodes.count() {
            for row in nodes.rows(node) {
                let (columns, values) = rows.local_row(row as LocalOrdinal);
                for (&column, value) in columns.iter().zip(values) {
                    let other = self.of_columns[column as usize];
                    let size = value.modulus() * weights[row] * weights[column as usize];
                    if squares[other as usize] == 0.0 {
                        met.push(other);
                    }
                    squares[other as usize] += size * size;
                }
            }
            for other in met.drain(..) {
                let square = std::mem::take(&mut squares[other as usize]);
                if other as usize != node && square > threshold * threshold {
                    self.couplings.push((other, square as f32));
                }
            }
            self.starts.push(self.couplings.len());
        }
    }

    fn of(&self, node: usize) -> &[Coupling] {
        &self.couplings[self.starts[node]..self.starts[node + 1]]
    }

    /// The values of this rank's nodes, and then those of its ghost nodes. Collective.
    fn with_ghosts<T: Pod>(&self, own: &[T]) -> Result<Vec<T>> {
        let arrived =
            self.graph.halo().forward_on_host(|row| own[self.of_columns[row] as usize])?;
        let mut all = [own, &vec![T::zeroed(); self.ghosts]].concat();
        for (&node, value) in self.of_columns[self.graph.row_map().len()..].iter().zip(arrived) {
            all[node as usize] = value;
        }
        Ok(all)
    }

    /// In each round, an undecided node looks at the greatest key within two couplings. It becomes a
    /// root if that is its own, and withdraws if it is a root's. Collective.
    fn roots(&self, id_of: impl Fn(usize) -> GlobalOrdinal) -> Result<Vec<usize>> {
        const WITHDRAWN: u128 = 0;
        const ROOT: u128 = u128::MAX;
        let is_undecided = |key: u128| key != WITHDRAWN && key != ROOT;
        let key = |node| match self.of(node) {
            [] => WITHDRAWN,
            _ => u128::from(scrambled(id_of(node))) + 1,
        };
        let greatest_beside = |keys: &[u128], node: usize| {
            self.of(node).iter().fold(keys[node], |most, &(to, _)| most.max(keys[to as usize]))
        };
        let mut keys: Vec<_> = (0..self.starts.len() - 1).map(key).collect();
        let mut greatest = keys.clone();
        while !self.graph.row_map().comm().all(!keys.iter().copied().any(is_undecided)) {
            let all = self.with_ghosts(&keys)?;
            // Beside a root, or beside nodes that have all withdrawn, nothing changes any more.
            for (node, most) in greatest.iter_mut().enumerate().filter(|at| is_undecided(*at.1)) {
                *most = greatest_beside(&all, node);
            }
            let all = self.with_ghosts(&greatest)?;
            for (node, key) in keys.iter_mut().enumerate().filter(|at| is_undecided(*at.1)) {
                match greatest_beside(&all, node) {
                    ROOT => *key = WITHDRAWN,
                    most if most == *key => *key = ROOT,
                    _ => {}
                }
            }
        }
        Ok((0..keys.len()).filter(|&node| keys[node] == ROOT).collect())
    }
}
