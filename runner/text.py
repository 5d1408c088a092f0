"""Turns a file into text. Jobs, tables, imports and logs are all read through here.

A file may be UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ending, and packed with gzip.
Its content decides, never its name. It is read once from the start, so it may be a pipe.

Statistical detectors, such as charset_normalizer and chardet, are not used. They judge by natural
language, and take some short, valid UTF-8 tables for UTF-16 or Windows-1252.
"""

import contextlib
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from runner.errors import InputError

MAX_LINE_CHARACTERS = 2**20

_MARK = "\ufeff"
#: The characters in which ``surrogateescape`` keeps the bytes that are not UTF-8.
_ESCAPED_BYTES = re.compile("[\udc80-\udcff]+")


class DamagedGzipError(InputError):
    """The packed data stops short or is spoilt. What was read before that point stands."""


def read_text(path: Path, limit_bytes: int) -> str:
    """Return the whole file, with ``\\n`` ending its lines. The limit holds after unpacking."""
    with _open_bytes(path) as stream:
        data = stream.read(limit_bytes + 1)
    if len(data) > limit_bytes:
        raise InputError(f"{path}: larger than the limit of {limit_bytes / 2**20:g} MiB; split it")
    text = _with_windows_characters(data.decode(*_codec(data)))
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            f"{path}:{line}: holds a NUL byte, so it is binary or damaged, not text. If it is a "
            "workbook, save the sheet as CSV; if it is an archive, unpack it, or use gzip"
        )
    # Files that were joined with cat keep their marks.
    return text.lstrip(_MARK).replace("\n" + _MARK, "\n")


def open_lines(path: Path) -> Iterator[str]:
    """Yield each line without its ending, in constant memory, cut at ``MAX_LINE_CHARACTERS``."""
    with _open_bytes(path) as stream, io.TextIOWrapper(stream, *_codec(stream.peek(4))) as text:
        while line := text.readline(MAX_LINE_CHARACTERS):
            yield _with_windows_characters(line.rstrip("\n").lstrip(_MARK))
            while line and not line.endswith("\n"):
                line = text.readline(MAX_LINE_CHARACTERS)


@contextlib.contextmanager
def open_damaged_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """Open a file for a reader that reports damage itself, as the reader of logs does.

    A byte that cannot be decoded becomes U+FFFD.
    """
    with _open_bytes(path) as stream:
        encoding, _ = _codec(stream.peek(4))
        with io.TextIOWrapper(stream, encoding, "replace") as text:
            yield text


def is_gzip(start: bytes) -> bool:
    """Return whether a file that starts so is gzip, even one that was cut after its first byte."""
    return start[:2] in (b"\x1f\x8b", b"\x1f")


@contextlib.contextmanager
def _open_bytes(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    """Open the file's unpacked bytes. A failure to read them becomes an InputError."""
    try:
        with Path(path).open("rb") as file:
            if is_gzip(file.peek(2)):
                with gzip.GzipFile(fileobj=file) as unpacked:
                    yield unpacked
            else:
                yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DamagedGzipError(
            f"{path}: the gzip file is cut short or damaged; copy it again"
        ) from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _codec(start: bytes) -> tuple[str, str]:
    """Return the encoding of a file that starts so, and the error handler to read it with."""
    # A crash, or a log that was emptied while open, leaves zeros where the first character was.
    encoding = "utf-8" if start.startswith(bytes(4)) else json.detect_encoding(start)
    return encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace"


def _with_windows_characters(text: str) -> str:
    """Return the text with each byte that was not UTF-8 read as Windows-1252.

    This is decided byte by byte, since a file may mix the two, or be ASCII for megabytes.
    """
    try:
        text.encode()  # It fails only on an escaped byte, and is far quicker than a search.
    except UnicodeEncodeError:
        return _ESCAPED_BYTES.sub(
            lambda run: run[0].encode("utf-8", "surrogateescape").decode("cp1252", "replace"), text
        )
    return text
