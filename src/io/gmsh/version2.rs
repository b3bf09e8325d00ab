//! The nodes and elements of MSH 2, where each element carries its own physical group.

use super::input::Input;
use super::omissions::Omissions;
use crate::Result;
use crate::fem::{Element, ElementBatch, MeshBuilder};

/// A section's count, which is text even in a binary file.
fn count(input: &mut Input, wanted: &str) -> Result<u64> {
    input.text.next_word();
    let count = input.text.integer(wanted)?;
    input.start_data();
    Ok(count)
}

pub(super) fn read_nodes(
    input: &mut Input,
    parametric: bool,
    mesh: &mut MeshBuilder,
) -> Result<()> {
    let count = count(input, "the number of nodes")?;
    let (nodes, outcome) = input.records(count, |input, nodes: &mut Vec<_>| {
        let tag = input.tag("another node (as the section's count says)")?;
        nodes.push(input.node(tag)?);
        if parametric {
            let dimension = input.dimension()?;
            input.int::<i64>("an entity's tag")?;
            input.skip_reals(dimension % 3, "a parametric coordinate")?;
        }
        Ok(())
    });
    input.add_nodes(nodes.into_iter().flatten(), mesh).and(outcome)
}

const ANOTHER_ELEMENT: &str = "another element (as the section's count says)";
const TAG_COUNT: &str = "the number of an element's tags";

/// The elements that one thread has read.
#[derive(Default)]
struct Elements {
    batch: ElementBatch,
    has_partitions: bool,
}

pub(super) fn read_elements(
    input: &mut Input,
    mesh: &mut MeshBuilder,
    omitted: &mut Omissions,
) -> Result<()> {
    let count = count(input, "the number of elements")?;
    let (parts, outcome) = if input.text.is_binary {
        (vec![read_runs(input, count, mesh)?], Ok(()))
    } else {
        input.records(count, |input, part| {
            let (tag, element, tags) =
                (input.tag(ANOTHER_ELEMENT)?, input.element_type()?, input.int(TAG_COUNT)?);
            finish_element(input, tag, element, tags, mesh, part)
        })
    };
    outcome?;
    omitted.has_partitions |= parts.iter().any(|part| part.has_partitions);
    input.add_elements(parts.into_iter().map(|part| part.batch).collect(), &[], mesh)
}

/// A binary file gives the type once for a run of elements.
fn read_runs(input: &mut Input, mut left: u64, mesh: &MeshBuilder) -> Result<Elements> {
    let mut part = Elements::default();
    while left > 0 {
        let (element, run, tags) =
            (input.element_type()?, input.int("a number of elements")?, input.int(TAG_COUNT)?);
        left = left
            .checked_sub(run)
            .ok_or_else(|| input.text.error("more elements than the section's count"))?;
        for _ in 0..run {
            let tag = input.tag(ANOTHER_ELEMENT)?;
            finish_element(input, tag, element, tags, mesh, &mut part)?;
        }
    }
    Ok(part)
}

/// Of an element's `tags`, the first is its physical group, or zero for none. Its entity and
/// its number of partitions follow, and then those. Version 2 lists no cell again as a ghost.
#[inline]
fn finish_element(
    input: &mut Input,
    tag: u64,
    element: Element,
    tags: u32,
    mesh: &MeshBuilder,
    part: &mut Elements,
) -> Result<()> {
    let group = if tags > 0 { input.group()? } else { 0 };
    for position in 1..tags {
        let value: i64 = input.int("an element's tag")?;
        part.has_partitions |= position == 2 && value != 0;
    }
    input.element(tag, element, group, mesh, &mut part.batch)
}
