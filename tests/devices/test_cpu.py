import pytest

from runner.devices import cpu
from runner.errors import OutOfMemoryError, UnknownNameError, UnsupportedError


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


def test_a_job_is_right_on_as_many_threads_as_a_user_gets(run, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS")  # The other tests have one thread.
    run({"devices": "cpu", "precisions": ["fp32", "fp64"], "shapes": ["512x384x256"]}).all_ok()
