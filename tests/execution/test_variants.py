"""Runs of jobs with variants, on the stand-in ROCm."""

import json
import os
import re
import signal
import textwrap

import fake_amdsmi
import pytest
from fake_amdsmi import Gpu

import standin
from runs import shapes, until
from support import ROOT, call, events, read_records

TWINS = {"a": {}, "b": {}}


def with_fault(fault):
    return {"env": {"STANDIN_FAULT": fault}}


def rocm(release):
    return {"env": {"ROCM_PATH": standin.environment(rocm=release)["ROCM_PATH"]}}


def compared(log):
    done = call("compare", log, "--between=variant", "--format=json")
    return done.code, {(case["m"], case["variant"]): case["verdict"] for case in done.json["cases"]}


def in_workers(folder, code):
    """The variable that makes each worker run this code as it starts."""
    start = "import sys\nif 'runner.execution.worker' in sys.orig_argv:\n"
    (folder / "sitecustomize.py").write_text(start + textwrap.indent(textwrap.dedent(code), " "))
    return {"PYTHONPATH": f"{folder}:{ROOT}"}


def test_two_installations_and_the_report_that_reproduces_their_difference(run, tmp_path):
    new = rocm("7")
    new["env"]["STANDIN_FAULT"] = "slow:m=48,factor=1.2"
    job = {"variants": {"old": rocm("6"), "new": new}, "shapes": shapes(32, 48)}
    ran = run(job | {"backends": "hipblaslt"})
    ran.all_ok()
    assert ran.column("variant") == ["old", "new"] * 2
    assert [text[:4] for text in ran.column("library")] == ["0.12", "1.2."] * 2
    start = ran.records[0]
    assert [each["libraries"]["runtime"][:3] for each in start["variants"].values()] == [
        "6.4",
        "7.2",
    ]
    assert start["job_file"] == str(ran.path.with_suffix(".yaml"))
    assert [each["case_index"] for each in events(ran.records, "variant_repeats")] == [2, 3]
    # One process for each variant, and then fresh ones for each of three rounds.
    assert len({each["pid"] for each in ran.calls if each.get("m") == 48}) == 2 + 3 * 2
    assert compared(ran.path) == (1, {(32, "new"): "same", (48, "new"): "slower"})

    report = call("export", ran.path, "--to=bug-report").out
    (tmp_path / "again.yaml").write_text(re.search(r"```yaml\n(.*?)```", report, re.DOTALL)[1])
    assert run.command("run", "again.yaml", "-o", "again.jsonl").code == 0
    assert compared(tmp_path / "again.jsonl") == (1, {(48, "new"): "slower"})


def test_turns_flip_their_order_and_leave_the_memory_to_the_next(run, tmp_path):
    spy = f"""
        from runner.measure.arena import Arena
        def reserve(self, *arguments, real=Arena.reserve):
            print(self.held_bytes, file=open({str(tmp_path / "held")!r}, "a"))
            real(self, *arguments)
        Arena.reserve = reserve
    """
    job = {"variants": TWINS, "precisions": ["fp32", "bf16", "fp16"], "shapes": shapes(32, 48)}
    ran = run(job, **in_workers(tmp_path, spy))
    variants = {row["case_index"]: row["variant"] for row in ran.all_ok()}
    blocks = [each["case_indexes"] for each in events(ran.records, "block_start")]
    assert ["".join(map(variants.get, block)) for block in blocks] == [
        "aa",
        "bb",
        "bb",
        "aa",
        "aa",
        "bb",
    ]
    assert (tmp_path / "held").read_text().split() == ["0"] * 6


def test_a_broken_variant_costs_the_others_nothing_and_is_no_pass(run):
    variants = {
        "good": {},
        "absent": {"env": {"ROCM_PATH": "/nowhere"}},
        "one gpu": with_fault("no_device:device=1"),
        "crashes": with_fault("abort:m=48,device=0"),
    }
    ran = run({"variants": variants, "backends": "rocblas", "shapes": shapes(48)}, gpus=2)
    assert ran.column("status") == ["ok", "not_run", "ok", "crashed", "ok", *["not_run"] * 2, "ok"]
    assert ran.code == 1 and "variant absent cannot run" in ran.err
    assert "does not find device 1" in ran.results[6]["reason"]
    assert call("compare", ran.path, "--between=variant").code == 1
    assert call("compare", ran.path, "--between=variant=absent,good").code == 3


def test_nothing_runs_if_every_variant_is_broken(run):
    variants = {name: {"env": {"ROCM_PATH": f"/{name}"}} for name in "ab"}
    ran = run({"variants": variants, "shapes": shapes(32)})
    assert (ran.code, ran.records) == (3, []) and "variant b: " in ran.err


def test_auto_may_take_another_library_in_one_installation(run):
    variants = {"both": {}, "one": with_fault("exit_create")}
    ran = run({"variants": variants, "precisions": "bf16", "shapes": shapes(32)})
    assert ran.column("backend") == ["hipblaslt", "rocblas"]
    [case] = call("compare", ran.path, "--between=variant", "--format=json").json["cases"]
    assert case["ratio"] and "backend hipblaslt -> rocblas" in case["changes"]


