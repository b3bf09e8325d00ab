use super::node_of;
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::ordinal::{LocalOrdinal, Offset};
use crate::rows::Pattern;

pub fn contract_all(
    device: &Device,
    ordinals: &Buffer<LocalOrdinal>,
    block: usize,
) -> Result<Option<Buffer<LocalOrdinal>>> {
    let mut nodes = device.pool().zeros(ordinals.len() / block)?;
    let whole = device.pool().each_mut(&mut nodes, |range, nodes| {
        let runs = ordinals.on_host()[range.start * block..].chunks_exact(block);
        nodes
            .iter_mut()
            .zip(runs)
            .try_for_each(|(node, run)| node_of(run).map(|found| *node = found))
    });
    Ok(whole.iter().all(Option::is_some).then(|| nodes.into()))
}

pub fn expand(device: &Device, nodes: &Pattern, block: usize) -> Result<Pattern> {
    let mut columns = device.pool().zeros(nodes.entries() * block * block)?;
    let mut offsets = Vec::with_capacity(nodes.rows() * block + 1);
    for span in (0..nodes.rows()).map(|node| nodes.span(node)) {
        offsets.extend(
            (0..block).map(|row| ((span.start * block + row * span.len()) * block) as Offset),
        );
    }
    offsets.push(columns.len() as Offset);

    let (threads, start) = (device.pool(), |node: usize| offsets[node * block] as usize);
    threads.each_piece(nodes.split(threads), &mut columns, start, |range, mut columns| {
        for neighbours in range.map(|node| nodes.row(node)) {
            let length = neighbours.len() * block;
            let rows =
                columns.split_off_mut(..length * block).expect("the piece holds these nodes");
            for (run, &node) in rows.chunks_exact_mut(block).zip(neighbours) {
                run.iter_mut()
                    .zip(node * block as LocalOrdinal..)
                    .for_each(|(column, unknown)| *column = unknown);
            }
            (1..block).for_each(|row| rows.copy_within(..length, row * length));
        }
    });
    Ok(Pattern { offsets: offsets.into(), columns: columns.into(), width: nodes.width * block })
}

pub fn is_expanded(device: &Device, pattern: &Pattern, block: usize) -> Result<bool> {
    let is_node = |node: usize| {
        let first = pattern.row(node * block);
        first.len().is_multiple_of(block)
            && first.chunks_exact(block).all(|run| node_of(run).is_some())
            && (1..block).all(|row| pattern.row(node * block + row) == first)
    };
    let pieces = device.pool().split(pattern.rows() / block);
    Ok(!device.pool().each(pieces, |mut nodes| nodes.all(is_node)).contains(&false))
}
