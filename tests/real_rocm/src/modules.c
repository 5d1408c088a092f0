// The runtime's side of AMD's real kernels. They are named, timed and traced, but never executed.
#include <elf.h>
#include <unistd.h>

#include "core/call.h"
#include "hip/api.h"
#include "interposer.h"

#define OFFLOAD_BUNDLE "__CLANG_OFFLOAD_BUNDLE__"
#define COMPRESSED_BUNDLE "CCOB"

typedef struct {
    Device *device;
} Module;

typedef struct {
    Module *module;
    char *name;
} Function;

typedef struct {
    unsigned x, y, z;
} Dim3;

typedef struct {
    Task task;
    double cost_us;
} Launch;

HipStatus hipEventRecord(void *event, void *stream);

const char *launched_kernel;

static bool is_main_kernel(const char *name) {
    return strstr(name, "_MT") != NULL;
}

static void run_launch(Task *task, Device *device) {
    device_spend(device, ((Launch *)task)->cost_us, 0);
}

static HipStatus submit_launch(const char *name, unsigned blocks, unsigned threads, void *handle) {
    Stream *stream;
    TRY(stream_resolve(handle, &stream));
    if (!blocks || !threads || threads > 1024)
        return refuse(HIP_INVALID_CONFIGURATION, "cannot launch %u blocks of %u threads", blocks,
                      threads);
    Launch *launch = malloc(sizeof *launch);
    *launch = (Launch){{.run = run_launch}, CALL_OVERHEAD_US * kernel_time_factor(name)};
    TRY(stream_submit(stream, &launch->task));
    trace_kernel(name, blocks, threads, stream);
    // A split sum takes a second kernel, which only adds the parts up.
    if (!launched_kernel || is_main_kernel(name))
        launched_kernel = name;
    return HIP_SUCCESS;
}

// Kernels in code objects: Tensile's.

static HipStatus create_module(Module **result) {
    REQUIRE(result);
    TRY(capture_forbid(HIP_CAPTURE_UNSUPPORTED));
    *result = object_create(MODULE, sizeof **result);
    (*result)->device = device_current();
    return HIP_SUCCESS;
}

HIP_API(hipModuleLoad, (Module **result, const char *path), (result, path)) {
    REQUIRE(path);
    return access(path, R_OK) == 0 ? create_module(result) : HIP_FILE_NOT_FOUND;
}

static bool starts_with(const char *image, const char *magic) {
    return strncmp(image, magic, strlen(magic)) == 0;
}

HIP_API(hipModuleLoadData, (Module **result, const void *image), (result, image)) {
    REQUIRE(image);
    bool is_elf = starts_with(image, ELFMAG) && ((Elf64_Ehdr *)image)->e_machine == EM_AMDGPU;
    if (!is_elf && !starts_with(image, OFFLOAD_BUNDLE) && !starts_with(image, COMPRESSED_BUNDLE))
        return refuse(HIP_INVALID_IMAGE, "this is not code for an AMD GPU");
    return create_module(result);
}

static HipStatus check_module(const Module *module) {
    return object_is_live(module, MODULE) ? HIP_SUCCESS
                                          : refuse(HIP_INVALID_HANDLE, "not a loaded module");
}

HIP_API(hipModuleUnload, (Module *module), (module)) {
    TRY(check_module(module));
    object_destroy(module);
    return HIP_SUCCESS;
}

// The code is never read, so any name is found.
HIP_API(hipModuleGetFunction, (Function **function, Module *module, const char *name),
        (function, module, name)) {
    REQUIRE(function);
    REQUIRE(name);
    TRY(check_module(module));
    *function = object_create(FUNCTION, sizeof **function);
    **function = (Function){module, strdup(name)};
    return HIP_SUCCESS;
}

HIP_API(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, (int *blocks), (blocks)) {
    REQUIRE(blocks);
    *blocks = 1;
    return HIP_SUCCESS;
}

// Unlike other launches, this one counts its grid in threads.
HIP_API(hipExtModuleLaunchKernel,
        (const Function *function, unsigned x, unsigned y, unsigned z, unsigned threads_x,
         unsigned threads_y, unsigned threads_z, size_t shared_bytes, void *stream,
         void **arguments, void **extra, void *start, void *stop),
        (function, x, y, z, threads_x, threads_y, threads_z, shared_bytes, stream, arguments, extra,
         start, stop)) {
    (void)shared_bytes, (void)arguments, (void)extra;
    if (!object_is_live(function, FUNCTION))
        return refuse(HIP_INVALID_HANDLE, "%p is not a kernel", (void *)function);
    unsigned threads = threads_x * threads_y * threads_z;
    unsigned blocks = threads ? ((uint64_t)x * y * z + threads - 1) / threads : 0;
    if (start)
        TRY(hipEventRecord(start, stream));
    TRY(submit_launch(function->name, blocks, threads, stream));
    return stop ? hipEventRecord(stop, stream) : HIP_SUCCESS;
}

// Kernels compiled into a library or a bench, which registers each as it is loaded.

typedef struct Registered {
    struct Registered *next;
    const void *host_function;
    const char *name;
} Registered;

static Registered *registered;

static _Thread_local struct {
    Dim3 grid, block;
    size_t shared_bytes;
    void *stream;
} configuration;

void *__hipRegisterFatBinary(void *binary) {
    return binary;
}

void __hipUnregisterFatBinary(void *binary) {
    (void)binary;
}

void __hipRegisterFunction(void *binary, const void *host_function, const char *device_function,
                           const char *name) {
    (void)binary, (void)device_function;
    Registered *entry = malloc(sizeof *entry);
    *entry = (Registered){registered, host_function, name};
    registered = entry;
}

HipStatus __hipPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared_bytes, void *stream) {
    configuration.grid = grid;
    configuration.block = block;
    configuration.shared_bytes = shared_bytes;
    configuration.stream = stream;
    return HIP_SUCCESS;
}

HipStatus __hipPopCallConfiguration(Dim3 *grid, Dim3 *block, size_t *shared_bytes, void **stream) {
    *grid = configuration.grid;
    *block = configuration.block;
    *shared_bytes = configuration.shared_bytes;
    *stream = configuration.stream;
    return HIP_SUCCESS;
}

HIP_API(hipLaunchKernel,
        (const void *host_function, Dim3 grid, Dim3 block, void **arguments, size_t shared_bytes,
         void *stream),
        (host_function, grid, block, arguments, shared_bytes, stream)) {
    (void)arguments, (void)shared_bytes;
    for (const Registered *entry = registered; entry; entry = entry->next)
        if (entry->host_function == host_function)
            return submit_launch(entry->name, grid.x * grid.y * grid.z, block.x * block.y * block.z,
                                 stream);
    return refuse(HIP_INVALID_HANDLE, "%p is not a registered kernel", host_function);
}
