// Assembly from stored cell matrices, by rows. `LANES` threads own a row of blocks and walk its
// cell rows in order of id; a warp sums its rows in a tile. There is no atomic and no zeroing pass.
#include "assembly/refill/tile.cuh"

#ifndef LANES
#define LANES 4
#define AHEAD 4
#define STAGED 192
#define SHARES_LINES true
#define IS_WINDOW true
#endif

constexpr unsigned rows_per_warp = warp_size / LANES;

// The cell rows of a tile that there is room to stage. None means that all rows go in turn.
constexpr unsigned most_staged = is_uniform ? STAGED : 0;

// Of a staged cell row: the scalars across, in all, and for each lane.
constexpr unsigned row_width = most_staged > 0 ? block * cell_width : 1, values_per_member = block * row_width;
constexpr unsigned values_per_lane = (values_per_member + LANES - 1) / LANES;

// All cells' values in the caller's order, or a window on them in order of id.
struct Source {
    const Scalar* __restrict__ values;
    // For a window: its bounds, and where each cell starts, unless the cells came in order.
    Offset first, end;
    const Offset* __restrict__ cell_starts;

    // The values that come `unit` to an item, from `item` on, which is `within` its cell.
    // Null if they are outside the window.
    __device__ __forceinline__ const Scalar* find(LocalOrdinal cell, Offset item, Offset within, unsigned unit) const {
        if (!IS_WINDOW) return values + item * unit;
        const Offset start = cell_starts ? cell_starts[cell] + within * unit : item * unit;
        return first <= start && start < end ? values + (start - first) : nullptr;
    }

    __device__ __forceinline__ const Scalar* find(const CellRow& at) const {
        return find(at.cell, at.first_value, Offset(at.row) * at.width, block * block);
    }
};

// A tile's part of the plan, copied to shared memory. Each row reading its own would take as many
// requests to the second-level cache as a quarter of the values do, and that cache is the limit.
struct Stage {
    LocalOrdinal members[most_staged + 1];
    unsigned slot_words[most_staged * cell_width / 4 + 2];

    // The whole warp must call it. `slots` must be aligned to a word.
    __device__ __forceinline__ void load(const LocalOrdinal* __restrict__ from, unsigned count, const unsigned char* __restrict__ slots,
                                         unsigned slot_bytes) {
        const unsigned lane = threadIdx.x % warp_size;
#pragma unroll
        for (unsigned k = lane; k - lane < most_staged; k += warp_size) {
            if (k < count) members[k] = from[k];
        }
#pragma unroll
        for (unsigned k = lane; k - lane < most_staged * cell_width / 4 + (cell_width % 4 != 0); k += warp_size) {
            if (4 * k < slot_bytes) slot_words[k] = reinterpret_cast<const unsigned*>(slots)[k];
        }
    }
};

// The next `AHEAD` members of a row, and their slots. The rows of a tile lie a regular distance
// apart in the stage, where reading them all at once meets the same banks. So if the slots come in
// whole words, each lane reads one member's and passes them round.
class Ahead {
  public:
    __device__ __forceinline__ Ahead(const LocalOrdinal* members, const unsigned char* slots, unsigned count)
        : members_(members), slots_(slots), count_(count) {
#pragma unroll
        for (unsigned k = 0, step = threadIdx.x % LANES; k < own && words > 0; ++k, step += LANES) {
            own_members_[k] = step < count ? members[step] : 0;
#pragma unroll
            for (unsigned word = 0; word < words; ++word) {
                own_words_[k][word] = step < count ? reinterpret_cast<const unsigned*>(slots)[step * words + word] : ~0u;
            }
        }
    }

    // The whole warp must call these.
    __device__ __forceinline__ LocalOrdinal member(unsigned step) const {
        if (words > 0) return from_lane<LANES>(own_members_[step / LANES], step % LANES);
        return step < count_ ? members_[step] : 0;
    }

    // The slot of value `part * LANES + lane`.
    __device__ __forceinline__ unsigned slot(unsigned step, unsigned part) const {
        const unsigned k = part * LANES + threadIdx.x % LANES;
        if (words == 0) return step < count_ && k < values_per_member ? slots_[step * cell_width + k % row_width / block] : narrow_skip;
        return from_lane<LANES>(own_words_[step / LANES][part], step % LANES) >> k % 4 * 8 & 0xFF;
    }

