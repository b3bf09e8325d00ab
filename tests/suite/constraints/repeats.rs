//! Eliminating, condensing and lifting more than once: the result is right, or there is an error.

use sparsemble::ErrorKind::InvalidInput;
use sparsemble::solve::{Jacobi, Options, cg};
use sparsemble::{
    AffineConstraints, AffineConstraintsBuilder, Assembler, Cells, Comm, Condenser, CrsMatrix,
    Device, Dirichlet, Map, Result, RowEdit, Vector,
};

use crate::model::*;

const END: u64 = 6;
const SPRING: [f64; 4] = [1.0, -1.0, -1.0, 1.0];

/// Unit springs from node 0 to node `END`.
struct Chain {
    assembler: Assembler,
    /// Node 0 is at 2, and node 3 is 1 beyond node 2.
    ties: AffineConstraints<f64>,
    condenser: Condenser<f64>,
}

impl Chain {
    fn new(comm: &Comm, device: &Device) -> Result<Self> {
        let nodes: Vec<_> = Map::uniform(comm, END)?.ids().flat_map(|k| [k, k + 1]).collect();
        let cells = Cells::uniform(2, nodes)?;
        let plain = Assembler::new(comm, &cells, device)?;
        let mut open = AffineConstraintsBuilder::new(plain.graph().row_map());
        open.constrain(0, &[], 2.0);
        open.constrain(3, &[(2, 1.0)], 1.0);
        let ties = open.close(device)?;
        let condenser = Condenser::new(&ties, plain.graph())?;
        Ok(Self { assembler: Assembler::on(condenser.graph(), &cells)?, ties, condenser })
    }

    fn matrix(&self) -> Result<CrsMatrix<f64>> {
        let mut a = CrsMatrix::zeros(self.assembler.graph())?;
        self.assembler.assemble(&mut a, |_, ke| ke.copy_from_slice(&SPRING)).map(|()| a)
    }

    fn vector(&self, value: impl Fn(f64) -> f64) -> Result<Vector<f64>> {
        Vector::from_fn(self.ties.map(), self.assembler.graph().device(), |id| value(id as f64))
    }

    fn fixed(&self, ids: &[u64]) -> Result<Dirichlet> {
        Dirichlet::new(self.ties.map(), ids, self.assembler.graph().device())
    }

    /// A force of 3 on the last node.
    fn pull(&self) -> Result<Vector<f64>> {
        self.vector(|x| if x == END as f64 { 3.0 } else { 0.0 })
    }

    fn check(
        &self,
        a: &CrsMatrix<f64>,
        b: &Vector<f64>,
        exact: impl Fn(f64) -> f64,
    ) -> Result<Vector<f64>> {
        let (mut x, mut error) = (self.vector(|_| 0.0)?, self.vector(exact)?);
        cg(a, &Jacobi::new(a)?, b, &mut x, Options::default().tolerance(1e-12))?;
        error.axpy(-1.0, &x)?;
        assert!(error.norm_inf()? < 1e-9, "the solution is {:?}", all_values(&x)?);
        Ok(x)
    }
}

/// The chain with its ties, under its pull.
fn pulled(x: f64) -> f64 {
    if x < 3.0 { 2.0 + 3.0 * x } else { 3.0 * x }
}

pub fn eliminating_and_lifting_twice_is_right(comm: &Comm, device: &Device) -> Result<()> {
    let chain = Chain::new(comm, device)?;
    let (ends, mut a, mut b) = (chain.fixed(&[0, END])?, chain.matrix()?, chain.vector(|_| 0.0)?);
    ends.eliminate(&mut a)?;
    let mut a = a.try_clone()?;
    for slope in [1.0, 1.0, -2.0] {
        ends.eliminate(&mut a)?.apply(&chain.vector(|x| 5.0 + slope * x)?, &mut b)?;
        chain.check(&a, &b, |x| 5.0 + slope * x)?;
    }

    let (lifting, ones) = (ends.eliminate(&mut a)?, chain.vector(|_| 1.0)?);
    chain.assembler.assemble_add(&mut b, |_, fe| fe.fill(1.0))?;
    lifting.apply(&ones, &mut b)?;
    chain.check(&a, &b, |x| 1.0 + x * (END as f64 - x))?;

    b.axpy(-1.0, &ones)?;
    b.sum_into_global_values(&[1, 2, 3, 4, 5], &[f64::from(comm.rank() == 0); 5])?;
    lifting.apply(&chain.vector(|_| 4.0)?, &mut b)?;
    chain.check(&a, &b, |x| 4.0 + x * (END as f64 - x))?;
    b.scale(2.0)?;
    expect_shared(comm, lifting.apply(&ones, &mut b), InvalidInput, &["loads alone"]);

    // The library does not know that this call overwrites all of `b`.
    let ids: Vec<_> = b.map().ids().collect();
    b.replace_global_values(&ids, &vec![0.0; ids.len()])?;
    b.axpy(0.0, &ones)?;
    lifting.apply(&ones, &mut b)?;
    chain.check(&a, &b, |_| 1.0).map(drop)
}

