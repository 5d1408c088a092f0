"""Gives one case on one device its verdict: one variant against another, within one run."""

import math
from dataclasses import dataclass, replace
from statistics import fmean, median

from runner import stats
from runner.analysis import variant_stats
from runner.analysis.changes import Change, what_changed
from runner.analysis.pairing import method_difference
from runner.analysis.series import case_keys
from runner.analysis.variant_runs import Match, VariantRun
from runner.logs.runs import RunInfo
from runner.model.floors import lacks_floor
from runner.model.outcomes import FAILURES, has_bad_flag, status_text
from runner.model.rows import Row
from runner.words import counted, percent

_UNSET = "unset"


@dataclass(frozen=True, slots=True)
class VariantVerdict:
    """One case on one device, under a variant and under the one that it is compared with."""

    info: RunInfo
    run: VariantRun
    base_variant: str
    variant: str
    #: The two results. At most one is None.
    base: Row | None
    new: Row | None
    #: One of ``VERDICTS``.
    verdict: str = "same"
    reason: str | None = None
    #: The times of the repeats where there are enough, and else those of the results.
    base_time_us: float | None = None
    new_time_us: float | None = None
    #: The new time over the base time. None unless both were timed alike.
    ratio: float | None = None
    #: The rounds in fresh workers that timed both.
    rounds: int = 0
    #: Whether it may be slower or broken, and the log cannot tell.
    is_in_doubt: bool = False

    @property
    def row(self) -> Row:
        """The new result, or else the base's under the new variant's name."""
        return self.new or (self.base or {}) | {"variant": self.variant}

    @property
    def is_fault(self) -> bool:
        """Whether it makes ``compare`` exit 1."""
        if self.verdict == "missing":
            return self.info.complete
        is_bad = self.new is not None and (has_bad_flag(self.new) or lacks_floor(self.new))
        return self.verdict in ("slower", "broken") or is_bad

    @property
    def installation_changes(self) -> list[Change]:
        """How the two variants' versions and variables differ."""
        if self.base is None or self.new is None:
            return []
        run, base, new = self.run, self.base, self.new
        versions = _differences(run.libraries(base), run.libraries(new), "absent")
        return versions + _differences(run.variables(base), run.variables(new), _UNSET)

    @property
    def case_changes(self) -> list[Change]:
        """What else differs for this case, such as its kernel."""
        if self.base is None or self.new is None:
            return []
        told = self.run.libraries(self.new) | self.run.variables(self.new)
        return [change for change in what_changed(self.base, self.new) if change.key not in told]

    def as_row(self) -> Row:
        """Return its entry in the ``cases`` of ``compare --format json``."""
        return {
            **case_keys(self.row),
            "variant": self.variant,
            "base_variant": self.base_variant,
            "verdict": self.verdict,
            "ratio": self.ratio,
            "base_time_us": self.base_time_us,
            "new_time_us": self.new_time_us,
            "rounds": self.rounds,
            "in_doubt": self.is_in_doubt,
            "reason": self.reason,
            "changes": list(map(str, self.installation_changes + self.case_changes)),
            "log": self.info.path,
        }


def _differences(old: dict[str, str], new: dict[str, str], absent: str) -> list[Change]:
    return [
        Change(name, old.get(name, absent), new.get(name, absent))
        for name in old | new
        if old.get(name) != new.get(name)
    ]


