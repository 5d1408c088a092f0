"""``gemm-runner trend``."""

from pathlib import Path

import click

from runner.cli.columns import key_column, logs_argument, print_findings, where_option
from runner.cli.render import Column, format_option, print_json
from runner.cli.terminal import warn
from runner.errors import ExitCode
from runner.words import percent


@click.command("trend")
@logs_argument
@click.option(
    "--baseline",
    "pinned_logs",
    multiple=True,
    metavar="LOGS",
    type=click.Path(path_type=Path),
    help="Measure drift against these pinned runs, not against the start of the history.",
)
@click.option(
    "--nights",
    type=click.IntRange(min=1),
    default=90,
    show_default=True,
    help="How many of the newest nights to search.",
)
@where_option
@format_option()
def command(
    logs: tuple[Path, ...],
    pinned_logs: tuple[Path, ...],
    nights: int,
    conditions: tuple[str, ...],
    output_format: str,
) -> ExitCode:
    """Find the night on which a case or a group of cases in LOGS stepped, and slow drift.

    Exits 1 if a slowdown is still in effect, and 3 if the newest night is incomplete.
    """
    from runner.analysis.select import parse_condition
    from runner.analysis.store.history import open_history
    from runner.analysis.summaries import event_note, trend_events, trend_lines
    from runner.analysis.trend import find_trends, read_pinned

    where = [parse_condition(text) for text in conditions]
    pinned = read_pinned(pinned_logs) if pinned_logs else []
    with open_history(logs) as history:
        trend = find_trends(history, nights, pinned, where)
    summary = trend.summary
    for message in summary["warnings"] + summary["gaps"] * (output_format == "json"):
        warn(message)
    if output_format == "json":
        print_json({"summary": summary, "changes": trend.changes})
        return trend.exit_code
    events = trend_events(summary, trend.changes)
    # Several runs a day need the hour to be told apart.
    daily = len({night.started // 86400 for night in trend.nights}) == len(trend.nights)
    columns = [
        Column("since", lambda event: event["night"][: 10 if daily else 19].replace("T", " ")),
        key_column("kind", "kind"),
        Column("change", lambda event: percent(event["ratio"]), right=True),
        key_column("where", "where"),
        key_column("what", "what"),
        Column("what else changed", event_note, optional=True),
    ]
    rows = trend.changes if output_format == "csv" else events
    print_findings(trend_lines(summary, events), rows, columns, output_format)
    return trend.exit_code
