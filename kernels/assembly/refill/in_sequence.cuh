// Summing any rows from stored cell matrices. The whole warp reads the members of its rows one
// after the other, 32 values to a load, so it is kept busy however much rows and cells differ.
#pragma once

#include "assembly/refill/source.cuh"
#include "assembly/refill/tile.cuh"

// All that the lanes need of one member. A warp keeps a *batch* of 32 in shared memory.
struct alignas(16) Member {
    const Scalar* values;
    const unsigned char* slots;
    // Where its row starts in the tile, and the length of each of its scalar rows there.
    LocalOrdinal before, length;
    // In scalars. Zero if there is nothing to add.
    LocalOrdinal width;
};
static_assert(sizeof(Member) == 16 + 4 * sizeof(LocalOrdinal));

// A value on its way from memory.
struct Term {
    Scalar value;
    // It goes to `base + slot * block` in the tile.
    LocalOrdinal base, slot;
    bool is_wide;
    // Lanes that may meet in an entry add in different turns.
    unsigned turn;

    __device__ __forceinline__ void load(const Member& member, LocalOrdinal index) {
        LocalOrdinal row = 0, column = index;
#pragma unroll
        for (unsigned k = 1; k < block; ++k) {
            if (column >= member.width) column -= member.width, ++row;
        }
        if (column >= member.width) return;
        value = load_constant(member.values + index);
        is_wide = member.length > longest_narrow_row * block;
        if (is_wide) slot = load_constant(reinterpret_cast<const LocalOrdinal*>(member.slots) + column / block);
        else slot = load_constant(member.slots + column / block);
        base = member.before + row * member.length + column % block;
    }

    __device__ __forceinline__ bool is_skipped() const { return slot == (is_wide ? local_skip : narrow_skip); }
};

// Adds `count` members, as if each had `size` values. The values of one member go to different
// entries unless `has_repeats`, so the members in a load take a turn each.
template <unsigned ahead>
__device__ __forceinline__ void add_batch(const Member* batch, unsigned count, LocalOrdinal size, bool has_repeats, Scalar* sums) {
    const LocalOrdinal common_factor = lesser<LocalOrdinal>(size & -size, warp_size);
    const unsigned turns = has_repeats ? warp_size : size >= warp_size ? 1 + (common_factor < warp_size) : (size - common_factor + warp_size - 1) / size + 1;
    const unsigned members_per_load = warp_size / size, rest_of_load = warp_size % size;
    unsigned member = lane_index() / size, first_member = 0;
    LocalOrdinal index = lane_index() % size, first_index = 0;
    const auto advance = [&](unsigned& member, LocalOrdinal& index) {
        member += members_per_load, index += rest_of_load;
        if (index >= size) index -= size, ++member;
    };
    while (first_member < count) {
        Term terms[ahead];
        unsigned loads = 0;
#pragma unroll
        for (unsigned step = 0; step < ahead; ++step) {
            terms[step] = {Scalar(0), 0, narrow_skip, false, has_repeats ? lane_index() : member - first_member};
            if (member < count) terms[step].load(batch[member], index);
            loads += first_member < count;
            advance(member, index), advance(first_member, first_index);
        }
#pragma unroll
        for (unsigned step = 0; step < ahead; ++step) {
            if (step >= loads) break;
            const Term& term = terms[step];
            const unsigned own_turn = term.is_skipped() ? warp_size : term.turn;
            Scalar* sum = sums + (term.base + term.slot * block);
#pragma unroll 1
            for (unsigned turn = 0; turn < turns; ++turn) {
                if (turn == own_turn) *sum = add(*sum, term.value);
                __syncwarp();
            }
        }
    }
}

// Sums the rows of a tile. Each lane has one `row`.
template <unsigned ahead>
__device__ __forceinline__ void sum_tile(const Plan& plan, const Source& source, const Row& row, unsigned first_lane, const Tile& tile,
                                         bool adds, Member* batch) {
    const unsigned lane = lane_index();
    const bool has_repeats = __any_sync(whole_warp, tile.has_lane(lane) && row.has_repeats);
    const LocalOrdinal end = from_lane<warp_size>(row.end, tile.end_lane() - 1);
    LocalOrdinal first = from_lane<warp_size>(row.start, first_lane);
    // A batch ahead, since all other loads wait for it.
    LocalOrdinal next = lane < end - first ? plan.members[first + lane] : 0;
    tile.start(adds);
    // The slots that the last row of the last batch has used.
    Offset carried = 0;
    for (unsigned count; (count = unsigned(lesser<LocalOrdinal>(end - first, warp_size))) > 0; first += count) {
        const CellRow at = lane < count ? plan.shape.locate(next) : CellRow{};
        if (lane < end - first - count) next = plan.members[first + count + lane];

        const unsigned owner = first_lane_above(row.end, first + lane);
        const LocalOrdinal row_start = from_lane<warp_size>(row.start, owner), length = from_lane<warp_size>(row.length, owner);
        Offset position = Offset(first + lane - row_start) * cell_width;
        if (!is_uniform) {
            const Offset in_batch = running_sum_lanes(Offset(at.width)) - at.width;
            const Offset before_row = from_lane<warp_size>(in_batch, unsigned(row_start - first) % warp_size);
            position = row_start < first ? carried + in_batch : in_batch - before_row;
            carried = from_lane<warp_size>(position + at.width, warp_size - 1);
        }
        const Offset slot_size = length > longest_narrow_row * block ? sizeof(LocalOrdinal) : 1;
        const Offset found = source.find_matrix_row(at);
        const LocalOrdinal width = is_window && found == outside_window ? 0 : at.width * block;
        batch[lane] = {source.values + found, plan.slots + from_lane<warp_size>(row.first_slot, owner) + position * slot_size,
                       from_lane<warp_size>(tile.before(), owner), length, width};
        __syncwarp();
        if (__any_sync(whole_warp, width > 0)) {
            add_batch<ahead>(batch, count, (is_uniform ? cell_width * block : max_lanes(width)) * block, has_repeats, tile.sums());
        }
    }
    tile.finish();
}

// Sums the calling warp's rows, in as many tiles as they need. It makes `ahead` loads before it
// adds the first.
template <unsigned ahead>
__device__ __forceinline__ void sum_rows_in_sequence(const Plan& plan, const Source& source, Scalar* values, Tiling tiling, bool adds) {
    const unsigned rows = tiling.rows_per_warp;
    const Row row = plan.row(tiling.first_row() + lesser(lane_index(), rows), lane_index() < rows);
    if (adds && !__any_sync(whole_warp, source.may_hold(plan, row, true))) return;
    for (unsigned first = 0; first < rows;) {
        const Tile tile(plan, values, row.span, 1, first, tiling, warp_size * sizeof(Member));
        sum_tile<ahead>(plan, source, row, first, tile, adds, reinterpret_cast<Member*>(tiling.shared()));
        first = tile.end_lane();
    }
}
