//! VTK's XML format for unstructured grids, which ParaView and meshio read.

use std::io::{self, Write};
use std::path::Path;

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use bytemuck::Pod;

use super::output::Output;
use super::{gather, on_first_rank};
use crate::Result;
use crate::error::ensure;
use crate::fem::{Element, Field, Group, Mesh};

/// Writes the mesh and named fields on it as one file, whatever the number of ranks. Collective.
///
/// Points are in the order of the mesh's [node labels](Mesh::node_labels). The cell array `group`
/// has the lowest number of a group that each cell is in, or 0, and the field data give each named
/// group's number and dimension.
pub fn write_vtu(path: impl AsRef<Path>, mesh: &Mesh, fields: &[(&str, &Field)]) -> Result<()> {
    let (comm, nodes) = (mesh.comm(), mesh.coordinates().len());
    comm.agree(fields.iter().try_for_each(|(name, field)| {
        ensure!(
            field.values().len() == nodes * field.components(),
            "field {name:?} belongs to another mesh"
        );
        Ok(())
    }))?;
    let labels = gather(comm, mesh.node_labels().to_vec());
    let by_label = |values: &[f64], width: usize| {
        let mut placed =
            vec![0.0; if comm.rank() == 0 { width * mesh.global_nodes() as usize } else { 0 }];
        for (&label, values) in
            labels.iter().zip(gather(comm, values.to_vec()).chunks(width.max(1)))
        {
            placed[label as usize * width..][..width].copy_from_slice(values);
        }
        placed
    };
    let points = by_label(mesh.coordinates().as_flattened(), 3);
    let fields: Vec<_> = fields
        .iter()
        .map(|&(name, f)| (name, f.components(), by_label(f.values(), f.components())))
        .collect();
    let cells = Cells::gather(mesh);
    on_first_rank(comm, || {
        Output::whole(path.as_ref(), |file| {
            write_grid(file, mesh.groups(), &points, &cells, &fields)
        })
    })
}

/// All cells, kind after kind and then by id.
#[derive(Default)]
struct Cells {
    connectivity: Vec<u64>,
    ends: Vec<u64>,
    types: Vec<u8>,
    groups: Vec<u32>,
}

impl Cells {
    /// Collective.
    fn gather(mesh: &Mesh) -> Self {
        let lowest_group = |mark| mesh.groups_of(mark).map(|group| group.number).min().unwrap_or(0);
        let group_of: Vec<u32> = (0..mesh.mark_count()).map(lowest_group).collect();
        let mut cells = Self::default();
        for block in mesh.cells() {
            let (vtk_type, order) = vtk_cell(block.element());
            let labels = block.iter().flat_map(|(nodes, _)| {
                order.iter().map(|&k| mesh.node_labels()[nodes[k] as usize])
            });
            let start = cells.connectivity.len();
            cells.connectivity.extend(gather(mesh.comm(), labels.collect()));
            cells.ends.extend(
                (start..=cells.connectivity.len())
                    .step_by(order.len())
                    .skip(1)
                    .map(|end| end as u64),
            );
            cells.types.resize(cells.ends.len(), vtk_type);
            cells.groups.extend(gather(
                mesh.comm(),
                block.iter().map(|(_, mark)| group_of[mark]).collect(),
            ));
        }
        cells
    }
}

/// VTK's number for an element, and which of its nodes VTK lists first, second and so on.
fn vtk_cell(element: Element) -> (u8, Vec<usize>) {
    const SAME: &[usize] = &[0, 1, 2, 3, 4, 5, 6, 7, 8];
    const TETRAHEDRON: &[usize] = &[0, 1, 2, 3, 4, 5, 6, 7, 9, 8];
    const HEXAHEDRON: &[usize] = &[
        0, 1, 2, 3, 4, 5, 6, 7, 8, 11, 13, 9, 16, 18, 19, 17, 10, 12, 14, 15, 22, 23, 21, 24, 20,
        25, 26,
    ];
    const WEDGE: &[usize] = &[0, 1, 2, 3, 4, 5, 6, 9, 7, 12, 14, 13, 8, 10, 11, 15, 17, 16];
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
    };
    (vtk_type, order[..element.node_count()].to_vec())
}

fn write_grid(
    file: &mut impl Write,
    groups: &[Group],
    points: &[f64],
    cells: &Cells,
    fields: &[(&str, usize, Vec<f64>)],
) -> io::Result<()> {
    let byte_order = if cfg!(target_endian = "little") { "LittleEndian" } else { "BigEndian" };
    writeln!(file, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        file,
        r#"<VTKFile type="UnstructuredGrid" version="1.0" byte_order="{byte_order}" header_type="UInt64">"#
    )?;
    writeln!(file, "<UnstructuredGrid>\n<FieldData>")?;
    for group in groups {
        if let Some(name) = group.name.as_ref().filter(|name| !name.is_empty()) {
            write_array(file, "UInt32", name, 1, &[group.number, group.dimension as u32])?;
        }
    }
    writeln!(file, "</FieldData>")?;
    writeln!(
        file,
        r#"<Piece NumberOfPoints="{}" NumberOfCells="{}">"#,
        points.len() / 3,
        cells.types.len()
    )?;
    writeln!(file, "<Points>")?;
    write_array(file, "Float64", "Points", 3, points)?;
    writeln!(file, "</Points>\n<Cells>")?;
    write_array(file, "Int64", "connectivity", 1, &cells.connectivity)?;
    write_array(file, "Int64", "offsets", 1, &cells.ends)?;
    write_array(file, "UInt8", "types", 1, &cells.types)?;
    writeln!(file, "</Cells>\n<PointData>")?;
    for (name, width, values) in fields {
        write_array(file, "Float64", name, *width, values)?;
    }
    writeln!(file, "</PointData>\n<CellData>")?;
    write_array(file, "UInt32", "group", 1, &cells.groups)?;
    writeln!(file, "</CellData>\n</Piece>\n</UnstructuredGrid>\n</VTKFile>")
}

/// The values' bytes in Base64, after their number.
fn write_array<T: Pod>(
    file: &mut impl Write,
    vtk_type: &str,
    name: &str,
    width: usize,
    values: &[T],
) -> io::Result<()> {
    let (name, tuples) = (escape(name), values.len() / width.max(1));
    let components =
        if width == 1 { String::new() } else { format!(r#" NumberOfComponents="{width}""#) };
    write!(
        file,
        r#"<DataArray type="{vtk_type}" Name="{name}"{components} NumberOfTuples="{tuples}" format="binary">"#
    )?;
    let mut encoder = EncoderWriter::new(file, &STANDARD);
    encoder.write_all(&(size_of_val(values) as u64).to_ne_bytes())?;
    encoder.write_all(bytemuck::cast_slice(values))?;
    writeln!(encoder.finish()?, "</DataArray>")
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
