"""``check`` through the command, on stand-in GPUs."""

import os
import re
import signal
import subprocess
from textwrap import indent
from types import SimpleNamespace

import fake_amdsmi
import pytest
from fake_amdsmi import Gpu

from runs import living_members, record_validator, shapes, until
from support import call, read_records

pytestmark = pytest.mark.usefixtures("small_l2")

#: The stand-in GPUs' PCI addresses.
BUSES = ["0000:11:00.0", "0000:14:00.0", "0000:17:00.0"]
JOB = {"devices": "gpu", "timing": {"duration": "20ms"}, "shapes": shapes(48)}


@pytest.fixture
def check(run, tmp_path):
    """Runs a check. The outcome gains ``line``, and ``loaded``: the GPUs that got any work."""

    def check(*flags, job=None, gpus=2, sensors=None, **switches):
        if sensors is not None:
            cards = {bus: sensors.get(index, Gpu()) for index, bus in enumerate(BUSES)}
            switches |= fake_amdsmi.install(tmp_path, cards)
        path = run.job(JOB | (job or {}))
        trace = path.with_suffix(".trace")
        done = run.command(
            "check", path, "--state=state", *flags, gpus=gpus, trace=trace, **switches
        )
        done.line = done.out.partition("\n")[0]
        done.loaded = {call["device"] for call in read_records(trace)}
        return done

    return check


def named(line):
    return [int(index) for index in re.findall(r"GPU (\d)", line)]


def in_workers(folder, code):
    """The variable that makes every worker run this code as Python starts."""
    (folder / "sitecustomize.py").write_text(
        f"import os, sys\nif 'runner.execution.worker' in sys.orig_argv:\n{indent(code, '    ')}"
    )
    return {"PYTHONPATH": f"{folder}:{os.environ.get('PYTHONPATH', '')}"}


def test_a_sound_node_is_fit_and_its_log_is_a_baseline_for_others(check, run, tmp_path):
    first = check("--gpus=2", "-o", "good", sensors={})
    assert (first.code, first.loaded) == (0, {0, 1})
    assert first.line == "fit: 2 GPUs passed; speed compared only within this node"
    [log] = (tmp_path / "good").iterdir()
    for record in read_records(log):
        record_validator().validate(record)
    assert [row["status"] for row in call("show", log, "--format=json").json] == ["ok"] * 2

    a_lesser_chip = "slow:factor=1.06,device=1"
    other = check("--gpus=2", "--baseline=good", sensors={}, host=2, fault=a_lesser_chip)
    assert (other.code, other.line) == (0, "fit: 2 GPUs passed")
    slow = check(
        "--gpus=1", "--baseline=good", "-o", "slow", gpus=1, host=2, fault="slow:factor=1.3"
    )
    assert slow.code == 1
    assert re.match(r"unfit: .* (29|30|31)\.\d% slower than the baseline", slow.line)
    lost = check("--gpus=2", "--baseline=good", "-o", "lost", fault="no_device:device=1")
    assert (lost.code, lost.line) == (1, f"unfit: 1 of 2 GPUs missing ({BUSES[1]})")
    for folder, words in {"slow": "slower than the baseline", "lost": "GPUs missing"}.items():
        read_back = call("fleet", tmp_path / folder)
        assert (read_back.code, read_back.out.count(words)) == (1, 1)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("wrong:m=48,after=2", "wrong results in fp32"),
        ("corrupt:from=60,until=61,bit=0", "wrong results in fp32"),
        ("segv", "crashed the benchmark process"),
        ("hang:m=48", "does not answer"),
        ("slow:factor=1.3", "% slower than the other GPUs"),
    ],
)
def test_the_verdict_names_the_faulty_gpu_and_no_other(check, fault, words):
    job = {"timeout": 3} if fault.startswith("hang") else {}
    done = check(job=job, fault=f"{fault}{',' if ':' in fault else ':'}device=1")
    assert done.line.startswith(f"unfit: GPU 1 ({BUSES[1]}) ") and done.line.endswith(words)
    assert (done.code, named(done.line)) == (1, [1])


def test_a_gpu_that_is_slow_in_the_first_round_alone_is_fit(check, tmp_path):
    # The fault reaches the scout and the two workers of the first round.
    code = (
        "with open('workers', 'ab', buffering=0) as workers:\n"
        "    workers.write(b'.')\n"
        "    if workers.tell() > 3:\n"
        "        os.environ['STANDIN_FAULT'] = ''\n"
    )
    done = check(fault="slow:factor=1.5,device=1", **in_workers(tmp_path, code))
    assert done.code == 0
    assert re.search("GPU 1 .* slower .* but not when measured again", done.out)


