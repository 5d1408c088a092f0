"""Shows how far a run has come: a bar on a terminal, plain lines elsewhere."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator

from runner.cli.terminal import printable, say, warn
from runner.execution.progress import Progress
from runner.words import counted

_LINE_EVERY_S = 10.0


@contextlib.contextmanager
def shown_progress() -> Iterator[Progress]:
    """Yield the display that suits standard error."""
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        with contextlib.closing(_Bar()) as bar:
            yield bar
    else:
        yield _Lines()


class _Lines(Progress):
    """Prints a line now and then, which suits a batch job's output file."""

    def start(self, title: str, cases: int, weight: float) -> None:
        self._title, self._cases, self._weight = title, cases, weight
        self._done, self._done_weight = 0, 0.0
        self._began = self._shown = time.monotonic()
        say(f"{title}: {counted(cases, 'case')}")

    def advance(self, weight: float, finding: str | None = None) -> None:
        self._done, self._done_weight = self._done + 1, self._done_weight + weight
        if finding:
            say(finding)
        now = time.monotonic()
        if now - self._shown < _LINE_EVERY_S or self._done >= self._cases:
            return
        self._shown = now
        line = f"{self._title}: {self._done:,} of {self._cases:,} done"
        # Cases that are measured together end together, so the first bears the time of them all.
        if self._done > 1 and self._done_weight:
            left_s = max(0, (now - self._began) * (self._weight / self._done_weight - 1))
            left = f"{left_s:.0f} s" if left_s < 120 else f"{left_s / 60:.0f} min"
            line += f", about {left} left"
        say(line)

    def notice(self, text: str) -> None:
        warn(text)


class _Bar(Progress):
    """Draws a bar that vanishes at the end. Warnings and findings are printed above it."""

    def __init__(self) -> None:
        from rich import console, progress

        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[done]}/{task.fields[cases]}"),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            refresh_per_second=4,
        )
        self._task = self._bar.add_task("starting", total=None, done=0, cases="?")
        self._done = 0
        self._bar.start()

    def start(self, title: str, cases: int, weight: float) -> None:
        self._done = 0
        name = printable(title)[:30]
        self._bar.reset(self._task, total=weight or 1, description=name, done=0, cases=cases)

    def advance(self, weight: float, finding: str | None = None) -> None:
        self._done += 1
        self._bar.update(self._task, advance=weight, done=self._done)
        if finding:
            self._print(finding)

    def notice(self, text: str) -> None:
        self._print(f"warning: {text}")

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._bar.stop()

    def _print(self, text: str) -> None:
        with contextlib.suppress(OSError):  # The run outlives its terminal.
            self._bar.console.out(printable(text), highlight=False)
