//! The Hilbert curve, which orders cells so that any stretch of them is a compact piece of the
//! mesh.

use crate::fem::Point;
use crate::fem::geometry::Bounds;

/// Levels of refinement; three axes of them fit a 64-bit key.
const LEVELS: u32 = 21;

/// A Hilbert curve through a cube around the mesh, in as many dimensions as the mesh extends in.
pub(super) struct Curve {
    axes: Vec<usize>,
    low: Point,
    steps_per_length: f64,
    /// [`turns`] for three levels at once: for each lie and each of 8 × 8 × 8 sub-cubes, `32 *
    /// place + lie`.
    leaps: Vec<[u16; 512]>,
}

impl Curve {
    pub fn through(bounds: &Bounds) -> Self {
        let axes = Some(bounds.axes()).filter(|axes| !axes.is_empty()).unwrap_or(vec![0]);
        let steps_per_length = f64::from((1 << LEVELS) - 1) / bounds.size();
        let turns = turns(axes.len() as u32);
        let leap = |lie: u8, sub_cube: usize| {
            let (place, lie) = [2, 1, 0].into_iter().fold((0, lie), |(place, lie), level| {
                let octant =
                    (0..3).map(|axis| (sub_cube >> (3 * axis + level) & 1) << axis).sum::<usize>();
                let (step, lie) = turns[usize::from(lie)][octant];
                (8 * place + u16::from(step), lie)
            });
            32 * place + u16::from(lie)
        };
        let leaps =
            (0..32).map(|lie| std::array::from_fn(|sub_cube| leap(lie, sub_cube))).collect();
        Self { leaps, axes, low: bounds.low, steps_per_length }
    }

    /// The point of the curve's grid at or below a point in space.
    pub fn snap(&self, point: Point) -> [u32; 3] {
        let step = |&axis: &usize| ((point[axis] - self.low[axis]) * self.steps_per_length) as u32;
        [0, 1, 2].map(|k| self.axes.get(k).map_or(0, step))
    }

    /// How far along the curve a grid point lies.
    pub fn key(&self, [x, y, z]: [u32; 3]) -> u64 {
        let (mut key, mut lie) = (0, 0);
        for level in (0..LEVELS / 3).rev().map(|leap| 3 * leap) {
            let sub_cube = (x >> level & 7) | (y >> level & 7) << 3 | (z >> level & 7) << 6;
            let leap = self.leaps[lie][sub_cube as usize];
            (key, lie) = (key << 9 | u64::from(leap / 32), usize::from(leap % 32));
        }
        key
    }
}

/// For each way that the curve can lie in a cube, and each sub-cube: its place along the curve, and
/// the lie in it.
///
/// The curve visits sub-cubes in Gray-code order, reflected to start at an entry corner and rotated
/// to leave along an axis. A lie is `4 * entry + axis`.
fn turns(dimension: u32) -> [[(u8, u8); 8]; 32] {
    let corners = 1u32 << dimension;
    let gray = |place: u32| place ^ place >> 1;
    let rotate = |corner: u32, by: u32| (corner << by | corner >> (dimension - by)) % corners;
    let mut turns = [[(0, 0); 8]; 32];
    for (entry, axis) in
        (0..corners).flat_map(|entry| (0..dimension).map(move |axis| (entry, axis)))
    {
        for place in 0..corners {
            let (inner_entry, inner_axis) = match place {
                0 => (0, 0),
                _ => (gray((place - 1) & !1), ((place - 1) | 1).trailing_ones()),
            };
            let sub_cube = entry ^ rotate(gray(place), axis + 1);
            let lie =
                4 * (entry ^ rotate(inner_entry, axis + 1)) + (axis + inner_axis + 1) % dimension;
            turns[(4 * entry + axis) as usize][sub_cube as usize] = (place as u8, lie as u8);
        }
    }
    turns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_curve_steps_from_each_grid_point_to_a_neighbour() {
        for dimension in 1..=3 {
            let high = [0, 1, 2].map(|axis| f64::from(axis < dimension));
            let curve = Curve::through(&Bounds { low: [0.0; 3], high });
            let mut points: Vec<_> =
                (0..16u32.pow(dimension)).map(|i| [i % 16, i / 16 % 16, i / 256]).collect();
            points.sort_by_key(|point| curve.key(point.map(|x| x << (LEVELS - 4))));
            for pair in points.windows(2) {
                assert_eq!(
                    (0..3).map(|k| pair[0][k].abs_diff(pair[1][k])).sum::<u32>(),
                    1,
                    "{pair:?}"
                );
            }
        }
    }
}
