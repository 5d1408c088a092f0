// The imitated kernels. Both libraries have this list for each input type, best guess first.
#pragma once

#include "core/numbers.h"

typedef struct {
    const char *tile; // Gives each kernel a name of its own.
    double time_factor;
    size_t workspace_bytes;
    int m_multiple, k_multiple;
    int split_k, stream_k; // Tensile's GSU and SK, which only hipBLASLt's names show.
} Solution;

enum { SOLUTION_COUNT = 8, FASTEST_SOLUTION = 2, GREEDY_SOLUTION = 7 };
extern const Solution SOLUTIONS[SOLUTION_COUNT];

bool solution_fits(int slot, int64_t m, int64_t k);

// Numbers every pair of input type and slot from 0. Each library adds an offset of its own.
int solution_number(Type input, int slot);
bool solution_from_number(int64_t number, Type *input, int *slot);
