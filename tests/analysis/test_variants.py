"""``compare --between variant`` and ``export``, on made logs."""

import csv
import io
import json
import math
import random
import re
import shlex
import subprocess
from xml.etree import ElementTree

import pytest
from made_logs import records, result, text_of

from runner.analysis import variant_stats
from runner.jobs.load import load_job

from support import call

VARIANTS = {
    "old": {"environment": {"ROCBLAS_USE_HIPBLASLT": "0"}, "libraries": {"hipblaslt": "1.0.0"}},
    "new": {"environment": {"ROCBLAS_USE_HIPBLASLT": "1"}, "libraries": {"hipblaslt": "1.2.0"}},
}
STEADY = [100.0, 100.2, 99.9, 100.1, 99.8]
WILD = [70, 140, 95, 160, 80, 120, 100, 150, 75, 130]


def times(factor, base=STEADY):
    return [factor * each for each in base]


def write(path, cases, variants=VARIANTS, **start):
    """Each case gives each variant a time or a result's keys. ``repeats`` is among those."""
    rows, events = [], []
    for number, case in enumerate(cases):
        for place, (name, given) in enumerate(zip(variants, case, strict=True)):
            if given is None:
                continue
            keys = dict(given) if isinstance(given, dict) else {"time_us": given}
            repeats, shortened = keys.pop("repeats", None), keys.pop("shortened", False)
            own = {"variant": name, "case_index": number * len(variants) + place}
            rows.append(result(number, **keys) | own)
            if repeats:
                events.append(own | {"device": 0, "repeats_us": repeats, "shortened": shortened})
    made = records(rows, variants=variants, **start)
    envelope = {key: made[0][key] for key in ("format", "run_id", "timestamp", "host")}
    made[1 + len(rows) : 1 + len(rows)] = [
        {"event": "variant_repeats", **envelope, **each} for each in events
    ]
    path.parent.mkdir(exist_ok=True)
    path.write_text(text_of([record | {"seq": seq} for seq, record in enumerate(made)]))
    return path


def suspect(first_us, repeats, **keys):
    return {"repeats": STEADY * 2}, {"time_us": first_us, "repeats": repeats, **keys}


SLOWER = suspect(120, times(1.2), kernel="kernel_b")
WRONG = {"status": "wrong", "reason": "D[1, 2] is off"}
UNSUPPORTED = {"status": "unsupported", "reason": "no kernel"}
NOT_RUN = {"status": "not_run", "reason": "no library"}


@pytest.mark.parametrize(
    ("case", "verdict", "code", "words"),
    [
        ((100, 101), "same", 0, "No regressions"),
        (SLOWER, "slower", 1, "confirmed in 5 rounds; kernel kernel_a -> kernel_b"),
        (suspect(120, STEADY), "same", 0, "No regressions"),
        (suspect(80, times(0.8)), "faster", 0, "No regressions"),
        ((100, 120), "unsure", 3, "not confirmed"),
        ((100, {"time_us": 100, "spread": 0.3}), "unsure", 3, "not confirmed"),
        (suspect(120, WILD), "unsure", 3, "too noisy to tell"),
        (suspect(106, [94, 109] * 5), "unsure", 0, "No regression confirmed"),
        (suspect(120, STEADY, shortened=True), "unsure", 3, "shorter sustained runs"),
        ((100, WRONG), "broken", 1, "D[1, 2] is off"),
        ((100, UNSUPPORTED), "broken", 1, "no kernel"),
        ((WRONG, WRONG), "broken", 1, "also wrong under old"),
        ((100, None), "missing", 1, "only old"),
        ((WRONG, 100), "fixed", 0, "Failures under old only"),
        ((NOT_RUN, 100), "incomparable", 3, "Could not tell"),
        ((UNSUPPORTED, UNSUPPORTED), "same", 0, "no kernel"),
        ((100, {"time_us": 200, "timer": "stream"}), "incomparable", 3, "graph against stream"),
        ((100, {"flags": ["under_floor"]}), "same", 1, "under their floor"),
    ],
)
def test_every_format_gives_the_verdict(tmp_path, case, verdict, code, words):
    log = write(tmp_path / "a.jsonl", [case, (50, 50)])
    table, markdown, as_json, as_csv, junit = outcomes = [
        call("compare", log, "--between", "variant", "--format", name)
        for name in ("table", "markdown", "json", "csv", "junit")
    ]
    assert {each.code for each in outcomes} == {code}
    assert words in table.out and f"| {verdict} |" in markdown.out
    assert ("No regressions" in table.out) == (not code and verdict in ("same", "faster"))
    assert [each["verdict"] for each in as_json.json["cases"]] == [verdict, "same"]
    assert next(csv.DictReader(io.StringIO(as_csv.out)))["verdict"] == verdict
    suite = ElementTree.fromstring(junit.out)
    assert (suite.get("failures"), suite.get("errors")) == (f"{code == 1:d}", f"{code == 3:d}")


