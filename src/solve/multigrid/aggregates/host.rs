use std::ops::Range;

use super::{Couplings, Grade, IGNORED, LEAST_STRONG, ROOT, SHARE_OF_STRONGEST, WEAK, WITHDRAWN};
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
    threshold: f64,
    grades: &mut Buffer<Grade>,
) -> Result<()> {
    let (threads, pattern, weights) = (device.pool(), fine.nodes.pattern(), weights.on_host());
    let start = |node: usize| pattern.offsets.on_host()[node] as usize;
    threads.each_piece(pattern.split(threads), grades.on_host_mut(), start, |nodes, grades| {
        let grader = Grader { pattern, values: fine.a.values.on_host(), weights, threshold };
        match fine.shape.node_size {
            1 if fine.shape.is_scalar() => grader.scalars(nodes, fine.diagonal.on_host(), grades),
            3 => grader.blocks(nodes, 3, grades),
            size => grader.blocks(nodes, size, grades),
        }
    });
    Ok(())
}

struct Grader<'a, S> {
    pattern: &'a Pattern,
    values: &'a [S],
    weights: &'a [S],
    threshold: f64,
}

impl<S: Scalar> Grader<'_, S> {
    fn scalars(&self, rows: Range<usize>, diagonal: &[S], mut grades: &mut [Grade]) {
        let greater = |a: f64, b: f64| if a < b { b } else { a };
        let mut found = Vec::new();
        for row in rows {
            let (columns, values) = (self.pattern.row(row), &self.values[self.pattern.span(row)]);
            let (own, sign) =
                (self.weights[row], if diagonal[row].parts()[0] < 0.0 { 1.0 } else { -1.0 });
            let (mut strongest, mut most_opposed, mut own_place) = (0.0, 0.0, 0);
            found.clear();
            found.extend(columns.iter().zip(values).enumerate().map(
                |(place, (&column, &value))| {
                    let other = self.weights[column as usize];
                    let mut strength = sign * (own.conjugate() * value * other).parts()[0];
                    if column as usize == row {
                        (strength, own_place) = (0.0, place);
                    }
                    (strongest, most_opposed) =
                        (greater(strongest, strength), greater(most_opposed, -strength));
                    (strength, other.modulus())
                },
            ));
            let bar = self.threshold.max(most_opposed.min(SHARE_OF_STRONGEST * strongest));
            let grades = grades.split_off_mut(..columns.len()).expect("each entry has a grade");
            for (grade, &(strength, other)) in grades.iter_mut().zip(&found) {
                // Beside a stiff node, a soft one follows it, though the reverse is not so.
                let otherwise = if strength * own.modulus() > bar * other { WEAK } else { IGNORED };
                *grade = otherwise.max(strong_grade(strength) * Grade::from(strength > bar));
            }
            grades[own_place] = WEAK;
        }
    }

    #[inline(always)]
    fn blocks(&self, nodes: Range<usize>, size: usize, grades: &mut [Grade]) {
        let mut grades = grades.iter_mut();
        for node in nodes {
            let (neighbours, own) = (self.pattern.row(node), &self.weights[node * size..][..size]);
            let values = &self.values[self.pattern.span(node).start * size * size..];
            for ((block, &neighbour), grade) in neighbours.iter().enumerate().zip(&mut grades) {
                let (others, mut square) =
                    (&self.weights[neighbour as usize * size..][..size], 0.0);
                for (i, own) in own.iter().enumerate() {
                    let values = &values[(i * neighbours.len() + block) * size..][..size];
                    for (&value, &other) in values.iter().zip(others) {
                        let modulus = (own.conjugate() * value * other).modulus();
                        square += modulus * modulus;
                    }
                }
                let strength = f64::sqrt(square);
                let is_strong = neighbour as usize != node && strength > self.threshold;
                let otherwise = if square > 0.0 { WEAK } else { IGNORED };
                *grade = if is_strong { strong_grade(strength) } else { otherwise };
            }
        }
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
        let grades = &self.grades.on_host()[pattern.span(node)];
        pattern.row(node).iter().zip(grades).map(|(&other, &grade)| (other as usize, grade))
    }

    #[inline(always)]
    fn greatest_beside(&self, keys: &[LocalOrdinal], node: usize) -> LocalOrdinal {
        if keys[node] == ROOT {
            return ROOT;
        }
        // A branch on the grade would often be mispredicted.
        let key = |(other, grade): (usize, Grade)| {
            keys[other] * LocalOrdinal::from(grade >= LEAST_STRONG)
        };
        self.of(node).map(key).fold(keys[node], LocalOrdinal::max)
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

fn is_undecided(key: LocalOrdinal) -> bool {
    key != WITHDRAWN && key != ROOT
}

pub fn start(
    device: &Device,
    couplings: Couplings<'_>,
    keys: &mut Buffer<LocalOrdinal>,
    labels: &mut Buffer<GlobalOrdinal>,
) -> Result<()> {
    let (ids, size) = (couplings.nodes.graph.row_map().id_list(), couplings.nodes.size);
    couplings.each_node(device, keys, |node, key| {
        let is_coupled = couplings.of(node).any(|(_, grade)| grade >= LEAST_STRONG);
        let random = (scrambled(ids.id(node * size)) >> 33) as LocalOrdinal + 1;
        *key = if is_coupled { random } else { WITHDRAWN };
    });
    couplings.each_node(device, labels, |_, label| *label = SKIP);
    Ok(())
}

pub fn spread(
    device: &Device,
    couplings: Couplings<'_>,
    keys: &Buffer<LocalOrdinal>,
    greatest: &mut Buffer<LocalOrdinal>,
) -> Result<()> {
    let keys = keys.on_host();
    couplings.each_node(device, greatest, |node, most| {
        if is_undecided(*most) {
            *most = couplings.greatest_beside(keys, node);
        }
    });
    Ok(())
}

pub fn decide(
    device: &Device,
    couplings: Couplings<'_>,
    greatest: &Buffer<LocalOrdinal>,
    keys: &mut Buffer<LocalOrdinal>,
) -> Result<bool> {
    let greatest = greatest.on_host();
    Ok(couplings.any_node(device, keys, |node, key| {
        if is_undecided(*key) {
            match couplings.greatest_beside(greatest, node) {
                ROOT => *key = WITHDRAWN,
                most if most == *key => *key = ROOT,
                _ => {}
            }
        }
        is_undecided(*key)
    }))
}

pub fn join(
    device: &Device,
    couplings: Couplings<'_>,
    known: &Buffer<GlobalOrdinal>,
    labels: &mut Buffer<GlobalOrdinal>,
) -> Result<()> {
    let known = known.on_host();
    // The label breaks ties, in an order that favours no direction in the mesh.
    let rating = |grade: Grade, label: u64| {
        u64::from(grade) << 56 | label.wrapping_mul(0x9e37_79b9_7f4a_7c15) << 8 >> 8
    };
    couplings.each_node(device, labels, |node, label| {
        *label = known[node];
        if *label == SKIP {
            let mut best = 0;
            for (other, grade) in couplings.of(node) {
                let is_offer = (grade >= LEAST_STRONG) & (known[other] != SKIP);
                let rating = rating(grade, known[other]) * u64::from(is_offer);
                *label = std::hint::select_unpredictable(rating > best, known[other], *label);
                best = best.max(rating);
            }
        }
    });
    Ok(())
}
