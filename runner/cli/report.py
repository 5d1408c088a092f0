"""``gemm-runner report``."""

from pathlib import Path

import click

from runner.cli.columns import logs_argument, max_age_option, refuse_to_replace_log
from runner.cli.terminal import say, warn
from runner.errors import ExitCode
from runner.files import publish


@click.command("report")
@logs_argument
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    show_default=True,
    help="The page to write.",
)
@click.option("--title", help="In place of the job's name.")
@max_age_option
def command(
    logs: tuple[Path, ...], output: Path, title: str | None, max_age_s: float | None
) -> ExitCode:
    """Write one HTML page on LOGS: the verdict on the newest night, charts and tables.

    The page needs no network. It is written whatever it says. Exits 1 if it has findings, and 3
    if the newest night is incomplete.
    """
    from runner.analysis.assessment import assess
    from runner.analysis.store.history import open_history
    from runner.report.overview import headline
    from runner.report.page import render

    refuse_to_replace_log(output, logs)
    with open_history(logs) as history:
        assessment = assess(history, max_age_s)
    for message in history.warnings + [gap.text for gap in assessment.gaps]:
        warn(message)
    publish(output, render(assessment, list(map(str, logs)), title))
    say(f"wrote {output}: {headline(assessment)}")
    return assessment.exit_code
