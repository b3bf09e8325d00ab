//! What a form sees: a cell or a facet, its quadrature points, and the shape functions there.

use super::Integral;
use super::reference::{Reference, ShapeLanes};
use super::region::{CellRef, Item};
use crate::fem::element::MAX_NODES;
use crate::fem::geometry::{Frame, add_scaled, along, difference, dot, vectorized};
use crate::fem::lanes::{Lanes, WIDTH};
use crate::fem::{Group, Point};

/// One thread's room for the geometry and the shape functions of the item in hand.
#[derive(Default)]
pub(super) struct Evaluated {
    /// The variants that `groups` and `size` hold for.
    variants: Option<[u16; 2]>,
    /// The item's number of unknowns.
    pub size: usize,
    /// By part: those of the first side, and then of the second.
    pub groups: Vec<Vec<ShapeGroup>>,
    /// By part, and in that by point and by group.
    shapes: Vec<Vec<ShapeLanes>>,
    points: Vec<PointGeometry>,
    /// The first cell's first node, and its nodes relative to that.
    origin: Point,
    offsets: [Point; MAX_NODES],
}

/// Up to [`WIDTH`] shape functions of one cell.
pub(super) struct ShapeGroup {
    pub count: usize,
    /// Where each one's first component stands among the item's unknowns.
    pub positions: [usize; WIDTH],
    sign: f64,
    share: f64,
}

#[derive(Clone, Copy, Default)]
struct PointGeometry {
    weight: f64,
    normal: Point,
    /// For each side, the gradients of the reference coordinates.
    duals: [[Point; 3]; 2],
}

impl Evaluated {
    pub fn view<'a>(&'a mut self, integral: &'a Integral, index: usize) -> CellView<'a> {
        let item = &integral.region.items[index];
        if self.variants != Some(item.sides.map(|side| side.variant)) {
            self.arrange(integral, item);
        }
        vectorized(
            #[inline(always)]
            || {
                // The first side comes last, and leaves its nodes for the points' positions.
                for side in (0..integral.region.sides(item).len()).rev() {
                    self.map_to_space(integral, item, side);
                }
                for (k, part) in integral.space.layout().parts.iter().enumerate() {
                    let (shapes, stride) = (&mut self.shapes[k], self.groups[k].len());
                    let mut of_side = 0..0;
                    for (side, &of) in integral.region.sides(item).iter().enumerate() {
                        let basis = integral.reference(of).basis(part.degree);
                        let count = basis.table.element.node_count().div_ceil(WIDTH);
                        of_side = of_side.end..of_side.end + count;
                        for (q, point) in self.points.iter().enumerate() {
                            let to = &mut shapes[q * stride..][of_side.clone()];
                            map_shapes(&basis.lanes[q * count..], &point.duals[side], to);
                        }
                    }
                }
            },
        );
        CellView { integral, evaluated: self, index, side: 0 }
    }

    /// Sizes the arrays for items like this one.
    fn arrange(&mut self, integral: &Integral, item: &Item) {
        let (layout, sides) = (integral.space.layout(), integral.region.sides(item));
        self.variants = Some(item.sides.map(|side| side.variant));
        self.points.resize(integral.reference(sides[0]).rule.len(), PointGeometry::default());
        self.groups.resize_with(layout.parts.len(), Vec::new);
        self.groups.iter_mut().for_each(Vec::clear);
        self.size = 0;
        for (&side, sign) in sides.iter().zip([1.0, -1.0]) {
            let cell = &layout.blocks[integral.region.variant(side).block];
            for (groups, placement) in self.groups.iter_mut().zip(&cell.parts) {
                let count = placement.element.node_count();
                groups.extend((0..count).step_by(WIDTH).map(|first| ShapeGroup {
                    count: WIDTH.min(count - first),
                    positions: std::array::from_fn(|k| self.size + placement.position(first + k)),
                    sign,
                    share: 1.0 / sides.len() as f64,
                }));
            }
            self.size += cell.size;
        }
        self.shapes.resize_with(layout.parts.len(), Vec::new);
        for (shapes, groups) in self.shapes.iter_mut().zip(&self.groups) {
            shapes.resize(self.points.len() * groups.len(), [Lanes::ZERO; 4]);
        }
    }

