// The passes of a CG iteration over its vectors; see `primitives::cg` in Rust. All take one grid, whose
// blocks stride over the vectors. `parts` has four words for each dot product and block.
#include "primitives/binned.cuh"

enum Dot { r_r, r_z, z_az, dot_count };

struct Recurrence {
    double alpha, last_alpha, beta, r_z, p_ap;

    __device__ void advance(double new_r_z, double z_az) {
        beta = r_z == 0 ? 0 : new_r_z / r_z;
        p_ap = add(z_az, -multiply(multiply(beta, beta), p_ap));
        r_z = new_r_z, last_alpha = alpha, alpha = r_z / p_ap;
    }
};

struct State {
    Recurrence scalars;
    unsigned long long finished_blocks;
};
static_assert(sizeof(State) == 48, "`State` must match `State` in Rust");

__device__ __forceinline__ Word* part_of(Word* parts, int dot, unsigned block) { return parts + 4 * (dot * gridDim.x + block); }

// The sum of all blocks' parts. Its bins may exceed 64 bits, so each is split at `bin_bits`.
struct Total {
    static constexpr Word mask = (Word(1) << bin_bits) - 1;
    BinnedSum carries, rests;

    // The whole warp must call it.
    __device__ __forceinline__ void join_parts(const volatile Word* parts) {
#pragma unroll 4
        for (unsigned block = lane_index(); block < gridDim.x; block += warp_size) {
            BinnedSum part{int(parts[4 * block]), parts[4 * block + 1], parts[4 * block + 2], parts[4 * block + 3]};
            const int top = greater(part.top, rests.top);
            part.raise_top(top), carries.raise_top(top), rests.raise_top(top);
            carries.high += part.high >> bin_bits, carries.middle += part.middle >> bin_bits, carries.low += part.low >> bin_bits;
            rests.high += part.high & mask, rests.middle += part.middle & mask, rests.low += part.low & mask;
        }
        carries.join_lanes<warp_size>(), rests.join_lanes<warp_size>();
    }

    // The nearest double, as `BinnedSum::value` gives it. What is not finite becomes a NaN.
    __device__ double value() const {
        if (rests.top == not_finite) return __longlong_as_double(~0ull >> 1);
        Word digits[4] = {carries.high, rests.high + carries.middle, rests.middle + carries.low, rests.low};
        const auto carry = [&] {
#pragma unroll
            for (int k = 3; k > 0; --k) digits[k - 1] += digits[k] >> bin_bits, digits[k] &= mask;
        };
        carry();
        const bool is_negative = digits[0] < 0;
#pragma unroll
        for (Word& digit : digits) digit = is_negative ? -digit : digit;
        carry();

        // Keep the first 64 bits. The others can only break a tie, so they are folded into the last one.
        unsigned long long kept = digits[0];
        int dropped = 0;
#pragma unroll
        for (int k = 1; k < 4; ++k) {
            const int room = lesser(bin_bits, __clzll(kept));
            kept = kept << room | digits[k] >> (bin_bits - room) | ((digits[k] & mask >> room) != 0);
            dropped += bin_bits - room;
        }
        const double size = multiply(double(kept), power_of_two(dropped + 2 - 3 * bin_bits)) / rests.scale();
        return is_negative ? -size : size;
    }
};

// Called by all blocks once they have stored their parts. The last one joins them, a warp for each dot
// product, gives the host the eight words of each total, and advances the scalars.
__device__ __forceinline__ void finish_dots(Word* parts, State* state, Word* totals) {
    __shared__ bool is_last;
    __shared__ double dots[dot_count];
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) is_last = atomicAdd(&state->finished_blocks, 1ull) % gridDim.x == gridDim.x - 1;
    __syncthreads();
    if (!is_last) return;
    __threadfence();
    if (const int dot = threadIdx.x / warp_size, lane = lane_index(); dot < dot_count) {
        Total total{};
        total.join_parts(part_of(parts, dot, 0));
        if (lane < 8) totals[8 * dot + lane] = lane < 4 ? total.carries.word(lane) : total.rests.word(lane - 4);
        if (lane == 0) dots[dot] = total.value();
    }
    __syncthreads();
    if (threadIdx.x == 0) state->scalars.advance(dots[r_z], dots[z_az]);
}

