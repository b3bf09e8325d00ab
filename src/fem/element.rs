//! Reference cells and the Lagrange elements on them, numbered as Gmsh numbers them.

use std::fmt;

use super::Point;

/// The most nodes that an element has.
pub(crate) const MAX_NODES: usize = 27;

/// The shape of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Shape {
    /// A vertex.
    Point,
    /// A segment.
    Line,
    /// Three straight sides.
    Triangle,
    /// Four straight sides.
    Quadrilateral,
    /// Four triangles.
    Tetrahedron,
    /// Six quadrilaterals.
    Hexahedron,
    /// A prism between two triangles.
    Wedge,
    /// A quadrilateral base and an apex. It joins hexahedra to tetrahedra.
    Pyramid,
}

/// The polynomial order of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Nodes at the vertices.
    First = 1,
    /// Nodes midway between them too.
    Second = 2,
}

/// A Lagrange element, named by its shape and its number of nodes. Vertices come first, in Gmsh's
/// order.
///
/// ```
/// use sparsemble::fem::{Element, Order, Shape};
///
/// let element = Element::new(Shape::Triangle, Order::Second);
/// assert_eq!((element, element.vertex_count()), (Element::Triangle6, 3));
/// assert_eq!(element.reference_nodes()[3], [0.5, 0.0, 0.0]); // between vertices 0 and 1
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Element {
    /// A vertex.
    Point1,
    /// Linear.
    Line2,
    /// Quadratic.
    Line3,
    /// Linear.
    Triangle3,
    /// Quadratic.
    Triangle6,
    /// Bilinear.
    Quadrilateral4,
    /// Serendipity: no node in the middle.
    Quadrilateral8,
    /// Biquadratic.
    Quadrilateral9,
    /// Linear.
    Tetrahedron4,
    /// Quadratic.
    Tetrahedron10,
    /// Trilinear.
    Hexahedron8,
    /// Serendipity: nodes on vertices and edges only.
    Hexahedron20,
    /// Triquadratic.
    Hexahedron27,
    /// Linear in the triangle and along the axis.
    Wedge6,
    /// Serendipity: nodes on vertices and edges only.
    Wedge15,
    /// Quadratic in the triangle and along the axis.
    Wedge18,
    /// Bilinear on the base and linear on the triangles, with a rational basis.
    Pyramid5,
    /// Serendipity: nodes on vertices and edges only.
    Pyramid13,
    /// Biquadratic on the base and quadratic on the triangles, with a rational basis.
    Pyramid14,
}

/// Lists of a shape's vertices.
pub(crate) type VertexLists = &'static [&'static [usize]];

impl Shape {
    /// 0 for a point, up to 3 for a solid.
    #[inline]
    pub const fn dimension(self) -> usize {
        match self {
            Self::Point => 0,
            Self::Line => 1,
            Self::Triangle | Self::Quadrilateral => 2,
            Self::Tetrahedron | Self::Hexahedron | Self::Wedge | Self::Pyramid => 3,
        }
    }

    /// The corners of the reference cell, which lies in the unit cube.
    #[inline]
    pub(crate) const fn vertices(self) -> &'static [[u8; 3]] {
        match self {
            Self::Point => &[[0, 0, 0]],
            Self::Line => &[[0, 0, 0], [1, 0, 0]],
            Self::Triangle => &[[0, 0, 0], [1, 0, 0], [0, 1, 0]],
            Self::Quadrilateral => &[[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]],
            Self::Tetrahedron => &[[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]],
            Self::Hexahedron => &[
                [0, 0, 0],
                [1, 0, 0],
                [1, 1, 0],
                [0, 1, 0],
                [0, 0, 1],
                [1, 0, 1],
                [1, 1, 1],
                [0, 1, 1],
            ],
            Self::Wedge => &[[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [0, 1, 1]],
            Self::Pyramid => &[[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1]],
        }
    }

    pub(crate) const fn is_simplex(self) -> bool {
        self.vertices().len() == self.dimension() + 1
    }

