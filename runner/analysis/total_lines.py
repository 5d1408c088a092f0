"""Says in sentences what the totals of workloads come to. The commands and the page share it."""

from collections.abc import Iterator, Sequence

from runner.analysis.costs import Cost
from runner.analysis.names import time_name
from runner.analysis.totals import PLACE_KEYS, Total, Workload
from runner.analysis.workload_rows import IS_NAMED, IS_PARTIAL, has_several_n
from runner.model.outcomes import is_unchecked, status_text
from runner.model.workloads import Saving
from runner.words import abbreviated, counted

GEMM_TIME_ALONE = "These are GEMM times alone, without attention, communication or launches."


def total_text(time_us: float, is_complete: bool) -> str:
    """Return a total for a table, as ``>1.2 ms`` if it lacks some GEMMs."""
    return time_name(time_us) if is_complete else f">{time_name(time_us)}"


def saving_text(saving: Saving) -> str:
    """Return advice such as ``tune: up to 1.2 ms``."""
    if saving.is_measured:
        return f"{saving.advice}: {time_name(saving.time_us)}, measured"
    return f"{saving.advice}: {_estimate(saving)}"


def _saving_clause(saving: Saving) -> str:
    """Return advice for a sentence, such as ``up to 1.2 ms (tune)``."""
    if saving.is_measured:
        return f"{time_name(saving.time_us)} ({saving.advice}, measured)"
    return f"{_estimate(saving)} ({saving.advice})"


def _estimate(saving: Saving) -> str:
    rough = time_name(float(f"{saving.time_us:.2g}"))
    return f"{'about' if saving.kind == 'precision' else 'up to'} {rough}"


def advice_text(total: Total) -> str:
    """Return what would save most of a total, or else how many of its cases it lacks."""
    if total.untimed:
        return f"no time for {len(total.untimed):,} of {counted(len(total.costs), 'case')}"
    return next(map(saving_text, total.best_savings), "")


def workload_titles(workloads: Sequence[Workload]) -> list[str]:
    """Return each workload's name, with its device and so on where those differ."""
    every = [workload.whole.keys for workload in workloads]
    keys = {key: None for own in every for key in own if key not in ("workload", "arch")}
    told = [key for key in keys if len({str(own[key]) for own in every}) > 1]
    titles = []
    for own in every:
        words = [own[key] if key in PLACE_KEYS else f"{key} {own[key]}" for key in told]
        place = ", ".join(filter(None, words))
        titles.append(f"{own['workload']} ({place})" if place else own["workload"])
    return titles


def workload_line(workload: Workload, title: str) -> str:
    """Return a workload's total, its costliest GEMM, and what could be saved."""
    whole, row = workload.whole, workload.whole.as_row()
    if not row["total_us"]:
        return f"{title}: no GEMM has a time."
    text = f"{title}: {'' if whole.is_complete else 'at least '}{time_name(whole.total_us)}"
    if row["lost_us"] is not None:
        text += f", of which {time_name(row['lost_us'])} is lost against the roofline"
    return f"{text}. {_details(whole, whole.best_savings)}"


def line_below_table(workload: Workload, title: str) -> str:
    """Return what ``workload_line`` says, less the times and the ``advice_text`` of a table."""
    whole = workload.whole
    if not whole.total_us:
        return workload_line(workload, title)
    savings = whole.best_savings if whole.untimed else whole.best_savings[1:]
    return f"{title}: {_details(whole, savings, 'could' if whole.untimed else 'could also')}"


def _details(whole: Total, savings: Sequence[Saving], could: str = "could") -> str:
    """Return the sentences on a total's costliest GEMM, and on these savings."""
    largest = max(whole.costs, key=lambda cost: cost.total_us)
    text = f"The largest part is {largest.name}, with {largest.total_us / whole.total_us:.0%}."
    if savings:
        text += f" You {could} save {', or '.join(map(_saving_clause, savings))}."
    return text


def untimed_text(costs: Sequence[Cost]) -> str:
    """Return which GEMMs have no time, and why the first has none."""
    names = abbreviated(list(dict.fromkeys(cost.name for cost in costs)), 4)
    return f"no time for {names} ({status_text(costs[0].row)})"


def several_n_text(workload: str) -> str:
    return (
        f"{workload} adds up the same layers at several values of n, which may be decode and "
        "prefill. --by n keeps them apart."
    )


def caveats(totals: Sequence[Total]) -> Iterator[str]:
    """Yield what a reader of these totals must know: what they lack, and how they were chosen."""
    costs = [cost for total in totals for cost in total.costs]
    if untimed := [cost for cost in costs if not cost.is_timed]:
        short = counted(sum(bool(total.untimed) for total in totals), "total is", "totals are")
        yield f"INCOMPLETE: {short} too low, since there is {untimed_text(untimed)}."
    if any(cost.row.get(IS_PARTIAL) for cost in costs):
        yield "A total marked > lacks GEMMs that are not in its logs."
    if any(not cost.row[IS_NAMED] for cost in costs):
        yield (
            "Cases with no workload are added up under their job's name. To keep them apart, "
            "give each a workload in the job."
        )
    if mixed := [each for each in totals if has_several_n([cost.row for cost in each.costs])]:
        yield several_n_text(mixed[0].keys["workload"])
    if any(cost.ways > 1 for cost in costs):
        yield (
            "A GEMM that ran with several backends or settings counts once, with its fastest time."
        )
    if any(is_unchecked(cost.row) for cost in costs):
        yield "Some of these results were not checked."
    if any(total.total_us and total.roofline_us is None for total in totals):
        yield "Where a device's peak or bandwidth is not known, there is no roofline."
