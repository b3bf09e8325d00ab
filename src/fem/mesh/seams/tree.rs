//! A hierarchy of boxes over facets that are already in curve order, so that it needs no sorting.

use std::ops::Range;

use rayon::prelude::*;

use crate::LocalOrdinal;
use crate::fem::geometry::Bounds;

const BRANCHES: usize = 4;

/// What is known of a run of facets.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub points: Bounds,
    /// Of their unit normals.
    pub normals: Bounds,
    /// The lowest and the highest of their bodies.
    pub bodies: [LocalOrdinal; 2],
}

impl Extent {
    /// For a tree that is asked only where things are.
    pub fn of_box(points: Bounds) -> Self {
        Self { points, normals: Bounds::EMPTY, bodies: [0; 2] }
    }

    fn union(self, other: Self) -> Self {
        Self {
            points: self.points.union(other.points),
            normals: self.normals.union(other.normals),
            bodies: [self.bodies[0].min(other.bodies[0]), self.bodies[1].max(other.bodies[1])],
        }
    }

    pub fn touches(&self, other: &Bounds) -> bool {
        self.points.touches(other)
    }

    /// Whether a normal of each may be more than 120 degrees apart. This rules out a whole smooth
    /// stretch of the boundary at once.
    pub fn may_face(&self, other: &Self) -> bool {
        let (a, b) = (&self.normals, &other.normals);
        let least = |k: usize| {
            let ends = [a.low[k] * b.high[k], a.high[k] * b.low[k], a.high[k] * b.high[k]];
            ends.into_iter().fold(a.low[k] * b.low[k], f64::min)
        };
        least(0) + least(1) + least(2) < -0.5
    }
}

pub(super) struct Tree {
    /// From the single facets up to the root.
    levels: Vec<Vec<Extent>>,
}

impl Tree {
    /// There must be a facet.
    pub fn new(facets: Vec<Extent>) -> Self {
        let mut levels = vec![facets];
        while let Some(below) = levels.last().filter(|level| level.len() > 1) {
            let union = |run: &[Extent]| run[1..].iter().copied().fold(run[0], Extent::union);
            levels.push(below.par_chunks(BRANCHES).map(union).collect());
        }
        Self { levels }
    }

    pub fn root(&self) -> &Extent {
        &self.levels[self.levels.len() - 1][0]
    }

    /// What `examine` finds for each pair of facets that may meet. `may_meet` must hold for two
    /// runs if it holds for a facet of each.
    pub fn pairs<T: Send>(
        &self,
        may_meet: impl Fn(&Extent, &Extent) -> bool + Sync,
        examine: impl Fn([usize; 2]) -> Option<T> + Sync,
    ) -> Vec<T> {
        const LEVEL_OF_TASKS: usize = 4;
        let (top, mut tasks) = (self.levels.len() - 1, Vec::new());
        let middle = top.min(LEVEL_OF_TASKS);
        self.descend(top, middle, [0, 0], &may_meet, &mut |pair| tasks.push(pair));
        let finish = |pair| {
            let mut found = Vec::new();
            let mut visit =
                |[a, b]: [usize; 2]| found.extend((a != b).then(|| examine([a, b])).flatten());
            self.descend(middle, 0, pair, &may_meet, &mut visit);
            found
        };
        tasks.into_par_iter().flat_map_iter(finish).collect()
    }

    fn descend(
        &self,
        level: usize,
        last_level: usize,
        [a, b]: [usize; 2],
        may_meet: &impl Fn(&Extent, &Extent) -> bool,
        visit: &mut impl FnMut([usize; 2]),
    ) {
        if level == last_level {
            return visit([a, b]);
        }
        let below = &self.levels[level - 1];
        for i in self.children(level, a) {
            for j in self.children(level, b).filter(|&j| i <= j && may_meet(&below[i], &below[j])) {
                self.descend(level - 1, last_level, [i, j], may_meet, visit);
            }
        }
    }

    /// The facets that are wanted. `is_wanted` must hold for a run if it holds for a facet of it.
    pub fn search(&self, is_wanted: impl Fn(&Extent) -> bool) -> Vec<usize> {
        let mut runs = vec![0];
        for level in (1..self.levels.len()).rev() {
            let children = runs.into_iter().flat_map(|run| self.children(level, run));
            runs = children.filter(|&child| is_wanted(&self.levels[level - 1][child])).collect();
        }
        runs
    }

    /// Whether the box of any facet touches `bounds`.
    pub fn touches(&self, bounds: &Bounds) -> bool {
        let mut is_touched = false;
        self.for_each_touching(bounds, &mut |_| is_touched = true);
        is_touched
    }

    /// Calls `visit` with each facet whose box touches `bounds`, ascending.
    pub fn for_each_touching(&self, bounds: &Bounds, visit: &mut impl FnMut(usize)) {
        self.descend_to(bounds, self.levels.len() - 1, 0, visit);
    }

    fn descend_to(&self, bounds: &Bounds, level: usize, run: usize, visit: &mut impl FnMut(usize)) {
        match level {
            _ if !self.levels[level][run].touches(bounds) => {}
            0 => visit(run),
            _ => (self.children(level, run))
                .for_each(|child| self.descend_to(bounds, level - 1, child, visit)),
        }
    }

    fn children(&self, level: usize, run: usize) -> Range<usize> {
        BRANCHES * run..self.levels[level - 1].len().min(BRANCHES * (run + 1))
    }
}
