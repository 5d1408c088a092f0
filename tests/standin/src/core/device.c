#include "core/device.h"

#include <math.h>
#include <signal.h>

#include "core/fault.h"
#include "core/queue.h"

#define MAX_DEVICES 64

static Device devices[MAX_DEVICES];
static Device *visible[MAX_DEVICES];
static int visible_count = -1;
static _Thread_local int current_ordinal;

bool device_is(const Device *device, const char *arch_prefix) {
    return strncmp(device->arch, arch_prefix, strlen(arch_prefix)) == 0;
}

static void set_architecture(Device *device, const char *name) {
    snprintf(device->arch, sizeof device->arch, "%.*s", (int)strcspn(name, ":"), name);
    bool add_features = device_is(device, "gfx9") && !strchr(name, ':');
    snprintf(device->arch_with_features, sizeof device->arch_with_features, "%s%s", name,
             add_features ? ":sramecc+:xnack-" : "");

    bool gfx94 = device_is(device, "gfx94"), gfx950 = device_is(device, "gfx950");
    device->prefers_hipblaslt = gfx950 || device_is(device, "gfx12");
    device->fp8 = gfx94 ? FP8_FNUZ : device->prefers_hipblaslt ? FP8_OCP : FP8_NONE;
    if (device_is(device, "gfx90a"))
        device->arithmetic = FLUSHES_SUBNORMALS;
    if (device_is(device, "gfx11"))
        device->arithmetic = ONES_COMPLEMENT_SUMS;
    device->has_tf32 = gfx94 || (gfx950 && ROCM_7);
    device->has_hipblaslt = !device_is(device, "gfx8") && !device_is(device, "gfx900") &&
                            !device_is(device, "gfx906") && !device_is(device, "gfx10");
}

static void create_device(int physical, const char *arch) {
    const char *node = switch_text("SLURMD_NODENAME", NULL);
    uint64_t host = switch_number("STANDIN_HOST", node ? hash_text(0, node) >> 32 : 0);
    uint64_t identity = hash_number(host * MAX_DEVICES + physical);
    Device *device = &devices[physical];
    set_architecture(device, arch);
    snprintf(device->uuid, sizeof device->uuid, "%016lx", identity);
    device->physical = physical;
    device->pci_bus = 0x11 + 3 * physical;
    device->units = switch_number("STANDIN_UNITS", 8);
    device->l2_bytes = switch_number("STANDIN_L2", MIB);
    device->computes = switch_number("STANDIN_COMPUTE", 1);
    device->total_bytes = switch_number("STANDIN_MEMORY", 8192 * MIB);
    device->seed = identity ^ hash_number(switch_number("STANDIN_SEED", 0));
    device->noise_state = device->seed;
    device->null_stream = stream_create(device, true);
}

static int create_devices(void) {
    char *list = strdup(switch_text("STANDIN_ARCH", "gfx942")), *rest = list;
    const char *names[MAX_DEVICES];
    int name_count = 0;
    while (rest && name_count < MAX_DEVICES)
        names[name_count++] = strsep(&rest, ",");
    int64_t count = switch_number("STANDIN_GPUS", 1);
    if (count > MAX_DEVICES)
        exit(refuse(2, "STANDIN_GPUS is at most %d", MAX_DEVICES));
    if (count > 0 && count < name_count)
        count = name_count;
    for (int i = 0; i < count; i++)
        create_device(i, names[i % name_count]);
    free(list);
    return count;
}

// The position in `visible` that one entry of a visibility list names, or -1.
static int position_named(const char *entry) {
    for (int i = 0; i < visible_count; i++) {
        char index[16], uuid[32];
        snprintf(index, sizeof index, "%d", i);
        snprintf(uuid, sizeof uuid, "GPU-%s", visible[i]->uuid);
        if (strcmp(entry, index) == 0 || strcmp(entry, uuid) == 0)
            return i;
    }
    return -1;
}

// Repeats are dropped, and the first bad entry ends the list.
static void narrow_to(const char *list) {
    if (!list)
        return;
    Device *kept[MAX_DEVICES];
    bool seen[MAX_DEVICES] = {false};
    int count = 0, position;
    char *copy = strdup(list), *rest = copy;
    while (rest && (position = position_named(strsep(&rest, ","))) >= 0) {
        if (!seen[position])
            kept[count++] = visible[position];
        seen[position] = true;
    }
    free(copy);
    memcpy(visible, kept, count * sizeof *kept);
    visible_count = count;
}

int device_count(void) {
    if (visible_count >= 0)
        return visible_count;
    faults_parse();
    int count = create_devices();
    visible_count = 0;
    for (int i = 0; i < count; i++)
        if (!fault_on_device(FAULT_NO_DEVICE, &devices[i]))
            visible[visible_count++] = &devices[i];
    narrow_to(getenv("ROCR_VISIBLE_DEVICES"));
    narrow_to(switch_text("HIP_VISIBLE_DEVICES", switch_text("CUDA_VISIBLE_DEVICES", NULL)));
    for (int i = 0; i < visible_count; i++)
        visible[i]->ordinal = i;
    return visible_count;
}

Device *device_at(int ordinal) {
    return ordinal >= 0 && ordinal < device_count() ? visible[ordinal] : NULL;
}

Device *device_current(void) {
    return device_at(current_ordinal);
}

void device_select(Device *device) {
    current_ordinal = device->ordinal;
}

// Bell-shaped, with mean 0 and standard deviation 1, and never beyond 3.
static double next_noise(Device *device) {
    double sum = 0;
    for (int i = 0; i < 3; i++)
        sum += hash_number(device->noise_state++) * 0x1p-63 - 1;
    return sum;
}

void device_spend(Device *device, double cost_us, double drift) {
    if (drift != 0)
        cost_us *= fmax(0.05, 1 + drift * device->drifting_calls++);
    device->clock_us += cost_us * (1 + 0.002 * next_noise(device));
}

void device_fault(Device *device) {
    if (!ROCM_7)
        die_by_signal(SIGABRT);
    device->sticky_error = HIP_ILLEGAL_ADDRESS;
}
