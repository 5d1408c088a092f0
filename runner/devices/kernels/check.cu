// Fills and inspects matrices on the device. One text serves hiprtc and NVRTC, with no headers.
// measure/host_inspector.py is the reference: the two must agree, and a worker proves they do.

typedef long long i64;
typedef unsigned long long u64;

enum Type { FP64, FP32, FP16, BF16, INT32, INT8, FP8_OCP, FP8_FNUZ, BF8_OCP, BF8_FNUZ, FP4, E8M0 };

// Entry (i, j) has scale (i >> row_shift, j >> col_shift). There are none if the address is 0.
struct Scales {
    u64 address;
    i64 offset, row_shift, col_shift, row_stride, col_stride, batch_stride;
    int type, bits;
};

// Offsets and strides count elements. Only entries with low <= row - column <= high take part.
struct Matrix {
    u64 address;
    i64 offset, rows, cols, batch, row_stride, col_stride, batch_stride, low, high;
    int type, bits;
    Scales scales;
};

struct alignas(16) Pair { u64 first, second; };

constexpr int THREADS = 256;
constexpr int PICKS = 64;  // The most rows, and columns, of a sampled block.
constexpr int RUN = 32;    // Entries of a row that a thread takes at a time.
constexpr u64 NOT_AN_INTEGER = (1ull << 40) + 1;

__device__ __forceinline__ i64 first_item() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ __forceinline__ i64 item_step() { return (i64)gridDim.x * blockDim.x; }

__device__ __forceinline__ u64 mix(u64 value, u64 place) {
    u64 h = value + place * 0x9E3779B97F4A7C15ull;
    h = (h ^ (h >> 32)) * 0xD6E8FEB86659FD93ull;
    return h ^ (h >> 29);
}

__device__ __forceinline__ i64 place(const Matrix& m, i64 batch, i64 row, i64 col) {
    return m.offset + batch * m.batch_stride + row * m.row_stride + col * m.col_stride;
}

// Two 4-bit elements share a byte, and the one with the even index has the low bits.
__device__ __forceinline__ u64 load_bits(u64 address, int bits, i64 at) {
    if (bits == 16) return ((const unsigned short*)address)[at];
    if (bits == 32) return ((const unsigned*)address)[at];
    if (bits == 8) return ((const unsigned char*)address)[at];
    if (bits == 4) return ((const unsigned char*)address)[at >> 1] >> (4 * (at & 1)) & 15;
    return ((const u64*)address)[at];
}

// The element must be zero. A 4-bit one is added in, as other threads write the rest of its word.
__device__ __forceinline__ void store_bits(const Matrix& m, i64 at, u64 bits) {
    if (m.bits == 16) ((unsigned short*)m.address)[at] = (unsigned short)bits;
    else if (m.bits == 32) ((unsigned*)m.address)[at] = (unsigned)bits;
    else if (m.bits == 8) ((unsigned char*)m.address)[at] = (unsigned char)bits;
    else if (m.bits == 4) atomicAdd((u64*)m.address + (at >> 4), bits << (4 * (at & 15)));
    else ((u64*)m.address)[at] = bits;
}

// A finite number of a narrow format, built without relying on how denormals are treated.
__device__ __forceinline__ float narrow(unsigned bits, int width, int fraction_bits, int bias) {
    unsigned fraction = bits & ((1u << fraction_bits) - 1);
    unsigned exponent = (bits & ((1u << (width - 1)) - 1)) >> fraction_bits;
    float unit = __uint_as_float((127 - bias - fraction_bits + (exponent ? exponent : 1)) << 23);
    float size = unit * (float)(exponent ? fraction + (1u << fraction_bits) : fraction);
    return bits >> (width - 1) ? -size : size;
}

__device__ __forceinline__ float half_value(unsigned bits) {
    if ((bits & 0x7C00) != 0x7C00) return narrow(bits, 16, 10, 15);
    return __uint_as_float((bits & 0x8000) << 16 | 0x7F800000 | (bits & 0x3FF) << 13);
}

