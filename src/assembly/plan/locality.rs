//! How much locality the numbering of a mesh has, from a sample of consecutive cells.

use rustc_hash::FxHashSet;

use crate::assembly::setup::incidence::Incidence;
use crate::device::Device;
use crate::error::Result;
use crate::ordinal::{ABSENT, LocalOrdinal};
use crate::primitives::indexed;

const SAMPLED_CELL_ROWS: usize = 4096;

/// The rows of cells from the middle of a set, in order of id.
pub(super) struct Locality(Vec<LocalOrdinal>);

impl Locality {
    pub fn sample(set: &Incidence, device: &Device) -> Result<Self> {
        let positions = (set.order.len() / 2..set.order.len()).take(SAMPLED_CELL_ROWS);
        let cell_rows =
            positions.flat_map(|position| set.shape.extent(set.order.cell(position)).rows());
        let cell_rows: Vec<_> =
            cell_rows.take(SAMPLED_CELL_ROWS).map(|k| k as LocalOrdinal).collect();
        let mut rows = indexed::take(device, &set.rows, &cell_rows)?;
        rows.retain(|&row| row < ABSENT);
        Ok(Self(rows))
    }

    /// The share of a cell's rows that lie near its other ones. It matters to a GPU, which goes
    /// by rows and wants to read a cell's values at about one time.
    pub fn within_cells(&self) -> f64 {
        const NEARBY_ROWS: LocalOrdinal = 1024;
        let pairs = self.0.as_chunks::<2>().0;
        let far = pairs.iter().filter(|[a, b]| a.abs_diff(*b) >= NEARBY_ROWS);
        1.0 - far.count() as f64 / pairs.len().max(1) as f64
    }

    /// Whether cells that follow each other seldom have rows near each other. It matters to the
    /// host, which goes by cells and wants to find their rows in its cache.
    pub fn are_cells_scattered(&self) -> bool {
        const ROWS_PER_STRETCH: LocalOrdinal = 16;
        const LEAST_USES_OF_STRETCH: usize = 4;
        let stretches: FxHashSet<_> = self.0.iter().map(|row| row / ROWS_PER_STRETCH).collect();
        self.0.len() < LEAST_USES_OF_STRETCH * stretches.len()
    }
}
