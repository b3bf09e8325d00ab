// The values of a product of two matrices, on a pattern that is known. Each entry of the patterns
// is a block: `height` by `depth` in the left factor, and `depth` by `width` in the right one.
#include "rows/product/terms.cuh"

#ifndef BLOCK_HEIGHT
#define BLOCK_HEIGHT 3
#define BLOCK_DEPTH 3
#define BLOCK_WIDTH 6
#define HAS_ORDER 1
#endif
constexpr unsigned height = BLOCK_HEIGHT, depth = BLOCK_DEPTH, width = BLOCK_WIDTH;

// Whether any left row is out of order. Its `Steps` take registers.
constexpr bool has_order = HAS_ORDER;

// Few teams of blocks fit a multiprocessor, so each hides latency by loading ahead. For single entries
// there are teams enough, and the instructions count for more.
constexpr bool loads_ahead = depth > 1;

// A row's terms must be added one after the other, so only more lanes shorten its time. A *wide* team has several
// warps, and is a whole block of threads. Single entries have too little work for one.
constexpr unsigned largest_team = depth > 1 ? 256 : warp_size;

// The terms that a block of threads holds at a time.
constexpr unsigned most_fetched = threads;

// A row in shared memory is padded to a power of two, and to no fewer columns than this.
constexpr unsigned shortest_search = 16;

// See `Stretch` in Rust.
struct Stretch {
    Offset first, end;
    const LocalOrdinal* rows;
    const Offset* starts;
    Offset first_block;
};

// The order of one row's single entries: its slots, its shifts, or null if it is stored in order.
struct Steps {
    const void* list = nullptr;
    bool has_slots = false;

    // The slot of the block that the row takes in a step.
    __device__ __forceinline__ long long slot(LocalOrdinal step) const {
        if (!list) return step;
        if (has_slots) return load_constant(static_cast<const LocalOrdinal*>(list) + step * depth) / depth;
        return (long long)step + load_constant(static_cast<const short*>(list) + step * depth) / int(depth);
    }

    // Leaves out the first steps, and returns the slot from which the rest then count.
    __device__ __forceinline__ LocalOrdinal pass(LocalOrdinal steps) {
        if (list) list = static_cast<const char*>(list) + Offset(steps) * depth * (has_slots ? sizeof(LocalOrdinal) : sizeof(short));
        return has_slots ? 0 : steps;
    }
};

// See `Order` in Rust.
struct Order {
    const LocalOrdinal* numbers;
    Pattern orders;
    const short* shifts;

    __device__ __forceinline__ Steps of_row(Offset row, Offset first_block) const {
        if (!has_order) return {};
        const LocalOrdinal number = numbers[row];
        if (number != absent) return {orders.columns + orders.offsets[number], true};
        return {shifts ? shifts + first_block * (height * depth) : nullptr, false};
    }
};

// Only a transposed factor has `slots`.
struct Left {
    const Offset* __restrict__ offsets;
    const LocalOrdinal* __restrict__ slots;
    const Scalar* own;
    Offset own_count;
    const Scalar* received;
    Offset is_conjugate;
};

// Without a window, its `starts` are null.
struct Right {
    const Scalar* own;
    Offset own_blocks;
    const Scalar* received;
    Stretch window;
    // See `Places` in Rust.
    const LocalOrdinal* places;
    Offset first_listed;

    __device__ __forceinline__ LocalOrdinal place(LocalOrdinal middle) const {
        return middle < LocalOrdinal(first_listed) ? middle : load_constant(places + (middle - LocalOrdinal(first_listed)));
    }
};
static_assert(sizeof(Stretch) == 40 && sizeof(Order) == 40 && sizeof(Left) == 48 && sizeof(Right) == 80,
              "these must match their views in Rust");

// A left block, and the right row that it multiplies.
struct alignas(16) Term {
    const LocalOrdinal* columns;
    const Scalar* values;
    Scalar left[height][depth];
    // In values, not blocks.
    LocalOrdinal length;
};

// One column of values of a term's right row.
struct Piece {
    LocalOrdinal column, length;
    Scalar right[depth];

    __device__ __forceinline__ Piece(const Term& term, LocalOrdinal k) : length(term.length) {
        if (k >= length) return;
        column = load_constant(term.columns + k / width);
#pragma unroll
        for (unsigned d = 0; d < depth; ++d) right[d] = load_constant(term.values + k + Offset(d) * length);
    }
};

// The number of the `length` ascending items that are less than `wanted`.
template <class Item>
__device__ __forceinline__ LocalOrdinal count_below(Item item, LocalOrdinal length, Offset wanted) {
    if (length == 0 || item(0) >= wanted) return 0;
    if (item(length - 1) < wanted) return length;
    LocalOrdinal low = 0;
    for (LocalOrdinal span = length; span > 1; span -= span / 2) {
        if (item(low + span / 2) < wanted) low += span / 2;
    }
    return low + 1;
}

