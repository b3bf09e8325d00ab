//! Gmsh files.

use std::path::Path;

use sparsemble::fem::{Mesh, Order, Place, Space};
use sparsemble::io::read_gmsh;
use sparsemble::{Comm, Device, Result};

use super::{Scratch, assert_shared_error, damaged_copies};
use crate::fem::assert_near;
use crate::harness::{Need, Suite, launch, named};

pub fn register(suite: &mut Suite) {
    suite.host_cases(
        "io::gmsh",
        named![
            every_version_and_spelling_gives_the_square,
            bad_files_get_place_and_cause,
            notes_say_what_is_left_out,
            a_link_needs_no_transformation,
            periodic_links_are_read_from_binary_files
        ],
    );
    suite.tests("io::gmsh", named![damaged_files_never_panic]);
    suite.test(
        "io::gmsh::whatever_gmsh_writes_is_read",
        &[Need::Tool("gmsh")],
        whatever_gmsh_writes_is_read,
    );
}

/// A square of side 2 in two triangles, one inverted and one repeated, with an unused node.
const VERSION_2: &str = "$MeshFormat\n2.2 0 8\n$EndMeshFormat
$PhysicalNames\n2\n1 1 \"left side\"\n2 1 \"plate\"\n$EndPhysicalNames
$Nodes\n5\n40 0 2 0\n7 0 0 0\n9 2 0 0\n30 2 2 0\n8 5 5 5\n$EndNodes
$Elements\n4\n1 1 2 1 4 7 40\n2 2 2 1 1 7 9 30\n3 2 2 1 1 7 40 30\n4 2 2 6 1 7 9 30\n$EndElements\n";

const VERSION_4_0: &str = "$MeshFormat\n4 0 8\n$EndMeshFormat
$PhysicalNames\n2\n1 1 \"left side\"\n2 1 \"plate\"\n$EndPhysicalNames
$Entities\n1 1 1 0\n1 0 0 0 0 0 0 0\n4 0 0 0 0 2 0 1 1 0\n1 0 0 0 2 2 0 2 1 6 1 -4\n$EndEntities
$Nodes\n2 4\n4 1 1 2\n40 0 2 0 1\n7 0 0 0 0\n1 2 0 2\n9 2 0 0\n30 2 2 0\n$EndNodes
$Elements\n2 3\n4 1 1 1\n1 7 40\n1 2 2 2\n2 7 9 30\n3 7 40 30\n$EndElements\n";

const VERSION_4_1: &str = "$MeshFormat\n4.1 0 8\n$EndMeshFormat
$PhysicalNames\n2\n1 1 \"left side\"\n2 1 \"plate\"\n$EndPhysicalNames
$Entities\n1 1 1 0\n1 0 0 0 0\n4 0 0 0 0 2 0 1 -1 0\n1 0 0 0 2 2 0 2 1 6 1 -4\n$EndEntities
$Nodes\n2 4 7 40\n1 4 1 2\n40\n7\n0 2 0 1\n0 0 0 0\n2 1 0 2\n9\n30\n2 0 0\n2 2 0\n$EndNodes
$Elements\n2 3 1 3\n1 4 1 1\n1 7 40\n2 1 2 2\n2 7 9 30\n3 7 40 30\n$EndElements\n";

/// The binary form of a text file. `layouts` has a letter for each number of each section after the
/// names: `i` for an int, `s` for a size and `d` for a double.
fn binary(text: &str, layouts: &[&str], size: usize, big_endian: bool) -> Vec<u8> {
    let encode = |(word, kind): (&str, char)| {
        let mut bytes = match kind {
            'd' => word.parse::<f64>().unwrap().to_le_bytes().to_vec(),
            _ => word.parse::<i64>().unwrap().to_le_bytes()[..if kind == 'i' { 4 } else { size }]
                .to_vec(),
        };
        if big_endian {
            bytes.reverse();
        }
        bytes
    };
    let between = |from: &str, to: &str| text.split_once(from).unwrap().1.split_once(to).unwrap().0;
    let mut file = format!("$MeshFormat\n{} 1 {size}\n", between("\n", " ")).into_bytes();
    file.extend(encode(("1", 'i')));
    file.extend(format!("\n$EndMeshFormat{}", between("$EndMeshFormat", "$Entities")).bytes());
    for (section, layout) in ["Entities", "Nodes", "Elements", "Periodic"].iter().zip(layouts) {
        file.extend(format!("${section}\n").bytes());
        let words = between(&format!("${section}"), "$").split_whitespace();
        file.extend(words.zip(layout.replace(' ', "").chars()).flat_map(encode));
        file.extend(format!("\n$End{section}\n").bytes());
    }
    file
}

