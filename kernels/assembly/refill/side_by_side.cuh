// Summing the usual rows from stored cell matrices: those with narrow slots, whose members all take
// `cell_width` slots and repeat no column. `lanes_per_row` threads own a row and walk its members, so
// a warp's rows advance side by side and no two lanes ever meet in an entry.
#pragma once

#include "assembly/refill/source.cuh"
#include "assembly/refill/tile.cuh"

// What each of a row's lanes loads of a member.
template <unsigned lanes>
constexpr unsigned values_of_lane = (values_per_member + lanes - 1) / lanes;

// The members to load before adding any, which the registers must hold.
template <unsigned lanes>
constexpr unsigned members_in_flight = values_of_lane<lanes> * sizeof(Scalar) <= 8 ? 8 : values_of_lane<lanes> * sizeof(Scalar) <= 32 ? 4 : 2;

// A member is staged as its cell row if that tells where its values are, and else as their offset,
// with its width in the top bits. One outside the window has no width.
constexpr unsigned offset_bits = 48;
constexpr bool stages_cell_rows = is_uniform && !is_window;
__device__ __forceinline__ auto staged_form(const Source& source, LocalOrdinal cell_row, const CellRow& at) {
    if constexpr (stages_cell_rows) {
        return cell_row;
    } else {
        const Offset found = source.find_matrix_row(at);
        return is_window && found == outside_window ? 0 : Offset(at.width * block) << offset_bits | found;
    }
}
using Staged = decltype(staged_form({}, 0, {}));

// A tile's part of the plan, copied to shared memory. Each row reading its own would take as many
// requests to the second-level cache as a quarter of the values do, and that cache is the limit.
struct Stage {
    Staged* members;
    unsigned* slot_words;
    // Slots may start and end within a word, and each row's may be padded.
    unsigned most_slot_bytes, bytes;

    // Rust's `stage_bytes` repeats these sizes.
    __device__ __forceinline__ Stage(unsigned char* shared, unsigned most_members)
        : members(reinterpret_cast<Staged*>(shared)), slot_words(reinterpret_cast<unsigned*>(members + most_members)),
          most_slot_bytes(most_members * cell_width + (cell_width % 8 == 0 || (cell_width % 4 == 0 && sizeof(LocalOrdinal) == 4) ? 0 : 64)),
          bytes((most_members * sizeof(Staged) + most_slot_bytes + 15) / 16 * 16) {}

    // Whether all members take the usual slots. The whole warp must call it. `slots` must be
    // aligned to a word.
    __device__ __forceinline__ bool load(const Plan& plan, const Source& source, const LocalOrdinal* __restrict__ from, unsigned count,
                                         const unsigned* __restrict__ slots, unsigned slot_bytes) const {
        // Enough for the tile of a regular mesh, so that all of its loads are under way at once.
        constexpr unsigned member_loads = cell_width <= 4 && block == 1 ? 6 : 2, slot_loads = lesser(member_loads * cell_width / 4 + (cell_width % 4 != 0), 8u);
        bool are_usual = true;
        for (unsigned k = lane_index(), word = k; k < count || 4 * word < slot_bytes; k += member_loads * warp_size, word += slot_loads * warp_size) {
            LocalOrdinal cell_rows[member_loads];
            unsigned words[slot_loads];
#pragma unroll
            for (unsigned i = 0; i < member_loads; ++i) cell_rows[i] = k + i * warp_size < count ? from[k + i * warp_size] : 0;
#pragma unroll
            for (unsigned i = 0; i < slot_loads; ++i) words[i] = 4 * (word + i * warp_size) < slot_bytes ? slots[word + i * warp_size] : 0;
#pragma unroll
            for (unsigned i = 0; i < member_loads; ++i) {
                if (k + i * warp_size >= count) continue;
                const CellRow at = plan.shape.locate(cell_rows[i]);
                are_usual &= slot_count(at.width, cell_width) == cell_width;
                members[k + i * warp_size] = staged_form(source, cell_rows[i], at);
            }
#pragma unroll
            for (unsigned i = 0; i < slot_loads; ++i) {
                if (4 * (word + i * warp_size) < slot_bytes) slot_words[word + i * warp_size] = words[i];
            }
        }
        return is_uniform || __all_sync(whole_warp, are_usual);
    }
};

// The next few members of a row, and their slots. The rows of a tile lie a regular distance apart
// in the stage, where reading them all at once meets the same banks. So if the slots come in whole
// words, each lane reads one member's and passes them round.
template <unsigned lanes_per_row>
class Ahead {
    static constexpr unsigned values_per_lane = values_of_lane<lanes_per_row>, members_ahead = members_in_flight<lanes_per_row>;

  public:
    __device__ __forceinline__ Ahead(const Staged* members, const unsigned char* slots, unsigned count)
        : members_(members), slots_(slots), count_(count) {
#pragma unroll
        for (unsigned k = 0, step = threadIdx.x % lanes_per_row; k < own && words > 0; ++k, step += lanes_per_row) {
            own_members_[k] = step < count ? members[step] : 0;
#pragma unroll
            for (unsigned word = 0; word != words; ++word) {
                own_words_[k][word] = step < count ? reinterpret_cast<const unsigned*>(slots)[step * words + word] : ~0u;
            }
        }
    }

    // The whole warp must call these.
    __device__ __forceinline__ Staged member(unsigned step) const {
        if (words > 0) return from_lane<lanes_per_row>(own_members_[step / lanes_per_row], step % lanes_per_row);
        return step < count_ ? members_[step] : 0;
    }

