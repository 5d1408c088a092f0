"""``gemm-runner selftest``: every backend, operation and precision, and a report for a bug."""

import click

from runner.cli.examples import examples
from runner.cli.options import devices_option
from runner.cli.progress import shown_progress
from runner.cli.render import Column, format_option, print_rows
from runner.cli.terminal import emit, printable, say
from runner.errors import ExitCode
from runner.execution.stop import stop_on_signals
from runner.jobs.device_choice import parse_devices

COLUMNS = (
    Column("device", lambda row: str(row["device"])),
    Column("backend", lambda row: row["backend"]),
    Column("ok", lambda row: str(row["ok"]), right=True),
    Column("unsupported", lambda row: str(row["unsupported"]), right=True),
    Column("failed", lambda row: str(row["failed"]), right=True),
    Column("passed", lambda row: row["passed"]),
)


@click.command("selftest", epilog=examples("selftest --devices 0"))
@devices_option
@format_option()
def command(devices: str | None, output_format: str) -> ExitCode:
    """Test every backend, operation and precision on this machine's devices.

    The output ends with a summary that you can paste into a bug report. JSON and CSV list every
    case, with the reason for each one that is unsupported. The exit code is 1 if any case is wrong
    or fails.
    """
    from runner.execution.selftest import run_selftest

    wanted = parse_devices(devices or "auto")
    with stop_on_signals() as stop, shown_progress() as progress:
        selftest = run_selftest(wanted, stop, progress)
    report = printable("\n".join(["", *selftest.report()]))
    if output_format in ("table", "markdown"):
        print_rows(selftest.tally(), COLUMNS, output_format)
        emit(report)
    else:  # Programs get the rows alone on standard output.
        print_rows(selftest.results, COLUMNS, output_format)
        say(report)
    return selftest.exit_code
