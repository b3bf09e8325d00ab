//! Set-up: from cells in global ids to the graph, and to the cell rows of each of its rows.

mod blocks;
pub(super) mod from_cells;
pub(super) mod incidence;
pub(super) mod kernels;
pub(super) mod local_cells;
pub(super) mod nodes;
pub(super) mod split;
mod union;
