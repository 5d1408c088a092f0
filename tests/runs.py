"""Runs jobs as a user does, on the stand-in ROCm unless the job says ``devices: cpu``."""

import itertools
import json
import os
import subprocess
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jsonschema

import real_rocm
import standin
from forks.command import run_command
from support import COMMAND, ROOT, events, outcome_of, read_records

BOTH = ["hipblaslt", "rocblas"]
QUICK = {"samples": 3, "max_samples": 3, "sample_time": "200us"}


@cache
def record_validator():
    schema = json.loads((ROOT / "schemas/record.schema.json").read_text())
    return jsonschema.Draft202012Validator(schema)


def shapes(*ms):
    """Cases that a fault can tell apart by m."""
    return [{"m": m, "n": 40, "k": 24} for m in ms]


def until(condition, patience_s=60):
    deadline = time.monotonic() + patience_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@dataclass
class Ran:
    code: int
    err: str
    path: Path
    records: list
    #: What reached the stand-in libraries.
    calls: list

    @property
    def results(self):
        return sorted(events(self.records, "result"), key=lambda r: (r["device"], r["case_index"]))

    def column(self, key):
        return [row[key] for row in self.results]

    def all_ok(self):
        assert [row["reason"] for row in self.results if row["status"] != "ok"] == []
        assert self.results and self.code == 0, self.err
        return self.results


class Runs:
    """Upper-case and stand-in switches go to ``standin.environment``."""

    program = COMMAND

    def __init__(self, folder):
        self.folder, self._numbers = folder, itertools.count()
        self.started = []

    def job(self, settings):
        path = self.folder / f"job{next(self._numbers)}.yaml"
        path.write_text(json.dumps({"name": "test", "timing": QUICK} | settings))
        return path

    def command(self, *arguments, **switches):
        return outcome_of(run_command(arguments, self.environment(**switches), self.folder))

    def environment(self, **switches):
        # A kernel that another test has cached would run even without a compiler.
        cache = Path(os.environ["GEMM_RUNNER_CACHE"], f"rtc-{switches.get('rtc', False)}")
        return {"GEMM_RUNNER_CACHE": str(cache)} | self.libraries(**switches)

    def libraries(self, **switches):
        return standin.environment(**switches)

    def __call__(self, settings, *flags, log=None, **switches):
        job = self.job(settings)
        log, trace = log or job.with_suffix(".jsonl"), job.with_suffix(".trace")
        done = self.command("run", job, "-o", log, *flags, trace=trace, **switches)
        records = read_records(log)
        for record in {(r["event"], r.get("status")): r for r in records}.values():
            record_validator().validate(record)
        return Ran(done.code, done.err, log, records, read_records(trace))

    def start(self, *arguments, **switches):
        """In the background, as the leader of a process group."""
        process = subprocess.Popen(
            [*self.program, *map(str, arguments)],
            env=os.environ | self.environment(**switches),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()


class RealRuns(Runs):
    """The same on AMD's real libraries, which must have been fetched."""

    program = ("gemm-runner",)

    def command(self, *arguments, **switches):
        env, python = self.environment(**switches), real_rocm.build.installation() / "bin/python3"
        return outcome_of(run_command(arguments, env, self.folder, python=str(python)))

    def libraries(self, **switches):
        return real_rocm.environment(**switches)


def living_members(leader):
    """The processes of a started run, apart from those that only wait to be reaped."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, group = stat.read_text().rpartition(")")[2].split()[:3]
        except OSError:
            continue
        if int(group) == leader.pid and state != "Z":
            found.append(int(stat.parent.name))
    return found
