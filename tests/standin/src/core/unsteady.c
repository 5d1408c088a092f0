// The `unsteady` fault. Another order of summation moves a sum very little, so it changes only
// results that lay close to halfway between two numbers of the output type.
#include "core/unsteady.h"

#include <math.h>

// Every order gives the same sum of small integers.
static bool is_exact(double sum) {
    return sum == rint(sum) && fabs(sum) < 0x1p24;
}

void close_calls_consider(CloseCalls *found, Type type, char *element, double sum, double value) {
    if (type == I8 || type == I32 || is_exact(sum))
        return;
    CloseCall next = {.element = element};
    double stored, other;
    numbers_load(type, element, 0, 1, &stored);
    memcpy(&next.other_bits, element, TYPES[type].bytes);
    next.other_bits += fabs(value) >= fabs(stored) ? 1 : -1;
    numbers_load(type, (const char *)&next.other_bits, 0, 1, &other);
    if (!isfinite(stored) || !isfinite(other) || !(stored * other > 0))
        return;
    next.closeness = fabs((value - stored) / (other - stored));

    if (found->count < MOST_CLOSE_CALLS) {
        found->calls[found->count++] = next;
        return;
    }
    CloseCall *least = &found->calls[0];
    for (int i = 1; i < MOST_CLOSE_CALLS; i++)
        if (found->calls[i].closeness < least->closeness)
            least = &found->calls[i];
    if (next.closeness > least->closeness)
        *least = next;
}

void close_calls_reverse(const CloseCalls *found, Type type, uint64_t seed) {
    if (found->count == 0)
        return;
    uint64_t chosen = 1 + seed % ((1u << found->count) - 1);
    for (int i = 0; i < found->count; i++)
        if (chosen >> i & 1)
            memcpy(found->calls[i].element, &found->calls[i].other_bits, TYPES[type].bytes);
}
