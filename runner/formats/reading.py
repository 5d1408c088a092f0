"""Reads one file in a single pass, whatever formats it holds."""

from collections.abc import Iterator
from pathlib import Path

from runner.errors import InputError
from runner.formats import result_csv
from runner.formats.base import Context, Entry, FileError, Format, LineError, Lines, Stated, Target
from runner.formats.registry import READERS
from runner.formats.remarks import Remarks
from runner.formats.shell import plain_lines
from runner.model.settings import SettingError
from runner.text import open_lines

_WANTED = {"job": "GEMM", "log": "timed result", "table": "kernel choice"}
_SUFFIXES = {"job": ".yaml", "log": ".jsonl", "table": ".json"}


class Source:
    """One file. ``formats`` and ``remarks`` fill up as it is read."""

    def __init__(self, path: Path, target: Target, stated: Stated) -> None:
        self.path, self._target, self._stated = path, target, stated
        self.remarks = Remarks(path)
        #: The count of entries by the name of their format.
        self.formats: dict[str, int] = {}
        self._unusable: Format | None = None
        # Rows that a vendor's format skipped must not come back in as the rows of a plain table.
        self._has_vendor_rows = False

    def entries(self) -> Iterator[tuple[int, Entry, bool]]:
        """Each entry with its line, and whether it may repeat a command of this file.

        Raises InputError if there is none.
        """
        yield from self._vendor_entries()
        if self.formats:
            return
        remarks = Remarks(self.path)
        try:
            # A pipe cannot be read twice.
            if not self._has_vendor_rows and self.path.is_file():
                found = result_csv.table_entries(self.path, self._target, self._stated, remarks)
                for line, entry in found:
                    self.formats[result_csv.NAME] = self.formats.get(result_csv.NAME, 0) + 1
                    for note in entry.notes:
                        remarks.change(line, note)
                    yield line, entry, False
                if self.formats or not self.remarks.skipped:
                    self.remarks = remarks
        except InputError:
            if not (self.remarks.skipped or self._unusable):
                raise
        if not self.formats:
            raise InputError(self._why_empty())

    def _vendor_entries(self) -> Iterator[tuple[int, Entry, bool]]:
        lines = Lines(plain_lines(open_lines(self.path)))
        context = Context(lines, self._target, self._stated)
        readers = [(form, form.reader(context), self._target in form.targets) for form in READERS]
        counts, remarks = self.formats, self.remarks
        for text in lines:
            context.line = lines.number
            for form, read, usable in readers:
                try:
                    entry = read(text)
                except (LineError, SettingError) as error:
                    context.previous = None
                    if usable:
                        remarks.skip(context.line, str(error))
                        self._has_vendor_rows |= len(form.targets) > 1
                    break
                except FileError as error:
                    raise InputError(f"{self.path}:{context.line}: {error}") from None
                if entry is None:
                    continue
                context.previous = entry
                if usable:
                    counts[form.name] = counts.get(form.name, 0) + 1
                    for note in entry.notes:
                        remarks.change(context.line, note)
                    yield context.line, entry, form.repeats_commands
                else:
                    self._unusable = form
                break

    def _why_empty(self) -> str:
        start = f"{self.path}: found no {_WANTED[self._target]} to import"
        if self.remarks.skipped:
            return "\n".join([f"{start}.", *self.remarks.messages()])
        if form := self._unusable:
            outputs = " or ".join(f"NAME{_SUFFIXES[target]}" for target in form.targets)
            return f"{start}. It holds {form.name}, for which -o should be {outputs}."
        if self.remarks.not_a_table:
            return f"{start}, and it cannot be read as a table.\n{self.remarks.not_a_table}"
        known = ", ".join(form.name for form in READERS if self._target in form.targets)
        table = {"job": "m, n and k", "log": "m, n, k and time_us"}.get(self._target)
        return f"{start}. It looked for {known}{f', and a table with {table}' * bool(table)}."
