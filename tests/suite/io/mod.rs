//! Reading and writing files, good and bad.

mod command_line;
mod gmsh;
mod large_files;
mod made_by_gmsh;
mod matrix_market;
pub mod output;

use std::path::PathBuf;

pub use output::array;
use sparsemble::{Comm, Result};
use tempfile::TempDir;

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    command_line::register(suite);
    gmsh::register(suite);
    large_files::register(suite);
    made_by_gmsh::register(suite);
    matrix_market::register(suite);
    output::register(suite);
}

/// A folder for a test's files. Each rank may have its own, since only rank 0 opens any.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().expect("a scratch folder can be made"))
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().expect("the scratch folder has a plain name").to_owned()
    }

    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), contents).expect("a scratch file can be written");
        self.path(name)
    }

    pub fn listing(&self) -> Vec<PathBuf> {
        self.0.path().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

/// The text of a file that rank 0 wrote. Collective.
pub fn written(comm: &Comm, path: &str) -> String {
    let bytes = if comm.rank() == 0 { std::fs::read(path).unwrap() } else { Vec::new() };
    String::from_utf8(comm.broadcast(0, bytes)).unwrap()
}

/// Checks that every rank has an error with all of these words.
#[track_caller]
fn assert_shared_error<T>(result: Result<T>, words: &[&str]) {
    let error = result.err().unwrap_or_else(|| panic!("no error with {words:?}"));
    assert!(
        error.is_shared() && words.iter().all(|word| error.to_string().contains(word)),
        "{words:?}: {error}"
    );
}

/// Every prefix of a file, and seeded copies with one byte changed.
fn damaged_copies(file: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(7);
    let changed = (0..4 * file.len()).map(move |trial| {
        let mut copy = file.to_vec();
        copy[trial / 4] =
            if trial % 2 == 0 { random.u8(..) } else { *random.choice(b"0123456789- \n").unwrap() };
        copy
    });
    (0..file.len()).map(|length| file[..length].to_vec()).chain(changed)
}
