"""Matches a layer's weights against the lists of modules in a quantisation config."""

import fnmatch
import re
from collections.abc import Iterable, Iterator
from typing import Any

from runner.jobs.llm.files import ModelError
from runner.words import quoted

#: What stands before a layer's number, in models of text alone and in those with images.
_PREFIXES = (
    *("model.layers", "language_model.model.layers", "model.language_model.layers"),
    "transformer.h",
)
_MOST_PATTERNS = 1000
_LONGEST_PATTERN = 1000
_MOST_WILDCARDS = 6
#: A repeated group can take a regular expression years to fail.
_REPEATED_GROUP = re.compile(r"\)[*+{]")


def full_names(layer: int, modules: Iterable[str]) -> list[str]:
    """Return every name that a checkpoint may have for these modules of a layer."""
    return [f"{prefix}.{layer}.{module}" for prefix in _PREFIXES for module in modules]


class ModuleList:
    """Names, globs, and regular expressions after ``re:``. A block stands for all that is in it."""

    def __init__(self, entries: Any, key: str) -> None:
        if not isinstance(entries, list) or not all(isinstance(each, str) for each in entries):
            raise ModelError(f"{key} is {quoted(entries)}, not a list of modules")
        self._names, self._expressions, globs = set(), [], []
        distinct = dict.fromkeys(entries)
        if sum("*" in each or each.startswith("re:") for each in distinct) > _MOST_PATTERNS:
            raise ModelError(f"{key} has over {_MOST_PATTERNS:,} patterns, which is the limit")
        for entry in distinct:
            if entry.startswith("re:"):
                self._expressions.append(_expression(entry.removeprefix("re:"), key))
            elif "*" in entry and len(entry) <= _LONGEST_PATTERN:
                globs += [fnmatch.translate(entry), fnmatch.translate(f"{entry}.*")]
            else:
                self._names.add(entry)
        if globs:
            self._expressions.append(re.compile("|".join(globs)))

    def has_any(self, names: Iterable[str]) -> bool:
        """Return whether the list covers one of these modules."""
        for name in names:
            if not self._names.isdisjoint(stretches_of(name)):
                return True
            if any(expression.match(name) for expression in self._expressions):
                return True
        return False


def stretches_of(name: str) -> Iterator[str]:
    """Yield each run of a dotted name's parts, since lists have ``mlp.gate`` or ``self_attn``."""
    parts = name.split(".")
    for first in range(len(parts)):
        for end in range(len(parts), first, -1):
            yield ".".join(parts[first:end])


def _expression(text: str, key: str) -> re.Pattern[str]:
    text = re.sub(r"(\.\*)+", ".*", text)
    wildcards = len(re.findall(r"[*+{]", text))
    if len(text) > _LONGEST_PATTERN or wildcards > _MOST_WILDCARDS or _REPEATED_GROUP.search(text):
        raise ModelError(f"{key} has the pattern {quoted(text)}, which is too complex to match")
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ModelError(f"{key} has the faulty pattern {quoted(text)} ({error})") from None
