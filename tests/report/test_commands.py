"""The commands on a page, copied and really run."""

import functools
import http.server
import json
import shlex
import threading

import pytest
from made_fleet import host_name
from made_logs import result, write_log
from page_commands import AWKWARD, SHAPES, Shell, commands_in, records_in, try_each_kind

from runner.jobs.load import load_job
from runner.slurm.folder import write_folder
from runner.slurm.request import make_request

import standin
from support import call


def test_each_kind_of_command_works_elsewhere_and_spoils_nothing(visit, tmp_path):
    def as_shown(page):
        shown = visit(page).locator(".finding code").all_text_contents()
        assert shown == commands_in(page)
        return shown

    trials = list(try_each_kind(tmp_path, {"devices": "cpu", "precisions": ["fp32"]}, as_shown))
    assert len(trials) == 7
    for trial in trials:
        assert trial.did_its_job and trial.left_no_trace, trial


def test_a_results_command_finds_its_gpu_under_another_index(page_of, tmp_path):
    shell, logs = Shell(tmp_path, **standin.environment(gpus=3)), tmp_path / AWKWARD
    (shell.cwd / "job.yaml").write_text(json.dumps({"shapes": SHAPES[1:], "precisions": ["bf16"]}))
    shell.run(f"gemm-runner run job.yaml -o {shlex.quote(str(logs))}", ROCR_VISIBLE_DEVICES="2")
    [logged] = [each for each in records_in(next(logs.iterdir())) if each["event"] == "result"]
    page = page_of(logs)
    page.locator("#results td.number").first.click()
    command = page.text_content("#detail code")
    assert f"run on {logged['host']}" in page.inner_text("#detail .command")
    _, [again] = shell.run(command)
    assert (logged["device"], again["device"]) == (0, 2)
    assert all(again[key] == logged[key] for key in ("device_uuid", "case_id", "status"))
    done, rows = shell.run(command, STANDIN_HOST="7")
    assert done.returncode and "not found on this host" in done.stderr and not rows


def test_a_rerun_takes_its_variants_frozen_table(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "t.json").write_text(json.dumps({"format": 1, "tuned": []}))
    variants = {name: {"tuning": f"{name}/t.json"} for name in ("old", "new")}
    job = {"shapes": SHAPES, "precisions": ["bf16"], "variants": variants}
    (tmp_path / "job.yaml").write_text(json.dumps(job))
    request = make_request(load_job(tmp_path / "job.yaml"), tmp_path / "logs")
    write_folder(request, [])
    wrong = {"status": "wrong", "reason": "off", "variant": "new"}
    rows = [
        result(gpu, device=gpu, tuning=f"exact: {table}", **wrong)
        for gpu, table in enumerate(("t.json", "x.json"))
    ]
    [task] = request.tasks
    write_log(request.folder / task.log, rows, submission_id=request.submission_id, complete=False)
    (request.folder / task.output).touch()
    call("report", tmp_path / "logs", "-o", tmp_path / "page.html")
    found, lost, stopped, clock = commands_in(tmp_path / "page.html")
    assert clock == "date -u"  # The log is dated long before its submission.
    assert "--variant new" in found and f"--tuning {request.folder}/job/tuning/2/t.json" in found
    assert "--tuning" not in lost
    assert "(exact: x.json) was not found" in (tmp_path / "page.html").read_text()
    assert stopped == f"tail -n 40 {request.folder / task.output}"


def test_no_command_reruns_from_a_host_that_is_down(visit, fleet):
    page = visit(fleet.page)
    commands = page.locator(".finding .command").all_text_contents()
    assert (
        len(commands) == page.locator("#hardware, #software, #absent").locator(".finding").count()
    )
    for command in commands:
        assert "run on " in command and "JOB" not in command and "/7.jsonl" not in command
    assert f"run on {host_name(2)}:" in page.text_content("#hardware")
    assert f"{host_name(2)}-gpu1" not in page.text_content("#software")  # That GPU is slow anyway.
    assert f"run on {host_name(7)}, once it is up" in page.text_content("#absent")


def test_an_empty_logs_command_says_what_is_needed(tmp_path):
    (tmp_path / "a.jsonl").touch()
    call("report", tmp_path / "a.jsonl", "-o", tmp_path / "page.html")
    assert "run its job file with --resume" in (tmp_path / "page.html").read_text()


@pytest.fixture
def served(fleet):
    """The page's address on this machine's loopback."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=fleet.page.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{fleet.page.name}"
        server.shutdown()


@pytest.mark.parametrize("scheme", ["file", "http"])
def test_a_command_is_copied_by_keyboard(browser, fleet, served, scheme):
    with browser.new_context() as context:
        page = context.new_page()
        if scheme == "http":
            # Loopback counts as secure. Plain http from another host has no such clipboard.
            page.add_init_script("delete Navigator.prototype.clipboard")
        page.goto(served if scheme == "http" else fleet.page.as_uri())
        finding = page.locator("#hardware .finding").nth(int(scheme == "http"))
        for name in ("Command", "Copy"):
            for _ in range(30):
                page.keyboard.press("Tab")
                if finding.locator("button:focus", has_text=name).count():
                    break
            page.keyboard.press("Enter")
        finding.get_by_text("Copied").wait_for()
        page.evaluate("document.body.appendChild(document.createElement('textarea')).focus()")
        page.keyboard.press("Control+V")
        assert page.input_value("textarea") == finding.locator("code").text_content()
