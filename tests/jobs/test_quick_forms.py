"""Shapes in place of a job, and --precision, --where, --env and --tag."""

import shlex
from fractions import Fraction

import pytest

import runner
from runner.jobs.freeze import freeze_job
from runner.jobs.load import load_job
from runner.model.naming import problem_name
from runner.slurm.request import make_request

from support import call, events, read_records

FLAGS = ("--precision=bf16,fp16", "--where=m>16", "--env=OMP_NUM_THREADS=1", "--tag=rocm=6.10")


def planned(*arguments, keys="m n k trans precision"):
    done = call("plan", *arguments, "--arch=gfx950", "--format=json")
    assert done.code == 0, done.err
    return [" ".join(str(row[key]) for key in keys.split()) for row in done.json]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        *(
            (sizes, ["64 32 16 NN fp32"])
            for sizes in ("64x32x16", "64X32X16", "64×32×16", "64 x 32 x 16", "' 64*32*16 '")
        ),
        ("64x32x16 tn", ["64 32 16 TN fp32"]),
        ("'64x32x16 TN' --precision BFloat16", ["64 32 16 TN bf16"]),
        ("64x32x16 TN,NT half", ["64 32 16 TN fp16", "64 32 16 NT fp16"]),
        ("64x32x16 TN 8x8x8 bf16", ["64 32 16 TN fp32", "8 8 8 NN bf16"]),
        ("64x32x16,128x8x8", ["64 32 16 NN fp32", "128 8 8 NN fp32"]),
        ("64x32x16 TN,128x8x8", ["64 32 16 TN fp32", "128 8 8 NN fp32"]),
        ("64x32x16, 128x8x8", ["64 32 16 NN fp32", "128 8 8 NN fp32"]),
        ("'64x32x16 TN bf16 hipblaslt (qkv)'", ["64 32 16 TN bf16"]),
        ("16x64x32 NT layout=row", ["64 16 32 TN fp32"]),
        ("8x8x8 fp64 --precision fp16", ["8 8 8 NN fp16"]),
        ("8x8x8 --precision fp16,bf16 --precision half", ["8 8 8 NN fp16", "8 8 8 NN bf16"]),
    ],
)
def test_what_users_type(typed, expected, write):
    assert planned(*shlex.split(typed)) == expected


def test_every_name_that_tables_print_gives_the_same_problem_again(write):
    shapes = [
        {"size": 256, "batch": 16, "epilogue": "bias_gelu", "precisions": "bf16"},
        {"size": 256, "precisions": ["fp16", "fp8"], "out_type": "fp32", "trans": "TN"},
        {"size": 256, "precisions": {"a": "fp16", "compute": "fp16"}},
        {"size": 256, "precisions": ["tf32", "mxfp4", "fp8_block", "fp8_bf8", "complex64"]},
        {"size": 256, "precisions": "fp8", "scaling": ["tensor", "row", "block_1d"]},
        {"op": "syrk", "n": 64, "k": 32, "trans": ["N", "T"], "uplo": ["upper", "lower"]},
        {"op": "geam", "m": 64, "n": 32, "trans": "NT"},
        {"op": "grouped_gemm", "size": 256, "experts": 4, "routing": ["even", "random"]},
        {"op": "grouped_gemm", "size": 256, "experts": 4, "ragged": "k"},
    ]
    problems = [case.problem for case in load_job({"shapes": shapes}).cases]
    names = [problem_name(problem.flattened()) for problem in problems]
    assert len(names) == 20
    assert [case.problem for case in load_job(" ".join(names)).cases] == problems
    assert call("validate", *" ".join(names).split()).out.endswith(": ok, 20 cases\n")


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("4096X4096", "such as 4096x4096x4096"),
        ("512 512 512", "such as 512x512x512"),
        ("512^3", "such as 512x512x512"),
        ("4kx4kx4k", "could be 4000 or 4096"),
        ("64x64x16,384", "could mark thousands"),
        ("1,024x1,024x1,024", "could mark thousands"),
        ("64x64x64 lda=16,384", "could mark thousands"),
        ("0x8x8", "sizes from 1"),
        ("8x8x8x8", "is not a shape"),
        ("8x8x8 bf61", "did you mean bf16?"),
        ("8x8x8 TN NN", "trans is given twice"),
        ("8x8x8 lda=4", "'8x8x8 lda=4': "),
        ("''", "the job's name is empty"),
        ("8x8x8.yaml", "no such file"),
        ("quickstart 8x8x8", "Give either one job"),
        ("8x8x8 quickstart", "Give either one job"),
        ("8x8x8 --precision bf61", "--precision: 'bf61' is not known; did you mean bf16?"),
        ("8x8x8 --precision ''", "--precision: "),
        ("8x8x8 --env PATH", "--env: 'PATH' is not NAME=VALUE"),
        ("8x8x8 --env 'A B=1'", "--env: 'A B' is not a variable's name"),
        ("8x8x8 --env A=1 --env A=2", "--env: 'A' is given two different values"),
        ("8x8x8 --tag =1", "--tag: '=1' is not NAME=VALUE"),
        ("8x8x8 --tag a=\udcff", "--tag: '\\udcff' is not valid UTF-8"),
        ("8x8x8 --where m", "--where: "),
        ("8x8x8 --where m=9", "matches nothing among the 1 case in 8x8x8. The values of m are 8."),
        ("8x8x8 --where 'tflops>1'", "tflops is a key of results"),
        ("8x8x8 --where tag.a!=1", "tag.a is a key of results"),
        ("8x8x8 --where backend!=rocblas", "use --backends"),
    ],
)
def test_mistakes_say_what_to_do(typed, said, write):
    done = call("plan", *shlex.split(typed), "--arch=gfx942")
    assert (done.code, done.out) == (2, "")
    assert said in done.err


