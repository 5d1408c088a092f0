"""Ways in which a bad night could pass for a good one."""

import json

import pytest
from made_logs import result, results, write_log

import runner

from support import call

TIMES = [100, 200, 300]


def test_a_later_job_of_the_same_evening_does_not_hide_an_earlier_one(tmp_path):
    for night in range(2):
        for seconds, job in enumerate("ab"):
            bad = {"status": "wrong", "reason": "D[0, 0]"} if (night, job) == (1, "a") else {}
            write_log(
                tmp_path / f"{job}{night}.jsonl",
                [result(seconds, 100, **bad)],
                **{"night": night, "seconds": seconds, "job": {"name": job}},
                submission_id=f"{job}{night}",
            )
    assert call("compare", tmp_path, "--format=json").json["summary"]["counts"]["broken"] == 1
    assert call("fleet", tmp_path).code == 1


def test_one_host_left_of_a_fleet_is_missing_the_others_unless_its_log_was_named(tmp_path):
    for host in ("n1", "n2"):
        write_log(tmp_path / f"{host}.jsonl", results(TIMES), host=host)
    tonight = write_log(tmp_path / "tonight.jsonl", results(TIMES), host="n1", night=1)
    whole = call("compare", tmp_path, "--format=json")
    assert (whole.code, whole.json["summary"]["counts"]["missing"]) == (1, 3)
    assert call("compare", tmp_path, tonight).code == 0


def test_fleet_names_a_case_that_no_longer_runs(tmp_path):
    write_log(tmp_path / "0.jsonl", results(TIMES))
    refused = result(2, status="unsupported", reason="no kernel")
    write_log(tmp_path / "1.jsonl", [*results(TIMES[:2]), refused], night=1)
    done = call("fleet", tmp_path)
    assert (done.code, "no longer runs on 1 device (no kernel" in done.out) == (1, True)


def test_the_python_function_uses_the_history_as_the_command_does(tmp_path):
    base = [write_log(tmp_path / f"{n}.jsonl", results(TIMES), night=n) for n in range(9)]
    new = write_log(tmp_path / "new.jsonl", results([107, 200, 300]), night=9)
    assert runner.compare(base, new).exit_code == 1
    with pytest.raises(runner.InputError, match=r"give 0\.05"):
        runner.compare(base, new, threshold=5)


def test_a_log_that_has_lost_a_result_is_not_complete(tmp_path):
    log = write_log(tmp_path / "0.jsonl", results(TIMES))
    log.write_text(log.read_text().replace('"event": "result"', '"event": "Result"', 1))
    assert call("show", log).code == 3


def test_a_tables_transposes_and_types_are_read_and_its_other_columns_named(tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("M,N,K,transposeA,transposeB,type,bias,TFLOP/s,GPU\n64,50,10,T,N,bf16,1,2,X\n")
    (tmp_path / "job.yaml").write_text("shapes: [{file: t.csv}]")
    planned = call("plan", tmp_path / "job.yaml", "--arch=gfx942", "--format=json")
    imported = call("import", table, "-o", tmp_path / "t.jsonl")
    assert (
        call("show", tmp_path / "t.jsonl", "--where=type=bfloat16", "-o", tmp_path / "o.json").code
        == 0
    )
    [row] = json.loads((tmp_path / "o.json").read_text())
    for each, done in ((planned.json[0], planned), (row, imported)):
        assert (each["trans"], each["precision"]) == ("TN", "bf16")
        assert "columns not read: bias" in done.err
    assert (row["time_us"], row["device_name"]) == (pytest.approx(0.032), "X")


def test_between_names_its_sides_and_exits_3_if_one_has_no_result(tmp_path):
    logs = [write_log(tmp_path / f"{h}.jsonl", results(TIMES), host=h) for h in ("n1", "n2")]
    summary = call("compare", *logs, "--between=host=n1,n2", "--format=json").json["summary"]
    assert (summary["base"], summary["new"]) == ("host n1", "host n2")
    assert call("compare", *logs, "--between=host=n2,n1").code == 3
