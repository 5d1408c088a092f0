import pytest

from runs import shapes, until
from support import events, read_records

pytestmark = pytest.mark.usefixtures("small_l2")

SIZES = list(range(32, 44))


def test_each_device_has_a_worker_of_its_own(run):
    ran = run({"shapes": shapes(32, 48)}, gpus=3)
    assert len(ran.all_ok()) == 6
    assert len({(call["device"], call["pid"]) for call in ran.calls}) == 3
    assert len({call["pid"] for call in ran.calls}) == 3


def test_spreading_divides_among_like_devices_only(run):
    ran = run({"distribute": "spread", "shapes": shapes(*SIZES)}, arch="gfx942,gfx942,gfx90a")
    sizes = [[row["m"] for row in ran.all_ok() if row["device"] == d] for d in range(3)]
    assert len(sizes[0]) == len(sizes[1])
    assert sorted(sizes[0] + sizes[1]) == sizes[2] == SIZES


def test_shards_on_unlike_machines_yield_every_case_once(run):
    job = {"shapes": shapes(*SIZES)}
    parts = [run(job, f"--shard={i}/2", arch=a) for i, a in ((1, "gfx942"), (2, "gfx1100"))]
    assert sorted(row["m"] for part in parts for row in part.all_ok()) == SIZES


@pytest.mark.parametrize("concurrent", [True, False])
def test_sustained_mode_logs_speed_over_time(run, concurrent):
    job = {"timing": {"duration": "400ms", "concurrent": concurrent}, "shapes": shapes(32)}
    ran = run(job, gpus=2, fault="drift:device=1,rate=0.01")
    steady, sagging = ran.all_ok()
    assert ["sagged" in row["flags"] for row in (steady, sagging)] == [False, True]
    assert (steady["timer"], steady["stop_reason"]) == ("graph_sustained", "duration")
    assert len(steady["sample_times_s"]) == len(steady["samples_us"]) > 3
    assert steady["sample_times_s"][-1] >= 0.4
    order = [r["event"] for r in ran.records if r["event"] in ("block_start", "result")]
    assert (order[1] == "block_start") == concurrent


def test_the_log_holds_tags_scheduler_ids_and_only_allowed_variables(run):
    job = {"tags": {"rack": 7}, "env": {"HSA_XNACK": 1}, "shapes": shapes(32)}
    ran = run(job, PBS_JOBID="12.head", MY_TOKEN="hidden")
    [start] = events(ran.records, "run_start")
    assert (start["tags"], start["scheduler"]) == (
        {"rack": 7},
        {"name": "pbs", "job_id": "12.head"},
    )
    assert start["environment"]["HSA_XNACK"] == "1"
    assert "hidden" not in ran.path.read_text()


def test_baseline_measures_a_suspect_again_in_fresh_workers(run, tmp_path):
    job = {"shapes": shapes(*SIZES)}
    for night in range(3):
        run(job, log=tmp_path / f"base/{night}.jsonl", seed=night)
    ran = run(job, "--baseline=base", fault="slow:m=35,factor=1.2")
    [evidence] = events(ran.records, "remeasured")
    assert (evidence["case_index"], evidence["verdict"]) == (3, "regression")
    assert evidence["ratio"] == pytest.approx(1.2, abs=0.01)
    assert len({call["pid"] for call in ran.calls}) == 6
    assert (ran.code, len(ran.results)) == (1, len(SIZES))
    other = run({"shapes": shapes(99)}, "--baseline=base")
    assert "1 of 1 result could not be compared" in other.err
    assert "regression: " in run.command("show", ran.path).err


def test_a_first_night_needs_no_baseline_and_a_wrong_repeat_is_a_finding(run, tmp_path):
    job, gate = {"shapes": shapes(32)}, tmp_path / "gate"
    assert run(job, "--baseline=base", log=tmp_path / "base/0.jsonl").code == 0
    assert run(job, "--baseline=elsewhere").code == 2
    gate.touch()
    log, fault = tmp_path / "log.jsonl", f"slow:factor=1.5;wrong:once={gate}"
    process = run.start("run", run.job(job), "-o", log, f"--baseline={tmp_path}/base", fault=fault)
    until(lambda: events(read_records(log), "result"))
    gate.unlink()
    assert process.wait(timeout=60) == 1
    assert "when measured again, wrong: D[" in " ".join(read_records(log)[-1]["regressions"])
