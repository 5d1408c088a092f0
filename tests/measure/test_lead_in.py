"""The lead-in must outlast the host's launch of a graph, however small the cache is."""

from types import SimpleNamespace

import pytest

from runner.devices.cuda import Cuda
from runner.devices.hip import Hip
from runner.measure.lead_in import LeadIn


class FakeGpu(SimpleNamespace):
    """Its clock advances as a device's would that reads ``gbps``."""

    clock_us = 0.0

    def allocate(self, nbytes):
        return 0

    def set(self, address, byte, nbytes):
        self.clock_us += nbytes / self.gbps / 1e3

    def time_us(self, work):
        before = self.clock_us
        work()
        return self.clock_us - before


@pytest.mark.parametrize(
    ("runtime", "cache_mib", "gbps", "calls", "least_us", "most_us"),
    [
        # One die of an MI250X. AMD's tracker gives 15 us for a graph, and 3.9 us for each node.
        (Hip, 8, 1600, 1, 200, 220),
        (Hip, 8, 1600, 128, 15 + 3.9 * 128, 730),
        # Two passes over twice an H100's cache are long enough already.
        (Cuda, 50, 3000, 128, 69, 71),
    ],
)
def test_its_length_follows_the_runtime(runtime, cache_mib, gbps, calls, least_us, most_us):
    device = FakeGpu(runtime=runtime, gbps=gbps)
    lead_in = LeadIn(device, cache_mib * 2**20, evictor=None)
    assert least_us <= device.time_us(lead_in.before(calls)) <= most_us


def test_the_launch_is_not_taken_for_a_part_of_each_pass():
    """An H100 takes 7 us to start the kernel, and 0.9 us for each pass over 16 MiB."""
    device = FakeGpu(runtime=Hip, gbps=3000)

    def evictor(zeros, nbytes, passes):
        return lambda: setattr(device, "clock_us", device.clock_us + 7 + 0.9 * passes)

    assert 200 <= device.time_us(LeadIn(device, 8 * 2**20, evictor).before(1)) <= 220
