"""Gives each case of a new run its verdict against earlier runs on like devices."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from runner import stats
from runner.analysis.changes import Change, shared_changes, what_changed, with_causes
from runner.analysis.findings import KINDS, Finding, Severity
from runner.analysis.names import case_namer, device_name, natural, slower_by
from runner.analysis.pairing import Pair, base_levels, method_difference
from runner.analysis.series import PLACE_KEYS, Series, case_keys, grouped
from runner.model.outcomes import FAILURES, MEMORY_FAULTS, status_text
from runner.model.rows import Row
from runner.words import abbreviated

#: Worst first. Those that are also in ``KINDS`` are findings.
VERDICTS = (
    *("broken", "missing", "slower", "incomparable", "unsure", "fixed", "faster", "new", "same"),
)
#: The verdicts that make ``compare`` exit 1.
REGRESSIONS = tuple(
    name for name in VERDICTS if name in KINDS and KINDS[name].severity is Severity.FAULT
)


@dataclass(frozen=True, slots=True)
class CaseVerdict:
    """One case of a comparison."""

    #: The new side's results or, for a case that is missing, the base's.
    series: Series
    verdict: str
    reason: str | None = None
    #: The new time over the base time. None unless both sides were timed alike.
    ratio: float | None = None
    base_time_us: float | None = None
    new_time_us: float | None = None
    base_runs: int = 0
    noise: float | None = None
    #: The least change, as a fraction, that would have counted.
    detectable: float | None = None
    paired_by: str | None = None
    changes: Sequence[Change] = ()

    def as_row(self) -> Row:
        """Return its entry in the ``cases`` of ``compare --format json``."""
        return {
            **case_keys(self.series.row),
            "verdict": self.verdict,
            "ratio": self.ratio,
            "base_time_us": self.base_time_us,
            "new_time_us": self.new_time_us,
            "base_runs": self.base_runs,
            "noise": self.noise,
            "detectable": self.detectable,
            "paired_by": self.paired_by,
            "reason": self.reason,
            "changes": [str(change) for change in self.changes],
            "log": self.series.log,
        }


@dataclass(frozen=True, slots=True)
class Shift:
    """A device whose cases all moved together."""

    #: Any one of the device's series.
    series: Series
    ratio: float
    cases: int
    #: What changed for every case.
    changes: Sequence[Change]

    @property
    def is_slowdown(self) -> bool:
        return self.ratio > 1

    def finding(self, kind: str, name: str) -> Finding:
        """Return it as a finding on the device, or the model, that is called ``name``."""
        text = f"{name} as a whole is {slower_by(self.ratio)} than on earlier nights"
        row = self.series.row
        return Finding(kind, with_causes(text, self.changes), row["host"], row["device"])

    def as_row(self) -> Row:
        """Return its entry in the ``shifts`` of ``compare --format json``."""
        return {
            **{key: self.series.row.get(key) for key in PLACE_KEYS},
            "ratio": self.ratio,
            "cases": self.cases,
            "changes": [str(change) for change in self.changes],
        }


def judge(pairs: Sequence[Pair], threshold: float | None) -> tuple[list[CaseVerdict], list[Shift]]:
    """Return a verdict for each pair, in order, and the devices that shifted as a whole."""
    verdicts = {pair.new: _untimed(pair) for pair in pairs if not (pair.base and pair.new.ok)}
    timed = [pair for pair in pairs if pair.new not in verdicts]
    levelled = zip(timed, base_levels(timed), strict=True)
    shifts = []
    for members in grouped(levelled, lambda item: item[0].new.place).values():
        changes = [
            math.log(median(pair.new.times_us.values())) - level.mean for pair, level in members
        ]
        common = stats.common_shift(changes)
        cases = [
            _timed(pair, level, change, common, threshold)
            for (pair, level), change in zip(members, changes, strict=True)
        ]
        verdicts |= {case.series: case for case in cases}
        if stats.is_machine_wide(changes):
            causes = shared_changes([case.changes for case in cases])
            shifts.append(Shift(cases[0].series, math.exp(median(changes)), len(cases), causes))
    return [verdicts[pair.new] for pair in pairs], shifts


def _timed(
    pair: Pair, level: stats.Level, change: float, common: float, threshold: float | None
) -> CaseVerdict:
    """Return the verdict on a pair with a time on each side. ``common`` is the night's shift."""
    assert pair.base
    old, new = pair.base.row, pair.new.row
    runs = len(pair.new.times_us)
    spreads = old.get("spread") or 0.0, new.get("spread") or 0.0
    limit = stats.comparison_limit(level, runs, spreads, threshold)
    own = abs(change)
    if level.is_noise_known:
        # Subtract the shift that all cases share, but only where that makes the change smaller.
        own = min(own, abs(change - common))
    if own > limit + 1e-9:
        verdict = "slower" if change > 0 else "faster"
    elif own > stats.unsure_limit(level, runs):
        verdict = "unsure"
    else:
        verdict = "same"
    reason = None
    if verdict != "slower" and (failure := _newest_failure(pair)):
        verdict, reason = "fixed", f"was {status_text(failure.row)}"
    if pair.new.has_flag("under_floor"):
        reason = f"under its floor of {new.get('min_tflops') or 0:g} TFLOPS"
    for flag, words in MEMORY_FAULTS.items():
        if pair.new.has_flag(flag):
            reason = words
    return CaseVerdict(
        pair.new,
        verdict,
        reason,
        ratio=float(f"{math.exp(change):.10g}"),
        base_time_us=float(f"{math.exp(level.mean):.10g}"),
        new_time_us=median_time(pair.new),
        base_runs=level.nights,
        noise=level.noise,
        detectable=math.expm1(limit),
        paired_by=pair.device_paired_by,
        changes=what_changed(old, new, pair.base.run, pair.new.run),
    )


