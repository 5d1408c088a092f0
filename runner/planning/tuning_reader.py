"""Reads a tuning table, and checks it against schemas/tuning.schema.json.

jsonschema would take seconds over libCEED's 13,000 rows, so the few keywords that the schema
uses for a value are applied here. The tests hold the two to the same verdicts.
"""

import json
import sys
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

from runner import __version__
from runner.bundled import bundled
from runner.errors import InputError
from runner.model.backends import BACKENDS
from runner.model.rows import problem_from_row
from runner.model.tuning import Advice, BlockRow, SplitRow, Tried, TunedRow, TuningTable
from runner.text import read_text

TUNING_FORMAT = 1
LIMIT_BYTES = 256 * 2**20
_LARGEST = sys.float_info.max

# For each type that json gives, the schema's types that it satisfies.
_JSON_TYPES = {
    int: ("integer", "number"),
    float: ("number",),
    str: ("string",),
    bool: ("boolean",),
    dict: ("object",),
    list: ("array",),
    type(None): ("null",),
}
_TUNED_KEYS = [field.name for field in fields(TunedRow) if field.name != "problem"]
_MEND = "Restore the file from a copy, or make it again with tune or import."
_WHAT_IT_IS = (
    "A tuning table is the JSON that tune writes; import -o table.json converts other files."
)
_NO_TABLE = f"not a tuning table. {_WHAT_IT_IS}"


def read_tuning_table(path: Path) -> TuningTable:
    """Return the table in a file. Keys that this release does not know are ignored.

    Raises InputError, naming the row and the key of the first fault.
    """
    path = Path(path)
    data = _parsed(path)
    rows: dict[str, list[Any]] = {}
    for section, build in (("tuned", _tuned_row), ("splits", SplitRow), ("blocks", BlockRow)):
        items = data.get(section, [])
        if not isinstance(items, list):
            raise InputError(f"{path}: {section} should be a list of rows. {_MEND}")
        rows[section] = []
        for number, item in enumerate(items, 1):
            try:
                rows[section].append(build(**_checked(item, _schemas()[section])))
            except InputError as error:
                raise InputError(f"{path}: row {number} of {section}: {error}. {_MEND}") from error
    return TuningTable(
        tuple(rows["tuned"]), tuple(rows["splits"]), tuple(rows["blocks"]), path.name
    )


def _parsed(path: Path) -> dict[str, Any]:
    """Return the file's JSON, if it is a tuning table of a format that this release reads."""
    text = read_text(path, LIMIT_BYTES)
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        if not text.strip():
            raise InputError(f"{path} is empty. {_WHAT_IT_IS}") from error
        what = _NO_TABLE
        if text.lstrip().startswith("{") and error.msg != "Extra data":  # A log has extra data.
            what = f"the table is damaged or cut short ({error.msg}). {_MEND}"
        raise InputError(f"{path}:{error.lineno}:{error.colno}: {what}") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: {_NO_TABLE}") from error
    if not isinstance(data, dict) or "format" not in data or "event" in data:
        raise InputError(f"{path}: {_NO_TABLE}")
    found = data["format"]
    if type(found) in (int, float) and found > TUNING_FORMAT:
        raise InputError(
            f"{path} is a tuning table of format {_shown(found)}, and gemm-runner {__version__} "
            f"reads up to format {TUNING_FORMAT}. Upgrade gemm-runner to use it."
        )
    if not data.keys() & _schemas().keys():
        raise InputError(f"{path}: {_NO_TABLE}")
    if found is True or found != TUNING_FORMAT:
        raise InputError(f"{path}: format is {_shown(found)}, but should be the number 1. {_MEND}")
    return dict(data)


@cache
def _schemas() -> dict[str, Any]:
    """Return the schema of one row, by the name of its section."""
    sections = json.loads(bundled("schemas/tuning.schema.json").read_bytes())["properties"]
    # Whatever backend can be tuned must also be read back.
    sections["tuned"]["items"]["properties"]["backend"]["enum"] = list(BACKENDS)
    return {name: section["items"] for name, section in sections.items() if "items" in section}


def _checked(item: Any, schema: dict[str, Any]) -> dict[str, Any]:
    """Return the keys of an object that the schema knows, with their values checked."""
    if not isinstance(item, dict):
        raise InputError(f"expected an object, found {_shown(item)}")
    for key in schema["required"]:
        if key not in item:
            raise InputError(f"{key} is missing")
    rules = schema["properties"]
    return {key: _value(key, value, rules[key]) for key, value in item.items() if key in rules}


def _value(key: str, value: Any, rule: dict[str, Any]) -> Any:
    """Return a value as a row holds it. Raises InputError if it breaks the schema's rule."""
    if type(value) is int and "maximum" in rule and rule["minimum"] <= value <= rule["maximum"]:
        return value  # The quick way for sizes, which most values are.
    if "enum" in rule:
        if value in rule["enum"]:
            return value
        choices = ", ".join(str(choice) for choice in rule["enum"] if choice is not None)
        raise InputError(f"{key} is {_shown(value)}, but should be one of {choices}")
    allowed = rule["type"] if isinstance(rule["type"], list) else [rule["type"]]
    if type(value) is float and "integer" in allowed and value.is_integer():
        value = int(value)
    kinds = _JSON_TYPES[type(value)]
    if kinds[0] not in allowed and kinds[-1] not in allowed:
        raise InputError(f"{key} is {_shown(value)}, but its type should be {' or '.join(allowed)}")
    if kinds[-1] == "number":
        low, high = rule.get("minimum", -_LARGEST), rule.get("maximum", _LARGEST)
        if not low <= value <= high:
            bound = f"at least {low}" if "minimum" in rule and value < low else "in range"
            raise InputError(f"{key} is {_shown(value)}, but should be {bound}")
    if type(value) is list:
        return tuple(_value(f"an entry of {key}", each, rule["items"]) for each in value)
    try:
        return _checked(value, rule) if type(value) is dict else value
    except InputError as error:
        raise InputError(f"in {key}, {error}") from error


def _shown(value: Any) -> str:
    """Return a value for a message, spelt as JSON so that text and numbers can be told apart."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    text = json.dumps(value)
    return text if len(text) <= 40 else f"{text[:40]}..."


def _tuned_row(**row: Any) -> TunedRow:
    """Return the row that these checked keys describe."""
    own: dict[str, Any] = {"arch": None, "library": None}
    own |= {key: row[key] for key in _TUNED_KEYS if key in row}
    if advice := own.get("advice"):
        own["advice"] = Advice(**advice)
    own["tried"] = tuple(Tried(**each) for each in own.get("tried", ()))
    return TunedRow(problem=problem_from_row(row), **own)