// The sums of a row, in global memory.
struct RowInPlace {
    const LocalOrdinal* columns;
    Offset length;
    Scalar* sums;

    __device__ __forceinline__ Offset slot(LocalOrdinal column) const {
        return count_below([&](LocalOrdinal k) { return columns[k]; }, LocalOrdinal(length), column);
    }
};

// The same in shared memory, with `padded` columns in all of the warp's rows.
struct SharedRow {
    const LocalOrdinal* columns;
    unsigned length, padded;
    Scalar* sums;

    __device__ __forceinline__ unsigned slot(LocalOrdinal column) const {
        // Counting in bytes saves a multiplication in each step.
        constexpr unsigned size = sizeof(LocalOrdinal);
        unsigned low = 0;
        const auto bisect = [&](unsigned half) {
            if (*reinterpret_cast<const LocalOrdinal*>(reinterpret_cast<const char*>(columns + half) + low) <= column) low += half * size;
        };
#pragma unroll 1
        for (unsigned half = padded / 2; half >= shortest_search; half /= 2) bisect(half);
#pragma unroll
        for (unsigned half = shortest_search / 2; half > 0; half /= 2) bisect(half);
        return low / size;
    }
};

// Adds the products of piece `k` of a term.
template <class Row>
__device__ __forceinline__ void add_piece(const Row& row, const Term& term, const Piece& piece, LocalOrdinal k) {
    const auto slot = row.slot(piece.column);
#pragma unroll
    for (unsigned i = 0; i < height; ++i) {
        Scalar& stored = row.sums[(i * row.length + slot) * width + k % width];
        Scalar sum = stored;
#pragma unroll
        for (unsigned d = 0; d < depth; ++d) sum = add(sum, multiply(term.left[i][d], piece.right[d]));
        stored = sum;
    }
}

// The lanes that own a row, and their terms.
struct Team {
    const Terms& terms;
    const Left& left;
    const Right& right;
    unsigned lane_bits;
    Offset row, first;
    LocalOrdinal count;
    Steps order;

    __device__ __forceinline__ bool is_wide() const { return largest_team > warp_size && 1u << lane_bits > warp_size; }

    __device__ __forceinline__ void synchronize() const { is_wide() ? __syncthreads() : __syncwarp(); }

    __device__ __forceinline__ Offset term_at(LocalOrdinal step) const { return first + order.slot(step); }

    // Leaves out the terms that are not in the window.
    __device__ __forceinline__ void narrow() {
        const auto place_at = [&](LocalOrdinal step) { return right.place(terms.middles.columns[term_at(step)]); };
        const LocalOrdinal before = count_below(place_at, count, right.window.first);
        count = count_below(place_at, count, right.window.end) - before;
        first += order.pass(before);
    }

    __device__ __forceinline__ Term fetch(Offset term) const {
        const LocalOrdinal middle = terms.middles.columns[term];
        const bool is_transposed = left.slots;
        const Offset start = terms.right.offsets[middle], origin = is_transposed ? middle : row;
        const Offset held = right.window.starts ? load_constant(right.window.starts + right.place(middle)) - right.window.first_block : start;
        Term fetched;
        fetched.columns = terms.right.columns + start;
        fetched.length = LocalOrdinal(terms.right.offsets[Offset(middle) + 1] - start) * width;
        fetched.values = start < right.own_blocks ? right.own + held * (depth * width) : right.received + (start - right.own_blocks) * (depth * width);

        Offset position = term, down = 0, across = 0;
        if (is_transposed || height > 1) {
            const Offset row_start = left.offsets[origin], slot = is_transposed ? left.slots[term] : term - row_start;
            const unsigned stored_width = is_transposed ? height : depth;
            const Offset stride = (left.offsets[origin + 1] - row_start) * stored_width;
            position = row_start * (height * depth) + slot * stored_width;
            down = is_transposed ? 1 : stride, across = is_transposed ? stride : 1;
        }
        const Scalar* block = position < left.own_count ? left.own + position : left.received + (position - left.own_count);
#pragma unroll
        for (unsigned i = 0; i < height; ++i) {
#pragma unroll
            for (unsigned d = 0; d < depth; ++d) {
                const Scalar value = load_constant(block + i * down + d * across);
                fetched.left[i][d] = left.is_conjugate ? conjugate(value) : value;
            }
        }
        return fetched;
    }

