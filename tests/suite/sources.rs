//! Checks on the source tree, which is the working folder.

use std::fs;
use std::path::{Path, PathBuf};

use sparsemble::cuda::Program;
use sparsemble::{CellFunction, Complex, ErrorKind, Scalar};

use crate::harness::{Need, Suite, launch, named, program};
use crate::model::expect_error;

/// A module may import only from the floors before its own.
const FLOORS: &[&str] = &[
    "error",
    "ordinal",
    "scalar",
    "comm",
    "device",
    "local",
    "primitives",
    "rows",
    "map",
    "vector",
    "graph",
    "matrix",
    "constraints",
    "assembly",
    "cuda",
    "solve",
    "fem",
    "io",
    "interop",
    "bin",
];

/// From here on, modules use only the public API, and the macros that build errors.
const FIRST_CLIENT: &str = "fem";

pub fn register(suite: &mut Suite) {
    suite.tests(
        "sources",
        named![
            imports_run_one_way,
            every_form_of_import_is_seen,
            every_collective_call_meets_the_faults
        ],
    );
    suite.test(
        "sources::a_compile_error_shows_the_users_line",
        &[Need::Nvrtc],
        a_compile_error_shows_the_users_line,
    );
    suite.test("sources::a_users_header_may_have_any_name", &[Need::Nvrtc], || {
        let program = Program::new("main.cu", "#include \"common.cuh\"\nstatic_assert(mine == 1);");
        program.header("common.cuh", "constexpr int mine = 1;").check().unwrap();
    });
    for path in files_under(Path::new("kernels"), "cu") {
        suite.test(
            &format!("sources::nvrtc_compiles::{}", path.display()),
            &[Need::Nvrtc],
            move || {
                compile::<f64>(&path);
                // The width of ordinals and the scalar are independent, and compiling is slow.
                if !cfg!(feature = "local-ordinal-64") {
                    compile::<Complex<f32>>(&path);
                }
            },
        );
    }
    for path in files_in(Path::new("examples"), "rs") {
        register_example(suite, &path);
    }
}

/// An example checks its own result. One that cannot run without a GPU says so in its first lines.
fn register_example(suite: &mut Suite, path: &Path) {
    let name = stem(path);
    let needs_gpu = fs::read_to_string(path).unwrap().contains("//! It needs a GPU.");
    for (ranks, label, mut needs) in
        [(None, "alone", vec![]), (Some(3), "mpirun_3", vec![Need::Mpi])]
    {
        needs.extend(needs_gpu.then_some(Need::Gpu));
        let example = program(&format!("examples/{name}"));
        suite.test(&format!("examples::{name}::{label}"), &needs, move || {
            assert!(
                !launch(ranks, &example, &[]).expect_success().is_empty(),
                "the example reports nothing"
            );
        });
    }
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap().to_string_lossy().into_owned()
}

/// The files directly in `folder` that have this extension.
fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .expect("the suite runs in the project's folder")
        .map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    paths.sort();
    paths
}

fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let folders = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir());
    folders
        .flat_map(|folder| files_under(&folder, extension))
        .chain(files_in(folder, extension))
        .collect()
}

fn imports_run_one_way() {
    let floor = |name: &str| FLOORS.iter().position(|&floor| floor == name);
    let root = fs::read_to_string("src/lib.rs").unwrap();
    let root_words = words(&root);
    let exports: Vec<_> = root_words
        .split(|&word| word == ";")
        .filter_map(|item| item.strip_prefix(&["pub", "use"]))
        .collect();
    assert!(exports.iter().any(|path| path[0] == "matrix" && path.contains(&"CrsMatrix")));

    for path in
        files_under(Path::new("src"), "rs").into_iter().filter(|path| !path.ends_with("lib.rs"))
    {
        let (file, module) = (path.display(), stem(Path::new(path.iter().nth(1).unwrap())));
        let own = floor(&module).unwrap_or_else(|| panic!("`{module}` has no floor"));
        let text = fs::read_to_string(&path).unwrap();
        let code = words(&text);
        let names_mpi = code.windows(2).any(|pair| matches!(pair, ["mpi", ":"] | ["use", "mpi"]));
        assert!(module == "comm" || !names_mpi, "{file} names mpi");
        if module == "bin" {
            continue; // It is a crate of its own, so the compiler holds it to the public API.
        }
        let depth = path.iter().count() - 1 - usize::from(path.ends_with("mod.rs"));
        for name in names_from_root(&code, depth) {
            assert!(!["*", "as", "self"].contains(&name), "{file} imports the whole crate");
            let exported = exports.iter().find(|path| path.contains(&name));
            let Some(used) = floor(name).or(exported.and_then(|path| floor(path[0]))) else {
                continue;
            };
            let is_public = floor(name).is_none() || root.contains(&format!("pub mod {name};"));
            let is_allowed = used <= own && (is_public || Some(own) < floor(FIRST_CLIENT));
            assert!(is_allowed || Some(used) <= floor("scalar"), "{file} imports `{name}`");
        }
    }
}

fn every_form_of_import_is_seen() {
    let code = words(
        "use crate::a::X; // crate::comment
         use crate::{b::{self, Y}, C as D,
             e::*};
         pub(crate) fn f() { crate::g::h(); super::i(); super::super::j::k(); }
         use super::super::{l, m::N};
         use super::{o, super::p};
         use crate::{{q, r}, *};
         use crate as all;",
    );
    assert_eq!(
        names_from_root(&code, 2),
        ["a", "b", "C", "e", "g", "j", "l", "m", "p", "q", "r", "*", "as"]
    );
}

