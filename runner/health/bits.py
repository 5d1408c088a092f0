"""Which GPUs give other output bits than their neighbours, or than the known-good logs."""

from collections.abc import Iterator, Mapping, Sequence

from runner.analysis.grouping import grouped
from runner.analysis.output_bits import (
    Disagreement,
    Pattern,
    computations,
    differences,
    disagreements,
)
from runner.analysis.series import model_of
from runner.health.verdict import Observation
from runner.model.device import DeviceInfo
from runner.model.naming import case_name
from runner.model.rows import Row
from runner.words import abbreviated, counted


def judge_bits(
    rows: Sequence[Row], known_good: Sequence[Row], gpus: Mapping[int, DeviceInfo]
) -> Iterator[Observation]:
    """Yield one observation for each GPU and each way in which its bits stand out."""
    own = set(map(id, rows))
    lone = {id(group[0]) for group in computations(rows).values() if len(group) == 1}
    cases: dict[tuple[int, str, str], list[Row]] = {}
    for found in disagreements(rows, known_good):
        neighbours = [row for row in found.peers if id(row) in own]
        kind, brief = _meaning(found, bool(neighbours), id(found.rows[0]) in lone)
        suspects = found.rows
        if found.pattern is Pattern.SPLIT and len(neighbours) == len(found.peers):
            suspects = [*suspects, *neighbours]  # Nothing says which side is right.
        for row in suspects:
            cases.setdefault((row["device"], kind, brief), []).append(row)
    for (device, kind, brief), odd in cases.items():
        yield Observation(kind, brief, abbreviated(list(map(case_name, odd)), 3), gpus[device])


def _meaning(found: Disagreement, has_neighbours: bool, is_lone: bool) -> tuple[str, str]:
    """Return the kind of observation that a disagreement is, and its brief."""
    if not found.is_fault:
        return (
            "note",
            "gives bitwise different output, which a non-deterministic kernel can explain",
        )
    if is_lone:  # A change of software does this to each GPU of a fleet, one job at a time.
        return (
            "unconfirmed",
            "output differs bitwise from the baseline, with no other GPU to compare",
        )
    if found.pattern is Pattern.VARIES:
        return "bits", "output differs bitwise from call to call"
    if found.pattern is Pattern.ODD:
        others = "the other GPUs" if has_neighbours else "the baseline"
        return "bits", f"output differs bitwise from {others}"
    if has_neighbours:
        return "bits", "outputs differ bitwise from each other"
    # GPUs that agree with each other point to the software, which is the same on many nodes.
    return "unconfirmed", "output differs bitwise from the baseline"


def unjudged_bits(
    rows: Sequence[Row],
    known_good: Sequence[Row],
    conditions: Mapping[str, Row],
    gpus: Mapping[int, DeviceInfo],
) -> Iterator[Observation]:
    """Yield the GPUs whose bits were compared with nothing, or not against the baseline, and why.

    ``conditions`` says what the rows' hashes of their conditions stand for.
    """
    groups, trusted = computations(rows), computations(known_good)
    with_baseline = {id(row) for key in groups.keys() & trusted.keys() for row in groups[key]}
    with_neighbours = {id(row) for group in groups.values() if len(group) > 1 for row in group}
    comparable = {id(row) for group in groups.values() for row in group}
    for device, own in grouped(rows, lambda row: row["device"]).items():
        left = [row for row in own if id(row) not in with_baseline]
        brief = "output not compared bitwise"
        if alone := [row for row in left if id(row) not in with_neighbours]:
            left = alone
            causes = [_cause(left[0], rows, conditions, "other GPU")]
        elif left and known_good:
            brief, causes = f"{brief} with the baseline", []
        else:
            continue
        if known_good:
            causes.append(_cause(left[0], known_good, conditions, "baseline"))
        else:
            causes.append("there is no baseline")
        if id(left[0]) not in comparable:
            causes = ["the job allows atomics, or the result has no hash of its output"]
        if len(left) < len(own):
            brief += f" in {counted(len(left), 'case')}"
        yield Observation("not_judged", brief, ", and ".join(causes), gpus[device])


def _cause(row: Row, others: Sequence[Row], conditions: Mapping[str, Row], whose: str) -> str:
    """Return what sets a result apart from the nearest of ``others``."""
    apart = [
        differences(row, other, conditions)
        for other in others
        if other is not row
        and (other["case_id"], model_of(other)) == (row["case_id"], model_of(row))
    ]
    if not apart:
        return f"no {whose} has the case on this model"
    nearest = min(apart, key=len)
    return f"the {whose} differs in {', '.join(nearest) or 'having no hash of its output'}"
