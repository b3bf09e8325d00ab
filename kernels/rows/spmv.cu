// Products of compressed rows with one column, and sums of their moduli.
#include "rows/operands.cuh"

constexpr int entries_per_lane = 8, entries_per_step = entries_per_lane * warp_size;

// A thread's part of one step of a warp's list of entries.
template <Form form>
struct Step {
    // `local_skip` past the end of the list.
    LocalOrdinal columns[entries_per_lane];
    Scalar values[entries_per_lane];
    // A bit for each term that has no value.
    unsigned are_received = 0;

    // Loads `count` entries from `first` on.
    __device__ __forceinline__ Step(const Matrix& matrix, Offset first, int count) {
        const LocalOrdinal* all_columns = matrix.pattern.columns + first;
        const Scalar* all_values = matrix.values + first;
#pragma unroll
        for (int k = 0; k < entries_per_lane; ++k) {
            const int entry = k * warp_size + threadIdx.x % warp_size;
            const bool exists = entry < count;
            if constexpr (form == ascending) {
                columns[k] = exists ? load_once(all_columns + entry) : local_skip;
                values[k] = exists ? load_once(all_values + entry) : Scalar(0);
            } else if constexpr (form == shifted) {
                const int place = entry + (exists ? load_constant(static_cast<const short*>(matrix.order) + first + entry) : 0);
                columns[k] = exists ? load_constant(all_columns + place) : local_skip;
                values[k] = exists ? load_constant(all_values + place) : Scalar(0);
            } else {
                const Offset place = exists ? load_once(static_cast<const Offset*>(matrix.order) + first + entry) : received;
                columns[k] = exists ? load_once(all_columns + entry) : local_skip;
                const Scalar value = place != received ? load_constant(matrix.values + place) : Scalar(0);
                values[k] = matrix.is_conjugate ? conjugate(value) : value;
                are_received |= unsigned(place == received) << k;
            }
        }
    }

    // The same for a border, whose rows lie apart. The entries of this thread's row end at `end`, and
    // its `slots` are given as if the row began with the step.
    __device__ __forceinline__ Step(const Matrix& matrix, BorderRow row, int end, int count) {
        Offset places[entries_per_lane];
#pragma unroll
        for (int k = 0; k < entries_per_lane; ++k) {
            const int entry = k * warp_size + threadIdx.x % warp_size, owner = first_lane_above(end, entry);
            const auto* slots = reinterpret_cast<const LocalOrdinal*>(from_lane<warp_size>(reinterpret_cast<Offset>(row.slots), owner));
            places[k] = from_lane<warp_size>(row.start, owner) + (entry < count ? load_constant(slots + entry) : 0);
        }
#pragma unroll
        for (int k = 0; k < entries_per_lane; ++k) {
            const bool exists = k * warp_size + threadIdx.x % warp_size < count;
            columns[k] = exists ? load_constant(matrix.pattern.columns + places[k]) : local_skip;
            values[k] = exists ? load_constant(matrix.values + places[k]) : Scalar(0);
        }
    }

    __device__ __forceinline__ void store_terms(const Input& x, Scalar* terms) const {
        Scalar factors[entries_per_lane];
#pragma unroll
        for (int k = 0; k < entries_per_lane; ++k) {
            if constexpr (!is_interior(form)) factors[k] = columns[k] != local_skip ? x.at(columns[k], 0) : Scalar(0);
            else factors[k] = columns[k] < LocalOrdinal(x.first_ghost) ? x.owned_at(columns[k], 0) : Scalar(0);
        }
#pragma unroll
        for (int k = 0; k < entries_per_lane; ++k) {
            terms[k * warp_size + threadIdx.x % warp_size] = are_received >> k & 1 ? factors[k] : multiply(values[k], factors[k]);
        }
    }
};

// The index of `position` in the step that starts at `first`, clamped to that step.
__device__ __forceinline__ int place_in_step(Offset position, Offset first, int step) {
    return position < first ? 0 : int(lesser(position - first, Offset(step)));
}

// Adds the terms from `start` to `end` whose index modulo `sums_per_row` is the given remainder.
__device__ __forceinline__ Scalar add_every_fourth(Scalar sum, const Scalar* terms, int start, int end, int remainder) {
#pragma unroll 4
    for (int place = start + ((remainder - start) & (sums_per_row - 1)); place < end; place += sums_per_row) sum = add(sum, terms[place]);
    return sum;
}

