"""Turns a scalar's text into the value and spelling that the job schema describes."""

import re
from collections.abc import Callable
from typing import Any

from runner.jobs import spelling
from runner.words import quoted

_SYNONYMS = {
    "col": "column",
    "col_major": "column",
    "column_major": "column",
    "row_major": "row",
    "l": "lower",
    "u": "upper",
    "relu_bias": "bias_relu",
    "gelu_bias": "bias_gelu",
}
#: Kinds whose text is the user's own, and is never respelt.
TEXT_KINDS = ("text", "line", "tag")


def reader_for(name: str, json_type: Any) -> tuple[str, Callable[[str], Any]]:
    """The kind of a scalar that the schema defines under this name, and its reader."""
    kind = name if name in _READERS else json_type if isinstance(json_type, str) else "word"
    convert = _READERS[kind]
    if kind in TEXT_KINDS:
        return kind, convert
    # Curly quotes come from word processors, and are no quotes to YAML.
    return kind, lambda text: convert(text.strip().strip("\u201c\u201d\u201e\u2018\u2019"))


def _word(text: str) -> str:
    if re.search(r"\w, *\w", text):
        raise ValueError(f"{quoted(text)} holds several values; put them in [brackets]")
    word = spelling.plain_name(text)
    return _SYNONYMS.get(word, word)


def _type(text: str) -> str:
    return spelling.type_name(text) or _word(text)


def _transposes(text: str) -> str:
    return re.sub(r"(?<=^.)[ /_-](?=.$)", "", text).upper()


def _shape(text: str) -> str:
    return "x".join(map(str, spelling.parse_shape(text)))


def _count_or_text(text: str) -> int | str:
    return text if ":" in text else spelling.parse_integer(text)


def _devices(text: str) -> int | str:
    word = _word(text)
    return spelling.parse_integer(text) if re.fullmatch(r"[-+]?[0-9]+", text) else word


def _check_level(text: str) -> str:
    try:
        return "full" if spelling.parse_boolean(text) else "none"
    except ValueError:
        return _word(text)


def _tag(text: str) -> str | int | float | bool:
    """A number or a boolean only where that loses nothing: ``6.10`` and ``007`` stay text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]{1,15})?", text):
        number = float(text) if "." in text else int(text)
        if str(number) == text:
            return number
    return text


_READERS: dict[str, Callable[[str], Any]] = {
    "word": _word,
    "integer": spelling.parse_integer,
    "number": spelling.parse_number,
    "boolean": spelling.parse_boolean,
    "bytes": spelling.parse_size,
    "duration": spelling.parse_duration,
    "text": str,
    "line": str.strip,
    "tag": _tag,
    "shapeText": _shape,
    "transposes": _transposes,
    "token": _count_or_text,
    "gpuCount": _count_or_text,
    "slurmTime": str,
    "hostList": str,
    "deviceChoice": _devices,
    "checkLevel": _check_level,
    **dict.fromkeys(("precisionName", "inputType", "outputType", "computeType"), _type),
}
