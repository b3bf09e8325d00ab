// A CUDA program with its own stream and kernels. It assembles a Laplacian twice: from cell
// matrices that one kernel stores, and by another kernel that adds them through a view.
//
//     nvcc -std=c++17 -arch=native own_kernel.cu -I$PREFIX/include -L$PREFIX/lib -lsparsemble
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include <sparsemble.cuh>
#include <sparsemble.h>

using sparsemble::GlobalOrdinal;
using sparsemble::MatrixView;

constexpr int side = 64, squares = side * side, threads = 256;

static void check(sparsemble_status status) {
    if (status == SPARSEMBLE_OK) return;
    std::fprintf(stderr, "error: %s\n", sparsemble_last_message());
    std::exit(1);
}

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "error: %s\n", cudaGetErrorString(status));
    std::exit(1);
}

// A thread owns a square, whose corners go round it.
__global__ void make_squares(GlobalOrdinal* corners, double* matrices) {
    const int square = sparsemble::thread_index(), node = square + square / side;
    const int round[4] = {0, 1, side + 2, side + 1};
    for (int i = 0; i < 4; ++i) {
        corners[4 * square + i] = node + round[i];
        for (int j = 0; j < 4; ++j) matrices[16 * square + 4 * i + j] = (i == j ? 4 : (i + j) % 2 ? -1 : -2) / 6.0;
    }
}

__global__ void add_squares(MatrixView<double> a, const GlobalOrdinal* corners, const double* matrices) {
    const int square = sparsemble::thread_index();
    a.sum_into_cell_global(corners + 4 * square, 4, corners + 4 * square, 4, matrices + 16 * square);
}

struct Mesh {
    GlobalOrdinal* corners;
    double* matrices;
};

static int launch(void* context, const void* view, void* stream) {
    const Mesh& mesh = *static_cast<const Mesh*>(context);
    add_squares<<<squares / threads, threads, 0, static_cast<cudaStream_t>(stream)>>>(
        *static_cast<const MatrixView<double>*>(view), mesh.corners, mesh.matrices);
    return cudaGetLastError();
}

int main() {
    cudaStream_t stream;
    Mesh mesh;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaMalloc(&mesh.corners, 4 * squares * sizeof(GlobalOrdinal)));
    check(cudaMalloc(&mesh.matrices, 16 * squares * sizeof(double)));

    sparsemble_comm comm;
    sparsemble_device device;
    check(sparsemble_comm_serial(&comm));
    check(sparsemble_device_on_stream(comm, 0, stream, &device));

    // The library's work follows this kernel on the stream, so nothing has to wait for it.
    make_squares<<<squares / threads, threads, 0, stream>>>(mesh.corners, mesh.matrices);
    check(cudaGetLastError());
    const sparsemble_array corners = sparsemble_array_of(SPARSEMBLE_UINT64, mesh.corners, 4 * squares);
    const sparsemble_array matrices = sparsemble_on_gpu(sparsemble_doubles(mesh.matrices, 16 * squares));
    const sparsemble_cells cells = sparsemble_uniform_cells(4, sparsemble_on_gpu(corners));

    sparsemble_assembler assembler;
    sparsemble_matrix planned, atomic;
    check(sparsemble_assembler_create(device, &cells, nullptr, nullptr, &assembler));
    check(sparsemble_assembler_matrix(assembler, SPARSEMBLE_FLOAT64, &planned));
    check(sparsemble_assembler_matrix(assembler, SPARSEMBLE_FLOAT64, &atomic));
    check(sparsemble_assemble(assembler, planned, matrices, nullptr, sparsemble_none(), 0));
    check(sparsemble_matrix_edit_on_device(atomic, launch, &mesh));

    // An inner row is 8/3 with eight neighbours of -1/3.
    double norm, difference;
    check(sparsemble_matrix_norm(planned, SPARSEMBLE_NORM_INF, &norm));
    check(sparsemble_matrix_axpy(sparsemble_real(-1), planned, atomic));
    check(sparsemble_matrix_norm(atomic, SPARSEMBLE_NORM_INF, &difference));
    std::printf("norm %.6f, difference between the two %.0e\n", norm, difference);

    sparsemble_matrix_destroy(atomic);
    sparsemble_matrix_destroy(planned);
    sparsemble_assembler_destroy(assembler);
    sparsemble_device_destroy(device);
    sparsemble_comm_destroy(comm);
    check(cudaFree(mesh.matrices));
    check(cudaFree(mesh.corners));
    check(cudaStreamDestroy(stream));
    return !(std::abs(norm - 16.0 / 3) < 1e-13 && difference < 1e-13);
}
