// The values of the rows that one warp owns. They are summed in shared memory if they fit there,
// and then written out in pieces as long as can be.
#pragma once

#include "assembly/cells.cuh"

#ifndef PLAN_ALL_TILES_FIT
#define PLAN_ALL_TILES_FIT false
#endif

// See Rust's `TileRoom`.
struct TileRoom {
    unsigned entries, bytes_per_warp;

    // The calling warp's part of the block's dynamic shared memory.
    __device__ __forceinline__ unsigned char* of_warp() const {
        extern __shared__ Offset shared_words[];
        return reinterpret_cast<unsigned char*>(shared_words) + threadIdx.x / warp_size * bytes_per_warp;
    }
};

// Each group of `lanes` threads has a span of its own. Without a tour, the spans adjoin. The whole
// warp must make and finish a tile.
template <int lanes>
class Tile {
  public:
    __device__ __forceinline__ Tile(Scalar* values, Span own, void* shared, unsigned capacity, bool adds)
        : values_(values), shared_(static_cast<Scalar*>(shared)), own_(own) {
        const Offset length = own.end - own.start;
        const Offset end = is_toured ? running_sum_lanes(lane() % lanes == 0 ? length : 0) : own.end - from_lane<warp_size>(own.start, 0);
        before_ = end - length;
        size_ = from_lane<warp_size>(end, warp_size - 1);
        fits_ = PLAN_ALL_TILES_FIT || size_ <= capacity;
        if (!fits_) {
            for (Offset k = own.start + lane() % lanes; k < own.end && !adds; k += lanes) values[k] = 0;
        } else if (adds) {
            for_each([](Scalar& sum, const Scalar* stored) { sum = *stored; });
        } else {
            for (unsigned k = lane(); k < unsigned(size_); k += warp_size) shared_[k] = 0;
        }
        __syncwarp();
    }

    __device__ __forceinline__ bool fits() const { return fits_; }

    // The sums of this group's span. Knowing that they are shared gives faster code.
    __device__ __forceinline__ Scalar* shared_sums() const { return shared_ + unsigned(before_); }
    __device__ __forceinline__ Scalar* sums() const { return fits_ ? shared_sums() : values_ + own_.start; }

    __device__ __forceinline__ void finish() const {
        __syncwarp();
        if (fits_) for_each([](const Scalar& sum, Scalar* stored) { store_once(stored, sum); });
    }

  private:
    __device__ __forceinline__ static unsigned lane() { return threadIdx.x % warp_size; }

    // Calls `use(sum, stored)` for this thread's share of a tile that fits.
    template <class Use>
    __device__ __forceinline__ void for_each(Use use) const {
        if (!is_toured) {
            Scalar* stored = values_ + (own_.start - before_);
            for (unsigned k = lane(); k < unsigned(size_); k += warp_size) use(shared_[k], stored + k);
            return;
        }
        // Half a warp writes a span, which for the short rows of a tour is one step or two.
        constexpr int half = warp_size / 2;
        for (int first = 0; first < half; first += lanes) {
            Scalar *sums = shared_ + from_lane<half>(unsigned(before_), first), *stored = values_ + from_lane<half>(own_.start, first);
            const unsigned length = from_lane<half>(unsigned(own_.end - own_.start), first);
            for (unsigned k = lane() % half; k < length; k += half) use(sums[k], stored + k);
        }
    }

    Scalar *const values_, *const shared_;
    const Span own_;
    // The values of the tile before this group's span, and in all.
    Offset before_, size_;
    bool fits_;
};
