use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{
    CLAIMED, Couplings, DOMINANT, Grade, Grades, IGNORED, LEAST_STRONG, Numbers, ROOT, Round,
    SHARE_OF_DOMINANT, SHARE_OF_STRONGEST, Strength, WEAK, WITHDRAWN,
};
use crate::device::Disjoint;
use crate::rows::Pattern;
use crate::solve::multigrid::common::{Fine, scrambled};
use crate::{Buffer, Device, GlobalOrdinal, LocalOrdinal, Result, SKIP, Scalar};

pub fn weigh<S: Scalar>(
    device: &Device,
    fine: &Fine<'_, S>,
    weights: &mut Buffer<S>,
) -> Result<()> {
    let (diagonal, null_space) = (fine.diagonal.on_host(), fine.null_space.on_host());
    let norm_of_ones = (fine.shape.node_size as f64).sqrt();
    device.pool().each_mut(&mut weights.on_host_mut()[..diagonal.len()], |rows, weights| {
        for (row, weight) in rows.zip(weights) {
            *weight = S::from_real(1.0 / (diagonal[row].modulus() * norm_of_ones).sqrt());
            if fine.shape.is_scalar() && null_space[row].modulus() > 0.0 {
                *weight = null_space[row] * S::from_real(1.0 / null_space[row].modulus()) * *weight;
            }
        }
    });
    Ok(())
}

pub fn grade<S: Scalar>(
    device: &Device,
    fine: &Fine<'_, S>,
    weights: &Buffer<S>,
    Strength { threshold, components }: Strength,
    Grades { of_blocks, is_flat }: &mut Grades,
) -> Result<()> {
    let (threads, pattern, weights) = (device.pool(), fine.nodes.pattern(), weights.on_host());
    let (values, diagonal) = (fine.a.values.on_host(), fine.diagonal.on_host());
    let grader = Grader { pattern, values, diagonal, weights, threshold, components };
    let start = |node: usize| pattern.offsets.on_host()[node] as usize;
    let is_flat = Disjoint::new(is_flat.on_host_mut());
    threads.each_piece(pattern.split(threads), of_blocks.on_host_mut(), start, |nodes, grades| {
        // SAFETY: the nodes are this thread's.
        let is_flat = unsafe { is_flat.slice(nodes.clone()) };
        match fine.shape.node_size {
            1 if fine.shape.is_scalar() => grader.scalars(nodes, grades),
            3 => grader.blocks(nodes, 3, grades, is_flat),
            size => grader.blocks(nodes, size, grades, is_flat),
        }
    });
    Ok(())
}

struct Grader<'a, S> {
    pattern: &'a Pattern,
    values: &'a [S],
    diagonal: &'a [S],
    weights: &'a [S],
    threshold: f64,
    components: usize,
}

