//! All directed Hausdorff distances between sets of points in the plane: how far a point of one set
//! can be from the nearest point of the other.
//!
//! Each pair of sets is a segment, and each pair of points a generated term, so no distance between
//! points is ever stored. The maximum of minima takes a single reduction, with an operator that
//! does not commute.
//!
//!     cargo run --release --example hausdorff

use bytemuck::{Pod, Zeroable};
use sparsemble::cuda::KernelArg;
use sparsemble::local::{Custom, Generated, Prefix, Segments, Sum, reduce_segments, scan};
use sparsemble::{Buffer, Device, Result};

pub type Point = [f32; 2];

/// What is known of some adjacent squared distances, which come source point by source point.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Run {
    /// The least before the first source point begins.
    head: f32,
    /// The greatest minimum of the source points that begin and end here.
    worst: f32,
    /// The least since the last source point began, or negative if none did.
    tail: f32,
}

const EMPTY: Run = Run { head: f32::INFINITY, worst: 0.0, tail: -1.0 };

fn join(a: Run, b: Run) -> Run {
    if a.tail < 0.0 {
        return Run { head: a.head.min(b.head), ..b };
    }
    let middle = a.tail.min(b.head);
    if b.tail < 0.0 {
        return Run { tail: middle, ..a };
    }
    Run { head: a.head, worst: a.worst.max(middle).max(b.worst), tail: b.tail }
}

const JOIN: &str = "
struct Item { float head, worst, tail; };

__device__ Item combine(Item a, Item b) {
    if (a.tail < 0) return {fminf(a.head, b.head), b.worst, b.tail};
    const float middle = fminf(a.tail, b.head);
    if (b.tail < 0) return {a.head, a.worst, middle};
    return {a.head, fmaxf(fmaxf(a.worst, middle), b.worst), b.tail};
}";

const PAIR_COUNTS: &str = "
struct Arguments { const Offset* starts; Offset sets, first_set; };

__device__ Item term(const Arguments& args, Place at) {
    if (at.index == 0) return 0;
    const Offset from = args.first_set + (at.index - 1) / args.sets, to = (at.index - 1) % args.sets;
    return (args.starts[from + 1] - args.starts[from]) * (args.starts[to + 1] - args.starts[to]);
}";

const DISTANCES: &str = "
struct Point { float x, y; };
struct Arguments { const Offset* starts; Offset sets, first_set; const Point* points; float infinity; };

__device__ Item term(const Arguments& args, Place at) {
    const Offset from = args.first_set + at.segment / args.sets, to = at.segment % args.sets;
    const Offset targets = args.starts[to + 1] - args.starts[to], target = at.position % targets;
    const Point p = args.points[args.starts[from] + at.position / targets], q = args.points[args.starts[to] + target];
    const float squared = (p.x - q.x) * (p.x - q.x) + (p.y - q.y) * (p.y - q.y);
    return target == 0 ? Item{args.infinity, 0, squared} : Item{squared, 0, -1};
}";

/// The distance from each set to each, row by row. Set `s` is `points[starts[s]..starts[s + 1]]`,
/// and is not empty.
pub fn hausdorff(device: &Device, points: &[Point], starts: &[usize]) -> Result<Vec<f32>> {
    assert!(starts.is_sorted_by(|a, b| a < b) && starts.last() == Some(&points.len()));
    let (sets, size) = (starts.len() - 1, |set: usize| starts[set + 1] - starts[set]);
    let (gpu_points, gpu_starts) =
        (Buffer::from_slice(points, device)?, Buffer::from_slice(starts, device)?);
    // The offsets and the results of a band of rows fit the budget.
    let band = (device.scratch_budget() / (size_of::<(u64, Run)>() * sets.max(1))).max(1);

    let mut result = Vec::with_capacity(sets * sets);
    for first_set in (0..sets).step_by(band) {
        let sets_of = |segment: usize| (first_set + segment / sets, segment % sets);
        let arguments: [&dyn KernelArg; _] =
            [&gpu_starts, &sets, &first_set, &gpu_points, &f32::INFINITY];

        let counts = Generated::new(band.min(sets - first_set) * sets + 1, |at| {
            at.index
                .checked_sub(1)
                .map(sets_of)
                .map_or(0, |(from, to)| (size(from) * size(to)) as u64)
        });
        // SAFETY: the arguments are the fields of `Arguments`, and the band's sets exist.
        let counts = unsafe { counts.with_cuda("pair_counts.cu", PAIR_COUNTS, &arguments[..3]) };
        let offsets = scan(&counts, &Sum, Prefix::Inclusive, device)?;

        let sources = starts[sets.min(first_set + band)] - starts[first_set];
        let distances = Generated::new(sources * (points.len() - starts[0]), |at| {
            let (from, to) = sets_of(at.segment);
            let (source, target) = (at.position / size(to), at.position % size(to));
            let squared =
                squared_distance(points[starts[from] + source], points[starts[to] + target]);
            if target == 0 {
                Run { tail: squared, ..EMPTY }
            } else {
                Run { head: squared, ..EMPTY }
            }
        });
        // SAFETY: as above, and a segment has a term for each pair of its points. `JOIN` is pure.
        let (distances, join) = unsafe {
            (
                distances.with_cuda("distances.cu", DISTANCES, &arguments),
                Custom::new(EMPTY, join).with_cuda("join.cu", JOIN),
            )
        };
        let runs = reduce_segments(&distances, &join, Segments::Offsets(&offsets), device)?;
        result.extend(runs.host()?.iter().map(|run| run.worst.max(run.tail).sqrt()));
    }
    Ok(result)
}

fn squared_distance(p: Point, q: Point) -> f32 {
    (p[0] - q[0]).powi(2) + (p[1] - q[1]).powi(2)
}

/// Compares one distance with its definition.
pub fn check(distances: &[f32], points: &[Point], starts: &[usize], from: usize, to: usize) {
    let set = |set: usize| points[starts[set]..starts[set + 1]].iter();
    let nearest = |&p| set(to).map(|&q| squared_distance(p, q)).fold(f32::INFINITY, f32::min);
    let expected = set(from).map(nearest).fold(0.0, f32::max).sqrt();
    let found = distances[from * (starts.len() - 1) + to];
    assert!(
        (found - expected).abs() <= 1e-6 * expected,
        "from {from} to {to}: {found}, not {expected}"
    );
}

fn main() -> Result<()> {
    const SETS: usize = 20;
    sparsemble::run(|comm| {
        let device = Device::auto(comm)?;
        // Arcs of a spiral, of 1, 2, 3, ... points.
        let starts: Vec<_> = (0..=SETS).map(|set| set * (set + 1) / 2).collect();
        let spiral =
            |k: usize| [(k as f32).cos(), (k as f32).sin()].map(|part| part * (k as f32).sqrt());
        let points: Vec<_> = (0..starts[SETS]).map(spiral).collect();

        let distances = hausdorff(&device, &points, &starts)?;
        (0..SETS * SETS)
            .for_each(|pair| check(&distances, &points, &starts, pair / SETS, pair % SETS));
        if comm.rank() == 0 {
            let (outwards, inwards) = (distances[SETS - 1], distances[(SETS - 1) * SETS]);
            println!(
                "{SETS} sets on {device}: {outwards:.3} from the first to the last, {inwards:.3} back"
            );
        }
        Ok(())
    })
}
