"""Measures the GPUs of a check, and measures again before it calls one slow."""

from collections.abc import Iterator, Sequence

from runner.analysis.store.conditions import CONDITIONS_KEY, conditions_by_hash, conditions_of
from runner.execution.job_record import job_record
from runner.execution.launcher import WorkerLauncher
from runner.execution.messages import ReadIdle
from runner.execution.process import WorkerLostError
from runner.execution.run_log import start_record
from runner.health import outcomes
from runner.health.bits import judge_bits, unjudged_bits
from runner.health.control import measuring_trouble
from runner.health.known_good import KnownGood
from runner.health.memory_errors import judge_memory
from runner.health.one_round import Round
from runner.health.options import CheckOptions
from runner.health.speed import BASELINE, NEIGHBOURS, Slow, Speeds, judge_speed
from runner.health.verdict import Observation
from runner.logs.provenance import host_name
from runner.model.device import DeviceInfo
from runner.model.floors import lacks_floor
from runner.model.naming import case_name
from runner.model.result import Readings
from runner.model.rows import Row
from runner.words import counted


class Examination:
    """The rounds of one check. Other threads may ask for its observations while it runs."""

    def __init__(
        self,
        launcher: WorkerLauncher,
        gpus: Sequence[DeviceInfo],
        known: KnownGood,
        options: CheckOptions,
    ) -> None:
        self.rounds: list[Round] = []
        self._launcher, self._known, self._options = launcher, known, options
        self._gpus = {gpu.index: gpu for gpu in gpus}
        self._settled: list[Observation] = []
        #: By index, what the GPU's latest reading says of its memory.
        self._memory: dict[int, list[Observation]] = {}
        #: The GPUs that were slow in the first round, until the second has judged them.
        self._suspects: list[Slow] = []
        #: What the hashes in the results of the baseline and of the rounds stand for.
        self._conditions = dict(known.conditions)
        #: Whether workers fail without a GPU too, so that their crashes say nothing of one.
        self._is_software_broken = False

    @property
    def observations(self) -> list[Observation]:
        """All that is known so far."""
        found = list(self._settled)
        for done in list(self.rounds):
            found += [each for gpu in done.gpus for each in outcomes.failures(done, gpu)]
        if self._is_software_broken:
            found = [each for each in found if each.kind != "crash"]
        found += [each for own in list(self._memory.values()) for each in own]
        return found + [self._unconfirmed(slow, "no time was left") for slow in self._suspects]

    def run(self) -> None:
        """Examine the GPUs. Raises StoppedError when the time is up."""
        first, rows = self._measure(list(self._gpus.values()))
        speeds = judge_speed(rows, self._known.timed)
        self._suspects = speeds.slow
        for gpu in self._sound(first):
            self._settled += outcomes.omissions(first, gpu, [*rows, *self._known.timed])
            self._settled += self._not_judged(first, gpu, speeds)
        self._settled += unjudged_bits(rows, self._known.outputs, self._conditions, self._gpus)
        warnings = [*first.finder.notices, *first.recorder.notices]
        if first.plan:
            warnings += first.plan.warnings
        self._settled += [Observation("note", text) for text in warnings]
        if self._suspects:
            self._settled += self._measure_again(first)
            self._suspects = []

    def _measure_again(self, first: Round) -> list[Observation]:
        """Run a second round in fresh workers, and return what it says of each suspect."""
        # The neighbours run as well, so that power and heat are as they were.
        _, rows = self._measure(self._sound(first))
        speeds = judge_speed(rows, self._known.timed)
        slow_again = {(slow.device, slow.against): slow for slow in speeds.slow}
        measured = {row["device"] for row in rows}
        found = []
        for slow in self._suspects:
            gpu, again = self._gpus[slow.device], slow_again.get((slow.device, slow.against))
            if again and again.other_library:
                found.append(self._unconfirmed(again, "the baseline used another library version"))
            elif again:
                found.append(Observation("slow", again.brief, again.detail, gpu))
            elif slow.device in measured and speeds.has_judged(slow.device, slow.against):
                brief = f"seemed {slow.brief}, but not when measured again"
                found.append(Observation("note", brief, "", gpu))
            else:
                found.append(self._unconfirmed(slow, "it could not be compared again"))
        return found

    def _measure(self, gpus: Sequence[DeviceInfo]) -> tuple[Round, list[Row]]:
        """Run a round, and return it with the results of the GPUs that came through it."""
        done = Round(self._launcher, gpus, self._judge_memory)
        self.rounds.append(done)
        done.run()
        self._settled += outcomes.wrong_kernels(done)
        self._rule_out_software(done)
        for gpu in gpus:
            self._look_afterwards(done, gpu)
            self._settled += outcomes.strain(done, gpu)
        if not done.plan:
            return done, []
        start = start_record(done.plan, job_record(done.plan.job), self._launcher.environment)
        conditions = conditions_of(start)
        self._conditions |= conditions_by_hash(start)
        rows = [
            row | {"host": host_name(), CONDITIONS_KEY: conditions[gpu.index]}
            for gpu in self._sound(done)
            for row in outcomes.rows_of(done, gpu)
            if row["status"] == "ok"
        ]
        self._settled += judge_bits(rows, self._known.outputs, self._gpus)
        return done, rows

    def _rule_out_software(self, done: Round) -> None:
        """If a round has crashes and no result, see whether a worker can start without a GPU."""
        kinds = {each.kind for gpu in done.gpus for each in outcomes.failures(done, gpu)}
        if "crash" not in kinds or any(row["status"] == "ok" for row in done.recorder.rows):
            return
        if trouble := measuring_trouble(self._launcher):
            self._settled.append(trouble)
            self._is_software_broken = True

    def _look_afterwards(self, done: Round, gpu: DeviceInfo) -> None:
        """Find the memory errors and the neighbours that came during a round."""
        if any(row["other_processes"] for row in outcomes.rows_of(done, gpu)):
            done.found_in_use(gpu, "it started during the check")
        kinds = {each.kind for each in outcomes.failures(done, gpu)}
        try:
            readings = self._launcher.scout().ask(ReadIdle(gpu))
        except WorkerLostError as error:
            done.losses.setdefault(gpu.index, error)
            return
        self._judge_memory(gpu, readings)
        # A worker of ours that cannot be killed still holds the GPU, and is no neighbour.
        if readings.other_processes and not self._launcher.has_stuck_worker(gpu):
            done.found_in_use(gpu, "it started during the check")
        elif "crash" in kinds and not done.sees_processes(gpu):
            look = Round(self._launcher, [gpu], self._judge_memory)
            if not self._launcher.has_stuck_worker(gpu):
                look.run(measure=False)
                done.busy.update(look.busy)

    def _judge_memory(self, gpu: DeviceInfo, readings: Readings) -> None:
        # Only the errors from before the check can have been meant.
        accept = self._options.accept_memory_errors and gpu.index not in self._memory
        found = judge_memory(gpu, readings, self._options.state, accept)
        self._settled += [each for each in found if each.kind != "memory_errors"]
        errors = [each for each in found if each.kind == "memory_errors"]
        self._memory[gpu.index] = errors or self._memory.get(gpu.index, [])
        if readings.uncorrected_memory_errors is None:
            detail = "no sensor library gives their count, or ECC is off"
            self._settled.append(Observation("not_judged", "memory errors not checked", detail))

    def _sound(self, done: Round) -> list[DeviceInfo]:
        """Return the GPUs that had a round to themselves, and failed nothing in it."""
        return [gpu for gpu in done.gpus if not any(outcomes.failures(done, gpu))]

    def _not_judged(self, done: Round, gpu: DeviceInfo, speeds: Speeds) -> Iterator[Observation]:
        """Yield each part of the check that had no reference to compare this GPU with."""
        timed = [row for row in outcomes.rows_of(done, gpu) if row["status"] == "ok"]
        compared = len(speeds.held[BASELINE].get(gpu.index, ()))
        if apart := speeds.apart.get(gpu.index):
            brief = (
                f"speed not compared, since its backend or timer differs from {apart[0].against}"
            )
            yield Observation("no_reference", brief, str(apart[0]), gpu)
        elif timed and not compared and self._known.is_given:
            detail = f"no passing log has these cases, run for as long, on {gpu.name}"
            yield Observation("no_reference", "not in the baseline", detail, gpu)
        elif 0 < compared < len(timed):
            brief = f"only {compared} of {len(timed)} cases in the baseline"
            yield Observation("not_judged", brief, "", gpu)
        elif not compared and speeds.has_judged(gpu.index, NEIGHBOURS):
            detail = "without a baseline, a node whose GPUs are all slow passes"
            yield Observation("not_judged", "speed compared only within this node", detail)
        elif not compared:
            detail = "there is no baseline, and no other GPU of its model in this node"
            yield Observation("not_judged", "speed not compared", detail, gpu)
        if partly := [row for row in timed if not row["calls_checked"]]:
            brief = f"not every call checked in {counted(len(partly), 'case')}"
            yield Observation("not_judged", brief, case_name(partly[0]), gpu)
        if any(map(lacks_floor, timed)):
            yield Observation(
                "no_reference", "has no minimum speed", "min_tflops does not name it", gpu
            )
        if not done.sees_processes(gpu):
            detail = "a process that holds little memory goes unseen, and may make a GPU seem slow"
            yield Observation("note", "no sensor library lists other processes", detail)

    def _unconfirmed(self, slow: Slow, why: str) -> Observation:
        brief = f"seems {slow.brief}, but {why}"
        return Observation("unconfirmed", brief, slow.detail, self._gpus[slow.device])
