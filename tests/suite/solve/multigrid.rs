//! Multigrid on small meshes: its iterations, its symmetry and its bits.

use std::borrow::Borrow;
use std::cell::Cell;

use fastrand::Rng;
use sparsemble::fem::{Constraints, Form, Material, Mesh, Order, Place, Shape, Space};
use sparsemble::solve::{Multigrid, Preconditioner, cg, gmres};
use sparsemble::{
    Comm, Complex, Condenser, CrsMatrix, CrsMatrixBuilder, Device, ErrorKind, Map, Result, Scalar,
    Vector,
};

use super::{floating_grid, matrix, problem, residual, rows, to, tridiagonal};
use crate::harness::{Suite, named, peak_during};
use crate::model::*;

pub fn register(suite: &mut Suite) {
    suite.cases(
        "solve::multigrid",
        named![
            elasticity_needs_the_rigid_motions,
            the_cycle_is_hermitian_and_has_the_bits_of_one_rank,
            a_small_matrix_is_inverted_with_the_bits_of_one_rank,
            a_small_singular_matrix_solves_what_is_consistent,
            second_order_coarsens_to_first_order,
            an_update_follows_the_values,
            cg_applies_a_strong_preconditioner_once_an_iteration,
            an_update_follows_the_largest_eigenvalue,
            partial_blocks_are_filled_with_zeros,
            unsuited_input_is_a_shared_error,
        ],
    );
    suite.tests(
        "solve::multigrid",
        named![
            iterations_hardly_grow_with_the_mesh,
            hard_problems_take_few_iterations,
            memory_stays_below_two_matrices,
            flat_cells_coarsen_along_their_short_sides,
            thin_plates_are_solved,
            inclusions_1e8_times_stiffer_are_solved,
            ties_are_solved
        ],
    );
}

fn iterations<S: Scalar>(multigrid: &Multigrid<S, impl Borrow<CrsMatrix<S>>>) -> Result<usize> {
    let a = multigrid.matrix();
    let [_, b, mut x] = problem(a)?;
    let end = cg(a, multigrid, &b, &mut x, to(1e-8).max_iterations(200))?;
    println!("{} iterations with {multigrid:?}", end.iterations);
    Ok(end.iterations)
}

/// The matrix of a form, with one place fixed.
fn fixed(space: &Space, form: &Form, place: Place) -> Result<CrsMatrix<f64>> {
    let (mut a, mut constraints) = (space.matrix(form)?, Constraints::new(space));
    (0..space.components()).try_for_each(|axis| constraints.fix(place, axis, |_| 0.0))?;
    constraints.apply(&mut a, &mut space.vector()?).map(|_| a)
}

fn diffusion(mesh: &Mesh, device: &Device) -> Result<CrsMatrix<f64>> {
    fixed(&Space::scalar(mesh, device)?, &Form::Diffusion(1.0.into()), Place::Boundary)
}

fn elasticity() -> Result<Form<'static>> {
    Ok(Form::Elasticity(Material::new(1.0, 0.3)?.into()))
}

fn iterations_hardly_grow_with_the_mesh() {
    let (comm, mut counts) = (Comm::serial(), Vec::new());
    for side in [12, 26] {
        let mesh = Mesh::unit_box(&comm, Shape::Tetrahedron, &[side; 3], Order::First).unwrap();
        let a = diffusion(&mesh, &Device::host(&comm).unwrap()).unwrap();
        let multigrid = Multigrid::new(&a).unwrap();
        let entries: u64 = multigrid.matrices().map(|a| a.graph().global_entries()).sum();
        assert!(entries < 2 * a.graph().global_entries(), "{multigrid:?}");
        counts.push(iterations(&multigrid).unwrap());
    }
    assert!(counts[1] <= 14 && 3 * counts[1] <= 4 * counts[0], "{counts:?}");
}

