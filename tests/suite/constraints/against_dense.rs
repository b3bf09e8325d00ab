//! Condensing with random constraints, against dense products and against one host rank.

use fastrand::Rng;
use sparsemble::{
    AffineConstraintsBuilder, Comm, Complex, Condenser, CrsMatrix, CrsMatrixBuilder, Device,
    Dirichlet, Result, Scalar, Vector,
};

use super::problem::*;
use crate::model::*;

const LEN: usize = 36;

fn random_matrix<S: Scalar>(
    rng: &mut Rng,
    [rows, columns]: [&Problem<S>; 2],
    device: &Device,
) -> Result<CrsMatrix<S>> {
    let open = CrsMatrixBuilder::rectangular(&rows.map, &columns.map);
    matrix_of(open, rows.map.comm(), &rows.random_entries(rng, columns), device)
}

pub fn a_square_system_matches_the_dense_one<S: Scalar>(
    comm: &Comm,
    device: &Device,
) -> Result<()> {
    for seed in 0..3 {
        let rng = &mut Rng::with_seed(seed);
        let problem = Problem::<S>::new(comm, rng, LEN)?;
        let (first_values, constrained) = (problem.random_values(rng), problem.constrained());
        let first = problem.close(&first_values, device)?;
        let plain = random_matrix(rng, [&problem; 2], device)?;
        let condenser = Condenser::new(&first, plain.graph())?;
        let again = Condenser::new(&first, condenser.graph())?;

        // Two matrices share a plan, and each keeps its own lifting.
        let mut a = plain.copy_onto(condenser.graph())?;
        let mut doubled = a.try_clone()?;
        doubled.scale(S::from_real(2.0))?;
        let lifting = again.condense(&mut a)?;
        again.condense(&mut doubled)?;

        let (dense, (c, _)) = (problem.dense(&plain, &problem)?, problem.resolved(&first_values));
        let mut expected = c.adjoint() * &dense * &c;
        for k in 0..constrained {
            expected[(k, k)] =
                if dense[(k, k)] == Complex::ZERO { Complex::ONE } else { dense[(k, k)] };
        }
        assert_close::<S>(problem.dense(&a, &problem)?.as_slice(), expected.as_slice());

        let later_values = problem.random_values(rng);
        let later =
            first.with_values(&problem.stated().map(|k| later_values[k]).collect::<Vec<_>>())?;
        let zero = (first.homogeneous(), vec![S::zero(); constrained]);
        for (constraints, values) in [(later, later_values), zero, (first, first_values)] {
            let (g, load) = (problem.resolved(&values).1, problem.random_vector(rng, device)?);
            let (mut b, dense_load) = (load.try_clone()?, problem.dense_vector(&load)?);
            lifting.apply(&constraints, &mut b)?;
            let mut rhs = c.adjoint() * (&dense_load - &dense * &g);
            (0..constrained).for_each(|k| rhs[k] = expected[(k, k)] * g[k]);
            assert_close::<S>(problem.dense_vector(&b)?.as_slice(), rhs.as_slice());

            let mut x = problem.random_vector(rng, device)?;
            let solution = &c * problem.dense_vector(&x)? + &g;
            constraints.distribute(&mut x)?;
            assert_close::<S>(problem.dense_vector(&x)?.as_slice(), solution.as_slice());

            // The multipliers solve Bᴴ λ = A x - b.
            let residual = &dense * &solution - dense_load;
            let mut forces = problem.equations().adjoint().lu().solve(&residual).unwrap();
            forces.rows_mut(constrained, LEN - constrained).fill(Complex::ZERO);
            let found = problem.dense_vector(&lifting.reactions(&x, &load)?)?;
            assert_close::<S>(found.as_slice(), forces.as_slice());
        }
    }
    Ok(())
}

pub fn a_block_matches_the_dense_one<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    let rng = &mut Rng::with_seed(7);
    let (rows, columns) = (Problem::<S>::new(comm, rng, 14)?, Problem::<S>::new(comm, rng, LEN)?);
    let (row_values, values) = (rows.random_values(rng), columns.random_values(rng));
    let (of_rows, of_columns) = (rows.close(&row_values, device)?, columns.close(&values, device)?);
    let plain = random_matrix(rng, [&rows, &columns], device)?;
    let (dense, (c, g)) = (rows.dense(&plain, &columns)?, columns.resolved(&values));

    for (has_rows, has_columns) in [(true, true), (true, false), (false, true)] {
        let sides = (has_rows.then_some(&of_rows), has_columns.then_some(&of_columns));
        let condenser = Condenser::for_block(sides.0, sides.1, plain.graph())?;
        let mut block = plain.copy_onto(condenser.graph())?;
        let lifting = condenser.condense(&mut block)?;
        let left =
            if has_rows { rows.resolved(&row_values).0.adjoint() * &dense } else { dense.clone() };
        let expected = if has_columns { &left * &c } else { left.clone() };
        assert_close::<S>(rows.dense(&block, &columns)?.as_slice(), expected.as_slice());
        if has_columns {
            let mut b = rows.random_vector(rng, device)?;
            let expected = rows.dense_vector(&b)? - &left * &g;
            lifting.apply(&of_columns, &mut b)?;
            assert_close::<S>(rows.dense_vector(&b)?.as_slice(), expected.as_slice());
        }
    }

    let mut residuals = Vector::with_columns(&columns.map, 2, device)?;
    let residual = columns.random_vector(rng, device)?;
    residuals.set_column(1, &residual)?;
    of_columns.condense(&mut residuals)?;
    let expected = c.adjoint() * columns.dense_vector(&residual)?;
    assert_close::<S>(columns.dense_vector(&residuals.column(1)?)?.as_slice(), expected.as_slice());
    assert_eq!(residuals.column(0)?.norm_inf()?, 0.0);
    Ok(())
}