def median_time(series: Series) -> float | None:
    """Return the median over its nights, or None if it was not timed."""
    return median(series.times_us.values()) if series.ok else None


def _newest_failure(pair: Pair) -> Series | None:
    """Return the base's newest series for this case, unless that one is ok."""
    if not pair.candidates:
        return None
    newest = max(pair.candidates, key=lambda series: (series.last_night, series.ok))
    return None if newest.ok else newest


def _untimed(pair: Pair) -> CaseVerdict:
    """Return the verdict on a pair that lacks a comparable time on one side or both."""
    new = pair.new.row
    passed = next((series for series in reversed(pair.candidates) if series.ok), None)
    failure = _newest_failure(pair)
    if pair.new.ok and passed:
        verdict, reason = "incomparable", method_difference(passed.row, new)
    elif pair.new.ok and failure:
        verdict, reason = "fixed", f"was {status_text(failure.row)}"
    elif pair.new.ok:
        verdict, reason = "new", None
    elif new["status"] in FAILURES or (passed and not failure):
        verdict = "missing" if new["status"] == "not_run" else "broken"
        reason = status_text(new)
        if failure:
            reason += f" (the base too: {failure.row['status']})"
    else:
        verdict, reason = "same" if failure else "new", status_text(new)
    time_us, how = median_time(pair.new), pair.device_paired_by
    case = CaseVerdict(pair.new, verdict, reason, new_time_us=time_us, paired_by=how)
    if old := pair.base or failure or passed:
        changes = what_changed(old.row, new, old.run, pair.new.run)
        return replace(case, base_time_us=old.row.get("time_us"), changes=changes)
    return case


def findings_among(
    cases: Sequence[CaseVerdict], shifts: Sequence[Shift], *, slower_is_suspect: bool = False
) -> list[Finding]:
    """Return a finding for each slow device, and one for each case and verdict over all devices."""
    findings = [
        shift.finding("slower_as_a_whole", device_name(shift.series.row))
        for shift in shifts
        if shift.is_slowdown
    ]
    cases = [case for case in cases if case.verdict in KINDS]
    name = case_namer(case.series.row for case in cases)
    for members in grouped(cases, lambda c: (c.verdict, c.series.row["case_id"])).values():
        first = members[0]
        kind = what = first.verdict
        if first.verdict == "slower" and first.ratio:
            what = f"{slower_by(first.ratio)} than on earlier nights"
            if slower_is_suspect:
                kind, what = "slower_unconfirmed", f"{what}, not confirmed by a repeat"
        places = sorted((device_name(case.series.row) for case in members), key=natural)
        text = f"{name(first.series.row)} on {abbreviated(places, 3)}: {what}"
        text = with_causes(text, [first.reason, *first.changes])
        findings.append(first.series.finding(kind, text))
    return findings
