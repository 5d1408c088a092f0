#include "core/solution.h"

const Solution SOLUTIONS[SOLUTION_COUNT] = {
    {"128x128x32", 1.00, 1 * MIB, 1, 1, 1, 0},
    {"128x64x32", 1.05, 0, 1, 1, 1, 0},
    [FASTEST_SOLUTION] = {"256x128x64", 0.80, 0, 1, 1, 1, 0},
    {"16x256x64", 0.90, 0, 16, 1, 1, 0},
    {"64x64x128", 0.95, 16 * MIB, 1, 1, 4, 0},
    {"32x32x8", 1.50, 0, 1, 8, 1, 0},
    {"32x16x256", 1.25, 64 * MIB, 1, 1, 0, 3},
    [GREEDY_SOLUTION] = {"16x16x512", 1.10, 3072 * MIB, 1, 1, 1, 0},
};

bool solution_fits(int slot, int64_t m, int64_t k) {
    return m % SOLUTIONS[slot].m_multiple == 0 && k % SOLUTIONS[slot].k_multiple == 0;
}

int solution_number(Type input, int slot) {
    return 10 * input + slot;
}

bool solution_from_number(int64_t number, Type *input, int *slot) {
    if (number < 0 || number / 10 >= NO_TYPE || number % 10 >= SOLUTION_COUNT)
        return false;
    *input = number / 10;
    *slot = number % 10;
    return true;
}
