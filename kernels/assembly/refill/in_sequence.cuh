// Summing any rows from stored cell matrices. The whole warp reads the members of its rows one
// after the other, so it is kept busy however much the rows differ in length.
#pragma once

#include "assembly/refill/source.cuh"
#include "assembly/refill/tile.cuh"

// All that the lanes need of one member. A warp keeps a *batch* of them in shared memory.
struct alignas(16) Member {
    const Scalar* values;
    const unsigned char* slots;
    // Where its row starts in the tile, and the length of each of its scalar rows there.
    LocalOrdinal before, length;
    // In scalars. Zero if there is nothing to add.
    LocalOrdinal width;
};
static_assert(sizeof(Member) == 16 + 4 * sizeof(LocalOrdinal));

// One load of the warp takes several usual members, or a part of one.
constexpr unsigned members_per_load = greater(warp_size / greater(values_per_member, 1u), 1u);
constexpr unsigned loads_per_member = (values_per_member + warp_size - 1) / warp_size;
constexpr bool can_load_ahead = 1 <= loads_per_member && loads_per_member <= 8;

// The loads of a *round* are all made before the first is added. Their values and slots take about
// this many registers.
constexpr bool is_wide_member = values_per_member >= 64;
constexpr unsigned registers_per_round = is_wide_member ? 36 : 24;
constexpr unsigned steps_per_round = lesser<unsigned>(
    greater<unsigned>(registers_per_round / (greater(loads_per_member, 1u) * (sizeof(Scalar) / 4 + 1)), 1), warp_size / members_per_load);
constexpr unsigned members_per_round = steps_per_round * members_per_load;
constexpr unsigned members_per_batch = warp_size / members_per_round * members_per_round;

// Adds each lane's value, unless it is not due. Lanes that meet in a sum add in their order. There is
// always one turn, since its barrier also parts the reads of a batch from the writes of the next.
__device__ __forceinline__ void add_in_lane_order(Scalar* sums, LocalOrdinal place, Scalar value, bool is_due) {
    const unsigned same = __match_any_sync(whole_warp, is_due ? place : local_skip);
    const unsigned own_turn = __popc(same & ((1u << lane_index()) - 1));
    for (unsigned turn = 0; turn == 0 || __any_sync(whole_warp, is_due && own_turn >= turn); ++turn) {
        if (is_due && own_turn == turn) sums[place] = add(sums[place], value);
        __syncwarp();
    }
}

// Adds members of up to the usual width to a tile in shared memory. A member's values go to
// different entries unless `has_repeats`, so the members of one load take a turn each.
template <class Slot, bool has_repeats>
__device__ __forceinline__ void add_usual_members(const Member* batch, unsigned count, Scalar* sums) {
    constexpr Slot skip = Slot(~Slot(0));
    constexpr unsigned steps = has_repeats ? 1 : steps_per_round;
    constexpr unsigned loads = greater(loads_per_member, 1u), size = greater(values_per_member, 1u), across = greater(row_width, 1u);
    const bool has_member = loads > 1 || lane_index() < members_per_load * size;
    const unsigned own_turn = members_per_load > 1 && has_member ? lane_index() / size : 0;
    const auto index = [&](unsigned load) { return lane_index() - own_turn * size + load * warp_size; };
    const auto row = [&](unsigned load) { return block > 1 ? index(load) / across : 0; };
    const auto column = [&](unsigned load) { return index(load) - row(load) * across; };

    for (const Member* round = batch + own_turn; round - own_turn < batch + count; round += steps * members_per_load) {
        Scalar values[steps][loads];
        LocalOrdinal slots[steps][loads];
#pragma unroll
        for (unsigned step = 0; step < steps; ++step) {
            const Member member = round[step * members_per_load];
#pragma unroll
            for (unsigned load = 0; load < loads; ++load) {
                const bool is_due = index(load) < size && column(load) < member.width;
                const LocalOrdinal place = is_uniform ? index(load) : row(load) * member.width + column(load);
                values[step][load] = is_due ? load_constant(member.values + place) : Scalar(0);
                slots[step][load] = is_due ? load_constant(reinterpret_cast<const Slot*>(member.slots) + column(load) / block) : skip;
            }
        }
#pragma unroll
        for (unsigned step = 0; step < steps; ++step) {
            const LocalOrdinal before = round[step * members_per_load].before, length = round[step * members_per_load].length;
            const auto place = [&](unsigned load) { return unsigned(before + row(load) * length + slots[step][load] * block + column(load) % block); };
#pragma unroll
            for (unsigned load = 0; has_repeats && load < loads; ++load) add_in_lane_order(sums, place(load), values[step][load], slots[step][load] != skip);
#pragma unroll
            for (unsigned turn = 0; !has_repeats && turn < members_per_load; ++turn) {
                Scalar held[loads];
#pragma unroll
                for (unsigned load = 0; load < loads; ++load) {
                    if (turn == own_turn && slots[step][load] != skip) held[load] = sums[place(load)];
                }
#pragma unroll
                for (unsigned load = 0; load < loads; ++load) {
                    if (turn == own_turn && slots[step][load] != skip) sums[place(load)] = add(held[load], values[step][load]);
                }
                __syncwarp();
            }
        }
    }
}

