//! Writes `include/sparsemble.h` from the source of the C interface.

use std::fs;
use std::path::Path;

const FOLDER: &str = env!("CARGO_MANIFEST_DIR");
const HEADER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../include/sparsemble.h");

fn generate() -> String {
    let folder = Path::new(FOLDER);
    let read = |name| fs::read_to_string(folder.join(name)).expect("it is part of this package");
    let mut config = cbindgen::Config::from_root_or_default(folder);
    config.header = Some(read("preamble.h").trim_end().to_owned());
    config.trailer = Some(read("inline.h"));
    let builder = cbindgen::Builder::new().with_config(config);
    let mut text = Vec::new();
    builder.with_src(folder.join("../src/lib.rs")).generate().expect("it parses").write(&mut text);
    String::from_utf8(text).expect("the source is text")
}

fn main() -> std::io::Result<()> {
    fs::write(HEADER, generate())
}

#[test]
fn the_committed_header_is_current() {
    let is_current = fs::read_to_string(HEADER).unwrap() == generate();
    assert!(is_current, "run `cargo run -p sparsemble-header`");
}
