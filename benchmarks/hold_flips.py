"""Flips one bit of one call's output during a hold, and counts the holds that report it.

The executor runs unchanged. Its device is wrapped, to learn which outputs each replay writes and
to spoil one of them as soon as that replay has run.
"""

import dataclasses
import functools
import json
import random
import tempfile
from pathlib import Path

from runner import load_job
from runner.backends import open_backend
from runner.devices.discovery import discover, open_device
from runner.measure.context import WorkerContext
from runner.measure.executor import Executor
from runner.model.backends import BACKENDS
from runner.model.job import Measuring, Timing
from runner.planning.planner import make_plan

_OUTPUT_BYTES = {"fp64": 8, "fp32": 4, "int32": 4, "fp16": 2, "bf16": 2}
# The warm-up, and one replay for each of the two sets of expected outputs.
_REPLAYS_BEFORE_THE_HOLD = 3


class Flipper:
    """Runs holds on one device, and flips a bit after the replay that it is told."""

    def __init__(self, kind, hold_s):
        self.device = open_device(discover(kind).devices[0])
        self._plain_record, self.device.record = self.device.record, self._record
        settings = Measuring(
            timing=Timing(duration_s=hold_s), cache_bytes=self.device.info.l2_bytes
        )
        context = WorkerContext(self.device, functools.cache(self._backend), settings, lambda _: 0)
        self._results = []
        self._executor = Executor(
            context, lambda _, result: self._results.append(result), lambda: None, lambda *_: None
        )
        self._draw = random.Random(0)

    def hold(self, planned, flip_after=None):
        """Returns the result. ``flipped`` then holds the element, its bits and its right bits."""
        self._problem, self._flip_after = planned.case.problem, flip_after
        self.replays, self.flipped = 0, None
        self._executor.run([planned])
        return self._results.pop()

    def _backend(self, name):
        backend = open_backend(BACKENDS[name], self.device)
        prepare = backend.prepare

        def prepare_watched(*arguments):
            call = prepare(*arguments)
            call.bind = functools.partial(_bind_watched, call.bind)
            return call

        backend.prepare = prepare_watched
        return backend

    def _record(self, launches):
        replay = self._plain_record(launches)

        def start():
            replay.start()
            self.replays += 1
            if self.replays == self._flip_after:
                self._flip(self._draw.choice(launches).output)

        return dataclasses.replace(replay, start=start)

    def _flip(self, output):
        problem, draw = self._problem, self._draw
        size = _OUTPUT_BYTES[problem.precision.out_type]
        row, col = draw.randrange(problem.m), draw.randrange(problem.n)
        address = output + (col * problem.m + row) * size
        right = self.device.read(address, size).view(f"u{size}").copy()
        wrong = right ^ (1 << draw.randrange(8 * size))
        self.device.write(address, wrong)
        self.flipped = f"D[{row}, {col}]", int(wrong[0]), int(right[0])


def _bind_watched(bind, algorithm, copies, *scalars):
    launches = [functools.partial(each) for each in bind(algorithm, copies, *scalars)]
    for launch, addresses in zip(launches, copies, strict=True):
        launch.output = addresses.d
    return launches


def flip_in_holds(kind, shapes, trials, hold_s):
    """Returns how many flips were found, with their element and both values' bits, and no more."""
    flipper, draw, found = Flipper(kind, hold_s), random.Random(1), 0
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.yaml").write_text(json.dumps({"shapes": shapes}))
        job = load_job(Path(folder, "job.yaml"))
    cases = make_plan(job, [flipper.device.info]).devices[0].cases
    replays = []
    for planned in cases:
        untouched = flipper.hold(planned)
        assert (untouched.status, untouched.calls_wrong) == ("ok", 0), untouched.reason
        replays.append(flipper.replays)
    for trial in range(trials):
        planned, usual = cases[trial % len(cases)], replays[trial % len(cases)]
        # Holds differ in length, so the flip comes in the first half.
        first = _REPLAYS_BEFORE_THE_HOLD + 1
        result = flipper.hold(planned, draw.randint(first, max(first, usual // 2)))
        if not flipper.flipped:  # The host was slow, and the hold ended before its flip.
            assert result.status == "ok", result.reason
            result = flipper.hold(planned, first)
        named = result.calls_wrong == 1 and (
            result.wrong_elements[0],
            int(result.wrong_bits[0], 16),
            int(result.expected_bits[0], 16),
        )
        if result.status == "wrong" and named == flipper.flipped:
            found += 1
        else:
            print(f"  missed {flipper.flipped} in {planned.case.problem}: {result.reason}")
    return found
