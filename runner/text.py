"""Reads text as people save it: any common encoding, any line ending, gzip or not."""

import codecs
import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

from runner.errors import InputError

MAX_LINE_CHARACTERS = 2**20

# UTF-32's little-endian mark starts with UTF-16's, so it goes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive; save the sheet as CSV, or unpack the archive",
    b"\xd0\xcf\x11\xe0": "an Excel 97 workbook; save the sheet as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz; unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2; unpack it, or use gzip",
    b"{\\rtf": "rich text; save it as plain text",
}
_WINDOWS_FALLBACK = "gemm-runner-cp1252"


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_WINDOWS_FALLBACK, _as_windows_text)


def read_text(path: Path, limit_bytes: int) -> str:
    """The whole file, with ``\\n`` ending its lines. The limit holds after unpacking too."""
    with _open_bytes(path) as stream:
        data = stream.read(limit_bytes + 1)
    if len(data) > limit_bytes:
        raise InputError(f"{path}: larger than the limit of {limit_bytes / 2**20:g} MiB; split it")
    text = data.decode(*_encoding(path, data[:512]))
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}:{line}: holds a NUL byte, so it is binary or damaged, not text")
    # Files that were joined with cat keep their marks.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n")


def open_lines(path: Path) -> Iterator[str]:
    """Each line without its ending, in constant memory, cut at ``MAX_LINE_CHARACTERS``."""
    with _open_bytes(path) as stream:
        encoding, errors = _encoding(path, stream.peek(512)[:512])
        with io.TextIOWrapper(stream, encoding, errors) as text:
            while line := text.readline(MAX_LINE_CHARACTERS):
                yield line.rstrip("\n").lstrip("\ufeff")
                while line and not line.endswith("\n"):
                    line = text.readline(MAX_LINE_CHARACTERS)


@contextlib.contextmanager
def _open_bytes(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    try:
        with Path(path).open("rb") as file:
            if file.peek(2).startswith(b"\x1f\x8b"):
                with gzip.GzipFile(fileobj=file) as unpacked:
                    yield unpacked
            else:
                yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip file is cut short or damaged; copy it again") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _encoding(path: Path, start: bytes) -> tuple[str, str]:
    """The codec and the error handler for a file that starts with these bytes."""
    for magic, what in _NOT_TEXT.items():
        if start.startswith(magic):
            raise InputError(f"{path}: this is {what}")
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding, "replace"
    # Without a mark, UTF-16 shows as a NUL in every other byte.
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) <= len(start) / 32:
        return "utf-16-be" if even > odd else "utf-16-le", "replace"
    return "utf-8", _WINDOWS_FALLBACK
