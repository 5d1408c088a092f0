"""Resolving, joining, memory, shards and spreading."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from runner.errors import InputError
from runner.model.job import Job
from runner.model.plan import Choice
from runner.planning.cost import estimated_seconds
from runner.planning.planner import make_plan, with_backends

MIB, GIB = 2**20, 2**30


def backends(rows):
    return [row.case.backend for row in rows]


def test_auto_all_and_other_vendors(make):
    assert make.row("sm90").fallbacks == ("cublas",)
    assert make.row("gfx942", "fp32", m=8, k=8).fallbacks == ("rocblas",)
    assert make.row("gfx942", epilogue="relu").fallbacks == ()
    assert make.row("gfx942", algorithm=7).fallbacks == ()
    everything = make.case("fp32", m=8, k=8, backend="all")
    assert backends(make.rows("gfx942", everything)) == ["hipblaslt", "rocblas"]
    assert backends(make.rows("cpu", everything)) == ["numpy"]
    both = [make.case(backend=name) for name in ("rocblas", "cublas", "numpy")]
    assert [(row.index, row.case.backend) for row in make.rows("sm90", *both)] == [(0, "cublas")]


def test_a_missing_library_is_passed_over_aloud(make):
    device = make.device("gfx942", missing={"hipblaslt": "libhipblaslt.so was not found"})
    assert backends(make.rows(device, make.case(backend="all"))) == ["rocblas"]
    assert "was not found" in make.row(device, "fp8").reason
    assert "hipblaslt is skipped" in make.plan(device, make.case()).warnings[0]


def test_auto_gives_every_reason_and_no_circular_advice(make):
    reason = make.row("sm90", "fp64", op="syrk", batch=2).reason
    assert reason == "cublaslt has no syrk; cublas has no batched syrk; use batch 1"


def test_repeats_join_after_resolving(make):
    first, other = make.rows(
        "gfx942",
        make.case("fp8", label="q", calls=2, min_tflops=100),
        make.case("fp8", workspace_bytes=0),
        make.case("fp8_fnuz", backend="hipblaslt", label="k", calls=3, min_tflops=300),
        make.case("fp8", label="q"),
    )
    assert (first.case.label, first.case.calls, first.case.min_tflops) == ("q, k", 6, 300)
    assert (other.index, other.case.workspace_bytes, other.case.calls) == (1, 0, 1)


def test_a_backend_named_once_is_kept_though_a_repeat_says_auto(make):
    (row,) = make.rows("gfx942", make.case(), make.case(backend="hipblaslt"))
    assert row.fallbacks == ()


def test_with_backends_keeps_real_repeats_and_makes_no_others(make):
    swept = [make.case(backend=name, calls=5) for name in ("hipblaslt", "rocblas")]
    job = with_backends(Job("j", (*swept, *swept)), ["Numpy"])
    (row,) = make.rows("cpu", *job.cases)
    assert row.case.calls == 10
    with pytest.raises(InputError, match="Did you mean rocblas"):
        with_backends(job, ["rocbals"])


def test_n_batch(make):
    assert make.row("cpu", n_batch=100).choice == Choice("numpy", None, 100, "job")
    assert make.row("cpu", n_batch=512).choice == Choice("numpy", None, None, "job")


def test_memory_need_shrinks_to_one_copy_before_a_case_is_refused(make):
    def row(memory_bytes, **settings):
        device = make.device("sm90", memory_bytes=memory_bytes, l2_bytes=48 * MIB)
        return make.row(device, "fp32", 1024, 1024, 1024, workspace_bytes=MIB, **settings)

    # Three matrices of 4 MiB, so eight copies make twice the cache.
    assert row(GIB).memory_bytes // MIB == 8 * 12 + 1
    assert row(GIB, cache="hot").memory_bytes // MIB == 12 + 1
    assert row(40 * MIB).memory_bytes // MIB == 3 * 12 + 1
    assert row(14 * MIB).reason is None
    assert "needs 13.0 MiB of memory, and the device has 10.0 MiB" in row(10 * MIB).reason


def test_like_devices_share_one_plan_and_unlike_ones_do_not(make):
    devices = [make.device("gfx942", index=i, uuid=str(i), memory_bytes=GIB) for i in range(2)]
    devices.append(replace(devices[0], index=2, memory_bytes=MIB))
    plans = make_plan(Job("j", (make.case(),)), devices).devices
    assert [plan.device for plan in plans] == devices
    assert plans[0].cases is plans[1].cases
    assert [plan.cases[0].reason is None for plan in plans] == [True, True, False]


@pytest.fixture
def sweep(make):
    pick = random.Random(1)
    cases = [
        make.case(
            pick.choice(["bf16", "fp64", "fp8", "fp8_fnuz"]),
            *(pick.choice([512, 4096, 16384]) for _ in "mnk"),
            backend=pick.choice(["auto", "all"]),
            trans=pick.choice(["NN", "TN"]),
        )
        for _ in range(300)
    ]
    return Job("sweep", tuple(cases))


def test_shards_partition_the_plan_and_keep_its_indexes(make, sweep):
    device = make.device("gfx942")
    whole = make_plan(sweep, [device]).devices[0].cases
    shards = [make_plan(sweep, [device], shard=(i, 7)).devices[0].cases for i in range(1, 8)]
    assert sorted((row for rows in shards for row in rows), key=lambda r: r.index) == list(whole)


def test_machines_that_differ_agree_on_the_shards(make, sweep):
    machines = [
        make.device("gfx942"),
        make.device("gfx90a", missing={"hipblaslt": "absent"}),
        make.device("sm90"),
        make.device("cpu"),
    ]
    seen = Counter()
    for number, device in enumerate(machines, 1):
        rows = make_plan(sweep, [device], shard=(number, 4)).devices[0].cases
        seen.update({row.case.problem.id for row in rows})
    assert seen == Counter({case.problem.id for case in sweep.cases})


def test_shards_are_balanced_by_cost_and_blind_to_order(make):
    cases = [make.case("fp64", size, size, size) for size in range(256, 16384, 256)]

    def shards(cases):
        job = Job("j", tuple(cases))
        plans = [make_plan(job, [make.device("sm90")], shard=(i, 4)) for i in range(1, 5)]
        return [{row.case for row in plan.devices[0].cases} for plan in plans]

    loads = [sum(case.problem.flops for case in shard) for shard in shards(cases)]
    assert max(loads) < 1.05 * min(loads)
    assert shards(reversed(cases)) == shards(cases)
    assert estimated_seconds(cases[-1]) > 10 * estimated_seconds(cases[0]) > 0


def test_a_shard_may_be_empty_but_must_exist(make):
    job, devices = Job("j", (make.case(),), distribute="spread"), [make.device("cpu")]
    assert make_plan(job, devices, shard=(10**9, 10**9)).devices[0].cases == ()
    with pytest.raises(InputError, match="0/2"):
        make_plan(job, devices, shard=(0, 2))


def test_spread_divides_a_shard_among_each_kind_of_device(make, sweep):
    devices = [make.device(arch, index=i) for i, arch in enumerate(["gfx942"] * 3 + ["gfx90a"])]
    devices[1] = replace(devices[1], clock_mhz=2000)
    each = make_plan(sweep, devices, shard=(1, 2)).devices
    plan = make_plan(replace(sweep, distribute="spread"), devices, shard=(1, 2))
    *alike, lone = ([row.index for row in part.cases] for part in plan.devices)
    assert sorted(i for part in alike for i in part) == [row.index for row in each[0].cases]
    assert all(alike)
    assert lone == [row.index for row in each[3].cases]
    assert "of different models" in plan.warnings[0]