impl<S: Scalar> Grader<'_, S> {
    fn scalars(&self, rows: Range<usize>, mut grades: &mut [Grade]) {
        let Self { pattern, values, diagonal, weights, threshold, .. } = *self;
        for row in rows {
            let (columns, values) = (pattern.row(row), &values[pattern.span(row)]);
            let grades = grades.split_off_mut(..columns.len()).expect("each entry has a grade");
            let (own, is_negative) = (weights[row], diagonal[row].parts()[0] < 0.0);
            let left = if is_negative { own.conjugate() } else { -own.conjugate() };
            let couplings = columns.iter().zip(values).map(|(&column, &value)| {
                let other = weights[column as usize];
                ((left * value * other).parts()[0], other.modulus())
            });
            // Returns how many entries oppose by more than the bar.
            let mut grade_all = |bar: f64| {
                let mut opposed = 0;
                for (grade, (strength, other)) in grades.iter_mut().zip(couplings.clone()) {
                    // Beside a stiff node, a soft one follows it, though the reverse is not so.
                    let is_weak = strength * own.modulus() > bar * other;
                    let otherwise = select_unpredictable(is_weak, WEAK, IGNORED);
                    *grade =
                        select_unpredictable(strength > bar, strong_grade(strength), otherwise);
                    opposed += usize::from(-strength > bar);
                }
                opposed
            };
            // In most rows only the diagonal entry does, and the threshold is the bar.
            let own_place = columns.partition_point(|&column| (column as usize) < row);
            let own_strength = (left * values[own_place] * own).parts()[0];
            if grade_all(threshold) > usize::from(-own_strength > threshold) {
                let others = couplings.clone().enumerate().filter(|at| at.0 != own_place);
                let [strongest, most_opposed] = others
                    .fold([0.0f64; 2], |[a, b], (_, (strength, _))| {
                        [a.max(strength), b.max(-strength)]
                    });
                grade_all(threshold.max(most_opposed.min(SHARE_OF_STRONGEST * strongest)));
            }
            grades[own_place] = WEAK;
        }
    }

    #[inline(always)]
    fn blocks(
        &self,
        nodes: Range<usize>,
        size: usize,
        mut grades: &mut [Grade],
        is_flat: &mut [u8],
    ) {
        let (mut traces, unit) = (Vec::new(), (size as f64).sqrt() / self.components as f64);
        for (node, is_flat) in nodes.zip(is_flat) {
            let neighbours = self.pattern.row(node);
            let grades = grades.split_off_mut(..neighbours.len()).expect("each block has a grade");
            let factor = if self.diagonal[node * size].parts()[0] < 0.0 { unit } else { -unit };
            traces.clear();
            for (block, (&neighbour, grade)) in neighbours.iter().zip(&mut *grades).enumerate() {
                let (norm, trace) = self.norm_and_trace(node, block, size);
                let is_other = neighbour as usize != node;
                let otherwise = if norm > 0.0 { WEAK } else { IGNORED };
                *grade =
                    if is_other && norm > self.threshold { strong_grade(norm) } else { otherwise };
                traces.push(if is_other { factor * trace } else { 0.0 });
            }
            let greatest = traces.iter().copied().fold(0.0, f64::max);
            *is_flat = 0;
            if greatest > DOMINANT {
                let (bar, mut excess) = (SHARE_OF_DOMINANT * greatest, 0);
                for (grade, &trace) in grades.iter_mut().zip(&traces) {
                    *grade = if trace > bar { strong_grade(trace) } else { WEAK.min(*grade) };
                    excess += if trace > bar { -2 } else { i64::from(*grade) };
                }
                // The node's own block has counted as a weak one.
                *is_flat = u8::from(excess > 1);
            }
        }
    }

    /// Of one of a node's blocks, with its rows and columns weighted.
    #[inline(always)]
    fn norm_and_trace(&self, node: usize, block: usize, size: usize) -> (f64, f64) {
        let (span, neighbour) = (self.pattern.span(node), self.pattern.row(node)[block] as usize);
        let (others, mut square, mut trace) = (&self.weights[neighbour * size..][..size], 0.0, 0.0);
        for (i, own) in self.weights[node * size..][..size].iter().enumerate() {
            let first = (span.start * size + i * span.len() + block) * size;
            for (j, (&value, &other)) in self.values[first..][..size].iter().zip(others).enumerate()
            {
                let weighted = own.conjugate() * value * other;
                square += weighted.modulus() * weighted.modulus();
                if i == j && i < self.components {
                    trace += weighted.parts()[0];
                }
            }
        }
        (f64::sqrt(square), trace)
    }
}

/// Eight grades to a factor of two, so that rounding errors seldom break a tie.
#[inline(always)]
fn strong_grade(strength: f64) -> Grade {
    let eighths = (strength.to_bits() as i64 >> 49) - ((1023 - 30) << 3);
    eighths.clamp(LEAST_STRONG.into(), Grade::MAX.into()) as Grade
}

impl Couplings<'_> {
    #[inline(always)]
    fn of(&self, node: usize) -> impl Iterator<Item = (usize, Grade)> {
        let pattern = self.nodes.pattern();
        let grades = &self.grades.of_blocks.on_host()[pattern.span(node)];
        pattern.row(node).iter().zip(grades).map(|(&other, &grade)| (other as usize, grade))
    }

    /// A node and its strong neighbours.
    #[inline(always)]
    fn wanted_by(&self, node: usize) -> impl Iterator<Item = usize> {
        let strong = self.of(node).filter(|coupling| coupling.1 >= LEAST_STRONG);
        [node].into_iter().chain(strong.map(|coupling| coupling.0))
    }

    #[inline(always)]
    fn hashed_id(&self, node: usize) -> u64 {
        scrambled(self.nodes.graph.row_map().id_list().id(node * self.nodes.size))
    }

    /// Runs `work` on each node with its item, and tells whether it returned true for any.
    fn any_node<T: Send>(
        &self,
        device: &Device,
        items: &mut Buffer<T>,
        work: impl Fn(usize, &mut T) -> bool + Sync,
    ) -> bool {
        let (threads, shares) = (device.pool(), self.nodes.pattern().split(device.pool()));
        let work = |nodes: Range<usize>, items: &mut [T]| {
            nodes.zip(items).fold(false, |any, (node, item)| any | work(node, item))
        };
        threads.each_piece(shares, items.on_host_mut(), |node| node, work).contains(&true)
    }

    fn each_node<T: Send>(
        &self,
        device: &Device,
        items: &mut Buffer<T>,
        work: impl Fn(usize, &mut T) + Sync,
    ) {
        self.any_node(device, items, |node, item| {
            work(node, item);
            false
        });
    }
}

impl Round {
    #[inline(always)]
    fn has(self, key: LocalOrdinal) -> bool {
        key.wrapping_sub(self.floor + 1) < ROOT - self.floor - 1
    }

