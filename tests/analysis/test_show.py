import csv
import io
import re
import sys
from xml.etree import ElementTree

import duckdb
import pytest
from made_logs import result, results, write_log

from runner.cli.show import print_results

from support import call

HOSTILE = "=1+1 <b>&|*x*\x1b[31m\n]]>"


@pytest.fixture
def log(tmp_path):
    rows = [
        result(0, 30.0, label="qkv"),
        result(1, 10.0, precision="fp16", label="mlp, up"),
        result(2, 20.0, workspace_bytes=0, flags=["noisy"]),
        result(3, status="unsupported", reason="no kernel " * 12 + "at all"),
    ]
    return write_log(tmp_path / "it's [a] log*" / "run.jsonl", rows)


@pytest.mark.parametrize(
    ("arguments", "sizes"),
    [
        (["--where", "m>=128", "--where", "status=OK"], [128, 192]),
        (["--where", "precision=fp16,fp8"], [128]),
        (["--where", "label=mlp, up"], [128]),
        (["--where", "label~QK"], [64]),
        (["--where", "workspace!=128MiB"], [192]),
        (["--where", "flags=noisy"], [192]),
        (["--where", "time_us=null"], [256]),
        (["--sort", "time_us"], [128, 192, 64, 256]),
        (["--sort", "-time_us", "--limit", 2], [64, 192]),
        (["--sort", "precision,-m"], [256, 192, 64, 128]),
    ],
)
def test_filters_and_orders_agree_in_json_and_parquet(log, tmp_path, arguments, sizes):
    assert [row["m"] for row in call("show", log, *arguments, "--format", "json").json] == sizes
    assert call("show", log, *arguments, "-o", tmp_path / "it's.parquet").code == 0
    table = duckdb.read_parquet(str(tmp_path / "it's.parquet"))
    assert [m for (m,) in table.select("m").fetchall()] == sizes
    assert str(table.select("samples_us").types[0]) == "DOUBLE[]"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--where", "tflop>1"], "Did you mean tflops?"),
        (["--where", "m>big"], "m is a number"),
        (["--where", "m=1,024"], "Write 1024"),
        (["--where", "m"], "cannot read the condition"),
        (["--format", "parquet"], "-o results.parquet"),
        (["-o", "run.jsonl"], "never replaced"),
    ],
)
def test_bad_flags_say_what_to_do(log, arguments, message):
    outcome = call("show", log, *arguments)
    assert outcome.code == 2 and message in outcome.err


def test_the_table_has_reasons_in_full_and_only_the_columns_that_matter(log, tmp_path):
    text = call("show", log).out
    assert "no kernel " * 12 + "at all" in text
    assert "dev" not in text and "settings" not in text
    rows = [
        result(0, device=device, workspace_bytes=size) for device in (0, 1) for size in (0, 1024)
    ]
    text = call("show", write_log(tmp_path / "two.jsonl", rows)).out
    assert text.startswith("dev ") and "workspace=1KiB" in text and "label" not in text


def test_the_table_fits_a_terminal_of_80_columns(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shape = (28672, 8192, 14336)
    print_results(
        [result(0, 9000.0, shape=shape, label="mlp_up", device=d) for d in (0, 1)], "table"
    )
    text = capsys.readouterr().out
    assert max(map(len, text.splitlines())) <= 80
    assert "mlp_up" in text and "TFLOPS" in text


def held(index, **keys):
    return result(index, timer="graph_sustained", **keys)


def test_a_table_of_holds_gives_energy_and_the_calls_checked_and_wrong(tmp_path):
    rows = [
        held(0, gflops_per_joule=912.4, calls_checked=61319, calls_wrong=0),
        held(1, status="wrong", reason="D[3, 5]", calls_checked=20000, calls_wrong=1200),
    ]
    log = write_log(tmp_path / "a.jsonl", rows)
    titles, _, *cells = (
        [cell.strip() for cell in line.split("|")]
        for line in call("show", log, "--format=markdown").out.splitlines()
    )
    columns = dict(zip(titles, zip(*cells, strict=True), strict=True))
    assert columns["GFLOP/J"] == ("912", "")
    assert (columns["checked"], columns["wrong"]) == (("61,319", "20,000"), ("0", "1,200"))
    assert "912 GFLOP/J, 61,319 calls checked" in call("show", log, "--format=junit").out


def test_a_table_of_bursts_counts_calls_only_if_one_was_wrong(tmp_path):
    right = result(0, calls_checked=40, calls_wrong=0)
    wrong = result(1, status="wrong", reason="D[3, 5]", calls_checked=40, calls_wrong=2)
    assert "checked" not in call("show", write_log(tmp_path / "a.jsonl", [right])).out
    assert "checked" in call("show", write_log(tmp_path / "b.jsonl", [right, wrong])).out


@pytest.mark.parametrize("form", ["table", "json", "junit"])
def test_unchecked_calls_earn_a_warning_that_names_the_devices(tmp_path, form):
    rows = [held(0, device=device, flags=["calls_unchecked"]) for device in (10, 2)]
    log = write_log(tmp_path / "a.jsonl", [*rows, held(0, device=3)])
    outcome = call("show", log, "--format", form)
    assert outcome.code == 0 and "calls_unchecked" in outcome.out
    assert re.search(r"warning: calls_unchecked in 2 results on \w+:2, \w+:10: ", outcome.err)


def test_the_flags_of_a_healthy_gpu_earn_no_warning(tmp_path):
    row = held(0, flags=["throttled", "power_capped", "not_reproducible"])
    outcome = call("show", write_log(tmp_path / "a.jsonl", [row]))
    assert (outcome.code, outcome.err) == (0, "")
    assert outcome.out.rstrip().endswith("ok, power_capped, not_reproducible")


def test_labels_stay_text_in_every_format(tmp_path):
    log = write_log(tmp_path / "a.jsonl", [result(0, label=HOSTILE)])
    new = write_log(tmp_path / "b.jsonl", [result(0, 200.0, label=HOSTILE)], night=1)
    for command in (["show", log], ["compare", log, new]):
        forms = ("table", "csv", "markdown", "junit")
        table, sheet, markdown, xml = (call(*command, "--format", form).out for form in forms)
        assert "\x1b" not in table + sheet + markdown + xml
        assert next(csv.DictReader(io.StringIO(sheet)))["label"].startswith("'=1+1")
        assert r"\<b\>\&\|\*x\*" in markdown
        assert "<b>&|" in ElementTree.fromstring(xml).find(".//testcase").get("name")


def test_junit_and_the_exit_code_follow_the_statuses(tmp_path):
    rows = [
        result(0),
        result(1, status="wrong", reason="off by one"),
        result(2, status="crashed", reason="SIGSEGV"),
        result(3, status="unsupported", reason="no fp8"),
        result(4, flags=["under_floor"], min_tflops=500),
    ]
    outcome = call("show", write_log(tmp_path / "a.jsonl", rows), "--format", "junit")
    suite = ElementTree.fromstring(outcome.out).find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("5211")
    assert outcome.code == 1


def test_a_lost_shard_is_named(tmp_path):
    for shard in (1, 3):
        keys = {"shard": shard, "shards": 3, "submission_id": "s"}
        write_log(tmp_path / f"shard-{shard}.jsonl", results([10]), **keys)
    outcome = call("show", tmp_path)
    assert outcome.code == 3 and "no results from shard-2" in outcome.err
    assert call("show", tmp_path / "shard-1.jsonl").code == 0
