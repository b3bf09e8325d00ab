// sparsemble's public CUDA header: the row search, and views of maps, matrices and vectors for
// your own kernels. It needs C++17, includes nothing, and works under NVRTC and nvcc. A host
// compiler gets the types and the row search.
//
// Rust hands out the views (`CrsMatrix::edit_on_device`, `Vector::edit_on_device`); take them as
// kernel parameters, by value. Their sums are atomic, they skip `skip` ordinals, and they record
// each value that has no place, so that the Rust call returns an error.
//
// Under nvcc, define SPARSEMBLE_LOCAL_ORDINAL_BITS as 64 if the crate has `local-ordinal-64`.
#pragma once

#ifdef __CUDACC__
#define SPARSEMBLE_ANYWHERE __host__ __device__ __forceinline__
#else
#define SPARSEMBLE_ANYWHERE inline
#endif

#ifndef SPARSEMBLE_SCALAR
#define SPARSEMBLE_SCALAR double
#endif

namespace sparsemble {

using GlobalOrdinal = unsigned long long;
using Offset = unsigned long long;
#if SPARSEMBLE_LOCAL_ORDINAL_BITS == 64
using LocalOrdinal = unsigned long long;
#else
using LocalOrdinal = unsigned int;
#endif

// In place of a row or column, these leave it out.
constexpr GlobalOrdinal skip = ~GlobalOrdinal(0);
constexpr LocalOrdinal local_skip = ~LocalOrdinal(0);
// The local ordinal of an id that a map does not hold.
constexpr LocalOrdinal absent = local_skip - 1;

// Laid out as Rust's `Complex`.
template <class Real>
struct Complex {
    Real re, im;

    Complex() = default;
    SPARSEMBLE_ANYWHERE constexpr Complex(Real re, Real im = 0) : re(re), im(im) {}

    SPARSEMBLE_ANYWHERE friend Complex operator-(Complex a) { return {-a.re, -a.im}; }
    SPARSEMBLE_ANYWHERE friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
    SPARSEMBLE_ANYWHERE friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
    SPARSEMBLE_ANYWHERE friend Complex operator*(Complex a, Complex b) {
        return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    }
    SPARSEMBLE_ANYWHERE friend bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
    SPARSEMBLE_ANYWHERE Complex& operator+=(Complex b) { return *this = *this + b; }
    SPARSEMBLE_ANYWHERE Complex& operator-=(Complex b) { return *this = *this - b; }
    SPARSEMBLE_ANYWHERE Complex& operator*=(Complex b) { return *this = *this * b; }
};

// The type chosen with `Program::scalar`.
using Scalar = SPARSEMBLE_SCALAR;

// Sorted rows up to this length are scanned; longer ones are bisected. On a GPU a scan never pays,
// since a warp waits for its slowest lane.
#ifdef __CUDA_ARCH__
constexpr LocalOrdinal longest_scanned_row = 0;
#else
constexpr LocalOrdinal longest_scanned_row = 16;
#endif

// The position of `wanted` among `length` indices, or `length` if it is not there. The `hint` is
// tried first and ignored if out of range; a good one is the last hit plus one. Unless the hint
// is right, the first of repeated indices is found.
template <class Index>
SPARSEMBLE_ANYWHERE LocalOrdinal find_rel_offset(const Index* indices, LocalOrdinal length, Index wanted,
                                                 LocalOrdinal hint, bool is_sorted) {
    if (hint < length && indices[hint] == wanted) return hint;
    LocalOrdinal low = 0;
    if (!is_sorted || length <= longest_scanned_row) {
        while (low < length && indices[low] != wanted) ++low;
        return low;
    }
    for (LocalOrdinal span = length; span > 1; span -= span / 2) {
        if (indices[low + span / 2 - 1] < wanted) low += span / 2;
    }
    return indices[low] == wanted ? low : length;
}

#ifdef __CUDACC__

constexpr int warp_size = 32;

// The calling thread's number in a one-dimensional launch, without overflow.
__device__ __forceinline__ Offset thread_index() { return Offset(blockIdx.x) * blockDim.x + threadIdx.x; }

__device__ __forceinline__ void atomic_add(float* sum, float value) { atomicAdd(sum, value); }
__device__ __forceinline__ void atomic_add(double* sum, double value) { atomicAdd(sum, value); }
template <class Real>
__device__ __forceinline__ void atomic_add(Complex<Real>* sum, Complex<Real> value) {
    atomicAdd(&sum->re, value.re);
    atomicAdd(&sum->im, value.im);
}

// The ids that one rank holds.
class MapView {
  public:
    __device__ LocalOrdinal size() const { return LocalOrdinal(size_); }