const LAYOUTS_4_1: [&str; 3] = [
    "ssss iddds iddddddsis iddddddsiisi",
    "ssss iiis ss dddd dddd iiis ss ddd ddd",
    "ssss iiis sss iiis ssss ssss",
];

const LAYOUTS_4_0: [&str; 3] = [
    "ssss idddddds iddddddsis iddddddsiisi",
    "ss iiis idddd idddd iiis iddd iddd",
    "ss iiis iii iiis iiii iiii",
];

fn binary_4_1(size: usize, big_endian: bool) -> Vec<u8> {
    binary(VERSION_4_1, &LAYOUTS_4_1, size, big_endian)
}

fn binary_4_0() -> Vec<u8> {
    binary(VERSION_4_0, &LAYOUTS_4_0, 8, false)
}

fn measure(mesh: &Mesh, place: Place, device: &Device) -> Result<f64> {
    let space = Space::scalar(mesh, device)?;
    let mut b = space.vector()?;
    space.add_load(&mut b, place, &[1.0])?;
    b.sum()
}

fn every_version_and_spelling_gives_the_square(comm: &Comm, device: &Device) -> Result<()> {
    let texts = [
        VERSION_2.to_owned(),
        VERSION_4_0.to_owned(),
        VERSION_4_1.to_owned(),
        format!("\u{feff}{}", VERSION_4_1.replace('\n', " \t\r\n\r\n")),
        format!("\n$Comments\n$Nodes\n$EndComments\n{}$NodeData\nx\n$EndNodeData", VERSION_2),
        format!("$Note\nup to $EndNote\n$EndNotes\n  $EndNote\n$Empty\n$EndEmpty\n{VERSION_2}"),
        VERSION_2.replace("30 2 2 0", "+30 .2D+001 2. -0.0"),
        VERSION_2
            .replace("2.2", "2")
            .replace("1 1 \"", "3 \"")
            .replace("2 1 \"", "1 \"")
            .replace("1 1 2 1", "1 1 2 3"),
        VERSION_2.replace('9', "9000000000000000000"),
        format!("$comments\nx\n$ENDCOMMENTS\n{}", VERSION_2.to_lowercase()),
        VERSION_4_1.to_uppercase().replace("PLATE", "plate").replace("LEFT SIDE", "left side"),
    ];
    let binaries = [binary_4_0(), binary_4_1(8, false), binary_4_1(4, true)];
    let scratch = Scratch::new();
    for (number, file) in texts.map(String::into_bytes).into_iter().chain(binaries).enumerate() {
        let mesh = read_gmsh(comm, scratch.file(&format!("{number}.msh"), file), None, device)?;
        assert_eq!(
            (mesh.global_cells(), mesh.global_nodes(), mesh.space_dimension()),
            (2, 4, 2),
            "file {number}"
        );
        for (group, size) in [("plate", 4.0), ("left side", 2.0), ("boundary", 8.0)] {
            assert_near(
                measure(&mesh, group.into(), device)?,
                size,
                1e-15,
                format!("file {number}, {group}"),
            );
        }
    }
    Ok(())
}

