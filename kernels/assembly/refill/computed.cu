// Assembly from a user's function, which is compiled in, so that no cell matrix is ever stored.
// A *team* of lanes owns a scalar row. They compute one of its members each, which keeps their
// loads close together, and then take turns to add them. Turns leave most lanes idle, so wide cells
// go in *batches* instead: the whole warp computes some members, and then adds one after the other.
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

    // For any row.
    __device__ __forceinline__ void add_through(const unsigned char* slots, bool is_wide, Offset position, LocalOrdinal width, Scalar* sums) const {
#pragma unroll(unrolled)
        for (unsigned j = 0; j < (is_in_registers ? widest : width); ++j) {
            const LocalOrdinal slot = j < width ? read_slot(slots, is_wide, position + j) : local_skip;
#pragma unroll
            for (unsigned k = 0; k < block && slot != local_skip; ++k) sums[slot * block + k] = add(sums[slot * block + k], values[j * block + k]);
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

    // No column may repeat: four blocks of sums are loaded before the first is stored.
    __device__ __forceinline__ void add_to(Scalar* sums, const Computed& computed) const {
#pragma unroll
        for (unsigned word = 0; word < words; ++word) {
            Scalar held[4 * block];
            const auto for_each = [&](auto use) {
#pragma unroll
                for (unsigned k = 0; k < lesser(4u, widest - 4 * word) * block; ++k) {
                    if (const unsigned slot = fours_[word] >> k / block * 8 & 0xFF; slot != narrow_skip) use(k, sums[slot * block + k % block]);
                }
            };
            for_each([&](unsigned k, Scalar& sum) { held[k] = sum; });
            for_each([&](unsigned k, Scalar& sum) { sum = add(held[k], computed.values[4 * word * block + k]); });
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
    bool has_row, is_wide, has_repeats;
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
        return {owners(end - share), owners(share), max_lanes(share), is_dealt, bool(owners(int(is_wide))), bool(owners(int(has_repeats))),
                owners(start), owners(count) * is_dealt, owners(first_slot), owners(unknown), owners(before)};
    }
};

// Adds each team's members to its row in the tile, and to its `load`. The whole warp must call it.
template <bool is_regular>
__device__ __forceinline__ void sum_row(const Plan& plan, const user::Arguments& arguments, const Failures& failures, const Team& team,
                                        const Tile& tile, Scalar& load) {
    const unsigned own_turn = lane_index() - team.first_lane;
    const bool is_usual = is_in_registers && (is_regular || (tile.is_shared() && !team.is_wide && !team.has_repeats));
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
            const unsigned count = unsigned(slot_count(at.width, plan.usual_width)), in_warp = running_sum_lanes(count) - count;
            position = done + (in_warp - from_lane<warp_size>(in_warp, team.first_lane));
            done = from_lane<warp_size>(position + count, team.first_lane + team.lanes - 1);
        }
        const NarrowSlots slots(of_row + position, PLAN_HAS_MATRIX && is_usual ? at.width : 0);

        Computed computed;
        if (k < team.count) computed.compute(arguments, at.cell, at.row * block + team.unknown % block, at.width * block, failures);
        const auto take_turn = [&](unsigned turn) {
            if (PLAN_HAS_VECTOR) {
                const Scalar term = from_lane<warp_size>(computed.load, team.first_lane + turn);
                if (turn < team.lanes && first + turn < team.count) load = add(load, term);
            }
            if (PLAN_HAS_MATRIX && turn == own_turn) {
                if (is_usual) slots.add_to(tile.shared_sums() + team.before, computed);
                else computed.add_through(of_row, team.is_wide, position, at.width, tile.sums() + team.before);
            }
            __syncwarp();
        };
#pragma unroll(is_regular ? 4 : 1)
        for (unsigned turn = 0; turn < team.turns; ++turn) take_turn(turn);
    }
}

