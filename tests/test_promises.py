"""What users' scripts and stored files depend on. Add to format1/public.json; never take away."""

import json
import shutil
import subprocess
import sys

import pytest

import runner
from runner.cli.main import cli
from runner.errors import ExitCode
from runner.jobs.rules import job_rule

from runs import record_validator
from support import ROOT, call, events, gemm_runner, read_records

FORMAT_1 = ROOT / "tests/format1"
PUBLIC = json.loads((FORMAT_1 / "public.json").read_text())
RECORDS = read_records(FORMAT_1 / "run.jsonl")
RESULTS = sorted(events(RECORDS, "result"), key=lambda row: row["case_index"])


def test_commands_flags_job_keys_names_and_exit_codes_are_those_listed():
    flags = {
        name: {flag for each in cli.get_command(None, name).params for flag in each.opts}
        for name in cli.list_commands(None)
    }
    found = {name: {flag for flag in own if flag[0] == "-"} for name, own in flags.items()}
    assert found == {name: set(text.split()) for name, text in PUBLIC["commands"].items()}
    keys = job_rule().keys
    found = {"top": set(keys), "timing": set(keys["timing"].keys), "slurm": set(keys["slurm"].keys)}
    assert found == {name: set(text.split()) for name, text in PUBLIC["job"].items()}
    assert sorted(runner.__all__) == PUBLIC["python"].split()
    assert all(callable(getattr(runner, name)) for name in runner.__all__)
    assert [int(code) for code in ExitCode] == [0, 1, 2, 3]


def test_the_format_1_job_still_means_the_same_cases():
    planned = runner.plan(FORMAT_1 / "job.yaml", arch="gfx942")
    keys = ("case_index", "case_id", "problem_id", "label", "calls", "min_tflops")
    assert [[row[k] for k in keys] for row in planned] == [
        [row[k] for k in keys] for row in RESULTS
    ]


def test_the_format_1_log_opens_whole_in_every_reader(tmp_path):
    path = FORMAT_1 / "run.jsonl"
    for record in RECORDS:
        record_validator().validate(record)
    log = runner.read_log(path)
    assert (log.complete, log.problems, log.records) == (True, [], RECORDS)
    assert (
        sorted(call("show", path, "--format=json").json, key=lambda r: r["case_index"]) == RESULTS
    )
    assert call("compare", path, path, "--format=json").json["summary"]["pairs"] == 10
    assert call("fleet", path, "--format=json").json["devices"][0]["wrong"] == 1
    assert call("report", path, "-o", tmp_path / "page.html").code == 1


def test_a_format_1_run_resumes_and_todays_records_keep_its_keys(run, tmp_path):
    log = tmp_path / "run.jsonl"
    shutil.copy(FORMAT_1 / "run.jsonl", log)
    with log.open("r+b") as file:
        file.truncate(log.stat().st_size // 2)
    kept = len(read_records(log))
    assert run.command("run", FORMAT_1 / "job.yaml", "-o", log, "--resume").code == 1
    assert runner.read_log(log).complete
    for record in read_records(log)[kept:]:
        assert all(record.keys() >= old.keys() for old in events(RECORDS, record["event"]))


def test_new_columns_of_a_csv_come_after_the_released_ones(run):
    ran = run({"shapes": [{"size": 16}]})
    released = call("show", FORMAT_1 / "run.jsonl", "--format=csv").out.partition("\n")[0]
    assert call("show", ran.path, "--format=csv").out.startswith(f"{released},")
    assert call("fleet", ran.path, "--format=csv").out.startswith(
        "host,device,device_uuid,arch,device_name,ratio,outlier,drain,peers,cases,compared,"
        "wrong,failed,throttled,clock_mhz,driver,log,"
    )


def test_the_schemas_describe_every_key_of_a_record(run):
    schema = record_validator().schema
    for record in run({"shapes": ["8x8x8"]}).records:
        known = schema["properties"] | schema["$defs"][record["event"]]["properties"]
        assert record.keys() <= known.keys()


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["validate", "quickstart"],
        ["plan", "quickstart", "--arch=gfx942"],
        ["compare", f"{FORMAT_1}/run.jsonl", f"{FORMAT_1}/run.jsonl"],
        ["run", "quickstart", "--devices=cpu", "--shard=4/4"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_only_workers_load_vendor_code(arguments, tmp_path):
    code = (
        "import sys; from runner.cli.main import dispatch; assert dispatch(sys.argv[1:]) < 2; "
        "print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=tmp_path, capture_output=True, check=True
    )
    loaded = set(done.stdout.splitlines()[-1].decode().split())
    assert "runner.cli.main" in loaded
    assert not loaded & {"hip", "rocm", "cuda", "amdsmi", "pynvml", "runner.backends"}


def test_the_shell_completes_commands_and_flags():
    env = {"_GEMM_RUNNER_COMPLETE": "bash_complete", "COMP_CWORD": "2"}
    done = gemm_runner(env=env | {"COMP_WORDS": "gemm-runner run --sh"})
    assert done.out.split() == ["plain,--shard"]
    assert call("--version").out.split()[-1] == runner.__version__
