// Assembly from a user's function, which is compiled in, so that no cell matrix is ever stored.
// A *team* of lanes owns a scalar row. They compute one of its members each, which keeps their
// loads close together, and then take turns to add them.
#include "sparsemble.cuh"

// The user's names cannot clash with ours.
namespace user {
using sparsemble::Scalar;
#include "cell_function.cuh"
}  // namespace user

#include "assembly/refill/tile.cuh"

static_assert(sizeof(user::Arguments) == PLAN_ARGUMENT_BYTES, "the values given in Rust do not match the fields of `Arguments`");

// Keeps the complement of the first failing cell's position in order of id, above its status.
struct Failures {
    Offset* first;
    // Null if the cells came in order of id.
    const LocalOrdinal* positions;

    __device__ void record(Offset cell, int status) const {
        raise_to(first, ~(positions ? Offset(positions[cell]) : cell) << 32 | unsigned(status));
    }
};
static_assert(sizeof(Failures) == 16);

// In blocks. Loops over the columns of all but very wide cells are unrolled, to keep them in registers.
constexpr unsigned widest = (PLAN_WIDEST_CELL + block - 1) / block;
constexpr bool is_in_registers = widest * block <= 96;
constexpr unsigned unrolled = is_in_registers ? widest : 1;

// One scalar row of a cell's matrix and vector.
struct Computed {
    Scalar values[widest * block], load = 0;

    __device__ __forceinline__ void compute(const user::Arguments& arguments, Offset cell, int row, Offset width, const Failures& failures) {
#pragma unroll(unrolled * block)
        for (unsigned j = 0; j < (is_in_registers ? widest * block : width); ++j) values[j] = 0;
        if (const int status = user::cell_row(arguments, cell, row, values, load); status != 0) failures.record(cell, status);
    }

    __device__ __forceinline__ void add_block(unsigned j, LocalOrdinal slot, Scalar* sums) const {
#pragma unroll
        for (unsigned k = 0; k < block; ++k) sums[slot * block + k] = add(sums[slot * block + k], values[j * block + k]);
    }

    // For any row.
    __device__ __forceinline__ void add_through(const unsigned char* slots, bool is_wide, Offset position, LocalOrdinal width, Scalar* sums) const {
#pragma unroll(unrolled)
        for (unsigned j = 0; j < (is_in_registers ? widest : width); ++j) {
            const LocalOrdinal slot = j < width ? read_slot(slots, is_wide, position + j) : local_skip;
            if (slot != local_skip) add_block(j, slot, sums);
        }
    }
};

// The narrow slots of one member, four to a register.
class NarrowSlots {
  public:
    __device__ __forceinline__ NarrowSlots(const unsigned char* slots, LocalOrdinal width) {
#pragma unroll
        for (unsigned word = 0; word < words; ++word) {
            if constexpr (is_uniform && cell_width % 4 == 0) {
                fours_[word] = width > 0 ? reinterpret_cast<const unsigned*>(slots)[word] : ~0u;
            } else {
                fours_[word] = 0;
#pragma unroll
                for (unsigned j = 4 * word; j < lesser(4 * word + 4, widest); ++j) fours_[word] |= (j < width ? slots[j] : narrow_skip) << j % 4 * 8;
            }
        }
    }

    __device__ __forceinline__ void add(const Computed& computed, Scalar* sums) const {
#pragma unroll
        for (unsigned j = 0; j < (is_in_registers ? widest : 0); ++j) {
            if (const unsigned slot = fours_[j / 4] >> j % 4 * 8 & 0xFF; slot != narrow_skip) computed.add_block(j, slot, sums);
        }
    }

  private:
    static constexpr unsigned words = is_in_registers ? (widest + 3) / 4 : 0;
    unsigned fours_[words + 1];
};

// A lane's team, and the scalar row that it owns.
struct Team {
    unsigned first_lane, lanes;
    // The lanes of the warp's largest team.
    unsigned turns;
    bool has_row, is_wide;
    LocalOrdinal start, count;
    Offset first_slot, unknown;
    // Where the row starts in the tile.
    unsigned before;

    // From one row for each lane, deals the lanes to the rows in proportion to their members, so
    // that all teams need about as many steps. The whole warp must call it.
    __device__ __forceinline__ Team dealt() const {
        LocalOrdinal steps = LocalOrdinal(sum_lanes(Offset(count)) / warp_size);
        unsigned share, end, dealt;
        do {
            steps += 1 + steps / 8;
            share = has_row ? unsigned(greater<LocalOrdinal>(count, 1) - 1) / steps + 1 : 0;
            end = running_sum_lanes(share);
            dealt = from_lane<warp_size>(end, warp_size - 1);
        } while (dealt > warp_size);

        const unsigned owner = first_lane_above(end, lane_index());
        const auto owners = [&](auto value) { return from_lane<warp_size>(value, owner); };
        const bool is_dealt = lane_index() < dealt;
        return {owners(end - share), owners(share), max_lanes(share), is_dealt, bool(owners(int(is_wide))),
                owners(start), owners(count) * is_dealt, owners(first_slot), owners(unknown), owners(before)};
    }
};

