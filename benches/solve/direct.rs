//! A factorization and ten solves, beside SciPy's `splu` on the same matrix.

use std::path::Path;
use std::process::Command;

use serde_json::json;
use sparsemble::fem::{Constraints, Form, Material, Order, Space};
use sparsemble::io::{self, Format, Layout, MatrixMarket};
use sparsemble::solve::Factorization;
use sparsemble::{CrsMatrix, Result, Vector};

use crate::Bench;

const SOLVES: usize = 10;

impl Bench<'_> {
    /// The bracket of the command line's examples, on one rank. `python` must have SciPy.
    pub fn against_splu(&self, python: &Path) -> Result<()> {
        assert_eq!(self.comm.size(), 1, "run --splu on one rank");
        let (a, b) = self.loaded_bracket()?;
        let mut x = b.try_clone()?;
        let ours = self.time(|| {
            let factors = Factorization::new(&a)?;
            (0..SOLVES).try_for_each(|_| factors.solve(&b, &mut x))
        })?;
        let more = json!({ "rows": b.map().global_len() });
        self.report("bracket", "factorization and ten solves", ours, more);

        let folder = tempfile::tempdir().expect("there is a temporary folder");
        io::write_matrix(folder.path().join("A.mtx"), &a)?;
        for (name, vector) in [("b.mtx", &b), ("x.mtx", &x)] {
            let format = Format::of::<f64>(Layout::Array);
            MatrixMarket::from_vector(vector)?.write(folder.path().join(name), format)?;
        }
        let status = Command::new(python)
            .args(["-Wignore::DeprecationWarning", "-c", include_str!("splu.py")])
            .args([SOLVES.to_string(), ours.to_string()])
            .arg(folder.path())
            .status();
        assert!(status.expect("cannot start Python").success(), "SciPy failed");
        Ok(())
    }

    fn loaded_bracket(&self) -> Result<(CrsMatrix<f64>, Vector<f64>)> {
        let path = &self.arguments.bracket;
        let mesh = io::read_gmsh(self.comm, path, Some(Order::Second), self.device)?;
        let space = Space::displacement(&mesh, self.device)?;
        let mut a = space.matrix(&Form::Elasticity(Material::new(210e3, 0.3)?.into()))?;
        let (mut b, mut fixed) = (space.vector()?, Constraints::new(&space));
        space.add_load(&mut b, "bore", &[-2.0, 0.0, 0.0])?;
        for (group, component) in [("bolts", 0), ("bolts", 1), ("bolts", 2), ("base", 2)] {
            fixed.fix(group, component, |_| 0.0)?;
        }
        fixed.apply(&mut a, &mut b)?;
        Ok((a, b))
    }
}
