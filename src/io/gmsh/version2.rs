//! The nodes and elements of MSH 2, where each element carries its own physical group.

use super::input::Input;
use crate::Result;
use crate::fem::{Element, MeshBuilder};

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
    for _ in 0..count(input, "the number of nodes")? {
        let tag = input.tag("another node (as the section's count says)")?;
        input.add_node(tag, mesh)?;
        if parametric {
            let dimension = input.dimension()?;
            input.int::<i64>("an entity's tag")?;
            input.skip_reals(dimension % 3, "a parametric coordinate")?;
        }
    }
    Ok(())
}

pub(super) fn read_elements(input: &mut Input, mesh: &mut MeshBuilder) -> Result<()> {
    const ANOTHER: &str = "another element (as the section's count says)";
    const TAG_COUNT: &str = "the number of an element's tags";
    let mut left = count(input, "the number of elements")?;
    while left > 0 {
        // A binary file gives the type once for a run of elements.
        if input.text.is_binary {
            let (element, run, tags) =
                (input.element_type()?, input.int("a number of elements")?, input.int(TAG_COUNT)?);
            left = left
                .checked_sub(run)
                .ok_or_else(|| input.text.error("more elements than the section's count"))?;
            for _ in 0..run {
                let tag = input.tag(ANOTHER)?;
                finish_element(input, tag, element, tags, mesh)?;
            }
        } else {
            let (tag, element, tags) =
                (input.tag(ANOTHER)?, input.element_type()?, input.int(TAG_COUNT)?);
            finish_element(input, tag, element, tags, mesh)?;
            left -= 1;
        }
    }
    Ok(())
}

/// Of an element's `tags`, the first is its physical group, or zero for none.
fn finish_element(
    input: &mut Input,
    tag: u64,
    element: Element,
    tags: u32,
    mesh: &mut MeshBuilder,
) -> Result<()> {
    let group = if tags > 0 { input.group()? } else { 0 };
    for _ in 1..tags {
        input.int::<i64>("an element's tag")?;
    }
    input.add_element(tag, element, &[group][..usize::from(group != 0)], mesh)
}