fn bad_files_get_place_and_cause(comm: &Comm, device: &Device) -> Result<()> {
    let cases = [
        (VERSION_2.replace("\n5\n", "\n9000000000000\n"), "line 16: expected another node"),
        (VERSION_2.replace("\n5\n", "\n4\n"), "line 15: expected $EndNodes"),
        (VERSION_2.replace("7 40 30", "7 41 30"), "line 21: element 3 names node 41"),
        (
            VERSION_2.replace("9 2 0 0", "9 nan 0 0"),
            "line 13: node 9 has a coordinate that is not finite",
        ),
        (
            VERSION_2.replace("9 2 0 0", "9 2,5 0 0"),
            "line 13: expected a coordinate, found \"2,5\"",
        ),
        (VERSION_2.replace("8 5 5 5", "9 5 5 5"), "line 15: node 9 is defined twice"),
        (
            VERSION_2.replace("9 2 0 0", "9 1 1 0"),
            "element 2, a 3-node triangle on nodes [7, 9, 30], is degenerate",
        ),
        (
            VERSION_2.replace("\n3 2 2", "\n3 21 2"),
            "line 21: element type 21 is unknown, or of an order",
        ),
        (VERSION_2.replace(" 30\n$EndElements\n", ""), "line 22: the file ends"),
        (VERSION_4_1.replace("2 4 7 40", "2 5 7 40"), "count is 5 nodes, but it has 4"),
        (VERSION_4_1.replace("1 4 1 2", "1 4 1 4000000000000"), "expected another node's tag"),
        (VERSION_4_1.replace("4.1", "3"), "line 2: MSH version 3"),
        ("solid cube\n".to_owned(), "line 1: expected $MeshFormat"),
        (String::new(), "is empty"),
    ];
    let scratch = Scratch::new();
    for (file, cause) in cases {
        assert_shared_error(
            read_gmsh(comm, scratch.file("bad.msh", file), None, device),
            &["bad.msh", cause],
        );
    }
    let cut = scratch.file("cut.msh", &binary_4_1(8, false)[..500]);
    assert_shared_error(read_gmsh(comm, cut, None, device), &["cut.msh, byte 500", "cut short"]);
    assert_shared_error(
        read_gmsh(comm, scratch.path("absent.msh"), None, device),
        &["cannot read", "absent.msh"],
    );
    Ok(())
}

fn notes_say_what_is_left_out(comm: &Comm, device: &Device) -> Result<()> {
    let cases = [
        (format!("{VERSION_2}$NodeData\nx\n$EndNodeData\n"), "$NodeData"),
        (VERSION_4_1.to_owned(), "parametric coordinates"),
        (VERSION_2.replace("\n3 2 2 1 1 ", "\n3 2 4 1 1 1 2 "), "partition"),
        (format!("{VERSION_2}$Periodic\n1\n0 2 1\n1\n8 7\n$EndPeriodic\n"), "1 periodic pair"),
    ];
    let scratch = Scratch::new();
    let notes = |file: &str| -> Result<_> {
        Ok(read_gmsh(comm, scratch.file("a.msh", file), None, device)?.notes().join("\n"))
    };
    for (file, omission) in cases {
        assert!(notes(&file)?.contains(omission) && !notes(VERSION_2)?.contains(omission));
    }
    Ok(())
}

fn a_link_needs_no_transformation(comm: &Comm, device: &Device) -> Result<()> {
    let scratch = Scratch::new();
    let ring = scratch.file("ring.msh", include_str!("../../cases/ring.msh"));
    let mesh = read_gmsh(comm, ring, None, device)?;
    let id_at = |x: f64| {
        let node = mesh.coordinates().iter().position(|point| point[0] == x);
        comm.all_reduce(node.map_or(0, |node| mesh.node_ids()[node]), u64::max)
    };
    let expected = (vec![[id_at(4.0), id_at(0.0)]], None);
    let links = mesh.periodic_links().iter().map(|link| (link.pairs.clone(), link.transform));
    assert_eq!(links.collect::<Vec<_>>(), if comm.rank() == 0 { vec![expected] } else { vec![] });
    Ok(())
}

/// Today's Gmsh writes none of these forms.
fn periodic_links_are_read_from_binary_files(comm: &Comm, device: &Device) -> Result<()> {
    let (shift, reals) = ("1 0 0 2 0 1 0 0 0 0 1 0 0 0 0 1", "d".repeat(16));
    let variants = [
        (VERSION_4_0, LAYOUTS_4_0, String::new(), "i iii s iiii".to_owned(), 8, false),
        (
            VERSION_4_0,
            LAYOUTS_4_0,
            format!("-1 {shift}"),
            format!("i iii s{reals} s iiii"),
            8,
            false,
        ),
        (VERSION_4_1, LAYOUTS_4_1, "0".to_owned(), "s iii s s ssss".to_owned(), 8, true),
        (
            VERSION_4_1,
            LAYOUTS_4_1,
            format!("16 {shift}"),
            format!("s iii s{reals} s ssss"),
            4,
            true,
        ),
    ];
    let scratch = Scratch::new();
    for (text, [entities, nodes, elements], transform, periodic, size, big_endian) in variants {
        let text = format!("{text}$Periodic\n1 1 2 4 {transform} 2 9 7 30 40\n$EndPeriodic\n");
        let file = binary(&text, &[entities, nodes, elements, &periodic], size, big_endian);
        let mesh = read_gmsh(comm, scratch.file("a.msh", file), Some(Order::Second), device)?;
        let links = mesh.periodic_links().iter();
        let found: Vec<_> =
            links.map(|link| (link.pairs.len(), link.transform.map(|t| t[3]))).collect();
        let expected = (3, transform.contains(shift).then_some(2.0));
        assert_eq!(found, if comm.rank() == 0 { vec![expected] } else { vec![] }, "{periodic}");
    }
    Ok(())
}

