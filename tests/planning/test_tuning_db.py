"""The tuning table as a file."""

import gzip
import json
from dataclasses import replace

import jsonschema
import pytest

from runner.bundled import bundled
from runner.errors import CannotRunError, InputError
from runner.model.case import search_limits
from runner.model.plan import Choice
from runner.model.tuning import Advice, BlockRow, SplitRow, TunedRow, TuningTable, blank_row
from runner.planning.tuning_db import TunedIndex, merge, read_tuning_table, write_tuning_table

from support import ROOT

FIXTURE = ROOT / "tests/format1/tuning.json"
OTHER_LIMITS = ({"workspace_bytes": 0}, {"atomics": True}, {"narrow_reduction": True})
SCHEMA = json.loads(bundled("schemas/tuning.schema.json").read_text())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tuning.json"


def test_format_1_reads_for_ever(make):
    table = read_tuning_table(FIXTURE)
    first = make.case("fp8_fnuz", 6144, 16, 4096, trans="TN", epilogue="bias", scaling="tensor")
    assert table.tuned[0] == TunedRow(
        *(first.problem, "gfx942", "hipblaslt", "1.2.0-0123456789", 4711, "a_made_up_kernel"),
        *(None, "A made-up device", 2**27, 2**20, False, False, "auto", 10.5, 12.0, 300),
    )
    assert table.tuned[1].advice == Advice(1024, 256, 64, 8.0, 2.0, 4.0)
    assert table.splits == (SplitRow("gfx90a", "fp64", "N", 10, 5000, 6, 100, True),)
    assert table.blocks == (BlockRow("gfx90a", "T", 10, 6, 5000, 1, 12),)
    cases = [first, make.case("fp32", 320, 588, 4096), make.case("fp64", 10, 5000, 6)]
    assert [row.choice for row in make.rows("gfx942", *cases, tables=[table])] == [
        Choice("hipblaslt", 4711, None, "exact: tuning.json"),
        Choice("rocblas", -605, None, "exact: tuning.json"),
        Choice("skinny", 12, 100, "exact: tuning.json"),
    ]


def test_what_is_written_fits_the_schema_and_reads_back(make, path):
    table = read_tuning_table(FIXTURE)
    others = [make.case("fp64", op="syrk"), make.case("fp32", op="geam", batch=2)]
    others.append(make.case("complex64", trans="CN", alpha_imag=2))
    more = [TunedRow(case.problem, "cpu", "numpy", "2.0") for case in others]
    for each in (replace(table, tuned=(*table.tuned, *more)), TuningTable(name=path.name)):
        write_tuning_table(path, each)
        jsonschema.validate(json.loads(path.read_text()), SCHEMA)
        assert read_tuning_table(path) == each
    assert [file.name for file in path.parent.iterdir()] == [path.name]


def test_a_failed_write_keeps_the_old_table(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path.write_bytes(FIXTURE.read_bytes())
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(CannotRunError, match="No space"):
        write_tuning_table(path, TuningTable())
    assert path.read_bytes() == FIXTURE.read_bytes()


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("{", '{"later": [1], ').encode(),
        lambda text: text.replace("4711", "4711.0").replace('t": 1,', 't": 1.0,').encode(),
    ],
)
def test_other_ways_of_saving_and_unknown_keys(path, saved):
    path.write_bytes(saved(FIXTURE.read_text()))
    assert read_tuning_table(path) == read_tuning_table(FIXTURE)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"format": 2, "rows": {}}', "format 2.*Upgrade"),
        ("", "is empty"),
        ("shapes: [8x8x8]", "not a tuning table"),
        ("[]", "not a tuning table"),
        ("[" * 100_000, "not a tuning table"),
        ('{"format": true, "tuned": []}', "format is true"),
        ('{"format": 1, "event": "run_start"}\n{"format": 1}', "not a tuning table"),
        ('{"format": 1, "tuned": 3}', "list of rows"),
        ('{"format": 1, "splits": [[]]}', "row 1 of splits: expected an object"),
        (FIXTURE.read_text().replace('"lda": 1001', '"lda": 5'), "row 2 of tuned: lda is 5"),
        (FIXTURE.read_text().replace("10.5", "NaN"), "row 1 of tuned: time_us is NaN"),
        (FIXTURE.read_text().replace('"TN"', '"T"'), "two letters"),
        (FIXTURE.read_text()[:900], r"tuning.json:\d+:\d+: the table is damaged"),
    ],
    ids=range(13),
)
def test_bad_files(path, text, words):
    path.write_text(text)
    with pytest.raises(InputError, match=words):
        read_tuning_table(path)