def test_bits_that_are_within_tolerance_but_not_the_neighbours_are_a_fault(check):
    job = {"precision": "tf32"}  # Done in fp32, its results are only closer to the truth.
    odd = check(job=job, gpus=3, fault="tf32_as_fp32:device=2")
    assert odd.line == f"unfit: GPU 2 ({BUSES[2]}) output differs bitwise from the other GPUs"
    pair = check(job=job, fault="tf32_as_fp32:device=1")
    assert (pair.code, named(pair.line), "differ bitwise" in pair.line) == (1, [0, 1], True)


def test_bits_are_held_against_a_baseline_of_the_same_data(check, run):
    job = {"precision": "tf32"}
    run(JOB | job, log=run.folder / "good.jsonl").all_ok()
    lone = check("--baseline=good.jsonl", job=job, gpus=1, fault="tf32_as_fp32")
    assert (lone.code, "output differs bitwise from the baseline" in lone.line) == (3, True)
    assert check("--baseline=good.jsonl", job=job, fault="tf32_as_fp32").code == 3
    other = check("--baseline=good.jsonl", job=job | {"seed": 5}, gpus=1, ROCBLAS_ANY="1")
    assert other.code == 0
    assert "output not compared bitwise" in other.line and "memory errors not checked" in other.line
    assert other.line.startswith("fit: 1 GPU passed; ") and "GPU 0" not in other.line
    assert "the baseline differs in seed, ROCBLAS_ANY" in other.out


def test_wrong_check_kernels_are_a_fault_only_beside_a_neighbour_with_right_ones(check):
    one = check(rtc=True, fault="bad_kernel:device=1")
    assert one.line == f"unfit: GPU 1 ({BUSES[1]}) wrong answers in the checking kernels"
    lone = check(rtc=True, gpus=1, fault="bad_kernel")
    assert (lone.code, "may be the compiler" in lone.line) == (3, True)


def test_a_gpu_that_fell_back_on_another_backend_is_no_pass(check):
    done = check(gpus=3, fault="no_heuristic:device=1;slow:device=1,factor=3")
    assert (done.code, named(done.line)) == (3, [1])
    assert "backend or timer differs from the other GPUs" in done.line
    assert "ran with rocblas" in done.out and "no other GPU of its model" not in done.out


@pytest.mark.parametrize(
    "module", ["runner.execution.messages", "runner.devices.hip", "runner.measure.executor"]
)
def test_a_worker_that_cannot_import_is_no_fault_of_the_node(check, tmp_path, module):
    done = check(gpus=1, **in_workers(tmp_path, f"sys.modules[{module!r}] = None"))
    assert (done.code, done.line.startswith("unknown: cannot"), module in done.out) == (
        3,
        True,
        True,
    )


def test_without_its_baseline_a_node_is_still_checked(check):
    done = check("--baseline=unmounted", gpus=1)
    assert (done.code, done.line, done.loaded) == (3, "unknown: no usable baseline", {0})
    assert check("--baseline=unmounted", gpus=1, fault="wrong").code == 1


def test_a_baseline_that_cannot_judge_this_node_is_no_pass(check, run):
    run(JOB, log=run.folder / "good/other-model.jsonl", arch="gfx90a").all_ok()
    assert run(JOB, log=run.folder / "good/failed.jsonl", fault="wrong:device=1", gpus=2).code == 1
    done = check("--baseline=good", gpus=1)
    assert (done.code, done.line) == (3, f"unknown: GPU 0 ({BUSES[0]}) not in the baseline")


def test_a_floor_is_held_and_one_that_names_other_gpus_is_no_pass(check):
    assert "slower than min_tflops" in check(job={"min_tflops": 1}, gpus=1).line
    assert check(job={"min_tflops": {"H200": 1}}, gpus=1).code == 3


def test_a_gpu_in_use_is_neither_loaded_nor_blamed(check):
    busy = {1: Gpu(other_pids=[1])}
    done = check(sensors=busy, fault="slow:device=1,factor=3")
    assert done.line == f"unknown: GPU 1 ({BUSES[1]}) not checked (in use by another process)"
    assert (done.code, done.loaded) == (3, {0})
    faulty = check(sensors=busy, fault="wrong:device=0")
    assert (faulty.code, named(faulty.line)) == (1, [0])