fn hard_problems_take_few_iterations() {
    let solve_all = |comm: &Comm| {
        let device = &Device::host(comm)?;
        let count = |a: CrsMatrix<f64>| iterations(&Multigrid::new(&a)?);
        let square = || Mesh::unit_box(comm, Shape::Triangle, &[40, 40], Order::First);
        let stretched = square()?.mapped(|[x, y, z]| [1000.0 * x, y, z])?;
        assert!(count(diffusion(&stretched, device)?)? <= 20);
        assert!(count(floating_grid(comm, device, [50, 2], 1.0)?)? <= 20);

        // A chain whose springs are 1e8 times stiffer in every other stretch.
        let spring = |i: u64| [1.0, 1e8][i as usize / 50 % 2];
        let chain = |i: u64, j: u64| match i.abs_diff(j) {
            0 => spring(i) + spring(i + 1),
            1 => -spring(i.max(j)),
            _ => 0.0,
        };
        assert!(count(matrix(&rows(comm, 900)?, device, chain)?)? <= 30);

        // Pairs that nothing holds, each of which is one aggregate, and rows without couplings.
        let pairs = |i: u64, j: u64| [1.0, -1.0, 0.0][(i ^ j).min(2) as usize];
        assert!(count(matrix(&rows(comm, 600)?, device, pairs)?)? <= 3);
        assert!(count(matrix(&rows(comm, 300)?, device, tridiagonal([0.0, 2.0, 0.0]))?)? <= 2);

        let mut negative = diffusion(&square()?, device)?;
        negative.scale(-1.0)?;
        let [_, b, mut x] = problem(&negative)?;
        gmres(&negative, &Multigrid::new(&negative)?, &b, &mut x, to(1e-8).max_iterations(20))
    };
    sparsemble::run_in_process(2, solve_all).unwrap();
}

fn flat_cells_coarsen_along_their_short_sides() {
    let solve = |comm: &Comm| {
        for (shape, most) in [(Shape::Hexahedron, 24), (Shape::Tetrahedron, 14)] {
            for [a, b] in [[1.0, 1e-3], [1e-3, 1e-3]] {
                let cube = Mesh::unit_box(comm, shape, &[14; 3], Order::First)?;
                let mesh = cube.mapped(|[x, y, z]| [x, a * y, b * z])?;
                let a = diffusion(&mesh, &Device::host(comm)?)?;
                let multigrid = Multigrid::new(&a)?;
                let entries: u64 = multigrid.matrices().map(|a| a.graph().global_entries()).sum();
                assert!(2 * entries < 3 * a.graph().global_entries(), "{multigrid:?}");
                assert!(iterations(&multigrid)? <= most);
            }
        }
        Ok(())
    };
    sparsemble::run_in_process(2, solve).unwrap();
}

/// Plates of cubes and of flat cells, held along one edge.
fn thin_plates_are_solved() {
    let solve = |comm: &Comm| {
        for (cells, thickness, most) in
            [([16, 16, 1], 1.0 / 16.0, 30), ([12, 12, 2], 0.005, 36), ([6, 6, 8], 0.05, 30)]
        {
            let cube = Mesh::unit_box(comm, Shape::Hexahedron, &cells, Order::First)?;
            let mesh = cube.mapped(|[x, y, z]| [x, y, thickness * z])?;
            let space = Space::displacement(&mesh, &Device::host(comm)?)?;
            let a = fixed(&space, &elasticity()?, "xmin".into())?;
            assert!(iterations(&space.multigrid(&a)?)? <= most);
        }
        Ok(())
    };
    sparsemble::run_in_process(2, solve).unwrap();
}

/// A grid of springs that is held around its edge, with stiff squares floating in it.
fn inclusions_1e8_times_stiffer_are_solved() {
    const SIDE: u64 = 60;
    let solve = |comm: &Comm| {
        let map = Map::uniform(comm, SIDE * SIDE)?;
        let is_stiff = |i: u64| [i % SIDE, i / SIDE].iter().all(|k| (3..9).contains(&(k % 12)));
        let mut open = CrsMatrixBuilder::new(&map);
        for i in map.ids() {
            for stride in [1, SIDE] {
                if i / stride % SIDE == 0 {
                    open.insert_global_values(i, &[i], &[1.0])?;
                    continue;
                }
                let j = i - stride;
                let k = if is_stiff(i) && is_stiff(j) { 1e8 } else { 1.0 };
                open.insert_global_values(i, &[i, j], &[k, -k])?;
                open.insert_global_values(j, &[i, j], &[-k, k])?;
            }
        }
        let a = open.fill_complete(&Device::host(comm)?)?;
        iterations(&Multigrid::new(&a)?)
    };
    assert!(sparsemble::run_in_process(2, solve).unwrap()[0] <= 20);
}

