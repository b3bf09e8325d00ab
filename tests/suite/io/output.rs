//! What is written from a mesh, and what a failed write leaves.

use std::fs;

use base64::prelude::*;
use sparsemble::fem::{Element, Field, Form, Mesh, Order, Shape, Space};
use sparsemble::io::{self, MatrixMarket};
use sparsemble::{Comm, Device, Result};

use super::{Scratch, assert_shared_error, written};
use crate::fem::box_of;
use crate::harness::{Suite, named};

pub fn register(suite: &mut Suite) {
    suite.cases("io::labels", named![rows_follow_the_node_tags]);
    suite.host_cases(
        "io::output",
        named![
            vtu_nodes_are_in_vtk_order,
            group_names_stay_text,
            no_array_hides_another,
            the_spy_picture_shows_the_entries,
            links_and_modes_are_kept
        ],
    );
}

/// A bar with nodes at 0, 1, 3 and 7, tagged 50, 2, 90 and 11.
fn bar(comm: &Comm, name: &str, device: &Device) -> Result<Mesh> {
    Mesh::build(comm, "bar", None, device, |builder| {
        let nodes = [(50, 0.0), (2, 1.0), (90, 3.0), (11, 7.0), (5, 8.0)];
        nodes.into_iter().try_for_each(|(tag, x)| builder.add_node(tag, [x, 0.0, 0.0]))?;
        [[50, 2], [2, 90], [90, 11]]
            .iter()
            .try_for_each(|nodes| builder.add_element(0, Element::Line2, nodes, &[4]))?;
        builder.name_group(1, 4, name)
    })
}

fn rows_follow_the_node_tags(comm: &Comm, device: &Device) -> Result<()> {
    let (mesh, scratch) = (bar(comm, "bar", device)?, Scratch::new());
    let space = Space::scalar(&mesh, device)?;
    io::write_matrix_by_label(
        scratch.path("a.mtx"),
        &space.matrix(&Form::Diffusion(4.0.into()))?,
        &space,
    )?;
    let expected = "%%MatrixMarket matrix coordinate real general\n4 4 10\n\
        1 1 6.0\n1 3 -4.0\n1 4 -2.0\n2 2 1.0\n2 4 -1.0\n3 1 -4.0\n3 3 4.0\n4 1 -2.0\n4 2 -1.0\n4 4 3.0\n";
    assert_eq!(written(comm, &scratch.path("a.mtx")), expected);

    let shorter = Mesh::unit_box(comm, Shape::Line, &[2], Order::First)?;
    let other = Space::scalar(&shorter, device)?.matrix(&Form::Mass(1.0.into()))?;
    let refusal = io::write_matrix_by_label(scratch.path("a.mtx"), &other, &space);
    assert_shared_error(refusal, &["does not belong"]);
    Ok(())
}

pub fn array<T: bytemuck::Pod>(document: &roxmltree::Document, name: &str) -> Vec<T> {
    let node = document
        .descendants()
        .find(|node| node.attribute("Name") == Some(name))
        .expect("the array is there");
    let bytes = BASE64_STANDARD.decode(node.text().unwrap()).unwrap();
    assert_eq!(bytes[..8], (bytes.len() as u64 - 8).to_ne_bytes());
    bytemuck::pod_collect_to_vec(&bytes[8..])
}

fn vtu_nodes_are_in_vtk_order(comm: &Comm, device: &Device) -> Result<()> {
    // From VTK's documentation: the type, and the vertices that each further node lies between.
    let cells = [
        (Element::Line3, 21, "01"),
        (Element::Triangle6, 22, "01 12 20"),
        (Element::Quadrilateral9, 28, "01 12 23 30 0123"),
        (Element::Tetrahedron10, 24, "01 12 20 03 13 23"),
        (
            Element::Hexahedron27,
            29,
            "01 12 23 30 45 56 67 74 04 15 26 37 0374 1265 0154 2376 0123 4567 01234567",
        ),
        (Element::Wedge18, 32, "01 12 20 34 45 53 03 14 25 0143 1254 2035"),
        (Element::Pyramid13, 27, "01 12 23 30 04 14 24 34"),
    ];
    for (element, vtk_type, midpoints) in cells {
        let (mesh, scratch) = (box_of(comm, element, 2, device)?, Scratch::new());
        let position = Field::from_fn(&mesh, |node| mesh.coordinates()[node]);
        io::write_vtu(scratch.path("u.vtu"), &mesh, &[("position", &position)], device)?;
        let text = written(comm, &scratch.path("u.vtu"));
        let document = roxmltree::Document::parse(&text).unwrap();
        let points: Vec<[f64; 3]> = array(&document, "Points");
        assert_eq!(points, array::<[f64; 3]>(&document, "position"));
        assert_eq!(array::<u8>(&document, "types"), vec![vtk_type; mesh.global_cells() as usize]);
        for cell in array::<i32>(&document, "connectivity").chunks(element.node_count()) {
            for (ends, &node) in midpoints.split(' ').zip(&cell[element.vertex_count()..]) {
                let sum = |axis| {
                    ends.bytes()
                        .map(|end| points[cell[usize::from(end - b'0')] as usize][axis])
                        .sum::<f64>()
                };
                assert_eq!(
                    points[node as usize],
                    [0, 1, 2].map(|axis: usize| sum(axis) / ends.len() as f64),
                    "{element}"
                );
            }
        }
    }
    Ok(())
}

