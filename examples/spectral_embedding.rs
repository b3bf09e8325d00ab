//! The low eigenvectors of a graph's normalized Laplacian, with which UMAP starts its layout. The
//! graph stays a coordinate list with 32-bit indices: there is no CSR and no widened copy.
//!
//!     cargo run --release --example spectral_embedding [GRAPH.mtx [COUNT]]
//!
//! With a file it prints the eigenvalues, and then each vertex's coordinates. Each connected
//! component has an eigenvalue of zero, whose vector only marks the component; UMAP skips the first.

use std::f64::consts::TAU;

use sparsemble::io::{MatrixMarket, Symmetry};
use sparsemble::local::Coo;
use sparsemble::solve::{Eigenpairs, Options, lanczos};
use sparsemble::{Buffer, Comm, Device, Error, ErrorKind, Map, Result, Scalar, Vector};

/// The `count` lowest eigenpairs of `I - D^-1/2 W D^-1/2`, where `D` has the degrees. An isolated
/// vertex is a component too, so its row is zero. The `weights` are scaled in place.
pub fn embed<S: Scalar>(
    comm: &Comm,
    device: &Device,
    graph: &Coo<'_, u32>,
    weights: &mut Buffer<S>,
    count: usize,
) -> Result<Eigenpairs<S>> {
    let map = Map::contiguous(comm, graph.shape()[0])?;
    let degrees = graph.degrees(weights)?.to_vec()?;
    let of_degrees = |function: fn(f64) -> f64| {
        let value = |degree: &S| {
            if degree.is_zero() { *degree } else { S::from_real(function(degree.modulus())) }
        };
        Buffer::from_slice(&degrees.iter().map(value).collect::<Vec<_>>(), device)
    };
    graph.scale_symmetric(weights, &of_degrees(|degree| degree.sqrt().recip())?)?;
    let diagonal = Vector::from_buffer(&map, 1, of_degrees(|_| 1.0)?, device)?;

    let laplacian = |x: &Vector<S>, y: &mut Vector<S>| {
        let mut neighbours = Buffer::zeros(map.len(), device)?;
        graph.multiply(weights, x.values(), &mut neighbours)?;
        y.assign_product(&diagonal, x)?;
        y.axpy(-S::one(), &Vector::from_buffer(&map, 1, neighbours, device)?)
    };
    lanczos(&laplacian, &map, device, count, Options::default())
}

/// Each edge is listed both ways. Rank 0 holds the graph.
fn embed_edges(
    comm: &Comm,
    vertices: u32,
    edges: &[(u32, u32, f64)],
    count: usize,
) -> Result<Eigenpairs<f64>> {
    let device = Device::auto(comm)?;
    let (vertices, edges) =
        if comm.rank() == 0 { (vertices as usize, edges) } else { (0, &[][..]) };
    let (rows, columns, weights): (Vec<_>, Vec<_>, Vec<_>) = edges.iter().copied().collect();
    let (rows, columns) =
        (Buffer::from_slice(&rows, &device)?, Buffer::from_slice(&columns, &device)?);
    let graph = Coo::new([vertices; 2], &rows, &columns, &device)?;
    embed(comm, &device, &graph, &mut Buffer::from_slice(&weights, &device)?, count)
}

fn embed_file(comm: &Comm, path: &str, count: &str) -> Result<()> {
    let refuse = |cause: &str| Error::new(ErrorKind::InvalidInput, format!("{path}: {cause}"));
    let count =
        count.parse().map_err(|_| refuse("the count of eigenvectors must be a whole number"))?;
    let file = MatrixMarket::read(comm, path)?;
    let vertices = u32::try_from(file.shape()[0])
        .map_err(|_| refuse("too many vertices for 32-bit indices"))?;
    let edges: Vec<_> = file
        .triplets::<f64>()?
        .map(|(row, column, weight)| (row as u32, column as u32, weight))
        .collect();
    let is_sound = file.has_symmetry(Symmetry::Symmetric) && edges.iter().all(|edge| edge.2 >= 0.0);
    comm.agree(
        is_sound
            .then_some(())
            .ok_or_else(|| refuse("the weights must be symmetric and not negative")),
    )?;

    let pairs = embed_edges(comm, vertices, &edges, count)?;
    let vectors = pairs.vectors.iter().map(Vector::to_vec).collect::<Result<Vec<_>>>()?;
    if comm.rank() == 0 {
        let print = |numbers: &[f64]| {
            println!("{}", numbers.iter().map(|x| format!("{x:e}")).collect::<Vec<_>>().join(" "))
        };
        print(&pairs.values);
        (0..vertices as usize)
            .for_each(|k| print(&vectors.iter().map(|vector| vector[k]).collect::<Vec<_>>()));
    }
    Ok(())
}

/// Rings of 30 and 20 vertices, and a vertex by itself. A ring of `n` has the eigenvalues
/// `1 - cos(2 pi k / n)`, all but the ends twice.
fn embed_rings(comm: &Comm) -> Result<()> {
    let ring = |first: u32, n: u32, weight: f64| {
        let edges = (0..n).map(move |k| (first + k, first + (k + 1) % n));
        edges.flat_map(move |(a, b)| [(a, b, weight), (b, a, weight)])
    };
    let edges: Vec<_> = ring(0, 30, 1.0).chain(ring(30, 20, 7.0)).collect();
    let [long, short] = [30.0, 20.0].map(|n| 1.0 - (TAU / n).cos());
    let expected = [0.0, 0.0, 0.0, long, long, short, short];

    let pairs = embed_edges(comm, 51, &edges, expected.len())?;
    for (found, expected) in pairs.values.iter().zip(expected) {
        assert!((found - expected).abs() < 1e-10, "the eigenvalue {found} should be {expected}");
    }
    // The fourth and fifth vectors draw the long ring as a circle.
    let (x, y) = (pairs.vectors[3].to_vec()?, pairs.vectors[4].to_vec()?);
    let radius = (2.0f64 / 30.0).sqrt();
    assert!(x.iter().zip(&y).take(30).all(|(x, y)| (x.hypot(*y) - radius).abs() < 1e-6));
    if comm.rank() == 0 {
        println!("eigenvalues {:.6?} after {} products", pairs.values, pairs.progress.iterations);
    }
    Ok(())
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    sparsemble::run(|comm| match arguments.first() {
        None => embed_rings(comm),
        Some(path) => embed_file(comm, path, arguments.get(1).map_or("3", String::as_str)),
    })
}