/// A cube with periodic sides or a rigid end, whose ties widen the graph by parts of blocks.
fn ties_are_solved() {
    let solve = |comm: &Comm| {
        let mesh = Mesh::unit_box(comm, Shape::Hexahedron, &[8; 3], Order::First)?;
        let space = Space::displacement(&mesh, &Device::host(comm)?)?;
        for is_periodic in [true, false] {
            let mut constraints = Constraints::new(&space);
            (0..3).try_for_each(|axis| constraints.fix("xmin", axis, |_| 0.0))?;
            if is_periodic {
                constraints.tie_sides("ymax", "ymin", |[x, y, z]| [x, y + 1.0, z])?;
            } else {
                constraints.tie_rigidly("xmax", [1.0, 0.5, 0.5])?;
            }
            let condenser = Condenser::new(&constraints.close()?, space.assembler().graph())?;
            let mut a = space.on(condenser.graph())?.matrix(&elasticity()?)?;
            condenser.condense(&mut a)?;
            assert!(iterations(&space.multigrid(&a)?)? <= 18);
        }
        Ok(())
    };
    sparsemble::run_in_process(2, solve).unwrap();
}

fn elasticity_needs_the_rigid_motions(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = Mesh::unit_box(comm, Shape::Hexahedron, &[20, 3, 3], Order::First)?;
    let space = Space::displacement(&mesh.mapped(|[x, y, z]| [7.0 * x, y, z])?, device)?;
    let (motions, free) = (space.near_null_space()?, space.matrix(&elasticity()?)?);
    let mut forces = motions.try_clone()?;
    free.apply(&motions, &mut forces)?;
    assert!(motions.columns() == 6 && forces.norm_inf()? < 1e-12);

    let held = fixed(&space, &elasticity()?, "xmin".into())?;
    let count = |a, motions| iterations(&Multigrid::with_nodes(a, 3, motions)?);
    let with_motions = count(&held, Some(&motions))?;
    assert!(with_motions <= 18 && 3 * with_motions < 2 * count(&held, None)?);
    assert!(count(&free, Some(&motions))? <= 18);
    Ok(())
}

fn the_cycle_is_hermitian_and_has_the_bits_of_one_rank(comm: &Comm, device: &Device) -> Result<()> {
    let (alone, rng) = (Comm::serial(), &mut Rng::with_seed(20));
    let host = Device::host(&alone)?;
    // Three levels in the first, and two in the second.
    let grid = floating_grid(&alone, &host, [45, 2], 100.0)?;
    let mesh = Mesh::unit_box(&alone, Shape::Triangle, &[14, 12], Order::First)?;
    // Its cells range from square to flat.
    let space = Space::displacement(&mesh.mapped(|[x, y, z]| [x, y * y * y, z])?, &host)?;
    let plate = fixed(&space, &elasticity()?, "xmin".into())?;
    compare_cycles::<Complex<f64>>(comm, device, rng, &grid, None)?;
    compare_cycles::<f64>(comm, device, rng, &plate, Some(&space.near_null_space()?))?;
    compare_cycles::<f32>(comm, device, rng, &plate, Some(&space.near_null_space()?))
}

