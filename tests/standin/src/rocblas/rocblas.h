// What the parts of the rocBLAS stand-in share.
#pragma once

#include "core/call.h"
#include "core/memory.h"

typedef enum {
    SUCCESS = 0,
    INVALID_HANDLE = 1,
    NOT_IMPLEMENTED = 2,
    INVALID_POINTER = 3,
    INVALID_SIZE = 4,
    MEMORY_ERROR = 5,
    INTERNAL_ERROR = 6,
    SIZE_QUERY_MISMATCH = 8,
    SIZE_INCREASED = 9,
    SIZE_UNCHANGED = 10,
    INVALID_VALUE = 11,
} Status;

// The members of rocblas_datatype that GEMM takes.
enum { F16_R = 150, F32_R, F64_R, F32_C = 154, F64_C, I8_R = 160, I32_R = 162, BF16_R = 168 };
enum { FILL_UPPER = 121, FILL_LOWER = 122 };

typedef struct {
    Device *device;
    void *stream;
    int pointer_mode, atomics_mode, math_mode;
    bool forwards; // To hipBLASLt.
    void *workspace;
    size_t workspace_bytes;
    bool workspace_owned, workspace_fixed;
    bool querying_size;
    size_t queried_bytes;
} Handle;

// An operand as the caller gave it.
typedef struct {
    const void *address;
    int datatype;
    int64_t ld, stride;
} Operand;

// Every entry point fills in the arguments it has. syrk's n is both m and n here.
typedef struct {
    Handle *handle;
    int fill, op_a, op_b;
    int64_t m, n, k, batch;
    const void *alpha, *beta;
    Operand a, b, c, d;
    int compute_type, algo, solution;
    uint32_t flags;
} Arguments;

Status run_gemm(const Arguments *arguments);
Status run_gemm_ex(const Arguments *arguments);
Status list_solutions(const Arguments *arguments, int32_t *list, int32_t *count);
Status run_syrk(const Arguments *arguments);
Status run_geam(const Arguments *arguments);

Status handle_check(const Handle *handle);
Status handle_grow_workspace(Handle *handle, size_t bytes);
Status handle_note_size(Handle *handle, size_t bytes);
void load_kernels(const Device *device);

Type type_of(int datatype);
// The routine's sizes and operands. The scalars and the handle's settings are left at 0.
Call call_of(const Arguments *arguments, Routine routine);

// The steps that every routine takes; see checks.c.
Status describe_call(const Arguments *arguments, Routine routine, Call *call);
Status check_sizes(const Call *call);
Status check_in_place(const Call *call);
Status read_scalars(const Arguments *arguments, Call *call);
Status check_pointers(const Call *call);
Status submit(const Handle *handle, Call *call);

static inline bool is_empty(const Call *call) {
    return call->m == 0 || call->n == 0 || call->batch == 0;
}