def test_a_gpu_is_not_called_slow_if_a_process_came_to_it_during_the_check(run, tmp_path):
    trace, job = tmp_path / "trace", run.job(JOB | {"timing": {"duration": 2}, "min_tflops": 1})
    sensors = fake_amdsmi.install(tmp_path, {BUSES[0]: Gpu()})
    process = run.start("check", job, "--state", tmp_path, trace=trace, **sensors)
    until(lambda: read_records(trace))
    fake_amdsmi.install(tmp_path, {BUSES[0]: Gpu(other_pids=[1])})
    assert process.wait(timeout=60) == 3


def test_memory_errors_stand_until_they_are_accepted(check):
    def verdict(count, *flags):
        done = check(*flags, gpus=1, sensors={0: Gpu(uncorrected=count)})
        return done.code, re.findall(r"(\d+) new uncorrectable", done.line)

    assert verdict(2) == (1, ["2"])
    assert verdict(0) == (1, ["2"])  # The driver was loaded again.
    assert verdict(2, "--accept-memory-errors") == (0, [])
    assert verdict(3) == (1, ["1"])


def test_an_epilog_loads_the_jobs_gpus_and_counts_them_all(check):
    epilog = {"SLURM_SCRIPT_CONTEXT": "epilog_slurmd", "SLURM_JOB_ID": "7"}
    epilog |= {"SLURM_JOB_GPUS": "2", "ROCR_VISIBLE_DEVICES": "2"}
    done = check("--gpus=3", "--devices=job", gpus=3, **epilog)
    assert (done.code, done.loaded) == (0, {2})
    none = check("--gpus=3", "--devices=job", gpus=3, **epilog | {"SLURM_JOB_GPUS": ""})
    assert (none.code, none.line) == (0, "fit: nothing was checked; the job has no GPUs")


def test_gpus_that_a_variable_hides_are_not_called_missing(check):
    done = check("--gpus=2", ROCR_VISIBLE_DEVICES="0")
    assert (done.code, done.line) == (3, "unknown: ROCR_VISIBLE_DEVICES hides GPUs")


def test_a_hang_that_outlasts_the_time_limit_is_no_pass(check):
    done = check("--timeout=4", "--format=json", gpus=1, fault="hang")
    assert (done.code, done.json["verdict"], done.json["exit_code"]) == (3, "unknown", 3)
    assert "unfinished" in {each["kind"] for each in done.json["observations"]}


def test_a_file_that_never_opens_does_not_hold_up_the_verdict(run, tmp_path):
    os.mkfifo(tmp_path / "stuck.yaml")
    done = run.command("check", "stuck.yaml", "--timeout=2")
    assert (done.code, done.out.startswith("unknown: not finished")) == (3, True)


def test_a_signal_ends_the_check_and_its_workers(run, tmp_path):
    trace = tmp_path / "trace"
    process = subprocess.Popen(
        [*run.program, "check", run.job(JOB), "--state", tmp_path],
        env=os.environ | run.environment(fault="hang", trace=trace),
        stdout=subprocess.PIPE,
        text=True,
    )
    run.started.append(process)
    until(lambda: read_records(trace))
    group = SimpleNamespace(pid=os.getpgid(read_records(trace)[0]["pid"]))
    process.send_signal(signal.SIGTERM)
    out, _ = process.communicate(timeout=60)
    assert (process.returncode, out.startswith("unknown: interrupted by SIGTERM")) == (3, True)
    until(lambda: not living_members(group))


def test_a_jobs_own_text_cannot_reach_a_shell_through_the_verdict(check):
    label = "'$(reboot)' `x` * \x1b[2J" + "long" * 50
    cases = [*shapes(32, 64), shapes(48)[0] | {"label": label}]
    done = check(job={"shapes": cases}, fault="slow:factor=2,m=48,device=1")
    assert (done.code, named(done.line), "reboot" in done.line) == (1, [1], True)
    assert len(done.line) <= 160 and not set(done.line) & set("'\"$`*[") and "\x1b" not in done.out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--devices=cpu"], "check is for GPUs"),
        (["--devices=job"], "SLURM_JOB_ID"),
        (["--timeout=0.1"], "--timeout"),
        (["burn-in"], "Give a longer --timeout"),
    ],
)
def test_bad_input_is_an_error_and_no_verdict(run, monkeypatch, flags, words):
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    done = run.command("check", *flags)
    assert (done.code, done.out, words in done.err) == (2, "", True)
