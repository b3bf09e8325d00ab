//! A picture of where a matrix has entries.

use std::path::Path;

use super::output::Output;
use super::{FileKind, MatrixMarket, on_first_rank};
use crate::fem::Mesh;
use crate::{Comm, LocalOrdinal, Result};

/// The picture's longer side is at most this many pixels.
const SIDE: u64 = 1024;
const PAPER_AND_INK: [u8; 6] = [0xff, 0xff, 0xff, 0x1f, 0x3a, 0x5f];

/// Writes a PNG with a dark dot wherever the matrix has an entry. Collective.
pub fn write_spy(path: impl AsRef<Path>, matrix: &MatrixMarket) -> Result<()> {
    draw(matrix.comm(), path.as_ref(), matrix.shape(), matrix.positions())
}

/// The same for the matrices of a scalar space on a mesh, in the order of its node labels.
/// Collective.
pub fn write_mesh_spy(path: impl AsRef<Path>, mesh: &Mesh) -> Result<()> {
    let label = |&node: &LocalOrdinal| mesh.node_labels()[node as usize];
    let cells = mesh.cells().iter().flat_map(|block| block.iter().map(|(nodes, _)| nodes));
    let pairs = cells.flat_map(|nodes| {
        nodes.iter().flat_map(move |i| nodes.iter().map(move |j| (label(i), label(j))))
    });
    draw(mesh.comm(), path.as_ref(), [mesh.global_nodes(); 2], pairs)
}

/// A small matrix gets a square of pixels for each entry, and a large one a pixel for each square
/// of entries.
fn draw(
    comm: &Comm,
    path: &Path,
    shape: [u64; 2],
    positions: impl Iterator<Item = (u64, u64)>,
) -> Result<()> {
    let longer = shape[0].max(shape[1]).max(1);
    let (entries_per_dot, pixels_per_dot) =
        (longer.div_ceil(SIDE), (SIDE / longer).max(1) as usize);
    let [rows, columns] = shape.map(|count| count.div_ceil(entries_per_dot).max(1) as usize);
    let mut dots = vec![0u8; rows * columns];
    positions.for_each(|(i, j)| {
        dots[(i / entries_per_dot) as usize * columns + (j / entries_per_dot) as usize] = 1
    });
    comm.all_reduce_each(&mut dots, u8::max);
    on_first_rank(comm, || {
        let (height, width) = (rows * pixels_per_dot, columns * pixels_per_dot);
        let pixel =
            |k: usize| dots[k / width / pixels_per_dot * columns + k % width / pixels_per_dot];
        let pixels: Vec<u8> = (0..height * width).map(pixel).collect();
        Output::whole(path, FileKind::Png, |file| {
            let mut encoder = png::Encoder::new(file, width as u32, height as u32);
            encoder.set_color(png::ColorType::Indexed);
            encoder.set_palette(&PAPER_AND_INK[..]);
            let mut writer = encoder.write_header()?;
            writer.write_image_data(&pixels)?;
            Ok(writer.finish()?)
        })
    })
}
