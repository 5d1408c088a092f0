"""Gives each case of a new run its verdict against earlier runs on like devices."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

from runner import stats
from runner.analysis.changes import Change, shared_changes, what_changed, with_causes
from runner.analysis.findings import KINDS, Finding, Severity
from runner.analysis.grouping import grouped
from runner.analysis.names import case_namer, device_name, devices_name, slower_by
from runner.analysis.pairing import Pair, base_levels, method_difference
from runner.analysis.series import PLACE_KEYS, SLACK_KEY, Series, case_keys, case_of, finding_on
from runner.model.outcomes import (
    FAILURES,
    MEMORY_FAULTS,
    is_fallback_timer,
    outcome_text,
    status_text,
)
from runner.model.rows import Row
from runner.words import counted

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

    def finding(self) -> Finding:
        text = f"{device_name(self.series.row)} as a whole is {slower_by(self.ratio)} than the base"
        return self.series.device_finding("slower_as_a_whole", with_causes(text, self.changes))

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
        if stats.is_machine_wide(changes) and abs(median(changes)) > _blur(members):
            causes = shared_changes([case.changes for case in cases])
            shifts.append(Shift(cases[0].series, math.exp(median(changes)), len(cases), causes))
    return [verdicts[pair.new] for pair in pairs], shifts


def _blur(members: Sequence[tuple[Pair, stats.Level]]) -> float:
    """Return the change in the median of these cases that their samples' spread could make."""
    limits = [
        stats.spread_limit(pair.base.row.get("spread") or 0.0, pair.new.row.get("spread") or 0.0)
        for pair, _ in members
        if pair.base
    ]
    return stats.median_limit(median(limits), len(limits))


def _timed(
    pair: Pair, level: stats.Level, change: float, common: float, threshold: float | None
) -> CaseVerdict:
    """Return the verdict on a pair with a time on each side. ``common`` is the night's shift."""
    assert pair.base
    old, new = pair.base.row, pair.new.row
    runs = len(pair.new.times_us)
    spreads = old.get("spread") or 0.0, new.get("spread") or 0.0
    slack = (new.get(SLACK_KEY) or 0.0) if change > 0 and runs == 1 else 0.0
    limit = stats.comparison_limit(level, runs, spreads, threshold, slack)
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
        verdict, reason = "fixed", f"previously {outcome_text(failure.row)}"
    return CaseVerdict(
        pair.new,
        verdict,
        remark_on(pair.new) or reason,
        ratio=rounded(math.exp(change)),
        base_time_us=rounded(math.exp(level.mean)),
        new_time_us=median_time(pair.new),
        base_runs=level.nights,
        noise=level.noise,
        detectable=math.expm1(limit),
        paired_by=pair.device_paired_by,
        changes=what_changed(old, new, pair.base.run, pair.new.run),
    )


def rounded(value: float) -> float:
    """Return the value without the last digits, which a logarithm and its inverse spoil."""
    return float(f"{value:.10g}")


def remark_on(one: Series) -> str | None:
    """Return what makes a result bad although it has a time."""
    for flag, words in reversed(MEMORY_FAULTS.items()):
        if one.has_flag(flag):
            return words
    if one.has_flag("under_floor"):
        return f"below its min_tflops of {one.row.get('min_tflops') or 0:g}"
    return None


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
        verdict, reason = "fixed", f"previously {outcome_text(failure.row)}"
    elif pair.new.ok:
        verdict, reason = "new", None
    elif new["status"] in FAILURES or (passed and not failure):
        verdict = "missing" if new["status"] == "not_run" else "broken"
        reason = status_text(new)
        if failure:
            reason += f" (also {failure.row['status']} in the base)"
    else:
        verdict, reason = "same" if failure else "new", status_text(new)
    time_us, how = median_time(pair.new), pair.device_paired_by
    case = CaseVerdict(pair.new, verdict, reason, new_time_us=time_us, paired_by=how)
    if old := pair.base or failure or passed:
        changes = what_changed(old.row, new, old.run, pair.new.run)
        return replace(case, base_time_us=old.row.get("time_us"), changes=changes)
    return case


def findings_among(cases: Sequence[CaseVerdict], shifts: Sequence[Shift]) -> list[Finding]:
    """Return a finding for each slow device, and one for each case and verdict over all devices."""
    findings = [shift.finding() for shift in shifts if shift.is_slowdown]
    listed = [case for case in cases if case.verdict in KINDS]
    name = case_namer(case.series.row for case in cases)
    for members in grouped(listed, lambda c: (c.verdict, case_of(c.series.row))).values():
        first, series = members[0], [case.series for case in members]
        kind = what = first.verdict
        if first.verdict == "slower" and first.ratio:
            what = f"{slower_by(first.ratio)} than the base"
        elif first.verdict == "incomparable" and all(map(_has_lost_its_graph, members)):
            kind = "timer"
        where = devices_name([device_name(one.row) for one in series])
        text = with_causes(
            f"{name(first.series.row)} on {where}: {what}", [first.reason, *first.changes]
        )
        findings.append(finding_on(series, kind, text))
    timed = [
        (case.series, math.log(case.ratio), math.log1p(case.detectable))
        for case in cases
        if case.ratio and case.detectable and case.verdict != "slower"
    ]
    return [*findings, *too_noisy(timed, name)]


def _has_lost_its_graph(case: CaseVerdict) -> bool:
    """Return whether a case fell back on the stream timer, which its base did not."""
    timers = [change for change in case.changes if change.key == "timer"]
    return any(is_fallback_timer(each.new) and not is_fallback_timer(each.old) for each in timers)


def too_noisy(
    results: Sequence[tuple[Series, float, float]], name: Callable[[Row], str]
) -> Iterator[Finding]:
    """Yield a suspect if noise may hide a slowdown in these results, given change and limit."""
    places = stats.hidden_by_noise([each[1] for each in results], [each[2] for each in results])
    worst = sorted((results[place] for place in places), key=lambda each: -each[1])
    if worst:
        one, change, _ = worst[0]
        limit = math.expm1(median(limit for *_, limit in worst))
        text = (
            f"{counted(len(worst), 'result is', 'results are')} too noisy to tell a change under "
            f"{limit:.0%} from chance; {name(one.row)} on {device_name(one.row)} is "
            f"{slower_by(math.exp(change))}"
        )
        yield finding_on([each[0] for each in worst], "too_noisy", text)
