"""Filters and sorts rows by their keys, for ``--where`` and ``--sort``."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from runner.analysis.names import natural
from runner.errors import InputError
from runner.model.keys import KEY_TYPES, LATER_DEFAULTS, KeyType, keys_of_type
from runner.model.rows import Row
from runner.model.workloads import STEP_SETTINGS, step_settings, uses_in
from runner.words import abbreviated, closest

_NUMERIC = keys_of_type(KeyType.WHOLE, KeyType.NUMBER, KeyType.WHOLE_LIST)
_NUMERIC += tuple(key for key, kind in STEP_SETTINGS.items() if kind is int)
KEYS = tuple(key for key, kind in KEY_TYPES.items() if kind is not KeyType.NUMBER_LIST)
_OTHER_NAMES = {"workspace": "workspace_bytes", "time": "time_us", "type": "precision"}
#: A tag is written ``tag.NAME`` or, as in the job file, ``tags.NAME``.
_TAG = re.compile(r"tags?\.(.+)", re.IGNORECASE)
_CONDITION = re.compile(r"\s*(\w+(?:\.[^<>=!~]*?)?)\s*(<=|>=|!=|==|=|<|>|~)\s*(.*?)\s*", re.DOTALL)
_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "~": operator.contains,
}


@dataclass(frozen=True, slots=True)
class Condition:
    """One ``--where``."""

    key: str
    relation: str
    #: Numbers for a numeric key, otherwise text in lower case. None stands for null.
    values: tuple[Any, ...]

    @property
    def is_on_tag(self) -> bool:
        """Whether it is about a run's tags, so that it holds for ``tag_row`` and for no result."""
        return self.key.startswith("tag.")

    def holds(self, row: Row) -> bool:
        """Return whether the row meets it. A key that holds a list needs one item that does."""
        value = row.get(self.key, LATER_DEFAULTS.get(self.key))
        if self.key == "workload":  # A case may be in several.
            value = [use.workload for use in uses_in(row)]
        elif self.key == "label" and row.get("workload_labels"):
            value = [value, *row["workload_labels"]]
        elif self.key in STEP_SETTINGS:
            value = [step_settings(use.workload).get(self.key) for use in uses_in(row)]
        items = value if isinstance(value, list | tuple) else [value]
        if self.key not in _NUMERIC:
            items = [None if item is None else str(item).lower() for item in items]
        if self.relation in ("=", "==", "!="):
            is_equal = any(item in self.values for item in items)
            return not is_equal if self.relation == "!=" else is_equal
        test = _TESTS[self.relation]
        if self.is_on_tag and self.relation != "~":  # So that 6.10 comes after 6.9.
            return items[0] is not None and test(natural(items[0]), natural(self.values[0]))
        return any(item is not None and test(item, self.values[0]) for item in items)


def parse_condition(text: str) -> Condition:
    """Read ``m>=4096``, ``precision=bf16,fp8`` (either) or ``label~qkv`` (contains)."""
    match = _CONDITION.fullmatch(text)
    if not match:
        raise InputError(
            f"cannot read the condition {text!r}. Write a key, one of = != < <= > >= ~ and a "
            "value, in quotes for the shell: 'm>=4096', precision=bf16,fp8"
        )
    key, relation, value = known_key(match[1]), match[2], match[3]
    if relation == "~" and key in _NUMERIC:
        raise InputError(f"{text!r}: ~ searches text, and {key} is a number. Use = < or >.")
    if relation in ("=", "==", "!="):
        words = [word.strip() for word in value.split(",")]
        if key in _NUMERIC and re.fullmatch(r"\d{1,3}(,0\d\d)+", value):
            raise InputError(f"{text!r}: a comma separates values. Write {value.replace(',', '')}.")
        values = [None if word == "null" else value_of(key, word) for word in words]
        # A label may itself hold a comma.
        return Condition(key, relation, (*values, value.lower()))
    return Condition(key, relation, (value_of(key, value),))


