"""Totals by workload, in show, compare and plan. Each expected figure is worked out by hand."""

import csv
import io
import json

import pytest
from made_logs import result, write_log

from runner.execution.job_record import job_hash, job_record
from runner.jobs.load import load_job

from support import call, gemm_runner


def used(index, time_us, *uses, **keys):
    """A result that counts in each of these (workload, label, calls)."""
    names, labels, calls = map(list, zip(*uses, strict=True))
    lists = {"workloads": names, "workload_labels": labels, "workload_calls": calls}
    return result(index, time_us, calls=sum(calls), label=labels[0], **lists, **keys)


def step(scale=1.0, **keys):
    """Decode takes 10 x 20 + 50 = 250 us, and prefill 10 x 400 + 50 = 4050 us."""
    return [
        used(0, 20 * scale, ("decode", "qkv", 10), **keys),
        used(1, 400 * scale, ("prefill", "qkv", 10), **keys),
        used(2, 50 * scale, ("decode", "logits", 1), ("prefill", "logits", 1), **keys),
    ]


def by(logs, keys, *flags):
    return call("show", logs, "--by", keys, "--format=json", *flags)


def totals(done, *keys):
    return [(*(row[key] for key in keys), round(row["total_us"] or 0, 3)) for row in done.json]


def test_a_shared_gemm_counts_in_each_workload_and_the_largest_is_first(folder):
    log = write_log(folder / "a.jsonl", step())
    assert totals(by(log, "workload"), "workload") == [("prefill", 4050), ("decode", 250)]
    assert totals(by(log, "label"), "workload", "label", "share") == [
        ("prefill", "qkv", 4000 / 4050, 4000),
        ("prefill", "logits", 50 / 4050, 50),
        ("decode", "qkv", 0.8, 200),
        ("decode", "logits", 0.2, 50),
    ]
    assert totals(by(log, "label", "--limit=1"), "label") == [("qkv", 4000), ("qkv", 200)]
    assert totals(by(log, "workload", "--where=workload=decode")) == [(250,)]
    assert len(call("show", log, "--where=workload=decode", "--format=json").json) == 2
    table = list(
        csv.DictReader(io.StringIO(call("show", log, "--by=workload", "--format=csv").out))
    )
    assert [float(row["total_us"]) for row in table] == [4050, 250]


def test_the_sentences_add_to_the_table_and_do_not_repeat_it(folder):
    log = write_log(folder / "a.jsonl", step())
    table, sentences = call("show", log, "--by=workload").out.split("\n\n")
    assert "4.05 ms" in table and "4.05 ms" not in sentences
    assert "tune" in table and "tune" not in sentences
    assert "decode: The largest part is qkv, with 80%." in sentences
    # These tables lack the total.
    assert "decode: 250 us" in call("show", log, "--by=label").out
    assert "decode: 250 us" in call("show", log, "--by=workload", "--limit=1").out


def test_the_time_lost_is_against_the_limit_that_binds(folder):
    # At 5,000 GB/s and 1,000 TFLOP/s.
    memory_us, compute_us = 2 * (8192 * 8192 + 2 * 8192) / 5e6, 2 * 8192**3 / 1e9
    rows = [
        used(0, 30.0, ("w", "thin", 4), shape=(8192, 1, 8192), tuning="exact: t.json"),
        used(1, 2000.0, ("w", "square", 1), shape=(8192, 8192, 8192)),
    ]
    log = write_log(folder / "a.jsonl", rows)
    square, thin = by(log, "label").json
    assert (thin["limit"], thin["lost_us"]) == ("memory", pytest.approx(4 * (30 - memory_us)))
    assert (square["limit"], square["lost_us"]) == ("compute", pytest.approx(2000 - compute_us))
    assert thin["tuning_saves_us"] is None and 0 < square["tuning_saves_us"] < square["lost_us"]
    assert (thin["wins_most"], thin["advice"]) == ("precision", "fp8")
    assert compute_us / 2 <= square["precision_saves_us"] <= 2000 / 2
    shown = call("show", log).out
    assert "90% memory" in shown and "55% compute" in shown


def test_an_unaligned_gemm_is_told_to_pad(folder):
    rows = [used(0, 2000.0, ("w", "logits", 1), shape=(50257, 4096, 768))]
    (row,) = by(write_log(folder / "a.jsonl", rows), "workload").json
    assert (row["wins_most"], row["advice"]) == ("padding", "pad m 50257 to 50304")