    __device__ GlobalOrdinal local_to_global(LocalOrdinal local) const {
        return local < run_ ? first_ + local : rest_[local - run_];
    }

    // Gives `absent` for an id that is not held, and `local_skip` for `skip`.
    __device__ LocalOrdinal global_to_local(GlobalOrdinal id) const {
        if (id - first_ < run_) return LocalOrdinal(id - first_);
        if (id == skip) return local_skip;
        if (shift_ == 0) return id - base_ < table_size_ ? table_[id - base_] : absent;
        for (Offset slot = id * 0x9E3779B97F4A7C15ull >> shift_;; slot = (slot + 1) & (table_size_ - 1)) {
            const LocalOrdinal local = table_[slot];
            if (local == absent || rest_[local - run_] == id) return local;
        }
    }

  private:
    // A run of consecutive ids, then a list, with a direct table if `shift_` is zero, else a hashed one.
    GlobalOrdinal first_;
    Offset run_, size_;
    const GlobalOrdinal* rest_;
    const LocalOrdinal* table_;
    Offset table_size_;
    GlobalOrdinal base_;
    Offset shift_;
};

namespace detail {

// Counts all values that had no place, and keeps the first few.
struct MissLog {
    static constexpr Offset capacity = 64;
    struct Miss {
        Offset row, column, is_local;
    };
    Offset count;
    Miss misses[capacity];

    __device__ void record(Offset row, Offset column, bool is_local) {
        const Offset position = atomicAdd(&count, Offset(1));
        if (position < capacity) misses[position] = {row, column, is_local};
    }
};

enum Edit : unsigned char { untouched, summed, replaced };

template <Edit edit, class S>
__device__ __forceinline__ void apply(S* entry, S value) {
    if (edit == summed) atomic_add(entry, value);
    else *entry = value;
}

}  // namespace detail

// One row: `length` local columns in ascending order, and their values.
template <class S>
struct RowView {
    const LocalOrdinal* columns;
    S* values;
    LocalOrdinal length;

    // The position of `column`, or `length`.
    __device__ LocalOrdinal find(LocalOrdinal column, LocalOrdinal hint = local_skip) const {
        return find_rel_offset(columns, length, column, hint, true);
    }
};

// One rank's part of a matrix.
//
// Calls by local ordinals reach the rows that the rank owns. Calls by global ordinals also reach
// its shared rows: those of other ranks that its cells or inserts named when the graph was built.
// Each returns whether all of the calling thread's values found their place. Replacing an entry
// that another thread changes in the same launch is a race.
template <class S = Scalar>
class MatrixView {
  public:
    __device__ const MapView& row_map() const { return row_map_; }
    __device__ const MapView& column_map() const { return column_map_; }

    // An owned row. Nothing is checked or atomic here.
    __device__ RowView<S> row(LocalOrdinal row) const {
        const Offset start = offsets_[row];
        return {columns_ + start, values_ + start, LocalOrdinal(offsets_[row + 1] - start)};
    }

