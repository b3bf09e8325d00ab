//! From the reference cell to space.
//!
//! `kernels/fem/geometry.cuh` takes the same steps in the same order, each rounded alike, so that
//! the stock forms give the same bits on both devices. Change the two together.

use super::Point;
use super::lanes::Lanes;
use super::table::{Sample, Table};
use crate::LocalOrdinal;

#[inline(always)]
pub(super) fn dot(a: Point, b: Point) -> f64 {
    a[2].mul_add(b[2], a[1].mul_add(b[1], a[0] * b[0]))
}

/// Not fused, so that equal products cancel exactly and right angles give exact zeros.
#[inline(always)]
pub(super) fn cross(a: Point, b: Point) -> Point {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

#[inline(always)]
pub(super) fn difference(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

/// `sum + factor * a`.
#[inline(always)]
pub(super) fn add_scaled(sum: Point, factor: f64, a: Point) -> Point {
    [factor.mul_add(a[0], sum[0]), factor.mul_add(a[1], sum[1]), factor.mul_add(a[2], sum[2])]
}

/// [`dot`], not fused. Outside of vectorized code, a fused operation is a slow call.
#[inline(always)]
pub(super) fn along(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// [`add_scaled`], not fused.
#[inline(always)]
pub(super) fn moved(point: Point, factor: f64, a: Point) -> Point {
    [point[0] + factor * a[0], point[1] + factor * a[1], point[2] + factor * a[2]]
}

pub(super) fn mean(points: impl ExactSizeIterator<Item = Point>) -> Point {
    let share = 1.0 / points.len() as f64;
    points.fold([0.0; 3], |sum, point| [0, 1, 2].map(|axis| sum[axis] + share * point[axis]))
}

/// Runs `work`, which must be inlined, with hardware fused multiply-add and wide vectors where the
/// processor has them. The results are the same without.
#[inline(always)]
pub(super) fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// Fills `offsets` with a cell's nodes relative to its first, which keeps the digits of a mesh far
/// from the origin.
#[inline(always)]
pub(super) fn gather_offsets(coordinates: &[Point], nodes: &[LocalOrdinal], offsets: &mut [Point]) {
    let origin = coordinates[nodes[0] as usize];
    for node in 1..offsets.len() {
        offsets[node] = difference(coordinates[nodes[node] as usize], origin);
    }
}

/// The Jacobian at one point of a cell of any dimension, in three-dimensional space.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    dimension: usize,
    /// The images of the reference axes.
    pub tangents: [Point; 3],
    /// The gradients of the reference coordinates, times `scale`: the division is left to the end.
    pub duals: [Point; 3],
    /// The determinant of a solid; the squared measure of a curve or a surface.
    pub scale: f64,
    /// Length, area or volume, per unit of the reference cell's.
    pub measure: f64,
}

impl Frame {
    /// The frame at a sample of a cell with these [offsets](gather_offsets).
    #[inline(always)]
    pub fn at(dimension: usize, affine: bool, sample: Sample, offsets: &[Point]) -> Self {
        let mut tangents = [[0.0; 3]; 3];
        if affine {
            (0..dimension).for_each(|axis| tangents[axis] = offsets[axis + 1]);
        } else {
            let mut sums = [Lanes::ZERO; 3];
            for node in 1..offsets.len() {
                let offset = Lanes::load(&offsets[node], 0);
                for axis in 0..dimension {
                    sums[axis] =
                        Lanes::all(sample.derivatives[axis][node]).mul_add(offset, sums[axis]);
                }
            }
            for (tangent, Lanes([x, y, z, _])) in tangents.iter_mut().zip(sums) {
                *tangent = [x, y, z];
            }
        }
        Self::new(dimension, tangents)
    }

    /// The frames at all of a table's samples, for code that need not know the element when it is
    /// compiled.
    #[inline(always)]
    pub fn over<'a>(
        table: &'a Table,
        offsets: &'a [Point],
    ) -> impl Iterator<Item = (Sample<'a>, Self)> {
        table.samples(table.element.node_count()).map(
            #[inline(always)]
            |sample| (sample, Self::at(table.element.dimension(), table.affine, sample, offsets)),
        )
    }

    #[inline(always)]
    fn new(dimension: usize, tangents: [Point; 3]) -> Self {
        const ZERO: Point = [0.0; 3];
        let [a, b, c] = tangents;
        let (duals, scale) = match dimension {
            0 => ([ZERO; 3], 1.0),
            1 => ([a, ZERO, ZERO], dot(a, a)),
            2 => {
                let normal = cross(a, b);
                ([cross(b, normal), cross(normal, a), ZERO], dot(normal, normal))
            }
            _ => ([cross(b, c), cross(c, a), cross(a, b)], dot(a, cross(b, c))),
        };
        let measure = if dimension == 3 { scale.abs() } else { scale.sqrt() };
        Self { dimension, tangents, duals, scale, measure }
    }

    /// The gradient of a node's basis function, times `scale`.
    #[inline(always)]
    pub fn gradient(&self, sample: Sample, node: usize) -> Point {
        let mut gradient = [0.0; 3];
        for axis in 0..self.dimension {
            gradient = add_scaled(gradient, sample.derivatives[axis][node], self.duals[axis]);
        }
        gradient
    }

    /// What a product of two scaled gradients is divided by to give the true product times the
    /// measure.
    #[inline(always)]
    pub fn gradient_divisor(&self) -> f64 {
        if self.dimension == 3 { self.measure } else { self.scale * self.measure }
    }

    /// The normal of a surface, or of a curve in the xy plane, times the measure.
    #[inline(always)]
    pub fn normal(&self) -> Point {
        let [a, b, _] = self.tangents;
        if self.dimension == 2 { cross(a, b) } else { [a[1], -a[0], 0.0] }
    }

    /// Whether the tangents are dependent, to within rounding.
    #[inline(always)]
    pub fn is_singular(&self) -> bool {
        const SMALLEST_SINE: f64 = 1e-13;
        let lengths = self.tangents[..self.dimension]
            .iter()
            .fold(1.0, |product, &t| product * dot(t, t))
            .sqrt();
        !(self.measure > SMALLEST_SINE * lengths && self.gradient_divisor().is_normal())
    }

    /// A vector that reverses when the cell is turned inside out.
    #[inline(always)]
    fn sense(&self) -> Point {
        match self.dimension {
            1 => self.tangents[0],
            2 => self.normal(),
            _ => [self.scale, 0.0, 0.0],
        }
    }
}

/// How a cell lies in space.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Orientation {
    /// Right-handed, or a curve or surface in a space where that has no meaning.
    Upright,
    Inverted,
    /// Flat, or folded over itself, at a quadrature point.
    Degenerate,
}

