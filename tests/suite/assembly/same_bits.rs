//! The first promise: the bits of a serial loop, on any ranks, threads, budget and device.

use fastrand::Rng;
use sparsemble::{
    Assembler, Cells, Comm, CrsGraph, CrsMatrix, CrsMatrixBuilder, Device, Result, SKIP, Scalar,
};

use super::problem::{Problem, hexahedra, interleaved};
use crate::harness::{Suite, named};
use crate::model::*;

pub fn register(suite: &mut Suite) {
    suite.cases("same_bits", all_scalars![on_hexahedra, on_ragged_rectangular_cells]);
    suite.cases(
        "same_bits_at_the_edges",
        named![
            on_triangles_and_tetrahedra,
            on_uniform_rectangular_cells,
            on_meshes_numbered_at_random,
            on_rows_around_the_narrow_limit,
            on_a_row_of_70_000_entries,
            on_collapsed_hexahedra,
            on_blocks_of_unknowns,
            on_roller_boundaries,
            on_zeros_infinities_and_subnormals,
            on_more_ranks_than_cells,
            on_a_graph_of_several_sets,
            on_a_graph_from_the_builder,
        ],
    );
    suite.cases(
        "same_bits_on_real_cells",
        named![
            on_hexahedra_and_wedges,
            on_second_order_cells,
            on_wide_cells_around_a_hub,
            on_nodes_of_several_sizes,
            on_nodes_with_wide_rows,
            on_nodes_in_a_larger_graph,
            on_random_mixtures
        ],
    );
    suite.host_cases("same_bits_looking_ahead", named![on_cells_in_random_order]);
}

/// Slabs with default ids on one thread; a shuffled partition on three; that with a tiny budget.
fn check<S: Scalar>(problem: &Problem<S>, comm: &Comm, device: &Device) -> Result<()> {
    let (slab, shuffled, threaded) =
        (problem.slab(comm), problem.shuffled(comm), device.with_threads(3)?);
    let largest_cell =
        problem.0.iter().map(|cell| cell.matrix.len() + cell.vector.len()).max().unwrap_or(0);
    let tiny = threaded.with_scratch_budget(16 * largest_cell * (problem.0.len() / 8).max(50));
    let mut named = Entries::new();
    problem.add_to(&mut named, &mut Values::new());
    for (own, cells, device) in [
        (&slab, slab.cells()?, device.with_threads(1)?),
        (&shuffled, shuffled.cells_with_ids()?, threaded),
        (&shuffled, shuffled.cells_with_ids()?, tiny),
    ] {
        let assembler = Assembler::new(comm, &cells, &device)?;
        let graph = assembler.graph();
        assert_eq!(graph.global_entries(), named.len() as u64);
        // The builder finds rows and columns by other code than the assembler's.
        let builder = CrsMatrixBuilder::rectangular(graph.row_map(), graph.domain_map());
        assert_same_graph(graph, matrix_of(builder, comm, &named, &device.to_host())?.graph())?;
        if device.is_cuda() {
            // The builder was told the owners; a GPU must pick the same ones as the host.
            assert_same_graph(graph, Assembler::new(comm, &cells, &device.to_host())?.graph())?;
        }
        problem.check_refills(own, &assembler)?;
    }
    Ok(())
}

fn assert_same_graph(graph: &CrsGraph, other: &CrsGraph) -> Result<()> {
    assert!(
        graph.row_map().is_same_as(other.row_map())
            && graph.column_map().is_same_as(other.column_map())
    );
    assert!(
        graph.offsets().to_vec()? == other.offsets().to_vec()?
            && graph.columns().to_vec()? == other.columns().to_vec()?
    );
    Ok(())
}

fn on_hexahedra<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    check(&Problem::<S>::square(hexahedra([5, 4, 11])), comm, device)
}

fn random_lists(rng: &mut Rng, ids: &[u64], lengths: std::ops::RangeInclusive<usize>) -> Vec<u64> {
    (0..rng.usize(lengths)).map(|_| if rng.u8(..10) == 0 { SKIP } else { pick(rng, ids) }).collect()
}