__device__ __forceinline__ double value_of(int type, u64 wide) {
    const unsigned bits = (unsigned)wide;
    const float nan = __uint_as_float(0x7FC00000);
    if (type == BF16) return __uint_as_float(bits << 16);
    if (type == FP16) return half_value(bits);
    if (type == FP32) return __uint_as_float(bits);
    if (type == FP64) return __longlong_as_double((i64)wide);
    if (type == INT32) return (int)bits;
    if (type == INT8) return (signed char)bits;
    if (type == BF8_OCP) return half_value(bits << 8);
    if (type == FP8_OCP) return (bits & 0x7F) == 0x7F ? nan : narrow(bits, 8, 3, 7);
    if (type == FP4) return narrow(bits, 4, 1, 1);
    if (type == E8M0) return bits == 0xFF ? nan : __longlong_as_double((i64)(bits + 896) << 52);
    if (bits == 0x80) return nan;
    return type == FP8_FNUZ ? narrow(bits, 8, 3, 8) : narrow(bits, 8, 2, 16);
}

__device__ __forceinline__ double load(const Matrix& m, i64 batch, i64 row, i64 col) {
    const double value = value_of(m.type, load_bits(m.address, m.bits, place(m, batch, row, col)));
    const Scales& s = m.scales;
    if (!s.address) return value;
    const i64 at = s.offset + batch * s.batch_stride + (row >> s.row_shift) * s.row_stride +
                   (col >> s.col_shift) * s.col_stride;
    return value * value_of(s.type, load_bits(s.address, s.bits, at));
}

// Cuts a matrix into runs along its rows, so that neighbouring threads read neighbouring bytes.
struct Runs {
    i64 lanes, per_row, count;
    __device__ Runs(const Matrix& m) {
        lanes = m.col_stride < m.row_stride && m.cols >= 32 ? 32 : 1;
        per_row = (m.cols + lanes * RUN - 1) / (lanes * RUN);
        count = lanes * m.rows * per_row * m.batch;
    }
    __device__ void find(const Matrix& m, i64 item, i64& batch, i64& row, i64& col, i64& end) const {
        i64 line = item / lanes, part = line / m.rows;
        row = line % m.rows;
        batch = part / per_row;
        col = part % per_row * lanes * RUN + item % lanes;
        end = col + lanes * RUN < m.cols ? col + lanes * RUN : m.cols;
    }
};

// Puts one entry, `even` or `odd` by a hash, into each of `count` stretches of every row.
extern "C" __global__ void scatter(Matrix m, i64 count, u64 seed, u64 even, u64 odd) {
    for (i64 item = first_item(); item < m.batch * m.rows * count; item += item_step()) {
        i64 stretch = item % count, line = item / count;
        i64 start = stretch * m.cols / count, length = (stretch + 1) * m.cols / count - start;
        u64 h = mix(mix(seed, item), 0);
        i64 col = start + (i64)((h >> 1) % (u64)length);
        store_bits(m, place(m, line / m.rows, line % m.rows, col), h & 1 ? odd : even);
    }
}

// Adds NaNs, infinities and a digest into three rows of THREADS totals.
extern "C" __global__ void scan(Matrix m, u64* totals) {
    const Runs runs(m);
    u64 nans = 0, infinities = 0, digest = 0;
    for (i64 item = first_item(); item < runs.count; item += item_step()) {
        i64 batch, row, col, end;
        for (runs.find(m, item, batch, row, col, end); col < end; col += runs.lanes) {
            if (row - col < m.low || row - col > m.high) continue;
            i64 at = place(m, batch, row, col);
            u64 bits = load_bits(m.address, m.bits, at);
            double value = value_of(m.type, bits);
            nans += value != value;
            infinities += fabs(value) > 1.7976931348623157e308;
            digest += mix(bits, at);
        }
    }
    if (nans) atomicAdd(totals + threadIdx.x, nans);
    if (infinities) atomicAdd(totals + THREADS + threadIdx.x, infinities);
    if (digest) atomicAdd(totals + 2 * THREADS + threadIdx.x, digest);
}

