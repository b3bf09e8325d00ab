//! The ids that a set of cells names, one cell after the other.

use std::sync::{Arc, OnceLock};

use crate::device::{Buffer, Device};
use crate::error::{Result, ensure};
use crate::ordinal::{GlobalOrdinal, LocalOrdinal, SKIP};
use crate::primitives::ids::{self, IdList};
use crate::primitives::indexed;

/// All methods that take a device need a list that [`shared_on`](Self::shared_on) has put there.
#[derive(Debug)]
pub(super) enum Unknowns {
    Listed(Buffer<GlobalOrdinal>),
    AtNodes(AtNodes),
}

/// Unknowns that are never spelled out, since that would take as long as much of the set-up.
pub(super) struct AtNodes {
    /// The cells' nodes, as positions in `ids`.
    pieces: Vec<Arc<Buffer<LocalOrdinal>>>,
    ids: Arc<IdList>,
    components: usize,
    /// For each node, whether a cell has it.
    is_used: OnceLock<Vec<u8>>,
}

impl Unknowns {
    pub fn at_nodes(
        pieces: Vec<Arc<Buffer<LocalOrdinal>>>,
        ids: &[GlobalOrdinal],
        components: usize,
    ) -> Result<Self> {
        let first = ids.first().copied().unwrap_or(0);
        let gaps = ids.iter().zip(0..).fold(0, |gaps, (id, k)| gaps | (id.wrapping_sub(k) ^ first));
        let is_run = gaps == 0 && ids.last().is_none_or(|&last| last >= first);
        let greatest = if is_run { ids.last() } else { ids.iter().max() }.copied().unwrap_or(0);
        ensure!(
            greatest < SKIP / components as u64,
            "Cells::on_nodes: node id {greatest} is too large to number {components} unknown(s) by"
        );
        let ids =
            Arc::new(if is_run { IdList::run(first, ids.len()) } else { IdList::new(ids.into()) });
        Ok(Self::AtNodes(AtNodes { pieces, ids, components, is_used: OnceLock::new() }))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Listed(ids) => ids.len(),
            Self::AtNodes(at) => at.len() * at.components,
        }
    }

    /// This list if it is on `device` in one piece, else a copy that is.
    pub fn shared_on(self: &Arc<Self>, device: &Device) -> Result<Arc<Self>> {
        Ok(match &**self {
            Self::Listed(ids) if ids.is_on(device) => self.clone(),
            Self::Listed(ids) => Arc::new(Self::Listed(ids.to_device(device)?)),
            Self::AtNodes(at) if matches!(&at.pieces[..], [all] if all.is_on(device)) => {
                self.clone()
            }
            Self::AtNodes(at) => Arc::new(Self::AtNodes(at.joined_on(device)?)),
        })
    }

    /// The different ids other than [`SKIP`], in ascending order.
    pub fn distinct(&self, device: &Device) -> Result<IdList> {
        match self {
            Self::Listed(ids) => ids::distinct(device, ids),
            Self::AtNodes(at) => at.distinct(device),
        }
    }

    /// [`IdList::find`] for each id.
    pub fn localize(&self, list: &IdList, device: &Device) -> Result<Arc<Buffer<LocalOrdinal>>> {
        match self {
            Self::Listed(ids) => ids::localize(device, list, ids).map(Arc::new),
            Self::AtNodes(at) => at.localize(list, device),
        }
    }

    /// The ids at some places of a list that has been localized, on the host.
    pub fn take(&self, places: &[LocalOrdinal], device: &Device) -> Result<Vec<GlobalOrdinal>> {
        match self {
            Self::Listed(ids) => indexed::take(device, ids, places),
            Self::AtNodes(at) => {
                let components = at.components as LocalOrdinal;
                let of_nodes: Vec<_> = places.iter().map(|place| place / components).collect();
                let nodes = indexed::take(device, at.nodes(), &of_nodes)?;
                let id = |(node, place)| at.id(node as usize, place as usize % at.components);
                Ok(nodes.into_iter().zip(places.iter().copied()).map(id).collect())
            }
        }
    }

    /// The same for one place.
    pub fn get(&self, place: usize) -> Result<GlobalOrdinal> {
        match self {
            Self::Listed(ids) => ids.get(place),
            Self::AtNodes(at) => {
                Ok(at.id(at.nodes().get(place / at.components)? as usize, place % at.components))
            }
        }
    }
}

