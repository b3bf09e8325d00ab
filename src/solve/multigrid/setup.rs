//! Building the levels, from the finest down.

use std::ops::Deref;

use super::aggregates::{self, Couplings, Strength};
use super::common::{Fine, Rows, Shape};
use super::levels::{Level, Solver};
use super::nodes::{self, Nodes};
use super::smoother::Smoother;
use super::stopwatch::Stopwatch;
use super::transfer::Transfer;
use super::{COARSEST_ROWS, comm_of, inverses, prolongator, tentative};
use crate::device::cuda::{Program, kernel_file};
use crate::{Buffer, CrsMatrix, Result, Scalar, Vector};

/// Weaker couplings do not join nodes on the finest level: for one unknown at a node, and for more.
/// Each coarser level halves this, since its rows have more and smaller entries.
const THRESHOLDS: [f64; 2] = [0.02, 0.05];

/// The values of scratch memory for the coarse matrices' products: a tenth of the `finest` matrix's,
/// unless that would make more passes than it is worth.
pub(super) fn room<S: Scalar>(finest: &CrsMatrix<S>) -> usize {
    (finest.values().len() / 10).max(1 << 15)
}

/// What tells how to coarsen a level.
pub(super) enum Guide<'a, S> {
    /// The user's prolongator, and the near-null space of the level that it comes from.
    FirstLevel(&'a CrsMatrix<S>, Option<&'a Vector<S>>),
    /// The user's near-null space.
    Given(Option<&'a Vector<S>>),
    /// The near-null space that the finer level has left, row after row.
    Inherited(Buffer<S>, Strength),
}

/// A level's matrix.
pub(super) enum Matrix<'a, S> {
    Lent(&'a CrsMatrix<S>),
    Own(CrsMatrix<S>),
}

impl<S> Deref for Matrix<'_, S> {
    type Target = CrsMatrix<S>;

    fn deref(&self) -> &CrsMatrix<S> {
        match self {
            Self::Lent(a) => a,
            Self::Own(a) => a,
        }
    }
}

/// The way to the next level, the size of its nodes, and its guide.
type Next<'a, S> = (CrsMatrix<S>, usize, Guide<'a, S>);

/// The level of `a`, and all coarser ones. Each has the same `room`. Collective.
pub(super) fn levels<S: Scalar>(
    mut a: Matrix<'_, S>,
    node_size: usize,
    guide: Guide<'_, S>,
    room: usize,
    watch: &mut Stopwatch,
) -> Result<Vec<Level<S>>> {
    let vectors = match guide {
        Guide::Given(given) => {
            nodes::check(a.graph().row_map(), node_size)?;
            tentative::count_vectors(&a, given, node_size)?
        }
        Guide::FirstLevel(..) => {
            nodes::check(a.graph().row_map(), node_size).map(|()| node_size)?
        }
        Guide::Inherited(..) => node_size,
    };
    if matches!(guide, Guide::Given(_)) && a.graph().row_map().global_len() > COARSEST_ROWS {
        Program::load_together(a.device(), || programs::<S>(Shape { node_size, vectors }));
    }
    let nodes = match Nodes::find(a.graph(), node_size)? {
        Some(nodes) => nodes,
        None => {
            a = Matrix::Own(nodes::widened(&a, node_size)?);
            Nodes::find(a.graph(), node_size)?.expect("it has been widened")
        }
    };
    let rows = Rows::of(&a)?;
    watch.lap("rows and nodes");
    let solver = Solver::new(&a, &rows, node_size, watch)?;
    let next = match (guide, &solver) {
        (Guide::FirstLevel(prolongator, given), _) => {
            Some((without_fixed_rows(&a, &rows, prolongator)?, node_size, Guide::Given(given)))
        }
        (guide, Solver::Smoother(smoother)) => {
            aggregated(&a, &rows, &nodes, Shape { node_size, vectors }, guide, smoother, watch)?
        }
        _ => None,
    };
    drop((nodes, rows));

    let (mut levels, mut transfer) = (Vec::new(), None);
    if let Some((prolongator, coarse_size, guide)) = next {
        watch.lap("prolongator");
        let transfer = transfer.insert(Transfer::new(&a, prolongator, room, watch)?);
        let mut coarse = comm_of(&a).agree(CrsMatrix::zeros(transfer.coarse_graph()))?;
        transfer.coarsen(&a, &mut coarse, watch)?;
        watch.level += 1;
        levels = self::levels(Matrix::Own(coarse), coarse_size, guide, room, watch)?;
        watch.level -= 1;
    }
    let own = if let Matrix::Own(a) = a { Some(a) } else { None };
    levels.insert(0, Level { own, solver, transfer });
    Ok(levels)
}

