// Sum-into and replace through the row search. A thread owns a row and applies its values in the
// order they were given, so the result is the host's and no atomic is needed.
#include "common.cuh"

// As Rust's `Action`.
constexpr Offset replaces = 1, has_local_columns = 4;

struct Call {
    Offset row, start, end, action;
};

static_assert(sizeof(Call) == 32, "`Call` must match `Call` in Rust");
static_assert(sizeof(MatrixView<>) == 256, "`MatrixView<>` must match `RawMatrixView` in Rust");
static_assert(sizeof(sparsemble::VectorView<>) == 80, "`sparsemble::VectorView<>` must match `RawVectorView` in Rust");

class RowWriter {
  public:
    __device__ RowWriter(const MatrixView<>& matrix, LocalOrdinal row) : matrix_(matrix), row_(row), entries_(matrix.row(row)) {}

    __device__ void apply(Offset action, GlobalOrdinal column, Scalar value) {
        const bool is_local = action & has_local_columns;
        const LocalOrdinal wanted = is_local ? LocalOrdinal(column) : matrix_.column_map().global_to_local(column);
        if (wanted == local_skip) return;
        const LocalOrdinal position = entries_.find(wanted, hint_);
        hint_ = position + 1;
        if (position < entries_.length) {
            entries_.values[position] = action & replaces ? value : add(entries_.values[position], value);
        } else if (is_local) {
            matrix_.record_miss_local(row_, wanted);
        } else {
            matrix_.record_miss_global(matrix_.row_map().local_to_global(row_), column);
        }
    }

  private:
    const MatrixView<>& matrix_;
    const LocalOrdinal row_;
    const RowView<Scalar> entries_;
    LocalOrdinal hint_ = 0;
};

// The calls are sorted by row, and the thread of each row's first call makes them all.
extern "C" __global__ void apply_calls(MatrixView<> matrix, const Call* calls, Offset count, const GlobalOrdinal* columns,
                                       const Scalar* values) {
    const Offset first = thread_index();
    if (first >= count || (first > 0 && calls[first - 1].row == calls[first].row)) return;
    RowWriter writer(matrix, calls[first].row);
    for (const Call* call = calls + first; call < calls + count && call->row == calls[first].row; ++call) {
        for (Offset k = call->start; k < call->end; ++k) writer.apply(call->action, columns[k], values[k]);
    }
}

extern "C" __global__ void apply_triplets(MatrixView<> matrix, const LocalOrdinal* starts, const LocalOrdinal* members,
                                          Offset action, const GlobalOrdinal* columns, const Scalar* values) {
    const Offset row = thread_index();
    if (row >= matrix.row_map().size()) return;
    RowWriter writer(matrix, row);
    for (LocalOrdinal member = starts[row]; member < starts[row + 1]; ++member) {
        writer.apply(action, columns[members[member]], values[members[member]]);
    }
}

extern "C" __global__ void copy_entries(MatrixView<> matrix, MatrixView<> source) {
    const Offset row = thread_index();
    if (row >= matrix.row_map().size()) return;
    RowWriter writer(matrix, row);
    const RowView<Scalar> entries = source.row(row);
    for (LocalOrdinal k = 0; k < entries.length; ++k) {
        writer.apply(replaces, source.column_map().local_to_global(entries.columns[k]), entries.values[k]);
    }
}
