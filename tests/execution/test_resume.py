"""Whatever ends a run, its log can be taken up again."""

import gzip
import os
import random
import resource
import shutil
import signal
import subprocess
import time

import pytest

from runner import read_log

import standin
from runs import living_members, shapes, until
from support import COMMAND, events, read_records

THREE = {"shapes": shapes(32, 48, 64)}


def size_of(path):
    return path.stat().st_size if path.exists() else 0


def test_twenty_kills_leave_one_result_a_case_and_no_process(run, tmp_path):
    job = run.job({"shapes": [{"m": list(range(8, 28)), "n": list(range(8, 18)), "k": 24}]})
    log, chance, killed_midway = tmp_path / "log.jsonl", random.Random(4), 0
    for _ in range(20):
        size = size_of(log)
        process = run.start("run", job, "-o", log, "--resume")
        # Kills by the clock alone would all fall in the start-up, or after the end.
        more = chance.choice((0, 1, 1)) * chance.randrange(60_000)
        time.sleep(chance.uniform(0, 0.3))
        while more and process.poll() is None and size_of(log) < size + more:
            time.sleep(0.001)
        killed_midway += process.poll() is None and more > 0
        process.kill()
        process.wait()
        until(lambda process=process: not living_members(process), 10)
    assert killed_midway >= 5
    assert run.command("run", job, "-o", log, "--resume").code == 0
    results = events(read_records(log), "result")
    assert sorted(row["case_index"] for row in results) == list(range(200))
    assert {row["status"] for row in results} == {"ok"}
    assert read_log(log).complete
    assert len({record["run_id"] for record in read_records(log)}) == 1


def hanging(run, log):
    """A run whose second block is stuck in a native call."""
    job = run.job({"shapes": [*shapes(32), {**shapes(48)[0], "precision": "bf16"}]})
    process = run.start("run", job, "-o", log, "--resume", fault="hang:m=48")
    until(lambda: any(r.get("case_indexes") == [1] for r in read_records(log)))
    time.sleep(0.2)
    return job, process


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGUSR1", "SIGALRM", "SIGUSR2"])
def test_a_signal_closes_the_log_while_a_call_is_stuck(run, tmp_path, name):
    log = tmp_path / "log.jsonl"
    job, process = hanging(run, log)
    second = run.command("run", job, "-o", log, "--resume")
    assert (second.code, "another run is writing" in second.err) == (3, True)
    process.send_signal(signal.Signals[name])
    assert process.wait(timeout=5) == 3
    assert not living_members(process)
    end = read_records(log)[-1]
    assert (end["ended"], end["signal"], end["missing"]) == ("interrupted", name, 1)
    assert run.command("show", log).code == 3
    assert run.command("run", job, "-o", log, "--resume").code == 0
    assert [row["m"] for row in events(read_records(log), "result")] == [32, 48]


@pytest.mark.parametrize("name", ["SIGTERM", "SIGALRM", "SIGUSR2"])
def test_a_signal_to_the_whole_group_is_no_crash(run, tmp_path, name):
    log = tmp_path / "log.jsonl"
    _, process = hanging(run, log)
    os.killpg(process.pid, signal.Signals[name])
    assert process.wait(timeout=5) == 3
    assert not events(read_records(log), "worker_lost")


def test_a_case_that_kills_the_whole_run_three_times_is_given_up(run, tmp_path):
    log = tmp_path / "log.jsonl"
    for attempt in range(3):
        job = run.job({"shapes": shapes(48)})
        process = run.start("run", job, "-o", log, "--resume", fault="hang")
        until(lambda attempt=attempt: len(events(read_records(log), "block_start")) > attempt)
        process.kill()
        process.wait()
        until(lambda process=process: not living_members(process), 10)
    [row] = run({"shapes": shapes(48)}, "--resume", log=log).results
    assert row["status"] == "crashed"
    assert "killed each of the 3 times" in row["reason"]


def cut_in_its_last_result(log):
    data = log.read_bytes()
    log.write_bytes(data[: data.rindex(b'"event":"result"') + 100])


def test_a_torn_line_is_mended_and_another_machine_is_recorded(run):
    first = run(THREE)
    cut_in_its_last_result(first.path)
    ran = run(THREE, "--resume", log=first.path, rocm="6", SLURMD_NODENAME="n7")
    assert len(ran.all_ok()) == 3
    assert [record["seq"] for record in ran.records] == list(range(len(ran.records)))
    changes = " ".join(events(ran.records, "run_start")[1]["changes"])
    assert all(word in changes for word in ("host:", "uuid:", "hipblaslt:"))
    assert len(set(ran.column("library"))) == 2


