//! Gmsh's MSH format, versions 2, 4.0 and 4.1, as text or binary.

mod input;
mod omissions;
mod periodic;
mod version2;
mod version4;

use std::path::Path;

use encoding_rs::WINDOWS_1252;
use input::Input;
use omissions::Omissions;

use super::on_first_rank;
use super::scanner::Scanner;
use super::source::read_file;
use crate::fem::{Mesh, MeshBuilder, Order};
use crate::{Comm, Device, Result};

/// Reads a Gmsh file on rank 0 and spreads its mesh over the ranks, as [`Mesh::build`] describes.
/// The file may be a pipe, and may be compressed with gzip. Collective.
///
/// Physical groups become [groups](crate::fem::Group), and periodic nodes stay paired. The mesh's
/// [notes](Mesh::notes) say what was left out, such as ghost cells and data sections.
pub fn read_gmsh(
    comm: &Comm,
    path: impl AsRef<Path>,
    order: Option<Order>,
    device: &Device,
) -> Result<Mesh> {
    let path = path.as_ref();
    let bytes = on_first_rank(comm, || device.install(|| read_file(path)))?;
    parse(comm, path, bytes, order, device)
}

/// Parses the `bytes` that rank 0 has read from `path`. Collective.
pub(super) fn parse(
    comm: &Comm,
    path: &Path,
    bytes: Vec<u8>,
    order: Option<Order>,
    device: &Device,
) -> Result<Mesh> {
    // The closure owns the bytes, so that they are freed before the mesh is built.
    let fill = move |mesh: &mut MeshBuilder| {
        device.install(|| read_sections(Scanner::new(path, &bytes), mesh))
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
    let mut omitted = Omissions::default();
    skip_to_format(&mut text, &mut omitted)?;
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
            (b"parametricnodes", Version::V2) => {
                omitted.has_parametric_coordinates = true;
                version2::read_nodes(&mut input, true, mesh)?
            }
            (b"elements", Version::V2) => version2::read_elements(&mut input, mesh, &mut omitted)?,
            (b"entities", Version::V40 | Version::V41) => entities.read(&mut input, false)?,
            (b"partitionedentities", Version::V40 | Version::V41) => {
                omitted.has_partitions = true;
                entities.read(&mut input, true)?
            }
            (b"nodes", _) => version4::read_nodes(&mut input, mesh, &mut omitted)?,
            (b"elements", _) => version4::read_elements(&mut input, &entities, mesh, &mut omitted)?,
            (b"periodic", _) => periodic::read(&mut input, mesh)?,
            // Gmsh repeats the format when it appends a view to a mesh.
            (b"meshformat", _) => {
                input = Input::new(input.text)?;
                continue;
            }
            _ => {
                skip_section(&mut input.text, section, &mut omitted)?;
                continue;
            }
        }
        end_section(&mut input.text, section)?;
    }
    for (dimension, number, name) in names {
        let dimensions =
            dimension.map_or_else(|| mesh.dimensions_of_group(number), |known| vec![known]);
        dimensions.iter().try_for_each(|&dimension| mesh.name_group(dimension, number, &name))?;
        omitted.unused_names.extend(dimensions.is_empty().then_some(name));
    }
    omitted.report(mesh);
    Ok(())
}

/// Moves past `$MeshFormat`, and any comment sections before it.
fn skip_to_format(text: &mut Scanner, omitted: &mut Omissions) -> Result<()> {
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
            [b'$', ..] => skip_section(text, &word[1..], omitted)?,
            _ => return Err(text.expected("$MeshFormat (the start of a Gmsh mesh)")),
        }
    }
}

fn skip_section(text: &mut Scanner, section: &[u8], omitted: &mut Omissions) -> Result<()> {
    omitted.add_section(section);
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
        // Gmsh copies a name's bytes from the script, which Windows may have saved as Latin-1.
        let name = str::from_utf8(name)
            .map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(name).0, Into::into);
        names.push((dimension, number, name.into_owned()));
    }
    Ok(())
}
