// Handles, their settings and workspace, and the library's version.
#include <signal.h>

#include "rocblas/rocblas.h"

Status handle_check(const Handle *handle) {
    if (object_is_live(handle, ROCBLAS_HANDLE))
        return SUCCESS;
    return refuse(INVALID_HANDLE, "%p is not a live handle", (void *)handle);
}

static Status check_output(const Handle *handle, const void *output) {
    TRY(handle_check(handle));
    return output ? SUCCESS : refuse(INVALID_POINTER, "the output argument is null");
}

void load_kernels(const Device *device) {
    if (!fault_fires(FAULT_NO_LIBRARY, &(Occasion){device, .lib = "rocblas"}))
        return;
    // Like the real library, it gives the cause first, and then lists the files of other targets.
    fprintf(stderr,
            "\nrocBLAS error: Cannot read stand-in/TensileLibrary.dat: No such file or directory "
            "for GPU arch : %s\n",
            device->arch);
    for (int other = 0; other < 4; other++)
        fprintf(stderr, "\"stand-in/TensileLibrary_lazy_other%d.dat\"\n", other);
    die_by_signal(SIGABRT);
}

static Status drop_workspace(Handle *handle) {
    if (handle->workspace_owned) {
        if (capture_forbid(HIP_CAPTURE_UNSUPPORTED) || device_drain(handle->device))
            return INTERNAL_ERROR;
        memory_release(memory_find(handle->workspace));
    }
    handle->workspace = NULL;
    handle->workspace_bytes = 0;
    handle->workspace_owned = false;
    return SUCCESS;
}

Status handle_grow_workspace(Handle *handle, size_t bytes) {
    if (bytes <= handle->workspace_bytes)
        return SUCCESS;
    if (capture_forbid(HIP_CAPTURE_UNSUPPORTED))
        return MEMORY_ERROR;
    TRY(drop_workspace(handle));
    Allocation *allocation = memory_allocate(handle->device, MEMORY_DEVICE, bytes);
    if (!allocation)
        return refuse(MEMORY_ERROR, "no room for a workspace of %zu bytes", bytes);
    handle->workspace = allocation->address;
    handle->workspace_bytes = bytes;
    handle->workspace_owned = true;
    return SUCCESS;
}

Status rocblas_create_handle(Handle **result) {
    ENTER;
    Device *device = device_current();
    if (!result)
        return refuse(INVALID_HANDLE, "the output argument is null");
    if (!device || device->sticky_error)
        return refuse(INTERNAL_ERROR, "there is no working device");
    const char *forward = getenv("ROCBLAS_USE_HIPBLASLT");
    size_t fixed_bytes = switch_number("ROCBLAS_DEVICE_MEMORY_SIZE", 0);
    Handle handle = {
        .device = device,
        .atomics_mode = switch_number("ROCBLAS_DEFAULT_ATOMICS_MODE", !ROCM_7) != 0,
        .forwards =
            device->has_hipblaslt && (forward ? *forward == '1' : device->prefers_hipblaslt),
        .workspace_fixed = fixed_bytes > 0,
    };
    size_t usual_bytes =
        (device_is(device, "gfx94") || device_is(device, "gfx95") ? 128 : 32) * MIB;
    // A device that a test has made tiny can still have a handle.
    usual_bytes = LESSER(usual_bytes, device->total_bytes / 16);
    TRY(handle_grow_workspace(&handle, fixed_bytes ? fixed_bytes : usual_bytes));
    *result = object_create(ROCBLAS_HANDLE, sizeof handle);
    **result = handle;
    return SUCCESS;
}

Status rocblas_destroy_handle(Handle *handle) {
    ENTER;
    TRY(handle_check(handle));
    object_destroy(handle);
    return drop_workspace(handle);
}

void rocblas_initialize(void) {
    ENTER;
    if (!device_current())
        die_by_signal(refuse(SIGABRT, "there is no device"));
    load_kernels(device_current());
}

Status rocblas_set_stream(Handle *handle, Stream *stream) {
    ENTER;
    TRY(handle_check(handle));
    if (stream && (!object_is_live(stream, STREAM) || stream->device != handle->device))
        return refuse(INVALID_VALUE, "%p is not a live stream of the handle's device",
                      (void *)stream);
    handle->stream = stream;
    return SUCCESS;
}

