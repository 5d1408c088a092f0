"""Floors by device, from the job file to the exit code."""

import pytest

from runner.errors import InputError
from runner.jobs.freeze import freeze_job
from runner.jobs.load import load_job
from runner.jobs.write import job_text
from runner.planning.floors import floor_for
from runner.planning.planner import with_backends

from runs import shapes
from support import call

H100 = ("sm90", "NVIDIA H100 80GB HBM3", 132)
H100_PCIE = ("sm90", "NVIDIA H100 PCIe", 114)
MIG = ("sm90", "NVIDIA H100 80GB HBM3 MIG 1g.10gb", 16)
MI300X = ("gfx942", "AMD Instinct MI300X", 304)
CPX = ("gfx942", "AMD Instinct MI300X", 38)
NESTED = {"nvidia": 1, "sm_90": 2, "H100": 3, "h100 pcie": 4}


@pytest.fixture
def floor(make):
    def floor(device, floors):
        arch, name, units = device
        return floor_for(make.device(arch, name=name, units=units), tuple(floors.items()))

    return floor


@pytest.fixture
def job(tmp_path):
    def write(text):
        (tmp_path / "job.yaml").write_text(text)
        return tmp_path / "job.yaml"

    return write


@pytest.mark.parametrize(
    ("device", "floors", "expected"),
    [
        (H100_PCIE, NESTED, 4),
        (H100, NESTED, 3),
        (("sm90", "NVIDIA H200", 132), NESTED, 2),
        (("sm80", "NVIDIA A100-SXM4-80GB", 108), NESTED, 1),
        (MI300X, NESTED, None),
        (H100, {"H100": 1, "sm90": 9}, 1),
        (H100, {"H100 80GB": 5, "H100 HBM3": 5}, 5),
        (H100, {"H100 80GB": 1, "H100 HBM3": 2, "H100 80GB HBM3": 3}, 3),
        (("sm90", "NVIDIA GH200 480GB", 132), {"H200": 1}, None),
        (("sm89", "NVIDIA L40S", 142), {"L4": 1, "L40": 2}, None),
        (("gfx90a", "AMD Instinct MI250X/MI250", 110), {"MI250": 30, "MI250X": 30}, 30),
        (("gfx942", "AMD Instinct MI300X VF", 304), {"MI300X": 1, "MI300A": 2}, 1),
        (MIG, NESTED, None),
        (MIG, NESTED | {"H100 MIG 1g.10gb": 0.5}, 0.5),
        (CPX, {"MI300X": 8, "gfx942": 8}, None),
        (CPX, {"MI300X": 8, "MI300X 38 CU": 1}, 1),
        (MI300X, {"MI300X": 8, "MI300X 38CU": 1}, 8),
    ],
)
def test_the_most_specific_name_that_fits_gives_the_floor(floor, device, floors, expected):
    assert floor(device, floors) == expected


@pytest.mark.parametrize("names", [("H100 80GB", "H100 HBM3"), ("H100", "h100")])
def test_names_that_fit_equally_well_are_an_error(floor, names):
    with pytest.raises(InputError, match="equally well") as raised:
        floor(H100, dict(zip(names, (1, 2), strict=True)))
    assert all(name in str(raised.value) for name in (*names, "NVIDIA H100 80GB HBM3"))


def test_plan_shows_each_devices_floor_and_says_where_there_is_none(job):
    path = job("shapes: [{size: 64, min_tflops: {MI300X: 581.5, sm90: 612}}]")
    shown = call("plan", path, "--arch", "MI300X,H200,MI325X")
    header, first, second, third = shown.out.splitlines()
    assert "floor" in header and "581.5" in first and "612" in second
    assert "no floor applies" in third and "no min_tflops for MI325X" in shown.err
    assert shown.code == 0
    assert call("plan", path, "--arch", "MI325X", "--strict").code == 1
    assert call("plan", path, "--arch", "MI300X,H200", "--strict").code == 0


def test_a_misspelt_product_is_not_hidden_by_a_wider_name(job):
    path = job("shapes: [{size: 64, min_tflops: {MI300: 581, amd: 1}}]")
    assert "did you mean MI300X?" in call("plan", path, "--arch", "MI300X").err


