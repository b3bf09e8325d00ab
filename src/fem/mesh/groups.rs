//! Named sets of elements.

use std::fmt;

use rustc_hash::FxHashMap;

use super::distributed::gather_lists;
use crate::error::error;
use crate::{Comm, Result};

/// Gmsh's words for the entities of each dimension.
const KINDS: [&str; 4] = ["point", "curve", "surface", "volume"];

/// A set of elements of one dimension: what Gmsh calls a physical group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// Its name, if it has one.
    pub name: Option<String>,
    /// Its number, which a group of another dimension may have too.
    pub number: u32,
    /// The dimension of its elements.
    pub dimension: usize,
    /// How many of its elements lie on no cell, and so are not in the mesh.
    detached: u64,
}

/// As `"inlet" (surface:3)`, or `surface:3` without a name.
impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, number) = (KINDS[self.dimension], self.number);
        match &self.name {
            Some(name) => write!(f, "{name:?} ({kind}:{number})"),
            None => write!(f, "{kind}:{number}"),
        }
    }
}

/// Where on a mesh a coefficient, a load or a fixed value applies.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Place<'a> {
    /// All cells.
    Domain,
    /// The facets that belong to one cell only. On a mesh with seams it is an error, until
    /// [`Mesh::with_seams`](super::Mesh::with_seams) says what they mean. Glued seams are no part of it.
    Boundary,
    /// A group, by name, by number, or as `point:N`, `curve:N`, `surface:N` or `volume:N`. The
    /// words `domain` and `boundary` mean the two places above, unless a group has that name.
    Group(&'a str),
}

impl<'a> From<&'a str> for Place<'a> {
    fn from(group: &'a str) -> Self {
        Self::Group(group)
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Domain => f.write_str("the domain"),
            Self::Boundary => f.write_str("the boundary"),
            Self::Group(name) => write!(f, "group {name:?}"),
        }
    }
}

/// The number of the set of groups that an element is in. A mesh has few distinct sets, so each
/// element stores one number, and coefficients and places are tables indexed by it.
pub(crate) type Mark = u32;

/// The elements of one place: those of this dimension whose mark is flagged.
#[derive(Hash)]
pub(in crate::fem) struct Selection {
    pub dimension: usize,
    pub marks: Vec<bool>,
}

/// A mesh's groups and marks, the same on every rank.
#[derive(Clone, Default)]
pub(in crate::fem) struct Groups {
    pub list: Vec<Group>,
    /// For each mark, ascending positions in `list`, and then perhaps `SEAM` and `BOUNDARY`.
    members: Vec<Vec<usize>>,
    position_of: FxHashMap<(usize, u32), usize>,
    mark_of: FxHashMap<Vec<usize>, Mark>,
    /// How many elements in no group lie on no cell. On rank 0 only.
    detached_without_group: u64,
}

impl Groups {
    /// In place of a group's position, the boundary.
    pub const BOUNDARY: usize = usize::MAX;
    /// The same for the boundary facets that lie against others.
    const SEAM: usize = usize::MAX - 1;

    /// The position of a group, which is added if it is new.
    pub fn position(&mut self, dimension: usize, number: u32) -> usize {
        *self.position_of.entry((dimension, number)).or_insert_with(|| {
            self.list.push(Group { name: None, number, dimension, detached: 0 });
            self.list.len() - 1
        })
    }

    pub fn has(&self, dimension: usize, number: u32) -> bool {
        self.position_of.contains_key(&(dimension, number))
    }

    /// The mark of the elements in the groups at these positions.
    pub fn mark(&mut self, mut positions: Vec<usize>) -> Mark {
        positions.sort_unstable();
        positions.dedup();
        *self.mark_of.entry(positions).or_insert_with_key(|positions| {
            self.members.push(positions.clone());
            (self.members.len() - 1) as Mark
        })
    }

    pub fn mark_count(&self) -> usize {
        self.members.len()
    }

    /// The mark of an element that is in the groups of all of these.
    pub fn union(&mut self, marks: impl Iterator<Item = Mark> + Clone) -> Mark {
        let first = marks.clone().next().expect("there is a mark");
        if marks.clone().all(|mark| mark == first) {
            return first;
        }
        let mut marks: Vec<Mark> = marks.collect();
        marks.sort_unstable();
        marks.dedup();
        self.mark(
            marks.into_iter().flat_map(|mark| &self.members[mark as usize]).copied().collect(),
        )
    }

