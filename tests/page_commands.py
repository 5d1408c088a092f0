"""Makes a page with each kind of command from one real run, and runs the commands as a user would.

A test and a GPU benchmark share it, so it needs neither pytest nor a browser.
"""

import contextlib
import html
import io
import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass

from runner.cli.main import dispatch

AWKWARD = 'it\'s $(touch x) "50%(log)s" é; *'
#: The first case misses its floor on any device, so it is a finding.
SHAPES = [{"m": 64, "n": 48, "k": 32, "min_tflops": 1e5}, {"m": 96, "n": 48, "k": 32}]


class Shell:
    """``sh`` in an empty folder, with ``gemm-runner`` on its PATH and a TMPDIR of its own."""

    def __init__(self, folder, **variables):
        self.cwd, self.scratch, tools = (folder / name for name in ("elsewhere", "tmp dir", "bin"))
        for each in (self.cwd, self.scratch, tools):
            each.mkdir(parents=True)
        shim = tools / "gemm-runner"
        shim.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m runner "$@"\n')
        shim.chmod(0o755)
        path = f"{tools}:{os.environ['PATH']}"
        self.environment = os.environ | {"PATH": path, "TMPDIR": str(self.scratch)} | variables

    def run(self, command, **variables):
        """Return how the command ended, and the results in any logs that it wrote to TMPDIR."""
        before = set(self.scratch.rglob("*.jsonl"))
        done = subprocess.run(
            ["sh", "-c", command],
            cwd=self.cwd,
            env=self.environment | variables,
            capture_output=True,
            text=True,
            timeout=100,
            check=False,
        )
        logs = set(self.scratch.rglob("*.jsonl")) - before
        return done, [each for log in logs for each in records_in(log) if each["event"] == "result"]


def records_in(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def commands_in(page):
    """Return the findings' commands in a page's file."""
    return [
        html.unescape(text) for text in re.findall(r"<code>(.*?)</code>", page.read_text(), re.S)
    ]


@dataclass
class Trial:
    """One kind of command, tried."""

    kind: str
    command: str
    done: subprocess.CompletedProcess
    did_its_job: bool
    #: Whether the logs, the verdict on them and the shell's folder are as they were.
    left_no_trace: bool


def try_each_kind(folder, job, read_commands=commands_in):
    """Run ``job`` once, make pages from its log, and yield a ``Trial`` of each kind of command."""
    shell, home = Shell(folder), folder / AWKWARD
    home.mkdir()
    (home / "job.yaml").write_text(json.dumps({"name": "nightly", "shapes": SHAPES, **job}))
    made, _ = shell.run(f"cd {shlex.quote(str(home))} && gemm-runner run job.yaml -o first.jsonl")
    assert made.returncode == 1, made.stderr
    records = records_in(home / "first.jsonl")
    for kind, (word, files, flags, holds) in _kinds(records).items():
        for name, content in files.items():
            path = home / kind / name
            path.parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
            path.write_text(text + "\n")
        page = folder / f"{kind}.html"
        with contextlib.chdir(home):  # The page is given a relative path.
            _call("report", kind, "-o", str(page), *flags)
        command = next(each for each in read_commands(page) if word in f"{each}\n")
        before = _state(home, kind)
        done, results = shell.run(command)
        is_clean = _state(home, kind) == before and not any(shell.cwd.iterdir())
        yield Trial(kind, command, done, holds(done, results), is_clean)


def _kinds(records):
    """Return for each kind a word in its command, a folder's files, report's flags and a test."""
    results = [record for record in records if record["event"] == "result"]
    floored = next(each for each in results if each["m"] == 64)
    cut = records[: records.index(results[-1])]

    def changed(original, **keys):
        return [record | keys for record in original]

    def places(rows):
        return sorted((row["case_id"], str(row["device_uuid"])) for row in rows)

    def night(day, host):
        stamp = f"2025-03-0{day}T22:00:00.000000Z"
        own = changed(records, host=host, timestamp=stamp, run_id=f"{host}-{day}")
        return json.loads(json.dumps(own).replace('"GPU-', f'"GPU-{host}'))

    nights = {f"{day}{host}.jsonl": night(day, host) for day in (1, 2, 3) for host in "ab"}
    del nights["3b.jsonl"]
    return {
        "rerun": (
            " export ",
            {"a.jsonl": records},
            [],
            lambda done, rows: (
                done.returncode == 1
                and [row["case_id"] for row in rows] == [floored["case_id"]]
                and places(rows)[0] in places(results)
                and "under_floor" in rows[0]["flags"]
            ),
        ),
        "resume": (
            "--resume",
            {"a.jsonl": cut},
            [],
            lambda _, rows: places(rows) == places(results),
        ),
        "show": (
            " show ",
            {"a.jsonl": changed(cut, job_file=None)},
            [],
            lambda done, _: "x48x32" in done.stdout,
        ),
        "output": (
            "tail ",
            {"a.jsonl": changed(cut, submission_id="s1"), "slurm/a.out": "CANCELLED DUE TO TIME"},
            [],
            lambda done, _: "CANCELLED DUE TO TIME" in done.stdout,
        ),
        "devices": (
            "gemm-runner devices\n",
            nights,
            [],
            lambda done, rows: done.returncode == 0 and floored["arch"] in done.stdout and not rows,
        ),
        "clock": (
            "date ",
            nights | {"3b.jsonl": changed(night(3, "b"), timestamp="2999-01-01T00:00:00.000000Z")},
            [],
            lambda done, _: done.returncode == 0 and "UTC" in done.stdout,
        ),
        "verdict": (
            " fleet ",
            {"a.jsonl": night(1, "a")},
            ["--max-age", "26h"],
            lambda done, _: done.returncode == 3 and "--max-age" in done.stdout + done.stderr,
        ),
    }


def _call(*arguments):
    out = io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(io.StringIO()):
        return dispatch(list(arguments)), out.getvalue()


def _state(home, kind):
    """Return every file under ``home``, and the verdict on one folder there."""
    code, out = _call("fleet", str(home / kind), "--format", "json")
    summary = json.loads(out)["summary"]
    files = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    return files, code, summary["findings"], summary["gaps"]
