//! The elements and nodes of a mesh that lie in a place.

use super::{Block, Mesh, Place, Selection};
use crate::Result;

impl Mesh {
    /// The dimension of a place's elements. The error for an unknown group lists those that exist.
    pub fn dimension_of<'a>(&self, place: impl Into<Place<'a>>) -> Result<usize> {
        Ok(self.select(place.into())?.dimension)
    }

    /// This rank's nodes in a place, ascending. A node that only another rank's elements put there
    /// is left out.
    pub fn nodes_in<'a>(&self, place: impl Into<Place<'a>>) -> Result<Vec<usize>> {
        Ok(self.nodes_of(&self.select(place.into())?))
    }

    pub(in crate::fem) fn nodes_of(&self, selection: &Selection) -> Vec<usize> {
        let mut inside = vec![false; self.data.nodes.ids.len()];
        for (nodes, mark) in self.data.blocks[selection.dimension].iter().flat_map(Block::iter) {
            if selection.marks[mark] {
                nodes.iter().for_each(|&node| inside[node as usize] = true);
            }
        }
        (0..inside.len()).filter(|&node| inside[node]).collect()
    }

    pub(in crate::fem) fn select(&self, place: Place) -> Result<Selection> {
        if matches!(self.data.groups.resolve(place), Place::Boundary) {
            self.check_seams()?;
            if self.is_glued() {
                return Ok(self.data.groups.select_outside_seams(self.dimension()));
            }
        }
        self.data.groups.select(place, self.dimension())
    }
}
