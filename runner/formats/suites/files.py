"""A suite's text with its ``include:`` lines filled in, and the YAML documents that it makes."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from runner.errors import InputError
from runner.formats.remarks import Remarks
from runner.formats.yaml_values import Value, is_content, load_value, without_comment
from runner.jobs.mistakes import Mistakes, Place
from runner.model.variables import ROCM_ROOTS
from runner.text import read_text
from runner.words import quoted

#: For a suite and all that it includes, each file as often as it is included.
MAX_SUITE_BYTES = 8 * 2**20
MAX_INCLUDES = 1000
MAX_INCLUDE_DEPTH = 32

#: Each library's file of types, anchors and defaults.
COMMON_FILES = {"rocblas": "rocblas_common.yaml", "hipblaslt": "hipblaslt_common.yaml"}
INCLUDE = re.compile(r"include\s*:\s*(\S.*)")
_DOCUMENT_MARK = re.compile(r"(?:---|\.\.\.)(?:\s+|$)")
_ALIAS = re.compile(r"(?:^|[\s\[{,])\*(\w[\w-]*)")
_ANCHOR = re.compile(r"&(\w[\w-]*)")
_HIPBLASLT = re.compile(r"\bmatmul\b|hipblaslt")
_BENCHES = ("rocblas-bench", "hipblaslt-bench")


class Line(NamedTuple):
    """A line of the suite, or of a file that it includes."""

    text: str
    path: Path
    number: int
    #: The line of the suite itself: this one, or the ``include:`` that leads to it.
    suite_number: int


def read_documents(path: Path, remarks: Remarks) -> Iterator[tuple[Value, Sequence[Line]]]:
    """Yield each YAML document of a suite, with its lines. Raises InputError."""
    files = _Files(path, remarks)
    for count, lines in enumerate(_split(files.lines_of(path, (), None))):
        if count == 0:
            lines = files.with_common_file(lines)
        if lines:
            text = "\n".join(line.text for line in lines)
            yield load_value(text, path, _PlacedMistakes(lines)), lines


def _split(lines: Sequence[Line]) -> list[list[Line]]:
    """Return the lines of each document. A mark such as ``---`` is left out."""
    documents: list[list[Line]] = [[]]
    for line in lines:
        if mark := _DOCUMENT_MARK.match(line.text):
            documents.append([line._replace(text=line.text[mark.end() :])])
        elif not line.text.startswith("%YAML"):
            documents[-1].append(line)
    return [found for found in documents if any(is_content(line.text) for line in found)]


class _PlacedMistakes(Mistakes):
    """Reports a mistake in the joined text under the file and line that it came from."""

    def __init__(self, lines: Sequence[Line]) -> None:
        super().__init__()
        self._lines = lines

    def add(self, place: Place, message: str) -> None:
        message = re.sub(
            r"(?<=starts on line )\d+", lambda n: str(self._line(int(n[0])).number), message
        )
        line = self._line(place.line)
        super().add(Place(line.path, line.number, place.column), message)

    def _line(self, number: int) -> Line:
        return self._lines[min(number, len(self._lines)) - 1]


class _Files:
    """Finds and reads the files of one suite, within the limits."""

    def __init__(self, suite: Path, remarks: Remarks) -> None:
        self._suite, self._remarks = suite, remarks
        self._size = self._includes = 0

    def lines_of(self, path: Path, parents: tuple[Path, ...], under: int | None) -> list[Line]:
        """Return a file's lines with its includes filled in. ``under`` is the suite's own line."""
        text = read_text(path, MAX_SUITE_BYTES)
        self._size += len(text)
        if self._size > MAX_SUITE_BYTES:
            raise InputError(
                f"{self._suite}: with its includes, it is larger than the limit of "
                f"{MAX_SUITE_BYTES // 2**20} MiB; import its parts one by one"
            )
        lines: list[Line] = []
        has_key = needs_key = False
        # YAML also ends a line at these, which would put the line numbers out.
        for number, written in enumerate(re.sub("[\x85\u2028\u2029]", " ", text).split("\n"), 1):
            line = Line(written, path, number, under or number)
            if include := INCLUDE.match(without_comment(written)):
                name = include[1].strip().strip("\"'")
                included = self._included(name, line, (*parents, path.resolve()))
                lines += included
                needs_key = not has_key and _last_key(included) not in (None, "Tests")
                continue
            if _key_of(written):
                has_key, needs_key = True, False
            elif needs_key and written.startswith("- "):
                # A bare list of tests, which would otherwise run on from the included file.
                lines.append(line._replace(text="Tests:"))
                needs_key = False
            lines.append(line)
        return lines

    def _included(self, name: str, line: Line, parents: tuple[Path, ...]) -> list[Line]:
        where = f"{line.path}:{line.number}"
        self._includes += 1
        if self._includes > MAX_INCLUDES or len(parents) > MAX_INCLUDE_DEPTH:
            raise InputError(
                f"{where}: the limit is {MAX_INCLUDES:,} includes, nested {MAX_INCLUDE_DEPTH} "
                "deep; import the suite's parts one by one"
            )
        path = line.path.parent / name.replace("\\", "/")
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name that is too long.
            path = self._elsewhere(path.name, f"{where}: the included file {name[:500]} is missing")
        if not path.is_file():
            raise InputError(
                f"{where}: the included {path} is not a regular file; name one that is"
            )
        if path.resolve() in parents:
            raise InputError(
                f"{where}: {path} includes itself, directly or through other files; remove this "
                "line"
            )
        return self.lines_of(path, parents, line.suite_number)

    def _elsewhere(self, name: str, problem: str) -> Path:
        """Return a file of this name from the usual folders. Raises InputError with ``problem``."""
        folders = _usual_folders(self._suite)
        for folder in folders:
            path = folder / name
            if os.path.isfile(path) and not path.samefile(self._suite):  # noqa: PTH113
                if (fact := f"took {name} from {folder}") not in self._remarks.facts:
                    self._remarks.facts.append(fact)
                return path
        raise InputError(
            f"{problem}, and {quoted(name)} is not in {', '.join(map(str, folders))}. Put a copy "
            "beside the suite. The vendors' own files are installed beside their benches, and are "
            "under clients/ in the source of rocBLAS and hipBLASLt."
        )

    def with_common_file(self, lines: list[Line]) -> list[Line]:
        """Return the first document, after the vendor's common file if it needs that one's anchors.

        A bench puts that file before whatever it is given.
        """
        texts = [without_comment(line.text) for line in lines]
        whole = "\n".join(texts)
        name = COMMON_FILES["hipblaslt" if _HIPBLASLT.search(whole) else "rocblas"]
        if any(path.name in COMMON_FILES.values() for path in {line.path for line in lines}):
            return lines
        anchors = set(_ANCHOR.findall(whole))
        for line, text in zip(lines, texts, strict=True):
            if unknown := [alias for alias in _ALIAS.findall(text) if alias not in anchors]:
                problem = (
                    f"{line.path}:{line.number}: the alias {quoted('*' + unknown[0])} has no "
                    f"anchor, so it may need {name}"
                )
                common = self.lines_of(self._elsewhere(name, problem), (), line.suite_number)
                if _last_key(lines) is None:
                    common.append(lines[0]._replace(text="Tests:"))
                return [each for part in _split(common) for each in part] + lines
        return lines


def _key_of(text: str) -> str | None:
    """Return the key of the whole document that starts on this line, if one does."""
    if text[:1].isalpha() or text.startswith(('"', "'")):
        return text.partition(":")[0].strip(" \"'")
    return None


def _last_key(lines: Sequence[Line]) -> str | None:
    return next(filter(None, (_key_of(line.text) for line in reversed(lines))), None)


def _usual_folders(suite: Path) -> list[Path]:
    """Return where to look for a file that is not where its ``include:`` says, in order."""
    roots = [root for name in ROCM_ROOTS if (root := os.environ.get(name))] or ["/opt/rocm"]
    benches = [Path(found).resolve() for name in _BENCHES if (found := shutil.which(name))]
    folders = [
        suite.parent,
        suite.parent / ".." / "include",  # The vendors build their tests with this one.
        *(Path(root, "bin") for root in roots),
        *(bench.parent for bench in benches),
    ]
    return list(dict.fromkeys(folders))
