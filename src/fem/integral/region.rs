//! What an integral runs over: a list of cells, or of facets with the cells on their sides.

use rustc_hash::FxHashMap;

use super::neighbours::{self, SentCell};
use crate::error::ensure;
use crate::fem::mesh::Selection;
use crate::fem::mixed::Layout;
use crate::fem::{Mesh, Place, Point};
use crate::{Cells, GlobalOrdinal, LocalOrdinal, Offset, Result, SKIP};

/// More than any cell has.
const MOST_FACETS: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// All cells, in the order of the space's own assembler.
    Domain,
    Cells,
    Facets,
    BetweenCells,
}

pub(in crate::fem) struct Region {
    pub(super) mesh: Mesh,
    pub(super) kind: Kind,
    /// Except between cells, all that the mesh's elements allow, and the items are sorted by them.
    pub(super) variants: Vec<Variant>,
    pub(super) items: Vec<Item>,
    /// Other ranks' cells beyond this rank's facets.
    pub(super) ghosts: Vec<SentCell>,
}

/// One way for an item to lie in the reference cell, and so one set of quadrature points there.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    pub block: usize,
    pub facet: Option<Facet>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Facet {
    pub number: usize,
    /// Which of its corners comes first, and whether the others follow in reverse.
    pub start: usize,
    pub is_mirrored: bool,
}

/// A cell or a facet.
#[derive(Clone, Copy)]
pub(super) struct Item {
    /// Only a facet between cells uses the second.
    pub sides: [Side; 2],
    /// A facet's own mark, if it has one.
    pub mark: Option<u32>,
    /// Whether a facet's normal points into its first cell.
    pub is_reversed: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Side {
    /// In its block, or among the ghosts.
    pub cell: LocalOrdinal,
    pub variant: u16,
    pub is_ghost: bool,
}

/// The cell on one side of an item.
#[derive(Clone, Copy)]
pub(super) enum CellRef<'a> {
    Own { mesh: &'a Mesh, nodes: &'a [LocalOrdinal], id: &'a u64, mark: &'a u32 },
    Ghost(&'a SentCell),
}

impl<'a> CellRef<'a> {
    #[inline]
    pub fn own(mesh: &'a Mesh, block: usize, cell: usize) -> Self {
        let block = &mesh.cells()[block];
        let (id, mark) = (&block.ids()[cell], &block.marks()[cell]);
        Self::Own { mesh, nodes: block.get(cell).0, id, mark }
    }

    pub fn id(self) -> u64 {
        match self {
            Self::Own { id, .. } => *id,
            Self::Ghost(cell) => cell.id,
        }
    }

    #[inline]
    pub fn mark(self) -> usize {
        match self {
            Self::Own { mark, .. } => *mark as usize,
            Self::Ghost(cell) => cell.mark as usize,
        }
    }

    pub fn node_id(self, node: usize) -> GlobalOrdinal {
        match self {
            Self::Own { mesh, nodes, .. } => mesh.node_ids()[nodes[node] as usize],
            Self::Ghost(cell) => cell.node_ids[node],
        }
    }

    #[inline]
    pub fn point(self, node: usize) -> Point {
        match self {
            Self::Own { mesh, nodes, .. } => mesh.coordinates()[nodes[node] as usize],
            Self::Ghost(cell) => cell.points[node],
        }
    }
}

impl Facet {
    /// The vertices of the cell that are its corners, from those in their outward order.
    pub fn corners(self, outward: &[usize]) -> impl Iterator<Item = usize> + Clone {
        let (count, step) = (outward.len(), if self.is_mirrored { outward.len() - 1 } else { 1 });
        (0..count).map(move |k| outward[(self.start + k * step) % count])
    }
}

/// The ids of a facet's vertices in ascending order, without the repeats of a collapsed cell, and
/// then `SKIP`.
pub(super) type Key = [GlobalOrdinal; 4];

pub(super) fn key_of(vertices: impl Iterator<Item = GlobalOrdinal>) -> Key {
    let mut key = [SKIP; 4];
    for (k, vertex) in vertices.enumerate() {
        key[k] = if key.contains(&vertex) { SKIP } else { vertex };
    }
    key.sort_unstable();
    key
}

/// This rank's facets whose marks are wanted, with their marks and vertices.
pub(super) fn marked_facets(
    mesh: &Mesh,
    is_wanted: impl Fn(usize) -> bool,
) -> FxHashMap<Key, (u32, &[LocalOrdinal])> {
    let mut facets = FxHashMap::default();
    for block in mesh.blocks(mesh.dimension() - 1) {
        for (nodes, mark) in block.iter().filter(|&(_, mark)| is_wanted(mark)) {
            let vertices = &nodes[..block.element().vertex_count()];
            let key = key_of(vertices.iter().map(|&node| mesh.node_ids()[node as usize]));
            facets.insert(key, (mark as u32, vertices));
        }
    }
    facets
}

impl Region {
    pub fn domain(mesh: &Mesh) -> Self {
        Self::of_cells(mesh, Kind::Domain, |_| true)
    }

    /// Collective.
    pub(super) fn over(mesh: &Mesh, place: Place) -> Result<Self> {
        let select = || {
            let (selection, dimension) = (mesh.select(place)?, mesh.dimension());
            ensure!(
                selection.dimension + 1 >= dimension,
                "Integral::over: {place} has dimension {}, and the cells {dimension}; give cells \
                 or facets, or load it with `Space::add_load`",
                selection.dimension
            );
            Ok(selection)
        };
        let selection = mesh.comm().agree(select())?;
        mesh.check_same("Integral::over", "the place", &selection)?;
        let mut marks = selection.marks.iter().zip(mesh.marks_of_cells());
        Ok(if selection.dimension < mesh.dimension() {
            Self::of_facets(mesh, &selection)
        } else if marks.all(|(&inside, &in_use)| inside || !in_use) {
            Self::domain(mesh)
        } else {
            Self::of_cells(mesh, Kind::Cells, |mark| selection.marks[mark])
        })
    }