/// What a first set-up would else compile one by one.
fn programs<S: Scalar>(finest: Shape) -> Vec<Program<'static>> {
    let mut programs = vec![
        kernel_file!("solve/multigrid/nodes.cu"),
        kernel_file!("solve/multigrid/transfer.cu").scalar::<S>(),
        inverses::program::<S>(),
    ];
    let coarse = Shape { node_size: finest.vectors, ..finest };
    for shape in
        [finest].into_iter().chain((coarse.node_size != finest.node_size).then_some(coarse))
    {
        programs.extend([
            shape.program::<S>(kernel_file!("solve/multigrid/aggregates.cu")),
            shape.program::<S>(kernel_file!("solve/multigrid/tentative.cu")),
            shape.program::<S>(kernel_file!("solve/multigrid/prolongator.cu")),
            kernel_file!("solve/multigrid/smoother.cu")
                .scalar::<S>()
                .define("NODE_SIZE", shape.node_size),
        ]);
    }
    programs
}

/// None if the level does not coarsen. Collective.
fn aggregated<S: Scalar>(
    a: &CrsMatrix<S>,
    rows: &Rows<S>,
    nodes: &Nodes,
    shape: Shape,
    guide: Guide<'_, S>,
    smoother: &Smoother<S>,
    watch: &mut Stopwatch,
) -> Result<Option<Next<'static, S>>> {
    let (mut null_space, strength) = match guide {
        Guide::Inherited(null_space, strength) => (null_space, strength),
        Guide::Given(given) | Guide::FirstLevel(_, given) => (
            tentative::starting_space(rows, given, shape)?,
            Strength {
                threshold: THRESHOLDS[usize::from(nodes.size > 1)],
                components: nodes.size.min(shape.vectors),
            },
        ),
    };
    if shape.is_scalar() {
        let own = std::mem::replace(&mut null_space, nodes.comm().agree(nodes.room(1))?);
        nodes.share(null_space.copy_from(0, &own, 0..own.len()), &mut null_space, 1)?;
    }
    watch.lap("near-null space");
    let (diagonal, row_sizes, null_space) =
        (rows.diagonal.values(), rows.sizes.values(), &null_space);
    let fine = Fine { a, nodes, diagonal, row_sizes, null_space, shape };
    let couplings = Couplings { nodes, grades: &aggregates::grades(&fine, strength)?, shape };
    watch.lap("strength");
    let aggregates = aggregates::find(couplings)?;
    watch.lap("aggregates");
    let Some(aggregates) = aggregates else { return Ok(None) };
    let (tentative, coarse_space) = tentative::fit(&fine, &aggregates)?;
    watch.lap("tentative");
    let prolongator = prolongator::smoothed(&fine, couplings, tentative, smoother)?;
    let strength = Strength { threshold: strength.threshold / 2.0, ..strength };
    Ok(Some((prolongator, shape.vectors, Guide::Inherited(coarse_space, strength))))
}

/// The user's prolongator, with zeros where `a` has nothing but a diagonal entry. Coarse levels leave
/// those rows to the smoother. Collective.
fn without_fixed_rows<S: Scalar>(
    a: &CrsMatrix<S>,
    rows: &Rows<S>,
    given: &CrsMatrix<S>,
) -> Result<CrsMatrix<S>> {
    let (map, device) = (a.graph().row_map(), a.device());
    let factors = tentative::starting_space(rows, None, Shape::SCALAR)?;
    let scaled = || {
        map.check_is("Multigrid", "the row map", "the prolongator", given.graph().row_map())?;
        let range = given.graph().range_map();
        map.check_is("Multigrid", "the row map", "the prolongator's range", range)?;
        device.check_holds("Multigrid", "the prolongator", given.values())?;
        let mut copy = given.try_clone()?;
        copy.left_scale(&Vector::from_buffer(map, 1, factors, device)?).map(|()| copy)
    };
    map.comm().agree(scaled())
}
