//! A level's rows, grouped into nodes, and the blocks of the matrix within them.

use std::ops::Range;

use super::inverses::invert;
use crate::error::ensure;
use crate::graph::{ColumnSpace, Parts};
use crate::rows::{Pattern, product};
use crate::solve::operator::check_square;
use crate::{Buffer, CrsGraph, CrsMatrix, LocalOrdinal, Offset, Result, Scalar};

/// Runs of consecutive local rows whose ids ascend. On coarse levels their lengths may differ.
pub(super) struct Nodes {
    starts: Vec<usize>,
    /// A full block for each node.
    blocks: CrsGraph,
    /// The matrix's entries in those blocks, and the place of each there.
    entries: Buffer<Offset>,
    places: Vec<usize>,
}

impl Nodes {
    /// Collective.
    pub fn uniform<S: Scalar>(a: &CrsMatrix<S>, size: usize) -> Result<Self> {
        let (graph, map) = (a.graph(), a.graph().row_map());
        map.comm().agree(check_square("Multigrid", a))?;
        map.agree_on_map("Multigrid")?;
        let [least, most] = map.comm().extremes(size);
        let starts = || {
            ensure!(
                least == most && size > 0 && map.len().is_multiple_of(size),
                "Multigrid: rank {} has {} rows and gives a block size of {size}; all ranks must \
                 give the same size, and own whole nodes",
                map.comm().rank(),
                map.len()
            );
            for first in (0..map.len()).step_by(size) {
                let ids = (first..first + size).map(|row| map.id_list().id(row));
                ensure!(
                    ids.is_sorted(),
                    "Multigrid: the ids of the node that starts with row {} do not ascend; list \
                     each node's unknowns together, in order of id",
                    map.id_list().id(first)
                );
            }
            Ok((0..=map.len()).step_by(size).collect())
        };
        Self::new(graph, map.comm().agree(starts())?)
    }

    /// `starts` has each node's first row, and then the number of rows. Collective.
    pub fn new(graph: &CrsGraph, starts: Vec<usize>) -> Result<Self> {
        let (map, device) = (graph.row_map(), graph.device());
        let no_row = |_| unreachable!("there are no ghosts");
        let space = ColumnSpace::new("Multigrid", map, Vec::new(), no_row, device)?;
        let find = || {
            let (ends, stored) = (graph.offsets().host()?, graph.columns().host()?);
            let (mut offsets, mut columns) = (vec![0], Vec::new());
            let (mut entries, mut places) = (Vec::new(), Vec::new());
            for rows in starts.windows(2).map(|ends| ends[0]..ends[1]) {
                for row in rows.clone() {
                    for entry in ends[row]..ends[row + 1] {
                        let column = stored[entry as usize] as usize;
                        if rows.contains(&column) {
                            entries.push(entry);
                            places.push(columns.len() + column - rows.start);
                        }
                    }
                    columns.extend(rows.clone().map(|column| column as LocalOrdinal));
                    offsets.push(columns.len() as Offset);
                }
            }
            let (offsets, columns) =
                (Buffer::from_vec(offsets, device)?, Buffer::from_vec(columns, device)?);
            let pattern = Pattern { offsets, columns, width: map.len() };
            Ok((pattern, Buffer::from_vec(entries, device)?, places))
        };
        let (pattern, entries, places) = map.comm().agree(find())?;
        let blocks = CrsGraph::new(Parts::new(device, map, space, pattern, std::iter::empty()))?;
        Ok(Self { starts, blocks, entries, places })
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn rows(&self, node: usize) -> Range<usize> {
        self.starts[node]..self.starts[node + 1]
    }

    /// The node of each row.
    pub fn of_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.count()).flat_map(|node| self.rows(node).map(move |_| node))
    }

    /// The inverse of each node's block of `a`. Only the blocks pass through the host.
    pub fn inverse_blocks<S: Scalar>(&self, a: &CrsMatrix<S>) -> Result<CrsMatrix<S>> {
        let device = a.device();
        let mut picked = Buffer::for_overwrite(self.entries.len(), device)?;
        product::pick(device, a.values(), &self.entries, &mut picked)?;
        let mut values = vec![S::zero(); self.blocks.columns().len()];
        self.places
            .iter()
            .zip(picked.into_vec()?)
            .for_each(|(&place, value)| values[place] = value);
        let mut rest = &mut values[..];
        for size in (0..self.count()).map(|node| self.rows(node).len()) {
            invert(rest.split_off_mut(..size * size).expect("the blocks add up"), size);
        }
        CrsMatrix::from_buffer(&self.blocks, Buffer::from_vec(values, device)?)
    }
}