def test_a_narrower_type_in_the_same_log_gives_a_measured_saving(folder):
    rows = [
        used(0, 100.0, ("w precision=bf16", "qkv", 3), case_index=0),
        used(0, 60.0, ("w precision=fp8", "qkv", 3), precision="fp8", case_index=1),
    ]
    log = write_log(folder / "a.jsonl", rows)
    assert "fp8: 120 us, measured" in call("show", log, "--by=workload").out
    done = call("compare", log, "--by=workload", "--between=precision=fp8,bf16", "--format=json")
    found = [(row["workload"], row["side"], row["total_us"]) for row in done.json["totals"]]
    assert found == [("w", "fp8", 180), ("w", "bf16", 300)]


def test_devices_nights_and_backends_are_not_added(folder):
    write_log(folder / "logs/0.jsonl", [*step(9), used(3, 1.0, ("decode", "gone", 1))])
    rows = [row for device, scale in enumerate((1, 2, 7)) for row in step(scale, device=device)]
    write_log(folder / "logs/1.jsonl", [*rows, used(3, 5.0, ("other", "x", 1))], night=1)
    assert totals(by("logs", "workload")) == [(8100,), (500,), (5,)]
    assert totals(by("logs", "workload,device", "--where=workload=decode"), "device") == [
        (2, 1750),
        (1, 500),
        (0, 250),
    ]
    slower = [row | {"case_index": row["case_index"] + 3} for row in step(2, backend="rocblas")]
    log = write_log(folder / "both.jsonl", step() + slower)
    assert totals(by(log, "workload", "--where=workload~decode"), "workload") == [
        ("decode backend=rocblas", 500),
        ("decode backend=hipblaslt", 250),
    ]


def test_an_older_log_that_sweeps_its_layers_is_divided(folder):
    rows = [
        result(0, float(n * bits), shape=(m, n, 64), precision=precision, label=f"l{m}", calls=2)
        for m in (64, 128)
        for n in (1, 4096)
        for precision, bits in (("bf16", 2), ("fp8", 1))
    ]
    rows.append(result(0, 5.0, shape=(999, 1, 64), label="logits"))
    rows = [row | {"case_index": index} for index, row in enumerate(rows)]
    assert dict(totals(by(write_log(folder / "a.jsonl", rows), "workload"), "workload")) == {
        "nightly n=4096 precision=bf16": 4 * 8192,
        "nightly n=4096 precision=fp8": 4 * 4096,
        "nightly n=1 precision=bf16": 8 + 5,
        "nightly n=1 precision=fp8": 4 + 5,
    }


@pytest.mark.parametrize(("status", "code"), [("unsupported", 0), ("wrong", 1)])
def test_a_total_that_lacks_a_gemm_says_so(folder, status, code):
    rows = step()
    rows[0] = used(0, 1.0, ("decode", "qkv", 10), status=status, reason="why")
    log = write_log(folder / "a.jsonl", rows)
    done = call("show", log, "--by=workload")
    assert done.code == code and ">50 us" in done.out and "no time for qkv" in done.out
    assert [row["complete"] for row in by(log, "workload").json] == [True, False]


@pytest.mark.parametrize("lack", [{"complete": False}, {"shard": 1, "shards": 2}])
def test_a_part_of_a_run_gives_no_whole_total(folder, lack):
    done = by(write_log(folder / "a.jsonl", step(), **lack), "workload")
    assert done.code == 3 and not any(row["complete"] for row in done.json)


def machines(folder, *scales):
    return [
        write_log(folder / f"{name}.jsonl", step(scale, device_name=name), host=name)
        for name, scale in zip("ABC", scales, strict=False)
    ]


def test_three_machines_stand_side_by_side(folder):
    logs = machines(folder, 1, 0.5, 3)
    done = call("compare", *logs, "--by=workload", "--format=json")
    found = [
        tuple(map(row.get, ("workload", "side", "total_us", "ratio")))
        for row in done.json["totals"]
    ]
    assert done.code == 0 and found == [
        (name, side, total * scale, scale)
        for name, total in (("prefill", 4050), ("decode", 250))
        for side, scale in zip("ABC", (1, 0.5, 3), strict=True)
    ]
    assert (
        call("compare", folder, "--by=workload", "--format=json").json["totals"]
        == done.json["totals"]
    )
    assert "--by workload" in call("compare", *logs).err
    assert "show --by" in call("compare", logs[0], "--by=workload").err


def test_plain_compare_never_adds_decode_to_prefill(folder):
    logs = machines(folder, 1, 0.5)
    done = call("compare", *logs)
    assert "decode: B is 2.0 times as fast as A (125 us against 250 us)." in done.out
    summary = call("compare", *logs, "--format=json").json["summary"]
    assert "4.3 ms" not in done.out
    assert [row["total_us"] for row in summary["workloads"]] == [4050, 2025, 250, 125]


