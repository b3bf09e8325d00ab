//! Meshes, elements and forms, against theory.

mod command_line;
mod distributed;
mod elements;
mod integrals;
mod meshes;
mod problems;
mod soundness;
mod ties;

use std::f64::consts::PI;

use nalgebra::DMatrix;
use sparsemble::fem::{Element, Mesh, Point, Space};
use sparsemble::solve::{Jacobi, Options, cg};
use sparsemble::{Comm, CrsMatrix, Device, Result, Vector};

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    distributed::register(suite);
    elements::register(suite);
    integrals::register(suite);
    meshes::register(suite);
    problems::register(suite);
    soundness::register(suite);
    ties::register(suite);
    command_line::register(suite);
}

/// Every element that can be a cell.
fn cell_elements() -> impl Iterator<Item = Element> {
    Element::all().filter(|element| element.dimension() > 0)
}

/// The unit box in cells of any element, through the same steps as a file's mesh.
pub fn box_of(comm: &Comm, element: Element, divisions: usize, device: &Device) -> Result<Mesh> {
    Mesh::build(comm, "box", None, device, |builder| {
        let make = |alone: &Comm| {
            let mesh = Mesh::unit_box(
                alone,
                element.shape(),
                &vec![divisions; element.dimension()],
                element.order(),
            )?;
            Ok((mesh.coordinates().to_vec(), mesh.cells()[0].clone()))
        };
        let (points, cells) = sparsemble::run_in_process(1, make)?.remove(0);
        (0..).zip(points).try_for_each(|(tag, point)| builder.add_node(tag, point))?;
        (0..).zip(cells.nodes().chunks(cells.element().node_count())).try_for_each(
            |(tag, nodes)| {
                let nodes: Vec<u64> =
                    nodes[..element.node_count()].iter().map(|&node| node as _).collect();
                builder.add_element(tag, element, &nodes, &[])
            },
        )
    })
}

/// The same with its inside distorted, so that no cell is affine unless it must be.
fn distorted_box(comm: &Comm, element: Element, divisions: usize, device: &Device) -> Result<Mesh> {
    let dimension = element.dimension();
    box_of(comm, element, divisions, device)?.mapped(|x| {
        let shift = |axis: usize| {
            if axis < dimension { [0.06, -0.04, 0.05][axis] * bump(x, dimension) } else { 0.0 }
        };
        [0, 1, 2].map(|axis| x[axis] + shift(axis))
    })
}

/// The lowest eigenfunction of the Laplacian on the unit box.
fn bump(x: Point, dimension: usize) -> f64 {
    x[..dimension].iter().map(|x| (PI * x).sin()).product()
}

fn solve(a: &CrsMatrix<f64>, b: &Vector<f64>, u: &mut Vector<f64>) -> Result<()> {
    cg(a, &Jacobi::new(a)?, b, u, Options::default().tolerance(1e-13)).map(drop)
}

/// A matrix that lies on one rank.
fn dense(a: &CrsMatrix<f64>) -> Result<DMatrix<f64>> {
    let (offsets, columns, values) =
        (a.graph().offsets().host()?, a.graph().columns().host()?, a.values().host()?);
    let mut dense = DMatrix::zeros(offsets.len() - 1, offsets.len() - 1);
    for (row, span) in offsets.windows(2).enumerate() {
        (span[0] as usize..span[1] as usize)
            .for_each(|k| dense[(row, columns[k] as usize)] = values[k]);
    }
    Ok(dense)
}

/// uᵀ A u.
fn energy(space: &Space, a: &CrsMatrix<f64>, u: &Vector<f64>) -> Result<f64> {
    let mut product = space.vector()?;
    a.apply(u, &mut product)?;
    u.dot(&product)
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64, what: impl std::fmt::Display) {
    let allowed = tolerance * if expected == 0.0 { 1.0 } else { expected.abs() };
    assert!((found - expected).abs() <= allowed, "{what}: found {found}, expected {expected}");
}
