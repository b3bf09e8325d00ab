//! VTK's XML format for unstructured grids, which ParaView and meshio read.

mod interfaces;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytemuck::Pod;
use interfaces::InterfacePoints;
use rayon::prelude::*;

use super::output::Output;
use super::{FileKind, gather, on_first_rank};
use crate::error::ensure;
use crate::fem::{Element, Field, Group, Mesh};
use crate::{Device, Result};

/// Writes the mesh and named fields on it as one file, whatever the number of ranks. Collective.
///
/// Points are in the order of the mesh's [node labels](Mesh::node_labels). The cell array `group`
/// has the lowest number of a group that each cell is in, or 0, and the field data give each named
/// group's number and dimension.
///
/// Where a [stress](crate::fem::Space::stress) jumps between materials, a node has a point for each
/// of them, so that no viewer blends their values. The further points follow all labelled ones.
pub fn write_vtu(
    path: impl AsRef<Path>,
    mesh: &Mesh,
    fields: &[(&str, &Field)],
    device: &Device,
) -> Result<()> {
    let (path, comm) = (path.as_ref(), mesh.comm());
    comm.agree(check_fields(mesh, fields))?;
    let description: Vec<_> = (fields.iter())
        .map(|(name, field)| (name, field.components(), &field.interfaces().material_of_mark))
        .collect();
    mesh.check_same("write_vtu", "the names, order or widths of the fields", description)?;
    let most_nodes = mesh.cells().iter().map(|block| block.element().node_count()).max();
    let largest_index =
        mesh.global_nodes().max(mesh.global_cells() * most_nodes.unwrap_or(0) as u64);
    // The cells are most of the file, so their indices are as narrow as they can be.
    if i32::try_from(largest_index).is_ok() {
        Grid::gather(mesh, fields, |index| index as i32, device).write(path, mesh, device)
    } else {
        Grid::gather(mesh, fields, |index| index as i64, device).write(path, mesh, device)
    }
}

fn check_fields(mesh: &Mesh, fields: &[(&str, &Field)]) -> Result<()> {
    for (position, &(name, field)) in fields.iter().enumerate() {
        ensure!(
            field.values().len() == mesh.coordinates().len() * field.components(),
            "write_vtu: field {name:?} belongs to another mesh"
        );
        // VTK would drop such arrays without a word.
        ensure!(
            !name.is_empty() && fields[..position].iter().all(|&(other, _)| other != name),
            "write_vtu: each field needs a name of its own, which {name:?} is not"
        );
        ensure!(field.components() > 0, "write_vtu: field {name:?} has no components");
    }
    Ok(())
}

/// On rank 0: all points by label and then those of interfaces, and all cells, kind after kind and then by id.
#[derive(Default)]
struct Grid<'a, I> {
    points: Vec<f64>,
    /// Each with its name and its number of components.
    fields: Vec<(&'a str, usize, Vec<f64>)>,
    connectivity: Vec<I>,
    ends: Vec<I>,
    types: Vec<u8>,
    groups: Vec<u32>,
}

