// Making the plan: the one search for each contribution's place in its row.
#include "assembly/cells.cuh"

// Rows of up to this many nodes, a power of two, are searched in shared memory.
#ifndef COPIED
#define COPIED 32
#endif

constexpr int lanes_per_row = 8;

// The nodes of a row, where a few lanes can search them. All of the warp's must make one.
class SearchedRow {
  public:
    __device__ __forceinline__ SearchedRow(const LocalOrdinal* columns, LocalOrdinal length) : length(length), columns_(columns) {
        // The padding spreads the rows over the banks.
        __shared__ LocalOrdinal copies[block_size / lanes_per_row][COPIED + 1];
        copy_ = copies[threadIdx.x / lanes_per_row];
        for (unsigned k = threadIdx.x % lanes_per_row; k < COPIED; k += lanes_per_row) copy_[k] = k < length ? columns[k * block] / block : local_skip;
        __syncwarp();
    }

    const LocalOrdinal length;

    // The place of a node, or `length`.
    __device__ __forceinline__ LocalOrdinal find(LocalOrdinal node) const {
        if (length > COPIED) return bisect_in_place(node);
        const LocalOrdinal* low = copy_;
#pragma unroll
        for (unsigned half = COPIED / 2; half > 0; half /= 2) {
            if (low[half] <= node) low += half;
        }
        return *low == node ? LocalOrdinal(low - copy_) : length;
    }

  private:
    __device__ LocalOrdinal bisect_in_place(LocalOrdinal node) const {
        LocalOrdinal low = 0;
        for (LocalOrdinal span = length; span > 1; span -= span / 2) {
            if (columns_[(low + span / 2) * block] / block <= node) low += span / 2;
        }
        return columns_[low * block] / block == node ? low : length;
    }

    const LocalOrdinal* columns_;
    LocalOrdinal* copy_;
};

// A few lanes own a stop. `first_incomplete` is raised to the complement of the least row that
// lacks a column.
extern "C" __global__ void find_slots(Plan plan, const LocalOrdinal* __restrict__ cell_columns,
                                      const LocalOrdinal* __restrict__ columns, Offset* first_incomplete) {
    const CellSet set{plan, cell_columns};
    const Offset stop = lesser(thread_index() / lanes_per_row, plan.rows - 1), row = plan.row_at(stop);
    prefetch(set.members + set.starts[stop]);
    const SearchedRow present(columns + plan.offsets[row * block], plan.length(stop) / block);
    if (stop != thread_index() / lanes_per_row) return;
    const bool is_wide = plan.is_wide(stop);
    unsigned char* slots = plan.slots_of(stop);
    bool is_complete = true;
    constexpr int size = run_length<lanes_per_row>;
    set.for_contributions<lanes_per_row, true>(stop, [&](Offset position, Run<size> run) {
        unsigned narrow = 0;
#pragma unroll
        for (int k = 0; k < size; ++k) {
            const LocalOrdinal found = present.find(run.columns[k]), slot = run.columns[k] == local_skip ? local_skip : found;
            is_complete &= slot != present.length;
            if (is_wide) reinterpret_cast<LocalOrdinal*>(slots)[position + k] = slot;
            narrow |= unsigned(slot & 0xFF) << 8 * k;
        }
        if (is_wide) return;
        if (size == 4) *reinterpret_cast<unsigned*>(slots + position) = narrow;
        else slots[position] = narrow;
    });
    if (!is_complete) raise_to(first_incomplete, ~row);
}