/// Runs a cycle for a serial matrix there, and with its nodes shuffled and dealt out to the ranks.
fn compare_cycles<S: Scalar>(
    comm: &Comm,
    device: &Device,
    rng: &mut Rng,
    serial: &CrsMatrix<f64>,
    motions: Option<&Vector<f64>>,
) -> Result<()> {
    let (whole, block) = (serial.graph().row_map(), if motions.is_some() { 2 } else { 1 });
    let twist = |i: u64, j: u64| S::from_parts(1.0, (i as f64 - j as f64).clamp(-0.01, 0.01));
    let entry = |((i, j), value): ((u64, u64), f64)| {
        ((i, j), S::from_real(if i == j { 1.01 * value } else { value }) * twist(i, j))
    };
    let entries: Entries<S> = all_entries(serial)?.into_iter().map(entry).collect();
    let cycle = |map: &Map, device: &Device| {
        let a = matrix_of(CrsMatrixBuilder::new(map), map.comm(), &entries, device)?;
        let mut space = Vector::with_columns(map, 3, device)?;
        for (k, motions) in (0..3).filter_map(|k| Some((k, motions?))) {
            let values = all_values(&motions.column(k)?)?;
            space.set_column(k, &Vector::from_fn(map, device, |id| S::from_real(values[&id]))?)?;
        }
        let multigrid = Multigrid::with_nodes(&a, block, motions.and(Some(&space)))?;
        assert_eq!(multigrid.matrices().len(), 4 - block, "{multigrid:?}");
        let vector = |seed: u64| Vector::from_fn(map, device, |id| whole_at::<S>(id + seed));
        let (x, y, mut mx, mut my) = (vector(0)?, vector(9999)?, vector(0)?, vector(0)?);
        multigrid.apply(&x, &mut mx)?;
        multigrid.apply(&y, &mut my)?;
        let (x_mx, y_my) = (x.dot(&mx)?.parts()[0], y.dot(&my)?.parts()[0]);
        let asymmetry = (y.dot(&mx)? - my.dot(&x)?).modulus();
        assert!(x_mx > 0.0 && asymmetry < 100.0 * S::EPSILON * (x_mx * y_my).sqrt());
        all_values(&mx)
    };

    let mut nodes = Vec::from_iter((0..whole.global_len()).step_by(block));
    rng.shuffle(&mut nodes);
    nodes.retain(|_| random_rank(comm, rng) == comm.rank());
    let mut ids = Vec::from_iter(nodes.into_iter().flat_map(|first| first..first + block as u64));
    let expected = cycle(whole, serial.device())?;
    // A small budget cuts the coarse matrices' sums into many windows, and their messages into rounds.
    let device = &device.with_scratch_budget(20_000);
    assert_same_bits(&cycle(&Map::from_ids(comm, ids.clone())?, device)?, &expected);
    ids.sort_unstable();
    assert_same_bits(&cycle(&Map::from_ids(comm, ids)?, device)?, &expected);
    Ok(())
}

/// Up to the 256 rows of a coarsest level, with lengths around a warp's.
fn a_small_matrix_is_inverted_with_the_bits_of_one_rank(
    comm: &Comm,
    device: &Device,
) -> Result<()> {
    let rng = &mut Rng::with_seed(256);
    for size in [1, 2, 33, 256] {
        compare_inverses::<f64>(comm, device, rng, size)?;
    }
    compare_inverses::<f32>(comm, device, rng, 95)?;
    compare_inverses::<Complex<f64>>(comm, device, rng, 64)
}

/// Inverts the matrix of random springs, which are all held a little.
fn compare_inverses<S: Scalar>(
    comm: &Comm,
    device: &Device,
    rng: &mut Rng,
    size: usize,
) -> Result<()> {
    let ids = scattered_ids(rng, size);
    let mut entries = Entries::from_iter(ids.iter().map(|&id| ((id, id), S::one())));
    for _ in 0..3 * size {
        let (i, j, coupling) = (pick(rng, &ids), pick(rng, &ids), S::from_parts(rng.f64(), 0.3));
        let own = S::from_real(coupling.modulus());
        for (place, value) in
            [((i, i), own), ((j, j), own), ((i, j), -coupling), ((j, i), -coupling.conjugate())]
        {
            *entries.entry(place).or_insert(S::zero()) += value;
        }
    }
    let solve = |map: &Map, device: &Device| {
        let a = matrix_of(CrsMatrixBuilder::new(map), map.comm(), &entries, device)?;
        let b = Vector::from_fn(map, device, |id| S::from_parts(1.0 + (id % 7) as f64, 1.0))?;
        let mut x = Vector::zeros(map, device)?;
        Multigrid::new(&a)?.apply(&b, &mut x)?;
        assert!(residual(&a, &b, &x)? < 100.0 * S::EPSILON, "{size} rows");
        all_values(&x)
    };
    let alone = Comm::serial();
    let expected = solve(&Map::from_ids(&alone, ids.clone())?, &Device::host(&alone)?)?;
    assert_same_bits(&solve(&random_map(comm, rng, &ids)?, device)?, &expected);
    Ok(())
}

/// Equal springs make many pivots tie, and the last one vanishes.
fn a_small_singular_matrix_solves_what_is_consistent(comm: &Comm, device: &Device) -> Result<()> {
    let solve = |comm: &Comm, device: &Device| {
        let a = floating_grid(comm, device, [10, 2], 1.0)?;
        let [_, b, mut x] = problem(&a)?;
        Multigrid::new(&a)?.apply(&b, &mut x)?;
        assert!(residual(&a, &b, &x)? < 1e-13);
        all_values(&x)
    };
    let alone = Comm::serial();
    assert_same_bits(&solve(comm, device)?, &solve(&alone, &Device::host(&alone)?)?);
    Ok(())
}

