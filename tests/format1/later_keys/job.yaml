# Format 1, with the keys that were added after its first release. Never edit this folder.
# Both logs and the table come from this job. No GPU ran it, so their times mean nothing:
#   cpu.jsonl       run job.yaml --devices cpu --tag host=cpu --env OMP_NUM_THREADS=1
#   stand-in.jsonl  run job.yaml --where 'label!=own', on the stand-in gfx950, with a planted fault
#   tuning.json     tune, on the same stand-in
version: 1
name: later keys
seed: 5
timing: {samples: 3, max_samples: 3, sample_time: 200us}
env: {OPENBLAS_NUM_THREADS: 1}
tags: {rack: 7, rocm: 7.10}
variants:
  default: {}
  tuned: {env: {HSA_XNACK: 0}, tuning: tuning.json}
precisions: bf16
trans: TN
shapes:
  - {m: 128, n: 16, k: 256, precisions: [fp8_block, mxfp8, mxfp4, nvfp4], label: scaled}
  - {m: 128, n: 32, k: 128, precisions: fp8, scaling: block_1d, label: scaled}
  - {op: grouped_gemm, m: 32, n: 48, k: 16, experts: 4, routing: [even, random], label: experts}
  - {op: grouped_gemm, m: 32, k: 16, routing: {counts: [3, 0, 17]}, label: experts}
  - {op: grouped_gemm, m: 32, n: 16, k: 24, trans: NT, experts: 2, ragged: k, label: experts}
  - {m: 24, n: 16, k: 8, precisions: fp32, backends: "kernels.py:matmul", label: own}
  - {m: 56, n: 40, k: 24, workload: by hand, calls: 4, pad_sizes: true, min_tflops: {cpu: 0, amd: 0}}
  - {model: tiny-model, tokens: [1, 8], tp: 2, sequences: 1}
