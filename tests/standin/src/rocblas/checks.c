// The steps that gemm, syrk and geam share, from arguments to a queued call.
#include "rocblas/rocblas.h"

Status describe_call(const Arguments *arguments, Routine routine, Call *call) {
    const Handle *handle = arguments->handle;
    TRY(handle_check(handle));
    if (!is_op(arguments->op_a) || !is_op(arguments->op_b))
        return refuse(INVALID_VALUE, "an operation is 111, 112 or 113; got %d and %d",
                      arguments->op_a, arguments->op_b);
    *call = call_of(arguments, routine);
    call->workspace_limit_bytes = handle->workspace_fixed ? (int64_t)handle->workspace_bytes : -1;
    call->atomics = handle->atomics_mode;
    call->math_mode = handle->math_mode;
    return SUCCESS;
}

Status check_sizes(const Call *call) {
    if (call->m < 0 || call->n < 0 || call->k < 0 || call->batch < 0)
        return refuse(INVALID_SIZE, "negative size: m %ld, n %ld, k %ld, batch %ld", call->m,
                      call->n, call->k, call->batch);
    const Matrix *matrices[] = {&call->a, &call->b, &call->c, &call->d};
    const char *names = call->routine == GEAM ? "aabc" : "abcd";
    for (int i = 0; i < COUNT_OF(matrices); i++)
        if (matrices[i]->ld < matrices[i]->rows)
            return refuse(INVALID_SIZE, "ld%c is %ld, below the %ld rows stored", names[i],
                          matrices[i]->ld, matrices[i]->rows);
    if (call->batch > 1 && !is_empty(call) && call->d.stride < call->m)
        return refuse(INVALID_SIZE, "a stride of %ld makes the outputs overlap", call->d.stride);
    return SUCCESS;
}

Status check_in_place(const Call *call) {
    if (call->c.address != call->d.address)
        return SUCCESS;
    if (call->c.ld != call->d.ld)
        return refuse(INVALID_SIZE, "C and D are one buffer with two leading dimensions");
    if (call->c.type != call->d.type)
        return refuse(INVALID_VALUE, "C and D are one buffer with two types");
    if (call->c.stride != call->d.stride)
        return refuse(INVALID_SIZE, "C and D are one buffer with two strides");
    return SUCCESS;
}

static Status read_scalar(const Handle *handle, const char *name, const void *address, Type type,
                          _Complex double *value) {
    if (!address)
        return refuse(INVALID_POINTER, "%s is null", name);
    const Allocation *allocation = memory_find(address);
    if (handle->pointer_mode == 1) {
        Stream *stream;
        if (!memory_check(handle->device, name, address, TYPES[type].bytes))
            return INVALID_POINTER;
        if (capture_forbid(HIP_CAPTURE_IMPLICIT) || stream_resolve(handle->stream, &stream) ||
            stream_drain(stream))
            return INTERNAL_ERROR;
    } else if (allocation && allocation->kind == MEMORY_DEVICE) {
        return refuse(INVALID_POINTER, "%s is in device memory, in host pointer mode", name);
    }
    if (type != NO_TYPE)
        *value = scalar_load(type, memory_open(address, TYPES[type].bytes));
    return SUCCESS;
}

// Without a product, alpha is not read and stays 0.
Status read_scalars(const Arguments *arguments, Call *call) {
    Type type = type_of(arguments->compute_type);
    TRY(read_scalar(arguments->handle, "beta", arguments->beta, type, &call->beta));
    if (call->k == 0 && call->routine != GEAM)
        return SUCCESS;
    return read_scalar(arguments->handle, "alpha", arguments->alpha, type, &call->alpha);
}

Status check_pointers(const Call *call) {
    if (!call->d.address)
        return refuse(INVALID_POINTER, "the output is null");
    if (call->beta != 0 && !call->c.address)
        return refuse(INVALID_POINTER, "the matrix that beta multiplies is null");
    if (call->alpha != 0 && (!call->a.address || (!call->b.address && call->routine != GEAM)))
        return refuse(INVALID_POINTER, "a matrix that alpha multiplies is null");
    return SUCCESS;
}

Status submit(const Handle *handle, Call *call) {
    call->workspace = handle->workspace;
    call->workspace_bytes = handle->workspace_bytes;
    switch (call_submit(*call, handle->stream, handle->device)) {
    case CALL_QUEUED: return SUCCESS;
    case CALL_BAD_MEMORY: return INVALID_POINTER;
    default: return INTERNAL_ERROR;
    }
}
