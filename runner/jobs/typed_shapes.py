"""Reads shapes that are given in place of a job, in the form that tables print them."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from runner.bundled import bundled_jobs
from runner.errors import InputError
from runner.jobs.rules import shape_rules
from runner.jobs.spelling import parse_shape, type_name
from runner.model.backends import BACKENDS, is_function
from runner.model.operations import OPERATIONS
from runner.words import closest, quoted

_START = re.compile(rf"\s*(({'|'.join(OPERATIONS)})\s+)?[0-9][0-9_,.k]*(\s*[x×✕*^]|\s|$)", re.I)
_FILE_NAME = re.compile(r"[^=]*\.(ya?ml|json|csv|gz)|[^\s=]*/\S*", re.I)
_TIMES = re.compile(r"(?<=[0-9]) ?[xX×✕*] ?(?=[0-9])")
#: Two sets of three sizes, with a comma between them. Any other comma may mark thousands.
_NEXT_SHAPE = re.compile(r"(x[0-9]+x[0-9]+|[a-zA-Z][0-9]*(?<!x)),(?=[1-9][0-9]*x[0-9]+x)")
#: The settings whose values are known without their key.
_BARE_KEYS = ("trans", "uplo", "epilogue", "routing")
#: The other words that tables print, and the key of the value in each.
_MARKED = {
    r"b([0-9]+)": "batch",
    r"(\w+)-scaled": "scaling",
    r"([0-9]+)-experts": "experts",
    r"ragged-(\w)": "ragged",
    r"\((.+)\)": "label",
}


class TypedShape(NamedTuple):
    """One shape, as it was typed and as a job file's entry."""

    text: str
    settings: dict[str, Any]


def is_shapes(source: str) -> bool:
    """Return whether a job's source is shapes. A file of the same name wins."""
    return bool(_START.match(source)) and not _names_job(source)


def _names_job(word: str) -> bool:
    is_file = os.path.exists(word) and not os.path.isdir(word)  # noqa: PTH110, PTH112
    return is_file or word in bundled_jobs() or bool(_FILE_NAME.fullmatch(word))


def sources_in(arguments: Sequence[str]) -> list[str]:
    """Return the jobs on a command line. Shapes in a row make one, with or without quotes."""
    sources: list[str] = []
    in_shapes = False
    for word in arguments:
        is_file = _names_job(word) and not (in_shapes and (_types(word) or is_function(word)))
        if in_shapes and not is_file:
            sources[-1] += f" {word}"
        else:
            sources.append(word)
            in_shapes = not is_file and (word.lower() in OPERATIONS or is_shapes(word))
    return sources


def read_shapes(text: str) -> list[TypedShape]:
    """Return the shapes in text such as ``6144x16x4096 TN bf16 syrk 2048x512``.

    This only finds each word's key. The job's rules check the values.
    """
    text = _TIMES.sub("x", " ".join(text.split()))
    text = re.sub(r"([0-9]) experts\b", r"\1-experts", _NEXT_SHAPE.sub(r"\1 ", text))
    groups: list[list[str]] = []
    for word in filter(None, (each.strip(",;") for each in text.split())):
        follows_op = bool(groups) and groups[-1][-1].lower() in OPERATIONS
        is_sizes = word[0].isdigit() and not word.endswith("-experts") and not is_function(word)
        if word.lower() in OPERATIONS or (is_sizes and not follows_op) or not groups:
            groups.append([])
        groups[-1].append(word)
    return list(map(_shape, groups))


def _shape(words: list[str]) -> TypedShape:
    text, op = " ".join(words), words[0].lower()
    settings: dict[str, Any] = {"op": op} if op in OPERATIONS else {}
    sizes, *others = words[len(settings) :] or [""]
    try:
        settings["shape"] = _sizes(sizes, settings.get("op", "gemm"))
        for key, value in map(_setting, others):
            if key in settings:
                raise ValueError(f"{key} is given twice; to run several, join them with commas")
            settings[key] = value
    except ValueError as error:
        raise InputError(f"{quoted(text)}: {error}") from None
    return TypedShape(text, settings)


def _sizes(word: str, op: str) -> str:
    """Return the word if it has the operation's sizes. Raises ValueError with what to write."""
    names = OPERATIONS[op].sizes
    if "x" in word and len(parse_shape(word)) >= len(names):
        return word
    given = re.findall("[0-9]+", word.removesuffix("^3")) or ["4096"]
    example = "x".join((given + given[-1:] * 2)[: len(names)])
    raise ValueError(f"a {op} shape is {' x '.join(names)}, in one word such as {example}")


def _setting(word: str) -> tuple[str, Any]:
    """Return the key and the value that one word after a shape's sizes stands for."""
    key, equals, value = word.partition("=")
    if equals:
        if re.search(r"(?<![0-9])[0-9]{1,3},[0-9]{3}(?![0-9])", value):
            raise ValueError(
                f"the comma in {quoted(word)} could mark thousands or part two numbers; "
                "leave it out, or give the shape once for each"
            )
        return key, value.split(",") if "," in value else value
    values = word.split(",")
    if all(types := list(map(_types, values))):
        return "precisions", types
    if all(each.lower() in BACKENDS or is_function(each) for each in values):
        return "backends", values
    for pattern, key in _MARKED.items():
        if match := re.fullmatch(pattern, word, re.I):
            return key, match[1]
    for key in _BARE_KEYS:
        if all(_is_value(key, each) for each in values):
            return key, values
    guess = closest(word.lower(), ["bf16", "fp16", "fp32", "fp64", "fp8", *BACKENDS])
    raise ValueError(
        f"{quoted(word)} is not understood{f' (did you mean {guess}?)' if guess else ''}. "
        "After its sizes, a shape takes transposes such as TN, a precision such as bf16, "
        "and any case setting as KEY=VALUE"
    )


def _types(word: str) -> str | dict[str, str] | None:
    """Return the precision in ``bf16``, ``bf16>fp32`` or ``fp16/fp16``, or None if it is none."""
    # A single letter is a transpose, and b16 is a batch.
    match = re.fullmatch(r"(?!b[0-9]+$)([\w.]{2,})(?:>(\w+))?(?:/(\w+))?", word)
    if not match or not type_name(match[1]):
        return None
    others = {key: name for key, name in (("out", match[2]), ("compute", match[3])) if name}
    return {"a": match[1], **others} if others else match[1]


def _is_value(key: str, word: str) -> bool:
    read = shape_rules()[key].read
    assert read
    try:
        read(word)
    except ValueError:
        return False
    return True
