"""Strict stand-ins for the ROCm libraries, which compute on the CPU. See README.md here."""

import os
from pathlib import Path

from standin.build import BUILD_DIRECTORY, RELEASES, installation


def environment(rocm: str = "7", rtc: bool = False, **more: object) -> dict[str, str]:
    """Return the variables that make a fresh process use the stand-ins, building them if stale.

    `more` goes to `switches`.
    """
    if str(rocm) not in RELEASES:
        raise ValueError(f"no stand-in for ROCm {rocm!r}: choose from {', '.join(RELEASES)}")
    root = installation(str(rocm), rtc)
    inherited = [
        entry
        for entry in os.environ.get("LD_LIBRARY_PATH", "").split(":")
        if entry and not Path(entry).is_relative_to(BUILD_DIRECTORY)
    ]
    return {
        "ROCM_PATH": str(root),
        "LD_LIBRARY_PATH": ":".join([str(root / "lib"), *inherited]),
        **switches(**more),
    }


def switches(
    arch: str = "gfx942",
    gpus: int = 1,
    fault: str = "",
    trace: str | os.PathLike[str] | None = None,
    **more: object,
) -> dict[str, str]:
    """Return the variables that describe the imitated machine.

    An upper-case name in `more` is passed on as it is. A lower-case one is a stand-in switch:
    `memory=2**30` sets STANDIN_MEMORY.
    """
    variables = {"STANDIN_ARCH": arch, "STANDIN_GPUS": str(gpus), "STANDIN_FAULT": fault}
    if trace is not None:
        variables["STANDIN_TRACE"] = str(Path(trace).absolute())
    for name, value in more.items():
        variables[name if name.isupper() else f"STANDIN_{name.upper()}"] = str(value)
    return variables
