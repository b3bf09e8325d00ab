//! Times sparsemble on the standard workloads, beside the floor and the GPU baselines, and checks
//! every result. `scripts/bench` adds the other libraries and makes the tables; for one case, try
//!
//! ```text
//! cargo bench -- --workloads tet --phases setup,refill --device host --threads 4
//! ```

mod case;
mod check;
mod export;
mod floor;
mod forms;
mod gpu;
#[path = "../../examples/hyperelastic.rs"]
#[allow(dead_code)]
mod hyperelastic;
mod laplace;
mod library;
mod mesh;
mod options;
mod partition;
mod stopwatch;
mod sum_into;
mod workload;

use clap::Parser;
use sparsemble::{Comm, Device, Error, ErrorKind, Result};

use crate::case::Case;
use crate::library::Library;
use crate::options::{DeviceChoice, Options, Phase};
use crate::workload::Workload;

fn main() -> Result<()> {
    let options = Options::parse();
    match options.ranks {
        None => sparsemble::run(|comm| run(comm, &options)),
        Some(ranks) => sparsemble::run_in_process(ranks, |comm| run(comm, &options)).map(drop),
    }
}

fn run(comm: &Comm, options: &Options) -> Result<()> {
    let device = open_device(comm, options)?;
    let mut failures = 0;
    // A long run on borrowed hardware should not lose all its results to one failure.
    let mut carry_on = |what: String, result| {
        if let Err(error) = comm.agree(result) {
            failures += 1;
            if comm.rank() == 0 {
                eprintln!("{what} failed: {error}");
            }
        }
    };
    for &name in &options.workloads {
        let workload = Workload::new(name, comm, device.is_cuda(), options)?;
        let case = Case::new(comm, &device, &workload, options);
        let mut library = Library::new(&case)?;
        if let Some(folder) = &options.export {
            comm.agree(export::write(&case, library.graph(), folder))?;
        }
        for &phase in &options.phases {
            let applies = match phase {
                Phase::Fused => workload.is_tetrahedral(),
                Phase::StockForm | Phase::UserForm => name.has_stock_form(),
                Phase::Tangent => name.has_stock_form() && name.is_elastic(),
                _ => true,
            };
            if !applies {
                continue;
            }
            carry_on(format!("{name}: {phase}"), library.measure(phase));
            carry_on(
                format!("{name}: the baselines of {phase}"),
                baselines(&case, &library, phase),
            );
        }
    }
    if failures > 0 {
        return comm.agree(Err(failure(format!("{failures} measurements failed"))));
    }
    Ok(())
}

fn baselines(case: &Case, library: &Library, phase: Phase) -> Result<()> {
    if case.options.no_baselines {
        return Ok(());
    }
    if phase == Phase::Refill {
        floor::measure(case, library.graph())?;
    }
    if case.device.is_cuda() && case.comm.size() == 1 {
        gpu::measure(case, library.matrix(), phase)?;
    }
    Ok(())
}

fn open_device(comm: &Comm, options: &Options) -> Result<Device> {
    let device = match options.device {
        DeviceChoice::Auto => Device::auto(comm),
        DeviceChoice::Host => Device::host(comm),
        DeviceChoice::Cuda => Device::cuda(comm),
    }?;
    let device = device.with_threads(options.threads.unwrap_or(device.threads()))?;
    if comm.rank() == 0 {
        eprintln!("device: {device}, ranks: {}, threads: {}", comm.size(), device.threads());
    }
    Ok(device)
}

fn failure(message: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidInput, message.to_string())
}
