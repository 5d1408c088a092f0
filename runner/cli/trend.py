"""``gemm-runner trend``."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from runner.analysis.nights import TREND_NIGHTS
from runner.cli.columns import (
    accept_option,
    key_column,
    logs_argument,
    print_findings,
    print_warnings,
    where_option,
)
from runner.cli.examples import examples
from runner.cli.render import Column, format_option, print_json
from runner.errors import ExitCode
from runner.logs.runs import timestamp_of
from runner.model.rows import Row
from runner.words import percent

if TYPE_CHECKING:
    from runner.analysis.trend import Trend


@click.command(
    "trend",
    epilog=examples(
        "trend results --nights 30", "trend results --where precision=fp8 --baseline acceptance"
    ),
)
@logs_argument
@click.option(
    "--baseline",
    "pinned_logs",
    multiple=True,
    metavar="LOGS",
    type=click.Path(path_type=Path),
    help="Measure drift from these runs, instead of from the start of the history.",
)
@click.option(
    "--nights",
    type=click.IntRange(min=1),
    metavar="N",
    help="Read only the newest N nights. By default, the findings use all nights, and the table "
    f"of changes uses the newest {TREND_NIGHTS}.",
)
@accept_option
@where_option
@format_option()
def command(
    logs: tuple[Path, ...],
    pinned_logs: tuple[Path, ...],
    nights: int | None,
    accept_s: float | None,
    conditions: tuple[str, ...],
    output_format: str,
) -> ExitCode:
    """Find the night on which a case or a group of cases got faster or slower.

    It also finds slow drift. LOGS are log files, or folders of them.

    The findings and the exit code are those of fleet. With --baseline, drift from those runs is a
    finding too.
    """
    from runner.analysis.select import parse_condition
    from runner.analysis.summaries import trend_lines
    from runner.analysis.trend import trend_of_logs

    where = [parse_condition(text) for text in conditions]
    trend = trend_of_logs(logs, pinned_logs, nights, accept_s, where)
    print_warnings(trend.warnings, trend.gaps, output_format)
    changes = [change.as_row() for change in trend.changes]
    if output_format == "json":
        print_json({"summary": trend.summary, "changes": changes})
    else:
        rows = changes if output_format == "csv" else _event_rows(trend)
        print_findings(trend_lines(trend), rows, _COLUMNS, output_format)
    return trend.exit_code


_COLUMNS = (
    key_column("since", "since"),
    key_column("kind", "kind"),
    Column("change", lambda event: percent(event["ratio"]), right=True),
    key_column("where", "where"),
    key_column("what", "what"),
    key_column("what else changed", "note"),
)


def _event_rows(trend: "Trend") -> list[Row]:
    # Several runs a day need the hour to be told apart.
    is_daily = len({night.started // 86400 for night in trend.nights}) == len(trend.nights)
    length = len("2025-03-01" if is_daily else "2025-03-01 22:00:00")
    return [
        {
            "since": timestamp_of(event.example.night)[:length].replace("T", " "),
            "kind": event.example.kind,
            "ratio": event.ratio,
            "where": event.where,
            "what": event.what,
            "note": event.note,
        }
        for event in trend.events
    ]
