// Stands before the real rocBLAS, and supplies the result of each call that launched a kernel.
#include "rocblas/rocblas.h"
#include "interposer.h"

int rocblas_get_stream(void *handle, void **stream);
int rocblas_get_math_mode(void *handle, int *mode);
int rocblas_get_atomics_mode(void *handle, int *mode);
int rocblas_get_device_memory_size(void *handle, size_t *bytes);

// Size queries and checks of an index succeed without a launch, and compute nothing.
static Status finish(Status status, void *handle, Routine routine, Arguments arguments) {
    if (status != SUCCESS || !launched_kernel)
        return status;
    Call call = call_of(&arguments, routine);
    void *stream;
    size_t workspace_bytes;
    REAL(rocblas_get_stream)(handle, &stream);
    REAL(rocblas_get_math_mode)(handle, &call.math_mode);
    REAL(rocblas_get_atomics_mode)(handle, &call.atomics);
    REAL(rocblas_get_device_memory_size)(handle, &workspace_bytes);
    call.workspace_limit_bytes = call.workspace_bytes = workspace_bytes;
    call.tf32 = call.math_mode == 1 && call.a.type == F32 && routine == GEMM;
    call.alpha = scalar_load(type_of(arguments.compute_type), arguments.alpha);
    call.beta = scalar_load(type_of(arguments.compute_type), arguments.beta);
    call.solution = arguments.solution;
    call.is_default = arguments.solution == 0;
    return supply_result(call, stream) ? SUCCESS : INVALID_POINTER;
}

// Each function is defined plain and strided. The plain form has no strides, and a batch of 1.
#define PLAIN(...)
#define STRIDED(...) __VA_ARGS__

// clang-format off
#define DEFINE_GEMM(name, INT, IF)                                                                 \
    Status name(void *handle, int op_a, int op_b, INT m, INT n, INT k, const void *alpha,          \
                const void *a, int a_type, INT lda, IF(int64_t stride_a,)                          \
                const void *b, int b_type, INT ldb, IF(int64_t stride_b,) const void *beta,        \
                const void *c, int c_type, INT ldc, IF(int64_t stride_c,)                          \
                void *d, int d_type, INT ldd, IF(int64_t stride_d, INT batch,)                     \
                int compute_type, int algo, int32_t solution, uint32_t flags) {                    \
        ENTER;                                                                                     \
        launched_kernel = NULL;                                                                    \
        Status status = REAL(name)(handle, op_a, op_b, m, n, k, alpha,                             \
                                   a, a_type, lda, IF(stride_a,) b, b_type, ldb, IF(stride_b,)     \
                                   beta, c, c_type, ldc, IF(stride_c,)                             \
                                   d, d_type, ldd, IF(stride_d, batch,)                            \
                                   compute_type, algo, solution, flags);                           \
        return finish(status, handle, GEMM, (Arguments){                                           \
            .op_a = op_a, .op_b = op_b, .m = m, .n = n, .k = k, .batch = 1 IF(* batch),            \
            .alpha = alpha, .beta = beta, .compute_type = compute_type, .solution = solution,      \
            .a = {a, a_type, lda, 0 IF(+ stride_a)}, .b = {b, b_type, ldb, 0 IF(+ stride_b)},      \
            .c = {c, c_type, ldc, 0 IF(+ stride_c)}, .d = {d, d_type, ldd, 0 IF(+ stride_d)}});    \
    }

#define DEFINE_SYRK(name, type, INT, IF)                                                           \
    Status name(void *handle, int fill, int op_a, INT n, INT k, const void *alpha,                 \
                const void *a, INT lda, IF(int64_t stride_a,) const void *beta,                    \
                void *c, INT ldc IF(, int64_t stride_c, INT batch)) {                              \
        ENTER;                                                                                     \
        launched_kernel = NULL;                                                                    \
        Status status = REAL(name)(handle, fill, op_a, n, k, alpha, a, lda, IF(stride_a,)          \
                                   beta, c, ldc IF(, stride_c, batch));                            \
        Operand output = {c, type, ldc, 0 IF(+ stride_c)};                                         \
        return finish(status, handle, fill == FILL_UPPER ? SYRK_UPPER : SYRK_LOWER, (Arguments){   \
            .op_a = op_a, .m = n, .n = n, .k = k, .batch = 1 IF(* batch),                          \
            .alpha = alpha, .beta = beta, .compute_type = type,                                    \
            .a = {a, type, lda, 0 IF(+ stride_a)}, .c = output, .d = output});                     \
    }

#define DEFINE_GEAM(name, type, INT, IF)                                                           \
    Status name(void *handle, int op_a, int op_b, INT m, INT n, const void *alpha,                 \
                const void *a, INT lda, IF(int64_t stride_a,) const void *beta,                    \
                const void *b, INT ldb, IF(int64_t stride_b,)                                      \
                void *c, INT ldc IF(, int64_t stride_c, INT batch)) {                              \
        ENTER;                                                                                     \
        launched_kernel = NULL;                                                                    \
        Status status = REAL(name)(handle, op_a, op_b, m, n, alpha, a, lda, IF(stride_a,) beta,    \
                                   b, ldb, IF(stride_b,) c, ldc IF(, stride_c, batch));            \
        return finish(status, handle, GEAM, (Arguments){                                           \
            .op_a = op_a, .op_b = op_b, .m = m, .n = n, .batch = 1 IF(* batch),                    \
            .alpha = alpha, .beta = beta, .compute_type = type,                                    \
            .a = {a, type, lda, 0 IF(+ stride_a)}, .b = {b, type, ldb, 0 IF(+ stride_b)},          \
            .d = {c, type, ldc, 0 IF(+ stride_c)}});                                               \
    }
// clang-format on

#define DEFINE_ALL(batching, IF, width, INT)                                                       \
    DEFINE_GEMM(rocblas_gemm##batching##_ex##width, INT, IF)                                       \
    DEFINE_SYRK(rocblas_ssyrk##batching##width, F32_R, INT, IF)                                    \
    DEFINE_SYRK(rocblas_dsyrk##batching##width, F64_R, INT, IF)                                    \
    DEFINE_GEAM(rocblas_sgeam##batching##width, F32_R, INT, IF)                                    \
    DEFINE_GEAM(rocblas_dgeam##batching##width, F64_R, INT, IF)

DEFINE_ALL(, PLAIN, , int32_t)
DEFINE_ALL(, PLAIN, _64, int64_t)
DEFINE_ALL(_strided_batched, STRIDED, , int32_t)
DEFINE_ALL(_strided_batched, STRIDED, _64, int64_t)