    // `count` values for one row.
    __device__ bool sum_into_local(LocalOrdinal row, const LocalOrdinal* columns, const S* values, int count) const {
        return edit_local<detail::summed>(row, columns, values, count);
    }
    __device__ bool replace_local(LocalOrdinal row, const LocalOrdinal* columns, const S* values, int count) const {
        return edit_local<detail::replaced>(row, columns, values, count);
    }
    __device__ bool sum_into_global(GlobalOrdinal row, const GlobalOrdinal* columns, const S* values, int count) const {
        return edit_global<detail::summed>(row, columns, values, count);
    }
    __device__ bool replace_global(GlobalOrdinal row, const GlobalOrdinal* columns, const S* values, int count) const {
        return edit_global<detail::replaced>(row, columns, values, count);
    }

    // A row-major cell matrix of `height` by `width`. With `lanes` = 1 the calling thread does it
    // all. With `lanes` = `warp_size`, or a smaller power of two, that many neighbouring threads
    // make the same call and share the work, which is faster for a matrix in global memory. The
    // size of the block must then be a multiple of `lanes`.
    template <int lanes = 1>
    __device__ bool sum_into_cell_local(const LocalOrdinal* rows, int height, const LocalOrdinal* columns, int width,
                                        const S* cell) const {
        return share<lanes>(height, width, [&](int i, int j, int count) {
            return sum_into_local(rows[i], columns + j, cell + Offset(i) * width + j, count);
        });
    }
    template <int lanes = 1>
    __device__ bool replace_cell_local(const LocalOrdinal* rows, int height, const LocalOrdinal* columns, int width,
                                       const S* cell) const {
        return share<lanes>(height, width, [&](int i, int j, int count) {
            return replace_local(rows[i], columns + j, cell + Offset(i) * width + j, count);
        });
    }
    template <int lanes = 1>
    __device__ bool sum_into_cell_global(const GlobalOrdinal* rows, int height, const GlobalOrdinal* columns,
                                         int width, const S* cell) const {
        return share<lanes>(height, width, [&](int i, int j, int count) {
            return sum_into_global(rows[i], columns + j, cell + Offset(i) * width + j, count);
        });
    }
    template <int lanes = 1>
    __device__ bool replace_cell_global(const GlobalOrdinal* rows, int height, const GlobalOrdinal* columns,
                                        int width, const S* cell) const {
        return share<lanes>(height, width, [&](int i, int j, int count) {
            return replace_global(rows[i], columns + j, cell + Offset(i) * width + j, count);
        });
    }

    // Reports a value that your own search found no place for.
    __device__ void record_miss_local(LocalOrdinal row, LocalOrdinal column) const { misses_->record(row, column, true); }
    __device__ void record_miss_global(GlobalOrdinal row, GlobalOrdinal column) const { misses_->record(row, column, false); }

  private:
    // One thread takes whole rows. Several take single entries in turn, so that their loads of the
    // cell matrix coalesce.
    template <int lanes, class EditRow>
    __device__ __forceinline__ static bool share(int height, int width, EditRow edit_row) {
        static_assert(lanes > 0 && warp_size % lanes == 0, "lanes must divide the warp");
        bool all_found = true;
        if (lanes == 1) {
            for (int i = 0; i < height; ++i) all_found &= edit_row(i, 0, width);
        } else {
            const unsigned entries = unsigned(height) * width;
            const unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
            for (unsigned k = thread % lanes; k < entries; k += lanes) all_found &= edit_row(k / width, k % width, 1);
        }
        return all_found;
    }

    // Calls `hit(position, j)` for each column that is among `indices`, and `miss(j)` for the others.
    template <class Index, class Column, class Hit, class Miss>
    __device__ __forceinline__ static bool search(const Index* indices, LocalOrdinal length, int count, Column column,
                                                  Hit hit, Miss miss) {
        bool all_found = true;
        LocalOrdinal hint = local_skip;
        for (int j = 0; j < count; ++j) {
            const Index wanted = column(j);
            if (wanted == ~Index(0)) continue;
            const LocalOrdinal position = find_rel_offset(indices, length, wanted, hint, true);
            if (position < length) hit(position, j);
            else miss(j), all_found = false;
            hint = position + 1;
        }
        return all_found;
    }