fn on_ragged_rectangular_cells<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(60);
    let (rows, columns) = (scattered_ids(&mut rng, 60), scattered_ids(&mut rng, 150));
    let cells = (0..200)
        .map(|_| (random_lists(&mut rng, &rows, 0..=5), random_lists(&mut rng, &columns, 0..=11)));
    check(&Problem::<S>::new(cells, rough), comm, device)
}

fn on_triangles_and_tetrahedra(comm: &Comm, device: &Device) -> Result<()> {
    for corners in [
        &[[0, 1, 3], [0, 2, 3]].map(Vec::from)[..],
        &[[0, 1, 3, 7], [0, 2, 3, 7], [0, 4, 5, 7]].map(Vec::from),
    ] {
        let cut = |nodes: Vec<u64>| {
            corners.iter().map(move |corners| corners.iter().map(|&k| nodes[k]).collect())
        };
        check(
            &Problem::<f64>::square(hexahedra([4, 4, 6]).into_iter().flat_map(cut).collect()),
            comm,
            device,
        )?;
    }
    Ok(())
}

/// These are large enough for a GPU to take their rows in several clusters.
fn on_meshes_numbered_at_random(comm: &Comm, device: &Device) -> Result<()> {
    const SIDE: u64 = 90;
    let mut ids: Vec<u64> = (0..SIDE * SIDE).collect();
    Rng::with_seed(61).shuffle(&mut ids);
    let mesh = |ids: &[u64], corners: usize| -> Vec<Vec<u64>> {
        let squares = hexahedra([SIDE - 1, SIDE - 1, 1]).into_iter();
        squares.map(|nodes| nodes[..corners].iter().map(|&k| ids[k as usize]).collect()).collect()
    };
    let mut irregular = mesh(&ids, 3);
    irregular.extend([vec![ids[7], ids[7], ids[8]], vec![ids[9], SKIP, ids[100]]]);
    irregular.extend(ids[1..600].chunks_exact(2).map(|pair| vec![ids[0], pair[0], pair[1]]));
    for cells in [mesh(&ids, 4), irregular] {
        let problem = Problem::<f64>::square(cells);
        let slab = problem.slab(comm);
        problem.check_refills(&slab, &Assembler::new(comm, &slab.cells()?, device)?)?;
    }
    Ok(())
}

/// There are enough of them for the host to look ahead.
fn on_cells_in_random_order(comm: &Comm, device: &Device) -> Result<()> {
    let (mut rng, ids) = (Rng::with_seed(62), Vec::from_iter(0..40_000));
    let cells: Vec<_> = (0..10_000).map(|_| random_lists(&mut rng, &ids, 1..=3)).collect();
    check(&Problem::<f64>::square(cells.clone()), comm, device)?;
    check(&Problem::<f64>::square(interleaved(cells, 2)), comm, device)
}

fn on_uniform_rectangular_cells(comm: &Comm, device: &Device) -> Result<()> {
    let cells = hexahedra([4, 3, 10])
        .into_iter()
        .map(|nodes| (nodes[..3].to_vec(), interleaved(vec![nodes], 5).remove(0)));
    check(&Problem::<f64>::new(cells, rough), comm, device)
}

/// Hub `h` gets a row of `lengths[h]` entries, each of which has two contributions.
fn stars(lengths: &[u64]) -> Vec<Vec<u64>> {
    let first_leaf = lengths.len() as u64;
    let fan = |(&length, hub): (&u64, u64)| {
        (0..length - 1).map(move |k| vec![first_leaf + k, hub, first_leaf + (k + 1) % (length - 1)])
    };
    lengths.iter().zip(0..).flat_map(fan).collect()
}

fn on_rows_around_the_narrow_limit(comm: &Comm, device: &Device) -> Result<()> {
    check(&Problem::<f64>::square(stars(&[255])), comm, device)?;
    check(&Problem::<f64>::square(stars(&[255, 256, 257])), comm, device)?;
    check(&Problem::<f64>::square(interleaved(stars(&[255, 256]), 2)), comm, device)
}

