//! The GPU's plan: each row gathers its cell rows in order of id.

mod computed;
mod layout;
mod stored;
mod tiling;
mod tour;

use std::sync::{Arc, OnceLock};

pub(in crate::assembly) use computed::{CompiledFor, Computed};
use layout::Layout;
use tiling::Tiling;

use super::{Incomplete, Pair, Source};
use crate::assembly::Fill;
use crate::assembly::sequence::Sequence;
use crate::assembly::setup::incidence::Incidence;
use crate::device::{Buffer, Spares};
use crate::error::Result;
use crate::graph::CrsGraph;
use crate::ordinal::LocalOrdinal;
use crate::scalar::Scalar;

pub(in crate::assembly) struct Plan {
    layout: Layout,
    sequence: Arc<Sequence>,
    tiling: Tiling,
    /// The turn of each cell; empty if they came in order.
    turns: Buffer<LocalOrdinal>,
    /// Where each cell's matrix and vector lie when staged in order of id; see `stored`.
    staged_starts: OnceLock<[Buffer<usize>; 2]>,
    spares: Spares,
}

impl Plan {
    pub fn new(mut set: Incidence, graph: &CrsGraph) -> Result<Result<Self, Incomplete>> {
        // Asked for first, since that takes a while and the GPU is still busy with the graph.
        let slots = layout::regular_slots(&set, graph.device())?;
        let locality = tour::locality(&set)?;
        let tour = tour::plan(&mut set, graph, locality)?;
        let (sequence, columns) = (set.sequence.clone(), set.columns.clone());
        let mut layout = Layout::without_slots(set, tour, slots, graph.device())?;
        let tiling = Tiling::new(&layout, graph, locality)?;
        let found = layout.find_slots(&columns, tiling.longest_row, graph)?;
        let turns = Buffer::from_slice(sequence.turns().unwrap_or_default(), graph.device())?;
        let (staged_starts, spares) = Default::default();
        Ok(found.map(|()| Self { layout, sequence, tiling, turns, staged_starts, spares }))
    }

    pub fn run<S: Scalar>(
        &self,
        graph: &CrsGraph,
        into: Pair<&mut Buffer<S>>,
        fill: Fill,
        source: Source<'_, '_, S>,
        poll: &mut dyn FnMut(),
    ) -> Result<()> {
        let (pattern, shape) = (graph.pattern(), &self.sequence.shape);
        assert!(into.as_ref().map(|values| values.len()).fits(pattern.entries(), pattern.rows()));
        if let Source::Stored(stored) = source {
            assert!(stored.map(Buffer::len).fits(shape.value_count(), shape.row_count()));
        }
        match source {
            Source::Stored(stored) => self.gather_stored(graph, into, fill, stored),
            Source::Host(evaluators) => self.gather_in_windows(graph, into, fill, evaluators, poll),
            Source::Function(function) => self.compute(graph, into, fill, function),
        }
    }

    pub fn bytes(&self) -> usize {
        self.layout.bytes() + self.turns.bytes()
    }
}

/// The address of a buffer that a kernel may be given or not.
fn address_or_null<S>(buffer: Option<&Buffer<S>>) -> u64 {
    buffer.map_or(0, |buffer| buffer.address(0))
}
