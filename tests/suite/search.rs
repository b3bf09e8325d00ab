//! The row search: in Rust, and the header's as host C++ and on the GPU, on one set of vectors.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use fastrand::Rng;
use sparsemble::cuda::{Grid, HEADER, Program};
use sparsemble::{Buffer, Device, find_rel_offset, run_in_process};

use crate::harness::{Need, Suite, launch};

pub fn register(suite: &mut Suite) {
    suite.test("search::in_rust", &[], in_rust);
    suite.test(
        "search::in_the_header_as_host_code",
        &[Need::Tool("c++")],
        in_the_header_as_host_code,
    );
    suite.test("search::in_the_header::cuda", &[Need::Gpu], in_the_header_on_the_gpu);
}

struct Query {
    row: Vec<u32>,
    wanted: u32,
    hint: u32,
    is_sorted: bool,
}

impl Query {
    /// The contract, written as plainly as can be.
    fn answer(&self) -> u32 {
        let mut matches = (0..)
            .zip(&self.row)
            .filter(|&(_, &index)| index == self.wanted)
            .map(|(position, _)| position);
        matches
            .clone()
            .find(|&position| position == self.hint)
            .or(matches.next())
            .unwrap_or(self.row.len() as u32)
    }

    fn words(&self) -> Vec<u32> {
        [&[self.row.len() as u32, self.wanted, self.hint, self.is_sorted.into()], &self.row[..]]
            .concat()
    }
}

fn queries() -> Vec<Query> {
    let (mut rng, mut queries) = (Rng::with_seed(1), Vec::new());
    for length in [0, 1, 15, 16, 17, 200] {
        for (repeats, is_sorted) in [(1, true), (3, true), (1, false), (3, false)] {
            // Odd indices are present and even ones absent.
            let mut row: Vec<u32> = (0..length).map(|k| k / repeats * 2 + 1).collect();
            if !is_sorted {
                rng.shuffle(&mut row);
            }
            for wanted in (0..2 * length / repeats + 3).chain([u32::MAX]) {
                let last_match = row.iter().rposition(|&index| index == wanted).unwrap_or(0) as u32;
                for hint in [last_match, last_match + 1, rng.u32(..=length), length, u32::MAX] {
                    queries.push(Query { row: row.clone(), wanted, hint, is_sorted });
                }
            }
        }
    }
    queries
}

fn answers() -> Vec<u32> {
    queries().iter().map(Query::answer).collect()
}

fn in_rust() {
    let search = |query: &Query| {
        find_rel_offset(&query.row, query.wanted, query.hint as usize, query.is_sorted) as u32
    };
    assert!(queries().iter().map(search).eq(answers()));
}

fn in_the_header_as_host_code() {
    const MAIN: &str = r#"
        #include <fstream>
        #include <iostream>
        #include <vector>
        #include "sparsemble.cuh"
        int main(int, char** arguments) {
            std::ifstream queries(arguments[1]);
            for (unsigned length, wanted, hint, is_sorted; queries >> length >> wanted >> hint >> is_sorted;) {
                std::vector<unsigned> row(length);
                for (unsigned& index : row) queries >> index;
                std::cout << sparsemble::find_rel_offset(row.data(), length, wanted, hint, is_sorted) << '\n';
            }
        }"#;
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name).display().to_string();
    let mut text = String::new();
    queries().iter().flat_map(Query::words).for_each(|word| write!(text, "{word} ").unwrap());
    for (name, contents) in [("main.cpp", MAIN), ("sparsemble.cuh", HEADER), ("queries", &text)] {
        fs::write(path(name), contents).unwrap();
    }
    let options = ["-std=c++17", "-Wall", "-Werror", &path("main.cpp"), "-o", &path("search")];
    launch(None, Path::new("c++"), &options).expect_success();
    let printed = launch(None, Path::new(&path("search")), &[&path("queries")]).expect_success();
    assert!(printed.lines().map(|line| line.parse::<u32>().unwrap()).eq(answers()));
}

fn in_the_header_on_the_gpu() {
    const SOURCE: &str = r#"
        #include "sparsemble.cuh"
        extern "C" __global__ void search(const unsigned* words, const unsigned* starts, sparsemble::Offset count, unsigned* found) {
            const auto k = sparsemble::thread_index();
            if (k >= count) return;
            const unsigned* query = words + starts[k];
            found[k] = sparsemble::find_rel_offset(query + 4, query[0], query[1], query[2], query[3]);
        }"#;
    let (mut words, mut starts) = (Vec::new(), Vec::new());
    for query in queries() {
        starts.push(words.len() as u32);
        words.extend(query.words());
    }
    let found = run_in_process(1, |comm| {
        let (device, count) = (Device::cuda(comm)?, starts.len());
        let (words, starts) =
            (Buffer::from_slice(&words, &device)?, Buffer::from_slice(&starts, &device)?);
        let (found, kernel) = (
            Buffer::<u32>::zeros(count, &device)?,
            Program::new("search.cu", SOURCE).kernel("search", &device)?,
        );
        // SAFETY: there are `count` whole queries, and room for as many answers.
        unsafe { kernel.launch(Grid::covering(count), &[&words, &starts, &count, &found]) }?;
        found.to_vec()
    });
    assert!(found.unwrap()[0] == answers());
}