def test_a_side_that_lacks_a_gemm_does_not_look_faster(folder):
    rows = step(2, device_name="B")
    rows[0] = used(
        0, 1.0, ("decode", "qkv", 10), status="unsupported", reason="no", device_name="B"
    )
    logs = [*machines(folder, 1), write_log(folder / "B.jsonl", rows)]
    row = call("compare", *logs, "--by=workload", "--format=json").json["totals"][-1]
    assert (row["total_us"], row["ratio"], row["complete"]) == (100, 2, False)
    assert row["compared_share"] == pytest.approx(0.2)
    assert "2.00*" in call("compare", *logs, "--by=workload").out


def test_times_that_were_taken_differently_have_no_ratio(folder):
    logs = [*machines(folder, 1), write_log(folder / "B.jsonl", step(cache="hot", device_name="B"))]
    done = call("compare", *logs, "--by=workload", "--format=json")
    assert done.code == 3 and done.json["totals"][1]["ratio"] is None


@pytest.mark.parametrize(
    ("arch", "card", "tflops", "gbps"),
    [
        ("H200", "H200", 989, 4800),
        ("NVIDIA H100 PCIe", "H100 PCIe", 756.5, 2000),
        ("gfx942", "MI300X", 1307.4, 5300),
        ("mi355x", "MI355X", 2516.6, 8000),
    ],
)
def test_plan_gives_the_rooflines_least_time(plan, arch, card, tflops, gbps):
    weights = [(1280, 8192, 80), (8192, 1024, 80), (7168, 8192, 80), (8192, 3584, 80)]

    def least_us(n):
        return sum(
            calls * max(2 * m * n * k / tflops / 1e6, 2 * (m * k + n * k + m * n) / gbps / 1e3)
            for m, k, calls in [*weights, (16032, 8192, 1)]
        )

    shape = {"model": "llama-3.1-70b", "tokens": [1, 4096], "tp": 8}
    rows = plan(shape, arch=arch, flags=("--by=workload", "--format=json")).json
    assert [row["roofline_us"] for row in rows] == pytest.approx([least_us(4096), least_us(1)])
    assert [(row["device_name"], row["limit"]) for row in rows] == [
        (card, "compute"),
        (card, "memory"),
    ]
    assert f"tokens=1 tp=8 on {card}: the roofline is" in plan(shape, arch=arch, flags=()).err


@pytest.mark.parametrize(
    ("arch", "is_known"), [("H100", True), ("H100 NVL", False), ("MI308X", False), ("cpu", False)]
)
def test_plan_invents_no_roofline(plan, arch, is_known):
    flags = ("--by=workload", "--format=json")
    (row,) = plan({"model": "gpt-oss-120b", "tokens": 1}, arch=arch, flags=flags).json
    assert not row["complete"] and (row["roofline_us"] is not None) == is_known


def test_a_model_runs_from_its_config_to_its_totals(save, folder):
    config = {
        "model_type": "mixtral",
        "hidden_size": 32,
        "num_hidden_layers": 3,
        "dtype": "float32",
    }
    config |= {"intermediate_size": 48, "vocab_size": 64, "num_attention_heads": 8}
    shape = {"model": save(config), "tokens": [2, 16], "sequences": 1}
    (folder / "job.yaml").write_text(json.dumps({"devices": "cpu", "shapes": [shape]}))
    done = gemm_runner("run", "job.yaml", "-o", "a.jsonl", "--format=json")
    assert done.code == 0 and "tiny tokens=16 tp=1 sequences=1: " in done.err
    layers = [row for row in done.json if row["n"] == (32 if row["experts"] else 16)]
    (logits,) = [row for row in done.json if row["label"] == "logits"]
    expected = 3 * sum(row["time_us"] for row in layers) + logits["time_us"]
    (row,) = by("a.jsonl", "tokens", "--where=tokens>2").json
    assert (row["tokens"], row["calls"], row["total_us"]) == (16, 16, pytest.approx(expected))
    sides = call("compare", "a.jsonl", "--by=label", "--between=tokens", "--format=json").json
    both = call("compare", "a.jsonl", "a.jsonl", "--by-problem", "--format=json").json["summary"]
    assert both["base_total_us"] is None and len(both["workloads"]) == 4
    assert sides["summary"]["sides"] == ["2", "16"] and len(sides["totals"]) == 12


