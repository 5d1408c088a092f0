"""``check`` as Prometheus metrics. However it ends, an old "fit" does not stay."""

import os
import time
from pathlib import Path

import pytest
from scraped import Scraped, promtool

from runner.errors import CannotRunError, ExitCode
from runner.health.verdict import Observation, Verdict
from runner.metrics import from_check
from runner.model.device import DeviceInfo

from runs import shapes

pytestmark = pytest.mark.usefixtures("small_l2")

JOB = {"devices": "gpu", "timing": {"duration": "20ms"}, "shapes": shapes(48)}
FIT = 'gemm_runner_check_verdict{verdict="fit"} 1\n'


def verdict_in(text):
    [word] = Scraped(text).nonzero("verdict", "check_verdict")
    return word


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "check.prom"
    path.write_text(FIT)
    return path


def test_a_prom_name_gets_the_metrics_beside_the_log_and_the_line_is_still_printed(run, old):
    flags = ["--state=state", "--format=prometheus", "-o", old, "-o", old.parent / "logs"]
    done = run.command("check", run.job(JOB), *flags, gpus=2, fault="wrong:device=1")
    assert (done.code, done.out[:12]) == (1, "unfit: GPU 1")
    found = Scraped(old.read_text())
    assert (verdict_in(old.read_text()), found.one("exit_code")) == ("unfit", 1)
    assert found.by("device", "check_device_fit") == {"0": 1, "1": 0}
    assert found.one("findings", kind="wrong", severity="fault") == 1
    assert found.one("findings", kind="missing") == 0
    assert len(list(old.parent.glob("logs/*.jsonl"))) == 1
    assert promtool("check", "metrics", text=old.read_text()) == ""


def test_without_a_file_the_metrics_are_printed_under_the_verdict(run):
    done = run.command("check", run.job(JOB), "--state=state", "--format=prometheus", gpus=1)
    assert (done.code, verdict_in(done.out)) == (0, "fit")
    assert done.out.startswith("# fit: 1 GPU passed")


def test_a_check_that_hangs_or_is_refused_replaces_the_last_verdict(run, old):
    os.mkfifo(never_ends := old.with_name("job.fifo"))
    for arguments, code in (([never_ends, "--timeout=3s"], 3), (["no-such-job"], 2)):
        old.write_text(FIT)
        assert run.command("check", *arguments, "--state=state", "-o", old).code == code
        assert verdict_in(old.read_text()) == "unknown"
        assert Scraped(old.read_text()).one("exit_code") == code


def test_a_gpu_is_not_called_fit_while_the_check_as_a_whole_could_not_tell():
    gpu = DeviceInfo("amd", "gfx942")
    verdict = Verdict((Observation("unfinished", "not finished"),), (gpu,))
    found = Scraped(from_check.check_metrics(verdict, verdict.exit_code, None))
    assert (found.one("check_device_fit"), found.one("check_device_faults")) == (0, 0)


def full_disk(path, _):
    raise CannotRunError(f"cannot write {path}")


@pytest.mark.parametrize("publish", [full_disk, lambda *_: time.sleep(600)])
def test_a_disk_that_is_full_or_hangs_is_a_caveat_and_not_the_nodes_fault(
    publish, old, monkeypatch
):
    monkeypatch.setattr(from_check, "publish", publish)
    verdict = from_check.save_metrics(Verdict(()), ExitCode.OK, old, within_s=1)
    assert verdict.exit_code == 0
    assert verdict.line.endswith("metrics not written")
    assert Path(old).exists() == (publish is not full_disk)
