//! Gmsh's MSH format, versions 2, 4.0 and 4.1, as text or binary.

mod input;
mod version2;
mod version4;

use std::path::Path;

use input::Input;

use super::scanner::{Scanner, read_file};
use crate::fem::{Mesh, MeshBuilder, Order};
use crate::{Comm, Device, Result};

/// Reads a Gmsh file on rank 0 and spreads its mesh over the ranks, as [`Mesh::build`] describes.
/// Collective.
///
/// Physical groups become [groups](crate::fem::Group). Periodicity, partitions and data sections
/// are passed over.
pub fn read_gmsh(
    comm: &Comm,
    path: impl AsRef<Path>,
    order: Option<Order>,
    device: &Device,
) -> Result<Mesh> {
    let path = path.as_ref();
    let fill = |mesh: &mut MeshBuilder| {
        device.install(|| read_sections(Scanner::new(path, &read_file(path)?), mesh))
    };
    Mesh::build(comm, &path.display().to_string(), order, device, fill)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Version {
    V2,
    V40,
    V41,
}

fn read_sections(mut text: Scanner, mesh: &mut MeshBuilder) -> Result<()> {
    skip_to_format(&mut text)?;
    let mut input = Input::new(text)?;
    let mut entities = version4::Entities::default();
    let mut names = Vec::new();
    while input.text.next_word().is_some() {
        let Some(section) = input.text.word().strip_prefix(b"$") else {
            return Err(input.text.expected("the start of a section, such as $Nodes"));
        };
        input.start_data();
        match (&section.to_ascii_lowercase()[..], input.version) {
            (b"physicalnames", _) => read_names(&mut input.text, &mut names)?,
            (b"nodes", Version::V2) => version2::read_nodes(&mut input, false, mesh)?,
            (b"parametricnodes", Version::V2) => version2::read_nodes(&mut input, true, mesh)?,
            (b"elements", Version::V2) => version2::read_elements(&mut input, mesh)?,
            (b"entities", Version::V40 | Version::V41) => entities.read(&mut input, false)?,
            (b"partitionedentities", Version::V40 | Version::V41) => {
                entities.read(&mut input, true)?
            }
            (b"nodes", _) => version4::read_nodes(&mut input, mesh)?,
            (b"elements", _) => version4::read_elements(&mut input, &entities, mesh)?,
            _ => {
                skip_section(&mut input.text, section)?;
                continue;
            }
        }
        end_section(&mut input.text, section)?;
    }
    for (dimension, number, name) in names {
        for dimension in
            dimension.map_or_else(|| mesh.dimensions_of_group(number), |known| vec![known])
        {
            mesh.name_group(dimension, number, &name)?;
        }
    }
    Ok(())
}

/// Moves past `$MeshFormat`, and any comment sections before it.
fn skip_to_format(text: &mut Scanner) -> Result<()> {
    loop {
        text.next_word();
        let word = text.word();
        match &word.to_ascii_lowercase()[..] {
            b"$meshformat" => return Ok(()),
            b"$nod" => {
                return Err(
                    text.error("this is MSH version 1; save the mesh again as version 4.1 or 2.2")
                );
            }
            b"$nodes" | b"$elements" => return Err(text.expected("$MeshFormat")),
            [b'$', ..] => skip_section(text, &word[1..])?,
            _ => return Err(text.expected("$MeshFormat (the start of a Gmsh mesh)")),
        }
    }
}

fn skip_section(text: &mut Scanner, section: &[u8]) -> Result<()> {
    if text.skip_past(&[b"$End", section].concat()) {
        return Ok(());
    }
    Err(text.error(format_args!(
        "section ${} has no end; is the file cut short?",
        section.escape_ascii()
    )))
}

fn end_section(text: &mut Scanner, section: &[u8]) -> Result<()> {
    text.next_word();
    if text.word().eq_ignore_ascii_case(&[b"$End", section].concat()) {
        return Ok(());
    }
    Err(text.expected(format_args!(
        "$End{} after as many items as the section's count",
        section.escape_ascii()
    )))
}

/// Adds each name with its group's dimension, which version 2.0 does not give, and number.
fn read_names(text: &mut Scanner, names: &mut Vec<(Option<usize>, u32, String)>) -> Result<()> {
    text.next_word();
    for _ in 0..text.integer::<u64>("the number of names")? {
        text.next_word();
        let first: u32 = text.integer("a group's dimension")?;
        let (dimension, number) = match text.next_word_on_line() {
            Some(b'"') => (None, first),
            _ if first > 3 => return Err(text.error(format_args!("a group has dimension {first}"))),
            _ => (Some(first as usize), text.integer::<i32>("a group's number")?.unsigned_abs()),
        };
        let name = text.line().trim_ascii();
        let name =
            name.strip_prefix(b"\"").and_then(|name| name.strip_suffix(b"\"")).unwrap_or(name);
        names.push((dimension, number, String::from_utf8_lossy(name).into_owned()));
    }
    Ok(())
}