    /// Each facet's vertices, ordered so that its normal points out of the cell.
    pub(crate) fn facets(self) -> VertexLists {
        match self {
            Self::Point => &[],
            Self::Line => &[&[0], &[1]],
            Self::Triangle => &[&[0, 1], &[1, 2], &[2, 0]],
            Self::Quadrilateral => &[&[0, 1], &[1, 2], &[2, 3], &[3, 0]],
            Self::Tetrahedron => &[&[0, 2, 1], &[0, 1, 3], &[0, 3, 2], &[1, 2, 3]],
            Self::Hexahedron => &[
                &[0, 3, 2, 1],
                &[0, 1, 5, 4],
                &[0, 4, 7, 3],
                &[1, 2, 6, 5],
                &[2, 3, 7, 6],
                &[4, 5, 6, 7],
            ],
            Self::Wedge => &[&[0, 2, 1], &[3, 4, 5], &[0, 1, 4, 3], &[0, 3, 5, 2], &[1, 2, 5, 4]],
            Self::Pyramid => &[&[0, 3, 2, 1], &[0, 1, 4], &[1, 2, 4], &[2, 3, 4], &[3, 0, 4]],
        }
    }

    /// The shape of a vertex, edge or face.
    pub(crate) fn of_side(vertices: usize) -> Self {
        [Self::Point, Self::Line, Self::Triangle, Self::Quadrilateral][vertices - 1]
    }

    /// An order of the vertices that turns the cell inside out.
    pub(crate) fn mirror(self) -> &'static [usize] {
        match self {
            Self::Point => &[0],
            Self::Line => &[1, 0],
            Self::Triangle => &[0, 2, 1],
            Self::Quadrilateral => &[0, 3, 2, 1],
            Self::Tetrahedron => &[0, 2, 1, 3],
            Self::Hexahedron => &[0, 3, 2, 1, 4, 7, 6, 5],
            Self::Wedge => &[0, 2, 1, 3, 5, 4],
            Self::Pyramid => &[0, 3, 2, 1, 4],
        }
    }

    /// For each second-order node, the vertices that it lies midway between: edges, then faces,
    /// then the cell.
    #[rustfmt::skip]
    fn midpoints(self) -> VertexLists {
        match self {
            Self::Point => &[],
            Self::Line => &[&[0, 1]],
            Self::Triangle => &[&[0, 1], &[1, 2], &[2, 0]],
            Self::Quadrilateral => &[&[0, 1], &[1, 2], &[2, 3], &[3, 0], &[0, 1, 2, 3]],
            Self::Tetrahedron => &[&[0, 1], &[1, 2], &[2, 0], &[3, 0], &[3, 2], &[3, 1]],
            Self::Hexahedron => &[
                &[0, 1], &[0, 3], &[0, 4], &[1, 2], &[1, 5], &[2, 3],
                &[2, 6], &[3, 7], &[4, 5], &[4, 7], &[5, 6], &[6, 7],
                &[0, 3, 2, 1], &[0, 1, 5, 4], &[0, 4, 7, 3], &[1, 2, 6, 5], &[2, 3, 7, 6], &[4, 5, 6, 7],
                &[0, 1, 2, 3, 4, 5, 6, 7],
            ],
            Self::Wedge => &[
                &[0, 1], &[0, 2], &[0, 3], &[1, 2], &[1, 4], &[2, 5], &[3, 4], &[3, 5], &[4, 5],
                &[0, 1, 4, 3], &[0, 3, 5, 2], &[1, 2, 5, 4],
            ],
            Self::Pyramid => &[
                &[0, 1], &[0, 3], &[0, 4], &[1, 2], &[1, 4], &[2, 3], &[2, 4], &[3, 4],
                &[0, 3, 2, 1],
            ],
        }
    }
}

impl Element {
    /// In the order of declaration.
    pub(crate) const ALL: [Self; 19] = [
        Self::Point1,
        Self::Line2,
        Self::Line3,
        Self::Triangle3,
        Self::Triangle6,
        Self::Quadrilateral4,
        Self::Quadrilateral8,
        Self::Quadrilateral9,
        Self::Tetrahedron4,
        Self::Tetrahedron10,
        Self::Hexahedron8,
        Self::Hexahedron20,
        Self::Hexahedron27,
        Self::Wedge6,
        Self::Wedge15,
        Self::Wedge18,
        Self::Pyramid5,
        Self::Pyramid13,
        Self::Pyramid14,
    ];

