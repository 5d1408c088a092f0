"""A user's kernel. The logs hold its hash, so it must not change."""


def matmul(x, w):
    return x @ w
