//! Holds that no code in the manual goes unchecked. `src/lib.rs` makes doctests of the pages.

use std::fs;

use crate::harness::{Suite, named};

pub fn register(suite: &mut Suite) {
    suite.tests(
        "manual",
        named![the_code_of_every_page_is_compiled, the_tutorial_quotes_the_examples],
    );
}

/// Code in these languages must be a quote of that example, which `scripts/test-bindings` builds.
const QUOTED: [(&str, &str); 3] = [
    ("c", "examples/c/poisson.c"),
    ("cuda", "examples/c/own_kernel.cu"),
    ("fortran", "examples/fortran/poisson.f90"),
];

/// The language and the text of each fenced block.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

fn the_code_of_every_page_is_compiled() {
    let library = fs::read_to_string("src/lib.rs").unwrap();
    let listed: Vec<_> = library.split_once("pages! {").unwrap().1.split_whitespace().collect();
    let pages = fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path());
    for path in pages.filter(|path| path.extension().is_some_and(|found| found == "md")) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        assert!(name == "tutorial" || listed.contains(&name), "list `{name}` in src/lib.rs");
        for (language, code) in blocks(&fs::read_to_string(&path).unwrap()) {
            if let Some((_, example)) = QUOTED.iter().find(|(quoted, _)| *quoted == language) {
                assert_quotes(example, code);
                continue;
            }
            // The package's own tests run these.
            if (name, language) == ("python", "python") {
                continue;
            }
            let known = ["rust", "rust,no_run", "sh", "text", "toml"];
            assert!(known.contains(&language), "{name}: nothing checks a block of {language:?}");
        }
    }
}

/// A section quotes the example that it is named after.
fn the_tutorial_quotes_the_examples() {
    let mut quotes = 0;
    for section in fs::read_to_string("docs/tutorial.md").unwrap().split("\n## ") {
        let name = section.lines().next().unwrap();
        for (_, quote) in blocks(section).filter(|&(language, _)| language == "rust") {
            assert_quotes(&format!("examples/{name}.rs"), quote);
            quotes += 1;
        }
    }
    assert!(quotes > 0, "the tutorial has no quotes");
}

/// `// ...`, or in Fortran `! ...`, stands for what is left out.
fn assert_quotes(path: &str, quote: &str) {
    let squeeze = |code: &str| code.split_whitespace().collect::<String>();
    let example = squeeze(&fs::read_to_string(path).unwrap());
    quote.replace("! ...", "// ...").split("// ...").fold(&example[..], |rest, piece| {
        let found = rest.split_once(&squeeze(piece));
        found.unwrap_or_else(|| panic!("{path} does not have:\n{piece}")).1
    });
}
