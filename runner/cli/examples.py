"""The examples with which each ``--help`` ends."""


def examples(*lines: str) -> str:
    """Return a command's epilog. Each line is what follows ``gemm-runner``, and is not wrapped."""
    title = "Examples:" if len(lines) > 1 else "Example:"
    return "\n".join(["\b", title, *(f"  gemm-runner {line}" for line in lines)])
