// A *tile* holds the values of the rows that a warp is summing. It lies in shared memory, and is
// then written to the matrix in pieces as long as can be.
#pragma once

#include "assembly/plan/plan.cuh"

// How the rows and the shared memory are divided among the warps; see Rust's `Tiling`.
struct Tiling {
    unsigned rows_per_warp, bytes_per_warp;

    __device__ __forceinline__ Offset first_row() const { return thread_index() / warp_size * rows_per_warp; }

    // The calling warp's part of the block's dynamic shared memory.
    __device__ __forceinline__ unsigned char* shared() const {
        extern __shared__ Four shared_memory[];
        return reinterpret_cast<unsigned char*>(shared_memory) + threadIdx.x / warp_size * bytes_per_warp;
    }
};
static_assert(sizeof(Tiling) == 8);

// Each group of `lanes` threads has a span of values. The tile takes as many groups from
// `first_lane` to `lane_limit` as fit the warp's shared memory after its first `reserved` bytes. If
// none fits, it takes one and leaves it in the matrix. The whole warp must make, start and finish a tile.
class Tile {
  public:
    __device__ __forceinline__ Tile(const Plan& plan, Scalar* values, Span own, unsigned lanes, unsigned first_lane,
                                    unsigned lane_limit, Tiling tiling, unsigned reserved)
        : values_(values), shared_(reinterpret_cast<Scalar*>(tiling.shared() + reserved)), own_(own), lanes_(lanes),
          first_lane_(first_lane), spans_adjoin_(!plan.matrix_rows) {
        const unsigned capacity = (tiling.bytes_per_warp - reserved) / sizeof(Scalar);
        const auto clamped = [&](Offset size) { return lane_index() < first_lane ? 0 : unsigned(lesser<Offset>(size, capacity + 1)); };
        const unsigned length = clamped(own.end - own.start);
        first_value_ = from_lane<warp_size>(own.start, first_lane);
        const unsigned end = spans_adjoin_ ? clamped(own.end - first_value_) : running_sum_lanes((lane_index() & (lanes - 1)) == 0 ? length : 0);
        const unsigned fitting = lesser<unsigned>(__popc(__ballot_sync(whole_warp, end <= capacity)), lane_limit);
        before_ = end - length;
        is_shared_ = fitting > first_lane;
        end_lane_ = is_shared_ ? fitting : first_lane + lanes;
        size_ = from_lane<warp_size>(end, end_lane_ - 1);
    }

    // Tells the compiler what the launch has made sure of.
    __device__ __forceinline__ void assume_all_fit() { is_shared_ = true, end_lane_ = warp_size; }

    __device__ __forceinline__ bool is_shared() const { return is_shared_; }
    __device__ __forceinline__ unsigned end_lane() const { return end_lane_; }
    __device__ __forceinline__ bool has_lane(unsigned lane) const { return first_lane_ <= lane && lane < end_lane_; }

    // The sums, and where this thread's span starts among them. Knowing that they are shared gives
    // faster code.
    __device__ __forceinline__ Scalar* sums() const { return is_shared_ ? shared_ : values_ + first_value_; }
    __device__ __forceinline__ Scalar* shared_sums() const { return shared_; }
    __device__ __forceinline__ unsigned before() const { return before_; }

    // Sets the sums to the matrix's values if `adds`, and else to zero.
    __device__ __forceinline__ void start(bool adds) const {
        if (!is_shared_) {
            const Offset end = from_lane<warp_size>(own_.end, first_lane_);
#pragma unroll 1
            for (Offset k = first_value_ + lane_index(); k < end && !adds; k += warp_size) values_[k] = 0;
        } else if (adds) {
            for_each([](Scalar& sum, const Scalar* stored) { sum = *stored; });
        } else {
            for (unsigned k = lane_index(); k < size_; k += warp_size) shared_[k] = 0;
        }
        __syncwarp();
    }

    __device__ __forceinline__ void finish() const {
        __syncwarp();
        if (is_shared_) for_each([](const Scalar& sum, Scalar* stored) { store_once(stored, sum); });
        __syncwarp();
    }

  private:
    // Calls `use(sum, stored)` for this thread's share of the values.
    template <class Use>
    __device__ __forceinline__ void for_each(Use use) const {
        if (spans_adjoin_) {
            for (unsigned k = lane_index(); k < size_; k += warp_size) use(shared_[k], values_ + first_value_ + k);
            return;
        }
        // Half a warp takes a span. Only short rows are reordered, so that is one step or two.
        constexpr unsigned half = warp_size / 2;
        const unsigned own_length = has_lane(lane_index()) ? unsigned(own_.end - own_.start) : 0;
        const unsigned last = 31 - __clz(__ballot_sync(whole_warp, own_length > 0) | 1);
        for (unsigned first = first_lane_; first <= last; first += 2 * lanes_) {
            const unsigned lane = first + lane_index() / half * lanes_, owner = lane % warp_size;
            Scalar *sums = shared_ + from_lane<warp_size>(before_, owner), *stored = values_ + from_lane<warp_size>(own_.start, owner);
            const unsigned length = from_lane<warp_size>(own_length, owner);
#pragma unroll 1
            for (unsigned k = lane_index() % half; k < length && lane <= last; k += half) use(sums[k], stored + k);
        }
    }

    Scalar *const values_, *const shared_;
    const Span own_;
    const unsigned lanes_, first_lane_;
    const bool spans_adjoin_;
    bool is_shared_;
    unsigned end_lane_, before_, size_;
    Offset first_value_;
};
