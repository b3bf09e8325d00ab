//! Writes `include/sparsemble.h` and `include/sparsemble.f90` from the source of the C interface.

mod fortran;

use std::fs;
use std::path::{Path, PathBuf};

/// Each file with its text.
fn generate() -> [(PathBuf, String); 2] {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let read = |name| fs::read_to_string(folder.join(name)).expect("it is part of the project");
    let config = cbindgen::Config::from_root_or_default(folder);
    let builder = cbindgen::Builder::new().with_config(config);
    let mut text = Vec::new();
    builder.with_src(folder.join("../src/lib.rs")).generate().expect("it parses").write(&mut text);
    let declarations = String::from_utf8(text).expect("the source is text");

    let header = [read("preamble.h"), declarations.clone(), read("inline.h")].join("\n");
    let module = fortran::source(&declarations, &read("../../fortran/module.f90.in"));
    let include = folder.join("../include");
    [(include.join("sparsemble.h"), header), (include.join("sparsemble.f90"), module)]
}

fn main() -> std::io::Result<()> {
    generate().into_iter().try_for_each(|(path, text)| fs::write(path, text))
}

#[test]
fn the_committed_files_are_current() {
    let cure = "cargo run -p sparsemble-header --example generate";
    for (path, text) in generate() {
        let is_current = fs::read_to_string(&path).unwrap() == text;
        assert!(is_current, "{} is stale; run `{cure}`", path.display());
    }
}