/// Tetrahedra have the shortest rows, and so the most to keep for each entry. Elasticity has the most
/// to send. Four slabs of either have as much border as blocks of about 40,000 rows.
fn memory_stays_below_two_matrices() {
    let measure = |comm: &Comm, shape: Shape, is_shuffled: bool| {
        let (device, is_elastic) =
            (Device::host(comm)?.with_threads(1)?, shape == Shape::Hexahedron);
        let mesh =
            Mesh::unit_box(comm, shape, &[if is_elastic { 24 } else { 48 }; 3], Order::First)?;
        let (mut a, motions) = if is_elastic {
            let space = Space::displacement(&mesh, &device)?;
            (fixed(&space, &elasticity()?, "xmin".into())?, Some(space.near_null_space()?))
        } else {
            (diffusion(&mesh, &device)?, None)
        };
        if is_shuffled {
            let mut ids = Vec::from_iter(a.graph().row_map().ids());
            Rng::with_seed(5).shuffle(&mut ids);
            let map = Map::from_ids(comm, ids)?;
            a = a.redistribute(&map, &map)?;
        }
        let (updated, peak) = peak_during(|| {
            let block = if is_elastic { 3 } else { 1 };
            Multigrid::with_nodes(&a, block, motions.as_ref())?.update(|_| Ok(()))
        });
        let (graph, values) = (a.graph(), a.values().host()?);
        let pattern =
            size_of_val(&*graph.offsets().host()?) + size_of_val(&*graph.columns().host()?);
        updated.map(|()| peak as f64 / (pattern + size_of_val(&*values)) as f64)
    };
    // Ids that do not ascend cost arrays of ordinals. Wide ones take tetrahedra past the limit on two ranks.
    let shuffled_ranks = if cfg!(feature = "local-ordinal-64") { 1 } else { 2 };
    for case @ (ranks, shape, is_shuffled) in [
        (shuffled_ranks, Shape::Tetrahedron, true),
        (4, Shape::Tetrahedron, false),
        (4, Shape::Hexahedron, false),
    ] {
        // A message counts for its sender's thread until the end, so only the mean is right.
        let of_ranks = sparsemble::run_in_process(ranks, |comm| measure(comm, shape, is_shuffled));
        let matrices = of_ranks.unwrap().iter().sum::<f64>() / ranks as f64;
        println!("{matrices} matrices for {case:?}");
        assert!((1.0..2.0).contains(&matrices), "{matrices} for {case:?}");
    }
}

fn second_order_coarsens_to_first_order(comm: &Comm, device: &Device) -> Result<()> {
    let solve = |comm: &Comm, device: &Device, shape| {
        let mesh = Mesh::unit_box(comm, shape, &[12, 11], Order::Second)?;
        let space = Space::displacement(&mesh, device)?;
        let a = fixed(&space, &elasticity()?, "xmin".into())?;
        let (multigrid, [_, b, mut x]) = (space.multigrid(&a)?, problem(&a)?);
        let rows: Vec<_> = multigrid.matrices().map(|a| a.graph().row_map().global_len()).collect();
        assert!(rows.len() == 3 && rows[1] == 2 * 13 * 12, "{rows:?}");
        cg(&a, &multigrid, &b, &mut x, to(1e-8).max_iterations(20))?;
        all_values(&x)
    };
    let alone = Comm::serial();
    for shape in [Shape::Triangle, Shape::Quadrilateral] {
        let expected = solve(&alone, &Device::host(&alone)?, shape)?;
        assert_same_bits(&solve(comm, device, shape)?, &expected);
    }
    Ok(())
}

fn cg_applies_a_strong_preconditioner_once_an_iteration(
    comm: &Comm,
    device: &Device,
) -> Result<()> {
    let a = diffusion(&Mesh::unit_box(comm, Shape::Triangle, &[20, 20], Order::First)?, device)?;
    let (multigrid, [_, b, mut x], cycles) = (Multigrid::new(&a)?, problem(&a)?, Cell::new(0));
    let counted = |r: &Vector<f64>, z: &mut Vector<f64>| {
        cycles.update(|cycles| cycles + 1);
        multigrid.apply(r, z)
    };
    assert_eq!(cg(&a, &counted, &b, &mut x, to(1e-8))?.iterations, cycles.get());
    Ok(())
}