// Adds each team's members to its row in the tile, and to its `load`. The whole warp must call it.
__device__ __forceinline__ void sum_row(const Plan& plan, const user::Arguments& arguments, const Failures& failures, const Team& team,
                                        const Tile& tile, Scalar& load) {
    const unsigned own_turn = lane_index() - team.first_lane;
    const bool is_usual = is_in_registers && tile.is_shared() && !team.is_wide;
    const unsigned char* of_row = plan.slots + team.first_slot;
    Offset done = 0;
    // A step ahead, since all of the function's loads wait for it.
    LocalOrdinal next = own_turn < team.count ? plan.members[team.start + own_turn] : 0;
    for (LocalOrdinal first = 0; __any_sync(whole_warp, first < team.count); first += team.lanes) {
        const LocalOrdinal k = first + own_turn;
        const CellRow at = k < team.count ? plan.shape.locate(next) : CellRow{};
        if (k + team.lanes < team.count) next = plan.members[team.start + k + team.lanes];
        Offset position = Offset(k) * cell_width;
        if (!is_uniform) {
            const unsigned in_warp = running_sum_lanes(unsigned(at.width)) - unsigned(at.width);
            position = done + (in_warp - from_lane<warp_size>(in_warp, team.first_lane));
            done = from_lane<warp_size>(position + at.width, team.first_lane + team.lanes - 1);
        }
        const NarrowSlots slots(of_row + position, PLAN_HAS_MATRIX && is_usual ? at.width : 0);

        Computed computed;
        if (k < team.count) computed.compute(arguments, at.cell, at.row * block + team.unknown % block, at.width * block, failures);
#pragma unroll 1
        for (unsigned turn = 0; turn < team.turns; ++turn) {
            if (PLAN_HAS_VECTOR) {
                const Scalar term = from_lane<warp_size>(computed.load, team.first_lane + turn);
                if (turn < team.lanes && first + turn < team.count) load = add(load, term);
            }
            if (PLAN_HAS_MATRIX && turn == own_turn && k < team.count) {
                if (is_usual) slots.add(computed, tile.shared_sums() + team.before);
                else computed.add_through(of_row, team.is_wide, position, at.width, tile.sums() + team.before);
            }
            __syncwarp();
        }
    }
}

// Every team has `lanes` lanes, a power of two, unless that is one. Then the lanes are dealt.
extern "C" __global__ void compute_rows(Plan plan, const __grid_constant__ user::Arguments arguments, Failures failures, Scalar* values,
                                        Scalar* loads, Tiling tiling, unsigned lanes, unsigned adds) {
    if (tiling.first_row() >= plan.rows * block) return;
    const unsigned in_warp = lane_index() >> (31 - __clz(lanes));
    const Offset scalar_row = tiling.first_row() + in_warp;
    const bool exists = in_warp < tiling.rows_per_warp && scalar_row < plan.rows * block;
    for (unsigned first = 0; first < tiling.rows_per_warp * lanes;) {
        const Row row = plan.row(scalar_row / block, exists, scalar_row % block, 1);
        const Tile tile(plan, values, PLAN_HAS_MATRIX ? row.span : Span{}, lanes, first, tiling, 0);
        const bool has_row = exists && tile.has_lane(lane_index());
        Team team = {in_warp * lanes, lanes, lanes, has_row, row.is_wide(), row.start, has_row ? row.end - row.start : 0,
                     row.first_slot, row.unknown, tile.before()};
        if (lanes == 1) team = team.dealt();

        Scalar load = PLAN_HAS_VECTOR && team.has_row && adds ? loads[team.unknown] : Scalar(0);
        if (PLAN_HAS_MATRIX) tile.start(adds);
        sum_row(plan, arguments, failures, team, tile, load);
        if (PLAN_HAS_VECTOR && team.has_row && lane_index() == team.first_lane) loads[team.unknown] = load;
        if (PLAN_HAS_MATRIX) tile.finish();
        first = tile.end_lane();
    }
}

// A thread owns a cell row that goes to the border.
extern "C" __global__ void compute_exports(const Export* exports, Offset count, const __grid_constant__ user::Arguments arguments,
                                           Failures failures, Scalar* packed_values, Scalar* packed_loads) {
    const Offset k = thread_index();
    if (k >= count) return;
    const Export own = exports[k];
    Computed computed;
    computed.compute(arguments, own.cell, int(own.row), own.width, failures);
#pragma unroll(unrolled * block)
    for (unsigned j = 0; PLAN_HAS_MATRIX && j < (is_in_registers ? widest * block : own.width); ++j) {
        if (is_uniform || j < own.width) packed_values[own.destination + j] = computed.values[j];
    }
    if (PLAN_HAS_VECTOR) packed_loads[k] = computed.load;
}