fn on_a_row_of_70_000_entries(comm: &Comm, device: &Device) -> Result<()> {
    let cells = (0..70_000 / 10)
        .map(|k| (vec![0, 1 + k % 5000], (0..20).map(|j| (10 * k + j) % 70_000).collect()));
    let problem = Problem::<f64>::new(cells, rough);
    let own = problem.shuffled(comm);
    problem.check_refills(
        &own,
        &Assembler::new(comm, &own.cells_with_ids()?, &device.with_threads(2)?)?,
    )
}

fn on_collapsed_hexahedra(comm: &Comm, device: &Device) -> Result<()> {
    let mut cells = hexahedra([4, 4, 8]);
    for nodes in cells.iter_mut().step_by(5) {
        (nodes[3], nodes[7]) = (nodes[2], nodes[2]);
    }
    check(&Problem::<f64>::square(cells.clone()), comm, device)?;
    check(&Problem::<f64>::square(interleaved(cells[..40].to_vec(), 3)), comm, device)
}

fn on_blocks_of_unknowns(comm: &Comm, device: &Device) -> Result<()> {
    let clamp = |nodes: Vec<u64>| {
        nodes.into_iter().map(|node| if node % 4 == 0 { SKIP } else { node }).collect()
    };
    for (nodes, block) in
        [(hexahedra([3, 3, 7]), 3), (hexahedra([3, 2, 9]).into_iter().map(clamp).collect(), 2)]
    {
        check(&Problem::<f64>::square(interleaved(nodes, block)), comm, device)?;
    }
    Ok(())
}

/// Some nodes lose one unknown, so their blocks are not whole; the first cells' still are.
fn on_roller_boundaries(comm: &Comm, device: &Device) -> Result<()> {
    let mut cells = interleaved(hexahedra([3, 2, 9]), 3);
    cells
        .iter_mut()
        .flatten()
        .filter(|unknown| **unknown / 3 >= 108 && **unknown % 3 == 2)
        .for_each(|unknown| *unknown = SKIP);
    check(&Problem::<f64>::square(cells), comm, device)
}

/// One odd cube, a third of them, and one cell that is larger than the others.
fn on_hexahedra_and_wedges(comm: &Comm, device: &Device) -> Result<()> {
    for (cut, block) in [(70..71, 1), (0..48, 1), (20..30, 2)] {
        let pieces = |(nodes, cube): (Vec<u64>, usize)| match cut.contains(&cube) {
            true => [[0, 1, 3, 4, 5, 7], [0, 3, 2, 4, 7, 6]]
                .map(|corners| corners.map(|k| nodes[k]).to_vec())
                .to_vec(),
            false => vec![nodes],
        };
        let mut cells: Vec<_> =
            hexahedra([6, 4, 6]).into_iter().zip(0..).flat_map(pieces).collect();
        cells.extend((block > 1).then(|| (100..145).collect()));
        check(&Problem::<f64>::square(interleaved(cells, block)), comm, device)?;
    }
    Ok(())
}

/// Five tetrahedra in each cube, with their vertices first. A vertex has an even id, and the rows
/// of vertices and of edges differ much in length.
fn second_order_tetrahedra(cubes: [u64; 3]) -> Vec<Vec<u64>> {
    let mut edges = std::collections::BTreeMap::new();
    let corners = [[0, 1, 2, 4], [1, 2, 3, 7], [1, 4, 5, 7], [2, 4, 6, 7], [1, 2, 4, 7]];
    let cells = hexahedra(cubes)
        .into_iter()
        .flat_map(|nodes| corners.map(|corners| corners.map(|k| 2 * nodes[k])));
    let with_edges = |vertices: [u64; 4]| {
        let midpoints = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)].map(|(a, b)| {
            let next = 2 * edges.len() as u64 + 1;
            *edges.entry((vertices[a], vertices[b])).or_insert(next)
        });
        [&vertices[..], &midpoints].concat()
    };
    cells.map(with_edges).collect()
}

