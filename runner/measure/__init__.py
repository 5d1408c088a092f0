"""In the worker: fills operands, checks results, times calls and searches for kernels."""
