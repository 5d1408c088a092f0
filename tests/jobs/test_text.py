import codecs
import gzip
from pathlib import Path

import pytest

from runner.errors import InputError
from runner.text import MAX_LINE_CHARACTERS, open_lines, read_text

TEXT = "größe: 4 × 4\n\nlast line\n"
SAVED = {
    "utf-8": TEXT.encode(),
    "utf-8 with a mark": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "utf-16 without a mark": TEXT.encode("utf-16-le"),
    "utf-16 big-endian without a mark": TEXT.encode("utf-16-be"),
    "utf-32": TEXT.encode("utf-32"),
    "windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "old mac": TEXT.replace("\n", "\r").encode(),
    "joined files": TEXT.replace("last", "\ufefflast").encode("utf-8-sig"),
}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("form", SAVED)
def test_every_saved_form_reads_alike(write, form, packed):
    path = write("file", gzip.compress(SAVED[form]) if packed else SAVED[form])
    assert read_text(path, 1000) == TEXT
    assert list(open_lines(path)) == ["größe: 4 × 4", "", "last line"]


def test_the_limit_holds_after_unpacking(write):
    path = write("bomb.gz", gzip.compress(b"a" * (2**20 + 1)))
    with pytest.raises(InputError, match="limit of 1 MiB"):
        read_text(path, 2**20)
    assert len(read_text(path, 2**20 + 1)) == 2**20 + 1


def test_an_endless_line_is_cut_and_the_next_is_kept(write):
    path = write("log", b"a" * (3 * MAX_LINE_CHARACTERS) + b"\nnext")
    assert list(open_lines(path)) == ["a" * MAX_LINE_CHARACTERS, "next"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(TEXT.encode())[:-9], "cut short"),
        (b"PK\x03\x04....", "save the sheet as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_text_is_named(write, content, cause):
    path = write("file", content)
    with pytest.raises(InputError, match=cause):
        read_text(path, 1000)
    with pytest.raises(InputError, match=cause):
        list(open_lines(path))


def test_a_nul_byte_and_a_missing_file(write):
    with pytest.raises(InputError, match="file:2: holds a NUL"):
        read_text(write("file", b"first line\nsecond\0line\n"), 1000)
    with pytest.raises(InputError, match="cannot read absent: No such file"):
        read_text(Path("absent"), 1000)
