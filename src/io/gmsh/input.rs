//! The numbers of an MSH file, which are the same whether it spells them as text or as bytes.

use rayon::prelude::*;

use super::{Version, end_section};
use crate::Result;
use crate::fem::{Element, ElementBatch, MeshBuilder, Point};
use crate::io::scanner::Scanner;

/// Gmsh's element types from 1 to 19.
const ELEMENTS: [Element; 19] = [
    Element::Line2,
    Element::Triangle3,
    Element::Quadrilateral4,
    Element::Tetrahedron4,
    Element::Hexahedron8,
    Element::Wedge6,
    Element::Pyramid5,
    Element::Line3,
    Element::Triangle6,
    Element::Quadrilateral9,
    Element::Tetrahedron10,
    Element::Hexahedron27,
    Element::Wedge18,
    Element::Pyramid14,
    Element::Point1,
    Element::Quadrilateral8,
    Element::Hexahedron20,
    Element::Wedge15,
    Element::Pyramid13,
];

/// A node's tag and point, and where in the file they are.
pub(super) type Node = (u64, Point, usize);

pub(super) struct Input<'a> {
    pub text: Scanner<'a>,
    pub version: Version,
    is_big_endian: bool,
    /// Whether a binary `size_t` has eight bytes rather than four.
    has_wide_sizes: bool,
    /// The nodes of the element being read.
    nodes: Vec<u64>,
}

impl<'a> Input<'a> {
    /// Reads the rest of the `$MeshFormat` section.
    pub fn new(mut text: Scanner<'a>) -> Result<Self> {
        text.next_word();
        let version = match text.real("the format's version")? {
            2.0..3.0 => Version::V2,
            4.0 => Version::V40,
            4.1 => Version::V41,
            other => {
                return Err(text.error(format_args!(
                    "MSH version {other} is not supported; save as 4.1 or 2.2"
                )));
            }
        };
        text.next_word();
        let is_binary = text.integer::<u8>("0 for text or 1 for binary")? != 0;
        text.next_word();
        let size: u8 = text.integer("the size of a number")?;
        let mut is_big_endian = false;
        if is_binary {
            if size != 8 && (size, version) != (4, Version::V41) {
                return Err(
                    text.error(format_args!("binary numbers of {size} bytes are not supported"))
                );
            }
            text.finish_line();
            text.is_binary = true;
            is_big_endian = match text.take("the number 1")? {
                [1, 0, 0, 0] => false,
                [0, 0, 0, 1] => true,
                _ => return Err(text.error("the number 1 that shows the byte order is missing")),
            };
        }
        end_section(&mut text, b"MeshFormat")?;
        Ok(Self { text, version, is_big_endian, has_wide_sizes: size == 8, nodes: Vec::new() })
    }

    /// Moves from a line of text to the data after it.
    pub fn start_data(&mut self) {
        if self.text.is_binary {
            self.text.finish_line();
        }
    }

    /// Reads `count` records into batches, in order. After a failure, the batches have the records
    /// before it.
    ///
    /// Gmsh gives each record of a text file a line, so threads can start on later records by
    /// counting lines. From the first stretch where that does not work out, the file is read in
    /// sequence, which also gives an error its true place.
    pub fn records<B: Default + Send>(
        &mut self,
        mut count: u64,
        read: impl Fn(&mut Self, &mut B) -> Result<()> + Sync,
    ) -> (Vec<B>, Result<()>) {
        let mut batches = Vec::new();
        if count > 1 && !self.text.is_binary && rayon::current_num_threads() > 1 {
            self.text.next_word();
            let read_stretch = |(text, lines)| {
                let (mut input, mut batch) =
                    (Self { text, nodes: Vec::new(), ..*self }, B::default());
                (0..lines).try_for_each(|_| read(&mut input, &mut batch)).ok()?;
                input.text.next_word().is_none().then_some((batch, lines, input.text))
            };
            let stretches: Vec<_> =
                self.text.stretches(count).into_par_iter().map(read_stretch).collect();
            for (batch, lines, end) in stretches.into_iter().map_while(|stretch| stretch) {
                batches.push(batch);
                count -= lines;
                self.text.catch_up(&end);
            }
        }
        let mut batch = B::default();
        let outcome = (0..count).try_for_each(|_| read(self, &mut batch));
        batches.push(batch);
        (batches, outcome)
    }

