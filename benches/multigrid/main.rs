//! Times multigrid's set-up, update and cycle, and CG with it. It prints one line of JSON for each.

mod memory;
mod workload;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use memory::Gauge;
use serde_json::json;
use sparsemble::solve::{Options, Preconditioner, cg};
use sparsemble::{Comm, CrsMatrix, Device, Result};
use workload::{System, Workload};

const TOLERANCE: f64 = 1e-8;

#[derive(Parser)]
#[command(args_override_self = true)]
struct Arguments {
    /// hex, hex-blocks, stretched, tet, elastic or plate, each also as NAME:SIDE; gmsh, tet10 or bracket
    #[arg(long, action = clap::ArgAction::Set, value_delimiter = ',', default_value = "hex,tet,elastic,bracket")]
    workloads: Vec<Workload>,
    #[arg(long, value_enum, default_value_t = Target::Host)]
    device: Target,
    /// Threads of each rank [default: its share of the cores]
    #[arg(long)]
    threads: Option<usize>,
    /// Run this many ranks in this process, without MPI
    #[arg(long)]
    ranks: Option<usize>,
    /// The Gmsh file of gmsh and tet10
    #[arg(long, value_name = "FILE")]
    mesh: Option<PathBuf>,
    /// Runs of each phase, of which the fastest counts; on a GPU the first compiles
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    samples: u32,
    /// Also print the times by level and phase, to standard error
    #[arg(long)]
    levels: bool,
    /// Also write the systems there, for peers/multigrid.py
    #[arg(long, value_name = "FOLDER")]
    export: Option<PathBuf>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Target {
    Host,
    Cuda,
}

/// What one run cost. Each figure is the largest among the ranks.
#[derive(Clone, Copy)]
struct Cost {
    ms: f64,
    messages: u64,
    message_bytes: u64,
    /// The memory in use afterwards, and the most meanwhile.
    in_matrices: [f64; 2],
}

/// Collective.
fn measure<T>(gauge: &Gauge, work: impl FnOnce() -> Result<T>) -> Result<(Cost, T)> {
    let Gauge { comm, device, .. } = gauge;
    gauge.take()?;
    let (before, start) = (comm.traffic(), Instant::now());
    let output = work()?;
    device.synchronize()?;
    let (ms, after, in_matrices) = (milliseconds(start.elapsed()), comm.traffic(), gauge.take()?);
    let cost = Cost {
        ms: comm.all_reduce(ms, f64::max),
        messages: comm.all_reduce(after.messages - before.messages, u64::max),
        message_bytes: comm.all_reduce(after.bytes - before.bytes, u64::max),
        in_matrices,
    };
    Ok((cost, output))
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

/// Rows, entries and the cost of a product with a vector.
type Level = (u64, u64, Cost);

/// One set-up, solve, cycle and update.
struct Sample {
    costs: [Cost; PHASES.len()],
    iterations: usize,
    levels: Vec<Level>,
    /// Of the set-up, and of the update.
    timings: [Vec<(usize, &'static str, Duration)>; 2],
}

const PHASES: [&str; 4] =
    ["multigrid-setup", "multigrid-solve", "multigrid-cycle", "multigrid-update"];

/// Collective.
fn sample(System { space, a, b }: &System, is_one_process: bool) -> Result<Sample> {
    // The copy's graph has none of the plans that earlier samples have left.
    let (copy, mut x) = (a.to_device(space.device())?, space.vector()?);
    let gauge = &Gauge::new(a, is_one_process)?;
    let (setup, mut multigrid) = measure(gauge, || space.multigrid(copy))?;
    let options = Options::default().tolerance_or_rounding(TOLERANCE);
    let (solve, end) = measure(gauge, || cg(multigrid.matrix(), &multigrid, b, &mut x, options))?;
    let (cycle, ()) = measure(gauge, || multigrid.apply(b, &mut x))?;
    let of_setup = multigrid.timings().to_vec();
    let (update, ()) = measure(gauge, || multigrid.update(|_| Ok(())))?;
    Ok(Sample {
        costs: [setup, solve, cycle, update],
        iterations: end.iterations,
        levels: multigrid.matrices().map(|a| level(gauge, a)).collect::<Result<_>>()?,
        timings: [of_setup, multigrid.timings().to_vec()],
    })
}

/// Collective.
fn level(gauge: &Gauge, a: &CrsMatrix<f64>) -> Result<Level> {
    let (rows, x, mut y) = (a.graph().row_map(), a.diagonal()?, a.diagonal()?);
    let (product, ()) = measure(gauge, || a.apply(&x, &mut y))?;
    Ok((rows.global_len(), a.graph().global_entries(), product))
}

fn least(times: impl Iterator<Item = f64>) -> f64 {
    times.fold(f64::INFINITY, f64::min)
}

fn report(name: &str, System { space, a, .. }: &System, samples: &[Sample]) {
    let (graph, last) = (a.graph(), &samples[samples.len() - 1]);
    let all_entries: u64 = last.levels.iter().map(|level| level.1).sum();
    for (k, phase) in PHASES.into_iter().enumerate() {
        let Cost { messages, message_bytes, in_matrices: [kept, peak], .. } = last.costs[k];
        let line = json!({
            "workload": name, "device": if space.device().is_cuda() { "cuda" } else { "host" },
            "ranks": space.mesh().comm().size(), "threads": space.device().threads(),
            "phase": phase, "implementation": "sparsemble",
            "ms": least(samples.iter().map(|sample| sample.costs[k].ms)),
            "cells": space.mesh().global_cells(), "iterations": last.iterations,
            "complexity": all_entries as f64 / graph.global_entries() as f64,
            "kept_in_matrices": kept, "peak_in_matrices": peak,
            "messages": messages, "message_bytes": message_bytes,
            "product_messages": Vec::from_iter(last.levels.iter().map(|level| level.2.messages)),
        });
        println!("{line}");
    }
}

/// A table for the set-up and one for the update, with the least time that each phase took.
fn print_levels(name: &str, samples: &[Sample]) {
    let levels = &samples[0].levels;
    let row = |label: &str, cell: &dyn Fn(usize) -> String| {
        let cells: String = (0..levels.len()).map(|level| format!("{:>11}", cell(level))).collect();
        eprintln!("{label:<24}{cells}");
    };
    row(name, &|level| format!("level {level}"));
    row("rows", &|level| levels[level].0.to_string());
    row("entries", &|level| levels[level].1.to_string());
    row("product, ms", &|level| {
        format!("{:.3}", least(samples.iter().map(|s| s.levels[level].2.ms)))
    });
    for (k, title) in ["set-up", "update"].into_iter().enumerate() {
        let (laps, mut printed) = (&samples[0].timings[k], Vec::new());
        for &(_, phase, _) in laps {
            if !printed.contains(&phase) {
                printed.push(phase);
                row(&format!("{title}: {phase}"), &|level| {
                    let lap = laps.iter().position(|lap| (lap.0, lap.1) == (level, phase));
                    let times =
                        |lap: usize| samples.iter().map(move |s| milliseconds(s.timings[k][lap].2));
                    lap.map_or(String::new(), |lap| format!("{:.2}", least(times(lap))))
                });
            }
        }
    }
    let before = |sample: &Sample| {
        sample.costs[0].ms - milliseconds(sample.timings[0].iter().map(|lap| lap.2).sum())
    };
    eprintln!("{:<24}{:>11.2}\n", "set-up: in the space", least(samples.iter().map(before)));
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let work = |comm: &Comm| {
        let is_cuda = arguments.device == Target::Cuda;
        let mut device = if is_cuda { Device::cuda(comm)? } else { Device::host(comm)? };
        if let Some(threads) = arguments.threads {
            device = device.with_threads(threads)?;
        }
        for workload in &arguments.workloads {
            let system = workload.system(comm, &device, arguments.mesh.as_deref())?;
            let samples =
                (0..arguments.samples).map(|_| sample(&system, arguments.ranks.is_some()));
            let samples = samples.collect::<Result<Vec<_>>>()?;
            if comm.rank() == 0 {
                report(&workload.name, &system, &samples);
                if arguments.levels {
                    print_levels(&workload.name, &samples);
                }
            }
            if let Some(folder) = &arguments.export {
                system.export(folder, &workload.name)?;
            }
        }
        Ok(())
    };
    match arguments.ranks {
        Some(ranks) => sparsemble::run_in_process(ranks, work).map(drop),
        None => sparsemble::run(work),
    }
}
