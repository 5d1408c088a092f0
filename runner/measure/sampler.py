"""Takes one sample of one algorithm. ``timing`` decides when, and how many."""

import contextlib
import math
from collections.abc import Iterable, Sequence
from functools import partial

from runner.backends.base import Algorithm
from runner.devices.base import Launch, Replay, in_turn
from runner.measure.prepared_case import PreparedCase
from runner.model.footprint import MAX_REPEATS

# A first launch can keep the device waiting for the host several times as long as a short call.
_SHORT_CALL_US = 200


def single_call_us(prepared: PreparedCase, algorithm: Algorithm) -> float:
    """Return a call's rough time, without a rest before it. The job's data must be loaded."""
    (launch,) = prepared.launches(algorithm, 1)
    if is_timed_plainly(prepared):
        return _launch_us(prepared, launch)
    launch()
    with contextlib.closing(prepared.record([launch])) as replay:
        return min(_launch_us(prepared, replay.start) for _ in range(2))


def is_timed_plainly(prepared: PreparedCase) -> bool:
    """Return whether :func:`single_call_us` times a plain launch, and not a graph of one call."""
    # The host takes longer to launch a GEMM for each group than a GPU to run them.
    is_slow_to_launch = prepared.groups > 1 or prepared.call.is_slow_to_launch
    return not (is_slow_to_launch and prepared.context.lead_in)


def _launch_us(prepared: PreparedCase, launch: Launch) -> float:
    def once() -> float:
        prepared.restore(1)
        return prepared.context.time_us(lead_in, launch)

    lead_in = None
    if prepared.context.lead_in:
        lead_in = prepared.context.lead_in.before(1, prepared.groups)
    first_us = once()
    return min(first_us, once()) if first_us < _SHORT_CALL_US else first_us


class Sampler:
    """Replays ``repeats`` calls, each on the next copy. The call must have run just before."""

    def __init__(
        self,
        prepared: PreparedCase,
        algorithm: Algorithm,
        call_us: float,
        sample_time_s: float,
        peak_tflops: float | None = None,
    ) -> None:
        self.prepared, call_us = prepared, max(call_us, 0.1)
        tflops = prepared.problem.flops / call_us / 1e6
        self._load = min(1.0, tflops / peak_tflops) if peak_tflops else 1.0
        most = prepared.rotation.outputs if prepared.feeds_on_output else MAX_REPEATS
        self.repeats = min(most, max(1, math.ceil(1e6 * sample_time_s / call_us)))
        # Where the cache cannot be emptied, successive samples go on round the copies instead.
        turns = 1 if prepared.context.lead_in else -(-prepared.rotation.copies // self.repeats)
        # In reverse order, so that copy 0, which is checked against float64, is written last.
        launches = prepared.launches(algorithm, turns * self.repeats)[::-1]
        outputs = prepared.outputs_of(turns * self.repeats)[::-1]
        parts = [slice(turn * self.repeats, (turn + 1) * self.repeats) for turn in range(turns)]
        self._replays = [prepared.record(launches[part]) for part in parts]
        self._written = [_as_ranges(outputs[part]) for part in parts]
        self._turn = 0
        self.call_us = call_us
        self.timer = self._replays[0].timer
        self.copies = min(prepared.rotation.copies, len(launches))
        #: How many outputs the replays write, from the first on.
        self.outputs = max(outputs) + 1

    @property
    def next_outputs(self) -> list[range]:
        """The outputs that the next sample will leave behind."""
        return self._written[self._turn]

    def warm_up(self, other_calls: Sequence[Launch] = ()) -> None:
        """Run every replay once, leaving a result in the first output. Not a sample.

        ``other_calls`` are queued while the replays run. The device owes a rest for them all.
        """
        self.prepared.restore(self.repeats)
        steps = [step for replay in self._replays for step in (replay.start, replay.finish)]
        self.prepared.context.time_us(None, in_turn([*steps, *other_calls]), self._load)

    def sample_us(self, afterwards: Sequence[Launch] = ()) -> float:
        """Return a call's time in one replay, on a rested device with the cache as asked.

        ``afterwards`` is queued behind the replay, outside the timing, and may read its outputs.
        """
        prepared, replay = self.prepared, self._next()
        restore, is_hot = partial(prepared.restore, self.repeats), prepared.case.is_hot
        lead_in: list[Launch] = [restore]
        if prepared.context.lead_in:
            graphs = 2 if is_hot else 1
            lead_in.append(prepared.context.lead_in.before(graphs * self.repeats, prepared.groups))
        if is_hot:  # An untimed replay brings the operands back into the cache.
            lead_in += [replay.start, restore]
        before, after = in_turn(lead_in), in_turn([replay.finish, *afterwards])
        prepared.context.rest()
        replay_us = prepared.context.time_us(before, replay.start, self._load, after)
        return replay_us / self.repeats

    def unrested_us(self, replays: int) -> float:
        """Return a call's time over several replays with no rest, for a hold with no checks."""
        count = 1 if self.prepared.feeds_on_output else replays
        self.prepared.restore(self.repeats)
        work = in_turn([self._next().start for _ in range(count)])
        work_us = self.prepared.context.device.time_us(work)
        for replay in self._replays:
            replay.finish()
        return work_us / (count * self.repeats)

    def close(self) -> None:
        for replay in self._replays:
            replay.close()

    def _next(self) -> Replay:
        replay = self._replays[self._turn]
        self._turn = (self._turn + 1) % len(self._replays)
        return replay


def _as_ranges(outputs: Iterable[int]) -> list[range]:
    """Return the numbers as ranges of consecutive ones."""
    ranges: list[range] = []
    for output in sorted(set(outputs)):
        if ranges and ranges[-1].stop == output:
            ranges[-1] = range(ranges[-1].start, output + 1)
        else:
            ranges.append(range(output, output + 1))
    return ranges
