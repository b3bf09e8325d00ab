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

// cuSPARSE's view of y = A x.
struct Product {
    cusparseHandle_t handle;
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

// Prepares y = A x for a square matrix, with cuSPARSE's CSR algorithm 1 or 2 and its preprocessing.
extern "C" const char* product_create(Product** product, int algorithm, int64_t rows, int64_t entries, int32_t* offsets,
                                      int32_t* columns, double* values, double* x, double* y) {
    Product& p = *(*product = new Product{});
    p.algorithm = algorithm == 1 ? CUSPARSE_SPMV_CSR_ALG1 : CUSPARSE_SPMV_CSR_ALG2;
    TRY(cusparseCreate(&p.handle));
    TRY(cusparseCreateCsr(&p.a, rows, rows, entries, offsets, columns, values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                          CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
    TRY(cusparseCreateDnVec(&p.x, rows, x, CUDA_R_64F));
    TRY(cusparseCreateDnVec(&p.y, rows, y, CUDA_R_64F));
    size_t bytes = 0;
    TRY(cusparseSpMV_bufferSize(p.handle, plain, &one, p.a, p.x, &zero, p.y, CUDA_R_64F, p.algorithm, &bytes));
    TRY(cudaMalloc(&p.scratch, bytes));
    TRY(cusparseSpMV_preprocess(p.handle, plain, &one, p.a, p.x, &zero, p.y, CUDA_R_64F, p.algorithm, p.scratch));
    return message(cudaDeviceSynchronize());
}

extern "C" const char* product_apply(const Product* p) {
    TRY(cusparseSpMV(p->handle, plain, &one, p->a, p->x, &zero, p->y, CUDA_R_64F, p->algorithm, p->scratch));
    return message(cudaDeviceSynchronize());
}

extern "C" const char* product_destroy(Product* product) {
    const Product p = *product;
    delete product;
    TRY(cusparseDestroySpMat(p.a));
    TRY(cusparseDestroyDnVec(p.x));
    TRY(cusparseDestroyDnVec(p.y));
    TRY(cusparseDestroy(p.handle));
    return message(cudaFree(p.scratch));
}