  private:
    static constexpr unsigned words = most_staged > 0 && LANES == 4 && block == 1 && cell_width % 4 == 0 ? cell_width / 4 : 0;
    static constexpr unsigned own = (AHEAD + LANES - 1) / LANES;
    const LocalOrdinal* members_;
    const unsigned char* slots_;
    unsigned count_;
    LocalOrdinal own_members_[own];
    unsigned own_words_[own][values_per_lane + 1];
};

// The usual case: a narrow row of uniform cells without repeats. Several cell rows are loaded
// before the first is added. The whole warp must call it, with a `count` of zero for other rows.
__device__ __forceinline__ void add_ahead(const Plan& plan, const Source& source, const LocalOrdinal* members, unsigned count,
                                          const unsigned char* slots, Scalar* sums, unsigned length) {
    const unsigned lane = threadIdx.x % LANES;
    for (unsigned first = 0; __any_sync(whole_warp, first < count); first += AHEAD) {
        const Ahead ahead(members + first, slots + first * cell_width, count - lesser(first, count));
        Scalar value[AHEAD][values_per_lane];
        bool is_due[AHEAD];
#pragma unroll
        for (unsigned step = 0; step < AHEAD; ++step) {
            const Scalar* from = source.find(plan.shape.locate(ahead.member(step)));
            is_due[step] = first + step < count && (!IS_WINDOW || from);
#pragma unroll
            for (unsigned part = 0, k = lane; part < values_per_lane; ++part, k += LANES) {
                value[step][part] = 0;
                if (is_due[step] && k < values_per_member) value[step][part] = SHARES_LINES ? load_with_line(from + k) : from[k];
            }
        }
        __syncwarp();
#pragma unroll
        for (unsigned step = 0; step < AHEAD; ++step) {
#pragma unroll
            for (unsigned part = 0, k = lane; part < values_per_lane; ++part, k += LANES) {
                const unsigned slot = ahead.slot(step, part);
                if (slot == narrow_skip || (IS_WINDOW && !is_due[step])) continue;
                Scalar& sum = sums[(block > 1 ? k / row_width * length : 0) + slot * block + k % block];
                sum = add(sum, value[step][part]);
            }
            __syncwarp();
        }
    }
}

// Any row. Where a cell names a column twice, one lane does all the work, in order.
__device__ void add_in_turn(const Plan& plan, const Source& source, Offset stop, Scalar* sums) {
    const unsigned lane = threadIdx.x % LANES;
    const unsigned own_lanes = whole_warp >> (warp_size - LANES) << (threadIdx.x % warp_size - lane);
    const unsigned lanes = plan.has_repeats(stop) ? 1 : LANES;
    const Offset length = plan.length(stop);
    const bool is_wide = plan.is_wide(stop);
    const unsigned char* slots = plan.slots_of(stop);
    Offset position = 0;
    for (LocalOrdinal member = plan.starts[stop]; member < plan.starts[stop + 1]; ++member) {
        const CellRow at = plan.shape.locate(plan.members[member]);
        const Scalar* from = source.find(at);
        const LocalOrdinal across = from && lane < lanes ? at.width * block : 0;
        for (LocalOrdinal j = lane; j < across; j += lanes) {
            const LocalOrdinal slot = read_slot(slots, is_wide, position + j / block);
            for (unsigned i = 0; i < block && slot != local_skip; ++i) {
                Scalar& sum = sums[i * length + slot * block + j % block];
                sum = add(sum, from[Offset(i) * across + j]);
            }
        }
        position += at.width;
        __syncwarp(own_lanes);
    }
}