def test_a_file_wins_over_a_shape_and_a_shape_over_a_folder(write, tmp_path):
    write("8x8x8", "shapes: [2x3x4]")
    (tmp_path / "9x9x9").mkdir()
    assert planned("8x8x8") + planned("9x9x9") == ["2 3 4 NN fp32", "9 9 9 NN fp32"]
    assert call("validate", "8x8x8", "9x9x9", "TN", "quickstart").out == (
        "8x8x8: ok, 1 case\n9x9x9 TN: ok, 1 case\nquickstart: ok, 8 cases\n"
    )


def test_precision_keeps_what_was_set_for_that_precision_and_drops_the_rest(write):
    job = write(
        "job.yaml",
        "trans: TN\ncalls: 3\nshapes:\n"
        "  - {size: 256, precisions: bf16, min_tflops: 500}\n"
        "  - {size: 256, precisions: fp8, scaling: tensor, out_type: fp16, min_tflops: 900}\n",
    )
    keys = "precision scaling out_type min_tflops calls"
    assert planned(job, "--precision=fp8,fp64", keys=keys) == [
        "fp64 none fp64 None 3",
        "fp8 tensor fp16 900.0 3",
    ]
    assert "leaves out the job's min_tflops" in call("validate", job, "--precision=fp64").err
    assert runner.load_job(job, precision="fp64").name == "job [precision fp64]"
    assert runner.load_job(job, precision="fp8,bf16").name == "job"
    typed = planned("8x8x8", "out_type=fp32", "min_tflops=5", "--precision=bf16", keys=keys)
    assert typed == ["bf16 none fp32 5.0 1"]


def test_flags_on_a_model_equal_the_job_that_says_so():
    model = {"model": "deepseek-v3", "tokens": [1, 64], "tp": 8}
    flagged = runner.load_job({"shapes": model}, precision="bf16", where="tokens=64")
    written = runner.load_job({"shapes": model | {"tokens": 64, "precisions": "bf16"}})
    assert flagged.cases == written.cases
    cut = runner.load_job(written, where=f"label={written.cases[0].label}")
    assert {case.workload for case in cut.cases} == {f"{written.cases[0].workload} (part)"}


@pytest.mark.parametrize(
    "condition", ["m>=1024", "precision=bfloat16", "trans!=NN", "n=16,256", "workspace=128MiB"]
)
def test_where_keeps_what_the_readers_would(condition):
    from runner.analysis.select import parse_condition

    whole = runner.plan("quickstart", arch="gfx942")
    expected = [row["case_id"] for row in whole if parse_condition(condition).holds(row)]
    assert planned("quickstart", "--where", condition, keys="case_id") == expected


def test_a_frozen_job_keeps_the_flags(tmp_path):
    for source in ("8x8x8 32x8x8 TN", "llm-inference"):
        changes = {"precision": "fp16", "where": "m>16", "env": {"A": "1"}, "tags": {"r": "6.10"}}
        job = runner.load_job(source, **changes)
        frozen = load_job(freeze_job(job, tmp_path / source))
        assert (frozen.name, frozen.cases) == (job.name, job.cases)
        assert (frozen.env, frozen.tags) == ({"A": "1"}, {"r": "6.10"})


def test_the_crontab_line_submits_the_same_job_under_a_name_of_its_own(write):
    first = call("submit", "8x8x8", "32x8x8", "TN", *FLAGS, "--dry-run")
    words = shlex.split(first.err.splitlines()[-1])
    again = call(*words[words.index("submit") : -2], "--dry-run")
    assert set(FLAGS) < set(words) and again.err == first.err
    # Slurm's name decides which waiting tasks a submission cancels.
    narrowed = call("submit", "quickstart", "--where=m>256", "--dry-run").out
    assert "--job-name=gemm-runner.quickstart_where_m_256" in narrowed


