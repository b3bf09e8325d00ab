//! Coefficients that are constant on each group of cells.

use std::collections::BTreeSet;

use super::Parameters;
use crate::Result;
use crate::error::ensure;
use crate::fem::{Mesh, Place};

/// A value for the whole mesh, with exceptions on groups of cells. A plain value converts with
/// `into`.
#[derive(Clone, Debug)]
pub struct Coefficient<'a, T> {
    elsewhere: Option<T>,
    places: Vec<(Place<'a>, T)>,
}

impl<T> From<T> for Coefficient<'_, T> {
    fn from(everywhere: T) -> Self {
        Self { elsewhere: Some(everywhere), places: Vec::new() }
    }
}

impl<'a, T> Coefficient<'a, T> {
    /// No value yet. The groups given to [`with`](Self::with) must cover all cells, so that a
    /// forgotten one is an error.
    pub fn by_group() -> Self {
        Self { elsewhere: None, places: Vec::new() }
    }

    /// With another value on a group of cells. Where groups overlap, the last one counts.
    pub fn with(mut self, place: impl Into<Place<'a>>, value: T) -> Self {
        self.places.push((place.into(), value));
        self
    }

    /// The parameters for each of the mesh's marks, or just one set if there are no exceptions.
    pub(in crate::fem) fn by_mark<P: Copy + Default>(
        &self,
        mesh: &Mesh,
        parameters: impl Fn(&T) -> Result<P>,
    ) -> Result<Vec<P>> {
        let count =
            if self.places.is_empty() && self.elsewhere.is_some() { 1 } else { mesh.mark_count() };
        let mut by_mark = vec![self.elsewhere.as_ref().map(&parameters).transpose()?; count];
        for (place, value) in &self.places {
            let (selection, value) = (mesh.select(*place)?, parameters(value)?);
            ensure!(
                selection.dimension == mesh.dimension(),
                "a coefficient is given on {place}, which has dimension {}; \
                 the cells have dimension {}",
                selection.dimension,
                mesh.dimension()
            );
            by_mark
                .iter_mut()
                .zip(selection.marks)
                .filter(|(_, inside)| *inside)
                .for_each(|(slot, _)| *slot = Some(value));
        }
        check_all_cells_have(&by_mark, mesh)?;
        Ok(by_mark.into_iter().map(Option::unwrap_or_default).collect())
    }
}

fn check_all_cells_have<P>(by_mark: &[Option<P>], mesh: &Mesh) -> Result<()> {
    let mut bare = BTreeSet::new();
    for mark in (0..by_mark.len()).filter(|&k| by_mark[k].is_none() && mesh.marks_of_cells()[k]) {
        let group = mesh.groups_of(mark).next();
        bare.insert(group.map_or("no group".to_owned(), |group| format!("group {group}")));
    }
    ensure!(
        bare.is_empty(),
        "the cells in {} have no material; give one for each group, or one for all other cells",
        Vec::from_iter(bare).join(" and in ")
    );
    Ok(())
}

/// An isotropic, linearly elastic material. A plane mesh of it is in plane strain, and a line is a
/// bar.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Material {
    young: f64,
    poisson: f64,
    plane_stress: bool,
}

impl Material {
    /// From Young's modulus, which must be positive, and Poisson's ratio, between -1 and 0.5
    /// exclusive.
    ///
    /// First-order cells lock as the ratio nears 0.5, and come out far too stiff. From about 0.45,
    /// use second order.
    pub fn new(young: f64, poisson: f64) -> Result<Self> {
        ensure!(
            young > 0.0 && young.is_finite(),
            "Young's modulus is {young}; it must be positive and finite"
        );
        ensure!(
            poisson > -1.0 && poisson < 0.5,
            "Poisson's ratio is {poisson}; it must be above -1 and below 0.5"
        );
        Ok(Self { young, poisson, plane_stress: false })
    }

    /// The same material as a thin plate: a plane mesh of it is in plane stress.
    pub fn in_plane_stress(self) -> Self {
        Self { plane_stress: true, ..self }
    }

    /// λ and μ as they act within a mesh of this dimension, and the λ of the normal stresses out of
    /// it.
    pub(in crate::fem) fn lame(&self, dimension: usize) -> Parameters {
        let Self { young, poisson, .. } = *self;
        let mu = young / (2.0 * (1.0 + poisson));
        let lambda = 2.0 * mu * poisson / (1.0 - 2.0 * poisson);
        match dimension {
            1 => [0.0, young / 2.0, 0.0],
            2 if self.plane_stress => [2.0 * mu * poisson / (1.0 - poisson), mu, 0.0],
            _ => [lambda, mu, lambda],
        }
    }
}
