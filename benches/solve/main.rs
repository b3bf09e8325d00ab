//! Times dot products, products and CG iterations, and prints one line of JSON for each.

mod cublas;
mod direct;

use std::path::PathBuf;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use serde_json::{Value, json};
use sparsemble::fem::{Constraints, Form, Material, Mesh, Order, Place, Shape, Space};
use sparsemble::solve::{Jacobi, Options, cg};
use sparsemble::{Comm, CrsMatrix, Device, Op, Result, Vector, io};

/// The columns of the vector in the product that has several.
const COLUMNS: usize = 4;
/// Products are timed in runs of this many, so that a short one is not mostly the wait for it.
const PRODUCTS_IN_A_ROW: usize = 10;

#[derive(Parser)]
struct Arguments {
    #[arg(long, value_enum, default_value_t = Target::Host)]
    device: Target,
    /// Cells along a side of the box; half as many for elasticity [default: 200 on the GPU, else 80]
    #[arg(long, value_parser = clap::value_parser!(u32).range(4..))]
    size: Option<u32>,
    #[arg(long)]
    threads: Option<usize>,
    /// Timed runs after the warm-up
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// The mesh of the small problem, whose iterations are mostly latency on a GPU
    #[arg(long, default_value = "examples/meshes/bracket.msh")]
    bracket: PathBuf,
    /// A cuBLAS library, such as libcublas.so.12, whose dot product is timed too
    #[arg(long)]
    cublas: Option<PathBuf>,
    /// Time only a factorization, beside `splu` in a Python that has SciPy
    #[arg(long, value_name = "PYTHON")]
    splu: Option<PathBuf>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Target {
    Host,
    Cuda,
}

struct Bench<'a> {
    comm: &'a Comm,
    device: &'a Device,
    arguments: &'a Arguments,
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

impl Bench<'_> {
    /// The median of the slowest rank's times, in microseconds.
    fn time(&self, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
        work()?;
        let once = |_| {
            self.device.synchronize()?;
            self.comm.barrier();
            let start = Instant::now();
            work()?;
            self.device.synchronize()?;
            Ok(self.comm.all_reduce(start.elapsed().as_secs_f64() * 1e6, f64::max))
        };
        (0..self.arguments.repeats).map(once).collect::<Result<_>>().map(median)
    }

    fn report(&self, problem: &str, what: &str, microseconds: f64, more: Value) {
        let (device, ranks) = (self.device.to_string(), self.comm.size());
        let mut line = json!({
            "problem": problem, "what": what, "microseconds": microseconds,
            "device": device, "ranks": ranks,
        });
        line.as_object_mut()
            .expect("it is one")
            .extend(more.as_object().cloned().unwrap_or_default());
        if self.comm.rank() == 0 {
            println!("{line}");
        }
    }

    fn dot(&self, problem: &str, x: &Vector<f64>, y: &Vector<f64>) -> Result<()> {
        let (dot, ours) = (x.dot(y)?, self.time(|| x.dot(y).map(drop))?);
        self.report(problem, "dot", ours, json!({ "length": x.map().global_len() }));
        if let Some(path) = &self.arguments.cublas {
            let cublas = cublas::Cublas::open(path, self.device)?;
            let difference = self.comm.all_reduce(cublas.dot(x, y)?, |a, b| a + b) - dot;
            assert!(difference.abs() <= 1e-10 * x.norm_2()? * y.norm_2()?, "the dots differ");
            let theirs = self.time(|| cublas.dot(x, y).map(drop))?;
            self.report(
                problem,
                "cublas dot",
                theirs,
                json!({ "ours_over_theirs": ours / theirs }),
            );
        }
        Ok(())
    }

    fn product(&self, a: &CrsMatrix<f64>, op: Op, columns: usize) -> Result<f64> {
        let mut x = Vector::with_columns(a.graph().row_map(), columns, self.device)?;
        x.fill(1.0)?;
        let mut y = x.try_clone()?;
        let run =
            || (0..PRODUCTS_IN_A_ROW).try_for_each(|_| a.apply_general(op, 1.0, &x, 0.0, &mut y));
        Ok(self.time(run)? / PRODUCTS_IN_A_ROW as f64)
    }

    /// Solves with a constant load, and with `held` fixed at zero.
    fn problem(&self, name: &str, space: &Space, form: &Form, held: Place<'_>) -> Result<()> {
        let (mut a, mut b, mut fixed) =
            (space.matrix(form)?, space.vector()?, Constraints::new(space));
        space.add_load(&mut b, Place::Domain, &vec![1.0; space.components()])?;
        (0..space.components()).try_for_each(|component| fixed.fix(held, component, |_| 0.0))?;
        let mut x = fixed.apply(&mut a, &mut b)?;

        let product = self.product(&a, Op::Plain, 1)?;
        let size =
            json!({ "rows": space.map().global_len(), "entries": a.graph().global_entries() });
        self.report(name, "product", product, size);
        for (what, op, columns) in
            [("columns", Op::Plain, COLUMNS), ("transposed", Op::Transpose, 1)]
        {
            let time = self.product(&a, op, columns)?;
            self.report(
                name,
                what,
                time,
                json!({ "columns": columns, "in_products": time / product }),
            );
        }

        // The first solve, which is a short one, compiles the kernels.
        let (jacobi, mut ticks) = (Jacobi::new(&a)?, Vec::new());
        cg(&a, &jacobi, &b, &mut x.try_clone()?, Options::default().tolerance(0.9))?;
        let start = Instant::now();
        let options =
            Options::default().monitor(|_| ticks.push(start.elapsed().as_secs_f64() * 1e6));
        let end = cg(&a, &jacobi, &b, &mut x, options)?;
        let whole = start.elapsed().as_secs_f64() * 1e6;
        let iteration = median(ticks.windows(2).map(|pair| pair[1] - pair[0]).collect());
        self.report(name, "cg iteration", iteration, json!({ "in_products": iteration / product }));
        let outside = 1.0 - (ticks[ticks.len() - 1] - ticks[0] + iteration) / whole;
        let summary = json!({
            "iterations": end.iterations, "share_outside_iterations": outside,
            "norm_bits": format!("{:016x}", x.norm_2()?.to_bits()),
        });
        self.report(name, "cg solve", whole, summary);
        self.dot(name, &x, &b)
    }
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    sparsemble::run(|comm| {
        let is_cuda = arguments.device == Target::Cuda;
        let mut device = if is_cuda { Device::cuda(comm)? } else { Device::host(comm)? };
        if let Some(threads) = arguments.threads {
            device = device.with_threads(threads)?;
        }
        let bench = Bench { comm, device: &device, arguments: &arguments };
        if let Some(python) = &arguments.splu {
            return bench.against_splu(python);
        }
        let size = arguments.size.unwrap_or(if is_cuda { 200 } else { 80 }) as usize;
        let cube = |size| Mesh::unit_box(comm, Shape::Hexahedron, &[size; 3], Order::First);
        let steel = Form::Elasticity(Material::new(210e3, 0.3)?.into());

        let (space, laplace) = (Space::scalar(&cube(size)?, &device)?, Form::Diffusion(1.0.into()));
        bench.problem(&format!("box:hex:{size}"), &space, &laplace, Place::Boundary)?;
        let space = Space::displacement(&cube(size / 2)?, &device)?;
        bench.problem(&format!("elastic box:hex:{}", size / 2), &space, &steel, Place::Boundary)?;
        let bracket = io::read_gmsh(comm, &arguments.bracket, Some(Order::Second), &device)?;
        bench.problem("bracket", &Space::displacement(&bracket, &device)?, &steel, "bolts".into())
    })
}
