//! Running programs, alone or under `mpirun`, with a time limit.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub const TIME_LIMIT: Duration = Duration::from_secs(240);

/// Lets Open MPI run in containers, on few cores, and without a network, start a lone process
/// without a daemon, and abort a job without lingering. Other MPIs need nothing, and ignore these.
const OPEN_MPI_SETTINGS: [(&str, &str); 8] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_ess_singleton_isolated", "1"),
    ("OMPI_MCA_odls_base_sigkill_timeout", "0"),
];

/// How a program ended.
#[derive(Debug)]
pub struct Outcome {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// The standard output of a run that must have succeeded.
    #[track_caller]
    pub fn expect_success(self) -> String {
        assert!(self.succeeded, "the program failed:\n{}\n{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Checks that the run failed, with all of these words on standard error.
    #[track_caller]
    pub fn expect_failure(self, words: &[&str]) {
        assert!(!self.succeeded, "the program succeeded:\n{}", self.stdout);
        for word in words {
            assert!(self.stderr.contains(word), "no `{word}` in:\n{}", self.stderr);
        }
    }
}

/// A program built beside the suite, such as `sparsemble` or `examples/poisson`. The suite lies
/// in `deps/`, in cargo's folder and in a bundle alike.
pub fn program(name: &str) -> PathBuf {
    let suite = env::current_exe().expect("the suite has a path");
    suite.ancestors().nth(2).expect("the suite lies in deps/").join(name)
}

/// Runs `program`, under `mpirun` if a rank count is given.
///
/// # Panics
/// If it outlasts the time limit.
pub fn launch(ranks: Option<usize>, program: &Path, arguments: &[&str]) -> Outcome {
    const TIMED_OUT: i32 = 124;
    // Jobs that start at once race for Open MPI's common temporary folder, and an aborted one
    // leaves its files behind.
    let scratch = tempfile::tempdir().expect("a scratch folder can be made");
    let mut command = Command::new("timeout");
    command.args(["--kill-after=10", &TIME_LIMIT.as_secs().to_string()]);
    command.envs(OPEN_MPI_SETTINGS).env("TMPDIR", scratch.path());
    // Many programs panic on purpose, and a backtrace takes longer than the rest of their run.
    command.env("RUST_BACKTRACE", "0");
    if let Some(ranks) = ranks {
        command.args(["mpirun", "-n", &ranks.to_string()]);
    }
    let output = command.arg(program).args(arguments).output().expect("`timeout` can be started");
    let outcome = Outcome {
        succeeded: output.status.success(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    };
    assert_ne!(output.status.code(), Some(TIMED_OUT), "{} hangs: {outcome:#?}", program.display());
    outcome
}
