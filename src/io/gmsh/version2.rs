//! The nodes and elements of MSH 2, where each element carries its own physical group.

use super::input::Input;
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

pub(super) fn read_elements(input: &mut Input, mesh: &mut MeshBuilder) -> Result<()> {
    let count = count(input, "the number of elements")?;
    let (batches, outcome) = if input.text.is_binary {
        (vec![read_runs(input, count, mesh)?], Ok(()))
    } else {
        input.records(count, |input, batch| {
            let (tag, element, tags) =
                (input.tag(ANOTHER_ELEMENT)?, input.element_type()?, input.int(TAG_COUNT)?);
            finish_element(input, tag, element, tags, mesh, batch)
        })
    };
    outcome?;
    input.add_elements(batches, &[], mesh)
}

/// A binary file gives the type once for a run of elements.
fn read_runs(input: &mut Input, mut left: u64, mesh: &MeshBuilder) -> Result<ElementBatch> {
    let mut batch = ElementBatch::default();
    while left > 0 {
        let (element, run, tags) =
            (input.element_type()?, input.int("a number of elements")?, input.int(TAG_COUNT)?);
        left = left
            .checked_sub(run)
            .ok_or_else(|| input.text.error("more elements than the section's count"))?;
        for _ in 0..run {
            let tag = input.tag(ANOTHER_ELEMENT)?;
            finish_element(input, tag, element, tags, mesh, &mut batch)?;
        }
    }
    Ok(batch)
}

/// Of an element's `tags`, the first is its physical group, or zero for none.
#[inline]
fn finish_element(
    input: &mut Input,
    tag: u64,
    element: Element,
    tags: u32,
    mesh: &MeshBuilder,
    batch: &mut ElementBatch,
) -> Result<()> {
    let group = if tags > 0 { input.group()? } else { 0 };
    for _ in 1..tags {
        input.int::<i64>("an element's tag")?;
    }
    input.element(tag, element, group, mesh, batch)
}
