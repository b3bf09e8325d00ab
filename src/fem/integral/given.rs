//! What a form is given: solutions at its points, and values by group.

use std::any::Any;
use std::ops::Index;
use std::sync::Arc;

use super::Integral;
use super::region::Region;
use super::view::{CellView, QuadraturePoint, to_space};
use crate::error::ensure;
use crate::fem::mixed::Layout;
use crate::fem::{Coefficient, Mesh, MixedSpace};
use crate::{CellValues, Cells, Map, Result, Scalar, Vector};

/// A copy of a vector's values on the cells of an [`Integral`], to evaluate at its points.
pub struct Solution<S> {
    region: Arc<Region>,
    layout: Arc<Layout>,
    /// Each item's unknowns in turn, and where those start.
    values: Vec<S>,
    starts: Arc<[usize]>,
}

/// The plan that fetches one space's vectors to an integral's items.
pub(super) struct Gather {
    layout: Arc<Layout>,
    map: Map,
    pub starts: Arc<[usize]>,
    /// A `CellValues` of any scalar.
    values: Box<dyn Any + Send>,
}

impl Gather {
    pub fn values<S: Scalar>(&self) -> &CellValues<S> {
        self.values.downcast_ref().expect("it was picked for its scalar")
    }
}

impl Integral {
    /// The function that `u` is in `space`, for this integral's forms to evaluate. The space may be
    /// any on the same mesh. Collective.
    pub fn solution<S: Scalar>(
        &self,
        space: impl Into<MixedSpace>,
        u: &Vector<S>,
    ) -> Result<Solution<S>> {
        let gather = self.gather(&space.into(), u)?;
        let values = self.comm().agree(gather.values::<S>().values().to_vec())?;
        let (layout, starts) = (gather.layout.clone(), gather.starts.clone());
        self.keep([gather]);
        Ok(Solution { region: self.region.clone(), layout, values, starts })
    }

    /// Fetches the values of `u`, by a plan that was [kept](Self::keep) if one fits. Collective.
    pub(super) fn gather<S: Scalar>(&self, space: &MixedSpace, u: &Vector<S>) -> Result<Gather> {
        let check = || {
            ensure!(
                std::ptr::eq(space.mesh().cells(), self.space.mesh().cells()),
                "Integral: {space:?} is on another mesh than the integral; make both on one"
            );
            u.check_fits(
                "Integral",
                "the solution",
                ("its space's map", space.map()),
                1,
                space.device(),
            )
        };
        self.comm().agree(check())?;
        let fits = |gather: &Gather| {
            gather.layout.parts == space.layout().parts
                && gather.map.is_same_as(space.map())
                && (gather.values.downcast_ref::<CellValues<S>>())
                    .is_some_and(|values| values.values().is_on(space.device()))
        };
        let kept = self.gathers.lock().expect(UNPOISONED).extract_if(.., |kept| fits(kept)).next();
        let mut gather = match kept {
            Some(kept) => kept,
            None => self.plan_gather::<S>(space)?,
        };
        let values: &mut CellValues<S> = gather.values.downcast_mut().expect("it fits");
        self.comm().agree(values.gather(u))?;
        Ok(gather)
    }

    pub(super) fn keep(&self, gathers: impl IntoIterator<Item = Gather>) {
        self.gathers.lock().expect(UNPOISONED).extend(gathers);
    }

    /// Collective.
    fn plan_gather<S: Scalar>(&self, space: &MixedSpace) -> Result<Gather> {
        let (offsets, unknowns) = self.region.unknowns(space.layout());
        let starts = offsets.iter().map(|&offset| offset as usize).collect();
        let cells = self.comm().agree(Cells::ragged(offsets, unknowns))?;
        let values = Box::new(CellValues::<S>::new(&cells, space.map(), space.device())?);
        Ok(Gather { layout: space.layout().clone(), map: space.map().clone(), starts, values })
    }
}

const UNPOISONED: &str = "nothing panics under the lock";

impl<S: Scalar> Solution<S> {
    /// The value of a component. Those of a [`MixedSpace`] are numbered through all its parts.
    ///
    /// # Panics
    /// If there is no such component, or the point belongs to another integral.
    #[inline]
    pub fn value(&self, point: QuadraturePoint, component: usize) -> S {
        let [[real], [imaginary]] = self.combine(point, component, [0]);
        S::from_parts(real, imaginary)
    }

    /// The gradient of a component. It panics as [`value`](Self::value) does.
    #[inline]
    pub fn gradient(&self, point: QuadraturePoint, component: usize) -> [S; 3] {
        let [real, imaginary] = self.combine(point, component, [1, 2, 3]);
        let (real, imaginary) = (to_space(real, point.duals()), to_space(imaginary, point.duals()));
        [0, 1, 2].map(|axis| S::from_parts(real[axis], imaginary[axis]))
    }

    /// The real and imaginary parts of the value (0) or of reference derivatives (1 to 3).
    #[inline(always)]
    fn combine<const N: usize>(
        &self,
        point: QuadraturePoint,
        component: usize,
        which: [usize; N],
    ) -> [[f64; N]; 2] {
        let (cell, layout) = (point.cell, &self.layout);
        assert!(
            Arc::ptr_eq(&self.region, &cell.integral.region),
            "this solution was made for another integral; call `solution` on each"
        );
        let Some((part, within)) = layout.locate(component) else {
            panic!("no component {component}: the solution has {}, from 0", layout.components())
        };
        let of_side = |k: usize| &layout.blocks[self.region.variant(cell.item().sides[k]).block];
        let values = &self.values[self.starts[cell.index] + cell.side * of_side(0).size + within..];
        let placement = &of_side(cell.side).parts[part];
        let sample = cell.reference().basis(layout.parts[part].degree).table.sample(point.number);
        let lists = which.map(|k| if k == 0 { sample.values } else { sample.derivatives[k - 1] });
        let mut sums = [[0.0; N]; 2];
        for shape in 0..sample.values.len() {
            let [real, imaginary] = values[placement.position(shape)].parts();
            for k in 0..N {
                sums[0][k] += real * lists[k][shape];
                if S::IS_COMPLEX {
                    sums[1][k] += imaginary * lists[k][shape];
                }
            }
        }
        sums
    }
}

/// A [`Coefficient`] on a mesh. Indexed by a [`CellView`], it gives that cell's value.
#[derive(Clone, Debug)]
pub struct ByGroup<T>(Vec<T>);

impl<T: Copy + Default> Coefficient<'_, T> {
    /// Finds the groups, for a form of your own. It is an error if some cells have no value.
    pub fn on(&self, mesh: &Mesh) -> Result<ByGroup<T>> {
        let mut by_mark = self.by_mark(mesh, |&value| Ok(value))?;
        by_mark.resize(mesh.mark_count(), by_mark[0]);
        Ok(ByGroup(by_mark))
    }
}

impl<T> ByGroup<T> {
    /// The array that a [`PointFunction`](super::PointFunction) indexes by `p.material`.
    pub fn table(&self) -> &[T] {
        &self.0
    }
}

impl<T> Index<CellView<'_>> for ByGroup<T> {
    type Output = T;

    #[inline]
    fn index(&self, cell: CellView) -> &T {
        &self.0[cell.cell().mark()]
    }
}
