//! What a command's file arguments name.

use std::path::Path;

use sparsemble::fem::{Mesh, Order};
use sparsemble::io::{self, Contents, FileKind};
use sparsemble::{Comm, Result};

use crate::args::OrderChoice;
use crate::report::Report;
use crate::{misuse, values};

/// Reads a matrix, or reads or generates a mesh. Collective.
pub fn mesh_or_matrix(
    path: &Path,
    order: Option<OrderChoice>,
    report: &mut Report,
) -> Result<Contents> {
    if box_description(path).is_some() {
        return mesh(path, order, report).map(Contents::Mesh);
    }
    let (comm, device, order) = (report.comm, report.device, order.map(Order::from));
    let (contents, time) =
        report.time("read", || io::read_mesh_or_matrix(comm, path, order, device))?;
    match &contents {
        Contents::Mesh(mesh) => {
            report.add_time("mesh", time);
            mesh.notes().iter().for_each(|note| report.note(note));
        }
        Contents::Matrix(_) => report.add_time("read", time),
    }
    Ok(contents)
}

/// Reads or generates a mesh. Collective.
pub fn mesh(path: &Path, order: Option<OrderChoice>, report: &mut Report) -> Result<Mesh> {
    let (comm, device, order) = (report.comm, report.device, order.map(Order::from));
    let mesh = report.phase("mesh", || match box_description(path) {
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
    })?;
    mesh.notes().iter().for_each(|note| report.note(note));
    Ok(mesh)
}

fn box_description(path: &Path) -> Option<&str> {
    path.to_str()?.strip_prefix("box:")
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

/// Checks, before the work, that the output's name suits its contents. Collective.
pub fn check_output_name(comm: &Comm, output: Option<&Path>, kind: FileKind) -> Result<()> {
    comm.agree(output.map_or(Ok(()), |path| kind.check_name(path)))
}