static Status check_mode(const Handle *handle, int mode) {
    TRY(handle_check(handle));
    return mode == 0 || mode == 1 ? SUCCESS : refuse(INVALID_VALUE, "unknown mode %d", mode);
}

Status rocblas_set_pointer_mode(Handle *handle, int mode) {
    ENTER;
    TRY(check_mode(handle, mode));
    handle->pointer_mode = mode;
    return SUCCESS;
}

Status rocblas_set_atomics_mode(Handle *handle, int mode) {
    ENTER;
    TRY(check_mode(handle, mode));
    handle->atomics_mode = mode;
    return SUCCESS;
}

// Like the real one, it reports success on a device without XF32 and changes nothing.
Status rocblas_set_math_mode(Handle *handle, int mode) {
    ENTER;
    TRY(check_mode(handle, mode));
    handle->math_mode = handle->device->has_tf32 ? mode : 0;
    return SUCCESS;
}

#define GETTER(name, type, field)                                                                  \
    Status name(const Handle *handle, type *value) {                                               \
        ENTER;                                                                                     \
        TRY(check_output(handle, value));                                                          \
        *value = handle->field;                                                                    \
        return SUCCESS;                                                                            \
    }

GETTER(rocblas_get_stream, void *, stream)
GETTER(rocblas_get_pointer_mode, int, pointer_mode)
GETTER(rocblas_get_atomics_mode, int, atomics_mode)
GETTER(rocblas_get_math_mode, int, math_mode)
GETTER(rocblas_get_device_memory_size, size_t, workspace_bytes)

// A null address or a size of 0 does not mean "no workspace": the library allocates its own.
Status rocblas_set_workspace(Handle *handle, void *address, size_t bytes) {
    ENTER;
    TRY(handle_check(handle));
    bool given = address && bytes;
    if (given && !memory_check(handle->device, "the workspace", address, bytes))
        return INVALID_POINTER;
    TRY(drop_workspace(handle));
    handle->workspace_fixed = given;
    if (given) {
        handle->workspace = address;
        handle->workspace_bytes = bytes;
    }
    return SUCCESS;
}

Status rocblas_start_device_memory_size_query(Handle *handle) {
    ENTER;
    TRY(handle_check(handle));
    if (handle->querying_size)
        return refuse(SIZE_QUERY_MISMATCH, "a size query is already in progress");
    handle->querying_size = true;
    handle->queried_bytes = 0;
    return SUCCESS;
}

Status handle_note_size(Handle *handle, size_t bytes) {
    if (bytes <= handle->queried_bytes)
        return SIZE_UNCHANGED;
    handle->queried_bytes = bytes;
    return SIZE_INCREASED;
}

Status rocblas_stop_device_memory_size_query(Handle *handle, size_t *bytes) {
    ENTER;
    TRY(check_output(handle, bytes));
    if (!handle->querying_size)
        return refuse(SIZE_QUERY_MISMATCH, "no size query is in progress");
    handle->querying_size = false;
    *bytes = handle->queried_bytes;
    return SUCCESS;
}

static const char *version(void) {
    return ROCM_7 ? "5.2.0.standin" : rocm_release == 604 ? "4.4.0.standin" : "4.2.0.standin";
}

Status rocblas_get_version_string_size(size_t *bytes) {
    if (!bytes)
        return INVALID_POINTER;
    *bytes = strlen(version()) + 1;
    return SUCCESS;
}

Status rocblas_get_version_string(char *text, size_t bytes) {
    if (!text)
        return INVALID_POINTER;
    if (bytes <= strlen(version()))
        return INVALID_SIZE;
    strcpy(text, version());
    return SUCCESS;
}

const char *rocblas_status_to_string(int status) {
    static const char *const names[] = {
        "rocblas_status_success",
        "rocblas_status_invalid_handle",
        "rocblas_status_not_implemented",
        "rocblas_status_invalid_pointer",
        "rocblas_status_invalid_size",
        "rocblas_status_memory_error",
        "rocblas_status_internal_error",
        "rocblas_status_perf_degraded",
        "rocblas_status_size_query_mismatch",
        "rocblas_status_size_increased",
        "rocblas_status_size_unchanged",
        "rocblas_status_invalid_value",
        "rocblas_status_continue",
        "rocblas_status_check_numerics_fail",
        "rocblas_status_excluded_from_build",
        "rocblas_status_arch_mismatch",
    };
    return status >= 0 && status < COUNT_OF(names) ? names[status] : "<undefined rocblas_status>";
}
