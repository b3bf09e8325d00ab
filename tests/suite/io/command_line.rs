//! The command line among pipes, links, signals and files that must survive it.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::Scratch;
use crate::cli::{Runner, number};
use crate::fem::assert_near;
use crate::harness::{Need, Outcome, Suite, launch, named, program};

pub fn register(suite: &mut Suite) {
    if !cfg!(feature = "cli") {
        return;
    }
    suite.tests(
        "io::command_line",
        named![
            unsigned_integers_and_latin_1_names_are_read,
            every_command_prints_the_notes,
            periodic_sides_are_mentioned,
            an_empty_or_foreign_file_is_called_so,
            an_open_descriptor_is_appended_to,
            a_wrong_extension_destroys_nothing,
            a_dangling_link_is_followed,
            a_signal_during_a_write_leaves_nothing,
            closed_pipes_and_full_disks_end_it_cleanly,
            too_many_threads_are_refused,
        ],
    );
    suite.test("io::command_line::gzip_and_pipes", &[Need::Tool("gzip")], gzip_and_pipes);
}

const ALONE: Runner = Runner { ranks: None, device: "host" };
const LATIN_1: &[u8] = include_bytes!("../../cases/latin1.msh");
const UNSIGNED: &[u8] = include_bytes!("../../cases/unsigned.mtx");

/// Runs a script in the scratch folder, with the program as `$0`.
fn shell(scratch: &Scratch, script: &str) -> Outcome {
    let (program, script) = (program("sparsemble"), format!("set -e; cd \"$1\"; {script}"));
    launch(None, Path::new("bash"), &["-c", &script, program.to_str().unwrap(), &scratch.path("")])
}

