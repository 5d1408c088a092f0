"""The outcome of holding one set of results against another."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from statistics import median
from typing import TYPE_CHECKING

from runner import stats
from runner.analysis.by_problem import Totals
from runner.analysis.findings import Finding, Gap, closing_keys, exit_code
from runner.analysis.side_by_side import SideBySide
from runner.analysis.verdicts import VERDICTS, CaseVerdict, Shift
from runner.errors import ExitCode
from runner.model.rows import Row

if TYPE_CHECKING:
    from runner.analysis.fleet import Fleet


@dataclass(frozen=True, slots=True)
class Sensitivity:
    """How small a change a comparison of like devices could find."""

    #: Whether the typical case has enough base runs to know the noise between runs.
    noise_known: bool
    #: The least change that counts, if the user set it.
    threshold: float | None
    #: The least change that counts for the typical case.
    detectable: float | None


def sensitivity_of(cases: Sequence[CaseVerdict], threshold: float | None) -> Sensitivity:
    limits = [case.detectable for case in cases if case.detectable is not None]
    if not limits:
        return Sensitivity(False, threshold, None)
    base_runs = median(case.base_runs for case in cases if case.detectable is not None)
    return Sensitivity(base_runs >= stats.KNOWN_NOISE_NIGHTS, threshold, median(limits))


@dataclass(frozen=True)
class Comparison:
    """A comparison. ``summary``, ``cases`` and ``exit_code`` are public; all else is private."""

    verdicts: Sequence[CaseVerdict]
    #: Like devices are compared case by case, and unlike ones have totals over their problems.
    overall: Sensitivity | Totals
    shifts: list[Shift]
    findings: list[Finding]
    gaps: list[Gap]
    warnings: list[str]
    base_nights: int
    new_nights: int
    #: For a folder, the assessment that its findings and gaps are from.
    fleet: "Fleet | None" = None
    #: For unlike sides, the totals of each workload.
    workloads: SideBySide | None = None

    def __repr__(self) -> str:
        counts = {verdict: count for verdict, count in self.counts.items() if count}
        return f"Comparison(exit_code={self.exit_code!r}, counts={counts}, gaps={len(self.gaps)})"

    @property
    def exit_code(self) -> ExitCode:
        return exit_code(self.findings, self.gaps)

    @property
    def is_by_problem(self) -> bool:
        return isinstance(self.overall, Totals)

    @cached_property
    def ratios(self) -> list[float]:
        """The new time over the base time, for each case that has both."""
        return [case.ratio for case in self.verdicts if case.ratio is not None]

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of cases with each verdict, the worst first."""
        counts = Counter(case.verdict for case in self.verdicts)
        return {verdict: counts[verdict] for verdict in VERDICTS}

    @cached_property
    def cases(self) -> list[Row]:
        """The ``cases`` of ``compare --format json``."""
        return [case.as_row() for case in self.verdicts]

    @cached_property
    def summary(self) -> Row:
        """The ``summary`` of ``compare --format json``."""
        if isinstance(self.overall, Totals):
            opening = {"mode": "problems", **asdict(self.overall)}
            opening["workloads"] = self.workloads.rows() if self.workloads else []
        else:
            opening = {
                "mode": "history" if self.overall.noise_known else "runs",
                **asdict(self.overall),
                "shifts": [shift.as_row() for shift in self.shifts],
            }
        return {
            **opening,
            "median_ratio": median(self.ratios) if self.ratios else None,
            "pairs": len(self.ratios),
            "counts": self.counts,
            "base_nights": self.base_nights,
            "new_nights": self.new_nights,
            **closing_keys(self.findings, self.gaps, self.warnings),
        }
