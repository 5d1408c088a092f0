import subprocess
import sys

import pytest

import runner

from support import ROOT, call

MIXED = "precisions: [bf16, fp8]\nshapes: [{m: 50257, n: 1024, k: 768, trans: TN, label: head}]"


@pytest.fixture
def plan(tmp_path):
    def run(text, *flags):
        path = tmp_path / "job.yaml"
        path.write_text(text)
        return call("plan", path, *flags)

    return run


def test_json_rows(plan):
    outcome = plan(MIXED, "--arch", "MI300X", "--format", "json")
    keys = ("status", "arch", "backend", "a_type", "out_type", "n_batch", "tuning")
    assert [tuple(row[key] for key in keys) for row in outcome.json] == [
        ("planned", "gfx942", "hipblaslt", "bf16", "bf16", 1024, "default"),
        ("planned", "gfx942", "hipblaslt", "fp8_fnuz", "bf16", 1024, "default"),
    ]
    assert outcome.json[0]["memory_bytes"] > 2 * 50257 * (1024 + 768)
    assert outcome.code == 0
    assert "m 50257 to 50304" in outcome.err


@pytest.mark.parametrize("output_format", ["table", "markdown", "csv"])
def test_each_format_gives_the_reason(plan, output_format):
    outcome = plan(MIXED, "--arch", "gfx90a", "--format", output_format)
    assert "gfx90a has no FP8" in outcome.out
    assert "head" in outcome.out
    assert "job: 1 planned, 1 unsupported" in outcome.err


@pytest.mark.parametrize(
    ("text", "flags", "code", "words"),
    [
        (MIXED, "--arch gfx90a", 0, "1 unsupported"),
        (MIXED, "--arch gfx90a --strict", 1, "1 unsupported"),
        (MIXED, "--arch gfx942 --strict", 0, "0 unsupported"),
        (MIXED, "--arch gfx906 --backends hipblaslt --strict", 3, "no case is supported"),
        (MIXED, "--arch sm90 --backends rocblas", 3, "none of the job's backends (rocblas)"),
        (MIXED, "--arch sm90 --shard 9/9", 0, "0 planned"),
        (MIXED, "--arch gfx942,sm90 --arch cpu", 0, "6 planned"),
        (MIXED, "--arch mi3000x", 2, "Did you mean"),
        (MIXED, "--arch sm90 --tuning absent.json", 2, "absent.json"),
        ("shapes: [8x8]", "--arch sm90", 2, "job.yaml:1"),
    ],
)
def test_exit_codes(plan, text, flags, code, words):
    outcome = plan(text, *flags.split())
    assert outcome.code == code
    assert words in outcome.err


def test_the_table_shows_where_a_choice_came_from(plan):
    tuning = ROOT / "tests/format1/tuning.json"
    out = plan("{precision: fp64, shapes: [10x6000x6]}", "--arch=gfx942", "--tuning", tuning).out
    assert "skinny" in out
    assert "nearest: tuning.json (10x5000x6), algorithm 12, n_batch 100" in out


def test_planning_loads_no_numpy_and_no_vendor_package():
    script = (
        "import sys; from runner.cli.main import dispatch\n"
        "assert dispatch(['plan', 'quickstart', '--arch', 'gfx942']) == 0\n"
        "assert not {'numpy', 'hip', 'cuda'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-P", "-c", script], check=True, capture_output=True)


def test_the_function_refuses_a_job_for_another_vendor_as_the_command_does(tmp_path):
    job = tmp_path / "job.yaml"
    job.write_text("{backends: cublas, shapes: [64x64x64]}")
    done = call("plan", job, "--arch=gfx942")
    with pytest.raises(
        runner.CannotRunError, match=r"backends \(cublas\) runs on gfx942"
    ) as caught:
        runner.plan(job, arch="gfx942")
    assert (done.code, done.err) == (3, f"error: {caught.value}\n")