impl Orientation {
    pub fn of(table: &Table, offsets: &[Point], space_dimension: usize) -> Self {
        vectorized(
            #[inline(always)]
            || {
                let mut first = None;
                for (_, frame) in Frame::over(table, offsets) {
                    if frame.is_singular()
                        || dot(*first.get_or_insert(frame.sense()), frame.sense()) <= 0.0
                    {
                        return Self::Degenerate;
                    }
                }
                let axis = if space_dimension == 2 { 2 } else { 0 };
                let backwards = first.is_some_and(|sense| sense[axis] < 0.0);
                if backwards && table.element.dimension() == space_dimension {
                    Self::Inverted
                } else {
                    Self::Upright
                }
            },
        )
    }
}

/// The smallest box with sides along the axes that holds some points.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Bounds {
    pub low: Point,
    pub high: Point,
}

impl Bounds {
    pub const EMPTY: Self = Self { low: [f64::INFINITY; 3], high: [f64::NEG_INFINITY; 3] };

    pub fn of(points: impl IntoIterator<Item = Point>) -> Self {
        points
            .into_iter()
            .fold(Self::EMPTY, |bounds, point| bounds.union(Self { low: point, high: point }))
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            low: [0, 1, 2].map(|axis| self.low[axis].min(other.low[axis])),
            high: [0, 1, 2].map(|axis| self.high[axis].max(other.high[axis])),
        }
    }

    #[inline]
    pub fn touches(&self, other: &Self) -> bool {
        let Self { low, high } = self;
        (0..3).fold(true, |all, k| all & (low[k] <= other.high[k]) & (other.low[k] <= high[k]))
    }

    /// The box with each side moved outwards.
    pub fn widened(self, margin: f64) -> Self {
        Self { low: self.low.map(|x| x - margin), high: self.high.map(|x| x + margin) }
    }

    /// The longest side.
    pub fn size(&self) -> f64 {
        difference(self.high, self.low).into_iter().fold(0.0, f64::max)
    }

    /// The axes along which the points differ by more than a mesher's rounding.
    pub fn axes(&self) -> Vec<usize> {
        const FLAT: f64 = 1e-12;
        (0..3).filter(|&axis| self.high[axis] - self.low[axis] > FLAT * self.size()).collect()
    }

    /// 1 on a line along x, 2 in a plane of constant z, and otherwise 3.
    pub fn space_dimension(&self) -> usize {
        self.axes().last().map_or(1, |axis| axis + 1)
    }
}