// In a *regular* launch every team has `lanes` lanes; all slots are narrow, no column repeats, and a
// warp's rows always fit one tile. In any other, `lanes` is one, and the lanes are dealt to the rows.
template <unsigned lanes>
__device__ __forceinline__ void compute_rows(const Plan& plan, const user::Arguments& arguments, const Failures& failures, Scalar* values,
                                             Scalar* loads, Tiling tiling, bool adds) {
    constexpr bool is_regular = lanes > 1;
    if (is_regular) tiling.rows_per_warp = warp_size / lanes;
    if (tiling.first_row() >= plan.rows * block) return;
    const unsigned in_warp = lesser(lane_index() / lanes, tiling.rows_per_warp);
    const Offset scalar_row = tiling.first_row() + in_warp;
    const bool exists = in_warp < tiling.rows_per_warp && scalar_row < plan.rows * block;
    unsigned first = 0;
    do {
        const Row row = plan.row(scalar_row / block, exists, scalar_row % block, 1);
        Tile tile(plan, values, PLAN_HAS_MATRIX ? row.span : Span{}, lanes, first, warp_size, tiling, 0);
        if (is_regular) tile.assume_all_fit();
        const bool has_row = exists && tile.has_lane(lane_index());
        Team team = {in_warp * lanes, lanes, lanes, has_row, row.is_wide(), row.has_repeats, row.start, has_row ? row.end - row.start : 0,
                     row.first_slot, row.unknown, tile.before()};
        if (!is_regular) team = team.dealt();

        Scalar load = PLAN_HAS_VECTOR && team.has_row && adds ? loads[team.unknown] : Scalar(0);
        if (PLAN_HAS_MATRIX) tile.start(adds);
        sum_row<is_regular>(plan, arguments, failures, team, tile, load);
        if (PLAN_HAS_VECTOR && team.has_row && lane_index() == team.first_lane) loads[team.unknown] = load;
        if (PLAN_HAS_MATRIX) tile.finish();
        first = tile.end_lane();
    } while (!is_regular && first < tiling.rows_per_warp);
}

#if PLAN_BATCH_BYTES > 0
// Consecutive members of a uniform set, whose slots are consecutive too, in shared memory. They may belong to several rows.
struct Batch {
    static constexpr unsigned members = warp_size / block, width = cell_width * block;

    // A scalar row for each lane, and then its load. An odd length spreads the lanes over the banks.
    Scalar rows[members * block][(width + 1) | 1];
    unsigned char slots[members * cell_width];

    // Computes `count` members from `first` on, of which this lane has `cell_row`. The whole warp must call it.
    __device__ __forceinline__ void fill(const Plan& plan, const user::Arguments& arguments, const Failures& failures, LocalOrdinal first,
                                         unsigned count, LocalOrdinal cell_row) {
        constexpr unsigned steps = (sizeof(slots) + warp_size - 1) / warp_size;
        unsigned char loaded[steps];
#pragma unroll
        for (unsigned step = 0, k = lane_index(); step < steps; ++step, k += warp_size) {
            if (k < count * cell_width) loaded[step] = plan.slots[Offset(first) * cell_width + k];
        }
        if (lane_index() < count * block) {
            const CellRow at = plan.shape.locate(cell_row);
            Computed computed;
            computed.compute(arguments, at.cell, at.row * block + lane_index() % block, width, failures);
#pragma unroll
            for (unsigned j = 0; j < width; ++j) rows[lane_index()][j] = computed.values[j];
            if (PLAN_HAS_VECTOR) rows[lane_index()][width] = computed.load;
        }
#pragma unroll
        for (unsigned step = 0, k = lane_index(); step < steps; ++step, k += warp_size) {
            if (k < count * cell_width) slots[k] = loaded[step];
        }
        __syncwarp();
    }

