//! BoomerAMG, which needs MPI's ranks.

use approx::assert_relative_eq;
use sparsemble::interop::BoomerAmg;
use sparsemble::solve::{Options, Preconditioner, cg};
use sparsemble::{
    Comm, Complex, CrsMatrix, CrsMatrixBuilder, Device, ErrorKind, Map, Result, Scalar, Vector,
    run, run_in_process,
};

use crate::harness::{Need, Suite, launch_child, named};
use crate::model::{expect_error, expect_shared, whole_at};
use crate::solve::floating_grid;

pub fn register(suite: &mut Suite) {
    suite.mpi_cases(
        "hypre",
        named![
            iterations_do_not_grow_with_the_grid,
            a_cycle_is_symmetric,
            a_cycle_writes_in_place,
            a_floating_grid_is_singular_unless_its_load_balances,
            unsuitable_input_is_refused,
        ],
    );
    suite.test("hypre::in_process_ranks_are_refused", &[], || {
        let job = |comm: &Comm| {
            BoomerAmg::new(&laplace::<f64>(comm, &Device::host(comm)?, 2, 1)?).map(drop)
        };
        expect_error(run_in_process(2, job), ErrorKind::Comm, &["in-process"]);
    });
    suite.child("outlive_mpi", || {
        run(|comm| BoomerAmg::new(&laplace::<f64>(comm, &Device::host(comm)?, 6, 1)?)).map(drop)
    });
    suite.test("hypre::it_may_be_dropped_after_mpi_ends", &[Need::Mpi], || {
        launch_child(2, "outlive_mpi").expect_success();
    });
    suite.child("two_threads", || {
        let _universe = mpi::initialize_with_threading(mpi::Threading::Multiple).unwrap();
        let set_up = || {
            let comm = Comm::from_mpi(&mpi::topology::SimpleCommunicator::world())?;
            BoomerAmg::new(&laplace::<f64>(&comm, &Device::host(&comm)?, 2, 1)?).map(drop)
        };
        set_up().and_then(|()| std::thread::spawn(set_up).join().unwrap())
    });
    suite.test("hypre::a_second_thread_is_refused", &[Need::Mpi], || {
        launch_child(1, "two_threads").expect_failure(&["another thread is using hypre"]);
    });
}

/// The seven-point Laplacian on a cube, for each of some weakly coupled components. Ids are huge,
/// have gaps and descend, and from three ranks on rank 1 is empty.
fn laplace<S: Scalar>(
    comm: &Comm,
    device: &Device,
    side: u64,
    components: u64,
) -> Result<CrsMatrix<S>> {
    let owners: Vec<_> = (0..comm.size()).filter(|&rank| rank != 1 || comm.size() < 3).collect();
    let is_own =
        |node: &u64| owners[(node * owners.len() as u64 / side.pow(3)) as usize] == comm.rank();
    let id = |node: u64, component: u64| (1 << 40) - 10 * node - component;
    let unknowns =
        (0..side.pow(3)).filter(is_own).flat_map(|n| (0..components).map(move |c| (n, c)));
    let map = Map::from_ids(comm, unknowns.clone().map(|(node, c)| id(node, c)).collect())?;
    let mut open = CrsMatrixBuilder::new(&map);
    for (node, c) in unknowns {
        for other in 0..components {
            let weight = S::from_real(if c == other { 1.0 } else { 0.3 });
            let mut add =
                |to, value| open.insert_global_values(id(node, c), &[id(to, other)], &[value]);
            for (stride, is_up) in
                [1, side, side * side].into_iter().flat_map(|s| [(s, false), (s, true)])
            {
                let is_inside = node / stride % side != if is_up { side - 1 } else { 0 };
                if is_inside {
                    add(if is_up { node + stride } else { node - stride }, -weight)?;
                }
                add(node, weight)?;
            }
        }
    }
    Ok(open.fill_complete(device)?)
}