fn group_names_stay_text(comm: &Comm, device: &Device) -> Result<()> {
    let (name, scratch) = ("a \"b\" <c/> &amp; 'Träger'\t", Scratch::new());
    io::write_vtu(
        scratch.path("u.vtu"),
        &bar(comm, &format!("{name}\u{1}"), device)?,
        &[],
        device,
    )?;
    let text = written(comm, &scratch.path("u.vtu"));
    let document = roxmltree::Document::parse(&text).unwrap();
    assert_eq!(array::<u32>(&document, &format!("{name}\u{fffd}")), [4, 1]);
    assert_eq!(array::<u32>(&document, "group"), [4; 3]);
    Ok(())
}

/// VTK keeps one array for each name.
fn no_array_hides_another(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = Mesh::build(comm, "bar", None, device, |builder| {
        (0..2).try_for_each(|tag| builder.add_node(tag, [tag as f64, 0.0, 0.0]))?;
        builder.add_element(0, Element::Line2, &[0, 1], &[4])?;
        builder.add_element(1, Element::Point1, &[0], &[9])?;
        builder.name_group(1, 4, "steel").and(builder.name_group(0, 9, "steel"))
    })?;
    let (scratch, field) = (Scratch::new(), Field::from_fn(&mesh, |_| [1.0]));
    let write = |fields| io::write_vtu(scratch.path("u.vtu"), &mesh, fields, device);
    let (twice, nameless) = ([("u", &field); 2], [("", &field)]);
    assert_shared_error(write(&twice), &["a name of its own"]);
    assert_shared_error(write(&nameless), &["a name of its own"]);
    write(&[])?;
    let text = written(comm, &scratch.path("u.vtu"));
    assert_eq!(array::<u32>(&roxmltree::Document::parse(&text).unwrap(), "steel"), [4, 1, 9, 0]);
    Ok(())
}

fn the_spy_picture_shows_the_entries(comm: &Comm, device: &Device) -> Result<()> {
    let scratch = Scratch::new();
    let file = scratch
        .file("a.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 4 2\n1 2\n2 4\n");
    io::write_spy(scratch.path("matrix.png"), &MatrixMarket::read(comm, file)?)?;
    io::write_mesh_spy(scratch.path("mesh.png"), &bar(comm, "bar", device)?)?;
    let pictures: &[_] = if comm.rank() == 0 {
        &[("matrix.png", "0100 0001"), ("mesh.png", "1011 0101 1010 1101")]
    } else {
        &[]
    };
    for (name, expected) in pictures {
        let mut reader =
            png::Decoder::new(std::io::Cursor::new(fs::read(scratch.path(name)).unwrap()))
                .read_info()
                .unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        let width = reader.next_frame(&mut pixels).unwrap().width as usize;
        let dots =
            |row: &[u8]| row.iter().step_by(width / 4).map(u8::to_string).collect::<String>();
        assert_eq!(
            pixels.chunks(width).step_by(width / 4).map(dots).collect::<Vec<_>>().join(" "),
            *expected
        );
    }
    Ok(())
}

fn links_and_modes_are_kept(comm: &Comm, device: &Device) -> Result<()> {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (mesh, scratch) = (Mesh::unit_box(comm, Shape::Line, &[2], Order::First)?, Scratch::new());
    let (file, link) = (scratch.file("old.vtu", "old"), scratch.path("link.vtu"));
    symlink(&file, &link).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o440)).unwrap();
    assert_shared_error(io::write_vtu(&link, &mesh, &[], device), &["cannot write", "link.vtu"]);
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    io::check_writable(comm, &link)?;
    assert_eq!(written(comm, &file), "old");
    io::write_vtu(&link, &mesh, &[], device)?;
    assert!(written(comm, &file).starts_with("<?xml"));
    assert_eq!(
        (fs::metadata(&file).unwrap().permissions().mode() & 0o777, scratch.listing().len()),
        (0o640, 2)
    );
    Ok(())
}
