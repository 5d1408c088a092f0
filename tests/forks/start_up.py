"""What a process takes from its variables as it starts, and whether a fork can do the same."""

import os
import pkgutil
import sys

#: How the names start of the variables that Python reads once, and that libraries do.
OF_PYTHON = ("PYTHON", "LANG", "LC_")
OF_LIBRARIES = ("LD_", "OPENBLAS_")


def starts_alike(env, started_with, prefixes):
    """Whether ``env`` changes nothing that is settled in a process that ``started_with`` others."""
    names = {name for name in env | started_with if name.startswith(prefixes)} - {"PYTHONPATH"}
    if any(env.get(name) != started_with.get(name) for name in names):
        return False
    added = {module.name for module in pkgutil.iter_modules(added_folders(env))}
    return added.isdisjoint([*sys.modules, "sitecustomize"])


def added_folders(env):
    folders = env.get("PYTHONPATH", "").split(os.pathsep)
    return [folder for folder in folders if folder and folder not in sys.path]


def take_on(env, arguments):
    """Gives this process the variables, the import path and the arguments of a new one."""
    os.environ.clear()
    os.environ.update(env)
    sys.path[:0] = added_folders(env)
    sys.argv[1:] = arguments
