// The pattern of a product of two matrices. Without `columns` a kernel stores each row's length in
// `offsets`; with them, it stores the row's columns at its offset.
#include "rows/product/terms.cuh"

// The logarithms of the lanes that own a row, of those among them that share a term, and of the
// slots of the row's table.
struct Bits {
    unsigned lanes, sharing, slots;
};

constexpr unsigned lanes_per_copied_row = 8;

// While it counts, a kernel lists the rows that do not fit their tables. It may also stage the others,
// with room for the longest that would fit.
struct Output {
    LocalOrdinal *staged, *columns, *overflowed;
    Offset* overflow_count;
};

// Calls `use` for this lane's share of the columns that a row's terms have, until it returns false.
template <class Use>
__device__ __forceinline__ void visit_columns(const Terms& terms, Offset row, unsigned lane, unsigned lanes, unsigned sharing_bits, Use use) {
    const unsigned sharing = 1u << sharing_bits;
    const Offset end = terms.middles.offsets[row + 1];
    for (Offset term = terms.middles.offsets[row] + (lane >> sharing_bits); term < end; term += lanes >> sharing_bits) {
        const Offset middle = terms.middles.columns[term];
        const LocalOrdinal* columns = terms.right.columns + terms.right.offsets[middle];
        const LocalOrdinal* last = terms.right.columns + terms.right.offsets[middle + 1];
        for (columns += lane & (sharing - 1); columns < last; columns += sharing) {
            if (!use(load_constant(columns))) return;
        }
    }
}

// Returns false if the table is full.
__device__ __forceinline__ bool insert(LocalOrdinal* table, unsigned slot_bits, LocalOrdinal column) {
    const unsigned home = unsigned(column) * 0x9E3779B1u >> (32 - slot_bits);
    unsigned slot = home;
    do {
        LocalOrdinal held = *const_cast<volatile LocalOrdinal*>(table + slot);
        if (held == column) return true;
        if (held == local_skip) held = atomicCAS(table + slot, local_skip, column);
        if (held == local_skip || held == column) return true;
        slot = (slot + 1) & ((1u << slot_bits) - 1);
    } while (slot != home);
    return false;
}

// A team of lanes owns a row, and a hash table in shared memory. A row that would fill more than
// three quarters of it is left to the next kernel.
extern "C" __global__ void __launch_bounds__(threads)
    unite_hashed(Terms terms, const LocalOrdinal* listed, Offset count, Bits bits, Offset* offsets, Output output) {
    const unsigned lanes = 1u << bits.lanes, lane = threadIdx.x & (lanes - 1), slots = 1u << bits.slots, limit = slots / 4 * 3;
    const unsigned team = whole_warp >> (warp_size - lanes) << (lane_index() - lane), lanes_before = (1u << lane_index()) - 1;
    LocalOrdinal* table = dynamic_shared<LocalOrdinal>() + (threadIdx.x >> bits.lanes << bits.slots);
    const Offset position = thread_index() >> bits.lanes, row = position < count && listed ? listed[position] : position;
    const bool has_row = position < count && (!output.columns || offsets[row + 1] - offsets[row] <= limit);

    for (unsigned slot = lane; slot < slots; slot += lanes) table[slot] = local_skip;
    __syncwarp();
    if (has_row) visit_columns(terms, row, lane, lanes, bits.sharing, [&](LocalOrdinal column) { return insert(table, bits.slots, column); });
    __syncwarp();

    // The columns move to the front of the table.
    unsigned length = 0;
    for (unsigned slot = lane; slot < slots; slot += lanes) {
        const LocalOrdinal column = table[slot];
        const unsigned holders = __ballot_sync(whole_warp, column != local_skip) & team;
        __syncwarp();
        if (column != local_skip) table[length + __popc(holders & lanes_before)] = column;
        length += __popc(holders);
    }
    __syncwarp();
    if (!has_row) return;
    if (length > limit) {
        if (lane == 0) output.overflowed[atomicAdd(output.overflow_count, Offset(1))] = LocalOrdinal(row);
        return;
    }
    if (!output.columns && lane == 0) offsets[row] = length;
    if (!output.columns && !output.staged) return;
    LocalOrdinal* sorted = output.columns ? output.columns + offsets[row] : output.staged + row * limit;
    for (unsigned k = lane; k < length; k += lanes) {
        const LocalOrdinal column = table[k];
        unsigned smaller = 0;
        for (unsigned other = 0; other < length; ++other) smaller += table[other] < column;
        sorted[smaller] = column;
    }
}

// A few lanes own a row. The whole pattern has `before` entries ahead of these rows.
extern "C" __global__ void copy_staged(const LocalOrdinal* __restrict__ staged, Offset limit, const Offset* offsets, Offset rows, Offset before,
                                       Offset* ends, LocalOrdinal* __restrict__ columns) {
    const Offset row = thread_index() / lanes_per_copied_row, lane = threadIdx.x % lanes_per_copied_row;
    if (row >= rows) return;
    const Offset start = offsets[row], length = offsets[row + 1] - start;
    if (lane == 0) ends[row] = before + start + length;
    for (Offset k = lane; k < length && length <= limit; k += lanes_per_copied_row) columns[start + k] = staged[row * limit + k];
}

// The blocks share the listed rows round-robin. Each has a bit for every column, in `words` words.
extern "C" __global__ void unite_marked(Terms terms, const LocalOrdinal* listed, Offset count, unsigned* all_marks, Offset words, Offset* offsets,
                                        LocalOrdinal* columns) {
    constexpr unsigned word_bits = 32, sharing_bits = 4;
    __shared__ LocalOrdinal counts[block_size];
    volatile unsigned* marks = all_marks + blockIdx.x * words;
    const Offset share = (words + block_size - 1) / block_size, first = lesser(threadIdx.x * share, words), end = lesser(first + share, words);
    for (Offset position = blockIdx.x; position < count; position += gridDim.x) {
        const Offset row = listed[position];
        for (Offset word = threadIdx.x; word < words; word += block_size) marks[word] = 0;
        __syncthreads();
        visit_columns(terms, row, threadIdx.x, block_size, sharing_bits, [&](LocalOrdinal column) {
            const unsigned bit = 1u << column % word_bits;
            if (!(marks[column / word_bits] & bit)) atomicOr(const_cast<unsigned*>(marks) + column / word_bits, bit);
            return true;
        });
        __syncthreads();
        LocalOrdinal own = 0, before = 0;
        for (Offset word = first; word < end; ++word) own += __popc(marks[word]);
        counts[threadIdx.x] = own;
        __syncthreads();
        for (unsigned other = 0; other < threadIdx.x; ++other) before += counts[other];
        if (!columns && threadIdx.x == block_size - 1) offsets[row] = before + own;
        for (Offset word = first; columns && word < end; ++word) {
            for (unsigned rest = marks[word]; rest; rest &= rest - 1) columns[offsets[row] + before++] = LocalOrdinal(word * word_bits + __ffs(rest) - 1);
        }
        __syncthreads();
    }
}
