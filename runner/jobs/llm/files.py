"""Finds a model's ``config.json``, and reads it and the file of quantisation beside it."""

import json
import os
from pathlib import Path
from typing import Any

from runner.bundled import bundled_models
from runner.errors import InputError
from runner.text import read_text
from runner.words import closest, quoted

CONFIG_NAME = "config.json"
#: NVIDIA's checkpoints may say only in this file how they are quantised.
QUANTISATION_NAME = "hf_quant_config.json"
MAX_CONFIG_BYTES = 16 * 2**20


class ModelError(InputError):
    """A model cannot give shapes. ``key`` names the job's setting to change."""

    def __init__(self, message: str, key: str = "model") -> None:
        super().__init__(message)
        self.key = key


def find_config(written: str, folder: Path) -> Path:
    """Return the file that a job in ``folder`` means. A path wins over a bundled model's name."""
    path, models = folder / os.path.expanduser(written), bundled_models()  # noqa: PTH111
    # Unlike Path's, these answer False for a name that is too long or not allowed.
    for candidate in (path, path / CONFIG_NAME):
        if os.path.isfile(candidate):  # noqa: PTH113
            return candidate
    name = written.lower().replace("_", "-").replace(" ", "-")
    if name in models:
        return models[name]
    if os.path.isdir(path):  # noqa: PTH112
        raise ModelError(f"the folder {path} has no {CONFIG_NAME}")
    guess = closest(name.rpartition("/")[2], models, 0.85)
    advice = f"Did you mean {guess}?" if guess else f"The bundled models are {', '.join(models)}."
    raise ModelError(
        f"{quoted(written)} is not a bundled model, and there is no file at {path}. {advice} "
        f"Nothing is downloaded: for any other model, save its {CONFIG_NAME} beside the job"
    )


def model_name(config: Path) -> str:
    """Return what workloads call the model: the name of its folder, or else of its file."""
    if config.name.lower().removesuffix(".gz") != CONFIG_NAME:
        return Path(config.name.removesuffix(".gz")).stem
    # Not resolved, since in Hugging Face's cache the file is a link to a blob.
    folder = Path(os.path.abspath(config)).parent  # noqa: PTH100
    if folder.parent.name == "snapshots":  # As in models--Qwen--Qwen3-8B/snapshots/REVISION.
        return folder.parent.parent.name.rpartition("--")[2]
    return folder.name or "model"


def files_of(config: Path) -> list[Path]:
    """Return the model's ``config.json``, and the file of its quantisation if it has one."""
    beside = config.with_name(QUANTISATION_NAME)
    # Beside a file of another name it may be another model's.
    if config.name.lower().startswith(CONFIG_NAME) and beside.is_file():
        return [config, beside]
    return [config]


def read_object(path: Path) -> dict[str, Any]:
    """Return a JSON file's object. Raises ModelError."""
    try:
        content = json.loads(read_text(path, MAX_CONFIG_BYTES), parse_float=_number)
    except InputError as error:
        raise ModelError(str(error)) from None
    except json.JSONDecodeError as error:
        raise ModelError(
            f"{path}:{error.lineno}:{error.colno}: this is not JSON ({error.msg}); "
            "fix it, or download the raw file again"
        ) from None
    except (ValueError, RecursionError):
        raise ModelError(f"{path}: a number or the nesting is too large for a model") from None
    if not isinstance(content, dict):
        raise ModelError(f"{path} is not a model's configuration: it holds no keys")
    return content


def _number(text: str) -> int | float:
    """Return ``8.0`` as 8, since some programs write every number with a point."""
    number = float(text)
    return int(number) if number.is_integer() else number
