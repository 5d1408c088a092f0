"""How jobs and flags name a function, and who may import it."""

import json

import pytest

from runner.jobs.freeze import freeze_job
from runner.jobs.load import load_job
from runner.model.backends import FUNCTION_PATTERN

from support import ROOT, call

TELLS = """
    open("imported", "w").close()

    def Matmul(x, w):
        return x @ w
"""


def planned(job, *flags):
    rows = call("plan", job, "--arch", "H100", "--format", "json", *flags).json
    return [(row["backend"], row["case_id"], row["status"]) for row in rows]


def test_only_a_run_imports_a_function(folder):
    folder.write("k.py", TELLS)
    folder.write("site/package/__init__.py", TELLS)
    folder.write("site/package/gemm.py", TELLS)
    env = {"PYTHONPATH": f"{ROOT}:{folder.path / 'site'}"}
    job = folder.job(backends=["k.py:Matmul", "package.gemm:Matmul"], env=env)
    for arguments in (["validate", job], ["plan", job], ["submit", job, "--dry-run"]):
        assert folder.command(*arguments).code == 0
    assert not (folder.path / "imported").exists()

    done = folder.command("run", job, "-o", folder.log)
    assert [row["status"] for row in done.rows] == ["ok", "ok"]
    (folder.path / "imported").unlink()
    assert "k.py:Matmul" in folder.command("show", folder.log).out
    assert folder.command("report", folder.log, "-o", "page.html").code == 0
    assert not (folder.path / "imported").exists()

    folder.write("k.py", TELLS + "    # Changed.")
    resumed = folder.command("run", job, "-o", folder.log, "--resume")
    assert (resumed.code, "k.py has changed" in resumed.err) == (2, True)


def test_a_modules_version_changes_with_any_file_of_its_package(folder):
    folder.write("site/package/__init__.py", "from .inner import f")
    env, versions = {"PYTHONPATH": f"{ROOT}:{folder.path / 'site'}"}, set()
    for product in ("x @ w", "np.matmul(x, w)"):
        folder.write("site/package/inner.py", f"def f(x, w): return {product}")
        folder.log.unlink(missing_ok=True)
        [row] = folder.run(backends="package:f", env=env).rows
        assert row["status"] == "ok"
        versions.add(row["library"])
    assert len(versions) == 2


def test_two_files_with_the_same_text_are_each_run(folder):
    for name in ("right.py", "short.py"):
        folder.write(
            name, "K = None if 'right' in __file__ else -1\nf = lambda x, w: x[:, :K] @ w[:K]"
        )
    done = folder.run(backends=["right.py:f", "short.py:f"])
    assert [row["status"] for row in done.rows] == ["ok", "wrong"]


@pytest.mark.parametrize("by_flag", [False, True])
def test_a_frozen_job_has_its_own_copy_and_the_same_ids(folder, by_flag, monkeypatch):
    from runner.planning.planner import with_backends

    path = folder.write("deep/My Kernels.py", TELLS)
    groups = [{"shapes": [{"size": 16, "backends": ["torch", f"{path}:Matmul"]}]}]
    written = folder.job(backends="deep/My Kernels.py:Matmul", groups=groups)
    job, flags = load_job(written), ()
    if by_flag:
        monkeypatch.chdir(path.parent)
        flags = "--backends", "auto,My Kernels.py:Matmul"
        job = with_backends(job, flags[1].split(","))
    before, text = planned(written, *flags), path.read_text()
    assert [name for name, _, _ in before].count("My Kernels.py:Matmul") == 2
    frozen = freeze_job(job, folder.path / "frozen")
    path.unlink()
    assert planned(frozen) == before
    (copy,) = load_job(frozen).kernel_files.values()
    assert copy.is_relative_to(frozen.parent) and copy.read_text() == text


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"backends": "gone.py:f"}, "no file at"),
        ({"backends": "k.py"}, "write FILE.py:NAME"),
        ({"backends": "k.py:2f"}, "write FILE.py:NAME"),
        ({"backends": "k.py:f, torch"}, "[brackets]"),
        ({"backends": "troch"}, "did you mean torch?"),
        ({"backends": ["k.py:f", "old/k.py:f"]}, "rename one"),
        ({"shapes": [{"file": "shapes.csv"}]}, "cannot name a function"),
    ],
)
def test_a_bad_name_is_refused_with_its_place(folder, settings, words):
    folder.write("k.py", "")
    folder.write("old/k.py", "")
    (folder.path / "shapes.csv").write_text("m,n,k,backend\n8,8,8,os:abort\n")
    done = call("validate", folder.job(**settings))
    assert (done.code, words in done.err, f"{folder.path}/" in done.err) == (2, True, True), (
        done.err
    )


@pytest.mark.parametrize("settings", [{"algorithm": 3}, {"n_batch": 8}, {"op": "syrk"}])
def test_plan_knows_what_no_function_is_given(folder, settings):
    job = folder.job(backends=["torch", "a.b:f"], shapes=[{"size": 32} | settings])
    assert [status for _, _, status in planned(job)] == ["unsupported"] * 2


def test_auto_and_all_never_choose_pytorch(folder):
    names = {name for name, _, _ in planned(folder.job(backends=["auto", "all"]))}
    assert names == {"cublas", "cublaslt"}


def test_a_missing_module_stops_the_run(folder):
    done = folder.run(backends=["auto", "no_such.module:f"])
    assert (done.code, "PYTHONPATH" in done.err, done.rows) == (3, True, [])


def test_the_schema_has_the_same_pattern():
    definitions = json.loads((ROOT / "schemas/job.schema.json").read_text())["definitions"]
    assert definitions["backendChoice"]["then"]["pattern"] == FUNCTION_PATTERN


def test_init_copies_the_example_with_its_kernel(tmp_path):
    done = call("init", "triton-example", "-o", tmp_path)
    assert (done.code, done.out) == (0, f"{tmp_path}/triton-example.yaml\n")
    assert f"Also wrote {tmp_path}/kernels/triton_matmul.py" in done.err
    (kernel,) = load_job(tmp_path / "triton-example.yaml").kernel_files.values()
    assert kernel == tmp_path / "kernels/triton_matmul.py"
