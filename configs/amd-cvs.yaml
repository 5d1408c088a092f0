# The GEMM floor of the preflight in AMD's Cluster Validation Suite (CVS), for MI300X and MI325X.
#
#   gemm-runner run amd-cvs --strict
#
# Source: github.com/ROCm/cvs, gemm_tflops_min in cvs/input/config_file/preflight, August 2026. The
# data and layout are those of the test that it starts, node_smoke in github.com/AMD-AGI/Primus.
# We have not tried this job on AMD hardware, and AMD has not endorsed it.
#
# How it differs from CVS:
# - CVS takes the mean of 20 calls of torch.matmul. This calls hipBLASLt itself, and takes the
#   median of samples. PyTorch may choose another library, workspace or kernel.
# - CVS applies 600 to any GPU unless told otherwise, though it chose the figure for MI300X. Here it
#   holds only for that chip, since a far faster GPU could be faulty and still reach it.
name: amd-cvs
devices: amd
backends: hipblaslt
cache: hot
shapes:
  - {size: 8192, precisions: bf16, min_tflops: {MI300X: 600, MI325X: 600}}