def test_floors_change_no_id_and_repeats_keep_the_highest(job):
    def rows(text):
        return call("plan", job(text), "--arch", "H100", "--format", "json").json

    (plain,) = rows("shapes: [64x64x64]")
    (joined,) = rows("size: 64\nshapes: [{min_tflops: {H100: 7}}, {min_tflops: 3}]")
    assert (joined["case_id"], joined["min_tflops"]) == (plain["case_id"], 7)


@pytest.mark.parametrize(
    ("floors", "words"),
    [
        ("{}", "empty"),
        ("{H100: fast}", "fast"),
        ("{H100: -1}", "-1"),
        ("{H100: [1, 2]}", "H100"),
        ("{H100: 1, H100: 2}", "H100"),
        ("{from: 1, to: 2}", "name of a device"),
        ("{'H100*': 1}", "name of a device"),
    ],
)
def test_bad_floors_are_refused_with_their_place(job, floors, words):
    done = call("validate", job(f"shapes: [64x64x64]\nmin_tflops: {floors}"))
    assert done.code == 2
    assert "job.yaml:2:" in done.err and words in done.err


@pytest.mark.parametrize(
    "table",
    [
        'size,min_tflops\n64,"MI300X: 581.5, H100 PCIe: 400"\n',
        'size,min_tflops\n64,"{MI300X: 581.5, H100 PCIe: 400}"\n',
        'size,min_tflops\n64,"MI300X: 581.5, H100\xa0PCIe: 400"\n',
        "size;min_tflops\n64;MI300X: 581,5, H100 PCIe: 400\n",
    ],
)
def test_a_shape_table_takes_floors_in_one_cell(job, tmp_path, table):
    (tmp_path / "shapes.csv").write_text(table)
    path = job("shapes: [{file: shapes.csv}]")
    rows = call("plan", path, "--arch", "MI300X,H100 PCIe", "--format", "json").json
    assert [row["min_tflops"] for row in rows] == [581.5, 400]


def test_floors_survive_writing_and_freezing(job, tmp_path):
    loaded = load_job(job("min_tflops: {H100 PCIe: 4.5, gfx942: 5}\nshapes: [8x8x8, 9x9x9]"))
    for number, each in enumerate([loaded, with_backends(loaded, ["rocblas"])]):
        assert load_job(freeze_job(each, tmp_path / str(number))).cases == each.cases
    assert load_job(job(job_text(loaded.cases, []))).cases == loaded.cases
    assert dict(loaded.cases[0].floors) == {"H100 PCIe": 4.5, "gfx942": 5}


def test_each_device_is_judged_by_its_own_floor(run):
    floors = {"gfx942": 1e6, "gfx90a": 1e-9}
    ran = run({"min_tflops": floors, "shapes": shapes(32)}, arch="gfx942,gfx90a")
    assert ran.column("min_tflops") == [1e6, 1e-9]
    assert ["under_floor" in flags for flags in ran.column("flags")] == [True, False]
    assert ran.code == 1


def test_a_device_that_no_name_fits_does_not_pass(run):
    job = {"min_tflops": {"gfx942": 1e-9}, "shapes": shapes(32)}
    ran = run(job, arch="gfx942,gfx90a")
    assert (ran.column("status"), ran.code) == (["ok", "ok"], 1)
    assert "no min_tflops for Stand-in gfx90a" in ran.err
    assert run(job, "--resume", log=ran.path, arch="gfx942,gfx90a").code == 1
    shown, fleet = call("show", ran.path), call("fleet", ran.path, "--format=json")
    assert (shown.code, shown.out.count("ok, no floor applies")) == (1, 1)
    assert call("show", ran.path, "--format=junit").out.count("<error") == 1
    assert (fleet.code, fleet.json["summary"]["drain"]) == (1, [])
    assert "does not name Stand-in gfx90a" in fleet.json["summary"]["findings"][0]["text"]
    run(job | {"min_tflops": {"gfx942": 1e-9, "amd": 0}}, arch="gfx942,gfx90a").all_ok()


def test_ambiguous_floors_stop_a_run_before_it_measures(run):
    ran = run({"min_tflops": {"stand": 1, "no GPU": 2}, "shapes": shapes(32)})
    assert (ran.code, ran.records) == (2, [])
    assert "equally well" in ran.err
