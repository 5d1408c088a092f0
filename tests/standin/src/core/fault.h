// The faults that STANDIN_FAULT switches on. README.md describes each.
#pragma once

#include "core/device.h"

#define MAX_FAULTS 32

typedef enum {
    FAULT_WRONG,
    FAULT_UNWRITTEN,
    FAULT_TAIL,
    FAULT_DROP_ALPHA,
    FAULT_SCRIBBLE,
    FAULT_FP32_AS_TF32,
    FAULT_TF32_AS_FP32,
    FAULT_ABORT,
    FAULT_SEGV,
    FAULT_HANG,
    FAULT_ERROR,
    FAULT_PRINT,
    FAULT_SLOW,
    FAULT_DRIFT,
    FAULT_NO_DEVICE,
    FAULT_OOM,
    FAULT_NO_HEURISTIC,
    FAULT_GREEDY_HEURISTIC,
    FAULT_EXIT_CREATE,
    FAULT_NO_CAPTURE,
    FAULT_SPOIL_CAPTURE,
    FAULT_NO_MANAGED,
    FAULT_NO_LIBRARY,
    FAULT_BAD_KERNEL,
    FAULT_CORRUPT,
    FAULT_UNSTEADY,
    FAULT_KINDS,
} FaultKind;

// What filters are compared with. A filter on something that the occasion lacks does not match.
typedef struct {
    const Device *device;
    const char *lib;
    bool has_sizes, has_solution;
    int64_t m, n, k;
    int solution;
    bool is_default, is_fastest;
    size_t bytes;
} Occasion;

typedef struct {
    double factor, drift;
} Pace;

// One execution that a `corrupt` or `unsteady` fault acts on.
typedef struct {
    int64_t execution; // Among those that match the fault, from 0.
    uint64_t seed;
    int bit; // -1 if none is named.
    bool skip;
    const char *log;
} Hit;

typedef struct {
    Hit each[MAX_FAULTS];
    int count;
} Hits;

// Reads STANDIN_FAULT. A mistake in it ends the process, so that no test passes by a misspelling.
void faults_parse(void);

// Asking uses up a fault's `once` and counts towards its `after`, so ask once an occasion.
bool fault_fires(FaultKind kind, const Occasion *occasion);
bool fault_on_device(FaultKind kind, const Device *device);
Pace fault_pace(const Occasion *occasion);

// Counts one execution of a call, and lists the faults of this kind that act on it.
void fault_hits(FaultKind kind, const Occasion *occasion, Hits *hits);