pub fn sets_may_be_eliminated_in_turn(comm: &Comm, device: &Device) -> Result<()> {
    let chain = Chain::new(comm, device)?;
    let (mut a, line) = (chain.matrix()?, chain.vector(|x| 1.0 + x)?);
    let first = chain.fixed(&[0, 3])?.eliminate(&mut a)?;
    let second = chain.fixed(&[3, END])?.eliminate(&mut a)?;
    let beside = chain.fixed(&[1])?.eliminate(&mut a)?;
    for liftings in [[&first, &second, &beside], [&beside, &first, &second]] {
        let mut b = chain.vector(|_| 0.0)?;
        for lifting in liftings {
            // Where two sets meet, the later value counts.
            let shift = f64::from(std::ptr::eq(lifting, &first));
            lifting.apply(&chain.vector(|x| 1.0 + x + shift * x)?, &mut b)?;
        }
        chain.check(&a, &b, |x| 1.0 + x)?;
    }
    let mut b = chain.vector(|_| 0.0)?;
    expect_shared(comm, second.apply(&line, &mut b), InvalidInput, &["unknown 3", "earlier"]);
    let some = chain.fixed(&[0, 3, END])?.apply(&mut a, &line, &mut b);
    expect_shared(comm, some, InvalidInput, &["unknown 1", "do not fix"]);
    chain.fixed(&[0, 1, 3, END])?.apply(&mut a, &line, &mut b)?;
    chain.check(&a, &b, |x| 1.0 + x).map(drop)
}

pub fn condensing_twice_is_right(comm: &Comm, device: &Device) -> Result<()> {
    let chain = Chain::new(comm, device)?;
    let (mut a, mut b) = (chain.matrix()?, chain.pull()?);
    chain.condenser.condense(&mut a)?;
    chain.condenser.condense(&mut a)?.apply(&chain.ties, &mut b)?;
    // The solvers fill in the constrained unknowns.
    let x = chain.check(&a, &b, pulled)?;
    #[cfg(feature = "direct")]
    {
        let mut error = chain.vector(|_| 0.0)?;
        sparsemble::solve::Factorization::new(&a)?.solve(&b, &mut error)?;
        error.axpy(-1.0, &x)?;
        assert!(error.norm_inf()? < 1e-9);
    }
    let mut again = x.try_clone()?;
    chain.ties.distribute(&mut again)?;
    assert_same_bits(&all_values(&again)?, &all_values(&x)?);
    Ok(())
}

