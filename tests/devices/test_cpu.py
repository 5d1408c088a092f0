import pytest

from runner.devices import cpu
from runner.errors import OutOfMemoryError, UnknownNameError, UnsupportedError

from support import gemm_runner


def test_buffers_count_against_the_limit_before_they_are_written(monkeypatch):
    monkeypatch.setattr(cpu, "available_bytes", lambda: 10**7)
    device = cpu.Cpu()
    first = device.allocate(5 * 10**6)
    with pytest.raises(OutOfMemoryError):
        device.allocate(5 * 10**6)
    device.release(first)
    assert device.allocate(5 * 10**6)


def test_no_other_memory_is_given_as_plain_memory():
    with pytest.raises(UnsupportedError, match="no managed memory"):
        cpu.Cpu().allocate(8, "managed")
    with pytest.raises(UnknownNameError, match="'pinned'; it has device, managed"):
        cpu.Cpu().allocate(8, "pinned")


def test_quickstart_is_right_on_as_many_threads_as_a_user_gets(monkeypatch, tmp_path):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS")  # Every other test has one thread.
    done = gemm_runner("run", "quickstart", "--devices=cpu", "--format=json", cwd=tmp_path)
    assert (done.code, {row["status"] for row in done.json}) == (0, {"ok"})
