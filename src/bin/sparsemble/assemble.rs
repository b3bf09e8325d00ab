//! `sparsemble assemble`.

use sparsemble::fem::{Form, Mesh, Space};
use sparsemble::{CrsMatrix, Result, io};

use crate::args::Assemble;
use crate::report::Report;
use crate::{input, problem};

pub fn run(options: &Assemble, report: &mut Report) -> Result<()> {
    let comm = report.comm;
    let form = comm.agree(problem::form(options.form, &options.materials))?;
    input::check_output(comm, options.output.as_deref(), &[&options.mesh])?;
    input::check_output_name(comm, options.output.as_deref(), io::FileKind::MatrixMarket)?;
    let mesh = input::mesh(&options.mesh, options.order, report)?;
    let (space, a) = matrix(&mesh, &form, report)?;
    report.set("trace", a.diagonal()?.sum()?);
    report.set("frobenius", a.norm_frobenius()?);
    // Summing in pieces keeps the rounding error of millions of terms small.
    let sum: f64 =
        comm.agree(a.values().host())?.chunks(4096).map(|piece| piece.iter().sum::<f64>()).sum();
    report.set("sum", comm.all_reduce(sum, |a, b| a + b));
    options.output.as_ref().map_or(Ok(()), |path| {
        report.phase("write", || io::write_matrix_by_label(path, &a, &space))
    })
}

/// The space that a form needs, and its matrix. Collective.
pub fn matrix(mesh: &Mesh, form: &Form, report: &mut Report) -> Result<(Space, CrsMatrix<f64>)> {
    let device = report.device;
    let space = report.phase("setup", || match form {
        Form::Elasticity(_) => Space::displacement(mesh, device),
        _ => Space::scalar(mesh, device),
    })?;
    let a = report.phase("assemble", || space.matrix(form))?;
    report.set("cells", mesh.global_cells());
    report.set("rows", space.map().global_len());
    report.set("entries", a.graph().global_entries());
    Ok((space, a))
}
