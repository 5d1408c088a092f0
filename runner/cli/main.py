"""The ``gemm-runner`` command: finds the subcommand, and turns errors into exit codes."""

import gc
import importlib
import os
import sys
from pathlib import Path

import click

from runner import __version__
from runner.cli.examples import examples
from runner.cli.terminal import say
from runner.errors import ExitCode, RunnerError
from runner.words import closest

#: Each command is ``command`` in the module of its name, imported only when it is used.
COMMANDS = {
    "init": "List the bundled jobs, or copy one to edit.",
    "validate": "Check job files for mistakes.",
    "plan": "List a job's cases, and whether each can run.",
    "run": "Time a job or a shape, check the results and write a log.",
    "show": "Show, filter or export the results in logs.",
    "devices": "List the GPUs and libraries, and say what is missing.",
    "selftest": "Test every backend, operation and precision here.",
    "check": "Say in one line whether this node's GPUs are fit for work.",
    "submit": "Submit a job to Slurm.",
    "compare": "Compare two runs, machines, backends or installations.",
    "fleet": "Find faulty or slow GPUs, and nodes that did not report.",
    "trend": "Find the night on which performance changed.",
    "report": "Write a report as one self-contained HTML page.",
    "tune": "Search for faster kernels and write a tuning table.",
    "import": "Convert other tools' files to a job, a log or a tuning table.",
    "export": "Convert a logged case or a tuning table for other tools.",
}


class _Commands(click.Group):
    """The group of subcommands. It lists them without importing any."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "import_" if cmd_name == "import" else cmd_name
        command: click.Command = importlib.import_module(f"runner.cli.{module}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=examples("run 4096x4096x4096 --precision bf16", "run quickstart", "show results"),
)
@click.version_option(__version__, prog_name="gemm-runner")
def cli() -> None:
    """Benchmark GEMMs (matrix multiplications) on GPUs, and check every result.

    Each command explains itself with --help. The exit code is 0 if all is well, 1 if something is
    wrong or slow, 2 for bad input, and 3 if the command could not run or finish.
    """


def _with_near_option(error: click.NoSuchOption) -> click.UsageError:
    """Return the error with a suggestion only if an option is near. Click's own are often far."""
    options = error.ctx.command.get_params(error.ctx) if error.ctx else []
    names = [name[2:] for option in options for name in option.opts if name.startswith("--")]
    guess = closest(error.option_name.lstrip("-"), names)
    advice = f" Did you mean '--{guess}'?" if guess else ""
    return click.UsageError(error.message + advice, error.ctx)


def dispatch(arguments: list[str] | None = None) -> int:
    """Run one command line and return its exit code. A command's None counts as 0."""
    try:
        code = cli.main(arguments, prog_name="gemm-runner", standalone_mode=False)
        sys.stdout.flush()
    except click.NoSuchOption as error:
        _with_near_option(error).show()
        return ExitCode.BAD_INPUT
    except click.ClickException as error:
        error.show()
        return ExitCode.BAD_INPUT
    except RunnerError as error:
        say(f"error: {error}")
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        say("error: interrupted")
        return ExitCode.CANNOT_RUN
    except BrokenPipeError:
        # The reader has seen enough. Keep Python from complaining as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitCode.OK
    except OSError as error:
        say(f"error: {error}")
        return ExitCode.CANNOT_RUN
    return int(code or 0)


def main() -> None:
    """Prepare the standard streams, run the command line, and exit."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # It is closed. In this order, each gets its own descriptor.
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
        if mode == "w":  # A label that the terminal's encoding lacks must not end the command.
            getattr(sys, name).reconfigure(errors="backslashreplace")
    code = dispatch()
    gc.freeze()  # Spares the interpreter a last search for garbage.
    sys.exit(code)
