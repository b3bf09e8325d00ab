//! Files that are large enough for threads to share them.

use std::fmt::Write;

use sparsemble::fem::{Mesh, Order, Place, Shape};
use sparsemble::io::{read_gmsh, write_vtu};
use sparsemble::{Comm, Device, Result};

use super::output::array;
use super::{Scratch, assert_shared_error};
use crate::harness::{Case, Suite, named};

pub fn register(suite: &mut Suite) {
    let cases: &[(&str, Case)] = named![
        threads_read_the_same_mesh_however_lines_are_broken,
        the_first_fault_is_reported_with_its_line,
        long_vtu_arrays_are_whole
    ];
    for &(name, case) in cases {
        let job = move |comm: &Comm| case(comm, &Device::host(comm)?.with_threads(3)?);
        suite.test(&format!("io::large_files::{name}"), &[], move || {
            sparsemble::run_in_process(1, job).unwrap();
        });
    }
}

/// Squares along a side of the grid, of two triangles each.
const SIDE: usize = 100;
const NODES: usize = (SIDE + 1) * (SIDE + 1);
const CELLS: usize = 2 * SIDE * SIDE;

/// Node `n` of the grid has the tag `n + 1`. In version 2 the upper half of the cells is group 2.
fn grid(version: &str) -> Vec<String> {
    let point = |node: usize| format!("{} {} 0", node % (SIDE + 1), node / (SIDE + 1));
    let corners = |cell: usize| {
        let first = 1 + cell / 2 + cell / 2 / SIDE;
        format!("{first} {} {}", first + [1, SIDE + 1][cell % 2], first + SIDE + 2)
    };
    let mut lines = vec![format!("$MeshFormat {version} 0 8 $EndMeshFormat $Nodes")];
    if version == "2.2" {
        lines.push(NODES.to_string());
        lines.extend((0..NODES).map(|node| format!("{} {}", node + 1, point(node))));
        lines.push(format!("$EndNodes $Elements {CELLS}"));
        let group = |cell| 1 + 2 * cell / CELLS;
        lines.extend((0..CELLS).map(|k| format!("{} 2 1 {} {}", k + 1, group(k), corners(k))));
    } else {
        lines.push(format!("1 {NODES} 1 {NODES} 2 1 0 {NODES}"));
        lines.extend((1..=NODES).map(|tag| tag.to_string()).chain((0..NODES).map(point)));
        lines.push(format!("$EndNodes $Elements 1 {CELLS} 1 {CELLS} 2 1 2 {CELLS}"));
        lines.extend((0..CELLS).map(|cell| format!("{} {}", cell + 1, corners(cell))));
    }
    lines.push("$EndElements".to_owned());
    lines
}

/// Padding takes the file to several megabytes.
fn read(comm: &Comm, lines: &[String], device: &Device) -> Result<Mesh> {
    let mut text = String::new();
    lines.iter().for_each(|line| writeln!(text, "{line:150}").unwrap());
    read_gmsh(comm, Scratch::new().file("grid.msh", text), None, device)
}

fn threads_read_the_same_mesh_however_lines_are_broken(comm: &Comm, device: &Device) -> Result<()> {
    for version in ["2.2", "4.1"] {
        let plain = grid(version);
        let (mut split, mut joined, late) = (plain.clone(), plain.clone(), plain.len() - 5000);
        split[NODES + 9000] = split[NODES + 9000].replace(' ', "\n");
        split[3000].push('\n');
        joined[late] = format!("{} {}", plain[late], joined.remove(late + 1));
        let alone = read(comm, &plain, &device.with_threads(1)?)?;
        for lines in [plain, split, joined] {
            let mesh = read(comm, &lines, device)?;
            assert_eq!((mesh.global_cells(), mesh.global_nodes()), (CELLS as u64, NODES as u64));
            assert_eq!(mesh.cells()[0].nodes(), alone.cells()[0].nodes());
            for (&label, &[x, y, _]) in mesh.node_labels().iter().zip(mesh.coordinates()) {
                assert_eq!(label as f64, x + y * (SIDE + 1) as f64);
            }
            assert_eq!(mesh.nodes_in(Place::Boundary)?.len(), 4 * SIDE);
            if version == "2.2" {
                let is_upper = |&node: &usize| mesh.coordinates()[node][1] >= (SIDE / 2) as f64;
                assert!(
                    mesh.nodes_in(Place::Group("2"))?.into_iter().eq((0..NODES).filter(is_upper))
                );
            }
        }
    }
    Ok(())
}

fn the_first_fault_is_reported_with_its_line(comm: &Comm, device: &Device) -> Result<()> {
    let cases = [
        ("2.2", 4000, "1 7 7 7", "node 1 is defined twice"),
        ("2.2", 6000, "5999 1 x 0", "expected a coordinate"),
        ("2.2", 25000, "9 2 1 1 1 2 99999", "element 9 names node 99999"),
        ("2.2", 25000, "$EndElements", "expected another element"),
        ("4.1", 15000, "inf 0 0", "node 4798 has a coordinate that is not finite"),
        ("4.1", 25000, "9 1 2 -3", "expected an element's node"),
    ];
    for (version, index, line, cause) in cases {
        let mut lines = grid(version);
        (lines[index], lines[index + 3000]) = (line.to_owned(), "another fault".to_owned());
        let expected = format!("grid.msh, line {}: {cause}", index + 1);
        assert_shared_error(read(comm, &lines, device), &[&expected]);
    }
    Ok(())
}

fn long_vtu_arrays_are_whole(comm: &Comm, device: &Device) -> Result<()> {
    const SEGMENTS: i32 = 100_000;
    let mesh = Mesh::unit_box(comm, Shape::Line, &[SEGMENTS as usize], Order::First)?;
    let scratch = Scratch::new();
    write_vtu(scratch.path("u.vtu"), &mesh, &[], device)?;
    let text = std::fs::read_to_string(scratch.path("u.vtu")).unwrap();
    let document = roxmltree::Document::parse(&text).unwrap();
    assert!(array::<[f64; 3]>(&document, "Points") == mesh.coordinates());
    let connectivity = array::<[i32; 2]>(&document, "connectivity");
    assert!(connectivity.into_iter().eq((0..SEGMENTS).map(|k| [k, k + 1])));
    assert!(array::<i32>(&document, "offsets").into_iter().eq((1..=SEGMENTS).map(|k| 2 * k)));
    Ok(())
}