def test_an_idle_worker_of_ours_is_no_stranger_but_a_stranger_is(run, tmp_path):
    buses = fake_amdsmi.buses(run, gpus=2)
    gpus = [Gpu(other_pids=[1]), Gpu(other_pids=[1, os.getpid()])]
    sensors = fake_amdsmi.install(tmp_path, dict(zip(buses, gpus, strict=True)))
    ran = run({"variants": TWINS, "shapes": shapes(32)}, gpus=2, **sensors)
    assert ran.column("other_processes") == [0, 0, 1, 1]
    assert ["shared_device" in flags for flags in ran.column("flags")] == [False, False, True, True]


def test_a_device_that_admits_one_process_gets_a_worker_for_each_turn(run, tmp_path):
    exclusive = f"""
        import fcntl
        from runner.devices import discovery
        lock = open({str(tmp_path / "lock")!r}, "w")
        def open_device(info, real=discovery.open_device):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return real(info)
        discovery.open_device = open_device
    """
    job = {"variants": TWINS, "precisions": ["fp32", "bf16"], "shapes": shapes(32)}
    assert len(run(job, **in_workers(tmp_path, exclusive)).all_ok()) == 4


def test_a_killed_run_resumes_and_measures_again_what_was_not_measured_in_turns(run, tmp_path):
    hangs = with_fault(f"hang:m=48,once={tmp_path / 'once'}")
    settings = {"variants": {"a": {}, "b": hangs}, "backends": "rocblas", "shapes": shapes(48)}
    log = tmp_path / "log.jsonl"
    process = run.start("run", run.job(settings), "-o", log)
    until((tmp_path / "once").exists)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert [row["variant"] for row in events(read_records(log), "result")] == ["a"]
    assert call("compare", log, "--between=variant").code == 3

    for variants, words in [({"b": hangs, "a": {}}, "were a, b"), (TWINS, "in variant b, env")]:
        refused = run(settings | {"variants": variants}, "--resume", log=log)
        assert refused.code == 2 and words in refused.err
    ran = run(settings, "--resume", log=log)
    assert [row["variant"] for row in ran.all_ok()] == ["a", "b"]
    assert len(events(ran.records, "variant_repeats")) == 2
    assert compared(log) == (0, {(48, "b"): "same"})


def test_a_wrong_answer_in_a_repeat_is_a_finding(run, tmp_path):
    wrong_later = f"""
        import os, pathlib
        log = pathlib.Path({str(tmp_path / "log.jsonl")!r})
        if os.environ["STANDIN_FAULT"] and log.exists() and '"result"' in log.read_text():
            os.environ["STANDIN_FAULT"] = "wrong"
    """
    job = {"variants": {"a": {}, "b": with_fault("slow")}, "shapes": shapes(32)}
    ran = run(job, log=tmp_path / "log.jsonl", **in_workers(tmp_path, wrong_later))
    assert ran.column("status") == ["ok", "ok"]
    assert ran.code == 1 and "[b]: when measured again, wrong" in ran.err
    assert compared(ran.path) == (1, {(32, "b"): "broken"})


def test_holds_share_the_duration_and_devices_keep_in_step(run):
    ran = run({"variants": TWINS, "shapes": shapes(32, 48)}, "--duration=80ms", gpus=2, l2=2**16)
    assert {row["stop_reason"] for row in ran.all_ok()} == {"duration"}
    started = [each["case_indexes"] for each in events(ran.records, "block_start")]
    assert started == [[0], [0], [1], [1], [3], [3], [2], [2]]


def test_bits_are_compared_between_devices_and_not_between_variants(run):
    # Both precisions pass the checks of TF32, and give other bits.
    variants = {
        "tf32": {},
        "fp32": with_fault("tf32_as_fp32"),
        "odd": with_fault("tf32_as_fp32:device=1"),
    }
    ran = run({"variants": variants, "precisions": "tf32", "shapes": shapes(32)}, gpus=2)
    [fault] = re.findall("^fault: .*", ran.err, re.MULTILINE)
    assert ran.code == 1 and "[odd]" in fault and "[fp32]" not in fault


@pytest.mark.parametrize("flags", [(), ("--variant=tuned",)])
def test_tune_takes_the_job_that_names_its_table(run, tmp_path, flags):
    variants = {"default": {}, "tuned": {"tuning": "t.json"} | (rocm("6") if flags else {})}
    job = run.job({"variants": variants, "backends": "hipblaslt", "shapes": shapes(32)})
    assert run.command("tune", job, "-o", "t.json", *flags).code == 0
    [row] = json.loads((tmp_path / "t.json").read_text())["tuned"]
    assert row["library"].startswith("0.12" if flags else "1.2")


def test_a_baseline_is_held_against_each_variant_s_own_history(run):
    job = {"variants": {"a": with_fault("slow:factor=2"), "b": {}}, "shapes": shapes(32, 48)}
    first = run(job)
    job["variants"]["b"] = with_fault("slow:m=48,factor=1.5")
    ran = run(job, "--baseline", first.path)
    [line] = ran.records[-1]["regressions"]
    assert ran.code == 1 and line.startswith("device 0: 48x40x24") and "[b]" in line
