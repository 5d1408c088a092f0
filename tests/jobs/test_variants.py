"""The job key ``variants``: reading it, planning it, and freezing it."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

import runner
from runner.jobs.freeze import freeze_job
from runner.jobs.load import load_job

from support import ROOT, call

JOB = """
    env: {SHARED: a, BOTH: job}
    tuning: own.json
    variants:
      6.10: {env: {BOTH: variant, NEW: 010}}
      7.2: {tuning: tables/new.json}
      default: {tuning: []}
      as it is:
    precisions: bf16
    shapes: [64x64x64, 128x64x64, 256x64x64]
"""


def table(algorithm):
    types = dict.fromkeys(("a_type", "b_type", "out_type"), "bf16") | {"compute_type": "fp32"}
    row = {"op": "gemm", "m": 64, "n": 64, "k": 64, "trans": "NN", **types}
    row |= {"arch": "gfx942", "backend": "hipblaslt", "library": None, "algorithm": algorithm}
    return json.dumps({"format": 1, "tuned": [row]})


@pytest.fixture
def job(write, load):
    write("own.json", table(11))
    write("tables/new.json", table(22))
    return load(JOB)


def test_a_variant_adds_to_the_env_and_replaces_the_tuning(job):
    assert job.variant_names == ["6.10", "7.2", "default", "as it is"]
    assert job.under("6.10").env == {"SHARED": "a", "BOTH": "variant", "NEW": "010"}
    tables = [[path.name for path in job.under(name).tuning] for name in job.variant_names]
    assert tables == [["own.json"], ["new.json"], [], ["own.json"]]
    assert job.under("as it is") == replace(job, variants=())
    assert "3 cases under each of 4 variants" in call("validate", "job.yaml").out


def test_an_editor_accepts_them():
    schema = json.loads((ROOT / "schemas/job.schema.json").read_text())
    text = "{shapes: [8x8x8], variants: {old: {}, new: {env: {A: 1}, tuning: t.json}}}"
    Draft7Validator(schema).validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    ("variants", "words"),
    [
        ("{a: {}}", "found 1 variant"),
        ("", "found 0 variants"),
        ("[a, b]", "takes a mapping"),
        ("{a: {}, b: {}, a: {}}", "'a' is repeated"),
        ("{a: {}, A: {}}", "differ only in case"),
        ("{'a,b': {}, c: {}}", "with no comma"),
        ("{a: {}, b: {workspace: 0}}", "list its values"),
        ("{a: {}, b: {ROCM_PATH: /opt}}", "write env: {ROCM_PATH: ...}"),
        ("{a: {}, b: {envs: {}}}", "did you mean env?"),
        ("{a: {}, b: {env: {HIP_VISIBLE_DEVICES: 1}}}", "2:29: HIP_VISIBLE_DEVICES could put"),
        (str({f"v{number}": {} for number in range(17)}), "the limit is 16"),
    ],
)
def test_mistakes(refusal, variants, words):
    assert words in refusal(f"shapes: [8x8x8]\nvariants: {variants}")


def test_validate_reads_a_variant_s_table(job, write):
    write("tables/new.json", "{")
    refused = call("validate", "job.yaml")
    assert refused.code == 2 and "job.yaml:6:9: tuning: " in refused.err


def test_a_plan_has_each_case_under_each_variant(job):
    rows = runner.plan(job, arch="gfx942")
    assert rows == call("plan", "job.yaml", "--arch=gfx942", "--format=json").json
    assert [row["case_index"] for row in rows] == list(range(12))
    assert [row["variant"] for row in rows] == job.variant_names * 3
    assert [row["algorithm_requested"] for row in rows[:4]] == [11, 22, None, 11]
    plain = runner.plan(replace(job, variants=()), arch="gfx942")
    assert [row["case_id"] for row in rows] == [row["case_id"] for row in plain for _ in range(4)]
    assert "as it is" in call("plan", "job.yaml", "--arch=gfx942").out


def test_the_tuning_flag_leaves_a_variant_its_own(job, write):
    flags = "--arch=gfx942", "--format=json", "--tuning", write("flag.json", table(33))
    planned = call("plan", "job.yaml", *flags)
    assert [row["algorithm_requested"] for row in planned.json[:4]] == [33, 22, None, 33]
    assert "own tuning: 7.2, default" in planned.err


def test_shards_and_spreading_keep_a_case_s_variants_together(job, write):
    write("job.yaml", f"    distribute: spread{JOB}")
    places = {}
    for shard in ("1/2", "2/2"):
        flags = "--arch=gfx942,gfx942", "--shard", shard, "--format=json"
        for row in call("plan", "job.yaml", *flags).json:
            places.setdefault(row["case_id"], []).append((shard, row["device"]))
    assert [(len(each), len(set(each))) for each in places.values()] == [(4, 1)] * 3
    assert len({each[0] for each in places.values()}) == 3


def test_a_total_duration_covers_all_variants(job):
    planned = call("plan", "job.yaml", "--arch=gfx942", "--duration=2min")
    assert "each case runs for 10" in planned.err


def test_a_frozen_job_has_its_variants_and_their_tables(job):
    frozen = load_job(freeze_job(job, Path("frozen")))
    before = runner.plan(job, arch="gfx942")
    for path in job.all_tuning:
        path.unlink()
    assert runner.plan(frozen, arch="gfx942") == before
    assert [each.env for each in frozen.variants] == [each.env for each in job.variants]


def test_tune_and_check_need_one_environment(job):
    assert "with --variant" in call("tune", "job.yaml", "-o", "t.json").err
    assert "no variant 'x'" in call("tune", "job.yaml", "-o", "t.json", "--variant=x").err
    checked = call("check", "job.yaml")
    assert checked.code == 2 and "has variants" in checked.out + checked.err