pub fn the_bits_are_those_of_one_host_rank<S: Scalar>(comm: &Comm, device: &Device) -> Result<()> {
    compare_with_one_host_rank::<S>(comm, device, 200)
}

pub fn a_plan_from_several_threads_has_the_same_bits(comm: &Comm, device: &Device) -> Result<()> {
    compare_with_one_host_rank::<f64>(comm, &device.with_threads(3)?, 1500)
}

fn compare_with_one_host_rank<S: Scalar>(comm: &Comm, device: &Device, len: usize) -> Result<()> {
    let results = |comm: &Comm, device: &Device| -> Result<_> {
        let rng = &mut Rng::with_seed(11);
        let problem = Problem::<S>::new(comm, rng, len)?;
        let constraints = problem.close(&problem.random_values(rng), device)?;
        let plain = random_matrix(rng, [&problem; 2], device)?;
        let condenser = Condenser::new(&constraints, plain.graph())?;
        let mut a = plain.copy_onto(condenser.graph())?;
        let lifting = condenser.condense(&mut a)?;
        let (mut x, mut r) =
            (problem.random_vector(rng, device)?, problem.random_vector(rng, device)?);
        constraints.distribute(&mut x)?;
        let (mut b, forces) = (r.try_clone()?, lifting.reactions(&x, &r)?);
        lifting.apply(&constraints, &mut b)?;
        constraints.condense(&mut r)?;
        Ok((
            all_entries(&a)?,
            [all_values(&x)?, all_values(&r)?, all_values(&b)?, all_values(&forces)?],
        ))
    };
    let serial = Comm::serial();
    let (found, expected) =
        (results(comm, device)?, results(&serial, &Device::host(&serial)?.with_threads(1)?)?);
    assert_same_bits(&found.0, &expected.0);
    found.1.iter().zip(&expected.1).for_each(|(found, expected)| assert_same_bits(found, expected));
    Ok(())
}

pub fn a_hermitian_matrix_stays_so_to_the_bit<S: Scalar>(
    comm: &Comm,
    device: &Device,
) -> Result<()> {
    let rng = &mut Rng::with_seed(12);
    let problem = Problem::<S>::new(comm, rng, 100)?;
    let mut entries = Entries::new();
    for ((i, j), value) in problem.random_entries(rng, &problem) {
        let value = if i == j { value + value.conjugate() } else { value };
        entries.extend([((i, j), value), ((j, i), value.conjugate())]);
    }
    let plain = matrix_of(CrsMatrixBuilder::new(&problem.map), comm, &entries, device)?;
    let condenser =
        Condenser::new(&problem.close(&problem.random_values(rng), device)?, plain.graph())?;
    let mut a = plain.copy_onto(condenser.graph())?;
    condenser.condense(&mut a)?;
    let entries = all_entries(&a)?;
    entries.iter().for_each(|(&(i, j), value)| assert_eq!(value.conjugate(), entries[&(j, i)]));
    Ok(())
}

pub fn fixed_values_condense_as_they_are_eliminated(comm: &Comm, device: &Device) -> Result<()> {
    let rng = &mut Rng::with_seed(13);
    let problem = Problem::<f64>::new(comm, rng, LEN)?;
    let (map, fixed): (_, Vec<_>) =
        (&problem.map, problem.ids.iter().copied().step_by(4).collect());
    let mut open = AffineConstraintsBuilder::new(map);
    fixed.iter().for_each(|&id| open.constrain(id, &[], whole_at(id)));
    let (constraints, mut a) = (open.close(device)?, random_matrix(rng, [&problem; 2], device)?);
    let mut b = problem.random_vector(rng, device)?;
    let (mut eliminated, mut lifted) = (a.try_clone()?, b.try_clone()?);

    Condenser::new(&constraints, a.graph())?.condense(&mut a)?.apply(&constraints, &mut b)?;
    let values = Vector::from_fn(map, device, whole_at)?;
    Dirichlet::new(map, &fixed, device)?.eliminate(&mut eliminated)?.apply(&values, &mut lifted)?;
    assert_same_bits(&all_entries(&a)?, &all_entries(&eliminated)?);
    assert_same_bits(&all_values(&b)?, &all_values(&lifted)?);
    Ok(())
}
