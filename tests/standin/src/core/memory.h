// Allocations. Device memory is mapped twice: callers get addresses that fault when the host
// touches them, and the stand-in works through a second, private view of the same pages.
#pragma once

#include "core/device.h"

// Device memory is poisoned or filled a chunk at a time on first use, so untouched memory is free.
#define CHUNK_BYTES ((size_t)256 << 10)
// All ones is a NaN in every floating-point format but FNUZ, where it is the lowest value.
#define POISON 0xff
#define NOTHING_DUE (-1)

// The values are those of hipMemoryType.
typedef enum { MEMORY_PINNED = 1, MEMORY_DEVICE = 2, MEMORY_MANAGED = 3 } MemoryKind;

typedef struct Allocation {
    struct Allocation *next;
    MemoryKind kind;
    Device *device;
    char *address; // What the caller sees. It ends as near the guard pages as alignment allows.
    size_t bytes;
    char *pages, *view; // The caller's mapping and the stand-in's, both `page_bytes` long.
    size_t page_bytes;
    int16_t *due; // For each chunk, the byte that it is still to be filled with, or NOTHING_DUE.
    bool prefetched, exposed;
} Allocation;

// Null if the device has too little memory free.
Allocation *memory_allocate(Device *device, MemoryKind kind, size_t bytes);
void memory_release(Allocation *allocation);
Allocation *memory_find(const void *address);

// Whether `device` may access this range. If not, complains about the argument called `name`.
bool memory_check(const Device *device, const char *name, const void *address, size_t bytes);

// Where the stand-in can reach a checked range. An ordinary host address comes back as it is.
char *memory_open(const void *address, size_t bytes);
// Sets every byte of a checked range.
void memory_fill(const void *address, int value, size_t bytes);

// For a running kernel: makes the chunk that holds `address` reachable at that address. False if
// the address is in none of `device`'s allocations.
bool memory_expose(const Device *device, const void *address);
// Undoes every exposure. False if the few bytes between an allocation and its guard were written.
bool memory_conceal(void);
