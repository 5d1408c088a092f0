"""Carries a run's logged variables into an exported command or job."""

import re
import shlex
from collections.abc import Mapping

from runner.logs.provenance import variables_of
from runner.model.rows import Row
from runner.model.variables import CHOOSES_DEVICES, LOGS_CALLS, WORKER_DEFAULTS

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def exported_variables(start: Row, variant: str | None) -> dict[str, str]:
    """Return the variables of a ``run_start`` that repeating a case needs.

    Those that choose devices belong to that machine. Those that log calls would empty the log.
    """
    return {
        name: text
        for name, text in variables_of(start, variant).items()
        if _NAME.fullmatch(name)
        and not (CHOOSES_DEVICES.fullmatch(name) or LOGS_CALLS.fullmatch(name))
    }


def without_defaults(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables without those that every run sets for itself."""
    return {name: text for name, text in variables.items() if WORKER_DEFAULTS.get(name) != text}


def with_variables(command: str, variables: Mapping[str, str]) -> str:
    """Return the command line with ``NAME=value`` before it, quoted for a shell."""
    return "".join(f"{name}={_quoted(text)} " for name, text in variables.items()) + command


def _quoted(text: str) -> str:
    """Return one word for a shell. Control characters are spelt out, in bash's ``$'...'``."""
    if text.isprintable():
        return shlex.quote(text)
    data = text.encode(errors="backslashreplace")
    return "$'" + "".join(chr(b) if bytes([b]).isalnum() else f"\\x{b:02x}" for b in data) + "'"
