"""``compare --between variant``: the variants of a run against its first, case by case."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from runner.analysis.findings import Gap
from runner.analysis.select import Condition, matching
from runner.analysis.variant_runs import (
    VariantRun,
    matches,
    missing_runs,
    read_variant_runs,
    request_of,
)
from runner.analysis.variant_verdicts import VariantVerdict, judge, least_change
from runner.analysis.verdicts import VERDICTS
from runner.errors import ExitCode, InputError
from runner.logs.runs import RunInfo
from runner.model.rows import Row
from runner.words import abbreviated, counted, quoted


@dataclass(frozen=True, slots=True)
class VariantComparison:
    """The verdicts on the newest results of each case and device."""

    verdicts: list[VariantVerdict]
    #: The least change that counts, as a fraction.
    threshold: float
    #: Logs that are incomplete or absent, and variants that nothing could be said of.
    gaps: list[Gap]
    warnings: list[str]

    @property
    def exit_code(self) -> ExitCode:
        """A fault outranks a doubt, which is no pass either."""
        if self.gaps:
            return ExitCode.CANNOT_RUN
        if any(case.is_fault for case in self.verdicts):
            return ExitCode.FINDINGS
        if any(case.is_in_doubt for case in self.verdicts):
            return ExitCode.CANNOT_RUN
        return ExitCode.OK

    @property
    def pairs(self) -> dict[tuple[str, str], list[VariantVerdict]]:
        """The verdicts by the names of the base variant and the new one."""
        found: dict[tuple[str, str], list[VariantVerdict]] = {}
        for case in self.verdicts:
            found.setdefault((case.base_variant, case.variant), []).append(case)
        return found

    @property
    def summary(self) -> Row:
        """The ``summary`` of ``compare --format json``."""
        return {
            "mode": "variants",
            "threshold": self.threshold,
            **_totals(self.verdicts),
            "variants": [
                {"base_variant": base, "variant": new, **_totals(cases)}
                | {"changes": installation_changes(cases)}
                for (base, new), cases in self.pairs.items()
            ],
            "complete": not self.gaps,
            "gaps": [gap.text for gap in self.gaps],
            "warnings": self.warnings,
            "exit_code": int(self.exit_code),
        }


def counts_of(cases: Sequence[VariantVerdict]) -> dict[str, int]:
    """Return the number of cases with each verdict, the worst first."""
    counts = Counter(case.verdict for case in cases)
    return {verdict: counts[verdict] for verdict in VERDICTS}


def installation_changes(cases: Sequence[VariantVerdict]) -> list[str]:
    """Return each difference in versions and variables that any of these cases has."""
    one_a_run = {case.info.run_id: case for case in cases if case.base and case.new}
    changes = (change for case in one_a_run.values() for change in case.installation_changes)
    return list(dict.fromkeys(map(str, changes)))


def _totals(cases: Sequence[VariantVerdict]) -> Row:
    ratios = [case.ratio for case in cases if case.ratio]
    return {
        "median_ratio": median(ratios) if ratios else None,
        "pairs": len(ratios),
        "counts": counts_of(cases),
        "in_doubt": sum(case.is_in_doubt for case in cases),
    }


def chosen_variants(between: str | None) -> list[str] | None:
    """Return the names in ``--between variant=old,new``. None if it is about another key."""
    key, _, listed = (between or "").partition("=")
    if key.strip().lower() not in ("variant", "variants"):
        return None
    return [name.strip() for name in listed.split(",")] if listed.strip() else []


def compare_variants(
    paths: Sequence[str | Path],
    names: Sequence[str] = (),
    threshold: float | None = None,
    where: Sequence[Condition] = (),
) -> VariantComparison:
    """Compare each variant with the first of ``names``, or else with its job's first.

    Of several runs, the newest that has a case on a device counts for it. Raises InputError for
    logs without these variants.
    """
    found = read_variant_runs(paths)
    _require_variants(names, [run for _, run in found.runs])
    least = least_change(threshold)
    newest: dict[tuple[object, ...], list[VariantVerdict]] = {}
    for info, run in found.runs:
        own: dict[tuple[object, ...], list[VariantVerdict]] = {}
        for case in _verdicts(info, run, names or run.names, least):
            own.setdefault(_subject(case), []).append(case)
        newest |= own
    verdicts = [case for cases in newest.values() for case in cases if _is_wanted(case, where)]
    comparison = VariantComparison(verdicts, math.expm1(least), [], list(found.warnings))
    comparison.gaps.extend(map(Gap, [*missing_runs(found), *_uncompared(comparison)]))
    comparison.warnings.extend(_cautions(verdicts))
    return comparison


def _require_variants(names: Sequence[str], runs: Sequence[VariantRun]) -> None:
    """Raise InputError unless there are no names, or some run has them all."""
    known = abbreviated(list(dict.fromkeys(name for run in runs for name in run.names)))
    if names and (len(names) < 2 or len(set(names)) < len(names)):
        raise InputError(
            f"--between needs two different variants or more, as in variant=A,B. "
            f"These results have: {known}."
        )
    if not any(set(names) <= set(run.names) for run in runs):
        wanted = " and ".join(map(quoted, names))
        raise InputError(f"no run has the variants {wanted}. These results have: {known}.")


def _verdicts(
    info: RunInfo, run: VariantRun, names: Sequence[str], least: float
) -> Iterator[VariantVerdict]:
    if not set(names) <= set(run.names):
        return
    in_order = sorted(run.results, key=lambda r: (r.get("device") or 0, r.get("case_index") or 0))
    for match in matches(in_order):
        for name in names[1:]:
            if name in match or names[0] in match:
                yield judge(info, run, match, (names[0], name), least)


def _subject(case: VariantVerdict) -> tuple[object, ...]:
    """Return what a later run must have measured to take this verdict's place.

    Shards and spread cases go to another device each night, so there any like device will do.
    """
    row, info = case.row, case.info
    what = info.job, case.base_variant, case.variant, request_of(row)
    if info.shards or info.distribute == "spread":
        return *what, row.get("arch")
    return *what, row.get("host"), row.get("device_uuid") or row.get("device")


def _is_wanted(case: VariantVerdict, where: Sequence[Condition]) -> bool:
    """Return whether either side's result meets every condition."""
    return bool(matching(filter(None, (case.base, case.new)), where, case.info.tags))


def _uncompared(comparison: VariantComparison) -> Iterator[str]:
    """Yield a line for each two variants of which nothing can be said."""
    if not comparison.verdicts:
        yield "there is no result to compare"
    for (base, new), cases in comparison.pairs.items():
        if not any(case.ratio or case.is_fault for case in cases):
            why = next((f": {case.reason}" for case in cases if case.reason), "")
            yield f"{base} and {new} have no comparable case in common{why}"


def _cautions(verdicts: Sequence[VariantVerdict]) -> Iterator[str]:
    """Yield what limits the worth of the times that were compared."""
    timed = [(case.base, case.new) for case in verdicts if case.ratio and case.base and case.new]
    if unchecked := sum(new.get("check") == "none" for _, new in timed):
        yield f"{counted(unchecked, 'case is', 'cases are')} unchecked, so only speed was compared"
    cautions = {
        "tuning_not_used": "ran untuned, since the library refused the tuning table's algorithm",
        "shared_device": "ran while another process used the device",
    }
    for flag, words in cautions.items():
        if count := sum(any(flag in (row.get("flags") or ()) for row in each) for each in timed):
            yield f"{counted(count, 'case')} {words}"
