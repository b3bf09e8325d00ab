//! Any bytes give a usable mesh or an error that names the file, and the same on one thread as on
//! two.

#![no_main]

use sparsemble::fem::{Form, Mesh, Order, Place, Seams, Space};
use sparsemble::{Comm, Device, ErrorKind, Result, io};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sparsemble::run(|comm| check(comm, bytes)).unwrap());

fn check(comm: &Comm, bytes: &[u8]) -> Result<()> {
    let file = tempfile::NamedTempFile::with_suffix(".msh").unwrap();
    std::fs::write(&file, bytes).unwrap();
    let order = [None, Some(Order::First), Some(Order::Second)][bytes.len() % 3];
    let one = Device::host(comm)?.with_threads(1)?;
    let [alone, shared] =
        [&one, &one.with_threads(2)?].map(|device| io::read_gmsh(comm, &file, order, device));
    assert_eq!(contents(&alone), contents(&shared));
    let mesh = match alone {
        Ok(mesh) => mesh.with_seams(Seams::Open),
        Err(error) => {
            assert!(error.to_string().contains(".msh"), "{error}");
            return Ok(());
        }
    };
    let mut labels = mesh.node_labels().to_vec();
    labels.sort_unstable();
    assert!(labels.into_iter().eq(0..mesh.global_nodes()));
    let space = Space::scalar(&mesh, &one)?;
    let matrix = space.matrix(&Form::Diffusion(1.0.into())).map(drop);
    let load = space.add_load(&mut space.vector()?, Place::Boundary, &[1.0]);
    // Coordinates may be of any size, so their integrals may be out of range.
    for error in [matrix, load].into_iter().filter_map(Result::err) {
        assert_eq!(error.kind(), ErrorKind::Overflow, "{error}");
    }
    io::write_vtu(tempfile::NamedTempFile::with_suffix(".vtu").unwrap(), &mesh, &[], &one)
}

fn contents(mesh: &Result<Mesh>) -> String {
    let parts = mesh.as_ref().map(|m| (m.cells(), m.coordinates(), m.groups(), m.notes()));
    format!("{parts:?}")
}
