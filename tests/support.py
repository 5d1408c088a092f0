"""Runs the command as a user does."""

import contextlib
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
COMMAND = [sys.executable, "-P", "-m", "runner"]


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def gemm_runner(*arguments, env=None, cwd=None, timeout=600):
    """In a fresh process. ``env`` adds to the environment."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=os.environ | (env or {}),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    return outcome_of(done)


def outcome_of(done):
    """Of a finished process, which must not have crashed."""
    assert "Traceback" not in done.stderr, done.stderr
    return Outcome(done.returncode, done.stdout, done.stderr)


def call(*arguments):
    """In this process, which is quicker. For commands that start no worker."""
    from runner.cli.main import dispatch

    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = dispatch([str(argument) for argument in arguments])
    return Outcome(code, out.getvalue(), err.getvalue())


def lacking(what):
    """Skip a test whose outside tool is missing. In CI, which installs them all, fail."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def read_records(path):
    """The whole lines of a log, read without the product."""
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return list(map(json.loads, lines))


def events(records, name):
    return [record for record in records if record["event"] == name]
