//! The `$Periodic` section, which pairs the nodes of an entity with those of its master.

use super::Version;
use super::input::Input;
use crate::Result;
use crate::fem::MeshBuilder;

const PAIR_COUNT: &str = "the number of periodic nodes";

pub(super) fn read(input: &mut Input, mesh: &mut MeshBuilder) -> Result<()> {
    // Version 2 has this section as text, even in a binary file.
    let is_binary = input.text.is_binary;
    input.text.is_binary &= input.version != Version::V2;
    for _ in 0..input.tag("the number of periodic links")? {
        input.dimension()?;
        input.int::<i64>("a periodic entity's tag")?;
        input.int::<i64>("a master entity's tag")?;
        let (transform, count) = read_transform_and_count(input)?;
        let mut pair = |_| Ok([input.tag("a periodic node")?, input.tag("a node's master")?]);
        mesh.add_periodic_link((0..count).map(&mut pair).collect::<Result<_>>()?, transform);
    }
    input.text.is_binary = is_binary;
    Ok(())
}

/// A link's affine transformation, which each version announces in its own way, and its number of
/// node pairs.
fn read_transform_and_count(input: &mut Input) -> Result<(Option<[f64; 16]>, u64)> {
    let has_transform = match (input.version, input.text.is_binary) {
        (Version::V41, _) => match input.size("the size of an affine transformation")? {
            0 => false,
            16 => true,
            size => {
                let cause = format_args!("an affine transformation has {size} values, not 16");
                return Err(input.text.error(cause));
            }
        },
        // A negative number stands before a transformation, and otherwise this is the count.
        (_, true) => match input.size(PAIR_COUNT)? {
            count if count.cast_signed() >= 0 => return Ok((None, count)),
            _ => true,
        },
        (_, false) => {
            let is_word = input.text.next_word().is_some_and(|first| first.is_ascii_alphabetic());
            if is_word && !input.text.word().eq_ignore_ascii_case(b"Affine") {
                return Err(input.text.expected(format_args!("`Affine` or {PAIR_COUNT}")));
            }
            is_word
        }
    };
    let transform = has_transform.then(|| read_transform(input)).transpose()?;
    Ok((transform, input.size(PAIR_COUNT)?))
}

fn read_transform(input: &mut Input) -> Result<[f64; 16]> {
    let mut transform = [0.0; 16];
    for value in &mut transform {
        *value = input.real("a value of an affine transformation")?;
        if !value.is_finite() {
            return Err(input.text.error("an affine transformation is not finite"));
        }
    }
    Ok(transform)
}