fn iterations_do_not_grow_with_the_grid(comm: &Comm, device: &Device) -> Result<()> {
    fn check<S: Scalar>(comm: &Comm, device: &Device, side: u64, components: u64) -> Result<()> {
        let a = laplace::<S>(comm, device, side, components)?;
        let exact = Vector::from_fn(a.graph().row_map(), device, whole_at)?;
        let (mut b, mut x) = (exact.try_clone()?, Vector::zeros(exact.map(), device)?);
        a.apply(&exact, &mut b)?;
        let amg = BoomerAmg::with_components(&a, components as usize)?;
        cg(&a, &amg, &b, &mut x, Options::default().max_iterations(15))?;
        let condition = (side * side + 1) as f64;
        x.axpy(-S::one(), &exact)?;
        assert!(x.norm_2()? <= condition * S::EPSILON.sqrt() * exact.norm_2()?);
        Ok(())
    }
    [1, 2, 6, 24].into_iter().try_for_each(|side| check::<f64>(comm, device, side, 1))?;
    check::<f64>(comm, device, 12, 3)?;
    check::<f32>(comm, device, 6, 1)
}

fn a_cycle_is_symmetric(comm: &Comm, device: &Device) -> Result<()> {
    for side in [2, 8] {
        let a = laplace::<f64>(comm, device, side, 1)?;
        let vector =
            |seed| Vector::<f64>::from_fn(a.graph().row_map(), device, |id| whole_at(id + seed));
        let (amg, x, y, mut mx, mut my) =
            (BoomerAmg::new(&a)?, vector(0)?, vector(1)?, vector(2)?, vector(3)?);
        amg.apply(&x, &mut mx)?;
        amg.apply(&y, &mut my)?;
        assert_relative_eq!(y.dot(&mx)?, x.dot(&my)?, max_relative = 1e-10);
    }
    Ok(())
}

fn a_cycle_writes_in_place(comm: &Comm, device: &Device) -> Result<()> {
    let a = laplace::<f64>(comm, device, 4, 1)?;
    let r = Vector::from_fn(a.graph().row_map(), device, |_| 1.0)?;
    let mut z = Vector::zeros(r.map(), device)?;
    let place =
        |z: &Vector<f64>| (z.values().as_slice().map(<[_]>::as_ptr), z.values().device_pointer());
    let before = place(&z);
    BoomerAmg::new(&a)?.apply(&r, &mut z)?;
    assert!(r.dot(&z)? > 0.0 && place(&z) == before);
    Ok(())
}

fn a_floating_grid_is_singular_unless_its_load_balances(
    comm: &Comm,
    device: &Device,
) -> Result<()> {
    let a = floating_grid(comm, device, [20, 3], 3.0)?;
    let (amg, map) = (BoomerAmg::new(&a)?, a.graph().row_map());
    let (mut b, mut x) = (Vector::from_fn(map, device, |_| 1.0)?, Vector::zeros(map, device)?);
    let result = cg(&a, &amg, &b, &mut x, Options::default());
    expect_shared(comm, result, ErrorKind::Breakdown, &["the matrix is singular"]);

    a.apply(&Vector::from_fn(map, device, whole_at)?, &mut b)?;
    cg(&a, &amg, &b, &mut x, Options::default().max_iterations(15)).map(drop)
}

fn unsuitable_input_is_refused(comm: &Comm, device: &Device) -> Result<()> {
    let complex = laplace::<Complex<f64>>(comm, device, 3, 1)?;
    expect_shared(comm, BoomerAmg::new(&complex), ErrorKind::InvalidInput, &["complex"]);
    let mut a = laplace::<f64>(comm, device, 3, 1)?;
    for components in [0, 2] {
        let refused = BoomerAmg::with_components(&a, components);
        expect_shared(comm, refused, ErrorKind::InvalidInput, &["whole nodes"]);
    }
    let other = Vector::<f64>::zeros(&Map::uniform(comm, 27)?, device)?;
    let refused = BoomerAmg::new(&a)?.apply(&other, &mut other.try_clone()?);
    expect_shared(comm, refused, ErrorKind::InvalidInput, &["row map"]);
    for value in [0.0, f64::NAN] {
        a.fill(value)?;
        expect_shared(comm, BoomerAmg::new(&a), ErrorKind::Breakdown, &["row 1099511627776"]);
    }
    Ok(())
}
