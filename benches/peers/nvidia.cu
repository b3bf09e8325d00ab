// CUB's radix sort and cuSPARSE's SpMV behind a C interface, for assembly/gpu/nvidia.rs to load.
// Every function returns null or an error message. Pointers are device pointers, and work is finished on return.

#include <cusparse.h>

#include <cstdint>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>

#define TRY(call) \
    if (const char* error = message(call)) return error

namespace {

const char* message(cudaError_t status) { return status == cudaSuccess ? nullptr : cudaGetErrorString(status); }

const char* message(cusparseStatus_t status) {
    return status == CUSPARSE_STATUS_SUCCESS ? nullptr : cusparseGetErrorString(status);
}

constexpr double one = 1, zero = 0;
constexpr cusparseOperation_t plain = CUSPARSE_OPERATION_NON_TRANSPOSE;

}  // namespace

// y = A x for a square matrix in CSR.
struct Arrays {
    int32_t *offsets, *columns;
    double *values, *x, *y;
};

// cuSPARSE's view of that.
struct Product {
    cusparseHandle_t handle;
    // With blocks of more than one row, the matrix is a copy in BSR.
    Arrays arrays;
    int size, nodes, blocks;
    cusparseOrder_t order;
    // Only for `cusparseDbsrmv`.
    cusparseMatDescr_t description;
    // Only for `cusparseSpMV`.
    cusparseSpMatDescr_t a;
    cusparseDnVecDescr_t x, y;
    cusparseSpMVAlg_t algorithm;
    void* scratch;
};

// Sorts `keys` by their lowest `bits` and counts the distinct ones, which it leaves in `keys` or `spare`.
// With a null `scratch` it only sets `scratch_bytes`, a host pointer, as CUB does.
extern "C" const char* sort_unique(uint64_t* keys, uint64_t* spare, int length, int bits, uint64_t* distinct,
                                   void* scratch, size_t* scratch_bytes) {
    cub::DoubleBuffer<uint64_t> buffers(keys, spare);
    size_t sort_bytes = *scratch_bytes, select_bytes = *scratch_bytes;
    TRY(cub::DeviceRadixSort::SortKeys(scratch, sort_bytes, buffers, length, 0, bits));
    TRY(cub::DeviceSelect::Unique(scratch, select_bytes, buffers.Current(), buffers.Alternate(), distinct, length));
    if (!scratch) *scratch_bytes = sort_bytes > select_bytes ? sort_bytes : select_bytes;
    return message(cudaDeviceSynchronize());
}

// Copies a matrix of dense blocks into BSR. A thread takes a row of blocks.
__global__ void to_blocks(Arrays from, int size, int nodes, bool by_rows, Arrays to) {
    const int node = blockIdx.x * blockDim.x + threadIdx.x;
    if (node > nodes) return;
    const int start = from.offsets[node * size], first = to.offsets[node] = start / (size * size);
    const int length = node < nodes ? from.offsets[node * size + 1] - start : 0;
    for (int k = 0; k < length; ++k) {
        const int block = first + k / size, j = k % size;
        to.columns[block] = from.columns[start + k] / size;
        for (int i = 0; i < size; ++i) {
            to.values[block * size * size + (by_rows ? i * size + j : j * size + i)] = from.values[start + i * length + k];
        }
    }
}

// `cusparseSpMV` takes BSR from cuSPARSE 12.6.3 on.
extern "C" int block_product_variants() { return CUSPARSE_VERSION >= 12603 ? 4 : 2; }

// Prepares a product. With a `size` of one, the variants are the CSR algorithms 1 and 2, with their preprocessing.
// With larger blocks, variants 0 and 1 call `cusparseDbsrmv`, and 2 and 3 `cusparseSpMV`; even ones store a block by rows.
extern "C" const char* product_create(Product** product, int variant, int size, int64_t rows, int64_t entries, const Arrays* given) {
    constexpr cusparseIndexType_t index = CUSPARSE_INDEX_32I;
    constexpr cusparseIndexBase_t base = CUSPARSE_INDEX_BASE_ZERO;
    const cusparseOrder_t order = variant % 2 == 0 ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL;
    Product& p = *(*product = new Product{nullptr, *given, size, int(rows / size), int(entries / (size * size)), order});
    Arrays& own = p.arrays;
    TRY(cusparseCreate(&p.handle));
    if (size == 1) {
        p.algorithm = variant == 0 ? CUSPARSE_SPMV_CSR_ALG1 : CUSPARSE_SPMV_CSR_ALG2;
        TRY(cusparseCreateCsr(&p.a, rows, rows, entries, own.offsets, own.columns, own.values, index, index, base, CUDA_R_64F));
    } else {
        TRY(cudaMalloc(&own.offsets, (p.nodes + 1) * sizeof(int32_t)));
        TRY(cudaMalloc(&own.columns, p.blocks * sizeof(int32_t)));
        TRY(cudaMalloc(&own.values, entries * sizeof(double)));
        to_blocks<<<p.nodes / 256 + 1, 256>>>(*given, size, p.nodes, order == CUSPARSE_ORDER_ROW, own);
        TRY(cudaDeviceSynchronize());
        if (variant < 2) return message(cusparseCreateMatDescr(&p.description));
        p.algorithm = CUSPARSE_SPMV_ALG_DEFAULT;
        TRY(cusparseCreateBsr(&p.a, p.nodes, p.nodes, p.blocks, size, size, own.offsets, own.columns, own.values, index, index, base,
                              CUDA_R_64F, order));
    }
    TRY(cusparseCreateDnVec(&p.x, rows, own.x, CUDA_R_64F));
    TRY(cusparseCreateDnVec(&p.y, rows, own.y, CUDA_R_64F));
    size_t bytes = 0;
    TRY(cusparseSpMV_bufferSize(p.handle, plain, &one, p.a, p.x, &zero, p.y, CUDA_R_64F, p.algorithm, &bytes));
    TRY(cudaMalloc(&p.scratch, bytes));
    if (size == 1) {
        TRY(cusparseSpMV_preprocess(p.handle, plain, &one, p.a, p.x, &zero, p.y, CUDA_R_64F, p.algorithm, p.scratch));
    }
    return message(cudaDeviceSynchronize());
}

extern "C" const char* product_apply(const Product* p) {
    if (p->description) {
        const Arrays& own = p->arrays;
        const cusparseDirection_t direction = p->order == CUSPARSE_ORDER_ROW ? CUSPARSE_DIRECTION_ROW : CUSPARSE_DIRECTION_COLUMN;
        TRY(cusparseDbsrmv(p->handle, direction, plain, p->nodes, p->nodes, p->blocks, &one, p->description, own.values, own.offsets,
                           own.columns, p->size, own.x, &zero, own.y));
    } else {
        TRY(cusparseSpMV(p->handle, plain, &one, p->a, p->x, &zero, p->y, CUDA_R_64F, p->algorithm, p->scratch));
    }
    return message(cudaDeviceSynchronize());
}

extern "C" const char* product_destroy(Product* product) {
    const Product p = *product;
    delete product;
    if (p.description) {
        TRY(cusparseDestroyMatDescr(p.description));
    } else {
        TRY(cusparseDestroySpMat(p.a));
        TRY(cusparseDestroyDnVec(p.x));
        TRY(cusparseDestroyDnVec(p.y));
    }
    if (p.size > 1) {
        TRY(cudaFree(p.arrays.offsets));
        TRY(cudaFree(p.arrays.columns));
        TRY(cudaFree(p.arrays.values));
    }
    TRY(cusparseDestroy(p.handle));
    return message(cudaFree(p.scratch));
}