    /// The groups of the elements with this mark.
    pub fn of(&self, mark: Mark) -> impl Iterator<Item = &Group> {
        self.members[mark as usize].iter().filter_map(|&position| self.list.get(position))
    }

    /// Notes that an element with this mark was left out of the mesh.
    pub fn detach(&mut self, mark: Mark) {
        self.detached_without_group += u64::from(self.members[mark as usize].is_empty());
        for &position in
            self.members[mark as usize].iter().filter(|&&position| position != Self::BOUNDARY)
        {
            self.list[position].detached += 1;
        }
    }

    /// A sentence for each group that lost elements, in a mesh of this dimension.
    pub fn notes_on_detached(&self, dimension: usize) -> Vec<String> {
        let of_groups = self.list.iter().map(|group| (group.detached, format!("of group {group}")));
        let all = of_groups.chain([(self.detached_without_group, "in no group".to_owned())]);
        let note = |(count, which)| {
            format!(
                "left out {count} element(s) {which} that lie on no cell; \
                 only elements of dimension {dimension} are cells"
            )
        };
        all.filter(|&(count, _)| count > 0).map(note).collect()
    }

    pub fn is_boundary(&self, mark: Mark) -> bool {
        self.members[mark as usize].last() == Some(&Self::BOUNDARY)
    }

    /// For each mark so far, the one that its elements get off a seam and on one.
    pub fn marks_by_seam(&mut self) -> Vec<[Mark; 2]> {
        let count = self.mark_count();
        let both = |mark: usize| {
            let mut members = self.members[mark].clone();
            members.retain(|&position| position != Self::SEAM);
            let off_seam = self.mark(members.clone());
            members.extend(self.is_boundary(off_seam).then_some(Self::SEAM));
            [off_seam, self.mark(members)]
        };
        (0..count).map(both).collect()
    }

    /// The boundary of a mesh whose seams are glued.
    pub fn select_outside_seams(&self, mesh_dimension: usize) -> Selection {
        let is_outer = |members: &Vec<usize>| {
            members.contains(&Self::BOUNDARY) && !members.contains(&Self::SEAM)
        };
        Selection {
            dimension: mesh_dimension - 1,
            marks: self.members.iter().map(is_outer).collect(),
        }
    }