// Whether some of a row's cells may lie in the window. They are in order, so its ends tell.
// `cell_start` gives where a cell row's cell starts if the cells came in order.
template <class CellStart>
__device__ __forceinline__ bool may_be_in_window(const Plan& plan, const Source& source, LocalOrdinal start, LocalOrdinal end,
                                                 CellStart cell_start) {
    if (!IS_WINDOW || start == end) return start < end;
    const auto place = [&](LocalOrdinal cell_row) {
        const CellRow at = plan.shape.locate(cell_row);
        return source.cell_starts ? source.cell_starts[at.cell] : cell_start(at, cell_row);
    };
    return place(plan.members[start]) < source.end && place(plan.members[end - 1]) >= source.first;
}

extern "C" __global__ void gather_matrix(Plan plan, Source source, Scalar* values, TileRoom room, unsigned adds) {
    if (thread_index() / warp_size * rows_per_warp >= plan.rows) return;
    // Lanes past the last row get an empty one.
    const Offset stop = lesser(thread_index() / LANES, plan.rows), next = lesser(stop + 1, plan.rows);
    const LocalOrdinal start = plan.starts[stop], end = plan.starts[next];
    const Span span = plan.span(plan.row_at(stop) * block, block);
    const Offset first_slot = plan.slot_start(stop), end_slot = plan.slot_start(next);
    const auto first_value = [](const CellRow& at, LocalOrdinal) { return (at.first_value - Offset(at.row) * at.width) * block * block; };
    if (adds && !__any_sync(whole_warp, may_be_in_window(plan, source, start, end, first_value))) return;

    const auto of_first = [](Offset value) { return from_lane<warp_size>(value, 0); };
    const auto of_last = [](Offset value) { return from_lane<warp_size>(value, warp_size - 1); };
    const LocalOrdinal tile_start = from_lane<warp_size>(start, 0), tile_members = from_lane<warp_size>(end, warp_size - 1) - tile_start;
    const Offset tile_slot = (is_regular ? Offset(tile_start) * cell_width : of_first(first_slot)) / 4 * 4;
    const Offset slot_bytes = (is_regular ? Offset(tile_start + tile_members) * cell_width : of_last(end_slot)) - tile_slot;
    constexpr bool are_all_usual = PLAN_ALL_TILES_FIT && is_regular && most_staged > 0;
    const bool is_staged = are_all_usual || (tile_members <= most_staged && slot_bytes <= most_staged * cell_width + (cell_width % 4 ? 3 : 0));

    unsigned char* shared = room.of_warp();
    Stage& stage = *reinterpret_cast<Stage*>(shared);
    if (is_staged) stage.load(plan.members + tile_start, tile_members, plan.slots + tile_slot, slot_bytes);
    const Tile<LANES> tile(values, span, shared + (sizeof(Stage) + 7) / 8 * 8, room.entries, adds);

    const bool is_usual = are_all_usual || start == end || (is_staged && tile.fits() && !plan.is_wide(stop) && !plan.has_repeats(stop));
    if constexpr (most_staged > 0) {
        const unsigned char* slots = reinterpret_cast<const unsigned char*>(stage.slot_words) + unsigned(first_slot - tile_slot);
        add_ahead(plan, source, stage.members + (start - tile_start), is_usual ? end - start : 0, slots, tile.shared_sums(),
                  unsigned(span.end - span.start) / block);
    }
    if (!is_usual) add_in_turn(plan, source, stop, tile.sums());
    tile.finish();
}

// A thread owns a scalar row.
extern "C" __global__ void gather_vector(Plan plan, Source source, Scalar* loads, unsigned adds) {
    const Offset stop = thread_index() / block;
    if (stop >= plan.rows) return;
    const Offset unknown = plan.row_at(stop) * block + thread_index() % block;
    const auto first_load = [](const CellRow& at, LocalOrdinal cell_row) { return Offset(cell_row - at.row) * block; };
    if (adds && !may_be_in_window(plan, source, plan.starts[stop], plan.starts[stop + 1], first_load)) return;
    Scalar sum = adds ? loads[unknown] : Scalar(0);
    for (LocalOrdinal member = plan.starts[stop]; member < plan.starts[stop + 1]; ++member) {
        const LocalOrdinal cell_row = plan.members[member];
        const CellRow at = plan.shape.locate(cell_row);
        if (const Scalar* from = source.find(at.cell, cell_row, at.row, block)) sum = add(sum, from[unknown % block]);
    }
    loads[unknown] = sum;
}
