"""Stored files that use the keys added since format 1 was released keep opening and resuming."""

import json
import shutil

import pytest

import runner
from runner.planning.tuning_db import read_tuning_table, table_text

from runs import record_validator
from support import ROOT, call, events, read_records

FOLDER = ROOT / "tests/format1/later_keys"
JOB = FOLDER / "job.yaml"
#: The flags with which each log was made.
FLAGS = {
    "cpu.jsonl": ["--devices=cpu", "--tag=host=cpu", "--env=OMP_NUM_THREADS=1"],
    "stand-in.jsonl": ["--where=label!=own"],
}
IDENTITY = (
    *("case_index", "case_id", "problem_id", "variant", "label", "calls", "min_tflops"),
    *("group_sizes", "workloads", "workload_labels", "workload_calls"),
)
every_log = pytest.mark.parametrize("name", FLAGS)


def results_in(path):
    return sorted(events(read_records(path), "result"), key=lambda row: row["case_index"])


def identities(rows):
    return [[row[key] for key in IDENTITY] for row in rows]


@pytest.mark.parametrize(("name", "arch"), [("cpu.jsonl", "cpu"), ("stand-in.jsonl", "gfx950")])
def test_the_job_still_means_the_same_cases(name, arch):
    planned = call("plan", JOB, *FLAGS[name], "--arch", arch, "--format=json").json
    assert identities(planned) == identities(results_in(FOLDER / name))


@every_log
def test_the_log_opens_whole(name):
    path, records = FOLDER / name, read_records(FOLDER / name)
    for record in records:
        record_validator().validate(record)
    log = runner.read_log(path)
    assert (log.complete, log.problems, log.records) == (True, [], records)
    shown = call("show", path, "--where=tag.rocm=7.10", "--format=json").json
    assert sorted(shown, key=lambda row: row["case_index"]) == results_in(path)


def test_the_readers_understand_the_later_keys(tmp_path):
    path = FOLDER / "stand-in.jsonl"
    wrong = call("show", path, "--where=calls_wrong>0", "--format=json").json
    assert [(row["m"], row["calls_checked"]) for row in wrong] == [(56, 2), (56, 2)]
    cases = call("compare", path, "--between=variant", "--format=json").json["cases"]
    assert {row["precision"] for row in cases if row["verdict"] == "faster"} == {"mxfp8", "mxfp4"}
    assert {row["host"] for row in runner.fleet(FOLDER).devices if row["wrong"]} == {"node01"}
    assert call("report", FOLDER, "-o", tmp_path / "page.html").code == 1
    flags = ("--by=workload", "--where=workload=by hand", "--where=variant=tuned", "--format=json")
    (total,) = call("show", FOLDER / "cpu.jsonl", *flags).json
    rows = (row for row in results_in(FOLDER / "cpu.jsonl") if row["variant"] == "tuned")
    (time_us,) = (row["time_us"] for row in rows if row["m"] == 56)
    assert total["total_us"] == pytest.approx(4 * time_us)


def test_the_table_keeps_every_key_and_id():
    stored = json.loads((FOLDER / "tuning.json").read_text())["tuned"]
    table = read_tuning_table(FOLDER / "tuning.json")
    assert [row.problem.id for row in table.tuned] == [row["problem_id"] for row in stored]
    for old, new in zip(stored, json.loads(table_text(table))["tuned"], strict=True):
        assert old.items() <= new.items()


@pytest.mark.parametrize(("name", "code"), [("cpu.jsonl", 0), ("stand-in.jsonl", 1)])
def test_a_run_that_was_cut_short_resumes(name, code, run, tmp_path):
    log = tmp_path / name
    shutil.copy(FOLDER / name, log)
    size = log.stat().st_size
    with log.open("r+b") as file:
        # Noisy CPU times are measured again many times, so that run has only its end to do.
        file.truncate(size - 10 if name == "cpu.jsonl" else size // 2)
    kept = read_records(log)
    switches = {} if name == "cpu.jsonl" else {"arch": "gfx950", "hipblaslt": 100401}
    done = run.command("run", JOB, *FLAGS[name], "-o", log, "--resume", **switches)
    was_wrong = any(row["status"] == "wrong" for row in events(kept, "result"))
    assert done.code == was_wrong == code, done.err
    records, stored = read_records(log), read_records(FOLDER / name)
    assert runner.read_log(log).complete and records[: len(kept)] == kept
    assert identities(results_in(log)) == identities(results_in(FOLDER / name))
    assert len({start["job_hash"] for start in events(records, "run_start")}) == 1
    for record in records[len(kept) :]:
        assert all(record.keys() >= old.keys() for old in events(stored, record["event"]))
