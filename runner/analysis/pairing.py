"""Finds, for a new result, the earlier results that it may be compared with."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from runner import stats
from runner.analysis.grouping import grouped
from runner.analysis.nights import HISTORY_NIGHTS
from runner.analysis.series import BUS_KEY, Series, alike, case_of, merged, model_of
from runner.model.keys import METHOD_KEYS
from runner.model.outcomes import is_hold
from runner.model.rows import Row


@dataclass(frozen=True, slots=True)
class Pair:
    """A new result, and the earlier ones that it may be compared with."""

    new: Series
    #: The base's series for this case, whatever their status or timer. Empty for a new case.
    candidates: list[Series]
    #: ``uuid``, ``host`` or ``model``. Two medians over one model's devices pair by ``pool``.
    device_paired_by: str | None
    #: The candidates that passed and were measured as ``new`` was, as one series.
    base: Series | None


def method_difference(old: Row, new: Row) -> str | None:
    """Return how the data, the cache or the timer is known to differ. None if they do not."""
    differences = [
        f"{key} {old[key]} against {new[key]}"
        for key in METHOD_KEYS
        if old.get(key) and new.get(key) and old[key] != new[key]
        if key != "timer" or not _timers_agree(old, new)
    ]
    return ", ".join(differences) or None


def _timers_agree(old: Row, new: Row) -> bool:
    """Return whether two timers differ only because a CPU has none but the host's."""
    mixed = (old.get("arch") == "cpu") != (new.get("arch") == "cpu")
    return mixed and is_hold(old) == is_hold(new)


def unknown_method_notes(rows: Sequence[Row]) -> list[str]:
    """Return a warning if some of the rows lack a key of the method."""
    unknown = [key for key in METHOD_KEYS if any(not row.get(key) for row in rows)]
    if not unknown:
        return []
    return [
        f"some results, such as imported ones, do not record their {', '.join(unknown)}, so a "
        "difference in time may come from how they were measured"
    ]


def pair_up(base: Sequence[Series], new: Sequence[Series]) -> list[Pair]:
    """Return a pair for each new series. Cases pair by ``case_id``, the rest by ``problem_id``."""
    by_case = grouped(base, lambda series: case_of(series.row))
    asked = {case_of(series.row) for series in new}
    left = (series for series in base if case_of(series.row) not in asked)
    by_problem = grouped(left, lambda series: series.row["problem_id"])
    finders = {("case", key): _Devices(members) for key, members in by_case.items()}
    finders |= {("problem", key): _Devices(members) for key, members in by_problem.items()}
    medians: dict[tuple[Series, ...], Series] = {}
    pairs = []
    for series in new:
        row = series.row
        how = None
        candidates: list[Series] = []
        for key in (("case", case_of(row)), ("problem", row["problem_id"])):
            if not candidates and key in finders:
                how, candidates = finders[key].find(series)
        if series.has_rival:  # Another job may run the same case with other variables or tuning.
            candidates = [each for each in candidates if each.job == series.job] or candidates
        closest = _closest_case(candidates, row)
        usable = tuple(c for c in closest if c.ok and not method_difference(c.row, row))
        if usable and usable not in medians:
            medians[usable] = merged(usable)
        if usable and _stands_for_any_case(series):
            closest = [each for each in candidates if each.ok and each not in closest] + closest
        pairs.append(Pair(series, closest, how, medians.get(usable)))
    return pairs


def _stands_for_any_case(series: Series) -> bool:
    """Return whether a result says only what was computed, as one from a profiler trace does.

    It is compared with the fastest way to run its problem, and the other ways are not missing.
    """
    return series.has_flag("imported") and series.row.get("backend") is None


class _Devices:
    """One case's series, by the device that they ran on."""

    def __init__(self, members: list[Series]) -> None:
        self._index: dict[tuple[object, ...], list[Series]] = {}
        for member in members:
            for key in self._keys(member):
                self._index.setdefault(key, []).append(member)

    @staticmethod
    def _keys(series: Series) -> Iterator[tuple[object, ...]]:
        """Yield the keys that identify its device in other logs, the most reliable first."""
        row = series.row
        if series.pooled_devices:
            yield "pool", *model_of(row)
        if row.get("device_uuid"):
            # Partitions may share one UUID, and so may virtual machines.
            if row.get(BUS_KEY):
                yield "uuid", row["device_uuid"], row.get("host"), "bus", row[BUS_KEY]
            yield "uuid", row["device_uuid"], row.get("host"), row.get("device")
            yield "uuid", row["device_uuid"], row.get("host")
            yield "uuid", row["device_uuid"]
        if row.get("host"):
            yield "host", row["host"], row.get("device")
        yield ("model",)

    def find(self, series: Series) -> tuple[str | None, list[Series]]:
        """Return how the closest device was found, and its series."""
        arch, name, units = model_of(series.row)
        for key in self._keys(series):
            # A card's name depends on the installed software, so its UUID outranks that.
            model = arch, None if key[0] == "uuid" else name, units
            if found := [s for s in self._index.get(key, ()) if alike(model_of(s.row), model)]:
                return str(key[0]), found
        return None, []


def _closest_case(candidates: list[Series], row: Row) -> list[Series]:
    """Return the series of the one case that is most like ``row``. Ties go to the fastest."""
    if len(candidates) < 2:
        return candidates

    def distance(series: Series) -> tuple[object, ...]:
        old = series.row
        unlike = (old.get(key) != row.get(key) for key in ("variant", "backend", "workspace_bytes"))
        return bool(method_difference(old, row)), *unlike, not series.ok, old.get("time_us") or 0

    best = case_of(min(candidates, key=distance).row)
    return [series for series in candidates if case_of(series.row) == best]


def base_levels(pairs: Sequence[Pair]) -> list[stats.Level]:
    """Return the level of each pair's base over its newest nights. Every pair must have one."""
    histories = [
        [math.log(time_us) for time_us in list(pair.base.times_us.values())[-HISTORY_NIGHTS:]]
        for pair in pairs
        if pair.base
    ]
    levels = []
    for pair, level in zip(pairs, stats.levels(histories), strict=True):
        if level.noise and pair.device_paired_by == "model":
            level = level._replace(noise=math.hypot(level.noise, stats.DEVICE_NOISE))
        levels.append(level)
    return levels
