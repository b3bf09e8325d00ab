// The columns of each row: the union of its cells'. One pass counts them, and a second writes
// them. Most rows are hashed in shared memory; those that overflow it are sorted in global memory.
#include "cells.cuh"

#ifndef TABLE
#define TABLE 64
#define LANES 8
#endif

// The program is compiled for the first set, which the short kernels also take by value.
struct Sets {
    const CellSet* all;
    Offset count, rows;
};

// `LANES` threads own a row and its table. All of the warp's must come here.
class ShortRow {
  public:
    __device__ __forceinline__ ShortRow(const CellSet& first, const Sets& sets) : row(thread_index() / LANES) {
        __shared__ LocalOrdinal tables[block_size / LANES][TABLE + LANES];
        table = tables[threadIdx.x / LANES];
        for (int slot = lane; slot < TABLE; slot += LANES) table[slot] = local_skip;
        __syncwarp();
        const auto insert = [&](Offset, LocalOrdinal column) { this->insert(column); };
        if (row < sets.rows) {
            first.for_contributions<LANES, true>(row, insert);
            for (Offset set = 1; set < sets.count; ++set) sets.all[set].for_contributions<LANES, false>(row, insert);
        }
        __syncwarp();
        is_long = votes(is_long) != 0;
    }

    // Moves the columns to the front of the table, and returns their number.
    __device__ __forceinline__ int compact() {
        int count = 0;
        for (int slot = lane; slot < TABLE; slot += LANES) {
            const LocalOrdinal column = table[slot];
            const unsigned filled = votes(column != local_skip);
            __syncwarp();
            if (column != local_skip) table[count + __popc(filled & ((1u << lane) - 1))] = column;
            count += __popc(filled);
        }
        __syncwarp();
        return count;
    }

    const Offset row;
    const int lane = threadIdx.x % LANES;
    LocalOrdinal* table;
    int inserted = 0;
    Offset contributions = 0;
    bool is_long = false;

  private:
    __device__ __forceinline__ void insert(LocalOrdinal column) {
        ++contributions;
        if (column >= absent || is_long) return;
        unsigned slot = __umulhi(unsigned(column) * 0x9E3779B9u, TABLE);
        for (int probes = 0; probes < TABLE; ++probes, slot = (slot + 1) % TABLE) {
            const LocalOrdinal found = atomicCAS(table + slot, local_skip, column);
            inserted += found == local_skip;
            if (found == local_skip || found == column) return;
        }
        is_long = true;
    }

    // The ballot of this row's lanes.
    __device__ __forceinline__ static unsigned votes(bool vote) {
        return __ballot_sync(whole_warp, vote) >> (threadIdx.x % warp_size / LANES * LANES) & (whole_warp >> (warp_size - LANES));
    }
};

// `long_sizes` are the number of long rows, and the most contributions that one has.
extern "C" __global__ void count_short(CellSet first, Sets sets, Offset* lengths, LocalOrdinal* long_rows, Offset* long_sizes) {
    const ShortRow own(first, sets);
    const int length = sum_lanes<LANES>(own.inserted);
    const Offset contributions = sum_lanes<LANES>(own.contributions);
    if (own.row >= sets.rows || own.lane > 0) return;
    lengths[own.row] = length;
    if (!own.is_long) return;
    long_rows[atomicAdd(long_sizes, Offset(1))] = LocalOrdinal(own.row);
    atomicMax(long_sizes + 1, contributions);
}

// Each column goes to the place given by the number of smaller ones.
extern "C" __global__ void write_short(CellSet first, Sets sets, const Offset* offsets, LocalOrdinal* columns) {
    ShortRow own(first, sets);
    const int length = own.compact();
    if (own.row >= sets.rows || own.is_long) return;
    LocalOrdinal* sorted = columns + offsets[own.row];
    for (int k = own.lane; k < length; k += LANES) {
        const LocalOrdinal column = own.table[k];
        int smaller = 0;
        for (int other = 0; other < length; ++other) smaller += own.table[other] < column;
        sorted[smaller] = column;
    }
}

// Copies a row's columns, with repeats, and returns their number. The whole block must call it.
__device__ Offset collect(const Sets& sets, LocalOrdinal row, LocalOrdinal* collected) {
    __shared__ Offset count;
    __syncthreads();
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    for (const CellSet* set = sets.all; set < sets.all + sets.count; ++set) {
        const LocalOrdinal start = set->starts[row], members = set->starts[row + 1] - start;
        for (Offset member = threadIdx.x; member < members; member += block_size) {
            const CellRow at = set->shape.locate<false>(set->members[start + member]);
            LocalOrdinal* place = collected + atomicAdd(&count, Offset(at.width));
            for (LocalOrdinal j = 0; j < at.width; ++j) place[j] = set->columns[at.first_column + j];
        }
    }
    __syncthreads();
    return count;
}

// Counts the distinct columns among sorted ones, and copies them unless `distinct` is null. The
// whole block must call it.
__device__ Offset drop_repeats(const LocalOrdinal* sorted, Offset count, LocalOrdinal* distinct) {
    __shared__ int of_warps[block_size / warp_size];
    Offset total = 0;
    for (Offset k = threadIdx.x; k - threadIdx.x < count; k += block_size) {
        const bool is_new = k < count && sorted[k] < absent && (k == 0 || sorted[k] != sorted[k - 1]);
        const int in_warp = running_sum_lanes(int(is_new));
        if (threadIdx.x % warp_size == warp_size - 1) of_warps[threadIdx.x / warp_size] = in_warp;
        __syncthreads();
        for (int warp = 0; warp < block_size / warp_size; ++warp) {
            if (distinct && is_new && warp == threadIdx.x / warp_size) distinct[total + in_warp - 1] = sorted[k];
            total += of_warps[warp];
        }
        __syncthreads();
    }
    return total;
}

// The blocks take the long rows in turn. Without `columns`, this sets the rows' lengths.
extern "C" __global__ void unite_long(Sets sets, const LocalOrdinal* long_rows, Offset long_count, LocalOrdinal* scratch,
                                      Offset longest, Offset* offsets, LocalOrdinal* columns) {
    LocalOrdinal* collected = scratch + blockIdx.x * longest;
    for (Offset k = blockIdx.x; k < long_count; k += gridDim.x) {
        const LocalOrdinal row = long_rows[k];
        const Offset count = collect(sets, row, collected);
        sort_in_block(collected, count, [](LocalOrdinal a, LocalOrdinal b) { return a < b; });
        const Offset length = drop_repeats(collected, count, columns ? columns + offsets[row] : nullptr);
        if (!columns && threadIdx.x == 0) offsets[row] = length;
    }
}
