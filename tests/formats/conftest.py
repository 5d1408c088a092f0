import itertools
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from runner.jobs.load import load_job
from runner.planning.tuning_db import read_tuning_table

from support import call


@dataclass
class Imported:
    code: int
    err: str
    path: Path

    @property
    def cases(self):
        assert self.code == 0, self.err
        return list(load_job(self.path).cases)

    @property
    def problems(self):
        return [case.problem for case in self.cases]

    @property
    def problem(self):
        (only,) = self.problems
        return only

    @property
    def records(self):
        assert self.code == 0, self.err
        return [json.loads(line) for line in self.path.read_text().splitlines()]

    @property
    def results(self):
        return [record for record in self.records if record["event"] == "result"]

    @property
    def table(self):
        assert self.code == 0, self.err
        return read_tuning_table(self.path)


@pytest.fixture
def files():
    """Small files of our own, one or two a format."""
    return Path(__file__).parent / "files"


@pytest.fixture
def imported(tmp_path):
    """Imports paths, or text and bytes, which are first saved under a name that says nothing."""
    numbers = itertools.count()

    def saved(content):
        if isinstance(content, Path):
            return content
        path = tmp_path / f"input{next(numbers)}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def run(*contents, to="yaml", flags=()):
        output = tmp_path / f"output{next(numbers)}.{to}"
        outcome = call("import", *map(saved, contents), "-o", output, *flags)
        assert output.exists() == (outcome.code == 0), outcome.err
        return Imported(outcome.code, outcome.err, output)

    return run