/// The identifiers and single signs of Rust code, without comments and attributes.
fn words(text: &str) -> Vec<&str> {
    let lines = text.lines().map(|line| line.split("//").next().unwrap_or(line).trim());
    let mut words = Vec::new();
    for mut rest in lines.filter(|line| !(line.starts_with('#') && line.ends_with(']'))) {
        while let Some(first) = rest.chars().next() {
            let (word, after) = rest.split_at(first_word(rest).len().max(first.len_utf8()));
            words.push(word);
            rest = after.trim_start();
        }
    }
    words
}

/// What the paths in a module, `depth` levels below the crate root, take from that root.
fn names_from_root<'a>(code: &[&'a str], depth: usize) -> Vec<&'a str> {
    // `level` is how far below the root the current path leads, as long as it has only climbed.
    // `groups` has the level at each open brace.
    let (mut names, mut groups, mut level) = (Vec::new(), Vec::new(), None);
    for &word in code {
        match word {
            ":" => {}
            "crate" => level = Some(0),
            "super" => level = level.unwrap_or(depth).checked_sub(1),
            "{" => groups.push(level),
            "," => level = groups.last().copied().flatten(),
            "}" => level = groups.pop().and(None),
            _ => {
                // `pub(crate)` names nothing.
                names.extend((level.take() == Some(0) && word != ")").then_some(word));
            }
        }
    }
    names
}

fn every_collective_call_meets_the_faults() {
    // It is a call of the program's own MPI, for whose ranks the program answers.
    const EXEMPT: &str = "Comm::from_mpi";
    let read = |folder| {
        let paths = files_under(Path::new(folder), "rs").into_iter();
        paths
            .filter(|path| !path.starts_with("src/bin"))
            .map(|path| fs::read_to_string(path).unwrap())
    };
    let (texts, table): (Vec<_>, String) =
        (read("src").collect(), read("tests/suite/faults").collect());
    let is_public = |owner: &str| {
        let declares = |line: &str| line.strip_prefix("pub struct ").map(first_word) == Some(owner);
        texts.iter().any(|text| text.lines().any(declares))
    };
    let calls = texts.iter().flat_map(|text| collective_functions(text));
    let calls: Vec<_> = calls
        .filter(|(owner, _)| owner.is_none_or(is_public))
        .map(|(owner, name)| owner.map_or(name.to_owned(), |owner| format!("{owner}::{name}")))
        .collect();
    assert!(calls.len() > 100, "only {calls:?} were found");
    let is_missing = |call: &&String| *call != EXEMPT && !table.contains(&format!("\"{call}\""));
    let missing: Vec<_> = calls.iter().filter(is_missing).collect();
    assert!(missing.is_empty(), "add {missing:?} to the calls in tests/suite/faults");
}

/// The type, if any, and the name of each `pub fn` whose documentation says that it is collective.
fn collective_functions(text: &str) -> Vec<(Option<&str>, &str)> {
    let (mut found, mut owner, mut is_collective) = (Vec::new(), None, false);
    for line in text.lines() {
        if line.starts_with("impl") {
            let is_type = |word: &&str| word.starts_with(char::is_uppercase);
            let after_generics = line.split_once("> ").filter(|_| line.starts_with("impl<"));
            owner = after_generics.map_or(line, |parts| parts.1).split(' ').find(is_type);
        }
        let code = line.trim_start();
        let name = code.strip_prefix("pub fn ").or(code.strip_prefix("pub unsafe fn "));
        if let Some(name) = name.filter(|_| is_collective) {
            found.push((owner.filter(|_| code != line).map(first_word), first_word(name)));
        }
        is_collective &= code.starts_with("///") || code.starts_with("#[");
        is_collective |= code.starts_with("///") && code.contains("Collective");
    }
    found
}

fn first_word(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or(text)
}

const CELL_FUNCTION: &str = "
struct Arguments { double scale; };
__device__ int cell_row(const Arguments& args, sparsemble::Offset, int row, Scalar* values, Scalar& load) {
    values[row] = load = args.scale;
    return 0;
}";

/// Each kernel has defaults for its macros; those that depend on a plan get a second set here.
fn compile<S: Scalar>(path: &Path) {
    let name = stem(path);
    if name == "computed" {
        return CellFunction::new("cell.cu", CELL_FUNCTION).check::<S>(8).unwrap();
    }
    let source = fs::read_to_string(path).unwrap();
    let program = Program::new(&name, &source).scalar::<S>();
    program.check().unwrap();
    if source.contains("#include \"assembly/") {
        program
            .define("PLAN_HEIGHT", 0)
            .define("PLAN_WIDTH", 0)
            .define("PLAN_BLOCK", 3)
            .define("PLAN_LANES", 0)
            .check()
            .unwrap();
    }
}

fn a_compile_error_shows_the_users_line() {
    let broken = CellFunction::new("my_form.cu", CELL_FUNCTION.replace("args.scale", "args.scael"));
    expect_error(broken.check::<f64>(4), ErrorKind::Compile, &["my_form.cu(4)", "scael"]);
}