def test_two_jobs_keep_their_workloads_of_one_name(folder):
    write_log(folder / "logs/v.jsonl", step(), job={"name": "v"})
    write_log(
        folder / "logs/w.jsonl", [used(7, 3.0, ("decode", "x", 1))], job={"name": "w"}, seconds=9
    )
    found = totals(by("logs", "workload"), "workload")
    assert found == [("prefill", 4050), ("v: decode", 250), ("w: decode", 3)]


def test_a_devices_part_of_a_spread_job_is_no_whole_total(folder):
    rows = [row | {"device": index % 2} for index, row in enumerate(step())]
    log = write_log(folder / "a.jsonl", rows, job={"name": "s", "distribute": "spread"})
    assert totals(by(log, "workload"), "complete") == [(True, 4050), (True, 250)]
    assert not any(row["complete"] for row in by(log, "device").json)


def test_only_a_sweep_is_divided_and_other_mixes_of_n_are_told(plan):
    def planned(*shapes):
        flags = ("--by=workload", "--format=csv")
        done = plan(*shapes, arch="H100", flags=flags, m=64, k=64)
        return {
            row["workload"]: row["calls"] for row in csv.DictReader(io.StringIO(done.out))
        }, done.err

    mixed = [{"precisions": "fp32", "calls": 10}, {"precisions": "bf16", "calls": 99}]
    assert planned(*({"n": 8, "workload": "step", **each} for each in mixed))[0] == {"step": "109"}
    layers = [{"m": m, "n": [1, 4096], "calls": 32} for m in (64, 128)]
    assert planned(*layers, {"m": 999, "n": 4})[0] == {"job n=1": "65", "job n=4096": "65"}
    found, messages = planned({"n": 1, "calls": 640}, {"n": 4096, "calls": 32})
    assert found == {"job": "672"} and "may be decode and prefill" in messages


def test_the_bundled_jobs_keep_their_two_models_apart():
    rows = call("plan", "llm-inference", "--arch=H200", "--by=workload", "--format=json").json
    calls = {row["workload"]: row["calls"] for row in rows}
    assert len(calls) == 2 * 4 * 2
    assert (calls["8B n=1 precision=fp8"], calls["70B n=4096 precision=bf16"]) == (129, 320)


def test_the_types_within_one_step_are_no_sides(folder):
    rows = [used(0, 9.0, ("w", "qkv", 5), precision="fp8"), used(1, 9.0, ("w", "logits", 1))]
    done = call(
        "compare", write_log(folder / "a.jsonl", rows), "--by=workload", "--between=precision"
    )
    assert done.code == 2 and "list of precisions" in done.err


def test_a_shared_gemm_is_found_by_each_of_its_labels(folder):
    row = used(0, 9.0, ("w", "gate_up", 5), ("w", "logits", 1)) | {"label": "gate_up, logits"}
    log = write_log(folder / "a.jsonl", [row])
    assert len(call("show", log, "--where=label=logits", "--format=json").json) == 1
    assert totals(by(log, "label", "--where=label=logits")) == [(9,)]


def test_a_csv_keeps_the_workloads_that_share_a_gemm(folder):
    log = write_log(folder / "a.jsonl", step())
    assert call("show", log, "-o", "a.csv").code == 0
    assert call("import", "a.csv", "-o", "b.jsonl").code == 0
    assert totals(by("b.jsonl", "workload"), "workload") == [("prefill", 4050), ("decode", 250)]
    assert call("import", "a.csv", "-o", "imported.yaml").code == 0
    (folder / "named.yaml").write_text("shapes: [{file: a.csv}]")
    for job in ("imported.yaml", "named.yaml"):
        rows = call("plan", job, "--arch=MI300X", "--by=workload", "--format=json").json
        assert {row["workload"]: row["calls"] for row in rows} == {"prefill": 11, "decode": 11}


def test_a_stored_table_with_a_column_of_workloads_keeps_its_jobs_hash(folder):
    (folder / "job.yaml").write_text("shapes: [{file: a.csv}]")
    hashes = set()
    for column in ("remark", "workload", "workloads"):
        (folder / "a.csv").write_text(f"m,n,k,{column}\n8,8,8,decode\n")
        hashes.add(job_hash(job_record(load_job("job.yaml"))))
    assert len(hashes) == 1


@pytest.mark.parametrize("calls", [1, 2])
def test_plan_totals_a_job_that_counts_its_calls(plan, calls):
    done = plan({"size": 8192, "precisions": "bf16", "calls": calls}, arch="H200", flags=())
    # 2 x 8192^3 operations at 989 TFLOP/s take 1.112 ms.
    assert ("job on H200: the roofline is 2.223 ms" in done.err) == (calls == 2)
    assert ("roofline" in done.err) == (calls == 2)
