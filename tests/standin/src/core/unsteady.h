// The `unsteady` fault: the results that another order of summation would round the other way.
#pragma once

#include "core/numbers.h"

#define MOST_CLOSE_CALLS 8

typedef struct {
    char *element;
    uint64_t other_bits; // The number on the other side of the unrounded result.
    double closeness;    // From 0, for a result that needed no rounding, to 0.5 for a tie.
} CloseCall;

typedef struct {
    CloseCall calls[MOST_CLOSE_CALLS];
    int count;
} CloseCalls;

// Keeps a stored element if it is among the closest to a tie. `sum` is its sum of products, and
// `value` what was rounded to give it.
void close_calls_consider(CloseCalls *found, Type type, char *element, double sum, double value);

// Rounds a seeded choice of them, and at least one, the other way.
void close_calls_reverse(const CloseCalls *found, Type type, uint64_t seed);
