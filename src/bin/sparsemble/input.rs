//! What a command's file arguments name.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sparsemble::fem::{Mesh, Order};
use sparsemble::{Comm, Result, io};

use crate::args::OrderChoice;
use crate::report::Report;
use crate::{misuse, values};

/// Whether a file is in Matrix Market format: by its name, or else by its first character.
/// Collective.
pub fn is_matrix(comm: &Comm, path: &Path) -> bool {
    let starts_with_percent = || {
        let mut start = Vec::new();
        // Looking into a pipe would take from it what the reader needs.
        let was_read = path.is_file()
            && File::open(path).and_then(|file| file.take(256).read_to_end(&mut start)).is_ok();
        was_read && start.trim_ascii_start().starts_with(b"%")
    };
    let by_name = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("mtx"));
    comm.broadcast(0, vec![u8::from(by_name || comm.rank() == 0 && starts_with_percent())])[0] != 0
}

/// Reads or generates a mesh. Collective.
pub fn mesh(path: &Path, order: Option<OrderChoice>, report: &mut Report) -> Result<Mesh> {
    let (comm, device, order) = (report.comm, report.device, order.map(Order::from));
    report.phase("mesh", || match path.to_str().and_then(|name| name.strip_prefix("box:")) {
        None => io::read_gmsh(comm, path, order, device),
        Some(description) => {
            let (shape, divisions) =
                comm.agree(values::box_of_cells(description).map_err(misuse))?;
            Mesh::unit_box(
                comm,
                shape,
                &vec![divisions; shape.dimension()],
                order.unwrap_or(Order::First),
            )
        }
    })
}

/// Checks, before the work, that the output can be written and would not replace an input.
/// Collective.
pub fn check_output(comm: &Comm, output: Option<&Path>, inputs: &[&Path]) -> Result<()> {
    let Some(output) = output else { return Ok(()) };
    let is_output = |input: &&Path| {
        input.canonicalize().is_ok_and(|input| output.canonicalize().ok() == Some(input))
    };
    let clash =
        || misuse(format!("{} is an input; name another file for the output", output.display()));
    comm.agree(if inputs.iter().any(is_output) { Err(clash()) } else { Ok(()) })?;
    io::check_writable(comm, output)
}