def judged(*arguments):
    done = call("compare", *arguments, "--format=json")
    return done.code, [(each["variant"], each["verdict"]) for each in done.json["cases"]]


def test_it_names_versions_and_variables_and_what_was_not_checked(tmp_path):
    log = write(tmp_path / "a.jsonl", [(100, {"check": "none"})])
    done = call("compare", log, "--between=variant")
    assert "hipblaslt 1.0.0 -> 1.2.0; ROCBLAS_USE_HIPBLASLT 0 -> 1" in done.out
    assert "1 case is unchecked" in done.err


def test_each_later_variant_is_held_against_the_first_that_is_named(tmp_path):
    case = *SLOWER, {"time_us": 110, "repeats": times(1.1)}
    log = write(tmp_path / "a.jsonl", [case], VARIANTS | {"Third": VARIANTS["new"]})
    assert judged(log, "--between=variant") == (1, [("new", "slower"), ("Third", "slower")])
    assert judged(log, "--between=variant=new,Third") == (0, [("Third", "faster")])
    assert judged(log, "--between=variant", "--threshold=15%")[1][1] == ("Third", "same")
    assert judged(log, "--between=variant", "--where=variant=new") == (1, [("new", "slower")])
    assert judged(log, "--between=variant", "--where=m=1") == (3, [])
    for text in ("variant=old", "variant=old,old", "variant=old,newest"):
        refused = call("compare", log, "--between", text)
        assert refused.code == 2 and "old, new, Third" in refused.err


def test_a_log_without_variants_is_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text(text_of(records([result(0)])))
    refused = call("compare", tmp_path, "--between=variant")
    assert refused.code == 2 and "has variants" in refused.err


def test_in_a_folder_a_fault_stands_until_that_case_is_measured_again(tmp_path):
    write(tmp_path / "1.jsonl", [(50, 50), SLOWER], night=0)
    write(tmp_path / "one-case.jsonl", [(50, 50)], night=1)
    write(tmp_path / "other-host.jsonl", [(50, 50)] * 2, night=1, host="n2")
    write(tmp_path / "future.jsonl", [(50, 50)] * 2, night=36500)
    assert judged(tmp_path, "--between=variant")[0] == 1
    write(tmp_path / "cut.jsonl", [(50, 50)], night=2, complete=False)
    assert judged(tmp_path, "--between=variant")[0] == 3
    write(tmp_path / "mended.jsonl", [(50, 50)] * 2, night=3)
    assert judged(tmp_path, "--between=variant") == (0, [("new", "same")] * 4)


def test_a_shard_or_a_task_that_never_reported_is_a_gap(tmp_path):
    for shard in (1, 2):
        write(tmp_path / f"shards/{shard}.jsonl", [(50, 50)], shard=shard, shards=3)
    assert "no log of shard-3" in call("compare", tmp_path / "shards", "--between=variant").out
    write(tmp_path / "nodes/n1.jsonl", [(50, 50)], submission_id="s")
    tasks = [{"name": name, "log": f"{name}.jsonl"} for name in ("n1", "n2")]
    submission = {"submission_id": "s", "job": "nightly", "tasks": tasks}
    (tmp_path / "nodes/submission.json").write_text(json.dumps(submission))
    done = call("compare", tmp_path / "nodes", "--between=variant")
    assert done.code == 3 and "n2 never reported" in done.out


@pytest.mark.parametrize("damage", ["many", [0, -1, "x", None, 1e300], {"a": 1}])
def test_damaged_repeats_confirm_nothing(tmp_path, damage):
    log = write(tmp_path / "a.jsonl", [suspect(120, damage)])
    assert judged(log, "--between=variant") == (3, [("new", "unsure")])


