// Assembly from a user's function, which is compiled in, so that no cell matrix is ever stored.
// A few lanes own a scalar row. They compute one of its cell rows each, which keeps their loads
// close together, and then take turns to add them.
#include "sparsemble.cuh"

// The user's names cannot clash with ours.
namespace user {
using sparsemble::Scalar;
#include "cell_function.cuh"
}  // namespace user

#include "assembly/refill/tile.cuh"

static_assert(sizeof(user::Arguments) == PLAN_ARGUMENT_BYTES, "the values given in Rust do not match the fields of `Arguments`");

// Keeps the complement of the first failing cell's turn, above its status.
struct Failures {
    Offset* first;
    // Null if the cells came in order of id.
    const LocalOrdinal* turns;

    __device__ void record(Offset cell, int status) const {
        raise_to(first, ~(turns ? Offset(turns[cell]) : cell) << 32 | unsigned(status));
    }
};

constexpr unsigned lanes = PLAN_LANES;

// One scalar row of a cell's matrix and vector.
struct Computed {
    Scalar values[PLAN_WIDEST_CELL], load = 0;

    __device__ __forceinline__ void compute(const user::Arguments& arguments, Offset cell, int row, Offset width,
                                            const Failures& failures) {
        for (Offset j = 0; j < (is_uniform ? cell_width * block : width); ++j) values[j] = 0;
        if (const int status = user::cell_row(arguments, cell, row, values, load); status != 0) failures.record(cell, status);
    }
};

// The slots of one cell row. Those of a regular plan are loaded at once, four to a word.
class Slots {
  public:
    __device__ __forceinline__ Slots(const unsigned char* of_row, bool is_wide, Offset position, LocalOrdinal width)
        : of_row_(of_row), is_wide_(is_wide), position_(position), width_(width) {
#pragma unroll
        for (unsigned k = 0; k < words; ++k) fours_[k] = width > 0 ? reinterpret_cast<const unsigned*>(of_row + position)[k] : ~0u;
    }

    // Calls `use(j, slot)` for each column that is not skipped.
    template <class Use>
    __device__ __forceinline__ void for_each(Use use) const {
        if constexpr (words > 0) {
#pragma unroll
            for (unsigned j = 0; j < cell_width; ++j) {
                if (const unsigned slot = fours_[j / 4] >> j % 4 * 8 & 0xFF; slot != narrow_skip) use(j, slot);
            }
        } else if (width_ > 0) {
            for (LocalOrdinal j = 0; j < (is_uniform ? cell_width : width_); ++j) {
                if (const LocalOrdinal slot = read_slot(of_row_, is_wide_, position_ + j); slot != local_skip) use(j, slot);
            }
        }
    }

  private:
    static constexpr unsigned words = is_regular && cell_width % 4 == 0 ? cell_width / 4 : 0;
    const unsigned char* of_row_;
    bool is_wide_;
    Offset position_;
    LocalOrdinal width_;
    unsigned fours_[words + 1];
};

// Adds to the `sums` and the `load` of scalar row `part` of a stop. The whole warp must call it, with
// `has_row` false if need be.
__device__ __forceinline__ void sum_row(const Plan& plan, const user::Arguments& arguments, const Failures& failures,
                                        bool has_row, Offset stop, unsigned part, Scalar* sums, Scalar& load) {
    const LocalOrdinal start = plan.starts[stop], count = has_row ? plan.starts[stop + 1] - start : 0, lane = threadIdx.x % lanes;
    const bool is_wide = has_row && plan.is_wide(stop);
    const unsigned char* of_row = plan.slots_of(stop);
    Offset done = 0;
    // A step ahead, since all of the function's loads wait for it.
    LocalOrdinal next = lane < count ? plan.members[start + lane] : 0;
    for (LocalOrdinal first = 0; __any_sync(whole_warp, first < count); first += lanes) {
        const bool exists = first + lane < count;
        const CellRow at = exists ? plan.shape.locate(next) : CellRow{};
        if (first + lanes + lane < count) next = plan.members[start + first + lanes + lane];
        const LocalOrdinal end = is_uniform ? 0 : running_sum_lanes<lanes>(at.width);
        const Slots slots(of_row, is_wide, is_uniform ? Offset(first + lane) * cell_width : done + end - at.width, at.width);
        if (!is_uniform) done += __shfl_sync(whole_warp, end, lanes - 1, lanes);

        Computed computed;
        if (exists) computed.compute(arguments, at.cell, at.row * block + part, at.width * block, failures);
#pragma unroll
        for (unsigned turn = 0; turn < lanes; ++turn) {
            if (PLAN_HAS_VECTOR) {
                const Scalar term = from_lane<lanes>(computed.load, turn);
                if (first + turn < count) load = add(load, term);
            }
            if (PLAN_HAS_MATRIX && lane == turn) {
                slots.for_each([&](LocalOrdinal j, LocalOrdinal slot) {
#pragma unroll
                    for (unsigned k = 0; k < block; ++k) sums[slot * block + k] = add(sums[slot * block + k], computed.values[j * block + k]);
                });
            }
            __syncwarp();
        }
    }
}

extern "C" __global__ void compute_rows(Plan plan, const __grid_constant__ user::Arguments arguments, Failures failures,
                                        Scalar* values, Scalar* loads, TileRoom room, unsigned adds) {
    if (thread_index() / warp_size * (warp_size / lanes) >= plan.rows * block) return;
    const Offset stop = lesser(thread_index() / lanes / block, plan.rows);
    const unsigned part = thread_index() / lanes % block;
    const bool has_row = stop < plan.rows;
    const Offset unknown = plan.row_at(stop) * block + part;
    Scalar load = PLAN_HAS_VECTOR && has_row && adds ? loads[unknown] : Scalar(0);
    const Tile<lanes> tile(values, PLAN_HAS_MATRIX ? plan.span(unknown, 1) : Span{}, room.of_warp(), room.entries, adds);
    sum_row(plan, arguments, failures, has_row, stop, part, tile.sums(), load);
    if (PLAN_HAS_VECTOR && has_row && threadIdx.x % lanes == 0) loads[unknown] = load;
    tile.finish();
}

// A thread owns a cell row that goes to the border.
extern "C" __global__ void compute_exports(const Export* exports, Offset count, const __grid_constant__ user::Arguments arguments,
                                           Failures failures, Scalar* packed_values, Scalar* packed_loads) {
    const Offset k = thread_index();
    if (k >= count) return;
    const Export own = exports[k];
    Computed computed;
    computed.compute(arguments, own.cell, int(own.row), own.width, failures);
    const Offset width = is_uniform ? cell_width * block : own.width;
    for (Offset j = 0; PLAN_HAS_MATRIX && j < width; ++j) packed_values[own.destination + j] = computed.values[j];
    if (PLAN_HAS_VECTOR) packed_loads[k] = computed.load;
}
