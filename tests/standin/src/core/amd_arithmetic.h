// Where AMD's matrix instructions for 16-bit inputs depart from IEEE arithmetic. Both were written
// from descriptions, which README.md names, and never compared with a GPU's bits.
#pragma once

#include "core/numbers.h"

// gfx90a: a subnormal value of that type counts as zero.
void flush_subnormals(Type type, double *values, int64_t count);

// gfx11: `sum` plus the dot product, added two products at a time into an fp32 accumulator.
double gfx11_dot(double sum, const double *a, int a_step, const double *b, int b_step,
                 int64_t count);
