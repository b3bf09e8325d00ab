//! One assembly loop, run before `fill_complete` on the host and after it on the device.
//!
//! The matrix is that of a chain of springs. Each rank has some springs, and gives values to the
//! rows at their ends, whoever owns those.

use sparsemble::{CrsMatrixBuilder, Device, Map, Result, RowEdit, Vector};

const SPRINGS: u64 = 1000;

fn add_springs(rows: &mut impl RowEdit<f64>, springs: &Map, stiffness: f64) -> Result<()> {
    for left in springs.ids() {
        let ends = [left, left + 1];
        rows.sum_into_global_values(ends[0], &ends, &[stiffness, -stiffness])?;
        rows.sum_into_global_values(ends[1], &ends, &[-stiffness, stiffness])?;
    }
    Ok(())
}

fn main() -> Result<()> {
    sparsemble::run(|comm| {
        let device = Device::auto(comm)?;
        let (springs, joints) = (Map::uniform(comm, SPRINGS)?, Map::uniform(comm, SPRINGS + 1)?);

        let mut open = CrsMatrixBuilder::new(&joints);
        for left in springs.ids() {
            for row in [left, left + 1] {
                open.insert_global_values(row, &[left, left + 1], &[0.0; 2])?;
            }
        }
        add_springs(&mut open, &springs, 1.0)?;
        let mut a = open.fill_complete(&device)?;
        a.edit(|rows| add_springs(rows, &springs, 2.0))?;

        // Stretching each spring by one stores its stiffness as twice the energy.
        let stretch = Vector::from_fn(&joints, &device, |joint| joint as f64)?;
        let mut forces = Vector::zeros(&joints, &device)?;
        a.apply(&stretch, &mut forces)?;
        let twice_energy = stretch.dot(&forces)?;
        assert_eq!(twice_energy, 3.0 * SPRINGS as f64);
        if comm.rank() == 0 {
            println!("{} entries on {device}; u.Au = {twice_energy}", a.graph().global_entries());
        }
        Ok(())
    })
}
