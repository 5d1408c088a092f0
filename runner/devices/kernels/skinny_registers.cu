// D = alpha op(A) B + beta C for small M and K and huge n, with A held in registers.
// One text serves hiprtc and NVRTC. A few threads share each column of D, and each keeps its own
// rows of A for the whole call. Only B passes through shared memory. backends/skinny_kernels.py
// defines:
//
//   T, M, K, TRANS_A, LDA, LDB, LDC, LDD, READS_C    the problem
//   ROWS     rows of A that a thread holds
//   COLS     columns of a tile that a thread computes
//   THREADS  threads in a block
//   JOINED   whether a thread's rows are adjacent and aligned, so that one store writes them all

typedef long long i64;

constexpr int GROUPS = (M + ROWS - 1) / ROWS, LANES = THREADS / GROUPS, NB = LANES * COLS;
// Columns of B start on 16 bytes, so that one load reads several entries. An odd number of such
// steps between columns keeps them on different banks.
constexpr int VECTOR = 16 / sizeof(T);
constexpr int B_PITCH = K <= 2 ? K : ((K + VECTOR - 1) / VECTOR | 1) * VECTOR;
constexpr int LOADS = (NB * K + THREADS - 1) / THREADS;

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

struct alignas(sizeof(T) * (JOINED ? ROWS : 1)) Rows { T at[ROWS]; };

// Rows that cannot be stored together are dealt out in turn, so that neighbours write neighbours.
__device__ __forceinline__ int row_of(int group, int i) {
    return JOINED ? group * ROWS + i : group + i * GROUPS;
}

__device__ __forceinline__ void fetch(T* ahead, const T* b, const Shape& shape, i64 index) {
    const Tile tile(shape, index);
    b += tile.batch * shape.stride_b + tile.first * LDB;
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
        const int e = threadIdx.x + i * THREADS;
        ahead[i] = e < tile.columns * K ? b[e + e / K * (i64)(LDB - K)] : T(0);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
skinny(const T* __restrict__ a, const T* __restrict__ b, const T* __restrict__ c,
       T* __restrict__ d, T alpha, T beta, Shape shape) {
    // Tiles go into the two halves in turn, so that one barrier for each tile is enough.
    struct alignas(16) StagedB { T at[2][NB * B_PITCH]; };
    __shared__ StagedB staged;
    const int group = threadIdx.x % GROUPS, lane = threadIdx.x / GROUPS;
    const i64 tiles = (shape.n + NB - 1) / NB * shape.batch;

    T ahead[LOADS], left[K][ROWS];
    fetch(ahead, b, shape, blockIdx.x);
#pragma unroll
    for (int k = 0; k < K; ++k) {
#pragma unroll
        for (int i = 0; i < ROWS; ++i) {
            const int row = row_of(group, i);
            left[k][i] = row >= M ? T(0) : TRANS_A ? a[(i64)row * LDA + k] : a[(i64)k * LDA + row];
        }
    }

    int half = 0;
    for (i64 index = blockIdx.x; index < tiles; index += gridDim.x, half ^= 1) {
#pragma unroll
        for (int i = 0; i < LOADS; ++i) {
            const int e = threadIdx.x + i * THREADS;
            if (e < NB * K) staged.at[half][e + e / K * (B_PITCH - K)] = ahead[i];
        }
        __syncthreads();
        // The next tile's loads are in flight while this one is computed and stored.
        if (index + gridDim.x < tiles) fetch(ahead, b, shape, index + gridDim.x);

        const Tile tile(shape, index);
        const T* from = c + tile.batch * shape.stride_c + tile.first * LDC;
        T* to = d + tile.batch * shape.stride_d + tile.first * LDD;
        if (lane < LANES) {
#pragma unroll 2
            for (int j = 0; j < COLS; ++j) {
                const int col = lane + j * LANES;
                Rows sums = {};
#pragma unroll
                for (int k = 0; k < K; ++k) {
#pragma unroll
                    for (int i = 0; i < ROWS; ++i)
                        sums.at[i] += left[k][i] * staged.at[half][col * B_PITCH + k];
                }
                if (col >= tile.columns) continue;
#pragma unroll
                for (int i = 0; i < ROWS; ++i) {
                    const int row = row_of(group, i);
                    sums.at[i] *= alpha;
                    if (READS_C && row < M) sums.at[i] += beta * from[(i64)col * LDC + row];
                    if (!JOINED && row < M) to[(i64)col * LDD + row] = sums.at[i];
                }
                if (JOINED) ((Rows*)(to + (i64)col * LDD))[group] = sums;
            }
        }
    }
}
