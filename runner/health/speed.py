"""Whether a GPU is slower than its neighbours, or than the known-good logs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from runner import stats
from runner.analysis.changes import shared_changes, what_changed, with_causes
from runner.analysis.grouping import grouped
from runner.analysis.names import slower_by
from runner.analysis.pairing import base_levels, pair_up
from runner.analysis.series import Series, model_of, peer_key
from runner.model.naming import case_name
from runner.model.rows import Row
from runner.words import counted

NEIGHBOURS, BASELINE, FLOOR = "the other GPUs", "the baseline", "its floor"


@dataclass(frozen=True, slots=True)
class Held:
    """One result, compared with healthy ones."""

    row: Row
    #: One of the healthy results.
    reference: Row
    #: The logarithm of its time over theirs.
    change: float
    #: The change that counts if the GPU's cases share it, and the one that counts by itself.
    limit: float
    lone_limit: float


@dataclass(frozen=True, slots=True)
class Slow:
    """A GPU that was slow in one round of measuring."""

    device: int
    #: ``NEIGHBOURS``, ``BASELINE`` or ``FLOOR``.
    against: str
    brief: str
    detail: str
    #: Whether another version of the library may be the cause.
    other_library: bool = False


@dataclass(frozen=True, slots=True)
class Apart:
    """A result whose time says nothing, since it had another backend or timer than is usual."""

    row: Row
    #: A result of the same case that ran in the other way, and ``NEIGHBOURS`` or ``BASELINE``.
    reference: Row
    against: str

    def __str__(self) -> str:
        ours, theirs = (" and ".join(map(str, _way(row))) for row in (self.row, self.reference))
        return f"{case_name(self.row)} ran with {ours}, against {theirs} for {self.against}"


@dataclass(frozen=True, slots=True)
class Speeds:
    """One round's times, judged."""

    slow: list[Slow]
    #: By what they were compared with and then by device, the results that could be.
    held: dict[str, dict[int, list[Held]]]
    #: By device, the results that ran in another way than those they should be compared with.
    apart: dict[int, list[Apart]]

    def has_judged(self, device: int, against: str) -> bool:
        return against == FLOOR or device in self.held[against]


def judge_speed(rows: Sequence[Row], known_good: Sequence[Row]) -> Speeds:
    """Return the slow GPUs among these results, which are ok and were measured together."""
    held = {
        NEIGHBOURS: grouped(_against_neighbours(rows), lambda each: each.row["device"]),
        BASELINE: grouped(_against_baseline(rows, known_good), lambda each: each.row["device"]),
    }
    slow = [
        found
        for against, devices in held.items()
        for cases in devices.values()
        if (found := _slow(cases, against))
    ]
    for row in rows:
        if "under_floor" in row["flags"]:
            detail = f"{case_name(row)} reached {row['tflops']:.4g} of {row['min_tflops']:g} TFLOPS"
            slow.append(Slow(row["device"], FLOOR, "slower than min_tflops", detail))
    vouched = {id(each.row) for cases in held[BASELINE].values() for each in cases}
    apart = (each for each in _apart(rows, known_good) if id(each.row) not in vouched)
    return Speeds(slow, held, grouped(apart, lambda each: each.row["device"]))


def _apart(rows: Sequence[Row], known_good: Sequence[Row]) -> Iterator[Apart]:
    """Yield the results that did not run as the baseline's did, or as most like GPUs' did."""

    def case(row: Row) -> tuple[object, ...]:
        return row["case_id"], model_of(row)

    logged = grouped(known_good, case)
    for key, peers in grouped(rows, case).items():
        for row in peers:
            others = [peer for peer in peers if _way(peer) != _way(row)]
            # Two GPUs that fell back together may both be slow, so their agreement is no pass.
            if 2 * len(others) >= len(peers):
                yield Apart(row, others[0], NEIGHBOURS)
            elif key in logged and _way(row) not in map(_way, logged[key]):
                yield Apart(row, logged[key][-1], BASELINE)


def _way(row: Row) -> tuple[object, object]:
    return row.get("backend"), row.get("timer")


def _against_neighbours(rows: Sequence[Row]) -> Iterator[Held]:
    """Compare each result with the median of the others, so that a slow GPU cannot hide."""
    series = (Series(row, None, {}) for row in rows)
    for peers in grouped(series, lambda one: (peer_key(one), one.row["backend"])).values():
        for one in peers:
            others = [peer.row for peer in peers if peer is not one]
            if not others:
                continue
            times = [math.log(row["time_us"]) for row in others]
            usual = median(times)
            yield Held(
                one.row,
                others[0],
                change=math.log(one.row["time_us"]) - usual,
                limit=stats.drain_limit(len(others)),
                lone_limit=math.log(stats.lone_case_limit([math.exp(t - usual) for t in times])),
            )


def _against_baseline(rows: Sequence[Row], known_good: Sequence[Row]) -> Iterator[Held]:
    """Compare each result with this GPU's own logs, or else with those of its model."""

    def case(row: Row) -> tuple[object, ...]:
        return row["case_id"], row.get("backend"), model_of(row)

    by_case = grouped(known_good, case)
    base: list[Row] = []
    for key, own in grouped(rows, case).items():
        logged = by_case.get(key, [])
        base += [row for row in logged if row.get("library") == own[0]["library"]] or logged
    # Each result counts as a night of its own, so the noise is that between devices and runs.
    old = [Series(row, None, {night: row["time_us"]}) for night, row in enumerate(base)]
    new = [Series(row, None, {0: row["time_us"]}) for row in rows]
    pairs = [
        pair
        for pair in pair_up(old, new)
        if pair.base and case(pair.base.row) == case(pair.new.row)
    ]
    for pair, level in zip(pairs, base_levels(pairs), strict=True):
        assert pair.base
        references = level.nights
        if pair.device_paired_by == "model":  # Many logs of one other GPU are still one GPU.
            references = min(references, len({each.place for each in pair.candidates}))
        limit = stats.drain_limit(references, level.noise if level.is_noise_known else None)
        ratios = [time_us / math.exp(level.mean) for time_us in pair.base.times_us.values()]
        yield Held(
            pair.new.row,
            pair.base.row,
            change=math.log(pair.new.row["time_us"]) - level.mean,
            limit=limit,
            lone_limit=max(limit, math.log(stats.lone_case_limit(ratios))),
        )


def _slow(cases: Sequence[Held], against: str) -> Slow | None:
    """Return how one GPU is slow, on the whole or far behind on one case, or None."""
    worst = max(cases, key=lambda each: each.change - each.lone_limit)
    if median(each.change - each.limit for each in cases) > 0:
        change, limit = median(each.change for each in cases), median(each.limit for each in cases)
        where, detail = "", f"the median of {counted(len(cases), 'case')}"
    elif worst.change > worst.lone_limit:
        cases, change, limit = [worst], worst.change, worst.lone_limit
        where, detail = f" in {_short_name(worst.row)}", case_name(worst.row)
    else:
        return None
    causes = shared_changes([what_changed(each.reference, each.row) for each in cases])
    return Slow(
        worst.row["device"],
        against,
        f"{slower_by(math.exp(change))} than {against}{where}",
        with_causes(f"{detail}, where the limit is {math.expm1(limit):.0%}", causes),
        other_library=any(each.reference.get("library") != each.row["library"] for each in cases),
    )


def _short_name(row: Row) -> str:
    return str(row["label"] or row["precision"])