    /// Collective.
    pub fn between_cells(mesh: &Mesh) -> Result<Self> {
        neighbours::find(mesh)
    }

    pub(super) fn empty(mesh: &Mesh, kind: Kind) -> Self {
        let (variants, items, ghosts) = Default::default();
        Self { mesh: mesh.clone(), kind, variants, items, ghosts }
    }

    fn of_cells(mesh: &Mesh, kind: Kind, is_inside: impl Fn(usize) -> bool) -> Self {
        let mut region = Self::empty(mesh, kind);
        for (block, cells) in mesh.cells().iter().enumerate() {
            region.variants.push(Variant { block, facet: None });
            let inside = (0..).zip(cells.marks()).filter(|&(_, &mark)| is_inside(mark as usize));
            region.items.extend(inside.map(|(cell, _)| {
                let side = Side { cell, variant: block as u16, is_ghost: false };
                Item { sides: [side, Side::default()], mark: None, is_reversed: false }
            }));
        }
        region
    }

    /// A facet between two cells goes to that of the lower id, whose rank has it in the mesh.
    fn of_facets(mesh: &Mesh, selection: &Selection) -> Self {
        let wanted = marked_facets(mesh, |mark| selection.marks[mark]);
        let mut is_on_facet = vec![false; mesh.coordinates().len()];
        let vertices = wanted.values().flat_map(|(_, vertices)| *vertices);
        vertices.for_each(|&vertex| is_on_facet[vertex as usize] = true);

        let (mut region, mut found) = (Self::empty(mesh, Kind::Facets), Vec::new());
        for (block, cells) in mesh.cells().iter().enumerate() {
            for (number, outward) in cells.element().shape().facets().iter().enumerate() {
                let variant = region.variants.len() as u16;
                let facet = Some(Facet { number, start: 0, is_mirrored: false });
                region.variants.push(Variant { block, facet });
                for (cell, ((nodes, _), &id)) in (0..).zip(cells.iter().zip(cells.ids())) {
                    let vertices = outward.iter().map(|&corner| nodes[corner]);
                    if !vertices.clone().all(|vertex| is_on_facet[vertex as usize]) {
                        continue;
                    }
                    let key = key_of(vertices.clone().map(|node| mesh.node_ids()[node as usize]));
                    let Some(&(mark, given)) = wanted.get(&key) else { continue };
                    let sides = [Side { cell, variant, is_ghost: false }, Side::default()];
                    let is_reversed = !run_alike(&vertices.collect::<Vec<_>>(), given);
                    found.push((key, id, Item { sides, mark: Some(mark), is_reversed }));
                }
            }
        }
        found.sort_unstable_by_key(|&(key, id, _)| (key, id));
        found.dedup_by_key(|&mut (key, ..)| key);
        found.sort_unstable_by_key(|&(_, id, item)| (item.sides[0].variant, id));
        region.items = found.into_iter().map(|(.., item)| item).collect();
        region
    }

    /// The sides that an item uses.
    #[inline]
    pub(super) fn sides<'a>(&self, item: &'a Item) -> &'a [Side] {
        &item.sides[..1 + usize::from(self.kind == Kind::BetweenCells)]
    }

    #[inline]
    pub(super) fn variant(&self, side: Side) -> Variant {
        self.variants[usize::from(side.variant)]
    }

    #[inline]
    pub(super) fn cell(&self, side: Side) -> CellRef<'_> {
        match side.is_ghost {
            true => CellRef::Ghost(&self.ghosts[side.cell as usize]),
            false => CellRef::own(&self.mesh, self.variant(side).block, side.cell as usize),
        }
    }

    /// The same on any number of ranks.
    pub(super) fn id(&self, item: &Item) -> u64 {
        let (cell, facet) = (self.cell(item.sides[0]).id(), self.variant(item.sides[0]).facet);
        facet.map_or(cell, |facet| cell * MOST_FACETS + facet.number as u64)
    }

    /// The unknowns of each item's cells, and where each item's start.
    pub fn unknowns(&self, layout: &Layout) -> (Vec<Offset>, Vec<GlobalOrdinal>) {
        let (mut offsets, mut unknowns) = (vec![0], Vec::new());
        for item in &self.items {
            for &side in self.sides(item) {
                let (block, cell) = (self.variant(side).block, self.cell(side));
                layout.list(block, cell.id(), |node| cell.node_id(node), &mut unknowns);
            }
            offsets.push(unknowns.len() as Offset);
        }
        (offsets, unknowns)
    }

    /// The items as an assembler's cells.
    pub fn cells(&self, layout: &Layout) -> Result<Cells> {
        let (offsets, unknowns) = self.unknowns(layout);
        Cells::ragged(offsets, unknowns)?.with_ids(self.items.iter().map(|i| self.id(i)).collect())
    }
}

/// Whether two lists of a facet's vertices give it the same normal.
fn run_alike(a: &[LocalOrdinal], b: &[LocalOrdinal]) -> bool {
    if a.len() <= 2 {
        return a[0] == b[0];
    }
    let edge = b.windows(2).find(|edge| edge[0] != edge[1]);
    edge.is_some_and(|edge| (0..a.len()).any(|k| [a[k], a[(k + 1) % a.len()]] == edge))
}
