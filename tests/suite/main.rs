//! All tests of the public API, in one binary that can run on a machine without cargo.
//! `harness` explains how a case is run.

mod harness;
mod model;

mod assembly;
mod cli;
mod comm;
mod constraints;
mod corpus;
mod faults;
mod fem;
mod interop;
mod io;
mod lanczos;
mod large;
mod leaks;
mod local;
mod manual;
mod map;
mod matrix;
mod platform;
mod reproducible;
mod search;
mod solve;
mod sources;
mod triplets;
mod vector;

fn main() -> std::process::ExitCode {
    let mut suite = harness::Suite::default();
    sources::register(&mut suite);
    manual::register(&mut suite);
    comm::register(&mut suite);
    platform::register(&mut suite);
    search::register(&mut suite);
    local::register(&mut suite);
    map::register(&mut suite);
    vector::register(&mut suite);
    matrix::register(&mut suite);
    assembly::register(&mut suite);
    constraints::register(&mut suite);
    triplets::register(&mut suite);
    solve::register(&mut suite);
    reproducible::register(&mut suite);
    interop::register(&mut suite);
    fem::register(&mut suite);
    io::register(&mut suite);
    cli::register(&mut suite);
    corpus::register(&mut suite);
    lanczos::register(&mut suite);
    large::register(&mut suite);
    faults::register(&mut suite);
    leaks::register(&mut suite);
    suite.main()
}
