# The GEMM targets of AMD's ROCm Validation Suite (RVS), for MI300X and MI325X.
#
#   gemm-runner run amd-rvs-mi300 --strict
#
# Source: github.com/ROCm/ROCmValidationSuite, rvs/conf/MI300X/gst_single.conf and its like for
# MI325X, August 2026. We have not tried this job on AMD hardware, and AMD has not endorsed it.
#
# RVS passes a GPU at 95% of a target, so that is the floor. The targets are in the comments.
#
# How it differs from RVS:
# - RVS judges the fastest interval of a hold. This judges the median, which is stricter.
# - There is no ramp of up to 5 s before a hold, and the results are checked.
# - FP8 outputs are scaled to fit their type, so that they can be checked.
# - rocBLAS runs its own kernels, and is not allowed to pass a call on to hipBLASLt.
name: amd-rvs-mi300
devices: amd
timing:
  duration: 15s
  concurrent: false  # As in RVS. Remove this line to load all GPUs at once.
cache: hot
trans: TN
backends: rocblas
x-padded: &padded {shape: 4864x4096x8192, lda: 8320, ldb: 8320, ldc: 4992}
groups:
  - <<: *padded
    precisions: fp8
    out_type: fp8
    backends: hipblaslt
    workspace: 32MiB
    shapes:
      - {fill: rvs_rand, min_tflops: {MI300X: 1154.25, MI325X: 1366.1}}  # 1215, 1438
      - {fill: trig, min_tflops: {MI300X: 931.95, MI325X: 933.85}}  # 981, 983
  - <<: *padded
    precisions: fp16
    shapes:
      - {fill: rvs_rand, min_tflops: {MI300X: 607.05, MI325X: 661.2}}  # 639, 696
      - {fill: trig, min_tflops: {MI300X: 496.85, MI325X: 497.8}}  # 523, 524
  - <<: *padded
    precisions: bf16
    shapes:
      - {fill: rvs_rand, min_tflops: {MI300X: 551.95, MI325X: 635.55}}  # 581, 669
      - {fill: trig, min_tflops: {MI300X: 524.4, MI325X: 526.3}}  # 552, 554
  - fill: [rvs_rand, trig]
    shapes:
      - {size: 3072, precisions: fp32, min_tflops: {MI300X: 95, MI325X: 95}}  # 100
      - {size: 8192, precisions: fp64, min_tflops: {MI300X: 66.5, MI325X: 66.5}}  # 70