    // Adds one member to `block` scalar rows of this `length`. A lane owns a column, and the first lanes a `load` each.
    // No column may repeat. The whole warp must call it.
    __device__ __forceinline__ void add_to(Scalar* sums, LocalOrdinal length, Scalar& load, unsigned member) const {
#pragma unroll
        for (unsigned first = 0; first < width; first += warp_size) {
            const unsigned j = first + lane_index(), slot = j < width ? slots[member * cell_width + j / block] : narrow_skip;
            if (slot == narrow_skip) continue;
            Scalar *column = sums + (slot * block + j % block), added[block];
#pragma unroll
            for (unsigned i = 0; i < block; ++i) added[i] = add(column[i * length], rows[member * block + i][j]);
#pragma unroll
            for (unsigned i = 0; i < block; ++i) column[i * length] = added[i];
        }
        if (PLAN_HAS_VECTOR && lane_index() < block) load = add(load, rows[member * block + lane_index()][width]);
        __syncwarp();
    }
};
static_assert(sizeof(Batch) <= PLAN_BATCH_BYTES);

// A warp owns some rows of blocks, and has one at a time in its tile.
__device__ __forceinline__ void compute_batches(const Plan& plan, const user::Arguments& arguments, const Failures& failures, Scalar* values,
                                                Scalar* loads, Tiling tiling, bool adds) {
    if (tiling.first_row() >= plan.rows) return;
    const Offset end_row = lesser<Offset>(tiling.first_row() + tiling.rows_per_warp, plan.rows);
    const LocalOrdinal end = plan.starts[end_row];
    const auto own_member = [&](Offset first) { return first + lane_index() / block < end ? plan.members[first + lane_index() / block] : 0; };
    // A batch ahead, since all of the function's loads wait for it.
    LocalOrdinal next = own_member(plan.starts[tiling.first_row()]);
    Batch& batch = *reinterpret_cast<Batch*>(tiling.shared());
    unsigned taken = Batch::members;
    for (Offset index = tiling.first_row(); index < end_row; ++index) {
        const Row row = plan.row(index);
        const Tile tile(plan, values, row.span, warp_size, 0, warp_size, tiling, PLAN_BATCH_BYTES);
        const bool has_load = PLAN_HAS_VECTOR && lane_index() < block;
        Scalar load = has_load && adds ? loads[row.unknown + lane_index()] : Scalar(0);
        tile.start(adds);
        for (LocalOrdinal member = row.start; member < row.end; ++member, ++taken) {
            if (taken == Batch::members) {
                const LocalOrdinal cell_row = next;
                next = own_member(Offset(member) + Batch::members);
                batch.fill(plan, arguments, failures, member, unsigned(lesser<LocalOrdinal>(end - member, Batch::members)), cell_row);
                taken = 0;
            }
            if (tile.is_shared()) batch.add_to(tile.shared_sums(), row.length, load, taken);
            else batch.add_to(tile.sums(), row.length, load, taken);
        }
        if (has_load) loads[row.unknown + lane_index()] = load;
        tile.finish();
    }
}
#endif

#define COMPUTING_KERNEL(name) name(Plan plan, const __grid_constant__ user::Arguments arguments, Failures failures, Scalar* values, Scalar* loads, Tiling tiling, unsigned adds)

extern "C" __global__ void COMPUTING_KERNEL(compute_in_pairs) { compute_rows<2>(plan, arguments, failures, values, loads, tiling, adds); }

// Only small cells are launched this way.
extern "C" __global__ void COMPUTING_KERNEL(compute_in_fours) {
    if constexpr (widest <= 4) compute_rows<4>(plan, arguments, failures, values, loads, tiling, adds);
}

// Left to itself, the compiler gives a large cell so many registers that too few warps fit.
extern "C" __global__ void __launch_bounds__(4 * warp_size, widest * block * sizeof(Scalar) <= 128 ? 4 : 3) COMPUTING_KERNEL(compute_in_dealt_teams) {
    compute_rows<1>(plan, arguments, failures, values, loads, tiling, adds);
}

#if PLAN_BATCH_BYTES > 0
extern "C" __global__ void __launch_bounds__(4 * warp_size, 3) COMPUTING_KERNEL(compute_in_batches) {
    compute_batches(plan, arguments, failures, values, loads, tiling, adds);
}
#endif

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
