//! The entities, nodes and elements of MSH 4, where elements are in the physical groups of their
//! entity.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Version;
use super::input::Input;
use super::omissions::Omissions;
use crate::Result;
use crate::fem::MeshBuilder;

/// An entity's dimension and tag.
type Entity = (usize, i64);

#[derive(Default)]
pub(super) struct Entities {
    /// The physical groups of each entity.
    groups: FxHashMap<Entity, Vec<u32>>,
    /// The entities that hold copies of other partitions' cells.
    ghosts: FxHashSet<Entity>,
}

impl Entities {
    pub fn read(&mut self, input: &mut Input, partitioned: bool) -> Result<()> {
        let mut ghost_tags = Vec::new();
        if partitioned {
            input.size("the number of partitions")?;
            for _ in 0..input.size("the number of ghost entities")? {
                ghost_tags.push(input.int("a ghost entity's tag")?);
                input.int::<i64>("a ghost entity's partition")?;
            }
        }
        let counts: Vec<u64> =
            (0..4).map(|_| input.size("a number of entities")).collect::<Result<_>>()?;
        // The file gives no dimension for ghost entities: it is the highest.
        let highest = counts.iter().rposition(|&count| count > 0).unwrap_or(0);
        self.ghosts.extend(ghost_tags.into_iter().map(|tag| (highest, tag)));
        for (dimension, count) in counts.into_iter().enumerate() {
            (0..count).try_for_each(|_| self.read_one(input, dimension, partitioned))?;
        }
        Ok(())
    }

    fn read_one(&mut self, input: &mut Input, dimension: usize, partitioned: bool) -> Result<()> {
        let tag = input.int("another entity (as the section's count says)")?;
        let mut parent_dimension = dimension;
        if partitioned {
            parent_dimension = input.dimension()?;
            input.int::<i64>("a parent entity's tag")?;
            skip_tags(input, "the number of an entity's partitions")?;
        }
        let is_plain_point = dimension == 0 && input.version == Version::V41;
        input.skip_reals(if is_plain_point { 3 } else { 6 }, "a coordinate of an entity")?;
        let count = input.size("the number of an entity's physical groups")?;
        let groups = (0..count).map(|_| input.group()).collect::<Result<_>>()?;
        if dimension > 0 {
            skip_tags(input, "the number of entities that bound an entity")?;
        }
        // A seam between partitions lists the groups of the entity that it cuts, but is not in
        // them.
        if parent_dimension == dimension {
            self.groups.insert((dimension, tag), groups);
        }
        Ok(())
    }
}

/// Skips a count and that many tags.
fn skip_tags(input: &mut Input, count: &str) -> Result<()> {
    (0..input.size(count)?).try_for_each(|_| input.int::<i64>("a tag").map(drop))
}

/// Reads a section of blocks of `things`. `read_block` starts after a block's entity, and returns
/// its length.
fn read_blocks(
    input: &mut Input,
    things: &str,
    mut read_block: impl FnMut(&mut Input, Entity) -> Result<u64>,
) -> Result<()> {
    const ANOTHER: &str = "another block (as the section's count says)";
    let blocks = input.size("the number of blocks")?;
    let promised = input.size(&format!("the number of {things}"))?;
    if input.version == Version::V41 {
        input.size("the lowest tag")?;
        input.size("the highest tag")?;
    }
    let mut found = 0;
    for _ in 0..blocks {
        let (first, second): (i64, i64) = (input.int(ANOTHER)?, input.int(ANOTHER)?);
        let (dimension, tag) =
            if input.version == Version::V41 { (first, second) } else { (second, first) };
        if !(0..=3).contains(&dimension) {
            return Err(input.text.error(format_args!(
                "a block has dimension {dimension}; is a count before it wrong?"
            )));
        }
        found += read_block(input, (dimension as usize, tag))?;
    }
    if found != promised {
        return Err(input.text.error(format_args!(
            "the section's count is {promised} {things}, but it has {found}"
        )));
    }
    Ok(())
}

pub(super) fn read_nodes(
    input: &mut Input,
    mesh: &mut MeshBuilder,
    omitted: &mut Omissions,
) -> Result<()> {
    const ANOTHER: &str = "another node's tag (as the block's count says)";
    read_blocks(input, "nodes", |input, (dimension, _)| {
        let parameters =
            if input.int::<u8>("0, or 1 for parametric nodes")? == 0 { 0 } else { dimension };
        let count = input.size("the number of nodes in a block")?;
        omitted.has_parametric_coordinates |= parameters > 0 && count > 0;
        let read_node = |input: &mut Input, tag, nodes: &mut Vec<_>| {
            nodes.push(input.node(tag)?);
            input.skip_reals(parameters, "a parametric coordinate")
        };
        if input.version == Version::V40 {
            let (nodes, outcome) = input.records(count, |input, nodes| {
                input.tag(ANOTHER).and_then(|tag| read_node(input, tag, nodes))
            });
            input.add_nodes(nodes.into_iter().flatten(), mesh).and(outcome)?;
            return Ok(count);
        }
        // Version 4.1 lists a block's tags before its coordinates.
        let (tags, outcome) = input.records(count, |input, tags: &mut Vec<_>| {
            input.tag(ANOTHER).map(|tag| tags.push(tag))
        });
        outcome?;
        let (nodes, outcome) = input.records(count, |input, nodes| read_node(input, 0, nodes));
        let nodes = tags.into_iter().flatten().zip(nodes.into_iter().flatten());
        input
            .add_nodes(nodes.map(|(tag, (_, point, place))| (tag, point, place)), mesh)
            .and(outcome)?;
        Ok(count)
    })
}

pub(super) fn read_elements(
    input: &mut Input,
    entities: &Entities,
    mesh: &mut MeshBuilder,
    omitted: &mut Omissions,
) -> Result<()> {
    read_blocks(input, "elements", |input, entity| {
        let groups = entities.groups.get(&entity).map_or(&[][..], Vec::as_slice);
        let element = input.element_type()?;
        let count = input.size("the number of elements in a block")?;
        let (batches, outcome) = input.records(count, |input, batch| {
            let tag = input.tag("another element (as the block's count says)")?;
            input.element(tag, element, 0, mesh, batch)
        });
        outcome?;
        if entities.ghosts.contains(&entity) {
            omitted.ghost_cells += count;
        } else {
            input.add_elements(batches, groups, mesh)?;
        }
        Ok(count)
    })
}