    /// Replaces the words `domain` and `boundary` by those places, unless a group has that name.
    pub fn resolve<'a>(&self, place: Place<'a>) -> Place<'a> {
        match place {
            Place::Group(name @ "domain") if self.matching(name).is_empty() => Place::Domain,
            Place::Group(name @ "boundary") if self.matching(name).is_empty() => Place::Boundary,
            _ => place,
        }
    }

    /// Finds a place on a mesh of this dimension.
    pub fn select(&self, place: Place, mesh_dimension: usize) -> Result<Selection> {
        let having =
            |position| self.members.iter().map(|members| members.contains(&position)).collect();
        let name = match self.resolve(place) {
            Place::Domain => {
                return Ok(Selection {
                    dimension: mesh_dimension,
                    marks: vec![true; self.mark_count()],
                });
            }
            Place::Boundary => {
                return Ok(Selection {
                    dimension: mesh_dimension - 1,
                    marks: having(Self::BOUNDARY),
                });
            }
            Place::Group(name) => name,
        };
        let position = match &self.matching(name)[..] {
            &[position] => position,
            [] if self.list.is_empty() => {
                return Err(error!(
                    InvalidInput,
                    "no group {name:?}: the mesh has only \"domain\" and \"boundary\""
                ));
            }
            [] => {
                let known = self.describe(0..self.list.len());
                return Err(error!(InvalidInput, "no group {name:?}: the mesh has {known}"));
            }
            several => {
                let known = self.describe(several.iter().copied());
                return Err(error!(
                    InvalidInput,
                    "group {name:?} is ambiguous: it fits {known}; give one as KIND:N"
                ));
            }
        };
        let (group, marks): (_, Vec<bool>) = (&self.list[position], having(position));
        if group.detached > 0 {
            let count = group.detached;
            return Err(error!(
                InvalidInput,
                "group {group} has {count} elements that lie on no cell; \
                 embed them in the meshed geometry"
            ));
        }
        if !marks.contains(&true) {
            return Err(error!(InvalidInput, "group {group} has no elements in the mesh"));
        }
        Ok(Selection { dimension: group.dimension, marks })
    }

    /// The positions of the groups with this name, or failing that with this number.
    fn matching(&self, name: &str) -> Vec<usize> {
        let all = |fits: &dyn Fn(&Group) -> bool| {
            (0..self.list.len()).filter(|&p| fits(&self.list[p])).collect()
        };
        let by_name: Vec<usize> = all(&|group| group.name.as_deref() == Some(name));
        if !by_name.is_empty() {
            return by_name;
        }
        let (kind, number) =
            name.split_once(':').map_or((None, name), |(kind, number)| (Some(kind), number));
        all(&|group| {
            number.parse() == Ok(group.number)
                && kind.is_none_or(|kind| kind == KINDS[group.dimension])
        })
    }

    fn describe(&self, positions: impl Iterator<Item = usize>) -> String {
        positions.map(|position| self.list[position].to_string()).collect::<Vec<_>>().join(", ")
    }

    /// The groups and marks of all ranks together, and what each of this rank's marks becomes
    /// there. Of several names for a group, the last in the alphabet counts. Collective.
    pub fn merged(&self, comm: &Comm) -> (Self, Vec<Mark>) {
        let code = |group: &Group| (group.dimension as u64) << 32 | u64::from(group.number);
        let named = |group: &Group| {
            let name = group.name.as_deref().unwrap_or_default().as_bytes();
            [&code(group).to_be_bytes(), name].concat()
        };
        let mut all = Self::default();
        for group in gather_lists(comm, self.list.iter().map(named)) {
            let (code, name) = group.split_first_chunk().expect("each starts with its code");
            let position = all.position_of_code(u64::from_be_bytes(*code));
            all.list[position].name =
                (!name.is_empty()).then(|| String::from_utf8_lossy(name).into_owned());
        }
        // `BOUNDARY` is no group, and is its own code.
        let codes = |members: &Vec<usize>| -> Vec<u64> {
            members.iter().map(|&k| self.list.get(k).map_or(u64::MAX, code)).collect()
        };
        let mut mark = |codes: Vec<u64>| {
            let positions = codes.into_iter().map(|code| all.position_of_code(code)).collect();
            all.mark(positions)
        };
        for codes in gather_lists(comm, self.members.iter().map(codes)) {
            mark(codes);
        }
        let marks = self.members.iter().map(codes).map(mark).collect();
        (all, marks)
    }

    fn position_of_code(&mut self, code: u64) -> usize {
        if code == u64::MAX {
            Self::BOUNDARY
        } else {
            self.position((code >> 32) as usize, code as u32)
        }
    }

    /// Gives every rank the groups of rank 0. Collective.
    pub fn broadcast(&self, comm: &Comm) -> Self {
        let facts = |group: &Group| [group.dimension as u64, group.number.into(), group.detached];
        let facts = comm.broadcast(0, self.list.iter().map(facts).collect());
        let names =
            self.list.iter().map(|group| group.name.as_deref().unwrap_or_default().as_bytes());
        let mut groups = Self::default();
        for ([dimension, number, detached], name) in
            facts.into_iter().zip(broadcast_lists(comm, names))
        {
            let position = groups.position(dimension as usize, number as u32);
            groups.list[position].name =
                (!name.is_empty()).then(|| String::from_utf8_lossy(&name).into_owned());
            groups.list[position].detached = detached;
        }
        for members in broadcast_lists(comm, self.members.iter().map(Vec::as_slice)) {
            groups.mark(members);
        }
        groups
    }
}

pub(super) fn broadcast_lists<'a, T: bytemuck::Pod + Send>(
    comm: &Comm,
    lists: impl Iterator<Item = &'a [T]> + Clone,
) -> Vec<Vec<T>> {
    let lengths = comm.broadcast(0, lists.clone().map(<[T]>::len).collect());
    let mut items = comm.broadcast(0, lists.flatten().copied().collect()).into_iter();
    lengths.into_iter().map(|length| items.by_ref().take(length).collect()).collect()
}