fn on_second_order_cells(comm: &Comm, device: &Device) -> Result<()> {
    check(&Problem::<f64>::square(second_order_tetrahedra([3, 3, 4])), comm, device)?;
    check(&Problem::<f64>::square(interleaved(second_order_tetrahedra([2, 2, 2]), 3)), comm, device)
}

/// A GPU computes these in batches. The hub's rows are too long for its shared memory, some nodes
/// are skipped, and one kind of cell is wider than a warp.
fn on_wide_cells_around_a_hub(comm: &Comm, device: &Device) -> Result<()> {
    let cells = |nodes: u64, block| {
        let node = |k: u64| if k % 11 == 5 { SKIP } else { 1 + k % 190 };
        let cell =
            |cell: u64| [0].into_iter().chain((5 * cell..).take(nodes as usize - 1).map(node));
        interleaved((0..41).map(|k| cell(k).collect()).collect(), block)
    };
    check(&Problem::<f64>::square(cells(11, 3)), comm, device)?;
    check(&Problem::<f32>::square(cells(9, 2)), comm, device)?;
    // Here the rows of a node share their slots, which rules batches out.
    check(&Problem::<f32>::square(cells(20, 1)), comm, device)
}

/// Gives each node `count(node)` unknowns, which are fewer than eight.
fn with_unknowns(cells: Vec<Vec<u64>>, count: impl Fn(u64) -> u64) -> Vec<Vec<u64>> {
    let unknowns = |node: u64| 8 * node..8 * node + count(node);
    cells.into_iter().map(|nodes| nodes.into_iter().flat_map(unknowns).collect()).collect()
}

fn taylor_hood(cubes: [u64; 3]) -> Vec<Vec<u64>> {
    with_unknowns(second_order_tetrahedra(cubes), |node| 4 - node % 2)
}

fn on_nodes_of_several_sizes(comm: &Comm, device: &Device) -> Result<()> {
    check(&Problem::<f64>::square(taylor_hood([2, 2, 2])), comm, device)?;
    check(
        &Problem::<f64>::square(with_unknowns(hexahedra([3, 3, 4]), |node| 1 + node % 3)),
        comm,
        device,
    )
}

/// The hubs' rows have wide slots, and the last one's overflow a GPU's hash table.
fn on_nodes_with_wide_rows(comm: &Comm, device: &Device) -> Result<()> {
    check(
        &Problem::<f64>::square(with_unknowns(stars(&[130, 500]), |node| 2 + node % 2)),
        comm,
        device,
    )
}

/// Two rows of one node have the same cells, but one has a column more.
fn on_nodes_in_a_larger_graph(comm: &Comm, device: &Device) -> Result<()> {
    let problem = Problem::<f64>::square(taylor_hood([1, 1, 3]));
    let own = problem.slab(comm);
    let mut open = CrsMatrix::<f64>::zeros(Assembler::new(comm, &own.cells()?, device)?.graph())?
        .resume_fill()?;
    open.insert_global_values(8 * 2 * 12 + 1, &[0], &[0.0])?;
    problem.check_refills(&own, &Assembler::on(open.fill_complete(device)?.graph(), &own.cells()?)?)
}

/// Runs of cells of a few sizes, on nodes of one size or of several, with skips and repeats.
fn on_random_mixtures(comm: &Comm, device: &Device) -> Result<()> {
    for seed in 0..6 {
        let mut rng = Rng::with_seed(70 + seed);
        let (nodes, faults) = (rng.u64(30..90), [0, 60, 400][seed as usize % 3]);
        let mut cells = Vec::new();
        while cells.len() < 70 {
            let size = pick(&mut rng, &[3, 4, 4, 6]);
            for _ in 0..rng.usize(1..20) {
                let first = rng.u64(..nodes);
                cells.push((0..size).map(|k| (first + k * k) % nodes).collect());
            }
        }
        let mut cells =
            with_unknowns(cells, |node| if seed < 3 { 1 + node * node % 3 } else { seed - 2 });
        for cell in cells.iter_mut().filter(|_| faults > 0) {
            for k in 1..cell.len() {
                match rng.u32(..faults) {
                    0 => cell[k] = SKIP,
                    1 => cell[k] = cell[rng.usize(..k)],
                    _ => {}
                }
            }
        }
        check(&Problem::<f64>::square(cells), comm, device)?;
    }
    Ok(())
}

