//! A factorization and ten solves, beside SciPy's `splu` on the same matrix.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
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
        let (mut factors, mut x) = (Factorization::new(&a)?, b.try_clone()?);
        let solve = self.time(|| factors.solve(&b, &mut x))?;
        let refactor = self.time(|| factors.refactor(&a))?;
        let ours = self.time(|| {
            let factors = Factorization::new(&a)?;
            (0..SOLVES).try_for_each(|_| factors.solve(&b, &mut x))
        })?;
        let more = json!({ "rows": b.map().global_len(), "solve": solve, "refactor": refactor });
        self.report("bracket", "factorization and ten solves", ours, more);

        let folder = tempfile::tempdir().expect("there is a temporary folder");
        io::write_matrix(folder.path().join("A.mtx"), &a)?;
        for (name, vector) in [("b.mtx", &b), ("x.mtx", &x)] {
            let format = Format::of::<f64>(Layout::Array);
            MatrixMarket::from_vector(vector)?.write(folder.path().join(name), format)?;
        }
        let output = Command::new(python)
            .args([
                "-Wignore::DeprecationWarning",
                "-c",
                include_str!("splu.py"),
                &SOLVES.to_string(),
            ])
            .arg(folder.path())
            .stderr(Stdio::inherit())
            .output()
            .expect("cannot start Python");
        assert!(output.status.success(), "SciPy failed, or found another solution");
        let times: Value = serde_json::from_slice(&output.stdout).expect("splu.py prints JSON");
        for (what, time) in times.as_object().into_iter().flatten() {
            let theirs = time.as_f64().expect("it is a time");
            self.report("bracket", what, theirs, json!({ "ours_over_theirs": ours / theirs }));
        }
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
