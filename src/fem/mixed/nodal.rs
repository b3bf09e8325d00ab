//! From functions to a mixed space's vectors, and from those to values at the mesh's nodes.

use super::{MixedSpace, Placement};
use crate::error::ensure;
use crate::fem::element::MAX_NODES;
use crate::fem::field::Interfaces;
use crate::fem::forms::locate;
use crate::fem::geometry::{gather_offsets, mean};
use crate::fem::integral::Region;
use crate::fem::table::Table;
use crate::fem::{Element, Field, Point, Space};
use crate::{Buffer, CellValues, Result, Scalar, Vector};

impl MixedSpace {
    /// The vector of a function that fills in the components of all parts at a position. A part of
    /// degree 0 takes the value in the middle of each cell. Collective.
    pub fn interpolate<S: Scalar>(&self, f: impl Fn(Point, &mut [S])) -> Result<Vector<S>> {
        let (mesh, layout, map) = (&self.mesh, &self.layout, self.map());
        let (mut owned, mut is_set) = (vec![S::zero(); map.len()], vec![false; map.len()]);
        let (mut unknowns, mut values) = (Vec::new(), vec![S::zero(); layout.components()]);
        for (b, block) in mesh.cells().iter().enumerate() {
            let cell = block.element();
            let offsets = &mut [[0.0; 3]; MAX_NODES][..cell.node_count()];
            for (k, (part, placement)) in
                layout.parts.iter().zip(&layout.blocks[b].parts).enumerate()
            {
                let geometry = at_points(cell, support(cell, placement));
                for ((nodes, _), &id) in block.iter().zip(block.ids()) {
                    unknowns.clear();
                    layout.list(b, id, |n| mesh.node_ids()[nodes[n] as usize], &mut unknowns);
                    gather_offsets(mesh.coordinates(), nodes, offsets);
                    let node = |n: usize| mesh.coordinates()[nodes[n] as usize];
                    for (shape, sample) in geometry.samples(cell.node_count()).enumerate() {
                        let first = map.global_to_local(unknowns[placement.position(shape)]);
                        let Some(first) = first.map(|first| first as usize) else { continue };
                        if std::mem::replace(&mut is_set[first], true) {
                            continue;
                        }
                        values.fill(S::zero());
                        match part.is_continuous {
                            true => f(node(shape), &mut values),
                            false => f(sample.position(node(0), offsets), &mut values),
                        }
                        let own = &values[layout.first_component(k)..][..part.components];
                        owned[first..][..part.components].copy_from_slice(own);
                    }
                }
            }
        }
        let values = Buffer::from_vec(owned, self.device());
        mesh.comm().agree(values.and_then(|all| Vector::from_buffer(map, 1, all, self.device())))
    }

    /// One part of a vector at this rank's nodes, for output. Each node gets the mean of the values
    /// that the cells around it have there. Collective.
    pub fn field(&self, u: &Vector<f64>, part: usize) -> Result<Field> {
        let (mesh, layout, comm) = (&self.mesh, &*self.layout, self.mesh.comm());
        let cells = || {
            let count = layout.parts.len();
            ensure!(part < count, "MixedSpace::field: no part {part}; there are {count}, from 0");
            u.check_fits(
                "MixedSpace::field",
                "u",
                ("its space's map", self.map()),
                1,
                self.device(),
            )?;
            Region::domain(mesh).cells(layout)
        };
        let mut gathered = CellValues::new(&comm.agree(cells())?, self.map(), self.device())?;
        mesh.check_same("MixedSpace::field", "the part", part)?;
        let in_cells = comm.agree(gathered.gather(u).and_then(|()| gathered.host()))?;

        let scalar = match self.scalar.get() {
            Some(made) => made,
            None => {
                Space::scalar(mesh, self.device()).map(|new| self.scalar.get_or_init(|| new))?
            }
        };
        let mut sums = scalar.vector()?;
        scalar.assembler().assemble(&mut sums, |_, ones| ones.fill(1.0))?;
        let counts = scalar.field(&sums)?;

        let (blocks, components) = (mesh.cells(), layout.parts[part].components);
        let tables: Vec<Table> = (blocks.iter().zip(&layout.blocks))
            .map(|(block, cell)| {
                at_points(cell.parts[part].element, block.element().reference_nodes())
            })
            .collect();
        let mut values = vec![0.0; components * counts.values().len()];
        for c in 0..components {
            scalar.assembler().assemble(&mut sums, |cell, at_nodes| {
                let (block, own) = (locate(blocks, cell).0, &in_cells[cell.index()]);
                let placement = &layout.blocks[block].parts[part];
                let samples = tables[block].samples(placement.element.node_count());
                for (at_node, sample) in at_nodes.iter_mut().zip(samples) {
                    let shapes = sample.values.iter().enumerate();
                    *at_node =
                        shapes.map(|(k, value)| value * own[placement.position(k) + c]).sum();
                }
            })?;
            for (node, sum) in scalar.field(&sums)?.values().iter().enumerate() {
                values[components * node + c] = sum / counts.values()[node];
            }
        }
        Ok(Field::with_interfaces(components, values, Interfaces::default()))
    }
}

/// The points of the reference cell at which a part's unknowns are values.
fn support(cell: Element, placement: &Placement) -> Vec<Point> {
    match placement.element {
        Element::Point1 => vec![mean(cell.reference_nodes().into_iter().take(cell.vertex_count()))],
        element => element.reference_nodes(),
    }
}

fn at_points(element: Element, points: Vec<Point>) -> Table {
    Table::new(element, true, &points.into_iter().map(|point| (point, 1.0)).collect())
}