fn on_zeros_infinities_and_subnormals(comm: &Comm, device: &Device) -> Result<()> {
    let cells = || hexahedra([4, 4, 5]).into_iter().map(|nodes| (nodes.clone(), nodes));
    let doubles = [
        -0.0,
        -0.0,
        -0.0,
        0.0,
        5e-324,
        -3e-310,
        f64::MIN_POSITIVE,
        f64::MAX,
        f64::INFINITY,
        f64::NEG_INFINITY,
    ];
    check(&Problem::new(cells(), |rng| doubles[rng.usize(..doubles.len())]), comm, device)?;
    let singles = [-0.0, -0.0, 1e-45, -2e-40, f32::MIN_POSITIVE, f32::INFINITY];
    check(&Problem::new(cells(), |rng| singles[rng.usize(..singles.len())]), comm, device)
}

fn on_more_ranks_than_cells(comm: &Comm, device: &Device) -> Result<()> {
    for cells in [vec![], vec![vec![SKIP; 3]], vec![vec![9, 4, 7], vec![7, 2, 4]]] {
        check(&Problem::<f64>::square(cells), comm, device)?;
    }
    Ok(())
}

/// Cells, boundary facets and interior facets, on a row map and a domain map of the user's.
fn on_a_graph_of_several_sets(comm: &Comm, device: &Device) -> Result<()> {
    let volume = hexahedra([4, 3, 5]);
    let boundary = volume[..12].iter().map(|nodes| nodes[..4].to_vec()).collect();
    let interior = volume.chunks(2).map(|pair| pair.concat()).collect();
    let problems = [volume, boundary, interior].map(Problem::<f64>::square);
    let own = problems.each_ref().map(|problem| problem.shuffled(comm));
    let cells = own.iter().map(Problem::cells_with_ids).collect::<Result<Vec<Cells>>>()?;

    let (mut rng, ids) = (Rng::with_seed(61), Vec::from_iter((0..125).rev()));
    let (row_map, domain_map) =
        (random_map(comm, &mut rng, &ids)?, random_map(comm, &mut rng, &ids)?);
    let graph =
        CrsGraph::from_cells(&row_map, &domain_map, &cells.iter().collect::<Vec<_>>(), device)?;
    let mut named = Entries::new();
    problems.iter().for_each(|problem| problem.add_to(&mut named, &mut Values::new()));
    assert_same_graph(
        &graph,
        matrix_of(CrsMatrixBuilder::rectangular(&row_map, &domain_map), comm, &named, device)?
            .graph(),
    )?;
    (0..3).try_for_each(|set| {
        problems[set].check_refills(&own[set], &Assembler::on(&graph, &cells[set])?)
    })
}

/// The cells' blocks are whole. Those of the graph are too, until it gets one more entry.
fn on_a_graph_from_the_builder(comm: &Comm, device: &Device) -> Result<()> {
    let problem = Problem::<f64>::square(interleaved(hexahedra([2, 2, 5]), 2));
    let own = problem.slab(comm);
    let graph = Assembler::new(comm, &own.cells()?, device)?.graph().clone();
    problem.check_refills(&own, &Assembler::on(&graph, &own.cells()?)?)?;
    let mut open = CrsMatrix::<f64>::zeros(&graph)?.resume_fill()?;
    open.insert_global_values(20, &[2 * 44, 2 * 44 + 1], &[0.0; 2])?;
    problem.check_refills(&own, &Assembler::on(open.fill_complete(device)?.graph(), &own.cells()?)?)
}
