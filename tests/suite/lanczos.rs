//! The eigensolver, against spectra that are known in closed form.

use std::f64::consts::TAU;

use sparsemble::solve::{Eigenpairs, Options, lanczos};
use sparsemble::{
    Comm, Complex, CrsMatrix, CrsMatrixBuilder, Device, ErrorKind, Map, Result, Scalar, Vector,
};

use crate::harness::{Suite, launch, named, program};
use crate::model::{Entries, expect_shared, matrix_of};

pub fn register(suite: &mut Suite) {
    suite.cases(
        "lanczos",
        named![a_spectrum_of_few_values_is_found_at_any_scale, failures_are_shared_and_explained],
    );
    suite.host_cases(
        "lanczos::restarts",
        named![equal_rings_give_each_eigenvalue_as_often_as_it_occurs],
    );
    suite.cases(
        "lanczos::stiff",
        named![a_huge_eigenvalue_hides_no_small_one, a_cantilever_has_its_frequency],
    );
    suite.test("lanczos::the_example_embeds_a_file", &[], the_example_embeds_a_file);
}

fn matrix<S: Scalar>(
    comm: &Comm,
    device: &Device,
    size: u64,
    entries: &Entries<S>,
) -> Result<CrsMatrix<S>> {
    matrix_of(CrsMatrixBuilder::new(&Map::uniform(comm, size)?), comm, entries, device)
}

fn lowest<S: Scalar>(
    a: &CrsMatrix<S>,
    count: usize,
    options: Options<'_>,
) -> Result<Eigenpairs<S>> {
    lanczos(a, a.graph().row_map(), a.graph().device(), count, options)
}

/// Checks the values, and that the vectors are orthonormal and belong to them.
fn check<S: Scalar>(a: &CrsMatrix<S>, expected: &[f64], tolerance: f64) -> Result<()> {
    let pairs = lowest(a, expected.len(), Options::default().tolerance(tolerance))?;
    let allowed = tolerance * a.norm_inf()?;
    assert_eq!([pairs.values.len(), pairs.vectors.len()], [expected.len(); 2]);
    for (k, x) in pairs.vectors.iter().enumerate() {
        assert!(
            (pairs.values[k] - expected[k]).abs() <= allowed,
            "{:?}, not {expected:?}",
            pairs.values
        );
        let mut residual = x.try_clone()?;
        a.apply(x, &mut residual)?;
        residual.axpy(S::from_real(-pairs.values[k]), x)?;
        assert!(residual.norm_2()? <= allowed);
        for (other, y) in pairs.vectors.iter().enumerate() {
            assert!(
                (x.dot(y)? - S::from_real(f64::from(k == other))).modulus() < 1000.0 * S::EPSILON
            );
        }
    }
    Ok(())
}

/// Three rings of 70, whose edges turn the phase by `twist`.
fn check_rings<S: Scalar>(comm: &Comm, device: &Device, twist: f64, tolerance: f64) -> Result<()> {
    let (mut entries, edge) = (Entries::new(), -S::from_parts(twist.cos(), twist.sin()));
    for k in 0..210 {
        let next = k / 70 * 70 + (k + 1) % 70;
        entries.extend([
            ((k, k), S::from_real(2.0)),
            ((k, next), edge),
            ((next, k), edge.conjugate()),
        ]);
    }
    let mut spectrum: Vec<_> =
        (0..210).map(|k| 2.0 - 2.0 * (TAU * f64::from(k) / 70.0 + twist).cos()).collect();
    spectrum.sort_by(f64::total_cmp);
    let a = matrix(comm, device, 210, &entries)?;
    [1, 7].into_iter().try_for_each(|count| check(&a, &spectrum[..count], tolerance))
}

fn equal_rings_give_each_eigenvalue_as_often_as_it_occurs(
    comm: &Comm,
    device: &Device,
) -> Result<()> {
    check_rings::<f64>(comm, device, 0.0, 1e-12)?;
    check_rings::<f32>(comm, device, 0.0, 1e-5)?;
    check_rings::<Complex<f64>>(comm, device, 0.02, 1e-12)
}

/// The Krylov spaces end at once, or fill the whole space.
fn a_spectrum_of_few_values_is_found_at_any_scale(comm: &Comm, device: &Device) -> Result<()> {
    for (size, count, scale) in
        [(1, 1, 1.0), (4, 4, 1e-200), (9, 3, 1e200), (40, 2, 1.0), (12, 2, 0.0)]
    {
        let value = |k: u64| scale * if k.is_multiple_of(3) { -1.0 } else { 2.0 };
        let mut spectrum: Vec<_> = (0..size).map(value).collect();
        spectrum.sort_by(f64::total_cmp);
        let a = matrix(comm, device, size, &(0..size).map(|k| ((k, k), value(k))).collect())?;
        check(&a, &spectrum[..count], 1e-12)?;
    }
    Ok(())
}

