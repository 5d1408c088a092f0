"""Results of a user's function, whose backend is the user's text and whose library is a hash."""

import hashlib
import shutil

import pytest
from made_logs import result, write_log
from page_commands import commands_in

from runner.jobs.load import load_job

from support import call

MINE = "Kernels.py:matMul"
WRONG = {"status": "wrong", "reason": "off"}


def run_of(path, version="aaaa", time_us=100.0, own=None, **start):
    rows = [
        result(0, 100.0),
        result(0, time_us, backend=MINE, library=version, case_index=1, **own or {}),
    ]
    return write_log(path, rows, libraries={"hipblaslt": "1.0.0", MINE: version}, **start)


def test_another_version_of_the_file_is_a_change_for_its_own_cases_only(tmp_path):
    old, new = run_of(tmp_path / "a.jsonl"), run_of(tmp_path / "b.jsonl", "bbbb", 150.0, night=1)
    cases = call("compare", old, new, "--format=json").json["cases"]
    assert [case["changes"] for case in cases] == [[], [f"{MINE} aaaa -> bbbb"]]


def test_it_is_a_backend_for_where_and_between(tmp_path):
    log = run_of(tmp_path / "a.jsonl", time_us=50.0)
    assert len(call("show", log, "--where", f"backend={MINE}", "--format=json").json) == 1
    done = call("compare", log, "--between", f"backend=hipblaslt,{MINE}")
    assert f"{MINE} is 2.0 times as fast as hipblaslt" in done.out


@pytest.mark.parametrize(
    ("hosts", "code"),
    [
        ([WRONG] * 3, 1),
        ([{"status": "crashed", "reason": "signal 11"}] * 3, 1),
        ([{}, {}, WRONG], 1),
        ([{}, {}, {"digest": "odd"}], 0),
    ],
)
def test_it_drains_no_device(tmp_path, hosts, code):
    for number, own in enumerate(hosts):
        own = own | {"calls_checked": 5000}
        run_of(tmp_path / f"logs/{number}.jsonl", own=own, host=f"n{number}")
    done = call("fleet", tmp_path / "logs", "--format=json")
    assert (done.code, done.json["summary"]["drain"]) == (code, [])


def test_a_table_keeps_its_name_in_a_log_and_never_in_a_job(tmp_path):
    table = tmp_path / "a.csv"
    call("show", run_of(tmp_path / "a.jsonl"), "-o", table)
    assert call("import", table, "-o", tmp_path / "b.jsonl").code == 0
    back = call("show", tmp_path / "b.jsonl", "--format=json").json
    assert [(each["backend"], each["library"]) for each in back][1] == (MINE, "aaaa")
    table.write_text(f"m,n,k,backend\n8,8,8,{MINE}\n")
    assert "was left out" in call("import", table, "-o", tmp_path / "job.yaml").err
    assert [case.backend for case in load_job(tmp_path / "job.yaml").cases] == ["auto"]


def test_an_exported_job_and_the_page_find_the_file_or_say_that_they_did_not(tmp_path):
    folder, out, page = tmp_path / "my code", tmp_path / "case.yaml", tmp_path / "page.html"
    folder.mkdir()
    (folder / "Kernels.py").write_text("raise SystemExit('never imported')")
    (folder / "job.yaml").write_text(f"backends: {MINE}\nshapes: [8x8x8]")
    log = run_of(tmp_path / "a.jsonl", own=WRONG, job_file=str(folder / "job.yaml"))
    case_id = result(0, backend=MINE)["case_id"]
    told = call("export", log, "--case", case_id, "-o", out).err
    assert "runs the code of" in told and "Kernels.py has changed since this run" in told
    version = hashlib.sha256((folder / "Kernels.py").read_bytes()).hexdigest()[:16]
    same = run_of(tmp_path / "b.jsonl", version, job_file=str(folder / "job.yaml"))
    assert "has changed" not in call("export", same, "--case", case_id).err
    job = load_job(out)
    assert (job.cases[0].id, job.kernel_files) == (case_id, {"Kernels.py": folder / "Kernels.py"})
    call("report", log, "-o", page)
    assert any(case_id in command for command in commands_in(page))
    assert "Kernels.py was not found" not in page.read_text()
    shutil.rmtree(folder)
    assert "Kernels.py was not found" in call("export", log, "--case", case_id).err
    call("report", log, "-o", page)
    assert "Kernels.py was not found" in page.read_text()