def judge(
    info: RunInfo, run: VariantRun, match: Match, names: tuple[str, str], least: float
) -> VariantVerdict:
    """Return the verdict on the second variant. ``least`` is the least change that counts."""
    base, new = (match.get(name) for name in names)
    case = VariantVerdict(
        info,
        run,
        *names,
        base,
        new,
        base_time_us=base.get("time_us") if base else None,
        new_time_us=new.get("time_us") if new else None,
    )
    if base is None or new is None or base["status"] != "ok" or new["status"] != "ok":
        return _untimed(case)
    if failure := run.repeats_of(new).failure:
        return replace(case, verdict="broken", reason=f"it failed when measured again ({failure})")
    if failure := run.repeats_of(base).failure:
        reason = f"{case.base_variant} failed when measured again ({failure})"
        return replace(case, verdict="incomparable", reason=reason, is_in_doubt=True)
    if difference := method_difference(base, new):
        return replace(case, verdict="incomparable", reason=difference, is_in_doubt=True)
    case = _timed(case, base, new, least)
    if has_bad_flag(new) or lacks_floor(new):
        return replace(case, reason="; ".join(filter(None, [case.reason, status_text(new)])))
    return case


def _untimed(case: VariantVerdict) -> VariantVerdict:
    """Return the verdict on a case that lacks a time under one variant or both."""
    base, new, first = case.base, case.new, case.base_variant
    if new is None:
        if base and base["status"] == "unsupported":
            return replace(case, reason=status_text(base))
        return replace(case, verdict="missing", reason=f"only {first} has a result for it")
    if new["status"] in FAILURES or (base and base["status"] == "ok"):
        reason = status_text(new)
        if base and base["status"] != "ok":
            reason += f" (also {base['status']} under {first})"
        return replace(case, verdict="broken", reason=reason)
    if new["status"] != "ok":
        return replace(case, reason=status_text(new))
    if base is None:
        return replace(case, verdict="new", reason=f"{first} has no result for it")
    reason = f"under {first}, {status_text(base)}"
    if base["status"] == "not_run":
        return replace(case, verdict="incomparable", reason=reason, is_in_doubt=True)
    return replace(case, verdict="fixed", reason=reason)


def _timed(case: VariantVerdict, base: Row, new: Row, least: float) -> VariantVerdict:
    """Return the verdict on two times that were taken alike."""
    before, after = case.run.repeats_of(base), case.run.repeats_of(new)
    changes = variant_stats.round_changes(before.times_us, after.times_us)
    first_ratio = new["time_us"] / base["time_us"]
    case = replace(case, ratio=_rounded(first_ratio), rounds=len(changes))
    is_apart = case.run.start_of(base) is not case.run.start_of(new)
    is_suspect = is_apart or variant_stats.is_suspect(base, new, least)
    if len(changes) < variant_stats.FEWEST_ROUNDS:
        if not is_suspect:
            return case
        reason = "not confirmed, since the run did not measure it again"
        is_in_doubt = is_apart or math.log(first_ratio) > -least
        return replace(case, verdict="unsure", reason=reason, is_in_doubt=is_in_doubt)
    verdict, rounds = variant_stats.verdict_of(changes, least), counted(len(changes), "round")
    if after.is_shortened and verdict == "same" and abs(math.log(first_ratio)) > least:
        reason = f"not confirmed, since {rounds} of shorter sustained runs did not show it"
        return replace(case, verdict="unsure", reason=reason, is_in_doubt=first_ratio > 1)
    change = fmean(changes)
    base_time_us = median(filter(None, before.times_us))
    case = replace(
        case,
        verdict=verdict,
        ratio=_rounded(math.exp(change)),
        base_time_us=_rounded(base_time_us),
        new_time_us=_rounded(base_time_us * math.exp(change)),
    )
    if verdict == "same":
        return case
    if verdict != "unsure":
        return replace(case, reason=f"confirmed in {rounds}")
    low, high = percent(math.exp(min(changes))), percent(math.exp(max(changes)))
    return replace(
        case,
        reason=f"too noisy to tell ({low} to {high} in {rounds})",
        is_in_doubt=variant_stats.may_be_slower(changes, least),
    )


def least_change(threshold: float | None) -> float:
    """Return ``--threshold``, which is a fraction, as a change."""
    return stats.SMALLEST_CHANGE if threshold is None else math.log1p(threshold)


def _rounded(value: float) -> float:
    return float(f"{value:.10g}")
