"""Reads a choice of devices as ``--devices`` takes it."""

import re

from runner.errors import InputError
from runner.words import quoted

_DEVICE_WORDS = ("auto", "cpu", "gpu", "amd", "nvidia")


def parse_devices(text: str) -> str | tuple[int, ...]:
    word = text.strip().lower()
    if word in _DEVICE_WORDS:
        return word
    if not re.fullmatch(r"[0-9]{1,4}(\s*,\s*[0-9]{1,4})*", word):
        raise InputError(
            f"--devices: {quoted(text)} is not understood. "
            f"Give one of {', '.join(_DEVICE_WORDS)}, or indices such as 0,1."
        )
    return tuple(dict.fromkeys(map(int, word.split(","))))