pub fn a_changed_matrix_is_refused_until_it_is_refilled(
    comm: &Comm,
    device: &Device,
) -> Result<()> {
    type Step<'a> = &'a dyn Fn(&mut CrsMatrix<f64>) -> Result<()>;
    let chain = Chain::new(comm, device)?;
    let (fresh, left) = (chain.matrix()?, chain.fixed(&[0])?);
    let entries = all_entries(&fresh)?;
    let own = || entries.iter().skip(comm.rank()).step_by(comm.size());
    let add: Step = &|a| chain.assembler.assemble_add(a, |_, ke| ke.copy_from_slice(&SPRING));
    let replace: Step = &|a| {
        a.edit(|rows| own().try_for_each(|(&(i, j), &x)| rows.replace_global_values(i, &[j], &[x])))
    };
    let changes: [Step; _] = [
        add,
        &|a| a.scale(2.0),
        &|a| a.axpy(1.0, &fresh),
        &|a| {
            a.edit(|rows| {
                own().try_for_each(|(&(i, j), &x)| rows.sum_into_global_values(i, &[j], &[x]))
            })
        },
        &|a| a.edit(|rows| rows.replace_global_values(0, &[0], &[7.0])),
        &|a| a.copy_onto(a.graph()).map(|copy| *a = copy),
    ];
    let refills: [Step; _] = [
        replace,
        &|a| a.fill(0.0).and_then(|()| add(a)),
        &|a| a.scale(0.0).and_then(|()| add(a)),
        replace,
        &|a| a.copy_from(&fresh),
        &|a| chain.assembler.assemble(a, |_, ke| ke.copy_from_slice(&SPRING)),
    ];
    let (mut tied, mut held, two) =
        (fresh.try_clone()?, fresh.try_clone()?, chain.vector(|_| 2.0)?);
    chain.condenser.condense(&mut tied)?;
    left.eliminate(&mut held)?;
    for (change, refill) in changes.into_iter().zip(refills) {
        change(&mut tied).and_then(|()| change(&mut held))?;
        let (before, words) = (all_entries(&tied)?, ["unknown", "assemble the matrix again"]);
        expect_shared(comm, chain.condenser.condense(&mut tied), InvalidInput, &words);
        expect_shared(comm, left.eliminate(&mut held), InvalidInput, &words);
        assert_eq!(all_entries(&tied)?, before);

        refill(&mut tied).and_then(|()| refill(&mut held))?;
        let mut b = chain.pull()?;
        chain.condenser.condense(&mut tied)?.apply(&chain.ties, &mut b)?;
        chain.check(&tied, &b, pulled)?;
        b = chain.pull()?;
        left.eliminate(&mut held)?.apply(&two, &mut b)?;
        chain.check(&held, &b, |x| 2.0 + 3.0 * x)?;
    }
    Ok(())
}

pub fn a_lifted_right_hand_side_is_refused(comm: &Comm, device: &Device) -> Result<()> {
    let chain = Chain::new(comm, device)?;
    let (mut a, mut b, words) = (chain.matrix()?, chain.pull()?, ["unknown", "loads alone"]);
    let lifting = chain.condenser.condense(&mut a)?;
    lifting.apply(&chain.ties, &mut b)?;
    expect_shared(comm, lifting.apply(&chain.ties, &mut b.try_clone()?), InvalidInput, &words);
    let x = chain.check(&a, &b, pulled)?;
    expect_shared(comm, lifting.reactions(&x, &b), InvalidInput, &["loads alone"]);
    chain.assembler.assemble_add(&mut b, |_, fe| fe.fill(1.0))?;
    expect_shared(comm, lifting.apply(&chain.ties, &mut b), InvalidInput, &words);

    // Zeros leave nothing in `b`, but other values belong to one matrix.
    let (left, mut b) = (chain.fixed(&[0])?, chain.pull()?);
    for value in [0.0, 0.0, 2.0] {
        a = chain.matrix()?;
        left.eliminate(&mut a)?.apply(&chain.vector(|_| value)?, &mut b)?;
        chain.check(&a, &b, |x| value + 3.0 * x)?;
    }
    let other = left.eliminate(&mut chain.matrix()?)?;
    expect_shared(comm, other.apply(&x, &mut b), InvalidInput, &words);
    Ok(())
}

pub fn constraints_that_meet_must_be_applied_together(comm: &Comm, device: &Device) -> Result<()> {
    let chain = Chain::new(comm, device)?;
    let mut a = chain.matrix()?;
    chain.fixed(&[2])?.eliminate(&mut a)?;
    expect_shared(comm, chain.condenser.condense(&mut a), InvalidInput, &["unknown 2", "together"]);

    let (mut a, mut b) = (chain.matrix()?, chain.pull()?);
    chain.condenser.condense(&mut a)?.apply(&chain.ties, &mut b)?;
    expect_shared(comm, chain.fixed(&[3])?.eliminate(&mut a), InvalidInput, &["unknown 3"]);
    // A master is an unknown of the condensed system, and may be fixed there.
    chain.fixed(&[2])?.eliminate(&mut a)?.apply(&chain.vector(pulled)?, &mut b)?;
    chain.check(&a, &b, pulled).map(drop)
}
