"""Says which problems of two sides are compared with each other."""

from collections.abc import Sequence
from functools import cache

from runner.analysis.grouping import grouped
from runner.analysis.names import case_namer
from runner.analysis.series import Series
from runner.errors import InputError
from runner.model.keys import PROBLEM_KEYS
from runner.model.precision import TYPES, portable
from runner.model.problem import TYPE_KEYS
from runner.model.rows import Row

#: The settings in which the two sides' problems may differ, each with the keys that follow from it.
ACROSS = {
    "precision": (*TYPE_KEYS, "scaling"),
    "scaling": ("precision",),
    "op": ("experts", "routing", "group_sizes", "ragged"),
    "experts": ("group_sizes",),
    "routing": ("group_sizes",),
}
_FOLLOWING_N = ("ldb", "stride_b", "stride_c", "stride_d", "group_sizes", "routing")


def by_counterpart(side: Sequence[Series], between_key: str | None) -> dict[object, list[Series]]:
    """Return a side's series under keys that their counterparts on the other side share.

    That is the problem, or all of it but the setting that divides the sides. Raises InputError if
    two of the side's problems then share a key, since the faster would stand for both.
    """
    if between_key not in ACROSS:
        return grouped(side, lambda series: series.row["problem_id"])
    assert between_key
    found = grouped(side, lambda series: counterpart_of(series.row, between_key))
    for members in found.values():
        rows = list({series.row["problem_id"]: series.row for series in members}.values())
        if len(rows) > 1:
            first, second = map(case_namer(rows), rows[:2])
            raise InputError(
                f"--between {between_key}: {first} and {second} have the same {between_key}, and "
                "would both be compared with the same problem. Leave one out with --where."
            )
    return found


def counterpart_of(row: Row, differing: str) -> object:
    """Return what a result's problem shares with those that differ from it in only this setting."""
    return _values(row, _shared_keys(differing))


@cache
def _shared_keys(differing: str) -> list[str]:
    following = _FOLLOWING_N if differing == "n" else ACROSS[differing]
    return [key for key in PROBLEM_KEYS if key not in ("problem_id", differing, *following)]


def _values(row: Row, keys: Sequence[str]) -> tuple[str, ...]:
    """Return the keys' values as text. As in ``problem_id``, a type has no FP8 family."""
    return tuple(
        portable(row[key]) if key in TYPE_KEYS and row.get(key) in TYPES else str(row.get(key))
        for key in keys
    )
