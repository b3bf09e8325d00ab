//! `sparsemble assemble`.

use sparsemble::fem::{Form, Mesh, Space};
use sparsemble::{CrsMatrix, Error, ErrorKind, Result, io};

use crate::args::Assemble;
use crate::report::Report;
use crate::{input, problem};

pub fn run(options: &Assemble, report: &mut Report) -> Result<()> {
    let comm = report.comm;
    let form = comm.agree(problem::form(options.form, &options.materials))?;
    input::check_output(comm, options.output.as_deref(), &[&options.mesh])?;
    input::check_output_name(comm, options.output.as_deref(), io::FileKind::MatrixMarket)?;
    let mesh = input::mesh(&options.mesh, options.order, report)?;
    options.materials.check_suit(&mesh)?;
    if !mesh.periodic_links().is_empty() {
        report.note("left the periodic sides untied, since `assemble` applies no constraints");
    }
    let (space, a) = matrix(&mesh, &form, report)?;
    // Summing in pieces keeps the rounding error of millions of terms small.
    let sum: f64 =
        comm.agree(a.values().host())?.chunks(4096).map(|piece| piece.iter().sum::<f64>()).sum();
    let (sum, trace) = (comm.all_reduce(sum, |a, b| a + b), a.diagonal()?.sum()?);
    for (name, value) in [("trace", trace), ("frobenius", a.norm_frobenius()?), ("sum", sum)] {
        if !value.is_finite() {
            let message =
                format!("the matrix's {name} is out of the range of f64; use other units");
            return comm.agree(Err(Error::new(ErrorKind::Overflow, message)));
        }
        report.set(name, value);
    }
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