// Adds members of any width to any tile.
__device__ __forceinline__ void add_any_members(const Member* batch, unsigned count, bool is_wide, bool has_repeats, Scalar* sums) {
#pragma unroll 1
    for (const Member* member = batch; member < batch + count; ++member) {
#pragma unroll 1
        for (Offset first = 0; first < Offset(member->width) * block; first += warp_size) {
            const LocalOrdinal index = LocalOrdinal(first) + lane_index(), row = block > 1 ? index / member->width : 0, column = index - row * member->width;
            const bool exists = row < block && column < member->width;
            const Scalar value = exists ? member->values[index] : Scalar(0);
            const LocalOrdinal slot = exists ? read_slot(member->slots, is_wide, column / block) : local_skip;
            const LocalOrdinal place = member->before + row * member->length + slot * block + column % block;
            if (has_repeats) add_in_lane_order(sums, place, value, slot != local_skip);
            else if (slot != local_skip) sums[place] = add(sums[place], value);
        }
        __syncwarp();
    }
}

// Sums the rows of a tile, whose slots are all wide or all narrow. Each lane has one `row`.
__device__ __forceinline__ void sum_tile(const Plan& plan, const Source& source, const Row& row, unsigned first_lane, const Tile& tile,
                                         bool is_wide, bool adds, Member* batch) {
    const unsigned lane = lane_index();
    const bool has_repeats = __any_sync(whole_warp, tile.has_lane(lane) && row.has_repeats);
    const LocalOrdinal end = from_lane<warp_size>(row.end, tile.end_lane() - 1);
    LocalOrdinal first = from_lane<warp_size>(row.start, first_lane);
    // A batch ahead, since all other loads wait for it.
    LocalOrdinal next = lane < end - first ? plan.members[first + lane] : 0;
    tile.start(adds);
    // The slots that the last row of the last batch has used.
    Offset carried = 0;
    for (unsigned count; (count = unsigned(lesser<LocalOrdinal>(end - first, members_per_batch))) > 0; first += count) {
        const CellRow at = lane < count ? plan.shape.locate(next) : CellRow{};
        if (lane < end - first - count) next = plan.members[first + count + lane];

        const unsigned owner = first_lane_above(row.end, first + lane);
        const LocalOrdinal row_start = from_lane<warp_size>(row.start, owner);
        Offset position = Offset(first + lane - row_start) * cell_width;
        if (!is_uniform) {
            const Offset slots = slot_count(at.width, cell_width), in_batch = running_sum_lanes(slots) - slots;
            const Offset before_row = from_lane<warp_size>(in_batch, unsigned(row_start - first) % warp_size);
            position = row_start < first ? carried + in_batch : in_batch - before_row;
            carried = from_lane<warp_size>(position + slots, count - 1);
        }
        const Offset found = source.find_matrix_row(at);
        const LocalOrdinal width = is_window && found == outside_window ? 0 : at.width * block;
        batch[lane] = {source.values + found, plan.slots + from_lane<warp_size>(row.first_slot, owner) + position * (is_wide ? sizeof(LocalOrdinal) : 1),
                       from_lane<warp_size>(tile.before(), owner), from_lane<warp_size>(row.length, owner), width};
        // The later rounds then wait only for the second-level cache.
        const bool is_later = lane >= members_per_round && width > 0;
        for (unsigned k = 0; !is_wide_member && is_later && k < lesser<LocalOrdinal>(width, row_width) * block; k += line_bytes / sizeof(Scalar)) {
            prefetch_to_second_level(source.values + found + k);
        }
        if (is_later) prefetch_to_second_level(batch[lane].slots);
        __syncwarp();
        if (is_window && !__any_sync(whole_warp, width > 0)) continue;

        if (!can_load_ahead || !tile.is_shared() || (is_wide && has_repeats) || (!is_uniform && __any_sync(whole_warp, width > row_width))) {
            add_any_members(batch, count, is_wide, has_repeats, tile.sums());
        } else if constexpr (can_load_ahead) {
            if (has_repeats) add_usual_members<unsigned char, true>(batch, count, tile.shared_sums());
            else if (is_wide) add_usual_members<LocalOrdinal, false>(batch, count, tile.shared_sums());
            else add_usual_members<unsigned char, false>(batch, count, tile.shared_sums());
        }
    }
    tile.finish();
}

// Sums a warp's rows from `first_row` on, in as many tiles as they need.
__device__ __forceinline__ void sum_rows_in_sequence(const Plan& plan, const Source& source, Scalar* values, Offset first_row, Tiling tiling,
                                                     bool adds) {
    const unsigned rows = tiling.rows_per_warp, lane = lane_index();
    const Row row = plan.row(first_row + lesser(lane, rows), lane < rows);
    if (adds && !__any_sync(whole_warp, source.may_hold(plan, row, true))) return;
    const unsigned wide_lanes = __ballot_sync(whole_warp, row.is_wide());
    for (unsigned first = 0; first < rows;) {
        const bool is_wide = wide_lanes >> first & 1;
        const unsigned other_kind = (is_wide ? ~wide_lanes : wide_lanes) >> first << first;
        const Tile tile(plan, values, row.span, 1, first, other_kind ? __ffs(other_kind) - 1 : warp_size, tiling, warp_size * sizeof(Member));
        sum_tile(plan, source, row, first, tile, is_wide, adds, reinterpret_cast<Member*>(tiling.shared()));
        first = tile.end_lane();
    }
}
