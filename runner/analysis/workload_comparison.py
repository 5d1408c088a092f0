"""Reads the sides of ``compare --by`` from logs, and says what their totals come to."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.analysis.findings import Finding, Gap, closing_keys, exit_code, failed_results
from runner.analysis.grouping import grouped
from runner.analysis.names import model_name, natural, speed_against, time_name
from runner.analysis.newest_uses import newest_uses
from runner.analysis.pairing import unknown_method_notes
from runner.analysis.select import Condition, key_of, value_of
from runner.analysis.side_by_side import Line, Side, SideBySide, side_by_side
from runner.analysis.total_lines import untimed_text
from runner.analysis.totals import keys_apart
from runner.analysis.workload_rows import SETTING_NAMES, measured_on, text_of
from runner.errors import ExitCode, InputError
from runner.logs.runs import gather
from runner.model.outcomes import is_hold
from runner.model.rows import Row
from runner.model.workloads import STEP_SETTINGS, settings_in
from runner.words import abbreviated

_MOST_SIDES = 16


@dataclass(frozen=True, slots=True)
class WorkloadComparison:
    """Totals side by side. A difference is no regression, but a failure on any side counts."""

    table: SideBySide
    findings: list[Finding]
    gaps: list[Gap]
    warnings: list[str]

    @property
    def exit_code(self) -> ExitCode:
        return exit_code(self.findings, self.gaps)

    @property
    def summary(self) -> Row:
        closing = closing_keys(self.findings, self.gaps, self.warnings)
        return {"mode": "workloads", "sides": self.table.names, **closing}


def compare_workloads(
    paths: Sequence[Path], keys: Sequence[str], where: Sequence[Condition], between: str | None
) -> WorkloadComparison:
    """Set logs side by side. Each path is a side, or several if it has several models of device.

    ``between`` is a key, perhaps with its values, that divides each path's results further.
    """
    key = key_of(between) if between else None
    found: list[tuple[Path, list[Row]]] = []
    gaps, warnings = [], []
    for path in dict.fromkeys(paths):
        gathered = gather([path], lambda log: log.results)
        newest = newest_uses(gathered, where, keys_apart([key] if key else []))
        gaps += newest.gaps
        warnings += [*gathered.warnings, *(f"{path}: {note}" for note in newest.notes)]
        if not newest.rows:
            gaps.append(Gap(f"{path} has no result to compare"))
        places = grouped(newest.rows, measured_on)
        found += [(path, uses) for uses in places.values()]
    sides = _named_sides(found, between, key)
    if not 2 <= len(sides) <= _MOST_SIDES:
        raise InputError(
            f"--by compares 2 to {_MOST_SIDES} sets of results, and these logs make {len(sides)}. "
            "Give a log for each machine, or run a list of precisions and add --between "
            "precision. For the totals of one, use show --by."
        )
    table = side_by_side(sides, keys, key)
    if not any(cell.ratio for line in table.lines for cell in line.cells[1:]):
        gaps.append(
            Gap(
                "the first set of results shares no workload with the others, or was timed "
                "differently"
            )
        )
    timed = [row for side in sides for row in side.uses if row["status"] == "ok"]
    warnings += unknown_method_notes(timed)
    results = {
        (row["run_id"], row.get("device"), row["case_id"], row.get("variant")): row
        for side in sides
        for row in side.uses
    }
    return WorkloadComparison(table, failed_results(results.values()), gaps, warnings)


def _by_setting(uses: list[Row], key: str) -> dict[str, list[Row]]:
    """Return the uses by their value of a key. No workload is cut, but by a key such as host."""

    def own(row: Row) -> str:
        return "default" if row.get(key) is None else text_of(key, row[key])

    if keys_apart([key]):
        return grouped(uses, own)
    values = {}
    for name, members in grouped(uses, lambda row: row["workload"]).items():
        first, *others = set(map(own, members))
        # The workload's name wins, since the logits of an FP8 model may be in bf16.
        values[name] = settings_in(name).get(
            SETTING_NAMES.get(key, key), "mixed" if others else first
        )
    return grouped(uses, lambda row: values[row["workload"]])


def _named_sides(
    found: list[tuple[Path, list[Row]]], between: str | None, key: str | None
) -> list[Side]:
    """Return the sides, each named by the least that tells it from the others."""
    titled = [(path, "", uses) for path, uses in found]
    if between and key:
        titled = _divided(found, between, key)
    describers: list[Callable[[Path, Row], str]] = [
        lambda path, row: model_name(row),
        lambda path, row: row.get("variant") or "",
        lambda path, row: "sustained" if is_hold(row) else "",
        lambda path, row: path.name,
        lambda path, row: str(path.parent),
    ]
    names = [value for _, value, _ in titled]
    for describe in describers:
        words = [describe(path, uses[0]) for path, _, uses in titled]
        longer = [f"{word} {name}".strip() for word, name in zip(words, names, strict=True)]
        if len(set(longer)) > len(set(names)):
            names = longer
    return [Side(name, uses) for name, (_, _, uses) in zip(names, titled, strict=True)]


def _divided(
    found: list[tuple[Path, list[Row]]], between: str, key: str
) -> list[tuple[Path, str, list[Row]]]:
    """Return each path's uses by their value of the key, in the order that the user gave."""
    parts = [
        (path, value, members)
        for path, uses in found
        for value, members in _by_setting(uses, key).items()
    ]
    present = list(dict.fromkeys(value for _, value, _ in parts))
    listed = between.partition("=")[2]
    if not listed:
        return sorted(parts, key=lambda part: natural(part[1])) if key in STEP_SETTINGS else parts
    chosen = []
    for word in map(str.strip, listed.split(",")):
        value = value_of(key, word)
        wanted = text_of(key, int(value) if isinstance(value, float) else value).lower()
        if wanted not in map(str.lower, present):
            raise InputError(
                f"--between: no workload has {key} {word}. They have {abbreviated(present)}."
            )
        chosen += [part for part in parts if part[1].lower() == wanted]
    return chosen


def shortfalls(table: SideBySide) -> Iterator[str]:
    """Yield a line for each side that lacks a time, and one if a ratio covers only some GEMMs."""
    for place, name in enumerate(table.names):
        costs = (cost for line in table.lines for cost in line.cells[place].costs)
        if untimed := [cost for cost in costs if not cost.is_timed]:
            yield f"INCOMPLETE: {name} has {untimed_text(untimed)}."
    if any(
        cell.ratio and cell.compared_share != 1 for line in table.lines for cell in line.cells[1:]
    ):
        yield (
            "A ratio marked * covers only the GEMMs that were timed, in the same way, in both "
            "columns."
        )


def pair_line(line: Line, base: str, new: str) -> str:
    """Return one workload of a comparison of two sides, as a sentence."""
    old, own = line.cells
    if not (own.ratio and old.total_us and own.total_us):
        return f"{line.keys['workload']}: {base} and {new} have no timed GEMM in common."
    text = f"{line.keys['workload']}: {new} is {speed_against(own.ratio)} {base}"
    if line.is_like_for_like:
        return f"{text} ({time_name(own.total_us)} against {time_name(old.total_us)})."
    return f"{text}, counting only the GEMMs that both ran."
