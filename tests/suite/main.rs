//! All tests of the public API, in one binary that can run on a machine without cargo.
//! `harness` explains how a case is run.

mod harness;

mod comm;

fn main() -> std::process::ExitCode {
    let mut suite = harness::Suite::default();
    comm::register(&mut suite);
    suite.main()
}