    #[inline(always)]
    fn map_to_space(&mut self, integral: &Integral, item: &Item, side: usize) {
        let (cell, reference) =
            (integral.region.cell(item.sides[side]), integral.reference(item.sides[side]));
        let table = reference.geometry();
        let offsets = &mut self.offsets[..table.element.node_count()];
        self.origin = cell.point(0);
        for node in 1..offsets.len() {
            offsets[node] = difference(cell.point(node), self.origin);
        }
        let (mut duals, mut measure, mut normal) = ([[0.0; 3]; 3], 0.0, [0.0; 3]);
        for (q, point) in self.points.iter_mut().enumerate() {
            if q == 0 || !table.affine {
                let sample = table.sample(q);
                let frame = match table.element.dimension() {
                    3 => Frame::at(3, table.affine, sample, offsets),
                    dimension => Frame::at(dimension, table.affine, sample, offsets),
                };
                let inverse = 1.0 / frame.scale;
                for axis in 0..3 {
                    duals[axis] = add_scaled([0.0; 3], inverse, frame.duals[axis]);
                }
                measure = frame.measure;
                if let Some(in_reference) = reference.normal {
                    // Nanson's formula.
                    let outward = to_space(in_reference, &duals);
                    let length = dot(outward, outward).sqrt();
                    let sign = if item.is_reversed { -1.0 } else { 1.0 };
                    (measure, normal) = (measure * length, outward.map(|x| sign * x / length));
                }
            }
            point.duals[side] = duals;
            (point.weight, point.normal) = (reference.rule[q].1 * measure, normal);
        }
    }
}

/// A gradient in space, from the derivatives along the reference axes.
#[inline(always)]
pub(super) fn to_space(derivatives: Point, [a, b, c]: &[Point; 3]) -> Point {
    let along_axis = |k: usize| along(derivatives, [a[k], b[k], c[k]]);
    [along_axis(0), along_axis(1), along_axis(2)]
}

#[inline(always)]
fn map_shapes(from: &[ShapeLanes], duals: &[Point; 3], to: &mut [ShapeLanes]) {
    let [a, b, c] = *duals;
    for (to, &[values, x, y, z]) in to.iter_mut().zip(from) {
        to[0] = values;
        for k in 0..3 {
            let sum = y.mul_add(Lanes::all(b[k]), x * Lanes::all(a[k]));
            to[1 + k] = z.mul_add(Lanes::all(c[k]), sum);
        }
    }
}

/// A cell of an [`Integral`], or one of its facets as seen from a cell.
#[derive(Clone, Copy)]
pub struct CellView<'a> {
    pub(super) integral: &'a Integral,
    pub(super) evaluated: &'a Evaluated,
    pub(super) index: usize,
    pub(super) side: usize,
}

impl<'a> CellView<'a> {
    /// Its quadrature points.
    #[inline]
    pub fn points(self) -> impl ExactSizeIterator<Item = QuadraturePoint<'a>> + Clone {
        (0..self.evaluated.points.len()).map(move |number| QuadraturePoint { cell: self, number })
    }

    /// The id of the cell; see [`Block::ids`](crate::fem::Block::ids).
    pub fn id(self) -> u64 {
        self.cell().id()
    }

    /// The groups of the cell.
    pub fn groups(self) -> impl Iterator<Item = &'a Group> {
        self.integral.region.mesh.groups_of(self.cell().mark())
    }

    /// The groups of the facet. There are none in an integral over cells.
    pub fn facet_groups(self) -> impl Iterator<Item = &'a Group> {
        let mesh = &self.integral.region.mesh;
        self.item().mark.into_iter().flat_map(|mark| mesh.groups_of(mark as usize))
    }

    /// The length, area or volume that is integrated over: the cell's, or the facet's.
    pub fn measure(self) -> f64 {
        self.evaluated.points.iter().map(|point| point.weight).sum()
    }

    /// The greatest distance between two vertices of the cell.
    pub fn diameter(self) -> f64 {
        let (cell, count) = (self.cell(), self.reference().cell.vertex_count());
        let pairs = (0..count).flat_map(|a| (0..a).map(move |b| (a, b)));
        let chords = pairs.map(|(a, b)| difference(cell.point(a), cell.point(b)));
        chords.map(|chord| along(chord, chord)).fold(0.0, f64::max).sqrt()
    }

    /// The same facet as seen from its other cell. On the boundary there is none.
    #[inline]
    pub fn other_side(self) -> Option<Self> {
        let has_two = self.integral.region.sides(self.item()).len() == 2;
        has_two.then_some(Self { side: 1 - self.side, ..self })
    }

    #[inline]
    pub(super) fn item(self) -> &'a Item {
        &self.integral.region.items[self.index]
    }

    #[inline]
    pub(super) fn cell(self) -> CellRef<'a> {
        self.integral.region.cell(self.item().sides[self.side])
    }

    #[inline]
    pub(super) fn reference(self) -> &'a Reference {
        self.integral.reference(self.item().sides[self.side])
    }
}

