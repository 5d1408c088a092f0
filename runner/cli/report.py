"""``gemm-runner report``."""

from pathlib import Path

import click

from runner.cli.columns import (
    accept_option,
    logs_argument,
    max_age_option,
    refuse_to_replace_log,
    where_option,
)
from runner.cli.examples import examples
from runner.cli.terminal import say, warn
from runner.errors import ExitCode
from runner.files import publish


@click.command("report", epilog=examples("report results -o report.html"))
@logs_argument
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    show_default=True,
    help="Write the page to this file.",
)
@click.option("--title", help="Use this title instead of the job's name.")
@max_age_option
@accept_option
@where_option
def command(
    logs: tuple[Path, ...],
    output: Path,
    title: str | None,
    max_age_s: float | None,
    accept_s: float | None,
    conditions: tuple[str, ...],
) -> ExitCode:
    """Write an HTML page with the verdict of fleet, charts and tables.

    The page is one file, and needs no network. LOGS are log files, or folders of them.

    The exit code is 1 if there are findings, and 3 if the newest night is incomplete. The page is
    written in either case.
    """
    from runner.analysis.assessment import assess
    from runner.analysis.names import day_name
    from runner.analysis.select import parse_condition
    from runner.analysis.state import Question
    from runner.analysis.store.history import open_history
    from runner.report.overview import headline
    from runner.report.page import render

    refuse_to_replace_log(output, logs)
    question = Question(accept_s, max_age_s, [parse_condition(text) for text in conditions])
    with open_history(logs) as history:
        assessment = assess(history, question)
    for message in history.warnings + [gap.text for gap in assessment.gaps]:
        warn(message)
    flags = [word for text in conditions for word in ("--where", text)]
    if max_age_s is not None:
        flags += ["--max-age", f"{max_age_s:.0f}s"]
    if accept_s is not None:
        flags += ["--accept", day_name(accept_s - 1)]
    publish(output, render(assessment, list(map(str, logs)), title, flags))
    say(f"wrote {output}: {headline(assessment)}")
    return assessment.exit_code