def value_of(key: str, word: str) -> float | str:
    """Return a user's word as the key holds it: a number, a type's own name, or lower case."""
    from runner.jobs.spelling import parse_size, type_name

    if key not in _NUMERIC:
        names_type = key == "precision" or (key in KEYS and key.endswith("_type"))
        return (names_type and type_name(word)) or word.lower()
    try:
        return parse_size(word) if key.endswith("_bytes") else float(word)
    except ValueError:
        raise InputError(f"{key} is a number, and {word!r} is not one.") from None


def known_key(key: str) -> str:
    """Return the key of a result that the user means. Raises InputError if there is none."""
    if tag := _TAG.fullmatch(key):
        return f"tag.{tag[1].lower()}"
    key = _OTHER_NAMES.get(key.lower(), key.lower())
    if key in KEYS or key in STEP_SETTINGS:
        return key
    close = closest(key, KEYS)
    advice = f"Did you mean {close}?" if close else "`show --format csv` lists the keys."
    if not close:
        advice += f" For a tag of the job, write tag.{key}."
    raise InputError(f"results have no key {key!r}. {advice}")


def tag_row(tags: Mapping[str, str]) -> Row:
    """Return a run's tags under the keys by which conditions know them."""
    return {f"tag.{name.lower()}": value for name, value in tags.items()}


def tags_match(tags: Mapping[str, str], conditions: Sequence[Condition]) -> bool:
    """Return whether a run's tags meet those of the conditions that are on tags."""
    return all(each.holds(tag_row(tags)) for each in conditions if each.is_on_tag)


def matching(
    rows: Iterable[Row], conditions: Sequence[Condition], tags: Mapping[str, str]
) -> list[Row]:
    """Return those of one run's results that meet every condition, given the run's tags."""
    if not tags_match(tags, conditions):
        return []
    on_rows = [condition for condition in conditions if not condition.is_on_tag]
    return [row for row in rows if all(condition.holds(row) for condition in on_rows)]


def parse_order(texts: Iterable[str]) -> list[tuple[str, bool]]:
    """Return each key of ``precision,-tflops``, and whether it descends."""
    words = [word.strip() for text in texts for word in text.split(",")]
    order = [(known_key(word.lstrip("+-")), word.startswith("-")) for word in words]
    for key, _ in order:
        if key not in KEYS:
            raise InputError(
                f"--sort cannot use {key}, which is not a key of a single result. Filter by it "
                "with --where."
            )
    return order


def in_order(rows: Sequence[Row], order: Sequence[tuple[str, bool]]) -> list[Row]:
    """Return the rows sorted. Those without a value go last, whichever the direction."""
    ordered = list(rows)
    for key, descending in reversed(order):
        kind: Callable[[Any], Any] = float if key in _NUMERIC else str
        if KEY_TYPES[key] is KeyType.WHOLE_LIST:
            kind = tuple
        known = [row for row in ordered if row.get(key) is not None]
        known.sort(key=lambda row: kind(row[key]), reverse=descending)
        ordered = known + [row for row in ordered if row.get(key) is None]
    return ordered


def key_of(between: str) -> str:
    """Return the key that a ``--between`` is about."""
    return known_key(between.partition("=")[0].strip())


def alternatives(text: str, rows: Sequence[Row]) -> list[Condition]:
    """Return the two conditions of ``backend=rocblas,hipblaslt``, or of a key with two values."""
    key, listed = key_of(text), text.partition("=")[2]
    present = list(dict.fromkeys(str(row.get(key)) for row in rows if row.get(key) is not None))
    words = [word.strip() for word in listed.split(",")] if listed else present
    choices = [Condition(key, "=", (value_of(key, word),)) for word in words]
    if len(choices) != 2 or not all(any(map(choice.holds, rows)) for choice in choices):
        raise InputError(
            f"--between needs two values of {key}, as in {key}=A,B. "
            f"These results have: {abbreviated(present) or 'none'}."
        )
    return choices
