//! The command line: arguments and printing around the library.

mod args;
mod assemble;
mod input;
mod inspect;
mod krylov;
mod modes;
mod problem;
mod report;
mod solve;
mod status;
mod values;

use std::io::{Write, stderr};
use std::process::ExitCode;

use args::{Arguments, Command, DeviceChoice};
use clap::Parser;
use report::Report;
use sparsemble::{Comm, Device, Error, ErrorKind, Result};

fn main() -> ExitCode {
    // Like other Unix programs, end quietly when the reader of a pipe has left.
    #[cfg(unix)]
    // SAFETY: this installs no handler, and no other thread runs yet.
    unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
    }
    sparsemble::run(run).unwrap_or_else(|error| {
        print_error(&error);
        ExitCode::FAILURE
    })
}

/// Unlike `eprintln!`, this does not panic when standard error cannot be written.
fn print_error(error: &Error) {
    writeln!(stderr(), "error: {error}").ok();
}

/// Rank 0 alone prints what all ranks know. Any other error is returned, which ends the job.
fn run(comm: &Comm) -> Result<ExitCode> {
    let speaks = comm.rank() == 0;
    let status = match Arguments::try_parse() {
        Ok(arguments) => match execute(comm, &arguments) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) if error.is_shared() => {
                if speaks {
                    print_error(&error);
                }
                ExitCode::FAILURE
            }
            Err(error) => return Err(error),
        },
        Err(usage) => {
            // Help that cannot be printed is a failure too.
            let is_lost = speaks && usage.print().is_err();
            ExitCode::from((usage.exit_code() as u8).max(is_lost.into()))
        }
    };
    // The launcher stops all ranks when one fails, so none may exit before rank 0 has printed the
    // error.
    comm.barrier();
    Ok(status)
}

fn execute(comm: &Comm, arguments: &Arguments) -> Result<()> {
    let device = match (arguments.device, &arguments.command) {
        (DeviceChoice::Host, _) | (DeviceChoice::Auto, Command::Inspect(_)) => Device::host(comm)?,
        (DeviceChoice::Auto, _) => Device::auto(comm)?,
        (DeviceChoice::Cuda, _) => Device::cuda(comm)?,
    };
    let device = match arguments.threads {
        Some(threads) => comm.agree(device.with_threads(threads.get()))?,
        None => device,
    };
    let mut report = Report::new(comm, &device);
    match &arguments.command {
        Command::Assemble(options) => assemble::run(options, &mut report)?,
        Command::Solve(options) => solve::run(options, &mut report)?,
        Command::Modes(options) => modes::run(options, &mut report)?,
        Command::Inspect(options) => inspect::run(options, &mut report)?,
    }
    comm.agree(report.print(arguments.json))
}

/// An error in what the user asked for.
fn misuse(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
