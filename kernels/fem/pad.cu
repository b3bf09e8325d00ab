// Pads each point to four numbers; see `PaddedPoint` in geometry.cuh. A thread owns one number of the result.

extern "C" __global__ void pad(const double* points, unsigned long long count, double* padded) {
    const unsigned long long k = 1ull * blockIdx.x * blockDim.x + threadIdx.x;
    if (k < 4 * count) padded[k] = k % 4 < 3 ? points[k / 4 * 3 + k % 4] : 0;
}