fn gzip_and_pipes() {
    let scratch = Scratch::new();
    scratch.file("a.msh", LATIN_1);
    let script = r#"
        gzip -k a.msh
        "$0" assemble a.msh --form mass --device host -o plain.mtx >/dev/null
        "$0" assemble a.msh.gz --form mass --device host -o A.mtx.gz >/dev/null
        gzip -dc A.mtx.gz | cmp - plain.mtx
        "$0" inspect A.mtx.gz --json
        cat plain.mtx | "$0" inspect /dev/stdin --json
        "$0" inspect <(head -3 plain.mtx | gzip; tail -n +4 plain.mtx | gzip) --json
        cat a.msh.gz | "$0" assemble /dev/stdin --form mass --device host --json"#;
    let output = shell(&scratch, script).expect_success();
    let results: Vec<Value> = output.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(results.len(), 4);
    results.iter().for_each(|result| assert_near(number(&result["sum"]), 1.0, 1e-14, "the area"));
    assert!(results[0]["read_ms"].is_number() && results[3]["mesh_ms"].is_number());
    shell(&scratch, r#"head -c -4 A.mtx.gz | "$0" inspect /dev/stdin"#)
        .expect_failure(&["gzip data are damaged or cut short"]);
}

fn unsigned_integers_and_latin_1_names_are_read() {
    let scratch = Scratch::new();
    assert_eq!(ALONE.json("inspect", &scratch.file("a.mtx", UNSIGNED), "")["sum"], 2.0);
    let results = ALONE.json("solve", &scratch.file("a.msh", LATIN_1), "--fix Wärme=3 --source 0");
    assert_near(number(&results["solution_min"]), 3.0, 1e-9, "the fixed value");
}

fn every_command_prints_the_notes() {
    let scratch = Scratch::new();
    let mesh = scratch.file("a.msh", [LATIN_1, b"$NodeData\n$EndNodeData\n"].concat());
    for command in ["inspect", "assemble", "solve"] {
        let notes = &ALONE.json(command, &mesh, "")["notes"];
        let mut notes = notes.as_array().unwrap().iter().filter_map(Value::as_str);
        let note = notes.find(|note| note.contains("$NodeData")).unwrap();
        assert!(ALONE.run(command, &mesh, "").expect_success().contains(note));
        assert_eq!(ALONE.json(command, "box:tri:2", "")["notes"], Value::Array(Vec::new()));
    }
}

fn periodic_sides_are_mentioned() {
    let scratch = Scratch::new();
    let ring = scratch.file("ring.msh", include_str!("../../cases/ring.msh"));
    assert_eq!(ALONE.json("inspect", &ring, "")["periodic_pairs"], 1);
    for (command, options) in [("assemble", ""), ("solve", "--fix pin")] {
        assert!(ALONE.json(command, &ring, options)["notes"].to_string().contains("periodic"));
    }
}

fn an_empty_or_foreign_file_is_called_so() {
    let scratch = Scratch::new();
    ALONE.run("inspect", &scratch.file("a.mtx", ""), "").expect_failure(&["a.mtx is empty"]);
    ALONE
        .run("inspect", &scratch.file("a.tar", "a/a.mtx\0\0"), "")
        .expect_failure(&["$MeshFormat or %%MatrixMarket", "unpack an archive"]);
}

fn an_open_descriptor_is_appended_to() {
    let scratch = Scratch::new();
    let log = scratch.file("log", "earlier\n");
    shell(&scratch, r#""$0" assemble box:line:1 --device host -o /dev/stdout >>log"#)
        .expect_success();
    let text = fs::read_to_string(log).unwrap();
    assert!(
        text.starts_with("earlier\n%%MatrixMarket") && text.contains("2 2 1.0\ncells"),
        "{text}"
    );
}

fn a_wrong_extension_destroys_nothing() {
    let scratch = Scratch::new();
    let (mesh, matrix) = (scratch.file("b.msh", LATIN_1), scratch.file("a.mtx", UNSIGNED));
    let link = scratch.path("link.vtu");
    std::os::unix::fs::symlink(&mesh, &link).unwrap();
    let mistakes = [
        ("solve", "box:tri:2", format!("-o {mesh}"), "end the name in `.vtu`"),
        ("solve", "box:tri:2", format!("-o {link}"), "end the name in `.vtu`"),
        ("solve", &matrix, format!("-o {mesh}"), "end the name in `.mtx`"),
        ("assemble", "box:tri:2", format!("-o {mesh}.gz"), "end the name in `.mtx`"),
        ("inspect", "box:tri:2", format!("--spy {matrix}"), "end the name in `.png`"),
        ("solve", &mesh, format!("-o {link}"), "is an input"),
    ];
    for (command, input, options, cure) in mistakes {
        ALONE.run(command, input, &options).expect_failure(&[cure]);
    }
    assert!(fs::read(mesh).unwrap() == LATIN_1 && fs::read(matrix).unwrap() == UNSIGNED);
    assert_eq!(scratch.listing().len(), 3);
}

fn a_dangling_link_is_followed() {
    let scratch = Scratch::new();
    let script = r#"
        mkdir results; ln -s results/next link.mtx; ln -s A.mtx results/next
        "$0" assemble box:line:1 --device host -o link.mtx
        test -L link.mtx; test -L results/next; grep MatrixMarket results/A.mtx"#;
    shell(&scratch, script).expect_success();
    shell(&scratch, r#"ln -s loop loop; "$0" assemble box:line:1 --device host -o loop"#)
        .expect_failure(&["cannot write loop"]);
}

/// A limit on the size of files makes the signal arrive in the middle of the write, every time.
/// The program handles `SIGXFSZ` no more than `SIGINT` or `SIGTERM`.
fn a_signal_during_a_write_leaves_nothing() {
    let scratch = Scratch::new();
    let output = scratch.file("old.mtx", "the old contents");
    let script = r#"
        ulimit -c 0 -f 8192
        "$0" assemble box:hex:30 --device host -o old.mtx || kill -l $?"#;
    assert_eq!(shell(&scratch, script).expect_success(), "XFSZ\n");
    assert_eq!(fs::read_to_string(output).unwrap(), "the old contents");
    assert_eq!(scratch.listing().len(), 1, "the draft was left behind");
}

fn closed_pipes_and_full_disks_end_it_cleanly() {
    let scratch = Scratch::new();
    let cut = shell(&scratch, r#""$0" assemble box:hex:12 --device host -o /dev/stdout | head -1"#);
    assert_eq!(cut.stderr, "");
    assert!(cut.expect_success().starts_with("%%MatrixMarket"));
    let script = r#"
        "$0" inspect absent.msh 2>/dev/full || echo $?
        "$0" inspect box:line:1 >/dev/full || echo $?
        "$0" --help >/dev/full || echo $?"#;
    assert_eq!(shell(&scratch, script).expect_success(), "1\n1\n1\n");
}

fn too_many_threads_are_refused() {
    ALONE
        .run("solve", "box:tri:2", "--threads 100000")
        .expect_failure(&["100000 threads are too many", "ask for at most"]);
}