@pytest.mark.parametrize(
    ("change", "flags", "words"),
    [
        ({"shapes": shapes(32, 49, 64)}, [], "in case 2, m was 48 and is now 49"),
        ({"seed": 5}, [], "seed was 0 and is now 5"),
        ({}, ["--shard=1/2"], "--shard was not given"),
    ],
)
def test_a_changed_job_is_refused_by_naming_the_difference(run, change, flags, words):
    log = run(THREE).path
    cut_in_its_last_result(log)
    before = log.read_bytes()
    ran = run(THREE | change, "--resume", *flags, log=log)
    assert (ran.code, log.read_bytes()) == (2, before)
    assert words in ran.err


def test_a_finished_log_is_neither_overwritten_nor_run_again(run):
    first = run(THREE, fault="wrong:m=48")
    assert run(THREE, log=first.path).code == 2
    again = run(THREE, "--resume", log=first.path)
    assert (again.code, again.records, again.calls) == (1, first.records, [])


def test_a_full_disk_ends_with_3_and_a_log_that_resumes(run, tmp_path):
    job, log = run.job({"devices": "cpu", "shapes": shapes(*range(8, 20))}), tmp_path / "l.jsonl"
    done = subprocess.run(
        [*COMMAND, "run", job, "-o", log],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 3
    assert "--resume" in done.stderr and "Traceback" not in done.stderr
    assert not read_log(log).complete
    assert run.command("run", job, "-o", log, "--resume").code == 0
    assert sorted(row["m"] for row in events(read_records(log), "result")) == list(range(8, 20))


def test_an_unwritable_place_fails_before_any_work(run, tmp_path):
    (tmp_path / "file").touch()
    ran = run(THREE, log=tmp_path / "file/log.jsonl")
    assert (ran.code, ran.calls) == (3, [])
    assert "cannot write" in ran.err


def test_a_machine_where_the_backends_resolve_otherwise_is_refused(run, tmp_path):
    lean = shutil.copytree(standin.environment()["ROCM_PATH"], tmp_path / "rocm")
    for file in lean.glob("lib/libhipblaslt*"):
        file.unlink()
    job = {"backends": "all", "shapes": shapes(32, 48)}
    log = run(job, ROCM_PATH=lean, LD_LIBRARY_PATH=lean / "lib").path
    cut_in_its_last_result(log)
    done = run.command("run", run.job(job), "--resume", "-o", log)
    assert (done.code, "other cases than where it began" in done.err) == (3, True)


def test_resume_leaves_a_file_that_is_no_log_alone(run, tmp_path):
    path = tmp_path / "notes.jsonl"
    path.write_text('{"precious": [1, 2')
    assert run.command("run", run.job(THREE), "--resume", "-o", path).code == 2
    assert path.read_text() == '{"precious": [1, 2'
    path.write_text('{"event":"run_st')
    assert len(run(THREE, "--resume", log=path).all_ok()) == 3


def half_done(run):
    """A job, its log's path, and the text of that log up to its first result."""
    job, log = run.job(THREE | {"devices": "cpu"}), run.folder / "log.jsonl"
    assert run.command("run", job, "-o", log).code == 0
    lines = log.read_text().splitlines(keepends=True)
    first_result = next(i for i, line in enumerate(lines) if '"event":"result"' in line)
    return job, log, "".join(lines[: first_result + 1])


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: gzip.compress(text.encode(), compresslevel=0),
    ],
    ids=["utf-16", "gzip", "gzip without compression"],
)
def test_a_log_that_had_to_be_decoded_is_not_resumed_and_not_changed(run, save):
    job, log, text = half_done(run)
    content = save(text)
    log.write_bytes(content)
    done = run.command("run", job, "-o", log, "--resume")
    assert (done.code, log.read_bytes()) == (2, content)
    assert "Unpack it, or save it as UTF-8" in done.err
    assert len(read_log(log).results) == 1


def test_a_log_that_an_editor_saved_as_utf_8_is_resumed(run):
    job, log, text = half_done(run)
    log.write_bytes(text.replace('":', '": ').replace("\n", "\r\n").encode("utf-8-sig"))
    assert run.command("run", job, "-o", log, "--resume").code == 0
    assert read_log(log).complete and len(read_log(log).results) == 3
