"""Writes nights of plain made logs, which list no devices and no variables, and asks ``fleet``."""

import json
import random
import re

from made_logs import result, stamp, write_log

from support import call

HOUR = 3600
HOSTS = range(4)
WRONG = {"status": "wrong", "reason": "off"}
#: What ``change`` returns for a result that is to be left out.
ABSENT = None


def unchanged(night, host, gpu, case):
    return {}


def run(folder, night, host, change=unchanged, *, gpus=2, cases=range(6), hours=0, **start):
    """Write one log. ``change`` gives a result's keys, and a ``factor`` on its time."""
    job = {"name": start.pop("job", "nightly"), "distribute": start.pop("distribute", "each")}
    name = start.pop("name", f"{job['name']}-{night}-{host}-{hours}.jsonl")
    noise, rows = random.Random(f"{night} {host} {hours} {job}"), []
    for gpu in range(gpus):
        for case in cases:
            if (keys := change(night, host, gpu, case)) is not ABSENT:
                keys = dict(keys)
                time_us = 100 * keys.pop("factor", 1) * noise.gauss(1, 0.003)
                rows.append(result(case, time_us, device=gpu, **keys))
    when = {"night": night, "seconds": hours * HOUR + host}
    return write_log(folder / name, rows, host=f"n{host}", job=job, **when, **start)


def nights(folder, numbers=range(10), hosts=HOSTS, change=unchanged, **keys):
    for night in numbers:
        for host in hosts:
            run(folder, night, host, change, **keys)


def submission_id(night, hours=0):
    return re.sub("[-:]", "", stamp(night, hours * HOUR))[:15] + "Z-abcdef"


def submit(folder, night, reporting=HOSTS, hours=0, drained=(), **keys):
    """Write a submission to all four hosts, and the logs of those that report."""
    name = submission_id(night, hours)
    (folder / name).mkdir(parents=True)
    tasks = [{"name": f"n{h}", "log": f"n{h}.jsonl", "drained": h in drained} for h in HOSTS]
    listed = {"submission_id": name, "job": "nightly", "tasks": tasks}
    (folder / name / "submission.json").write_text(json.dumps(listed))
    for host in reporting:
        keys |= {"name": f"n{host}.jsonl", "hours": hours, "submission_id": name}
        run(folder / name, night, host, **keys)


def on_nights(numbers, **keys):
    """Return a ``change`` to every result of these nights."""
    return lambda night, *_: keys if night in numbers else {}


def summary(folder, *flags):
    return call("fleet", folder, "--format=json", *flags).json["summary"]


def listed(folder, key, *flags):
    """Return this key of each finding."""
    return [finding[key] for finding in summary(folder, *flags)["findings"]]
