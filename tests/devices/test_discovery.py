import shutil
import sys
from pathlib import Path

import pytest

from runner.devices.discovery import discover
from runner.errors import UnknownNameError

import standin
from runs import shapes
from support import gemm_runner

without_gpu = pytest.mark.skipif(
    any(Path(path).exists() for path in ("/dev/kfd", "/dev/nvidiactl", "/opt/rocm")),
    reason="needs a machine with no GPU and no ROCm",
)
NO_ROCM = {"ROCM_PATH": "/nowhere", "LD_LIBRARY_PATH": ""}


@without_gpu
def test_hipblaslt_without_rocm_exits_3_and_runs_nothing(run, tmp_path):
    done = gemm_runner("run", "quickstart", "--backends=hipblaslt", env=NO_ROCM, cwd=tmp_path)
    assert (done.code, done.out) == (3, "")
    assert len(done.err.splitlines()) == 1
    assert "hipblaslt needs a GPU: ROCm was not found" in done.err
    assert not list(tmp_path.rglob("*.jsonl"))


@without_gpu
def test_the_real_runtime_with_no_gpu_says_just_that(real_hip):
    env = {"ROCM_PATH": str(real_hip), "LD_LIBRARY_PATH": f"{real_hip}/lib"}
    done = gemm_runner("devices", env=env)
    assert done.code == 0
    assert "is installed, but finds no GPU." in done.out


@without_gpu
def test_a_runtime_without_its_plain_name_is_explained(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libamdhip64.so.6").touch()
    done = gemm_runner("devices", env=NO_ROCM | {"ROCM_PATH": str(tmp_path)})
    assert f"ln -s {tmp_path}/lib/libamdhip64.so.6 libamdhip64.so" in done.out


def test_indices_count_among_the_visible_devices_and_the_log_knows_the_card(run):
    cards = run.command("devices", "--format=json", gpus=8).json[:8]
    assert len({card["uuid"] for card in cards}) == len({card["bus_id"] for card in cards}) == 8
    visible = {"ROCR_VISIBLE_DEVICES": "0,3,4,7", "HIP_VISIBLE_DEVICES": "0,1"}
    ran = run({"devices": [1], "shapes": shapes(32)}, gpus=8, **visible)
    assert [(row["device"], row["device_uuid"]) for row in ran.all_ok()] == [(1, cards[3]["uuid"])]
    assert {call["device"] for call in ran.calls} == {3}
    assert visible.items() <= ran.records[0]["environment"].items()
    assert "no device 2" in run({"devices": [2], "shapes": shapes(32)}, gpus=8, **visible).err


def test_stacked_variables_are_explained_and_never_lead_to_the_cpu(run):
    stacked = {"gpus": 2, "ROCR_VISIBLE_DEVICES": "1", "CUDA_VISIBLE_DEVICES": "1"}
    ran = run({"shapes": shapes(32)}, **stacked)
    assert (ran.code, ran.records) == (3, [])
    assert "These variables stack" in ran.err
    assert run.command("devices", **stacked).code == 3


def test_part_of_an_allocation_is_not_lost_without_a_word(run):
    # Slurm's default: both variables name the task's GPUs, and ROCm applies one after the other.
    both = {"ROCR_VISIBLE_DEVICES": "2,3,4,5", "CUDA_VISIBLE_DEVICES": "2,3,4,5"}
    ran = run({"shapes": shapes(32)}, gpus=8, **both)
    assert len(ran.all_ok()) == 2
    assert "lists 4 GPUs, but the runtime finds only 2. These variables stack" in ran.err
    assert "lists 4 GPUs" in run.command("devices", gpus=8, **both).out
    assert "lists" not in run({"shapes": shapes(32)}, gpus=8, ROCR_VISIBLE_DEVICES="2,3").err


@pytest.mark.parametrize("folder", ["missing", "."])
def test_another_rocm_than_the_one_named_is_never_measured_in_silence(run, tmp_path, folder):
    job, named = {"shapes": shapes(32)}, str(tmp_path / folder)
    ran = run(job | {"env": {"ROCM_PATH": named}})
    assert (ran.code, ran.records) == (3, [])
    assert f"the job's ROCM_PATH is {named}" in ran.err
    assert ("does not exist" in ran.err) == (folder == "missing")
    inherited = run(job, ROCM_PATH=named)
    assert inherited.all_ok() and f"warning: ROCM_PATH is {named}" in inherited.err
    for command in (["plan", run.job(job)], ["devices"]):
        looked = run.command(*command, ROCM_PATH=named)
        assert f"ROCM_PATH is {named}" in looked.out + looked.err


def test_a_rocm_that_is_made_of_links_is_the_one_in_use(run, tmp_path):
    (tmp_path / "view/lib").mkdir(parents=True)
    for file in Path(standin.environment()["ROCM_PATH"], "lib").iterdir():
        (tmp_path / "view/lib" / file.name).symlink_to(file)
    ran = run({"env": {"ROCM_PATH": str(tmp_path / "view")}, "shapes": shapes(32)})
    assert ran.all_ok() and "library in use" not in ran.err


@pytest.fixture
def split_rocm(tmp_path):
    """The runtime in one folder and the BLAS libraries in another."""
    whole = Path(standin.environment()["ROCM_PATH"]) / "lib"
    for file in whole.glob("lib*.so*"):
        folder = tmp_path / ("core" if "amdhip" in file.name else "libraries") / "lib"
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder)
    paths = [f"{tmp_path}/{part}/lib" for part in ("core", "libraries")]
    return {"ROCM_PATH": f"{tmp_path}/core", "LD_LIBRARY_PATH": ":".join(paths)}


def test_libraries_of_another_installation_are_not_mixed_in(run, split_rocm):
    ran = run({"backends": "rocblas", "shapes": shapes(32)}, **split_rocm)
    assert ran.code == 3
    assert "librocblas.so is not in" in ran.err


def test_rocm_installed_as_wheels_is_one_installation(run, split_rocm, tmp_path):
    (tmp_path / "rocm_sdk.py").write_text(
        "from pathlib import Path\n"
        "def find_libraries(name):\n"
        "    return list(Path(__file__).parent.glob(f'*/lib/lib{name}.so'))\n"
    )
    path = ":".join([str(tmp_path), *sys.path])
    job = {"backends": "all", "shapes": shapes(32)}
    assert len(run(job, PYTHONPATH=path, **split_rocm).all_ok()) == 2


def test_the_cpu_logs_the_threads_that_it_uses(run):
    job = {"devices": "cpu", "env": {"OPENBLAS_NUM_THREADS": 3}, "shapes": shapes(32)}
    assert run(job).records[0]["devices"][0]["units"] == 3


def test_an_unknown_kind_is_an_error_and_not_a_machine_without_one():
    with pytest.raises(UnknownNameError, match="'intel'; it has amd, nvidia"):
        discover("intel")
