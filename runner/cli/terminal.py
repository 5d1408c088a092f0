"""Writes to standard output and standard error, whatever state they are in."""

import os
import re
import sys
from typing import TextIO

# Control characters but tab and newline, and the marks that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Return the text with control characters spelt out, so that it cannot drive the terminal."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def say(message: str) -> None:
    """Write progress, a warning or an error to standard error."""
    _write(sys.stderr, printable(message) + "\n")


def warn(message: str) -> None:
    say(f"warning: {message}")


def emit(text: str) -> None:
    """Write data to standard output, as it is. A closed pipe does not change the exit code."""
    _write(sys.stdout, text if text.endswith("\n") else text + "\n")


def _write(stream: TextIO, text: str) -> None:
    """Write and flush. After a failure the stream goes to /dev/null, so it fails only once."""
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            raise
