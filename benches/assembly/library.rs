//! sparsemble itself, through its public API.

use sparsemble::{
    Assembler, Buffer, CellFunction, Cells, CrsGraph, CrsMatrix, Fill, Offset, Result, Vector,
};

use crate::case::{Case, Record};
use crate::check::{Source, probe};
use crate::gpu::{TETRAHEDRON, kernel_file};
use crate::options::Phase;
use crate::stopwatch::Cost;
use crate::{forms, laplace, sum_into};

/// Every method is collective.
pub struct Library<'a> {
    case: &'a Case<'a>,
    assembler: Assembler,
    matrix: CrsMatrix<f64>,
}

impl<'a> Library<'a> {
    pub fn new(case: &'a Case<'a>) -> Result<Self> {
        let assembler = set_up(case, Connectivity::new(case)?)?;
        Ok(Self { case, matrix: CrsMatrix::zeros(assembler.graph())?, assembler })
    }

    pub fn graph(&self) -> &CrsGraph {
        self.assembler.graph()
    }

    /// After the phase `Spmv`, it holds the sum of the stored cell matrices.
    pub fn matrix(&self) -> &CrsMatrix<f64> {
        &self.matrix
    }

    pub fn measure(&mut self, phase: Phase) -> Result<()> {
        let case = self.case;
        // What an earlier phase left must not pass for this one's result.
        self.matrix.fill(f64::NAN)?;
        let (cost, variant) = match phase {
            Phase::Setup => (self.setup()?, "Assembler::new".into()),
            Phase::FirstFill => (self.first_fill()?, "Assembler::new, assemble_stored".into()),
            Phase::Refill => (self.refill()?, "assemble_stored".into()),
            Phase::Closure => (self.closure()?, "assemble".into()),
            Phase::StockForm => (forms::stock(case)?, "Space::assemble".into()),
            Phase::UserForm => (forms::users(case)?, "Integral".into()),
            Phase::Tangent => (forms::tangent(case)?, "Integral".into()),
            Phase::Fused if case.device.is_cuda() => (self.fused_on_gpu()?, "assemble_cuda".into()),
            Phase::Fused => (self.fused_on_host()?, "assemble".into()),
            Phase::Spmv => (self.spmv()?, "apply".into()),
            Phase::RowsLocal | Phase::RowsGlobal => {
                let measured = sum_into::measure(case, &mut self.matrix, phase)?;
                check(case, &self.matrix, Source::Stored)?;
                measured
            }
        };
        let total = |count: usize| case.comm.all_reduce(count as u64, |a, b| a + b);
        let counts = [
            ("entries", self.graph().global_entries()),
            ("contributions", total(case.workload.contributions.len())),
            ("plan_bytes", total(self.assembler.plan_bytes())),
        ];
        let (implementation, variant) = ("sparsemble", &variant);
        case.report(Record { phase, implementation, variant, cost, counts: &counts });
        Ok(())
    }

    fn setup(&self) -> Result<Cost> {
        let case = self.case;
        let connectivity = || Connectivity::new(case);
        let (cost, assembler) =
            case.stopwatch.median_with(connectivity, |ids| set_up(case, ids))?;
        check(case, &filled(case, &assembler)?, Source::Stored).map(|()| cost)
    }

    fn first_fill(&self) -> Result<Cost> {
        let case = self.case;
        let connectivity = || case.cell_matrices().and_then(|_| Connectivity::new(case));
        let (cost, (matrix, _)) = case.stopwatch.median_with(connectivity, |ids| {
            let assembler = set_up(case, ids)?;
            Ok((filled(case, &assembler)?, assembler))
        })?;
        check(case, &matrix, Source::Stored).map(|()| cost)
    }

    fn refill(&mut self) -> Result<Cost> {
        let Self { case, assembler, matrix } = self;
        let cost = case.stopwatch.median(|| refill(case, assembler, matrix))?;
        check(case, matrix, Source::Stored).map(|()| cost)
    }

