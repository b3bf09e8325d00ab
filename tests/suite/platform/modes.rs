//! Collective calls that send the same messages but mean different things must be found to differ.

use sparsemble::{
    Assembler, Cells, CombineMode, Comm, Complex, CrsMatrix, Device, Dirichlet, Import, Map, Op,
    Result, Vector, run_in_process,
};

use crate::harness::Suite;

/// A chain of bars, one on each rank.
struct Chain {
    assembler: Assembler,
    a: CrsMatrix<f64>,
    x: Vector<f64>,
    y: Vector<f64>,
    to_all: Import,
    everywhere: Vector<f64>,
    fixed: Dirichlet,
}

impl Chain {
    fn new(comm: &Comm) -> Result<Self> {
        let (device, rank) = (Device::host(comm)?, comm.rank() as u64);
        let assembler = Assembler::new(comm, &Cells::uniform(2, vec![rank, rank + 1])?, &device)?;
        let (map, all) = (assembler.graph().row_map(), Map::from_ids(comm, vec![0, 1, 2])?);
        Ok(Self {
            a: CrsMatrix::zeros(assembler.graph())?,
            x: Vector::zeros(map, &device)?,
            y: Vector::zeros(map, &device)?,
            to_all: Import::new(map, &all, &device)?,
            everywhere: Vector::zeros(&all, &device)?,
            fixed: Dirichlet::new(map, &[0], &device)?,
            assembler,
        })
    }
}

/// Makes one call, or if `other` its twin.
type Twins = fn(&mut Chain, bool) -> Result<()>;

const TWINS: [(&str, Twins); 9] = [
    ("assemble_and_assemble_add", |c, other| match other {
        false => c.assembler.assemble(&mut c.a, |_, ke| ke.fill(1.0)),
        true => c.assembler.assemble_add(&mut c.a, |_, ke| ke.fill(1.0)),
    }),
    ("modes_of_an_import", |c, other| c.to_all.forward(&c.x, &mut c.everywhere, mode(other))),
    ("modes_of_an_export", |c, other| c.to_all.reverse(&c.everywhere, &mut c.x, mode(other))),
    ("scalars_of_one_size", |c, other| {
        if !other {
            return c.to_all.forward(&c.x, &mut c.everywhere, CombineMode::Add);
        }
        let like = |v: &Vector<f64>| Vector::<Complex<f32>>::zeros(v.map(), v.device());
        c.to_all.forward(&like(&c.x)?, &mut like(&c.everywhere)?, CombineMode::Add)
    }),
    ("transposes", |c, other| {
        let op = if other { Op::Transpose } else { Op::ConjugateTranspose };
        c.a.apply_general(op, 1.0, &c.x, 0.0, &mut c.y)
    }),
    ("sum_and_replace", |c, other| match other {
        false => c.x.sum_into_global_values(&[0], &[1.0]),
        true => c.x.replace_global_values(&[0], &[1.0]),
    }),
    ("sum_and_dot", |c, other| if other { c.x.sum() } else { c.x.dot(&c.y) }.map(drop)),
    ("norms", |c, other| if other { c.x.norm_1() } else { c.x.norm_inf() }.map(drop)),
    ("eliminations", |c, other| match other {
        false => c.fixed.eliminate(&mut c.a).map(drop),
        true => c.fixed.eliminate_columns(&mut c.a).map(drop),
    }),
];

fn mode(adds: bool) -> CombineMode {
    if adds { CombineMode::Add } else { CombineMode::Replace }
}

pub fn register(suite: &mut Suite) {
    for (name, twins) in TWINS {
        suite.test(&format!("platform::ranks_differ_in::{name}"), &[], move || {
            for other in [false, true] {
                run_in_process(2, |comm| twins(&mut Chain::new(comm)?, other)).unwrap();
            }
            let mixed = run_in_process(2, |comm| twins(&mut Chain::new(comm)?, comm.rank() == 1));
            let message = mixed.unwrap_err().to_string();
            assert!(message.contains("ranks 0 and 1 made different"), "{message}");
        });
    }
}