// Sums the dot products from `first` on.
template <Dot first>
__device__ __forceinline__ void sum_dots(Offset length, const Scalar* r, const Scalar* z, const Scalar* az, Word* parts) {
    constexpr int count = dot_count - first;
    __shared__ BinnedSum of_warps[count][warps];
    BinnedSum sums[count] = {};
    Share{blockIdx.x, gridDim.x, length}.add_to(sums, [&](int list, Offset k) {
        const Scalar *left = first + list == z_az ? z : r, *right = first + list == r_r ? r : first + list == r_z ? z : az;
        return real_product(widen(load_constant(left + k)), widen(load_constant(right + k)));
    });
#pragma unroll
    for (int list = 0; list < count; ++list) store_block_sum(sums[list], of_warps[list], part_of(parts, first + list, blockIdx.x));
}

#define DOTS(name, blocks, first) \
    extern "C" __global__ void __launch_bounds__(block_size, blocks) \
        name(Offset length, const Scalar* r, const Scalar* z, const Scalar* az, Word* parts, State* state, Word* totals) { \
        sum_dots<first>(length, r, z, az, parts); \
        finish_dots(parts, state, totals); \
    }

DOTS(all_dots, 2, r_r)
DOTS(last_dot, 4, z_az)

// The items of each vector that a thread of the step has in flight.
constexpr int step_items = sizeof(Scalar) > 8 ? items_at_once / 2 : items_at_once;

template <bool has_diagonal>
__device__ __forceinline__ void take_step(Offset length, Recurrence scalars, const Scalar* az, const Scalar* diagonal, Scalar* p, Scalar* ap,
                                          Scalar* x, Scalar* r, Scalar* z, Word* parts) {
    constexpr Offset stride = block_size * step_items;
    const Scalar alpha(scalars.alpha), last_alpha(scalars.last_alpha), beta(scalars.beta);
    BinnedSum sums[2] = {};
    for (Offset first = blockIdx.x * stride + threadIdx.x; first < length; first += gridDim.x * stride) {
        struct {
            Scalar az, diagonal_or_z, p, ap, x, r;
        } old[step_items];
#pragma unroll
        for (int item = 0; item < step_items; ++item) {
            const Offset k = first + item * block_size < length ? first + item * block_size : first;
            old[item] = {az[k], (has_diagonal ? diagonal : z)[k], p[k], ap[k], x[k], r[k]};
        }
        double terms[2][step_items] = {};
#pragma unroll
        for (int item = 0; item < step_items; ++item) {
            const Offset k = first + item * block_size;
            if (k >= length) continue;
            const auto& was = old[item];
            const Scalar old_z = has_diagonal ? multiply(was.diagonal_or_z, was.r) : was.diagonal_or_z;
            const Scalar new_ap = add(was.az, multiply(beta, was.ap)), new_r = add(was.r, -multiply(alpha, new_ap));
            x[k] = add(was.x, multiply(last_alpha, was.p));
            p[k] = add(old_z, multiply(beta, was.p)), ap[k] = new_ap, r[k] = new_r;
            if constexpr (has_diagonal) {
                const Scalar new_z = z[k] = multiply(was.diagonal_or_z, new_r);
                terms[r_r][item] = real_product(widen(new_r), widen(new_r));
                terms[r_z][item] = real_product(widen(new_r), widen(new_z));
            }
        }
        if constexpr (has_diagonal) sums[r_r].add_terms(terms[r_r]), sums[r_z].add_terms(terms[r_z]);
    }
    if constexpr (has_diagonal) {
        __shared__ BinnedSum of_warps[2][warps];
        store_block_sum(sums[r_r], of_warps[r_r], part_of(parts, r_r, blockIdx.x));
        store_block_sum(sums[r_z], of_warps[r_z], part_of(parts, r_z, blockIdx.x));
    }
}

// The scalars are those `given` if `kept` is null.
#define STEP(name, has_diagonal) \
    extern "C" __global__ void __launch_bounds__(block_size, 2) \
        name(Offset length, Recurrence given, const Recurrence* kept, const Scalar* az, const Scalar* diagonal, Scalar* p, Scalar* ap, \
             Scalar* x, Scalar* r, Scalar* z, Word* parts) { \
        if (kept) given = *kept; \
        take_step<has_diagonal>(length, given, az, diagonal, p, ap, x, r, z, parts); \
    }

STEP(plain_step, false)
STEP(step_with_diagonal, true)