    fn closure(&mut self) -> Result<Cost> {
        let Self { case, assembler, matrix } = self;
        let cost = case
            .stopwatch
            .median(|| assembler.assemble(&mut *matrix, |_, ke: &mut [f64]| ke.fill(1.0)))?;
        check(case, matrix, Source::Ones).map(|()| cost)
    }

    fn fused_on_host(&mut self) -> Result<Cost> {
        let Self { case, assembler, matrix } = self;
        let part = &case.workload.part;
        let (cells, points) = (part.cell_nodes().as_chunks().0, &part.mesh.points[..]);
        let cost = case.stopwatch.median(|| {
            assembler.assemble(&mut *matrix, |cell, ke: &mut [f64]| {
                laplace::tetrahedron(&cells[cell.index()], points, ke)
            })
        })?;
        check(case, matrix, Source::Laplace).map(|()| cost)
    }

    fn fused_on_gpu(&mut self) -> Result<Cost> {
        let Self { case, assembler, matrix } = self;
        let (name, source) = kernel_file!("laplace_cell.cu");
        let source = [TETRAHEDRON.1, source].concat();
        let function = CellFunction::new(name, &source);
        let (nodes, points) = (case.unknowns()?, case.points()?);
        // SAFETY: the function reads four nodes of each cell, and their points.
        let cost = case.stopwatch.median(|| unsafe {
            assembler.assemble_cuda(&mut *matrix, Fill::Overwrite, &function, &[nodes, points])
        })?;
        check(case, matrix, Source::Laplace).map(|()| cost)
    }

    fn spmv(&mut self) -> Result<Cost> {
        let Self { case, assembler, matrix } = self;
        refill(case, assembler, matrix)?;
        let (x, mut y) = operands(case, matrix.graph())?;
        let cost = case.stopwatch.median(|| matrix.apply(&x, &mut y))?;
        case.check(Source::Stored, y.values()).map(|()| cost)
    }
}

/// What a set-up consumes. There are no offsets if the cells have one size.
struct Connectivity {
    offsets: Vec<Offset>,
    unknowns: Buffer<u64>,
}

impl Connectivity {
    fn new(case: &Case) -> Result<Self> {
        let starts =
            if case.workload.cell_size().is_some() { &[][..] } else { &case.workload.starts };
        Ok(Self {
            offsets: starts.iter().map(|&start| start as Offset).collect(),
            unknowns: case.connectivity()?,
        })
    }
}

fn set_up(case: &Case, Connectivity { offsets, unknowns }: Connectivity) -> Result<Assembler> {
    let cells = match case.workload.cell_size() {
        Some(size) => Cells::uniform(size, unknowns),
        None => Cells::ragged(offsets, unknowns),
    };
    Assembler::new(case.comm, &cells?, case.device)
}

fn refill(case: &Case, assembler: &Assembler, matrix: &mut CrsMatrix<f64>) -> Result<()> {
    assembler.assemble_stored(matrix, Fill::Overwrite, case.cell_matrices()?)
}

fn filled(case: &Case, assembler: &Assembler) -> Result<CrsMatrix<f64>> {
    let mut matrix = CrsMatrix::zeros(assembler.graph())?;
    refill(case, assembler, &mut matrix).map(|()| matrix)
}

/// The probe, and a vector for the product.
fn operands(case: &Case, graph: &CrsGraph) -> Result<(Vector<f64>, Vector<f64>)> {
    let x = Vector::from_fn(graph.domain_map(), case.device, probe)?;
    Ok((x, Vector::zeros(graph.range_map(), case.device)?))
}

fn check(case: &Case, matrix: &CrsMatrix<f64>, source: Source) -> Result<()> {
    let (x, mut y) = operands(case, matrix.graph())?;
    matrix.apply(&x, &mut y)?;
    case.check(source, y.values())
}
