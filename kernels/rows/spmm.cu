// Products of compressed rows with several columns.
//
// Four threads own a row, or the rows of a node, and each keeps one of its four sums for a group of
// columns. So an entry is loaded once for the group, and no term passes through shared memory. Further
// groups go to neighbouring warps, which find the entries in the cache.
#include "rows/operands.cuh"

// As in `rows::spmv::cuda`.
constexpr int columns_of_group = 4, teams_of_warp = warp_size / sums_per_row;

// One column of `size` rows.
template <int size>
struct Entries {
    // `local_skip` past the end of the row.
    LocalOrdinal column;
    Scalar values[size];
    bool is_received;
};

// The entries that come `k`th in the sums of the rows from `start` on, which have this `length`. Only a
// border has `slots`.
template <Form form, int size>
__device__ __forceinline__ Entries<size> load_entries(const Matrix& matrix, Offset start, const LocalOrdinal* slots, LocalOrdinal length,
                                                      LocalOrdinal k) {
    Entries<size> entries{local_skip};
    if (k >= length) return entries;
    Offset place = start + (form == border ? load_constant(slots + k) : k);
    if constexpr (form == shifted) place += load_constant(static_cast<const short*>(matrix.order) + place);
    if constexpr (size == 1) entries.column = load_constant(matrix.pattern.columns + place);
    else entries.column = load_constant(static_cast<const LocalOrdinal*>(matrix.order) + start / (size * size) + k / size) + k % size;
    if constexpr (form == listed) {
        place = load_constant(static_cast<const Offset*>(matrix.order) + place);
        entries.is_received = place == received;
        if (!entries.is_received) entries.values[0] = load_constant(matrix.values + place);
        if (matrix.is_conjugate) entries.values[0] = conjugate(entries.values[0]);
    } else {
#pragma unroll
        for (int row = 0; row < size; ++row) entries.values[row] = load_constant(matrix.values + place + Offset(row) * length);
    }
    return entries;
}

// y = alpha A x + beta y. A thread has the entries of `depth` steps in flight.
template <Form form, int size, int depth>
__device__ __forceinline__ void multiply_columns(const Matrix& matrix, Scalar alpha, const Input& x, Scalar beta, const Output& y) {
    const Offset warp = thread_index() / warp_size, groups = (x.width + columns_of_group - 1) / columns_of_group;
    const int lane = threadIdx.x % sums_per_row, first_column = warp % groups * columns_of_group;
    const int columns = lesser(int(x.width) - first_column, columns_of_group);
    const Offset first_row = (warp / groups * teams_of_warp + lane_index() / sums_per_row) * size, rows = matrix.pattern.rows;
    const Offset start = matrix.pattern.offsets[lesser(first_row, rows)], end = matrix.pattern.offsets[lesser(first_row + 1, rows)];

    bool is_own = first_row < rows && end - start <= matrix.longest;
    if (is_interior(form) && matrix.has_ghosts && start < end) is_own &= matrix.pattern.columns[end - 1] < x.first_ghost;
    const LocalOrdinal length = is_own ? end - start : 0;
    const BorderRow stored = form == border && is_own ? matrix.border_row(first_row) : BorderRow{start};

    // A node's values take many steps to load, and so are asked for at once.
    if constexpr (size > 1) {
        constexpr int line = line_bytes / sizeof(Scalar), most = 16 * line;
        for (int k = lane * line; k < lesser(Offset(length) * size, Offset(most)); k += sums_per_row * line) {
            prefetch_to_second_level(matrix.values + start + k);
        }
    }

    Scalar sums[size][columns_of_group] = {};
    for (Offset first = lane; first < length; first += depth * sums_per_row) {
        Entries<size> steps[depth];
#pragma unroll
        for (int step = 0; step < depth; ++step) {
            steps[step] = load_entries<form, size>(matrix, stored.start, stored.slots, length, lesser(first + step * sums_per_row, Offset(length)));
        }
#pragma unroll
        for (const Entries<size>& entries : steps) {
#pragma unroll
            for (int column = 0; column < columns_of_group; ++column) {
                Scalar factor = 0;
                if (entries.column != local_skip && column < columns) {
                    factor = is_interior(form) ? x.owned_at(entries.column, first_column + column) : x.at(entries.column, first_column + column);
                }
#pragma unroll
                for (int row = 0; row < size; ++row) {
                    sums[row][column] = add(sums[row][column], entries.is_received ? factor : multiply(entries.values[row], factor));
                }
            }
        }
    }

    // Each of the four threads stores a column.
    static_assert(columns_of_group == sums_per_row);
#pragma unroll
    for (int row = 0; row < size; ++row) {
        Scalar own = 0;
#pragma unroll
        for (int column = 0; column < columns_of_group; ++column) {
            const Scalar sum = join_sums<sums_per_row>(sums[row][column]);
            if (column == lane) own = sum;
        }
        if (is_own && lane < columns) y.store(is_interior(form) ? first_row + row : matrix.listed_rows[first_row], first_column + lane, alpha, own, beta);
    }
}

// The parameters are those of the kernels for one column.
#define PRODUCT(name, form, size, depth, blocks) \
    extern "C" __global__ void __launch_bounds__(block_size, sizeof(Scalar) <= 8 ? blocks : 1) \
        name(Matrix matrix, unsigned, Scalar alpha, Input x, Scalar beta, Output y) { \
        multiply_columns<form, size, depth>(matrix, alpha, x, beta, y); \
    }

PRODUCT(ascending_rows, ascending, 1, 4, 4)
PRODUCT(shifted_rows, shifted, 1, 4, 4)
PRODUCT(border_rows, border, 1, 2, 4)
PRODUCT(listed_rows, listed, 1, 2, 4)
PRODUCT(nodes_of_2, ascending, 2, 3, 3)
PRODUCT(nodes_of_3, ascending, 3, 4, 2)