fn damaged_files_never_panic() {
    let scratch = Scratch::new();
    let read_all = |comm: &Comm| {
        let device = Device::host(comm)?.with_threads(1)?;
        for file in [VERSION_2.as_bytes(), VERSION_4_1.as_bytes(), &binary_4_1(8, false)] {
            for copy in damaged_copies(file) {
                match read_gmsh(comm, scratch.file("damaged.msh", &copy), None, &device) {
                    Ok(_) => assert!(
                        copy.len() + 1 >= file.len(),
                        "a file cut to {} bytes was read",
                        copy.len()
                    ),
                    Err(error) => assert!(error.to_string().contains("damaged.msh"), "{error}"),
                }
            }
        }
        Ok(())
    };
    sparsemble::run_in_process(1, read_all).unwrap();
}

/// Three unit cubes: of hexahedra, of wedges and of tetrahedra.
const CUBES: &str = r#"
SetFactory("OpenCASCADE");
Rectangle(1) = {0, 0, 0, 1, 1}; Rectangle(2) = {2, 0, 0, 1, 1}; Rectangle(3) = {4, 0, 0, 1, 1};
Transfinite Curve{1:4} = 3; Transfinite Surface{1}; Recombine Surface{1};
Extrude {0, 0, 1} { Surface{1, 2}; Layers{2}; Recombine; }
Extrude {0, 0, 1} { Surface{3}; }
Physical Volume("all") = {1:3}; Physical Volume("layered") = {1, 2}; Physical Surface("floor") = {1:3};
Mesh.MeshSizeMin = 0.6;
"#;

/// Gmsh itself is the reference for its formats and for the order of each element's nodes.
fn whatever_gmsh_writes_is_read() {
    let scratch = Scratch::new();
    let geometry = scratch.file("cubes.geo", CUBES);
    let variants: [(&str, &str); 8] = [
        ("msh22", ""),
        ("msh22", "Mesh.Binary = 1; Mesh.SaveParametric = 1; Mesh.ElementOrder = 2;"),
        ("msh22", "Mesh.SaveParametric = 1;"),
        (
            "msh40",
            "Mesh.SaveParametric = 1; Mesh.ElementOrder = 2; Mesh.SecondOrderIncomplete = 1;",
        ),
        ("msh41", "Mesh.SaveAll = 1; Mesh.SaveParametric = 1; Mesh.ElementOrder = 2;"),
        ("msh41", "Mesh.Binary = 1; Mesh.ElementOrder = 2; Mesh.SecondOrderIncomplete = 1;"),
        ("msh41", "Mesh.Binary = 1; Mesh.NbPartitions = 3; Mesh.PartitionCreateGhostCells = 1;"),
        ("msh40", "Mesh.NbPartitions = 2;"),
    ];
    for (format, options) in variants {
        let output = scratch.path("cubes.msh");
        let arguments = ["-3", &geometry, "-format", format, "-string", options, "-o", &output];
        launch(None, Path::new("gmsh"), &arguments).expect_success();
        let check = |comm: &Comm| {
            let (device, what) = (Device::host(comm)?, format!("{format} {options}"));
            let mesh = read_gmsh(comm, &output, None, &device)?;
            assert_eq!(mesh.cells().len(), 3, "{what}");
            for (group, size) in
                [("all", 3.0), ("layered", 2.0), ("floor", 3.0), ("boundary", 18.0)]
            {
                assert_near(
                    measure(&mesh, group.into(), &device)?,
                    size,
                    1e-10,
                    format!("{what}: {group}"),
                );
            }
            // A misplaced mid-side node would bend its cell, and x² would leave the space.
            let (space, order) = (Space::scalar(&mesh, &device)?, mesh.order() as i32);
            let power =
                |[x, y, z]: [f64; 3], u: &mut [f64]| u[0] = (x + 2.0 * y + 3.0 * z).powi(order);
            assert_near(space.l2_error(&space.interpolate(power)?, power)?, 0.0, 1e-9, &what);
            Ok(())
        };
        sparsemble::run_in_process(2, check).unwrap();
    }
}
