# The job of `gemm-runner check`, which says whether this node is fit for work.
# Holds each case briefly on all GPUs at once, and checks every call. A case that a GPU does not
# support is passed over.
name: node-check
devices: gpu
timing:
  duration: 500ms
groups:
  # Each kind of arithmetic.
  - trans: TN
    shapes:
      - {size: 8192, precisions: [bf16, fp16, int8]}
      - {size: 8192, precisions: fp8, scaling: tensor}
      - {size: 4096, precisions: [tf32, fp32]}
      # Small, since a GPU with little fp64 needs 50 ms for even this.
      - {size: 2048, precisions: fp64, trans: NT}
  # Operands far larger than any cache, and little arithmetic.
  - shapes:
      - {m: 32768, n: 8, k: 16384, trans: TN, precisions: bf16, label: memory read}
      - {op: geam, size: 8192, beta: 1, precisions: fp32, label: memory copy}