    fn bid_of(self, couplings: Couplings<'_>, node: usize) -> u64 {
        self.number << 48 | couplings.hashed_id(node) >> 16
    }
}

fn as_atomics(items: &mut Buffer<u64>) -> &[AtomicU64] {
    const { assert!(align_of::<AtomicU64>() == align_of::<u64>()) };
    // SAFETY: the two types have one layout, and the borrow is exclusive.
    unsafe { &*(std::ptr::from_mut(items.on_host_mut()) as *const [AtomicU64]) }
}

pub fn start(
    device: &Device,
    couplings: Couplings<'_>,
    keys: &mut Buffer<LocalOrdinal>,
) -> Result<()> {
    couplings.each_node(device, keys, |node, key| {
        let is_coupled = couplings.of(node).any(|(_, grade)| grade >= LEAST_STRONG);
        let random = (couplings.hashed_id(node) >> 33) as LocalOrdinal + 1;
        *key = if is_coupled { random } else { WITHDRAWN };
    });
    Ok(())
}

pub fn bid(
    device: &Device,
    couplings: Couplings<'_>,
    round: Round,
    keys: &mut Buffer<LocalOrdinal>,
    bids: &mut Buffer<u64>,
) -> Result<()> {
    let bids = as_atomics(bids);
    couplings.each_node(device, keys, |node, key| {
        if !round.has(*key) {
            return;
        }
        if couplings.wanted_by(node).any(|wanted| bids[wanted].load(Relaxed) == CLAIMED) {
            *key = WITHDRAWN;
            return;
        }
        let own = round.bid_of(couplings, node);
        for bid in couplings.wanted_by(node).map(|wanted| &bids[wanted]) {
            if bid.load(Relaxed) < own {
                bid.fetch_max(own, Relaxed);
            }
        }
    });
    Ok(())
}

pub fn elect(
    device: &Device,
    couplings: Couplings<'_>,
    round: Round,
    keys: &mut Buffer<LocalOrdinal>,
    bids: &mut Buffer<u64>,
) -> Result<bool> {
    let bids = as_atomics(bids);
    Ok(couplings.any_node(device, keys, |node, key| {
        if round.has(*key) {
            let own = round.bid_of(couplings, node);
            if couplings.wanted_by(node).all(|wanted| bids[wanted].load(Relaxed) == own) {
                couplings.wanted_by(node).for_each(|wanted| bids[wanted].store(CLAIMED, Relaxed));
                *key = ROOT;
            }
        }
        (*key != WITHDRAWN) & (*key != ROOT)
    }))
}

pub fn mark_roots(
    device: &Device,
    couplings: Couplings<'_>,
    keys: &Buffer<LocalOrdinal>,
    marks: &mut Buffer<LocalOrdinal>,
) -> Result<()> {
    let keys = keys.on_host();
    couplings.each_node(device, marks, |node, mark| *mark = (keys[node] == ROOT).into());
    Ok(())
}

pub fn claim(
    device: &Device,
    couplings: Couplings<'_>,
    before: &Buffer<LocalOrdinal>,
    numbers: &Numbers,
    claims: &mut Buffer<u64>,
) -> Result<()> {
    let (before, claims) = (before.on_host(), as_atomics(claims));
    device.pool().each(device.pool().split(couplings.nodes.count()), |nodes| {
        for root in nodes.filter(|&node| before[node] < before[node + 1]) {
            let number = match numbers {
                Numbers::From(first) => first + before[root] as usize as u64,
                Numbers::Listed(numbers) => numbers.on_host()[before[root] as usize],
            };
            let claim = number * couplings.shape.vectors as u64 + 1;
            couplings.wanted_by(root).for_each(|node| claims[node].store(claim, Relaxed));
        }
    });
    Ok(())
}

pub fn join(
    device: &Device,
    couplings: Couplings<'_>,
    claims: &Buffer<u64>,
    labels: &mut Buffer<GlobalOrdinal>,
) -> Result<()> {
    let claims = claims.on_host();
    couplings.each_node(device, labels, |node, label| {
        let (mut chosen, mut best) = (claims[node], 0);
        if chosen == 0 {
            for (other, grade) in couplings.of(node) {
                // The claim breaks ties, in an order that favours no direction in the mesh.
                let tie = claims[other].wrapping_mul(0x9e37_79b9_7f4a_7c15) << 8 >> 8;
                let is_offer = (grade >= LEAST_STRONG) & (claims[other] != 0);
                let rating = select_unpredictable(is_offer, u64::from(grade) << 56 | tie, 0);
                chosen = select_unpredictable(rating > best, claims[other], chosen);
                best = best.max(rating);
            }
        }
        *label = chosen.checked_sub(1).unwrap_or(SKIP);
    });
    Ok(())
}