// y = alpha A x + beta y. A warp owns `rows_of_warp` adjoining rows. It multiplies their entries as one
// list, so that its loads coalesce and no lane idles in a short row. Then `lanes` threads add up each
// row. They deal the terms by their place in the list, which only rotates a row's four sums.
template <Form form, int lanes>
__device__ __forceinline__ void multiply_rows(const Matrix& matrix, unsigned rows_of_warp, Scalar alpha, const Input& x, Scalar beta,
                                              const Output& y) {
    __shared__ Scalar of_warps[block_size / warp_size][entries_per_step];
    Scalar* terms = of_warps[threadIdx.x / warp_size];
    const int lane = threadIdx.x % lanes;
    const Offset first_row = thread_index() / warp_size * rows_of_warp, row = first_row + threadIdx.x % warp_size / lanes;
    const Offset end_row = lesser(first_row + rows_of_warp, matrix.pattern.rows);
    const Offset start = matrix.pattern.offsets[lesser(row, end_row)], end = matrix.pattern.offsets[lesser(row + 1, end_row)];

    bool stores = row < end_row && lane == 0 && (form != shifted || end - start <= matrix.longest);
    if (is_interior(form) && matrix.has_ghosts && stores && start < end) stores = matrix.pattern.columns[end - 1] < x.first_ghost;

    const BorderRow stored = form == border && row < end_row ? matrix.border_row(row) : BorderRow{};

    Scalar sums[sums_per_row / lanes] = {};
    const Offset end_of_list = from_lane<warp_size>(end, warp_size - 1);
    for (Offset first = from_lane<warp_size>(start, 0); first < end_of_list; first += entries_per_step) {
        const int count = place_in_step(end_of_list, first, entries_per_step);
        if constexpr (form == border) {
            const BorderRow from_step{stored.start, stored.slots + (long long)(first - start)};
            Step<form>(matrix, from_step, place_in_step(end, first, entries_per_step), count).store_terms(x, terms);
        } else {
            Step<form>(matrix, first, count).store_terms(x, terms);
        }
        __syncwarp();
        const int from = place_in_step(start, first, entries_per_step), to = place_in_step(end, first, entries_per_step);
#pragma unroll
        for (int k = 0; k < sums_per_row / lanes; ++k) sums[k] = add_every_fourth(sums[k], terms, from, to, lane + k * lanes);
        __syncwarp();
    }
    if constexpr (lanes == 1) sums[0] = add(add(sums[0], sums[2]), add(sums[1], sums[3]));
    if constexpr (lanes == 2) sums[0] = add(sums[0], sums[1]);
    const Scalar sum = join_sums<lanes>(sums[0]);
    if (stores) y.store(is_interior(form) ? row : matrix.listed_rows[row], 0, alpha, sum, beta);
}

// The same for a pattern of blocks. A team of threads owns the `size` rows of a node, and
// loads each value of `x` once for all of them. Then four threads add up each row.
template <int size, int team>
__device__ __forceinline__ void multiply_nodes(const Matrix& matrix, Scalar alpha, const Input& x, Scalar beta, const Output& y) {
    constexpr int per_lane = 3, step = per_lane * team;
    static_assert(step % size == 0 && step % sums_per_row == 0 && size * sums_per_row <= team);
    // The padding puts the rows in different banks.
    __shared__ Scalar of_teams[block_size / team][size][step + sums_per_row];
    auto& terms = of_teams[threadIdx.x / team];
    const int lane = threadIdx.x % team, own_row = lane / sums_per_row;
    const Offset first_row = thread_index() / team * size, rows = matrix.pattern.rows;
    // All loads wait for the offsets, so a block fetches those of one that starts a little later.
    constexpr int rows_ahead = 12288, rows_of_line = line_bytes / sizeof(Offset);
    if (threadIdx.x < 4) prefetch_to_second_level(matrix.pattern.offsets + lesser(first_row + rows_ahead + threadIdx.x * rows_of_line, rows));
    const Offset start = matrix.pattern.offsets[lesser(first_row, rows)];
    const Offset length = matrix.pattern.offsets[lesser(first_row + 1, rows)] - start;
    const LocalOrdinal* blocks = static_cast<const LocalOrdinal*>(matrix.order) + start / (size * size);

    bool stores = first_row < rows && own_row < size && lane % sums_per_row == 0;
    if (matrix.has_ghosts && stores && length > 0) stores = Offset(blocks[length / size - 1]) + size <= x.first_ghost;

    Scalar sum = 0;
    for (Offset first = 0; __any_sync(whole_warp, first < length); first += step, blocks += step / size) {
        const int count = place_in_step(length, first, step);
        LocalOrdinal columns[per_lane];
        Scalar values[size][per_lane], factors[per_lane];
#pragma unroll
        for (int k = 0; k < per_lane; ++k) {
            const int place = k * team + lane;
            columns[k] = place < count ? load_constant(blocks + place / size) + place % size : local_skip;
#pragma unroll
            for (int row = 0; row < size; ++row) {
                values[row][k] = place < count ? load_constant(matrix.values + start + row * length + first + place) : Scalar(0);
            }
        }
#pragma unroll
        for (int k = 0; k < per_lane; ++k) factors[k] = columns[k] < LocalOrdinal(x.first_ghost) ? x.owned_at(columns[k], 0) : Scalar(0);
#pragma unroll
        for (int k = 0; k < per_lane; ++k) {
#pragma unroll
            for (int row = 0; row < size; ++row) terms[row][k * team + lane] = multiply(values[row][k], factors[k]);
        }
        __syncwarp();
        if (own_row < size) {
            // The terms past the end are zeros.
#pragma unroll
            for (int place = 0; place < step; place += sums_per_row) sum = add(sum, terms[own_row][place + lane % sums_per_row]);
        }
        __syncwarp();
    }
    sum = join_sums<sums_per_row>(sum);
    if (stores) y.store(first_row + own_row, 0, alpha, sum, beta);
}

