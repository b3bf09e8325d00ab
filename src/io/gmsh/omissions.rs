//! What a file holds and its mesh does not.

use std::collections::BTreeSet;

use crate::fem::MeshBuilder;

#[derive(Default)]
pub(super) struct Omissions {
    pub has_parametric_coordinates: bool,
    pub has_partitions: bool,
    pub ghost_cells: u64,
    /// Names without a dimension whose number no element has.
    pub unused_names: BTreeSet<String>,
    sections: BTreeSet<String>,
}

impl Omissions {
    pub fn add_section(&mut self, name: &[u8]) {
        const LONGEST_NAME: usize = 40;
        // Comments are no data, and the list of ghosts is part of the partition.
        if !name.eq_ignore_ascii_case(b"Comments") && !name.eq_ignore_ascii_case(b"GhostElements") {
            self.sections
                .insert(format!("${}", name[..name.len().min(LONGEST_NAME)].escape_ascii()));
        }
    }

    /// Says all of it in the mesh's notes.
    pub fn report(self, mesh: &mut MeshBuilder) {
        if self.has_partitions {
            mesh.add_note("left out the file's partition: its cells are read as one mesh");
        }
        if self.ghost_cells > 0 {
            let count = self.ghost_cells;
            let cells = if count == 1 { "cell" } else { "cells" };
            mesh.add_note(format!("left out {count} ghost {cells} of other partitions"));
        }
        if self.has_parametric_coordinates {
            mesh.add_note("left out the nodes' parametric coordinates");
        }
        if !self.unused_names.is_empty() {
            let names = list(self.unused_names.iter().map(|name| format!("{name:?}")));
            mesh.add_note(format!("left out the names of groups without elements: {names}"));
        }
        if !self.sections.is_empty() {
            let names = list(self.sections.into_iter());
            mesh.add_note(format!("left out the sections that are not part of the mesh: {names}"));
        }
    }
}

fn list(items: impl ExactSizeIterator<Item = String>) -> String {
    const MOST_SHOWN: usize = 8;
    let more = items.len().saturating_sub(MOST_SHOWN);
    let shown = items.take(MOST_SHOWN).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}
