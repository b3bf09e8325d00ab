//! `sparsemble modes`.

use std::f64::consts::TAU;

use sparsemble::fem::{Field, Form};
use sparsemble::io::{self, FileKind};
use sparsemble::solve::{Eigenpairs, Options, Preconditioner, lobpcg, regularized};
use sparsemble::{AffineConstraints, Condenser, CrsMatrix, Error, ErrorKind, Result};

use crate::args::{Method, Modes, PreconditionerChoice, name_of};
use crate::krylov::{Structure, System, WORDING, affordable_factors};
use crate::report::Report;
use crate::status::StatusLine;
use crate::{input, problem, solve};

pub fn run(options: &Modes, report: &mut Report) -> Result<()> {
    let (comm, problem) = (report.comm, &options.problem);
    let forms = || {
        problem.check_has_no_loads()?;
        Ok((problem.form(&options.materials)?, problem::mass(&options.density)?))
    };
    let (stiffness, mass) = comm.agree(forms())?;
    input::check_output(comm, options.output.as_deref(), &[&options.mesh])?;
    input::check_output_name(comm, options.output.as_deref(), FileKind::Vtu)?;
    let mesh = input::mesh(&options.mesh, problem.order, report)?;
    let (space, k) = solve::stiffness(mesh, problem, &options.materials, &stiffness, report)?;
    let m = report.phase("assemble", || space.matrix(&mass))?;

    let constraints = report.phase("conditions", || problem.constraints(&space))?;
    constraints.notes().into_iter().for_each(|note| report.note(note));
    let is_held = constraints.check_holds_every_body().is_ok();
    let (ties, k, m) = report.phase("conditions", move || {
        let ties = constraints.close()?;
        let condenser = Condenser::new(&ties, k.graph())?;
        let condense = |a: CrsMatrix<f64>| {
            let mut a = a.copy_onto(condenser.graph())?;
            condenser.condense(&mut a).map(|_| a)
        };
        Ok((ties, condense(k)?, condense(m)?))
    })?;
    report.set("entries", k.graph().global_entries());

    let (choice, pairs) = report.phase("solve", || {
        let definite = (!is_held).then(|| regularized(&k)).transpose()?;
        let (a, b) = (definite.as_ref().unwrap_or(&k), &space.vector()?);
        let (block_size, multigrid) = (space.components(), &|| space.multigrid(a));
        let system = System { a, b, structure: Structure::Definite, block_size, multigrid };
        let (choice, preconditioner) = preconditioner(&system, options.preconditioner)?;
        Ok((choice, iterate([&k, &m], &ties, &*preconditioner, options)?))
    })?;
    if is_held && pairs.values[0] == 0.0 {
        let message = "the lowest eigenvalue is lost in rounding errors; the body is too slender, \
                       or its materials differ too much";
        return comm.agree(Err(Error::new(ErrorKind::NotConverged, message)));
    }
    report.set("preconditioner", name_of(choice));
    report.set("iterations", pairs.progress.iterations);
    report.set("residual", pairs.progress.residual);
    report.set("eigenvalues", &pairs.values[..]);
    if matches!(stiffness, Form::Elasticity(_)) {
        report.set(
            "frequencies",
            Vec::from_iter(pairs.values.iter().map(|value| value.sqrt() / TAU)),
        );
    }

    let Some(path) = &options.output else { return Ok(()) };
    report.phase("write", || {
        let shape = |x| {
            let field = space.field(x)?;
            Ok(if space.components() == 2 { solve::padded(&space, &field) } else { field })
        };
        let shapes: Vec<Field> = pairs.vectors.iter().map(shape).collect::<Result<_>>()?;
        let names: Vec<_> = (1..=shapes.len()).map(|number| format!("mode_{number}")).collect();
        let fields: Vec<_> = names.iter().map(String::as_str).zip(&shapes).collect();
        io::write_vtu(path, space.mesh(), &fields, space.device())
    })
}

/// Collective.
fn preconditioner<'a>(
    system: &System<'a, f64>,
    choice: Option<PreconditionerChoice>,
) -> Result<(PreconditionerChoice, Box<dyn Preconditioner<f64> + 'a>)> {
    if choice.is_none()
        && let Some(factors) = affordable_factors(system.a)?
    {
        return Ok((PreconditionerChoice::Direct, Box::new(factors)));
    }
    let choice = choice.unwrap_or(PreconditionerChoice::Amg);
    Ok((choice, system.preconditioner(choice, Method::Cg)?))
}

fn iterate(
    [k, m]: [&CrsMatrix<f64>; 2],
    ties: &AffineConstraints<f64>,
    preconditioner: &dyn Preconditioner<f64>,
    options: &Modes,
) -> Result<Eigenpairs<f64>> {
    let status = StatusLine::new(ties.map().comm());
    let settings = options.tolerance.into_iter().fold(Options::default(), Options::tolerance);
    let settings = settings
        .max_iterations(options.max_iterations)
        .wording(WORDING)
        .monitor(|now| status.show_progress(now));
    lobpcg(k, m, Some(ties), preconditioner, options.count.get(), settings)
}
