"""Runs the pinned commands in the current folder, through the command line alone.

It uses nothing else of the product, so it can also run an earlier commit's code.
"""

import hashlib
import json
import os
import re
import sys
from pathlib import Path
from unittest import mock

import standin
from support import call, events, gemm_runner, read_records

BUNDLED = "quickstart hpc-fp64 llm-inference llm-training node-acceptance workspace-sweep".split()  # noqa: SIM905
ARCHS = ("gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1201", "gfx1400", "sm80", "sm90", "cpu")
#: Noon after the newest night of the made logs, so that their age is always the same.
NOW = 1_741_694_400.0
#: Keys of a result that depend on the clock or on the machine.
MEASURED = re.compile(
    "run_id|seq|timestamp|host|device_name|device_uuid|library|driver|time_us|samples_us|spread"
    "|tflops|gbps|.*_fraction|repeats|copies|stop_reason|lookup_us|memory_bytes|.*_mhz|power_w"
    "|temperature_c|throttled|other_processes"
)


def portable_outputs():
    """Each command's output, by its command line. They are the same on every machine."""
    with mock.patch("time.time", return_value=NOW):
        lines = [*_plans(), *_analyses("json")]
        found = {line: _printed(line) for line in lines}
    return found | _imports() | _results("cpu-exact.yaml")


def local_outputs():
    """What is meant for people, and the bits that depend on this machine's arithmetic."""
    lines = [*_analyses("table"), *_analyses("csv"), "plan planned.yaml --arch gfx942,sm90"]
    lines += [line for line in _analyses("junit") if line.startswith(("show", "compare"))]
    with mock.patch("time.time", return_value=NOW):
        found = {line: _printed(line) for line in lines}
    found |= _results("cpu.yaml") | _results("quickstart", "--devices=cpu")
    for arch in ("gfx942", "gfx90a"):
        found |= _results("amd.yaml", f"--output={arch}.jsonl", env=standin.environment(arch=arch))
    logged = {row["case_id"] for row in events(read_records(Path("gfx942.jsonl")), "result")}
    for case_id in sorted(logged)[:30]:
        for bench in ("rocblas-bench", "hipblaslt-bench"):
            line = f"export gfx942.jsonl --case {case_id} --to {bench}"
            found[line] = _printed(line)
    return found


def fingerprint(text):
    """A hash that leaves out the last digits of long fractions, which differ between Pythons."""
    shortened = re.sub(r"\d+\.\d{10,}", lambda number: f"{float(number[0]):.7g}", text)
    return hashlib.sha256(shortened.encode()).hexdigest()[:16]


def _printed(line):
    done = call(*line.split())
    return f"exit code {done.code}\n{done.out}"


def _plans():
    for job in (*BUNDLED, "planned.yaml", "format1/job.yaml"):
        yield f"plan {job} --arch {','.join(ARCHS)} --format json"
        yield f"plan {job} --arch gfx942,sm90 --shard 2/3 --format json"
    yield "plan planned.yaml --arch gfx942 --backends all,skinny --format json"
    yield "init --format json"


def _analyses(form):
    folders = sorted(path.parent.name for path in Path().glob("*/9"))
    for logs in (*folders, "format1/run.jsonl"):
        for command in ("compare", "fleet", "trend"):
            yield f"{command} {logs} --format {form}"
    for line in (
        "show format1/run.jsonl",
        "show swept.jsonl --sort -time_us",
        "show wrong/9 confirmed/9 cut/9 --where m<400",
        "compare healthy/8 new-kernel/9 --threshold 5%",
        "compare healthy/9/n0.jsonl other-model/9/n0.jsonl",
        "compare format1/run.jsonl format1/run.jsonl --by-problem",
        "compare swept.jsonl swept.jsonl",
        "compare swept.jsonl --between backend",
        "compare swept.jsonl --between workspace=0,32MiB",
        "trend stepped --baseline stepped/0 --where m<200",
    ):
        yield f"{line} --format {form}"


def _imports():
    """What each of the other tools' files becomes. A job is shown by its plan."""
    found = {}
    for source in sorted(Path("foreign").iterdir()):
        for ending in ("yaml", "jsonl", "json"):
            made = Path("imported", f"{source.name}.{ending}")
            date = ["--date=2025-03-01"] if ending == "jsonl" else []
            done = call("import", source, "-o", made, *date)
            if done.code:
                text = f"exit code {done.code}"
            elif ending == "yaml":
                text = _printed(f"plan {made} --arch gfx942 --format json")
            else:
                text = re.sub(r'"(run_id|version)":"[^"]*"', "", made.read_text())
            found[f"import {source} -o {made}"] = text
    return found


def _results(job, *flags, env=None):
    """A run's job record, and its results without what was measured: ids, checks and digests."""
    log = Path(flags[0].partition("=")[2] if env else f"{job}.jsonl")
    done = gemm_runner("run", job, "-o", log, *flags, env=env, timeout=600)
    records = read_records(log)
    start = {key: records[0][key] for key in ("job", "job_hash", "planned", "plan_hashes")}
    rows = sorted(events(records, "result"), key=lambda row: row["case_index"])
    lines = [f"exit code {done.code}", json.dumps(start)]
    for row in rows:
        kept = {key: None if MEASURED.fullmatch(key) else value for key, value in row.items()}
        kept["flags"] = [flag for flag in row["flags"] if flag != "noisy"]
        lines.append(json.dumps(kept))
    return {" ".join(["run", job, *flags]): "\n".join(lines)}


if __name__ == "__main__":
    os.environ["GEMM_RUNNER_CACHE"] = os.path.abspath("cache")  # noqa: PTH100
    outputs = portable_outputs()
    if "--local" in sys.argv:
        outputs |= local_outputs()
    Path("outputs.json").write_text(json.dumps(outputs))
