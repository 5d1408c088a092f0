"""Checks that the vendor's software in use is the installation that a variable names."""

from collections.abc import Callable, Mapping
from pathlib import Path

from runner.errors import CannotRunError
from runner.model.table import Table
from runner.model.variables import ROCM_ROOTS

#: For each kind of device, the variables that name its installation.
_VARIABLES = Table(
    "kind of device",
    {"amd": ROCM_ROOTS, "nvidia": ("CUDA_HOME", "CUDA_PATH"), "cpu": ()},
)
_ADVICE = {
    "amd": "Correct it, and put its lib folder first on LD_LIBRARY_PATH. Where ROCm is installed "
    "as wheels, hip-python takes those whatever is set: use an environment without them.",
    "nvidia": "NVIDIA's wheels and the loader's path come before it.",
}


def check_installation(
    kind: str,
    environment: Mapping[str, str],
    job_env: Mapping[str, str],
    loaded_library: Callable[[], Path],
) -> str | None:
    """Return a warning if the libraries come from elsewhere than the variable says.

    ``loaded_library`` returns the runtime's file, and is called only if a variable is set.
    Raises CannotRunError where the job itself names a ROCm: it would measure the wrong one.
    """
    # CUDA_HOME is often set for a compiler alone, so it counts only if the job sets it.
    settings = (job_env, environment) if kind == "amd" else (job_env,)
    named = [(name, each) for each in settings for name in _VARIABLES[kind] if each.get(name)]
    if not named:
        return None
    name, source = named[0]
    root, loaded = Path(source[name]), loaded_library().resolve()
    if _holds(root, loaded):
        return None
    state = "" if root.is_dir() else ", which does not exist"
    text = f"{name} is {root}{state}, but the library in use is {loaded}. {_ADVICE[kind]}"
    if kind == "amd" and source is job_env:
        raise CannotRunError(f"the job's {text} Nothing was run.")
    return text


def _holds(root: Path, library: Path) -> bool:
    """Return whether the file is in that installation, which may be made of links."""
    links = root.glob(f"lib*/{library.name.partition('.')[0]}.so*")
    linked = any(link.exists() and link.samefile(library) for link in links)
    return linked or library.is_relative_to(root.resolve())
