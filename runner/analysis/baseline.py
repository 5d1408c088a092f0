"""``run --baseline``: measures each suspect again before calling it a regression."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, median
from typing import Any

from runner import stats
from runner.analysis.changes import shared_changes, what_changed, with_causes
from runner.analysis.grouping import grouped
from runner.analysis.names import case_namer
from runner.analysis.nights import recent
from runner.analysis.pairing import Pair, base_levels, pair_up
from runner.analysis.regressions import no_longer_supported, remeasured_line, slow_device_line
from runner.analysis.series import Series
from runner.analysis.store.history import open_history
from runner.errors import InputError
from runner.logs.provenance import host_name
from runner.logs.runs import NOT_CLEARED, UNCONFIRMED
from runner.model.rows import Row
from runner.words import counted

#: Given a device and case indexes, starts a fresh worker and gives each case's time_us, or None.
Remeasure = Callable[[int, list[int]], dict[int, float | None]]
#: Logs an event with these fields.
Record = Callable[..., object]

ROUNDS = 5
#: With fewer good repeats than this, there is no verdict on speed.
_FEWEST_REPEATS = 3
#: How many cases stand for the whole machine when all of it seems slow.
_WITNESSES = 15


@dataclass(slots=True)
class _Case:
    """One of tonight's results, with its history and its repeats so far."""

    row: Row
    base: Series
    level: stats.Level
    repeats_us: list[float | None] = field(default_factory=list)

    @property
    def change(self) -> float:
        return math.log(self.row["time_us"]) - self.level.mean

    @property
    def repeat_changes(self) -> list[float]:
        return [math.log(time_us) - self.level.mean for time_us in self.repeats_us if time_us]


class Baseline:
    """Earlier runs, read before the new one starts."""

    def __init__(self, paths: Sequence[str | Path]) -> None:
        """Read the logs. Raises InputError if they hold no timed result."""
        if all(_is_absent_or_empty(Path(path)) for path in paths):
            raise InputError(
                f"there are no earlier logs in {', '.join(map(str, paths))} yet. "
                "A baseline is a log, or a folder of logs."
            )
        with open_history(paths) as history:
            self._series = history.series(recent(history.nights))
            #: For standard error: damage in the logs and, after a review, what it could not cover.
            self.warnings = list(history.warnings)
        if not any(series.ok for series in self._series):
            raise InputError(
                f"the baseline {', '.join(map(str, paths))} holds no timed result. "
                "Give the logs of earlier runs, or run once without --baseline."
            )

    def review(self, results: list[Row], remeasure: Remeasure, record: Record) -> list[str]:
        """Return a line for each lost case, confirmed regression, and device slow as a whole.

        The evidence goes to ``record``: a ``remeasured`` event for each case that was measured
        again, and a ``baseline_review`` for each device.
        """
        here: Row = {"host": host_name()}
        rows = [row if "host" in row else row | here for row in results]
        tonight = [Series(row, None, {0: row["time_us"] or 0.0}) for row in rows]
        timed = [series for series in tonight if series.ok]
        pairs = [pair for pair in pair_up(self._series, timed) if pair.base]
        if len(pairs) < len(timed):
            self.warnings.append(
                f"{len(timed) - len(pairs)} of {counted(len(timed), 'result')} could not be "
                "compared, since the baseline lacks the case on this device model with the same "
                "fill, cache and timer"
            )
        name, by_index = case_namer(results), {(r["device"], r["case_index"]): r for r in results}

        def noting_doubts(event: str, **fields: Any) -> None:
            record(event, **fields)
            if fields.get("verdict") == UNCONFIRMED:
                row = by_index[fields["device"], fields["case_index"]]
                self.warnings.append(remeasured_line(fields, name(row)))

        lines = list(no_longer_supported(pair_up(self._series, tonight)))
        for device, cases in grouped(_cases(pairs), lambda case: case.row["device"]).items():
            lines += _review_device(device, cases, name, remeasure, noting_doubts)
        return lines


def _is_absent_or_empty(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.glob("*")))


def _cases(pairs: list[Pair]) -> list[_Case]:
    return [
        _Case(pair.new.row, pair.base, stats.with_cautious_noise(level))
        for pair, level in zip(pairs, base_levels(pairs), strict=True)
        if pair.base
    ]


def _review_device(
    device: int,
    cases: list[_Case],
    name: Callable[[Row], str],
    remeasure: Remeasure,
    record: Record,
) -> list[str]:
    """Measure a device's suspects again, record the evidence, and return a line for each fault."""
    changes = [case.change for case in cases]
    seems_slow = _is_slow_as_a_whole(changes)
    # In a small job most cases can regress at once, and then each should be named.
    if seems_slow and len(cases) >= stats.FEWEST_FOR_COMMON_SHIFT:
        excused = median(changes)
    else:
        excused = stats.common_shift(changes)
    suspects = [case for case in cases if stats.is_suspect(case.change - excused, case.level)]
    witnesses = cases[:: math.ceil(len(cases) / _WITNESSES)] if seems_slow else []
    again = {case.row["case_index"]: case for case in witnesses + suspects}
    if again:
        for _ in range(ROUNDS):
            times_us = remeasure(device, sorted(again))
            for index, case in again.items():
                case.repeats_us.append(times_us.get(index))

    seen = [median(c.repeat_changes) for c in witnesses if len(c.repeat_changes) >= _FEWEST_REPEATS]
    slow = _is_slow_as_a_whole(seen)
    lines = []
    if slow:
        causes = shared_changes([what_changed(case.base.row, case.row) for case in witnesses])
        text = slow_device_line(device, math.exp(median(seen)))
        lines.append(with_causes(text, sorted(causes, key=str)))
    if excused and seen:
        excused = median(seen)
    suspected = {case.row["case_index"] for case in suspects}
    for index, case in sorted(again.items()):
        verdict = _verdict(case, excused) if index in suspected else "witness"
        event = _evidence(case) | {"verdict": verdict}
        record("remeasured", **event)
        if verdict in NOT_CLEARED:
            lines.append(remeasured_line(event, name(case.row)))
    record(
        "baseline_review",
        device=device,
        compared=len(cases),
        suspects=len(suspects),
        median_ratio=math.exp(median(changes)),
        machine_wide=slow,
        findings=len(lines),
    )
    return lines


def _is_slow_as_a_whole(changes: list[float]) -> bool:
    return stats.is_machine_wide(changes) and median(changes) > 0


def _verdict(case: _Case, excused: float) -> str:
    if len(case.repeat_changes) < _FEWEST_REPEATS:
        return "not_repeatable"
    if stats.is_confirmed(case.repeat_changes, excused, case.level):
        return "regression"
    # Against a baseline with no noise at all, these repeats would have counted.
    is_repeated = stats.is_confirmed(case.repeat_changes, excused, case.level._replace(noise=0.0))
    return UNCONFIRMED if is_repeated else "cleared"


def _evidence(case: _Case) -> Row:
    """Return the fields of a ``remeasured`` event, but for its verdict."""
    changes = case.repeat_changes
    return {
        **{key: case.row[key] for key in ("device", "case_index", "case_id")},
        "first_time_us": case.row["time_us"],
        "repeats_us": case.repeats_us,
        "baseline_time_us": math.exp(case.level.mean),
        "baseline_nights": case.level.nights,
        "baseline_noise": case.level.noise,
        "ratio": math.exp(fmean(changes)) if changes else None,
        "changes": [str(change) for change in what_changed(case.base.row, case.row)],
    }
