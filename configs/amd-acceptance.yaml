# The rocBLAS pass marks of AMD's customer acceptance guide, for MI100 to MI325X.
#
#   gemm-runner run amd-acceptance --strict
#
# Source: github.com/ROCm/system-acceptance-docs, docs/gpus/*.md, July 2026. It has no GEMM mark for
# MI350X or MI355X. We have not tried this job on AMD hardware, and AMD has not endorsed it.
#
# How it differs from the guide's rocblas-bench commands:
# - The guide takes the best of repeated runs. This takes the median of samples timed on the device.
# - The int8 command gives alpha as 1.1, which int32 cannot hold. This has 1.
# - rocBLAS runs its own kernels, and is not allowed to pass a call on to hipBLASLt.
name: amd-acceptance
devices: amd
timing:
  concurrent: false  # The bench runs on one GPU.
backends: rocblas
fill: hpl  # The commands name no data, and this is the bench's default.
cache: hot
trans: NT
# The matrices of a batch overlap in A and in B.
x-batched: &batched {shape: 1024x2048x512, batch: 5, stride_a: 4096, stride_b: 4096, beta: 1}
# The guide asks only for fp32 of these.
x-unmarked: &unmarked {MI100: 0, MI210: 0, MI250: 0, MI250X: 0, MI300A: 0}
shapes:
  - label: FP32
    size: 4000
    precisions: fp32
    min_tflops:  # For an MI250 or MI250X, that of each of its two dies.
      {MI100: 28, MI210: 28, MI250: 30, MI250X: 30, MI300A: 60, MI300X: 94.1, MI325X: 94.1}
  # The guide's title says BF16, but its command runs fp16.
  - <<: *batched
    label: FP16
    precisions: fp16
    out_type: fp32
    alpha: 1.1
    min_tflops: {<<: *unmarked, MI300X: 130.6, MI325X: 130.6}
  - <<: *batched
    label: INT8
    precisions: int8
    min_tflops: {<<: *unmarked, MI300X: 162.7, MI325X: 162.7}