def test_a_file_that_is_not_there(path):
    with pytest.raises(InputError, match=path.name):
        read_tuning_table(path)


def test_the_reader_agrees_with_jsonschema_on_every_key(path):
    data, absent = json.loads(FIXTURE.read_text()), object()
    values = [absent, None, True, -1, 0, 2.5, 2**70, "N", [1], {}]
    # A schema cannot compare one value with another.
    related = {"k", "trans", "lda", "ldb", "ldc", "ldd", "alpha_imag", "beta_imag"}
    for section in ("tuned", "splits", "blocks"):
        rules = SCHEMA["properties"][section]["items"]
        for key in rules["properties"]:
            for value in values:
                row = {
                    k: v for k, v in (data[section][0] | {key: value}).items() if v is not absent
                }
                path.write_text(json.dumps({"format": 1, section: [row]}))
                fits = jsonschema.Draft202012Validator(rules).is_valid(row)
                try:
                    read_tuning_table(path)
                except InputError as error:
                    assert key in str(error)
                    assert not fits or key in related, (key, value)
                else:
                    assert fits, (key, value)


def test_merging_replaces_by_identity_in_place():
    table = read_tuning_table(FIXTURE)
    first, second, third = table.tuned
    newer, rebuilt = replace(first, algorithm=1), replace(first, library="1.3.0-abcdef012")
    split, twin = (replace(table.splits[0], n_batch=n_batch) for n_batch in (7, 8))
    merged = merge(table, TuningTable((rebuilt, newer), (split, twin)))
    assert merged.tuned == (newer, second, third, rebuilt)
    assert (merged.splits, merged.blocks) == ((split,), table.blocks)
    assert merge(table, table) == table


def test_current_row(make):
    table = read_tuning_table(FIXTURE)
    row = table.tuned[0]
    case = replace(make.case(), problem=row.problem)
    device = make.device("gfx942", name=row.device_name, libraries={"hipblaslt": row.library})
    current_row = TunedIndex(table).current_row
    assert current_row(case, device, "auto") is row
    assert current_row(case, device, "hipblaslt") is None
    for change in (*OTHER_LIMITS, {"problem": make.case().problem}):
        assert current_row(replace(case, **change), device, "auto") is None
    for change in ({"arch": "gfx950"}, {"name": "Another"}, {"libraries": {"hipblaslt": "9"}}):
        assert current_row(case, replace(device, **change), "auto") is None
    imported = TuningTable((replace(row, origin="tunableop"),))
    assert TunedIndex(imported).current_row(case, device, "auto") is None


def test_every_limit_on_a_search_is_stored_and_keeps_rows_apart(make, path):
    case, device = replace(make.case(), backend="hipblaslt"), make.device("gfx942")
    assert [name for change in OTHER_LIMITS for name in change] == list(search_limits(case))
    cases = [case, *(replace(case, **change) for change in OTHER_LIMITS)]
    write_tuning_table(path, TuningTable(tuple(blank_row(each, device) for each in cases)))
    rows = merge(read_tuning_table(path)).tuned
    assert [(row.workspace_bytes, row.atomics, row.narrow_reduction) for row in rows] == [
        (2**27, False, False),
        (0, False, False),
        (2**27, True, False),
        (2**27, False, True),
    ]
