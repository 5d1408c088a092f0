#include "core/amd_arithmetic.h"

#include <math.h>

// The grid keeps this many bits below the factors' exponents, and below the largest term.
enum { BITS_BELOW_FACTORS = 24, BITS_BELOW_TERMS = 26 };

typedef union {
    double value;
    uint64_t bits;
} Double;

void flush_subnormals(Type type, double *values, int64_t count) {
    double smallest_normal = type == F16 ? 0x1p-14 : 0x1p-126;
    for (int64_t i = 0; i < count; i++)
        if (fabs(values[i]) < smallest_normal)
            values[i] = copysign(0, values[i]);
}

// The largest power of two that is not above the magnitude; 0 for 0.
static inline double leading_power(double value) {
    return (Double){.bits = (Double){value}.bits & 0x7ff0000000000000}.value;
}

static inline double larger(double one, double other) {
    return one > other ? one : other;
}

// A term in whole steps of the grid, as seen from the accumulator's sign. One of the other sign is
// complemented, not negated, and so is a step too large. That goes for a zero too.
static inline int64_t steps_of(double term, double steps_per_unit, double accumulator) {
    int64_t steps = fabs(term) * steps_per_unit;
    return !signbit(term) == !signbit(accumulator) ? steps : ~steps;
}

static double add_pair(double sum, double a0, double b0, double a1, double b1) {
    double first = a0 * b0, second = a1 * b1;
    double largest = larger(fabs(sum), larger(fabs(first), fabs(second)));
    if (!isfinite(sum + first + second))
        return sum + first + second;
    if (largest == 0)
        return 0;
    double factors =
        larger(leading_power(a0) * leading_power(b0), leading_power(a1) * leading_power(b1));
    double step = larger(factors / (1 << BITS_BELOW_FACTORS),
                         leading_power(largest) / (1 << BITS_BELOW_TERMS));
    int64_t steps = steps_of(sum, 1 / step, sum) + steps_of(first, 1 / step, sum) +
                    steps_of(second, 1 / step, sum);
    return steps ? (float)(steps * copysign(step, sum)) : 0;
}

double gfx11_dot(double sum, const double *a, int a_step, const double *b, int b_step,
                 int64_t count) {
    int64_t i = 0;
    for (; i + 1 < count; i += 2)
        sum = add_pair(sum, a[i * a_step], b[i * b_step], a[(i + 1) * a_step], b[(i + 1) * b_step]);
    return i < count ? add_pair(sum, a[i * a_step], b[i * b_step], 0, 0) : sum;
}
