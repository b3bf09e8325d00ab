//! Times `PᵀAP` and its parts with a prolongator of smoothed aggregation, on one rank. Prints one
//! line of JSON for each time. `peers/products.py` does the same with PETSc and cuSPARSE.

mod prolongator;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::{Parser, ValueEnum};
use serde_json::{Value, json};
use sparsemble::fem::{Form, Material, Mesh, Order, Shape, Space};
use sparsemble::{Comm, CrsMatrix, Device, GalerkinProduct, MatrixProduct, Op, Vector};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Arguments {
    #[arg(value_enum)]
    problem: Problem,
    /// Cells along a side of the box
    #[arg(value_parser = clap::value_parser!(u32).range(2..1000))]
    size: u32,
    #[arg(long, value_enum, default_value_t = Target::Host)]
    device: Target,
    #[arg(long)]
    threads: Option<usize>,
    /// Timed runs after the warm-up; the fastest counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// The scratch budget in MiB
    #[arg(long)]
    scratch: Option<usize>,
    /// Also times the transpose, the two single products and a sum
    #[arg(long)]
    parts: bool,
    /// A folder to write A and P to, for peers/products.py
    #[arg(long)]
    export: Option<PathBuf>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Problem {
    Scalar,
    Elastic,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Target {
    Host,
    Cuda,
}

/// The processor time of this process, which other work on the machine hardly changes.
fn cpu_milliseconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only writes the time.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 * 1e-6
}

struct Bench {
    /// What all lines have in common.
    setting: Value,
    device: Device,
    repeats: u32,
}

impl Bench {
    /// Prints the time of `work`, and returns its last result.
    fn time<T>(&self, phase: &str, mut work: impl FnMut() -> sparsemble::Result<T>) -> Result<T> {
        let (mut result, mut least) = (work()?, f64::INFINITY);
        let (mut peak, mut least_cpu) = (None, f64::INFINITY);
        for _ in 0..self.repeats {
            drop(result);
            let before = self.device.take_memory_use()?;
            let (cpu_start, start) = (cpu_milliseconds(), Instant::now());
            result = work()?;
            self.device.synchronize()?;
            least = least.min(start.elapsed().as_secs_f64() * 1e3);
            least_cpu = least_cpu.min(cpu_milliseconds() - cpu_start);
            peak = self
                .device
                .take_memory_use()?
                .zip(before)
                .map(|(after, before)| after.peak - before.now);
        }
        let mut line = self.setting.clone();
        let measured = json!({
            "phase": phase, "implementation": "sparsemble", "ms": least, "cpu_ms": least_cpu, "peak_gpu_bytes": peak,
        });
        line.as_object_mut()
            .expect("it is one")
            .extend(measured.as_object().cloned().unwrap_or_default());
        println!("{line}");
        Ok(result)
    }

    fn product(
        &self,
        what: &str,
        a: &CrsMatrix<f64>,
        b: &CrsMatrix<f64>,
    ) -> Result<CrsMatrix<f64>> {
        let plan = self.time(&format!("{what}-plan"), || {
            MatrixProduct::new(Op::Plain, a.graph(), b.graph())
        })?;
        let mut c = CrsMatrix::zeros(plan.graph())?;
        self.time(&format!("{what}-repeated"), || plan.multiply(a, b, &mut c)).map(|()| c)
    }

    fn parts(
        &self,
        a: &CrsMatrix<f64>,
        p: &CrsMatrix<f64>,
        galerkin: &CrsMatrix<f64>,
    ) -> Result<()> {
        let (r, ap) = (self.time("transpose", || p.transpose())?, self.product("ap", a, p)?);
        let rap = self.product("rap", &r, &ap)?;
        assert!(rap.values().to_vec()? == galerkin.values().to_vec()?, "the two ways differ");
        let mut sum = CrsMatrix::zeros(&self.time("sum-plan", || ap.graph().union(p.graph()))?)?;
        self.time("sum-repeated", || sum.assign_sum(1.0, &ap, 1.0, p))
    }
}

/// Checks `c` against the products of its factors with a vector.
fn check(a: &CrsMatrix<f64>, p: &CrsMatrix<f64>, c: &CrsMatrix<f64>) -> Result<()> {
    let (fine, coarse, device) = (a.graph().row_map(), c.graph().row_map(), a.device());
    let x = Vector::from_fn(coarse, device, |id| (id as f64).sin())?;
    let (mut px, mut apx, mut y) =
        (Vector::zeros(fine, device)?, Vector::zeros(fine, device)?, x.try_clone()?);
    p.apply(&x, &mut px)?;
    a.apply(&px, &mut apx)?;
    c.apply(&x, &mut y)?;
    let size = y.norm_2()?;
    p.apply_general(Op::Transpose, 1.0, &apx, -1.0, &mut y)?;
    assert!(y.norm_2()? <= 1e-12 * size, "the product is wrong");
    Ok(())
}

fn export(folder: &Path, name: &str, matrix: &CrsMatrix<f64>) -> Result<()> {
    let write = |part: &str, bytes: &[u8]| fs::write(folder.join(format!("{name}.{part}")), bytes);
    write("offsets", bytemuck::cast_slice(&matrix.graph().offsets().host()?))?;
    write("columns", bytemuck::cast_slice(&matrix.graph().columns().host()?))?;
    Ok(write("values", bytemuck::cast_slice(&matrix.values().host()?))?)
}

fn main() -> Result<()> {
    let (arguments, comm) = (Arguments::parse(), &Comm::serial());
    let mut device =
        if arguments.device == Target::Cuda { Device::cuda(comm)? } else { Device::host(comm)? };
    if let Some(threads) = arguments.threads {
        device = device.with_threads(threads)?;
    }
    if let Some(mebibytes) = arguments.scratch {
        device = device.with_scratch_budget(mebibytes << 20);
    }
    let mesh =
        Mesh::unit_box(comm, Shape::Hexahedron, &[arguments.size as usize; 3], Order::First)?;
    let (name, space, form) = match arguments.problem {
        Problem::Scalar => ("scalar", Space::scalar(&mesh, &device)?, Form::Diffusion(1.0.into())),
        Problem::Elastic => {
            let material = Material::new(1.0, 0.3)?;
            ("elastic", Space::displacement(&mesh, &device)?, Form::Elasticity(material.into()))
        }
    };
    let a = space.matrix(&form)?;
    let p = prolongator::smoothed(&a, space.components(), &space.near_null_space()?)?;
    let setting = json!({
        "workload": name, "cells": arguments.size.pow(3), "ranks": 1, "threads": device.threads(),
        "device": if device.is_cuda() { "cuda" } else { "host" },
    });
    let bench = Bench { setting, device, repeats: arguments.repeats };

    let (plan, mut c) = bench.time("galerkin-first", || {
        let plan = GalerkinProduct::new(a.graph(), p.graph())?;
        let mut c = CrsMatrix::zeros(plan.graph())?;
        plan.multiply(&a, &p, &mut c).map(|()| (plan, c))
    })?;
    bench.time("galerkin-repeated", || plan.multiply(&a, &p, &mut c))?;
    check(&a, &p, &c)?;
    if arguments.parts {
        bench.parts(&a, &p, &c)?;
    }
    if let Some(folder) = &arguments.export {
        let summary = json!({
            "setting": bench.setting, "block_sizes": [space.components(), space.near_null_space()?.columns()],
            "rows": a.graph().row_map().len(), "coarse_rows": c.graph().row_map().len(), "norm": c.norm_frobenius()?,
        });
        fs::create_dir_all(folder)?;
        fs::write(folder.join("summary.json"), summary.to_string())?;
        export(folder, "a", &a)?;
        export(folder, "p", &p)?;
    }
    Ok(())
}