    // Each lane fetches a term. The team then takes them one after the other, and shares out the right
    // row of each. The columns of that row differ, so no two lanes meet. The whole warp and team must call it.
    template <class Row>
    __device__ __forceinline__ void add_terms(Term* of_block, const Row& sums) const {
        const unsigned lanes = 1u << lane_bits, lane = threadIdx.x & (lanes - 1);
        const unsigned teams = is_wide() ? 1 : warp_size >> lane_bits, batch = is_wide() ? most_fetched : lanes;
        // The terms of a warp's teams are interleaved, so that a step reads different banks.
        Term* const fetched = of_block + (is_wide() ? 0 : threadIdx.x - lane_index() + (lane_index() >> lane_bits));
        const Offset most = max_lanes(count);
        for (Offset done = 0; done < most; done += batch) {
            if (lane < batch) {
                if (done + lane < count) fetched[lane * teams] = fetch(term_at(LocalOrdinal(done + lane)));
                else fetched[lane * teams].length = 0;
            }
            synchronize();
            unsigned steps = unsigned(lesser(most - done, Offset(batch)));
            const Term* term = fetched;
            if constexpr (loads_ahead) {
                LocalOrdinal next_k = lane;
                for (Piece next(*term, next_k); steps > 0;) {
                    const Piece piece = next;
                    const Term& of_piece = *term;
                    const LocalOrdinal k = next_k;
                    next_k += lanes;
                    if (!__any_sync(whole_warp, next_k - lane < piece.length)) term += teams, --steps, next_k = lane;
                    if (steps > 0) next = Piece(*term, next_k);
                    if (k < piece.length) add_piece(sums, of_piece, piece, k);
                    synchronize();
                }
            } else {
#pragma unroll 1
                for (; steps > 0; --steps, term += teams) {
                    const Term held = *term;
#pragma unroll 1
                    for (LocalOrdinal k = lane; k < held.length; k += lanes) add_piece(sums, held, Piece(held, k), k);
                    __syncwarp();
                }
            }
        }
    }
};

// The largest teams that a multiprocessor has registers for. Zero leaves that to the compiler.
constexpr unsigned least_resident = depth == 1 ? 0 : sizeof(Term) <= 96 ? 4 : sizeof(Term) <= 192 ? 3 : 1;

// A team of `2^lane_bits` lanes owns a row. It sums it in shared memory if no row of the warp
// has more than `capacity` blocks, and else in place. The teams' columns lie `stride` apart.
extern "C" __global__ void __launch_bounds__(greater(threads, largest_team), least_resident)
    multiply_rows(Terms terms, Order order, Left left, Right right, Pattern pattern, Stretch rows, Scalar* values, unsigned lane_bits,
                  unsigned capacity, unsigned stride) {
    __shared__ Term fetched[most_fetched];
    const unsigned lanes = 1u << lane_bits, lane = threadIdx.x & (lanes - 1);
    const Offset position = rows.first + (thread_index() >> lane_bits);
    const Offset row = position >= rows.end ? pattern.rows : rows.rows ? rows.rows[position] : position;
    Team team{terms, left, right, lane_bits, row, 0, 0, {}};
    const bool resumes = right.window.first > 0;
    bool has_row = row < pattern.rows;
    if (has_row) team.first = terms.middles.offsets[row], team.count = terms.middles.length(row), team.order = order.of_row(row, team.first);
    if (right.window.starts) {
        team.narrow();
        if (resumes && team.count == 0) has_row = false;
        if (!__any_sync(whole_warp, has_row)) return;
    }

    const Offset length = has_row ? pattern.length(row) : 0, size = length * (height * width);
    const LocalOrdinal* columns = pattern.columns + (has_row ? pattern.offsets[row] : 0);
    if (has_row) values += (rows.starts[position] - rows.first_block) * (height * width);
    const LocalOrdinal longest = max_lanes(LocalOrdinal(length));
    if (longest > capacity) {
        for (Offset k = lane; k < size && !resumes; k += lanes) values[k] = Scalar{};
        team.add_terms(fetched, RowInPlace{columns, length, values});
        return;
    }
    const unsigned number = threadIdx.x >> lane_bits, teams = team.is_wide() ? 1 : threads >> lane_bits;
    const unsigned room = capacity * (height * width);
    Scalar* sums = dynamic_shared<Scalar>() + number * room;
    LocalOrdinal* copy = reinterpret_cast<LocalOrdinal*>(dynamic_shared<Scalar>() + teams * room) + number * stride;
    unsigned padded = shortest_search;
    while (padded < longest) padded *= 2;
    for (unsigned k = lane; k < padded; k += lanes) copy[k] = k < length ? columns[k] : local_skip;
    for (unsigned k = lane; k < size; k += lanes) sums[k] = resumes ? values[k] : Scalar{};
    team.add_terms(fetched, SharedRow{copy, unsigned(length), padded, sums});
    team.synchronize();
    for (unsigned k = lane; k < size; k += lanes) values[k] = sums[k];
}