constexpr bool is_narrow = sizeof(Scalar) <= 8;

// More blocks on a multiprocessor keep more loads in flight. `blocks` fit without spilling registers.
#define PRODUCT(name, blocks, call) \
    extern "C" __global__ void __launch_bounds__(block_size, is_narrow ? blocks : 2) \
        name(Matrix matrix, unsigned rows_of_warp, Scalar alpha, Input x, Scalar beta, Output y) { call; }

PRODUCT(ascending_tiny, 5, (multiply_rows<ascending, 1>(matrix, warp_size, alpha, x, beta, y)))
PRODUCT(ascending_short, 5, (multiply_rows<ascending, 2>(matrix, warp_size / 2, alpha, x, beta, y)))
PRODUCT(ascending_long, 5, (multiply_rows<ascending, 4>(matrix, rows_of_warp, alpha, x, beta, y)))
PRODUCT(shifted_short, 4, (multiply_rows<shifted, 2>(matrix, warp_size / 2, alpha, x, beta, y)))
PRODUCT(shifted_long, 4, (multiply_rows<shifted, 4>(matrix, rows_of_warp, alpha, x, beta, y)))
PRODUCT(border_short, 4, (multiply_rows<border, 2>(matrix, warp_size / 2, alpha, x, beta, y)))
PRODUCT(border_long, 4, (multiply_rows<border, 4>(matrix, rows_of_warp, alpha, x, beta, y)))
PRODUCT(listed_short, 4, (multiply_rows<listed, 2>(matrix, warp_size / 2, alpha, x, beta, y)))
PRODUCT(listed_long, 4, (multiply_rows<listed, 4>(matrix, rows_of_warp, alpha, x, beta, y)))
PRODUCT(nodes_of_2, 6, (multiply_nodes<2, 8>(matrix, alpha, x, beta, y)))
PRODUCT(nodes_of_3, 5, (multiply_nodes<3, 16>(matrix, alpha, x, beta, y)))

constexpr int lanes_for_moduli = 8;

// The sum of a row's terms, which are not negative, as `in_any_order` on the host. The whole warp must
// call it.
template <class Term>
__device__ double sum_in_any_order(Offset start, Offset end, Term term) {
    const Offset first = start + threadIdx.x % lanes_for_moduli;
    long long largest = 0, high = 0, low = 0;
#pragma unroll 4
    for (Offset entry = first; entry < end; entry += lanes_for_moduli) {
        largest = greater(largest, __double_as_longlong(term(entry)) & (long long)(~0ull >> 1));
    }
    largest = max_lanes<lanes_for_moduli>(largest);
    const int exponent = int(largest >> 52) - 1023;
    for (Offset entry = first; entry < end && exponent <= 1023; entry += lanes_for_moduli) {
        double rest = multiply(term(entry), power_of_two(-exponent));
        cut_slice(high, rest, 0x1.8p23), cut_slice(low, rest, 0x1.8p-7);
    }
    const double sum = add(multiply(double(sum_lanes<lanes_for_moduli>(high)), 0x1p-29), multiply(double(sum_lanes<lanes_for_moduli>(low)), 0x1p-59));
    return exponent <= 1023 ? multiply(sum, power_of_two(exponent)) : __longlong_as_double(largest);
}

// See `Moduli` in Rust. `x` has no columns if only the values count.
extern "C" __global__ void sum_moduli(Matrix matrix, Input x, unsigned as_errors, double* sums) {
    const Offset row = thread_index() / lanes_for_moduli, rows = matrix.pattern.rows;
    const Offset start = matrix.pattern.offsets[lesser(row, rows)], end = matrix.pattern.offsets[lesser(row + 1, rows)];
    const auto of_term = [&](Offset entry) {
        const Offset place = matrix.listed_rows ? static_cast<const Offset*>(matrix.order)[entry] : entry;
        const double factor = modulus(x.at(matrix.pattern.columns[entry], 0));
        return place == received ? factor : multiply(modulus(matrix.values[place]), factor);
    };
    const double sum = x.width == 0 ? sum_in_any_order(start, end, [&](Offset entry) { return modulus(matrix.values[entry]); })
                                    : sum_in_any_order(start, end, of_term);
    if (row >= rows || threadIdx.x % lanes_for_moduli > 0) return;
    sums[matrix.listed_rows ? matrix.listed_rows[row] : row] = as_errors ? multiply(1 + sqrt(double(end - start)), sum) : sum;
}
