// syrk and geam, each put in the terms of a GEMM.
#include "rocblas/rocblas.h"

// From ROCm 7 a deep syrk runs as a GEMM, and keeps the other triangle in the workspace meanwhile.
static size_t workspace_need(const Call *call) {
    if (!ROCM_7 || call->routine == GEAM || call->k < 500 || call->n >= 4000)
        return 0;
    return call->n * (call->n - 1) / 2 * call->batch * TYPES[call->d.type].bytes;
}

static Status finish(const Arguments *arguments, Call *call) {
    Handle *handle = arguments->handle;
    if (handle->querying_size)
        return handle_note_size(handle, workspace_need(call));
    if (handle->workspace_fixed && workspace_need(call) > handle->workspace_bytes)
        return MEMORY_ERROR;
    if (is_empty(call))
        return SUCCESS;
    TRY(read_scalars(arguments, call));
    if (call->routine != GEAM && call->beta == 1 && call->alpha == 0)
        return SUCCESS;
    TRY(check_pointers(call));
    if (call->routine != GEAM)
        load_kernels(handle->device);
    return submit(arguments->handle, call);
}

Status run_syrk(const Arguments *arguments) {
    Call call;
    TRY(describe_call(arguments, arguments->fill == FILL_UPPER ? SYRK_UPPER : SYRK_LOWER, &call));
    if (arguments->fill != FILL_UPPER && arguments->fill != FILL_LOWER)
        return refuse(INVALID_VALUE, "the triangle is 121 or 122, not %d", arguments->fill);
    TRY(check_sizes(&call));
    return finish(arguments, &call);
}

static bool clashes(const Matrix *input, const Matrix *output) {
    return input->address && input->address == output->address &&
           (input->op != OP_NONE || input->ld != output->ld);
}

Status run_geam(const Arguments *arguments) {
    Call call;
    TRY(describe_call(arguments, GEAM, &call));
    TRY(check_sizes(&call));
    if (clashes(&call.a, &call.d) || clashes(&call.c, &call.d))
        return refuse(INVALID_SIZE, "C is also an input, but transposed or with another ld");
    return finish(arguments, &call);
}