@pytest.mark.parametrize(
    ("slowdown", "noise", "least", "most"),
    [(1, 0.01, 0, 0), (1, 0.2, 0, 4), (1.05, 0.005, 1990, 2000), (1.1, 0.015, 1990, 2000)],
)
def test_rounds_confirm_a_real_slowdown_and_no_noise(slowdown, noise, least, most):
    chance, confirmed = random.Random(1), 0
    for _ in range(2000):
        changes = []
        while len(changes) < 10 and variant_stats.verdict_of(changes) == "unsure":
            changes.append(math.log(slowdown) + chance.gauss(0, noise) - chance.gauss(0, noise))
        confirmed += variant_stats.verdict_of(changes) == "slower"
    assert least <= confirmed <= most


def test_the_suggested_bug_report_can_be_pasted(tmp_path):
    log = write(tmp_path / "it's new.jsonl", [SLOWER])
    hint = call("compare", log, "--between=variant").out.partition("bug report: gemm-runner ")[2]
    assert "1 of 1 case slower" in call(*shlex.split(hint)).out


def test_one_bug_report_has_every_slower_or_broken_case(tmp_path):
    tuned = suspect(150, times(1.5), tuning="exact: t.json", algorithm_requested=9, algorithm=9)
    log = write(tmp_path / "a.jsonl", [(50, 50), SLOWER, (100, WRONG), tuned, (100, 120)])
    done = call("export", log, "--to=bug-report")
    assert done.out.startswith("# new against old on Model A: 3 of 5 cases slower or broken\n")
    for text in ("| hipblaslt | 1.0.0 | 1.2.0 |", "| kernel_a | kernel_b |", "| +50.0% |"):
        assert text in done.out
    assert len(re.findall("^hipblaslt-bench ", done.out, re.MULTILINE)) == 3
    assert len(re.findall("^ROCBLAS_USE_HIPBLASLT=1 hipblaslt-bench ", done.out, re.MULTILINE)) == 3
    assert "1 result is inconclusive" in done.err
    for name, text in re.findall(r"`(\S+)`:\n\n```\w+\n(.*?)```", done.out, re.DOTALL):
        (tmp_path / name).write_text(text)
    rows = call("plan", tmp_path / "reproduce.yaml", "--arch=gfx942", "--format=json").json
    assert [(row["m"], row["variant"], row["algorithm_requested"]) for row in rows] == [
        *((192, "old", None), (192, "new", None), (256, "old", None), (256, "new", 9)),
        *((128, "old", None), (128, "new", None)),
    ]
    assert call("export", write(log, [(50, 50)]), "--to=bug-report").code == 2


def test_export_picks_a_variant(tmp_path):
    log, job = write(tmp_path / "a.jsonl", [(100, 100)]), tmp_path / "job.yaml"
    for name, env in [("old", {}), ("new", {"ROCBLAS_USE_HIPBLASLT": "1"})]:
        job.write_text(call("export", log, "--variant", name, "--to=job").out)
        assert load_job(job).env == env
    assert "this is variant new" in call("export", log).err
    assert "Choose from old, new" in call("export", log, "--variant=newest").err


@pytest.mark.parametrize("odd", ["a b", "$(touch x) 'q' `y`", "", "two\nlines\x1b", "010", "é"])
def test_export_keeps_a_logged_variable_in_the_command_and_the_job(tmp_path, odd):
    kept = {"ROCBLAS_USE_HIPBLASLT": "1", "TENSILE_DB": odd}
    left = {"HIP_VISIBLE_DEVICES": "3", "ROCBLAS_LAYER": "2", "HIPBLASLT_LOG_FILE": "calls"}
    log, job = tmp_path / "a.jsonl", tmp_path / "job.yaml"
    log.write_text(text_of(records([result(0, backend="rocblas")], environment=kept | left)))
    assert call("export", log, "--to=job", "-o", job).code == 0
    assert load_job(job).env == kept
    command = call("export", log).out
    script = command.partition("rocblas-bench")[0] + "/usr/bin/env -0"
    seen = subprocess.run(["/bin/bash", "-c", script], env={}, capture_output=True, check=True)
    variables = dict(each.split("=", 1) for each in seen.stdout.decode().split("\0")[:-1])
    assert {name: variables.get(name) for name in kept | left} == kept | dict.fromkeys(left)
    (tmp_path / "command").write_text(command)
    assert call("import", tmp_path / "command", "-o", tmp_path / "back.yaml").code == 0
    assert load_job(tmp_path / "back.yaml").cases[0].problem == load_job(job).cases[0].problem