impl AtNodes {
    fn len(&self) -> usize {
        self.pieces.iter().map(|piece| piece.len()).sum()
    }

    fn nodes(&self) -> &Arc<Buffer<LocalOrdinal>> {
        let [nodes] = &self.pieces[..] else { unreachable!("the pieces have been joined") };
        nodes
    }

    #[inline]
    fn id(&self, node: usize, component: usize) -> GlobalOrdinal {
        self.ids.id(node) * self.components as u64 + component as u64
    }

    fn joined_on(&self, device: &Device) -> Result<Self> {
        let (mut all, mut start) = (Buffer::for_overwrite(self.len(), device)?, 0);
        for piece in &self.pieces {
            match piece.is_on(device) {
                true => all.copy_from(start, piece, 0..piece.len())?,
                false => all.write(start, &piece.host()?)?,
            }
            start += piece.len();
        }
        let (pieces, ids) = (vec![Arc::new(all)], self.ids.clone());
        Ok(Self { pieces, ids, components: self.components, is_used: OnceLock::new() })
    }

    /// Fails if a cell has a node without an id.
    fn is_used(&self, device: &Device) -> Result<&[u8]> {
        if let Some(marks) = self.is_used.get() {
            return Ok(marks);
        }
        let count = self.ids.len();
        let mut marks = indexed::mark_named(device, self.nodes(), count)?;
        ensure!(
            marks.pop() == Some(0),
            "Cells::on_nodes: a cell has node {}, but there are only {count} node ids; \
             give nodes by their positions among the ids, from 0",
            self.nodes().host()?.iter().max().unwrap_or(&0)
        );
        Ok(self.is_used.get_or_init(|| marks))
    }

    fn distinct(&self, device: &Device) -> Result<IdList> {
        let (is_used, components) = (self.is_used(device)?, self.components as u64);
        let nodes = match self.ids.as_range() {
            Some(range) if !is_used.contains(&0) => IdList::run(range.start, is_used.len()),
            _ => {
                let used = self.ids.iter().zip(is_used).filter(|&(_, &mark)| mark != 0);
                let used: Vec<_> = used.map(|(id, _)| id).collect();
                ids::distinct(&device.to_host(), &used.into())?
            }
        };
        let unknowns = |id: u64| id * components..(id + 1) * components;
        Ok(match nodes.as_range() {
            Some(range) => IdList::run(range.start * components, nodes.len() * self.components),
            None => IdList::new(nodes.iter().flat_map(unknowns).collect()),
        })
    }

    fn localize(&self, list: &IdList, device: &Device) -> Result<Arc<Buffer<LocalOrdinal>>> {
        let (count, components) = (self.is_used(device)?.len(), self.components);
        if components == 1 && list.as_range().is_some() && list.as_range() == self.ids.as_range() {
            return Ok(self.nodes().clone());
        }
        let mut by_component = device.pool().zeros(count * components)?;
        for (component, column) in by_component.chunks_mut(count.max(1)).enumerate() {
            device.pool().each_mut(column, |nodes, column| {
                for (local, node) in column.iter_mut().zip(nodes) {
                    *local = list.find(self.id(node, component));
                }
            });
        }
        let by_component = Buffer::from_vec(by_component, device)?;
        let mut ordinals = Buffer::for_overwrite(self.len() * components, device)?;
        indexed::pack(device, &by_component, components, self.nodes(), &mut ordinals)?;
        Ok(Arc::new(ordinals))
    }
}

impl std::fmt::Debug for AtNodes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} at each of {:?}", self.components, self.pieces)
    }
}