    template <detail::Edit edit>
    __device__ __forceinline__ bool edit_local(LocalOrdinal local_row, const LocalOrdinal* columns, const S* values,
                                               int count) const {
        if (local_row == local_skip) return true;
        const RowView<S> found = local_row < row_map_.size() ? row(local_row) : RowView<S>{};
        return search(
            found.columns, found.length, count, [&](int j) { return columns[j]; },
            [&](LocalOrdinal position, int j) { detail::apply<edit>(found.values + position, values[j]); },
            [&](int j) { record_miss_local(local_row, columns[j]); });
    }

    template <detail::Edit edit>
    __device__ __forceinline__ bool edit_global(GlobalOrdinal id, const GlobalOrdinal* columns, const S* values,
                                                int count) const {
        const LocalOrdinal local_row = row_map_.global_to_local(id);
        if (local_row == local_skip) return true;
        const auto miss = [&](int j) { record_miss_global(id, columns[j]); };
        if (local_row != absent) {
            const RowView<S> found = row(local_row);
            return search(
                found.columns, found.length, count, [&](int j) { return column_map_.global_to_local(columns[j]); },
                [&](LocalOrdinal position, int j) { detail::apply<edit>(found.values + position, values[j]); }, miss);
        }
        const LocalOrdinal shared_row = shared_map_.global_to_local(id);
        const Offset start = shared_row == absent ? 0 : shared_offsets_[shared_row];
        const Offset end = shared_row == absent ? 0 : shared_offsets_[shared_row + 1];
        return search(
            shared_columns_ + start, LocalOrdinal(end - start), count, [&](int j) { return columns[j]; },
            [&](LocalOrdinal position, int j) {
                detail::apply<edit>(shared_values_ + start + position, values[j]);
                atomicMax(shared_edits_ + start + position, unsigned(edit));
            },
            miss);
    }

    const Offset* offsets_;
    const LocalOrdinal* columns_;
    S* values_;
    MapView row_map_, column_map_;
    detail::MissLog* misses_;

    // Stand-ins for the shared rows, with global columns and what has been done to each entry.
    MapView shared_map_;
    const Offset* shared_offsets_;
    const GlobalOrdinal* shared_columns_;
    S* shared_values_;
    unsigned* shared_edits_;
};

// One rank's part of a vector's first column. To reach other ranks' entries, use a vector on an
// overlapping map and export it.
template <class S = Scalar>
class VectorView {
  public:
    __device__ const MapView& map() const { return map_; }

    // Nothing is checked or atomic here.
    __device__ S& operator[](LocalOrdinal local) const { return values_[local]; }

    __device__ bool sum_into_local(LocalOrdinal local, S value) const {
        return edit_at<detail::summed>(local, value, local, true);
    }
    __device__ bool replace_local(LocalOrdinal local, S value) const {
        return edit_at<detail::replaced>(local, value, local, true);
    }
    __device__ bool sum_into_global(GlobalOrdinal id, S value) const {
        return edit_at<detail::summed>(map_.global_to_local(id), value, id, false);
    }
    __device__ bool replace_global(GlobalOrdinal id, S value) const {
        return edit_at<detail::replaced>(map_.global_to_local(id), value, id, false);
    }

  private:
    template <detail::Edit edit>
    __device__ bool edit_at(LocalOrdinal local, S value, Offset as_given, bool is_local) const {
        if (local < map_.size()) detail::apply<edit>(values_ + local, value);
        else if (local != local_skip) return misses_->record(as_given, 0, is_local), false;
        return true;
    }

    S* values_;
    MapView map_;
    detail::MissLog* misses_;
};

#endif  // __CUDACC__

}  // namespace sparsemble
