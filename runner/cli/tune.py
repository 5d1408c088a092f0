"""``gemm-runner tune``: search for faster choices, and write them to a tuning table."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from runner import stats
from runner.cli.examples import examples
from runner.cli.options import job_from_options, job_options, parse_percentage, seconds_in
from runner.cli.progress import shown_progress
from runner.cli.render import Column, format_option, number, print_rows
from runner.cli.terminal import say, warn
from runner.errors import ExitCode
from runner.execution.stop import stop_on_signals
from runner.model.naming import precision_text, problem_name, shape_text
from runner.model.outcomes import FAILURES, NEVER_RAN
from runner.model.rows import Row
from runner.words import counted, quoted

# The least gain for which padding is advised.
_WORTH_ADVICE = 1.05


def _has_result(row: Row) -> bool:
    """Return whether the row has times, and the case has not failed since they were stored."""
    return row["gain"] is not None and row["status"] not in (*FAILURES, "unsupported")


def _choice(row: Row) -> str:
    """Return the best choice so far in words, or why there is none."""
    if not _has_result(row):
        return ": ".join(filter(None, [row["status"].replace("_", " "), row["reason"]]))
    best = "default"
    if row["gain"] > 1:
        best = row["backend"]
        if row["algorithm"] is not None:
            best += f" {row['algorithm']}"
        if row["n_batch"]:
            best += f" n_batch {row['n_batch']}"
    if row["finished"]:
        return best
    return "; ".join(filter(None, [f"{best}, so far", row["reason"]]))


def _tried(row: Row) -> str:
    """Return how much of the list of candidates the search has covered."""
    if row["candidates_listed"] is None:
        return ""
    if row["finished"]:
        return f"all {row['candidates']:,}"
    return f"{row['candidates']:,} of {row['candidates_listed']:,}"


COLUMNS = (
    Column("label", lambda row: row["label"], optional=True),
    Column("shape", shape_text),
    Column("precision", precision_text),
    Column("default us", lambda row: number(row["default_time_us"]), right=True),
    Column("tuned us", lambda row: number(row["time_us"]), right=True),
    Column("gain", lambda row: f"{row['gain']:.2f}" if row["gain"] else "", right=True),
    Column("tried", _tried, right=True, optional=True),
    Column("choice", _choice),
)


def _min_gain(_context: object, _option: object, text: str) -> float:
    """Return ``--min-gain`` as a fraction. A bare number is always a percentage here."""
    gain = parse_percentage(text, is_bare_percent=lambda number: True)
    if not 0 <= gain <= 10:
        raise click.BadParameter(f"{quoted(text)} is not a percentage such as 2%")
    if "%" not in text and 0 < gain < 0.01:
        warn(
            f"--min-gain {text.strip()} means {100 * gain:g}%. "
            f"For {10_000 * gain:g}%, write --min-gain {10_000 * gain:g}%."
        )
    return gain


@click.command(
    "tune",
    epilog=examples(
        "tune 4096x16x4096 TN --precision bf16 -o tuned.json",
        "tune llm-inference --budget 10min -o tuned.json",
    ),
)
@job_options
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write this tuning table. If it exists, it is extended, and its unfinished searches "
    "continue.",
)
@click.option(
    "--variant",
    metavar="NAME",
    help="Tune with the environment variables of this variant of the job.",
)
@click.option(
    "--budget",
    metavar="TIME",
    callback=seconds_in,
    help="Limit the whole search to this time, such as 90s or 8h. Cases that take more of the "
    "workload's time get more of it. The default is 4s for each case.",
)
@click.option(
    "--min-gain",
    callback=_min_gain,
    default="1%",
    show_default=True,
    metavar="PERCENT",
    help="Keep the library's default unless another kernel is at least this much faster.",
)
@click.option(
    "--advice-only",
    is_flag=True,
    help="Skip the search, and only measure how much padding the shapes would gain.",
)
@format_option()
def command(
    output: Path,
    variant: str | None,
    budget: float | None,
    min_gain: float,
    advice_only: bool,
    output_format: str,
    **flags: Any,
) -> ExitCode:
    """Search for the fastest correct kernel for each case, and write a tuning table.

    With backends set to auto, the search covers every library and gemm-runner's own kernel. Run
    the command again to continue unfinished searches, or to retune after a library upgrade. To use
    the table, pass it to run with --tuning.

    JOB is a job file, or the name of a bundled job (gemm-runner init lists them). In its place you
    can give one or more shapes as MxNxK, each with optional settings after it, such as
    6144x16x4096 TN.
    """
    with stop_on_signals() as stop:
        from runner.execution.tuning import TuneOptions, tune_job

        job = job_from_options(flags)
        options = TuneOptions(output, budget, min_gain, advice_only, variant)
        with shown_progress() as progress:
            rows = tune_job(job, options, stop, progress)
        print_rows(rows, COLUMNS, output_format)
        if not advice_only:
            _summarise_search(rows, output, len({case.workload for case in job.cases}))
        _summarise_advice(rows, advice_only)
        stop.check()
    statuses = {row["status"] for row in rows}
    if statuses <= NEVER_RAN:
        say("error: no case could run; each row gives the reason")
        return ExitCode.CANNOT_RUN
    return ExitCode.FINDINGS if statuses & set(FAILURES) else ExitCode.OK


def _summarise_search(rows: list[Row], output: Path, workloads: int) -> None:
    """Say what the searches won in all, and whether another run would get further."""
    counts = Counter(row["status"].replace("_", " ") for row in rows)
    say(f"{', '.join(f'{count} {status}' for status, count in counts.items())}. Table: {output}")
    if timed := [row for row in rows if _has_result(row)]:
        before = sum(row["calls"] * row["default_time_us"] for row in timed)
        after = sum(row["calls"] * row["time_us"] for row in timed)
        mean = stats.geometric_mean(row["gain"] for row in timed)
        # The times of several workloads are never added.
        weighted = f", and {before / after:.3f}x for the total time" if workloads == 1 else ""
        say(f"The speedup over the defaults is {mean:.3f}x in the geometric mean{weighted}.")
    cut_short = [row for row in rows if row["candidates_listed"] and not row["finished"]]
    if cut_short:
        tried = sum(row["candidates"] or 0 for row in cut_short)
        listed = sum(row["candidates_listed"] for row in cut_short)
        searches = counted(len(cut_short), "search is", "searches are")
        say(f"{searches} unfinished, with {tried:,} of {listed:,} candidates tried.")
    if counts["not searched"] or any(row["reason"] is None for row in cut_short):
        say("To continue, run tune again with this table, or give it a longer --budget.")


def _summarise_advice(rows: list[Row], asked: bool) -> None:
    """Say which shapes would gain from padding. If ``asked``, also say that none would."""
    advised = [row for row in rows if (row["advice_gain"] or 0) >= _WORTH_ADVICE]
    unmeasured = [row for row in rows if row["advice_missing"]]
    if asked:
        for row in unmeasured:
            name = problem_name(row)
            say(f"{name} is unaligned, but padding was not measured: {row['advice_missing']}")
    if advised:
        say("Padding would help these shapes. It changes the problem, so tune does not apply it:")
    elif asked and not unmeasured:
        say("No shape would gain from padding.")
    for row in advised:
        changes = [
            f"{key} {row[key]} to {row[f'advice_{key}']}"
            for key in "mnk"
            if row[key] != row[f"advice_{key}"]
        ]
        change = ", ".join(changes) or "aligned leading dimensions"
        say(
            f"  {problem_name(row)}, {change}: {row['advice_gain']:.1f} times "
            f"faster, or {row['advice_gain_with_copies']:.1f} times including the copies"
        )
