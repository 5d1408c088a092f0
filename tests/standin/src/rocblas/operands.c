// Turns a routine's arguments into a call. The interposer before the real rocBLAS shares this.
#include "rocblas/rocblas.h"

Type type_of(int datatype) {
    switch (datatype) {
    case F16_R: return F16;
    case F32_R: return F32;
    case F64_R: return F64;
    case F32_C: return C32;
    case F64_C: return C64;
    case I8_R: return I8;
    case I32_R: return I32;
    case BF16_R: return BF16;
    default: return NO_TYPE;
    }
}

static Matrix matrix_of(Operand operand, int op, int64_t rows, int64_t columns) {
    return matrix_after_op(operand.address, type_of(operand.datatype), op, rows, columns,
                           operand.ld, operand.stride);
}

Call call_of(const Arguments *arguments, Routine routine) {
    int64_t m = arguments->m, n = arguments->n, k = arguments->k;
    Call call = {
        .lib = "rocblas",
        .routine = routine,
        .m = m,
        .n = n,
        .k = k,
        .batch = arguments->batch,
        .a = matrix_of(arguments->a, arguments->op_a, m, routine == GEAM ? n : k),
        .c = matrix_of(arguments->c, OP_NONE, m, n),
        .d = matrix_of(arguments->d, OP_NONE, m, n),
    };
    if (routine == GEMM) {
        call.b = matrix_of(arguments->b, arguments->op_b, k, n);
    } else if (routine == GEAM) {
        call.c = matrix_of(arguments->b, arguments->op_b, m, n);
    } else {
        call.b = call.a;
        call.b.op = call.a.op == OP_NONE ? OP_TRANSPOSE : OP_NONE;
    }
    return call;
}
