"""The environment variables that gemm-runner sets or treats apart."""

import re

#: Left alone, rocBLAS hands some GEMMs to hipBLASLt, and its figures would not be its own.
WORKER_DEFAULTS = {"ROCBLAS_USE_HIPBLASLT": "0"}
#: Those that name a ROCm installation.
ROCM_ROOTS = ("ROCM_PATH", "ROCM_HOME")
#: Those that decide which GPUs a process sees, and in which order.
CHOOSES_DEVICES = re.compile(
    r"(ROCR|HIP|CUDA)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|CUDA_DEVICE_ORDER"
)
#: Those that make a vendor's library log its calls.
LOGS_CALLS = re.compile(r"(ROCBLAS|HIPBLASLT|CUBLAS|CUBLASLT)_(LAYER|LOG)\w*")
