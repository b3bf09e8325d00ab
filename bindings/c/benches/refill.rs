//! Times the refill of a box of hexahedra from stored cell matrices. `refill.c` and `refill.f90` do
//! the same work, and `scripts/bench-bindings` compares the three.
//!
//! The arguments are the cells along a side, `host` or `cuda`, and a file for the matrix's values.

use std::time::Instant;

use sparsemble::{Assembler, Buffer, Cells, Comm, CrsMatrix, Device, Fill};

const REPEATS: usize = 20;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [side, place, output] = &arguments[..] else { return Err("SIDE host|cuda FILE".into()) };
    let (side, comm): (u64, _) = (side.parse()?, Comm::serial());
    let device = if place == "cuda" { Device::cuda(&comm) } else { Device::host(&comm) }?;
    let device = device.with_threads(1)?;

    let corner = |k: u64| {
        let (cell, corner) = (k / 8, k % 8);
        let [x, y, z] = [cell % side, cell / side % side, cell / side / side];
        x + corner % 2 + (side + 1) * (y + corner / 2 % 2 + (side + 1) * (z + corner / 4))
    };
    let cells = Cells::uniform(8, (0..8 * side.pow(3)).map(corner).collect::<Vec<_>>())?;
    let values: Vec<_> = (0..64 * side.pow(3)).map(|k| 1.0 / (1 + k % 1009) as f64).collect();
    let values = Buffer::from_slice(&values, &device)?;
    let assembler = Assembler::new(&comm, &cells, &device)?;
    let mut a = CrsMatrix::zeros(assembler.graph())?;

    let mut best = f64::INFINITY;
    for _ in 0..REPEATS {
        let start = Instant::now();
        assembler.assemble_stored(&mut a, Fill::Overwrite, &values)?;
        device.synchronize()?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{:.6}", 1e3 * best);
    Ok(std::fs::write(output, bytemuck::cast_slice(&a.values().to_vec()?))?)
}
