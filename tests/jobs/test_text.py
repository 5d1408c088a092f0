import bz2
import codecs
import gzip
import io
import lzma
import os
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.errors import InputError
from runner.text import MAX_LINE_CHARACTERS, open_lines, read_text

from support import call, gemm_runner

TEXT = "größe: 4 × 4\n\nlast line\n"
ROWS = "".join(f"{m},{m * m},64\n" for m in range(500)).encode()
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


def workbook():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(zipfile.ZipInfo("xl/sheet1.xml"), ROWS, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(TEXT.encode())[:-9], "cut short"),
        (workbook(), "save the sheet as CSV"),
        (lzma.compress(ROWS), "unpack it, or use gzip"),
        (bz2.compress(ROWS), "unpack it, or use gzip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_text_is_named(write, content, cause):
    path = write("file", content)
    with pytest.raises(InputError, match=cause):
        read_text(path, 2**20)
    refused = call("import", path, "-o", "job.yaml")
    assert (refused.code, cause in refused.err) == (2, True), refused.err


def test_a_nul_byte_and_a_missing_file(write):
    with pytest.raises(InputError, match="file:2: holds a NUL"):
        read_text(write("file", b"first line\nsecond\0line\n"), 1000)
    with pytest.raises(InputError, match="cannot read absent: No such file"):
        read_text(Path("absent"), 1000)


ODD_WORDS = ["größe", "×", "€", "слой", "注意力", "😀", "\x1b[31m", "█▏", "─", "\t", "\b"]
LINES = st.lists(
    st.lists(st.sampled_from(ODD_WORDS) | st.text("mnk,:019 ", min_size=1), max_size=4).map(
        lambda words: " label ".join(["shape", *words])
    ),
    min_size=1,
    max_size=30,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    lines=LINES,
    encoding=st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]),
    mark=st.sampled_from(["", "\ufeff"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_any_text_comes_back_as_it_was_saved(tmp_path_factory, lines, encoding, mark, ending, pack):
    path = tmp_path_factory.getbasetemp() / "saved"
    path.write_bytes(pack((mark + ending.join(lines)).encode(encoding)))
    assert read_text(path, 2**20) == "\n".join(lines)
    assert list(open_lines(path)) == lines


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (b"gr\xc3\xb6\xc3\x9fe\n4 \xd7 4 \x80\n", ["größe", "4 × 4 €"]),
        (b"a\x81b\n", ["a\ufffdb"]),
        (bytes(600) + b"first\nsecond\n", ["\0" * 600 + "first", "second"]),
        (b"a=1\0b=22\0c=333\0\xb5s\n", ["a=1\0b=22\0c=333\0µs"]),
        ("first\nlast".encode("utf-16")[:-1], ["first", "las\ufffd"]),
        ("注意力层\n".encode("utf-16"), ["注意力层"]),
        ("Проект: m,n,k\n".encode("utf-16"), ["Проект: m,n,k"]),
    ],
    ids=["mixed", "stray byte", "zeros", "NULs", "torn", "no Latin", "Cyrillic"],
)
def test_an_odd_or_damaged_stream_keeps_its_lines(write, content, lines):
    assert list(open_lines(write("file", content))) == lines


def test_binary_output_among_text_costs_no_other_line(write):
    lines = list(open_lines(write("file", b"first\n" + bytes(range(256)) + b"\nlast\n")))
    assert (lines[0], lines[-1]) == ("first", "last")


def test_a_windows_character_may_come_late(write):
    path = write("file", (b"x" * 1000 + b"\n") * 3000 + b"5 \xb5s")
    assert list(open_lines(path))[-1] == "5 µs"


def test_the_content_decides_and_a_pipe_will_do(write):
    assert read_text(write("plain.gz", TEXT.encode()), 1000) == TEXT
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(TEXT.encode("utf-16")))
    os.close(writing)
    assert read_text(Path(f"/dev/fd/{reading}"), 1000) == TEXT
    os.close(reading)


def test_a_name_that_the_terminal_cannot_show_is_spelt_out(write):
    job = write("größe.yaml", "shapes: [8x8x8]")
    done = gemm_runner("validate", job, env={"PYTHONIOENCODING": "ascii"})
    assert (done.code, done.out) == (0, "gr\\xf6\\xdfe.yaml: ok, 1 case\n")
