// What must be known of a plan before its slots can be laid out and its rows tiled.
#include "assembly/cells.cuh"

// Comparing all pairs of more columns than this takes too long; such a cell is assumed to repeat one.
constexpr LocalOrdinal widest_compared_cell = 512;

// A thread owns a cell. If that names a column twice, its rows are marked.
extern "C" __global__ void find_repeats(CellSet set, const LocalOrdinal* rows, Offset cells, unsigned char* has_repeats,
                                        unsigned char* any_repeats) {
    const Offset cell = thread_index();
    if (cell >= cells) return;
    const auto start = [&](const Offset* starts, Offset size, Offset k) { return is_uniform ? k * size : starts[k]; };
    const LocalOrdinal* columns = set.columns + start(set.shape.column_starts, cell_width, cell);
    const LocalOrdinal width = is_uniform ? cell_width : set.shape.column_starts[cell + 1] - set.shape.column_starts[cell];

    bool repeats = width > widest_compared_cell;
    const auto compare_pairs = [&](const LocalOrdinal* columns) {
        for (LocalOrdinal j = 1; j < width; ++j) {
            for (LocalOrdinal other = 0; other < j; ++other) repeats |= (columns[other] == columns[j]) & (columns[j] < absent);
        }
    };
    if constexpr (cell_width == 4 || cell_width == 8) {
        const auto in_registers = *reinterpret_cast<const Run<cell_width == 4 ? 4 : 8>*>(columns);
        compare_pairs(in_registers.columns);
    } else if (!repeats) {
        compare_pairs(columns);
    }
    if (!repeats) return;
    *any_repeats = 1;
    for (Offset k = start(set.shape.row_starts, cell_height, cell); k < start(set.shape.row_starts, cell_height, cell + 1); ++k) {
        if (rows[k] < absent) has_repeats[rows[k]] = 1;
    }
}

// Raises `largest` to the greatest `size(first, end)` among the runs of `step` of `count` items.
template <class Size>
__device__ void measure_runs(Offset count, Offset step, Offset* largest, Size size) {
    Offset most = 0;
    for (Offset first = thread_index() * step; first < count; first += Offset(gridDim.x) * block_size * step) {
        most = greater<Offset>(most, size(first, lesser(first + step, count)));
    }
    most = max_lanes(most);
    if (threadIdx.x % warp_size == 0) raise_to(largest, most);
}

// Finds the longest row; the most entries and the most cell rows in a tile of `gather.cu`, which
// has `gathered_rows` rows of blocks; and the most entries in a tile of `compute.cu`.
extern "C" __global__ void measure(Plan plan, Offset gathered_rows, Offset computed_rows, Offset* largest) {
    const auto members = [&](Offset first, Offset end) { return plan.starts[end] - plan.starts[first]; };
    const auto entries = [&](Offset first, Offset end) {
        if (!is_toured) return plan.offsets[end] - plan.offsets[first];
        Offset sum = 0;
        for (Offset stop = first; stop < end; ++stop) sum += plan.length(stop);
        return sum;
    };
    measure_runs(plan.rows * block, 1, largest, entries);
    measure_runs(plan.rows * block, gathered_rows * block, largest + 1, entries);
    measure_runs(plan.rows, gathered_rows, largest + 2, members);
    measure_runs(plan.rows * block, computed_rows, largest + 3, entries);
}

// A thread owns a stop. Its slots are padded, so that wide ones are aligned.
extern "C" __global__ void count_slot_bytes(Plan plan, Offset* bytes) {
    const Offset stop = thread_index();
    if (stop >= plan.rows) return;
    const Offset count = plan.count_contributions(stop);
    constexpr Offset word = sizeof(LocalOrdinal);
    bytes[stop] = plan.is_wide(stop) ? count * word : (count + word - 1) / word * word;
}
