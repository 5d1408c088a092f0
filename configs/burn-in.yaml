# Does any GPU of this node ever compute a wrong result? Checks every call of a long, heavy load.
#
#   gemm-runner run burn-in --duration 8h
#
# A faulty GPU may fail in only one kind of arithmetic, one kernel or one range of input values, so
# the cases vary all three. A pass does not prove a GPU sound: these are only GEMMs.
name: burn-in
devices: gpu  # A node whose GPUs are missing must fail, not run on its CPU.
timing:
  total_duration: 30min
  memory_share: 90%
# Long sums keep the GPU computing, and leave little of the time to checking.
groups:
  - name: magnitudes
    fill: [small, large, wide]
    shapes:
      - {shape: 4096x4096x8192, trans: NT, precisions: fp64}
      - {shape: 4096x4096x8192, trans: NN, precisions: fp32}
      - {shape: 6144x6144x8192, trans: TN, precisions: tf32}
      - {size: 8192, trans: TN, precisions: [fp16, bf16, int8]}
      - {size: 8192, trans: TN, precisions: fp8, scaling: tensor}
  # Other sizes and transposes get other kernels.
  - name: other kernels
    shapes:
      - {shape: 2048x3072x8192, trans: TN, precisions: fp64}
      - {shape: 6144x2048x4096, trans: NT, precisions: fp32}
      - {shape: 12288x4096x16384, trans: NN, precisions: bf16}
      - {shape: 4096x12288x12288, trans: NT, precisions: fp16, out_type: fp32}
      - {shape: 8192x6144x16384, trans: TN, precisions: fp8_bf8, scaling: tensor}
      - {shape: 8192x4096x8192, trans: TN, precisions: bf16, epilogue: bias_gelu}
  - name: complex
    fill: [normal, wide]
    shapes:
      - {shape: 2048x2048x4096, trans: NC, precisions: [complex64, complex128]}
  # Sizes that fill no tile, so that the kernels' edges run too.
  - name: ragged edges
    shapes:
      - {shape: 4099x4093x8191, beta: 1, precisions: fp32}
      - {shape: 4104x4093x8184, beta: 1, precisions: bf16}
  # This product has no matrix instructions in it on any GPU.
  - name: vector units
    shapes:
      - {shape: 16x1048576x64, backends: skinny, precisions: [fp64, fp32]}
