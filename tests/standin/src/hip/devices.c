// Choosing a device and asking about it.
#include "core/fault.h"
#include "hip/api.h"

// The size of hipDeviceProp_tR0600, and the offsets of its fields other than ints.
enum {
    PROPERTIES_BYTES = 1472,
    NAME_OFFSET = 0,
    UUID_OFFSET = 256,
    TOTAL_MEMORY_OFFSET = 288,
    SHARED_PER_BLOCK_OFFSET = 296,
    ARCH_NAME_OFFSET = 1160,
    SHARED_PER_UNIT_OFFSET = 1416,
};
enum { UUID_BYTES = 16, NAME_BYTES = 256, SHARED_BYTES = 65536, FIGURE_COUNT = 25 };
enum { PHYSICAL_UNITS_ATTRIBUTE = 10015 };

// An int that has both a hipDeviceAttribute_t number and an offset in the properties.
typedef struct {
    int attribute, offset, value;
} Figure;

typedef struct {
    Figure each[FIGURE_COUNT];
} Figures;

static Figures figures_of(const Device *device) {
    // gfx90a is 9.0 and gfx1201 is 12.0: the last character is left out.
    int length = strlen(device->arch), major = 0, minor = 0;
    if (device_is(device, "gfx") && length >= 6)
        sscanf(device->arch + 3, length == 6 ? "%1d%1x" : "%2d%1x", &major, &minor);
    return (Figures){{
        {74, SHARED_PER_BLOCK_OFFSET, SHARED_BYTES},
        {10002, SHARED_PER_UNIT_OFFSET, SHARED_BYTES},
        {87, 308, major >= 10 ? 32 : 64}, // warpSize
        {56, 320, 1024},                  // maxThreadsPerBlock
        {26, 324, 1024},                  // maxThreadsDim
        {27, 328, 1024},
        {28, 332, 1024},
        {29, 336, INT32_MAX}, // maxGridSize
        {30, 340, 65536},
        {31, 344, 65536},
        {5, 348, 2100000}, // clockRate, in kHz
        {23, 360, major},
        {61, 364, minor},
        {63, 388, device->units},
        {16, 396, 0}, // integrated
        {67, 584, device->pci_bus},
        {68, 588, 0},       // pciDeviceID
        {69, 592, 0},       // pciDomainID
        {60, 608, 1300000}, // memoryClockRate, in kHz
        {59, 612, 2048},    // memoryBusWidth
        {19, 616, device->l2_bytes}, // l2CacheSize
        {57, 624, THREADS_PER_UNIT},
        {24, 652, !fault_on_device(FAULT_NO_MANAGED, device)}, // managedMemory
        {65, 672, 0},                                          // pageableMemoryAccess
        {9, 676, 1},                                           // concurrentManagedAccess
    }};
}

static HipStatus check_ordinal(int ordinal) {
    if (device_at(ordinal))
        return HIP_SUCCESS;
    return refuse(HIP_INVALID_DEVICE, "no device %d: %d are visible", ordinal, device_count());
}

HIP_API(hipInit, (unsigned flags), (flags)) {
    return flags ? refuse(HIP_INVALID_VALUE, "the flags must be 0") : HIP_SUCCESS;
}

HipStatus hipGetDeviceCount(int *count) {
    ENTER;
    REQUIRE(count);
    *count = device_count();
    return remember_status(*count ? HIP_SUCCESS : HIP_NO_DEVICE);
}

HIP_API(hipSetDevice, (int ordinal), (ordinal)) {
    TRY(check_ordinal(ordinal));
    device_select(device_at(ordinal));
    return HIP_SUCCESS;
}

HIP_API(hipGetDevice, (int *ordinal), (ordinal)) {
    REQUIRE(ordinal);
    *ordinal = device_current()->ordinal;
    return HIP_SUCCESS;
}

HIP_API(hipDeviceSynchronize, (void), ()) {
    TRY(capture_forbid(HIP_CAPTURE_UNSUPPORTED));
    return device_drain(device_current());
}

HIP_API(hipDeviceGetName, (char *name, int length, int ordinal), (name, length, ordinal)) {
    REQUIRE(name);
    TRY(check_ordinal(ordinal));
    snprintf(name, length, "Stand-in %s (no GPU)", device_at(ordinal)->arch);
    return HIP_SUCCESS;
}

// As on real devices, the 16 bytes are the hexadecimal digits of the "GPU-" identifier.
HIP_API(hipDeviceGetUuid, (char *uuid, int ordinal), (uuid, ordinal)) {
    REQUIRE(uuid);
    TRY(check_ordinal(ordinal));
    memcpy(uuid, device_at(ordinal)->uuid, UUID_BYTES);
    return HIP_SUCCESS;
}

HIP_API(hipDeviceGetPCIBusId, (char *text, int length, int ordinal), (text, length, ordinal)) {
    REQUIRE(text);
    TRY(check_ordinal(ordinal));
    if (length <= 0 ||
        snprintf(text, length, "0000:%02x:00.0", device_at(ordinal)->pci_bus) >= length)
        return refuse(HIP_INVALID_VALUE, "%d bytes are too few for a bus id", length);
    return HIP_SUCCESS;
}

HIP_API(hipGetDevicePropertiesR0600, (char *properties, int ordinal), (properties, ordinal)) {
    REQUIRE(properties);
    TRY(check_ordinal(ordinal));
    const Device *device = device_at(ordinal);
    memset(properties, 0, PROPERTIES_BYTES);
    hipDeviceGetName(properties + NAME_OFFSET, NAME_BYTES, ordinal);
    hipDeviceGetUuid(properties + UUID_OFFSET, ordinal);
    memcpy(properties + TOTAL_MEMORY_OFFSET, &device->total_bytes, sizeof(size_t));
    strcpy(properties + ARCH_NAME_OFFSET, device->arch_with_features);
    Figures figures = figures_of(device);
    for (int i = 0; i < FIGURE_COUNT; i++)
        memcpy(properties + figures.each[i].offset, &figures.each[i].value, sizeof(int));
    return HIP_SUCCESS;
}

HIP_API(hipDeviceGetAttribute, (int *value, int attribute, int ordinal),
        (value, attribute, ordinal)) {
    REQUIRE(value);
    TRY(check_ordinal(ordinal));
    if (attribute == PHYSICAL_UNITS_ATTRIBUTE) { // The properties have no such field.
        *value = device_at(ordinal)->units;
        return HIP_SUCCESS;
    }
    Figures figures = figures_of(device_at(ordinal));
    for (int i = 0; i < FIGURE_COUNT; i++)
        if (figures.each[i].attribute == attribute) {
            *value = figures.each[i].value;
            return HIP_SUCCESS;
        }
    return refuse(HIP_INVALID_VALUE, "the stand-in has no device attribute %d", attribute);
}
