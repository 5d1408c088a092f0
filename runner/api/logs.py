"""The public functions that take logs: ``read_log``, ``compare``, ``fleet`` and ``trend``."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from runner.api import arguments
from runner.api.arguments import Paths, StrPath, Texts, public
from runner.errors import ExitCode
from runner.logs import read
from runner.logs.read import Log
from runner.logs.runs import gather
from runner.model.rows import Row

if TYPE_CHECKING:
    from runner.analysis.comparison import Comparison
    from runner.analysis.select import Condition


@dataclass(frozen=True, slots=True)
class Verdict:
    """What ``fleet`` and ``trend`` both return."""

    exit_code: ExitCode
    #: The sentences that the command prints below its table.
    text: str
    #: The ``summary`` of the command's JSON.
    summary: Row

    @property
    def findings(self) -> list[Row]:
        """A row for each fault. Missing evidence is in ``summary["gaps"]`` and ``exit_code``."""
        return list(self.summary["findings"])

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        counts = f"findings={len(self.findings)}, gaps={len(self.summary['gaps'])}"
        return f"{type(self).__name__}(exit_code={self.exit_code!r}, {counts})"


@dataclass(frozen=True, slots=True, repr=False)
class FleetVerdict(Verdict):
    """The verdict of ``fleet``, with a row for each device."""

    devices: list[Row]


@dataclass(frozen=True, slots=True, repr=False)
class TrendVerdict(Verdict):
    """The verdict of ``trend``, with a row for each step or drift of a case."""

    changes: list[Row]


@public
def read_log(path: StrPath) -> Log:
    """Return the records of a log, or of all the logs in a folder, oldest first.

    A folder is ``complete`` only if each of its runs is, and no shard or submitted task is missing.
    """
    place = Path(arguments.path("path", path, "a log, or a folder of logs"))
    if not place.is_dir():
        return read.read_log(place)
    from runner.analysis.nights import gaps_in

    gathered = gather([place], lambda log: log)
    logs, gaps = [log for _, log in gathered.runs], gaps_in(gathered)
    return Log(
        place,
        logs[0].run_id if len(logs) == 1 else None,
        records=[record for log in logs for record in log.records],
        results=[record for log in logs for record in log.results],
        starts=[record for log in logs for record in log.starts],
        complete=not gaps,
        problems=[*gathered.warnings, *(gap.text for gap in gaps)],
    )


@public
def compare(
    base: Paths, new: Paths, *, threshold: float | None = None, where: Texts = ()
) -> "Comparison":
    """Compare logs, or folders of them, as ``gemm-runner compare`` does.

    ``threshold`` is a fraction: 0.1 is 10%. By default it depends on the base's history.
    """
    from runner.analysis.compare import compare_logs

    return compare_logs(
        arguments.paths("base", base),
        arguments.paths("new", new, required=False),
        arguments.fraction("threshold", threshold),
        where=_conditions(where),
    )


@public
def fleet(
    logs: Paths,
    *,
    where: Texts = (),
    accept: str | date | None = None,
    max_age: str | float | timedelta | None = None,
) -> FleetVerdict:
    """Judge the newest result of each job, device and case, as ``gemm-runner fleet`` does."""
    from runner.analysis.fleet import assess_fleet
    from runner.analysis.state import Question
    from runner.analysis.store.history import open_history
    from runner.analysis.summaries import fleet_lines

    max_age_s = arguments.seconds("max_age", max_age)
    question = Question(arguments.accepted(accept), max_age_s, _conditions(where))
    with open_history(arguments.paths("logs", logs)) as history:
        found = assess_fleet(history, question)
    text = "\n".join(fleet_lines(found))
    return FleetVerdict(found.exit_code, text, found.summary, found.devices)


@public
def trend(
    logs: Paths,
    *,
    where: Texts = (),
    accept: str | date | None = None,
    nights: int | None = None,
    baseline: Paths = (),
) -> TrendVerdict:
    """Find the nights on which times changed, and slow drift, as ``gemm-runner trend`` does."""
    from runner.analysis.summaries import trend_lines
    from runner.analysis.trend import trend_of_logs

    found = trend_of_logs(
        arguments.paths("logs", logs),
        arguments.paths("baseline", baseline, required=False),
        arguments.count("nights", nights),
        arguments.accepted(accept),
        _conditions(where),
    )
    changes = [change.as_row() for change in found.changes]
    return TrendVerdict(found.exit_code, "\n".join(trend_lines(found)), found.summary, changes)


def _conditions(where: Texts) -> list["Condition"]:
    from runner.analysis.select import parse_condition

    return [parse_condition(text) for text in arguments.texts("where", where, "m>=4096")]
