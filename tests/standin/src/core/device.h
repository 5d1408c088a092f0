// The imitated devices: which are visible, what they support, and their virtual clocks.
#pragma once

#include "core/base.h"

#define THREADS_PER_UNIT 2048
#define CALL_OVERHEAD_US 100.0

typedef enum { FP8_NONE, FP8_FNUZ, FP8_OCP } Fp8Family;
// How the matrix instructions for 16-bit inputs depart from IEEE arithmetic.
typedef enum { IEEE, FLUSHES_SUBNORMALS, ONES_COMPLEMENT_SUMS } Arithmetic;

typedef struct Device {
    int physical; // Position on the node, whatever the visibility variables say.
    int ordinal;  // Position as this process sees it.
    char arch[64];
    char arch_with_features[128];
    char uuid[17];
    int pci_bus, units, l2_bytes;
    size_t total_bytes, used_bytes;
    Fp8Family fp8;
    Arithmetic arithmetic;
    bool computes; // False skips the arithmetic and the copies within the device.
    bool has_tf32, has_hipblaslt, prefers_hipblaslt;
    double clock_us;
    uint64_t seed, noise_state, drifting_calls;
    HipStatus sticky_error;
    struct Stream *null_stream;
} Device;

int device_count(void);
Device *device_at(int ordinal); // Null if there is no such device.
Device *device_current(void);   // Per thread; null if no device is visible.
void device_select(Device *device);
bool device_is(const Device *device, const char *arch_prefix);

// Moves the clock on by `cost_us` with noise. `drift` is the change in cost for each such call.
void device_spend(Device *device, double cost_us, double drift);

// A bad access by running work: ROCm 6 aborts, and ROCm 7 leaves the device unusable.
void device_fault(Device *device);