    /// Little-endian bytes.
    #[inline]
    fn bytes<const N: usize>(&mut self, wanted: &str) -> Result<[u8; N]> {
        let mut bytes = self.text.take(wanted)?;
        if self.is_big_endian {
            bytes.reverse();
        }
        Ok(bytes)
    }

    /// What the format calls an `int`.
    #[inline(always)]
    pub fn int<T: TryFrom<i64>>(&mut self, wanted: &str) -> Result<T> {
        if !self.text.is_binary {
            self.text.next_word();
            return self.text.integer(wanted);
        }
        let value = i32::from_le_bytes(self.bytes(wanted)?);
        i64::from(value)
            .try_into()
            .map_err(|_| self.text.error(format_args!("expected {wanted}, found {value}")))
    }

    /// What the format calls a `size_t`.
    #[inline(always)]
    pub fn size(&mut self, wanted: &str) -> Result<u64> {
        match (self.text.is_binary, self.has_wide_sizes) {
            (false, _) => self.int(wanted),
            (true, false) => Ok(u32::from_le_bytes(self.bytes(wanted)?).into()),
            (true, true) => Ok(u64::from_le_bytes(self.bytes(wanted)?)),
        }
    }

    /// The tag of a node or an element, or a count that has the same type.
    #[inline(always)]
    pub fn tag(&mut self, wanted: &str) -> Result<u64> {
        if self.version == Version::V41 { self.size(wanted) } else { self.int(wanted) }
    }

    #[inline]
    pub fn real(&mut self, wanted: &str) -> Result<f64> {
        if self.text.is_binary {
            return Ok(f64::from_le_bytes(self.bytes(wanted)?));
        }
        self.text.next_word();
        self.text.real(wanted)
    }

    pub fn skip_reals(&mut self, count: usize, wanted: &str) -> Result<()> {
        (0..count).try_for_each(|_| self.real(wanted).map(drop))
    }

    /// A physical group's number. A sign only says which way an entity faces.
    pub fn group(&mut self) -> Result<u32> {
        Ok(self.int::<i32>("a physical group's number")?.unsigned_abs())
    }

    pub fn dimension(&mut self) -> Result<usize> {
        let dimension = self.int("a dimension")?;
        if dimension > 3 {
            return Err(self.text.error(format_args!("expected a dimension, found {dimension}")));
        }
        Ok(dimension)
    }

    pub fn element_type(&mut self) -> Result<Element> {
        let number: usize = self.int("an element type")?;
        ELEMENTS.get(number.wrapping_sub(1)).copied().ok_or_else(|| {
            self.text.error(format_args!(
                "element type {number} is unknown, or of an order above 2, which is not supported; \
                 mesh with order 1 or 2"
            ))
        })
    }

    /// Reads the coordinates of the node with this tag.
    #[inline]
    pub fn node(&mut self, tag: u64) -> Result<Node> {
        let point =
            [self.real("a coordinate")?, self.real("a coordinate")?, self.real("a coordinate")?];
        Ok((tag, point, self.text.place()))
    }

    pub fn add_nodes(
        &self,
        nodes: impl IntoIterator<Item = Node>,
        mesh: &mut MeshBuilder,
    ) -> Result<()> {
        nodes.into_iter().try_for_each(|(tag, point, place)| {
            mesh.add_node(tag, point).map_err(|cause| self.text.error_at(place, cause))
        })
    }

    /// Reads an element's nodes, and adds it to the batch.
    #[inline]
    pub fn element(
        &mut self,
        tag: u64,
        element: Element,
        group: u32,
        mesh: &MeshBuilder,
        batch: &mut ElementBatch,
    ) -> Result<()> {
        self.nodes.clear();
        for _ in 0..element.node_count() {
            let node = self.tag("an element's node")?;
            self.nodes.push(node);
        }
        batch.add(mesh, tag, element, &self.nodes, group).map_err(|cause| self.text.error(cause))
    }

    pub fn add_elements(
        &self,
        batches: Vec<ElementBatch>,
        groups: &[u32],
        mesh: &mut MeshBuilder,
    ) -> Result<()> {
        let added = batches.into_iter().try_for_each(|batch| mesh.append(batch, groups));
        added.map_err(|cause| self.text.error(cause))
    }
}
