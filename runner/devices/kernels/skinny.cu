// D = alpha op(A) B + beta C for small M and K and huge n. One text serves hiprtc and NVRTC.
// The call is bound by memory, so B and D pass through shared memory, and every global access
// is to consecutive addresses. backends/skinny_kernels.py defines:
//
//   T, M, K, TRANS_A, LDA, LDB, LDC, LDD, READS_C    the problem
//   NB          columns in a block's tile
//   ROWS, COLS  each thread's share of that tile, held in registers
//   THREADS     threads in a block
//   STAGE_A     whether A fits in shared memory too

typedef long long i64;

constexpr int GROUPS = (M + ROWS - 1) / ROWS, LANES = (NB + COLS - 1) / COLS;
// An odd distance between columns keeps a warp's threads on different banks.
constexpr int B_PITCH = K | 1, D_PITCH = M | 1, A_PITCH = GROUPS * ROWS;
constexpr int LOADS = (NB * K + THREADS - 1) / THREADS, STORES = (NB * M + THREADS - 1) / THREADS;

// Entries of A that come from global memory are loaded ahead, and too many would spill registers.
constexpr int K_UNROLL = STAGE_A ? 6 : 2;

// Batches share A, as those of an n_batch split do.
struct Shape { i64 n, batch, stride_b, stride_c, stride_d; };

struct Tile {
    i64 batch, first;
    int columns;
    __device__ Tile(const Shape& shape, i64 index) {
        const i64 per_batch = (shape.n + NB - 1) / NB;
        batch = shape.batch > 1 ? index / per_batch : 0;
        first = (index - batch * per_batch) * NB;
        columns = shape.n - first < NB ? (int)(shape.n - first) : NB;
    }
};

// Where entry `e` of a packed tile lies, when its columns are `pitch` apart.
template <int rows, typename Index>
__device__ __forceinline__ Index spread(int e, Index pitch) { return e + e / rows * (pitch - rows); }

__device__ __forceinline__ T entry_of_a(const T* a, int row, int k) {
    return row >= M ? T(0) : TRANS_A ? a[(i64)row * LDA + k] : a[(i64)k * LDA + row];
}

__device__ __forceinline__ void fetch(T* ahead, const T* b, const Shape& shape, i64 index) {
    const Tile tile(shape, index);
    b += tile.batch * shape.stride_b + tile.first * LDB;
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
        const int e = threadIdx.x + i * THREADS;
        ahead[i] = e < tile.columns * K ? b[spread<K, i64>(e, LDB)] : T(0);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
skinny(const T* __restrict__ a, const T* __restrict__ b, const T* __restrict__ c,
       T* __restrict__ d, T alpha, T beta, Shape shape) {
    struct alignas(16) StagedA { T at[STAGE_A ? K * A_PITCH : 1]; };
    __shared__ StagedA staged_a;
    __shared__ T staged[LANES * COLS * (B_PITCH > D_PITCH ? B_PITCH : D_PITCH)];
    const int lane = threadIdx.x % LANES, first_row = threadIdx.x / LANES * ROWS;
    const bool computes = threadIdx.x < GROUPS * LANES;
    const i64 tiles = (shape.n + NB - 1) / NB * shape.batch;

    T ahead[LOADS];
    fetch(ahead, b, shape, blockIdx.x);
    if (STAGE_A) {
#pragma unroll 8
        for (int e = threadIdx.x; e < K * A_PITCH; e += THREADS)
            staged_a.at[e] = entry_of_a(a, e % A_PITCH, e / A_PITCH);
    }

    for (i64 index = blockIdx.x; index < tiles; index += gridDim.x) {
#pragma unroll
        for (int i = 0; i < LOADS; ++i) {
            const int e = threadIdx.x + i * THREADS;
            if (e < NB * K) staged[spread<K, int>(e, B_PITCH)] = ahead[i];
        }
        __syncthreads();
        // The next tile's loads are in flight while this one is computed and stored.
        if (index + gridDim.x < tiles) fetch(ahead, b, shape, index + gridDim.x);

        T sums[COLS][ROWS] = {};
        if (computes) {
#pragma unroll K_UNROLL
            for (int k = 0; k < K; ++k) {
#pragma unroll
                for (int i = 0; i < ROWS; ++i) {
                    const T left = STAGE_A ? staged_a.at[k * A_PITCH + first_row + i]
                                           : entry_of_a(a, first_row + i, k);
#pragma unroll
                    for (int j = 0; j < COLS; ++j)
                        sums[j][i] += left * staged[(lane + j * LANES) * B_PITCH + k];
                }
            }
        }
        __syncthreads();
#pragma unroll
        for (int j = 0; j < COLS; ++j) {
#pragma unroll
            for (int i = 0; i < ROWS; ++i)
                if (computes && first_row + i < M)
                    staged[(lane + j * LANES) * D_PITCH + first_row + i] = alpha * sums[j][i];
        }
        __syncthreads();

        const Tile tile(shape, index);
        const T* from = c + tile.batch * shape.stride_c + tile.first * LDC;
        T* to = d + tile.batch * shape.stride_d + tile.first * LDD;
#pragma unroll
        for (int i = 0; i < STORES; ++i) {
            const int e = threadIdx.x + i * THREADS;
            if (e < tile.columns * M) {
                T value = staged[spread<M, int>(e, D_PITCH)];
                if (READS_C) value += beta * from[spread<M, i64>(e, LDC)];
                to[spread<M, i64>(e, LDD)] = value;
            }
        }
        __syncthreads();
    }
}