fn a_huge_eigenvalue_hides_no_small_one(comm: &Comm, device: &Device) -> Result<()> {
    let with = |huge: f64| {
        let entries = (0..200).map(|k| ((k, k), if k == 0 { huge } else { k as f64 }));
        lowest(&matrix(comm, device, 200, &entries.collect())?, 2, Options::default())
    };
    let values = with(1e12)?.values;
    assert!((values[0] - 1.0).abs() < 1e-6 && (values[1] - 2.0).abs() < 1e-6, "{values:?}");
    for huge in [1e16, 1e20, 1e30] {
        expect_shared(comm, with(huge), ErrorKind::NotConverged, &["rounding"]);
    }
    Ok(())
}

/// Steel of 1 by 0.05 by 0.01 metres, as point masses with a bending spring at each. Beam theory
/// gives the lowest frequency.
fn a_cantilever_has_its_frequency(comm: &Comm, device: &Device) -> Result<()> {
    const MASSES: u64 = 40;
    let bending_per_mass: f64 = 210e9 * 0.01 * 0.01 / 12.0 / 7850.0;
    let mass = |node: u64| if node == MASSES { 0.5f64 } else { 1.0 };
    let mut entries = Entries::<f64>::new();
    for middle in 0..MASSES {
        // Node 0 is the wall, in which node 1 is mirrored, and has half a spring.
        let curvature = match middle {
            0 => vec![(1, 2f64.sqrt())],
            1 => vec![(1, -2.0), (2, 1.0)],
            _ => vec![(middle - 1, 1.0), (middle, -2.0), (middle + 1, 1.0)],
        };
        for (&(i, of_i), &(j, of_j)) in
            curvature.iter().flat_map(|i| curvature.iter().map(move |j| (i, j)))
        {
            *entries.entry((i - 1, j - 1)).or_default() +=
                bending_per_mass * MASSES.pow(4) as f64 * of_i * of_j / (mass(i) * mass(j)).sqrt();
        }
    }
    let a = matrix(comm, device, MASSES, &entries)?;
    let frequency = lowest(&a, 1, Options::default().tolerance(1e-6))?.values[0].sqrt() / TAU;
    let expected = 1.875104f64.powi(2) * bending_per_mass.sqrt() / TAU;
    assert!((frequency / expected - 1.0).abs() < 2e-3, "{frequency} Hz, not {expected}");
    Ok(())
}

fn failures_are_shared_and_explained(comm: &Comm, device: &Device) -> Result<()> {
    let mut entries: Entries<f64> = (0..20).map(|k| ((k, k), k as f64)).collect();
    let a = matrix(comm, device, 20, &entries)?;
    for count in [0, 21] {
        expect_shared(
            comm,
            lowest(&a, count, Options::default()),
            ErrorKind::InvalidInput,
            &["1 to 20"],
        );
    }
    let brief = Options::default().max_iterations(4);
    expect_shared(
        comm,
        lowest(&a, 1, brief),
        ErrorKind::NotConverged,
        &["after 4 iterations", "more iterations"],
    );
    entries.insert((1, 0), 5.0);
    let skewed = lowest(&matrix(comm, device, 20, &entries)?, 1, Options::default());
    expect_shared(comm, skewed, ErrorKind::NotConverged, &["not Hermitian"]);
    let poisoned = |_: &Vector<f64>, y: &mut Vector<f64>| y.fill(f64::NAN);
    let result = lanczos(&poisoned, a.graph().row_map(), device, 1, Options::default());
    expect_shared(comm, result, ErrorKind::Breakdown, &["NaN"]);
    Ok(())
}

/// A star of three edges has the eigenvalues 0, 1, 1 and 2, and one more edge adds 0 and 2.
fn the_example_embeds_a_file() {
    let (folder, example) = (tempfile::tempdir().unwrap(), program("examples/spectral_embedding"));
    let embed = |symmetry: &str| {
        let path = folder.path().join("graph.mtx");
        let text = format!(
            "%%MatrixMarket matrix coordinate pattern {symmetry}\n6 6 4\n2 1\n3 1\n4 1\n6 5\n"
        );
        std::fs::write(&path, text).unwrap();
        launch(None, &example, &[path.to_str().unwrap(), "5"])
    };
    let output = embed("symmetric").expect_success();
    let values: Vec<f64> =
        output.lines().next().unwrap().split(' ').map(|word| word.parse().unwrap()).collect();
    assert_eq!((values.len(), output.lines().count()), (5, 7));
    assert!(
        values
            .iter()
            .zip([0.0, 0.0, 1.0, 1.0, 2.0])
            .all(|(found, expected)| (found - expected).abs() < 1e-10),
        "{values:?}"
    );
    embed("general").expect_failure(&["must be symmetric"]);
}