/// A quadrature point of a [`CellView`].
#[derive(Clone, Copy)]
pub struct QuadraturePoint<'a> {
    pub(super) cell: CellView<'a>,
    pub(super) number: usize,
}

impl<'a> QuadraturePoint<'a> {
    /// The cell or facet that it lies on.
    #[inline]
    pub fn cell(self) -> CellView<'a> {
        self.cell
    }

    /// Its place among this rank's points; see [`Integral::point_count`].
    #[inline]
    pub fn index(self) -> usize {
        self.cell.integral.first_points[self.cell.index] + self.number
    }

    /// Where it lies.
    #[inline]
    pub fn x(self) -> Point {
        let table = CellView { side: 0, ..self.cell }.reference().geometry();
        table.sample(self.number).position(self.cell.evaluated.origin, &self.cell.evaluated.offsets)
    }

    /// The length, area or volume that it stands for.
    #[inline]
    pub fn weight(self) -> f64 {
        self.cell.evaluated.points[self.number].weight
    }

    /// A facet's unit normal, which points out of the body, or from the first cell to the second.
    /// A group inside the body keeps its own orientation. In a cell, it is zero.
    #[inline]
    pub fn normal(self) -> Point {
        self.cell.evaluated.points[self.number].normal
    }

    /// The same point as seen from the facet's other cell, to evaluate a
    /// [`Solution`](super::Solution) there. The normal stays as it is.
    #[inline]
    pub fn other_side(self) -> Option<Self> {
        self.cell.other_side().map(|cell| Self { cell, ..self })
    }

    /// The shape functions of a part, each with the row of its first component.
    pub fn shapes(self, part: usize) -> impl Iterator<Item = (usize, ShapeFunction)> {
        let (groups, lanes) = self.lanes(part);
        groups.iter().zip(lanes).flat_map(|(group, lanes)| {
            (0..group.count).map(move |k| (group.positions[k], group.function(lanes, k)))
        })
    }

    #[inline]
    pub(super) fn duals(self) -> &'a [Point; 3] {
        &self.cell.evaluated.points[self.number].duals[self.cell.side]
    }

    #[inline]
    pub(super) fn lanes(self, part: usize) -> (&'a [ShapeGroup], &'a [ShapeLanes]) {
        let Evaluated { groups, shapes, .. } = self.cell.evaluated;
        assert!(part < groups.len(), "no part {part}: the space has {}, from 0", groups.len());
        let count = groups[part].len();
        (&groups[part], &shapes[part][self.number * count..][..count])
    }
}

impl ShapeGroup {
    #[inline(always)]
    pub fn function(&self, [value, x, y, z]: &ShapeLanes, lane: usize) -> ShapeFunction {
        let gradient = [x.0[lane], y.0[lane], z.0[lane]];
        ShapeFunction { value: value.0[lane], gradient, sign: self.sign, share: self.share }
    }
}

/// A scalar shape function at a point. Between cells, it belongs to one side and is zero on the
/// other.
#[derive(Clone, Copy, Debug)]
pub struct ShapeFunction {
    /// Its value.
    pub value: f64,
    /// Its gradient in space. On a curve or a surface, that is the tangential one.
    pub gradient: Point,
    sign: f64,
    share: f64,
}

impl ShapeFunction {
    /// Whether it belongs to the cell that the normal points out of.
    #[inline(always)]
    pub fn is_on_first_side(self) -> bool {
        self.sign > 0.0
    }

    /// The value on the first side less that on the second. On the boundary, the value.
    #[inline(always)]
    pub fn jump(self) -> f64 {
        self.sign * self.value
    }

    /// The mean of the two sides' values. On the boundary, the value.
    #[inline(always)]
    pub fn mean(self) -> f64 {
        self.share * self.value
    }

    /// The same for the gradient.
    #[inline(always)]
    pub fn mean_gradient(self) -> Point {
        let [x, y, z] = self.gradient;
        [self.share * x, self.share * y, self.share * z]
    }
}
