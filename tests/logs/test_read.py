import gzip
import json
import os
import random
import zlib

import pytest
from made_logs import records, result, results, text_of, write_log

from runner.errors import InputError
from runner.logs.read import find_logs, read_log
from runner.logs.runs import run_info

from support import call

READERS = ("show", "fleet", "trend", "report", "compare")


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path / "run.jsonl", results([10, 20, 30]))


def read_with(command, path, sound):
    """``compare`` gets a sound log as its base."""
    extra = {"report": ["-o", path.parent / "page.html"]}.get(command, [])
    return call(command, *[sound] * (command == "compare"), path, *extra)


def test_a_log_cut_at_any_byte_is_complete_only_with_its_whole_closing_record(tmp_path):
    whole = text_of(records([result(0, label="größe")])).replace("\\u00f6", "ö").encode()
    ends = [place for place, byte in enumerate(whole) if byte == ord("\n")]
    path = tmp_path / "cut.jsonl"
    path.write_bytes(whole)
    for size in range(len(whole), -1, -1):
        os.truncate(path, size)
        log = read_log(path)
        assert log.complete == (size >= len(whole) - 1), size  # The final newline may be missing.
        assert len(log.records) == sum(end <= size for end in ends), size


def test_a_compressed_log_cut_at_any_byte_is_incomplete(tmp_path):
    whole = gzip.compress(text_of(records(results([10]))).encode())
    path = tmp_path / "cut.jsonl.gz"
    path.write_bytes(whole)
    for size in range(len(whole), -1, -1):
        os.truncate(path, size)
        assert read_log(path).complete == (size == len(whole)), size


def test_a_cut_compressed_log_keeps_every_record_that_can_be_unpacked(tmp_path):
    whole = gzip.compress(text_of(records(results(range(10, 60)))).encode())
    path = tmp_path / "cut.jsonl.gz"
    for size in range(len(whole) // 2, len(whole), 97):
        path.write_bytes(whole[:size])
        whole_lines = zlib.decompressobj(wbits=31).decompress(whole[:size]).count(b"\n")
        assert len(read_log(path).records) == whole_lines > 0


def test_nan_from_another_tool_and_a_stray_byte_cost_no_record(tmp_path):
    text = text_of(records([result(0, label="a?b", power_w=float("nan"))]))
    path = tmp_path / "run.jsonl"
    path.write_bytes(text.encode().replace(b"a?b", b"a\xffb"))
    log = read_log(path)
    assert "NaN" in text and log.complete
    assert (log.results[0]["label"], log.results[0]["power_w"]) == ("a\ufffdb", None)


@pytest.mark.parametrize("command", READERS)
@pytest.mark.parametrize("size", [0, 40, 2500, -5])
def test_every_reader_exits_3_for_a_cut_log(log, tmp_path, command, size):
    cut = write_log(tmp_path / "cut.jsonl", results([10, 20, 30]), night=1)
    cut.write_bytes(cut.read_bytes()[:size])
    outcome = read_with(command, cut, log)
    assert outcome.code == 3
    assert "incomplete" in outcome.out + outcome.err
    assert "No regressions" not in outcome.out


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("\n", " \n\n").encode(),
        lambda text: (text + text).encode(),
    ],
    ids=["gzip", "bom", "crlf", "cr", "utf-16", "utf-16 without a mark", "blank lines", "twice"],
)
def test_a_resaved_log_reads_the_same(log, resave):
    expected = [json.loads(line) for line in log.read_text().splitlines()]
    log.write_bytes(resave(log.read_text()))
    again = read_log(log)
    assert (again.records, again.complete, again.problems) == (expected, True, [])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda line: "\0" * 50 + "\n", "zero bytes"),
        (lambda line: line[:90] + "\n", "not valid JSON"),
        (lambda line: "", "missing before this line (seq 2)"),
        (lambda line: "[" * 100_000 + "\n", "not valid JSON"),
        (lambda line: line.replace('"time_us": 20.0', '"time_us": "20"'), "time_us"),
        (lambda line: line.replace('"time_us": 20.0', '"time_us": NaN'), "time_us"),
        (lambda line: line.replace('"time_us": 20.0', '"time_us": 0'), "time_us"),
        (lambda line: line.replace('"spread": 0.003', '"spread": 1e999'), "out of range"),
    ],
)
def test_damage_in_the_middle_is_located_and_the_rest_is_kept(log, damage, message):
    lines = log.read_text().splitlines(keepends=True)
    lines[2] = damage(lines[2])
    log.write_text("".join(lines))
    damaged = read_log(log)
    assert [row["time_us"] for row in damaged.results] == [10, 30]
    assert not damaged.complete
    (problem,) = damaged.problems
    assert problem.startswith(f"{log}:3: ") and message in problem
    assert run_info(damaged).missing == {"0": "1"}