template <typename Real> __device__ __forceinline__ u64 as_integer(Real value) {
    const bool whole = fabs(value) < Real(1073741824) && value == rint(value);
    return whole ? (u64)(i64)(int)value : NOT_AN_INTEGER;
}

// y += M x in integers modulo 2^64, which no order of summation can change.
extern "C" __global__ void multiply(Matrix m, const u64* x, i64 x_stride, u64* y) {
    const Runs runs(m);
    for (i64 item = first_item(); item < runs.count; item += item_step()) {
        i64 batch, row, col, end;
        u64 sum = 0;
        for (runs.find(m, item, batch, row, col, end); col < end; col += runs.lanes) {
            if (row - col < m.low || row - col > m.high) continue;
            sum += as_integer(load(m, batch, row, col)) * x[batch * x_stride + col];
        }
        if (sum) atomicAdd(y + batch * m.rows + row, sum);
    }
}

// The same for bf16 and fp16, eight entries to a load. Each element of `m` is such a load, and its
// entries lie down a column if `down`, or else along a row.
extern "C" __global__ void __launch_bounds__(THREADS)
multiply_eights(Matrix m, const u64* x, i64 x_stride, u64* y, i64 down) {
    const Runs runs(m);
    for (i64 item = first_item(); item < runs.count; item += item_step()) {
        i64 batch, row, col, end;
        u64 sums[8] = {};
        for (runs.find(m, item, batch, row, col, end); col < end; col += runs.lanes) {
            const Pair pair = ((const Pair*)m.address)[place(m, batch, row, col)];
            if (!(pair.first | pair.second)) continue;  // The exact check's A is mostly zeros.
            const u64* factors = x + batch * x_stride + (down ? col : 8 * col);
#pragma unroll
            for (int i = 0; i < 8; ++i) {
                const unsigned bits = (i < 4 ? pair.first : pair.second) >> 16 * (i % 4) & 0xFFFF;
                const float value = m.type == BF16 ? __uint_as_float(bits << 16) : half_value(bits);
                if (bits) sums[i] += as_integer(value) * factors[down ? 0 : i];
            }
        }
        u64 total = 0;
#pragma unroll
        for (int i = 0; i < 8; ++i) {
            if (down && sums[i]) atomicAdd(y + 8 * (batch * m.rows + row) + i, sums[i]);
            total += sums[i];
        }
        if (!down && total) atomicAdd(y + batch * m.rows + row, total);
    }
}

// `picks` holds PICKS rows and then PICKS columns; the outputs are PICKS by PICKS.
extern "C" __global__ void gather(Matrix m, const i64* picks, double* out) {
    for (i64 item = first_item(); item < PICKS * PICKS; item += item_step())
        out[item] = load(m, 0, picks[item / PICKS], picks[PICKS + item % PICKS]);
}

// Adds the picked block of A B, and after it that of the squared entries, in float64.
extern "C" __global__ void __launch_bounds__(THREADS)
products(Matrix a, Matrix b, const i64* picks, double* out) {
    constexpr int DEPTH = 32, EACH = PICKS * PICKS / THREADS;
    __shared__ double left[PICKS][DEPTH + 1], right[PICKS][DEPTH + 1];
    const int col = threadIdx.x % PICKS, first_row = threadIdx.x / PICKS * EACH;
    double sums[EACH] = {}, squares[EACH] = {};
    for (i64 start = (i64)blockIdx.x * DEPTH; start < a.cols; start += (i64)gridDim.x * DEPTH) {
        for (int item = threadIdx.x; item < PICKS * DEPTH; item += THREADS) {
            int pick = item / DEPTH, step = item % DEPTH;
            bool inside = start + step < a.cols;
            left[pick][step] = inside ? load(a, 0, picks[pick], start + step) : 0.0;
            right[pick][step] = inside ? load(b, 0, start + step, picks[PICKS + pick]) : 0.0;
        }
        __syncthreads();
#pragma unroll 1
        for (int step = 0; step < DEPTH; ++step) {
            for (int i = 0; i < EACH; ++i) {
                double term = left[first_row + i][step] * right[col][step];
                sums[i] += term;
                squares[i] += term * term;
            }
        }
        __syncthreads();
    }
    for (int i = 0; i < EACH; ++i) {
        atomicAdd(out + (first_row + i) * PICKS + col, sums[i]);
        atomicAdd(out + (PICKS + first_row + i) * PICKS + col, squares[i]);
    }
}