fn an_update_follows_the_values(comm: &Comm, device: &Device) -> Result<()> {
    let mesh = Mesh::unit_box(comm, Shape::Triangle, &[20, 20], Order::First)?;
    let a = diffusion(&mesh, device)?;
    let ([_, b, mut z], mut multigrid) = (problem(&a)?, Multigrid::new(a.try_clone()?)?);
    let zeroed = multigrid.update(|a| a.fill(0.0));
    expect_shared(comm, zeroed, ErrorKind::Breakdown, &["zero on the diagonal"]);
    let refusal = multigrid.apply(&b, &mut z).unwrap_err();
    assert!(refusal.to_string().contains("the last update failed"), "{refusal}");
    // A power of two changes no rounding.
    multigrid.update(|own| own.axpy(4.0, &a))?;
    multigrid.apply(&b, &mut z)?;
    z.scale(4.0)?;
    let updated = all_values(&z)?;
    Multigrid::new(&diffusion(&mesh, device)?)?.apply(&b, &mut z)?;
    assert_same_bits(&updated, &all_values(&z)?);
    Ok(())
}

/// The eigenvalues of D⁻¹ A reach 1.2 at first and then nearly 2, beyond what the old smoother damps.
fn an_update_follows_the_largest_eigenvalue(comm: &Comm, device: &Device) -> Result<()> {
    let mut a = matrix(&rows(comm, 300)?, device, tridiagonal([-1.0, 10.0, -1.0]))?;
    let (mut diagonal, mut multigrid) = (a.diagonal()?, Multigrid::new(&mut a)?);
    diagonal.fill(2.1)?;
    multigrid.update(|a| a.replace_diagonal(&diagonal))?;
    assert!(iterations(&multigrid)? <= 15);
    Ok(())
}

/// Two chains that do not touch, with an unknown of each at every node and no rows on rank 1.
fn partial_blocks_are_filled_with_zeros(comm: &Comm, device: &Device) -> Result<()> {
    let solve = |comm: &Comm, device: &Device| {
        let nodes = Vec::from_iter(rows(comm, 200)?.ids());
        let map = Map::from_ids(comm, nodes.iter().flat_map(|k| [2 * k, 2 * k + 1]).collect())?;
        let chains = |i: u64, j: u64| [2.0, 0.0, -1.0, 0.0][i.abs_diff(j).min(3) as usize];
        let mut multigrid = Multigrid::with_nodes(matrix(&map, device, chains)?, 2, None)?;
        assert_eq!(multigrid.matrices().next().unwrap().graph().global_entries(), 4 * 598);
        multigrid.update(|a| a.scale(3.0))?;
        let [_, b, mut x] = problem(multigrid.matrix())?;
        cg(multigrid.matrix(), &multigrid, &b, &mut x, to(1e-8).max_iterations(15))?;
        all_values(&x)
    };
    let alone = Comm::serial();
    assert_same_bits(&solve(comm, device)?, &solve(&alone, &Device::host(&alone)?)?);
    Ok(())
}

fn unsuited_input_is_a_shared_error(comm: &Comm, device: &Device) -> Result<()> {
    let map = Map::contiguous(comm, 4)?;
    let a = matrix(&map, device, tridiagonal([-1.0, 2.0, -1.0]))?;
    let refused =
        |outcome: Result<_>, word| expect_shared(comm, outcome, ErrorKind::InvalidInput, &[word]);
    refused(Multigrid::with_nodes(&a, 3, None).map(drop), "whole nodes");
    let not_finite = Vector::from_fn(&map, device, |id| 1.0 / id as f64)?;
    refused(Multigrid::with_nodes(&a, 1, Some(&not_finite)).map(drop), "not finite in row 0");
    let descending = Map::from_ids(comm, Vec::from_iter(map.ids()).into_iter().rev().collect())?;
    let descending = a.redistribute(&descending, &descending)?;
    refused(Multigrid::with_nodes(&descending, 2, None).map(drop), "not consecutive");
    let infinite = matrix(&map, device, tridiagonal([f64::INFINITY, 2.0, -1.0]))?;
    expect_shared(comm, Multigrid::new(&infinite), ErrorKind::Breakdown, &["row 1 "]);
    Ok(())
}
