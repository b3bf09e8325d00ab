use std::mem::replace;
use std::ops::Range;

use super::{Chunks, Monoid, Place, Prefix, Segments, Terms};
use crate::device::{Buffer, Device, Disjoint, Threads};
use crate::error::Result;
use crate::local::Item;
use crate::local::overflow::Overflow;

/// Cuts the first `count` chunks into a range for each thread.
fn shares(threads: &Threads, chunks: Chunks, count: usize) -> Vec<Range<usize>> {
    threads.split_by(count, |chunk| chunks.start(chunk))
}

/// The monoid's operation, which reports to `overflow`.
fn checked<T: Copy, M: Monoid<T>>(
    monoid: &M,
    overflow: &Overflow,
) -> impl Fn(T, T) -> T + Copy + Sync {
    #[inline(always)]
    move |a, b| {
        if M::overflows(a, b) {
            overflow.raise();
        }
        monoid.combine(a, b)
    }
}

pub fn scan_into<T: Item>(
    device: &Device,
    terms: Option<&impl Terms<T>>,
    monoid: &impl Monoid<T>,
    prefix: Prefix,
    results: &mut Buffer<T>,
    overflow: &Overflow,
) -> Result<()> {
    let (threads, results) = (device.pool(), results.on_host_mut());
    match terms.map(|terms| terms.for_host()) {
        None => scan(threads, |_, stored| *stored, monoid, prefix, results, overflow),
        Some(term) => {
            let term = |index, _: &T| term(Place { index, segment: 0, position: index });
            scan(threads, term, monoid, prefix, results, overflow);
        }
    }
    Ok(())
}

/// `term` gets an index, and what is stored there in `results`.
fn scan<T: Item>(
    threads: &Threads,
    term: impl Fn(usize, &T) -> T + Sync,
    monoid: &impl Monoid<T>,
    prefix: Prefix,
    results: &mut [T],
    overflow: &Overflow,
) {
    // Other sums may wrap around: the first prefix that does not fit still shows.
    let (extend, combine) = (checked(monoid, overflow), |a, b| monoid.combine(a, b));
    let (chunks, identity) = (Chunks::of(results.len()), monoid.identity());
    let total_of = |chunk| {
        let stored = results[chunks.span(chunk)].iter().zip(chunks.span(chunk));
        stored.fold(identity, |total, (stored, index)| combine(total, term(index, stored)))
    };
    // A thread needs the totals of the chunks before its own, so the last thread's are not needed.
    let scanned = shares(threads, chunks, chunks.count);
    let totalled = shares(threads, chunks, scanned.last().map_or(0, |share| share.start));
    let totals = threads.each(totalled, |share| share.map(total_of).collect::<Vec<_>>()).concat();

    let start = |chunk| chunks.start(chunk);
    threads.each_piece(scanned, results, start, |share, results| {
        let mut carry = totals[..share.start].iter().fold(identity, |a, &b| combine(a, b));
        for (chunk, results) in share.zip(results.chunks_mut(chunks.length)) {
            let (mut running, mut total) = (carry, identity);
            for (result, index) in results.iter_mut().zip(chunks.span(chunk)) {
                let term = term(index, result);
                let after = extend(running, term);
                *result = if prefix == Prefix::Inclusive { after } else { running };
                (running, total) = (after, combine(total, term));
            }
            carry = combine(carry, total);
        }
    });
}

pub fn reduce_into<T: Item>(
    device: &Device,
    terms: &impl Terms<T>,
    monoid: &impl Monoid<T>,
    segments: Segments<'_>,
    results: &mut Buffer<T>,
    overflow: &Overflow,
) -> Result<()> {
    let (threads, results, term) = (device.pool(), results.on_host_mut(), terms.for_host());
    let (chunks, identity) = (Chunks::of(terms.count()), monoid.identity());
    let combine = checked(monoid, overflow);
    threads.each_mut(results, |_, results| results.fill(identity));

    // Gives the first segment that ends in the chunk, and the fold of the terms after the last.
    let shared = Disjoint::new(results);
    let fold_chunk = |chunk| {
        let (span, mut first_ended) = (chunks.span(chunk), None);
        let (mut segment, mut start) = (segment_of(segments, span.start), span.start);
        while start < span.end {
            let whole = terms_of(segments, segment);
            let places = (start..whole.end.min(span.end)).map(|index| Place {
                index,
                segment,
                position: index - whole.start,
            });
            let folded = places.fold(identity, |folded, at| combine(folded, term(at)));
            if whole.end > span.end {
                return (first_ended, folded);
            }
            // SAFETY: a segment ends in one chunk only, and an empty one lies inside one or none.
            unsafe { shared.slice(segment..segment + 1)[0] = folded };
            first_ended.get_or_insert(segment);
            (segment, start) = (segment + 1, whole.end);
        }
        (first_ended, identity)
    };
    let shares = shares(threads, chunks, chunks.count);
    let carries = threads.each(shares, |share| share.map(fold_chunk).collect::<Vec<_>>());

    let mut carry = identity;
    for (first_ended, tail) in carries.into_iter().flatten() {
        match first_ended {
            Some(ended) => results[ended] = combine(replace(&mut carry, tail), results[ended]),
            None => carry = combine(carry, tail),
        }
    }
    Ok(())
}

fn segment_of(segments: Segments<'_>, index: usize) -> usize {
    match segments {
        Segments::Uniform(length) => index / length,
        Segments::Offsets(offsets) => {
            offsets.on_host().partition_point(|&offset| offset as usize <= index) - 1
        }
    }
}

#[inline]
fn terms_of(segments: Segments<'_>, segment: usize) -> Range<usize> {
    match segments {
        Segments::Uniform(length) => segment * length..(segment + 1) * length,
        Segments::Offsets(offsets) => {
            offsets.on_host()[segment] as usize..offsets.on_host()[segment + 1] as usize
        }
    }
}