// Output j is compared with expected output j % expected_count. The stride counts pairs.
struct Comparison {
    u64 address, expected_address;
    i64 count, expected_count, stride, entries;
    double absolute, relative, largest;
    int type, bytes;
};

// An infinity counts as the largest finite value. A NaN stays one.
__device__ __forceinline__ double clipped(const Comparison& c, u64 bits) {
    double value = value_of(c.type, bits);
    return value > c.largest ? c.largest : value < -c.largest ? -c.largest : value;
}

// Judges the entries of 8 bytes, the first of which is entry `at`, and adds to an output's totals.
__device__ __forceinline__ void judge(const Comparison& c, u64 got, u64 expected, i64 at, u64* totals) {
    const int width = 8 * c.bytes;
    const u64 mask = ~0ull >> (64 - width);
#pragma unroll 1
    for (int shift = 0; shift < 64 && at < c.entries; shift += width, ++at) {
        u64 got_bits = got >> shift & mask, expected_bits = expected >> shift & mask;
        if (got_bits == expected_bits) continue;
        if (!totals[0]) totals[0] = 1;
        double value = clipped(c, expected_bits);
        if (fabs(clipped(c, got_bits) - value) <= c.absolute + c.relative * fabs(value)) continue;
        atomicAdd(totals + 1, 1ull);
        atomicMax(totals + 2, (u64)(c.entries - at));
    }
}

// Gives each output three totals: 1 if any bit changed, the entries beyond the slack, and how many
// entries there are from the first of those to the end. A thread reads 16 expected bytes once for
// all the outputs that share them, so right outputs cost little more than one read each.
extern "C" __global__ void __launch_bounds__(THREADS) compare(Comparison c, u64* totals) {
    const i64 pairs = (c.entries * c.bytes + 15) / 16;
    for (i64 item = first_item(); item < pairs * c.expected_count; item += item_step()) {
        const i64 first = item / pairs, pair = item - first * pairs;
        const Pair expected = ((const Pair*)c.expected_address)[first * c.stride + pair];
        const Pair* outputs = (const Pair*)c.address + pair;
        u64 changed = 0;
#pragma unroll 4
        for (i64 j = first; j < c.count; j += c.expected_count) {
            const Pair got = outputs[j * c.stride];
            changed |= (got.first ^ expected.first) | (got.second ^ expected.second);
        }
        if (!changed) continue;
#pragma unroll 1
        for (i64 j = first; j < c.count; j += c.expected_count) {
            const Pair got = outputs[j * c.stride];
            const i64 at = pair * (16 / c.bytes);
            judge(c, got.first, expected.first, at, totals + 3 * j);
            judge(c, got.second, expected.second, at + 8 / c.bytes, totals + 3 * j);
        }
    }
}

// Empties the cache by reading zeros. Writing would leave lines for the timed call to write back.
extern "C" __global__ void evict(Pair* zeros, i64 count, i64 passes) {
    u64 seen = 0;
    for (i64 pass = 0; pass < passes; ++pass) {
        // Adding what was seen, which is 0, keeps the compiler from merging the passes.
        for (i64 item = first_item() + (i64)(seen & 1); item < count; item += item_step()) {
            Pair pair = zeros[item];
            seen |= pair.first | pair.second;
        }
    }
    if (seen) zeros[0].first = 0;  // Never true, but it keeps the reads.
}