def test_a_later_attempt_that_measured_the_lost_case_again_completes_the_run(tmp_path):
    start, first, second, end = records(results([10, 20]))
    again = [start | {"attempt": 2, "seq": 3}, first | {"seq": 4}, end | {"seq": 5}]
    path = tmp_path / "run.jsonl"
    path.write_text(text_of([start]) + "garbage\n" + text_of([second, *again]))
    log = read_log(path)
    assert log.complete and len(log.problems) == 1


def test_a_newer_format_is_refused_by_name(log):
    log.write_text(log.read_text().replace('"format": 1', '"format": 2'))
    for command in ("show", "trend"):
        outcome = call(command, log)
        assert outcome.code == 2
        assert "format 2" in outcome.err and "Upgrade" in outcome.err


def test_unknown_keys_and_events_are_ignored(tmp_path, log):
    made = records([result(0, 10.0, later={"a": [1]})])
    made.insert(1, made[0] | {"event": "later_event", "m": "anything"})
    path = tmp_path / "new.jsonl"
    path.write_text(text_of(record | {"seq": seq} for seq, record in enumerate(made)))
    assert [read_with(command, path, path).code for command in READERS] == [0] * 5


def test_copies_of_a_run_count_once_and_the_fullest_counts(log, tmp_path):
    (tmp_path / "a-part.jsonl").write_bytes(log.read_bytes()[:2500])
    (tmp_path / "copy.jsonl.gz").write_bytes(gzip.compress(log.read_bytes()))
    outcome = call("show", tmp_path, log, "--format", "json")
    assert (outcome.code, len(outcome.json)) == (0, 3)
    assert call("trend", tmp_path, "--format", "json").json["summary"]["results"] == 3


def test_logs_joined_with_cat_are_separate_runs(log):
    log.write_text(log.read_text() + text_of(records(results([11, 21, 31]), night=1)))
    outcome = call("show", log, "--format", "json")
    assert (outcome.code, len(outcome.json)) == (0, 6)
    with pytest.raises(InputError, match="2 runs"):
        read_log(log)


@pytest.mark.parametrize("text", ["shapes: [1x2x3]\n", "m,n,k", '{"a": 1}\n', "{\n}\n"])
def test_another_kind_of_file_is_refused_by_name_but_passed_over_in_a_folder(log, tmp_path, text):
    other = tmp_path / "other.jsonl"
    other.write_text(text)
    for command in ("show", "fleet"):
        named, found = call(command, other), call(command, tmp_path)
        assert (named.code, found.code) == (2, 0)
        assert "not a gemm-runner log" in named.err and "was skipped" in found.err


def test_folders_are_searched_at_any_depth_even_through_a_loop(log, tmp_path):
    deep = write_log(tmp_path / "a" / "b" / "deep.jsonl", results([1]))
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    write_log(tmp_path / ".snapshot" / "old.jsonl", results([1]))
    assert find_logs([tmp_path]) == [deep, log]
    (tmp_path / "empty").mkdir()
    for path in (tmp_path / "empty", tmp_path / "absent"):
        with pytest.raises(InputError, match=path.name):
            find_logs([path])


def test_no_value_in_any_key_stops_a_reader(log, tmp_path):
    chance = random.Random(0)
    values = [None, "", "x\ud800", -1, 0, 2**62, 10**400, 1e308, -1e308, True, [], [None], {"a": 1}]
    path = tmp_path / "odd.jsonl"
    for turn in range(30):
        made = records(results([10, 20, 30]), night=1)
        for record in made:
            for key in chance.sample(sorted(record.keys() - {"format", "run_id"}), 2):
                record[key] = chance.choice(values[:6] if turn % 2 else values)
        path.write_text(text_of(made))
        assert read_with(READERS[turn % 5], path, log).code in (0, 1, 2, 3)
