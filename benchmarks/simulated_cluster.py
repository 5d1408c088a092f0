"""A made-up cluster that writes logs and submissions as ``run`` and ``submit`` would.

It knows nothing of how they are judged. The tests of bad nights use it too.
"""

import json
import math
import sys
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

import numpy as np
import orjson

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from made_logs import FIRST_NIGHT, result, stamp

HOUR, DAY, YEAR = 3600, 86400, 365 * 86400
#: Seconds from a night's start, at 22:00, to the next morning and the next noon.
MORNING, NOON = 10 * HOUR, 14 * HOUR
NIGHTLY = "nightly"
WRONG = {"status": "wrong", "reason": "D[0, 0] is 3, expected 2"}
_SAMPLES = (1.0, 0.998, 1.002, 0.999, 1.001)
_RATES = ("tflops", "gbps", "peak_fraction", "roofline_fraction")


def seconds_at(night, seconds=0):
    return (FIRST_NIGHT + timedelta(days=night, seconds=seconds)).timestamp()


def date_of(night):
    return stamp(night)[:10]


def case_id(case):
    return result(case)["case_id"]


def shape_of(case):
    return "{m}x{n}x{k}".format(**result(case))


@dataclass(frozen=True)
class Noise:
    """Standard deviations, as fractions of a time."""

    #: Between runs. Each case draws its own from this range.
    runs: tuple = (0.002, 0.01)
    #: Between chips, for good.
    chips: float = 0.01
    #: Shared by all results of one log, and by all of one night.
    host: float = 0.003
    fleet: float = 0.002
    #: Draws the noise between runs from Student's t with four degrees of freedom.
    heavy_tails: bool = False


@dataclass(eq=False)
class Card:
    uuid: str
    bus_id: str
    #: Its times over those of the typical chip.
    factor: float = 1.0
    name: str = "Model A"
    units: int = 304
    #: A lost card is in no log, and the cards after it have lower indexes.
    lost: bool = False


@dataclass(eq=False)
class Node:
    name: str
    cards: list
    library: str = "1.0.0"
    driver: str = "6.10.5"
    #: Its times over those with the first library.
    factor: float = 1.0
    environment: dict = field(default_factory=dict)
    #: How far its clock is ahead.
    clock_s: float = 0.0
    #: A silent node is due and writes nothing. A drained one is left out by ``submit``.
    silent: bool = False
    drained: bool = False

    @property
    def runs(self):
        return not self.silent and not self.drained

    @property
    def visible(self):
        return [card for card in self.cards if not card.lost]


@dataclass(eq=False)
class Effect:
    """A change to some results. None stands for all nodes, any card, or all cases."""

    factor: float = 1.0
    #: Keys of the results, such as ``status``.
    keys: dict = field(default_factory=dict)
    nodes: list | None = None
    card: Card | None = None
    cases: list | None = None

    def reaches(self, node, card):
        return (self.nodes is None or node in self.nodes) and self.card in (None, card)