def test_a_run_logs_the_flags_and_resumes_only_with_them(run, tmp_path):
    command = ["run", "8x8x8", "32x8x8", "TN", "48x8x8", "--devices=cpu", "--shard=1/1"]
    assert run.command(*command, *FLAGS).code == 0
    (log,) = (tmp_path / "results").iterdir()
    assert log.name.startswith("8x8x8_32x8x8_TN_48x8x8_bf16_fp16_where_m_16")
    (start,) = events(read_records(log), "run_start")
    assert (start["tags"], start["job"]["env"]) == ({"rocm": "6.10"}, {"OMP_NUM_THREADS": "1"})
    assert start["environment"]["OMP_NUM_THREADS"] == "1"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:-3]))
    for left_out in FLAGS:
        others = [flag for flag in FLAGS if flag != left_out]
        assert run.command(*command, *others, "--resume", "-o", log).code == 2
    assert run.command(*command, *FLAGS, "--resume", "-o", log).code == 0
    rows = events(read_records(log), "result")
    assert sorted((row["m"], row["precision"]) for row in rows) == [
        (m, precision) for m in (32, 48) for precision in ("bf16", "fp16")
    ]


def test_check_and_tune_take_shapes_and_flags(run, tmp_path):
    shapes = ("8x8x8", "32x8x8", "TN")
    done = run.command("check", *shapes, *FLAGS, "--state=state", "-o", "check.jsonl")
    assert done.code == 0, done.out
    checked = events(read_records(tmp_path / "check.jsonl"), "result")
    tuned = run.command("tune", *shapes, *FLAGS, "-o", "t.json", "--budget=1s", "--format=json")
    for rows in (checked, tuned.json):
        assert {(row["m"], row["precision"]) for row in rows} == {(32, "bf16"), (32, "fp16")}


@pytest.mark.parametrize(
    ("types", "wanted", "floor"),
    [
        ({"precisions": {"a_type": "fp32"}}, "fp32", 5),
        ({"precisions": [{"a_type": "bf16", "b_type": "bf16"}, "fp16"]}, "bf16", 5),
        ({"precisions": {"a_type": "bf16"}, "out_type": "fp32"}, "bf16", 5),
        ({"precisions": "fp32", "compute_type": "tf32"}, "tf32", 5),
        ({"precisions": "tf32"}, "fp32", None),
        ({"precisions": {"a_type": "fp32", "compute_type": "tf32"}}, "fp32", None),
        ({"precisions": {"a_type": "fp16"}}, "fp32", None),
    ],
)
def test_precision_keeps_the_floor_of_the_same_types_in_any_spelling(types, wanted, floor):
    job, notes = {"shapes": [{"size": 64, "min_tflops": 5, **types}]}, []
    (case,) = runner.load_job(job, notes.append, precision=wanted).cases
    assert case.min_tflops == floor and bool(notes) == (floor is None)
    assert (case in runner.load_job(job).cases) == (floor is not None)


def test_where_takes_the_column_major_sizes():
    job = {"layout": "row", "shapes": ["16x64x32", "64x16x8"]}
    assert [case.problem.k for case in runner.load_job(job, where="n=16").cases] == [32]


def test_conditions_that_differ_in_a_sign_get_different_names_in_slurm(tmp_path):
    job = {"name": "nightly", "shapes": ["32x8x8", "48x8x8", "64x8x8"]}
    conditions = [(), "m>48", "m<48", "m=48", "m!=48", "m>48"]
    slugs = [make_request(runner.load_job(job, where=each), tmp_path).slug for each in conditions]
    assert slugs[0] == "nightly" and len(set(slugs)) == 5 and slugs[1] == slugs[-1]


@pytest.mark.parametrize(
    ("given", "devices"), [("0,1", (0, 1)), ("1, 0,1", (1, 0)), ("2", (2,)), ("CPU", "cpu")]
)
def test_python_takes_devices_as_the_flag_does(given, devices):
    assert runner.load_job("8x8x8", devices=given).devices == devices


def test_an_empty_output_is_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner.run("8x8x8", "", devices="cpu")
    assert len(list(tmp_path.glob("*.jsonl"))) == 1


def test_a_label_that_pandas_lacks_is_empty():
    shapes = [{"size": 8, "label": float("nan")}, {"size": 9, "label": "nan"}]
    assert [case.label for case in runner.load_job({"shapes": shapes}).cases] == ["", "nan"]


@pytest.mark.parametrize(
    "job",
    [
        {"shapes": [(10**5000, 1, 1)]},
        {"shapes": [{"shape": (10**5000, 1, 1)}]},
        {"shapes": [{"size": 10**5000}]},
        {"shapes": [{"size": 8, 10**5000: 1}]},
        {"shapes": [{"size": 8, "alpha": Fraction(10**400)}]},
        {"shapes": [{"size": 8, "alpha": 10**400}]},
    ],
    ids=range(6),
)
def test_huge_numbers_raise_our_own_error(job):
    with pytest.raises(runner.InputError, match="too large"):
        runner.load_job(job)