    // The slot of value `part * lanes_per_row + lane`.
    __device__ __forceinline__ unsigned slot(unsigned step, unsigned part) const {
        const unsigned k = part * lanes_per_row + threadIdx.x % lanes_per_row;
        if (words == 0) return step < count_ && k < values_per_member ? slots_[step * cell_width + k % row_width / block] : narrow_skip;
        return from_lane<lanes_per_row>(own_words_[step / lanes_per_row][part], step % lanes_per_row) >> k % 4 * 8 & 0xFF;
    }

  private:
    static constexpr unsigned words = lanes_per_row == 4 && block == 1 && cell_width % 4 == 0 ? cell_width / 4 : 0;
    static constexpr unsigned own = (members_ahead + lanes_per_row - 1) / lanes_per_row;
    const Staged* members_;
    const unsigned char* slots_;
    unsigned count_;
    Staged own_members_[own];
    unsigned own_words_[own][values_per_lane + 1];
};

// Adds the `count` staged members of each row. The whole warp must call it.
template <unsigned lanes_per_row>
__device__ __forceinline__ void add_staged(const Source& source, const Staged* members, unsigned count, const unsigned char* slots,
                                           Scalar* sums, unsigned length) {
    constexpr unsigned values_per_lane = values_of_lane<lanes_per_row>, members_ahead = members_in_flight<lanes_per_row>;
    // Four lanes take two loads for eight values. The rest of the line is usually wanted soon too.
    constexpr bool fetches_lines = lanes_per_row == 4 && values_per_lane == 2;
    const unsigned lane = threadIdx.x % lanes_per_row;
    for (unsigned first = 0; __any_sync(whole_warp, first < count); first += members_ahead) {
        const Ahead<lanes_per_row> ahead(members + first, slots + first * cell_width, count - lesser(first, count));
        Scalar value[members_ahead][values_per_lane];
        bool is_due[members_ahead];
#pragma unroll
        for (unsigned step = 0; step < members_ahead; ++step) {
            const Offset member = ahead.member(step);
            const unsigned width = stages_cell_rows ? row_width : unsigned(member >> offset_bits);
            const Scalar* from = source.values + (stages_cell_rows ? member * values_per_member : member % (Offset(1) << offset_bits));
            is_due[step] = first + step < count && width > 0;
#pragma unroll
            for (unsigned part = 0, k = lane; part < values_per_lane; ++part, k += lanes_per_row) {
                const unsigned column = block > 1 ? k % row_width : k;
                const Scalar* place = from + (is_uniform || block == 1 ? k : k / row_width * width + column);
                value[step][part] = 0;
                if (is_due[step] && k < values_per_member && (is_uniform || column < width)) value[step][part] = fetches_lines ? load_with_line(place) : *place;
            }
        }
        __syncwarp();
#pragma unroll
        for (unsigned step = 0; step < members_ahead; ++step) {
#pragma unroll
            for (unsigned part = 0, k = lane; part < values_per_lane; ++part, k += lanes_per_row) {
                const unsigned slot = ahead.slot(step, part);
                if (slot == narrow_skip || (is_window && !is_due[step])) continue;
                Scalar& sum = sums[(block > 1 ? k / row_width * length : 0) + slot * block + k % block];
                sum = add(sum, value[step][part]);
            }
            __syncwarp();
        }
    }
}

// Sums the calling warp's rows if they are all usual and fit its shared memory, and says whether it did.
template <unsigned lanes_per_row>
__device__ __forceinline__ bool sum_rows_side_by_side(const Plan& plan, const Source& source, Scalar* values, Tiling tiling,
                                                      unsigned most_members, bool adds, bool may_fail) {
    const Row row = plan.row(thread_index() / lanes_per_row);
    if (adds && !__any_sync(whole_warp, source.may_hold(plan, row, true))) return true;

    const LocalOrdinal count = row.end - row.start;
    const LocalOrdinal tile_start = from_lane<warp_size>(row.start, 0), tile_members = from_lane<warp_size>(row.end, warp_size - 1) - tile_start;
    const Offset tile_slot = from_lane<warp_size>(row.first_slot, 0) / 4 * 4;
    const Offset slot_bytes = lesser(from_lane<warp_size>(row.first_slot + Offset(count) * cell_width, warp_size - 1), plan.slot_bytes) - tile_slot;
    const Stage stage(tiling.shared(), most_members);
    if (tile_members > most_members || slot_bytes > stage.most_slot_bytes) return false;
    if (!stage.load(plan, source, plan.members + tile_start, tile_members, reinterpret_cast<const unsigned*>(plan.slots + tile_slot), slot_bytes)) return false;

    Tile tile(plan, values, row.span, lanes_per_row, 0, warp_size, tiling, stage.bytes);
    if (may_fail && (!tile.is_shared() || tile.end_lane() < warp_size || __any_sync(whole_warp, row.is_wide() || row.has_repeats))) return false;
    tile.assume_all_fit();
    tile.start(adds);
    const unsigned char* slots = reinterpret_cast<const unsigned char*>(stage.slot_words) + unsigned(row.first_slot - tile_slot);
    add_staged<lanes_per_row>(source, stage.members + (row.start - tile_start), count, slots, tile.shared_sums() + tile.before(), row.length);
    tile.finish();
    return true;
}
