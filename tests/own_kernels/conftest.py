import json
import textwrap
from dataclasses import dataclass

import pytest

from forks.command import run_command
from runs import QUICK, record_validator
from support import events, read_records


@dataclass
class Done:
    code: int
    out: str
    err: str
    rows: list

    def of(self, function):
        return [row for row in self.rows if row["backend"].rpartition(":")[2] == function]

    def outcome(self, function):
        (row,) = self.of(function)
        return row["status"], row["reason"]


class Folder:
    """A user's folder, with a file of kernels and a job. Tracebacks are allowed here."""

    def __init__(self, path):
        self.path, self.job_path, self.log = path, path / "job.yaml", path / "log.jsonl"

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("import numpy as np\n" + textwrap.dedent(text))
        return path

    def job(self, **settings):
        usual = {"devices": "cpu", "timing": QUICK, "precisions": "fp32", "shapes": ["48x40x24"]}
        self.job_path.write_text(json.dumps(usual | settings))
        return self.job_path

    def command(self, *arguments):
        done = run_command(arguments, {}, self.path)
        rows = sorted(events(read_records(self.log), "result"), key=lambda row: row["case_index"])
        for row in rows[:3]:
            record_validator().validate(row)
        return Done(done.returncode, done.stdout, done.stderr, rows)

    def run(self, *flags, **settings):
        return self.command("run", self.job(**settings), "-o", self.log, *flags)


@pytest.fixture
def folder(server_started, tmp_path):
    return Folder(tmp_path)
