//! `sparsemble inspect`.

use std::collections::HashSet;

use serde_json::{Value, json};
use sparsemble::Result;
use sparsemble::fem::Mesh;
use sparsemble::io::{self, Contents, FileKind, MatrixMarket, Symmetry};

use crate::args::Inspect;
use crate::input;
use crate::report::Report;

pub fn run(options: &Inspect, report: &mut Report) -> Result<()> {
    let (comm, path, spy) = (report.comm, &*options.input, options.spy.as_deref());
    input::check_output(comm, spy, &[path])?;
    input::check_output_name(comm, spy, FileKind::Png)?;
    match input::mesh_or_matrix(path, None, report)? {
        Contents::Matrix(matrix) => {
            describe_matrix(&matrix, report);
            spy.map_or(Ok(()), |spy| report.phase("write", || io::write_spy(spy, &matrix)))
        }
        Contents::Mesh(mesh) => {
            describe_mesh(&mesh, report);
            spy.map_or(Ok(()), |spy| report.phase("write", || io::write_mesh_spy(spy, &mesh)))
        }
    }
}

fn describe_matrix(matrix: &MatrixMarket, report: &mut Report) {
    let ([rows, columns], sum) = (matrix.shape(), matrix.sum());
    report.set("rows", rows);
    report.set("columns", columns);
    report.set("entries", matrix.global_entries());
    report.set("sum", if matrix.is_complex() { json!([sum.re, sum.im]) } else { json!(sum.re) });
    report.set("frobenius", matrix.norm_frobenius());
    report.set("symmetric", matrix.has_symmetry(Symmetry::Symmetric));
    if matrix.is_complex() {
        report.set("hermitian", matrix.has_symmetry(Symmetry::Hermitian));
    }
}

fn describe_mesh(mesh: &Mesh, report: &mut Report) {
    report.set("dimension", mesh.dimension());
    report.set("space_dimension", mesh.space_dimension());
    report.set("order", mesh.order() as u8);
    report.set("nodes", mesh.global_nodes());
    report.set("cells", mesh.global_cells());
    let kinds = mesh.cells().iter().map(|block| {
        let count = mesh.comm().all_reduce(block.ids().len(), |a, b| a + b);
        json!({ "element": block.element().to_string(), "cells": count })
    });
    report.set("elements", kinds.collect::<Value>());
    // A node on the rim of a periodic side is in the links of its curves and points too.
    let pairs = mesh.periodic_links().iter().flat_map(|link| &link.pairs);
    report.set("periodic_pairs", pairs.collect::<HashSet<_>>().len());
    let (mut named, mut unnamed) = (Vec::new(), Vec::new());
    let mut groups: Vec<_> = mesh.groups().iter().collect();
    groups.sort_by_key(|group| (group.dimension, group.number));
    for group in groups {
        match &group.name {
            Some(name) => named.push(
                json!({ "name": name, "dimension": group.dimension, "number": group.number }),
            ),
            None => unnamed.push(json!({ "dimension": group.dimension, "number": group.number })),
        }
    }
    report.set("groups", named);
    report.set("unnamed_groups", unnamed);
}