    /// Every element.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter()
    }

    /// The complete element of this shape and order.
    pub fn new(shape: Shape, order: Order) -> Self {
        let mut by_size = Self::ALL.into_iter().filter(|element| element.shape() == shape);
        let element = if order == Order::First { by_size.next() } else { by_size.next_back() };
        element.expect("every shape has an element")
    }

    #[inline]
    const fn definition(self) -> (Shape, usize) {
        match self {
            Self::Point1 => (Shape::Point, 1),
            Self::Line2 => (Shape::Line, 2),
            Self::Line3 => (Shape::Line, 3),
            Self::Triangle3 => (Shape::Triangle, 3),
            Self::Triangle6 => (Shape::Triangle, 6),
            Self::Quadrilateral4 => (Shape::Quadrilateral, 4),
            Self::Quadrilateral8 => (Shape::Quadrilateral, 8),
            Self::Quadrilateral9 => (Shape::Quadrilateral, 9),
            Self::Tetrahedron4 => (Shape::Tetrahedron, 4),
            Self::Tetrahedron10 => (Shape::Tetrahedron, 10),
            Self::Hexahedron8 => (Shape::Hexahedron, 8),
            Self::Hexahedron20 => (Shape::Hexahedron, 20),
            Self::Hexahedron27 => (Shape::Hexahedron, 27),
            Self::Wedge6 => (Shape::Wedge, 6),
            Self::Wedge15 => (Shape::Wedge, 15),
            Self::Wedge18 => (Shape::Wedge, 18),
            Self::Pyramid5 => (Shape::Pyramid, 5),
            Self::Pyramid13 => (Shape::Pyramid, 13),
            Self::Pyramid14 => (Shape::Pyramid, 14),
        }
    }

    /// The shape of its cell.
    #[inline]
    pub const fn shape(self) -> Shape {
        self.definition().0
    }

    /// The dimension of its cell.
    #[inline]
    pub const fn dimension(self) -> usize {
        self.shape().dimension()
    }

    /// The number of nodes.
    #[inline]
    pub const fn node_count(self) -> usize {
        self.definition().1
    }

    /// The number of vertices, which are the first nodes.
    #[inline]
    pub const fn vertex_count(self) -> usize {
        self.shape().vertices().len()
    }

    /// The polynomial order.
    pub fn order(self) -> Order {
        if self.node_count() == self.vertex_count() { Order::First } else { Order::Second }
    }

    /// Whether it lacks the nodes in the middle of quadrilaterals.
    pub(crate) fn is_serendipity(self) -> bool {
        self != Self::new(self.shape(), self.order())
    }

    /// For each node after the vertices, the vertices that it lies midway between.
    pub(crate) fn midpoints(self) -> VertexLists {
        &self.shape().midpoints()[..self.node_count() - self.vertex_count()]
    }

    /// Where the nodes lie in the reference cell, whose vertices are corners of the unit cube.
    pub fn reference_nodes(self) -> Vec<Point> {
        let vertices: Vec<Point> =
            self.shape().vertices().iter().map(|corner| corner.map(f64::from)).collect();
        let midpoints = self
            .midpoints()
            .iter()
            .map(|ends| super::geometry::mean(ends.iter().map(|&v| vertices[v])));
        vertices.iter().copied().chain(midpoints).collect()
    }

    /// The node midway between these vertices, if there is one.
    pub(crate) fn node_between(self, vertices: impl IntoIterator<Item = usize>) -> Option<usize> {
        let wanted = vertex_set(vertices);
        if wanted.is_power_of_two() {
            return Some(wanted.ilog2() as usize);
        }
        let midpoint =
            self.midpoints().iter().position(|ends| vertex_set(ends.iter().copied()) == wanted)?;
        Some(self.vertex_count() + midpoint)
    }

    /// The nodes of an element `part` that is laid on these vertices, if this element has them all.
    pub(crate) fn nodes_of(self, part: Self, vertices: &[usize]) -> Option<Vec<usize>> {
        let midpoints = part
            .midpoints()
            .iter()
            .map(|ends| self.node_between(ends.iter().map(|&v| vertices[v])));
        vertices.iter().map(|&vertex| Some(vertex)).chain(midpoints).collect()
    }

    /// The element that this one has on a side of this shape.
    pub(crate) fn on_side(self, shape: Shape) -> Self {
        match shape {
            Shape::Quadrilateral if self.is_serendipity() => Self::Quadrilateral8,
            _ => Self::new(shape, self.order()),
        }
    }
}

fn vertex_set(vertices: impl IntoIterator<Item = usize>) -> u8 {
    vertices.into_iter().fold(0, |set, vertex| set | 1 << vertex)
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-node {}", self.node_count(), format!("{:?}", self.shape()).to_lowercase())
    }
}