class Cluster:
    """Nodes, the effects now in force, and the folder that their runs write to."""

    def __init__(self, folder, nodes, gpus, noise, seed=0, cases=6):
        self.folder, self.noise, self.cases = folder, noise, range(cases)
        self.random = np.random.default_rng(seed)
        self.effects = []
        width = len(str(nodes - 1))
        buses = [f"0000:{0x11 + 8 * slot:02x}:00.0" for slot in range(gpus)]
        self.nodes = [
            Node(f"n{number:0{width}}", list(map(self.new_card, buses))) for number in range(nodes)
        ]
        self._usual = {}

    def new_card(self, bus_id):
        factor = math.exp(self.random.normal(0, self.noise.chips))
        return Card(f"GPU-{self._hex(8)}", bus_id, factor)

    def run(self, night, seconds=0, *, submitted=True, job=NIGHTLY, nodes=None, **selection):
        """Run a job on all nodes or on some, and return the folder of its logs.

        ``selection`` may hold ``cases``, and the ``indexes`` of the devices.
        """
        nodes = self.nodes if nodes is None else nodes
        name = f"{FIRST_NIGHT + timedelta(night, seconds):%Y%m%dT%H%M%SZ}-{self._hex(3)}"
        folder = self.folder / f"{job}-{name}" if submitted else self.folder
        folder.mkdir(parents=True, exist_ok=True)
        if submitted:
            _write_task_list(folder, name, job, nodes)
        shift = self.random.normal(0, self.noise.fleet)
        for node in nodes:
            if not node.runs:
                continue
            started = seconds + node.clock_s + int(self.random.integers(5, 1200))
            envelope = {"format": 1, "run_id": self._hex(8), "host": node.name}
            envelope["timestamp"] = stamp(night, started)
            file = node.name if submitted else f"{job}-{node.name}-{envelope['run_id']}"
            records = self._records(node, job, name if submitted else None, shift, **selection)
            lines = [
                orjson.dumps({"event": event, **envelope, "seq": seq, **body})
                for seq, (event, body) in enumerate(records)
            ]
            (folder / f"{file}.jsonl").write_bytes(b"\n".join(lines) + b"\n")
        return folder

    def _records(self, node, job, submission_id, shift, cases=None, indexes=None):
        cases = self.cases if cases is None else cases
        cards = {i: card for i, card in enumerate(node.visible) if not indexes or i in indexes}
        shift += self.random.normal(0, self.noise.host)
        rows = []
        for index, card in cards.items():
            effects = [effect for effect in self.effects if effect.reaches(node, card)]
            identity = {"device": index, "device_uuid": card.uuid, "device_name": card.name}
            identity |= {"library": node.library, "driver": node.driver, "power_limit_w": 750.0}
            for place, (case, draw) in enumerate(zip(cases, self._draws(len(cases)), strict=True)):
                template, usual_us, deviation = self._case(case)
                time_us = usual_us * card.factor * node.factor * math.exp(shift + deviation * draw)
                row = template | identity | {"case_index": place}
                for effect in effects:
                    if effect.cases is None or case in effect.cases:
                        time_us *= effect.factor
                        row |= effect.keys
                rows.append(_timed(row, time_us))
        libraries = {"runtime": "7.0", "hipblaslt": node.library, "driver": node.driver}
        start = {
            "attempt": 1,
            "version": "1.0.0",
            "job": {"name": job, "seed": 0, "distribute": "each"},
            "cases": len(rows),
            "planned": {str(index): [[0, len(cases) - 1]] for index in cards},
            "devices": [_device(index, card, libraries) for index, card in cards.items()],
            "libraries": libraries,
            "environment": node.environment,
            "tags": {},
            "submission_id": submission_id,
            "shard": None,
            "shards": None,
        }
        end = {"ended": "finished", "complete": True}
        return [("run_start", start), *(("result", row) for row in rows), ("run_end", end)]

    def _case(self, case):
        """Return a case's result at 1 us, its usual time, and its noise between runs."""
        if case not in self._usual:
            deviation = self.random.uniform(*self.noise.runs)
            self._usual[case] = result(case, 1.0), 100.0 + 20 * case, deviation
        return self._usual[case]

    def _draws(self, count):
        if self.noise.heavy_tails:
            return (self.random.standard_t(4, count) / math.sqrt(2)).tolist()
        return self.random.standard_normal(count).tolist()

    def _hex(self, count):
        return self.random.bytes(count).hex()


def _timed(row, time_us):
    """Give a result at 1 us its real time, or none if it did not pass. Return the result."""
    if row["status"] != "ok":
        return row | dict.fromkeys(("time_us", "samples_us", "spread", "digest", *_RATES))
    for key in _RATES:
        row[key] /= time_us
    row["time_us"] = time_us
    row["samples_us"] = [time_us * step for step in _SAMPLES]
    return row


def _device(index, card, libraries):
    known_by = {"index": index, "uuid": card.uuid, "bus_id": card.bus_id, "name": card.name}
    return {"kind": "amd", "arch": "gfx942", "units": card.units, "libraries": libraries} | known_by


def _write_task_list(folder, submission_id, job, nodes):
    tasks = []
    for number, node in enumerate(nodes):
        task = {"name": node.name, "log": f"{node.name}.jsonl", "output": f"slurm/{node.name}.out"}
        if node.drained:
            task |= {"job_id": None, "not_queued": "the node is drained", "drained": True}
        else:
            task |= {"job_id": str(1000 + number), "not_queued": None}
        tasks.append(task)
    content = {"format": 1, "submission_id": submission_id, "version": "1.0.0", "job": job}
    text = json.dumps(content | {"tasks": tasks, "after_job_id": None})
    (folder / "submission.json").write_text(text)