impl<'a, I: Number> Grid<'a, I> {
    /// Collective.
    fn gather(
        mesh: &Mesh,
        fields: &[(&'a str, &Field)],
        narrow: impl Fn(u64) -> I + Sync,
        device: &Device,
    ) -> Self {
        let comm = mesh.comm();
        let labels = gather(comm, mesh.node_labels().to_vec());
        let by_label = |values: &[f64], width: usize| {
            let nodes = if comm.rank() == 0 { mesh.global_nodes() as usize } else { 0 };
            let mut placed = vec![0.0; width * nodes];
            for (&label, values) in labels.iter().zip(gather(comm, values.to_vec()).chunks(width)) {
                placed[label as usize * width..][..width].copy_from_slice(values);
            }
            placed
        };
        let interfaces = InterfacePoints::find(mesh, fields);
        let field = |&(name, field): &(_, &Field)| {
            let mut values = by_label(field.values(), field.components());
            interfaces.add_values(&mut values, field.components(), |mark, node| {
                field.seen_from(mark, node)
            });
            (name, field.components(), values)
        };
        let mut points = by_label(mesh.coordinates().as_flattened(), 3);
        interfaces.add_values(&mut points, 3, |_, node| &mesh.coordinates()[node]);
        let mut grid =
            Self { points, fields: fields.iter().map(field).collect(), ..Self::default() };
        grid.gather_cells(mesh, &interfaces, narrow, device);
        grid
    }

    /// Collective.
    fn gather_cells(
        &mut self,
        mesh: &Mesh,
        interfaces: &InterfacePoints,
        narrow: impl Fn(u64) -> I + Sync,
        device: &Device,
    ) {
        let lowest_group = |mark| mesh.groups_of(mark).map(|group| group.number).min().unwrap_or(0);
        let group_of: Vec<u32> = (0..mesh.mark_count()).map(lowest_group).collect();
        let point_of = interfaces.numbering();
        for block in mesh.cells() {
            let (vtk_type, order) = vtk_cell(block.element());
            let mut points = vec![I::default(); block.marks().len() * order.len()];
            let groups = device.install(|| {
                let cells = points.par_chunks_exact_mut(order.len());
                let nodes = block.nodes().par_chunks_exact(block.element().node_count());
                cells.zip(nodes).zip(block.marks()).for_each(|((points, nodes), &mark)| {
                    for (point, &k) in points.iter_mut().zip(order) {
                        *point = narrow(point_of(mark as usize, nodes[k] as usize));
                    }
                });
                block.marks().par_iter().map(|&mark| group_of[mark as usize]).collect()
            });
            let (start, before) = (self.connectivity.len(), self.groups.len());
            append(&mut self.connectivity, gather(mesh.comm(), points));
            append(&mut self.groups, gather(mesh.comm(), groups));
            let cells = (0..self.groups.len() - before).into_par_iter();
            let ends = cells.map(|cell| narrow((start + (cell + 1) * order.len()) as u64));
            device.install(|| self.ends.par_extend(ends));
            self.types.resize(self.ends.len(), vtk_type);
        }
    }

    /// Collective.
    fn write(&self, path: &Path, mesh: &Mesh, device: &Device) -> Result<()> {
        let groups = mesh.groups();
        let write = || Output::whole(path, FileKind::Vtu, |file| self.write_xml(file, groups));
        on_first_rank(mesh.comm(), || device.install(write))
    }

    fn write_xml(&self, file: &mut impl Write, groups: &[Group]) -> io::Result<()> {
        let byte_order = if cfg!(target_endian = "little") { "LittleEndian" } else { "BigEndian" };
        writeln!(file, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        write!(file, r#"<VTKFile type="UnstructuredGrid" version="1.0" "#)?;
        writeln!(file, r#"byte_order="{byte_order}" header_type="UInt64">"#)?;
        writeln!(file, "<UnstructuredGrid>\n<FieldData>")?;
        for (name, numbers) in groups_by_name(groups) {
            write_array(file, name, 1, &numbers)?;
        }
        let (points, cells) = (self.points.len() / 3, self.types.len());
        writeln!(file, "</FieldData>")?;
        writeln!(file, r#"<Piece NumberOfPoints="{points}" NumberOfCells="{cells}">"#)?;
        writeln!(file, "<Points>")?;
        write_array(file, "Points", 3, &self.points)?;
        writeln!(file, "</Points>\n<Cells>")?;
        write_array(file, "connectivity", 1, &self.connectivity)?;
        write_array(file, "offsets", 1, &self.ends)?;
        write_array(file, "types", 1, &self.types)?;
        writeln!(file, "</Cells>\n<PointData>")?;
        for (name, width, values) in &self.fields {
            write_array(file, name, *width, values)?;
        }
        writeln!(file, "</PointData>\n<CellData>")?;
        write_array(file, "group", 1, &self.groups)?;
        writeln!(file, "</CellData>\n</Piece>\n</UnstructuredGrid>\n</VTKFile>")
    }
}

/// Moves the first part instead of copying it, since most meshes have only one.
fn append<T>(all: &mut Vec<T>, part: Vec<T>) {
    if all.is_empty() { *all = part } else { all.extend(part) }
}

/// The number and dimension of each group of each name. VTK keeps one array for a name.
fn groups_by_name(groups: &[Group]) -> BTreeMap<&str, Vec<u32>> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for group in groups {
        if let Some(name) = group.name.as_deref() {
            by_name.entry(name).or_default().extend([group.number, group.dimension as u32]);
        }
    }
    by_name
}

/// VTK's number for an element, and which of its nodes VTK lists first, second and so on.
fn vtk_cell(element: Element) -> (u8, &'static [usize]) {
    const SAME: &[usize] = &[0, 1, 2, 3, 4, 5, 6, 7, 8];
    const TETRAHEDRON: &[usize] = &[0, 1, 2, 3, 4, 5, 6, 7, 9, 8];
    const HEXAHEDRON: &[usize] = &[
        0, 1, 2, 3, 4, 5, 6, 7, 8, 11, 13, 9, 16, 18, 19, 17, 10, 12, 14, 15, 22, 23, 21, 24, 20,
        25, 26,
    ];
    const WEDGE: &[usize] = &[0, 1, 2, 3, 4, 5, 6, 9, 7, 12, 14, 13, 8, 10, 11, 15, 17, 16];
    const PYRAMID: &[usize] = &[0, 1, 2, 3, 4, 5, 8, 10, 6, 7, 9, 11, 12];
    let (vtk_type, order) = match element {
        Element::Point1 => (1, SAME),
        Element::Line2 => (3, SAME),
        Element::Line3 => (21, SAME),
        Element::Triangle3 => (5, SAME),
        Element::Triangle6 => (22, SAME),
        Element::Quadrilateral4 => (9, SAME),
        Element::Quadrilateral8 => (23, SAME),
        Element::Quadrilateral9 => (28, SAME),
        Element::Tetrahedron4 => (10, TETRAHEDRON),
        Element::Tetrahedron10 => (24, TETRAHEDRON),
        Element::Hexahedron8 => (12, HEXAHEDRON),
        Element::Hexahedron20 => (25, HEXAHEDRON),
        Element::Hexahedron27 => (29, HEXAHEDRON),
        Element::Wedge6 => (13, WEDGE),
        Element::Wedge15 => (26, WEDGE),
        Element::Wedge18 => (32, WEDGE),
        Element::Pyramid5 => (14, PYRAMID),
        // VTK has no pyramid of 14 nodes, so the middle of the base is left out of the cell.
        Element::Pyramid13 | Element::Pyramid14 => return (27, PYRAMID),
    };
    (vtk_type, &order[..element.node_count()])
}

trait Number: Pod + Default + Send + Sync {
    const VTK_TYPE: &str;
}

macro_rules! numbers {
    ($($rust:ty: $vtk:literal),*) => {
        $(impl Number for $rust {
            const VTK_TYPE: &str = $vtk;
        })*
    };
}

numbers!(u8: "UInt8", u32: "UInt32", i32: "Int32", i64: "Int64", f64: "Float64");

fn write_array<T: Number>(
    file: &mut impl Write,
    name: &str,
    width: usize,
    values: &[T],
) -> io::Result<()> {
    let (vtk_type, name, tuples) = (T::VTK_TYPE, escape(name), values.len() / width);
    let components =
        if width == 1 { String::new() } else { format!(r#" NumberOfComponents="{width}""#) };
    write!(file, r#"<DataArray type="{vtk_type}" Name="{name}"{components} "#)?;
    write!(file, r#"NumberOfTuples="{tuples}" format="binary">"#)?;
    write_base64(file, bytemuck::cast_slice(values))?;
    writeln!(file, "</DataArray>")
}

/// Encodes the number of bytes and then the bytes, as one stream. Three bytes make four letters, so
/// threads can encode separate pieces whose lengths are multiples of three. The 8-byte count takes
/// the first byte of the data along, to be such a piece.
fn write_base64(file: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    const TASK_TRIPLES: usize = 1 << 14;
    const ROUND_TRIPLES: usize = 1 << 19;
    let (ninth, rest) = bytes.split_at(bytes.len().min(1));
    let head = [&(bytes.len() as u64).to_ne_bytes(), ninth].concat();
    file.write_all(STANDARD.encode(head).as_bytes())?;
    let mut text = Vec::new();
    for round in rest.chunks(3 * ROUND_TRIPLES) {
        text.resize(4 * round.len().div_ceil(3), 0);
        let tasks = round.par_chunks(3 * TASK_TRIPLES).zip(text.par_chunks_mut(4 * TASK_TRIPLES));
        tasks.for_each(|(bytes, text)| {
            STANDARD.encode_slice(bytes, text).expect("the text has the size of the bytes");
        });
        file.write_all(&text)?;
    }
    Ok(())
}

/// Text as the value of an attribute. Characters that XML cannot hold at all are replaced.
fn escape(text: &str) -> String {
    let escape = |character: char| match character {
        '&' | '<' | '>' | '"' | '\'' | '\t' | '\n' | '\r' => format!("&#{};", u32::from(character)),
        '\0'..' ' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER.to_string(),
        _ => character.to_string(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fem::{Order, Shape};

    /// A mesh that needs them is too large for a test.
    #[test]
    fn wide_indices_are_written_as_such() {
        let written = crate::run_in_process(1, |comm| {
            let (mesh, mut text) = (Mesh::unit_box(comm, Shape::Line, &[2], Order::First)?, vec![]);
            let grid = Grid::gather(&mesh, &[], |index| index as i64, &Device::host(comm)?);
            grid.write_xml(&mut text, &[]).unwrap();
            Ok(String::from_utf8(text).unwrap())
        });
        let text = &written.unwrap()[0];
        let document = roxmltree::Document::parse(text).unwrap();
        // Each array starts with its size in bytes.
        for (name, expected) in [("connectivity", &[32, 0, 1, 1, 2][..]), ("offsets", &[16, 2, 4])]
        {
            let array =
                document.descendants().find(|node| node.attribute("Name") == Some(name)).unwrap();
            let bytes = STANDARD.decode(array.text().unwrap()).unwrap();
            assert_eq!(array.attribute("type"), Some("Int64"));
            assert_eq!(bytemuck::pod_collect_to_vec::<u8, i64>(&bytes), expected);
        }
    }
}
